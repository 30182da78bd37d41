"""The status of the arrival control."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from airflow_provider_healthcheck.core.checks import ArrivalReport, ArrivalState, Control
from airflow_provider_healthcheck.core.declarations.arrival import Arrival
from airflow_provider_healthcheck.core.declarations.units import format_duration
from airflow_provider_healthcheck.core.errors.diagnosis import ErrorKind
from airflow_provider_healthcheck.core.status.model import ControlStatus, DagState, Status
from airflow_provider_healthcheck.core.status.silence import explain_silence
from airflow_provider_healthcheck.core.status.story import Reported
from airflow_provider_healthcheck.core.timing.slots import Slot

_WHILE_LOOKING = {
    Status.PENDING: "",
    Status.DELAYED: "Nothing yet: it is within its grace period and is still being looked for.",
    Status.BREACHED: "Ask the sender about it. It is still being looked for, and recovers by itself when it lands.",
    Status.MISSING: "Ask the sender to deliver it. It is still being looked for, and recovers by itself when it lands.",
}


@dataclass(frozen=True)
class ArrivalCase:
    slot: Slot
    arrival: Arrival
    looks: list[Reported[ArrivalReport]]
    now: datetime
    dag_state: DagState
    run_ended: bool

    @property
    def is_looking(self) -> bool:
        return bool(self.looks) and self.looks[-1].report.state is ArrivalState.WAITING and not self.run_ended

    @property
    def first_arrival(self) -> Reported[ArrivalReport] | None:
        return next((look for look in self.looks if look.report.state is ArrivalState.ARRIVED), None)

    @property
    def arrived_at(self) -> datetime | None:
        first = self.first_arrival
        return (first.report.arrived_at or first.event.at) if first else None

    @property
    def settles_by(self) -> datetime | None:
        """While files that came in time are only settling, the slot is not yet late."""
        if not self.looks or (landed := self.looks[-1].report.arrived_at) is None or landed > self.slot.breached_at:
            return None
        return self.looks[-1].event.at + self.arrival.settle + 2 * self.arrival.poll_every

    def judge(self, *, checks_passed: bool, checked: bool) -> ControlStatus:
        if self.arrived_at is not None:
            return self._judge_arrived(self.arrived_at, checks_passed)
        if not self.looks:
            return self._judge_silence(checked)
        latest = self.looks[-1].report
        if latest.state is ArrivalState.UNCHECKED:
            return self._judge_blind(latest)
        if latest.state is ArrivalState.GAVE_UP:
            next_step = "Ask the sender to deliver it, then use Check again: it is no longer being looked for."
            return self._status(Status.MISSING, cause=latest.cause, next_step=next_step)
        status = Status.PENDING if self.settles_by and self.now < self.settles_by else self._by_the_clock()
        next_step = _WHILE_LOOKING[status]
        if self.run_ended:
            next_step = "Its run ended, so it is no longer being looked for. Use Check again."
        elif status.at_risk and self.dag_state is not DagState.RUNNABLE:
            reason, next_step = explain_silence(self.dag_state)
            return self._status(status, cause=f"{latest.cause} It cannot go on, as {reason}.", next_step=next_step)
        return self._status(status, cause=latest.cause, next_step=next_step)

    def _by_the_clock(self) -> Status:
        if self.now <= self.slot.due:
            return Status.PENDING
        if self.now >= self.slot.missing_at:
            return Status.MISSING
        return Status.BREACHED if self.now >= self.slot.breached_at else Status.DELAYED

    def _judge_arrived(self, at: datetime, checks_passed: bool) -> ControlStatus:
        late = format_duration(timedelta(seconds=max(1, round((at - self.slot.due).total_seconds()))))
        found = f"Arrived {self.slot.describe(at)}" + (f", {late} late" if at > self.slot.due else "")
        if at <= self.slot.breached_at:
            return self._status(Status.ON_TIME, found=found + (", within grace" if at > self.slot.due else ""))
        if checks_passed:
            return self._status(Status.RECOVERED, found=found, cause=f"It came {late} late and passed its checks.")
        cause = f"It came {late} late and has not passed its checks."
        return self._status(Status.BREACHED, found=found, cause=cause, next_step="It recovers when its checks pass.")

    def _judge_silence(self, checked: bool) -> ControlStatus:
        status = self._by_the_clock()
        if status is Status.PENDING:
            return self._status(status, cause="It is not due yet.", found="Nobody has looked yet")
        if checked:
            cause = "The delivery was checked, but no task looked at when it arrived."
            next_step = "Add land or an ArrivalSensor to the DAG, or declare arrival=None."
            return self._status(Status.UNCHECKED, cause=cause, next_step=next_step, found="Nobody looked")
        reason, next_step = explain_silence(self.dag_state)
        cause = f"No task looked for it, as {reason}. It may well have been delivered."
        return self._status(status, cause=cause, next_step=next_step, found="Nobody looked")

    def _judge_blind(self, look: ArrivalReport) -> ControlStatus:
        passing = look.diagnosis is not None and look.diagnosis.kind is ErrorKind.TRANSIENT
        return self._status(
            Status.PENDING if passing and self.now <= self.slot.due else Status.UNCHECKED,
            cause=look.cause or f"Could not look at {look.source}.",
            next_step=(look.diagnosis and look.diagnosis.advice) or "Read the task's log, then use Check again.",
            found="Could not look",
            diagnosis=look.diagnosis,
            connection=self.looks[-1].event.connection,
        )

    def _status(self, status: Status, *, found: str = "Nothing complete yet", **fields: Any) -> ControlStatus:
        look = self.first_arrival or (self.looks[-1] if self.looks else None)
        source = f"{look.report.source} by" if look and look.report.source else "By"
        grace = self.slot.breached_at - self.slot.due
        expected = f"{source} {self.slot.describe(self.slot.due)}"
        return ControlStatus(
            control=Control.ARRIVAL,
            status=status,
            expected=expected + (f", with {format_duration(grace)} of grace" if grace else ""),
            found=found,
            task=look.task if look else None,
            **fields,
        )
