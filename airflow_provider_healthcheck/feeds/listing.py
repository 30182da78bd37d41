"""What to look for in one slot, and which of the files in a listing belong to it. No file is read here."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property

from airflow_provider_healthcheck.events.model import stable_id
from airflow_provider_healthcheck.feeds.declarations.arrival import Arrival
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.stages import Table
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.stores.base import Entry, Scan, StoredFile, TooManyFilesError, capped, find_matches
from airflow_provider_healthcheck.stores.patterns import Pattern, folder_of

# Weekdays and dates come round together after this long, so only a name with the year in it has changed.
_CALENDAR_CYCLE_YEARS = 28
_FAR_FUTURE = datetime(9000, 1, 1, tzinfo=UTC)
Render = Callable[[Slot, str], str]


class Signal(Record):
    """A marker or a manifest: a file whose presence says that the delivery is complete."""

    name: str
    dated: bool
    """Whether its name or its folder tells the slots apart."""

    def patterns(self, source: Pattern) -> list[Pattern]:
        """It may be in the source's top folder, or in each folder that holds data."""
        if _is_absolute(self.name):
            return [Pattern(self.name)]
        folders = dict.fromkeys([source.top_folder, folder_of(source.text)])
        return [Pattern(folder + self.name) for folder in folders]


class WrittenFiles(Record):
    """The bytes that a poll saw in a file, and when they were written."""

    content: str
    at: datetime


class Watch(Record):
    """It can be handed to a trigger as JSON."""

    slot: Slot
    source: str
    """A pattern, or the name of ``table``."""
    conn_id: str | None = None
    table: Table | None = None
    dated: bool = True
    """Whether no other slot has this pattern. Otherwise only the slot's window tells whose a file is."""
    otherwise_since: datetime | None = None
    """If no match is in the window, those modified since this time count."""
    named: tuple[str, ...] | None = None
    """The files themselves, if another task or the author chose them. ``source`` then only places the signals."""
    marker: Signal | None = None
    manifest: Signal | None = None
    pick_latest: bool = False
    optional: bool = False
    rows_before: int | None = None
    """What a whole table held at the slot before, if that is known."""
    min_files: int = 1
    max_files: int | None = None
    settle: timedelta
    poll_every: timedelta
    written: dict[str, WrittenFiles] = {}  # noqa: RUF012
    """What earlier polls saw at each URL, on a store where metadata can move a file's time."""

    @cached_property
    def pattern(self) -> Pattern:
        return Pattern(self.source)

    @property
    def signals(self) -> dict[str, Signal]:
        named = {"marker": self.marker, "manifest": self.manifest}
        return {role: signal for role, signal in named.items() if signal}

    def without_window(self) -> Watch:
        """Takes every match, whenever it was modified."""
        signals = {role: signal.model_copy(update={"dated": True}) for role, signal in self.signals.items()}
        return self.model_copy(update={"dated": True, **signals})

    def or_since(self, since: datetime) -> Watch:
        return self.model_copy(update={"otherwise_since": since})

    def fallback(self) -> Watch | None:
        """What to look for when the window holds nothing."""
        if self.dated or self.otherwise_since is None:
            return None
        window = {"window_opens": self.otherwise_since, "window_closes": _FAR_FUTURE}
        return self.model_copy(update={"slot": self.slot.model_copy(update=window), "otherwise_since": None})

    def in_window(self, modified: datetime) -> bool:
        return self.slot.window_opens <= modified < self.slot.window_closes


def watch_feed(feed: Feed, slot: Slot) -> Watch:
    return plan_watch(slot, feed.source, feed.conn_id, feed.arrival or Arrival(), feed.structure)


def plan_watch(
    slot: Slot,
    source: str | Table,
    conn_id: str | None,
    arrival: Arrival,
    structure: Structure,
    render: Render = lambda slot, template: slot.render(template),  # The pytest fixture replaces the method.
) -> Watch:
    if isinstance(source, Table):
        return Watch(
            slot=slot,
            source=slot.render(source.name),
            conn_id=source.conn_id,
            table=source,
            dated=not source.whole_table or _is_dated(lambda other: other.render(source.name), slot),
            optional=arrival.optional,
            settle=arrival.settle,
            poll_every=arrival.poll_every,
        )

    def signal(template: str | None) -> Signal | None:
        if not template:
            return None

        def path(other: Slot) -> str:
            name = render(other, template)
            return name if _is_absolute(name) else folder_of(render(other, source)) + name

        return Signal(name=render(slot, template), dated=_is_dated(path, slot))

    return Watch(
        slot=slot,
        source=render(slot, source),
        conn_id=conn_id,
        dated=_is_dated(lambda other: render(other, source), slot),
        marker=signal(arrival.marker),
        manifest=signal(structure.manifest),
        optional=arrival.optional,
        pick_latest=arrival.pick == "latest",
        # With a pattern for members it is they that are counted, once the archive has come.
        min_files=1 if structure.member else structure.min_files,
        max_files=None if structure.member else structure.max_files,
        settle=arrival.settle,
        poll_every=arrival.poll_every,
    )


def _is_absolute(name: str) -> bool:
    return name.startswith("/") or "://" in name


def _is_dated(path: Callable[[Slot], str], slot: Slot) -> bool:
    """False if the next slot renders the same, or a later one does, as with a weekday's name."""
    return path(slot) not in map(path, (*slot.neighbours(), _a_cycle_later(slot)))


def _a_cycle_later(slot: Slot) -> Slot:
    local = slot.template_values()
    fields = {"at": "slot", "previous": "previous_slot", "next": "next_slot"}
    return slot.model_copy(update={key: local[name].add(years=_CALENDAR_CYCLE_YEARS) for key, name in fields.items()})


@dataclass(frozen=True)
class Listing:
    files: Sequence[StoredFile] = ()
    """Those that count, in name order."""
    signals: dict[str, StoredFile] = field(default_factory=dict)
    """The marker and the manifest, where they count."""
    passed_over: str = ""
    """A sentence about a file that looked like the delivery and does not count."""
    whole_files: bool = True
    rows: int | None = None
    """The count, when the source is a table."""
    updated: datetime | None = None
    """The latest time in a table's ``updated_column``."""
    overflow: str = ""
    """Why the listing was abandoned, if there were too many matches."""
    manifests: Sequence[StoredFile] = ()
    """All of them, if there are several."""

    @property
    def signature(self) -> str:
        """Changes when anything that counts does."""
        return stable_id(
            [(file.url, file.size, file.version) for file in self._everything],
            self.rows,
            *filter(None, [self.updated and self.updated.isoformat()]),
        )

    @property
    def last_modified(self) -> datetime | None:
        return max((file.modified for file in self._everything), default=self.updated)

    @property
    def _everything(self) -> list[StoredFile]:
        return [*self.files, *self.signals.values(), *self.manifests]


def _why_not_counted(watch: Watch, file: StoredFile) -> str | None:
    """Why a file that matches the pattern is no part of this slot's delivery."""
    if reason := watch.pattern.why_ignored(file.url):
        return f"{file.url} is {reason}"
    if watch.dated or watch.in_window(file.modified):
        return None
    modified, opens, closes = map(
        watch.slot.describe, (file.modified, watch.slot.window_opens, watch.slot.window_closes)
    )
    reason = f"{file.url} was modified at {modified}, outside this slot's window ({opens} to {closes})"
    if file.touched and watch.in_window(file.touched):
        reason += (
            f". Nothing shows that its change at {watch.slot.describe(file.touched)} was to more than its metadata"
        )
    return reason


def date_by_content(watch: Watch, file: StoredFile) -> StoredFile:
    """Bytes that differ from those of an earlier poll were written since. The same bytes keep their time."""
    if not (file.touched and (before := watch.written.get(file.url))):
        return file
    return file._replace(modified=max(file.modified, before.at) if before.content == file.content else file.touched)


def _pick(watch: Watch, files: Sequence[StoredFile]) -> Sequence[StoredFile]:
    if not watch.pick_latest:
        return files
    return sorted(sorted(files, key=lambda file: (file.modified, file.url))[-watch.min_files :])


def _counting_signal(
    watch: Watch, signal: Signal, found: Sequence[StoredFile], files: Sequence[StoredFile]
) -> StoredFile | None:
    """The last of the signal's files, if there is one in the top folder or one beside all the data."""
    own = [candidate for candidate in found if _is_this_slots(watch, signal, candidate, files)]
    top, *beside = signal.patterns(watch.pattern)
    on_top = [candidate for candidate in own if top.matches(candidate.url)]
    marked = {folder_of(candidate.url) for candidate in own}
    all_marked = beside and files and all(folder_of(file.url) in marked for file in files)
    return max(on_top or (own if all_marked else []), key=lambda file: file.modified, default=None)


def _several_manifests(
    watch: Watch, signal: Signal, found: Sequence[StoredFile], files: Sequence[StoredFile]
) -> list[StoredFile]:
    """Those in the top folder or else those beside the data, unless there is only one."""
    own = sorted({one for one in found if _is_this_slots(watch, signal, one, files)})
    top = signal.patterns(watch.pattern)[0]
    on_top = [manifest for manifest in own if top.matches(manifest.url)]
    if len(own := on_top or own) == 1:
        return []
    if not watch.pick_latest:
        return own
    # The manifests of files that were replaced would list what is no longer part of the delivery.
    picked = Counter("" if on_top else folder_of(file.url) for file in _pick(watch, files))
    newest_first = sorted(own, key=lambda file: file.modified, reverse=True)
    beside = {folder: [one for one in newest_first if on_top or folder_of(one.url) == folder] for folder in picked}
    return sorted(manifest for folder, count in picked.items() for manifest in beside[folder][:count])


def _is_this_slots(watch: Watch, signal: Signal, candidate: StoredFile, files: Sequence[StoredFile]) -> bool:
    if signal.dated:
        return True
    # A name that every slot shares may be another delivery's. Dated files vouch for one that was written after them.
    if watch.dated:
        return bool(files) and candidate.modified >= min(file.modified for file in files)
    return watch.in_window(candidate.modified)


def patterns_of(watch: Watch) -> list[Pattern]:
    """Everything that a poll will list."""
    return [*(p for signal in watch.signals.values() for p in signal.patterns(watch.pattern)), watch.pattern]


def list_delivery(watch: Watch, scan: Scan, *, whole_files: bool) -> Listing:
    passed_over = _PassedOver()
    scan = _dating_by_content(watch, scan) if watch.written else scan
    try:
        # The signals come first: files listed after a marker was seen are all there.
        found = {role: _find(scan, signal.patterns(watch.pattern)) for role, signal in watch.signals.items()}
        files = capped(
            _counted(watch, _noting_uploads(scan, watch.pattern, passed_over.add), passed_over), watch.source
        )
    except TooManyFilesError as error:
        return Listing(overflow=str(error))
    counting = {role: _counting_signal(watch, watch.signals[role], found[role], files) for role in found}
    signals = {role: file for role, file in counting.items() if file}
    manifests = _several_manifests(watch, watch.manifest, found["manifest"], files) if watch.manifest else []
    return Listing(_pick(watch, files), signals, passed_over.describe(), whole_files, manifests=manifests)


class _PassedOver:
    """Keeps the newest file that does not count, which is the likeliest to be the delivery."""

    def __init__(self) -> None:
        self._newest: tuple[StoredFile, str] | None = None

    def add(self, file: StoredFile, reason: str) -> None:
        if self._newest is None or (file.modified, file.url) > (self._newest[0].modified, self._newest[0].url):
            self._newest = (file, reason)

    def describe(self) -> str:
        return f"{self._newest[1]}." if self._newest else ""


def _find(scan: Scan, patterns: list[Pattern]) -> list[StoredFile]:
    return capped((file for pattern in patterns for file in find_matches(scan, pattern)), patterns[0].text)


def _counted(watch: Watch, scan: Scan, passed_over: _PassedOver) -> Iterator[StoredFile]:
    signals = patterns_of(watch)[:-1]
    for file in find_matches(scan, watch.pattern):
        if any(pattern.matches(file.url) for pattern in signals):
            continue
        if reason := _why_not_counted(watch, file):
            passed_over.add(file, reason)
        else:
            yield file


def _dating_by_content(watch: Watch, scan: Scan) -> Scan:
    return lambda prefix, deep: (
        date_by_content(watch, entry) if isinstance(entry, StoredFile) else entry for entry in scan(prefix, deep)
    )


def _noting_uploads(scan: Scan, pattern: Pattern, note: Callable[[StoredFile, str], None]) -> Scan:
    """``a.csv.part`` does not match ``*.csv``, yet it explains the wait."""

    def noting(prefix: str, deep: bool) -> Iterator[Entry]:
        for entry in scan(prefix, deep):
            if isinstance(entry, StoredFile) and pattern.awaits_rename(entry.url):
                note(entry, f"{entry.url} is an upload in progress")
            yield entry

    return noting
