"""Scenarios in which engines differ most: their own types, wide tables, and tables beside files."""

import csv
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from airflow_provider_healthcheck import Schema, Structure
from airflow_provider_healthcheck.errors.classify import classify
from airflow_provider_healthcheck.errors.diagnosis import Cause
from airflow_provider_healthcheck.events.results import Outcome
from airflow_provider_healthcheck.stores.local import LocalStore
from airflow_provider_healthcheck.tables.compare import compare_rows
from airflow_provider_healthcheck.tables.measures import RowGaps
from airflow_provider_healthcheck.tables.scratch import open_scratch
from tests.support.warehouses import slot_of

NO_INSTANTS = ("sqlite", "odbc_sqlite", "mariadb")
NO_NESTING = (*NO_INSTANTS, "postgresql", "odbc_postgresql")
TEXTS = ["7", "12.50", "2027-01-04", "2027-01-04 06:30:00", "true", "word"]
TEXT_TYPES = ["int", "decimal(12,2)", "date", "timestamp", "bool", "string"]


@pytest.fixture
def scratch():
    with open_scratch() as opened:
        yield opened


def file_rows(scratch, path):
    store = LocalStore()
    return scratch.add_files(store, [store.stat(str(path))], Structure(), None, "the file")


def csv_rows(scratch, names, rows):
    with (path := scratch.folder / f"{len(list(scratch.folder.iterdir()))}.csv").open("w", newline="") as file:
        csv.writer(file).writerows([names, *rows])
    return file_rows(scratch, path)


def parquet_rows(scratch, query):
    scratch.database.connection.sql(query).write_parquet(str(path := scratch.folder / "given.parquet"))
    return file_rows(scratch, path)


def changed(scratch, left, right):
    difference = compare_rows(left, right, lambda: scratch, key=["id"])
    assert difference.gaps == RowGaps(changed=len(difference.examples))
    return [int(key) for _, (key,) in difference.examples]


def selects(values):
    return " UNION ALL ".join(f"SELECT {place} AS id, {value} AS v" for place, value in enumerate(values))


@pytest.mark.parametrize(("schedule", "expected"), [("0 6 * * *", 3), ("0 * * * *", 1)])
def test_instants_are_read_on_the_feeds_clock_and_other_timestamps_as_they_stand(warehouse, schedule, expected):
    warehouse.skip_on(*NO_INSTANTS, because="it has no type for a time with a zone")
    clocks = ["2027-01-03 23:59:59", "2027-01-04 00:00:00", "2027-01-04 06:30:00", "2027-01-04 23:59:59"]
    values = [[clock, datetime.fromisoformat(f"{clock}-05:00").astimezone(UTC)] for clock in clocks]
    for column in ("clock", "instant"):
        rows = warehouse.rows(
            {"clock": "timestamp", "instant": "timestamptz"}, values, slot_of(schedule), date_column=column
        )
        assert rows.count() == expected


def test_times_equal_those_of_a_file_whatever_the_sessions_clock(warehouse, scratch):
    warehouse.skip_on(*NO_INSTANTS, because="it has no type for a time with a zone")
    columns = {"id": "int", "clock": "timestamp", "instant": "timestamptz"}
    table = warehouse.rows(columns, [[n, "2027-01-04 06:30:00.25", "2027-01-04 06:30:00-05:00"] for n in range(3)])
    same = ["2027-01-04 06:30:00.25", "2027-01-04T11:30:00Z"]
    lines = [[0, *same], [1, "2027-01-04 06:30:00.26", same[1]], [2, same[0], "2027-01-04T06:30:00Z"]]
    assert changed(scratch, csv_rows(scratch, columns, lines), table) == [1, 2]


def test_a_file_that_was_loaded_whole_is_proved_so_by_a_checksum(warehouse, scratch):
    warehouse.skip_on("odbc_sqlite", because="it has no hash function")
    stored = ["bigint", "decimal(12,2)", "date", "timestamp", "boolean", "text"]
    columns = {"id": "int"} | {f"c{n}": kind for n, kind in enumerate(stored)}
    table = warehouse.rows(columns, [[1, 7, Decimal("12.50"), *TEXTS[2:4], True, "é|,"], [2, *[None] * 6]])
    file = csv_rows(scratch, columns, [[1, *TEXTS[:5], "é|,"], [2, *[""] * 6]])
    assert compare_rows(file, table, lambda: pytest.fail("the rows travelled"), key=["id"]).gaps == RowGaps()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("[1, 2]", "[2, 1]"),
        ("['a, b']", "['a', 'b']"),
        ("MAP(['k'], [1])", "MAP(['k'], [2])"),
        ("{'a': 1, 'b': 'x'}", "{'a': 1, 'b': 'y'}"),
    ],
    ids=["numbers", "words", "map", "record"],
)
def test_nested_values_are_matched_by_key(warehouse, scratch, one, other):
    warehouse.skip_on(*(NO_INSTANTS if one.startswith("[") else NO_NESTING), because="it has no such type")
    warehouse.skip_on("snowflake", because="fakesnow cannot describe such a column")
    if one.startswith("MAP"):
        warehouse.skip_on("bigquery", because="it has no plain type for a map")
    left, right = warehouse.rows_from(selects([one, one])), warehouse.rows_from(selects([one, other]))
    assert changed(scratch, left, right) == [1]
    assert changed(scratch, parquet_rows(scratch, selects([one, one])), right) == [1]
    assert right.check(Schema(columns={"id": None, "v": {"required": True}}), None).results[1].outcome is Outcome.PASSED


def test_bytes_that_spell_no_text_are_still_told_apart(warehouse, scratch):
    def table(*digits):
        return warehouse.rows({"id": "int", "v": "bytea"}, [[n, bytes.fromhex(one)] for n, one in enumerate(digits)])

    left, right = table("00ff", "fe"), table("00ff", "ff")
    assert changed(scratch, left, right) == [1]
    assert changed(scratch, parquet_rows(scratch, selects(["UNHEX('00ff')", "UNHEX('fe')"])), right) == [1]
    rules = Schema(columns={"id": None, "v": {"unique": True, "required": True}})
    assert table("fe", "ff").check(rules, None).results[1].outcome is Outcome.PASSED
    assert [finding.code for finding in table("fe", "fe").check(rules, None).results[1].findings] == ["UNIQUE"]


@pytest.mark.parametrize("width", [40, 200])
def test_a_wide_file_is_compared_with_the_text_that_it_was_loaded_as(warehouse, scratch, width):
    warehouse.skip_on("bigquery", because="the emulator does not find the dataset in so long a query")
    if width > 40:
        warehouse.skip_on("snowflake", because="the emulator takes minutes over so long a query")
    row = [TEXTS[n % len(TEXTS)] for n in range(width)]
    columns = dict.fromkeys(["id", *(f"c{n}" for n in range(width))], "text")
    table = warehouse.rows(columns, [["1", *row], ["2", *row]])
    assert changed(scratch, csv_rows(scratch, columns, [[1, *row], [2, *row]]), table) == []
    assert changed(scratch, csv_rows(scratch, columns, [[1, *row], [2, "8", *row[1:]]]), table) == [2]


def test_wide_files_get_room_for_their_columns_beyond_the_limit_of_memory(scratch, monkeypatch):
    monkeypatch.setattr("airflow_provider_healthcheck.tables.scratch.MEMORY_LIMIT", 10 << 20)
    columns, row = ["id", *(f"c{n}" for n in range(200))], ["a"] * 200
    left, right = (csv_rows(scratch, columns, [[1, *row], [2, first, *row[1:]]]) for first in "ab")
    assert changed(scratch, left, right) == [2]


def test_200_typed_columns_are_compared_with_text_in_the_same_database(warehouse, scratch):
    warehouse.skip_on("bigquery", "snowflake", because="the emulator takes minutes over so long a query")
    stored = ["bigint", "decimal(12,2)", "date", "timestamp"]
    typed = {"id": "int"} | {f"c{n}": stored[n % 4] for n in range(200)}
    row = [TEXTS[n % 4] for n in range(200)]
    texts = warehouse.rows(dict.fromkeys(typed, "text"), [["1", *row], ["2", "8", *row[1:]]])
    assert changed(scratch, texts, warehouse.rows(typed, [[1, *row], [2, *row]])) == [2]


def test_200_columns_of_text_are_checked_against_their_types(warehouse):
    warehouse.skip_on("bigquery", "snowflake", because="the emulator takes minutes over so long a query")
    names = [f"c{n}" for n in range(200)]
    row = [TEXTS[n % len(TEXTS)] for n in range(200)]
    rows = warehouse.rows(dict.fromkeys(names, "text"), [row, ["x", *row[1:-1], None]])
    rules = {name: {"type": TEXT_TYPES[n % len(TEXTS)], "required": True} for n, name in enumerate(names)}
    report = rows.check(Schema(columns=rules), None, sums=["c1"])
    faults = {(finding.column, finding.code) for finding in report.results[1].findings if "(s)" in finding.message}
    assert faults == {("c0", "TYPE_MISMATCH"), ("c199", "REQUIRED")}
    assert (report.rows, report.sums) == (2, {"c1": 25})


@pytest.mark.parametrize(
    "expression",
    ["NO_SUCH_FUNCTION(n)", "n n n", "CAST(COUNT(COUNT(n)) AS DATE)", "CAST({array} AS DATE)"],
    ids=["function", "syntax", "aggregate", "cast"],
)
def test_a_query_that_the_engine_cannot_compile_is_a_bug(warehouse, expression):
    warehouse.skip_on("snowflake", "bigquery", because="the emulator's errors are not the service's")
    if "array" in expression:
        warehouse.skip_on(*NO_INSTANTS, because="it has no arrays")
        expression = expression.format(array=warehouse.database.engine.sql("[n]"))
    rows = warehouse.rows({"n": "int"}, [[1]])
    with pytest.raises(Exception, match=r"\w") as refusal:
        rows.aggregate([expression])
    assert classify(refusal.value).cause is Cause.BUG
