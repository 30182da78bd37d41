"""The readers against a plain reference, which splits with the standard library and parses one cell at a time.

Each seed picks columns, spellings, a layout and a share of faults. Blocks are small, so faults fall at their edges.
"""

import csv
import io
import json
import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest

from airflow_provider_healthcheck.formats import blocks, xlsx
from airflow_provider_healthcheck.formats.delimited import pattern, wide
from airflow_provider_healthcheck.formats.types import declared_spelling
from tests.support.deliveries import check, clean_rows, findings, quarantined, split_into

pytestmark = pytest.mark.usefixtures("small_blocks")

ROWS, CLEAN_TOP = 300, 12
WORDS = ["a", "Zoë", "漢字", "x, y", "a;b", 'say "hi"', "12:30", "{[", "back\\slash", "two\nlines", "\t.", "😀", "a/b"]
JUNK = ["x", "-", "1e", "1..2", "0x10", "1_000", "NaN", "1e999", "٣", "9" * 45, "2026-02-30", "02/30/2026", "1/2/3"]


class Bare(str):
    """A JSON value that stands without quotes."""


def moment(pick):
    if pick.random() < 0.1:
        return datetime(2024, *pick.choice([(3, 10, 2), (11, 3, 1), (2, 29, 0), (1, 1, 12)]), 30)  # noqa: DTZ001
    return datetime(1960, 1, 1) + timedelta(seconds=pick.uniform(0, 3e9))  # noqa: DTZ001


def times(*layouts):
    def write(pick):
        text = moment(pick).strftime(pick.choice(layouts).replace("%z", pick.choice(["Z", "+0530", "-08:00"])))
        return text[: -pick.randrange(1, 6)] if layouts[0].endswith(".%f") and pick.random() < 0.3 else text

    return write


def amounts(point, group):
    def write(pick):
        text = f"{Decimal(pick.randrange(-(10**8), 10**8)) / 100:{pick.choice([',', '']) if group else ''}f}"
        rare = pick.choice(["+1.5", ".5", "7.", "1.2500", "1.255", "007", "12345678", "-0", "1e2"])
        return (rare if pick.random() < 0.05 else text).translate({ord("."): point, ord(","): group})

    return write


def integer(pick):
    rare = pick.choice(["+7", "007", "5.0", "5.00", "5.5", str(2**63 - 1), str(2**63), str(-(2**63)), str(2**62)])
    return rare if pick.random() < 0.05 else str(pick.randrange(-(10**9), 10**9))


COLUMNS = [
    ({"type": "int"}, integer),
    ({"type": "float"}, lambda pick: repr(pick.uniform(-1, 1) * 10 ** pick.randrange(-20, 120))),
    ({"type": "float", "format": "1.234,56"}, amounts(",", ".")),
    ({"type": "decimal(9,2)", "format": "1234.56"}, amounts(".", "")),
    ({"type": "decimal(9,2)", "format": "1,234.56"}, amounts(".", ",")),
    ({"type": "decimal(9,2)", "format": "1 234,56"}, amounts(",", " ")),
    ({"type": "decimal(38,20)", "format": "1234.56"}, lambda pick: f"{pick.randrange(99)}.{pick.randrange(10**20)}"),
    ({"type": "bool"}, lambda pick: pick.choice(["true", "false", "T", "no", "1", "0", "tRuE"])),
    ({"type": "string"}, lambda pick: pick.choice(WORDS) + pick.choice(["", "1", "é"])),
    ({"type": "string", "required": True}, lambda pick: pick.choice(WORDS)),
    ({"type": "date", "format": "%Y-%m-%d"}, times("%Y-%m-%d", "%Y-%m-%d", "%Y-%m-%d 00:00:00", "%Y-%-m-%-d")),
    ({"type": "date", "format": "%d.%m.%y"}, times("%d.%m.%y", "%-d.%-m.%y")),
    ({"type": "date", "format": "%B %d, %Y"}, times("%B %d, %Y")),
    ({"type": "date", "format": "%Y%m%d", "required": True}, times("%Y%m%d")),
    ({"type": "date", "format": "%Y-%j"}, times("%Y-%j")),
    ({"type": "timestamp"}, times("%Y-%m-%d %H:%M:%S")),
    ({"type": "timestamp"}, times("%Y-%m-%dT%H:%M:%S.%f", "%Y-%m-%d %-H:%M:%S.%f")),
    ({"type": "timestamp"}, times("%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M:%S.%f UTC", "%Y-%m-%d %H:%M +02")),
    ({"type": "timestamp", "timezone": "America/New_York"}, times("%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M%z")),
    ({"type": "timestamp", "timezone": "America/New_York"}, times("%Y-%m-%d %H:%M:%S")),
    ({"type": "timestamp", "format": "%m/%d/%Y"}, times("%-m/%-d/%Y %-I:%M:%S %p", "%m/%d/%Y %I:%M%p", "%m/%d/%Y")),
    ({"type": "timestamp", "format": "%m/%d/%Y %H:%M:%S"}, times("%m/%d/%Y %H:%M:%S", "%-m/%-d/%Y %-H:%M:%S")),
    ({"type": "timestamp", "format": "%d-%b-%y %I.%M.%S.%f %p"}, times("%d-%b-%y %I.%M.%S.%f %p")),
    ({"type": "timestamp", "format": "%a, %d %b %Y %H:%M:%S %z"}, times("%a, %d %b %Y %H:%M:%S %z")),
]


def make_table(pick, shares=(0, 0.01, 0.01, 0.3)):
    """The declared columns, the rows as text, and the share of them that may also be spoilt as a whole."""
    some = pick.sample(COLUMNS, 4)
    chosen = {f"c{place}": column for place, column in enumerate([*some, some[0]])}
    faulty, rows = pick.choice(shares), []
    for number in range(ROWS):
        row = {"id": str(number)} | {name: write(pick) for name, (_, write) in chosen.items()}
        for name in chosen if number > CLEAN_TOP else ():
            if pick.random() < faulty:
                row[name] = pick.choice([*JUNK, None, None, " ", f" {row[name]}\u00a0", f"{row[name]}x"])
        rows.append(row)
    return {"id": {"type": "int"}} | {name: rules for name, (rules, _) in chosen.items()}, rows, faulty


def reference_row(columns, cells):
    """The row's values, or the code of its first fault."""
    values = {}
    for name, rules in columns.items():
        text = cells.get(name)
        stated = None if isinstance(text, Bare) else rules.get("format")
        spelling = declared_spelling(rules["type"], stated, rules.get("timezone"))
        if not (text or "").strip():
            if rules.get("required"):
                return "REQUIRED"
            values[name] = text if rules["type"] == "string" else None
        elif not spelling.fits(text.strip()):
            return "TYPE_MISMATCH"
        else:
            values[name] = text if rules["type"] == "string" else spelling.parse(text.strip())
    return values


def compare(folder, content, columns, expected, **options):
    """``expected`` has each record's line, its raw text, and its values or its fault."""
    checked = check(folder, content, columns, **options)
    split = check(folder, content, columns, split=split_into(folder), **options)

    bad = sorted(record for record in expected if isinstance(record[2], str))
    good = [values for _, _, values in expected if isinstance(values, dict)]
    assert (checked.rows, checked.bad_rows) == (len(good), len(bad)), findings(checked)
    assert sorted((row.line, row.raw, row.code) for row in quarantined(split)) == bad
    assert [{name: in_utc(row[name]) for name in columns} for row in clean_rows(split)] == good
    with_lines = [[finding for finding in findings(report) if finding.lines] for report in (checked, split)]
    assert sorted(with_lines[0], key=repr) == sorted(with_lines[1], key=repr)


def in_utc(value):
    return value.astimezone(UTC) if getattr(value, "tzinfo", None) else value


@pytest.mark.parametrize("seed", range(45))
def test_delimited_text(tmp_path, monkeypatch, seed):
    if seed >= 30:  # As a wide table is read.
        monkeypatch.setattr(pattern, "_LONGEST_ROW", 0)
        monkeypatch.setattr(wide, "_CELLS_AT_ONCE", 50)
    columns, rows, faulty = make_table(pick := random.Random(seed))
    mark, end, gap = pick.choice(",;\t|"), pick.choice(["\n", "\r\n", "\n\n"]), pick.choice(["", "", " ", " " * 11])
    quote_all, encoding = pick.random() < 0.3, pick.choice(["utf-8", "utf-8", "utf-16"])

    def cell(text):
        is_quoted = text and (quote_all or set(text) & {mark, '"', "\n"} or text != text.strip(" "))
        return '"{}"'.format(text.replace('"', '""')) if is_quoted else text or ""

    content, expected = mark.join(columns), []
    for number, row in enumerate(rows):
        cells = list(row.values())
        if number > CLEAN_TOP and pick.random() < faulty:
            cells = pick.choice([cells[:-1], [*cells, "1"], list(columns)])
        raw = (mark + gap).join(map(cell, cells))
        [split] = csv.reader(io.StringIO(raw, newline=""), delimiter=mark, skipinitialspace=True, strict=True)
        if len(split) != len(columns) or split == list(columns):
            outcome = "ROW_WIDTH" if len(split) != len(columns) else "REPEATED_HEADER"
        else:
            outcome = reference_row(columns, {name: text or None for name, text in zip(columns, split, strict=True)})
        expected.append(((content := content + end).count("\n") + 1, raw, outcome))
        content += raw
    compare(tmp_path, content.encode(encoding), columns, expected, structure={"encoding": encoding, "quote": '"'})


def nested(pick, depth=0):
    if depth > 2 or pick.random() < 0.3 * depth:
        return pick.choice([*WORDS, 1, -2.5, None, True])
    items = [nested(pick, depth + 1) for _ in range(pick.randrange(3))]
    return pick.choice([items, dict(zip(["id", pick.choice(WORDS)], items, strict=False))])


def reference_record(columns, raw):
    try:
        keys = [key for key, _ in json.loads(raw, object_pairs_hook=list)]
    except (ValueError, TypeError):
        return "BAD_RECORD"
    if len(set(keys)) < len(keys) or "id" not in keys:
        return "BAD_RECORD"
    cells = json.loads(raw, parse_int=Bare, parse_float=Bare)
    for name, value in json.loads(raw).items():
        if isinstance(value, dict | list | bool):
            cells[name] = json.dumps(value, ensure_ascii=False)
    return reference_row(columns, cells)


@pytest.mark.parametrize("seed", range(52))
def test_json(tmp_path, monkeypatch, seed):
    if is_regular := seed >= 40:  # Most blocks are then regular, and a few are only nearly so.
        plain = ["a", "Zoë", "12:30", "New York", "a: b"]
        monkeypatch.setitem(globals(), "WORDS", plain * 1000 + WORDS + [":", '":', "}", "]", ",", 'x","id":'])
        monkeypatch.setitem(globals(), "COLUMNS", [each for each in COLUMNS if "," not in each[0].get("format", "")])
    pick = random.Random(seed)
    columns, rows, faulty = make_table(pick, [0, 0.002]) if is_regular else make_table(pick)
    opening, between, closing = pick.choice(
        [("", "\n", "\n"), ("", "\r\n\r\n", ""), ("[", ",", "]"), ("[\n ", ",\n ", "\n]\n"), ("", "", "")]
    )
    is_lines = not opening and between
    style = {"ensure_ascii": pick.random() < 0.5, "separators": pick.choice([(",", ":"), (", ", ": ")])}
    style |= {} if is_lines else {"indent": pick.choice([None, 2])}
    is_nested, is_sparse, is_shuffled, has_bare = (pick.random() < share for share in (0.5, 0.3, 0.2, 0.7))
    columns |= {"inner": {"type": "string"}} if is_nested else {}

    def value(text):
        if has_bare and text and text.isascii() and text[0] in "-0123456789tf" and text == text.strip():
            try:
                json.loads(text)
            except ValueError:
                pass
            else:
                return text
        return json.dumps(text, **style)

    content, expected = opening, []
    for number, row in enumerate(rows):
        members = [(name, value(text)) for name, text in row.items()]
        members += [("inner", json.dumps(nested(pick), **style))] if is_nested else []
        if number > CLEAN_TOP and not is_regular:
            members = [each for each in members if each[0] == "id" or not (is_sparse and pick.random() < 0.3)]
            members = pick.sample(members, len(members)) if is_shuffled else members
        comma, colon = style["separators"]
        raw = "{" + comma.join(f'"{name}"{colon}{text}' for name, text in members) + "}"
        if number > CLEAN_TOP and pick.random() < faulty:
            others = ["{}", '{"other": 1}', raw[:-1] + ', "id": 1}']
            raw = pick.choice(others + [raw[:-1], '{"id": 1,}'] * bool(is_lines) + ["7", "null"] * bool(between))
        content += between * bool(number)
        expected.append((content.count("\n") + 1, raw, reference_record(columns, raw)))
        content += raw
    compare(tmp_path, content + closing, columns, expected, name="feed.jsonl" if is_lines else "feed.json")


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
@pytest.mark.parametrize("odd", ["x, y", "x,", "x, ", ",x", ', "', "}", "[", ":", '":', 'x","note":', "a: b", None])
def test_one_odd_string_among_regular_records(tmp_path, odd, separators):
    columns = {"id": {"type": "int"}, "note": {"type": "string"}, "inner": {"type": "string"}}
    records = [{"id": number, "note": "12:30", "inner": {"id": [number, "New York"]}} for number in range(400)]
    records[150]["note"], records[300]["inner"] = odd, {"id": [odd]}
    records[220]["id"] = "x"
    raws = [json.dumps(record, separators=separators) for record in records]
    expected = [(line, raw, reference_record(columns, raw)) for line, raw in enumerate(raws, 1)]
    compare(tmp_path, "\n".join(raws), columns, expected, name="feed.jsonl")


@pytest.mark.parametrize("seed", range(10))
def test_parquet_of_text(tmp_path, seed):
    columns, rows, _ = make_table(random.Random(seed))
    expected = [
        (line, json.dumps(row, ensure_ascii=False), reference_row(columns, row)) for line, row in enumerate(rows, 1)
    ]
    compare(tmp_path, pa.Table.from_pylist(rows), columns, expected, name="feed.parquet", schema={"on_drift": "accept"})


@pytest.mark.parametrize("seed", range(6))
def test_workbooks(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(xlsx, "_BATCH_CELLS", 150)
    columns, rows, faulty = make_table(pick := random.Random(seed))
    columns |= {"number": {"type": "decimal(9,2)"}, "day": {"type": "timestamp"}}
    book, expected = openpyxl.Workbook(), []
    book.active.append(list(columns))
    for number, row in enumerate(rows[:150]):
        cents, day = pick.randrange(10**6), moment(pick).replace(microsecond=0)
        stored = {"number": cents / 100 + pick.choice([0, 0, 0.001]), "day": pick.choice([day, day.date(), None])}
        cells = {name: (text or "").strip() or None for name, text in row.items()}
        texts = cells | {"number": Bare(f"{stored['number']:.15g}"), "day": stored["day"] and Bare(stored["day"])}
        outcome = reference_row(columns, texts)
        if number > CLEAN_TOP and pick.random() < faulty:
            cells = texts = {name: name for name in columns}
            stored, outcome = {}, "REPEATED_HEADER"
        for place, value in enumerate((cells | stored).values(), 1):
            book.active.cell(2 + number + number // 40, place, value)
        expected.append((2 + number + number // 40, json.dumps(texts, ensure_ascii=False), outcome))
    book.active.append(["The end"])
    book.save(content := io.BytesIO())
    compare(tmp_path, content.getvalue(), columns, expected, name="feed.xlsx", structure={"skip_footer": 1})


@pytest.mark.parametrize("seed", range(12))
def test_checking_by_the_column_infers_rescues_and_adds_up_as_the_exact_look_does(tmp_path, monkeypatch, seed):
    columns, rows, _ = make_table(pick := random.Random(seed))
    for row in rows[100::2]:
        row["c0"], row["id"] = "junk", pick.choice([row["id"], "1.5"])
    if seed % 2:
        late = [{"late": pick.choice([1, 2.5, None])} if number > 200 else {} for number in range(ROWS)]
        content = "".join(json.dumps(row | more) + "\n" for row, more in zip(rows, late, strict=True))
    else:
        csv.writer(text := io.StringIO()).writerows([columns, *(row.values() for row in rows)])
        content = text.getvalue()
    declared = pick.choice([{"id": "int", "c0": columns["c0"], "c1": {}, "c2": {}, "c3": {}, "c4": {}}, columns])
    options = {"name": "feed.jsonl" if seed % 2 else "feed.csv", "sums": ["id"], "schema": {"on_drift": "rescue"}}

    def answers():
        checked = check(tmp_path, content, declared, **options)
        split = check(tmp_path, content, declared, split=split_into(tmp_path), **options)
        return checked.results, (split.results, split.sums), clean_rows(split), quarantined(split)

    by_the_column = answers()
    monkeypatch.setattr(blocks, "_FEW_LOOKS", ROWS)
    assert answers() == by_the_column
    assert by_the_column[2]


@pytest.mark.parametrize("declared", ["int", "float", "decimal(5,2)", "decimal(30,10)", "bool", "string"])
@pytest.mark.parametrize(
    "stored",
    [
        pa.array([0, 1, -999, 1000, None, 2**62]),
        pa.array([0.0, 1.0, -0.0, 0.1, 999.99, 1.005, 1e-7, 1e15, 1e22, None]),
        pa.array([*map(Decimal, ["0", "1", "1.5", "-999.99", "0.00000001", "1000"]), None], pa.decimal128(20, 8)),
    ],
    ids=["int", "float", "decimal"],
)
def test_stored_numbers_fit_by_their_value(tmp_path, stored, declared):
    def fits(number):
        exact = Decimal(str(number))
        if declared == "bool":
            return exact in (0, 1)
        digits, scale = {"int": (18.9, 0), "decimal(5,2)": (3, 2), "decimal(30,10)": (20, 10)}.get(declared, (99, 99))
        return abs(exact) < 10**digits and -exact.normalize().as_tuple().exponent <= scale

    table, schema = pa.table({"n": stored}), {"on_drift": "accept"}
    report = check(tmp_path, table, {"n": declared}, name="a.parquet", schema=schema, split=split_into(tmp_path))

    numbers = list(enumerate(stored.to_pylist(), 1))
    assert [row.line for row in quarantined(report)] == [line for line, n in numbers if n is not None and not fits(n)]
