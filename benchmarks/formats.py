"""``healthcheck check`` on each format and shape of data: ``python -m benchmarks.formats``.

Each case runs once as a whole process with its types declared, at one size and then at ten times that size, which
shows whether memory stays flat. S3 is moto's server on this machine. The first run writes the data, and takes longer.
"""

import json
import os
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import openpyxl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks import datasets
from benchmarks.datasets import COLUMNS, cached, claim_tables, claims, claims_csv, compressed, write_csv
from benchmarks.measure import HEALTHCHECK, measure
from tests.support.servers import Moto

WIDE = {f"{name}_{copy}": kind for copy in range(42) for name, kind in COLUMNS.items()}
WIDE = dict(list(WIDE.items())[:500])
NOTES = {"claim_id": "int", "note": "string"}
RULES = COLUMNS | {
    "claim_id": {"type": "int", "unique": True},
    "member_id": {"pattern": "M[0-9]{8}", "required": True},
    "amount": {"type": "decimal(12,2)", "min": 0},
}
_PARAGRAPH = ' rang about the "März" invoice, and was told: wait.\nA second call, from 東京, is expected soon. ' * 10


class Case(NamedTuple):
    rows: int
    make: Callable[[int], Path]
    columns: dict[str, object] | None = COLUMNS
    options: tuple[str, ...] = ()


def records(rows: int) -> Iterator[dict[str, object]]:
    for table in claim_tables(rows):
        yield from table.set_column(10, "amount", table["amount"].cast("string").cast("float64")).to_pylist()


def write_json_lines(path: Path, rows: int) -> None:
    with open(path, "w") as file:
        file.writelines(json.dumps(record, default=str) + "\n" for record in records(rows))


def write_json_array(path: Path, rows: int) -> None:
    path.write_text(json.dumps(list(records(rows)), default=str))


def write_workbook(path: Path, rows: int) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(list(COLUMNS))
    for record in records(rows):
        sheet.append(list(record.values()))
    book.save(path)


def write_parquet(path: Path, rows: int) -> None:
    with pq.ParquetWriter(path, claims(1).schema) as writer:
        for table in claim_tables(rows):
            writer.write_table(table)


def write_zip(path: Path, rows: int) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(claims_csv(rows), "claims.csv")


def write_wide(path: Path, rows: int) -> None:
    def part(start: int) -> pa.Table:
        columns = [column for copy in range(42) for column in claims(1000, start + copy).columns]
        return pa.table(columns[: len(WIDE)], names=list(WIDE))

    write_csv(path, map(part, range(0, rows, 1000)))


def write_notes(path: Path, rows: int) -> None:
    def part(table: pa.Table) -> pa.Table:
        return pa.table(
            [table["claim_id"], pc.binary_join_element_wise(table["member_name"], _PARAGRAPH, "")], list(NOTES)
        )

    write_csv(path, map(part, claim_tables(rows)))


def saved(suffix: str, write: Callable[..., None]) -> Callable[[int], Path]:
    return lambda rows: cached(f"{rows}-{suffix}", partial(write, rows=rows))


CASES = {
    "CSV": Case(200_000, claims_csv),
    "CSV, types inferred": Case(200_000, claims_csv, None),
    "CSV, unique, pattern, min": Case(200_000, claims_csv, RULES),
    "CSV, 500 columns": Case(5000, saved("wide.csv", write_wide), WIDE),
    "CSV, long multi-line text": Case(20_000, saved("notes.csv", write_notes), NOTES),
    "CSV, gzip": Case(200_000, lambda rows: compressed(claims_csv(rows), "gz")),
    "CSV, zstd": Case(200_000, lambda rows: compressed(claims_csv(rows), "zst")),
    "CSV, zip": Case(200_000, saved("claims.zip", write_zip)),
    "JSON Lines": Case(50_000, saved("claims.jsonl", write_json_lines)),
    "JSON array": Case(10_000, saved("claims.json", write_json_array)),
    "Parquet, footer": Case(200_000, saved("claims.parquet", write_parquet)),
    "Parquet, every page": Case(200_000, saved("claims.parquet", write_parquet), options=("--read-all",)),
    "xlsx": Case(5000, saved("claims.xlsx", write_workbook)),
}


def report(title: str, case: Case, rows: int, upload: Callable[[Path], str] = str) -> None:
    path = case.make(rows)
    schema = ["--schema", datasets.schema_file(title, case.columns)] if case.columns else []
    run = measure([HEALTHCHECK, "check", upload(path), *schema, *case.options, "--json"])
    if run.code or json.loads(run.stdout)["rows"] != rows:
        raise SystemExit(f"{title} did not pass with {rows:,} rows: {run.stdout}{run.stderr}")
    size = path.stat().st_size / 1e6
    print(f"{title:26} {rows:10,} {size:8.0f} {run.wall:7.2f} {run.cpu:7.2f} {run.megabytes:6.0f}", flush=True)


def report_on_s3(scales: tuple[int, ...]) -> None:
    with tempfile.TemporaryDirectory() as folder, Moto(Path(folder, "moto.log")) as moto:
        os.environ.update(AWS_ENDPOINT_URL=moto.url, AWS_ACCESS_KEY_ID="testing", AWS_SECRET_ACCESS_KEY="testing")
        bucket = moto.create_bucket()

        def upload(path: Path) -> str:
            moto.client().put_object(Bucket=bucket, Key=path.name, Body=path.read_bytes())
            return f"s3://{bucket}/{path.name}"

        for title, scale in product(("CSV", "Parquet, footer"), scales):
            report(f"{title}, on S3", CASES[title], CASES[title].rows * scale, upload)


def main(scales: tuple[int, ...] = (1, 10)) -> None:
    print(f"{'':26} {'rows':>10} {'file MB':>8} {'wall s':>7} {'CPU s':>7} {'MB':>6}")
    for (title, case), scale in product(CASES.items(), scales):
        report(title, case, case.rows * scale)
    report_on_s3(scales)


if __name__ == "__main__":
    main()
