"""Gathering the proof for one slot from the log."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, select, union
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.server.log import read_events
from airflow_provider_healthcheck.events.server.requests import Reader
from airflow_provider_healthcheck.feeds.declarations.stages import Table
from airflow_provider_healthcheck.feeds.deliveries import deliveries_of
from airflow_provider_healthcheck.feeds.server.slots import FeedRow, find_slot, label_of, load_slots
from airflow_provider_healthcheck.feeds.server.versions import SYNC_DELAY, Version, Versions, load_versions
from airflow_provider_healthcheck.feeds.status.model import SlotStatus
from airflow_provider_healthcheck.reports.evidence import (
    DeclarationInForce,
    DeliveryProof,
    SlotEvidence,
    checks_made,
    gaps_in,
    happenings,
)
from airflow_provider_healthcheck.reports.scores import Score
from airflow_provider_healthcheck.reports.server.scores import UNCOUNTED
from airflow_provider_healthcheck.server.db.tables import event_table, score_table, slot_table
from airflow_provider_healthcheck.text import counted

event, score = event_table.c, score_table.c


def slots_on_record(session: Session, feed: FeedRow, *meant: ColumnElement[bool]) -> list[datetime]:
    """``meant`` is one condition on the slots, and one on the scores, which are all that is left of some."""
    tables = zip((slot_table, score_table), meant, strict=True)
    return sorted(session.scalars(union(*(select(t.c.slot).where(t.c.feed == feed.name, it) for t, it in tables))))


def gather_evidence(
    session: Session, reader: Reader, feed: FeedRow, at: datetime, *, made_by: str, now: datetime, stale: bool
) -> SlotEvidence:
    scored = select(score_table).where(score.feed == feed.name, score.slot == at, score.arrival != UNCOUNTED)
    row = session.execute(scored).first()
    status = load_slots(session, [(feed.name, at)]).get((feed.name, at)) if row else find_slot(session, feed, at)
    logged = read_events(session, event.feed == feed.name, event.slot == at)
    versions = _versions_used(load_versions(session, [feed.name])[feed.name], at, logged)
    logged = sorted([*logged, *_done_around(session, feed, logged, versions)], key=lambda one: one.at)
    events = [one for one in logged if reader.dag_ids is None or (one.dag_id or feed.dag_id) in reader.dag_ids]
    deliveries, declared = deliveries_of(events), versions[0].feed if versions else None
    evidence = SlotEvidence(
        feed=feed.name,
        dag_id=feed.dag_id,
        slot=at,
        timezone=status.slot.timezone if status else feed.timezone,
        made_at=now,
        made_by=made_by,
        label=_label(status, stale) if status else None,
        status=status,
        score=Score.model_validate(row._asdict()) if row else None,
        declarations=list(map(_in_force, versions)),
        deliveries=list(map(DeliveryProof.of, deliveries)),
        checks=checks_made(events, deliveries, status),
        actions=happenings(events, by_people=True),
        history=happenings(events, by_people=False),
        gaps=[],
    )
    gaps = ["The monitor has stopped, so the latest events may not be in the log yet."] if stale else []
    if hidden := len(logged) - len(events):
        gaps.append(f"This leaves out {counted(hidden, 'event')} of DAGs that {made_by} may not read.")
    gaps += gaps_in(evidence, is_table=declared is not None and isinstance(declared.source, Table))
    return evidence.model_copy(update={"gaps": gaps})


def _label(status: SlotStatus, stale: bool) -> str:
    return label_of(status.status, status.worst_control.control, stale) if stale else status.label


def _versions_used(versions: Versions, at: datetime, events: Sequence[Event]) -> list[Version]:
    """A task runs the declaration of its own day, which for a rerun may be a later one than the slot's."""
    reports = [one.at for one in events if one.task_id and one.kind is not EventKind.STATUS_CHANGED]
    if (first := versions.for_slot(at, min(reports, default=None))) is None:
        return []
    used = {versions.in_force(time + delay) for time in reports for delay in (timedelta(), SYNC_DELAY)}
    return [first, *(version for version in versions.oldest_first if version in used and version != first)]


def _in_force(version: Version) -> DeclarationInForce:
    declaration = version.feed.model_dump(mode="json") if version.feed else None
    return DeclarationInForce(version=version.number, valid_from=version.valid_from, declaration=declaration)


def _done_around(
    session: Session, feed: FeedRow, events: Sequence[Event], versions: Sequence[Version]
) -> Iterator[Event]:
    """What people did that names no slot: publishing its declarations, and making up or dismissing its runs."""
    published = read_events(session, event.feed == feed.name, event.kind == EventKind.FEED_PUBLISHED)
    latest = (next((one for one in reversed(published) if one.at <= v.valid_from), None) for v in versions)
    yield from {one.id: one for one in latest if one}.values()
    runs = {one.run_id for one in events if one.dag_id == feed.dag_id}
    on_runs = event.kind.in_([EventKind.RERUN_REQUESTED, EventKind.RUNS_DISMISSED])
    for one in read_events(session, on_runs, event.dag_id == feed.dag_id, event.slot.is_(None)):
        if runs.intersection(one.details.get("run_ids", ())):
            yield one
