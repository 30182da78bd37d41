"""``healthcheck diff``: the rows that differ between two sets of files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import duckdb

from airflow_provider_healthcheck.cli import output
from airflow_provider_healthcheck.cli.inputs import (
    access_errors,
    build_from_options,
    find_files,
    find_key,
    read_schema,
    read_structure,
    structure_option,
)
from airflow_provider_healthcheck.cli.output import FILE, UsageError, json_flag, reading_options
from airflow_provider_healthcheck.errors.diagnosis import BadDataError
from airflow_provider_healthcheck.feeds.declarations.schema import Schema
from airflow_provider_healthcheck.feeds.declarations.stages import Reconciliation
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.formats.drift import is_never_a_name
from airflow_provider_healthcheck.formats.opening import named_format
from airflow_provider_healthcheck.formats.rows import TypeEveryLineError
from airflow_provider_healthcheck.stores.open import open_store
from airflow_provider_healthcheck.stores.patterns import name_of
from airflow_provider_healthcheck.stores.table_logs import live_files
from airflow_provider_healthcheck.tables.columns import TableColumn
from airflow_provider_healthcheck.tables.compare import by_old_names, compare_rows
from airflow_provider_healthcheck.tables.engines import CannotMeasureError
from airflow_provider_healthcheck.tables.rows import Rows
from airflow_provider_healthcheck.tables.scratch import Scratch, open_scratch

_LABELS = {
    "left_rows": "In the left",
    "right_rows": "In the right",
    "only_left": "Only in the left",
    "only_right": "Only in the right",
    "changed": "Changed",
}
_DIFFERENCES = ("only_left", "only_right", "changed", "only_left_columns", "only_right_columns")


@click.command()
@click.argument("left")
@click.argument("right")
@click.option("--key", multiple=True, help="A column to match rows by; may be repeated. By default, the whole row.")
@click.option("--ignore", multiple=True, help="A column to leave out; may be repeated.")
@click.option("--renamed", multiple=True, metavar="LEFT=RIGHT", help="A column's two names; may be repeated.")
@click.option(
    "--within",
    multiple=True,
    metavar="COLUMN=MARGIN",
    help="How far a column's values may differ, such as amount=0.01, rate=0.1% or paid_at=2s; may be repeated.",
)
@click.option("--schema", type=FILE, help="A Schema in YAML or JSON, for the types and formats of text.")
@structure_option
@reading_options
@click.option("--show-keys", is_flag=True, help="Also print the first keys that differ.")
@json_flag
def diff(
    left: str,
    right: str,
    key: Sequence[str],
    ignore: Sequence[str],
    renamed: Sequence[str],
    within: Sequence[str],
    schema: Path | None,
    structure_file: Path | None,
    show_keys: bool,
    as_json: bool,
    **reading: Any,
) -> int:
    """Count the rows that differ between two sets of files. The order of rows and columns does not matter.

    LEFT and RIGHT are each a file or a quoted pattern, local or a URL, in any format.
    """
    if show_keys and not key:
        raise UsageError("--show-keys has nothing to show without --key. Name the column that identifies a row.")
    if within and not key:
        raise UsageError("--within needs --key, to pair the rows. Name the column that identifies a row.")
    # With no key, the whole row is one.
    rule = build_from_options(
        Reconciliation, key=key or "*", renamed=_pairs("--renamed", renamed), within=_pairs("--within", within)
    )
    structure, declared = read_structure(structure_file, **reading), read_schema(schema)

    def compare(*, leaves_lines: bool) -> dict[str, Any]:
        with open_scratch() as scratch:
            one = _open(scratch, left, structure, declared, leaves_lines)
            other = _open(scratch, right, structure, _as_renamed(declared, rule), leaves_lines)
            equal = scratch.cancel_equal_lines(one, other) if leaves_lines else 0
            counts = {"left_rows": one.count() + equal, "right_rows": other.count() + equal}
            return counts | _compare(scratch, one, other, key, ignore, rule, show_keys)

    # Equal lines are different rows if columns have swapped names, and are rare if a column is to be ignored.
    is_alike = not (renamed or ignore) and named_format(left, structure) == named_format(right, structure)
    try:
        with output.progress("Comparing"):
            try:
                result = compare(leaves_lines=is_alike)
            except TypeEveryLineError:
                result = compare(leaves_lines=False)
    except (BadDataError, duckdb.Error) as error:
        return _print_unreadable(error, as_json)
    except CannotMeasureError as error:
        raise UsageError(str(error)) from None
    (output.print_json if as_json else _print_text)(result)
    return output.FINDING if any(result[name] for name in _DIFFERENCES) else output.HEALTHY


def _pairs(option: str, given: Sequence[str]) -> Mapping[str, str]:
    pairs = dict(text.rpartition("=")[::2] for text in given)
    if len(pairs) < len(given) or not all(name and value for name, value in pairs.items()):
        raise UsageError(f"Give {option} once for each column, as the column's name, an equals sign and a value.")
    return pairs


def _as_renamed(schema: Schema | None, rule: Reconciliation) -> Schema | None:
    if not (schema and schema.columns):
        return schema
    # A renamed column comes last, to win over any that had its new name.
    columns = sorted(schema.columns.items(), key=lambda item: rule.in_target(item[0]) != item[0])
    return (
        schema.model_copy(update={"columns": {rule.in_target(name): column for name, column in columns}})
        if rule.renamed
        else schema
    )


def _open(scratch: Scratch, path: str, structure: Structure, schema: Schema | None, leaves_lines: bool) -> Rows:
    with output.refusing(ValueError, *access_errors(path)):
        store = open_store(path)
        files = live_files(store, find_files(store, path))
    if not files:
        raise UsageError(f"No file matches {path}.")
    try:
        return scratch.add_files(store, files, structure, schema, path, find_key=find_key, leaves_lines=leaves_lines)
    except (BadDataError, duckdb.Error) as error:
        # The two sides' files often have the same name.
        problem = str(error).removeprefix(f"{name_of(path)}: ")
        raise BadDataError(f"In {path}: {problem}") from error
    except access_errors(path) as error:
        raise UsageError(str(error)) from error


def _compare(
    scratch: Scratch,
    left: Rows,
    right: Rows,
    key: Sequence[str],
    ignore: Sequence[str],
    rule: Reconciliation,
    show_keys: bool,
) -> dict[str, Any]:
    aliased = by_old_names(left, right, rule.renamed)
    ignored = [left.column(name).name if left.find(name) else aliased.name_of(right.column(name)) for name in ignore]

    def kept(rows: Rows) -> list[TableColumn]:
        return [column for column in rows.columns if column not in map(rows.find, ignored)]

    def shown(rows: Rows, column: TableColumn) -> str:
        return f"(column {rows.columns.index(column) + 1})" if is_never_a_name(column.name) else column.name

    def only_in(rows: Rows, other: Rows) -> list[str]:
        return [shown(rows, column) for column in kept(rows) if not rows.counterpart(column, other)]

    shared = [column.name for column in kept(left) if aliased.find(column.name)]
    difference = compare_rows(
        left, right, lambda: scratch, key=key, compare=shared, renamed=rule.renamed, within=rule.within
    )
    names = list(dict.fromkeys(left.column(name).name for name in key))
    keys = [{"difference": gap, "key": dict(zip(names, values, strict=True))} for gap, values in difference.examples]
    return {
        **difference.gaps._asdict(),
        "changed_columns": {shown(left, left.column(name)): count for name, count in difference.columns},
        "only_left_columns": only_in(left, aliased),
        "only_right_columns": only_in(aliased, left),
        **({"keys": keys} if show_keys else {}),
    }


def _print_text(result: dict[str, Any]) -> None:
    output.print_table(["Rows", "Count"], [(label, f"{result[name]:,}") for name, label in _LABELS.items()])
    for side in ("left", "right"):
        if columns := result[f"only_{side}_columns"]:
            output.print_line(f"Columns only in the {side}, not compared: {', '.join(columns)}")
    if changed := result["changed_columns"]:
        output.print_line()
        output.print_table(["Column", "Changed rows"], [(name, f"{count:,}") for name, count in changed.items()])
    if keys := result.get("keys"):
        output.print_line()
        output.print_table(["Row", *keys[0]["key"]], [(_LABELS[k["difference"]], *k["key"].values()) for k in keys])


def _print_unreadable(error: Exception, as_json: bool) -> int:
    message = f"The files could not be compared. {str(error).splitlines()[0]}"
    output.print_json({"error": message}) if as_json else output.print_line(message)
    return output.FINDING
