"""The quarantine, JSON Lines with one bad row to a line, and where it and the clean rows go."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from json.encoder import encode_basestring_ascii
from shutil import copyfileobj
from typing import NamedTuple

from airflow_provider_healthcheck.errors.masking import mask_secrets
from airflow_provider_healthcheck.feeds.declarations.stages import ErrorView
from airflow_provider_healthcheck.stores.base import Store

NOT_DATA = frozenset({"TOTAL_ROW", "REPEATED_HEADER", "SECOND_HEADER", "FOOTER_ROW", "ERROR_RECORD"})
"""The codes of rows that no fix can turn into data."""
_REQUIRED_KEYS = ("file", "line", "column", "reason", "raw")


class QuarantinedRow(NamedTuple):
    file: str
    line: int
    """The physical line, from 1, where the record starts. In a worksheet or Parquet file, the row."""
    column: str | None
    """``None`` if the fault is the whole row's."""
    reason: str
    raw: str
    """The record's text without its line end. For a worksheet or Parquet file, the row as a JSON object."""
    code: str | None = None
    """The finding's code, for a row of a file. Version 1 of the format has none."""


def encode_row(row: QuarantinedRow, **more: str) -> bytes:
    keys = QuarantinedRow._fields if row.code else _REQUIRED_KEYS
    return json.dumps(dict(zip(keys, row, strict=False)) | more).encode() + b"\n"


def encoder_like(row: QuarantinedRow) -> Callable[[int, str], str]:
    """As ``encode_row``, and many times as fast, for rows that differ from this one only in their line and text."""
    start, rest = encode_row(row._replace(line=0, raw="")).decode().split('"line": 0')
    middle, end = rest.split('"raw": ""')
    return lambda line, raw: f'{start}"line": {line}{middle}"raw": {encode_basestring_ascii(raw)}{end}'


def read_quarantine(store: Store, url: str) -> Iterator[QuarantinedRow]:
    """Keys that a later version may add are ignored."""
    with store.open(url) as stream:
        for number, line in enumerate(stream, 1):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
                row = QuarantinedRow(**{key: record[key] for key in _REQUIRED_KEYS}, code=record.get("code"))
            except (ValueError, KeyError, TypeError):
                keys = ", ".join(_REQUIRED_KEYS)
                raise ValueError(
                    f"{url}, line {number}: expected a quarantined row, a JSON object with {keys}."
                ) from None
            yield row


@dataclass(frozen=True)
class SplitTarget:
    store: Store
    folder: str
    view: ErrorView
    urls: tuple[str, str] | None = None
    """The clean file and the quarantine, if they are not to have their usual names in the folder."""
    keep_clean: bool = False
    """Write the good rows of a readable delivery even if it fails, as when a person has let the run continue."""

    @property
    def clean_url(self) -> str:
        return self.urls[0] if self.urls else f"{self.folder.rstrip('/')}/clean.{self.view.format}"

    @property
    def quarantine_url(self) -> str:
        return self.urls[1] if self.urls else f"{self.folder.rstrip('/')}/quarantine.jsonl"

    def keep_quarantine(self, delivery: str) -> str:
        """The slot's next delivery replaces the quarantine, so each gets a copy of its own. Returns its URL."""
        url = f"{self.folder.rstrip('/')}/deliveries/{delivery}.jsonl"
        with self.store.open(self.quarantine_url) as rows, self.store.write(url) as copy:
            copyfileobj(rows, copy, 1 << 20)
        return url


def count_reason(reasons: dict[str, int], error: BaseException) -> None:
    """Under the error's class or HTTP status, since its text may quote the record."""
    from airflow_provider_healthcheck.errors.evidence import read_field  # It would slow the start of every check.

    status = read_field(error, "response.status_code") or read_field(error.__cause__, "response.status_code")
    name = f"HTTP {status}" if isinstance(status, int) else type(error).__name__
    reasons[name] = reasons.get(name, 0) + 1


def describe_rejected(source: str, position: int, raw: bytes, error: BaseException) -> QuarantinedRow:
    return QuarantinedRow(source, position, None, f"{type(error).__name__}: {mask_secrets(str(error))}", raw.decode())
