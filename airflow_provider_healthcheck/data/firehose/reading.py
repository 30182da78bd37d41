"""Streaming the records of an error file, plain or gzipped, in memory that no file can raise."""

import codecs
import io
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, BinaryIO

from isal import igzip
from isal.igzip_lib import IsalError

from airflow_provider_healthcheck.data.firehose.payloads import GZIP_MAGIC
from airflow_provider_healthcheck.data.firehose.records import FailedRecord, Undecodable, decode_line
from airflow_provider_healthcheck.data.stores.base import Store, StoredFile

LONGEST_LINE = 32 * 2**20
_KEPT_OF_LONG_LINE = 1000
_BUFFER_SIZE = 2**20
_FILES_AHEAD = 8


def read_error_files(
    store: Store, files: Iterable[StoredFile]
) -> Iterator[tuple[str, Iterator[FailedRecord | Undecodable]]]:
    """Each file's URL, and an item for each of its lines that is not blank. Errors of access are raised."""
    for url, content in _fetch_ahead(store, files):
        with store.open(url) if content is None else io.BytesIO(content.result()) as stream:
            yield url, _read_lines(_decompressed(stream))


def _fetch_ahead(store: Store, files: Iterable[StoredFile]) -> Iterator[tuple[str, Future[bytes] | None]]:
    """A failing stream writes a small file every minute, and waiting for each in turn would take most of the time."""
    with ThreadPoolExecutor(_FILES_AHEAD) as pool:
        ahead: deque[tuple[str, Future[bytes] | None]] = deque()
        for file in files:
            ahead.append((file.url, pool.submit(store.read, file.url) if file.size <= _BUFFER_SIZE else None))
            if len(ahead) > _FILES_AHEAD:
                yield ahead.popleft()
        yield from ahead


def _decompressed(stream: Any) -> BinaryIO:
    # Firehose names objects without an extension, whatever they hold.
    is_gzip = stream.read(len(GZIP_MAGIC)) == GZIP_MAGIC
    stream.seek(0)
    return igzip.open(stream) if is_gzip else io.BufferedReader(stream, _BUFFER_SIZE)


def _read_lines(stream: BinaryIO) -> Iterator[FailedRecord | Undecodable]:
    number = 1
    try:
        while text := stream.readline(LONGEST_LINE):
            if len(text) == LONGEST_LINE:
                yield Undecodable(
                    number, text[:_KEPT_OF_LONG_LINE], f"longer than the limit of {LONGEST_LINE >> 20} MiB"
                )
                _skip_line(stream, text)
            elif text.startswith(b"{") or text.removeprefix(codecs.BOM_UTF8).strip():
                yield decode_line(number, text)
            number += 1
    except (EOFError, igzip.BadGzipFile, IsalError):  # type: ignore[misc]
        yield Undecodable(number, b"", "the file's gzip is damaged or cut short from here on")


def _skip_line(stream: BinaryIO, text: bytes) -> None:
    while text and not text.endswith(b"\n"):
        text = stream.readline(_BUFFER_SIZE)
