"""Renamed columns, margins and the count by column give one answer, wherever the rows are."""

import json
from datetime import timedelta

import pytest
from pydantic import ValidationError

from airflow_provider_healthcheck import Reconciliation
from airflow_provider_healthcheck.cli.main import main
from airflow_provider_healthcheck.tables.compare import compare_rows
from airflow_provider_healthcheck.tables.engines import CannotMeasureError
from airflow_provider_healthcheck.tables.measures import RowGaps
from airflow_provider_healthcheck.tables.rows import Rows
from airflow_provider_healthcheck.tables.scratch import open_scratch

AT = "2027-01-04 23:59:59"
OLD = {"no": "int", "amt": "decimal(12,3)", "at": "timestamp", "note": "text", "paid": "boolean"}
NEW = {"id": "int", "amount": "decimal(12,2)", "paid_at": "timestamp", "note": "text", "paid": "boolean", "amt": "int"}
RENAMED = {"no": "id", "AMT": "Amount", "at": "paid_at"}
SENT = [
    [1, "1.004", AT + ".5", "a", True],
    [2, "2.000", AT, "b", True],
    [3, "3.000", AT, "c", True],
    [4, None, AT, None, True],
    [5, "5.001", AT, "e", False],
    [5, "7.001", AT, "e", False],
    [6, "6.000", AT, "lost", False],
]
LOADED = [
    [1, "1.00", AT, "a", True, 0],
    [2, "2.01", "2027-01-05 00:00:01", "B", False, 0],
    [3, "3.02", "2027-01-05 00:00:01.5", "c", True, 0],
    [4, "0.00", AT, "d", True, 0],
    [5, "7.00", AT, "e", False, 0],
    [5, "5.00", AT, "e", False, 0],
]
ANSWERS = [
    ({}, RowGaps(1, 0, 6), {"amt": 6, "at": 3, "note": 2, "paid": 1}),
    ({"amt": 0.01, "at": "2s"}, RowGaps(1, 0, 3), {"amt": 2, "note": 2, "at": 1, "paid": 1}),
    ({"amt": "0.5%", "at": "1d"}, RowGaps(1, 0, 3), {"amt": 2, "note": 2, "paid": 1}),
]


@pytest.fixture(scope="module")
def compare():
    with open_scratch() as scratch:

        def run(left, right, rejected=None, **keys):
            rule = Reconciliation(**{"key": ["no"], "renamed": RENAMED} | keys)
            options = {name: getattr(rule, name) for name in ("key", "compare", "renamed", "within")}
            return compare_rows(left, right, lambda: scratch, rejected=rejected, **options)

        yield run


@pytest.mark.parametrize("elsewhere", [False, True])
def test_tables(warehouse, warehouses, compare, elsewhere):
    keeper = warehouses["postgresql" if warehouse.name == "sqlite" else "sqlite"] if elsewhere else warehouse
    left, right = warehouse.rows(OLD, SENT), keeper.rows(NEW, LOADED)
    quarantines = [keeper.rows({name: "int"}, [[6]]) for name in ("no", "id")]
    for within, gaps, columns in ANSWERS:
        difference = compare(left, right, within=within)
        assert (difference.gaps, list(difference.columns)) == (gaps, list(columns.items()))
        for rejected in quarantines:
            difference = compare(left, right, rejected, within=within)
            assert (difference.gaps, dict(difference.columns)) == (gaps._replace(only_left=0), columns)


@pytest.fixture
def diff(tmp_path, capsys):
    def run(left, right, *options):
        for name, rows in (("a.csv", left), ("b.csv", right)):
            lines = (",".join("" if value is None else str(value) for value in row) + "\n" for row in rows)
            (tmp_path / name).write_text("".join(lines))
        code = main(["diff", str(tmp_path / "a.csv"), str(tmp_path / "b.csv"), "--json", *options])
        printed = capsys.readouterr()
        return code, json.loads(printed.out) if printed.out else printed.err

    return run


@pytest.mark.parametrize(("within", "gaps", "columns"), ANSWERS)
def test_files(diff, within, gaps, columns):
    options = [f"--renamed={old}={new}" for old, new in RENAMED.items()]
    options += [f"--within={column}={margin}" for column, margin in within.items()]
    _, result = diff([OLD, *SENT], [NEW, *LOADED], "--key=no", *options)
    assert (RowGaps(*map(result.get, RowGaps._fields)), result["changed_columns"]) == (gaps, columns)
    assert (result["only_left_columns"], result["only_right_columns"]) == ([], ["amt"])


@pytest.mark.parametrize(
    ("margin", "near", "far"),
    [
        (
            "0.01",
            [("1.00", "1.01"), ("x", "x")],
            [("1", "1.0100001"), ("1", "one"), ("9e19", "-9e19"), ("1e30", "2e30")],
        ),
        ("1%", [("1.00", "1.01"), ("1e30", "1.001e30")], [("0", "1e-30"), ("1e999", "1"), ("1", "inf")]),
        (
            "0.000001s",
            [(AT, AT + ".000001"), ("2027-01-04T10:00+01:00", "2027-01-04 09:00:00.0000005Z")],
            [(AT, AT + ".000001001"), ("soon", AT), ("2027-02-30", "2027-03-02")],
        ),
    ],
)
def test_the_edges_of_a_margin(warehouses, compare, margin, near, far):
    left, right = (
        warehouses["sqlite"].rows({"no": "int", "v": "text"}, list(enumerate(side)))
        for side in zip(*near, *far, strict=True)
    )
    difference = compare(left, right, renamed={}, within={"v": margin})
    assert [int(key) - len(near) for _, (key,) in difference.examples] == list(range(len(far)))


@pytest.mark.parametrize("within", [{}, {"amt": 1}])
def test_the_width_of_an_integer_plays_no_part(within):
    with open_scratch() as scratch:

        def rows(name, kind, values):
            scratch.database.fetch(f"CREATE TABLE {name} (no {kind[0]}, v {kind[1]}, amt INTEGER)")
            scratch.database.fetch(f"INSERT INTO {name} VALUES {', '.join(str((*row, 0)) for row in values)}")
            return Rows(scratch.database, name, label=name)

        left = rows("sent", ["INTEGER", "INTEGER"], [(-1, -1), (-2, -1), (-3, 0)])
        right = rows("loaded", ["INTEGER", "BIGINT"], [(-1, -1), (-2, 2**32 - 1)])
        rejected = rows("rejected", ["BIGINT", "BIGINT"], [(-3, 0)])
        rule = Reconciliation(key=["no"], within=within)
        difference = compare_rows(left, right, lambda: scratch, key=rule.key, within=rule.within, rejected=rejected)
    assert difference == (RowGaps(0, 0, 1), (("changed", ("-2",)),), (("v", 1),))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"renamed": RENAMED | {"nte": "note"}}, "no column 'nte'. Did you mean 'note'"),
        ({"renamed": RENAMED | {"note": "notes"}}, "no column 'notes'"),
        ({"within": {"amnt": 1}}, "no column 'amnt'. Did you mean 'amt'"),
        ({"within": {"at": 1}}, "give its margin a unit"),
        ({"within": {"amt": "1s"}}, "holds numbers"),
        ({"within": {"paid": 1}}, "takes no margin"),
    ],
)
def test_a_wrong_column_is_an_error(warehouses, compare, keys, words):
    with pytest.raises(CannotMeasureError, match=words):
        compare(warehouses["sqlite"].rows(OLD, SENT), warehouses["sqlite"].rows(NEW, LOADED), **keys)


@pytest.mark.parametrize(
    "options",
    [["--within=v=1"], ["--key=id", "--within=v"], ["--key=id", "--within=w=1"], ["--renamed=v=w"], ["--renamed=v="]],
)
def test_a_wrong_option_is_refused(diff, options):
    rows = [["id", "v"], [1, 2]]
    assert diff(rows, rows, *options)[0] == 2


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"renamed": {"amnt": "amount"}, "sums": ["amt"]}, "Did you mean 'amt'"),
        ({"renamed": {"a": "c", "b": "C"}, "key": ["id"]}, "cannot both become"),
        ({"within": {"a": 1, "A": 2}, "key": ["id"]}, "given twice"),
        ({"within": {"id": 1}, "key": ["id"]}, "must match exactly"),
        ({"within": {"a": 1}, "key": ["id"], "compare": ["b"]}, "neither totals nor compares"),
        ({"within": {"a": "1s"}, "sums": ["a"]}, "is totalled"),
        *(({"within": {"a": bad}, "sums": ["a"]}, "not a margin") for bad in (-1, "nan", True, None, "1e-30")),
    ],
)
def test_a_rule_that_cannot_apply_is_refused(keys, words):
    with pytest.raises(ValidationError, match=words):
        Reconciliation(**keys)


def test_the_stored_form():
    assert Reconciliation(key=["id"], renamed={}, within={}).to_json() == '{"key":["id"]}'
    rule = Reconciliation(key=["id"], within={"a": 1e-7, "b": "0.10 %", "c": timedelta(seconds=90.5), "d": 100})
    assert json.loads(rule.to_json())["within"] == {"a": "0.0000001", "b": "0.1%", "c": "1m 30.5s", "d": "100"}
    assert Reconciliation.model_validate_json(rule.to_json()) == rule
