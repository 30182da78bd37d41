"""Expected columns that a file lacks because its ``key=value`` folders state them."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from urllib.parse import unquote

from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.formats.columns import Field, Reading, guess_from, plan_field
from airflow_provider_healthcheck.formats.rows import (
    READ_AS_JSON,
    Cells,
    Chunk,
    Contents,
    Fault,
    Judge,
    RowOrigin,
    UnreadableError,
)
from airflow_provider_healthcheck.text import quote_name

_NO_VALUE = ("", "__HIVE_DEFAULT_PARTITION__")


def folder_values(url: str, expected: Collection[str]) -> dict[str, str | None]:
    """By column key. Of two folders with one key, the inner one counts."""
    pairs = (folder.split("=", 1) for folder in url.split("/")[:-1] if "=" in folder)
    found = {column_key(unquote(key)): None if value in _NO_VALUE else unquote(value) for key, value in pairs}
    return {key: value for key, value in found.items() if key in expected}


def lacking(contents: Contents, values: Mapping[str, str | None]) -> dict[str, str | None]:
    names = contents.guesses if contents.format in READ_AS_JSON else [c.name for c in contents.judge.fields]
    return {key: value for key, value in values.items() if key not in map(column_key, names)}


def own_columns(reading: Reading, values: Collection[str]) -> Reading:
    """If a folder's column is wanted, so must some other be, or there would be no rows to add it to."""
    if (keys := tuple(values)) not in reading.narrower:
        own = replace(reading.without(values), leaves_lines=False)
        if own.wanted is not None and any(map(reading.wants, values)):
            own = replace(own, wanted={*own.wanted, own.listed[0]} if own.listed else None)
        reading.narrower[keys] = own
    return reading.narrower[keys]


def with_folder_columns(contents: Contents, values: Mapping[str, str | None], reading: Reading) -> Contents:
    cells = list(values.values())
    added = [
        replace(plan_field(reading.expected[key].name, [value] if value else [], reading), from_folder=True)
        for key, value in values.items()
    ]
    judge = Judge(added, rescue=False)
    if not judge.judge(trial := Chunk(), RowOrigin(0, ""), cells):
        fault = trial.bad[0].faults[0]
        raise UnreadableError(
            f"Its folder's value for {quote_name(str(fault.column))} is {fault.reason}. Ask the sender."
        )
    for column, cell in zip(added, cells, strict=True):
        contents.guesses[column.name] = guess_from([] if column.spelling else [cell or ""])

    def cells_of(raw: str) -> Cells | Fault:
        own = contents.cells_of(raw)
        return own if isinstance(own, Fault) else [*own, *cells]

    whole = replace(contents.judge, fields=[*contents.judge.fields, *added])

    def widened(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        return _widened(chunks, added, cells) if judge.keeps_values else iter(chunks)

    if own := contents.small:
        small = replace(own, plan=(own.plan, cells), type_all=lambda files: next(widened([own.type_all(files)])))
        return replace(contents, judge=whole, chunks=small.chunks(), cells_of=cells_of, small=small)
    return replace(contents, judge=whole, chunks=widened(contents.chunks), cells_of=cells_of)


def _widened(chunks: Iterable[Chunk], added: list[Field], cells: Cells) -> Iterator[Chunk]:
    import pyarrow as pa

    from airflow_provider_healthcheck.formats.typed import check_cells

    row = check_cells(Judge(added, rescue=False), [(RowOrigin(0, ""), cells)], Chunk()).table
    assert row is not None  # Some are wanted.
    for chunk in chunks:
        for name in row.column_names:
            if chunk.table is not None:
                chunk.table = chunk.table.append_column(name, pa.repeat(row[name][0], len(chunk.table)))
        yield chunk
