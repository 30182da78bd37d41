"""One contract for every store, each through an Airflow connection to a real server."""

import json
import random
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta

import pytest

from airflow_provider_healthcheck import BlockerError, classify
from airflow_provider_healthcheck.data.stores.deliveries import find_deliveries
from airflow_provider_healthcheck.data.stores.open import open_store
from airflow_provider_healthcheck.data.stores.s3 import S3Store
from airflow_provider_healthcheck.hooks.storage import connect_store
from tests.support.file_servers import azure_server, gcs_server, sftp_server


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
        yield connect_store(f"{root}/", "files"), root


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
    if folder.startswith("gs"):
        pytest.skip("the GCS emulator ignores preconditions")
    store.create(f"{folder}lease", b"first")
    with pytest.raises(FileExistsError):
        store.create(f"{folder}lease", b"second")
    assert [store.read(file.url) for file in store.find(f"{folder}*")] == [b"first"]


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


def test_a_missing_bucket_is_an_error_and_not_an_empty_listing(s3):
    with pytest.raises(Exception, match="NoSuchBucket"):
        list(S3Store(s3.client()).find("s3://no-such-bucket/*"))


def test_a_file_replaced_while_it_is_read_is_never_stitched_together(s3):
    store, url = S3Store(s3.client()), f"s3://{s3.create_bucket()}/a"
    put(store, url, b"a" * 600_000)
    with store.open(url) as stream:
        stream.read(10)
        put(store, url, b"b" * 600_000)
        with pytest.raises(Exception, match="PreconditionFailed"):
            stream.read()


def test_a_misspelt_connection_does_not_fall_back_on_the_machines_credentials(db):
    with pytest.raises(Exception, match="aws_defualt") as raised:
        connect_store("s3://landing/a.csv", "aws_defualt")
    assert classify(raised.value).kind == "blocker"


def test_a_connection_of_another_kind_is_refused(connection):
    with pytest.raises(BlockerError, match="type 'postgres'"):
        connect_store("s3://landing/a.csv", connection("warehouse", "postgres://me:secret@127.0.0.1/db"))


def test_a_rejected_sftp_password_is_tried_once(connection, tmp_path):
    logins = []
    with sftp_server(tmp_path, logins) as definition, pytest.raises(Exception, match="Authentication") as raised:
        connect_store("sftp:///in/*", connection("vendor", definition | {"password": "wrong"}))
    assert (logins, classify(raised.value).cause) == (["wrong"], "auth")


def test_an_sftp_folder_written_as_the_host_is_explained(connection, tmp_path):
    with sftp_server(tmp_path) as definition, pytest.raises(ValueError, match="sftp:///inbox/"):
        list(connect_store("sftp://inbox/*", connection("vendor", definition)).find("sftp://inbox/*"))


def test_a_link_back_up_the_tree_is_not_followed_for_ever(tmp_path):
    (tmp_path / "a.csv").touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "broken.csv").symlink_to(tmp_path / "gone")
    assert [file.url for file in open_store(str(tmp_path)).find(f"{tmp_path}/**.csv")] == [f"{tmp_path}/a.csv"]
