"""Logging a task's failure where it happens, with the connection that is at fault."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import Connection, Variable
from airflow.sdk.exceptions import AirflowNotFoundException

from airflow_provider_healthcheck._airflow.task import (
    can_push_xcom,
    map_index_of,
    outage_behind,
    push_to_database,
    team_of,
)
from airflow_provider_healthcheck.breakers.model import (
    LAST_ERROR_KEY,
    Failure,
    failure_details,
    failure_message,
    protection_of,
    routing_of,
)
from airflow_provider_healthcheck.breakers.rules import (
    BLOCKED_PREFIX,
    CONNECTION_PREFIX,
    Blocked,
    ConnectionFailure,
    HostAddress,
    blame_connection,
    is_blocked,
    is_connection_wide,
)
from airflow_provider_healthcheck.config import installed_rules
from airflow_provider_healthcheck.errors.classify import classify
from airflow_provider_healthcheck.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.errors.evidence import gather_evidence, read_field
from airflow_provider_healthcheck.errors.rule import ErrorRule
from airflow_provider_healthcheck.events.model import EventKind, failure_id
from airflow_provider_healthcheck.events.task import emit
from airflow_provider_healthcheck.names import for_team

log = logging.getLogger(__name__)
# Long enough for the server to hear of a failure and open the breaker.
_UNCONFIRMED_FOR = timedelta(seconds=45)
_REPORTED = "healthcheck_failure_reported"


def connections_used(task: Any, declared: Sequence[str]) -> list[str]:
    attributes = (read_field(task, name) for name in dir(task) if name.endswith("conn_id"))
    return sorted({conn_id for conn_id in (*attributes, *declared) if conn_id and isinstance(conn_id, str)})


def _blamed_connection(context: Mapping[str, Any], error: BaseException, declared: Sequence[str]) -> str | None:
    try:
        addresses = {conn_id: _address(conn_id) for conn_id in connections_used(context["task"], declared)}
    except Exception:
        log.exception("Could not look up the task's connections, so none is blamed")
        return None
    return blame_connection("\n".join(failure.text for failure in gather_evidence(error)), addresses)


def _note_failure(conn_id: str, failure: Failure) -> None:
    Variable.set(
        ConnectionFailure.of(conn_id, failure).key, "1", description="Kept by the healthcheck provider for ten minutes."
    )


def find_blockages(conn_ids: Sequence[str], team: str | None) -> dict[str, Blocked | None]:
    """The connections not to use now; ``None`` marks one whose breaker is about to open. One call if all is well."""
    keys = set(Variable.keys(prefix=CONNECTION_PREFIX)) if conn_ids else set()
    failures = list(filter(None, map(ConnectionFailure.from_key, keys)))
    blockages: dict[str, Blocked | None] = {}
    for conn_id in conn_ids:
        name = for_team(conn_id, team)
        if BLOCKED_PREFIX + name in keys and (text := Variable.get(BLOCKED_PREFIX + name, default=None)):
            blockages[conn_id] = Blocked.model_validate_json(text)
        elif _is_about_to_open([failure for failure in failures if failure.connection == name]):
            blockages[conn_id] = None
    return blockages


def _is_about_to_open(failures: Sequence[ConnectionFailure]) -> bool:
    now = datetime.now(UTC)
    return is_blocked(failures, now) and now - max(failure.at for failure in failures) < _UNCONFIRMED_FOR


def _address(conn_id: str) -> HostAddress:
    try:
        connection = Connection.get(conn_id)
    except AirflowNotFoundException:
        # Cloud hooks then use the machine's own credentials.
        return HostAddress(None)
    return HostAddress.parse(connection.host, connection.port)


@dataclass(frozen=True)
class Examined:
    error: BaseException
    diagnosis: Diagnosis
    connection: str | None = None
    """The connection that is at fault as a whole, in a protected task."""


def rules_of(task: Any) -> tuple[ErrorRule, ...]:
    """The user's error rules for a task: those of its guardrails, however it came by them, then the installation's."""
    policy, callbacks = getattr(task, "retry_policy", None), getattr(task, "on_failure_callback", None)
    holders = (task, policy, *(callbacks if isinstance(callbacks, list) else ()))
    guardrails = (policy, *getattr(policy, "policies", ()), *(getattr(one, "guardrails", None) for one in holders))
    own = (rule for one in guardrails for rule in getattr(one, "rules", ()) if isinstance(rule, ErrorRule))
    return (*dict.fromkeys(own), *installed_rules())


def diagnose_error(task: Any, error: BaseException, rules: Sequence[ErrorRule] = ()) -> Diagnosis:
    """What a task's error is. Whatever waits or retries on the task's behalf is handed ``rules_of`` it."""
    return classify(outage_behind(error) or error, (*rules, *rules_of(task)), now=datetime.now(UTC))


def examine(
    context: Mapping[str, Any] | None,
    error: BaseException,
    rules: Sequence[ErrorRule] = (),
    connections: Sequence[str] = (),
) -> Examined:
    diagnosis = diagnose_error(context.get("task") if context else None, error, rules)
    if context and is_connection_wide(diagnosis) and protection_of(context["dag"]):
        return Examined(error, diagnosis, _blamed_connection(context, error, connections))
    return Examined(error, diagnosis)


def report_failure(context: Any, examined: Examined, *, final: bool, since: datetime | None = None) -> None:
    """Log the failure unless this process already has. ``final`` says that no other try follows. Never raises."""
    try:
        if not context.get(_REPORTED) and can_push_xcom(context["ti"]):
            context[_REPORTED] = True
            _report(context, examined, final, since)
    except Exception:
        log.exception("Could not report the failure to the healthcheck log")


def _is_a_check(task: Any) -> bool:
    """Another tool's check may quote the bad rows in its error, in a form that masking does not know."""
    return any(getattr(callback, "is_a_check", False) for callback in getattr(task, "on_failure_callback", None) or ())


def _report(context: Any, examined: Examined, final: bool, since: datetime | None) -> None:
    ti = context["ti"]
    failure = Failure(
        dag_id=ti.dag_id,
        run_id=ti.run_id,
        task_id=ti.task_id,
        map_index=None if map_index_of(ti) < 0 else ti.map_index,
        at=datetime.now(UTC),
        since=since,
        exception=type(examined.error).__name__,
        diagnosis=examined.diagnosis,
    )
    details = failure_details(failure, ti.id, final=final, run_type=context["dag_run"].run_type)
    if reschedules := context.get("task_reschedule_count", 0):
        details["reschedules"] = reschedules
    emit(
        context,
        EventKind.TASK_FAILED,
        id=failure_id(ti.id, reschedules),
        at=failure.at,
        connection=examined.connection,
        diagnosis=failure.diagnosis,
        message=failure_message(failure, final),
        error=None if _is_a_check(context.get("task")) else examined.error,
        details=details | routing_of(protection_of(context["dag"])),
    )
    push_to_database(ti, LAST_ERROR_KEY, failure.model_dump(mode="json"))
    if examined.connection:
        _note_failure(for_team(examined.connection, team_of(context)), failure)
