"""The statuses, what is known about each control of a slot, and the events that it is known from."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, Generic, TypeVar

from pydantic import field_validator, model_validator

from airflow_provider_healthcheck.corrections.model import CORRECTION_KINDS, SlotCorrections
from airflow_provider_healthcheck.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.events.model import Event, EventKind, stable_id
from airflow_provider_healthcheck.events.results import (
    ArrivalReport,
    CheckResult,
    Control,
    Finding,
    LoadReport,
    NamedCheck,
    Outcome,
    RowCounts,
)
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.names import LANDING

REPORT_KINDS = frozenset({EventKind.ARRIVAL_LOOKED, EventKind.CHECK_FINISHED})
ACTION_KINDS = frozenset(
    {EventKind.MARKED_RECOVERED, EventKind.SCHEMA_ACCEPTED, EventKind.NORMAL_ADOPTED, EventKind.CHECK_REQUESTED}
) | {EventKind.CORRECTION_REQUESTED}
_WAIT_KINDS = frozenset({EventKind.DEPENDENCY_HELD, EventKind.DEPENDENCY_ENDED})
SLOT_EVENT_KINDS = (
    REPORT_KINDS | _WAIT_KINDS | ACTION_KINDS | CORRECTION_KINDS | {EventKind.LOAD_AWAITED, EventKind.RUN_ENDED}
)
"""The kinds of event that bear on a status."""
NO_CONTENT_CHECK = "No check of the content was declared or has run for this slot."
Report = TypeVar("Report", ArrivalReport, LoadReport, CheckResult)


class Status(StrEnum):
    """Worst first."""

    MISSING = "missing"
    FAILED = "failed"
    BREACHED = "breached"
    UNCHECKED = "unchecked"
    DELAYED = "delayed"
    UNLOADED = "unloaded"
    PENDING = "pending"
    WARNING = "warning"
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
    Status.UNLOADED: "At Risk: Correction Not Loaded",
    Status.PENDING: "Pending",
    Status.WARNING: "Healthy (Warning)",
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
    BROKEN = "broken"
    """Its file imports, but a loader could not make this feed's DAG."""
    GONE = "gone"


class Shortfall(StrEnum):
    """What is still undone behind a Healthy control: one that a person marked, or whose run failed after it."""

    NOT_LOADED = "not loaded"
    RUN_STOPPED = "run stopped"
    NOT_CHECKED = "not checked"
    RUN_FAILED = "run failed"
    NOT_CORRECTED = "correction not loaded"
    NOT_WATCHED = "not watched"

    @property
    def sentence(self) -> str:
        return {
            Shortfall.NOT_LOADED: "This slot's data has not been loaded.",
            Shortfall.RUN_STOPPED: "The run stopped at this check, so the tasks after it have not run.",
            Shortfall.NOT_CHECKED: "Nothing has shown that this slot's data got through.",
            Shortfall.RUN_FAILED: "This slot's data may not have been loaded.",
            Shortfall.NOT_CORRECTED: "This slot's correction has not been loaded.",
            Shortfall.NOT_WATCHED: "A correction to this slot would go unnoticed.",
        }[self]


class TaskRef(Record):
    dag_id: str
    run_id: str
    task_id: str
    try_number: int | None = None
    map_index: int | None = None


class RunEnd(Record):
    """The details of a ``run.ended`` event."""

    failed_task: TaskRef | None = None
    """The task whose failure kept a check from reporting."""
    failed_after_landing: TaskRef | None = None
    """The task whose failure stopped the work on a delivery that had passed."""
    deleted: bool = False


class Note(Record):
    """A person's reason for an action."""

    actor: str
    reason: str
    at: datetime

    @classmethod
    def of(cls, event: Event) -> "Note":
        return cls(actor=event.actor or "", reason=event.message, at=event.at)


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
    shortfall: Shortfall | None = None
    waits_until: datetime | None = None
    """While a load is waited for: when the wait ends."""
    added_at: datetime | None = None
    """When the feed gained this control, if that was after the slot had begun and no task has checked it."""
    results: tuple[CheckResult, ...] = ()
    """The latest result for each stage and mapped task."""

    @property
    def label(self) -> str:
        label = self.status.label(self.control)
        return f"{label.removesuffix(')')}, {self.shortfall})" if self.shortfall else label

    @property
    def rank(self) -> tuple[int, bool]:
        """The least for the worst."""
        return self.status.rank, self.shortfall is None

    @property
    def is_unsettled(self) -> bool:
        """At Risk, or Healthy with something still undone."""
        return self.status.at_risk or self.shortfall is not None

    @property
    def checks(self) -> list[NamedCheck]:
        """Those of the content control, worst first."""
        checks = (check for result in self.results for check in result.checks)
        return sorted(checks, key=lambda check: Status(check.outcome).rank)

    @property
    def has_correction(self) -> bool:
        """One that has not been loaded."""
        return self.status is Status.UNLOADED or self.shortfall is Shortfall.NOT_CORRECTED

    @property
    def version(self) -> str:
        """Changes when a check finds anything else, or another correction comes."""
        return stable_id(*([self.cause] if self.has_correction else (one.model_dump_json() for one in self.results)))


class SlotStatus(Record):
    slot: Slot
    controls: dict[Control, ControlStatus]
    """All six, in order."""
    arrived_at: datetime | None = None
    on_time: bool | None = None
    """For on-time figures: a recovered breach still counts. ``None`` until it is known."""
    usual_by: datetime | None = None
    """While the delivery is looked for: the time by which the feed's punctual ones are usually here."""
    running_late: bool = False
    """That time has passed, and the due time has not."""
    rows: dict[str, int] = {}  # noqa: RUF012
    """The latest count at each stage."""
    quarantined: int = 0
    """At all stages together."""
    landing: RowCounts | None = None
    corrections: int = 0
    """The deliveries that came after one had passed, whether or not they were loaded."""
    backfill: bool = False
    """Whether the latest task to report belonged to a backfill."""
    awaited_run: str | None = None
    """The run that is still expected to report, or to get past a task that failed."""
    changes_at: datetime | None = None
    """When the clock alone may next change a status."""
    summarised: tuple[Control, ...] = ()
    """The controls whose events are past the retention. Each stands as it is until a task reports on it again."""

    @field_validator("controls")
    @classmethod
    def _add_content(cls, controls: dict[Control, ControlStatus]) -> dict[Control, ControlStatus]:
        """A status that was stored before there was such a control says nothing of it."""
        if Control.CONTENT in controls:
            return controls
        content = ControlStatus(control=Control.CONTENT, status=Status.NOT_APPLICABLE, cause=NO_CONTENT_CHECK)
        return {control: controls.get(control, content) for control in Control}

    @model_validator(mode="before")
    @classmethod
    def _count_landing(cls, given: Any) -> Any:
        """A status that was stored without these counts has their parts."""
        if not isinstance(given, dict) or "landing" in given or LANDING not in given.get("rows", {}):
            return given
        structure = ControlStatus.model_validate(given["controls"][Control.STRUCTURE])
        split = sum(result.quarantined or 0 for result in structure.results)
        passed, quarantined = given["rows"][LANDING], min(given.get("quarantined", 0), split)
        return given | {"landing": RowCounts.of(passed, quarantined)}

    @property
    def worst_control(self) -> ControlStatus:
        return min(self.controls.values(), key=lambda control: control.rank)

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


@dataclass(frozen=True)
class Reported(Generic[Report]):
    event: Event
    report: Report

    @property
    def task(self) -> TaskRef | None:
        return TaskRef.model_validate(self.event, from_attributes=True) if self.event.task_id else None


@dataclass
class SlotEvents:
    polls: list[Reported[ArrivalReport]] = field(default_factory=list)
    loads: list[Reported[LoadReport]] = field(default_factory=list)
    checks: list[Reported[CheckResult]] = field(default_factory=list)
    task_checks: list[Reported[CheckResult]] = field(default_factory=list)
    """Those of ``as_check``. They say nothing of the delivery or of the load, and hold up no other control."""
    adoption: Note | None = None
    """When a person last made this slot the new normal."""
    notes: dict[Control, Note] = field(default_factory=dict)
    """The latest recovery or acceptance of each control."""
    marks: dict[Control, Note] = field(default_factory=dict)
    """The latest recovery alone. Accepting a change excuses no failure: only a check can show that it helped."""
    last_report: Event | None = None
    ending: Event | None = None
    """The end of the run that last reported, or of any if none has, unless a rerun was asked for since."""
    rerun: bool = False
    """Whether a person asked for a rerun, which has neither reported nor ended."""
    held: Event | None = None
    """What its run waits for, while other feeds hold it up."""
    was_held: bool = False
    failed_after_landing: TaskRef | None = None
    """It stands until a run ends without such a failure, or a later stage is checked."""
    corrections: SlotCorrections = field(default_factory=SlotCorrections)
    failed_before: set[tuple[Control, str]] = field(default_factory=set)
    """The controls, with their stages, that failed on a delivery which has since been replaced."""

    @property
    def failed_task(self) -> TaskRef | None:
        return RunEnd.model_validate(self.ending.details).failed_task if self.ending else None

    @property
    def landing_run(self) -> str | None:
        """The latest run that checked the delivery. A resubmission, from another DAG, is not one."""
        landings = [check.event for check in self.checks if check.report.control is Control.STRUCTURE]
        return next((event.run_id for event in reversed(landings) if event.dag_id == landings[0].dag_id), None)

    @classmethod
    def of(cls, events: Iterable[Event]) -> "SlotEvents":
        slot_events = cls()
        for event in sorted(events, key=lambda event: event.at):
            slot_events._add(event)
        return slot_events

    def _add(self, event: Event) -> None:
        if event.kind is EventKind.FILES_CHECKED and event.details["passed"]:
            self._forget_replaced(event)
        self.corrections.add(event)
        if event.kind in REPORT_KINDS:
            if event.kind is EventKind.ARRIVAL_LOOKED:
                self.polls.append(Reported(event, ArrivalReport.model_validate(event.details)))
            elif event.details.get("task_check"):
                self.task_checks.append(Reported(event, CheckResult.model_validate(event.details)))
                # A callback reports once its task has ended, and so perhaps after its run has.
                if self.ending and self.ending.run_id == event.run_id:
                    return
            else:
                self.checks.append(Reported(event, CheckResult.model_validate(event.details)))
                if self.checks[-1].report.stage != LANDING:
                    self.failed_after_landing = None
            self.last_report, self.ending, self.rerun = event, None, False
        elif event.kind is EventKind.LOAD_AWAITED:
            self.loads.append(Reported(event, LoadReport.model_validate(event.details)))
            self.last_report, self.ending = event, None
        elif event.kind in _WAIT_KINDS:
            self.held = event if event.kind is EventKind.DEPENDENCY_HELD else None
            if self.held:
                self.ending, self.was_held = None, True
        elif event.kind is EventKind.RUN_ENDED:
            self._add_ending(event)
        elif event.kind in ACTION_KINDS:
            self._add_action(event)
        elif event.kind is EventKind.CORRECTION_RERUN:
            self.ending, self.rerun = None, True

    def _forget_replaced(self, landed: Event) -> None:
        """What later tasks found of the delivery that was loaded before says nothing of its correction."""
        if (before := self.corrections.loaded) and before.details["content"] != landed.details["content"]:
            failed = (check.report for check in self.checks if check.report.outcome is Outcome.FAILED)
            self.failed_before |= {(result.control, result.stage) for result in failed}
            self.checks = [c for c in self.checks if c.event.task_id == landed.task_id or c.event.at < before.at]
            self.task_checks = [check for check in self.task_checks if check.event.at < before.at]
            self.loads = []

    def _add_ending(self, event: Event) -> None:
        if self.last_report is None or event.run_id == self.last_report.run_id:
            self.ending, self.rerun = event, False
        end = RunEnd.model_validate(event.details)
        if event.run_id == self.landing_run and not end.deleted:
            self.failed_after_landing = end.failed_after_landing

    def _add_action(self, event: Event) -> None:
        control = event.control or Control.SCHEMA
        if event.kind is not EventKind.CHECK_REQUESTED:
            self.notes[control] = Note.of(event)
        if event.kind is EventKind.NORMAL_ADOPTED:
            self.adoption = Note.of(event)
        if event.kind is EventKind.MARKED_RECOVERED:
            self.marks[control] = Note.of(event)
        if event.kind is EventKind.CHECK_REQUESTED or event.details.get("cleared_tasks"):
            self.ending, self.rerun = None, True


def by_task(reports: Iterable[Reported[Report]]) -> list[list[Reported[Report]]]:
    """The reports of each task, or of each mapped instance that its latest run had."""
    groups: dict[tuple[str | None, int | None], list[Reported[Report]]] = {}
    latest_run: dict[str | None, str | None] = {}
    for reported in reports:
        groups.setdefault((reported.event.task_id, reported.event.map_index), []).append(reported)
        latest_run[reported.event.task_id] = reported.event.run_id
    return [group for (task_id, _), group in groups.items() if group[-1].event.run_id == latest_run[task_id]]


_EXPLANATIONS = {
    DagState.PAUSED: ("its DAG is paused", "Unpause the DAG, or reset its breaker, and run this slot."),
    DagState.IMPORT_ERROR: ("its DAG's file has an import error", "Fix the import error, then run this slot."),
    DagState.BROKEN: ("its declaration is broken", "Fix the declaration, then run this slot."),
    DagState.GONE: ("its DAG no longer exists", "Restore the DAG, or use Mark as Recovered."),
    DagState.RUNNABLE: (
        "no run has reached the task for this slot",
        "Check that the scheduler is up and that earlier runs or tasks are not holding this one back.",
    ),
}


def explain_silence(dag_state: DagState) -> tuple[str, str]:
    """The reason, as a clause, and the next step."""
    return _EXPLANATIONS[dag_state]
