"""The hashes of stored files, taken once each from the bytes that a pass reads anyway."""

import io
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from heapq import heappop, heappush
from threading import Lock
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from airflow_provider_healthcheck.stores.base import Store, StoredFile
from airflow_provider_healthcheck.stores.read_ahead import READS_AT_ONCE

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

SHA256 = "sha256"
_WORTH_A_THREAD = 256 << 10
_MOST_HELD = 32 << 20
_PIECE = 4 << 20


class Hashes:
    """For one check of a delivery. The SHA-256 of ``files`` is taken as far as they happen to be read."""

    def __init__(self, files: Sequence[StoredFile] = ()) -> None:
        self._beside = cache(_hashing_thread)
        self._running = {file.url: {SHA256: _RunningHash(SHA256, self._beside)} for file in files}
        self._required: dict[str, set[str]] = {}

    def require(self, url: str, algorithms: set[str]) -> None:
        """What ``finish`` must give for a file that is opened from now on."""
        self._required[url], known = algorithms, self._running.get(url, {})
        self._running[url] = known | {name: _RunningHash(name, self._beside) for name in algorithms - known.keys()}

    def watch(self, url: str, stream: BinaryIO) -> BinaryIO:
        running = self._running.get(url)
        return cast(BinaryIO, _HashedStream(stream, list(running.values()))) if running else stream

    def finish(self, url: str, watched: Any) -> dict[str, str]:
        """The required hashes, by algorithm. It reads from the file's stream whatever no pass had need of."""
        if required := {name: self._running[url][name] for name in self._required.get(url, ())}:
            _read_from(watched, min(running.length for running in required.values()))
        return {name: running.hexdigest() for name, running in required.items()}

    def sha256s(self, store: Store, files: Sequence[StoredFile], *, read_rest: bool = True) -> dict[str, str]:
        """By URL, for the files of which exactly the listed number of bytes went by.

        :param read_rest: First read whatever the pass had no need of.
        """
        running = {file.url: self._running[file.url][SHA256] for file in files}

        def complete(url: str) -> None:
            with suppress(FileNotFoundError), self.watch(url, store.open(url)) as stream:
                _read_from(stream, running[url].length)

        if read_rest and (unread := [file.url for file in files if running[file.url].length < file.size]):
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(READS_AT_ONCE) as pool:
                list(pool.map(complete, unread))
        return {file.url: running[file.url].hexdigest() for file in files if running[file.url].length == file.size}


def _hashing_thread() -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(1, thread_name_prefix="healthcheck-hash")


def _read_from(stream: BinaryIO, start: int) -> None:
    stream.seek(start)
    while stream.read(_PIECE):
        pass


class _Crc32:
    def __init__(self) -> None:
        self._value = 0

    def update(self, data: memoryview) -> None:
        self._value = zlib.crc32(data, self._value)

    def hexdigest(self) -> str:
        return f"{self._value:08x}"


class _RunningHash:
    """Of a file's first ``length`` bytes."""

    def __init__(self, algorithm: str, beside: Callable[[], "ThreadPoolExecutor"]) -> None:
        import hashlib

        self.length, self._lock, self._beside = 0, Lock(), beside
        self._hash = _Crc32() if algorithm == "crc32" else hashlib.new(algorithm, usedforsecurity=False)
        self._busy: Future[None] | None = None
        self._ahead: list[tuple[int, bytes]] = []
        """What was read out of order, such as a footer, by where it starts."""
        self._held = 0

    def take(self, start: int, data: bytes) -> None:
        with self._lock:
            if start <= self.length:
                self._extend(start, data)
                while self._ahead and self._ahead[0][0] <= self.length:
                    self._held -= len(self._ahead[0][1])
                    self._extend(*heappop(self._ahead))
            elif self._held + len(data) <= _MOST_HELD:
                heappush(self._ahead, (start, data))
                self._held += len(data)

    def drop_what_is_ahead(self) -> None:
        with self._lock:
            self._ahead, self._held = [], 0

    def hexdigest(self) -> str:
        self._wait()
        return self._hash.hexdigest()

    def _extend(self, start: int, data: bytes) -> None:
        if not (piece := memoryview(data)[self.length - start :]):
            return
        self._wait()
        self.length += len(piece)
        if len(piece) < _WORTH_A_THREAD:
            self._hash.update(piece)
        else:
            self._busy = self._beside().submit(self._hash.update, piece)

    def _wait(self) -> None:
        if self._busy:
            self._busy.result()


class _HashedStream(io.BufferedIOBase):
    def __init__(self, stream: BinaryIO, running: Sequence[_RunningHash]) -> None:
        self._stream, self._running, self._position = stream, running, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = self._stream.seek(offset, whence)
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        start, data = self._position, self._stream.read(-1 if size is None else size)
        self._position += len(data)
        for running in self._running:
            running.take(start, data)
        return data

    def close(self) -> None:
        for running in self._running:
            running.drop_what_is_ahead()
        self._stream.close()
        super().close()
