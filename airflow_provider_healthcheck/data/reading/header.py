"""Finding the row of column names at the top of a table, under any titles, without ever guessing."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from airflow_provider_healthcheck.core.declarations.schema import column_key
from airflow_provider_healthcheck.core.drift import quote_name
from airflow_provider_healthcheck.data.reading.chunks import Cells
from airflow_provider_healthcheck.data.reading.fields import Reading
from airflow_provider_healthcheck.data.reading.inference import STRING, UNSEEN, guess_from
from airflow_provider_healthcheck.data.reading.refusals import UnreadableError, check_column_count

TOP_ROWS = 30
"""The header must be among this many rows."""


class TopRow(NamedTuple):
    line: int
    cells: Cells
    lines: int = 1


class Header(NamedTuple):
    rows: int
    """How many of the rows that are not blank it takes up, with the titles above it."""
    names: Sequence[str]
    """One for each field of a row. Those of empty columns at the edges are empty."""
    known: int = 0
    """How many of the names were expected, if that is how it was found."""


def find_header(top: Sequence[TopRow], reading: Reading) -> Header:
    """The likeliest header among the first rows that are not blank. ``check_header`` says whether it will do."""
    if not reading.structure.header:
        width = Counter(len(row.cells) for row in top).most_common(1)[0][0]
        named = [reading.expected[key].name for key in reading.listed]
        return Header(0, named or [f"column_{place}" for place in range(1, width + 1)])
    for index, row in enumerate(top[:TOP_ROWS] if reading.listed else ()):
        known = len(set(map(column_key, _names(row))) & set(reading.listed))
        if 2 * known > len(reading.listed):
            return Header(index + 1, _names(row), known)
    index = _count_titles(top)
    return Header(index + 1, _names(top[index]))


def check_header(header: Header, top: Sequence[TopRow]) -> None:
    check_column_count(len(header.names))
    if not header.rows:
        return
    line, filled = top[header.rows - 1].line, _filled(header.names)
    for row in top[: header.rows - 1]:
        if len(_filled(row.cells)) < max(2, len(filled)) or _is_caption(row):
            continue
        if header.known and any(map(is_value, row.cells)):
            raise UnreadableError(f"Data stands above the header on line {line}. Ask the sender.", line=row.line)
        if (
            not header.known
            and len(row.cells) == len(header.names)
            and not _is_typed(top[header.rows :], len(row.cells))
        ):
            raise UnreadableError("This could be a comment or the header. Declare the columns.", line=row.line)
    if not header.known and any(map(is_value, header.names)):
        raise UnreadableError(
            "A column name is a number or a date, so this may not be a header. Declare the columns, or set "
            "header=False (--no-header).",
            line=line,
        )
    if gaps := sorted(set(range(filled[0], filled[-1])) - set(filled)):
        raise unnamed_column(gaps[0], line)
    check_names_differ([name for name in header.names if name], line)


def check_names_differ(names: Collection[str], line: int | None = None) -> None:
    seen = set()
    for name in names:
        if (key := column_key(name)) in seen:
            raise UnreadableError(
                f"The column name {quote_name(name)} is a duplicate. Ask the sender to give each its own.", line=line
            )
        seen.add(key)


def unnamed_column(place: int, line: int) -> UnreadableError:
    return UnreadableError(f"Column {place + 1} has no name in the header. Ask the sender to name it.", line=line)


def is_value(cell: str | None) -> bool:
    """Whether a cell holds a number or a date, as no name would."""
    guess = UNSEEN.admit(cell or "")
    return (guess not in (UNSEEN, STRING) and guess.settled.type != "bool") or (cell or "").isdecimal()


def holds_values(rows: Iterable[Cells], place: int) -> bool:
    """Whether a column has a type other than text."""
    return guess_from(row[place] or "" for row in rows) not in (UNSEEN, STRING)


def _is_typed(rows: Sequence[TopRow], width: int) -> bool:
    alike = [row.cells for row in rows if len(row.cells) == width]
    return any(holds_values(alike, place) for place in range(width))


def _names(row: TopRow) -> list[str]:
    return [(cell or "").strip() for cell in row.cells]


def _filled(cells: Cells) -> list[int]:
    return [place for place, cell in enumerate(cells) if cell and cell.strip()]


def _count_titles(top: Sequence[TopRow]) -> int:
    """How many rows to skip: none, unless the first row that names every column is plainly a table's top."""
    for index, row in enumerate(top[:TOP_ROWS]):
        below = top[index + 1 :]
        if not (_is_comment(top, index) or _is_caption(row)) and _spans(row, below):
            return index if index and _are_titles(top[:index], row, below) else 0
    return 0


def _is_comment(top: Sequence[TopRow], index: int) -> bool:
    """A line such as "# Source: shop, web" may have just as many commas as the header under it."""
    follows = top[index + 1 : index + 2]
    return _names(top[index])[0].startswith("# ") and any(not any(map(is_value, row.cells)) for row in follows)


def _is_caption(row: TopRow) -> bool:
    """A label and its value, as in "Report:,Sales". Over a table of two columns it is as wide as the header."""
    return [name.endswith(":") for name in _names(row) if name] == [True, False]


def _spans(row: TopRow, below: Sequence[TopRow]) -> bool:
    """Whether the row has the usual width, and a cell over every column that has values."""
    alike = [other for other in below if len(other.cells) == len(row.cells)]
    used = {place for other in alike for place in _filled(other.cells)}
    return 2 * len(alike) >= len(below) and used <= set(_filled(row.cells))


def _are_titles(above: Sequence[TopRow], header: TopRow, below: Sequence[TopRow]) -> bool:
    width = len(_filled(header.cells))
    if not below or any(map(is_value, header.cells)):
        return False
    if all(_names(row)[0].startswith("#") for row in above):
        return True
    if any(len(_filled(row.cells)) >= width and not _is_caption(row) for row in above):
        return False
    typed_below = _is_typed(below, len(header.cells))
    lone = all(len(_filled(row.cells)) == 1 or _is_caption(row) for row in above)
    set_apart = above[-1].line + above[-1].lines < header.line
    padded = all(len(row.cells) == len(header.cells) for row in above)
    unsplit = not any(mark in name for row in above for name in _names(row) for mark in ",;\t|")
    return typed_below or (lone and (set_apart or (width > 2 and (padded or unsplit))))
