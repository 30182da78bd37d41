"""Polling a slot's source. The polls of a triggerer's waits are gathered, so that they share clients and listings."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import cached_property, partial

from airflow.sdk import Variable

from airflow_provider_healthcheck.events.model import stable_id
from airflow_provider_healthcheck.feeds.listing import (
    Listing,
    Watch,
    WrittenFiles,
    date_by_content,
    list_delivery,
    patterns_of,
)
from airflow_provider_healthcheck.feeds.task.reporting import own_key, read_state
from airflow_provider_healthcheck.hooks.storage import connect_store
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.stores.base import Entry, Store, StoredFile
from airflow_provider_healthcheck.stores.open import kind_of
from airflow_provider_healthcheck.stores.patterns import Pattern
from airflow_provider_healthcheck.stores.shared_listings import SharedListings, Unshared

MOST_FILES_REMEMBERED = 200
GATHER_SECONDS = 0.1
CLIENT_SECONDS = 600
POLLS_AT_ONCE = 4


class SeenContents(Record):
    version: int = 1
    files: dict[str, WrittenFiles] = {}  # noqa: RUF012


class Poller:
    """Keeps its client between polls. Every call blocks."""

    def __init__(self, watch: Watch) -> None:
        self.watch = watch

    @cached_property
    def store(self) -> Store:
        return connect_store(self.watch.source, self.watch.conn_id)

    def poll(self) -> Listing:
        if self.watch.table:
            from airflow_provider_healthcheck.hooks.tables import connect_table

            with connect_table(self.watch.table, self.watch.slot) as rows:
                return rows.poll()
        try:
            return _matching(self.watch, self._list) if self.watch.named is None else self._named(self.watch.named)
        except Exception:
            vars(self).pop("store", None)  # The keys may have been rotated, or the session dropped.
            raise

    def _named(self, urls: tuple[str, ...]) -> Listing:
        signals = self._list(self.watch).signals if self.watch.signals else {}
        return Listing([self.store.stat(url) for url in urls], signals)

    def _list(self, watch: Watch) -> Listing:
        if self.store.metadata_moves_time and (shared := _shared_by_slots(watch)):
            return self._list_and_remember(watch, shared)
        return list_delivery(watch, self.store.scan, whole_files=self.store.whole_files)

    def _list_and_remember(self, watch: Watch, patterns: list[Pattern]) -> Listing:
        """Only what the files held before can tell an overwrite from a change of metadata."""
        key = _contents_key(watch, patterns)
        before = read_state(key, SeenContents) or SeenContents()
        watch = watch.model_copy(update={"written": before.files})
        files = dict(before.files)

        def scan(prefix: str, deep: bool) -> Iterator[Entry]:
            for entry in self.store.scan(prefix, deep):
                if isinstance(entry, StoredFile) and any(pattern.matches(entry.url) for pattern in patterns):
                    files[entry.url] = WrittenFiles(content=entry.content, at=date_by_content(watch, entry).modified)
                yield entry

        listing = list_delivery(watch, scan, whole_files=self.store.whole_files)
        newest = dict(sorted(files.items(), key=lambda item: (item[1].at, item[0]))[-MOST_FILES_REMEMBERED:])
        if newest != before.files:
            description = f"The size and hash last seen of each file at {patterns[0].text}."
            Variable.set(key, SeenContents(files=newest).model_dump_json(), description=description)
        # A wait hands its watch to the triggerer.
        self.watch = self.watch.model_copy(update={"written": newest})
        return listing


def with_seen_contents(watch: Watch) -> Watch:
    """The watch with what the worker knows of its files, for the triggerer, whose shared polls read no Variable."""
    patterns = [] if watch.table else _shared_by_slots(watch)
    seen = read_state(_contents_key(watch, patterns), SeenContents) if patterns else None
    return watch.model_copy(update={"written": seen.files}) if seen else watch


def _contents_key(watch: Watch, patterns: list[Pattern]) -> str:
    return own_key(f"healthcheck.contents.{stable_id(watch.conn_id, [pattern.text for pattern in patterns])}")


def _matching(watch: Watch, list_files: Callable[[Watch], Listing]) -> Listing:
    listing = list_files(watch)
    if listing.files or not listing.passed_over or (fallback := watch.fallback()) is None:
        return listing
    other = list_files(fallback)
    return other if other.files or other.overflow else listing


def _shared_by_slots(watch: Watch) -> list[Pattern]:
    """The patterns whose files only a time can give to a slot."""
    signals = [signal.patterns(watch.pattern) for signal in watch.signals.values() if not signal.dated]
    return [*([] if watch.dated else [watch.pattern]), *(pattern for patterns in signals for pattern in patterns)]


class _SharedPolls:
    """The polls through one connection. It has its own threads, so a store that hangs holds up no other."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self._threads = ThreadPoolExecutor(POLLS_AT_ONCE, thread_name_prefix="healthcheck-poll")
        self._waiting: list[Watch] = []
        self._round: asyncio.Task[tuple[Store, SharedListings, datetime]] | None = None
        self._client: asyncio.Future[Store] | None = None
        self._unshared: Unshared = set()

    async def poll(self, watch: Watch) -> tuple[Listing, datetime]:
        self._waiting.append(watch)
        self._round = self._round or asyncio.create_task(self._open_round())
        try:
            store, scans, began = await asyncio.shield(self._round)
            list_files = partial(list_delivery, scan=scans.scan, whole_files=store.whole_files)
            return await asyncio.wrap_future(self._threads.submit(_matching, watch, list_files)), began
        except Exception:
            self._client = None  # The keys may have been rotated, or the session dropped.
            raise

    async def _open_round(self) -> tuple[Store, SharedListings, datetime]:
        await asyncio.sleep(GATHER_SECONDS)
        watches, self._waiting, self._round = self._waiting, [], None
        store = await self._connect(watches[0])
        patterns = [pattern for watch in watches for pattern in patterns_of(watch)]
        return store, SharedListings(store, patterns, self._unshared), datetime.now(UTC)

    def _connect(self, watch: Watch) -> asyncio.Future[Store]:
        if self._client is None:
            self._client = asyncio.wrap_future(self._threads.submit(connect_store, watch.source, watch.conn_id))
            self.loop.call_later(CLIENT_SECONDS, self._expire, self._client)
        return self._client

    def _expire(self, client: asyncio.Future[Store]) -> None:
        """An edited connection then takes effect, and an idle session ends."""
        if self._client is client:
            self._client, self._unshared = None, set()


_by_connection: dict[tuple[str, str | None], _SharedPolls] = {}


async def poll_together(watch: Watch) -> tuple[Listing, datetime]:
    """What is there, and when the poll began, without blocking the event loop."""
    if watch.table or watch.named is not None:
        began = datetime.now(UTC)
        return await asyncio.to_thread(Poller(watch).poll), began
    key = (kind_of(watch.source), watch.conn_id)
    # Under dag.test() each wait has a loop of its own.
    if key not in _by_connection or _by_connection[key].loop is not asyncio.get_running_loop():
        _by_connection[key] = _SharedPolls()
    return await _by_connection[key].poll(watch)
