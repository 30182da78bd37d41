"""The loop's step: reading the triggerer's answers, loading what is to be loaded, and asking for the next looks."""

import uuid
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Row, bindparam, delete, select, update
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.callbacks import (
    CallbackReply,
    call_in_triggerer,
    delete_callbacks,
    read_replies,
)
from airflow_provider_healthcheck._airflow.lent_connections import lend_connection
from airflow_provider_healthcheck._airflow.teams import teams_of
from airflow_provider_healthcheck.alerts.routes import routes
from airflow_provider_healthcheck.batches import batches
from airflow_provider_healthcheck.corrections.looks import Look, LookResult, LookResults, Looks, compare, plan_parts
from airflow_provider_healthcheck.corrections.server.loading import load_by_itself
from airflow_provider_healthcheck.corrections.server.views import slot_deliveries
from airflow_provider_healthcheck.corrections.server.watches import load_corrections, watch_interval
from airflow_provider_healthcheck.errors.diagnosis import Cause
from airflow_provider_healthcheck.events.model import Event, EventKind, stable_id
from airflow_provider_healthcheck.feeds.arrival import next_tick
from airflow_provider_healthcheck.feeds.deliveries import DeliveredFile
from airflow_provider_healthcheck.feeds.server.versions import lock_feeds, parse_feed
from airflow_provider_healthcheck.server.db.tables import feed_table, look_table, watch_table
from airflow_provider_healthcheck.server.db.writes import insert_new
from airflow_provider_healthcheck.server.projections import store_events
from airflow_provider_healthcheck.stores.open import kind_of

_FUNCTION = "airflow_provider_healthcheck.corrections.task.take_looks"
_DEFAULT_CONNECTIONS = {"s3": "aws_default", "gcs": "google_cloud_default", "azure": "wasb_default"}
LOOKS_IN_A_ROUND, LOOKS_IN_A_PASS = 200, 2000
LONGEST_REQUEST = 36_000
ABANDONED_AFTER = timedelta(hours=2)
OVERTIME = timedelta(hours=1)
"""How long past its end a watch goes on, if its last look failed or found files that were still changing."""
LOST_AFTER = timedelta(hours=1)
"""How long a slot's looks may go on failing before its channel is told."""
_PAUSE_AFTER_REFUSAL = 6
"""In intervals. A server may lock an account whose password keeps being refused."""
_LONG_UPLOAD, _CHANGING = timedelta(minutes=5), "changing"
_NO_ANSWER = "Check that a triggerer is running for this DAG, and read its log."
WatchRow = Row[*tuple[Any, ...]]
watch, asked = watch_table.c, look_table.c
_WATCHES = select(watch_table, feed_table.c.dag_id).join(feed_table, feed_table.c.name == watch.feed)


def watch_for_corrections(session: Session, now: datetime) -> None:
    _read_answers(session, now)
    load_by_itself(session, now)
    session.execute(delete(watch_table).where(watch.look_at.is_(None), watch.load_at.is_(None)))
    session.commit()
    due = _WATCHES.where(watch.look_at <= now, watch.round.is_(None)).order_by(watch.look_at, watch.feed, watch.slot)
    _ask(session, session.execute(due.limit(LOOKS_IN_A_PASS)).all(), now)


def _ask(session: Session, rows: Sequence[WatchRow], now: datetime) -> None:
    teams = teams_of(session, {row.dag_id for row in rows})
    together = defaultdict[object, list[tuple[WatchRow, Look]]](list)
    for row in rows:
        look = Look.model_validate_json(row.look).model_copy(update={"expected": row.unsettled or row.seen})
        team = teams.get(row.dag_id)
        if row.unsettled:
            parts = plan_parts(_checked_files(session, row), row.listed)
            requests = [Looks(looks=(look.model_copy(update={"part": part}),)).pack() for part in parts]
            _open_round(session, [row], look, requests, team, now)
        else:
            together[team, look.queue, kind_of(look.watch.source), look.watch.conn_id].append((row, look))
    for group in together.values():
        for some in batches(group, LOOKS_IN_A_ROUND):
            for fitting, request in _fitting(some):
                team = teams.get(fitting[0][0].dag_id)
                _open_round(session, [row for row, _ in fitting], fitting[0][1], [request], team, now)


def _fitting(looks: list[tuple[WatchRow, Look]]) -> Iterator[tuple[list[tuple[WatchRow, Look]], str]]:
    request = Looks(looks=tuple(look for _, look in looks)).pack()
    if len(request) <= LONGEST_REQUEST or len(looks) == 1:
        yield looks, request
    else:
        yield from _fitting(looks[: len(looks) // 2])
        yield from _fitting(looks[len(looks) // 2 :])


def _open_round(
    session: Session, rows: list[WatchRow], look: Look, requests: list[str], team: str | None, now: datetime
) -> None:
    kind, name = kind_of(look.watch.source), uuid.uuid4().hex
    conn_id = look.watch.conn_id or _DEFAULT_CONNECTIONS.get(kind, f"{kind}_default")
    lent = lend_connection(session, conn_id, team) if team else None
    arguments = ({"request": request, "connection": lent} for request in requests)
    ids = [call_in_triggerer(session, _FUNCTION, one, rows[0].dag_id, look.queue) for one in arguments]
    insert_new(session, look_table, [{"callback_id": one, "round": name, "asked_at": now} for one in ids])
    _update(session, [{"name": row.feed, "at": row.slot, "round": name} for row in rows])
    session.commit()


def _update(session: Session, changes: list[dict[str, Any]]) -> None:
    if changes:
        which = (watch.feed == bindparam("name"), watch.slot == bindparam("at"))
        session.execute(update(watch_table).where(*which), changes)


def _checked_files(session: Session, row: WatchRow) -> list[DeliveredFile]:
    return [file for delivery in slot_deliveries(session, row.feed, row.slot)[-1:] for file in delivery.files]


def _read_answers(session: Session, now: datetime) -> None:
    rounds = defaultdict[tuple[str, datetime], list[uuid.UUID]](list)
    for one in session.execute(select(look_table)):
        rounds[one.round, one.asked_at].append(one.callback_id)
    replies = read_replies(session, asked.callback_id) if rounds else {}
    overdue_after = max(2 * watch_interval(), timedelta(minutes=1))
    for (name, asked_at), ids in rounds.items():
        is_over = all(replies[one].ended for one in ids) or now > asked_at + ABANDONED_AFTER
        if is_over or now > asked_at + overdue_after:
            _Round(session, name, asked_at, now).read([replies[one] for one in ids] if is_over else None)
        if is_over:
            delete_callbacks(session, ids)
            session.execute(delete(look_table).where(asked.round == name))
        session.commit()


def _read(reply: CallbackReply) -> LookResults | None:
    """A triggerer that has yet to be upgraded may say something else, which must not hold up the other answers."""
    with suppress(ValueError, zlib.error):
        return LookResults.unpack(reply.output or "")
    return None


@dataclass
class _Round:
    session: Session
    name: str
    asked_at: datetime
    now: datetime
    events: list[Event] = field(default_factory=list)

    def read(self, replies: list[CallbackReply] | None) -> None:
        """With no replies, it is overdue and is still waited for."""
        own = [watch.round == self.name, *([watch.fault.is_(None)] if replies is None else [])]
        # A person's action locks the feed before it touches the watch.
        if not (feeds := lock_feeds(self.session, set(self.session.scalars(select(watch.feed).where(*own))))):
            return
        answers = [_read(reply) for reply in replies or ()]
        changes, still_failing = [], []
        for row in self.session.execute(_WATCHES.where(*own)).all():
            look = Look.model_validate_json(row.look)
            if replies is None:
                state = self._failed(row, look, LookResult()) | {"round": self.name, "look_at": row.look_at}
            else:
                found = [
                    answer.for_all or answer.by_key.get(look.key) if answer else LookResult() for answer in answers
                ]
                state = self._answered(row, look, [result for result in found if result])
            kept = {name: getattr(row, name) for name in ("seen", "unsettled", "listed", "fault", "looked_at")}
            changes.append({"name": row.feed, "at": row.slot, "round": None} | kept | state)
            still_failing += [(row, look)] if row.fault and row.fault == state["fault"] else []
        _update(self.session, changes)
        if still_failing:
            self._log_lost(still_failing, feeds)
        store_events(self.session, self.events)

    def _answered(self, row: WatchRow, look: Look, found: list[LookResult]) -> dict[str, Any]:
        if failure := next((result for result in found if not result.fingerprint), None):
            return self._failed(row, look, failure)
        other = next((result for result in found if result.fingerprint != row.unsettled), None)
        if other and other.count and other.fingerprint != row.seen:
            return self._unsettled(row, look, other)
        if row.fault:
            self._log(row, EventKind.WATCH_RESUMED, "Its files can be looked at again.")
        seen = (other or found[0]).fingerprint if found else row.seen
        if seen != row.seen:
            self._compare(row, look, [other] if other else found)
        when = None if self.asked_at >= row.until else min(next_tick(self.now, watch_interval()), row.until)
        return {"seen": seen, "unsettled": None, "fault": None, "look_at": when, "looked_at": self.asked_at}

    def _unsettled(self, row: WatchRow, look: Look, result: LookResult) -> dict[str, Any]:
        since, fault = (row.looked_at if row.unsettled else self.asked_at), row.fault
        if self.asked_at - since > _LONG_UPLOAD and fault != _CHANGING:
            message = f"The files at {look.watch.source} keep changing, so they cannot be compared yet."
            details = {"fault": (fault := _CHANGING), "advice": "If no upload is under way, find out what writes them."}
            self._log(row, EventKind.WATCH_FAILED, message, details=details)
        when = self._unless_over(row, self.now + look.watch.settle)
        state = {"unsettled": result.fingerprint, "listed": result.count}
        return state | {"look_at": when, "looked_at": since, "fault": fault}

    def _compare(self, row: WatchRow, look: Look, parts: list[LookResult]) -> None:
        if not (checked := _checked_files(self.session, row)):
            return
        changes = compare(checked, parts, pick_latest=look.watch.pick_latest)
        kind = load_corrections(self.session, [(row.feed, row.slot)])[row.feed, row.slot].kind_of(changes)
        # Once a shared name has passed to the next slot, that slot's file replaces this one's as a matter of course.
        is_replaced = not look.watch.dated and self.now >= look.watch.slot.window_closes
        if kind is EventKind.CORRECTION_NOTICED or (kind and not is_replaced):
            details = changes.model_dump(mode="json", exclude_defaults=True)
            self._log(row, kind, f"{changes.describe()}.", details=details)

    def _failed(self, row: WatchRow, look: Look, failure: LookResult) -> dict[str, Any]:
        diagnosis, source, conn_id = failure.diagnosis, look.watch.source, look.watch.conn_id
        fault = stable_id(diagnosis and diagnosis.cause)
        if fault != row.fault:
            through = f" through the connection {conn_id}" if conn_id else ""
            said = f"The triggerer could not look at {source}{through}."
            message = said if diagnosis else f"No triggerer has answered a request to look at {source}."
            details = {"fault": fault, "advice": diagnosis.advice if diagnosis else _NO_ANSWER}
            self._log(row, EventKind.WATCH_FAILED, message, diagnosis=diagnosis, error=failure.error, details=details)
        pause = _PAUSE_AFTER_REFUSAL if diagnosis and diagnosis.cause is Cause.AUTH else 1
        return {"fault": fault, "look_at": self._unless_over(row, next_tick(self.now, pause * watch_interval()))}

    def _log_lost(self, failing: list[tuple[WatchRow, Look]], feeds: dict[str, Row[Any]]) -> None:
        """Once for each feed, fault and day on which it began."""
        found = load_corrections(self.session, [(row.feed, row.slot) for row, _ in failing])
        teams = teams_of(self.session, {row.dag_id for row, _ in failing})
        for row, look in failing:
            if (fault := found[row.feed, row.slot].fault) and self.now - fault.at >= LOST_AFTER:
                place = (teams.get(row.dag_id), kind_of(look.watch.source), look.watch.conn_id)
                outage = stable_id(EventKind.WATCH_LOST, place, row.fault, fault.at.date())
                message = (
                    f"Since {look.watch.slot.describe(fault.at.replace(second=0))}: {fault.message} A correction would "
                    "go unnoticed. The board shows any other feed with this fault as not watched."
                )
                alerts = routes(parse_feed(feeds[row.feed].declaration).alerts)
                details = {"outage": outage, "advice": fault.details["advice"], **alerts}
                self._log(row, EventKind.WATCH_LOST, message, id=stable_id(outage, row.feed), details=details)

    def _unless_over(self, row: WatchRow, when: datetime) -> datetime | None:
        return when if self.asked_at < row.until + OVERTIME else None

    def _log(self, row: WatchRow, kind: EventKind, message: str, **fields: Any) -> None:
        subject = {"feed": row.feed, "slot": row.slot, "dag_id": row.dag_id}
        self.events.append(Event(at=self.now, kind=kind, message=message, **subject, **fields))
