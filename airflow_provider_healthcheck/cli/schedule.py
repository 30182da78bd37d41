"""``healthcheck schedule``: a sentence or a cron, as a cron, in words and as its next times."""

from datetime import UTC, date, datetime, time
from itertools import islice
from typing import get_args
from zoneinfo import ZoneInfo

import click

from airflow_provider_healthcheck.cli.output import DAY, HEALTHY, UsageError, json_flag, print_json, print_line
from airflow_provider_healthcheck.feeds.schedules.calendar import Calendar, shared_calendar
from airflow_provider_healthcheck.feeds.schedules.holidays import OnHoliday, parse_holidays
from airflow_provider_healthcheck.feeds.schedules.local_time import check_timezone, instants
from airflow_provider_healthcheck.feeds.schedules.zones import zone_caution


@click.command()
@click.argument("words", nargs=-1)
@click.option("--timezone", default="UTC", help="The IANA zone of the schedule.")
@click.option("--holidays", multiple=True, help="A calendar such as US, or a date. Give it once for each.")
@click.option("--on-holiday", type=click.Choice(get_args(OnHoliday)), help="What becomes of a slot on a holiday.")
@click.option("--start", **DAY, help="The first local date, from which weeks are counted. By default, now.")
@click.option("--count", type=click.IntRange(1, 1000), default=5, help="How many of the next times to show.")
@json_flag
def schedule(
    words: tuple[str, ...],
    timezone: str,
    holidays: tuple[str, ...],
    on_holiday: OnHoliday | None,
    start: date | None,
    count: int,
    as_json: bool,
) -> int:
    """Turn a sentence, a cron expression or a list of dates into a schedule.

    WORDS are such as "every weekday at 6:30 AM", "30 6 * * 1-5" or "@daily".
    """
    try:
        zone = ZoneInfo(check_timezone(timezone))
        first = instants(start, time(), timezone)[0] if start else datetime.now(UTC)
        calendar = shared_calendar(" ".join(words), timezone, parse_holidays(holidays), on_holiday, first)
        times = [at.astimezone(zone) for at in islice(calendar.starting(first), count)]
    except ValueError as error:
        raise UsageError(str(error)) from None
    if not times:
        raise UsageError(calendar.ran_out(first) or "")
    if as_json:
        print_json(
            {"cron": calendar.cron, "description": calendar.description, "next": [at.isoformat() for at in times]}
        )
    else:
        _print_for_a_person(calendar, times)
        if calendar.weeks_from and not start:
            print_line(
                "These weeks are counted from today. A feed counts them from its start, which --start sets here."
            )
        if caution := zone_caution(timezone):
            print_line(caution)
    return HEALTHY


def _print_for_a_person(calendar: Calendar, times: list[datetime]) -> None:
    print_line(f"Cron   {calendar.cron or 'none, as cron cannot say it'}")
    print_line(f"Means  {calendar.description}")
    for index, at in enumerate(times):
        print_line(f"{'' if index else 'Next':5}  {at:%a %Y-%m-%d %H:%M %Z}")
