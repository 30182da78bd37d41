"""Files that were damaged on the way fail, and whole ones that look a little like them pass."""

import bz2
import gzip
import io
import lzma
import zipfile
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_healthcheck.formats import blocks
from tests.support.deliveries import check, codes, findings, split_into

TOP = b"sku,label\n" + b"".join(b"%d,item number %d\n" % (n, n) for n in range(20_000))
REST = b"".join(b"%d,later item\n" % n for n in range(500))
PACKERS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": partial(lzma.compress, preset=0),
    "zstd": partial(pa.compress, codec="zstd", asbytes=True),
}
DAMAGE = {
    "first byte": lambda stream: b"?" + stream[1:],
    "cut": lambda stream: stream[:-6],
    "cut in its magic": lambda stream: stream[:1],
    "zeroed": lambda stream: bytes(len(stream)),
    "start zeroed": lambda stream: bytes(8) + stream[8:],
    "not compressed": lambda stream: REST,
}


def zipped(*names):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, "" if name.endswith("/") else "sku,n\n1,2\n")
    return content.getvalue()


def parquet(table, **options):
    pq.write_table(table, content := io.BytesIO(), **options)
    return content.getvalue()


def zeroed(content, start, size):
    return content[:start] + bytes(size) + content[start + size :]


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
def test_every_stream_of_a_compressed_file_is_read_and_must_be_whole(tmp_path, pack):
    top, rest = pack(TOP), pack(REST)
    assert check(tmp_path, top + rest + pack(b"") + rest).rows == 21_000
    for name, damage in DAMAGE.items():
        assert codes(check(tmp_path, top + damage(rest))) == ["FILE_FORMAT"], name
        assert codes(check(tmp_path, top + damage(rest) + rest)) == ["FILE_FORMAT"], name


@pytest.mark.parametrize("name", ["gzip", "bzip2", "xz"])
def test_padding_after_a_stream_hides_nothing(tmp_path, name):
    start = PACKERS[name](TOP) + bytes(8) + PACKERS[name](REST)
    report = check(tmp_path, start + bytes(-len(start) % 10_240))
    assert (report.rows, codes(report)) == (20_500, [])


@pytest.mark.parametrize(
    "names",
    [
        ["./", "./a.csv"],
        ["../out/a.csv"],
        [".\\a.csv", "Thumbs.db"],
        [".export/a.csv", "__MACOSX/._a.csv", ".DS_Store"],
        ["a.csv", ".a.csv.crc"],
    ],
)
def test_the_one_file_of_a_zip_is_found_by_any_path(tmp_path, names):
    assert check(tmp_path, zipped(*names), name="a.zip").rows == 1


@pytest.mark.parametrize(
    ("content", "code"),
    [(zipped("a.csv", "./b.csv"), "DUPLICATE_FILE"), (zipped("a.csv") + zipped("b.csv"), "FILE_FORMAT")],
    ids=["two", "joined"],
)
def test_no_file_of_a_zip_is_passed_over(tmp_path, content, code):
    assert codes(check(tmp_path, content, name="a.zip")) == [code]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", TOP),
        ("a.csv", TOP.replace(b" number ", b"\0\0\0,").replace(b"label", b"label,n")),
        ("a.jsonl", b'{"label": "some item"}\n' * 20_000),
    ],
    ids=["text", "padded text", "JSON"],
)
@pytest.mark.parametrize("start", [300, 300_000, -600])
def test_a_run_of_zero_bytes_refuses_the_file_even_with_an_error_view(tmp_path, name, content, start):
    assert check(tmp_path, content, name=name).rows == 20_000
    (finding,) = findings(
        check(tmp_path, zeroed(content, start % len(content), 600), name=name, split=split_into(tmp_path))
    )
    assert "zero bytes" in finding.message


def test_a_run_of_zero_bytes_is_seen_across_blocks_and_in_wide_encodings(tmp_path):
    assert codes(check(tmp_path, zeroed(TOP, 4096 + blocks.FIRST_BLOCK - 1, 2))) == ["FILE_FORMAT"]
    wide, structure = TOP.decode().encode("utf-16"), {"encoding": "utf-16"}
    assert check(tmp_path, wide, structure=structure).rows == 20_000
    assert codes(check(tmp_path, zeroed(wide, 9000, 512), structure=structure)) == ["FILE_FORMAT"]


def test_holes_at_the_ends_of_two_rows_are_no_padding(tmp_path):
    assert codes(check(tmp_path, "sku,label\n1,a\0\0\0\n2,b\n3,c\0\0\0\0\0\n")) == ["FILE_FORMAT"]


def test_a_lone_zero_byte_is_part_of_its_value(tmp_path):
    assert check(tmp_path, "sku,label\n1,a\0b\n2,\0\n3,c\n").passed


@pytest.mark.parametrize("options", [{}, {"compression": "none", "use_dictionary": False}], ids=["usual", "plain"])
@pytest.mark.parametrize("values", [range(1, 9000), [f"item {n}" for n in range(9000)]], ids=["numbers", "text"])
def test_zeroed_parquet_pages_fail_though_they_have_no_checksum(tmp_path, values, options):
    content = parquet(pa.table({"value": values}), **options)
    assert codes(check(tmp_path, content, name="a.parquet")) == []
    for start in (4, 8000):
        assert codes(check(tmp_path, zeroed(content, start, 4096), name="a.parquet")) == ["FILE_FORMAT"]


def test_a_check_of_footers_alone_says_so(tmp_path):
    content = bytearray(parquet(pa.table({"id": range(1000)}), write_page_checksum=True, compression="none"))
    content[500] ^= 1
    assert codes(check(tmp_path, bytes(content), name="a.parquet")) == ["FILE_FORMAT"]
    report = check(tmp_path, bytes(content), name="a.parquet", structure={"read_all": False})
    assert (report.passed, codes(report)) == (True, ["FOOTERS_ONLY"])
    assert report.results[0].found == "1 file, 1,000 rows (only footers read)"


def test_a_file_and_its_copy_fail_only_in_one_folder_and_with_rows(tmp_path):
    (tmp_path / "west").mkdir()
    rows, none = "sku,n\n1,2\n", "sku,n\n"
    (finding,) = findings(check(tmp_path, {"a.csv": rows, "b.csv": "sku,n\n1,3\n", "c.csv": rows}))
    assert (finding.code, finding.message.startswith("c.csv: It has the same bytes as a.csv")) == (
        "DUPLICATE_FILE",
        True,
    )
    parts = {"a.csv": rows, "west/a.csv": rows, "b.csv": none, "c.csv": none}
    assert check(tmp_path, parts, structure={"allow_empty": True}).passed


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY", "PLAIN", None])
def test_parquet_text_that_takes_little_room_is_read_in_any_encoding(tmp_path, encoding):
    options = {"use_dictionary": False, "column_encoding": encoding} if encoding else {}
    pq.write_table(pa.table({"state": ["a", None, None, None] * 500}), content := io.BytesIO(), **options)
    report = check(tmp_path, content.getvalue(), name="a.parquet")
    assert (report.passed, report.rows) == (True, 2000)


def test_a_parquet_value_that_points_outside_its_dictionary_refuses_the_file(tmp_path):
    pq.write_table(pa.table({"state": ["a", "b", "c"] * 500}), content := io.BytesIO(), compression="none")
    column, whole = pq.read_metadata(content).row_group(0).column(0), content.getvalue()
    middle = column.dictionary_page_offset + column.total_compressed_size - 20
    assert codes(check(tmp_path, whole[:middle] + b"\xff" + whole[middle + 1 :], name="a.parquet")) == ["FILE_FORMAT"]
