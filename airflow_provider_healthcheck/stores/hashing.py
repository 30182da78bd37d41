"""The SHA-256 of stored files, taken from the bytes that a pass reads anyway."""

import hashlib
import io
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from heapq import heappop, heappush
from threading import Lock
from typing import Any, BinaryIO, cast

from airflow_provider_healthcheck.stores.base import ReadOnlyStore, Store, StoredFile

_WORTH_A_THREAD = 256 << 10
_MOST_HELD = 32 << 20
_PIECE = 4 << 20
_READS_AT_ONCE = 8


class _RunningHash:
    """Of a file's first ``length`` bytes."""

    def __init__(self, beside: ThreadPoolExecutor) -> None:
        self.length, self.lock = 0, Lock()
        self._beside, self._hash = beside, hashlib.sha256()
        self._busy: Future[None] | None = None

    def extend(self, start: int, data: bytes) -> None:
        if not (piece := memoryview(data)[self.length - start :]):
            return
        self._wait()
        self.length += len(piece)
        if len(piece) < _WORTH_A_THREAD:
            self._hash.update(piece)
        else:
            self._busy = self._beside.submit(self._hash.update, piece)

    def hexdigest(self) -> str:
        self._wait()
        return self._hash.hexdigest()

    def _wait(self) -> None:
        if self._busy:
            self._busy.result()


class _HashedStream(io.BufferedIOBase):
    def __init__(self, stream: BinaryIO, running: _RunningHash) -> None:
        self._stream, self._running = stream, running
        self._ahead: list[tuple[int, bytes]] = []
        """What was read out of order, such as a footer, by where it starts."""
        self._held = self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._stream.seek(offset, whence)
        self._position = self._stream.tell()
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        start, data = self._position, self._stream.read(-1 if size is None else size)
        self._position += len(data)
        with self._running.lock:
            if start <= self._running.length:
                self._running.extend(start, data)
                while self._ahead and self._ahead[0][0] <= self._running.length:
                    self._held -= len(self._ahead[0][1])
                    self._running.extend(*heappop(self._ahead))
            elif self._held + len(data) <= _MOST_HELD:
                heappush(self._ahead, (start, data))
                self._held += len(data)
        return data

    def close(self) -> None:
        self._ahead.clear()
        self._stream.close()
        super().close()


class HashingStore(ReadOnlyStore):
    """Stands in for a store during one pass over these files. Large pieces are hashed on another thread."""

    def __init__(self, store: Store, files: Sequence[StoredFile]) -> None:
        self.store, self._beside = store, ThreadPoolExecutor(1, thread_name_prefix="healthcheck-hash")
        self._hashes = {file.url: _RunningHash(self._beside) for file in files}

    def scan(self, prefix: str, deep: bool) -> Any:  # type: ignore[override]
        return self.store.scan(prefix, deep)

    def stat(self, url: str) -> StoredFile:
        return self.store.stat(url)

    def read(self, url: str) -> bytes:
        return self.store.read(url)

    def open(self, url: str) -> BinaryIO:
        stream = self.store.open(url)
        return cast(BinaryIO, _HashedStream(stream, self._hashes[url])) if url in self._hashes else stream

    def digests(self, files: Sequence[StoredFile], *, read_rest: bool = True) -> dict[str, str]:
        """By URL, for the files of which exactly the listed number of bytes went by.

        :param read_rest: First read whatever the pass had no need of.
        """
        if read_rest and (unread := [file for file in files if self._hashes[file.url].length < file.size]):
            with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
                list(pool.map(self._read_rest, unread))
        whole = (file for file in files if self._hashes[file.url].length == file.size)
        return {file.url: self._hashes[file.url].hexdigest() for file in whole}

    def _read_rest(self, file: StoredFile) -> None:
        with suppress(FileNotFoundError), self.open(file.url) as stream:
            stream.seek(self._hashes[file.url].length)
            while stream.read(_PIECE):
                pass
