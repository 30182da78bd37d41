"""Streams for files that are on another machine."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

from airflow_provider_healthcheck.errors.diagnosis import TransientError
from airflow_provider_healthcheck.stores.base import StoredFile
from airflow_provider_healthcheck.temporary import temporary_folder

SMALLEST_FETCH = 256 * 1024
LARGEST_FETCH = 16 * 1024 * 1024

Fetch = Callable[[int, int], bytes | None]
"""From a start and a length to those bytes, or to ``None`` if the version that was opened is no longer there."""


class FileChangedError(TransientError):
    def __init__(self, url: str) -> None:
        advice = "Try again once the sender has finished with it."
        super().__init__(f"{url} was changed or taken away while it was being read.", advice=advice)


class ObjectAddress(NamedTuple):
    root: str
    """The URL up to the key, with its slash."""
    bucket: str
    key: str


def split_url(url: str) -> ObjectAddress:
    """Keys are taken as written: ``?``, ``#`` and ``%`` mean nothing special in them."""
    scheme, _, rest = url.partition("://")
    bucket, _, key = rest.partition("/")
    return ObjectAddress(f"{scheme}://{bucket}/", bucket, key)


def open_in_ranges(file: StoredFile, fetch: Fetch) -> BinaryIO:
    """A seekable stream over one version of the file."""
    return io.BufferedReader(_RangeReader(file, fetch))


@contextmanager
def expecting_file(url: str, not_found: type[Exception]) -> Iterator[None]:
    """Turn a library's own "not found" into Python's."""
    try:
        yield
    except not_found as error:
        raise FileNotFoundError(f"No such file: {url}") from error


@contextmanager
def staged_on_disk(upload: Callable[[str], object]) -> Iterator[BinaryIO]:
    """A temporary file, uploaded only if the block ends without an error."""
    with temporary_folder() as folder:
        path = os.path.join(folder, "upload")
        with open(path, "wb") as stream:
            yield stream
        upload(path)


class _RangeReader(io.RawIOBase):
    """Fetches little after a seek, so that a footer is cheap, and more as reading goes on in order."""

    def __init__(self, file: StoredFile, fetch: Fetch) -> None:
        self._url, self._size, self._fetch = file.url, file.size, fetch
        self._position = self._block_start = 0
        self._block = b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("Cannot seek before the start of the file.")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        if not 0 <= self._position - self._block_start < len(self._block):
            self._fetch_block(len(buffer))
        piece = memoryview(self._block)[self._position - self._block_start :][: len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)

    def _fetch_block(self, wanted: int) -> None:
        in_order = self._position == self._block_start + len(self._block)
        length = max(wanted, SMALLEST_FETCH, 4 * len(self._block) if in_order else 0)
        length = min(length, LARGEST_FETCH, self._size - self._position)
        self._block = b""
        if (block := self._fetch(self._position, length)) is None:
            raise FileChangedError(self._url)
        if len(block) != length:
            raise ConnectionError(f"The store sent {len(block):,} bytes of {self._url} when asked for {length:,}.")
        self._block, self._block_start = block, self._position
