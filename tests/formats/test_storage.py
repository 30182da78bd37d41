import random
from decimal import Decimal
from functools import partialmethod
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_provider_healthcheck.formats.arrays import arrow_type
from airflow_provider_healthcheck.formats.scan import Scan
from airflow_provider_healthcheck.formats.storage import Storage
from airflow_provider_healthcheck.formats.types import Number
from airflow_provider_healthcheck.formats.written import Written
from tests.support.deliveries import check, clean_rows, findings, split_into

NUMBERS = st.one_of(
    st.from_regex(r"-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,24})?([eE]-?[12]?[0-9])?", fullmatch=True),
    st.floats(allow_nan=False, allow_infinity=False).map(repr),
)


def type_for(*chunks):
    storage = Storage("float", as_csv=False)
    for numbers in chunks:
        storage.add(Written.of(pa.chunked_array([numbers]), True, quoted=False), Number("float"))
    return storage.type


@given(st.lists(st.lists(NUMBERS, min_size=1, max_size=3), min_size=1, max_size=3))
def test_the_type_for_stored_numbers_gives_each_of_them_back(chunks):
    kind, numbers = type_for(*chunks), [text for chunk in chunks for text in chunk]
    if kind == "float":
        assert all(Decimal(repr(float(text))) == Decimal(text) for text in numbers)
    elif kind != "string":
        assert pa.array(map(Decimal, numbers), arrow_type(kind)).to_pylist() == list(map(Decimal, numbers))


def test_it_is_the_narrowest_that_does():
    assert type_for(["1.5", "2"], ["191.61083249749248", "1e-7"]) == "float"
    assert type_for(["1.5", "2"], ["0.12345678901234567891"]) == "decimal(38,20)"
    assert type_for(["1e25"], ["0.12345678901234567891"]) == "string"


def as_file(rows, kind):
    """Each cell is as JSON has it."""
    if kind == "jsonl":
        return "".join("{" + ",".join(f'"{name}":{text}' for name, text in row.items()) + "}\n" for row in rows)
    lines = [",".join(text.strip('"').replace("null", "") for text in row.values()) for row in rows]
    return "\n".join([",".join(rows[0]), *lines, ""])


USUAL = [
    lambda pick: str(pick.randrange(-99, 9999)),
    lambda pick: f"{pick.randrange(9999) / 100:.2f}",
    lambda pick: repr(pick.randrange(9999) / 100),
    lambda pick: repr(pick.random()),
    lambda pick: f'"{pick.randrange(9999) / 100:.2f}"',
    lambda pick: pick.choice(["true", "false", "null"]),
    lambda _: "null",
]
ODD = ["1.50", "1.255", "7", '"7"', '""', "null", "1e3", "-0.00", "0.12345678901234567891", "9" * 20 + ".5", '"true"']


@pytest.mark.parametrize("seed", range(60))
def test_types_tried_from_the_top_are_those_that_all_the_values_give(tmp_path, monkeypatch, small_blocks, seed):
    pick, kind = random.Random(seed), ("csv", "jsonl")[seed % 2]
    usual = {name: pick.choice(USUAL) for name in "abc"}
    rows = [{"id": str(number)} | {name: write(pick) for name, write in usual.items()} for number in range(300)]
    for row in pick.sample(rows[200:], pick.choice([0, 1, 1, 2])):
        row |= {pick.choice("abc"): pick.choice(ODD)} | pick.choice([{}, {}, {}, {"id": '"x"'}, {"id": "1"}])
    declared = pick.choice(
        [None, {"id": {"type": "int", "unique": True}, "a": {"pattern": "[^7].*"}, "b": {}, "c": {}}]
    )
    parts = {
        f"{part}.{kind}": as_file(own, kind) for part, own in enumerate(pick.choice([[rows], [rows[:9], rows[9:]]]))
    }
    view = {"format": pick.choice(["csv", "parquet"])}

    def outcome():
        report = check(tmp_path, parts, declared, split=split_into(tmp_path, **view))
        is_text = view["format"] == "csv"
        clean = [Path(url).read_text() if is_text else pq.read_table(url) for url in report.clean_files]
        return clean, [Path(url).read_text() for url in report.quarantine_files], findings(report)

    on_trial = outcome()
    monkeypatch.setattr(Scan, "_choose_storage", partialmethod(from_all, Scan._choose_storage))
    assert on_trial == outcome()


def from_all(scan, choose, *arguments, on_trial):
    choose(scan, *arguments)


@pytest.mark.parametrize(("last", "readings"), [("2.5", 1), ("0.12345678901234567891", 2)])
def test_values_are_read_for_their_type_alone_only_if_the_top_misleads(
    tmp_path, monkeypatch, small_blocks, last, readings
):
    rows = [{"id": str(number), "share": repr(number / 8)} for number in range(300)] + [{"id": "300", "share": last}]
    read, chunks = Scan._read_written, []

    def counted(*arguments):
        chunks.append(0)
        for written in read(*arguments):
            chunks[-1] += 1
            yield written

    monkeypatch.setattr(Scan, "_read_written", counted)
    report = check(tmp_path, as_file(rows, "jsonl"), name="feed.jsonl", split=split_into(tmp_path))
    assert (chunks[0], len(chunks)) == (1, readings)
    assert clean_rows(report)[-1] == {"id": 300, "share": Decimal(last)}
