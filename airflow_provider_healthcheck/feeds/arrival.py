"""Whether a delivery has arrived, when, and when to poll again. Every way of waiting follows these rules."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from airflow_provider_healthcheck.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.errors.retries import is_waited_out
from airflow_provider_healthcheck.events.model import stable_id
from airflow_provider_healthcheck.events.results import (
    ArrivalReport,
    ArrivalState,
    CheckResult,
    Control,
    Finding,
    Outcome,
)
from airflow_provider_healthcheck.feeds.listing import Listing, Watch
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.units import format_duration

SECOND_POLL = timedelta(seconds=2)


class ArrivalProgress(Record):
    """What one poll must remember for the next. Its size does not depend on the number of files."""

    looked_at: datetime | None = None
    signature: str = ""
    still_since: datetime | None = None
    arrived_at: datetime | None = None
    has_changed: bool = False
    """Whether one poll of this wait saw something other than an earlier one."""
    failed_looks: int = 0
    reported: str = ""


class ArrivalVerdict(NamedTuple):
    report: ArrivalReport
    progress: ArrivalProgress
    next_look: datetime | None = None
    """``None`` when the wait is over."""
    confirming: bool = False
    """The delivery looks complete, and needs only a second poll in a moment."""

    @property
    def is_news(self) -> bool:
        return self.progress.reported != self._report_id

    def as_reported(self) -> "ArrivalVerdict":
        return self._replace(progress=self.progress.model_copy(update={"reported": self._report_id}))

    @property
    def _report_id(self) -> str:
        return stable_id(self.report.model_dump_json())


def judge_listing(
    watch: Watch, listing: Listing, before: ArrivalProgress, now: datetime, ended: datetime | None = None
) -> ArrivalVerdict:
    """``now`` is when the poll began. What a slow poll saw may have come as late as ``ended``."""
    progress = _remember(listing, before, now, ended or now)
    changed = progress.signature != before.signature
    lacking = _what_is_lacking(watch, listing)

    def verdict(state: ArrivalState, cause: str = "", next_look: datetime | None = None) -> ArrivalVerdict:
        arrived_at = None if lacking or state is ArrivalState.GAVE_UP else progress.arrived_at
        files, size = len(listing.files), sum(file.size for file in listing.files)
        untimed = not lacking and _is_untimed(watch, listing, progress)
        report = ArrivalReport(
            state=state,
            source=watch.source,
            cause=cause or (_why_untimed(watch) if untimed else ""),
            arrived_at=None if untimed else arrived_at,
            files=files,
            size=size,
            rows=listing.rows if state is ArrivalState.ARRIVED else None,
            dated=listing.updated is not None,
            excused=bool(watch.optional and lacking and not (files or listing.signals)),
            untimed=untimed,
        )
        return ArrivalVerdict(report, progress, next_look)

    if lacking:
        cause = f"{lacking} {listing.passed_over}".strip()
        if now >= watch.slot.give_up_at:
            return verdict(ArrivalState.GAVE_UP, cause)
        return verdict(ArrivalState.WAITING, cause, _next_poll(watch, now))
    settles_at = (progress.still_since or now) + watch.settle
    if _needs_no_settling(watch, listing) or now >= settles_at:
        # A file that is being written can show an old time, if its sender keeps one or the server's clock is behind.
        doubtful = changed and bool(watch.settle) and not (listing.whole_files or watch.marker)
        second_poll = now + min(watch.settle, SECOND_POLL) if doubtful else None
        return verdict(ArrivalState.ARRIVED, next_look=second_poll)._replace(confirming=doubtful)
    subject = "The count" if watch.table else "The delivery"
    if changed and before.looked_at and before.looked_at >= watch.slot.give_up_at:
        return verdict(ArrivalState.GAVE_UP, f"{subject} of {watch.source} was still changing when the time ran out.")
    cause = f"{subject} has not yet held still for {format_duration(watch.settle)}."
    return verdict(ArrivalState.WAITING, cause, min(settles_at, _next_poll(watch, now)))


def judge_failure(watch: Watch, diagnosis: Diagnosis, before: ArrivalProgress, now: datetime) -> ArrivalVerdict:
    """A failed poll is never taken for absence."""
    through = f" through the connection {watch.conn_id}" if watch.conn_id else ""
    cause = f"Could not look at {watch.source}{through}."
    report = ArrivalReport(state=ArrivalState.UNCHECKED, source=watch.source, cause=cause, diagnosis=diagnosis)
    progress = before.model_copy(update={"failed_looks": before.failed_looks + 1})
    is_under_way = before.looked_at is not None and now < watch.slot.give_up_at
    goes_on = is_under_way and is_waited_out(diagnosis, progress.failed_looks)
    return ArrivalVerdict(report, progress, _next_poll(watch, now) if goes_on else None)


def file_count_failure(watch: Watch, listing: Listing) -> CheckResult | None:
    """FILE_COUNT, for a wait that ended with some of the files, or with far too many."""
    count = len(listing.files)
    if not listing.overflow and not ((count or listing.signals) and count < watch.min_files):
        return None
    message = listing.overflow or f"{_too_few(watch, count)} Ask the sender for the rest."
    return CheckResult(
        control=Control.STRUCTURE,
        outcome=Outcome.FAILED,
        expected=f"At least {watch.min_files:,} file(s)",
        found="Too many files" if listing.overflow else f"{count:,} file(s)",
        findings=(Finding(control=Control.STRUCTURE, code="FILE_COUNT", message=message),),
        fingerprint=listing.signature,
    )


def _remember(listing: Listing, before: ArrivalProgress, now: datetime, ended: datetime) -> ArrivalProgress:
    signature = listing.signature
    if signature == before.signature:
        return before.model_copy(update={"looked_at": now, "failed_looks": 0})
    modified = min(listing.last_modified or ended, ended)
    return ArrivalProgress(
        looked_at=now,
        signature=signature,
        still_since=ended if before.looked_at else modified,
        # S3 dates a multipart upload by its start, and a sender can keep a file's old time.
        arrived_at=max(modified, before.looked_at or modified),
        has_changed=bool(before.signature),
        reported=before.reported,
    )


def _what_is_lacking(watch: Watch, listing: Listing) -> str | None:
    if watch.table and watch.table.updated_column and listing.rows:
        if listing.updated is None:
            return f"No row of {watch.source} has a time in {watch.table.updated_column}."
        if listing.updated < watch.slot.window_opens:
            written, opens = map(watch.slot.describe, (listing.updated.replace(microsecond=0), watch.slot.window_opens))
            return f"{watch.source} was last written at {written}, before this slot's window opened at {opens}."
    if watch.table:
        return None if listing.rows else f"{watch.source} has no rows for this slot."
    count, awaited = len(listing.files), [role for role in watch.signals if role not in listing.signals]
    if listing.overflow or (watch.signals and not awaited):
        return None
    if not count:
        return f"No delivery matches {watch.source}."
    if awaited:
        return f"{count:,} file(s) match, but not yet this slot's {awaited[0]} {watch.signals[awaited[0]].name}."
    return _too_few(watch, count) if count < watch.min_files else None


def _is_untimed(watch: Watch, listing: Listing, progress: ArrivalProgress) -> bool:
    if watch.table is None or not watch.table.whole_table:
        return False
    if listing.updated:
        return listing.updated >= watch.slot.window_closes
    return not (progress.has_changed or watch.dated) and watch.rows_before in (None, listing.rows)


def _why_untimed(watch: Watch) -> str:
    if watch.table and watch.table.updated_column:
        return f"{watch.source} has been written since this slot's window closed, so its arrival is not judged."
    return (
        f"Nothing shows when {watch.source} was written, so its arrival is not judged. "
        "To have it judged, give the table an updated_column."
    )


def _too_few(watch: Watch, count: int) -> str:
    return f"Expected at least {watch.min_files:,} file(s) at {watch.source}, found {count:,}."


def _needs_no_settling(watch: Watch, listing: Listing) -> bool:
    if listing.overflow or not watch.settle:
        return True
    if listing.signals:
        # A signal that was sent ahead of the files does not say that they are whole.
        signalled = max(file.modified for file in listing.signals.values())
        return len(listing.files) >= watch.min_files and signalled == listing.last_modified
    most = 1 if watch.pattern.is_literal else watch.max_files
    return not watch.table and listing.whole_files and most is not None and len(listing.files) >= most


def _next_poll(watch: Watch, now: datetime) -> datetime:
    return min(
        time for time in (next_tick(now, watch.poll_every), watch.slot.breached_at, watch.slot.give_up_at) if time > now
    )


def next_tick(after: datetime, every: timedelta) -> datetime:
    """Polls and looks with the same interval are made at the same moments, so that they can share a listing."""
    seconds = every.total_seconds()
    return datetime.fromtimestamp((after.timestamp() // seconds + 1) * seconds, UTC)
