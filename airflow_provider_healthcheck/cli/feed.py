"""``healthcheck feed init``, ``preview`` and ``schema``: writing a feed's YAML."""

import os
import sys
from datetime import UTC, date, datetime, time
from itertools import islice
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import click
from pydantic import ValidationError

from airflow_provider_healthcheck.cli.inputs import access_errors, find_key, read_feed, read_structure, structure_option
from airflow_provider_healthcheck.cli.output import (
    DAY,
    FINDING,
    HEALTHY,
    UsageError,
    json_flag,
    print_json,
    print_line,
    print_table,
    reading_options,
)
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.json_schema import feed_json_schema
from airflow_provider_healthcheck.feeds.declarations.yaml_files import write_document
from airflow_provider_healthcheck.feeds.proposal.controls import UnreadableSamplesError
from airflow_provider_healthcheck.feeds.proposal.feed import propose_feed
from airflow_provider_healthcheck.feeds.schedules.local_time import check_timezone, instants
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.schedules.zones import zone_caution
from airflow_provider_healthcheck.models import list_problems
from airflow_provider_healthcheck.stores.open import open_store

MOST_SLOTS = 10_000


@click.command()
@click.argument("path")
@click.option("--name", help="The feed's name. By default it comes from the files' names.")
@click.option("--timezone", default="UTC", help="The feed's IANA time zone.")
@click.option("--date-format", help="How the names spell the date, such as %d-%m-%Y, if they could be read two ways.")
@click.option("--decrypt-conn-id", help="The Airflow connection that holds the key to encrypted files.")
@structure_option
@reading_options
@json_flag
def init(
    path: str,
    name: str | None,
    timezone: str,
    date_format: str | None,
    structure_file: Path | None,
    as_json: bool,
    **reading: Any,
) -> int:
    """Print a feed's YAML from sample files.

    PATH is a folder, a file or a quoted pattern, local or a URL.
    """
    structure = read_structure(structure_file, **reading)
    place = path if "://" in path else os.path.abspath(path)
    wrong_call: tuple[type[Exception], ...] = (ValueError, *access_errors(place))
    try:
        proposal = propose_feed(
            open_store(place),
            place,
            timezone=check_timezone(timezone),
            structure=structure,
            date_format=date_format,
            find_key=find_key,
        )
        values = proposal.values | ({"name": name} if name else {})
        Feed.model_validate(values)
    except UnreadableSamplesError as error:
        print(f"None of the latest deliveries can be read. {error}", file=sys.stderr)
        return FINDING
    except ValidationError as error:
        raise UsageError(" ".join(f"{key[-1]}: {problem}" for key, problem in list_problems(error))) from None
    except wrong_call as error:
        raise UsageError(str(error)) from error
    if as_json:
        print_json({"feed": values, "doubts": proposal.doubts})
    else:
        print("".join(f"# {doubt}\n" for doubt in proposal.doubts) + write_document(values), end="")
    return HEALTHY


@click.command()
@click.argument("given", metavar="FEED")
@click.option("--from", "first_day", **DAY, help="The first local date to list. By default the list starts now.")
@click.option("--count", type=click.IntRange(1, MOST_SLOTS), default=5, help="How many slots to list.")
@json_flag
def preview(given: str, first_day: date | None, count: int, as_json: bool) -> int:
    """List a feed's slots and due times. FEED is a YAML file, or module:name for a feed in Python."""
    feed = read_feed(given)
    start = instants(first_day, time(), feed.timezone)[0] if first_day else datetime.now(UTC)
    slots = [feed.slot_at(at) for at in islice(feed.calendar.starting(max(start, feed.starts_at or start)), count)]
    description, zone = feed.calendar.description, ZoneInfo(feed.timezone)
    if ran_out := feed.calendar.ran_out(start):
        raise UsageError(ran_out)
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
        if len(slots) < count:
            print_line("That is the last of its listed dates.")
        if caution := zone_caution(feed.timezone):
            print_line(caution)
    return HEALTHY


def _times(slot: Slot) -> dict[str, datetime]:
    return {"slot": slot.at, "due": slot.due, "breached_at": slot.breached_at, "missing_at": slot.missing_at}


def _source(feed: Feed, slot: Slot) -> str:
    return slot.render(feed.source if isinstance(feed.source, str) else feed.source.name)


@click.command()
def schema() -> int:
    """Print the JSON Schema of a feed's YAML, for editors."""
    print_json(feed_json_schema())
    return HEALTHY
