"""When a DAG's or a connection's breaker opens, and which missed runs to make up for afterwards."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any, NamedTuple

from pydantic import Field, computed_field

from airflow_provider_healthcheck.breakers.model import BreakerSettings, Failure
from airflow_provider_healthcheck.errors.diagnosis import Cause, Diagnosis, ErrorKind, Side, diagnose, is_guess
from airflow_provider_healthcheck.errors.retries import back_off
from airflow_provider_healthcheck.events.model import UtcTime, lost_run_id, stable_id
from airflow_provider_healthcheck.feeds.state import STATE_PREFIX
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.units import format_duration

TOO_OLD_RULE = "run_too_old"
HELD_RULE = "run_held"
_GRAVEST_FIRST = [ErrorKind.BLOCKER, ErrorKind.UNKNOWN, ErrorKind.TRANSIENT, ErrorKind.DATA]
TOO_OLD = diagnose(
    Cause.HISTORY_WINDOW,
    side=Side.SOURCE,
    advice="The source no longer keeps this run's data. Ask its owner for an export, or record the gap.",
    rule=TOO_OLD_RULE,
)
_HOST = r"\w[\w.-]{0,250}"
_NAMED_ADDRESSES = [
    re.compile(pattern)
    for pattern in (
        rf"://(?:[^\s/@]{{0,200}}@)?({_HOST})(?::(\d+))?",
        rf"host='({_HOST})', port=(\d+)",
        rf"server at \"({_HOST})\"(?: \([^)]*\))?, port (\d+)",
        rf"(?:host name|server on|connect to host) ['\"]?({_HOST})(?::(\d+))?",
    )
]
_DOCUMENTATION_LINK = re.compile(r"https?://(?:sqlalche\.me|docs?\.|developers?\.|help\.|learn\.|\S{0,80}/docs?/)\S*")
_LOOPBACK = {"127.0.0.1": "localhost"}
CONNECTION_PREFIX = f"{STATE_PREFIX}connection."
BLOCKED_PREFIX = f"{CONNECTION_PREFIX}blocked."
FAILING_PREFIX = f"{CONNECTION_PREFIX}failing."
TICKED = 50
TASKS_TO_OPEN = 3
WINDOW = timedelta(minutes=10)
_CONNECTION_WIDE = {Cause.BILLING, Cause.CAPACITY, Cause.UNAVAILABLE, Cause.CONNECTION}
# These share a cause with an outage, but concern one request, or Airflow itself.
_NOT_THE_CONNECTION = ("airflow_outage", "job_too_big", "report_cancelled")
_LONGEST_PROBE_FACTOR = 8
_FAILING_KEY = re.compile(rf"{re.escape(FAILING_PREFIX)}(\d{{1,10}})\.([01])\.(\w+)\.(.+)")


def counts_against_dag(failure: Failure) -> bool:
    """A bad delivery is the sender's fault. A run refused for its age, or held until it timed out, is not the DAG's."""
    if failure.exception == "CouldNotCheckError":
        return True
    return failure.diagnosis.kind is not ErrorKind.DATA and failure.diagnosis.rule not in (TOO_OLD_RULE, HELD_RULE)


def gravest(failures: Sequence[Failure]) -> Failure:
    """The failure that stands for a run."""
    return min(failures, key=lambda f: (not counts_against_dag(f), _GRAVEST_FIRST.index(f.diagnosis.kind), f.at))


def why_it_trips(settings: BreakerSettings, streak: Sequence[Failure], ongoing: Failure | None = None) -> str | None:
    """
    The reason to open, if there is one.

    ``streak`` has a failure for each counted run since the last success. ``ongoing`` is that of a task which is still
    being retried, and can show only that an error persists.
    """
    blockers = sum(failure.diagnosis.kind is ErrorKind.BLOCKER for failure in streak)
    if settings.failures and len(streak) >= settings.failures:
        return "a run failed" if len(streak) == 1 else f"{len(streak)} runs in a row failed"
    if settings.blockers and blockers >= settings.blockers:
        return "a run failed on a blocker" if blockers == 1 else f"{blockers} runs failed on a blocker"
    failures = [*streak, ongoing] if ongoing else streak
    if settings.persists_for and failures:
        lasted = max(failure.at for failure in failures) - min(failure.since or failure.at for failure in failures)
        if lasted >= settings.persists_for:
            return f"errors have persisted for more than {format_duration(settings.persists_for)}"
    return None


class RunPlan(StrEnum):
    REQUESTED = "requested"
    LOOKBACK = "lookback"
    NONE = "none"


class MissedRun(Record):
    """A run that failed, or was never made, and is not made up yet."""

    dag_id: str
    run_id: str
    date: UtcTime = Field(description="The date of its data.")
    failed_at: UtcTime | None = Field(default=None, description="Null if it was never made.")
    cause: Cause | None = None
    repeats: tuple[str, ...] = Field(default=(), description="Tasks that are unsafe to repeat, and would be repeated.")
    reruns: int = 0
    plan: RunPlan = Field(default=RunPlan.NONE, description="Why it is queued to be made up, if it is.")
    requested_by: str | None = None
    ticked: bool = Field(default=False, description="Whether it is among those that are offered to be run.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def key(self) -> str:
        return f"{self.dag_id}/{self.run_id}"

    @property
    def is_queued(self) -> bool:
        return self.plan is not RunPlan.NONE

    @property
    def outcome(self) -> str:
        return f"Failed ({self.cause.replace('_', ' ')})" if self.cause else "Never made"

    @property
    def outlook(self) -> str:
        if self.is_queued:
            return f"Queued by {self.requested_by or 'the lookback'}"
        return f"Would repeat {', '.join(self.repeats)}" if self.repeats else "Not queued"


def with_ticks(runs: Sequence[MissedRun]) -> list[MissedRun]:
    """The runs are latest first. What is queued already stays ticked, so that a reset does not cut a lookback short."""
    return [
        run.model_copy(update={"ticked": run.is_queued or (place < TICKED and not run.repeats)})
        for place, run in enumerate(runs)
    ]


def is_too_old(date: datetime, settings: BreakerSettings, now: datetime) -> bool:
    return settings.history_window is not None and now - date > settings.history_window


def choose_rerun(planned: Sequence[MissedRun]) -> MissedRun | None:
    """The oldest of those tried least, so that one run that cannot succeed holds up no other."""
    return min(planned, key=lambda run: (run.reruns, run.date), default=None)


def lost_run_fields(dag_id: str, run_id: str, routing: dict[str, Any]) -> dict[str, Any]:
    """The fields of the one event that reports a run as lost."""
    return {
        "id": lost_run_id(dag_id, run_id),
        "dag_id": dag_id,
        "run_id": run_id,
        "diagnosis": TOO_OLD,
        "message": f"Run {run_id} is older than the source's history window. Its data is lost, and was not requested.",
        "details": routing,
    }


class HostAddress(NamedTuple):
    host: str | None
    port: int | None = None

    @classmethod
    def parse(cls, host: str | None, port: int | str | None) -> "HostAddress":
        """``host`` may be a whole URL, as it often is in an HTTP connection."""
        if host and (url := _NAMED_ADDRESSES[0].search(host if "://" in host else f"://{host}")):
            host, port = url[1].lower(), port or url[2]
        return cls(_LOOPBACK.get(host or "", host or None), int(port) if port else None)

    def is_same(self, other: "HostAddress") -> bool:
        return self.host == other.host and (self.port == other.port or not self.port or not other.port)


def blame_connection(text: str, connections: Mapping[str, HostAddress]) -> str | None:
    """The one whose address the error names, or else the task's only one, unless the error names somewhere else."""
    text = _DOCUMENTATION_LINK.sub("", text)
    named = [HostAddress.parse(host, port) for pattern in _NAMED_ADDRESSES for host, port in pattern.findall(text)]
    suspects = [conn_id for conn_id, address in connections.items() if any(map(address.is_same, named))]
    if not suspects and len(connections) == 1:
        suspects = [conn_id for conn_id, address in connections.items() if not named or address.host is None]
    return suspects[0] if len(suspects) == 1 else None


class Blocked(Record):
    """Published by the server while a connection's breaker is not closed."""

    version: int = 1
    opened_at: datetime
    cause: Cause
    probe: str | None = None
    """The one task instance that may go ahead."""


class ConnectionFailure(NamedTuple):
    """
    One task's failure on a connection.

    Tasks leave these for each other, so that the rest stop in the seconds before the server hears of it. Each is the
    name of a Variable: tasks that fail together overwrite nothing, and one listing reads them all.
    """

    connection: str
    task: str
    at: datetime
    blocker: bool

    @classmethod
    def of(cls, connection: str, failure: Failure) -> "ConnectionFailure":
        return cls(connection, _task_of(failure), failure.at, failure.diagnosis.kind is ErrorKind.BLOCKER)

    @classmethod
    def from_key(cls, key: str) -> "ConnectionFailure | None":
        found = _FAILING_KEY.fullmatch(key)
        return cls(found[4], found[3], datetime.fromtimestamp(int(found[1]), UTC), found[2] == "1") if found else None

    @property
    def key(self) -> str:
        return f"{FAILING_PREFIX}{self.at.timestamp():.0f}.{self.blocker:d}.{self.task}.{self.connection}"


def is_connection_wide(diagnosis: Diagnosis) -> bool:
    if diagnosis.kind is ErrorKind.BLOCKER and is_guess(diagnosis):
        # One blocker stops every DAG that uses the connection, which is too much to stake on a guess.
        return False
    if diagnosis.cause is Cause.AUTH:
        # An expired session ends with its task, and must not open a breaker that is never probed.
        return diagnosis.kind is ErrorKind.BLOCKER
    return diagnosis.cause in _CONNECTION_WIDE and not (diagnosis.rule or "").endswith(_NOT_THE_CONNECTION)


def latest_of_each_task(failures: Sequence[Failure]) -> list[Failure]:
    latest = {_task_of(failure): failure for failure in sorted(failures, key=lambda failure: failure.at)}
    return sorted(latest.values(), key=lambda failure: failure.at)


def is_blocked(failures: Sequence[ConnectionFailure], now: datetime) -> bool:
    """One blocker is enough. An outage must be seen by several tasks: a lone one is left to its own guardrails."""
    recent = [failure for failure in failures if now - failure.at <= WINDOW]
    return len({failure.task for failure in recent}) >= TASKS_TO_OPEN or any(each.blocker for each in recent)


def probe_wait(diagnosis: Diagnosis, probes: int, first_wait: timedelta) -> timedelta | None:
    """It doubles with each failed probe, up to a limit. Rejected credentials are never probed: that locks accounts."""
    if diagnosis.cause is Cause.AUTH:
        return None
    return back_off(first_wait, probes + 1, first_wait * _LONGEST_PROBE_FACTOR)


def _task_of(failure: Failure) -> str:
    return stable_id(failure.dag_id, failure.run_id, failure.task_id, failure.map_index)[:12]
