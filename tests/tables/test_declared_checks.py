"""One declaration gives one answer, on a file and on each engine."""

import csv
import io
from datetime import date, datetime
from decimal import Decimal

import duckdb
import pytest

from airflow_provider_healthcheck import Files, Table
from airflow_provider_healthcheck.content.declared.tables import check_table
from airflow_provider_healthcheck.tables.sender import Sender
from tests.support.checks import answers, plan
from tests.support.deliveries import check

TYPES = {"n": "bigint", "m": "bigint", "price": "decimal(12,2)", "rate": "double precision", "name": "text"}
TYPES |= {"ok": "boolean", "served": "date", "paid": "date", "seen": "timestamp"}
COLUMNS = TYPES | {"n": "int", "m": "int", "rate": "float", "name": "string", "ok": "bool"}
BIG = 2**59
ROWS = [
    (7, 2, "0.10", 0.1, "Ann", True, "2027-01-04", "2027-01-04", "2027-01-04 23:59:59.500000"),
    (-7, 2, "2.50", 2.675, "ann", False, "2026-12-31", "2027-01-02", "2027-01-01 00:00:00"),
    (BIG, 0, "9999999999.99", -2.5, "Ann ", True, "2024-02-29", "2024-01-31", "1969-12-31 12:30:00"),
    (BIG + 1, 3, "-0.05", 0.7, "Émile_%", None, "2026-01-31", "2026-02-28", "2026-02-28 06:00:00.000001"),
    (None, None, None, None, None, None, None, None, None),
    (3, 3, "1.10", 1.1, "", False, "2027-01-03", None, None),
]
READ = [int, int, Decimal, float, str, bool, date.fromisoformat, date.fromisoformat, datetime.fromisoformat]
STORED = [[None if cell is None else read(cell) for read, cell in zip(READ, row, strict=True)] for row in ROWS]
# Each condition, with how many of the rows make it false.
CONDITIONS = {
    "numbers": {
        "n / m <> 3.5": 1,
        "n / m > -100": 0,
        "n / m is not null": 2,
        "n % m <> -1": 1,
        "n % m is not null": 2,
        f"n + 1 <> {BIG + 1}": 1,
        "price * 3 <> 0.3": 1,
        "price + 0.2 = 0.3": 4,
        "rate * 3 <> 0.3": 1,
        "rate + 0.2 <= 0.3": 3,
        "rate + 0.1 >= 0.8": 2,
        "rate <> price": 2,
        "round(rate, 2) <> 2.68": 1,
        "round(rate) <> -3 and round(price) <> 3": 2,
        "floor(rate) <> -3 and ceil(price) <> 3": 2,
        "floor((rate + 0.1) * 10) <> 8": 1,
        "abs(-n) <> 7": 2,
        "cast(price as int) <> 3": 1,
        "m between 1 and 2": 3,
        "m in (2, 3.0)": 1,
        "m = '2'": 3,
    },
    "overflow": {"n * 32 > 0": 1, "n * 12 + n * 12 < 0": 4, "price * price * 100 < 1e21": 1},
    "nulls": {
        "n > 0 and paid is not null": 3,
        "n > 100 or ok": 2,
        "not ok": 2,
        "ok is true": 4,
        "ok is not false": 2,
        "ok = (n > 0)": 1,
        "coalesce(ok, false)": 4,
        "served is not distinct from paid": 4,
        "m not in (0, 2)": 3,
        "least(served, paid) is not null": 1,
        "greatest(m, 2, price) = 2": 4,
        "nullif(m, 2) is null": 3,
        "case when ok then n > 7 else m = 2 end": 3,
        "case m when 2 then 'a' when 3 then 'b' end = 'a'": 2,
        "if(ok, 1, 0.5) = 1": 4,
    },
    "text": {
        "name = 'Ann'": 3,
        "name in ('ann', 'Ann ')": 2,
        "name < 'a'": 2,
        "name is not null": 2,
        "name <> ''": 2,
        "length(trim(name)) > 0": 2,
        "length(name) = 0 or length(name) = 3": 2,
        "concat(name, '-', m) not in ('Ann-2', '-3')": 2,
        "length(name) = 3": 2,
        "length(name) <> 7": 1,
        "trim(name) = 'Ann'": 2,
        "rtrim(' ' || name) <> ' Ann'": 2,
        "lower(name) <> 'ann'": 2,
        "upper(name) <> 'ANN'": 2,
        "name like 'A%'": 2,
        "name not like '_mile%'": 1,
        "name like 'Ann'": 3,
        "name like 'A.n' or contains(name, '(')": 4,
        "name ilike 'aN_'": 2,
        "ends_with(name, '_%')": 3,
        "not contains(name, '_') and not starts_with(name, 'a')": 2,
        "left(name, 2) = 'An'": 2,
        "right(name, 2) = 'nn'": 2,
        "substring(name, 2, 1) = 'n'": 1,
        "replace(name, 'A', 'x') <> 'xnn'": 1,
        "name || 'x' is not null": 2,
        "length(m) = 1 and cast(m as text) <> '0'": 1,
        "name <> 'it''s {0} 100%'": 0,
    },
    "patterns": {"regexp_matches(name, 'n+$')": 2, "regexp_full_match(name, '[A-Z]n+')": 3, "name ~ 'An'": 4},
    "times": {
        "paid >= served": 1,
        "paid - served <> 2": 1,
        "served + 2 <> paid": 1,
        "served = slot_date": 4,
        "served >= slot_date - interval 4 day": 2,
        "served >= slot_date - interval 1 year": 1,
        "served + interval 1 month <> paid": 1,
        "served - interval 1 year <> date '2023-02-28'": 1,
        "served < '2027-01-01'": 2,
        "year(served) = 2027": 3,
        "month(paid) * 100 + day(paid) <> 228": 1,
        "isodow(served) < 6": 2,
        "dayofweek(served) <> 0": 1,
        "extract(hour from seen) <> 12": 1,
        "cast(seen as date) = served": 3,
        "seen::date <> '1969-12-31'": 1,
        "seen > '2026-02-28 06:00'": 1,
        "seen <= served": 3,
        "date(seen) = served": 3,
        "date_add(served, interval 2 day) <> paid": 1,
        "date_add(served, interval 1 month) <> paid": 1,
        "date_add(served, 2) <> paid": 1,
        "date_trunc('month', served) = date_trunc('month', slot_date)": 3,
        "date_trunc('week', seen) <> '2026-12-28'": 1,
        "seen - served <= interval 24 hour": 1,
        "date_diff('day', served, seen) <> 1": 1,
        "date_diff('month', served, paid) <> 1": 2,
        "date_diff('hour', served, seen) <> 23": 1,
    },
}
MEASURES = {
    "count(*)": 6,
    "count(name)": 4,
    "count(distinct name)": 4,
    "count(distinct m)": 3,
    "count_if(ok) / count(*) * 3": 1,
    "count(*) filter (where m = 3)": 2,
    "avg(m) filter (where m > 0)": 2.5,
    "sum(m) / 4": 2.5,
    "round(sum(n * 12) / 1e18)": 14,
    "sum(price) filter (where m > 0)": 3.65,
    "sum(rate)": 2.075,
    "avg(ok)": 0.5,
    "max(price) - min(m)": 9999999999.99,
    "slot_date - max(paid)": 0,
    "year(min(seen))": 1969,
}


def as_csv(names, rows):
    csv.writer(out := io.StringIO(), quoting=csv.QUOTE_ALL).writerows([names, *rows])
    return out.getvalue()


def asked(group):
    if group == "measures":
        return [{"measure": text, "min": value, "max": value} for text, value in MEASURES.items()], dict.fromkeys(
            MEASURES, 0
        )
    return [{"expect": text} for text in CONDITIONS[group]], CONDITIONS[group]


def on_table(rows, *checks, **options):
    return answers(check_table(plan(*checks, **options), rows, "warehouse"))


@pytest.mark.parametrize("columns", [COLUMNS, None], ids=["declared", "inferred"])
@pytest.mark.parametrize("group", [*CONDITIONS, "measures"])
def test_on_a_file(tmp_path, group, columns):
    checks, expected = asked(group)
    rows = [[place, *row] for place, row in enumerate(ROWS)]
    columns = columns and {"id": "int"} | columns
    report = check(tmp_path, as_csv(["id", *TYPES], rows), columns, checks=plan(*checks, columns=columns))
    assert dict(zip(expected, answers(report.judged), strict=True)) == expected


@pytest.mark.parametrize("group", [*CONDITIONS, "measures"])
def test_on_a_table_in_one_query(warehouse, group):
    if group == "overflow":
        warehouse.skip_on("snowflake", because="fakesnow works out a NUMBER(38, 0) in 64 bits")
    if group == "times":
        warehouse.skip_on("odbc_sqlite", because="its timestamps are text, and it has no regular expressions")
    checks, expected = asked(group)
    if group == "measures" and warehouse.name == "odbc_sqlite":
        checks, expected = checks[:-1], dict(list(expected.items())[:-1])
    rows = warehouse.rows(TYPES, STORED)
    assert rows.columns
    warehouse.database.statements.clear()
    assert dict(zip(expected, on_table(rows, *checks), strict=True)) == expected
    assert len(warehouse.database.statements) == 1


def test_text_columns_are_read_as_their_declared_types(warehouse):
    warehouse.skip_on("odbc_sqlite", because="it has no regular expressions")
    columns = {"day": {"type": "date", "format": "%d/%m/%Y"}, "amount": {"type": "decimal(9,2)", "format": "1.234,56"}}
    rows = warehouse.rows(
        {"day": "text", "amount": "text"}, [("02/01/2027", "1.000,10"), ("01/02/2027", "9,00"), ("soon", None)]
    )
    checks = [{"expect": "day <= slot_date"}, {"expect": "amount * 3 <> 3000.3"}]
    assert on_table(rows, *checks, columns=columns) == [2, 1]


def test_undeclared_text_is_read_as_the_check_needs_and_never_passes_unread(warehouse, tmp_path):
    warehouse.skip_on("odbc_sqlite", because="it has no regular expressions")
    cells = [("9", "10"), ("10", "9.5"), ("n/a", "11"), ("5", "n/a")]
    checks = [{"expect": text} for text in ("low < 10", "low <= high", "coalesce(try_cast(low as int), 0) < 10")]
    checks.append({"measure": "max(low)", "max": 10})
    expected = [2, 3, 1, "It could not take in every row."]
    assert on_table(warehouse.rows({"low": "text", "high": "text"}, cells), *checks) == expected
    assert answers(check(tmp_path, as_csv(["low", "high"], cells), checks=plan(*checks)).judged) == expected


def test_an_instant_is_taken_in_utc_whatever_the_sessions_zone(warehouse, request):
    warehouse.skip_on("odbc_sqlite", because="it has no type for one")
    if warehouse.name == "mariadb":
        warehouse.execute("SET time_zone = '-05:00'")
        request.addfinalizer(lambda: warehouse.execute("SET time_zone = DEFAULT"))
    kind = "timestamp(6)" if warehouse.name == "mariadb" else "timestamptz"
    rows = warehouse.rows({"at": kind}, [(datetime.fromisoformat("2027-01-04 20:30-05:00"),)])
    assert on_table(rows, {"expect": "\"at\" <> '2027-01-05 01:30'"}, {"expect": 'hour("at") = 1'}) == [1, 0]


OPEN_ENDS = (
    "select cast(v as date) as ends, cast(v as {}) as seen "
    "from (values ('infinity'), ('-infinity'), ('2027-01-04'), (null)) as given(v)"
)
AT_OPEN_ENDS = {
    "ends <= '9999-12-31'": 1,
    "seen <= '9999-12-31'": 1,
    "seen >= '0001-01-01'": 1,
    "seen is not null": 1,
    "ends = seen": 0,
    "year(ends + interval 1 month) = 2027": 2,
}


@pytest.mark.parametrize("kind", ["timestamp", "timestamptz", "timestamp_ns"])
def test_infinity_in_a_file_is_beyond_every_date(tmp_path, kind):
    with duckdb.connect() as connection:
        connection.sql("set timezone = 'UTC'")
        connection.sql(OPEN_ENDS.format(kind)).to_parquet(str(source := tmp_path / "source"))
    checks = plan(*({"expect": condition} for condition in AT_OPEN_ENDS))
    report = check(tmp_path, source.read_bytes(), name="a.parquet", checks=checks)
    assert answers(report.judged) == list(AT_OPEN_ENDS.values())


def test_infinity_in_a_table_is_beyond_every_date(warehouse):
    if warehouse.database.engine.dialect != "postgres":
        pytest.skip(f"{warehouse.name}: it has no infinite dates")
    rows = warehouse.rows_from(OPEN_ENDS.format("timestamp"))
    assert on_table(rows, *({"expect": condition} for condition in AT_OPEN_ENDS)) == list(AT_OPEN_ENDS.values())


KEYS = [(1, "a"), (1, "A"), (1, "a "), (2, "a"), (1, "a"), (1, "a"), (None, "a"), (None, "a"), (3, ""), (3, None)]
KNOWN = [(1, "a"), (1, "a"), (2, "A"), (None, None)]


def test_keys_repeat_only_if_every_column_is_the_same_and_filled(warehouse, tmp_path):
    checks = [{"unique": ["id", "code"]}, {"unique": "id"}, {"unique": "code"}]
    assert on_table(warehouse.rows({"id": "bigint", "code": "text"}, KEYS), *checks) == [2, 5, 5]
    assert answers(check(tmp_path, as_csv(["id", "code"], KEYS), checks=plan(*checks)).judged) == [2, 5, 5]


@pytest.mark.parametrize("place", ["beside it", "elsewhere", "in a file"])
def test_a_reference_gives_one_answer_wherever_it_is(warehouse, tmp_path, place):
    known = warehouse.rows({"num": "decimal(9,2)", "kind": "text"}, KNOWN)._table
    reference = known.model_copy(update={"conn_id": "other"}) if place == "elsewhere" else known
    if place == "in a file":
        (tmp_path / "known.csv").write_text(as_csv(["num", "kind"], KNOWN[:-1]))
        reference = Files(path=str(tmp_path / "known.csv"))
    checks = [{"columns": pairs, "references": reference} for pairs in ({"id": "num", "code": "kind"}, {"id": "num"})]
    databases = dict.fromkeys(["warehouse", "other"], warehouse.database)
    assert on_table(warehouse.rows({"id": "bigint", "code": "text"}, KEYS), *checks, databases=databases) == [3, 2]
    report = check(tmp_path, as_csv(["id", "code"], KEYS), checks=plan(*checks, databases=databases))
    assert answers(report.judged) == [3, 2]


def test_only_the_slots_rows_are_checked_and_sql_sees_the_slot(warehouse):
    cells = [(date(2027, 1, day), n) for day, n in ((4, 1), (4, -1), (3, -1), (3, 1))]
    rows = warehouse.rows({"day": "date", "n": "bigint"}, cells, date_column="day")
    table, day, n = rows.database.table(*rows.name), *map(rows.engine.quote, ("day", "n"))
    sql = f"select {n} from {table} where {day} < {'' if 'sqlite' in warehouse.name else 'date '}'{{{{ ds }}}}';"
    assert on_table(rows, {"expect": "n > 0"}, {"unique": "n"}, {"sql": sql}) == [1, 0, 2]


def test_a_check_that_cannot_be_made_never_passes_and_holds_up_no_other(warehouse):
    rows = warehouse.rows({"amount": "bigint"}, [(-1,)])
    gone = Table(name=rows._table.name.replace("t_", "gone_"), conn_id="warehouse", whole_table=True)
    checks = [{"expect": "amuont > 0"}, {"expect": "amount > slot_date"}, {"columns": "amount", "references": gone}]
    judged = check_table(plan(*checks, {"sql": "select nothing from"}, {"expect": "amount > 0"}), rows, "warehouse")
    assert [one.outcome for one in judged] == ["unchecked"] * 4 + ["failed"]
    assert "Did you mean 'amount'?" in judged[0].found
    assert "mixes a date with a whole number" in judged[1].found


def test_a_check_that_breaks_the_shared_query_hides_no_others_answer(warehouse):
    if not warehouse.name.endswith("postgresql"):
        pytest.skip("It is PostgreSQL that refuses this pattern.")
    rows = warehouse.rows({"name": "text"}, [("a",), ("a",)])
    refused = {"expect": r"regexp_matches(name, '\pL')", "severity": "warn"}
    judged = check_table(plan({"expect": "name = 'a'"}, refused, {"unique": "name"}), rows, "warehouse")
    assert [one.outcome for one in judged] == ["passed", "unchecked", "failed"]


def test_declared_text_may_hold_the_nulls_and_negative_numbers_of_a_file(warehouse):
    warehouse.skip_on("odbc_sqlite", because="it has no regular expressions")
    rows = warehouse.rows({"n": "text"}, [["5-"], ["(5)"], ["NULL"], ["\\N"], ["\r"], ["7"]])
    assert answers(check_table(plan({"expect": "n = -5"}, columns={"n": "int"}), rows, "warehouse")) == [1]


@pytest.mark.parametrize("column_type", ["decimal(5,2)", "float"])
def test_raw_text_has_its_implied_decimals_and_the_senders_nulls(warehouse, column_type):
    warehouse.skip_on("odbc_sqlite", because="it has no regular expressions")
    rows = warehouse.rows({"n": "text"}, [["0012345"], [" 5- "], ["(5)"], ["N/A"], ["0"], ["n/a"]])
    checks = plan({"expect": "n in (123.45, -0.05, 0)"}, columns={"n": {"type": column_type, "scale": 2}})
    rows.sender = Sender(checks.columns, ["N/A"])
    assert answers(check_table(checks, rows, "warehouse")) == [1]
    assert rows.measure(["n"]).total("n") == (Decimal("123.35"), 1)
