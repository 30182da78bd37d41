"""One contract for every store, each through an Airflow connection to a real server."""

import gzip
import json
import random
import re
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta

import pyarrow.parquet as pq
import pytest
from airflow.sdk import DAG, task

from airflow_provider_healthcheck import Arrival, BlockerError, ErrorView, Schema, Structure, classify
from airflow_provider_healthcheck.error_views.quarantine import SplitTarget
from airflow_provider_healthcheck.feeds.controls.files import check_files
from airflow_provider_healthcheck.feeds.listing import list_delivery, plan_watch
from airflow_provider_healthcheck.feeds.task.poller import Poller
from airflow_provider_healthcheck.hooks.storage import connect_store
from airflow_provider_healthcheck.stores.base import find_deliveries
from airflow_provider_healthcheck.stores.open import open_store
from airflow_provider_healthcheck.stores.remote import FileChangedError
from airflow_provider_healthcheck.stores.s3 import S3Store
from tests.support.every_format import every_format
from tests.support.file_servers import GcsPreconditions, azure_server, gcs_server, sftp_server
from tests.support.warehouses import slot_of
from tests.support.wrapping import sender


@pytest.fixture(scope="module", params=["local", "s3", "gcs", "azure", "sftp"])
def server(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        match request.param:
            case "local":
                root, definition = f"file://{folder}", {}
            case "s3":
                s3 = request.getfixturevalue("s3")
                root, definition = f"s3://{s3.create_bucket()}", s3.connection
            case "gcs":
                root, definition = "gs://landing", stack.enter_context(gcs_server(folder, patch))
            case "azure":
                root = "abfss://landing@testing.dfs.core.windows.net"
                definition = stack.enter_context(azure_server(folder, patch))
            case "sftp":
                root, definition = "sftp://", stack.enter_context(sftp_server(folder))
        patch.setenv("AIRFLOW_CONN_FILES", json.dumps(definition))
        store = connect_store(f"{root}/", "files")
        if request.param == "gcs":
            GcsPreconditions(store.client)
        yield store, root


@pytest.fixture
def store(server):
    return server[0]


@pytest.fixture
def folder(server):
    return f"{server[1]}/{secrets.token_hex(4)}/"


def put(store, url, content=b"id\n1\n"):
    with store.write(url) as stream:
        stream.write(content)


def test_patterns_find_the_same_files_everywhere(store, folder):
    for name in ["a.csv", "b 1#%.csv", "c.txt", ".d.csv", "x/e.csv", "x/y/f.csv", "_temporary/g.csv", "a.csv.part"]:
        put(store, folder + name)

    def names(pattern):
        return [file.url.removeprefix(folder) for file in find_deliveries(store, folder + pattern)]

    assert names("*.csv") == ["a.csv", "b 1#%.csv"]
    assert names("a.csv") == ["a.csv"]
    assert names("*/*.csv") == ["x/e.csv"]
    assert names("?/y/[a-f].csv") == ["x/y/f.csv"]
    assert names("**/*.csv") == ["a.csv", "b 1#%.csv", "x/e.csv", "x/y/f.csv"]
    assert names("x") == names("absent/*") == []


def test_a_file_that_lands_after_a_look_shows_at_the_next(store, folder):
    assert not find_deliveries(store, f"{folder}*")
    put(store, f"{folder}a.csv")
    (first,) = find_deliveries(store, f"{folder}*")
    assert first == store.stat(first.url)
    assert abs(first.modified - datetime.now(UTC)) < timedelta(minutes=5)
    put(store, first.url, b"id\n1\n2\n")
    (second,) = find_deliveries(store, f"{folder}*")
    assert (second.size, second.version != first.version) == (7, True)


def test_a_stream_reads_in_order_and_seeks(store, folder):
    content = random.Random(1).randbytes(1_500_000)
    put(store, f"{folder}a.bin", content)
    with store.open(f"{folder}a.bin") as stream:
        assert b"".join(iter(lambda: stream.read(100_001), b"")) == content
        stream.seek(-8, 2)
        assert (stream.read(100), stream.tell()) == (content[-8:], len(content))
        stream.seek(700_000)
        assert stream.read(10) == content[700_000:700_010]


def test_threads_can_read_through_one_store(store, folder):
    contents = {f"{folder}{number}": bytes([number]) * 50_000 * number for number in range(4)}
    for url, content in contents.items():
        put(store, url, content)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(store.read, contents)) == list(contents.values())


def test_a_failed_write_leaves_the_old_file_and_nothing_else(store, folder):
    put(store, f"{folder}a.csv", b"old")
    with suppress(ZeroDivisionError), store.write(f"{folder}a.csv") as stream:
        stream.write(b"half")
        raise ZeroDivisionError
    assert [store.read(file.url) for file in store.find(f"{folder}**")] == [b"old"]


def test_a_deleted_file_is_not_found(store, folder):
    put(store, f"{folder}a.csv")
    store.delete(f"{folder}a.csv")
    store.delete(f"{folder}a.csv")
    for call in (store.stat, store.open, store.read):
        with pytest.raises(FileNotFoundError):
            call(f"{folder}a.csv")


def test_only_the_first_writer_creates_a_file(store, folder):
    if folder.startswith("sftp"):
        with pytest.raises(ValueError, match="only one writer"):
            store.create(f"{folder}lease", b"first")
        return
    store.create(f"{folder}lease", b"first")
    with pytest.raises(FileExistsError):
        store.create(f"{folder}lease", b"second")
    assert [store.read(file.url) for file in store.find(f"{folder}*")] == [b"first"]


def test_a_file_replaced_while_it_is_read_is_never_stitched_together(store, folder):
    put(store, f"{folder}a", b"a" * 600_000)
    with store.open(f"{folder}a") as stream:
        stream.read(10)
        put(store, f"{folder}a", b"b" * 700_000)
        if folder.startswith("file"):
            assert set(stream.read()) == set(b"a")
            return
        with pytest.raises(FileChangedError) as raised:
            stream.read()
    assert classify(raised.value).kind == "transient"


@pytest.mark.parametrize("server", ["s3", "gcs", "azure", "sftp"], indirect=True)
def test_a_file_taken_away_while_it_is_read_is_worth_another_try(store, folder):
    put(store, f"{folder}a", b"a" * 600_000)
    with store.open(f"{folder}a") as stream:
        stream.read(10)
        store.delete(f"{folder}a")
        with pytest.raises(FileChangedError):
            stream.read()


@pytest.mark.parametrize("server", ["s3", "gcs", "azure"], indirect=True)
def test_a_missing_bucket_is_an_error_and_not_an_empty_listing(store, folder):
    with pytest.raises(Exception, match=r"NoSuchBucket|404|ContainerNotFound") as raised:
        list(store.find(re.sub(r"//[^/@]+", "//absent", folder) + "*"))
    assert classify(raised.value).kind == "blocker"


@pytest.mark.parametrize("server", ["azure"], indirect=True)
@pytest.mark.parametrize("key", ["hdi_isfolder", "Hdi_isfolder"])
def test_an_azure_folder_is_no_file_however_its_writer_spelt_the_mark(store, folder, key):
    put(store, f"{folder}day/a.csv")
    store._blob(f"{folder}day").upload_blob(b"", metadata={key: "true"})
    assert [file.url for file in store.find(f"{folder}**")] == [f"{folder}day/a.csv"]


@pytest.mark.parametrize("server", ["azure"], indirect=True)
def test_an_azure_blob_is_read_as_it_is_stored_whatever_its_content_encoding(store, folder):
    from azure.storage.blob import ContentSettings

    packed = gzip.compress(b"id\n1\n")
    store._blob(f"{folder}a").upload_blob(packed, content_settings=ContentSettings(content_encoding="gzip"))
    with store.open(f"{folder}a") as stream:
        assert (stream.read(), store.read(f"{folder}a")) == (packed, packed)


def next_second():
    """Azure's times are in whole seconds."""
    time.sleep(1.05 - time.time() % 1)
    return datetime.now(UTC).replace(microsecond=0)


def overwrite_in_blocks(blob, content, **options):
    """This keeps the creation time, which Azurite renews for an upload in one piece."""
    blob.stage_block("block", content)
    blob.commit_block_list(["block"], **options)


@pytest.mark.parametrize("server", ["azure"], indirect=True)
def test_setting_a_blobs_metadata_changes_neither_its_time_nor_its_version(store, folder):
    put(store, url := f"{folder}a.csv")
    before = store.stat(url)
    next_second()
    with store.open(url) as stream:
        store._blob(url).set_blob_metadata({"processed": "true"})
        assert stream.read() == b"id\n1\n"
    for after in (store.stat(url), *store.find(url)):
        assert (after.modified, after.version) == (before.modified, before.version)


@pytest.mark.parametrize("server", ["azure"], indirect=True)
@pytest.mark.parametrize("metadata", [None, {"is_directory": "false"}])
def test_an_overwritten_blob_is_new_though_it_keeps_its_creation_time(store, folder, metadata):
    put(store, url := f"{folder}a.csv")
    before, opens = store.stat(url), next_second()
    overwrite_in_blocks(store._blob(url), b"id\n2\n", metadata=metadata)
    assert store._blob(url).get_blob_properties().creation_time < opens <= store.stat(url).modified
    assert store.stat(url).version != before.version


@pytest.mark.parametrize("server", ["azure"], indirect=True)
def test_a_blob_with_metadata_arrives_only_when_its_bytes_change(store, folder, dag_test):
    put(store, url := f"{folder}a.csv")
    blob, listings = store._blob(url), []

    def lookout_from_now():
        opens = next_second()
        slot = slot_of().model_copy(update={"window_opens": opens, "window_closes": opens + timedelta(days=1)})
        return Poller(plan_watch(slot, url, "files", Arrival(), Structure()))

    with DAG("looks") as dag:

        @task
        def look():
            waiting = lookout_from_now()
            blob.set_blob_metadata({"scanned": "clean"})
            listings.append(waiting.poll())
            overwrite_in_blocks(blob, b"id\n1\n2\n", metadata={"sender": "acme"})
            listings.append(list_delivery(waiting.watch, store.scan, whole_files=False))
            listings.append(waiting.poll())
            next_slot = lookout_from_now()
            blob.set_blob_metadata({"processed": "true"})
            listings.extend([next_slot.poll(), waiting.poll()])

        look()
    assert dag_test(dag, logical_date=datetime.now(UTC)).state == "success"
    assert [len(sight.files) for sight in listings] == [0, 1, 1, 0, 1]
    assert "its metadata" in listings[0].passed_over
    assert listings[4].last_modified == listings[2].last_modified


@pytest.mark.parametrize("host", ["acme.blob.core.windows.net", "acme.privatelink.blob.core.windows.net", "files.test"])
def test_an_azure_url_is_refused_only_if_the_connection_is_plainly_to_another_account(connection, host):
    definition = {"conn_type": "wasb", "host": f"https://{host}", "extra": {"sas_token": "sig=testing"}}
    store = connect_store("abfs://landing/", connection("lake", definition))
    assert store._container("abfss://landing@acme.dfs.core.windows.net/a").container_name == "landing"
    if host.startswith("acme"):
        with pytest.raises(ValueError, match="in the account 'other'"):
            store._container("abfss://landing@other.dfs.core.windows.net/a")


def test_a_data_lake_connection_is_refused_since_the_blob_hook_would_call_another_account(connection):
    definition = {"conn_type": "adls", "host": "acme", "password": "dGVzdGluZw=="}
    with pytest.raises(BlockerError, match="needs one of type 'wasb'"):
        connect_store("abfs://landing/a.csv", connection("lake", definition))


def test_a_persons_own_google_credentials_need_no_project(monkeypatch):
    from google.auth.credentials import AnonymousCredentials

    for name in ("STORAGE_EMULATOR_HOST", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("google.auth.default", lambda *_, **__: (AnonymousCredentials(), None))
    assert open_store("gs://landing/a.csv").client.project is None


def test_s3_listings_are_paged_and_narrowed_by_the_pattern(s3):
    client, bucket, asked = s3.client(), s3.create_bucket(), []
    for key in ["in/2026/a1", "in/2027/", "in/2027/a1", "in/2027/a2", "in/2027/a3", "in/2027/b", "in/old/a1"]:
        client.put_object(Bucket=bucket, Key=key, Body=b"")

    def in_pages_of_two(params, **_):
        asked.append(params["Prefix"])
        params["MaxKeys"] = 2

    client.meta.events.register("provide-client-params.s3.ListObjectsV2", in_pages_of_two)
    assert len(list(S3Store(client).find(f"s3://{bucket}/in/20?7/a*"))) == 3
    assert asked == ["in/20", "in/2027/a", "in/2027/a"]


def test_a_misspelt_connection_does_not_fall_back_on_the_machines_credentials(db):
    with pytest.raises(Exception, match="aws_defualt") as raised:
        connect_store("s3://landing/a.csv", "aws_defualt")
    assert classify(raised.value).kind == "blocker"


def test_a_connection_of_another_kind_is_refused(connection):
    with pytest.raises(BlockerError, match="type 'postgres'"):
        connect_store("s3://landing/a.csv", connection("warehouse", "postgres://me:secret@127.0.0.1/db"))


def test_a_link_back_up_the_tree_is_not_followed_for_ever(tmp_path):
    (tmp_path / "a.csv").touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "broken.csv").symlink_to(tmp_path / "gone")
    assert [file.url for file in open_store(str(tmp_path)).find(f"{tmp_path}/**.csv")] == [f"{tmp_path}/a.csv"]


def test_every_format_is_read_and_split_everywhere(store, folder):
    with sender() as vendor:
        for name, (content, structure, columns) in every_format(vendor).items():
            put(store, folder + name, content)
            report = check_files(
                store,
                [store.stat(folder + name)],
                structure=Structure(**structure),
                schema=Schema(columns=columns),
                split=SplitTarget(store, f"{folder}out/{name}/", ErrorView(path=f"{folder}out", max_bad=1)),
                find_key=vendor.find_key,
            )
            with store.open(report.clean_files[0]) as clean:
                assert (name, pq.read_table(clean)["id"].to_pylist(), report.bad_rows) == (name, [1, 2], 1)
