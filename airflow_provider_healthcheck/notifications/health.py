"""``HealthNotifier``: a callback that names the task that really failed, and why.

A DAG callback's own ``ti`` is merely one of the run's tasks.
"""

import json
from collections.abc import Iterator, Sequence
from copy import deepcopy
from datetime import UTC, datetime
from typing import Any, NamedTuple

from airflow.sdk import BaseNotifier, Context

from airflow_provider_healthcheck._airflow.task import map_index_of
from airflow_provider_healthcheck.alerts.message import AlertSubject, Message, MessageKind
from airflow_provider_healthcheck.alerts.routes import Alerts, as_route, routes
from airflow_provider_healthcheck.alerts.signals import failure_facts, failure_title
from airflow_provider_healthcheck.breakers.model import (
    LAST_ERROR_KEY,
    NOTIFIERS_ARGUMENT,
    Failure,
    failure_message,
)
from airflow_provider_healthcheck.breakers.task.failures import examine, report_failure
from airflow_provider_healthcheck.breakers.task.protect import DeclaredCallback, declare_callbacks_on_load
from airflow_provider_healthcheck.config import board_link
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.task import emit

# A DAG callback has seconds, and a mapped task can fail a thousand times.
_MOST_READ = 20
_OTHERS_NAMED = 5


class Culprit(NamedTuple):
    task_id: str
    map_index: int | None
    failure: Failure | None
    """What was recorded where it failed, if anything was."""


def failed_tasks(context: Any) -> list[Culprit]:
    """Those with a recorded failure come first, the earliest leading."""
    ti, dag = context.get("ti"), context["dag"]
    if ti is None:
        return []
    states = ti.get_task_states(dag_id=dag.dag_id, run_ids=[context["run_id"]]).get(context["run_id"], {})
    failed = [key for key, state in states.items() if state == "failed"]
    culprits = list(_with_their_failures(ti, [_task_of(key, dag) for key in failed]))
    recorded = sorted((c for c in culprits if c.failure), key=lambda c: c.failure.at if c.failure else 0)
    return [*recorded, *(culprit for culprit in culprits if not culprit.failure)]


def _task_of(key: str, dag: Any) -> tuple[str, int | None]:
    """Airflow joins a mapped task's index to its id with an underscore."""
    task_id, _, index = key.rpartition("_")
    return (task_id, int(index)) if key not in dag.task_dict and index.isdigit() else (key, None)


def _with_their_failures(ti: Any, tasks: list[tuple[str, int | None]]) -> Iterator[Culprit]:
    for number, (task_id, map_index) in enumerate(tasks):
        where = {"task_ids": task_id, "map_indexes": -1 if map_index is None else map_index}
        recorded = ti.xcom_pull(key=LAST_ERROR_KEY, **where) if number < _MOST_READ else None
        yield Culprit(task_id, map_index, Failure.model_validate(recorded) if recorded else None)


class HealthNotifier(BaseNotifier, DeclaredCallback):
    """
    Names the task that failed, and why. Use it as the ``on_failure_callback`` of a DAG or a task.

    With no argument it only records the failure, for a ``HealthNotifier`` on the DAG to report.

    :param conn_id: The channel, or a list of them. Each gets the retries, reminders and recovery of any alert.
    :param fallback: The channel for an alert that one of those does not accept.
    :param notifier: Any Airflow notifier, to be called at once. Its templates can use ``{{ health.text }}``.
    :param include_error: Add the scrubbed error text to the channel's alert.
    """

    def __init__(
        self,
        conn_id: str | Sequence[str] | None = None,
        *,
        fallback: str | None = None,
        notifier: BaseNotifier | None = None,
        include_error: bool = False,
    ) -> None:
        super().__init__()
        if fallback and not conn_id:
            raise ValueError("HealthNotifier has a fallback but no conn_id. Give the channel to try first.")
        if notifier is not None and not callable(notifier):
            raise TypeError(f"notifier must be an Airflow notifier, not {type(notifier).__name__}.")
        self.conn_id = None if conn_id is None else as_route(conn_id)
        channels = Alerts(default=self.conn_id).channels()
        # A channel of the list is no fallback, since it has its own copy.
        spare = None if fallback in channels else fallback
        self._alerts = {each: Alerts(default=spare or each, include_error=include_error) for each in channels}
        self.notifier = notifier
        declare_callbacks_on_load()

    @property
    def alert_channels(self) -> set[str]:
        return {channel for own, alerts in self._alerts.items() for channel in (own, *alerts.channels())}

    def healthcheck_arguments(self, dag: Any) -> dict[str, dict[str, str]]:
        routings = {channel: json.dumps(self._routing(channel)) for channel in self._alerts}
        return {NOTIFIERS_ARGUMENT: routings} if routings else {}

    def _routing(self, channel: str) -> dict[str, Any]:
        return {**routes(self._alerts[channel]), "channel": channel}

    def notify(self, context: Context) -> None:
        if (event := _failure_event(context)) is None:
            self.log.info("Nothing has failed for good, so HealthNotifier has nothing to say.")
            return
        told = ("dag_id", "run_id", "task_id", "map_index", "try_number", "diagnosis", "message")
        for channel in self._alerts:
            emit(context, event.kind, details=self._routing(channel), **{name: getattr(event, name) for name in told})
        if self.notifier is not None:
            # A notifier renders its fields in place, and would send its first text for ever.
            deepcopy(self.notifier)({**context, "health": _template_values(event)})


def _failure_event(context: Any) -> Event | None:
    run = {"dag_id": context["dag"].dag_id, "run_id": context["run_id"]}
    of_a_dag = "reason" in context
    if of_a_dag and context["reason"] == "success":
        return None
    culprits = failed_tasks(context) if of_a_dag else _this_task(context)
    if not culprits and not of_a_dag:
        return None
    fields = (
        _described(culprits) if culprits else {"message": f"The run failed with no failed task: {context['reason']}."}
    )
    return Event(at=datetime.now(UTC), kind=EventKind.ALERT_REQUESTED, **run, **fields)


def _this_task(context: Any) -> list[Culprit]:
    ti, error = context["ti"], context.get("exception")
    if ti.state not in ("failed", None):
        return []
    map_index, failure = None if map_index_of(ti) < 0 else ti.map_index, None
    if isinstance(error, BaseException):
        examined = examine(context, error)
        report_failure(context, examined, final=True)
        task = {"dag_id": ti.dag_id, "run_id": ti.run_id, "task_id": ti.task_id, "map_index": map_index}
        failure = Failure(**task, at=datetime.now(UTC), exception=type(error).__name__, diagnosis=examined.diagnosis)
    return [Culprit(ti.task_id, map_index, failure)]


def _described(culprits: list[Culprit]) -> dict[str, Any]:
    (task_id, map_index, failure), *others = culprits
    message = failure_message(failure, final=True) if failure else f"Task {task_id} failed."
    if others:
        names = list(dict.fromkeys(other.task_id for other in others))[:_OTHERS_NAMED]
        message += f" {len(others):,} more failed, in {', '.join(names)}."
    return {"task_id": task_id, "map_index": map_index, "diagnosis": failure and failure.diagnosis, "message": message}


def _template_values(event: Event) -> dict[str, Any]:
    """None of it comes from an error's text, so it is safe in a notifier that escapes nothing."""
    facts = failure_facts(event, include_error=False)
    message = Message(id=event.id, incident=event.id, kind=MessageKind.ALERT, title=failure_title(event), facts=facts)
    link = board_link(AlertSubject(dag_id=event.dag_id))
    return {
        "title": message.title,
        "text": message.text(link),
        "link": link,
        "task_id": event.task_id,
        "map_index": event.map_index,
        "diagnosis": event.diagnosis,
    }
