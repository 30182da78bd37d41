"""Dialects, record layouts, and the spellings that need no option."""

import gzip
import json
import os
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from pydantic import ValidationError

from airflow_provider_healthcheck import Column, Feed, Schema, Structure
from airflow_provider_healthcheck.cli.main import main
from airflow_provider_healthcheck.error_views.resubmit import resubmit
from airflow_provider_healthcheck.stores.local import LocalStore
from tests.support.deliveries import check, clean_rows, codes, findings, quarantined, split_into

MONEY = {"id": "int", "amount": "decimal(12,2)"}
NOTES = {"id": "int", "note": "string"}
FIXED = {
    "member": {"type": "string", "width": 6},
    "name": {"type": "string", "width": 10},
    "premium": {"type": "decimal(9,2)", "width": 7, "scale": 2},
}
LINES = ["M00001ZOË, A    0010050", 'M00002"SAMPLE   000925-']
MEMBERS = {"kind": "string", "member": "string", "premium": "decimal(10,2)"}


@pytest.fixture
def read(tmp_path):
    """The values of one column, which a check that wants no values must count alike."""

    def read(content, columns, column, name="feed.txt", **structure):
        counted = check(tmp_path, content, columns, name=name, structure=structure)
        report = check(tmp_path, content, columns, name=name, structure=structure, split=split_into(tmp_path))
        assert (findings(counted), findings(report), counted.rows) == ([], [], report.rows)
        return [None if row[column] is None else str(row[column]) for row in clean_rows(report)]

    return read


@pytest.fixture
def refusal(tmp_path):
    def refusal(content, columns=None, name="feed.txt", **structure):
        report = check(tmp_path, content, columns, name=name, structure=structure)
        assert not report.passed
        return " ".join(finding.message for finding in findings(report))

    return refusal


@pytest.mark.parametrize("columns", [None, NOTES])
@pytest.mark.parametrize("text", ["id,note,\n1,a\n2,\n", "id,note\n1,a,\n2,,\n"])
def test_a_spare_delimiter_after_only_the_header_or_the_rows(read, text, columns):
    assert read(text, columns, "note") == ["a", None]


def test_one_row_with_a_spare_delimiter_is_a_bad_row(refusal):
    assert "3 fields instead of 2" in refusal("id,note\n1,a\n2,b,\n3,c,\n")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.310,40", "310,40-"], ["1310.40", "-310.40"]),
        (["(1,234.50)", "5"], ["-1234.50", "5.00"]),
        (["$1,234.56", "-$5.00", "$-6", "($7.10)"], ["1234.56", "-5.00", "-6.00", "-7.10"]),
        (["12,50 €", "-3,00 €"], ["12.50", "-3.00"]),
        (["1.310,40- €", "5 €-", "6 €"], ["-1310.40", "-5.00", "6.00"]),
        (["2,5 €"] * 1500 + ["4,5- €", "1 €"], ["2.50"] * 1500 + ["-4.50", "1.00"]),
        (["NULL", "\\N", "2"], [None, None, "2.00"]),
        (["2.5"] * 1500 + ["4-", "NULL", "1"], ["2.50"] * 1500 + ["-4.00", None, "1.00"]),
    ],
)
def test_amounts_as_ledgers_write_them(read, cells, values):
    assert read("id;amount\n" + "".join(f"1;{cell}\n" for cell in cells), MONEY, "amount") == values


@pytest.mark.parametrize("cell", ["€5.00", "-$5.00-", "($5.00", "(-$5.00)", "$", "$$5"])
def test_another_currency_or_two_signs_is_a_bad_value(refusal, cell):
    assert "line 4" in refusal(f"id,amount\n1,$1.00\n2,$2.00\n3,{cell}\n4,$3.00\n", MONEY)


def test_parts_in_two_currencies_differ(refusal):
    assert "currency" in refusal({"a.csv": "id,amount\n1,$1.00\n", "b.csv": "id,amount\n1,£1.00\n"}, MONEY)


def test_null_stays_a_word_in_text_unless_it_is_listed(read):
    assert read("id,note\nNULL,NULL\n2,-\n", NOTES, "note") == ["NULL", "-"]
    assert read("id,note\nNULL,NULL\n2,-\n", NOTES, "note", nulls=["-"]) == ["NULL", None]
    assert read("id,n\n1,5\n2,-999\n3,N/A\n", None, "n", nulls=["-999", "N/A"]) == ["5", None, None]
    assert read('{"id":1}\n{"id":"NULL"}\n{"id":-9}\n', {"id": "int"}, "id", nulls=["-9"]) == ["1", None, None]


@pytest.mark.parametrize(("kind", "word"), [("int", "NULL"), ("int", "0"), ("string", "0")])
def test_a_word_for_null_is_no_required_value(refusal, kind, word):
    columns = {"id": "int", "n": {"type": kind, "required": True}}
    assert "line 3: empty, though required" in refusal(f"id,n\n1,5\n2,{word}\n3,6\n", columns, nulls=["0"])


def test_a_declared_header_far_down(read, refusal):
    titles = "Report\n" + "".join(f"Filter {n}\n" for n in range(500))
    assert read(f"{titles}id,amount\n1,5\n", MONEY, "amount") == ["5.00"]
    assert "skip_header" in refusal("7,8\n" * 100 + "id,amount\n1,5\n", MONEY)


def test_nine_digits_of_a_fraction_in_a_stated_format(tmp_path):
    columns = {"at": {"type": "timestamp", "format": "%d/%m/%Y %H:%M:%S.%f"}}
    text = "at\n" + "02/01/2026 03:04:05.123456789\n" * 3
    report = check(tmp_path, text, columns, split=split_into(tmp_path, format="csv"))
    assert (tmp_path / report.clean_files[0]).read_text().count("2026-01-02 03:04:05.123456789") == 3


def test_a_format_that_cannot_be_honoured_is_refused_unless_it_was_stored():
    column = {"type": "timestamp", "format": "%Y-%m-%d %H:%M %Z"}
    with pytest.raises(ValidationError, match="%Z cannot be read"):
        Column(**column)
    feed = {"name": "f", "source": "/in/*", "schedule": "0 6 * * *", "schema": {"columns": {"at": column}}}
    assert Feed.model_validate_json(json.dumps(feed)).schema.columns["at"].format == column["format"]


def test_a_workbook_with_a_header_record_and_the_noise_of_formulas(tmp_path, read, refusal):
    def workbook(*amounts):
        book = pytest.importorskip("openpyxl").Workbook()
        for row in [["Title"], ["HDR", date(2026, 12, 21)], ["id", "amount"], *enumerate(amounts)]:
            book.active.append(row)
        book.save(tmp_path / "book")
        return (tmp_path / "book").read_bytes()

    keys = {"name": "a.xlsx", "skip_header": 1, "header_record": {"date_field": 2, "date": "2026-12-21"}}
    noisy = workbook(0.1 + 0.2 - 0.3, 1.0999999999, 2.5000000001)
    assert read(noisy, MONEY, "amount", **keys) == ["0.00", "1.10", "2.50"]
    assert "row 5" in refusal(workbook(1, 1.100001, 2), MONEY, **keys)


@pytest.mark.parametrize(
    ("text", "keys", "notes"),
    [
        (
            'id,note\n1,"say \\"hi\\", go"\n2,a\\,b\n3,C:\\temp\\\\\n',
            {"escape": "\\"},
            ['say "hi", go', "a,b", "C:\\temp\\"],
        ),
        ('id|note\n1|a\\|b\\\nc\n\\N|"x\\|\n', {"escape": "\\", "quote": "none"}, ["a|b\nc", '"x|']),
        ('id~|~note\r\n1~|~a|b\r\n2~|~"c~|~d"\r\n3~|~~\r\n', {"delimiter": "~|~"}, ["a|b", "c~|~d", "~"]),
        ("id¦note\n1¦é\n", {"delimiter": "¦"}, ["é"]),
        ('1,"2\nid,note\n1,a\n', {"skip_header": 1}, ["a"]),
    ],
)
def test_dialects(read, text, keys, notes):
    assert read(text, NOTES, "note", **keys) == notes


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ('id,note\n1,"say \\"hi\\", go"\n', "set escape"),
        ("id~|~note\n1~|~a\n", "Set delimiter"),
        ("id||note\n1||a\n", "Set delimiter"),
        ("\n".join(LINES * 9), "format to 'fixed'"),
        ("HDR20261221\n" + "M0000119800115F0010050\n" * 9, "format to 'fixed'"),
        ("M00001EXAMPLE   0010050" * 9, "format to 'fixed'"),
    ],
)
@pytest.mark.parametrize("header", [True, False])
def test_a_refusal_names_the_key_that_would_read_the_file(refusal, text, key, header):
    assert key in refusal(text, header=header)


def test_an_optional_column_may_be_absent_from_any_part(read, refusal):
    columns = {"id": "int", "a": {"type": "int", "optional": True}, "b": {"optional": True}, "c": {"optional": True}}
    assert read({"1.csv": "id\n1\n", "2.csv": "id,a\n2,5\n"}, columns, "a") == [None, "5"]
    assert read('{"id":1}\n', columns, "a") == [None]
    assert "'id' is missing" in refusal("a,b,c\n1,2,3\n", columns)


def records(day="20261221", trailer="TRL|4|0001050"):
    return f"HDR|ACME|{day}\nDTL|M1|10.00\nDTL|M2|0.50\n{trailer}\n"


@pytest.mark.parametrize(
    ("text", "date_key", "found"),
    [
        (records(), {}, []),
        (records("20261220"), {"date": "{{ slot.subtract(days=1).strftime('%Y-%m-%d') }}"}, []),
        (records("202612"), {"format": "%Y%m"}, []),
        ("HDR|ACME|20261221\nTRL|2|0\n", {}, []),
        (records("20261214"), {}, ["HEADER_RECORD"]),
        (records().partition("\n")[2], {}, ["TRAILER", "HEADER_RECORD"]),
        (records(trailer="TRL|2|0001050"), {}, ["TRAILER"]),
        (records(trailer="TRL|4|0001051"), {}, ["TRAILER"]),
    ],
)
def test_a_header_record_is_held_to_the_slot_and_a_trailer_to_the_lines(tmp_path, capsys, text, date_key, found):
    (tmp_path / "2026-12-21.txt").write_text(text)
    trailer = {"count_field": 2, "counts": "all", "sum_fields": {"premium": 3}, "scale": 2}
    structure = {
        "header": False,
        "allow_empty": True,
        "header_record": {"date_field": 3, **date_key},
        "trailer": trailer,
    }
    feed = {"name": "f", "source": f"{tmp_path}/{{{{ ds }}}}.txt", "schedule": "0 6 * * *", "structure": structure}
    (tmp_path / "f.yaml").write_text(json.dumps(feed | {"schema": {"columns": MEMBERS}}))
    os.utime(tmp_path / "2026-12-21.txt", (at := datetime(2026, 12, 21, 6, tzinfo=UTC).timestamp(), at))
    code = main(["feed", "check", str(tmp_path / "f.yaml"), "--date", "2026-12-21", "--json"])
    assert (code, [each["code"] for each in json.loads(capsys.readouterr().out)["findings"]]) == (bool(found), found)


def test_without_a_slot_it_says_that_the_date_was_not_compared(tmp_path):
    structure = {"header": False, "header_record": {"date_field": 3}, "skip_footer": 1}
    assert codes(check(tmp_path, records(), MEMBERS, structure=structure)) == ["HEADER_DATE_UNCHECKED"]


@pytest.mark.parametrize(
    ("trailer", "key"), [({"count_field": 2}, "counts"), ({"sum_fields": {"premium": 3}}, "scale")]
)
def test_a_trailer_that_differs_names_the_key_that_would_explain_it(refusal, trailer, key):
    assert f"trailer's {key}" in refusal(records(), MEMBERS, header=False, skip_header=1, trailer=trailer)


@pytest.mark.parametrize("times", [1, 50])
@pytest.mark.parametrize(
    ("end", "encoding"), [("\n", "utf-8"), ("  \r\n", "cp1252"), ("", "utf-8"), ("", "cp037"), ("\x85", "cp500")]
)
def test_fixed_width(read, end, encoding, times):
    lines = ["H20261221".ljust(23), *LINES * times, f"T{2 * times:06}{9125 * times:016}"]
    content = "".join(line + end for line in lines).encode(encoding)
    keys = {
        "format": "fixed",
        "encoding": encoding,
        "header_record": {"date_field": "2-9", "date": "2026-12-21"},
        "trailer": {"count_field": "2-7", "sum_fields": {"premium": "8-23"}},
    }
    assert read(content, FIXED, "premium", **keys) == ["100.50", "-9.25"] * times
    assert read(content, FIXED, "name", **keys) == ["ZOË, A", '"SAMPLE'] * times


@pytest.mark.parametrize("letters", ["abcdefg", "abcdéfg", "abcdĉfg"])
@pytest.mark.parametrize("lines", [9, 16, 23])
def test_fields_of_any_width_keep_every_character(tmp_path, letters, lines):
    chance, widths = random.Random(1), {f"width_{width}": width for width in (3, 1, 17, 2, 8, 5, 4, 16, 7)}
    rows = [{name: "".join(chance.choices(letters, k=width)) for name, width in widths.items()} for _ in range(lines)]
    content = "".join("".join(row.values()) + "\n" for row in rows)
    columns = {name: {"type": "string", "width": width} for name, width in widths.items()}
    report = check(tmp_path, content, columns, name="a.txt", structure={"format": "fixed"}, split=split_into(tmp_path))
    assert clean_rows(report) == rows


@pytest.mark.parametrize("odd", ["M00003CUT", LINES[0] + "9", LINES[0][:-1]])
def test_a_fixed_line_of_another_length_is_a_bad_row(refusal, odd):
    assert "Line 3: not 23 characters" in refusal("\n".join([*LINES, odd, *LINES]), FIXED, format="fixed")


@pytest.mark.parametrize("end", ["", "\n", "\r\n"])
@pytest.mark.parametrize("odd", ["A1", "A123 "])
def test_records_with_no_line_ends_are_refused_if_one_has_shifted_the_rest(read, refusal, odd, end):
    columns = {"code": {"type": "string", "width": 4}}
    assert "do not divide into records of 4" in refusal(f"A12 {odd}{'B12 ' * 200}{end}", columns, format="fixed")
    assert read(f"A12 B12 {end}", columns, "code", format="fixed") == ["A12", "B12"]
    assert read(f"A12    {end}", columns, "code", format="fixed") == ["A12"]
    assert read(f"A12 B12 T2{end}", columns, "code", format="fixed", trailer={"count_field": "2-2"}) == ["A12", "B12"]


@pytest.mark.parametrize(
    ("text", "keys"), [("PARENT_ID,note\n1,a\n", {}), ("ORCID\x01note\n1\x01a\n", {"delimiter": "\x01"})]
)
def test_text_may_start_with_the_letters_that_mark_another_format(tmp_path, text, keys):
    report = check(tmp_path, text, name="feed.txt", structure=keys)
    assert (codes(report), report.rows) == ([], 1)


def test_a_fixed_file_has_a_header_line_only_if_told(read, refusal):
    text = "\n".join(["MEMBERNAME      PREMIUM", *LINES])
    assert read(text, FIXED, "member", format="fixed", header=True) == ["M00001", "M00002"]
    assert "declared names" in refusal("\n".join(LINES), FIXED, format="fixed", header=True)
    for header in ({}, {"header": True}):
        assert Structure.model_validate_json(Structure(format="fixed", **header).to_json()).header is bool(header)


def test_new_keys_leave_the_stored_form_alone():
    assert Structure(header=True, trailer={"count_field": "2"}).to_json() == '{"trailer":{"count_field":2}}'


@pytest.mark.parametrize(
    ("content", "columns", "keys", "fix"),
    [
        (
            "M00001EXAMPLE   00000X5",
            FIXED,
            {"format": "fixed"},
            lambda row: row.raw.replace("X5", "12").replace("00012", "01200"),
        ),
        ("M00001EXAMPLE   00000X5", FIXED, {"format": "fixed"}, lambda row: {"premium": Decimal(12)}),
        (
            'a\\"b::X',
            {"a": "string", "premium": "decimal(9,2)"},
            {"delimiter": "::", "escape": "\\", "header": False},
            lambda row: row.raw.replace("X", "12"),
        ),
    ],
)
def test_a_bad_row_is_quarantined_as_it_was_sent_and_can_be_resubmitted(tmp_path, content, columns, keys, fix):
    report = check(
        tmp_path,
        f"top\n{content}\n",
        columns,
        name="a.txt",
        structure=keys | {"skip_header": 1},
        split=split_into(tmp_path),
    )
    assert [(row.line, row.raw) for row in quarantined(report)] == [(2, content)]
    declared = {"structure": Structure(**keys, skip_header=1), "schema": Schema(columns=columns)}
    again = resubmit(LocalStore(), report.quarantine_files[0], fix, split=split_into(tmp_path / "again"), **declared)
    assert [row["premium"] for row in clean_rows(again)] == [Decimal("12.00")]


@pytest.mark.parametrize("content", ['{"n": 1050}\n{"n": -5}\n', pa.table({"n": [1050, -5]})])
def test_implied_decimals_in_whole_numbers_that_a_file_stores(tmp_path, content):
    report = check(tmp_path, content, {"n": {"type": "decimal(9,2)", "scale": 2}}, name="a", split=split_into(tmp_path))
    assert [str(row["n"]) for row in clean_rows(report)] == ["10.50", "-0.05"]


@pytest.mark.parametrize(
    ("structure", "columns", "key"),
    [
        ({"format": "fixed"}, MONEY, "width"),
        ({}, FIXED, "width"),
        ({"format": "fixed", "trailer": {"count_field": 2}}, FIXED, "count_field"),
        ({"trailer": {"sum_fields": {"amount": "2-7"}}}, MONEY, "sum_fields"),
        ({"format": "fixed", "delimiter": "|"}, FIXED, "delimiter"),
        ({"header_record": {"date_field": 1, "date": "{{ nonsense }}"}}, MONEY, "date"),
        ({}, {"n": {"type": "int", "scale": 2}}, "scale"),
    ],
)
def test_keys_that_could_not_work_are_refused(structure, columns, key):
    with pytest.raises(ValidationError, match=key):
        Feed(name="f", source="/in/*", schedule="0 6 * * *", structure=structure, schema={"columns": columns})


@pytest.mark.parametrize("count", [2, 40_000])
@pytest.mark.parametrize(
    ("envelope", "columns", "keys"),
    [
        ('{"data": ROWS, "next": null}', None, {}),
        ('{"status": "ok", "errors": [],\n"result": {"items": ROWS, "total": 2}}', None, {}),
        ('{"shop": "A", "tags": [{"t": 1}], "sold": ROWS, "by": [{"u": "]"}]}', NOTES, {}),
        ('{"old": [{"id": 1, "note": "x"}], "é": {"new": ROWS}}', NOTES, {"records": "é.new"}),
    ],
)
def test_the_list_in_an_envelope(read, envelope, columns, keys, count):
    rows = json.dumps([{"id": n, "note": "]}"} for n in range(count)])
    assert read(envelope.replace("ROWS", rows), columns, "id", name="a.json", **keys) == list(map(str, range(count)))


@pytest.mark.parametrize("count", [2, 40_000])
@pytest.mark.parametrize(
    ("envelope", "columns", "said"),
    [
        ('{"data": ROWS, "next": nu', NOTES, "cut short"),
        ('{"data": ROWS, "errors": [{"message": "timeout"}]}', NOTES, "error"),
        ('{"new": ROWS, "old": ROWS}', NOTES, "records"),
        ('{"lines": ROWS, "customer": "A"}', None, "records"),
    ],
)
def test_an_envelope_that_is_cut_failed_or_unclear_is_refused(refusal, envelope, columns, said, count):
    rows = json.dumps([{"id": n, "note": "a"} for n in range(count)])
    assert said in refusal(envelope.replace("ROWS", rows), columns, name="a.json")


def test_an_empty_list_is_an_empty_delivery_and_no_list_is_none(read, refusal):
    assert read('{"data": [], "count": 0}', NOTES, "id", name="a.json", allow_empty=True) == []
    assert "no list at 'a.b'" in refusal('{"a": {"c": []}}', NOTES, name="a.json", allow_empty=True, records="a.b")


@pytest.mark.parametrize("content", ["id\n1\n", '{"id": 1}\n', pa.table({"id": [1]})])
def test_folders_state_the_expected_columns_that_files_lack(tmp_path, read, refusal, content):
    parts = {f"day=2026-01-0{n}/region={region}/part": content for n, region in enumerate(["e%2Fu", "us"], 1)}
    for name in parts:
        (tmp_path / name).parent.mkdir(parents=True)
    columns = {"region": {"type": "string", "required": True}, "id": "int", "day": "date"}
    assert read(parts, columns, "region") == ["e/u", "us"]
    assert read(parts, columns, "day") == ["2026-01-01", "2026-01-02"]
    assert "not a valid int" in refusal(parts, {"id": "int", "region": "int"})
    assert "region" in refusal(parts, {"id": "int", "region": {"allowed": ["us"]}})


def test_a_column_in_the_file_outranks_its_folder(tmp_path, read):
    (tmp_path / "note=a").mkdir()
    assert read({"note=a/part.csv": "id,note\n1,b\n"}, NOTES, "note") == ["b"]


def test_empty_parts_pass_only_beside_full_ones_and_if_allowed(tmp_path, read, refusal):
    parts = {"p0.csv": "", "p1.csv": "id,note\n1,a\n", "p2.csv.gz": gzip.compress(b"")}
    assert read(parts, None, "note", allow_empty=True) == ["a"]
    (tmp_path / "s.yaml").write_text("allow_empty: true")
    assert main(["diff", f"{tmp_path}/p*", f"{tmp_path}/p1.csv", "--structure", f"{tmp_path}/s.yaml"]) == 0
    assert "allow_empty" in refusal(parts)
    assert "empty" in refusal({"p0.csv": "", "p1.csv": ""}, allow_empty=True)


@pytest.mark.parametrize(
    ("pages", "keys", "expected"),
    [
        (['"total": 2'], {}, []),
        (['"total": 5'], {}, ["MISSING_PAGES"]),
        (['"meta": {"totalCount": 5}'], {}, ["MISSING_PAGES"]),
        (['"total": 4', '"total": 4'], {}, []),
        (['"total": 6', '"total": 6'], {}, ["MISSING_PAGES"]),
        (['"has_more": true'], {}, ["MISSING_PAGES"]),
        (['"has_more": true', '"has_more": false'], {}, []),
        (['"total_pages": 1, "total_size": 900, "total_amount": 900, "limit": 100'], {}, []),
        (['"total": 5'], {"records": "data"}, ["MISSING_PAGES"]),
        (['"total": 5'], {"check_envelope": False}, []),
    ],
)
@pytest.mark.parametrize("envelope", ['{KEYS, "data": ROWS}', '{"data": ROWS, KEYS}'])
def test_an_envelope_that_states_more_records_than_came_fails(tmp_path, envelope, pages, keys, expected):
    files = {
        f"{page}.json": envelope.replace("KEYS", said).replace("ROWS", f'[{{"id": {page}}}, {{"id": 9{page}}}]')
        for page, said in enumerate(pages)
    }
    assert codes(check(tmp_path, files, {"id": "int"}, structure=keys)) == expected


def test_a_format_that_would_read_the_month_as_minutes_is_refused():
    with pytest.raises(ValidationError, match="For the month, use %m"):
        Schema(columns={"day": {"type": "date", "format": "%Y-%M-%d"}})
