import random
from collections import Counter
from datetime import date
from decimal import Decimal
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_provider_healthcheck.tables import columns as table_columns
from airflow_provider_healthcheck.tables.compare import compare_rows
from airflow_provider_healthcheck.tables.engines import CannotMeasureError
from airflow_provider_healthcheck.tables.measures import RowGaps
from airflow_provider_healthcheck.tables.scratch import open_scratch
from tests.support.warehouses import NAMES

PAIRS = list(product(NAMES, repeat=2))
CLAIMS = {"id": "int", "note": "text"}


@pytest.fixture(scope="module")
def compare():
    with open_scratch() as scratch:
        yield lambda left, right, key=("id",), **options: compare_rows(left, right, lambda: scratch, key=key, **options)


@pytest.fixture
def another(warehouse, warehouses):
    return warehouses[dict(zip(NAMES, NAMES[1:] + NAMES[:1], strict=True)).get(warehouse.name, "postgresql")]


def test_tables_on_one_connection_are_compared_there(warehouse):
    left = warehouse.rows(CLAIMS, [[1, "a"], [2, "b"], [3, "c"], [4, None]])
    right = warehouse.rows(
        {"NOTE": "text", "Id": "bigint", "loaded": "date"},
        [["a", 1, None], ["C", 3, None], [None, 4, None], ["e", 5, None]],
    )
    difference = compare_rows(left, right, lambda: pytest.fail("the rows left the database"), key=["id"])
    assert difference.gaps == RowGaps(1, 1, 1)
    assert difference.examples == (("only_left", ("2",)), ("only_right", ("5",)), ("changed", ("3",)))


@pytest.mark.parametrize(("one", "other"), [pair for pair in PAIRS if len(set(pair)) == 2])
def test_equal_tables_on_different_engines_send_only_a_checksum(warehouses, one, other):
    columns = CLAIMS | {
        "amount": "decimal(12,2)",
        "rate": "double precision",
        "paid": "boolean",
        "day": "date",
        "at": "timestamp",
    }
    values = [[1, "é|,", Decimal("1.50"), 2.0, True, date(2027, 1, 4), "2027-01-04 06:30:00.25"], [2, *[None] * 6]]
    left, right = (warehouses[name].rows(columns, values) for name in (one, other))
    assert compare_rows(left, right, lambda: pytest.fail("the rows travelled"), key=["id"]).gaps == RowGaps()


def test_a_checksum_is_not_fooled_by_text_that_moves_between_columns(warehouses, compare):
    columns = {"id": "int", "a": "text", "b": "text"}
    left = warehouses["sqlite"].rows(columns, [[1, "x|,=y", "z"], [2, None, "-"]])
    right = warehouses["postgresql"].rows(columns, [[1, "x", "y|,=z"], [2, "-", None]])
    assert compare(left, right).gaps == RowGaps(changed=2)


@pytest.mark.parametrize(
    ("types", "equal", "unequal"),
    [
        (
            ("decimal(12,2)", "text"),
            [("1.50", "1.5"), (100, "100"), (0, "0.0")],
            [("1.50", "1.51"), (100, "1"), (1, "x")],
        ),
        (("int", "text"), [(7, " 7"), (None, None)], [(7, "007"), (None, "")]),
        (("bigint", "decimal(30,4)"), [(2**62 + 1, 2**62 + 1)], [(2**62 + 1, 2**62)]),
        (("double precision", "decimal(12,3)"), [(0.1, "0.100"), (1e6, 10**6)], [(0.1001, "0.100")]),
        (("double precision", "text"), [(1e-7, "0.0000001"), (1.5e20, "1.5E20")], [(1.5e10, "1.5e100"), (1.0, "one")]),
        (("double precision", "bigint"), [(5.0, 5), (1e18, 10**18)], [(float(2**62 + 1), 2**62 + 1)]),
        (
            ("double precision", "text"),
            [(0.1 + 0.2, "0.30000000000000004")],
            [(0.1, "0.10000000000000000001")],
        ),
        (
            ("timestamp", "text"),
            [("2027-01-04 09:30:00.5", "2027-01-04 10:30:00.500000000+01:00")],
            [("2027-01-04 09:30:00.5", "2027-01-04 10:30:00.500000001+01:00")],
        ),
        (("boolean", "text"), [(True, "Y"), (False, "false")], [(True, "no"), (None, "0")]),
        (("date", "timestamp"), [("2027-01-10", "2027-01-10 00:00:00")], [("2027-01-10", "2027-01-10 00:00:00.5")]),
        (
            ("timestamp", "text"),
            [("2027-01-04 09:30:00", "2027-01-04T10:30+01:00"), ("2027-01-04 09:30:00", "2027-01-04T09:30:00.000Z")],
            [("2027-01-04 09:30:00", "soon")],
        ),
        (("text", "text"), [("é", "é")], [("a", "A"), ("a", "a "), ("1.0", "1"), ("", None), ("e", "é")]),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, tuple) else "",
)
@pytest.mark.parametrize("elsewhere", [False, True])
def test_values_are_compared_by_what_they_mean(warehouse, another, compare, elsewhere, types, equal, unequal):
    left, right = (
        keeper.rows({"id": "int", "v": types[side]}, [[n, pair[side]] for n, pair in enumerate(equal + unequal)])
        for side, keeper in enumerate((warehouse, another if elsewhere else warehouse))
    )
    changed = [int(key) for _, (key,) in compare(left, right).examples]
    assert changed == list(range(len(equal), len(equal + unequal)))


def test_an_instant_equals_its_time_in_utc(warehouses, compare):
    left = warehouses["postgresql"].rows({"id": "timestamptz"}, [["2027-01-04 06:00-05"], ["2027-01-04 07:00-05"]])
    right = warehouses["mariadb"].rows({"id": "timestamp"}, [["2027-01-04 11:00"]])
    assert compare(left, right).examples == (("only_left", ("2027-01-04 12:00:00",)),)


@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_quarantined_key_accounts_for_its_row(warehouse, another, compare, elsewhere):
    left, right = warehouse.rows(CLAIMS, [[1, "a"], [2, "b"], [3, "c"]]), warehouse.rows(CLAIMS, [[1, "a"]])
    keeper = another if elsewhere else warehouse
    rejected = keeper.rows({"id": "text", "reason": "text"}, [["2", "bad"], ["1", "loaded as well"]])
    assert compare(left, right, rejected=rejected).examples == (("only_left", ("3",)), ("only_right", ("1",)))


def test_compare_narrows_the_columns(warehouse, compare):
    left, right = warehouse.rows(CLAIMS, [[1, "a"]]), warehouse.rows(CLAIMS, [[1, "b"]])
    assert compare(left, right, compare=[]).gaps == RowGaps()
    assert compare(left, right, compare=["note"]).gaps == RowGaps(changed=1)
    with pytest.raises(CannotMeasureError, match="has no column 'notes'"):
        compare(left, right, compare=["notes"])


def test_rows_travel_in_batches_and_only_a_few_are_named(warehouse, another, compare):
    digits = warehouse.rows({"d": "int"}, [[n] for n in range(30)]).source
    numbers = warehouse.rows({"id": "int"}, [])
    d = warehouse.database.engine.quote("d")
    warehouse.execute(
        f"INSERT INTO {numbers.source} SELECT a.{d} * 900 + b.{d} * 30 + c.{d} FROM {digits} a, {digits} b, {digits} c"
    )
    assert [len(batch) for batch in warehouse.database.stream(numbers.select(["1"]))] == [20_000, 7_000]
    difference = compare(numbers, another.rows({"id": "int"}, [[0]]))
    assert (difference.gaps, len(difference.examples)) == (RowGaps(only_left=26_999), 10)


def by_hand(left, right):
    lost, gained = Counter(left) - Counter(right), Counter(right) - Counter(left)
    lost, gained = (Counter(row[:2] for row in rows.elements()) for rows in (lost, gained))
    return RowGaps((lost - gained).total(), (gained - lost).total(), (lost & gained).total())


SIDE = st.lists(
    st.tuples(
        st.sampled_from([None, 1, 2]),
        st.sampled_from([None, "", "a", "A"]),
        st.sampled_from([None, Decimal("0.10"), Decimal(10)]),
    ),
    max_size=12,
)


@given(st.sampled_from(PAIRS), SIDE, SIDE, SIDE)
@settings(max_examples=50)
def test_null_and_repeated_keys_are_counted_alike_everywhere(warehouses, compare, engines, shared_rows, one, other):
    columns, sides = {"id": "int", "code": "text", "amount": "decimal(5,2)"}, [shared_rows + one, other + shared_rows]
    left, right = (warehouses[name].rows(columns, rows) for name, rows in zip(engines, sides, strict=True))
    assert compare(left, right, key=["id", "code"]).gaps == by_hand(*sides)
    unkeyed = RowGaps((Counter(one) - Counter(other)).total(), (Counter(other) - Counter(one)).total())
    assert compare(left, right, key=[]).gaps == unkeyed


@pytest.mark.parametrize("seed", range(4))
def test_changes_are_counted_by_column_alike_in_duckdb_and_in_plain_sql(warehouses, compare, seed):
    pick, columns = random.Random(seed), {"id": "int", "a": "int", "b": "text"}
    sides = [
        [(pick.choice([None, *range(40)]), pick.choice([None, 1, 2]), pick.choice("xy")) for _ in range(50)]
        for _ in range(2)
    ]
    tables = [warehouses["sqlite"].rows(columns, rows) for rows in sides]
    with open_scratch() as scratch:
        fast, plain = compare(*(scratch.copy(rows, list(columns)) for rows in tables)), compare(*tables)
    assert fast.columns
    assert (fast.gaps, fast.columns) == (plain.gaps, plain.columns)


@pytest.mark.parametrize("native", [*table_columns._USUAL_IN_DUCKDB, "decimal(9,2)"])
def test_duckdb_types_that_are_known_by_name_are_what_sqlglot_makes_of_them(native):
    assert table_columns.typed_column("a", native, "duckdb") == table_columns._parsed_column("a", native, "duckdb")


@pytest.mark.parametrize(
    ("one", "other"), [("postgresql", "postgresql"), ("mariadb", "sqlite"), ("mariadb", "mariadb")]
)
def test_a_time_of_day_equals_its_text_however_many_zeros_that_has(warehouses, compare, one, other):
    left = warehouses[one].rows({"id": "int", "at": "time(3)"}, [[1, "09:30:00"], [2, "09:30:00.5"], [3, "00:00:10"]])
    right = warehouses[other].rows({"id": "int", "at": "text"}, [[1, "09:30"], [2, "09:30:00.50"], [3, "00:00:1"]])
    assert compare(left, right).examples == (("changed", ("3",)),)
