"""``healthcheck diff``: the rows that differ between two sets of files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb

from airflow_provider_healthcheck.cli import output
from airflow_provider_healthcheck.cli.inputs import build_from_options, find_files, read_schema
from airflow_provider_healthcheck.cli.output import JsonFlag, UsageError
from airflow_provider_healthcheck.core.declarations.schema import Schema
from airflow_provider_healthcheck.core.declarations.structure import Structure
from airflow_provider_healthcheck.core.errors.exceptions import BadDataError
from airflow_provider_healthcheck.data.comparing.compare import compare_rows
from airflow_provider_healthcheck.data.comparing.scratch import Scratch, open_scratch
from airflow_provider_healthcheck.data.stores.open import open_store
from airflow_provider_healthcheck.data.tables.errors import CannotMeasureError
from airflow_provider_healthcheck.data.tables.rows import Rows

_LABELS = {
    "left_rows": "In the left",
    "right_rows": "In the right",
    "only_left": "Only in the left",
    "only_right": "Only in the right",
    "changed": "Changed",
}
_DIFFERENCES = ("only_left", "only_right", "changed", "only_left_columns", "only_right_columns")


def diff(
    left: str,
    right: str,
    /,
    *,
    key: list[str] | None = None,
    ignore: list[str] | None = None,
    schema: Path | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    sheet: str | None = None,
    no_header: bool = False,
    skip_footer: int = 0,
    show_keys: bool = False,
    as_json: JsonFlag = False,
) -> int:
    """Count the rows that differ between two sets of files. The order of rows and columns does not matter.

    :param left: A file or a quoted pattern, local or a URL.
    :param right: The same, in any format.
    :param key: A column to match rows by; repeat it for several. Without one, whole rows are matched.
    :param ignore: A column to leave out; repeat it for several.
    :param schema: A Schema in YAML or JSON, for the types and formats of text. Without one, they are inferred.
    :param encoding: The text's encoding, if not UTF-8.
    :param delimiter: One character or "tab", if the header does not show it.
    :param sheet: The worksheet to read.
    :param no_header: The first row is data.
    :param skip_footer: How many rows at the end to leave out.
    :param show_keys: Also print the first keys that differ.
    """
    if show_keys and not key:
        raise UsageError("--show-keys has nothing to show without --key. Name the column that identifies a row.")
    options = {"encoding": encoding, "delimiter": delimiter, "sheet": sheet, "skip_footer": skip_footer}
    structure, declared = build_from_options(Structure, header=not no_header, **options), read_schema(schema)
    try:
        with output.progress("Comparing"), open_scratch() as scratch:
            sides = [_open(scratch, path, structure, declared) for path in (left, right)]
            result = _compare(scratch, sides[0], sides[1], key or (), ignore or (), show_keys)
    except (BadDataError, duckdb.Error) as error:
        return _print_unreadable(error, as_json)
    except CannotMeasureError as error:
        raise UsageError(str(error)) from None
    (output.print_json if as_json else _print_text)(result)
    return output.FINDING if any(result[name] for name in _DIFFERENCES) else output.HEALTHY


def _open(scratch: Scratch, path: str, structure: Structure, schema: Schema | None) -> Rows:
    with output.refusing(OSError, ValueError, ImportError):
        store = open_store(path)
        files = find_files(store, path)
    if not files:
        raise UsageError(f"No file matches {path}.")
    try:
        with output.refusing(OSError, ImportError):
            return scratch.add_files(store, files, structure, schema, path)
    except BadDataError as error:
        # The two sides' files often have the same name.
        raise BadDataError(f"In {path}: {error}") from error


def _compare(
    scratch: Scratch, left: Rows, right: Rows, key: Sequence[str], ignore: Sequence[str], show_keys: bool
) -> dict[str, Any]:
    ignored = [(left if left.find(name) else right).column(name).name for name in ignore]

    def kept(rows: Rows) -> list[str]:
        return [column.name for column in rows.columns if column not in map(rows.find, ignored)]

    shared = [name for name in kept(left) if right.find(name)]
    difference = compare_rows(left, right, lambda: scratch, key=key, compare=shared)
    names = list(dict.fromkeys(left.column(name).name for name in key))
    keys = [{"difference": gap, "key": dict(zip(names, values, strict=True))} for gap, values in difference.examples]
    return {
        "left_rows": left.count(),
        "right_rows": right.count(),
        **difference.gaps._asdict(),
        "only_left_columns": [name for name in kept(left) if not right.find(name)],
        "only_right_columns": [name for name in kept(right) if not left.find(name)],
        **({"keys": keys} if show_keys else {}),
    }


def _print_text(result: dict[str, Any]) -> None:
    output.print_table(["Rows", "Count"], [(label, f"{result[name]:,}") for name, label in _LABELS.items()])
    for side in ("left", "right"):
        if columns := result[f"only_{side}_columns"]:
            output.print_line(f"Columns only in the {side}, not compared: {', '.join(columns)}")
    if keys := result.get("keys"):
        output.print_line()
        output.print_table(["Row", *keys[0]["key"]], [(_LABELS[k["difference"]], *k["key"].values()) for k in keys])


def _print_unreadable(error: Exception, as_json: bool) -> int:
    message = f"The files could not be compared. {str(error).splitlines()[0]}"
    output.print_json({"error": message}) if as_json else output.print_line(message)
    return output.FINDING
