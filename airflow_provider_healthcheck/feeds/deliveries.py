"""What ``land`` records of the files that it checked, and a slot's deliveries as those records tell them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

from airflow_provider_healthcheck.events.model import LARGEST_DETAILS, Event, EventKind, stable_id
from airflow_provider_healthcheck.events.results import RowCounts
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.stores.base import StoredFile
from airflow_provider_healthcheck.stores.patterns import folder_of

FILES_IN_A_RECORD = 10
DELIVERY_KINDS = (EventKind.FILES_CHECKED, EventKind.FILES_LISTED)


class DeliveredFile(Record):
    url: str
    size: int
    version: str
    modified: datetime
    sha256: str | None = None
    """Of the file as it is stored, so of an archive and not of its members. ``None`` unless every byte was read."""
    left_out: bool = False
    """It matched, but a Delta table's log no longer lists it."""

    @classmethod
    def of(cls, file: StoredFile, sha256: str | None = None, *, left_out: bool = False) -> Self:
        url, size, modified, version, *_ = file
        return cls(url=url, size=size, version=version, modified=modified, sha256=sha256, left_out=left_out)


def content_id(files: Iterable[DeliveredFile]) -> str:
    """The same for the same bytes in the same folders, whatever the files are called."""
    read = (file for file in files if not file.left_out)
    return stable_id(sorted((folder_of(file.url), file.sha256 or f"{file.url} {file.version}") for file in read))


class FilePage(Record):
    """The details of ``files.listed``: the files for which a record has no room."""

    fingerprint: str
    files: tuple[DeliveredFile, ...] = ()


class DeliveryRecord(FilePage):
    """The details of ``files.checked``. It is small however many files there are, since it holds only the first."""

    content: str
    passed: bool
    """Whether the files were handed on to the load, as they also are when a person waives a failure."""
    file_count: int
    size: int
    arrived_at: datetime | None = None
    rows: RowCounts | None = None
    quarantine: str | None = None


def in_pages(fingerprint: str, files: Sequence[DeliveredFile]) -> Iterator[FilePage]:
    page, size = list[DeliveredFile](), 0
    for file in files:
        page.append(file)
        if (size := size + len(file.model_dump_json())) > LARGEST_DETAILS // 2:
            yield FilePage(fingerprint=fingerprint, files=tuple(page))
            page, size = [], 0
    if page:
        yield FilePage(fingerprint=fingerprint, files=tuple(page))


@dataclass
class Delivery:
    """One set of bytes that ``land`` checked for a slot, once or several times in a row."""

    number: int
    is_correction: bool
    """Whether an earlier delivery of the slot had passed."""
    checks: list[Event] = field(default_factory=list)
    """Its ``files.checked`` events, oldest first."""
    pages: list[Event] = field(default_factory=list)

    @property
    def record(self) -> DeliveryRecord:
        """The latest."""
        return DeliveryRecord.model_validate(self.checks[-1].details)

    @property
    def arrived_at(self) -> datetime | None:
        """When these bytes first came, though they may have been sent and checked again."""
        return DeliveryRecord.model_validate(self.checks[0].details).arrived_at

    @property
    def passed_at(self) -> datetime | None:
        return next((event.at for event in self.checks if event.details["passed"]), None)

    @property
    def files(self) -> list[DeliveredFile]:
        """In name order. Fewer than the record's ``file_count`` if the ``files.listed`` events were not given."""
        record = self.record
        pages = (
            FilePage.model_validate(e.details) for e in self.pages if e.details["fingerprint"] == record.fingerprint
        )
        found = {file.url: file for page in (*pages, record) for file in page.files}
        return [found[url] for url in sorted(found)]


def deliveries_of(events: Iterable[Event]) -> list[Delivery]:
    """From one slot's events, oldest first. Those of other kinds are passed over."""
    deliveries, pages = list[Delivery](), list[Event]()
    for event in sorted(events, key=lambda event: event.at):
        if event.kind is EventKind.FILES_LISTED:
            pages.append(event)
        elif event.kind is EventKind.FILES_CHECKED:
            if not deliveries or deliveries[-1].checks[-1].details["content"] != event.details["content"]:
                corrects = any(earlier.passed_at for earlier in deliveries)
                deliveries.append(Delivery(len(deliveries) + 1, corrects, pages=pages))
            deliveries[-1].checks.append(event)
    return deliveries
