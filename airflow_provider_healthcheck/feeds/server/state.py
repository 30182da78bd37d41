"""Publishing each feed's baseline, recent counts and waivers as its events come in."""

from collections.abc import Collection, Sequence
from datetime import timedelta

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.dependencies.matching import nothing_was_sent
from airflow_provider_healthcheck.events.model import Event, EventKind, stable_id
from airflow_provider_healthcheck.events.results import CheckResult, Control, Outcome
from airflow_provider_healthcheck.events.server.variables import publish, published
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.stages import Table
from airflow_provider_healthcheck.feeds.server.slots import FeedRow, latest_slots
from airflow_provider_healthcheck.feeds.server.versions import parse_feed
from airflow_provider_healthcheck.feeds.state import (
    Baseline,
    History,
    PastSlot,
    Waiver,
    baseline_key,
    history_key,
    worth_keeping,
)
from airflow_provider_healthcheck.feeds.status.model import Status
from airflow_provider_healthcheck.server.db.tables import event_table, feed_table, slot_table

MOST_PAST_SLOTS = 1500
MOST_WAIVERS = MOST_NOTHING_SENT = 200


def react(session: Session, events: Sequence[Event]) -> list[Event]:
    """Returns the events that follow from these."""
    following: list[Event] = []
    for event in events:
        if event.feed is None:
            continue
        if event.kind in (EventKind.BASELINE_SET, EventKind.SCHEMA_ACCEPTED):
            following += _move_baseline(session, event.feed, event)
        elif event.kind is EventKind.MARKED_RECOVERED and event.details.get("waives"):
            _add_waiver(session, event.feed, event)
    return following


def current_baseline(session: Session, feed: str) -> Baseline | None:
    text = published(session, baseline_key(feed))
    return Baseline.model_validate_json(text) if text else None


def _move_baseline(session: Session, feed: str, event: Event) -> list[Event]:
    offered, current = Baseline.model_validate(event.details), current_baseline(session, feed)
    if (
        event.kind is EventKind.BASELINE_SET
        and current
        and current.declared == offered.declared
        and not current.is_a_row
    ):
        # Only a person moves a baseline. The task that offered another could not see this one.
        learnt = current.learning_from(offered)
        publish(session, baseline_key(feed), learnt.model_dump_json(), feed=feed)
        return [_never_compared(event)] if offered.learning_from(current) != learnt else []
    if event.kind is EventKind.BASELINE_SET or not _was_accepted_since(session, event):
        publish(session, baseline_key(feed), offered.model_dump_json(), feed=feed)
    return []


def _was_accepted_since(session: Session, acceptance: Event) -> bool:
    """An event that is tried again can come after a later one."""
    logged = event_table.c
    later = exists().where(logged.feed == acceptance.feed, logged.kind == acceptance.kind, logged.at > acceptance.at)
    return bool(session.scalar(select(later)))


def _never_compared(offer: Event) -> Event:
    found = "The columns were not compared with the baseline, which was missing when the task looked, and they differ."
    result = CheckResult(control=Control.SCHEMA, outcome=Outcome.UNCHECKED, found=found)
    return offer.model_copy(
        update={
            "id": stable_id("never compared", offer.id),
            "at": offer.at + timedelta.resolution,
            "kind": EventKind.CHECK_FINISHED,
            "message": found,
            "details": result.model_dump(mode="json") | {"origin": offer.details.get("origin", {})},
        }
    )


def _history(session: Session, feed: str) -> History:
    return History.model_validate_json(published(session, history_key(feed)) or "{}")


def _add_waiver(session: Session, feed: str, event: Event) -> None:
    history = _history(session, feed)
    waiver = Waiver.model_validate({**event.details, "slot": event.slot, "control": event.control})
    waivers = (*history.waivers, waiver)[-MOST_WAIVERS:]
    publish(session, history_key(feed), history.model_copy(update={"waivers": waivers}).model_dump_json(), feed=feed)


def publish_counts(session: Session, names: Collection[str]) -> None:
    slot = slot_table.c
    for row in session.execute(select(feed_table).where(feed_table.c.name.in_(names))).all():
        if row.declaration and (feed := parse_feed(row.declaration)).arrival and feed.arrival.optional:
            _publish_nothing_sent(session, row, feed)
        if row.latest_slot and _looks_back(row.declaration):
            recent = (slot.feed == row.name, slot.counts.is_not(None))
            query = select(slot.counts).where(*recent).order_by(slot.slot.desc()).limit(MOST_PAST_SLOTS)
            slots = [PastSlot.model_validate_json(text) for text in session.scalars(query)]
            kept = worth_keeping(slots[::-1], row.latest_slot)
            history = _history(session, row.name).model_copy(update={"slots": kept})
            publish(session, history_key(row.name), history.model_dump_json(exclude_defaults=True), feed=row.name)


def _publish_nothing_sent(session: Session, row: FeedRow, feed: Feed) -> None:
    quiet = latest_slots(session, row, MOST_NOTHING_SENT, slot_table.c.status == Status.NOT_APPLICABLE)
    slots, history = tuple(one.slot.at for one in quiet if nothing_was_sent(feed, one)), _history(session, row.name)
    if slots != history.nothing_sent:
        history = history.model_copy(update={"nothing_sent": slots})
        publish(session, history_key(row.name), history.model_dump_json(exclude_defaults=True), feed=row.name)


def _looks_back(declaration: str | None) -> bool:
    """A check with no feed may, for all the server knows."""
    feed = parse_feed(declaration) if declaration else None
    return (
        feed is None
        or (isinstance(feed.source, Table) and feed.source.whole_table)
        or feed.structure.refuse_repeat
        or any(rule.usual_within for rule in feed.completeness)
    )
