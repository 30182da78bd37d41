"""Which missed run to make up for next, and which are beyond making up."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from airflow_provider_healthcheck.core.breakers.settings import BreakerSettings
from airflow_provider_healthcheck.core.breakers.tripping import TOO_OLD_RULE
from airflow_provider_healthcheck.core.errors.advice import diagnose
from airflow_provider_healthcheck.core.errors.diagnosis import Cause, Side
from airflow_provider_healthcheck.core.events import EventKind, stable_id

TOO_OLD = diagnose(
    Cause.HISTORY_WINDOW,
    side=Side.SOURCE,
    advice="The source no longer keeps this run's data. Ask its owner for an export, or record the gap.",
    rule=TOO_OLD_RULE,
)


class MissedRun(NamedTuple):
    run_id: str
    date: datetime
    """The date of its data."""
    reruns: int


def is_too_old(date: datetime, settings: BreakerSettings, now: datetime) -> bool:
    return settings.history_window is not None and now - date > settings.history_window


def choose_rerun(missed: Sequence[MissedRun], settings: BreakerSettings, now: datetime) -> MissedRun | None:
    """The oldest of those tried least, so that one run that cannot succeed holds up no other."""
    possible = [run for run in missed if run.reruns < settings.max_reruns and not is_too_old(run.date, settings, now)]
    return min(possible, key=lambda run: (run.reruns, run.date), default=None)


def lost_run_fields(dag_id: str, run_id: str, routing: dict[str, Any]) -> dict[str, Any]:
    """The fields of the one event that reports a run as lost."""
    return {
        "id": stable_id(EventKind.RUN_LOST, dag_id, run_id),
        "dag_id": dag_id,
        "run_id": run_id,
        "diagnosis": TOO_OLD,
        "message": f"Run {run_id} is older than the source's history window. Its data is lost, and was not requested.",
        "details": routing,
    }
