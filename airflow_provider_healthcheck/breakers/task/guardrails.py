"""A retry policy that retries only what can get better, and keeps a task from a connection that is blocked.

A task that waits is rescheduled, so it holds no worker and spends no retry.
"""

import logging
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

from airflow.sdk import RetryAction, RetryDecision, RetryPolicy
from airflow.sdk.exceptions import AirflowTaskTimeout, TaskDeferralTimeout

from airflow_provider_healthcheck._airflow.task import is_dag_test, is_reschedule, reschedule, team_of
from airflow_provider_healthcheck.breakers.model import name_diagnosis, protection_of, routing_of
from airflow_provider_healthcheck.breakers.rules import Blocked
from airflow_provider_healthcheck.breakers.task.failures import Examined, examine, find_blockages, report_failure
from airflow_provider_healthcheck.errors.classify import ExitCodes, find_exit_code, parse_exit_codes
from airflow_provider_healthcheck.errors.diagnosis import Cause, Diagnosis, ErrorKind, RetriesSpentError
from airflow_provider_healthcheck.errors.retries import (
    RESCHEDULE_MARGIN,
    RetryBudget,
    Streak,
    read_streak,
    write_streak,
)
from airflow_provider_healthcheck.errors.rule import ErrorRule
from airflow_provider_healthcheck.events.model import EventKind, stable_id
from airflow_provider_healthcheck.events.task import emit
from airflow_provider_healthcheck.units import format_duration

log = logging.getLogger(__name__)
# The server wakes a held task when its turn comes. It checks again by itself only in case that news was lost.
_HELD_FOR = timedelta(minutes=15)
_UNTIL_THE_SERVER_DECIDES = timedelta(seconds=20)


class Hold(NamedTuple):
    wait: timedelta
    reason: str


def hold_before_start(context: Mapping[str, Any], conn_ids: Sequence[str]) -> Hold | None:
    blockages = _blockages(context, conn_ids)
    open_now = {conn_id: blocked for conn_id, blocked in blockages.items() if blocked}
    if any(blocked.probe == str(context["ti"].id) for blocked in open_now.values()):
        # A probe passes its other breakers too, or two would hold each other's for ever; but it risks no account.
        open_now = {conn_id: blocked for conn_id, blocked in open_now.items() if blocked.cause is Cause.AUTH}
        if not open_now:
            log.info("This task is let through to see whether its connection works again")
            return None
    if open_now:
        return _hold(context, *min(open_now.items()))
    if blockages:
        _keep_streak(context)
        return Hold(_UNTIL_THE_SERVER_DECIDES, f"Other tasks have just failed on the connection {min(blockages)}.")
    return None


def _hold_after_failure(context: Mapping[str, Any], conn_id: str) -> Hold | None:
    """A probe, or a task that was under way when the breaker opened, joins the others."""
    blocked = _blockages(context, [conn_id]).get(conn_id)
    return _hold(context, conn_id, blocked) if blocked else None


@contextmanager
def _never_failing(consequence: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        log.exception(consequence)


def _blockages(context: Mapping[str, Any], conn_ids: Sequence[str]) -> dict[str, Blocked | None]:
    with _never_failing("Could not read the state of the connection breakers, so the task is not held"):
        return find_blockages(conn_ids, team_of(context))
    return {}


def _hold(context: Mapping[str, Any], conn_id: str, blocked: Blocked) -> Hold:
    ti = context["ti"]
    reason = f"The breaker of the connection {conn_id} is open ({blocked.cause}). The task waits until it closes."
    with _never_failing("Could not tell the server that the task waits, so it will check again by itself"):
        since = ti.get_first_reschedule_date(context) or datetime.now(UTC)
        details = {"task_instance": str(ti.id), "since": since.isoformat()}
        emit(
            context,
            EventKind.TASK_HELD,
            id=stable_id(EventKind.TASK_HELD, str(ti.id), conn_id, blocked.opened_at.timestamp()),
            connection=conn_id,
            message=reason,
            details=details | routing_of(protection_of(context["dag"])),
        )
    _keep_streak(context)
    return Hold(_HELD_FOR * random.uniform(1, 1.5), reason)


def _keep_streak(context: Mapping[str, Any]) -> None:
    """Being held neither spends the guardrails' retries nor gives them back, and its time does not count."""
    with _never_failing("Could not keep the count of the task's retries"):
        if (streak := read_streak(context)).failures:
            write_streak(context, Streak(streak.failures))


class Guardrails(RetryPolicy):
    """
    Reschedules a transient error, stops at a blocker or bad data, and leaves the rest to the task's own retries.

    :param retries: How many tries may follow the first. If left out, it is 6, or 24 for the checks of a job.
    :param every: The first wait. It is 30 seconds if left out, or if given as ``"asap"``.
    :param backoff: How the waits grow. If left out, they are fixed when ``every`` is given, and otherwise double.
    :param jitter: The share of each wait by which it is moved at random, so that tasks do not return together.
    :param max_wait: The longest that a growing wait becomes.
    :param max_total: No try starts later than this after the first failure.
    :param never_retry_exit_codes: Exit codes, or ranges such as ``"64-78"``, that fail the task at once.
    :param connections: Connections that the task uses besides those in its ``*conn_id`` attributes.
    :param rules: Your own ``ErrorRule`` objects, tried before the built-in ones.
    """

    def __init__(
        self,
        *,
        retries: int | None = None,
        every: str | timedelta | None = None,
        backoff: Literal["fixed", "linear", "exponential"] | None = None,
        jitter: float = 0.1,
        max_wait: str | timedelta = "1h",
        max_total: str | timedelta | None = None,
        never_retry_exit_codes: ExitCodes = (),
        connections: str | Sequence[str] = (),
        rules: Sequence[ErrorRule | dict[str, Any]] = (),
    ) -> None:
        # What is left out stays unset, because its default depends on the rest, or on what the guardrails are for.
        optional = {"retries": retries, "every": every, "backoff": backoff}
        given = {name: value for name, value in optional.items() if value is not None}
        self.budget = RetryBudget.model_validate(
            given | {"jitter": jitter, "max_wait": max_wait, "max_total": max_total}
        )
        self.never_retry_exit_codes = parse_exit_codes(never_retry_exit_codes)
        self.connections = (connections,) if isinstance(connections, str) else tuple(connections)
        self.rules = tuple(map(ErrorRule.model_validate, rules))

    def __repr__(self) -> str:
        # Free of addresses, so that a DAG that holds one serialises the same each time.
        return f"Guardrails({self.budget})"

    def examine(self, context: Any, error: BaseException) -> Examined:
        return examine(context, error, self.rules, self.connections)

    def evaluate(self, exception: BaseException, try_number: int, max_tries: int, context: Any = None) -> RetryDecision:
        examined = self.examine(context, exception)
        if not context:
            wait = self.budget.wait(try_number, examined.diagnosis.retry_after)
            return self._stop(examined) or self._retry(examined.diagnosis, try_number, wait)
        decision, since = self._decide(context, examined)
        report_failure(context, examined, final=is_final(decision, try_number, max_tries), since=since)
        return decision

    def _decide(self, context: Any, examined: Examined) -> tuple[RetryDecision, datetime | None]:
        conn_id = examined.connection
        if conn_id and self._can_repeat(examined.error) and (hold := _hold_after_failure(context, conn_id)):
            return reschedule(hold.wait, hold.reason), None
        if stop := self._stop(examined):
            return stop, None
        streak = read_streak(context)
        wait = streak.add(self.budget, datetime.now(UTC), examined.diagnosis.retry_after)
        write_streak(context, streak)
        return self._retry(examined.diagnosis, streak.failures, wait), streak.since

    def _can_repeat(self, error: BaseException) -> bool:
        exit_code = find_exit_code(error) if self.never_retry_exit_codes else None
        return not any(exit_code in codes for codes in self.never_retry_exit_codes)

    def _stop(self, examined: Examined) -> RetryDecision | None:
        """The decision for anything that the budget is not for."""
        error, diagnosis = examined.error, examined.diagnosis
        what = name_diagnosis(diagnosis)
        if not self._can_repeat(error):
            return RetryDecision.fail(f"Not retried: exit code {find_exit_code(error)} is listed as never retried.")
        if isinstance(error, RetriesSpentError):
            return RetryDecision.fail(f"Not retried ({what}): the task has used up its own guardrails.")
        if diagnosis.kind in (ErrorKind.BLOCKER, ErrorKind.DATA):
            return RetryDecision.fail(f"Not retried ({what}). {diagnosis.advice}")
        if isinstance(error, AirflowTaskTimeout | TaskDeferralTimeout):
            return RetryDecision(reason="The task passed its own time limit, so its own retries apply.")
        if diagnosis.kind is ErrorKind.UNKNOWN:
            return RetryDecision(reason=f"Not known to be transient ({what}), so the task's own retries apply.")
        return None

    def _retry(self, diagnosis: Diagnosis, failures: int, wait: timedelta | None) -> RetryDecision:
        budget, what = self.budget, name_diagnosis(diagnosis)
        if wait is None:
            limit = f"all {budget.retries} retries are used"
            if failures <= budget.retries and budget.max_total is not None:
                limit = f"the next try would come after the limit of {format_duration(budget.max_total)}"
            return RetryDecision.fail(f"Giving up ({what}): {limit}. {diagnosis.advice}")
        wait = wait if is_dag_test() else max(wait, RESCHEDULE_MARGIN)
        asked = "" if diagnosis.retry_after is None else f", to honour a wait of {diagnosis.retry_after:g}s"
        shown = format_duration(timedelta(seconds=round(wait.total_seconds(), 1)))
        return reschedule(wait, f"Retry {failures} of {budget.retries} in {shown}{asked} ({what}).")


def is_final(decision: RetryDecision, try_number: int, max_tries: int) -> bool:
    if is_reschedule(decision):
        return False
    return decision.action is RetryAction.FAIL or try_number > max_tries
