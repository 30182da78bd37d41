"""A task's exchange with the server: reading its published state, logging results, and ending as they require."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from airflow.sdk import Variable
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowSkipException
from pydantic import BaseModel, ValidationError

from airflow_provider_healthcheck._airflow.task import team_of
from airflow_provider_healthcheck.breakers.task.failures import diagnose_error
from airflow_provider_healthcheck.errors.diagnosis import Cause, Diagnosis, ErrorKind, Side
from airflow_provider_healthcheck.events.model import EventKind
from airflow_provider_healthcheck.events.results import CheckResult, Control, FoundColumn, Outcome, worst_outcome
from airflow_provider_healthcheck.events.task import emit
from airflow_provider_healthcheck.feeds.declarations.schema import Schema
from airflow_provider_healthcheck.feeds.state import Baseline, History, Landed, baseline_key, history_key, is_waived
from airflow_provider_healthcheck.feeds.status.slot import StageControl
from airflow_provider_healthcheck.feeds.task.run_slot import RunSlot
from airflow_provider_healthcheck.lineage.task.notes import notes_of
from airflow_provider_healthcheck.names import LANDING, for_team
from airflow_provider_healthcheck.text import quote_name

State = TypeVar("State", bound=BaseModel)
log = logging.getLogger(__name__)
RESULT_KEY = "healthcheck.result"
MOST_FINDINGS_LOGGED = 100
Context = Mapping[str, Any]


class CheckFailedError(AirflowFailException):
    """The delivery is late or wrong. Checking again would find the same, so the task is not retried."""

    diagnosis = Diagnosis(
        kind=ErrorKind.DATA,
        cause=Cause.BAD_DATA,
        side=Side.SOURCE,
        advice="Read the findings, have the data corrected, then clear this task.",
        rule="control-finding",
    )

    def __init__(self, message: str, side: Side | None = Side.SOURCE) -> None:
        super().__init__(message)
        self.diagnosis = self.diagnosis.model_copy(update={"side": side})


class CouldNotCheckError(AirflowException):
    """A control could not read what it checks. It may be retried, as the cause deserves."""

    def __init__(self, message: str, diagnosis: Diagnosis | None = None) -> None:
        super().__init__(message)
        self.diagnosis = diagnosis


class StateUnreadableError(Exception):
    """Published state exists but could not be read. The check that needed it is unchecked, never a fresh start."""


def own_key(key: str) -> str:
    """Airflow keeps one Variable for each key, whichever team wrote it."""
    return for_team(key, team_of())


def read_state(key: str, model: type[State]) -> State | None:
    """The published state, or ``None`` if there certainly is none."""
    text = Variable.get(key, default=None)
    if text is None:
        # Variable.get reports an outage as "not found"; listing raises instead.
        if key in Variable.keys(prefix=key):
            raise StateUnreadableError(f"The Variable {key} exists but could not be read. Try again.")
        return None
    try:
        return model.model_validate_json(text)
    except ValidationError:
        raise StateUnreadableError(f"The Variable {key} is damaged. Delete it, and the server rebuilds it.") from None


def read_history(feed: str) -> History:
    return read_state(own_key(history_key(feed)), History) or History()


def read_baseline(feed: str, schema: Schema | None) -> tuple[FoundColumn, ...] | None:
    """The columns that stand in for the declared ones: a first good delivery's, or an accepted change."""
    baseline = read_state(own_key(baseline_key(feed)), Baseline)
    return baseline.columns_for(schema) if baseline else None


def propose_baseline(context: Mapping[str, Any], subject: RunSlot, baseline: Baseline) -> None:
    """Offer what a good delivery taught. The Variable holds it until the server publishes from the log."""
    if subject.backfill:
        return
    shown = [f"{quote_name(c.name)} has {c.convention.phrase}" for c in baseline.columns if c.convention]
    message = f"A good delivery set the baseline of {len(baseline.columns)} columns"
    message += f": {', '.join(shown[:5])}." if shown else "."
    emit(context, EventKind.BASELINE_SET, control=Control.SCHEMA, message=message, **subject.event_fields(baseline))
    Variable.set(own_key(baseline_key(subject.name)), baseline.model_dump_json())


def report(context: Context, subject: RunSlot, results: Sequence[CheckResult]) -> dict[str, Any]:
    """Log each result and return them as plain JSON. Raises unless every one held or was waived by a person."""
    if any(result.outcome is Outcome.FAILED for result in results):
        waivers = read_history(subject.name).waivers
        results = [r.model_copy(update={"waived": is_waived(_bounded(r), subject.slot.at, waivers)}) for r in results]
    for result in results:
        log_result(context, subject, result)
    summary = _summarise(subject, results)
    context["ti"].xcom_push(RESULT_KEY, summary)
    heading = f"Feed {subject.name!r}, slot {subject.slot.describe()}"
    if failed := [result for result in results if result.outcome is Outcome.FAILED and not result.waived]:
        raise CheckFailedError("\n".join([f"{heading} failed:", *_lines(failed)]), _side_at_fault(failed))
    if unchecked := [result for result in results if result.outcome is Outcome.UNCHECKED and not result.advisory]:
        raise CouldNotCheckError("\n".join([f"{heading} was not checked:", *_lines(unchecked)]), unchecked[0].diagnosis)
    return summary


def _side_at_fault(failed: Sequence[CheckResult]) -> Side | None:
    """Rows that changed between two stages did so in the load. Any other fault of a later stage could be either's."""
    if any(result.control is Control.RECONCILIATION for result in failed):
        return Side.DESTINATION
    return Side.SOURCE if any(result.stage == LANDING for result in failed) else None


@contextmanager
def unchecked_on_error(
    context: Context, subject: RunSlot, controls: Sequence[Control], conn_id: str | None
) -> Iterator[None]:
    """Turn any error of the block into ``unchecked`` for these controls of the source."""
    try:
        yield
    except (CheckFailedError, CouldNotCheckError, AirflowSkipException):
        raise
    except Exception as error:
        raise log_unchecked(
            context, subject, error, [StageControl(control) for control in controls], conn_id
        ) from error


def log_unchecked(
    context: Context, subject: RunSlot, error: Exception, parts: Sequence[StageControl], conn_id: str | None
) -> CouldNotCheckError:
    """Log that the error kept these parts from being checked, and return what the task should raise."""
    diagnosis = diagnose_error(context.get("task"), error)
    through = f" through the connection {conn_id}" if conn_id else ""
    for part in parts:
        found = f"Could not read {part.stage}{through}."
        result = CheckResult(**part._asdict(), outcome=Outcome.UNCHECKED, found=found, diagnosis=diagnosis)
        log_result(context, subject, result, connection=conn_id, error=error)
    stages = ", ".join(dict.fromkeys(part.stage for part in parts))
    return CouldNotCheckError(f"Feed {subject.name!r}: could not read {stages}. {diagnosis.advice}", diagnosis)


def record_landed(context: Context, subject: RunSlot, delivery: Landed) -> None:
    context["ti"].xcom_push(_landed_key(subject), delivery.model_dump_json())


def landed(context: Context, subject: RunSlot) -> Landed | None:
    """What ``land`` recorded in this run, if it ran."""
    landers = [task.task_id for task in context["dag"].tasks if getattr(task, "lands_feed", None) == subject.name]
    # The last to land wins: resubmitted rows add to what land first recorded.
    for task_id in reversed(landers):
        if text := context["ti"].xcom_pull(task_ids=task_id, key=_landed_key(subject), map_indexes=-1):
            return Landed.model_validate_json(text)
    return None


def _landed_key(subject: RunSlot) -> str:
    return f"healthcheck.landed.{subject.name}"


def _bounded(result: CheckResult) -> CheckResult:
    return result.model_copy(update={"findings": result.findings[:MOST_FINDINGS_LOGGED]})


def log_result(context: Context, subject: RunSlot, result: CheckResult, **fields: Any) -> None:
    message = result.findings[0].message if result.findings else result.found
    log.info("%s of %s: %s. %s", result.control.capitalize(), result.stage, result.outcome, message)
    notes_of(context.get("task")).add(subject, result)
    fields |= subject.event_fields(_bounded(result))
    emit(
        context, EventKind.CHECK_FINISHED, control=result.control, diagnosis=result.diagnosis, message=message, **fields
    )


def _lines(results: Sequence[CheckResult]) -> list[str]:
    return [
        line
        for result in results
        for line in [f"- {f.code}: {f.message}" for f in result.findings] or [f"- {result.control}: {result.found}"]
    ]


def _summarise(subject: RunSlot, results: Sequence[CheckResult]) -> dict[str, Any]:
    def worst(group: Sequence[CheckResult]) -> str:
        return worst_outcome(result.outcome for result in group).value

    return {
        "feed": subject.name,
        "slot": subject.slot.local.isoformat(),
        "status": worst(results),
        "rows": next((result.rows for result in results if result.rows is not None), None),
        "controls": {r.control.value: worst([o for o in results if o.control is r.control]) for r in results},
        "findings": [f.model_dump(mode="json", exclude_defaults=True) for r in results for f in r.findings],
        "results": [result.model_dump(mode="json", exclude_none=True, exclude={"findings"}) for result in results],
    }
