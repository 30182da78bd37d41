"""The loop's step for waits: telling each waiting task how its feeds stand."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from sqlalchemy import Row, delete, func, select, update
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.task_instances import unfinished_tasks
from airflow_provider_healthcheck._airflow.teams import teams_of
from airflow_provider_healthcheck.batches import batches
from airflow_provider_healthcheck.dependencies.matching import (
    Period,
    has_passed,
    slots_needed,
    stages_needed,
)
from airflow_provider_healthcheck.dependencies.needs import Dependency
from airflow_provider_healthcheck.dependencies.server.store import live_feeds
from airflow_provider_healthcheck.dependencies.waits import (
    NEWS_KEY,
    Ask,
    HoldUp,
    News,
    WaitAnswer,
    answer_key,
    why_unknown,
)
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.server.variables import publish, withdraw
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.schedules.calendar import NoSlotError
from airflow_provider_healthcheck.feeds.server.monitor import each_committed
from airflow_provider_healthcheck.feeds.server.versions import Versions, load_versions
from airflow_provider_healthcheck.feeds.state import parse_task_checks
from airflow_provider_healthcheck.feeds.status.model import SlotStatus
from airflow_provider_healthcheck.names import LANDING, for_team
from airflow_provider_healthcheck.server.db.tables import (
    dependency_table,
    event_table,
    feed_table,
    slot_table,
    wait_table,
)
from airflow_provider_healthcheck.server.projections import store_events

# An event can be committed after one that has a later position, so no wait is left alone for longer.
REVIEW_EVERY = timedelta(minutes=2)
wait, slot, event = wait_table.c, slot_table.c, event_table.c


@lru_cache(maxsize=4096)
def parse_ask(text: str) -> Ask:
    return Ask.model_validate_json(text)


def answer_waits(session: Session, now: datetime) -> None:
    """A wait is worked out again only when something has been logged about one of its feeds."""
    if not (rows := session.execute(select(wait_table).order_by(wait.since)).all()):
        return
    tasks = [(row.dag_id, row.run_id, row.task_id) for row in rows]
    going = {task for some in batches(tasks, 200) for task in unfinished_tasks(session, some)}
    ended = [row for row, task in zip(rows, tasks, strict=True) if task not in going]
    position = session.scalar(select(func.max(event.position))) or 0
    due = _with_news(session, [row for row, task in zip(rows, tasks, strict=True) if task in going], now)
    faults = each_committed(session, ended, lambda some: _close(session, some, now))
    faults += each_committed(session, due, lambda some: _answer(session, some, position, now))
    if faults:
        raise ExceptionGroup("Some waits could not be answered", faults)


def _with_news(session: Session, rows: Sequence[Row[Any]], now: datetime) -> list[Row[Any]]:
    recent = {row.id: row.position for row in rows if row.reviewed_at and now - row.reviewed_at < REVIEW_EVERY}
    since = select(event.feed, event.position).where(event.position > min(recent.values(), default=0))
    latest = dict(session.execute(since.order_by(event.position)).all()) if recent else {}
    return [
        row
        for row in rows
        if row.id not in recent or any(latest.get(need.feed, 0) > row.position for need in parse_ask(row.ask).needs)
    ]


def _close(session: Session, rows: Sequence[Row[Any]], now: datetime) -> None:
    teams = teams_of(session, {row.dag_id for row in rows})
    for row in rows:
        withdraw(session, for_team(answer_key(row.id), teams.get(row.dag_id)))
        if row.answer and not WaitAnswer.model_validate_json(row.answer).is_released:
            message = "The task ended before every slot that it needs had passed."
            store_events(session, [_event(session, row, EventKind.DEPENDENCY_ENDED, message, now)])
    session.execute(delete(wait_table).where(wait.id.in_([row.id for row in rows])))
    _publish_news(session)


def _answer(session: Session, rows: Sequence[Row[Any]], position: int, now: datetime) -> None:
    feeds = live_feeds(session, {need.feed for row in rows for need in parse_ask(row.ask).needs})
    versions, teams = load_versions(session, feeds), teams_of(session, {r.dag_id for r in [*rows, *feeds.values()]})
    of_team = defaultdict[str | None, dict[str, Versions]](dict)
    for name, feed in feeds.items():
        of_team[teams.get(feed.dag_id)][name] = versions[name]
    # All before the first write, which on SQLite locks out the whole of Airflow.
    answers = [_work_out(session, row, of_team[teams.get(row.dag_id)]) for row in rows]
    has_news = False
    for row, answer in zip(rows, answers, strict=True):
        team = teams.get(row.dag_id)
        text = answer.model_dump_json(exclude_defaults=True)
        fields = {"answer": text, "news": answer.news, "position": position, "reviewed_at": now}
        session.execute(update(wait_table).where(wait.id == row.id).values(fields))
        if text != row.answer:
            publish(session, for_team(answer_key(row.id), team), text)
        if answer.news != row.news:
            kind = EventKind.DEPENDENCY_ENDED if answer.is_released else EventKind.DEPENDENCY_HELD
            due = answer.model_dump(mode="json", include={"last_due"}, exclude_none=True)
            store_events(session, [_event(session, row, kind, answer.describe(), now, **due)])
            has_news = True
    if has_news:
        _publish_news(session)


def _publish_news(session: Session) -> None:
    news = session.execute(select(wait.id, wait.news).where(wait.news.is_not(None)))
    publish(session, NEWS_KEY, News(waits=dict(news.all())).model_dump_json())


def _event(session: Session, row: Row[Any], kind: EventKind, message: str, now: datetime, **details: Any) -> Event:
    """A task's word that it serves a feed is taken only for one of its DAG's own."""
    ask, task = parse_ask(row.ask), {"dag_id": row.dag_id, "run_id": row.run_id, "task_id": row.task_id}
    is_own = ask.feed and session.scalar(select(feed_table.c.dag_id).where(feed_table.c.name == ask.feed)) == row.dag_id
    served: dict[str, Any] = {"feed": ask.feed, "slot": ask.slot} if is_own else {}
    return Event(at=now, kind=kind, message=message, details=details, **task, **served)


def _work_out(session: Session, row: Row[Any], feeds: dict[str, Versions]) -> WaitAnswer:
    ask, declared = parse_ask(row.ask), dependency_table.c
    own = select(declared.problem).where(declared.dag_id == row.dag_id, declared.task_id == row.task_id)
    latest = {name: versions.oldest_first[-1].feed for name, versions in feeds.items()}
    unknown = (why_unknown(need, latest.get(need.feed)) for need in ask.needs)
    if problem := next(filter(None, unknown), None) or session.scalar(own):
        return WaitAnswer(attempt=ask.attempt, problem=problem)
    hold_ups, spans, dues = list[HoldUp](), dict[str, tuple[datetime, datetime, int]](), []
    for need in ask.needs:
        try:
            needed = dict(_needed(feeds[need.feed], ask.period, need.days_before))
        except NoSlotError as error:
            return WaitAnswer(
                attempt=ask.attempt, problem=f"This run cannot be matched with slots of {need.feed}. {error}"
            )
        first, last = min(needed), max(needed)
        spans[need.feed] = (needed[first].slot_at(first).local, needed[last].slot_at(last).local, len(needed))
        # That no optional delivery comes is known only when the search for it ends.
        arrival, latest_slot = needed[last].arrival, needed[last].slot_at(last)
        dues.append(latest_slot.give_up_at if arrival and arrival.optional else latest_slot.due)
        hold_ups += _hold_up(session, need, needed, feeds[need.feed])
    return WaitAnswer(attempt=ask.attempt, hold_ups=tuple(hold_ups), slots=spans, last_due=max(dues, default=None))


def _needed(versions: Versions, period: Period, days_before: int | None) -> list[tuple[datetime, Feed]]:
    """Each slot by the schedule in force at the time. One is needed even if the feed was switched off then."""
    declared = [(version.valid_from, feed) for version in versions.oldest_first if (feed := version.feed)]
    after, until = period.span(declared[-1][1].calendar, days_before)
    if until < declared[0][0]:
        # Only a backfill can serve these, and that follows today's schedule.
        declared = declared[-1:]
    ends = [start for start, _ in declared[1:]]
    spells = [
        (start if number else None, end, feed)
        for number, ((start, feed), end) in enumerate(zip(declared, [*ends, None], strict=True))
        if (number == 0 or start <= until) and (end is None or end > after)
    ]
    found = [
        (at, feed)
        for start, end, feed in spells
        for at in slots_needed(feed, period, days_before)
        if (start is None or at >= start)
        and (end is None or at < end)
        and at > after
        and not versions.was_dropped(feed, at)
    ]
    feed = spells[-1][2]
    return found or [(at, _in_force(declared, at, feed)) for at in slots_needed(feed, period, days_before)]


def _in_force(declared: Sequence[tuple[datetime, Feed]], at: datetime, otherwise: Feed) -> Feed:
    then = next((feed for start, feed in reversed(declared) if start <= at), otherwise)
    return then if then.calendar.is_slot(at) else otherwise


def _hold_up(session: Session, need: Dependency, needed: dict[datetime, Feed], versions: Versions) -> Iterator[HoldUp]:
    span = (slot.feed == need.feed, slot.slot.between(min(needed), max(needed)))
    rows = {row.slot: row for row in session.execute(select(slot.slot, slot.version, slot.detail).where(*span))}
    tasks = {version.number: parse_task_checks(version.task_checks) for version in versions.oldest_first}
    outstanding = []
    for at, feed in needed.items():
        # A stage that was added or removed since is no reason to wait for an older slot.
        today = versions.oldest_first[-1].feed or feed
        stages = [one for one in stages_needed(feed, need.stage) if one in (LANDING, *today.stages)]
        stages = stages or stages_needed(today, need.stage)
        if row := rows.get(at):
            status = SlotStatus.model_validate_json(row.detail)
            stages = [one for one in stages if not has_passed(feed, status, one, tasks.get(row.version, ()))]
        outstanding += [(at, stage) for stage in stages[:1]]
    for at, stage in outstanding[:1]:
        due, counts = needed[at].slot_at(at).due, {"outstanding": len(outstanding), "needed": len(needed)}
        yield HoldUp(feed=need.feed, stage=stage, slot=at, timezone=needed[at].timezone, due=due, **counts)
