"""The matrix's files: the same seven columns in each format and spelling, and the SQL that reads each of them."""

import datetime
import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import openpyxl

from benchmarks.datasets import cached

COLUMNS = {
    "id": "int",
    "member": "string",
    "amount": "decimal(9,2)",
    "served": "date",
    "paid": "timestamp",
    "state": "string",
    "units": "int",
}
RULES = {
    "id": {"unique": True},
    "member": {"pattern": "M[0-9]{7}"},
    "amount": {"min": 0},
    "state": {"allowed": ["paid", "denied", "open"]},
}
CHANGED_EVERY = 1000
_SQL_TYPES = {"int": "BIGINT", "string": "VARCHAR", "float": "DOUBLE"}
# The keys are in no order, which is the harder case for `unique`.
_ROWS = """SELECT i * 2654435761 % 4294967311 AS id, 'M' || lpad((hash(i) % 10000000)::TEXT, 7, '0') AS member,
    (hash(i + 1) % 1000000 / 100)::DECIMAL(9, 2) AS amount, DATE '2024-01-01' + (hash(i + 2) % 900)::INT AS served,
    TIMESTAMP '2024-01-01' + to_seconds((hash(i + 3) % 77000000)::BIGINT) AS paid,
    ['paid', 'denied', 'open'][1 + i % 3] AS state, (hash(i + 4) % 50)::BIGINT + ({changed})::INT AS units
    FROM range({start}, {end}) AS numbers(i)"""
_AMERICAN = {"dateformat": "%m/%d/%Y", "timestampformat": "%m/%d/%Y %H:%M:%S"}


def query(sql: str) -> list[tuple[object, ...]]:
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        return database.execute("SET enable_progress_bar = false").execute(sql).fetchall()


def rows_sql(end: int, start: int = 0, *, changed: bool = False) -> str:
    return _ROWS.format(start=start, end=end, changed=f"i % {CHANGED_EVERY} = 0" if changed else "false")


@dataclass(frozen=True)
class Layout:
    file: str
    select: str = "*"
    writing: Mapping[str, object] = field(default_factory=dict)
    reading: Mapping[str, object] = field(default_factory=dict)
    """DuckDB's options."""
    declared: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    """What the schema adds to ``base``."""
    base: Mapping[str, str] = field(default_factory=COLUMNS.copy)
    infers: bool = False
    """Whether DuckDB is left to find the types."""

    def path(self, rows: int, *, changed: bool = False) -> Path:
        name = f"matrix-{rows}-{'shuffled-' * changed}{self.file}"
        shuffled = " ORDER BY hash(i + 5)" * changed
        return cached(name, lambda path: query(self.copy(rows_sql(rows, changed=changed) + shuffled, path)))

    def parts(self, count: int, rows: int) -> str:
        def write(folder: Path) -> None:
            folder.mkdir()
            paths = [folder / f"{part:04}-{self.file}" for part in range(count)]
            query(";".join(self.copy(rows_sql((n + 1) * rows, n * rows), path) for n, path in enumerate(paths)))

        return f"{cached(f'matrix-{count}-parts-of-{rows}-{self.file}', write)}/*{self.file}"

    def copy(self, rows: str, path: Path) -> str:
        options = ", ".join(f"{name} {value!r}" for name, value in self.writing.items())
        return f"COPY (SELECT {self.select} FROM ({rows})) TO '{path}' {options and f'({options})'}"

    def columns(self, *more: Mapping[str, Mapping[str, object]]) -> dict[str, dict[str, object]]:
        columns: dict[str, dict[str, object]] = {name: {"type": kind} for name, kind in self.base.items()}
        for extra in (self.declared, *more):
            columns |= {name: columns.get(name, {}) | dict(keys) for name, keys in extra.items()}
        return columns

    def scan(self, path: object) -> str:
        types = {name: _SQL_TYPES.get(kind, kind) for name, kind in self.base.items()}
        options = "".join(f", {name} = {value!r}" for name, value in self.reading.items())
        if self.infers:
            return f"'{path}'"
        if ".parquet" in self.file:
            return f"read_parquet('{path}')"
        if ".json" in self.file:
            return f"read_json('{path}', columns = {dict.fromkeys(self.declared, 'JSON') | types})"
        return f"read_csv('{path}', header = true, auto_detect = false, columns = {types}{options})"


_COMMAS = "* REPLACE (replace(amount::TEXT, '.', ',') AS amount)"
_NESTED = "*, {'city': member, 'geo': {'lat': amount}} AS address, [{'sku': member, 'n': units}] AS lines"
LAYOUTS = {
    "csv": Layout("plain.csv"),
    "csv-gzip": Layout("plain.csv.gz"),
    "csv-us-dates": Layout(
        "american.csv",
        writing=_AMERICAN,
        reading=_AMERICAN,
        declared={"served": {"format": _AMERICAN["dateformat"]}, "paid": {"format": _AMERICAN["timestampformat"]}},
    ),
    "csv-commas": Layout(
        "commas.csv",
        _COMMAS,
        {"delimiter": ";"},
        {"delim": ";", "decimal_separator": ","},
        {"amount": {"format": "1.234,56"}},
    ),
    "csv-spaced": Layout("spaced.csv", writing={"delimiter": ", "}, reading={"delim": ", "}),
    "jsonl": Layout("flat.jsonl", writing={"format": "json"}),
    "jsonl-nested": Layout(
        "nested.jsonl",
        _NESTED,
        {"format": "json"},
        declared={name: {"type": "string"} for name in ("address", "lines")},
    ),
    "json-array": Layout("array.json", writing={"format": "json", "array": True}),
    "parquet": Layout("plain.parquet"),
}
_MIXED = """* REPLACE (md5(id::TEXT)::UUID::TEXT AS id), id % 2 = 0 AS is_gift, id / 997 AS score,
    ['Müller, Jörg', 'O''Neil', 'Acme "Best" Ltd', '李 明', 'Smith'][1 + id % 5] || ' ' || id % 9999 AS customer,
    CASE WHEN id % 10 = 0 THEN 'leave at the door, ring twice' END AS note"""
_MIXED_COLUMNS = COLUMNS | {"id": "string", "is_gift": "bool", "score": "float", "customer": "string", "note": "string"}
MIXED = {
    "mixed-csv": Layout("mixed.csv", _MIXED, reading={"quote": '"', "escape": '"'}, base=_MIXED_COLUMNS),
    "mixed-jsonl": Layout("mixed.jsonl", _MIXED, {"format": "json"}, base=_MIXED_COLUMNS),
}
"""A UUID for a key, floats, booleans, nulls, and text with commas, quotes and letters past ASCII."""
MOSTLY_BAD = Layout(
    "bad.csv",
    "* REPLACE (CASE WHEN units >= 5 THEN 'x' || id ELSE amount::TEXT END AS amount)",
    # In parallel, DuckDB loses good rows while it stores so many rejects.
    reading={"store_rejects": True, "parallel": False},
)
TEXT_KEYS = Layout("keys.csv", "'K' || id AS id, units", base={"id": "string", "units": "int"})
_WIDE = {f"{name}_{number}": name for number, name in enumerate(list(COLUMNS) * 715) if number < 5000}
WIDE = Layout(
    "wide.csv",
    ", ".join(f"{name} AS {copy}" for copy, name in _WIDE.items()),
    base={copy: COLUMNS[name] for copy, name in _WIDE.items()},
)


def manifest(rows: int) -> Path:
    def write(target: Path) -> None:
        [(total,)] = query(f"SELECT sum(amount) FROM ({rows_sql(rows)})")
        target.write_text(json.dumps({"rows": rows, "sum_amount": str(total)}))

    return cached(f"matrix-{rows}-manifest.json", write)


def workbook(rows: int) -> Path:
    return cached(f"matrix-{rows}.xlsx", lambda path: _write_workbook(path, rows))


def _write_workbook(path: Path, rows: int) -> None:
    """openpyxl writes an empty book with the header and the two styles of dates. It would take minutes for the rows."""
    book, empty = openpyxl.Workbook(), io.BytesIO()
    book.active.append(list(COLUMNS))
    book.active.append([datetime.date.min, datetime.datetime.fromisoformat("2024-01-01")])
    book.save(empty)
    text, number = '<c r="{0}{{0}}" t="inlineStr"><is><t>{{{1}}}</t></is></c>', '<c r="{0}{{0}}"{2}><v>{{{1}}}</v></c>'
    styles = {"date": ' s="1"', "timestamp": ' s="2"'}
    cells = [
        (text if kind == "string" else number).format(chr(ord("A") + place), place + 1, styles.get(kind, ""))
        for place, kind in enumerate(COLUMNS.values())
    ]
    row = f'<row r="{{0}}">{"".join(cells)}</row>'
    serials = "served - DATE '1899-12-30' AS served, epoch(paid) / 86400 + 25569 AS paid"
    values = query(f"SELECT * REPLACE ({serials}) FROM ({rows_sql(rows)})")
    with zipfile.ZipFile(empty) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:
        for name in old.namelist():
            content = old.read(name).decode()
            if name.endswith("sheet1.xml"):
                top = content.partition('<row r="2"')[0].replace("A1:G2", f"A1:G{rows + 1}")
                body = "".join(row.format(line, *cells) for line, cells in enumerate(values, 2))
                content = top + body + content[content.index("</sheetData>") :]
            new.writestr(name, content)
