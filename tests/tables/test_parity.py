"""The same texts get the same verdict in a file and in a text column of each engine."""

import csv
import io
import random
from collections import Counter
from decimal import Decimal

import pytest

from airflow_provider_healthcheck import Schema
from airflow_provider_healthcheck.tables.checks import check_table
from airflow_provider_healthcheck.tables.rows import Rows
from airflow_provider_healthcheck.tables.scratch import open_scratch
from tests.support.deliveries import check, codes, quarantined, split_into
from tests.support.warehouses import SCENARIO_ENGINES

NUMBERS = """0 -0 +7 007 1. .5 . 1.0 1.00 1.000 1.250 12.50 999.99 1000 1e2 1E+02 1.25e1 1234e-2 1234e-3 0e999 1e999
1e-999
1e308 1.7976931348623157e308 1.8e308 1e 1e1000 9223372036854775807 9223372036854775808 -9223372036854775808
-9223372036854775809 09223372036854775807.0 NaN inf 0x10 1_000 １２ --1 1.2.3""".split()  # noqa: SIM905
NUMBERS += [" 5 ", "\t6\r\n", "\u00a08", "1\n2", " ", ""]
NUMBERS += """5- (5) 0- (0) 12.50- (.5) (5.) 1e2- (1e-2) (1e999) 9223372036854775808- (9223372036854775809) -5- (-5)
+5- (5 5) (5)- () -""".split()  # noqa: SIM905
NULLS = ["NULL", "\\N", " NULL\t", "null", "\\n", "N/A", "NULL NULL"]
CLOCKS = ["", " 00:00", "T00:00:00Z", " 0:00:00.000", " 12:00 AM", " 12:00PM", " 9:30", " 9:30:15 PM", " 13:00 PM"]
CLOCKS += [" 24:00", " 09:30:00+00", " 09:30 UTC", "T09:30:00.123456+0530", " 09:30:60", " 23:59 -08:00", " 09:30+23"]
CLOCKS += [" 01:30", " 02:30", " 03:30", " 05:30Z", " 06:30Z", " 07:30Z", " 09:30z", " 09", " 09:30:00.5"]
DAYS = ["2024-01-05", "2024-1-5", "2024-02-29", "2023-02-29", "2024-03-10", "2024-11-03", "1999-12-31", "0000-01-01"]
TIMES = [day + clock for day in DAYS for clock in CLOCKS]
DAY_FIRST = [day + clock for day in ["13/01/2024", "5/1/2024", "01/13/2024", "31/04/2024"] for clock in CLOCKS]
NAMED = ["5 Jan 2024", "29 FEB 2024", "29 feb 2023", "31 Dec 1999 00:00", "05 January 2024", "5 jAn 2024"]
NEW_YORK = {"type": "timestamp", "timezone": "America/New_York"}
CASES = {
    "int": ({"type": "int"}, "1", NUMBERS, "7"),
    "float": ({"type": "float"}, "1.5", NUMBERS, "12.5"),
    "decimal": ({"type": "decimal(5,2)"}, "1.5", NUMBERS, "12.5"),
    "fraction": ({"type": "decimal(2,2)"}, "0.5", NUMBERS, "0.5"),
    "comma": (
        {"type": "decimal(9,2)", "format": "1.234,56"},
        "1,5",
        [*NUMBERS, "1.234,5", "12.34,5", ",5", "(1.234,5)"],
        "12.5",
    ),
    "bool": ({"type": "bool"}, "true", ["tRuE", "N", "yEs", "0", "2", " f ", "on", "truee", "FALSE"], None),
    "date": ({"type": "date"}, "2024-06-01", TIMES, "2024-02-29"),
    "timestamp": (NEW_YORK, "2024-06-01 10:00", TIMES, "2024-03-10 07:15Z"),
    "day first": (NEW_YORK | {"format": "%d/%m/%Y"}, "13/06/2024", DAY_FIRST, "2024-01-05 09:30"),
    "own clock": (NEW_YORK | {"format": "%d/%m/%Y %H:%M"}, "13/06/2024 10:00", DAY_FIRST, "2024-01-05 09:30"),
    "named month": ({"type": "date", "format": "%d %b %Y"}, "13 Jun 2024", NAMED, "2024-02-29"),
    "compact": ({"type": "date", "format": "%Y%m%d"}, "20240613", [day.replace("-", "") for day in DAYS], "2024-02-29"),
}


def mutations(texts):
    """Each is a listed text with one character put in, changed or dropped."""
    chance = random.Random(13)
    for text in chance.choices(texts, k=200):
        at = chance.randrange(len(text) + 1)
        yield text[:at] + chance.choice(["", *"0123456789.eE+-: TZ"]) + text[at + chance.randrange(2) :]


def as_csv(texts):
    csv.writer(out := io.StringIO(), quoting=csv.QUOTE_ALL).writerows([["n", "c"], *enumerate(texts)])
    return out.getvalue()


def faults_in_file(folder, texts, rules):
    report = check(folder, as_csv(texts), {"n": "int", "c": rules}, structure={"quote": '"'})
    counts = Counter()
    for finding in report.results[1].findings:
        if finding.lines:
            several = finding.message.partition(" in all)")
            counts[finding.code] = int(several[0].rpartition("(")[2].replace(",", "")) if several[1] else 1
    return counts


@pytest.fixture(params=[*SCENARIO_ENGINES, "duckdb"])
def report_of_table(request, warehouses):
    if request.param == "odbc_sqlite":
        pytest.skip("odbc_sqlite: it has no regular expressions")

    def report(texts, rules, sums=()):
        with open_scratch() as scratch:
            if request.param == "duckdb":
                scratch.database.connection.execute("CREATE TABLE t AS SELECT UNNEST(?) AS c", [texts])
                rows = Rows(scratch.database, "t", label="t")
            else:
                rows = warehouses[request.param].rows({"c": "text"}, [[text] for text in texts])
            return check_table(rows, Schema(columns={"c": rules}), None, sums, False)

    yield report
    if request.param.endswith("postgresql"):
        warehouses[request.param].connection.rollback()


@pytest.fixture
def findings_in_table(report_of_table):
    return lambda texts, rules: report_of_table(texts, rules).results[1].findings


def counted(findings):
    return Counter({one.code: int(one.message.split()[2].replace(",", "")) for one in findings if "(s)" in one.message})


@pytest.mark.parametrize("case", CASES)
def test_a_text_column_takes_the_texts_that_a_file_takes_and_reads_them_alike(tmp_path, findings_in_table, case):
    rules, usual, listed, bound = CASES[case]
    texts = list(dict.fromkeys([*listed, *NULLS, *mutations(listed)]))
    # The top rows of a file settle its spelling.
    top = [usual] * 1000
    split = split_into(tmp_path)
    report = check(tmp_path, as_csv(top + texts), {"n": "int", "c": rules}, structure={"quote": '"'}, split=split)
    refused = {int(next(csv.reader(io.StringIO(row.raw)))[0]) - len(top) for row in quarantined(report)}
    bad = [text for place, text in enumerate(texts) if place in refused]
    good = [text for place, text in enumerate(texts) if place not in refused]
    assert min(len(good), len(bad)) > 5
    assert counted(findings_in_table(bad, rules)) == {"TYPE_MISMATCH": len(bad)}
    assert counted(findings_in_table(good, rules)) == {}
    limits = {"min": bound, "max": bound} if bound else {"allowed": [True]}
    for more in (limits | {"required": True, "pattern": "[0-9a-z]+"}, {"unique": True}):
        in_file = faults_in_file(tmp_path, top + good, rules | more)
        assert in_file
        assert counted(findings_in_table(top + good, rules | more)) == in_file


@pytest.mark.parametrize(
    ("texts", "rules", "total"),
    [
        (["100", "5.25-", "(.5)", "(1e1)", "NULL", "\\N", "7\r", "\u00a01", ""], {}, "92.25"),
        (["1.234", "(1.000,5)", "2,25-"], {"format": "1.234,56"}, "231.25"),
    ],
)
def test_a_text_column_has_the_total_that_a_file_has(tmp_path, report_of_table, texts, rules, total):
    rules = rules | {"type": "decimal(9,2)"}
    in_file = check(tmp_path, as_csv(texts), {"n": "int", "c": rules}, sums=["c"])
    assert report_of_table(texts, rules, ["c"]).sums == in_file.sums == {"c": Decimal(total)}


@pytest.mark.parametrize(
    ("texts", "rules"),
    [(["$5"], {"type": "int"}), (["1,234.5"], {"type": "float"}), (["5-Jan-2024"], {"type": "date"})],
)
def test_what_only_the_top_rows_of_a_file_can_show_is_not_guessed_in_a_table(tmp_path, findings_in_table, texts, rules):
    assert faults_in_file(tmp_path, texts, rules) == {}
    assert counted(findings_in_table(texts, rules)) == {"TYPE_MISMATCH": 1}


@pytest.mark.parametrize(
    ("text", "rules"), [("NULL", {"type": "string", "allowed": ["a"]}), ("5-", {"min": 0}), ("NULL", {"pattern": "a"})]
)
def test_only_a_declared_type_makes_a_null_or_a_number_of_such_text(tmp_path, findings_in_table, text, rules):
    assert counted(findings_in_table([text], rules)) == faults_in_file(tmp_path, [text], rules) != {}


@pytest.mark.parametrize(
    ("texts", "rules", "expected"),
    [
        (["2024-01-05 09:30:00+00", "2024-01-05 09:30"], {"type": "timestamp"}, ["AMBIGUOUS_FORMAT"]),
        (["2024-01-05 09:30:00+00", "2024-01-05 09:30 UTC"], {"type": "timestamp"}, []),
        (["2024-01-05", "2024-01-05 09:30"], {"type": "timestamp"}, []),
        (["2024-01-05 09:30:00+00", "2024-01-05 09:30"], NEW_YORK, []),
        (["2024-01-05 14:30:00+00", "2024-01-05 09:30"], NEW_YORK | {"unique": True}, ["UNIQUE"]),
    ],
)
def test_times_with_and_without_offsets_need_a_time_zone(tmp_path, findings_in_table, texts, rules, expected):
    assert codes(check(tmp_path, as_csv(texts), {"n": "int", "c": rules})) == expected
    assert [one.code for one in findings_in_table(texts, rules) if one.code != "TYPE_CHANGED"] == expected


@pytest.mark.parametrize(
    ("layout", "texts"),
    [
        ("%a %d %b %Y", ["Fri 05 Jan 2024", "Fri 5 Jan 2024", "Sat 06 Jan 2024"]),
        ("%A, %B %d, %Y", ["Friday, January 05, 2024", "Friday, January 5, 2024", "Saturday, January 6, 2024"]),
        ("%Y-%m-%d %H:%M:%S.%f", [f"2024-01-05 00:00:00.{digits}" for digits in ("0", "000000000", "000001001")]),
    ],
)
def test_a_weekday_and_nine_digits_of_a_second_are_read(tmp_path, warehouse, findings_in_table, layout, texts):
    if "%f" in layout:
        warehouse.skip_on("bigquery", because="the emulator's BIGNUMERIC has only five places")
    rules = {"type": "timestamp", "format": layout}
    for more, code in (({"unique": True}, "UNIQUE"), ({"min": "2024-01-05", "max": "2024-01-05"}, "MAX")):
        in_file = faults_in_file(tmp_path, texts, rules | more)
        assert counted(findings_in_table(texts, rules | more)) == in_file == {code: 1}


def test_the_clock_changes_at_the_very_second(findings_in_table):
    local = ["2024-03-10 01:59:59.999", "2024-03-10 03:00", "2024-11-03 01:59:59.999", "2024-11-03 02:00"]
    utc = ["2024-03-10 06:59:59.999Z", "2024-03-10 07:00Z", "2024-11-03 05:59:59.999Z", "2024-11-03 07:00Z"]
    assert counted(findings_in_table(local + utc, NEW_YORK | {"unique": True})) == {"UNIQUE": 4}
