"""Why no task reported, and what to do about it. None of these is the sender's fault."""

from airflow_provider_healthcheck.core.status.model import DagState

_EXPLANATIONS = {
    DagState.PAUSED: ("its DAG is paused", "Unpause the DAG, or reset its breaker, and run this slot."),
    DagState.IMPORT_ERROR: ("its DAG's file has an import error", "Fix the import error, then run this slot."),
    DagState.GONE: ("its DAG no longer exists", "Restore the DAG, or mark this slot as recovered."),
    DagState.RUNNABLE: (
        "no run has reached the task for this slot",
        "Check that the scheduler is up and that earlier runs or tasks are not holding this one back.",
    ),
}


def explain_silence(dag_state: DagState) -> tuple[str, str]:
    """The reason, as a clause, and the next step."""
    return _EXPLANATIONS[dag_state]
