"""``healthcheck schedule``: a sentence or a cron, as a cron, in words and as its next times."""

from datetime import UTC, datetime
from itertools import islice
from typing import Annotated
from zoneinfo import ZoneInfo

from cyclopts import Parameter, validators

from airflow_provider_healthcheck.cli.output import HEALTHY, JsonFlag, UsageError, print_json, print_line
from airflow_provider_healthcheck.core.schedule.describe import describe
from airflow_provider_healthcheck.core.schedule.parse import to_cron
from airflow_provider_healthcheck.core.timing.calendar import Calendar
from airflow_provider_healthcheck.core.timing.local_time import check_timezone


def schedule(
    *words: str,
    timezone: str = "UTC",
    count: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=1000))] = 5,
    json: JsonFlag = False,
) -> int:
    """Turn a sentence or cron expression into a schedule.

    Parameters
    ----------
    words
        Such as "every weekday at 6:30 AM", "30 6 * * 1-5" or "@daily".
    timezone
        The IANA zone of the schedule.
    count
        How many of the next times to show.
    """
    try:
        cron = to_cron(" ".join(words))
        calendar = Calendar(cron, check_timezone(timezone))
    except ValueError as error:
        raise UsageError(str(error)) from None
    times = [time.astimezone(ZoneInfo(timezone)) for time in islice(calendar.starting(datetime.now(UTC)), count)]
    if json:
        print_json({"cron": cron, "description": describe(cron), "next": [time.isoformat() for time in times]})
    else:
        _print_for_a_person(cron, times)
    return HEALTHY


def _print_for_a_person(cron: str, times: list[datetime]) -> None:
    print_line(f"Cron   {cron}")
    print_line(f"Means  {describe(cron)}")
    for index, time in enumerate(times):
        print_line(f"{'' if index else 'Next':5}  {time:%a %Y-%m-%d %H:%M %Z}")
