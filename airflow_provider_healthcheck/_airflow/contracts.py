"""What the provider assumes of Airflow's internals, as checks of the installed Airflow.

The API server's loop, ``airflow healthcheck doctor`` and the tests all run these. Where trying a behaviour would take a
scheduler or a worker, the check reads Airflow's source instead.
"""

import inspect
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import airflow
from airflow.api_fastapi.auth.managers.base_auth_manager import BaseAuthManager
from airflow.cli import cli_config
from airflow.sdk import DAG, BaseOperator
from airflow.serialization.serialized_objects import DagSerialization
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow import (
    SCHEDULER_COMMAND,
    AirflowChangedError,
    dags,
    logs,
    runs,
    task,
    task_instances,
    teams,
    variables,
    why_unsupported,
    xcoms,
)
from airflow_provider_healthcheck._airflow.versions import for_servers

_RUNNER = "sdk/execution_time/task_runner.py"
_SUPERVISOR = "sdk/execution_time/supervisor.py"
_SCHEDULER = "jobs/scheduler_job_runner.py"
_NAME = "healthcheck_contract"


class Contract(NamedTuple):
    name: str
    at_stake: str
    changes: Callable[[], Iterator[str]]

    def breach(self) -> str | None:
        """What has changed and what that costs, or ``None`` while it holds."""
        try:
            changes = [*self.changes(), *_of_this_version(self.name)]
        except Exception as error:
            changes = [f"{type(error).__name__}: {error}"]
        return f"{self.at_stake} ({'; '.join(changes)})." if changes else None


def _source(path: str) -> str:
    # The Task SDK and the providers may be installed in folders of their own.
    files = (Path(folder, path) for folder in airflow.__path__)
    return next((file.read_text(encoding="utf-8") for file in files if file.is_file()), "")


def _missing(path: str, *phrases: str) -> Iterator[str]:
    source = _source(path)
    for phrase in phrases:
        if not re.search(rf"(?<!\w){re.escape(phrase)}(?!\w)", source):
            yield f"{path} no longer has {phrase!r}"


def _of_this_version(contract: str) -> Iterator[str]:
    for path, phrases in for_servers.PHRASES.get(contract, {}).items():
        yield from _missing(path, *phrases)
    yield from for_servers.changes(contract)


def _version() -> Iterator[str]:
    if reason := why_unsupported():
        yield reason.removesuffix(".")


def _unless(holds: object, change: str) -> Iterator[str]:
    if not holds:
        yield change


class _Operator(BaseOperator):
    def __init__(self, item: int = 0, **arguments: Any) -> None:
        super().__init__(**arguments)


def _sample_tasks() -> list[Any]:
    given: dict[str, Any] = {"dag": DAG(_NAME, default_args={_NAME: {"key": "text"}}), "retries": 7, "pre_execute": id}
    return [_Operator(task_id="plain", **given), _Operator.partial(task_id="mapped", **given).expand(item=[1])]


def _dag_loading() -> Iterator[str]:
    yield from _missing("dag_processing/dagbag.py", "dag.validate()", "settings.dag_policy(dag)")
    yield from _missing("sdk/definitions/dag.py", "self.validate()")


def _task_hooks() -> Iterator[str]:
    yield from _missing(_RUNNER, "task._pre_execute_hook", "_ti_context_from_server", "next_method")
    yield from _missing("sdk/definitions/mappedoperator.py", "self.partial_kwargs", "iter_mapped_dependencies")
    plain, mapped = _sample_tasks()
    for one in (plain, mapped):
        yield from _unless(task.arguments_of(one).get("retries") == 7, f"a {one.task_id} task's arguments have moved")
        yield from _unless(task.pre_execute_of(one) is id, f"a {one.task_id} task's pre_execute has moved")
    task.set_pre_execute(mapped, repr)
    yield from _unless(task.pre_execute_of(mapped.unmap({"item": 1})) is repr, "a mapped task drops its pre_execute")


def _task_process() -> Iterator[str]:
    yield from _missing(_RUNNER, "bundle_instance=bundle_instance", "SUPERVISOR_COMMS")
    yield from _missing(_SUPERVISOR, "class InProcessSupervisorComms")
    in_processor = "bundle_instance=" in _source("dag_processing/processor.py")
    yield from _unless(not in_processor, "the DAG processor's task instances look like a worker's")


def _not_found_wording() -> Iterator[str]:
    phrases = ("The conn_id `{conn_id}` isn't defined", "Variable {key} not found", "VARIABLE_NOT_FOUND")
    yield from _missing("sdk/execution_time/context.py", *phrases)


def _log_wording() -> Iterator[str]:
    yield from _missing(_RUNNER, *(f'"{words}"' for words in (logs.TASK_BEGINS, *logs.TASK_RAISED, logs.EXITED[0])))
    yield from _missing(_SUPERVISOR, *logs.SIGNALLED, logs.EXITED[1], "error_detail")
    yield from _missing("sdk/bases/operator.py", logs.TRIGGER_RAISED)
    yield from _missing("providers/standard/hooks/subprocess.py", f'"{logs.OUTPUT_BEGINS}"')


def _audit_wording() -> Iterator[str]:
    yield from _missing("api_fastapi/execution_api/routes/task_instances.py", "event=updated_state.value")
    yield from _missing("api_fastapi/logging/decorators.py", 'request.scope["endpoint"].__name__')
    yield from _missing("api_fastapi/core_api/routes/public/dags.py", "def patch_dag", "def patch_dags")
    yield from _missing("utils/cli_action_loggers.py", "cli_{sub_command}", "full_command")
    commands = (f"def {name.removeprefix('cli_')}" for name in logs.PAUSE_COMMANDS)
    yield from _missing("cli/commands/dag_command.py", *commands)


def _xcom_keys() -> Iterator[str]:
    indexed = ([column.name for column in index.columns] for index in for_servers.KEYED_XCOMS.indexes)
    yield from _unless(["key"] in indexed, "the keys of XComs have no index")


def _scheduler_listener() -> Iterator[str]:
    commands = {command.name for command in cli_config.core_commands}
    yield from _unless(SCHEDULER_COMMAND in commands, f"there is no command 'airflow {SCHEDULER_COMMAND}'")
    yield from _missing(_SCHEDULER, 'msg="timed_out"')
    yield from _missing("models/dagrun.py", "on_dag_run_failed(dag_run=self, msg=msg)")


def _teams() -> Iterator[str]:
    yield from _missing("sdk/api/datamodels/_generated.py", "team_name")
    yield from _missing("api_fastapi/execution_api/routes/task_instances.py", "dr.team_name")
    yield from _missing("api_fastapi/execution_api/routes/variables.py", "Variable.team_name == team_name")


def _callbacks() -> Iterator[str]:
    yield from _missing("models/callback.py", "self.trigger.team_name = team_name", "self.output = event.payload.get")
    yield from _missing("models/callback.py", 'tags = {"result": result, **self.data}')
    yield from _missing("triggers/callback.py", "PAYLOAD_BODY_KEY: result")
    yield from _missing("sdk/execution_time/context.py", "_preset_connections.get")


def _metrics() -> Iterator[str]:
    yield from _missing("_shared/observability/metrics/stats.py", "def _get_backend", "_backend = NoStatsLogger()")


def _serialised_dags() -> Iterator[str]:
    dag = DAG(_NAME, default_args={_NAME: {"key": "text"}}, is_paused_upon_creation=True)
    stored = dags.StoredDag(_NAME, "", DagSerialization.to_dict(dag)["dag"])
    yield from _unless(stored.default_argument(_NAME) == {"key": "text"}, "default_args cannot be read back")
    yield from _unless(stored.fields.get("is_paused_upon_creation"), "is_paused_upon_creation cannot be read back")
    yield from _missing("serialization/serialized_objects.py", "_task_module")


def _permissions() -> Iterator[str]:
    for method, arguments in {
        "get_authorized_dag_ids": {"user", "session"},
        "is_authorized_variable": {"user", "method", "details"},
        "is_authorized_connection": {"user", "method", "details"},
        "is_authorized_dag": {"user", "method", "details", "access_entity"},
    }.items():
        taken = inspect.signature(getattr(BaseAuthManager, method)).parameters.keys()
        yield from _unless(arguments <= taken, f"the auth manager's {method} takes other arguments")


LIMITS = for_servers.LIMITS
CONTRACTS = (
    Contract("version", "The provider is not tested with this Airflow", _version),
    Contract("DAG loading", "A feed_dag may run unprotected", _dag_loading),
    Contract("task hooks", "Tasks may not be held for an open breaker", _task_hooks),
    Contract("task process", "Tasks may not report their failures", _task_process),
    Contract("not-found wording", "An outage of Airflow may be taken for a missing connection", _not_found_wording),
    Contract("task log wording", "Failures of unprotected tasks may go undiagnosed", _log_wording),
    Contract("audit log wording", "A breaker may resume a DAG that a person paused", _audit_wording),
    Contract("XComs", "Events that tasks report may not be collected", _xcom_keys),
    Contract("scheduler listener", "Breakers may open late, after more runs have started", _scheduler_listener),
    Contract("serialised DAGs", "Feeds and breakers may not be found", _serialised_dags),
    Contract("teams", "A team's tasks may not find their own breakers and baselines", _teams),
    Contract("triggerer callbacks", "Corrections may go unnoticed", _callbacks),
    Contract("metrics", "No metrics may be sent", _metrics),
    Contract("permissions", "The board may not open", _permissions),
)


def queries_contract(session: Session) -> Contract:
    """It only reads. The loop leaves it out, since a step whose query fails says so itself."""

    def is_sample(key: Any) -> Any:
        return key == _NAME

    def changes() -> Iterator[str]:
        now, nobody = datetime.now(UTC), uuid4()
        dags.stored_dags(session, [_NAME])
        dags.existing_dags(session, [_NAME])
        dags.tagged_dags(session, [_NAME], _NAME)
        teams.teams_of(session, [_NAME])
        runs.runs_failed_in_a_row(session, _NAME, now, 1)
        runs.runs_to_do(session, [_NAME], now)
        runs.wholly_succeeded(session, [_NAME], [_NAME], now)
        task_instances.find_try(session, nobody)
        task_instances.failed_tries(session, now, unless_xcom=_NAME)
        task_instances.latest_reschedule(session, nobody)
        logs.failure_was_audited(session, nobody)
        list(logs.pause_requests(session, _NAME, now))
        list(xcoms.xcom_pages(session, is_sample, now, 1))
        list(xcoms.keyed_xcom_pages(session, _NAME, is_sample, 1))
        list(xcoms.task_state_pages(session, is_sample, is_sample, 1))
        list(variables.variable_pages(session, is_sample, 1))
        return iter(())

    return Contract("queries", "The API server cannot read Airflow's tables", changes)


@cache
def _breaches() -> list[str]:
    return [breach for contract in CONTRACTS if (breach := contract.breach())]


def require_contracts(session: Session, now: datetime) -> None:
    """A step of the loop, so that a change in Airflow shows on the board, in the metrics and in the log."""
    if breaches := _breaches():
        raise AirflowChangedError(" ".join(breaches))
