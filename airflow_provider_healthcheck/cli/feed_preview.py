"""``healthcheck feed preview``: a feed's slots, with their deadlines and what each will look for."""

from datetime import UTC, date, datetime, time
from itertools import islice
from pathlib import Path
from zoneinfo import ZoneInfo

import click

from airflow_provider_healthcheck.cli.feed_file import read_feed
from airflow_provider_healthcheck.cli.options import DAY, FILE, json_flag
from airflow_provider_healthcheck.cli.output import HEALTHY, print_json, print_line, print_table
from airflow_provider_healthcheck.core.declarations.feed import Feed
from airflow_provider_healthcheck.core.schedule.describe import describe
from airflow_provider_healthcheck.core.timing.local_time import instants
from airflow_provider_healthcheck.core.timing.slots import Slot

MOST_SLOTS = 10_000


@click.command()
@click.argument("file", type=FILE)
@click.option("--from", "first_day", **DAY, help="The first local date to list. By default the list starts now.")
@click.option("--count", type=click.IntRange(1, MOST_SLOTS), default=5, help="How many slots to list.")
@json_flag
def preview(file: Path, first_day: date | None, count: int, as_json: bool) -> int:
    """List a feed's slots and due times. FILE is the feed, in YAML."""
    feed = read_feed(file)
    start = instants(first_day, time(), feed.timezone)[0] if first_day else datetime.now(UTC)
    slots = [feed.slot_at(at) for at in islice(feed.calendar.starting(max(start, feed.starts_at or start)), count)]
    description, zone = describe(feed.calendar.cron), ZoneInfo(feed.timezone)
    if as_json:
        rows = [
            {key: at.astimezone(zone).isoformat() for key, at in _times(slot).items()} | {"source": _source(feed, slot)}
            for slot in slots
        ]
        print_json({"feed": feed.name, "cron": feed.calendar.cron, "description": description, "slots": rows})
    else:
        print_line(f"{feed.name}: {description} ({feed.timezone})")
        lines = ([*map(slot.describe, _times(slot).values()), _source(feed, slot)] for slot in slots)
        print_table(["Slot", "Due", "Breached", "Missing", "Source"], lines)
    return HEALTHY


def _times(slot: Slot) -> dict[str, datetime]:
    return {"slot": slot.at, "due": slot.due, "breached_at": slot.breached_at, "missing_at": slot.missing_at}


def _source(feed: Feed, slot: Slot) -> str:
    return slot.render(feed.source if isinstance(feed.source, str) else feed.source.name)
