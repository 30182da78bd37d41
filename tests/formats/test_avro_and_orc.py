import io
import random
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pyarrow as pa
import pytest
from pyarrow import orc

from tests.support.deliveries import check, clean_rows, codes, findings, quarantined, split_into, types
from tests.support.wrapping import damaged

FIELDS = {
    "id": "long",
    "name": ["null", "string"],
    "amount": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
    "day": {"type": "int", "logicalType": "date"},
    "at": {"type": "long", "logicalType": "timestamp-micros"},
    "tags": {"type": "array", "items": "string"},
}
ROW = {"amount": Decimal("5.10"), "day": date(2027, 1, 4), "at": datetime(2027, 1, 4, 6, tzinfo=UTC), "tags": ["a"]}
ROWS = [{"id": n, "name": "SECRET" if n else None, **ROW} for n in range(30)]


def as_avro(rows, fields=FIELDS, **options):
    schema = {"type": "record", "name": "Row", "fields": [{"name": name, "type": t} for name, t in fields.items()]}
    fastavro.writer(sink := io.BytesIO(), schema, rows, sync_interval=200, sync_marker=b"m" * 16, **options)
    return sink.getvalue()


def as_orc(rows):
    table = pa.Table.from_pylist(ROWS)
    table = table.set_column(2, "amount", table["amount"].cast(pa.decimal128(9, 2)))
    orc.write_table(table.slice(0, len(rows)), sink := io.BytesIO())
    return sink.getvalue()


@pytest.fixture(params=[as_avro, as_orc])
def write(request):
    return request.param


def test_stored_types_and_values_are_kept(tmp_path, write):
    report = check(tmp_path, write(ROWS), name="part-0", split=split_into(tmp_path))
    assert list(types(report).values()) == ["int", "string", "decimal(9,2)", "date", "timestamp", "list<string>"]
    assert (codes(report), clean_rows(report)) == ([], ROWS)


def test_rules_and_sums_apply(tmp_path, write):
    columns = {"name": {"type": "string", "required": True}}
    report = check(tmp_path, write(ROWS), columns, name="part-0", split=split_into(tmp_path), sums=["amount"])
    assert ([row.line for row in quarantined(report)], report.sums) == ([1], {"amount": Decimal("147.90")})


def test_a_file_with_no_rows_has_its_columns(tmp_path, write):
    report = check(tmp_path, write([]), name="part-0")
    assert (codes(report), list(types(report))) == (["NON_EMPTY_FILE"], list(FIELDS))


@pytest.mark.parametrize("codec", ["deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_avro_codecs(tmp_path, codec):
    assert check(tmp_path, as_avro(ROWS, codec=codec), name="a.avro").rows == 30


@pytest.mark.parametrize("codec", ["deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_an_avro_block_is_limited_by_its_inflated_size(tmp_path, monkeypatch, codec):
    monkeypatch.setattr("airflow_provider_healthcheck.formats.avro.LARGEST_BLOCK", 1 << 20)

    def look(length):
        return check(tmp_path, as_avro([{"text": "a" * length}], {"text": "string"}, codec=codec), name="a.avro")

    assert look(1_000_000).rows == 1
    assert "a block over the limit of 1 MiB" in findings(look(1_100_000))[0].message


def test_avro_unions_and_recursion_are_text(tmp_path):
    content = as_avro([{"v": 1, "next": {"v": "a", "next": None}}], {"v": ["long", "string"], "next": ["null", "Row"]})
    report = check(tmp_path, content, name="a.avro", split=split_into(tmp_path))
    assert clean_rows(report) == [{"v": "1", "next": '{"v": "a", "next": null}'}]


@pytest.mark.parametrize(
    ("kind", "value", "read"),
    [
        (["string", "bytes"], b"a\xff", "a\\xff"),
        ([{"type": "null"}, "long"], 3, 3),
        ({"type": "record", "name": "Empty", "fields": []}, {}, "{}"),
        ({"type": "map", "values": {"type": "record", "name": "Empty", "fields": []}}, {"a": {}}, '{"a": {}}'),
    ],
)
def test_rare_avro_types_reach_clean_output(tmp_path, kind, value, read):
    content = as_avro([{"id": 1, "a": value}], {"id": "int", "a": kind})
    report = check(tmp_path, content, name="a.avro", split=split_into(tmp_path))
    assert (codes(report), clean_rows(report)) == ([], [{"id": 1, "a": read}])


@pytest.mark.parametrize(("logical", "size"), [("uuid", 16), ("duration", 12)])
def test_an_avro_value_of_fixed_size_is_read_whatever_it_stands_for(tmp_path, logical, size):
    kind = {"type": "fixed", "name": "Value", "size": size, "logicalType": logical}
    report = check(tmp_path, as_avro([{"a": b"\1" * size}], {"a": kind}), name="a.avro", split=split_into(tmp_path))
    assert (codes(report), report.rows) == ([], 1)


@pytest.mark.parametrize(("field", "value"), [("day", -719_164), ("day", 3_000_000), ("at", -(10**17))])
def test_an_avro_date_that_cannot_be_read_is_named_as_the_cause(tmp_path, field, value):
    [finding] = findings(check(tmp_path, as_avro([ROWS[0] | {field: value}]), name="a.avro"))
    assert "outside the years 1 to 9999" in finding.message


def test_an_orc_time_that_cannot_be_read_is_never_taken_for_another(tmp_path):
    def look(count, unit):
        orc.write_table(pa.table({"until": pa.array([count, None], pa.timestamp(unit))}), sink := io.BytesIO())
        return " ".join(finding.message for finding in findings(check(tmp_path, sink.getvalue(), name="a.orc")))

    last_day = 253_402_214_400  # 9999-12-31
    assert "outside the years 1678 to 2261" in look(last_day, "s")
    assert "outside the years 1678 to 2261" in look(last_day * 10**9 - 14 * 2**64, "ns")  # As pyarrow 24 reads it.
    assert look(-(10**15) + 1, "us") == look(10**18 + 1, "ns") == ""


def test_avro_cut_anywhere_but_between_blocks_fails(tmp_path):
    whole = as_avro(ROWS)
    for end in range(len(whole) - 260, len(whole)):
        assert check(tmp_path, whole[:end], name="a.avro").passed == whole[:end].endswith(b"m" * 16)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    content = as_avro(ROWS)
    monkeypatch.setitem(sys.modules, "fastavro", None)
    with pytest.raises(ModuleNotFoundError, match=r"healthcheck\[avro\]"):
        check(tmp_path, content, name="a.avro")


def test_any_damage_gives_rows_or_a_finding(tmp_path, write):
    name = f"a.{write.__name__.removeprefix('as_')}"
    for content in damaged(write(ROWS), random.Random(1), 200):
        assert "SECRET" not in str(
            findings(check(tmp_path, content, {"amount": "decimal(9,2)"}, name=name, sums=["amount"]))
        )
