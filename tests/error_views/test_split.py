import csv
import json
from dataclasses import replace
from datetime import date, time, timedelta
from itertools import product
from pathlib import Path
from uuid import UUID

import duckdb
import pyarrow as pa
import pytest

from airflow_provider_healthcheck.error_views.quarantine import QuarantinedRow, encode_row
from airflow_provider_healthcheck.error_views.resubmit import resubmit
from airflow_provider_healthcheck.feeds.declarations.schema import Schema
from airflow_provider_healthcheck.stores.local import LocalStore
from tests.support.deliveries import check, clean_rows, codes, quarantined, split_into

COLUMNS = {"id": {"type": "int", "unique": True}, "note": "string", "day": "date"}
MIXED = 'id;note;day\n1;"two\nlines";13/04/2026\n\nx;b;03/04/2026\r\n3;c\n4;d;\n1;again;\n'


def written(folder):
    return sorted(path.name for path in (folder / "out").iterdir())


def test_each_bad_row_is_kept_with_its_file_line_column_reason_and_text(tmp_path):
    report = check(tmp_path, MIXED, COLUMNS, split=split_into(tmp_path))
    source = str(tmp_path / "feed.csv")
    assert quarantined(report) == [
        QuarantinedRow(source, 5, "id", "not a valid int", "x;b;03/04/2026", "TYPE_MISMATCH"),
        QuarantinedRow(source, 6, None, "2 fields instead of 3", "3;c", "ROW_WIDTH"),
        QuarantinedRow(source, 8, "id", "a duplicate of an earlier row", "1;again;", "UNIQUE"),
    ]
    assert clean_rows(report) == [
        {"id": 1, "note": "two\nlines", "day": date(2026, 4, 13)},
        {"id": 4, "note": "d", "day": None},
    ]
    assert (report.passed, report.results[0].rows, report.results[0].quarantined) == (True, 2, 3)
    assert Path(source).read_bytes() == MIXED.encode()


@pytest.mark.parametrize(("max_bad", "passed"), [(3, True), (2, False), ("60%", True), ("59%", False), ("1%", False)])
def test_too_many_bad_rows_fail_the_delivery_and_leave_only_the_quarantine(tmp_path, max_bad, passed):
    check(tmp_path, MIXED, COLUMNS, split=split_into(tmp_path))
    report = check(tmp_path, MIXED, COLUMNS, split=split_into(tmp_path, max_bad=max_bad))
    assert (report.passed, "TOO_MANY_BAD_ROWS" not in codes(report), len(quarantined(report))) == (passed, passed, 3)
    assert written(tmp_path) == ["clean.parquet"] * passed + ["quarantine.jsonl"]


def test_no_good_rows_always_fails(tmp_path):
    assert not check(tmp_path, "id\nx\n", {"id": "int"}, split=split_into(tmp_path)).passed


def test_a_retry_replaces_the_outputs_and_an_unreadable_file_leaves_none(tmp_path):
    check(tmp_path, MIXED, COLUMNS, split=split_into(tmp_path))
    again = check(tmp_path, "id;note;day\n9;z;\n", COLUMNS, split=split_into(tmp_path))
    assert ([row["id"] for row in clean_rows(again)], quarantined(again)) == ([9], [])
    broken = check(tmp_path, MIXED + '5;"cut', COLUMNS, split=split_into(tmp_path))
    assert (broken.clean_files, broken.quarantine_files, written(tmp_path)) == ([], [], [])


def test_a_crash_midway_leaves_the_earlier_outputs_whole(tmp_path):
    first = check(tmp_path, MIXED, COLUMNS, split=split_into(tmp_path))

    def crash_once_writing(size):
        if len(written(tmp_path)) > 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        check(tmp_path, "id;note;day\n9;z;\n", COLUMNS, split=split_into(tmp_path), advance=crash_once_writing)
    assert (written(tmp_path), len(clean_rows(first))) == (["clean.parquet", "quarantine.jsonl"], 2)


def test_clean_output_has_the_declared_names_and_order_whatever_the_parts_have(tmp_path):
    parts = {"a.csv": "extra,NOTE,id\n1.5,a,1\n", "b.csv": "id,note,Extra\n2,b,2\n"}
    report = check(tmp_path, parts, {"id": "int", "note": "string"}, split=split_into(tmp_path, format="csv"))
    assert codes(report) == ["NEW_COLUMN"]
    assert Path(report.clean_files[0]).read_text() == '"id","note","extra"\n1,"a",1.5\n2,"b",2\n'


def test_a_missing_column_fails_however_many_rows_may_be_bad(tmp_path):
    report = check(tmp_path, "id;note\n1;a\n", COLUMNS, split=split_into(tmp_path))
    assert (codes(report), report.clean_files) == (["MISSING_COLUMN"], [])


def test_rescue_keeps_what_does_not_fit_beside_the_row(tmp_path):
    columns = {"id": {"type": "int", "required": True}, "n": "int"}
    report = check(
        tmp_path, "id,n\n1,2\n2,n/a\nx,3\n", columns, schema={"on_drift": "rescue"}, split=split_into(tmp_path)
    )
    assert clean_rows(report) == [
        {"id": 1, "n": 2, "_rescued": None},
        {"id": 2, "n": None, "_rescued": json.dumps({"n": "n/a"})},
    ]
    assert (report.results[1].outcome, report.bad_rows) == ("acceptable_drift", 1)


def test_rescue_never_overwrites_a_column_of_the_same_name(tmp_path):
    report = check(tmp_path, "id,_rescued\n1,x\n", schema={"on_drift": "rescue"}, split=split_into(tmp_path))
    assert (report.passed, report.clean_files) == (False, [])


def send_again(folder, first, fix):
    options = {"schema": Schema(columns=COLUMNS), "passed": first.clean_files}
    return resubmit(LocalStore(), first.quarantine_files[0], fix, split=split_into(folder / "fixed"), **options)


def test_fixed_rows_go_through_the_same_checks_and_the_counts_balance(tmp_path):
    first = check(tmp_path, MIXED, COLUMNS, split=split_into(tmp_path))
    fixes = {5: {"id": 2}, 6: "3;c;01/02/2026", 8: {"note": "still a repeat"}}
    second = send_again(tmp_path, first, lambda row: fixes[row.line])
    assert clean_rows(second) == [
        {"id": 2, "note": "b", "day": date(2026, 4, 3)},
        {"id": 3, "note": "c", "day": date(2026, 2, 1)},
    ]
    assert [(row.line, row.reason) for row in quarantined(second)] == [(8, "a duplicate of an earlier row")]
    assert second.rows + second.bad_rows == first.bad_rows == len(quarantined(first))


@pytest.mark.parametrize("view", ["parquet", "csv"])
@pytest.mark.parametrize(
    ("one", "other"),
    [(UUID(int=1), UUID(int=2)), (time(9), time(9, 0, 0, 500)), (timedelta(1), timedelta(2)), ([1], [1, 2])],
)
def test_a_mended_row_cannot_repeat_a_key_of_a_type_that_cannot_be_declared(tmp_path, one, other, view):
    columns = {"n": {"type": "int", "required": True}, "v": {"unique": True}}
    keys = pa.array([one.bytes, one.bytes, other.bytes], pa.uuid()) if isinstance(one, UUID) else [one, one, other]
    content, split = pa.table({"n": [1, None, None], "v": keys}), split_into(tmp_path, format=view)
    first = check(tmp_path, content, columns, name="a.parquet", split=split)
    options = {"split": split_into(tmp_path / "fixed"), "schema": Schema(columns=columns), "passed": first.clean_files}
    second = resubmit(LocalStore(), first.quarantine_files[0], lambda row: {"n": row.line}, **options)
    assert ([row["n"] for row in clean_rows(second)], [row.code for row in quarantined(second)]) == ([3], ["UNIQUE"])


def test_rows_left_unfixed_stay_as_they_were(tmp_path):
    first = check(tmp_path, MIXED, COLUMNS, split=split_into(tmp_path))
    second = send_again(tmp_path, first, lambda row: None)
    assert (quarantined(second), second.clean_files) == (quarantined(first), [])


def test_a_resubmission_cannot_overwrite_what_it_reads(tmp_path):
    first = check(tmp_path, MIXED, COLUMNS, split=split_into(tmp_path))
    with pytest.raises(ValueError, match="both read and written"):
        resubmit(LocalStore(), first.quarantine_files[0], lambda row: None, split=split_into(tmp_path))


def test_a_waived_delivery_still_gets_its_clean_file(tmp_path):
    report = check(tmp_path, MIXED, COLUMNS, split=replace(split_into(tmp_path, max_bad=0), keep_clean=True))
    assert (report.passed, len(clean_rows(report))) == (False, 2)


def test_parts_whose_dates_would_be_text_in_one_and_dates_in_another_are_refused(tmp_path):
    baseline = check(tmp_path, "day\n2026-04-13\n").columns
    parts = {"a.csv": "day\n03/04/2026\n", "b.csv": "day\n2026-04-13\n"}
    assert codes(check(tmp_path, parts, baseline=baseline, split=split_into(tmp_path))) == ["PARTS_DIFFER"]


@pytest.mark.parametrize(
    ("rows", "mended"),
    [
        ("N,1,5\nS,2,6\nE,3,7\nTotal,,18\n", []),
        ("N,1,5\nS,2,6\nE,3,7\n,,18\n", []),
        ("N,1,5\nS,2,6\nE,3,7\nTotal,all,18\n", []),
        ("N,1,5\nS,2,6\nE,3,7\nTotal,99\n", []),
        ("N,1,5\nsite,shop,cost\nS,2,6\n", []),
        ("N,1,5\nS,2,6 net\nE,3,7\nTotal,9,18 net\n", ["S"]),
        ("N,1,5\nS,2,6 net\nE,3,7\nTotal,9,4 net\n", ["S", "Total"]),
    ],
)
def test_a_row_that_is_not_data_stays_quarantined_whatever_the_fix(tmp_path, rows, mended):
    def fix(row):
        cells = row.raw.replace(" net", "").split(",")
        return {"site": cells[0], "shop": 9, "cost": cells[-1].replace("cost", "0")}

    columns = {"site": "string", "shop": "int", "cost": "int"}
    first = check(tmp_path, "site,shop,cost\n" + rows, columns, split=split_into(tmp_path))
    options = {"split": split_into(tmp_path / "fixed"), "schema": Schema(columns=columns)}
    second = resubmit(LocalStore(), first.quarantine_files[0], fix, **options)
    assert [row["site"] for row in clean_rows(second)] == mended
    assert second.rows + second.bad_rows == first.bad_rows > 0

    options["split"] = split_into(tmp_path / "again")
    assert resubmit(LocalStore(), second.quarantine_files[0], fix, **options).rows == 0


@pytest.mark.parametrize("edit", [{"reason": "worded otherwise"}, {"code": None}], ids=["by its code", "version 1"])
def test_a_repeated_header_is_known_without_its_reason_or_without_its_code(tmp_path, edit):
    first = check(tmp_path, "id;note;day\n1;a;\nid;note;day\n2;b;\n", COLUMNS, split=split_into(tmp_path))
    (row,) = quarantined(first)
    Path(first.quarantine_files[0]).write_bytes(encode_row(row._replace(**edit)))
    second = send_again(tmp_path, first, lambda row: "7;c;")
    assert (second.rows, quarantined(second)) == (0, [row._replace(**edit)])


@pytest.mark.parametrize("key", ["amount", "Ada Examp"])
def test_a_fix_for_no_column_is_refused_without_quoting_the_keys_of_a_record(tmp_path, key):
    records = [{"id": 1, "note": "a", "day": None}, {"id": "x", "note": "b", "day": None, "Ada Example": 5}]
    first = check(tmp_path, "\n".join(map(json.dumps, records)), COLUMNS, name="a.jsonl", split=split_into(tmp_path))
    with pytest.raises(ValueError, match=r"is no column\. Use one of: id, note, day") as refusal:
        send_again(tmp_path, first, lambda row: {key: 1})
    assert "Ada" not in str(refusal.value)


def test_a_report_of_an_error_among_records_cannot_be_fixed_into_data(tmp_path):
    first = check(tmp_path, '{"id": 1}\n{"id": 2}\n{"error": "aborted"}\n', name="a.jsonl", split=split_into(tmp_path))
    second = resubmit(LocalStore(), first.quarantine_files[0], lambda row: {"id": 3}, split=split_into(tmp_path / "b"))
    assert (second.rows, [row.code for row in quarantined(second)]) == (0, ["ERROR_RECORD"])


@pytest.mark.parametrize(
    ("kind", "declared"),
    [
        *product(["date", "timestamp", "timestamptz"], [None, "string"]),
        ("timestamp", {"type": "timestamp", "timezone": "America/New_York"}),
    ],
    ids=str,
)
def test_an_open_end_in_parquet_is_written_as_infinity(tmp_path, kind, declared):
    ends = f"select end_::{kind} as until from (values ('infinity'), ('-infinity'), (null)) ends(end_)"
    duckdb.sql(f"select until, [until] as every, {{'to': until}} as span from ({ends})").to_parquet(
        str(source := tmp_path / "source")
    )
    columns = declared and {"until": declared}
    report = check(tmp_path, source.read_bytes(), columns, name="a.parquet", split=split_into(tmp_path, format="csv"))
    assert list(csv.reader(Path(report.clean_files[0]).read_text().splitlines()))[1:] == [
        ["infinity", '["infinity"]', '{"to": "infinity"}'],
        ["-infinity", '["-infinity"]', '{"to": "-infinity"}'],
        ["", "[null]", '{"to": null}'],
    ]


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_an_open_end_leaves_the_text_of_other_times_as_it_is(tmp_path, zone):
    def written_as_text(ticks):
        content = pa.table({"until": pa.array(ticks, pa.timestamp("us", zone))})
        report = check(tmp_path, content, {"until": "string"}, name="a.parquet", split=split_into(tmp_path))
        return [row["until"] for row in clean_rows(report)]

    assert written_as_text([0, 500, 2**63 - 1]) == [*written_as_text([0, 500]), "infinity"]


def test_a_null_in_a_lone_column_is_a_row_of_the_csv_output(tmp_path):
    values = [*range(150_000), None, 7]
    report = check(tmp_path, pa.table({"id": values}), name="a.parquet", split=split_into(tmp_path, format="csv"))
    written = Path(report.clean_files[0]).read_text()
    assert [row["id"] for row in csv.DictReader(written.splitlines())] == ["" if v is None else str(v) for v in values]
