"""What the events of feeds, DAGs, breakers, outboxes and Firehose streams mean for alerting."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from airflow_provider_healthcheck.alerts.message import AlertSubject, Message, MessageKind, stated
from airflow_provider_healthcheck.alerts.problem import (
    Ending,
    Notice,
    Problem,
    Role,
    Signal,
    breaker_source,
    control_source,
    run_source,
    warning_source,
)
from airflow_provider_healthcheck.alerts.routes import Alerts
from airflow_provider_healthcheck.backlogs.advice import advice_for_stopped_outbox
from airflow_provider_healthcheck.breakers.model import name_diagnosis
from airflow_provider_healthcheck.breakers.rules import TOO_OLD_RULE, is_connection_wide
from airflow_provider_healthcheck.errors.diagnosis import Diagnosis, ErrorKind
from airflow_provider_healthcheck.events.model import Event, EventKind, stable_id
from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.feeds.schedules.local_time import describe_time
from airflow_provider_healthcheck.feeds.status.early import ASK_IN_TIME, RUNNING_LATE, RunningLate
from airflow_provider_healthcheck.feeds.status.model import ControlStatus, DagState, Status, StatusChange, TaskRef
from airflow_provider_healthcheck.names import for_team
from airflow_provider_healthcheck.text import counted

# A sensor that cannot poll may go on trying for a day, and meanwhile nobody would hear that the feed is late.
_ARRIVAL_HEALS_WITHIN = timedelta(minutes=30)
_RETRY_HEALS_WITHIN = timedelta(hours=6)
_FINDINGS_SHOWN = 3
FAILURE_KINDS = frozenset({EventKind.TASK_FAILED, EventKind.RUN_FAILED, EventKind.ALERT_REQUESTED})
_READ_THE_LOG = "Read the task's log, fix the cause, and clear the task."
RUN_EVENT_KINDS = (EventKind.STATUS_CHANGED, EventKind.TASK_FAILED, EventKind.DELIVERY_REPORTED)
_FAILS_A_TASK = (Status.MISSING, Status.FAILED, Status.UNCHECKED)


def feed_signals(event: Event, uses: tuple[str, ...]) -> Iterator[Signal]:
    """``uses`` are the feed's connections."""
    change = StatusChange.model_validate(event.details)
    current, alerts = change.current, Alerts.model_validate(change.alerts or {})
    audible = change.watched and not change.backfill
    channels, named = alerts.channels_for(current.control), alerts.by_route()
    waiting = current.status is Status.PENDING or (current.status is Status.DELAYED and not alerts.on_delay)
    sight_regained = current.control is Control.ARRIVAL and change.previous is Status.UNCHECKED
    if current.status is Status.UNLOADED:
        # It is news today, even about a slot from before the feed was watched.
        if not change.backfill:
            yield from _notify_each(_notice(event, change, event.id), channels, alerts.fallback_for(channels))
    elif current.status.at_risk and not waiting:
        if audible and channels:
            yield from _tell_each(_problem(event, change, channels[0], alerts, uses), channels)
    elif sight_regained or not waiting:
        yield _ending(event, change)
    if audible and alerts.schema and current.status is Status.ACCEPTABLE_DRIFT and current.note is None:
        for channel in named["schema"]:
            yield Notice(_drift_notice(event, change, channel), channel, alerts.fallback_for(named["schema"]))
    if current.status is Status.WARNING:
        if audible and alerts.content:
            yield from _tell_each(_warning(event, change, named["content"][0], alerts), named["content"])
    elif current.control is Control.CONTENT and not waiting:
        over = {"source": warning_source(event.feed), "recovered": current.status.healthy}
        yield _ending(event, change).model_copy(update=over)


def _tell_each(problem: Problem, channels: Sequence[str]) -> Iterator[Problem]:
    for channel in channels:
        beside = tuple(other for other in channels if other != channel)
        yield problem.model_copy(update={"channel": channel, "beside": beside})


def _notify_each(message: Message, channels: Sequence[str], fallback: str | None) -> Iterator[Notice]:
    for channel in channels:
        own = stable_id(message.id, channel) if channels[1:] else message.id
        yield Notice(message.reworded(id=own, incident=own), channel, fallback)


def _feed_title(feed: str | None, current: ControlStatus) -> str:
    named = current.status in (Status.FAILED, Status.WARNING) or current.control is Control.ARRIVAL
    return f"{feed} is {current.label}" + ("" if named else f" ({current.control})")


def feed_facts(feed: str | None, slot: datetime, timezone: str, current: ControlStatus) -> dict[str, str]:
    findings = [finding.message for finding in current.findings]
    return stated(
        {
            "Feed": feed,
            "Slot": describe_time(slot, timezone),
            "Control": current.control.capitalize(),
            "Expected": current.expected,
            "Found": current.found,
            "Cause": current.cause if current.cause != current.found else None,
            "Also": " ".join(findings[1:_FINDINGS_SHOWN]),
            "Diagnosis": name_diagnosis(current.diagnosis) if current.diagnosis else None,
            "Next step": current.next_step,
        }
    )


def heals_until(event: Event, diagnosis: Diagnosis | None, within: timedelta = _RETRY_HEALS_WITHIN) -> datetime | None:
    return None if diagnosis and diagnosis.kind is ErrorKind.BLOCKER else event.at + within


def _subject(event: Event) -> AlertSubject:
    return AlertSubject(feed=event.feed, slot=event.slot, control=event.control, dag_id=event.dag_id)


def _occasion(event: Event) -> str:
    return (event.slot or event.at).isoformat()


def _problem(event: Event, change: StatusChange, channel: str, alerts: Alerts, uses: tuple[str, ...]) -> Problem:
    current = change.current
    arrival, unchecked = current.control is Control.ARRIVAL, current.status is Status.UNCHECKED
    unwatched = arrival and (current.task is None or change.dag_state is not DagState.RUNNABLE)
    retryable = unchecked or current.status is Status.FAILED
    within = _ARRIVAL_HEALS_WITHIN if arrival else _RETRY_HEALS_WITHIN
    return Problem(
        source=control_source(event.feed, current.control),
        occasion=_occasion(event),
        home=f"feed:{event.feed}",
        role=Role.BLIND if (unchecked or unwatched) and not current.diagnosis else Role.FINDING,
        rank=current.status.rank,
        at=event.at,
        title=_feed_title(event.feed, current),
        facts=feed_facts(event.feed, event.slot or event.at, change.timezone, current),
        subject=_subject(event),
        status=current.status,
        channel=channel,
        alerts=alerts,
        task=current.task,
        heals_until=heals_until(event, current.diagnosis, within) if retryable else None,
        dead_connection=current.connection if current.diagnosis and is_connection_wide(current.diagnosis) else None,
        uses=uses,
        settled=current.status not in (Status.DELAYED, Status.BREACHED),
    )


def _warning(event: Event, change: StatusChange, channel: str, alerts: Alerts) -> Problem:
    """While it lasts, only another check or another column is news."""
    findings, source = change.current.findings, warning_source(event.feed)
    about = stable_id(sorted({finding.check or "" for finding in findings}), [f.column for f in findings[:1]])
    own = {"source": source, "home": source, "about": about}
    return _problem(event, change, channel, alerts, ()).model_copy(update=own)


def _ending(event: Event, change: StatusChange) -> Ending:
    current = change.current
    slot = describe_time(event.slot or event.at, change.timezone)
    how = f"{current.note.actor}: {current.note.reason}" if current.note else current.cause or current.found
    return Ending(
        source=control_source(event.feed, current.control),
        occasion=_occasion(event),
        at=event.at,
        outcome=f"{current.control.capitalize()} of {event.feed} for {slot} is {current.label}. {how}",
        recovered=current.status is not Status.NOT_APPLICABLE,
        healthy=current.status.healthy,
    )


def _drift_notice(event: Event, change: StatusChange, channel: str) -> Message:
    """The id is that of the change, so every later delivery with the same drift adds nothing."""
    current = change.current
    drift = sorted({(finding.code, finding.column or "") for finding in current.findings})
    identifier = stable_id("drift", event.feed, channel, drift or current.found)
    return _notice(event, change, identifier)


def _told_once(key: str, title: str, facts: dict[str, str], about: AlertSubject, status: str | None = None) -> Message:
    """A notice is an incident of its own."""
    kind = MessageKind.NOTICE
    return Message(id=key, incident=key, kind=kind, title=title, facts=facts, subject=about, status=status)


def _notice(event: Event, change: StatusChange, identifier: str) -> Message:
    current = change.current
    facts = feed_facts(event.feed, event.slot or event.at, change.timezone, current)
    return _told_once(identifier, f"{event.feed} is {current.label}", facts, _subject(event), current.status)


def _running_late(event: Event) -> Iterator[Signal]:
    late = RunningLate.model_validate(event.details)
    alerts, slot = Alerts.model_validate(late.alerts or {}), late.slot
    facts = {
        "Feed": event.feed,
        "Slot": slot.describe(),
        "Found": event.message,
        "Next step": ASK_IN_TIME,
    }
    if alerts.early and (channels := alerts.channels_for(Control.ARRIVAL)):
        message = _told_once(event.id, f"{event.feed} is running late", stated(facts), _subject(event), RUNNING_LATE)
        yield from _notify_each(message, channels, alerts.fallback_for(channels))


def _ran_out(event: Event) -> Iterator[Signal]:
    return _notify_arrival_route(event, event.id, f"{event.feed} has no dates left")


def _watch_lost(event: Event) -> Iterator[Signal]:
    """However many feeds one fault blinds, that is one piece of news."""
    return _notify_arrival_route(event, event.details["outage"], f"{event.feed} is not watched for corrections")


def _notify_arrival_route(event: Event, news: str, title: str) -> Iterator[Signal]:
    facts = stated({"Feed": event.feed, "Found": event.message, "Next step": event.details.get("advice")})
    for alerts in routes_of(event):
        for channel in (channels := alerts.channels_for(Control.ARRIVAL)):
            message = _told_once(stable_id(news, channel), title, facts, _subject(event))
            yield Notice(message, channel, alerts.fallback_for(channels))


def routes_of(event: Event) -> list[Alerts]:
    """A connection's breaker carries the routes of every DAG that failed on it."""
    given = event.details.get("alerts") or []
    return [Alerts.model_validate(routes) for routes in (given if isinstance(given, list) else [given])]


def _facts(event: Event, next_step: str, include_error: bool) -> dict[str, str]:
    task = event.task_id and event.task_id + ("" if event.map_index is None else f" [{event.map_index}]")
    return stated(
        {
            "DAG": event.dag_id,
            "Run": event.run_id,
            "Task": task,
            "Connection": event.connection,
            "Found": event.message,
            "Diagnosis": name_diagnosis(event.diagnosis) if event.diagnosis else None,
            "Error": event.error if include_error else None,
            "Next step": next_step,
        }
    )


def failure_facts(event: Event, include_error: bool) -> dict[str, str]:
    return _facts(event, _advice(event) or _READ_THE_LOG, include_error)


def _advice(event: Event) -> str:
    return event.diagnosis.advice if event.diagnosis else ""


def failure_title(event: Event) -> str:
    return f"{event.dag_id} failed" + (f" at {event.task_id}" if event.task_id else "")


def _problems(event: Event, route: str, next_step: str, **fields: Any) -> Iterator[Problem]:
    task = TaskRef.model_validate(dict(event)) if event.dag_id and event.run_id and event.task_id else None
    defaults = {"home": fields["source"], "subject": AlertSubject(dag_id=event.dag_id), "task": task}
    for alerts in routes_of(event):
        if channels := (asked,) if (asked := event.details.get("channel")) else alerts.channels_for(route):
            facts = _facts(event, next_step, alerts.include_error)
            problem = Problem(at=event.at, facts=facts, channel=channels[0], alerts=alerts, **defaults | fields)
            yield from _tell_each(problem, channels)


def _failure(event: Event) -> Iterator[Signal]:
    diagnosis, requested = event.diagnosis, event.kind is EventKind.ALERT_REQUESTED
    if diagnosis and diagnosis.rule == TOO_OLD_RULE and not requested:
        # The notice that the run is lost says it all.
        return
    yield from _problems(
        event,
        "default",
        _advice(event) or _READ_THE_LOG,
        source=run_source(event.dag_id),
        occasion=event.run_id or "",
        home=f"dag:{event.dag_id}",
        role=Role.FAILED_RUN,
        rank=0 if diagnosis and diagnosis.kind is ErrorKind.BLOCKER else 1,
        title=failure_title(event),
        requested=requested,
        dead_connection=event.connection if diagnosis and is_connection_wide(diagnosis) else None,
    )


def _breaker(event: Event) -> Iterator[Signal]:
    key = str(event.details["key"])
    scope, name = key.split(":", 1)
    if event.kind is EventKind.BREAKER_CLOSED:
        who = f"{event.actor}: " if event.actor else ""
        yield Ending(
            source=breaker_source(key), at=event.at, outcome=f"The breaker of {name} is closed. {who}{event.message}"
        )
        return
    on_dag = scope == "dag"
    resume = "unpause the DAG, or use Reset breaker on the board" if on_dag else "use Reset breaker on the board"
    yield from _problems(
        event,
        "breaker",
        f"{_advice(event)} When the cause is fixed, {resume}.",
        source=breaker_source(key),
        home=key,
        role=Role.BREAKER,
        title=f"{name} is stopped by its breaker" if on_dag else f"Connection {name} is blocked by its breaker",
        subject=AlertSubject(dag_id=name) if on_dag else AlertSubject(connection=name),
        dead_connection=None if on_dag else name,
    )


def _delivery(event: Event) -> Iterator[Signal]:
    outbox, source = event.details["outbox"], f"outbox:{event.details['outbox']}"
    if event.diagnosis:
        yield from _problems(
            event,
            "default",
            f"{advice_for_stopped_outbox(event.diagnosis)} What is waiting stays in the outbox until the task is tried "
            "again, is cleared or next runs.",
            source=source,
            role=Role.FINDING,
            title=f"Delivery from {outbox} has stopped",
            heals_until=heals_until(event, event.diagnosis),
        )
    elif not event.details["waiting"]:
        yield Ending(source=source, at=event.at, outcome=event.message)
        if rejected := event.details["rejected"]:
            title = f"The receiver of {event.dag_id} rejected {counted(rejected, 'document')}"
            yield from _notices(event, title, "Read them and their reasons in the task's error view.")


def _lost_run(event: Event) -> Iterator[Signal]:
    title = f"A run of {event.dag_id} can no longer be made up"
    yield from _notices(event, title, "Ask the source for that period's data by other means.")


def _notices(event: Event, title: str, next_step: str) -> Iterator[Notice]:
    for alerts in routes_of(event):
        identifier = stable_id(event.kind, event.dag_id, event.run_id or event.id, event.task_id, event.map_index)
        facts = _facts(event, next_step, include_error=False)
        message = _told_once(identifier, title, facts, AlertSubject(dag_id=event.dag_id))
        yield from _notify_each(message, alerts.channels_for("default", otherwise="breaker"), None)


def _firehose(event: Event) -> Iterator[Signal]:
    stream, details = event.details["stream"], event.details
    source = f"stream:{for_team(stream, details.get('team'))}"
    replayed = event.kind is EventKind.FIREHOSE_REPLAYED
    if not (any(details["left_out"].values()) if replayed else details["records"] or details["undecodable"]):
        if not (details.get("refusal") or details.get("outside_window")):
            # A clean triage says nothing about the records that other runs found.
            occasion = None if replayed else event.run_id or ""
            yield Ending(source=source, occasion=occasion, at=event.at, outcome=event.message)
        return
    yield from _problems(
        event,
        "default",
        "Fix the cause, then replay the records with FirehoseReplayOperator or `healthcheck firehose replay`.",
        source=source,
        occasion=event.run_id or "",
        role=Role.FINDING,
        title=f"Firehose {stream} could not deliver records",
    )


SIGNALS: dict[EventKind, Callable[[Event], Iterator[Signal]]] = {
    **dict.fromkeys(FAILURE_KINDS, _failure),
    EventKind.BREAKER_OPENED: _breaker,
    EventKind.BREAKER_CLOSED: _breaker,
    EventKind.RUNNING_LATE: _running_late,
    EventKind.FEED_RAN_OUT: _ran_out,
    EventKind.WATCH_LOST: _watch_lost,
    EventKind.RUN_LOST: _lost_run,
    EventKind.DELIVERY_REPORTED: _delivery,
    EventKind.FIREHOSE_FAILURES: _firehose,
    EventKind.FIREHOSE_REPLAYED: _firehose,
}


class RunEvents:
    def __init__(self, events: Sequence[Event]) -> None:
        """``events`` are oldest first."""
        self._failures: dict[str | None, Event] = {}
        latest: dict[object, Event] = {}
        for event in events:
            if event.kind is EventKind.TASK_FAILED:
                if event.details.get("final", True) and event.diagnosis:
                    self._failures[event.task_id] = self._failures[None] = event
            # A finding that a person has marked recovered is still what failed the task.
            elif not event.details.get("current", {}).get("note"):
                latest[event.feed, event.slot, event.control, event.details.get("outbox")] = event
        self._told_otherwise = {event.task_id for event in latest.values() if _has_its_own_alert(event)}

    def with_its_cause(self, failure: Event) -> Event:
        """A run's failure takes what it lacks from the record that was made where it happened."""
        cause = self._failures.get(failure.task_id)
        if cause is None or failure.kind is EventKind.TASK_FAILED:
            return failure
        described = failure.diagnosis and failure.task_id
        fields = ["connection", "error"] + ([] if described else ["task_id", "map_index", "diagnosis", "message"])
        return failure.model_copy(update={name: getattr(cause, name) for name in fields})

    def is_told_otherwise(self, failure: Event) -> bool:
        """Whether the task failed over something that has its own alert."""
        return failure.task_id in self._told_otherwise if failure.task_id else bool(self._told_otherwise)


def _has_its_own_alert(event: Event) -> bool:
    if not any(alerts.channels_for(event.control or "default") for alerts in routes_of(event)):
        return False
    if event.kind is EventKind.STATUS_CHANGED:
        return event.details["current"]["status"] in _FAILS_A_TASK
    return event.diagnosis is not None
