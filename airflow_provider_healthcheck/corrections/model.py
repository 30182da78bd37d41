"""How a slot's files differ from those that were checked, and what its events say of its corrections."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.feeds.deliveries import DeliveredFile
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.text import counted

MOST_RERUNS = 5
"""For one slot, without a person. A DAG that rewrites its own source would otherwise never stop."""
CHANGE_KINDS = frozenset({EventKind.CORRECTION_NOTICED, EventKind.FILES_NOTED})
LOAD_KINDS = frozenset({EventKind.CORRECTION_REQUESTED, EventKind.CORRECTION_RERUN})
CORRECTION_KINDS = (
    CHANGE_KINDS | LOAD_KINDS | {EventKind.FILES_CHECKED, EventKind.WATCH_FAILED, EventKind.WATCH_RESUMED}
)


class FileChanges(Record):
    """The details of ``correction.noticed`` and ``files.noted``: counts of files, against the latest ones checked."""

    fingerprint: str
    new: int = 0
    changed: int = 0
    same: int = 0
    """Sent again, or renamed, with the same bytes."""
    gone: int = 0
    files: tuple[DeliveredFile, ...] = ()
    """The first of those that are new or changed."""
    content: str = ""
    """An id for the bytes of all those, if there are any."""
    complete: bool = True
    """Whether there are enough files for ``land``, with their marker and manifest."""

    @property
    def is_restored(self) -> bool:
        return not (self.content or self.gone)

    @property
    def is_partial(self) -> bool:
        return self.gone > self.new or not self.complete

    def describe(self) -> str:
        counts = {"changed": self.changed, "new": self.new, "gone": self.gone, "with the same bytes again": self.same}
        parts = [f"{counted(count, 'file')} {how}" for how, count in counts.items() if count]
        return ", ".join(parts) or "The files are as they were checked"


@dataclass
class SlotCorrections:
    landed: Event | None = None
    """The first ``files.checked`` that passed."""
    loaded: Event | None = None
    """The one with which the bytes that are loaded first passed."""
    checked: Event | None = None
    """The latest ``files.checked``."""
    changes: FileChanges | None = None
    """The latest since then."""
    waiting: Event | None = None
    """The notice of a correction that has not been checked."""
    cleared: Event | None = None
    """The latest request to load that one."""
    dismissal: Event | None = None
    fault: Event | None = None
    count: int = 0
    reruns: int = 0

    @classmethod
    def of(cls, events: Iterable[Event]) -> Self:
        corrections = cls()
        for event in sorted(events, key=lambda event: event.at):
            corrections.add(event)
        return corrections

    @property
    def may_rerun(self) -> bool:
        """Once for each notice, so a correction that fails its checks is not tried again."""
        is_open = self.waiting and not (self.cleared or self.dismissal) and self.reruns < MOST_RERUNS
        return bool(is_open and self.changes and self.changes.content and not self.changes.is_partial)

    def _is_correction(self, checked: Event) -> bool:
        return bool(self.landed and self.checked and self.checked.details["content"] != checked.details["content"])

    def add(self, event: Event) -> None:
        if event.kind is EventKind.FILES_CHECKED:
            self.count += self._is_correction(event) - bool(self.waiting)
            if event.details["passed"]:
                self.landed = self.landed or event
                if self.loaded is None or self.loaded.details["content"] != event.details["content"]:
                    self.loaded = event
            self.checked, self.changes, self.waiting, self.fault = event, None, None, None
        elif event.kind in CHANGE_KINDS:
            self._add_changes(event, FileChanges.model_validate(event.details))
        elif event.kind in LOAD_KINDS:
            self.cleared, self.dismissal = event, None
            self.reruns += event.kind is EventKind.CORRECTION_RERUN
        elif event.kind is EventKind.MARKED_RECOVERED and event.control is Control.ARRIVAL:
            self.dismissal = event
        elif event.kind in (EventKind.WATCH_FAILED, EventKind.WATCH_RESUMED):
            self.fault = event if event.kind is EventKind.WATCH_FAILED else None

    def _add_changes(self, event: Event, changes: FileChanges) -> None:
        # A look can be answered just before the news comes that a task has checked those very files.
        if self.checked is None or (changes.content and changes.fingerprint == self.checked.details["fingerprint"]):
            return
        self.changes = changes
        if event.kind is EventKind.CORRECTION_NOTICED:
            self.count += not self.waiting
            self.waiting, self.cleared, self.dismissal = event, None, None
        elif self.waiting and changes.is_restored:
            self.waiting, self.count = None, self.count - 1

    def kind_of(self, changes: FileChanges) -> EventKind | None:
        """What to log these as, if they are news."""
        before = self.changes or FileChanges(fingerprint="")
        if changes.content and changes.content != (self.waiting and self.waiting.details["content"]):
            return EventKind.CORRECTION_NOTICED
        counts = {"gone", "same", "content", *(["complete"] if self.waiting else [])}
        is_news = changes.model_dump(include=counts) != before.model_dump(include=counts)
        return EventKind.FILES_NOTED if is_news else None
