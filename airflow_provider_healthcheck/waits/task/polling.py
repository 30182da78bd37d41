"""The one wait: its loop on a worker and in the triggerer, its deadline, and what a failed poll does.

A feature supplies the poll. Only the worker decides what a wait came to; the triggerer says when that is worth doing.
"""

import asyncio
import inspect
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

from airflow.sdk import BaseOperator
from airflow.sdk.exceptions import AirflowRescheduleException
from airflow.triggers.base import BaseTrigger, TriggerEvent

from airflow_provider_healthcheck._airflow.task import SHORTEST_DEFERRAL
from airflow_provider_healthcheck.errors.classify import classify
from airflow_provider_healthcheck.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.errors.retries import RESCHEDULE_MARGIN, is_waited_out
from airflow_provider_healthcheck.errors.rule import ErrorRule
from airflow_provider_healthcheck.events.task import safe_text

log = logging.getLogger(__name__)
Result = TypeVar("Result")
MakeTrigger = Callable[..., BaseTrigger]


class WaitMode(StrEnum):
    DEFER = "defer"
    RESCHEDULE = "reschedule"
    POKE = "poke"

    @classmethod
    def of(cls, deferrable: bool, mode: str | None = None) -> "WaitMode":
        return cls.DEFER if deferrable else cls(mode or cls.RESCHEDULE)


class NextPoll(NamedTuple):
    """What a poll on the worker returns while the wait goes on."""

    at: datetime
    trigger: Callable[[], BaseTrigger | None] = lambda: None
    """Without a trigger, a deferrable task is rescheduled."""
    stay: bool = False
    """The poll is so soon that the worker is kept."""


def wait_on_worker(
    task: BaseOperator, poll: Callable[[], NextPoll | Result], mode: WaitMode, resume: str = "execute", **kwargs: Any
) -> Result:
    """Poll until there is a result. A deferred task comes back in its method ``resume``, with ``kwargs``."""
    while isinstance(outcome := poll(), NextPoll):
        if outcome.stay or mode is WaitMode.POKE:
            time.sleep(_seconds_until(outcome.at))
        elif mode is WaitMode.DEFER and (trigger := outcome.trigger()):
            task.defer(trigger=trigger, method_name=resume, kwargs=kwargs)
        else:
            raise rescheduled(outcome.at)
    return outcome


def rescheduled(at: datetime) -> AirflowRescheduleException:
    return AirflowRescheduleException(max(at, datetime.now(UTC) + RESCHEDULE_MARGIN))


class TaskMemory:
    """What a retry must find, and a clear must forget.

    Clearing a run, or from the command line, leaves the state store as it is. But every clear raises ``max_tries``.
    """

    def __init__(self, context: Any) -> None:
        self._store, self._clearing = context["task_state_store"], context["ti"].max_tries

    def get(self, key: str) -> Any:
        kept = self._store.get(key)
        if isinstance(kept, dict) and "clearing" in kept:
            return kept["value"] if kept["clearing"] == self._clearing else None
        return kept

    def set(self, key: str, value: Any) -> None:
        self._store.set(key, {"clearing": self._clearing, "value": value})


def fixed_deadline(context: Any, key: str, within: timedelta) -> datetime:
    """Counted from the first poll, and kept where a retry finds it, so that retries do not extend the wait."""
    store = TaskMemory(context)
    if not (deadline := store.get(key)):
        store.set(key, deadline := (datetime.now(UTC) + within).isoformat())
    return datetime.fromisoformat(deadline)


def shared_defaults(task: BaseOperator) -> Mapping[str, Any]:
    """What the DAG and the task's group give to all their tasks."""
    return {
        **(task.dag.default_args if task.has_dag() else {}),
        **(task.task_group.default_args if task.task_group else {}),
    }


def refuse_arguments(task: BaseOperator, given: Mapping[str, Any], advice: Mapping[str, str]) -> None:
    """For the arguments of Airflow's sensors that a sensor of ours cannot honour. Defaults are meant for others."""
    for key, instead in advice.items():
        if given.get(key) is not None and given[key] is not False and key not in shared_defaults(task):
            raise ValueError(f"Task {task.task_id!r} takes no {key}. {instead}")


class DeferredWait(ABC):
    """The triggerer's side of a wait. ``rules`` are the task's error rules, as JSON text."""

    event: Any = None
    """What the worker is handed when the wait ends."""

    def __init__(self, rules: Sequence[str] = ()) -> None:
        self._rules = [ErrorRule.model_validate_json(rule) for rule in rules]
        self.failed_polls = 0

    @abstractmethod
    async def begin(self) -> datetime | None:
        """When the first poll is due, or ``None`` to hand the wait back at once."""

    @abstractmethod
    async def poll(self) -> datetime | None:
        """When the next poll is due, or ``None`` to hand the wait back."""

    async def diagnose(self, error: Exception, place: str) -> Diagnosis:
        # Off the loop, which would stand still whenever the triggerer's log is backed up.
        await asyncio.to_thread(lambda: log.warning("Could not poll %s: %s", place, safe_text(error)))
        return await asyncio.to_thread(classify, error, self._rules, now=datetime.now(UTC))

    def waits_out(self, diagnosis: Diagnosis) -> bool:
        """Count a failed poll. One that is not waited out is the worker's to meet again, and to report."""
        self.failed_polls += 1
        return is_waited_out(diagnosis, self.failed_polls)


class PollingTrigger(BaseTrigger):
    """Airflow stores the class's path and its constructor's arguments, so neither may be renamed."""

    @abstractmethod
    def wait(self) -> DeferredWait: ...

    def serialize(self) -> tuple[str, dict[str, Any]]:
        kind = type(self)
        arguments = {name: getattr(self, name) for name in inspect.signature(kind).parameters}
        return f"{kind.__module__}.{kind.__name__}", arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        wait, earliest_end = self.wait(), datetime.now(UTC) + SHORTEST_DEFERRAL
        due = await wait.begin()
        while due:
            await asyncio.sleep(_seconds_until(due))
            due = await wait.poll()
        await asyncio.sleep(_seconds_until(earliest_end))
        yield TriggerEvent(wait.event)


def _seconds_until(moment: datetime) -> float:
    return max(0.0, (moment - datetime.now(UTC)).total_seconds())
