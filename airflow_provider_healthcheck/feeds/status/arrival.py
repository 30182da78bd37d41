"""The status of a slot's arrival: a pure function of its polls and the clock."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from airflow_provider_healthcheck.errors.diagnosis import ErrorKind
from airflow_provider_healthcheck.events.results import ArrivalReport, ArrivalState, Control
from airflow_provider_healthcheck.feeds.declarations.arrival import Arrival
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.status.model import (
    ControlStatus,
    DagState,
    Note,
    Reported,
    Shortfall,
    SlotEvents,
    Status,
    TaskRef,
    explain_silence,
)
from airflow_provider_healthcheck.feeds.status.next_steps import READ_THE_LOG, WHILE_HELD
from airflow_provider_healthcheck.names import LANDING
from airflow_provider_healthcheck.units import format_duration

_WHILE_LOOKING = {
    Status.PENDING: "",
    Status.DELAYED: "Nothing yet: it is within its grace period and is still being looked for.",
    Status.BREACHED: "Ask the sender about it. It is still being looked for, and recovers by itself when it lands.",
    Status.MISSING: "Ask the sender to deliver it. It is still being looked for, and recovers by itself when it lands.",
}
_LAST_REPORT_WITHIN = timedelta(hours=1)
"""The worker that confirms the end of a wait may have to queue."""


def _is_another(earlier: Reported[ArrivalReport], later: Reported[ArrivalReport]) -> bool:
    """The same rows are timed afresh at each poll, so only a change shows that a table was written again."""
    one, other = earlier.report, later.report
    is_newer = other.arrived_at is not None and other.arrived_at > earlier.event.at
    if one.files or other.files:
        return (one.files, one.size) != (other.files, other.size) or is_newer
    return None not in (one.rows, other.rows) and (one.rows != other.rows or (is_newer and other.dated))


@dataclass(frozen=True)
class ArrivalCase:
    slot: Slot
    arrival: Arrival
    polls: list[Reported[ArrivalReport]]
    now: datetime
    dag_state: DagState
    slot_events: SlotEvents

    @property
    def is_looking(self) -> bool:
        return bool(self.polls) and self.polls[-1].report.state is ArrivalState.WAITING and not self.slot_events.ending

    @cached_property
    def _arrivals(self) -> list[Reported[ArrivalReport]]:
        """The first sighting of each delivery, up to the first that passed. One that was replaced does not count."""
        seen = [poll for poll in self.polls if poll.report.state is ArrivalState.ARRIVED]
        checks = [c for c in self.slot_events.checks if c.report.stage == LANDING and not c.report.advisory]
        deliveries = seen[:1]
        for poll in seen[1:] if checks else ():
            latest = {check.report.control: check.report for check in checks if check.event.at < poll.event.at}
            if latest and all(result.waived or not Status(result.outcome).at_risk for result in latest.values()):
                break
            if _is_another(deliveries[-1], poll):
                deliveries.append(poll)
        return deliveries

    @property
    def counted_arrival(self) -> Reported[ArrivalReport] | None:
        return self._arrivals[-1] if self._arrivals else None

    @property
    def arrived_at(self) -> datetime | None:
        """A sender can keep a file's old time, but it came no earlier than the one that it replaced was seen."""
        if (poll := self.counted_arrival) is None or poll.report.untimed:
            return None
        return max([poll.report.arrived_at or poll.event.at, *(earlier.event.at for earlier in self._arrivals[-2:-1])])

    @property
    def is_excused(self) -> bool:
        """Whether the wait for an optional delivery ran its course, and saw no part of one."""
        return any(poll.report.excused and poll.report.state is ArrivalState.GAVE_UP for poll in self.polls[-1:])

    @property
    def gives_up_by(self) -> datetime:
        return self.slot.give_up_at + 2 * self.arrival.poll_every + _LAST_REPORT_WITHIN

    @property
    def settles_by(self) -> datetime | None:
        """While files that came in time are only settling, the slot is not yet late."""
        if not self.polls or ((latest := self.polls[-1].report).arrived_at is None and not latest.untimed):
            return None
        if latest.arrived_at and latest.arrived_at > self.slot.breached_at and not self.arrival.optional:
            return None
        return self.polls[-1].event.at + self.arrival.settle + 2 * self.arrival.poll_every

    @property
    def standing_mark(self) -> Note | None:
        """A person's mark, unless the wait has come to grief since."""
        mark, ending = self.slot_events.marks.get(Control.ARRIVAL), self.slot_events.ending
        if mark is None or self.counted_arrival:
            return mark
        setbacks = [poll.event for poll in self.polls[-1:] if poll.report.state is not ArrivalState.WAITING]
        return None if any(event.at > mark.at for event in setbacks or filter(None, [ending])) else mark

    def judge(self, checks: Sequence[ControlStatus], *, checked: bool) -> ControlStatus:
        """``checks`` are those of the delivery itself."""
        status, mark = self._judge_unmarked(checks, checked), self.standing_mark
        if mark is None or status.status in (Status.ON_TIME, Status.NOT_APPLICABLE):
            return status
        marked = {"status": Status.RECOVERED, "next_step": "", "note": mark}
        if self.arrived_at is None and not checked:
            step = "It is still being looked for." if self.is_looking else status.next_step
            marked |= {
                "shortfall": Shortfall.NOT_LOADED,
                "next_step": f"{Shortfall.NOT_LOADED.sentence} {step}".strip(),
            }
        return status.model_copy(update=marked)

    def _judge_unmarked(self, checks: Sequence[ControlStatus], checked: bool) -> ControlStatus:
        if self.arrived_at is not None:
            return self._judge_arrived(self.arrived_at, checks)
        if untimed := self.counted_arrival:
            return self._status(Status.NOT_APPLICABLE, cause=untimed.report.cause, found="It has rows")
        if not self.polls:
            return self._judge_silence(checked)
        latest = self.polls[-1].report
        if latest.excused:
            return self._judge_optional(latest)
        if latest.state is ArrivalState.UNCHECKED:
            return self._judge_blind(latest)
        if latest.state is ArrivalState.GAVE_UP:
            next_step = "Ask the sender to deliver it, then use Check again: it is no longer being looked for."
            return self._status(Status.MISSING, cause=latest.cause, next_step=next_step)
        is_settling = self.settles_by and self.now < self.settles_by
        status = Status.PENDING if is_settling else self._by_the_clock()
        next_step = _WHILE_LOOKING[status]
        if self.slot_events.ending:
            next_step = "Its run ended, so it is no longer being looked for. Use Check again."
        elif status.at_risk and self.dag_state is not DagState.RUNNABLE:
            reason, next_step = explain_silence(self.dag_state)
            return self._status(status, cause=f"{latest.cause} It cannot go on, as {reason}.", next_step=next_step)
        return self._status(status, cause=latest.cause, next_step=next_step)

    def _judge_optional(self, poll: ArrivalReport) -> ControlStatus:
        if poll.state is ArrivalState.GAVE_UP:
            cause = f"Nothing was delivered, and the delivery is optional. {poll.cause}"
            return self._status(Status.NOT_APPLICABLE, cause=cause, found="Nothing")
        if self.is_looking and self.now < self.gives_up_by:
            until = self.slot.describe(self.slot.give_up_at)
            return self._status(Status.PENDING, cause=f"It is optional, and is looked for until {until}. {poll.cause}")
        cause = "It is optional, but the wait stopped early, so a delivery may have gone unseen."
        return self._status(Status.UNCHECKED, cause=cause, next_step="Use Check again.")

    def _by_the_clock(self) -> Status:
        if self.now <= self.slot.due:
            return Status.PENDING
        if self.arrival.optional and not self.polls:
            return Status.PENDING if self.now < self.slot.missing_at else Status.UNCHECKED
        if self.now >= self.slot.missing_at:
            return Status.MISSING
        return Status.BREACHED if self.now >= self.slot.breached_at else Status.DELAYED

    def _judge_arrived(self, at: datetime, checks: Sequence[ControlStatus]) -> ControlStatus:
        late = format_duration(timedelta(seconds=max(1, round((at - self.slot.due).total_seconds()))))
        found = f"Arrived {self.slot.describe(at)}" + (f", {late} late" if at > self.slot.due else "")
        if len(self._arrivals) > 1:
            found += ", in place of an earlier delivery"
        if at <= self.slot.breached_at:
            return self._status(Status.ON_TIME, found=found + (", within grace" if at > self.slot.due else ""))
        if self.slot_events.corrections.count:
            # The checks are now those of a correction, which has no bearing on the delivery that was late.
            return self._status(Status.RECOVERED, found=found, cause=f"It came {late} late.")
        if all(check.status.healthy for check in checks):
            held = all(check.results and Status(check.results[0].outcome).healthy for check in checks)
            how = " and passed its checks" if held else ", and a person excused a check that it did not pass"
            return self._status(Status.RECOVERED, found=found, cause=f"It came {late} late{how}.")
        if self.arrival.optional and not any(check.status.at_risk for check in checks):
            return self._status(Status.PENDING, found=found, cause=f"It came {late} late, and is being checked.")
        cause = f"It came {late} late and has not passed its checks."
        return self._status(Status.BREACHED, found=found, cause=cause, next_step="It recovers when its checks pass.")

    def _judge_silence(self, checked: bool) -> ControlStatus:
        status, failed = self._by_the_clock(), self.slot_events.failed_task
        if self.slot_events.was_held and not (checked or failed):
            return self._judge_held()
        if failed and not checked:
            cause = f"The task {failed.task_id} failed before the source was polled."
            blind = self._status(Status.UNCHECKED, cause=cause, next_step=READ_THE_LOG, found="Could not look")
            return blind.model_copy(update={"task": failed})
        if status is Status.PENDING:
            return self._status(
                status,
                cause="It is optional." if self.now > self.slot.due else "It is not due yet.",
                found="Nobody has looked yet",
            )
        if checked:
            cause = "The delivery was checked, but no task looked at when it arrived."
            next_step = "Add land or an ArrivalSensor to the DAG, or switch the arrival control off."
            return self._status(Status.UNCHECKED, cause=cause, next_step=next_step, found="Nobody looked")
        reason, next_step = explain_silence(self.dag_state)
        if self.slot_events.ending:
            reason, next_step = "its run ended first", "Find out why the task did not run, and run this slot."
        elif self.slot_events.rerun and self.dag_state is DagState.RUNNABLE:
            reason, next_step = "its rerun has not yet reached the task", "Wait for the tasks that are running again."
        cause = f"No task looked for it, as {reason}. It may well have been delivered."
        return self._status(status, cause=cause, next_step=next_step, found="Nobody looked")

    def _judge_held(self) -> ControlStatus:
        """The delivery may be lying there, so it is neither late nor missing until a task has looked."""
        held, ending = self.slot_events.held, self.slot_events.ending
        status = Status.UNCHECKED if ending or self.now >= self.slot.breached_at else Status.PENDING
        if held and not ending:
            found = "Its run is held up, so nobody looked"
            waiting = self._status(status, cause=held.message, next_step=WHILE_HELD, found=found)
            return waiting.model_copy(update={"task": TaskRef.model_validate(held, from_attributes=True)})
        cause = "Its run was held up by other feeds, and no task has looked since. It may well have been delivered."
        step = "Run this slot." if ending else "Wait for its run to go on."
        return self._status(status, cause=cause, next_step=step, found="Nobody looked")

    def _judge_blind(self, poll: ArrivalReport) -> ControlStatus:
        passing = poll.diagnosis is not None and poll.diagnosis.kind is ErrorKind.TRANSIENT
        return self._status(
            Status.PENDING if passing and self.now <= self.slot.due else Status.UNCHECKED,
            cause=poll.cause or f"Could not look at {poll.source}.",
            next_step=(poll.diagnosis and poll.diagnosis.advice) or READ_THE_LOG,
            found="Could not look",
            diagnosis=poll.diagnosis,
            connection=self.polls[-1].event.connection,
        )

    def _status(self, status: Status, *, found: str = "Nothing complete yet", **fields: Any) -> ControlStatus:
        poll = self.counted_arrival or (self.polls[-1] if self.polls else None)
        source = f"{poll.report.source} by" if poll and poll.report.source else "By"
        grace = self.slot.breached_at - self.slot.due
        expected = f"{source} {self.slot.describe(self.slot.due)}"
        return ControlStatus(
            control=Control.ARRIVAL,
            status=status,
            expected=expected + (f", with {format_duration(grace)} of grace" if grace else ""),
            found=found,
            task=poll.task if poll else None,
            **fields,
        )
