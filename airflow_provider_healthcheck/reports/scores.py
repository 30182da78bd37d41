"""What one slot says about its sender. Whatever may be our own doing is not judged, rather than held against them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cached_property

from pydantic import Field

from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.results import ArrivalState, CheckResult, Control, Outcome
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.stages import Table
from airflow_provider_healthcheck.feeds.status.model import Reported, SlotEvents, SlotStatus, Status
from airflow_provider_healthcheck.feeds.status.slot import StageControl, declared_parts
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.names import LANDING

# A key or a passphrase that does not fit, or a table's log that we cannot follow, is as likely to be our fault.
_EITHER_SIDES = frozenset({"PGP_KEY", "TABLE_LOG"})
_CHANGE_ACCEPTED = (EventKind.SCHEMA_ACCEPTED, EventKind.NORMAL_ADOPTED)
_MOST_CODES = 5


class Punctuality(StrEnum):
    ON_TIME = "on_time"
    LATE = "late"
    MISSING = "missing"
    NOT_JUDGED = "not_judged"


class Quality(StrEnum):
    RIGHT = "right"
    WRONG = "wrong"
    NOT_CHECKED = "not_checked"


class Score(Record):
    arrival: Punctuality
    quality: Quality | None = Field(description="Whether it was right first time. Null if nothing was delivered.")
    due_at: datetime
    arrived_at: datetime | None
    corrections: int
    codes: str = Field(description="The codes of the first findings that failed it, with spaces between.")
    put_right: bool | None = Field(description="Null unless it was late or missing, or failed a check.")
    recovery_seconds: int | None

    def updated_by(self, fresh: "Score") -> "Score":
        """For a slot whose first events have been deleted: ``fresh`` may add to what they showed, but not undo it."""
        news: dict[str, object] = {"corrections": max(self.corrections, fresh.corrections)}
        if self.arrived_at is None and fresh.arrived_at:
            news |= fresh.model_dump(include={"arrival", "arrived_at", "put_right", "recovery_seconds"})
        if self.quality in (None, Quality.NOT_CHECKED) and fresh.quality:
            news |= {"quality": fresh.quality, "codes": fresh.codes}
        if fresh.corrections:
            news["quality"] = Quality.WRONG
        if self.put_right is False and fresh.quality is Quality.RIGHT:
            news["put_right"] = True
        return self.model_copy(update=news)


def score_slot(feed: Feed, status: SlotStatus, events: Sequence[Event], now: datetime, *, agreed: bool) -> Score | None:
    """``None`` if nothing is due, or not yet. A slot was not ``agreed`` if a change to the feed made it afterwards."""
    case = _Case(feed, status, events, now, agreed)
    return case.score() if case.is_due else None


def _is_of_the_delivery(result: CheckResult) -> bool:
    return result.stage == LANDING and result.control is not Control.RECONCILIATION and not result.advisory


def _faults(result: CheckResult) -> list[str]:
    if result.outcome is not Outcome.FAILED:
        return []
    codes = [finding.code for finding in result.findings] or [result.control.upper()]
    return [code for code in codes if code not in _EITHER_SIDES]


@dataclass
class _Case:
    feed: Feed
    status: SlotStatus
    events: Sequence[Event]
    now: datetime
    agreed: bool

    def score(self) -> Score:
        failures = [check.report for check in self.failures] or self.results
        codes = list(dict.fromkeys(code for result in failures for code in _faults(result)))
        put_right = self._put_right(bool(codes))
        return Score(
            arrival=self.arrival,
            quality=Quality.WRONG if codes or self.status.corrections else self._unfaulted(),
            due_at=self.status.slot.due,
            arrived_at=self.status.arrived_at,
            corrections=self.status.corrections,
            codes=" ".join(codes[:_MOST_CODES])[:250],
            put_right=put_right,
            recovery_seconds=self._recovery_seconds() if put_right else None,
        )

    @cached_property
    def seen(self) -> SlotEvents:
        return SlotEvents.of(self.events)

    @cached_property
    def results(self) -> list[CheckResult]:
        """The latest of each check of the delivery itself."""
        return [r for control in self.status.controls.values() for r in control.results if _is_of_the_delivery(r)]

    @cached_property
    def checks(self) -> list[Reported[CheckResult]]:
        made = sorted([*self.seen.checks, *self.seen.task_checks], key=lambda check: check.event.at)
        return [check for check in made if _is_of_the_delivery(check.report)]

    @cached_property
    def failures(self) -> list[Reported[CheckResult]]:
        return [check for check in self.checks if _faults(check.report) and not self._was_our_mistake(check)]

    @property
    def is_due(self) -> bool:
        controls = self.status.controls
        if self.status.arrived_at or self.results:
            return True
        # As for a feed that is switched off, or an optional delivery that has not come.
        excused = all(control.status is Status.NOT_APPLICABLE for control in controls.values())
        settling = self.feed.arrival and controls[Control.ARRIVAL].status is Status.PENDING
        optional = self.feed.arrival and self.feed.arrival.optional
        return not (excused or settling or optional) and self.now >= self.status.slot.breached_at

    @cached_property
    def arrival(self) -> Punctuality:
        if not self.agreed:
            return Punctuality.NOT_JUDGED
        if self.status.arrived_at and self.status.arrived_at <= self.status.slot.breached_at:
            # A mark does not make a placeholder a delivery, and a bad correction does not unmake one.
            refused = any(result.outcome is Outcome.FAILED and not result.waived for result in self.results)
            return Punctuality.NOT_JUDGED if refused and not self.seen.corrections.landed else Punctuality.ON_TIME
        if self.status.on_time is None:
            return Punctuality.NOT_JUDGED
        if self.status.arrived_at:
            return Punctuality.NOT_JUDGED if self._was_only_seen_late() else Punctuality.LATE
        if self.now >= self.status.slot.missing_at and self._was_absent_at(self.status.slot.missing_at):
            return Punctuality.MISSING
        is_overdue = self.now < self.status.slot.missing_at and self._was_absent_at(self.status.slot.breached_at)
        return Punctuality.LATE if is_overdue else Punctuality.NOT_JUDGED

    def _was_absent_at(self, time: datetime) -> bool:
        """Whether a task was looking then, and could see. The board also says Missing when nobody looked."""
        if Control.ARRIVAL in self.status.summarised:
            summary = self.status.controls[Control.ARRIVAL]
            return summary.task is not None and summary.diagnosis is None
        states = [poll.report.state for poll in self.seen.polls]
        if ArrivalState.GAVE_UP in states:
            return True
        ending = self.seen.ending
        return states[-1:] == [ArrivalState.WAITING] and (ending is None or ending.at >= time)

    def _was_only_seen_late(self) -> bool:
        """A table's rows are dated by the poll that finds them, so a run that starts late proves nothing."""
        source = self.feed.source
        if not isinstance(source, Table) or source.updated_column:
            return False
        before = [poll for poll in self.seen.polls if poll.report.arrived_at is None]
        if self.failures or not before or before[-1].report.state is ArrivalState.UNCHECKED:
            return True
        ends = (e.at for e in self.events if e.kind is EventKind.RUN_ENDED and e.at > before[-1].event.at)
        return any(at < self.status.slot.breached_at for at in ends)

    def _was_our_mistake(self, failure: Reported[CheckResult]) -> bool:
        """The very same files then passed, and not because a change in them was accepted: our rules were at fault."""
        result = failure.report
        if result.fingerprint is None or any(event.kind in _CHANGE_ACCEPTED for event in self.events):
            return False
        return any(
            (check.event.task_id, check.report.fingerprint) == (failure.event.task_id, result.fingerprint)
            and check.report.control is result.control
            and check.event.at > failure.event.at
            and Status(check.report.outcome).healthy
            for check in self.checks
        )

    def _unfaulted(self) -> Quality | None:
        if self.status.arrived_at is None and not self.results:
            return None
        declared = {part for part in declared_parts(self.feed) if part.stage == LANDING}
        passed = not any(Status(result.outcome).at_risk for result in self.results)
        # A summary no longer says what a control recovered from, or whose fault that was.
        lost = (self.status.controls[result.control] for result in self.results)
        is_unclear = any(c.status is Status.RECOVERED and c.control in self.status.summarised for c in lost)
        is_whole = declared <= set(map(StageControl.of, self.results))
        return Quality.RIGHT if passed and is_whole and not is_unclear else Quality.NOT_CHECKED

    def _put_right(self, failed: bool) -> bool | None:
        overdue = self.arrival in (Punctuality.LATE, Punctuality.MISSING)
        if not (failed or overdue):
            return None
        return not (overdue and self.status.arrived_at is None) and not any(map(_faults, self.results))

    def _recovery_seconds(self) -> int | None:
        """To the good delivery's arrival, so that the time we take to check it again is not counted."""
        arrived_at, late = self.status.arrived_at, self.arrival is Punctuality.LATE
        began = [self.status.slot.due] if late else []
        ended = [arrived_at] if late and arrived_at else []
        landed = self.seen.corrections.landed
        # A correction that fails comes after the slot had recovered.
        if failed := [check.event.at for check in self.failures if not landed or check.event.at <= landed.at]:
            polls = (poll for poll in self.seen.polls if poll.report.state is ArrivalState.ARRIVED)
            resent = [poll.report.arrived_at or poll.event.at for poll in polls if poll.event.at > failed[-1]]
            if resent and resent[0] > failed[0]:
                began, ended = [*began, failed[0]], [*ended, resent[0]]
        return round((max(ended) - min(began)).total_seconds()) if ended else None
