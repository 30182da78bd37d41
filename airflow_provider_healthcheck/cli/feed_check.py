"""``healthcheck feed check``: one check of a feed's landing controls, for one slot or for the last few."""

import sys
from contextlib import redirect_stdout
from datetime import date, datetime
from types import SimpleNamespace
from typing import Any
from zoneinfo import ZoneInfo

import click

from airflow_provider_healthcheck.cli.dry_run import DryRun, SlotCheck
from airflow_provider_healthcheck.cli.inputs import read_feed
from airflow_provider_healthcheck.cli.output import (
    DAY,
    FINDING,
    HEALTHY,
    UsageError,
    json_flag,
    print_json,
    print_line,
    print_table,
    progress,
)
from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.schedules.local_time import local_day, utc
from airflow_provider_healthcheck.feeds.status.model import Status, worst
from airflow_provider_healthcheck.units import check_year

MOST_SLOTS = 1000


@click.command()
@click.argument("given", metavar="FEED")
@click.option("--date", "day", **DAY, help="The local date of the slot. By default, the latest slot.")
@click.option("--now", help="The ISO time to judge at, in the feed's time zone unless it has an offset.")
@click.option("--last", type=click.IntRange(1, MOST_SLOTS), help="Check this many slots, ending with that of --date.")
@click.option(
    "--connection/--no-connection", default=True, help="Use the feed's Airflow connection, or this shell's credentials."
)
@json_flag
def check(given: str, day: date | None, now: str | None, last: int | None, connection: bool, as_json: bool) -> int:
    """Run a feed's landing controls once, with no waiting and nothing stored.

    FEED is a YAML file, or module:name for a feed in Python. Files that landed after --now are left out.
    """
    feed = read_feed(given)
    if feed.checks:
        _load_arrow_without_pandas()
    run = DryRun(feed, _parse_time(now, feed) if now else None, use_connection=connection)
    if day is None and (ran_out := feed.calendar.ran_out(run.now)):
        print(ran_out, file=sys.stderr)
    if not (slots := _choose_slots(feed, day, run.now, last)):
        return _nothing_expected(feed, day or local_day(run.now, feed.timezone), as_json)
    checks = []
    # Airflow, if a connection needs it, logs to stdout.
    with redirect_stdout(sys.stderr), progress("Checking slots", len(slots)) as advance:
        for at in slots:
            checks.append(run.check(feed.slot_at(at)))
            advance(1)
    status = worst(checked.status.status for checked in checks)
    if as_json:
        described = [_describe(checked) for checked in checks]
        print_json({"feed": feed.name, "status": status} | ({"slots": described} if last else described[0]))
    elif last:
        _print_replay(checks)
    else:
        _print_slot(feed, checks[0])
    if feed.stages and not as_json:
        print_line(f"Not checked: {', '.join(feed.stages)}. This command checks the delivery, and no later stage.")
    return FINDING if status.at_risk else HEALTHY


def _load_arrow_without_pandas() -> None:
    """Arrow looks for pandas once, and loading it takes half a second. A connection's driver can still import it."""
    import pyarrow

    def refuse_pandas(name: str, *_: object) -> None:
        if name == "pandas":
            raise ImportError(name)

    sys.meta_path.insert(0, finder := SimpleNamespace(find_spec=refuse_pandas))
    try:
        pyarrow.array([])
    finally:
        sys.meta_path.remove(finder)


def _parse_time(text: str, feed: Feed) -> datetime:
    try:
        check_year(given := datetime.fromisoformat(text))
    except ValueError:
        raise UsageError(
            f"--now: {text!r} is not a time. Write 2027-01-04T10:30, with an offset if you like."
        ) from None
    return utc(given if given.tzinfo else given.replace(tzinfo=ZoneInfo(feed.timezone)))


def _choose_slots(feed: Feed, day: date | None, now: datetime, last: int | None) -> list[datetime]:
    """Oldest first. Of a day with several slots, the latest that has fired."""
    calendar = feed.calendar
    if day is None:
        slots = [calendar.preceding(now + datetime.resolution)]
    elif on_day := calendar.on(day):
        slots = [max((at for at in on_day if at <= now), default=on_day[0])]
    elif last:
        slots = [calendar.preceding(_parse_time(day.isoformat(), feed))]
    else:
        return []
    while len(slots) < (last or 1) and slots[-1]:
        slots.append(calendar.preceding(slots[-1]))
    return [at for at in reversed(slots) if at]


def _nothing_expected(feed: Feed, day: date | None, as_json: bool) -> int:
    status = Status.NOT_APPLICABLE
    if as_json:
        controls = dict.fromkeys(Control, status)
        print_json(
            {"feed": feed.name, "status": status, "slot": None, "files": [], "controls": controls, "findings": []}
        )
    else:
        print_line(f"{feed.name}: {status.label()}. Nothing is expected on {day}.")
    return HEALTHY


def _describe(checked: SlotCheck) -> dict[str, Any]:
    status = checked.status
    return {
        "status": status.status,
        "slot": status.slot.local.isoformat(),
        "cause": status.worst_control.cause,
        "arrived_at": status.arrived_at and status.arrived_at.astimezone(ZoneInfo(status.slot.timezone)).isoformat(),
        "files": checked.files,
        "rows": next(iter(status.rows.values()), None),
        "controls": {name: control.status for name, control in status.controls.items()},
        "findings": _findings(checked),
    }


def _findings(checked: SlotCheck) -> list[dict[str, Any]]:
    controls = checked.status.controls
    findings = [f.model_dump(mode="json", exclude_defaults=True) for c in controls.values() for f in c.findings]
    arrival = controls[Control.ARRIVAL]
    if checked.error:
        return [{"control": Control.ARRIVAL, "code": "UNCHECKED", "message": checked.error}, *findings]
    if arrival.status.at_risk:
        return [{"control": Control.ARRIVAL, "code": arrival.status.upper(), "message": arrival.cause}, *findings]
    return findings


def _print_slot(feed: Feed, checked: SlotCheck) -> None:
    status = checked.status
    print_line(f"{feed.name}, slot {status.slot.describe()}: {status.label}")
    shown = [control for control in status.controls.values() if control.status is not Status.NOT_APPLICABLE]
    print_table(["Control", "Status", "Expected", "Found"], ([c.control, c.label, c.expected, c.found] for c in shown))
    for url in checked.files:
        print_line(f"File: {url}")
    for finding in _findings(checked):
        print_line(f"{finding['code']}: {finding['message']}")
    if status.status is Status.PENDING:
        print_line(status.worst_control.cause)


def _print_replay(checks: list[SlotCheck]) -> None:
    def line(checked: SlotCheck) -> list[object]:
        status, facts = checked.status, _describe(checked)
        arrived = status.arrived_at and status.slot.describe(status.arrived_at)
        cause = checked.error or facts["cause"]
        return [status.slot.describe(), status.label, arrived, len(checked.files), facts["rows"], cause]

    print_table(["Slot", "Status", "Arrived", "Files", "Rows", "Cause"], map(line, checks))
