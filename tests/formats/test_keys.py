import random
import tempfile

import pyarrow as pa
import pytest

from airflow_provider_healthcheck.error_views.resubmit import resubmit
from airflow_provider_healthcheck.feeds.declarations.schema import Schema
from airflow_provider_healthcheck.formats import keys, repeats
from airflow_provider_healthcheck.spilling import connect_spilling
from airflow_provider_healthcheck.stores.local import LocalStore
from tests.support.deliveries import check, clean_rows, quarantined, split_into


def refused_by_keys(tables, names):
    seen, found, before = keys.Keys(names), {}, 0
    try:
        assert not any([seen.add(table) for table in tables])  # noqa: C419
        if seen.needs_another_pass():
            for table in tables:
                found |= {before + row: place for row, place in seen.add(table).items()}
                before += len(table)
            assert not seen.needs_another_pass()
        return found
    finally:
        seen.close()


def refused_by_sets(tables, names):
    taken, found = set(), {}
    for number, row in enumerate(row for table in tables for row in table.to_pylist()):
        own = [(place, *map(row.get, key)) for place, key in enumerate(names) if None not in map(row.get, key)]
        if clashes := [key[0] for key in own if key in taken]:
            found[number] = clashes[0]
        else:
            taken.update(own)
    return found


def random_tables(seed):
    chance = random.Random(seed)
    spread = chance.choice([20, 300, 10**9])

    def cells(rows, make):
        return [None if chance.random() < 0.1 else make(chance.randrange(spread)) for _ in range(rows)]

    return [
        pa.table(
            {
                "a": pa.array(cells(rows, int), chance.choice([pa.int32(), pa.int64(), pa.uint64()])),
                "b": pa.array(cells(rows, str), chance.choice([pa.string(), pa.large_string()])),
                "c": pa.array(cells(rows, lambda number: "1:" * (number % 3)), pa.string()),
            }
        ).drop_columns(["b"] if chance.random() < 0.1 else [])
        for rows in chance.choices([0, 1, 7, 60], k=8)
    ]


@pytest.mark.parametrize("held", [25, keys.HELD_ROWS])
@pytest.mark.parametrize("seed", range(8))
def test_the_same_rows_are_refused_as_by_plain_sets(monkeypatch, held, seed):
    monkeypatch.setattr(keys, "HELD_ROWS", held)
    tables, names = random_tables(seed), [["a"], ["c", "b"], ["b"]]
    assert refused_by_keys(tables, names) == refused_by_sets(tables, names)


@pytest.mark.parametrize(
    ("parts", "rows"),
    [
        ([[1, 2], [2, 3]], [2]),
        ([[1, 2], [None, None], [1]], [4]),
        ([[1, 3], [2, 4]], []),
        ([[0.0, -0.0, float("nan"), float("nan")]], [1, 3]),
        ([["", "a", "A", "a\0", ""]], [4]),
        ([[b"\xff", b"\xfe", b"\xff"]], [2]),
        ([[[1], [1, 2], [1]]], [2]),
        ([pa.array([2**64 - 1, 2**64 - 2, 5], pa.uint64()), [-1, 5]], [4]),
    ],
)
def test_only_equal_values_repeat(parts, rows):
    assert list(refused_by_keys([pa.table({"a": part}) for part in parts], [["a"]])) == rows


def test_the_cells_of_one_key_do_not_run_together():
    table = pa.table({"a": ["x:1:", "x", "x:1:"], "b": ["y", ":1:y", "y"]})
    assert refused_by_keys([table], [["a", "b"]]) == {2: 0}


@pytest.mark.parametrize(("values", "refused"), [(["c", "a", "b"], {}), (["c", "a", "b", "a"], {3: 0})])
def test_equal_hashes_make_no_duplicate(monkeypatch, values, refused):
    connect = repeats.connect_spilling

    def with_one_hash(*arguments):
        return connect(*arguments).execute("CREATE MACRO hash(a, b) AS 1")

    monkeypatch.setattr(repeats, "connect_spilling", with_one_hash)
    monkeypatch.setattr(keys, "HELD_ROWS", 1)
    assert refused_by_keys([pa.table({"a": values})], [["a"]]) == refused


@pytest.mark.parametrize("again", [[1, 2], [1], [1, 1, 2]])
def test_a_second_pass_over_other_keys_is_refused_and_leaves_no_file(monkeypatch, tmp_path, again):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    seen = keys.Keys([["a"]])
    seen.add(pa.table({"a": [1, 1]}))
    assert seen.needs_another_pass()
    with pytest.raises(OSError, match="changed while"):
        _ = seen.add(pa.table({"a": again})), seen.needs_another_pass()
    seen.close()
    assert not list(tmp_path.iterdir())


def test_an_error_view_gets_the_lines_of_duplicates_far_apart(monkeypatch, tmp_path):
    monkeypatch.setattr(keys, "HELD_ROWS", 1000)
    lines = [f"key-{number},1" for number in range(60_000)]
    lines[10], lines[30_000], lines[40_000], lines[-1] = "late,x", "late,1", "key-5,1", "late,1"
    columns = {"id": {"type": "string", "unique": True}, "n": "int"}
    report = check(tmp_path, "\n".join(["id,n", *lines, ""]), columns, split=split_into(tmp_path))
    assert [(row.line, row.column) for row in quarantined(report)] == [(12, "n"), (40_002, "id"), (60_001, "id")]
    assert report.rows == len(clean_rows(report)) == 59_997


def test_a_fix_is_called_once_for_each_row_though_keys_repeat(tmp_path):
    columns = {"id": {"type": "int", "unique": True}, "n": "int"}
    first = check(tmp_path, "id,n\n1,1\nx,2\ny,3\n", columns, split=split_into(tmp_path))
    (again := tmp_path / "again").mkdir()
    new_keys = iter([1, 2])
    report = resubmit(
        LocalStore(),
        first.quarantine_files[0],
        lambda row: {"id": next(new_keys)},
        split=split_into(again),
        schema=Schema(columns=columns),
        passed=first.clean_files,
    )
    assert (clean_rows(report), [row.line for row in quarantined(report)]) == ([{"id": 2, "n": 3}], [3])


@pytest.mark.parametrize("spell", [int, str, lambda number: f"{number}@example.com"])
@pytest.mark.parametrize("repeated", [None, 0, 777, 2999])
def test_a_repeat_is_found_among_keys_that_are_compared_in_parts(monkeypatch, repeated, spell):
    monkeypatch.setattr(keys, "_FEW_KEYS", 10)
    values = list(map(spell, random.Random(1).sample(range(-(2**62), 2**62 - 1), 3000)))
    tables = [pa.table({"a": values}), pa.table({"a": [None, spell(0) if repeated is None else values[repeated]]})]
    assert refused_by_keys(tables, [["a"]]) == ({} if repeated is None else {3001: 0})


@pytest.mark.parametrize(
    ("value", "repeated"),
    [("n", []), ("n % 49999", [0]), ("CASE WHEN n % 10 > 0 THEN 7 ELSE n % 49980 END", [0, 7, 10]), ("NULL", [])],
)
def test_repeated_hashes_are_found_across_batches_however_uneven(monkeypatch, tmp_path, value, repeated):
    monkeypatch.setattr(repeats, "_HASHES_AT_ONCE", 20_000)
    with connect_spilling(tmp_path, 100 << 20) as database:
        hashes = database.sql(f"SELECT HASH(v) FROM (SELECT {value} AS v FROM range(50000) t(n)) WHERE v IS NOT NULL")
        assert repeats.keep_repeated_hashes(database, hashes, "twice", tmp_path) == bool(repeated)
        expected = database.execute("SELECT HASH(UNNEST(CAST(? AS BIGINT[])))", [repeated]).fetchall()
        assert sorted(database.execute("FROM twice").fetchall()) == sorted(expected)
