"""Picking a few of a block's records for the sample, without decoding the others."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.formats.json.framing import Framing, Lines
from airflow_provider_healthcheck.formats.json.records import decode
from airflow_provider_healthcheck.formats.rows import Cells, Picked, cell_text
from airflow_provider_healthcheck.formats.sample import runs_of

_NEXT_LINE = re.compile(r"\n[ \t]*(?=\{)")
_NEXT_VALUE = re.compile(r"\}\s*,?\s*(?=\{)")
_BETWEEN = re.compile(r"[\s,]*")
_MOST_TRIES = 200


def pick_records(block: bytes, framing: Framing, names: Sequence[str], places: Sequence[int], rows: int) -> Picked:
    if len(places) * 3 > rows:
        every = [item.value for item in chain.from_iterable(framing.items(block)) if isinstance(item.value, dict)]
        return Picked([every[place] for place in places if place < len(every)], partial(_read, names))
    text, keys, found = block.decode(), set(map(column_key, names)), list[dict[str, Any]]()
    boundary, end = _NEXT_LINE if isinstance(framing, Lines) else _NEXT_VALUE, 0
    for first, count in runs_of(places):
        for record, after in islice(_records_from(text, max(end, first * len(text) // rows), boundary, keys), count):
            found.append(record)
            end = after
    return Picked(found, partial(_read, names))


def _records_from(
    text: str, at: int, boundary: re.Pattern[str], keys: Collection[str]
) -> Iterator[tuple[dict[str, Any], int]]:
    """What looks like the start of a record may be inside one, so most of its keys must be columns."""
    for start in islice(boundary.finditer(text, at), _MOST_TRIES):
        try:
            record, end = decode(text, start.end())
            if 2 * sum(column_key(key) in keys for key in record) > len(record):
                while isinstance(record, dict):
                    yield record, end
                    record, end = decode(text, _BETWEEN.match(text, end).end())  # type: ignore[union-attr]
        except json.JSONDecodeError:
            continue


def _read(names: Sequence[str], records: list[dict[str, Any]]) -> dict[str, Cells]:
    by_key = [{column_key(name): value for name, value in record.items()} for record in records]
    return {name: [cell_text(record.get(key)) for record in by_key] for name in names if (key := column_key(name))}
