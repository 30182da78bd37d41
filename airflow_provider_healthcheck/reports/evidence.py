"""The proof for one slot: what the log holds about it, and what it does not."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, Self

from pydantic import Field

from airflow_provider_healthcheck.corrections.model import CHANGE_KINDS, FileChanges
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.results import CheckResult, RowCounts
from airflow_provider_healthcheck.feeds.deliveries import DELIVERY_KINDS, DeliveredFile, Delivery
from airflow_provider_healthcheck.feeds.status.model import SlotStatus, Status, TaskRef
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.reports.scores import Score
from airflow_provider_healthcheck.text import counted

_TOLD_ELSEWHERE = {*DELIVERY_KINDS, EventKind.CHECK_FINISHED}
_NO_RESULT = (Status.PENDING, Status.UNCHECKED)


class DeclarationInForce(Record):
    version: int
    valid_from: datetime
    declaration: dict[str, Any] | None = Field(description="Null if the feed was no longer declared.")


class DeliveryProof(Record):
    number: int
    is_correction: bool
    arrived_at: datetime | None
    checked_at: datetime
    passed_at: datetime | None = Field(description="When it was handed on to be loaded, as a waived one also is.")
    file_count: int
    size: int
    rows: RowCounts | None
    quarantine: str | None
    files: list[DeliveredFile]

    @classmethod
    def of(cls, delivery: Delivery) -> Self:
        record = delivery.record
        return cls(
            **{
                name: getattr(delivery, name)
                for name in ("number", "is_correction", "arrived_at", "passed_at", "files")
            },
            **{name: getattr(record, name) for name in ("file_count", "size", "rows", "quarantine")},
            checked_at=delivery.checks[0].at,
        )


class CheckMade(Record):
    at: datetime | None = Field(description="Null if only the slot's summary is left of it.")
    task: TaskRef | None = None
    delivery: int | None = Field(default=None, description="The number of the delivery that it is about, if known.")
    result: CheckResult


class Happening(Record):
    at: datetime
    kind: EventKind
    actor: str | None
    control: str | None
    message: str = Field(description="For a person's action, their reason.")
    waived: bool = Field(description="Whether a person let the run continue past a failed check.")
    files: list[DeliveredFile] = Field(description="The first of the files that were found new or changed.")

    @classmethod
    def of(cls, event: Event) -> Self:
        fields = {name: getattr(event, name) for name in ("at", "kind", "actor", "control", "message")}
        files = FileChanges.model_validate(event.details).files if event.kind in CHANGE_KINDS else ()
        return cls(**fields, waived=bool(event.details.get("waives")), files=list(files))


class SlotEvidence(Record):
    feed: str
    dag_id: str
    slot: datetime
    timezone: str
    made_at: datetime
    made_by: str
    label: str | None = Field(description="The slot's status. Null once clean has deleted the slot.")
    status: SlotStatus | None
    score: Score | None
    declarations: list[DeclarationInForce] = Field(
        description="The one in force for the slot, then any that came into force before its last report."
    )
    deliveries: list[DeliveryProof]
    checks: list[CheckMade] = Field(description="Oldest first, with those that a later one replaced.")
    actions: list[Happening] = Field(description="What people did.")
    history: list[Happening] = Field(description="Every other event of the slot.")
    gaps: list[str] = Field(description="What the log no longer holds, or never held.")


def checks_made(events: Sequence[Event], deliveries: Sequence[Delivery], status: SlotStatus | None) -> list[CheckMade]:
    kept = [status.controls[control] for control in status.summarised] if status else []
    made = [CheckMade(at=None, result=result) for control in kept for result in control.results]
    for event in events:
        if event.kind is EventKind.CHECK_FINISHED:
            task = TaskRef.model_validate(event, from_attributes=True) if event.task_id and event.run_id else None
            result = CheckResult.model_validate(event.details)
            made.append(CheckMade(at=event.at, task=task, delivery=_delivery_of(event, deliveries), result=result))
    return made


def _delivery_of(check: Event, deliveries: Sequence[Delivery]) -> int | None:
    def try_of(event: Event) -> tuple[object, ...]:
        return event.run_id, event.try_number

    landings = [(event, one.number) for one in deliveries for event in one.checks]
    if own := [(event, number) for event, number in landings if event.task_id == check.task_id]:
        return next((number for event, number in own if try_of(event) == try_of(check) and event.at >= check.at), None)
    passed = [number for event, number in landings if event.details["passed"] and event.at <= check.at]
    return passed[-1] if passed else None


def happenings(events: Sequence[Event], *, by_people: bool) -> list[Happening]:
    return [Happening.of(e) for e in events if e.kind not in _TOLD_ELSEWHERE and bool(e.actor) is by_people]


def gaps_in(evidence: SlotEvidence, *, is_table: bool) -> Iterator[str]:
    status = evidence.status
    if status is None:
        yield "The slot and its events were deleted with clean. Only its score and its declaration are left."
    elif status.summarised:
        yield (
            "The slot's events have passed the retention and were deleted, with any record of its files. What is left "
            "is each control's last result, without its time, and what people did."
        )
    if not evidence.declarations:
        yield "This check has no feed, so there is no declaration."
    elif evidence.declarations[0].valid_from > evidence.slot:
        yield "The slot is older than its declaration. The log does not hold what was expected at the time."
    yield from _gaps_in_files(evidence, is_table)
    if status and (unchecked := [name for name, one in status.controls.items() if one.status in _NO_RESULT]):
        yield f"These controls have no result: {', '.join(unchecked)}."
    yield (
        "The log never holds row values. It does not hold what was done in Airflow itself, such as clearing a task, or "
        "who changed a declaration in a DAG file: see Airflow's audit log and the file's own history."
    )


def _gaps_in_files(evidence: SlotEvidence, is_table: bool) -> Iterator[str]:
    landed = [c for c in evidence.checks if c.at and c.result.control == "structure" and c.delivery is None]
    if is_table:
        yield "The source is a table, so there are no files to record."
    elif landed:
        yield (
            f"The files were not recorded for {counted(len(landed), 'check')} of structure. Earlier releases recorded "
            "none, and nor does a check that stands alone or that ends before it has read the delivery."
        )
    elif evidence.status and not (evidence.deliveries or evidence.checks):
        yield "No delivery has been checked, so no files are recorded."
    if evidence.status and evidence.status.corrections > sum(one.is_correction for one in evidence.deliveries):
        yield "Not every correction is among the deliveries, which are only those that the log shows were checked."
    for one in evidence.deliveries:
        if lacking := one.file_count - len(one.files):
            yield f"The log lacks {lacking:,} of the {one.file_count:,} files of delivery {one.number}."
        if unread := sum(file.sha256 is None and not file.left_out for file in one.files):
            yield f"Delivery {one.number} has {counted(unread, 'file')} with no SHA-256, as not every byte was read."
