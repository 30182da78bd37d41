from decimal import Decimal

import pytest

from airflow_provider_healthcheck import Schema
from airflow_provider_healthcheck.events.results import FoundColumn, Outcome

STORED = {
    "id": "bigint",
    "amount": "decimal(12,2)",
    "rate": "double precision",
    "paid": "boolean",
    "day": "date",
    "at": "timestamp",
    "note": "text",
}
DECLARED = STORED | {"id": "int", "rate": "float", "paid": "bool", "note": "string"}
ROW = [1, Decimal("12.50"), 0.25, True, "2027-01-04", "2027-01-04 06:30:00", "fine"]


def verdict(rows, columns, **policy):
    result = rows.check(Schema(columns=columns, **policy), None).results[1]
    return result.outcome, [finding.code for finding in result.findings]


def broken(warehouse, stored, values, rules):
    """How many values break each rule."""
    result = warehouse.rows({"c": stored}, [[value] for value in values]).check(Schema(columns={"c": rules}), None)
    counted = [finding for finding in result.results[1].findings if "value(s)" in finding.message]
    return {finding.code: int(finding.message.split()[2]) for finding in counted}


def test_a_table_with_the_declared_columns_passes_after_one_pass_over_its_rows(warehouse):
    report = warehouse.rows(STORED, [ROW]).check(Schema(columns=DECLARED), None, sums=["amount", "absent"])
    assert [result.outcome for result in report.results] == [Outcome.PASSED] * 2
    assert (report.rows, report.sums) == (1, {"amount": Decimal("12.5")})
    assert {column.name: column.type for column in report.columns} == DECLARED
    assert sum("COUNT(" in statement for statement in warehouse.database.statements) == 1


def test_drift_is_judged_by_the_policy(warehouse):
    rows = warehouse.rows({"id": "text", "extra": "int"}, [["7", 1]])
    assert verdict(rows, {"ID": "int"}) == (Outcome.ACCEPTABLE_DRIFT, ["TYPE_CHANGED", "NEW_COLUMN"])
    assert verdict(rows, {"id": "int"}, on_drift="fail")[0] is Outcome.FAILED
    assert verdict(rows, {"id": None, "extra": "int", "gone": "int"}) == (Outcome.FAILED, ["MISSING_COLUMN"])


def test_a_first_delivery_is_the_baseline_for_the_next(warehouse):
    baseline = warehouse.rows(STORED, [ROW]).check(Schema(), None).columns
    assert warehouse.rows(STORED, [ROW]).check(Schema(), baseline).results[1].outcome is Outcome.PASSED
    changed = warehouse.rows(STORED | {"id": "text"}, [["A1", *ROW[1:]]]).check(Schema(), baseline).results[1]
    assert changed.outcome is Outcome.FAILED
    assert {finding.column for finding in changed.findings} == {"id"}
    assert FoundColumn(name="id", type="string") in changed.columns


def test_a_baseline_that_has_a_types_code_matches_its_name(warehouses):
    codes = {"xml": 142, "int[]": 1007, "double precision[]": 1022, "inet": 869, "timetz": 1266, "daterange": 3912}
    rows = warehouses["postgresql"].rows({f"c{code}": name for name, code in codes.items()}, [[None] * len(codes)])
    baseline = [FoundColumn(name=f"c{code}", type=f"type {code}") for code in codes.values()]
    report = rows.check(Schema(on_drift="fail"), baseline)
    assert ([column.type for column in report.columns], report.results[1].outcome) == (list(codes), Outcome.PASSED)


def test_no_rows_fail_the_structure_unless_allowed(warehouse):
    rows = warehouse.rows({"id": "int"}, [])
    assert rows.check(None, None).results[0].outcome is Outcome.FAILED
    assert rows.check(None, None, allow_empty=True).results[0].outcome is Outcome.PASSED


@pytest.mark.parametrize(
    ("stored", "rules", "good", "bad"),
    [
        (
            "text",
            "int",
            ["1", " -2 ", "9223372036854775807", "3.0", "", None],
            ["1.5", "9223372036854775808", "1\n2", "x"],
        ),
        ("text", "decimal(4,2)", ["12.34", "0.5", ".5", "1.2300", "007"], ["123.4", "1.234", ".", "1,5"]),
        ("text", "decimal(2,2)", ["0.12", ".1"], ["1.0"]),
        ("text", "float", ["1e5", "-.5"], ["NaN", "1e"]),
        ("text", "bool", ["true", "N", "0"], ["2", "maybe"]),
        ("text", "date", ["2028-02-29", "2027-01-04 00:00:00"], ["2027-02-29", "04/01/2027", "2027-01-04 10:00"]),
        ("text", "timestamp", ["2027-01-04T10:00:00.5", "2027-01-04"], ["2027-01-04 25:00"]),
        ("text", {"type": "date", "format": "%d/%m/%Y"}, ["31/01/2027"], ["01/31/2027", "2027-01-31"]),
        ("text", {"type": "decimal(9,2)", "format": "1.234,56"}, ["1.234,50", "7"], ["1,234"]),
        ("decimal(14,4)", "decimal(4,2)", [Decimal("1.2300")], [Decimal("1.2345"), Decimal(100)]),
        ("double precision", "int", [3.0, 1e15, -7.0], [3.5, 1e19]),
        ("double precision", "decimal(12,2)", [10.5, 1e9, 0.01], [10.555, 1e10]),
        ("decimal(30,4)", "int", [Decimal(2**63 - 1), Decimal(-(2**63))], [Decimal(2**63), Decimal("0.5")]),
        ("timestamp", "date", ["2027-01-04 00:00:00"], ["2027-01-04 00:00:01"]),
    ],
)
def test_every_value_is_tried_against_its_declared_type(warehouse, stored, rules, good, bad):
    if stored == "decimal(30,4)":
        warehouse.skip_on("sqlite", because="it keeps a number of this size as a float")
    assert broken(warehouse, stored, good, rules) == {}
    assert broken(warehouse, stored, good + bad, rules) == {"TYPE_MISMATCH": len(bad)}


@pytest.mark.parametrize(
    ("stored", "values", "rules", "expected"),
    [
        ("text", ["a", "", " \t", None], {"required": True}, {"REQUIRED": 3}),
        ("decimal(14,4)", [Decimal(1), Decimal("1.5")], {"type": "int"}, {"TYPE_MISMATCH": 1}),
        (
            "timestamp",
            ["2027-01-04 04:59:00", "2027-01-04 05:01:00"],
            {"type": "timestamp", "timezone": "America/New_York", "max": "2027-01-04 10:00Z"},
            {"MAX": 1},
        ),
        ("text", ["a", "A", "a ", "a", None, None], {"unique": True}, {"UNIQUE": 1}),
        ("text", ["1", "01", "2"], {"type": "int", "unique": True}, {"UNIQUE": 1}),
        ("text", ["AB1", "ab1", "AB12", "xAB1", "Z", None], {"pattern": r"[A-Z]{2}\d|Z"}, {"PATTERN": 3}),
        ("text", ["it's", "IT'S", "100%", None], {"allowed": ["it's", "100%"]}, {"ALLOWED": 1}),
        (
            "int",
            [1, 2, 3, None],
            {"type": "int", "allowed": [1, 3], "min": 2, "max": 2},
            {"ALLOWED": 1, "MIN": 1, "MAX": 1},
        ),
        ("text", ["9", "10", "x"], {"type": "int", "min": 10}, {"TYPE_MISMATCH": 1, "MIN": 1}),
        ("decimal(5,2)", [Decimal("0.10"), Decimal("0.11")], {"type": "decimal(5,2)", "max": 0.1}, {"MAX": 1}),
        ("boolean", [True, False], {"type": "bool", "allowed": [True]}, {"ALLOWED": 1}),
        ("date", ["2027-01-03", "2027-01-04"], {"type": "date", "min": "2027-01-04"}, {"MIN": 1}),
        ("text", ["31/12/2026", "01/02/2027"], {"type": "date", "format": "%d/%m/%Y", "min": "2027-01-04"}, {"MIN": 1}),
        (
            "text",
            ["2027-01-04T10:30+01:00", "2027-01-04 10:01Z"],
            {"type": "timestamp", "max": "2027-01-04 10:00"},
            {"MAX": 1},
        ),
    ],
)
def test_column_rules_run_in_the_engine(warehouse, stored, values, rules, expected):
    if "REQUIRED" in expected:
        warehouse.skip_on("odbc_sqlite", because="without regular expressions, a tab is not blank")
    assert broken(warehouse, stored, values, rules) == expected


def test_findings_hold_no_values(warehouse):
    rows = warehouse.rows({"c": "text"}, [["secret-123"]] * 2)
    rules = {"type": "string", "unique": True, "pattern": "x", "allowed": ["x"]}
    result = rows.check(Schema(columns={"c": rules}), None).results[1]
    assert len(result.findings) == 3
    assert "secret" not in result.model_dump_json()
