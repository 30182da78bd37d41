"""Keeping what each feed has learned, from the log, and publishing it for its tasks."""

from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce

from sqlalchemy import ColumnElement, and_, delete, exists, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.content.learned.history import Learned, adopt, remember
from airflow_provider_healthcheck.content.learned.profile import Lesson
from airflow_provider_healthcheck.events.model import Event, EventKind, stable_id
from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.events.server.log import append_events, event_batches
from airflow_provider_healthcheck.events.server.variables import publish, published
from airflow_provider_healthcheck.feeds.server.versions import lock_feeds
from airflow_provider_healthcheck.feeds.state import learned_key
from airflow_provider_healthcheck.server.db.tables import event_table, lesson_table
from airflow_provider_healthcheck.server.db.writes import insert_new
from airflow_provider_healthcheck.text import counted

event, kept = event_table.c, lesson_table.c


def learned_by(session: Session, feed: str) -> Learned:
    return _parse(published(session, learned_key(feed)) or "{}")


@lru_cache(maxsize=4)
def _parse(text: str) -> Learned:
    """A feed's page asks several times, and again at each refresh."""
    return Learned.model_validate_json(text)


def react(session: Session, events: Sequence[Event]) -> None:
    """For lessons and adoptions, in the order of the log."""
    feeds = sorted({one.feed for one in events if one.feed})
    lock_feeds(session, feeds)
    for feed in feeds:
        _keep(session, feed, _fold(learned_by(session, feed), (one for one in events if one.feed == feed)))
    append_events(session, [_self_adoption(one) for one in events if one.details.get("adopts")])


def rebuild_histories(session: Session) -> None:
    session.execute(delete(lesson_table))
    taught = select(event.feed).distinct().where(event.kind == EventKind.CONTENT_PROFILED, event.feed.is_not(None))
    kinds = event.kind.in_([EventKind.CONTENT_PROFILED, EventKind.NORMAL_ADOPTED])
    for feed in session.scalars(taught).all():
        _keep(session, feed, reduce(_fold, event_batches(session, and_(event.feed == feed, kinds)), Learned()))


def is_a_lesson_in_use() -> ColumnElement[bool]:
    in_history = exists().where(kept.feed == event.feed, kept.slot == event.slot)
    return and_(event.kind == EventKind.CONTENT_PROFILED, in_history)


def _fold(learned: Learned, events: Iterable[Event]) -> Learned:
    for one in events:
        if one.kind is EventKind.CONTENT_PROFILED:
            learned = remember(learned, Lesson.model_validate(one.details))
        elif one.slot:
            learned = adopt(learned, one.slot)
    return learned


def _keep(session: Session, feed: str, learned: Learned) -> None:
    publish(session, learned_key(feed), learned.model_dump_json(), feed=feed)
    slots = {lesson.occasion.at for lesson in learned.lessons}
    listed = set(session.scalars(select(kept.slot).where(kept.feed == feed)))
    session.execute(delete(lesson_table).where(kept.feed == feed, kept.slot.in_(listed - slots)))
    insert_new(session, lesson_table, [{"feed": feed, "slot": slot} for slot in slots - listed])


def _self_adoption(taught: Event) -> Event:
    slots = taught.details["adopts"]
    lasted = counted(len(slots), "slot")
    return Event(
        id=stable_id(EventKind.CONTENT_ADOPTED, taught.feed, taught.slot),
        at=taught.at,
        kind=EventKind.CONTENT_ADOPTED,
        feed=taught.feed,
        slot=taught.slot,
        control=Control.CONTENT,
        dag_id=taught.dag_id,
        message=f"The same change has now shown in {lasted} in a row, so the feed takes it as the new normal.",
        details={"slots": slots},
    )
