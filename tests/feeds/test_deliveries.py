import gzip
import hashlib
import io
import random
from hashlib import sha256
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_healthcheck import Structure, feed_dag, land
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.feeds.controls.files import check_files
from airflow_provider_healthcheck.feeds.deliveries import DeliveredFile, deliveries_of, in_pages
from airflow_provider_healthcheck.feeds.landing import DeliveryRules
from airflow_provider_healthcheck.feeds.listing import Listing, watch_feed
from airflow_provider_healthcheck.reports.evidence import DeliveryProof
from airflow_provider_healthcheck.stores.base import MOST_FILES
from airflow_provider_healthcheck.stores.hashing import Hashes
from airflow_provider_healthcheck.stores.local import LocalStore
from tests.support.deliveries import save
from tests.support.landing import CLAIMS, ON_TIME, SLOT, claims_feed, deliver
from tests.support.wrapping import sender, zipped

ROWS = ("id,code\n" + "".join(f"{n},{sha256(bytes(n % 999)).hexdigest()}\n" for n in range(20_000))).encode()


class CountingStore(LocalStore):
    taken = 0

    def open(self, url):
        store = self

        class Counted(io.FileIO):
            def read(self, size=-1):
                store.taken += len(data := super().read(size))
                return data

        return Counted(url)


def parquet():
    codes = [sha256(str(n).encode()).hexdigest() for n in range(30_000)]
    pq.write_table(pa.table({"id": range(len(codes)), "code": codes}), sink := io.BytesIO(), row_group_size=7000)
    return sink.getvalue()


def recorded(path, content, structure, *, hashes_files=True, find_key=None):
    path.write_bytes(content)
    feed, store = claims_feed(path.parent), CountingStore()
    rules = DeliveryRules(Structure(**structure), hashes_files=hashes_files, find_key=find_key)
    checked = rules.check_files(store, watch_feed(feed, feed.slot_at(SLOT)), Listing([store.stat(str(path))]))
    return checked, store.taken


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.csv", lambda: ROWS),
        ("a.csv.gz", lambda: gzip.compress(ROWS)),
        ("a.zip", lambda: zipped({"a.csv": ROWS})),
        ("two.zip", lambda: zipped({"a.csv": ROWS, "b.csv": ROWS + b"1,a\n"})),
        ("a.parquet", parquet),
    ],
)
def test_the_hash_is_of_the_stored_bytes_and_takes_no_second_reading(tmp_path, name, make):
    checked, taken = recorded(tmp_path / name, content := make(), {})
    assert [result.outcome for result in checked.results] == ["passed"]
    assert [(file.size, file.sha256) for file in checked.files] == [(len(content), sha256(content).hexdigest())]
    assert taken <= recorded(tmp_path / name, content, {}, hashes_files=False)[1] + 4096


@pytest.mark.parametrize(("name", "structure"), [("a.pdf", {"format": "opaque"}), ("a.parquet", {})])
def test_what_the_checks_leave_unread_is_read_for_the_hash_unless_read_all_is_off(tmp_path, name, structure):
    content = b"%PDF-" + ROWS
    assert recorded(tmp_path / name, content, structure)[0].files[0].sha256 == sha256(content).hexdigest()
    assert recorded(tmp_path / name, parquet(), structure | {"read_all": False})[0].files[0].sha256 is None


@pytest.mark.parametrize(("name", "content"), [("a.csv", ROWS), ("a.zip", zipped({"a.csv": ROWS}))], ids=["csv", "zip"])
def test_a_manifests_sha256_and_the_deliverys_are_one_hash(tmp_path, name, content):
    file, stated = save(tmp_path / name, content), sha256(content).hexdigest()
    manifest = save(tmp_path / "SHA256SUMS", f"{stated}  {name}\n")
    with mock.patch("hashlib.new", wraps=hashlib.new) as new:
        report = check_files(LocalStore(), [file], manifest=manifest, hashes=(hashes := Hashes([file])))
    assert report.passed
    assert hashes.sha256s(LocalStore(), [file], read_rest=False) == {file.url: stated}
    assert new.call_count == 1 + name.endswith("zip")  # The member has a hash of its own.


def test_an_encrypted_file_has_the_hash_of_what_was_sent(tmp_path):
    with sender() as vendor:
        content = vendor.encrypt(CLAIMS)
        checked, _ = recorded(tmp_path / "a.csv.pgp", content, {"decrypt_conn_id": "pgp"}, find_key=vendor.find_key)
    assert (checked.landed.rows, checked.files[0].sha256) == (2, sha256(content).hexdigest())


def test_any_order_of_reading_gives_the_hash_and_a_file_of_another_size_has_none(tmp_path):
    (path := tmp_path / "a").write_bytes(ROWS)
    file, chance = LocalStore().stat(str(path)), random.Random(1)
    for _ in range(20):
        hashes = Hashes([file])
        with hashes.watch(file.url, LocalStore().open(file.url)) as stream:
            for _ in range(12):
                stream.seek(chance.choice([0, chance.randrange(len(ROWS))]))
                stream.read(chance.randrange(400_000))
        assert hashes.sha256s(LocalStore(), [file]) == {file.url: sha256(ROWS).hexdigest()}
    path.write_bytes(ROWS + b"more")
    assert Hashes([file]).sha256s(LocalStore(), [file]) == {}


def test_a_slot_tells_its_deliveries_apart_by_their_bytes(dag_test, tmp_path):
    feed, events = claims_feed(tmp_path), []
    with feed_dag(feed) as dag:
        land(feed)
    for number in range(11):
        deliver(tmp_path / f"claims_20260302_{number:02}.csv", f"claim_id,amount\n{number},1\n")
    for text in ["", CLAIMS, CLAIMS, CLAIMS + "3,1\n"]:
        url = deliver(tmp_path / "claims_20260302_last.csv", text)
        events += dag_test(dag, logical_date=SLOT).events
    found = deliveries_of({event.id: event for event in events}.values())
    assert [(each.record.passed, each.record.rows.passed, len(each.checks), each.is_correction) for each in found] == [
        (False, 11, 1, False),
        (True, 13, 2, False),
        (True, 14, 1, True),
    ]
    last = found[1].files[-1]
    assert (len(found[1].files), last.url, last.modified) == (12, url, ON_TIME)
    assert last.sha256 == sha256(CLAIMS.encode()).hexdigest()


def test_the_most_files_with_the_longest_names_fit_their_events():
    shown = {"size": 1, "version": "v" * 40, "modified": SLOT, "sha256": "0" * 64}
    files = [DeliveredFile(url=f"s3://b/{n}{'é' * 500}", **shown) for n in range(MOST_FILES)]
    pages = [page.model_dump(mode="json") for page in in_pages("f", files)]
    events = [Event(at=SLOT, kind=EventKind.FILES_LISTED, details=page) for page in pages]
    assert sum(len(event.details["files"]) for event in events) == MOST_FILES


def test_stored_deliveries_still_open():
    lines = (Path(__file__).parents[1] / "stored/version_4/deliveries.jsonl").read_text().splitlines()
    (delivery,) = deliveries_of(map(Event.model_validate_json, lines))
    assert (delivery.record.passed, delivery.record.rows.passed) == (True, 4)
    assert [(file.url, file.sha256[:4]) for file in delivery.files] == [("/in/a.csv", "aaaa"), ("/in/b.csv", "bbbb")]


def test_bytes_that_are_sent_and_checked_again_keep_their_first_arrival():
    record = {"fingerprint": "f", "content": "c", "passed": True, "file_count": 1, "size": 1}
    checks = [
        Event(at=at, kind="files.checked", details=record | {"arrived_at": at.isoformat()}) for at in (SLOT, ON_TIME)
    ]
    (proof,) = map(DeliveryProof.of, deliveries_of(checks))
    assert (proof.arrived_at, proof.checked_at) == (SLOT, SLOT)
