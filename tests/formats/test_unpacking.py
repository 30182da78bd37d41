"""Archives, encrypted files and opaque ones."""

import gzip
import hashlib
import io
import json
import random
import tarfile
import tempfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_healthcheck import Feed, Files, Schema, Structure
from airflow_provider_healthcheck.error_views.quarantine import SplitTarget
from airflow_provider_healthcheck.error_views.resubmit import resubmit
from airflow_provider_healthcheck.feeds.proposal.controls import UnreadableSamplesError
from airflow_provider_healthcheck.formats import unpacking
from airflow_provider_healthcheck.formats.spool import Spool
from airflow_provider_healthcheck.formats.wrappers import PrivateKey
from airflow_provider_healthcheck.stores.local import LocalStore
from airflow_provider_healthcheck.stores.patterns import Pattern
from airflow_provider_healthcheck.tables.scratch import open_scratch
from airflow_provider_healthcheck.wizard.allowlist import Allowlist
from airflow_provider_healthcheck.wizard.samples import read_sample
from tests.support.deliveries import check, clean_rows, codes, findings, quarantined, save, split_into
from tests.support.wrapping import damaged, sender, zipped

CLAIMS, MORE, LINES = "id,amount\n1,2.00\n2,3.00\n", "id,amount\n3,4.00\n", "id,line,code\n1,1,A\n1,2,B\n2,1,SECRET\n"
MONEY = {"id": "int", "amount": "decimal(9,2)"}
DROP = {"claims.csv": CLAIMS, "lines.csv": LINES}
KEYED = {"decrypt_conn_id": "pgp"}


def tarred(members, mode="w"):
    with tarfile.open(fileobj=(sink := io.BytesIO()), mode=mode) as archive:
        for name, text in members.items():
            (header := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(header, io.BytesIO(text.encode()))
    return sink.getvalue()


def parquet():
    pq.write_table(pa.table({"id": [1, 2]}), sink := io.BytesIO())
    return sink.getvalue()


PACKERS = {"a.zip": zipped, "a.tar": tarred, "a.tgz": lambda members: tarred(members, "w:gz"), "a.dat": zipped}


@pytest.fixture(scope="module")
def vendor():
    with sender() as made:
        yield made


@pytest.mark.parametrize("name", PACKERS)
def test_an_archive_is_a_delivery_of_its_members(tmp_path, name):
    content = PACKERS[name]({"./a.csv": CLAIMS, "in/b.csv": MORE, "__MACOSX/._a.csv": "x", "_SUCCESS": ""})
    report = check(tmp_path, content, MONEY, name=name, structure={"max_files": 1}, split=split_into(tmp_path))
    assert (codes(report), [row["id"] for row in clean_rows(report)]) == ([], [1, 2, 3])
    assert [file.url for file in report.files] == [str(tmp_path / name)]


@pytest.mark.parametrize("name", ["a.zip", "a.csv.zip"])
@pytest.mark.parametrize(
    ("members", "ids"),
    [
        ({"out/part-0.csv": CLAIMS, "out/_SUCCESS": "", "out/.part-0.csv.crc": "x"}, [1, 2]),
        ({"a.csv.gz": gzip.compress(CLAIMS.encode())}, [1, 2]),
        ({"a.csv": CLAIMS, "b.csv": "id,amount\n4,1.00\n", "../c.csv": MORE}, [1, 2, 4, 3]),
        ({"amount=2.50/a.csv": "id\n7\n"}, [7]),
    ],
)
def test_a_zip_gives_all_its_rows_however_few_its_members(tmp_path, name, members, ids):
    report = check(tmp_path, zipped(members), MONEY, name=name, split=split_into(tmp_path))
    assert (codes(report), [row["id"] for row in clean_rows(report)]) == ([], ids)


@pytest.mark.parametrize("name", ["a.zip", "a.tar"])
def test_an_archive_with_an_unfinished_file_is_refused(tmp_path, name):
    content = PACKERS[name]({"a.csv": CLAIMS, "b.csv": MORE, "c.csv.part": MORE})
    for structure in ({}, {"member": "*.csv"}):
        [finding] = findings(check(tmp_path, content, name=name, structure=structure))
        assert "still being written" in finding.message
    assert codes(check(tmp_path, content, name=name, structure={"member": "[ab].csv"})) == []


@pytest.mark.parametrize(
    ("structure", "rows", "found"),
    [
        ({"member": "lines*.csv"}, 3, []),
        ({"member": "lines*.csv", "min_files": 2}, 3, ["FILE_COUNT"]),
        ({"member": "payments*.csv"}, 0, ["MISSING_MEMBER"]),
        ({}, 5, ["PARTS_DIFFER"]),
    ],
)
def test_member_chooses(tmp_path, structure, rows, found):
    report = check(tmp_path, zipped(DROP), name="a.zip", structure=structure)
    assert (report.rows, codes(report)) == (rows, found)


@pytest.mark.parametrize("end", [512, 1024, 1100, 2048])
def test_a_tar_that_is_cut_fails_even_between_members(tmp_path, end):
    assert codes(check(tmp_path, tarred({"a.csv": CLAIMS, "b.csv": MORE})[:end], name="a.tar")) == ["FILE_FORMAT"]


@pytest.mark.parametrize("pack", [lambda text: text, lambda text: gzip.compress(text.encode())])
def test_limits_cover_the_whole_archive(tmp_path, monkeypatch, pack):
    members = {f"{n}.csv": pack("id\n" + f"{n}\n" * 3000) for n in range(3)}
    monkeypatch.setattr(unpacking, "FREE_EXPANSION", 15_000)
    monkeypatch.setattr(unpacking, "GREATEST_EXPANSION", 1)
    [finding] = findings(check(tmp_path, zipped(members), name="a.zip"))
    assert "expands past the limit" in finding.message
    monkeypatch.setattr(unpacking, "MOST_FILES", 2)
    assert "limit of 2 files" in findings(check(tmp_path, zipped(members), name="a.zip"))[0].message


def with_manifest(folder, content, entries, **options):
    return check(folder, content, manifest=save(folder / "m.json", json.dumps(entries)), **options)


def test_feeds_share_an_archive_and_its_manifest(tmp_path):
    drop = zipped(DROP)

    def look(lines=3, checksum=None, more=()):
        files = [{"file": "claims.csv", "rows": 2}, {"file": "lines.csv", "rows": lines, "bytes": len(LINES)}, *more]
        files.append({"file": "a.zip", "sha256": checksum or hashlib.sha256(drop).hexdigest(), "bytes": len(drop)})
        entries = {"files": files, "total_rows": 5}
        return codes(with_manifest(tmp_path, {"a.zip": drop}, entries, structure={"member": "lines.csv"}))

    assert look() == ["MANIFEST_SHARED"]
    for wrong in (look(lines=4), look(checksum="ab" * 32), look(more=[{"file": "payments.csv", "rows": 1}])):
        assert wrong == ["MANIFEST", "MANIFEST_SHARED"]


def test_a_manifest_may_come_inside_each_archive(tmp_path, vendor):
    def drop(text, rows, **others):
        listed = [{"file": "claims.csv", "rows": rows}, *({"file": name, "rows": 3} for name in others)]
        return zipped({"out/claims.csv": text, "out/_manifest.json": json.dumps(listed), **others})

    def look(*archives, **keys):
        files = {f"{number}.zip": content for number, content in enumerate(archives)}
        structure = {"manifest_member": "*manifest.json", **keys}
        return codes(check(tmp_path, files, structure=structure, find_key=vendor.find_key))

    assert look(drop(CLAIMS, 2), drop(MORE, 1)) == look(vendor.encrypt(drop(CLAIMS, 2)), **KEYED) == []
    assert look(drop(CLAIMS, 2, lines=LINES), member="claims.csv") == ["MANIFEST_SHARED"]
    assert look(drop(CLAIMS, 2), drop(MORE, 2)) == look(drop(CLAIMS, 2), zipped({"claims.csv": MORE})) == ["MANIFEST"]
    assert look(CLAIMS.encode(), format="csv") == ["MANIFEST"]


def test_feeds_share_a_manifest_of_loose_files(tmp_path):
    def look(other, pattern="claims*.csv"):
        entries = [{"file": "claims_1.csv", "rows": 2}, {"file": other, "rows": 3}]
        return codes(
            with_manifest(tmp_path, {"claims_1.csv": CLAIMS}, entries, pattern=Pattern(f"{tmp_path}/{pattern}"))
        )

    assert look("lines.csv") == ["MANIFEST"]
    save(tmp_path / "lines.csv", LINES)
    save(tmp_path / "claims_2.txt", LINES)
    assert look("lines.csv") == ["MANIFEST_SHARED"]
    assert look("lines.csv", "*.csv") == look("claims_2.txt") == ["MANIFEST"]


@pytest.mark.parametrize("options", [(), ("--armor",), ("--sign",), ("--compress-algo", "none"), ("--throw-keyids",)])
def test_an_encrypted_file_is_read(tmp_path, vendor, options):
    content = vendor.encrypt(CLAIMS, *options)
    report = check(tmp_path, content, MONEY, name="a.csv.pgp", structure=KEYED, find_key=vendor.find_key)
    assert (report.rows, codes(report)) == (2, [])


def test_a_manifest_may_measure_before_or_after_encryption(tmp_path, vendor):
    content = vendor.encrypt(CLAIMS)
    for name, measured, found in (
        ("a.csv", CLAIMS.encode(), []),
        ("a.csv.pgp", content, []),
        ("a.csv", b"", ["MANIFEST"]),
    ):
        entries = [{"file": name, "md5": hashlib.md5(measured).hexdigest(), "rows": 2}]
        report = with_manifest(tmp_path, {"a.csv.pgp": content}, entries, structure=KEYED, find_key=vendor.find_key)
        assert codes(report) == found


def test_each_fault_of_encryption_has_its_own_finding(tmp_path, vendor):
    def look(content, key=vendor.key, structure=KEYED):
        report = check(tmp_path, content, name="a.csv.pgp", structure=structure, find_key=lambda _: key)
        assert report.rows == 0
        return codes(report)

    whole = vendor.encrypt(CLAIMS * 200, "--compress-algo", "none")
    assert look(whole, PrivateKey("pgp", vendor.key.text, "wrong")) == ["PGP_KEY"]
    assert look(whole, PrivateKey("pgp", b"not a key", "")) == look(whole, structure={}) == ["PGP_KEY"]
    assert look(whole[:-300] + bytes([whole[-300] ^ 1]) + whole[-299:]) == ["PGP_INTEGRITY"]
    assert look(vendor.encrypt(CLAIMS, "--rfc2440", "--cipher-algo", "AES")) == ["PGP_INTEGRITY"]
    assert look(whole[:-300]) == look(whole[:40]) == look(vendor.encrypt(CLAIMS, "--armor")[:-90]) == ["PGP_DAMAGED"]
    assert look(CLAIMS) == look(zipped({"a.csv": CLAIMS})) == ["PGP_NOT_ENCRYPTED"]


def test_an_encrypted_archive_is_split_resubmitted_and_compared(tmp_path, vendor, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "tmp"))
    scratch.mkdir()
    content = vendor.encrypt(zipped({"claims.csv": CLAIMS + "3,x\n", "lines.csv": LINES, "p.parquet": parquet()}))
    structure, split = KEYED | {"member": "claims.csv"}, split_into(tmp_path)
    report = check(
        tmp_path, content, MONEY, name="a.zip.gpg", structure=structure, split=split, find_key=vendor.find_key
    )
    assert [row.file for row in quarantined(report)] == [f"{tmp_path}/a.zip.gpg/a.zip/claims.csv"]
    assert findings(report)[0].message.startswith("claims.csv in a.zip.gpg: ")
    mended = resubmit(
        LocalStore(),
        report.quarantine_files[0],
        lambda row: "3,1.00",
        split=SplitTarget(LocalStore(), str(tmp_path / "again"), split.view),
        structure=Structure(**structure),
        schema=Schema(columns=MONEY),
        delivered=[report.files[0].url],
        find_key=vendor.find_key,
    )
    assert mended.rows == 1
    with open_scratch() as database:
        for member, count in (("lines.csv", 3), ("*.parquet", 2)):
            reading = Structure(**KEYED, member=member)
            rows = database.add_files(LocalStore(), report.files, reading, None, "a", find_key=vendor.find_key)
            assert rows.count() == count
    assert not list(scratch.iterdir())


def test_members_may_be_encrypted_one_by_one(tmp_path, vendor):
    content = zipped({"a.csv.pgp": vendor.encrypt(CLAIMS), "b.csv.pgp": vendor.encrypt(MORE)})
    assert check(tmp_path, content, name="a.zip", structure=KEYED, find_key=vendor.find_key).rows == 3


def test_the_spool_holds_no_plain_text():
    spool = Spool()
    spool.add([b"abc"])
    stream = spool.open(spool.add([b"SECRET" * 10, b"end"]))
    stream.seek(-9, io.SEEK_END)
    assert stream.read() == b"SECRETend"
    spool._file.seek(0)
    assert b"SECRET" not in spool._file.read()


def test_a_published_feed_may_use_only_listed_keys():
    keyed = Structure(**KEYED)
    stages = {"copy": Files(path="/in/copy/{{ ds }}.csv", structure=keyed)}
    feed = Feed(name="f", source="/in/{{ ds }}.csv", schedule="0 6 * * *", structure=keyed, stages=stages)
    keys = [key for key, _ in Allowlist(roots=("/in",)).problems(feed)]
    assert keys == [("structure", "decrypt_conn_id"), ("stages", "copy", "structure", "decrypt_conn_id")]
    assert not Allowlist(roots=("/in",), connections=("pgp",)).problems(feed)


def test_the_wizard_reads_samples_but_uses_no_key(vendor):
    def names(name, content, **keys):
        return [column["key"] for column in read_sample(name, content, Structure(**keys)).columns]

    assert names("a.zip", zipped(DROP), member="lines.csv", **KEYED) == ["id", "line", "code"]
    assert names("a.dat", b'<a><b id="1"/></a>', format="xml", records="b") == ["id"]
    with pytest.raises(UnreadableSamplesError, match="Decrypt it first"):
        names("a.csv.pgp", vendor.encrypt(CLAIMS), **KEYED)


def test_opaque_files_are_counted_and_measured_but_not_read(tmp_path):
    opaque, pdf = {"format": "opaque"}, b"%PDF-1.7\n\x00\xff"
    [result] = check(tmp_path, {"a.pdf": pdf, "b.zip": zipped(DROP)}, structure=opaque).results
    assert (result.outcome, result.rows, result.found[:7]) == ("passed", None, "2 files")
    assert codes(check(tmp_path, {"a.pdf": b""}, structure=opaque)) == ["NON_EMPTY_FILE"]
    assert codes(check(tmp_path, {"a.pdf": pdf, "b.pdf": pdf}, structure=opaque)) == ["DUPLICATE_FILE"]
    entries = [{"file": "a.pdf", "md5": hashlib.md5(pdf).hexdigest(), "rows": 7}]
    assert codes(with_manifest(tmp_path, {"a.pdf": pdf}, entries, structure=opaque)) == ["MANIFEST_KEY"]
    assert "MANIFEST" in codes(with_manifest(tmp_path, {"a.pdf": pdf + b"x"}, entries, structure=opaque))
    with pytest.raises(ValueError, match="no rows or columns"):
        Feed(name="f", source="/in/{{ ds }}.pdf", schedule="0 6 * * *", structure=opaque, schema=Schema())


@pytest.mark.parametrize("name", PACKERS)
def test_any_damage_to_an_archive_gives_rows_or_a_finding(tmp_path, name):
    whole = PACKERS[name]({"a.csv": LINES, "b.csv": LINES + "3,1,C\n"})
    for content in damaged(whole.rstrip(b"\0") + bytes(1024) if name == "a.tar" else whole, random.Random(1), 80):
        report = check(tmp_path, content, {"id": "int", "line": "int", "code": "string"}, name=name)
        assert report.rows == 7 or not report.passed or name == "a.tar"  # A tar has no checksum of its data.
        assert "SECRET" not in str(findings(report))


def test_any_damage_to_an_encrypted_file_gives_its_rows_or_a_finding(tmp_path, vendor):
    for content in damaged(vendor.encrypt(LINES), random.Random(1), 10):
        report = check(tmp_path, content, name="a.csv.pgp", structure=KEYED, find_key=vendor.find_key)
        assert (report.rows, report.passed) == (3, True) or codes(report)[0].startswith("PGP_")
