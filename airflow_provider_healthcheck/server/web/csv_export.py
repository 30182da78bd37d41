"""The event log as a CSV file that a spreadsheet opens as text."""

import csv
import io
import json
from collections.abc import Iterable, Iterator

from airflow_provider_healthcheck.core.events import Event

_SUBJECT = ("feed", "slot", "control", "dag_id", "run_id", "task_id", "try_number", "map_index", "connection")
_DIAGNOSIS = {"error_kind": "kind", "cause": "cause", "side": "side", "advice": "advice"}
COLUMNS = ("at", "kind", *_SUBJECT, "actor", "message", *_DIAGNOSIS, "error", "details", "id", "version")
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def as_csv(pages: Iterable[list[Event]]) -> Iterator[str]:
    # Without the mark, Excel reads UTF-8 as the local code page.
    yield "\ufeff" + _lines([COLUMNS])
    for events in pages:
        yield _lines(map(_row, events))


def _row(event: Event) -> list[object]:
    fields = event.model_dump(mode="json")
    diagnosis = fields["diagnosis"] or {}
    fields |= {column: diagnosis.get(key) for column, key in _DIAGNOSIS.items()}
    fields["details"] = json.dumps(fields["details"], ensure_ascii=False) if fields["details"] else None
    return [_as_text(fields[column]) for column in COLUMNS]


def _as_text(value: object) -> object:
    is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value


def _lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()
