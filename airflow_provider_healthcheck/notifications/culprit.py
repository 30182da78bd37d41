"""Which task really failed. A DAG callback's own ``ti`` is merely one of the run's tasks."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from airflow_provider_healthcheck.core.breakers.model import LAST_ERROR_KEY, Failure

# A DAG callback has seconds, and a mapped task can fail a thousand times.
_MOST_READ = 20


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
