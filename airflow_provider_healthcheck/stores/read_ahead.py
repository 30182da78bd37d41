"""Fetching the next few small files of a remote delivery while one is being read, since each is mostly waiting."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, BinaryIO

from airflow_provider_healthcheck.stores.base import ReadOnlyStore, Store, StoredFile

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

SMALL_FILE = 1 << 20
READS_AT_ONCE = 8


class ReadAhead(ReadOnlyStore):
    def __init__(self, store: Store) -> None:
        self._store = store
        self._fetched: dict[str, Future[bytes]] = {}

    def stat(self, url: str) -> StoredFile:
        return self._store.stat(url)

    def open(self, url: str) -> BinaryIO:
        """A fetch that failed raises its error here. A file may also have grown since it was listed."""
        if (fetched := self._fetched.get(url)) and len(content := fetched.result()) < SMALL_FILE:
            return io.BytesIO(content)
        return self._store.open(url)

    @contextmanager
    def in_turn(self, files: Sequence[StoredFile]) -> Iterator[Iterator[StoredFile]]:
        """The same files, each to be opened any number of times in its turn. No fetch outlasts the block."""
        if sum(map(_is_worth_it, files)) < 2:
            yield iter(files)
            return
        from concurrent.futures import ThreadPoolExecutor

        try:
            with ThreadPoolExecutor(READS_AT_ONCE) as pool:
                yield self._ahead_of(files, pool)
        finally:
            self._fetched = {}

    def _ahead_of(self, files: Sequence[StoredFile], pool: "ThreadPoolExecutor") -> Iterator[StoredFile]:
        for place, file in enumerate(files):
            urls = [each.url for each in files[place : place + 1 + READS_AT_ONCE] if _is_worth_it(each)]
            self._fetched = {url: self._fetched.get(url) or pool.submit(self._fetch, url) for url in urls}
            yield file

    def _fetch(self, url: str) -> bytes:
        with self._store.open(url) as stream:
            return stream.read(SMALL_FILE)


def _is_worth_it(file: StoredFile) -> bool:
    return "://" in file.url and file.size < SMALL_FILE
