"""A slot's status: a pure function of its declaration, its events and the clock."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from airflow_provider_healthcheck.corrections.status import with_corrections
from airflow_provider_healthcheck.events.model import Event
from airflow_provider_healthcheck.events.results import (
    ArrivalState,
    CheckResult,
    Control,
    LoadReport,
    Outcome,
    RowCounts,
    TaskCheck,
)
from airflow_provider_healthcheck.feeds.declarations.arrival import Arrival
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.status.arrival import ArrivalCase
from airflow_provider_healthcheck.feeds.status.model import (
    NO_CONTENT_CHECK,
    ControlStatus,
    DagState,
    Reported,
    Shortfall,
    SlotEvents,
    SlotStatus,
    Status,
    by_task,
    explain_silence,
)
from airflow_provider_healthcheck.feeds.status.next_steps import READ_THE_LOG, WHILE_HELD, Adviser, is_only_unusual
from airflow_provider_healthcheck.names import LANDING

# A run that has said nothing for this long is stuck, whatever Airflow thinks of it.
LONGEST_QUIET_RUN = timedelta(days=1)
AFTER_FAILED_RUN = f"{Shortfall.RUN_FAILED.sentence} {READ_THE_LOG}"
_NOT_JUDGED = "The learned checks did not judge this slot. They need a delivery that has rows and passes its checks."


class StageControl(NamedTuple):
    """One control on one stage, or on one pair of stages."""

    control: Control
    stage: str = LANDING
    source_stage: str | None = None

    @classmethod
    def of(cls, result: CheckResult) -> "StageControl":
        return cls(result.control, result.stage, result.source_stage)


class Addition(NamedTuple):
    """A part that the feed gained after a slot had begun."""

    part: StageControl
    at: datetime


def declared_parts(feed: Feed | None) -> list[StageControl]:
    if feed is None:
        return []
    parts = [StageControl(Control.STRUCTURE), *([StageControl(Control.SCHEMA)] if feed.schema else [])]
    parts += [StageControl(Control.CONTENT, check.stage) for check in feed.checks]
    parts += [StageControl(Control.COMPLETENESS, rule.stage) for rule in feed.completeness]
    parts += [StageControl(Control.RECONCILIATION, rule.target, rule.source) for rule in feed.reconciliation]
    return list(dict.fromkeys(parts))


def all_parts(feed: Feed, task_checks: Sequence[TaskCheck]) -> list[StageControl]:
    """With the arrival, the learned checks and other tasks' checks, which are each judged in a way of their own."""
    parts = [StageControl(Control.ARRIVAL)] if feed.arrival else []
    parts += [StageControl(Control.CONTENT)] if feed.learning else []
    return [*parts, *declared_parts(feed), *(StageControl(Control.CONTENT, check.stage) for check in task_checks)]


def judge_reported(feed: Feed | None, slot_events: SlotEvents) -> dict[StageControl, list[ControlStatus]]:
    """For each part that has results, the status that each of its tasks gives it."""
    reports: dict[StageControl, list[Reported[CheckResult]]] = {}
    for reported in slot_events.checks:
        reports.setdefault(StageControl.of(reported.report), []).append(reported)
    adviser = Adviser(feed, landed=StageControl(Control.STRUCTURE) in reports)
    judged = {
        part: [
            _judge(one, slot_events, adviser)
            for one in by_task(reported)
            if not (_has_come_since(one[-1], slot_events) or _is_left_over(one[-1], slot_events))
        ]
        for part, reported in reports.items()
    }
    return {part: statuses for part, statuses in judged.items() if statuses}


def _has_come_since(check: Reported[CheckResult], slot_events: SlotEvents) -> bool:
    """A sensor fails the count of files, but reads none and so never passes it. Its next arrival takes that back."""
    return [finding.code for finding in check.report.findings] == ["FILE_COUNT"] and any(
        poll.report.state is ArrivalState.ARRIVED
        and poll.event.at > check.event.at
        and (poll.event.task_id, poll.event.map_index) == (check.event.task_id, check.event.map_index)
        for poll in slot_events.polls
    )


def _is_left_over(check: Reported[CheckResult], slot_events: SlotEvents) -> bool:
    """It passed, but its task has since read the files again, and found them too broken to make this check."""
    then = check.event
    return (check.report.stage, check.report.outcome) == (LANDING, Outcome.PASSED) and any(
        later.report.outcome is Outcome.FAILED
        and later.report.control in (Control.STRUCTURE, Control.SCHEMA)
        and later.report.stage == LANDING
        and later.event.at > then.at
        and (later.event.task_id, later.event.map_index) == (then.task_id, then.map_index)
        and (later.event.run_id, later.event.try_number) != (then.run_id, then.try_number)
        for later in slot_events.checks
    )


def _judge(history: Sequence[Reported[CheckResult]], slot_events: SlotEvents, adviser: Adviser) -> ControlStatus:
    latest = history[-1]
    result = latest.report
    note, mark = slot_events.notes.get(result.control), slot_events.marks.get(result.control)
    adoption = slot_events.adoption
    status, cause, next_step, shortfall = Status(result.outcome), _cause(result), adviser.after(result), None
    if status is Status.ACCEPTABLE_DRIFT and note and note.at >= latest.event.at:
        next_step = ""
    elif (
        status is Status.WARNING and adoption and adoption.at >= latest.event.at and is_only_unusual(result)
    ) or result.waived:
        status, next_step = Status.RECOVERED, ""
    elif status.at_risk and mark and mark.at >= latest.event.at:
        status, next_step = Status.RECOVERED, ""
        if not result.advisory and not _was_loaded_anyway(latest, slot_events):
            next_step, shortfall = adviser.after_mark(result), adviser.shortfall(result)
    elif (
        status.healthy
        and status is not Status.WARNING
        and (
            any(earlier.report.outcome is Outcome.FAILED for earlier in history)
            or (result.control, result.stage) in slot_events.failed_before
        )
    ):
        status, cause = Status.RECOVERED, "It failed, then passed when it was checked again."
    return ControlStatus(
        control=result.control,
        status=status,
        cause=cause,
        next_step=next_step,
        expected=result.expected,
        found=result.found,
        findings=result.findings,
        diagnosis=result.diagnosis,
        connection=latest.event.connection,
        task=latest.task,
        note=note if status.healthy and status is not Status.WARNING else None,
        shortfall=shortfall,
        results=(result,),
    )


def _cause(result: CheckResult) -> str:
    if result.outcome is Outcome.PASSED:
        return ""
    others = len(result.findings) - 1
    return result.findings[0].message + (f" ({others} more)" if others else "") if result.findings else result.found


def _was_loaded_anyway(failure: Reported[CheckResult], slot_events: SlotEvents) -> bool:
    """As when a person sets the failed task to success."""
    later = (check.report for check in slot_events.checks if check.event.at > failure.event.at)
    return failure.report.stage == LANDING and any(result.stage != LANDING and result.rows for result in later)


def combine(statuses: Sequence[ControlStatus]) -> ControlStatus:
    """The worst of a control's parts, with the findings and results of all."""
    if len(statuses) == 1:
        return statuses[0]
    ranked = sorted(statuses, key=lambda part: part.rank)
    findings = tuple(finding for part in ranked for finding in part.findings)
    results = tuple(result for part in statuses for result in part.results)
    # A resubmission counts the rows of a split again.
    splits = [r for r in results if r.control is Control.STRUCTURE and r.quarantined is not None]
    found = splits[-1].found if splits and ranked[0].status.healthy else ranked[0].found
    return ranked[0].model_copy(update={"findings": findings, "results": results, "found": found})


def slot_status(
    feed: Feed | None,
    slot: Slot,
    events: Iterable[Event],
    now: datetime,
    dag_state: DagState = DagState.RUNNABLE,
    task_checks: Sequence[TaskCheck] = (),
    additions: Sequence[Addition] = (),
) -> SlotStatus:
    """``feed`` is ``None`` for checks that stand alone: only the controls that reported then apply."""
    if feed is not None and not feed.active:
        return not_applicable(slot, "The feed is switched off.")
    return _SlotCase(feed, slot, SlotEvents.of(events), now, dag_state, task_checks, additions).judge()


def not_applicable(slot: Slot, reason: str) -> SlotStatus:
    return SlotStatus(slot=slot, controls={control: _off(control, reason) for control in Control})


def _off(control: Control, reason: str) -> ControlStatus:
    return ControlStatus(control=control, status=Status.NOT_APPLICABLE, cause=reason)


@dataclass
class _SlotCase:
    feed: Feed | None
    slot: Slot
    slot_events: SlotEvents
    now: datetime
    dag_state: DagState
    task_checks: Sequence[TaskCheck]
    additions: Sequence[Addition]

    def judge(self) -> SlotStatus:
        expected = [*declared_parts(self.feed), *self.loads]
        parts = self.reported | {p: [self._unreported(p)] for p in expected if p not in self.reported}
        controls = {Control.ARRIVAL: self._arrival(parts)}
        for part, status in self._task_checks():
            parts[part] = [*parts.get(part, ()), status]
        for control in list(Control)[1:]:
            statuses = [status for part, group in parts.items() if part.control is control for status in group]
            controls[control] = combine(statuses) if statuses else self._undeclared(control)
        last = self.slot_events.last_report
        checks = [*chain(*parts.values()), *(controls[control] for control in list(Control)[1:])]
        pending = any(status.status is Status.PENDING for status in checks)
        awaiting = pending and self.delivered and not self.blocked
        awaited_run = last.run_id if last and (awaiting or any(case.is_looking for case in self.arrivals)) else None
        if failed := self._with_failed_run(controls.values()):
            controls[failed.control], awaited_run = failed, self.slot_events.landing_run
        arrival = controls[Control.ARRIVAL]
        if self.feed and self.feed.arrival:
            controls[Control.ARRIVAL] = with_corrections(arrival, self.slot, self.feed.arrival, self.slot_events)
        return SlotStatus(
            slot=self.slot,
            controls=controls,
            corrections=self.slot_events.corrections.count,
            arrived_at=self.arrived_at,
            on_time=self._on_time(arrival),
            rows=self._rows(),
            quarantined=self._quarantined(),
            landing=self._landing(),
            backfill=bool(last and last.details.get("origin", {}).get("backfill")),
            awaited_run=awaited_run,
            changes_at=self._changes_at(awaiting),
        )

    @cached_property
    def reported(self) -> dict[StageControl, list[ControlStatus]]:
        return judge_reported(self.feed, self.slot_events)

    @cached_property
    def loads(self) -> dict[StageControl, Reported[LoadReport]]:
        """For each part whose task has waited for a load, the latest count."""
        return {StageControl(*part): load for load in self.slot_events.loads for part in load.report.parts}

    @cached_property
    def arrivals(self) -> list[ArrivalCase]:
        """One for a feed; one for each mapped task of a sensor that stands alone; none if the control is off."""
        if self.feed is None:
            groups, arrival = by_task(self.slot_events.polls), Arrival()
        else:
            groups, arrival = [self.slot_events.polls] if self.feed.arrival else [], self.feed.arrival or Arrival()
        return [ArrivalCase(self.slot, arrival, polls, self.now, self.dag_state, self.slot_events) for polls in groups]

    @cached_property
    def arrived_at(self) -> datetime | None:
        times = [case.arrived_at for case in self.arrivals]
        return max(filter(None, times), default=None) if all(times) else None

    @cached_property
    def delivered(self) -> bool:
        """Whether the checks have anything to wait for but their own task."""
        return all(case.counted_arrival for case in self.arrivals) or bool(self.reported or self.loads)

    @cached_property
    def blocked(self) -> ControlStatus | None:
        statuses = (status for group in self.reported.values() for status in group)
        return next((status for status in statuses if status.status.at_risk and not status.results[0].advisory), None)

    @property
    def held(self) -> Event | None:
        """What keeps a delivery that has come from being checked."""
        return None if self.reported or self.slot_events.ending else self.slot_events.held

    @cached_property
    def checks_due_at(self) -> datetime:
        last = self.slot_events.last_report
        if last is None or self.dag_state is not DagState.RUNNABLE:
            return self.slot.missing_at
        if held := self.held:
            # The feeds that it waits for get as long past their due time as its own delivery does.
            last_due = datetime.fromisoformat(held.details.get("last_due") or self.slot.due.isoformat())
            return self.slot.missing_at + max(last_due - self.slot.due, timedelta())
        stages = self.feed.stages.values() if self.feed else ()
        longest_wait = max((stage.ready_within or timedelta() for stage in stages), default=timedelta())
        return max([last.at + longest_wait, *(load.report.until for load in self.loads.values())]) + LONGEST_QUIET_RUN

    def _arrival(self, parts: dict[StageControl, list[ControlStatus]]) -> ControlStatus:
        if not self.arrivals:
            return self._undeclared(Control.ARRIVAL)
        of_landing = (s for part, group in parts.items() if part.stage == LANDING for s in group)
        checks = [status for status in of_landing if status.status is not Status.NOT_APPLICABLE]
        return combine([case.judge(checks, checked=bool(self.reported)) for case in self.arrivals])

    def _task_checks(self) -> Iterator[tuple[StageControl, ControlStatus]]:
        """Each instance of each task that ``as_check`` made a check, and each such task that has more to report."""
        reports, adviser = self.slot_events.task_checks, Adviser(self.feed, landed=False)
        complete = set()
        for name in dict.fromkeys(reported.report.task_check for reported in reports):
            own = [reported for reported in reports if reported.report.task_check == name]
            # Once it is cleared, a mapped task may have fewer instances than it had.
            count = own[-1].report.instances or 1
            histories = [history for history in by_task(own) if (history[-1].event.map_index or 0) < count]
            complete |= {name} if len(histories) >= count else set()
            for history in histories:
                yield StageControl.of(history[-1].report), _judge(history, self.slot_events, adviser)
        for check in self.task_checks:
            if check.name not in complete:
                part = StageControl(Control.CONTENT, check.stage)
                yield part, self._unreported(part, check)

    def _with_failed_run(self, controls: Iterable[ControlStatus]) -> ControlStatus | None:
        """Where no control shows that the run failed after landing, the one that gives the slot its label does."""
        task, worst = self.slot_events.failed_after_landing, min(controls, key=lambda control: control.rank)
        if task is None or not worst.status.healthy or worst.shortfall:
            return None
        said = {
            "cause": f"The delivery landed, but its run then failed at the task {task.task_id}. {worst.cause}".strip(),
            "next_step": f"{AFTER_FAILED_RUN} {worst.next_step}".strip(),
        }
        return worst.model_copy(update=said | {"shortfall": Shortfall.RUN_FAILED, "task": task})

    def _unreported(self, part: StageControl, check: TaskCheck | None = None) -> ControlStatus:
        def pending(cause: str) -> ControlStatus:
            return ControlStatus(control=part.control, status=Status.PENDING, cause=cause)

        if not self.delivered:
            if any(case.standing_mark for case in self.arrivals):
                return _off(part.control, "Nothing was delivered, and a person marked the arrival as recovered.")
            if all(case.is_excused for case in self.arrivals):
                return _off(part.control, "Nothing was delivered, and the delivery is optional.")
            return pending("It is waiting for the delivery.")
        if self.blocked:
            return pending(f"It is waiting for the {self.blocked.control} control to pass.")
        stopped = next((s for group in self.reported.values() for s in group if s.shortfall), None)
        if stopped and not self.slot_events.rerun:
            return _off(part.control, f"The run stopped at the {stopped.control} control, which a person then marked.")
        if not self.slot_events.ending and self.now < self.checks_due_at:
            if self.held:
                return pending(self.held.message)
            if check:
                return pending(f"It is waiting for the task {check.task_id}.")
            return self._awaiting_load(part) or pending(f"It is waiting for its task to check {part.stage}.")
        return self._never_checked(part, check)

    def _awaiting_load(self, part: StageControl) -> ControlStatus | None:
        if (load := self.loads.get(part)) is None or self.now >= load.report.until:
            return None
        return ControlStatus(
            control=part.control,
            status=Status.PENDING,
            cause=f"It is waiting for the load. At {self.slot.describe(load.report.until)} it checks what is there.",
            found=f"At {self.slot.describe(load.event.at.replace(second=0))}, {load.report.found}",
            task=load.task,
            waits_until=load.report.until,
        )

    def _never_checked(self, part: StageControl, check: TaskCheck | None) -> ControlStatus:
        reason, next_step = explain_silence(self.dag_state)
        if failed := self.slot_events.failed_task or (self.slot_events.failed_after_landing if check else None):
            reason, next_step = f"the task {failed.task_id} failed", READ_THE_LOG
        elif self.slot_events.ending:
            reason = "the run ended without it"
            next_step = "See that the DAG has a task for this check and does not skip it, then run this slot."
        what = f"The check {check.name} was not made" if check else f"No task checked {part.stage}"
        cause = f"{what}, as {reason}."
        if self.held:
            cause, next_step = f"{what}, as its run is held up. {self.held.message}", WHILE_HELD
        status = ControlStatus(
            control=part.control, status=Status.UNCHECKED, cause=cause, next_step=next_step, task=failed
        )
        if mark := self.slot_events.marks.get(part.control):
            undone = Shortfall.NOT_CHECKED
            marked = {"status": Status.RECOVERED, "note": mark, "next_step": f"{undone.sentence} {next_step}"}
            return status.model_copy(update=marked | {"shortfall": undone})
        return status

    def _undeclared(self, control: Control) -> ControlStatus:
        if self.feed is None:
            return _off(control, "This check has no feed, so only its own control applies, and only when a run starts.")
        if added := next((one for one in self.additions if one.part.control is control), None):
            return self._added(added)
        if control is Control.CONTENT:
            return self._unlearned() if self.feed.learning else _off(control, NO_CONTENT_CHECK)
        return _off(control, f"The feed declared no {control} control for this slot.")

    def _added(self, added: Addition) -> ControlStatus:
        """A run that goes on may check it, or may keep to the tasks that it began with, so its silence is no fault."""
        control, last = added.part.control, self.slot_events.last_report
        is_going_on = not self.delivered or self.blocked or (last is not None and last.at > added.at)
        if control is not Control.ARRIVAL and is_going_on and (pending := self._if_pending(added.part)):
            return pending
        when = self.slot.describe(added.at.replace(second=0))
        cause = f"This check was added at {when}, after this slot had begun. It applies from the next slot."
        cause += "" if control is Control.ARRIVAL else " To have it made for this slot too, run the slot again."
        return ControlStatus(control=control, status=Status.NOT_APPLICABLE, cause=cause, added_at=added.at)

    def _if_pending(self, part: StageControl) -> ControlStatus | None:
        status = self._unreported(part)
        return status if status.status is Status.PENDING else None

    def _unlearned(self) -> ControlStatus:
        """The learned checks run as a delivery lands. They may have nothing to say, so their silence is no fault."""
        is_stopped = self.blocked is not None and self.blocked.results[0].stage == LANDING
        is_to_land = is_stopped or StageControl(Control.STRUCTURE) not in self.reported
        pending = self._if_pending(StageControl(Control.CONTENT)) if is_to_land else None
        return pending or _off(Control.CONTENT, _NOT_JUDGED)

    def _on_time(self, arrival: ControlStatus) -> bool | None:
        if self.arrived_at is not None:
            if self.arrived_at > self.slot.breached_at:
                return False
            # What came in time and failed may be a placeholder. It is the delivery that passes that counts.
            failed = self.blocked and self.blocked.status is Status.FAILED and self.blocked.results[0].stage == LANDING
            return None if failed and not self.slot_events.corrections.landed else True
        unknown = arrival.status in (Status.PENDING, Status.UNCHECKED, Status.NOT_APPLICABLE)
        return None if unknown or self.now < self.slot.breached_at else False

    def _counted(self, field: str) -> dict[str, int]:
        """The latest figure at each stage, added up over mapped tasks."""
        counts: dict[str, int] = {}
        for part, group in self.reported.items():
            figures: dict[int | None, int] = {}
            for status in group:
                if (figure := getattr(status.results[0], field)) is not None:
                    figures[status.task.map_index if status.task else None] = figure
            if figures:
                counts[part.stage] = sum(figures.values())
        return counts

    def _rows(self) -> dict[str, int]:
        results = [status.results[0] for group in self.reported.values() for status in group]
        sources = {r.source_stage: r.source_rows for r in results if r.source_stage and r.source_rows is not None}
        return sources | self._counted("rows")

    def _landing(self) -> RowCounts | None:
        if (passed := self._rows().get(LANDING)) is None:
            return None
        quarantined, read = (self._counted(field).get(LANDING, 0) for field in ("quarantined", "read"))
        return RowCounts.of(passed, quarantined, bad=max(read - passed - quarantined, 0))

    def _quarantined(self) -> int:
        counts = self._counted("quarantined")
        # A reconciliation from landing repeats the error view's count.
        repeats = {part.stage for part in self.reported if part.source_stage == LANDING}
        first_step = max((count for stage, count in counts.items() if stage in {LANDING, *repeats}), default=0)
        return first_step + sum(count for stage, count in counts.items() if stage not in {LANDING, *repeats})

    def _changes_at(self, awaiting: bool) -> datetime | None:
        times: list[datetime | None] = [self.checks_due_at] if awaiting else []
        times += [load.report.until for part, load in self.loads.items() if part not in self.reported]
        for case in self.arrivals:
            if case.counted_arrival is None:
                times += [self.slot.due + timedelta.resolution, self.slot.breached_at, self.slot.missing_at]
                times += [
                    case.settles_by,
                    case.gives_up_by if case.is_looking and case.polls[-1].report.excused else None,
                ]
        return min((time for time in times if time and time > self.now), default=None)
