"""What tasks and DAG files rely on: the process that they run in, hooks on DAGs and tasks, and outages of the API."""

import logging
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from http import HTTPStatus
from typing import Any

from airflow.sdk import get_current_context
from airflow.sdk._shared.secrets_masker import redact as redact
from airflow.sdk.bases.xcom import BaseXCom
from airflow.sdk.definitions._internal.mixins import ResolveMixin as ResolveMixin
from airflow.sdk.exceptions import AirflowRuntimeError, ErrorType
from airflow.sdk.execution_time.comms import ErrorResponse, GetConnection, GetVariable

from airflow_provider_healthcheck._airflow import AirflowChangedError
from airflow_provider_healthcheck._airflow.versions import for_tasks
from airflow_provider_healthcheck.errors.evidence import gather_evidence

log = logging.getLogger(__name__)
reschedule, is_reschedule = for_tasks.reschedule, for_tasks.is_reschedule
region_index_of = for_tasks.region_index_of
set_variable_async, XCOMS_OUTLIVE_A_TRY = for_tasks.set_variable_async, for_tasks.XCOMS_OUTLIVE_A_TRY
SHORTEST_DEFERRAL = for_tasks.SHORTEST_DEFERRAL
_SUPERVISOR = "airflow.sdk.execution_time.supervisor"
_TASK_RUNNER = "airflow.sdk.execution_time.task_runner"
_PENDING = "healthcheck_pending"
_NOT_FOUND = re.compile(
    r"The conn_id `(?P<connection>[^`\n]{1,250})` isn't defined"
    r"|VARIABLE_NOT_FOUND: \{'message': 'Variable (?P<variable>[^\n]{1,250}) not found'"
)


def can_push_xcom(ti: Any) -> bool:
    """False in the DAG processor, where pushing an XCom hangs it and deactivates every DAG in the file."""
    if hasattr(ti, "bundle_instance") or is_dag_test():
        return True
    if (runner := sys.modules.get(_TASK_RUNNER)) and "bundle_instance" not in runner.RuntimeTaskInstance.model_fields:
        # Reporting must never fail a task, so this is not raised.
        log.error(AirflowChangedError("A worker cannot be told from the DAG processor, so tasks report less."))
    return False


def is_dag_test() -> bool:
    comms = getattr(sys.modules.get(_TASK_RUNNER), "SUPERVISOR_COMMS", None)
    if (supervisor := sys.modules.get(_SUPERVISOR)) and not hasattr(supervisor, "InProcessSupervisorComms"):
        log.error(AirflowChangedError("A run of dag.test() cannot be told from a real one."))
    return type(comms).__name__ == "InProcessSupervisorComms"


def add_dag_policy(policy: Callable[[Any], None]) -> None:
    """Airflow then calls it on each DAG that this process loads, after the installation's own policies."""
    from airflow.policies import hookimpl
    from airflow.settings import get_policy_plugin_manager

    class Plugin:
        @hookimpl(trylast=True)
        def dag_policy(self, dag: Any) -> None:
            policy(dag)

    get_policy_plugin_manager().register(Plugin())


def when_loaded(dag: Any, work: Callable[[], None]) -> None:
    """Do it after the DAG's last task is defined and before it is serialised or tested, however it was written."""
    validate = dag.validate

    def work_and_validate() -> None:
        work()
        work_and_validate.__dict__.pop(_PENDING, None)
        validate()

    setattr(work_and_validate, _PENDING, True)
    dag.validate = work_and_validate
    _catch_unvalidated_dags()


def check_dag(dag: Any) -> None:
    """Raise now what Airflow would raise on loading it, when the fault would be held against the whole file."""
    dag.validate()
    dag.check_cycle()


@cache
def _catch_unvalidated_dags() -> None:
    def catch(dag: Any) -> None:
        if hasattr(dag.validate, _PENDING):
            log.warning(AirflowChangedError(f"Airflow loaded the DAG {dag.dag_id} without validating it first."))
            dag.validate()

    add_dag_policy(catch)


def is_api_outage(error: Exception | None) -> bool:
    """Whether a call failed because Airflow's API server or its database was away, and not because it was refused."""
    if not isinstance(error, AirflowRuntimeError) or error.error.error is not ErrorType.API_SERVER_ERROR:
        return False
    status = (error.error.detail or {}).get("status_code")
    return status is None or status >= HTTPStatus.INTERNAL_SERVER_ERROR


def api_outage() -> Exception:
    return AirflowRuntimeError(ErrorResponse(error=ErrorType.API_SERVER_ERROR, detail={"status_code": None}))


def is_served(connection: str | None, variable: str | None) -> bool:
    """Whether the API server has this connection or else this Variable. Unlike the public calls, an outage raises."""
    question = GetConnection(conn_id=connection) if connection else GetVariable(key=variable or "")
    return not isinstance(sys.modules[_TASK_RUNNER].SUPERVISOR_COMMS.send(question), ErrorResponse)


def team_of(context: Mapping[str, Any] | None = None) -> str | None:
    """The team of the task that has this context, or else of the one that is executing."""
    if context is None:
        try:
            context = get_current_context()
        except RuntimeError:
            return None
    team: str | None = getattr(context.get("dag_run"), "team_name", None)
    return team


def map_index_of(ti: Any) -> int:
    return -1 if ti.map_index is None else int(ti.map_index)


def _address(ti: Any) -> dict[str, Any]:
    return {"dag_id": ti.dag_id, "task_id": ti.task_id, "run_id": ti.run_id, "map_index": map_index_of(ti)}


def push_to_database(ti: Any, key: str, value: Any) -> None:
    """Push an XCom past any custom backend, so that the server can read it."""
    BaseXCom.set(key, value, **_address(ti))


async def push_to_database_async(ti: Any, key: str, value: Any) -> None:
    await BaseXCom.aset(key, value, **_address(ti))


def is_resuming(ti: Any) -> bool:
    """True when the task is coming back from a deferral."""
    return bool(ti._ti_context_from_server and ti._ti_context_from_server.next_method)


def arguments_of(task: Any) -> dict[str, Any]:
    """Those that it was made with, ``default_args`` included. ``Operator.partial`` adds Airflow's defaults to them."""
    arguments: dict[str, Any] = task.partial_kwargs if task.is_mapped else task._BaseOperator__init_kwargs
    return arguments


def attributes_of(task: Any) -> dict[str, Any]:
    """Of a mapped task, those that it is not mapped over."""
    attributes: dict[str, Any] = task.partial_kwargs if task.is_mapped else vars(task)
    return attributes


def mapped_arguments(task: Any, context: Any) -> dict[str, Any]:
    """All the arguments of the context's instance of a mapped task."""
    return attributes_of(task) | dict(task.expand_input.resolve(context)[0])


def is_mapped_over_output(task: Any, argument: str) -> bool:
    return bool(task.is_mapped and argument not in task.partial_kwargs and any(task.iter_mapped_dependencies()))


def pre_execute_of(task: Any) -> Any:
    return task.partial_kwargs.get("pre_execute") if task.is_mapped else task._pre_execute_hook


def set_pre_execute(task: Any, hook: Any) -> None:
    if task.is_mapped:
        task.partial_kwargs["pre_execute"] = hook
    elif hasattr(task, "_pre_execute_hook"):
        task._pre_execute_hook = hook
    else:
        raise AirflowChangedError("Airflow keeps a task's pre_execute elsewhere, so no task could be held.")


def outage_behind(error: BaseException) -> Exception | None:
    """
    Airflow reports an outage as a connection or Variable "not found", which is a blocker. Asking again shows which.

    Otherwise a task would fail for good over a restart of the database.
    """
    if not (missing := _NOT_FOUND.search(gather_evidence(error)[0].text)):
        return None
    try:
        return api_outage() if is_served(**missing.groupdict()) else None
    except Exception as second:
        return second if is_api_outage(second) else None


@contextmanager
def fetching_connections() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if outage := outage_behind(error):
            raise outage from None
        raise
