import gzip
import io
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow.parquet import encryption

from airflow_provider_healthcheck.errors.diagnosis import BadDataError
from airflow_provider_healthcheck.feeds.declarations.schema import Schema
from airflow_provider_healthcheck.formats.batches import read_batches
from airflow_provider_healthcheck.stores.local import LocalStore
from tests.support.deliveries import check, clean_rows, codes, findings, quarantined, save, split_into, types


def workbook(cells=(), **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for place, value in dict(cells).items():
            sheet[place] = value
    book.save(content := io.BytesIO())
    return content.getvalue()


def parquet(table, **options):
    pq.write_table(table, content := io.BytesIO(), **options)
    return content.getvalue()


HOLLOW = parquet(pa.table({"id": range(5000)}))


def test_json_columns_are_the_keys_of_all_records(tmp_path):
    text = '{"id": 1, "at": null}\n' * 30_000 + '{"ID": 2.5, "at": "2026-01-01", "tags": [1.10, {"a": "é"}]}\n'
    assert types(check(tmp_path, text, name="a.jsonl")) == {"id": "float", "at": "date", "tags": "string"}
    last = clean_rows(check(tmp_path, text[-120:].partition("\n")[2], name="a.jsonl", split=split_into(tmp_path)))[-1]
    assert last == {"id": 2.5, "at": date(2026, 1, 1), "tags": '[1.10, {"a": "é"}]'}


@pytest.mark.parametrize(
    "line", ['{"id": ', "[1]", '{"id": 1, "id": 2}', '{"id": 01}', '{"id": "\\ud800"}', '{"id": 1} x']
)
@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_broken_json_line_is_one_bad_row(tmp_path, line, place):
    lines = ['{"id": 1}'] * 2
    lines.insert(place, line)
    report = check(tmp_path, "\n".join(lines), name="a.jsonl")
    assert (report.rows, codes(report), findings(report)[0].lines) == (2, ["BAD_RECORD"], (place + 1,))


def test_a_key_that_no_record_has_is_a_missing_column(tmp_path):
    assert codes(check(tmp_path, '{"id": 1}\n{"id": 2}\n', {"id": "int", "at": "date"}, name="a.jsonl")) == [
        "MISSING_COLUMN"
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", '[{"id": 1}, {"id": 2}', "cut short"),
        ("a.json", '[{"id": 1},]', "not valid"),
        ("a.json", '[{"id": 1}] 2', "not valid"),
        ("a.json", '{"data": [{"id": 1}, {"id": 2}], "more": [{"id": 3}]}\n', "round a list"),
        ("a.json", "Service Unavailable", "not JSON"),
        ("a.jsonl", '{"a": ' + "[" * 101 + "]" * 101 + "}\n", "100 levels"),
        ("a.json", "[" * 100_000, "100 levels"),
        ("a.parquet", parquet(pa.table({"id": [1]}))[:-9], "truncated"),
        ("a.parquet", HOLLOW[:50] + HOLLOW[-2000:], "shorter than its footer"),
        ("a.parquet", "id\n1\n", "not Parquet"),
        ("a.parquet", parquet(pa.table({"id": [1], "ID": [2]})), "duplicate"),
        ("a.csv", parquet(pa.table({"id": [1]})), "holds Parquet"),
        ("a.xlsx", workbook(one=[["a"], [1]], two=[["b"], [2]]), "(tabs 2, 3). Set sheet"),
        ("a.xlsx", workbook(one=[["a"], [1]])[:-40], "truncated"),
        ("a.xlsx", workbook(one=[["a"], ["=1+1"]]), "no stored result"),
        ("a.xlsx", workbook({"XFD1048576": 1}, one=[["a"], [1]]), "20,000,000 cells"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_file_is_refused_by_name(tmp_path, name, content, cause):
    (finding,) = findings(check(tmp_path, content, name=name))
    assert (finding.code, cause in finding.message) == ("FILE_FORMAT", True)


@pytest.mark.parametrize(
    "content", ['{"id": 1}\n', '[{"id": 1}]', "id\n1\n", gzip.compress(parquet(pa.table({"id": [1]})))]
)
def test_a_file_whose_name_says_nothing_is_known_by_its_content(tmp_path, content):
    report = check(tmp_path, content, name="delivery-2026")
    assert (report.rows, types(report)) == (1, {"id": "int"})


def test_a_worksheet_keeps_its_own_numbers_and_dates_and_its_errors_are_bad_rows(tmp_path):
    rows = [[None, "Stock"], [], [None, "id", "price", "day"]]
    rows += [[None, 1001, 0.1 + 0.2, date(2026, 4, 3)], [None, 1002, "#DIV/0!", None], [None, 1003, 2, "04/05/2026"]]
    columns = {"id": "int", "price": "decimal(4,2)", "day": {"type": "date", "format": "%d/%m/%Y"}}
    report = check(tmp_path, workbook(one=rows), columns, name="a.xlsx", split=split_into(tmp_path))
    assert [list(row.values()) for row in clean_rows(report)] == [
        [1001, Decimal("0.30"), date(2026, 4, 3)],
        [1003, Decimal("2.00"), date(2026, 5, 4)],
    ]
    assert [(row.line, row.column, "#DIV/0!" in row.raw) for row in quarantined(report)] == [(5, "price", True)]


def test_a_worksheet_row_is_numbered_as_on_screen_when_the_top_is_empty(tmp_path):
    content = workbook({"C4": "id", "C5": 1, "C6": "x"}, one=[])
    assert findings(check(tmp_path, content, {"id": "int"}, name="a.xlsx"))[0].lines == (6,)


@pytest.mark.parametrize(
    ("values", "declared", "outcome", "found"),
    [
        (pa.array([1], pa.int32()), "int", "passed", []),
        (pa.array(["a"]).dictionary_encode(), "string", "passed", []),
        (pa.nulls(1), "date", "passed", []),
        ([1], "float", "acceptable_drift", ["TYPE_CHANGED"]),
        ([1.0, None], "int", "acceptable_drift", ["TYPE_CHANGED"]),
        (["2026-01-01"], "date", "acceptable_drift", ["TYPE_CHANGED"]),
        ([1.0, 1.5], "int", "failed", ["TYPE_MISMATCH"]),
        ([10**11], "decimal(12,2)", "failed", ["TYPE_MISMATCH"]),
        ([datetime(2026, 1, 1, 9, tzinfo=UTC)], "date", "failed", ["TYPE_MISMATCH"]),
    ],
)
def test_a_changed_parquet_type_passes_only_if_every_value_fits(tmp_path, values, declared, outcome, found):
    report = check(tmp_path, pa.table({"value": values}), {"value": declared}, name="a.parquet")
    assert (report.results[1].outcome, codes(report)) == (outcome, found)


def test_parquet_rows_are_quarantined_by_number_and_nested_columns_go_on_unchanged(tmp_path):
    table = pa.table({"ID": [1.0, 1.5, None, 4.0], "tags": [["a"], [], None, ["b"]]})
    report = check(
        tmp_path, table, {"id": {"type": "int", "required": True}}, name="a.parquet", split=split_into(tmp_path)
    )
    assert clean_rows(report) == [{"id": 1, "tags": ["a"]}, {"id": 4, "tags": ["b"]}]
    assert [(row.line, row.raw) for row in quarantined(report)] == [
        (2, '{"ID": 1.5, "tags": []}'),
        (3, '{"ID": null, "tags": null}'),
    ]


def test_batches_are_typed_and_always_show_the_columns(tmp_path):
    def read(content, schema=None, columns=None):
        return pa.Table.from_batches(
            read_batches(LocalStore(), save(tmp_path / "a.csv", content), None, schema, columns)
        )

    assert read("ID,n\n1,2.5\n", columns=["n", "id"]).to_pylist() == [{"n": 2.5, "id": 1}]
    assert read("id,n\n", Schema(columns={"id": "int"})).schema == pa.schema({"id": "int64", "n": "string"})
    with pytest.raises(BadDataError, match="Line 3: 1 field"):
        read("id,n\n1,2\n3\n")
    with pytest.raises(BadDataError, match="no column 'm'"):
        read("id,n\n1,2\n", columns=["m"])


def test_parquet_with_a_readable_footer_and_encrypted_columns_is_refused(tmp_path):
    class Vault(encryption.KmsClient):
        def wrap_key(self, key, name):
            return key.hex()

    keys = encryption.EncryptionConfiguration("footer", column_keys={"key": ["id"]}, plaintext_footer=True)
    factory = encryption.CryptoFactory(lambda settings: Vault())
    properties = factory.file_encryption_properties(encryption.KmsConnectionConfig(), keys)
    report = check(tmp_path, parquet(pa.table({"id": [1]}), encryption_properties=properties), name="a.parquet")
    assert "encrypted columns" in findings(report)[0].message


def test_a_json_error_reply_is_not_a_row(tmp_path):
    report = check(tmp_path, '{"error": {"code": 403}}', name="feed.json")
    assert (report.passed, "reports an error" in findings(report)[0].message) == (False, True)


def test_parquet_rows_are_counted_by_row_group(tmp_path):
    save(path := tmp_path / "good.parquet", pa.table({"id": range(57)}))
    # In the footer, the file's own count of 57 stands just before its list of one row group.
    stated = b"\x16\x72\x19\x1c"
    assert path.read_bytes().count(stated) == 1
    assert check(tmp_path, path.read_bytes().replace(stated, b"\x16\x00\x19\x1c"), name="feed.parquet").rows == 57


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("feed.csv", "code,n\n007,1\n7,2\n,3\n 012 ,4\n"),
        ("feed.jsonl", '{"code":"007","n":1}\n{"code":7,"n":2}\n{"n":3}\n{"code":" 012 ","n":4}\n'),
        ("feed.parquet", pa.table({"code": ["007", "7", None, " 012 "], "n": [1, 2, 3, 4]})),
    ],
)
def test_a_pattern_is_matched_against_the_value_as_written(tmp_path, name, content):
    columns = {"code": {"type": "int", "pattern": "[0-9]{3}"}, "n": "int"}
    report = check(tmp_path, content, columns, name=name, split=split_into(tmp_path))
    assert clean_rows(report) == [{"code": 7, "n": 1}, {"code": None, "n": 3}, {"code": 12, "n": 4}]
    assert check(tmp_path, content, columns, name=name).bad_rows == 1


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (pa.string_view(), "a"),
        (pa.binary_view(), b"a"),
        (pa.json_(pa.string_view()), "{}"),
        (pa.list_(pa.string_view()), ["a"]),
        (pa.list_(pa.string_view(), 1), ["a"]),
        (pa.struct([("a", pa.list_(pa.string_view()))]), {"a": ["b"]}),
        (pa.map_(pa.string_view(), pa.binary_view()), [("a", b"b")]),
    ],
    ids=str,
)
def test_a_row_is_set_aside_from_a_file_that_stores_views(tmp_path, kind, value):
    parts = {"a.parquet": pa.table({"id": [1, 2], "v": pa.array([value, value], kind)})}

    report = check(tmp_path, parts, {"id": {"type": "int", "max": 1}, "v": {}}, split=split_into(tmp_path))

    assert clean_rows(report) == [{"id": 1, "v": value}]
    assert [row.line for row in quarantined(report)] == [2]


@pytest.mark.parametrize("row_group_size", [100, 300])
@pytest.mark.parametrize(
    "nest",
    [
        lambda values: values,
        lambda values: pa.StructArray.from_arrays([pa.array(range(100)), values], ["n", "name"]),
        lambda values: pa.ListArray.from_arrays(range(101), values),
        lambda values: pa.MapArray.from_arrays(range(101), pa.array(range(100)), values),
    ],
    ids=["alone", "in a struct", "in a list", "in a map"],
)
def test_joined_categories_are_read_though_they_outnumber_their_codes(tmp_path, nest, row_group_size):
    def part(letter):
        names = [f"{letter}{n}" for n in range(100)]
        categories = pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), names)
        return pa.table({"place": [{"x": 1, "y": 2}] * 100, "id": names, "kind": nest(categories)})

    table = pa.concat_tables(map(part, "abc"))
    pq.write_table(table, content := io.BytesIO(), row_group_size=row_group_size)
    report = check(tmp_path, content.getvalue(), name="a.parquet")
    assert (report.passed, report.rows) == (True, 300)
    report = check(tmp_path, content.getvalue(), name="a.parquet", split=split_into(tmp_path))
    assert clean_rows(report) == table.to_pylist()
