"""Small files that share an earlier one's plan, and are typed as one, get the answers that each gets by itself."""

import csv
import io
import json
import random
import re
from collections import deque
from dataclasses import replace
from datetime import date
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_healthcheck.errors.diagnosis import BadDataError
from airflow_provider_healthcheck.feeds.declarations.schema import Schema
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.formats import parquet
from airflow_provider_healthcheck.formats.column_rules import Rules
from airflow_provider_healthcheck.formats.columns import Reading
from airflow_provider_healthcheck.formats.delimited.precedent import Precedent
from airflow_provider_healthcheck.formats.json.precedent import JsonPrecedent
from airflow_provider_healthcheck.formats.rows import UnreadableError
from airflow_provider_healthcheck.stores.local import LocalStore
from airflow_provider_healthcheck.tables.scratch import open_scratch
from tests.support.checks import plan
from tests.support.deliveries import check, clean_rows, findings, quarantined, save, split_into

SPELLINGS = {
    "int": [["1", "20", "-3"], ["007", "1.0"], ["1 234", "12"], ["NULL", "5"], ["1.250", "4"]],
    "decimal(9,3)": [
        ["1.5", "22.25", "7"],
        ["1,5", "22,25"],
        ["1.250", "3"],
        ["1,234.50", "2.5"],
        ["$1.50", "($2.00)"],
        ["€1.50", "2.50"],
        ["4", "5"],
    ],
    "date": [["2026-01-31"], ["31/01/2026", "02/01/2026"], ["01/31/2026"], ["03/04/2026"], ["5 May 2026"]],
    "timestamp": [["2026-01-31 10:00:00"], ["2026-01-31T10:00:00Z"], ["2026-01-31"], ["01/31/2026 9:30 PM"]],
    "string": [["a", "b c"], ["x, y", 'say "hi"'], ["12", "13"], ["1,5", "2,5"], ["Zoë"]],
    "bool": [["true", "false"], ["Y", "N"]],
}

STORED = {
    "int": [[1, 20, -3], [0, 5], [1.5, 2.0]],
    "decimal(9,3)": [[Decimal("1.500"), Decimal("22.250")], [1.5, 2.25], [Decimal("1.2345")]],
    "date": [[date(2026, 1, 31), date(1970, 1, 1)], ["2026-01-31"], ["31/01/2026"]],
    "timestamp": [["2026-01-31 10:00:00"], [date(2026, 1, 31)]],
    "string": [["a", "b c"], ["", "x"], [12, 13], [{"in": [1, 2]}]],
    "bool": [[True, False], ["Y", "N"]],
}
BARE = re.compile(r'"(-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?|true|false)"')


def as_csv(pick):
    mark, end = pick.choice(",,;"), pick.choice(["\n", "\r\n"])

    def write(records):
        names, rows = list(records[0]), [list(record.values()) for record in records]
        if pick.random() < 0.15:
            total, gaps = sum(row[-1] for row in rows), [""] * (len(names) - 2)
            odd = [["Total", *gaps, total], ["", *gaps, total], ["The end", *gaps, ""], names, ["x"] * 5]
            rows.insert(pick.choice([0, len(rows), len(rows)]), pick.choice(odd))
        csv.writer(text := io.StringIO(), delimiter=mark, lineterminator=end).writerows([names, *rows])
        return text.getvalue()

    return write


def as_json(pick, framings):
    frame, sparse, bare = pick.choice(framings), pick.choice([0, 0, 0.2]), pick.random() < 0.5

    def write(records):
        records = [{name: value for name, value in one.items() if pick.random() >= sparse} for one in records]
        if pick.random() < 0.15:
            renamed = {name.replace("two", "second"): value for name, value in records[-1].items()}
            odd = [{"error": "Forbidden"}, {}, 5, renamed, {"N": 1}, dict(reversed(records[0].items()))]
            records.insert(pick.choice([0, len(records)]), pick.choice(odd))
        text = frame(records).replace('""', pick.choice(['""', "null"]))
        text = text[: pick.randint(-3, -1)] if pick.random() < 0.02 else text
        return BARE.sub(r"\1", text) if bare != (pick.random() < 0.05) else text

    return write


def as_xml(records):
    rows = ("".join(f"<{name}>{value}</{name}>" for name, value in record.items()) for record in records)
    return "<rows>" + "".join(f"<row>{row}</row>" for row in rows) + "</rows>"


def in_lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


WRITERS = {
    "csv": as_csv,
    "jsonl": lambda pick: as_json(pick, [in_lines, lambda records: in_lines(records).replace("\n", "\r\n")[:-2]]),
    "json": lambda pick: as_json(
        pick,
        [
            json.dumps,
            lambda records: json.dumps(records, indent=1),
            lambda records: "".join(json.dumps(record, indent=1) for record in records),
            lambda records: json.dumps(records[0], indent=1),
            lambda records: json.dumps({"data": records, "errors": ["Denied"] * (pick.random() < 0.03)}, indent=1),
        ],
    ),
    "xml": lambda pick: as_xml,
    "parquet": lambda pick: pa.Table.from_pylist,
}


def make_parts(pick, kinds, suffix, folders):
    spellings, write = STORED if suffix == "parquet" else SPELLINGS, WRITERS[suffix](pick)
    usual = {name: pick.choice([spellings[kind][0]] * 3 + spellings[kind]) for name, kind in kinds.items()}
    blank, others = [None if suffix == "parquet" else ""], pick.choice([0, 0.04])
    for number in range(10):
        pools = {
            name: pick.choice([blank, *spellings[kind]]) if pick.random() < others else usual[name]
            for name, kind in kinds.items()
        }
        keys = [pick.randrange(30) if pick.random() < 0.05 else 10 * number + row for row in range(pick.randint(1, 9))]
        records = [{name: pick.choice(pool) for name, pool in pools.items()} | {"n": key} for key in keys]
        yield f"shop={number // 4}/" * folders + f"part{number}.{suffix}", write(records)


def each_by_itself(monkeypatch):
    monkeypatch.setattr(Reading, "precedents", property(lambda _: deque(), lambda *_: None), raising=False)
    monkeypatch.setattr(parquet, "_READ_FOR_A_FOOTER", 0)


def compared_rows(folder, parts, declared):
    files = [save(folder / name, content) for name, content in parts.items()]
    with open_scratch() as scratch:
        try:
            rows = scratch.add_files(LocalStore(), files, Structure(), Schema(columns=declared), "parts")
            table = scratch.database.connection.table(rows.name[0]).to_arrow_table()
        except BadDataError as error:
            return str(error)
        except duckdb.Error as error:
            return type(error)
    return sorted(map(str, table.select(sorted(table.column_names)).to_pylist()))


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("suffix", WRITERS)
def test_parts_get_the_answers_of_their_own_plans(tmp_path, monkeypatch, suffix, seed):
    pick = random.Random(f"{suffix}{seed}")
    kinds = {name: pick.choice(list(SPELLINGS)) for name in ("one", "two", "three", "four")}
    rules = {"type": "int", "unique": True, "max": 92, "pattern": "[0-9]*[0-79]", "required": pick.random() < 0.3}
    declared = pick.choice([None, kinds | {"n": "int"}, kinds | {"n": {}}, {"n": rules}, *[kinds | {"n": rules}] * 3])
    folders = bool(declared) and pick.random() < 0.3
    declared = declared | {"shop": {"type": "int", "max": 1}} if folders else declared
    parts = dict(make_parts(pick, kinds, suffix, folders))
    for name in parts:
        (tmp_path / name).parent.mkdir(exist_ok=True)
    checks = plan({"expect": "n NOT IN (44, 71, 72)"}, {"unique": ["n"]}, {"measure": "max(n)", "max": 9})
    options = {"sums": ["n"] * (seed % 2), "checks": pick.choice([None, checks])}

    def answers():
        checked = check(tmp_path, parts, declared, **options)
        split = check(tmp_path, parts, declared, split=split_into(tmp_path), **options)
        reports = [replace(report, files=()) for report in (checked, split)]
        # Where a line has several bad records, their order depends on how the file was cut into blocks.
        bad = sorted(quarantined(split), key=lambda row: (row.file, row.line, row.raw, row.reason))
        return reports, clean_rows(split), bad, compared_rows(tmp_path, parts, declared)

    shared = answers()
    each_by_itself(monkeypatch)

    assert answers() == shared


LIKE = {
    "csv": lambda records: "id,day\n" + "".join("{id},{day}\n".format(**record) for record in records),
    "jsonl": in_lines,
    "json": json.dumps,
    "xml": as_xml,
    "parquet": pa.Table.from_pylist,
}


def like_parts(suffix, count=6):
    records = [[{"id": 10 * part + row, "day": "31/01/2026"} for row in range(1, 4)] for part in range(count)]
    return {f"{part}.{suffix}": LIKE[suffix](own) for part, own in enumerate(records)}


@pytest.mark.parametrize("columns", [None, {"id": "int", "day": "date"}])
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "json", "xml"])
def test_only_the_first_of_like_parts_is_planned(tmp_path, monkeypatch, suffix, columns):
    kind = Precedent if suffix == "csv" else JsonPrecedent
    opened, original = [], kind.open
    monkeypatch.setattr(kind, "open", lambda *given: opened.append(found := original(*given)) or found)

    report = check(tmp_path, like_parts(suffix), columns)

    assert (report.passed, report.rows) == (True, 18)
    assert list(map(bool, opened)) == [True] * 5


def test_a_footer_does_not_keep_parts_from_sharing_a_plan(tmp_path, monkeypatch):
    parts = {name: f"{text}end,3,rows\n" for name, text in like_parts("csv").items()}
    opened, original = [], Precedent.open
    monkeypatch.setattr(Precedent, "open", lambda *given: opened.append(found := original(*given)) or found)

    assert check(tmp_path, parts, structure={"skip_footer": 1}).rows == 18
    assert list(map(bool, opened)) == [True] * 5


@pytest.mark.parametrize(("suffix", "line"), [("csv", 3), ("jsonl", 2), ("json", 1), ("xml", 2), ("parquet", 2)])
def test_rules_see_like_parts_at_once_and_name_the_file_and_line(tmp_path, monkeypatch, suffix, line):
    seen, original = [], Rules.take
    monkeypatch.setattr(Rules, "take", lambda *given: seen.append(given[2].rows) or original(*given))
    allowed = [n for n in range(60) if n != 32]

    report = check(tmp_path, like_parts(suffix), {"id": {"type": "int", "allowed": allowed}, "day": "string"})

    assert max(seen) >= 15
    assert [(one.code, one.file, one.lines) for one in findings(report)] == [
        ("ALLOWED", str(tmp_path / f"3.{suffix}"), (line,))
    ]


def test_what_refuses_a_run_refuses_each_of_its_files(tmp_path, monkeypatch):
    def refuse(*_):
        raise UnreadableError("It is too deep.")

    monkeypatch.setattr(Rules, "take", refuse)

    report = check(tmp_path, like_parts("parquet", 3), {"id": {"type": "int", "min": 0}, "day": "string"})

    assert [one.message for one in findings(report)] == [f"{n}.parquet: It is too deep." for n in range(3)]


def test_only_the_part_that_cannot_join_the_clean_output_is_refused(tmp_path):
    lists = [pa.array([[1]], pa.list_(pa.int32())), [[2]], [[2**40]], [[3]]]
    parts = {f"{n}.parquet": pa.table({"id": [n], "v": values}) for n, values in enumerate(lists)}

    report = check(tmp_path, parts, split=split_into(tmp_path))

    assert [(one.code, one.file) for one in findings(report)] == [("PARTS_DIFFER", str(tmp_path / "2.parquet"))]


def test_a_tiny_file_that_unpacks_to_much_is_not_spelt_out_whole(tmp_path, monkeypatch):
    text = pa.DictionaryArray.from_arrays([0] * 30_000, ["x" * 5_000])
    pq.write_table(pa.table({"text": text}), stream := io.BytesIO(), store_schema=False)
    sizes = decoded_sizes(monkeypatch)

    assert check(tmp_path, {"a.parquet": stream.getvalue()}).rows == 30_000
    assert max(sizes) < 1_000_000


def test_long_values_are_decoded_a_few_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_BATCH_BYTES", 100_000)
    sizes = decoded_sizes(monkeypatch)

    assert check(tmp_path, {"a.parquet": pa.table({"text": [f"{n:01000}" for n in range(2000)]})}).rows == 2000
    assert max(sizes) < 110_000


def decoded_sizes(monkeypatch):
    sizes, original = [], parquet._check_values
    monkeypatch.setattr(
        parquet, "_check_values", lambda batch, *more: sizes.append(batch.nbytes) or original(batch, *more)
    )
    return sizes


@pytest.mark.parametrize("rules", [{}, {"min": 0}])
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "json", "parquet"])
def test_the_sample_does_not_favour_parts_with_long_rows(tmp_path, suffix, rules):
    def part(number):
        day = "x" * 300 if number % 10 == 5 else "short"
        return LIKE[suffix]([{"id": 100 * number + row, "day": day} for row in range(100)])

    parts = {f"{number:03}.{suffix}": part(number) for number in range(600)}

    days = (
        check(tmp_path, parts, {"id": {"type": "int", **rules}, "day": "string"}, sampling=True).sample([]).cells["day"]
    )

    assert 0.88 < days.count("short") / len(days) < 0.92


@pytest.mark.parametrize("suffix", WRITERS)
def test_the_sample_has_the_good_rows_of_every_part(tmp_path, suffix):
    report = check(tmp_path, like_parts(suffix), {"id": {"type": "int", "max": 51}, "day": "string"}, sampling=True)

    assert list(map(int, report.sample([]).cells["id"])) == [n for n in range(52) if n % 10 in (1, 2, 3)]
