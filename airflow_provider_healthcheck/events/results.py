"""What a control found. These are stored in the log, so they hold counts, names and positions, never row values."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Self

from pydantic import AfterValidator, Field

from airflow_provider_healthcheck.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.formats.conventions import Convention
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.names import LANDING
from airflow_provider_healthcheck.tables.type_codes import RARER_POSTGRES_TYPES
from airflow_provider_healthcheck.text import counted

_TYPE_NAMES = {f"type {code}": name for code, name in RARER_POSTGRES_TYPES.items()}


class Control(StrEnum):
    ARRIVAL = "arrival"
    STRUCTURE = "structure"
    SCHEMA = "schema"
    CONTENT = "content"
    COMPLETENESS = "completeness"
    RECONCILIATION = "reconciliation"


class Outcome(StrEnum):
    PASSED = "passed"
    ACCEPTABLE_DRIFT = "acceptable_drift"
    FAILED = "failed"
    UNCHECKED = "unchecked"
    WARNING = "warning"
    NOT_APPLICABLE = "not_applicable"
    """There was nothing to judge by, as while a feed is learning."""


def worst_outcome(outcomes: Iterable[Outcome]) -> Outcome:
    return min(outcomes, key=_WORST_FIRST.index, default=Outcome.PASSED)


_WORST_FIRST = [
    Outcome.FAILED,
    Outcome.UNCHECKED,
    Outcome.WARNING,
    Outcome.ACCEPTABLE_DRIFT,
    Outcome.PASSED,
    Outcome.NOT_APPLICABLE,
]


class Finding(Record):
    control: Control
    code: str
    message: str
    file: str | None = None
    column: str | None = None
    lines: tuple[int, ...] = ()
    check: str | None = Field(default=None, exclude_if=lambda check: check is None)
    """For the content control: the name of the check that found it."""
    bad_rows: int | None = Field(default=None, exclude_if=lambda rows: rows is None)


class NamedCheck(Record):
    """How one of the content control's checks came out."""

    name: str
    outcome: Outcome
    found: str = ""


class FoundColumn(Record):
    name: str
    type: Annotated[str, AfterValidator(lambda stored: _TYPE_NAMES.get(stored, stored))]
    convention: Convention | None = Field(default=None, exclude_if=lambda convention: convention is None)
    """Its date order or decimal mark, where values have shown one and no format states it."""


class RowCounts(Record):
    """What became of a delivery's rows. ``bad`` ones are those that no error view was there to quarantine."""

    read: int
    passed: int
    quarantined: int = 0
    bad: int = 0

    @classmethod
    def of(cls, passed: int, quarantined: int = 0, bad: int = 0) -> Self:
        return cls(read=passed + quarantined + bad, passed=passed, quarantined=quarantined, bad=bad)

    @property
    def held_back(self) -> int:
        return self.read - self.passed

    def describe(self) -> str:
        parts = {"passed": self.passed, "quarantined": self.quarantined, "bad": self.bad}
        shown = ", ".join(f"{count:,} {name}" for name, count in parts.items() if count or name == "passed")
        return f"{counted(self.read)} read: {shown}" if self.held_back else counted(self.read)


class CheckResult(Record):
    """One control's verdict on one stage. Several rules on the same stage share one result."""

    control: Control
    outcome: Outcome
    stage: str = LANDING
    source_stage: str | None = None
    """For a reconciliation, the stage that ``stage`` was compared with."""
    expected: str = ""
    found: str = ""
    findings: tuple[Finding, ...] = ()
    diagnosis: Diagnosis | None = None
    """Why it could not check."""
    rows: int | None = None
    """The good rows in ``stage``."""
    read: int | None = Field(default=None, exclude_if=lambda read: read is None)
    """The good rows and the bad, where no error view quarantined the bad ones."""
    source_rows: int | None = None
    quarantined: int | None = None
    columns: tuple[FoundColumn, ...] | None = None
    """For the schema control: the columns delivered."""
    baseline: tuple[FoundColumn, ...] | None = None
    """For the schema control: the columns they were compared with, or ``None`` if there were none yet."""
    fingerprint: str | None = None
    """Identifies the exact files checked, so that a waiver covers no others."""
    digest: str | None = None
    """A hash of the files' bytes, when the feed refuses repeats."""
    waivable: bool = Field(default=True, exclude_if=bool)
    """False if the run has nothing to go on with, as when a file could not be split."""
    waived: bool = False
    """It failed, and a person let the run continue."""
    checks: tuple[NamedCheck, ...] = Field(default=(), exclude_if=lambda checks: not checks)
    """For the content control: each of its checks, worst first."""
    advisory: bool = Field(default=False, exclude_if=lambda advisory: not advisory)
    """It stops nothing, whatever its outcome."""
    task_check: str | None = Field(default=None, exclude_if=lambda name: name is None)
    """The check's name, if this is the outcome of a task that ``as_check`` made one."""
    instances: int | None = Field(default=None, exclude_if=lambda count: count is None)
    """If that task is mapped, how many of it the run has."""


class TaskCheck(Record):
    """A task that its DAG declares as one of a feed's checks."""

    name: str
    task_id: str
    stage: str


class ArrivalState(StrEnum):
    WAITING = "waiting"
    ARRIVED = "arrived"
    GAVE_UP = "gave_up"
    UNCHECKED = "unchecked"


class ArrivalReport(Record):
    """What a poll of the source saw. It is reported at the first poll and whenever it changes."""

    state: ArrivalState
    source: str = ""
    """The rendered pattern or the table's name."""
    cause: str = ""
    """Why nothing counts yet, as a sentence: nothing matches, a match outside the window, no marker."""
    arrived_at: datetime | None = None
    """While waiting: the time that it will have if the files now settling hold still."""
    files: int = 0
    size: int = 0
    diagnosis: Diagnosis | None = None
    rows: int | None = None
    """A table's count, once it has arrived."""
    dated: bool = False
    """Whether a table's own column gave ``arrived_at``."""
    excused: bool = False
    """The delivery is optional, and no part of it is there."""
    untimed: bool = False
    """A whole table has rows, and nothing shows that they were written for this slot."""


class LoadReport(Record):
    """What a task found of a load that it waits for. It is reported at the first count and whenever that changes."""

    parts: tuple[tuple[Control, str, str | None], ...]
    """Each control that waits, with its stage and the stage that this is compared with."""
    found: str
    """As a clause, such as ``bronze had 3 of the 5 rows in landing``."""
    until: datetime
