"""The ``airflow healthcheck`` commands that read or change what the server keeps."""

import getpass
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from datetime import UTC, date, datetime
from functools import wraps
from typing import TextIO, TypeVar

from pydantic import BaseModel, ValidationError
from sqlalchemy import ColumnElement, Table, true

from airflow_provider_healthcheck._airflow.server import transaction
from airflow_provider_healthcheck.cli.output import FINDING, HEALTHY, WRONG_CALL, print_json, print_line, print_table
from airflow_provider_healthcheck.events.model import Event
from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.events.server.health import (
    MonitorHealth,
    NotMigratedError,
    monitor_health,
    require_tables,
)
from airflow_provider_healthcheck.events.server.requests import NotFoundError
from airflow_provider_healthcheck.events.server.search import EventQuery, find_events
from airflow_provider_healthcheck.feeds.schedules.local_time import instants
from airflow_provider_healthcheck.feeds.server.actions import accept_schema, adopt_normal, mark_recovered
from airflow_provider_healthcheck.feeds.server.overview import FeedFilters, FeedSummary, find_feeds
from airflow_provider_healthcheck.feeds.server.slots import FeedRow, Health, find_feed, label_of, latest_slots
from airflow_provider_healthcheck.feeds.server.versions import UNRESOLVED_FOR
from airflow_provider_healthcheck.feeds.status.model import Status
from airflow_provider_healthcheck.feeds.status.next_steps import is_unusual
from airflow_provider_healthcheck.models import list_problems
from airflow_provider_healthcheck.server.actions import (
    AcceptRequest,
    Acting,
    AdoptRequest,
    Done,
    RecoverRequest,
    RefusedError,
)
from airflow_provider_healthcheck.server.db.tables import slot_table
from airflow_provider_healthcheck.server.upkeep import YOUNGEST, clean_log, count_cleanable, rebuild_projections
from airflow_provider_healthcheck.units import parse_duration

Model = TypeVar("Model", bound=BaseModel)
MOST_SLOTS = 2000
_ALL = 10**9
_MOST_LISTED = 20


class _Administrator:
    """Whoever can run these commands holds the database's own credentials, so nothing is hidden from them."""

    dag_ids = None
    sees_beyond_dags = True

    def may_read_logs(self, dag_id: str) -> bool:
        return True

    def may_edit_connection(self, conn_id: str) -> bool:
        return True


ADMINISTRATOR = _Administrator()


def command(body: Callable[[Namespace, Acting], int]) -> Callable[[Namespace], None]:
    """Run the body in one transaction, and exit with what it returns."""

    @wraps(body)
    def run(args: Namespace) -> None:
        try:
            with transaction() as session:
                require_tables(session)
                code = body(args, Acting(session, getpass.getuser(), datetime.now(UTC)))
        except (NotFoundError, NotMigratedError, RefusedError) as error:
            print(error, file=sys.stderr)
            code = WRONG_CALL
        sys.exit(code)

    return run


def from_arguments(model: type[Model], args: Namespace, **given: object) -> Model:
    """The same model that checks a REST call."""
    try:
        return model.model_validate({k: v for k, v in vars(args).items() if k in model.model_fields} | given)
    except ValidationError as error:
        problems = (f"--{str(key[0]).replace('_', '-')}: {text}" for key, text in list_problems(error))
        raise RefusedError("\n".join(problems)) from None


def print_done(args: Namespace, acting: Acting, done: Done) -> None:
    """It commits first, so that what it says is true even if the output is a pipe that has closed."""
    acting.session.commit()
    if args.output:
        print_json(done.model_dump(mode="json"))
    else:
        print_line(done.message)


def new_file(option: str, path: str, outcome: str = "") -> TextIO:
    try:
        return open(path, "x", encoding="utf-8", newline="")
    except OSError as error:
        raise RefusedError(f"{option}: Cannot create {path}: {error.strerror}. {outcome}".rstrip()) from None


def slots_meant(text: str, timezone: str, table: Table = slot_table) -> ColumnElement[bool]:
    try:
        if len(text) <= len("2027-01-04"):
            return table.c.day == date.fromisoformat(text)
        time = datetime.fromisoformat(text)
    except ValueError:
        raise RefusedError(f"--slot: {text!r} is not a date or time. Write 2027-01-04 or 2027-01-04T06:30.") from None
    return table.c.slot.in_([time] if time.tzinfo else instants(time.date(), time.time(), timezone))


@command
def status(args: Namespace, acting: Acting) -> int:
    monitor = monitor_health(acting.session, acting.now)
    name = args.feed and find_feed(acting.session, ADMINISTRATOR, args.feed).name
    filters = from_arguments(FeedFilters, args, q=name).model_copy(update={"limit": _ALL})
    overview = find_feeds(acting.session, ADMINISTRATOR, filters, acting.now, stale=not monitor.running)
    feeds = [feed for feed in overview.feeds if name in (None, feed.name)]
    if args.output:
        print_json({"monitor": monitor.model_dump(mode="json"), "feeds": [f.model_dump(mode="json") for f in feeds]})
    else:
        _print(feeds, monitor, by_control=bool(name))
    troubled = any(feed.health is Health.AT_RISK or feed.problems for feed in feeds)
    return FINDING if overview.stale or troubled else HEALTHY


def _print(feeds: list[FeedSummary], monitor: MonitorHealth, by_control: bool) -> None:
    stopped = not monitor.running
    if monitor.problem:
        print_line("The monitor has stopped, so no feed is shown as healthy. " * stopped + monitor.problem)
        print_line()
    print_table(["Feed", "Status", "Slot", "Cause"], map(_feed_row, feeds))
    if by_control and feeds and feeds[0].latest:
        print_line()
        print_table(["Slot", "Control", "Status", "Found", "Next step"], _control_rows(feeds[0], stopped))


def _feed_row(feed: FeedSummary) -> list[str]:
    worst = feed.worst
    cause = worst.worst_control.cause if worst else feed.reason
    return [
        feed.name,
        feed.label,
        worst.slot.describe() if worst else "",
        " ".join(filter(None, [*feed.problems, cause])),
    ]


def _control_rows(feed: FeedSummary, stale: bool) -> Iterator[list[str]]:
    for slot in filter(None, [feed.latest, *feed.unresolved]):
        for control, verdict in slot.controls.items():
            label = label_of(verdict.status, control, stale)
            yield [slot.slot.describe(), control, label, verdict.found or verdict.cause, verdict.next_step]
            for finding in (finding for finding in verdict.findings[:_MOST_LISTED] if finding.check):
                yield ["", "", f"  {finding.check}", finding.message, ""]


@command
def events(args: Namespace, acting: Acting) -> int:
    page = find_events(acting.session, ADMINISTRATOR, from_arguments(EventQuery, args))
    if args.output:
        print_json(page.model_dump(mode="json"))
        return HEALTHY
    print_table(["Time (UTC)", "Event", "Feed or DAG", "Error", "By", "Message"], map(_row, page.events))
    if page.next_cursor:
        print_line(f"For older events, add --cursor {page.next_cursor}")
    return HEALTHY


def _row(event: Event) -> list[str | None]:
    error = f"{event.diagnosis.kind} ({event.diagnosis.cause})" if event.diagnosis else None
    return [f"{event.at:%Y-%m-%d %H:%M:%S}", event.kind, event.feed or event.dag_id, error, event.actor, event.message]


@command
def recover(args: Namespace, acting: Acting) -> int:
    feed = find_feed(acting.session, ADMINISTRATOR, args.feed)
    slot, control = _the_one_at_risk(args, acting, feed)
    request = from_arguments(RecoverRequest, args, slot=slot, control=control)
    print_done(args, acting, mark_recovered(acting, feed, request))
    return HEALTHY


def _the_one_at_risk(args: Namespace, acting: Acting, feed: FeedRow) -> tuple[datetime, Control]:
    shown = (slot_table.c.slot > acting.now - UNRESOLVED_FOR) | (slot_table.c.slot == feed.latest_slot)
    meant = slots_meant(args.slot, feed.timezone) if args.slot else shown
    slots = latest_slots(acting.session, feed, MOST_SLOTS, meant, slot_table.c.status_rank < Status.PENDING.rank)
    choices = [
        (slot.slot, verdict)
        for slot in slots
        for verdict in slot.controls.values()
        if verdict.status.at_risk and args.control in (None, verdict.control)
    ]
    if len(choices) == 1:
        return choices[0][0].at, choices[0][1].control
    if not choices:
        raise RefusedError(f"No such control of {feed.name} is At Risk. See: airflow healthcheck status {feed.name}")
    options = [f"  --slot {slot.local.isoformat()} --control {v.control}    {v.label}" for slot, v in choices]
    raise RefusedError("\n".join([f"{len(choices)} controls are At Risk. Choose one:", *options[:_MOST_LISTED]]))


@command
def accept(args: Namespace, acting: Acting) -> int:
    feed = find_feed(acting.session, ADMINISTRATOR, args.feed)
    slots = latest_slots(
        acting.session, feed, MOST_SLOTS, slots_meant(args.slot, feed.timezone) if args.slot else true()
    )
    latest = next((slot for slot in slots if slot.controls[Control.SCHEMA].results), None)
    if latest is None:
        raise RefusedError(f"No such delivery of {feed.name} has had its columns checked.")
    print_done(args, acting, accept_schema(acting, feed, from_arguments(AcceptRequest, args, slot=latest.slot.at)))
    return HEALTHY


@command
def adopt(args: Namespace, acting: Acting) -> int:
    feed = find_feed(acting.session, ADMINISTRATOR, args.feed)
    meant = slots_meant(args.slot, feed.timezone) if args.slot else true()
    slots = latest_slots(acting.session, feed, MOST_SLOTS, meant)
    latest = next((slot for slot in slots if any(map(is_unusual, slot.controls[Control.CONTENT].results))), None)
    if latest is None:
        raise RefusedError(f"No such delivery of {feed.name} is flagged as unusual.")
    print_done(args, acting, adopt_normal(acting, feed, from_arguments(AdoptRequest, args, slot=latest.slot.at)))
    return HEALTHY


@command
def clean(args: Namespace, acting: Acting) -> int:
    before = _cutoff(args.older_than, acting.now)
    if args.dry_run:
        counts = count_cleanable(acting.session, before, acting.now)
    else:
        with new_file("--export", args.export, "Nothing was deleted.") if args.export else nullcontext() as export:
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


@command
def rebuild(args: Namespace, acting: Acting) -> int:
    slots = rebuild_projections(acting.session, acting.now)
    acting.session.commit()
    if args.output:
        print_json({"slots": slots})
    else:
        print_line(f"Every projection was worked out again from the log, with {slots:,} slots.")
    return HEALTHY
