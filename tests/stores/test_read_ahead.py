import hashlib
import io
import threading
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_healthcheck.feeds.controls.files import check_files
from airflow_provider_healthcheck.feeds.declarations.schema import Schema
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.stores.hashing import Hashes
from airflow_provider_healthcheck.stores.s3 import S3Store
from airflow_provider_healthcheck.tables.scratch import open_scratch
from tests.support.deliveries import clean_rows, quarantined, split_into

UNIQUE = Schema(columns={"id": {"type": "int", "unique": True}, "note": "string"})
PARTS = 20


def as_csv(ids):
    return ("id,note\n" + "".join(f"{each},n\n" for each in ids)).encode()


def as_parquet(ids):
    pq.write_table(pa.table({"id": ids, "note": ["n"] * len(ids)}), stream := io.BytesIO())
    return stream.getvalue()


def as_zip(ids):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for each in ids:
            archive.writestr(f"{each}.csv", as_csv([each]))
    return stream.getvalue()


WRITERS = {"csv": as_csv, "parquet": as_parquet, "zip": as_zip}


def deliver(s3, suffix="csv"):
    """Each part starts with the last id of the one before."""
    store, bucket = S3Store(s3.client()), s3.create_bucket()
    for part in range(PARTS):
        store.create(f"s3://{bucket}/{part:02}.{suffix}", WRITERS[suffix]([part, part + 1]))
    return store, sorted(store.find(f"s3://{bucket}/*"))


def hold_fetches_in_pairs(store):
    """Two neighbours' fetches wait for each other, so a reader that makes one at a time breaks the barrier."""
    barrier = threading.Barrier(2, timeout=30)

    def wait(request, **_):
        if "/10." in request.url or "/11." in request.url:
            barrier.wait()

    store.client.meta.events.register("before-send.s3.GetObject", wait)


@pytest.mark.parametrize("suffix", WRITERS)
def test_small_files_are_fetched_together_and_judged_in_order(s3, tmp_path, suffix):
    store, files = deliver(s3, suffix)
    hold_fetches_in_pairs(store)
    report = check_files(store, files, schema=UNIQUE, split=split_into(tmp_path), hashes=(hashes := Hashes(files)))
    assert [row["id"] for row in clean_rows(report)] == list(range(PARTS + 1))
    assert [row.file[: len(files[0].url)] for row in quarantined(report)] == [file.url for file in files[1:]]
    plain = S3Store(s3.client())
    expected = {file.url: hashlib.sha256(plain.read(file.url)).hexdigest() for file in files}
    assert hashes.sha256s(store, files, read_rest=False) == expected


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_check_with_no_rules_fetches_them_together_too(s3, suffix):
    store, files = deliver(s3, suffix)
    hold_fetches_in_pairs(store)
    assert check_files(store, files).rows == 2 * PARTS


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_comparison_fetches_them_together_too(s3, suffix):
    store, files = deliver(s3, suffix)
    hold_fetches_in_pairs(store)
    with open_scratch() as scratch:
        rows = scratch.add_files(store, files, Structure(), UNIQUE, "the files")
        assert sum(map(len, rows.database.stream(rows.select(["id"])))) == 2 * PARTS


def test_a_file_that_has_gone_raises_its_error_and_no_fetch_goes_on(s3):
    store, files = deliver(s3)
    store.delete(files[3].url)
    threads, requests = set(threading.enumerate()), []
    store.client.meta.events.register("before-send.s3.HeadObject", lambda **_: requests.append(1))
    with pytest.raises(FileNotFoundError, match=r"03\.csv"):
        check_files(store, files, schema=UNIQUE)
    assert (set(threading.enumerate()) <= threads, len(requests) < PARTS) == (True, True)


def test_a_file_that_has_grown_since_it_was_listed_is_read_whole(s3):
    store, files = deliver(s3)
    with store.write(files[-1].url) as stream:
        stream.write(as_csv(range(300_000)))
    report = check_files(store, files, schema=UNIQUE)
    assert report.rows == 300_000
