"""Waiting for a delivery, on a worker and in the triggerer."""

import asyncio
import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NoReturn

from airflow.sdk import BaseSensorOperator
from airflow.sdk.exceptions import AirflowSkipException
from airflow.triggers.base import BaseTrigger

from airflow_provider_healthcheck.breakers.task.failures import diagnose_error, rules_of
from airflow_provider_healthcheck.events.model import EventKind
from airflow_provider_healthcheck.events.results import ArrivalState, Control
from airflow_provider_healthcheck.events.task import emit, emit_from_trigger
from airflow_provider_healthcheck.feeds.arrival import (
    ArrivalProgress,
    ArrivalVerdict,
    file_count_failure,
    judge_failure,
    judge_listing,
)
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.listing import Listing, Watch
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.state import MOVES_KEY, Moves
from airflow_provider_healthcheck.feeds.task.poller import Poller, poll_together
from airflow_provider_healthcheck.feeds.task.reporting import (
    RESULT_KEY,
    CheckFailedError,
    CouldNotCheckError,
    read_history,
    read_state,
    report,
)
from airflow_provider_healthcheck.feeds.task.run_slot import RunSlot
from airflow_provider_healthcheck.lineage.task.notes import notes_of
from airflow_provider_healthcheck.names import LANDING
from airflow_provider_healthcheck.stores.local import nearest_folder
from airflow_provider_healthcheck.stores.open import LOCAL, kind_of
from airflow_provider_healthcheck.waits.task.polling import DeferredWait, MakeTrigger, NextPoll, TaskMemory

log = logging.getLogger(__name__)
_PROGRESS_KEY = "arrival_progress"
_LONGEST_HAND_OVER = timedelta(minutes=1)


@dataclass
class ArrivalWait:
    task: BaseSensorOperator
    context: Any
    subject: RunSlot
    poller: Poller
    on_arrival: Callable[[Any, RunSlot, Poller, Listing, ArrivalVerdict], Any]
    """Returns the task's result, or ``None`` to poll again."""
    make_trigger: MakeTrigger
    progress: str | None
    """As JSON. At first it is what the trigger handed back, if the task was deferred."""

    def poll(self) -> Any:
        verdict, listing = self._judge()
        if verdict.next_look is not None:
            return NextPoll(verdict.next_look, lambda: self._trigger(verdict), stay=verdict.confirming)
        if verdict.report.state is ArrivalState.GAVE_UP and not file_count_failure(self.poller.watch, listing):
            self._give_up(verdict)
        result = self.on_arrival(self.context, self.subject, self.poller, listing, verdict)
        return NextPoll(datetime.now(UTC), stay=True) if result is None else result

    def _judge(self) -> tuple[ArrivalVerdict, Listing]:
        remembered = self.progress or TaskMemory(self.context).get(_PROGRESS_KEY)
        progress = ArrivalProgress.model_validate_json(remembered or "{}")
        watch, began = self.poller.watch, datetime.now(UTC)
        try:
            listing = self.poller.poll()
        except Exception as error:
            diagnosis = diagnose_error(self.task, error)
            verdict = self._record(judge_failure(watch, diagnosis, progress, began), error=error)
            if verdict.next_look is None:
                message = f"Feed {self.subject.name!r}: {verdict.report.cause} {diagnosis.advice}"
                raise CouldNotCheckError(message.strip(), diagnosis) from error
            return verdict, Listing()
        return self._record(judge_listing(watch, listing, progress, began, datetime.now(UTC))), listing

    def _record(self, verdict: ArrivalVerdict, **fields: Any) -> ArrivalVerdict:
        if verdict.is_news and not verdict.confirming:
            fields |= _event_fields(self.subject, self.poller.watch, verdict)
            log.info("%s", fields["message"])
            emit(self.context, EventKind.ARRIVAL_LOOKED, **fields)
            verdict = verdict.as_reported()
        if verdict.next_look is None:
            is_unchecked = verdict.report.state is ArrivalState.UNCHECKED
            status = "unchecked" if is_unchecked else _summarise(self.subject, verdict)["status"]
            notes_of(self.task).add_arrival(self.subject, status)
        self.progress = verdict.progress.model_dump_json()
        # Not in XCom, which a reschedule wipes.
        TaskMemory(self.context).set(_PROGRESS_KEY, self.progress)
        return verdict

    def _trigger(self, verdict: ArrivalVerdict) -> BaseTrigger:
        watch = self.poller.watch
        is_local = watch.table is None and kind_of(watch.source) == LOCAL
        return self.make_trigger(
            subject=self.subject.model_dump_json(),
            watch=watch.model_dump_json(),
            progress=self.progress,
            next_look=verdict.next_look and verdict.next_look.isoformat(),
            local_folder=nearest_folder(watch.pattern.prefix) if is_local else None,
            rules=[rule.to_json() for rule in rules_of(self.task)],
        )

    def _give_up(self, verdict: ArrivalVerdict) -> NoReturn:
        subject = self.subject
        self.context["ti"].xcom_push(RESULT_KEY, _summarise(subject, verdict))
        if verdict.report.excused:
            raise AirflowSkipException(f"Feed {subject.name!r} is optional. {verdict.report.cause}")
        message = (
            f"Feed {subject.name!r} was due by {subject.slot.describe(subject.slot.due)}. {verdict.report.cause} "
            "Ask the sender to deliver it, then clear this task."
        )
        raise AirflowSkipException(message) if self.task.soft_fail else CheckFailedError(message)


def skip_if_dropped(context: Any, feed: Feed, slot: Slot) -> None:
    """After an upgrade, Airflow runs the latest slot, even one that a holiday had removed at the time."""
    if context["dag_run"].run_type == "scheduled" and feed.calendar.is_moved(slot.at):
        moves = read_state(MOVES_KEY, Moves)
        if moves and slot.at < moves.since:
            raise AirflowSkipException("At the time of this slot, a holiday removed it. To load it, run it by hand.")


def with_rows_before(watch: Watch, name: str) -> Watch:
    """A whole table that holds more or fewer rows than at the slot before has been written since."""
    if watch.table is None or watch.dated or watch.table.updated_column:
        return watch
    counts = {past.slot: past.rows.get(LANDING) for past in read_history(name).slots}
    return watch.model_copy(update={"rows_before": counts.get(watch.slot.previous)})


def report_arrival(context: Any, subject: RunSlot, watch: Watch, listing: Listing, verdict: ArrivalVerdict) -> Any:
    """The result of a task that only waits."""
    if failure := file_count_failure(watch, listing):
        report(context, subject, [failure])
    result = _summarise(subject, verdict) | {"files": [file.url for file in listing.files], "rows": listing.rows}
    context["ti"].xcom_push(RESULT_KEY, result)
    return result


class DeferredArrivalWait(DeferredWait):
    """Polls until the wait is over, then hands its progress to the worker, which polls once more and decides."""

    def __init__(
        self, ti: Any, subject: str, watch: str, progress: str, due: str, local_folder: str | None, rules: Sequence[str]
    ) -> None:
        super().__init__(rules)
        self._ti, self._subject, self._watch = (
            ti,
            RunSlot.model_validate_json(subject),
            Watch.model_validate_json(watch),
        )
        self.event, self._due, self._local_folder = progress, due, local_folder

    async def begin(self) -> datetime:
        due = datetime.fromisoformat(self._due)
        if datetime.now(UTC) > due + _LONGEST_HAND_OVER:
            # Another triggerer may have had this wait, and reported something that its progress does not show. Airflow
            # keeps no state for a trigger, and a busy triggerer has too few calls to spare for keeping it in an XCom.
            progress = ArrivalProgress.model_validate_json(self.event)
            self.event = progress.model_copy(update={"reported": ""}).model_dump_json()
        return due

    async def poll(self) -> datetime | None:
        if (folder := self._local_folder) and not await asyncio.to_thread(os.path.isdir, folder):
            message = "The triggerer cannot see %s, so a worker takes each poll. Mount it here."
            await asyncio.to_thread(log.warning, message, folder)
            return None
        verdict = await self._judge(ArrivalProgress.model_validate_json(self.event))
        if verdict.next_look is None and verdict.report.state is not ArrivalState.ARRIVED:
            return None  # Bad news is the worker's to confirm, with a fresh client.
        if verdict.is_news and not verdict.confirming and self._ti is not None:
            fields = _event_fields(self._subject, self._watch, verdict)
            await emit_from_trigger(self._ti, EventKind.ARRIVAL_LOOKED, **fields)
            await asyncio.to_thread(log.info, "%s", fields["message"])
            verdict = verdict.as_reported()
        self.event = verdict.progress.model_dump_json()
        return verdict.next_look

    async def _judge(self, progress: ArrivalProgress) -> ArrivalVerdict:
        try:
            listing, began = await poll_together(self._watch)
        except Exception as error:
            diagnosis = await self.diagnose(error, self._watch.source)
            return judge_failure(self._watch, diagnosis, progress, datetime.now(UTC))
        return judge_listing(self._watch, listing, progress, began, datetime.now(UTC))


def _event_fields(subject: RunSlot, watch: Watch, verdict: ArrivalVerdict) -> dict[str, Any]:
    report = verdict.report
    return subject.event_fields(report) | {
        "control": Control.ARRIVAL,
        "message": report.cause or f"Arrived at {watch.slot.describe(report.arrived_at)}.",
        "diagnosis": report.diagnosis,
        "connection": watch.conn_id,
    }


def _summarise(subject: RunSlot, verdict: ArrivalVerdict) -> dict[str, Any]:
    slot, arrived_at = subject.slot, verdict.report.arrived_at
    status = "missing" if arrived_at is None else "on_time" if arrived_at <= slot.breached_at else "breached"
    if verdict.report.excused or verdict.report.untimed:
        status = "not_applicable"
    return {
        "feed": subject.name,
        "slot": slot.local.isoformat(),
        "status": status,
        "arrived_at": arrived_at and arrived_at.isoformat(),
    }
