"""Streaming the records of an error file, plain or gzipped, in memory that no file can raise."""

import codecs
import io
from collections.abc import Iterator
from typing import Any, BinaryIO

from isal import igzip, isal_zlib

from airflow_provider_healthcheck.data.files import Store
from airflow_provider_healthcheck.data.firehose.payloads import GZIP_MAGIC
from airflow_provider_healthcheck.data.firehose.records import FailedRecord, Undecodable, decode_line

LONGEST_LINE = 32 * 2**20
_KEPT_OF_LONG_LINE = 1000
_BUFFER_SIZE = 2**20


def read_error_file(store: Store, url: str) -> Iterator[FailedRecord | Undecodable]:
    """One item for each line that is not blank. Errors of access are raised."""
    with store.open(url) as stream:
        yield from _read_lines(_decompressed(stream))


def _decompressed(stream: Any) -> BinaryIO:
    # Firehose names objects without an extension, whatever they hold.
    is_gzip = stream.read(len(GZIP_MAGIC)) == GZIP_MAGIC
    stream.seek(0)
    return igzip.open(stream) if is_gzip else io.BufferedReader(stream, _BUFFER_SIZE)  # type: ignore[return-value]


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
    except (EOFError, igzip.BadGzipFile, isal_zlib.error):
        yield Undecodable(number, b"", "the file's gzip is damaged or cut short from here on")


def _skip_line(stream: BinaryIO, text: bytes) -> None:
    while text and not text.endswith(b"\n"):
        text = stream.readline(_BUFFER_SIZE)
