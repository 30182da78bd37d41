"""The quarantine: JSON Lines with one bad row to a line. This is version 1 of its format."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from airflow_provider_healthcheck.data.stores.base import Store


class QuarantinedRow(NamedTuple):
    file: str
    line: int
    """The physical line, from 1, where the record starts. In a worksheet or Parquet file, the row."""
    column: str | None
    """``None`` if the fault is the whole row's."""
    reason: str
    raw: str
    """The record's text without its line end. For a worksheet or Parquet file, the row as a JSON object."""


def encode_row(row: QuarantinedRow) -> bytes:
    return json.dumps(row._asdict()).encode() + b"\n"


def read_quarantine(store: Store, url: str) -> Iterator[QuarantinedRow]:
    """Keys that a later version may add are ignored."""
    with store.open(url) as stream:
        for number, line in enumerate(stream, 1):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
                row = QuarantinedRow(*(record[key] for key in QuarantinedRow._fields))
            except (ValueError, KeyError, TypeError):
                keys = ", ".join(QuarantinedRow._fields)
                raise ValueError(
                    f"{url}, line {number}: expected a quarantined row, a JSON object with {keys}."
                ) from None
            yield row
