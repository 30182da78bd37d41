import csv
import json
from collections import Counter
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_healthcheck import Column, ErrorView, Schema, Structure
from airflow_provider_healthcheck.error_views.quarantine import SplitTarget
from airflow_provider_healthcheck.feeds.controls.files import check_files
from airflow_provider_healthcheck.stores.local import LocalStore


def rows_of(start, count):
    return [
        {"id": n, "turn": "abcd"[n % 4], "note": None if n % 5 else f'say "{n}",\n{{"id": 1}}'}
        for n in range(start, start + count)
    ]


def write(path, rows):
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([list(rows[0]), *(row.values() for row in rows)])
    else:
        path.write_text(json.dumps(rows) if path.suffix == ".json" else "\n".join(map(json.dumps, rows)))
    return path


def sample(paths, ignored=(), **options):
    store = LocalStore()
    return check_files(store, [store.stat(str(path)) for path in paths], sampling=True, **options).sample(ignored)


FORMATS = pytest.mark.parametrize("suffix", ["csv", "jsonl", "json", "parquet"])


@FORMATS
def test_a_small_delivery_is_taken_whole(tmp_path, suffix):
    parts = [rows_of(0, 7), rows_of(7, 30), rows_of(37, 6)]
    cells = sample([write(tmp_path / f"{n}.{suffix}", rows) for n, rows in enumerate(parts)]).cells
    assert cells["id"] == list(map(str, range(43)))
    assert [note or None for note in cells["note"]] == [row["note"] for row in rows_of(0, 43)]


@FORMATS
def test_a_large_delivery_is_sampled_evenly_and_its_rows_stay_whole(tmp_path, suffix):
    paths = [
        write(tmp_path / f"{start}.{suffix}", rows_of(start, count))
        for start, count in [(100_000, 45_000), (145_000, 15_000)]
    ]
    cells = sample(paths).cells
    ids = list(map(int, cells["id"]))
    assert 3000 <= len(set(ids)) == len(ids) <= 6000
    assert cells["turn"] == ["abcd"[n % 4] for n in ids]
    assert [bool(note) for note in cells["note"]] == [n % 5 == 0 for n in ids]
    assert all(0.08 < count / len(ids) < 0.12 for count in Counter((n - 100_000) // 6000 for n in ids).values())


def test_spaces_are_kept_and_words_for_null_and_ignored_columns_are_not(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,name,batch\n1,Ann  ,x\n2,n/a,x\n3,Bo,x\n")
    found = sample([path], ["BATCH"], structure=Structure(nulls=["n/a"]))
    assert (found.cells["name"], found.left_out) == (["Ann  ", None, "Bo"], ["batch"])


def test_quarantined_rows_are_not_sampled(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,amount\n1,5\n2,-4\n3,x\n4,7\n")
    view = ErrorView(path=str(tmp_path / "out"), max_bad="90%")
    schema = Schema(columns={"id": "int", "amount": Column(type="int", min=0)})
    assert sample([path], schema=schema, split=SplitTarget(LocalStore(), view.path, view)).cells["id"] == ["1", "4"]


def test_any_type_that_parquet_stores_is_sampled(tmp_path):
    views = {"text": pa.array(["x", None], pa.string_view()), "bytes": pa.array([b"y", b"z"], pa.binary_view())}
    pq.write_table(pa.table(views | {"list": [[1], [2, 3]]}), path := tmp_path / "a.parquet")
    assert sample([path]).cells == {"text": ["x", None], "bytes": ["y", "z"], "list": ["[1]", "[2, 3]"]}


def test_a_bad_row_does_not_change_how_the_others_are_spelt(tmp_path):
    numbers = {
        "amount": pa.array([Decimal("1.50")] * 3, pa.decimal128(9, 2)),
        "rate": pa.array([0.1] * 3, pa.float32()),
    }
    pq.write_table(pa.table({"id": [1, -2, 3], **numbers}), path := tmp_path / "a.parquet")
    schema = Schema(columns={"id": Column(type="int", min=0), "amount": "decimal(9,2)", "rate": "float"})
    assert sample([path], schema=schema).cells == {"id": ["1", "3"], "amount": ["1.5"] * 2, "rate": ["0.1"] * 2}


@pytest.mark.parametrize("second", ["2", "x"])
def test_a_folders_column_is_left_out(tmp_path, second):
    (tmp_path / "shop=7").mkdir()
    (path := tmp_path / "shop=7" / "a.csv").write_text(f"id,note\n1,a\n{second},b\n")
    found = sample([path], schema=Schema(columns={"id": "int", "note": "string", "shop": "int"}))
    assert (list(found.cells), found.left_out) == (["id", "note"], ["shop"])
