from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from airflow_provider_healthcheck import Table
from airflow_provider_healthcheck.feeds.listing import Listing
from airflow_provider_healthcheck.tables.engines import ENGINES, CannotMeasureError
from airflow_provider_healthcheck.tables.measures import Total
from airflow_provider_healthcheck.tables.slot_rows import SlotRows, split_name
from tests.support.warehouses import NAMES, slot_of

AROUND_MIDNIGHT = ["2027-01-03 23:59:59", "2027-01-04 00:00:00", "2027-01-04 23:59:59.5", "2027-01-05 00:00:00"]


def each(values):
    return [[value] for value in values]


@pytest.mark.parametrize(
    ("column_type", "values"),
    [
        ("date", [date(2027, 1, day) for day in (3, 4, 4, 5, 5, 5)]),
        ("timestamp", AROUND_MIDNIGHT),
        ("text", ["2027-01-03", "2027-01-04", "2027-01-04", "2027-01-05", None]),
        ("text", [text.replace(" ", "T") for text in AROUND_MIDNIGHT]),
    ],
)
def test_a_date_column_picks_the_local_day_with_one_query(warehouse, column_type, values):
    assert warehouse.rows({"day": column_type}, each(values), date_column="day").count() == 2
    assert sum("COUNT(" in statement for statement in warehouse.database.statements) == 1


@pytest.mark.parametrize(("name", "column_type"), [("postgresql", "timestamptz"), *((name, "text") for name in NAMES)])
@pytest.mark.parametrize(("schedule", "expected"), [("0 6 * * *", 3), ("0 * * * *", 1)])
def test_times_with_a_zone_are_read_on_the_feeds_clock(warehouses, name, column_type, schedule, expected):
    times = ["04T04:00:00+00:00", "04T04:59:59Z", "04T05:00:00Z", "04T12:30:00+01:00", "05T04:59:59+00:00", "05T05:00Z"]
    values = each(f"2027-01-{time}" for time in times)
    assert warehouses[name].rows({"at": column_type}, values, slot_of(schedule), date_column="at").count() == expected


def test_text_with_an_offset_belongs_to_the_feeds_day_and_not_to_the_day_that_it_spells(warehouse):
    warehouse.skip_on("odbc_sqlite", because="it has no regular expressions")
    inside = ["2027-01-05T03:00:00Z", "2027-01-05 17:00:00+13:00", "2027-01-03T22:00:00-08:00"]
    inside += ["2027-01-05 03:00:00.25+00", "2027-01-05T09:00:00+0530"]
    inside += ["2027-01-05 03:00:00 UTC", "2027-01-03 22:00:00.000 -0800", "2027-01-05 04:00:00 +01:00"]
    assert warehouse.rows({"at": "text"}, each(inside), date_column="at").count() == 8
    assert warehouse.rows({"at": "text"}, [["2027-01-04T03:00:00Z"]], date_column="at").count() == 0


@pytest.mark.parametrize("session_zone", ["+00:00", "+09:00"])
def test_a_mysql_timestamp_is_an_instant_whatever_the_sessions_clock(warehouses, session_zone):
    warehouse = warehouses["mariadb"]
    warehouse.database.fetch("SET time_zone = '+00:00'")
    times = ["2027-01-04 04:59:59", "2027-01-04 05:00:00", "2027-01-05 01:00:00", "2027-01-05 04:59:59"]
    rows = warehouse.rows({"at": "timestamp(6)"}, each(times), date_column="at")
    whole = warehouse.rows({"at": "timestamp(6)"}, each(times), whole_table=True, updated_column="at")
    warehouse.database.fetch(f"SET time_zone = '{session_zone}'")
    try:
        assert rows.count() == 3
        assert whole.poll() == Listing(rows=4, updated=datetime(2027, 1, 5, 4, 59, 59, tzinfo=UTC))
    finally:
        warehouse.database.fetch("SET time_zone = DEFAULT")


@pytest.mark.parametrize("column_type", ["timestamp", "text"])
def test_an_hourly_slot_has_only_its_own_hour(warehouse, column_type):
    values = each(["2027-01-04 05:59:59", "2027-01-04 06:00", "2027-01-04T06:59:59", "2027-01-04 07:00:00"])
    assert warehouse.rows({"at": column_type}, values, slot_of("0 * * * *"), date_column="at").count() == 2


def test_a_date_cannot_tell_hourly_slots_apart(warehouse):
    rows = warehouse.rows({"day": "date"}, [["2027-01-04"]], slot_of("0 * * * *"), date_column="day")
    with pytest.raises(CannotMeasureError, match="cannot tell this feed's slots apart"):
        rows.count()


def test_the_day_on_which_the_clocks_go_back_has_25_hours(warehouses):
    hours = each(["2027-11-07 03:59Z", "2027-11-07 04:00Z", "2027-11-08 04:59Z", "2027-11-08 05:00Z"])
    slot = slot_of(at=datetime(2027, 11, 7, 11, tzinfo=UTC))
    assert warehouses["postgresql"].rows({"at": "timestamptz"}, hours, slot, date_column="at").count() == 2


@pytest.mark.parametrize("column_type", ["timestamp", "text", "timestamptz"])
def test_an_updated_column_says_when_the_table_was_last_written(warehouse, column_type):
    times = ["2027-01-04 06:30:00.250000", "2027-01-03 23:00:00"]
    if column_type == "timestamptz":
        warehouse.skip_on("mariadb", because="its instants have a test of their own")
        times = [datetime.fromisoformat(at) for at in ("2027-01-04 03:30:00.25-08:00", "2027-01-04 12:00+01:00")]
    rows = warehouse.rows({"at": column_type}, each([*times, None]), whole_table=True, updated_column="at")
    assert rows.poll() == Listing(rows=3, updated=datetime(2027, 1, 4, 11, 30, 0, 250_000, tzinfo=UTC))


@pytest.mark.parametrize("column_type", ["timestamp", "text"])
@pytest.mark.parametrize("values", [[], [[None]]], ids=["empty", "null"])
def test_a_table_without_times_has_no_last_write(warehouse, column_type, values):
    if column_type == "timestamp":
        warehouse.skip_on("snowflake", because="fakesnow sends a null timestamp as the start of 1970")
    rows = warehouse.rows({"at": column_type}, values, whole_table=True, updated_column="at")
    assert rows.poll() == Listing(rows=len(values))


@pytest.mark.parametrize("latest", ["2027-01-04T03:30:00-08:00", "2027-01-04 11:30:00Z", "2027-01-04 06:30:00"])
def test_the_last_write_is_the_latest_moment_and_not_the_text_that_sorts_last(warehouse, latest):
    times = each([latest, "2027-01-04T12:00:00+01:00", "2027-01-04T11:00:00Z", "2027-01-04T06:00:00", ""])
    rows = warehouse.rows({"at": "text"}, times, whole_table=True, updated_column="at")
    assert rows.poll() == Listing(rows=5, updated=datetime(2027, 1, 4, 11, 30, tzinfo=UTC))


def test_a_date_cannot_say_when_the_table_was_written(warehouse):
    rows = warehouse.rows({"day": "date"}, [["2027-01-04"]], whole_table=True, updated_column="day")
    with pytest.raises(CannotMeasureError, match="does not hold a date with a time of day"):
        rows.poll()


def test_a_filter_may_hold_percent_signs_and_end_in_a_comment(warehouse):
    values = [["claims_20270104.csv", "1.5"], ["claims_20270105.csv", "2"]]
    where = "file LIKE '%{{ ds_nodash }}%' OR file = 'why?' -- the day's file"
    measures = warehouse.rows({"file": "text", "amount": "text"}, values, where=where).measure(["amount"])
    assert (measures.rows, measures.totals["amount"]) == (1, Total(Decimal("1.5")))


def test_a_filter_that_reads_the_same_for_the_next_slot_is_refused(warehouses):
    rows = warehouses["sqlite"].rows({"day": "text"}, [], slot_of("0 * * * *"), where="day = '{{ ds }}'")
    with pytest.raises(CannotMeasureError, match="reads the same for adjacent slots"):
        rows.count()
    with pytest.raises(ValueError, match="reads the same for adjacent slots"):
        Table(name="t", conn_id="c", where="day = current_date")


@pytest.mark.parametrize("name", ["Order", 'a"b`c', "x; DROP TABLE y --", "100%s ?", "{0} é"])
def test_names_stay_names(warehouse, name):
    if not name.isalpha():
        warehouse.skip_on("bigquery", "spark", "odbc_sqlite", because="it or its driver takes only plain names")
    rows = warehouse.rows({name: "date", f"{name}2": "text"}, [["2027-01-04", "7"]], name=name, date_column=name)
    assert rows.measure([f"{name}2"]).totals[f"{name}2"] == Total(Decimal(7))


def test_a_misspelt_date_column_is_an_error_and_never_a_count_of_zero(warehouse):
    with pytest.raises(Exception, match="dya"):
        warehouse.rows({"day": "date"}, [["2027-01-04"]], date_column="dya").count()


def test_a_misspelt_column_to_total_gets_a_suggestion(warehouse):
    with pytest.raises(CannotMeasureError, match=r"no column 'amuont'\. Did you mean 'amount'"):
        warehouse.rows({"amount": "int"}, []).measure(["amuont"])


def test_a_table_may_be_named_after_the_slot_and_have_a_schema(warehouses):
    warehouse = warehouses["sqlite"]
    warehouse.create({"n": "int"}, [[1], [2]], "claims_20270104")
    table = Table(name="main.claims_{{ ds_nodash }}", conn_id="c", whole_table=True)
    assert SlotRows(warehouse.database, table, slot_of()).measure(["N"]).totals["N"].amount == 3


@pytest.mark.parametrize(
    ("name", "engine", "parts"),
    [
        ("bronze.Claims", "postgres", ["bronze", "Claims"]),
        ("bronze.claims", "snowflake", ["BRONZE", "CLAIMS"]),
        ('db."my.schema"."a""b"', "snowflake", ["DB", "my.schema", 'a"b']),
        ("my-project.sales.orders", "gcpbigquery", ["my-project", "sales", "orders"]),
    ],
)
def test_a_name_is_split_as_its_engine_stores_it(name, engine, parts):
    assert split_name(name, ENGINES[engine]) == parts


@pytest.mark.parametrize("name", ["a..b", ".a", '"open', "`a.b`"])
def test_a_malformed_name_is_refused(name):
    with pytest.raises(CannotMeasureError, match="not a table's name"):
        split_name(name, ENGINES["postgres"])


@pytest.mark.parametrize(
    ("column_type", "values", "total"),
    [
        ("decimal(12,2)", [Decimal("0.10")] * 1001 + [None], Total(Decimal("100.10"))),
        ("double precision", [0.1, 0.2, 1e-7, 1e15], Total(Decimal("1000000000000000.3000001"))),
        ("bigint", [2**63 - 1] * 3, Total(Decimal(3 * (2**63 - 1)))),
        ("text", [" 1.10", "-2", "1e2", "", None, "1,5", "n/a"], Total(Decimal("99.10"), 2)),
        ("int", [], Total()),
    ],
)
def test_totals_are_exact(warehouse, column_type, values, total):
    if values:
        warehouse.skip_on("odbc_sqlite", because="its own SUM is not exact")
    if column_type == "double precision":
        warehouse.skip_on("bigquery", because="the emulator's BIGNUMERIC has only five places")
    assert warehouse.rows({"amount": column_type}, each(values)).measure(["amount"]).totals["amount"] == total
