import json
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from airflow_provider_healthcheck import Files
from airflow_provider_healthcheck.content.declared import files
from tests.support.checks import answers, plan
from tests.support.deliveries import check, clean_rows, codes, quarantined, split_into

COLUMNS = {"id": "int", "amount": "int"}
POSITIVE = {"expect": "amount > 0"}
RECORDS = [{"id": 1, "amount": 5}, {"id": 2, "amount": -5}, {"id": 1, "amount": 5}]


def lines(report):
    return [list(finding.lines) for judged in report.judged for finding in judged.findings]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", "id,amount\n1,5\n2,-5\n1,5", [[3], [4]]),
        ("a.csv", 'id,amount,note\n1,5,"two\nlines"\n\n2,-5,x\n1,5,y\n', [[5], [6]]),
        ("a.jsonl", "\n".join(map(json.dumps, RECORDS)), [[2], [3]]),
        ("a.json", json.dumps(RECORDS, indent=1), [[6], [10]]),
        ("a.parquet", pa.Table.from_pylist(RECORDS), [[2], [3]]),
    ],
)
def test_findings_give_the_lines_in_every_layout(tmp_path, name, content, expected):
    assert lines(check(tmp_path, content, name=name, checks=plan(POSITIVE, {"unique": "id"}))) == expected


def test_counts_and_keys_carry_across_batches_and_files(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_BATCH_BYTES", 1)
    first = "id,amount\n" + "".join(f"{n},{-1 if n % 20_000 == 19_999 else 1}\n" for n in range(150_000))
    checks = plan(POSITIVE, {"unique": "id"}, {"measure": "sum(amount)", "min": 149_985, "max": 149_985})
    report = check(tmp_path, {"a.csv": first, "b.csv": "id,amount\nx,1\n7,-1\n"}, COLUMNS, checks=checks)
    assert answers(report.judged) == [8, 1, 0]
    assert lines(report) == [[20_001, 40_001, 60_001, 80_001, 100_001], [3]]
    assert "1 of 150,001 rows is bad: line 3 of b.csv." in report.judged[1].findings[0].message


def test_a_key_repeats_across_parts_that_store_it_in_different_units(tmp_path):
    parts = {
        "a.parquet": pa.table({"at": pa.array([1, 2], pa.timestamp("us"))}),
        "b.parquet": pa.table({"at": pa.array([1001, 2000], pa.timestamp("ns"))}),
    }
    assert lines(check(tmp_path, parts, checks=plan({"unique": "at"}))) == [[2]]


@pytest.mark.parametrize(("limit", "outcome"), [(None, "failed"), (1, "passed"), ("25%", "passed"), ("24%", "failed")])
def test_a_share_of_rows_may_be_bad(tmp_path, limit, outcome):
    report = check(tmp_path, "id,amount\n1,1\n2,2\n3,\n4,-4\n", checks=plan(POSITIVE | {"max_bad": limit}))
    assert (report.judged[0].outcome, report.passed) == (outcome, outcome == "passed")


@pytest.mark.parametrize(
    ("own", "view", "outcome", "others"),
    [
        (None, 3, "passed", []),
        (None, 2, "failed", ["TOO_MANY_BAD_ROWS"]),
        (2, 1, "passed", []),
        (0, 9, "failed", []),
    ],
)
def test_quarantined_rows_count_against_the_view_unless_the_check_has_a_limit(tmp_path, own, view, outcome, others):
    checks = plan(POSITIVE | {"max_bad": own}, {"expect": "id > 1", "severity": "warn"}, {"unique": "id"})
    text = "id,amount\n1,1\n2,-2\nx,3\n1,-4\n"
    report = check(tmp_path, text, COLUMNS, checks=checks, split=split_into(tmp_path, max_bad=view))
    assert [one.outcome for one in report.judged] == [outcome, "warning", "passed"]
    assert codes(report) == [*others, "TYPE_MISMATCH"]
    assert (report.rows, report.bad_rows) == (1, 3)
    assert [(row.line, row.code) for row in quarantined(report)] == [
        (3, "CHECK_FAILED"),
        (4, "TYPE_MISMATCH"),
        (5, "CHECK_FAILED"),
    ]
    assert clean_rows(report) == [{"id": 1, "amount": 1}] * (outcome == "passed")


def test_a_trailers_count_and_total_include_the_rows_that_a_check_took(tmp_path):
    structure = {"trailer": {"count_field": 2, "sum_fields": {"amount": 3}}}
    text = "id,amount\n1,10\n2,-3\nT,2,7\n"
    report = check(tmp_path, text, COLUMNS, structure=structure, checks=plan(POSITIVE), split=split_into(tmp_path))
    assert (report.passed, report.rows, report.bad_rows) == (True, 1, 1)


def test_a_delivery_with_no_good_row_left_fails_whatever_the_limit(tmp_path):
    checks = plan(POSITIVE | {"max_bad": "100%"})
    assert not check(tmp_path, "id,amount\n1,-1\n", COLUMNS, checks=checks, split=split_into(tmp_path)).passed


@pytest.mark.parametrize(("name", "content"), [("a.csv", "id,amount\n1,5\n"), ("a.jsonl", '{"id": 1, "amount": 5}\n')])
def test_a_misspelt_column_or_a_lost_reference_quarantines_nothing_and_hands_nothing_on(tmp_path, name, content):
    lost = {"columns": "id", "references": Files(path=f"{tmp_path}/none.csv")}
    checks = plan({"expect": "amuont is not null"}, lost, {"unique": "di"})
    report = check(tmp_path, content, name=name, checks=checks, split=split_into(tmp_path))
    assert [one.outcome for one in report.judged] == ["unchecked"] * 3
    assert "Did you mean 'amount'?" in report.judged[0].findings[0].message
    assert (report.bad_rows, report.clean_files) == (0, [])


def test_an_optional_column_that_is_absent_is_null(tmp_path):
    columns = {"id": "int", "amount": {"type": "int", "optional": True}}
    checks = [POSITIVE, {"expect": "amount is not null"}, {"unique": "amount"}, {"measure": "avg(amount)", "min": 0}]
    found = answers(check(tmp_path, "id\n1\n2\n", columns, checks=plan(*checks, columns=columns)).judged)
    assert found[:3] == [0, 2, 0]
    assert found[3].startswith("It has no value")


def test_with_no_rows_only_a_count_is_judged_and_a_misspelt_column_still_shows(tmp_path):
    checks = plan(POSITIVE, {"measure": "count(*)", "min": 1}, {"measure": "avg(id)", "min": 1}, {"unique": "di"})
    report = check(tmp_path, "id,amount\n", structure={"allow_empty": True}, checks=checks)
    assert [one.outcome for one in report.judged] == ["not_applicable", "failed", "not_applicable", "unchecked"]


def test_undeclared_codes_long_ids_and_local_numbers_keep_their_meaning(tmp_path):
    text = "id;plan;amount\n" + "".join(f"1234567890123456789012{n};{n};1.234,5{n}\n" for n in range(3))
    checks = [{"unique": "id"}, {"expect": "plan in ('0', '1', 'X')"}, {"expect": "amount < 1234.515"}]
    assert answers(check(tmp_path, text, checks=plan(*checks)).judged) == [0, 1, 1]


def test_the_types_that_parquet_stores_are_all_understood(tmp_path):
    table = pa.table(
        {
            "Small Rate": pa.array([0.1, 0.5], pa.float32()),
            "code": pa.array(["a", "b"]).dictionary_encode(),
            "seen": pa.array([datetime(2027, 1, day, 2, tzinfo=UTC) for day in (4, 5)], pa.timestamp("ns", "EST")),
            "nothing": pa.nulls(2),
        }
    )
    texts = ['"small rate" <= 0.1', "code = 'a'", "seen::date = slot_date", "nothing is not null"]
    report = check(tmp_path, table, name="a.parquet", checks=plan(*({"expect": text} for text in texts)))
    assert answers(report.judged) == [1, 1, 1, 2]


def test_a_column_named_slot_date_is_reached_in_double_quotes(tmp_path):
    report = check(tmp_path, "id,slot_date\n1,2020-01-01\n", checks=plan({"expect": '"slot_date" = slot_date'}))
    assert answers(report.judged) == [1]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Ann Lee,gold\nBo Ray,gold\n", "known.csv, has no column 'id'"),
        ("id,name\n1,x\n2,y,Ann Lee\n", "Its reference cannot be read. known.csv: "),
        ("", "Its reference cannot be read. known.csv: "),
    ],
)
def test_a_reference_that_cannot_be_read_is_named_and_not_quoted(tmp_path, text, said):
    (known := tmp_path / "known.csv").write_text(text)
    checks = plan({"columns": "id", "references": Files(path=str(known))})
    (judged,) = check(tmp_path, "id,amount\n1,5\n", checks=checks).judged
    assert (judged.outcome, said in judged.found, "Ann" in repr(judged)) == ("unchecked", True, False)
