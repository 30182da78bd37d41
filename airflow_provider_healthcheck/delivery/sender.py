"""Sending what waits in an outbox. A document is settled only after its receiver has answered."""

import hashlib
import inspect
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import msgspec

from airflow_provider_healthcheck.batches import failing_items
from airflow_provider_healthcheck.delivery.outbox import (
    Document,
    LeaseLapsedError,
    Outbox,
    Segment,
    SegmentLease,
    Waiting,
    list_waiting,
    measure_backlog,
)
from airflow_provider_healthcheck.delivery.user_results import confirm
from airflow_provider_healthcheck.error_views.quarantine import count_reason, describe_rejected, encode_row
from airflow_provider_healthcheck.errors.diagnosis import BlockerError
from airflow_provider_healthcheck.errors.retries import RejectedError, Retrier, sleep_or_pause
from airflow_provider_healthcheck.stores.base import Store
from airflow_provider_healthcheck.units import RowLimit

MOST_IN_A_ROW = 100
# A run that holds a lease usually finishes long before it would run out.
_LONGEST_WAIT_FOR_OTHERS = 30.0
_SHORTEST_WAIT_FOR_OTHERS = 0.1
Send = Callable[[list[Document]], object]
"""Returning acknowledges every document."""
_SAFE_IN_HEADER = "!#$&'()*+,-./:;<=>?@[]^_{|}~"


@dataclass
class SendCounts:
    acknowledged: int = 0
    rejected: int = 0


@dataclass
class Rejections:
    outbox_url: str
    store: Store
    folder: str
    limit: RowLimit
    expected: int = 0
    """The documents that this run set out to send."""
    on_kept: Callable[[], None] = lambda: None
    reasons: dict[str, int] = field(default_factory=dict)
    _in_a_row: int = 0
    _acknowledged_before: int = 0

    def keep(self, segment: Segment, document: Document, error: BaseException, tally: SendCounts) -> None:
        """The name is the document's own, so rejecting it again after a crash does not make two."""
        url = f"{self.folder}{segment.intake}-{document.position:09}.jsonl"
        row = describe_rejected(self.outbox_url, document.position, bytes(document.document), error)
        with self.store.write(url) as stream:
            stream.write(encode_row(row, key=document.key))
        tally.rejected += 1
        count_reason(self.reasons, error)
        self._in_a_row = self._in_a_row + 1 if tally.acknowledged == self._acknowledged_before else 1
        self._acknowledged_before = tally.acknowledged
        self.on_kept()

    def stop_if_endless(self, tally: SendCounts) -> None:
        """A receiver that takes nothing is more likely at fault than the documents are."""
        if self._in_a_row >= MOST_IN_A_ROW and self.describe_excess(tally):
            raise BlockerError(
                f"The receiver rejected {self._in_a_row} documents in a row, so sending stopped and the rest are kept. "
                f"Its reasons are in {self.folder}. Check that it expects this format."
            )

    def describe_excess(self, tally: SendCounts) -> str | None:
        total = max(self.expected, tally.acknowledged + tally.rejected)
        if tally.rejected <= self.limit.rows_of(total):
            return None
        return (
            f"The receiver rejected {tally.rejected:,} of {total:,} documents, and the limit is {self.limit}. "
            f"They are in {self.folder} with its reasons. To tolerate more, set max_bad in an ErrorView."
        )


@dataclass
class OutboxSender:
    outbox: Outbox
    send: Send
    rejections: Rejections
    retrier: Retrier
    batch_size: int
    lease_term: float
    tally: SendCounts = field(default_factory=SendCounts)

    def drain(self, stored_by: float) -> None:
        """Return once nothing stored by that time is left, whichever run sends it. A long wait raises ``Pause``."""
        while True:
            waiting = [item for item in list_waiting(self.outbox) if item.stored_at <= stored_by]
            claimed = [item for item in waiting if self._deliver(item)]
            if not claimed:
                backlog = measure_backlog(self.outbox, waiting)
                if not backlog.documents:
                    return
                sleep_or_pause(
                    min(max(backlog.held_until - time.time(), _SHORTEST_WAIT_FOR_OTHERS), _LONGEST_WAIT_FOR_OTHERS)
                )

    def _deliver(self, item: Waiting) -> bool:
        lease = SegmentLease.claim(self.outbox, item.segment, item.generation, self.lease_term)
        if lease is None:
            return False
        try:
            with lease.held():
                documents = self._read(item.segment)
                for start in range(lease.settled, len(documents), self.batch_size):
                    self._settle(lease, documents[start : start + self.batch_size])
                lease.remove_segment()
        except LeaseLapsedError as error:
            self.retrier.wait_out(error, error.diagnosis)
        return True

    def _read(self, segment: Segment) -> list[Document]:
        try:
            return self.outbox.read_segment(segment)
        except FileNotFoundError:  # It was delivered between our listing and our claim.
            return []

    def _settle(self, lease: SegmentLease, batch: list[Document]) -> None:
        """A rejected batch is halved until the documents at fault stand alone."""

        def attempt(some: list[Document]) -> BaseException | None:
            try:
                self.retrier.attempt(lambda: self.send(some), before=lease.check)
            except RejectedError as rejection:
                return rejection.__cause__ or rejection
            lease.settle(len(some))
            self.tally.acknowledged += len(some)
            return None

        for document, error in failing_items(batch, attempt):
            self.rejections.keep(lease.segment, document, error, self.tally)
            self.retrier.start_afresh()
            lease.settle(1)
            self.rejections.stop_if_endless(self.tally)


def through_function(function: Callable[..., object], *, in_batches: bool) -> Send:
    """Calls ``function(document, key)``, or ``function(documents, keys)``. It may leave out the second parameter."""
    call = _with_key(function)

    def send(batch: list[Document]) -> None:
        documents, keys = [msgspec.json.decode(item.document) for item in batch], [item.key for item in batch]
        acknowledge(call(documents, keys) if in_batches else call(documents[0], keys[0]), batch)

    return send


def acknowledge(reply: object, batch: list[Document]) -> None:
    """Raises unless the reply does. The documents are decoded afresh, since a function may have changed its own."""
    confirm(reply, lambda: [(item.key, msgspec.json.decode(item.document)) for item in batch])


def _with_key(function: Callable[..., object]) -> Callable[[Any, Any], object]:
    """A parameter with a default gets the key only if it is named for it."""
    signature = inspect.signature(function)
    if name := next((name for name in list(signature.parameters)[1:] if name in ("key", "keys")), None):
        return lambda sent, key: function(sent, **{name: key})
    try:
        signature.bind(None)
    except TypeError:
        return function
    return lambda sent, key: function(sent)


def request_body(batch: list[Document], *, in_batches: bool, envelope: bool) -> bytes:
    if not in_batches:
        return bytes(batch[0].document)
    items: list[Any] = [{"key": item.key, "document": item.document} if envelope else item.document for item in batch]
    return msgspec.json.encode(items)


def request_key(batch: list[Document], *, in_batches: bool) -> str:
    """A batch's key stands for exactly those documents, so half of a rejected batch is a new request."""
    if in_batches:
        return hashlib.sha256(msgspec.json.encode([item.key for item in batch])).hexdigest()[:32]
    return quote(batch[0].key, safe=_SAFE_IN_HEADER)
