"""The statuses, and what is known about each control of a slot."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum

from airflow_provider_healthcheck.core.checks import CheckResult, Control, Finding, Record
from airflow_provider_healthcheck.core.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.core.events import stable_id
from airflow_provider_healthcheck.core.timing.slots import Slot


class Status(StrEnum):
    """Worst first."""

    MISSING = "missing"
    FAILED = "failed"
    BREACHED = "breached"
    UNCHECKED = "unchecked"
    DELAYED = "delayed"
    PENDING = "pending"
    RECOVERED = "recovered"
    ACCEPTABLE_DRIFT = "acceptable_drift"
    PASSED = "passed"
    ON_TIME = "on_time"
    NOT_APPLICABLE = "not_applicable"

    @property
    def rank(self) -> int:
        """0 for the worst."""
        return _RANKS[self]

    @property
    def at_risk(self) -> bool:
        return self.rank < Status.PENDING.rank

    @property
    def healthy(self) -> bool:
        return Status.PENDING.rank < self.rank < Status.NOT_APPLICABLE.rank

    def label(self, control: Control | None = None) -> str:
        if self is Status.FAILED and control:
            return f"{_LABELS[self]} ({'Validation' if control is Control.STRUCTURE else control.capitalize()})"
        return _LABELS[self]


_RANKS = {status: rank for rank, status in enumerate(Status)}
_LABELS = {
    Status.MISSING: "At Risk: Missing",
    Status.FAILED: "At Risk: Failed",
    Status.BREACHED: "At Risk: Breached",
    Status.UNCHECKED: "At Risk: Could Not Check",
    Status.DELAYED: "At Risk: Delayed",
    Status.PENDING: "Pending",
    Status.RECOVERED: "Healthy (Recovered)",
    Status.ACCEPTABLE_DRIFT: "Healthy (Acceptable Drift)",
    Status.PASSED: "Healthy (Passed)",
    Status.ON_TIME: "Healthy (On Time)",
    Status.NOT_APPLICABLE: "Not Applicable",
}


def worst(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=_RANKS.__getitem__, default=Status.NOT_APPLICABLE)


class DagState(StrEnum):
    """Whether a feed's DAG can run, which explains a silence."""

    RUNNABLE = "runnable"
    PAUSED = "paused"
    IMPORT_ERROR = "import_error"
    GONE = "gone"


class TaskRef(Record):
    dag_id: str
    run_id: str
    task_id: str
    try_number: int | None = None
    map_index: int | None = None


class Note(Record):
    """A person's reason for marking a control recovered or accepting a change."""

    actor: str
    reason: str
    at: datetime


class ControlStatus(Record):
    control: Control
    status: Status
    cause: str = ""
    next_step: str = ""
    expected: str = ""
    found: str = ""
    findings: tuple[Finding, ...] = ()
    diagnosis: Diagnosis | None = None
    connection: str | None = None
    """The connection through which it could not look."""
    task: TaskRef | None = None
    """The task whose log explains the status."""
    note: Note | None = None
    results: tuple[CheckResult, ...] = ()
    """The latest result for each stage and mapped task."""

    @property
    def label(self) -> str:
        return self.status.label(self.control)

    @property
    def version(self) -> str:
        """Changes when a check finds anything else."""
        return stable_id(*(result.model_dump_json() for result in self.results))


class SlotStatus(Record):
    slot: Slot
    controls: dict[Control, ControlStatus]
    """All five, in order."""
    arrived_at: datetime | None = None
    on_time: bool | None = None
    """For on-time figures: a recovered breach still counts. ``None`` until it is known."""
    rows: dict[str, int] = {}  # noqa: RUF012
    """The latest count at each stage."""
    quarantined: int = 0
    backfill: bool = False
    """Whether the latest task to report belonged to a backfill."""
    awaited_run: str | None = None
    """The run that is still expected to report."""
    changes_at: datetime | None = None
    """When the clock alone may next change a status."""

    @property
    def worst_control(self) -> ControlStatus:
        return min(self.controls.values(), key=lambda control: control.status.rank)

    @property
    def status(self) -> Status:
        return self.worst_control.status

    @property
    def label(self) -> str:
        return self.worst_control.label


class StatusChange(Record):
    """The details of a ``status.changed`` event."""

    previous: Status | None = None
    current: ControlStatus
    """Without its results."""
    timezone: str
    watched: bool
    """False for a slot from before the feed was watched, which never alerts."""
    backfill: bool = False
    dag_state: DagState = DagState.RUNNABLE
    alerts: dict[str, object] | None = None
    """The ``Alerts`` of the declaration in force."""
