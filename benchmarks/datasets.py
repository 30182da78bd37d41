"""Seeded data for the benchmarks, written on first use and kept under ``benchmarks/.data``."""

import json
import random
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from xopen import xopen

DATA = Path(__file__).parent / ".data"
COLUMNS = {
    "claim_id": "int",
    "member_id": "string",
    "member_name": "string",
    "birth_date": "date",
    "plan_code": "string",
    "state": "string",
    "service_date": "date",
    "provider_npi": "int",
    "diagnosis": "string",
    "units": "int",
    "amount": "decimal(12,2)",
    "status": "string",
}
STEP = 100_000
FAULTS: dict[str, Callable[[str], str]] = {
    "short row": lambda line: line.rpartition(",")[0],
    "long row": lambda line: f"{line},more",
    "word in an integer": lambda line: "abc" + line[line.index(",") :],
    "fraction in an integer": lambda line: "1.5" + line[line.index(",") :],
}
_SURNAMES = ["Abara", "Lindqvist", "Okafor", "Petrov", "Quintero", "Tanaka", "O'Neill", "Haddad", "Kowalski", "Wu"]
_GIVEN = ["Amara", "Bruno", "Chen", "Dolores", "Emmanuel", "Farah", "Gwendolyn", "Hugo", "Isabella", "Jun"]


def cached(name: str, write: Callable[[Path], object]) -> Path:
    """``write`` makes a file or a folder at the path that it is given."""
    path = DATA / name
    if not path.exists():
        DATA.mkdir(exist_ok=True)
        draft = DATA / f"draft-{name}"
        shutil.rmtree(draft, ignore_errors=True)
        write(draft)
        draft.rename(path)
    return path


def claims(rows: int, start: int = 0) -> pa.Table:
    """Twelve columns, about 100 bytes a row as CSV. ``claim_id`` counts from ``start + 1``."""
    seeds = iter(range(start * 100 + 1, start * 100 + 100))

    def numbers(low: int, high: int) -> pa.Array:
        return pc.add(pc.floor(pc.multiply(pc.random(rows, initializer=next(seeds)), high - low)).cast("int64"), low)

    def picks(*choices: str) -> pa.Array:
        return pa.array(choices).take(numbers(0, len(choices)))

    cents = numbers(100, 500_000).cast(pa.decimal128(19, 0))
    columns = [
        pa.arange(start + 1, start + rows + 1),
        pc.binary_join_element_wise("M", numbers(10**7, 10**8).cast("string"), ""),
        picks(*(f"{surname}, {given}" for surname in _SURNAMES for given in _GIVEN)),
        numbers(-10_000, 18_000).cast("int32").cast("date32"),
        picks("GOLD-1", "GOLD-2", "BASE-1", "BASE-2", "PLUS-9"),
        picks("AZ", "CO", "MA", "MN", "NV", "OR", "PA", "VT"),
        numbers(20_000, 20_700).cast("int32").cast("date32"),
        numbers(10**9, 2 * 10**9),
        picks("A09", "G43.9", "K21.0", "L70.0", "R05.1", "S93.40"),
        numbers(1, 20),
        pc.divide(cents, pa.scalar(100, pa.decimal128(3, 0))).cast(pa.decimal128(12, 2)),
        picks("OPEN", "SETTLED", "REFUSED"),
    ]
    return pa.table(columns, names=list(COLUMNS))


def claim_tables(rows: int) -> Iterator[pa.Table]:
    return (claims(min(STEP, rows - start), start) for start in range(0, rows, STEP))


def csv_lines(table: pa.Table) -> list[str]:
    """Quoted only where it must be, as most exporters do."""
    cells = []
    for column in table.columns:
        text = column.cast("string")
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        cells.append(pc.if_else(pc.match_substring_regex(text, '[,"\n]'), quoted, text))
    return list(pc.binary_join_element_wise(*cells, ",").to_pylist())


def write_csv(path: Path, tables: Iterable[pa.Table], faults: Mapping[int, str] | None = None) -> None:
    """``faults`` maps line numbers to keys of ``FAULTS``."""
    with open(path, "w") as file:
        written = 0
        for table in tables:
            lines = ([] if written else [",".join(table.column_names)]) + csv_lines(table)
            for line, fault in (faults or {}).items():
                if written < line <= written + len(lines):
                    lines[line - written - 1] = FAULTS[fault](lines[line - written - 1])
            file.write("\n".join(lines) + "\n")
            written += len(lines)


def claims_csv(rows: int) -> Path:
    return cached(f"claims-{rows}.csv", lambda path: write_csv(path, claim_tables(rows)))


def planted_faults(rows: int) -> dict[int, str]:
    """One line in a thousand."""
    lines = sorted(random.Random(rows).sample(range(2, rows + 2), rows // 1000))
    return {line: list(FAULTS)[index % 3] for index, line in enumerate(lines)}


def compressed(source: Path, suffix: str) -> Path:
    def write(path: Path) -> None:
        with open(source, "rb") as plain, xopen(path, "wb", compresslevel=1, threads=0) as packed:
            shutil.copyfileobj(plain, packed, 1 << 20)

    return cached(f"{source.name}.{suffix}", write)


def parquet_parts(name: str, tables: Callable[[], Iterable[pa.Table]]) -> str:
    def write(folder: Path) -> None:
        folder.mkdir()
        for index, table in enumerate(tables()):
            pq.write_table(table, folder / f"part-{index:03}.parquet")

    return f"{cached(name, write)}/*.parquet"


def schema_file(name: str = "claims", columns: Mapping[str, object] = COLUMNS) -> Path:
    return cached(f"{name}.schema.json", lambda path: path.write_text(json.dumps({"columns": columns})))
