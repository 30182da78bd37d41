"""``airflow healthcheck clean``"""

from argparse import Namespace
from contextlib import nullcontext
from datetime import datetime
from typing import TextIO

from airflow_provider_healthcheck.core.declarations.units import parse_duration
from airflow_provider_healthcheck.data.terminal import HEALTHY, print_json, print_line, print_table
from airflow_provider_healthcheck.server.actions.requests import Acting, RefusedError
from airflow_provider_healthcheck.server.commands.running import command
from airflow_provider_healthcheck.server.upkeep.cleaning import YOUNGEST, clean_log, count_cleanable


@command
def clean(args: Namespace, acting: Acting) -> int:
    before = _cutoff(args.older_than, acting.now)
    if args.dry_run:
        counts = count_cleanable(acting.session, before)
    else:
        with _new_file(args.export) if args.export else nullcontext() as export:
            counts = clean_log(acting.session, before, export=export, actor=acting.actor, now=acting.now)
    if args.output:
        print_json({"before": before.isoformat(), "dry_run": args.dry_run, "events": counts.total(), "by_kind": counts})
        return HEALTHY
    if counts:
        print_table(["Event", "Count"], [(kind, f"{count:,}") for kind, count in counts.most_common()])
    verb = "would be deleted" if args.dry_run else "were deleted"
    print_line(f"{counts.total():,} events from before {before:%Y-%m-%d %H:%M} UTC {verb}.")
    return HEALTHY


def _cutoff(older_than: str, now: datetime) -> datetime:
    try:
        age = parse_duration(older_than)
    except ValueError as error:
        raise RefusedError(f"--older-than: {error}") from None
    if age < YOUNGEST:
        raise RefusedError(f"--older-than: Keep at least {YOUNGEST.days} days, which checks compare a delivery with.")
    return now - age


def _new_file(path: str) -> TextIO:
    try:
        return open(path, "x", encoding="utf-8")
    except OSError as error:
        raise RefusedError(f"--export: Cannot create {path}: {error.strerror}. Nothing was deleted.") from None
