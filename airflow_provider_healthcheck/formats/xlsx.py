"""One worksheet of an xlsx workbook, read by the same rules as delimited text."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime, time
from functools import partial, reduce
from itertools import chain, islice
from operator import itemgetter
from typing import IO, Any
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

import pyarrow as pa
import pyarrow.compute as pc
import re2

from airflow_provider_healthcheck.formats.amounts import Amount
from airflow_provider_healthcheck.formats.arrays import only, trimmed, true_at
from airflow_provider_healthcheck.formats.blocks import holds
from airflow_provider_healthcheck.formats.columns import SAMPLE_ROWS, Reading, Typed
from airflow_provider_healthcheck.formats.delimited.dialect import is_blank
from airflow_provider_healthcheck.formats.header import TOP_ROWS, TopRow, check_header, find_header, unnamed_column
from airflow_provider_healthcheck.formats.json.records import cells_of_json
from airflow_provider_healthcheck.formats.layout import TableLayout
from airflow_provider_healthcheck.formats.rows import (
    LARGEST_WORKBOOK,
    MOST_SHEET_CELLS,
    Chunk,
    Contents,
    RowOrigin,
    UnreadableError,
    cell_text,
    empty_file,
)
from airflow_provider_healthcheck.formats.sample import pick_cells
from airflow_provider_healthcheck.formats.sheets import Sheet, open_sheets
from airflow_provider_healthcheck.formats.stored import as_text
from airflow_provider_healthcheck.formats.streams import Plain
from airflow_provider_healthcheck.formats.suspects import check_rows
from airflow_provider_healthcheck.formats.totals import Stretch
from airflow_provider_healthcheck.formats.typed import Batch, check_cells
from airflow_provider_healthcheck.stores.patterns import name_of
from airflow_provider_healthcheck.text import quote_name

_BATCH_CELLS = 1 << 17
_DIGITS_SHOWN = 15
_NOISE = 1e-9
SheetRow = tuple[int, Sequence[Any]]
_BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_STALE = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})([0-9]{1,7})"[^>]*+(?<!/)>')
_LONGEST_FORMULA = 16 << 10
_NS = r"(?:\w+:)?"
"""Some libraries give every tag a prefix."""
_FORMULA = rf"<{_NS}f(?: [^<>]*)?(?:/>|>[^<]*</{_NS}f>)"
# A formula's cell that is marked as text may rightly be empty.
_UNCALCULATED = re2.compile(
    rf'<{_NS}c(?: (?:[^t<> ]\w*="[^"]*"|t="n"))*>{_FORMULA}(?:<{_NS}v(?: ?/>|></{_NS}v>))?</{_NS}c>'.encode()
)
_ZERO_RESULT = re2.compile(f"{_FORMULA}<{_NS}v>0<".encode())
_OTHER_RESULT = re2.compile(f"{_FORMULA}<{_NS}v>(?:[^0]|0[^<])".encode())


def open_workbook(plain: Plain, reading: Reading) -> Contents:
    stream = plain.seekable()
    with plain.tap.decoding("workbook"):
        _check_parts(stream, reading.structure.sheet)
        sheet = _pick_sheet(stream, reading)
    footer, held, above = deque[TopRow](), reading.structure.lines_below, reading.structure.skip_header

    def below(line: int) -> Iterator[SheetRow]:
        return islice(_values(sheet), line, None)

    record = next(_filled(below(above)), None) if reading.structure.header_record else None
    above = record.line if record else above
    if not (top := list(islice(_hold_back(_filled(below(above)), held, deque()), SAMPLE_ROWS))):
        raise empty_file()
    header = find_header(top if reading.structure.header else top[: 2 * TOP_ROWS], reading, len(top))
    check_header(header, top)

    def read_again() -> list[Stretch]:
        rows = islice(_hold_back(_filled(below(above)), held, deque()), header.rows, None)
        return [Stretch(row.cells for row in rows)]

    layout = TableLayout(header, top[header.rows :], reading, read_again)
    return Contents(
        "xlsx",
        layout.judge,
        _chunks(layout, below(top[header.rows - 1].line if header.rows else above), held, footer),
        partial(cells_of_json, layout.judge.fields),
        layout.guesses,
        trailer=lambda: footer[-1].cells if footer else [],
        header_record=record.cells if record else (),
    )


def _check_parts(stream: IO[bytes], wanted: str | None) -> None:
    with ZipFile(stream) as archive:
        if sum(part.file_size for part in archive.infolist()) > LARGEST_WORKBOOK:
            raise _too_large(f"{LARGEST_WORKBOOK >> 30} GiB unzipped")
        names = archive.namelist()
        book = archive.read(_BOOK) if _BOOK in names else b""
        unread = _parts_of_others(book, archive.read(_LINKS), wanted) if book and wanted is not None else ()
        for name in names:
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name) and name_of(name) not in unread:
                _check_sheet(partial(_pieces, archive, name), is_stale=bool(_STALE.search(book)))
            elif name.endswith("sharedStrings.xml"):
                deque(_pieces(archive, name), 0)  # Its checksum is verified at its end.


def _parts_of_others(book: bytes, links: bytes, wanted: str) -> set[str]:
    """The names of the parts that hold the other sheets."""
    others = (sheet for sheet in fromstring(book).iterfind(".//{*}sheet") if sheet.get("name") != wanted)
    ids = {value for sheet in others for key, value in sheet.items() if key.endswith("}id")}
    return {name_of(link.get("Target", "")) for link in fromstring(links) if link.get("Id") in ids}


def _pieces(archive: ZipFile, name: str) -> Iterator[bytes]:
    """Each starts with the end of the one before, so that a cell at the cut is seen whole."""
    text = b""
    with archive.open(name) as part:
        while more := part.read(1 << 20):
            yield (text := text[-_LONGEST_FORMULA:] + more)


def _check_sheet(pieces: Callable[[], Iterator[bytes]], *, is_stale: bool) -> None:
    """``is_stale`` says that the workbook asks to be calculated when it is opened."""
    outside, is_ragged, has_zeros, has_results = None, False, False, False
    for text in pieces():
        outside = outside or _outside_top(text)
        is_ragged = is_ragged or bool(outside.search(text))
        if holds(text, b"</f>") or holds(text, b":f>"):
            if _UNCALCULATED.search(text):
                raise _uncalculated()
            has_zeros = has_zeros or bool(_ZERO_RESULT.search(text))
            has_results = has_results or bool(_OTHER_RESULT.search(text))
    # A library that cannot calculate, such as XlsxWriter, stores 0 for every formula.
    if is_stale and has_zeros and not has_results:
        raise _uncalculated()
    if is_ragged:
        _check_size(pieces())


def _outside_top(text: bytes) -> Any:
    """The pattern of a cell that is further right than those at the top, or too far down for that width."""
    letters = _last_column(_FILLED_CELL.findall(text[: 1 << 18]) or [(b"A", b"1")])
    columns, rows = _after(letters.decode(), "A", "Z"), _after(str(MOST_SHEET_CELLS // _place(letters)), "0", "9")
    return re2.compile(f' r="(?:{columns}[0-9]+|[A-Z]+{rows})"(?:[^>]*[^>/])?>'.encode())


def _after(name: str, low: str, high: str) -> str:
    """The pattern of the column names or row numbers that come after this one."""
    each = f"[{low}-{high}]"
    forms = [
        f"{name[:place]}[{chr(ord(mark) + 1)}-{high}]{each}{{{len(name) - place - 1}}}"
        for place, mark in enumerate(name)
        if mark != high
    ]
    return f"(?:{'|'.join([*forms, f'{each}{{{len(name) + 1},}}'])})"


def _check_size(pieces: Iterator[bytes]) -> None:
    """The reader holds a sheet as one rectangle, so a single far-off cell could take all memory."""
    width = height = 0
    for cells in filter(None, map(_FILLED_CELL.findall, pieces)):
        width = max(width, _place(_last_column(cells)))
        height = max(height, *map(int, {row for _, row in cells}))
        if width * height > MOST_SHEET_CELLS:
            raise _too_large(f"{MOST_SHEET_CELLS:,} cells in a sheet")


def _last_column(cells: Iterable[tuple[bytes, bytes]]) -> bytes:
    return max({letters for letters, _ in cells}, key=_place)


def _place(letters: bytes) -> int:
    return int(sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters))))


def _uncalculated() -> UnreadableError:
    return UnreadableError("It has formulas with no stored result. Open and save it in a spreadsheet program.")


def _too_large(limit: str) -> UnreadableError:
    return UnreadableError(f"The workbook is past the limit of {limit}. Have it sent as CSV or Parquet.")


def _pick_sheet(stream: IO[bytes], reading: Reading) -> Sheet:
    # With no header, only its place tells a column.
    names, load = open_sheets(stream, 0 if reading.structure.header else len(reading.listed))
    if (wanted := reading.structure.sheet) is not None:
        if wanted not in names:
            raise UnreadableError(f"It has no sheet {quote_name(wanted)}. Set sheet to a name on one of its tabs.")
        return load(wanted)
    first, filled = None, []
    for place, sheet in enumerate(map(load, names), 1):
        if next(_read_rows(sheet), None):
            first = first or sheet
            filled.append(str(place))
    if len(filled) > 1:
        # A workbook may have a sheet for each customer, under that name.
        places = ", ".join(filled[:20])
        raise UnreadableError(
            f"Several sheets hold data, counting hidden ones (tabs {places}). Set sheet to the name of the one to read."
        )
    if first is None:
        raise empty_file()
    return first


def _values(sheet: Sheet) -> Iterator[SheetRow]:
    return enumerate(sheet(), 1)


def _scales(layout: TableLayout) -> dict[int, int]:
    return {
        place: column.spelling.scale
        for place, column in zip(layout.places, layout.judge.fields, strict=True)
        if isinstance(column.spelling, Amount) and column.spelling.scale is not None
    }


def _rounded(values: Sequence[Any], scale: int | None) -> Sequence[Any]:
    """A formula's result may miss a value of its column's declared scale by a hair."""
    if scale is None:
        return values

    def nearest(value: float) -> float:
        return near if abs((near := round(value, scale)) - value) <= _NOISE else value

    # Most have no more places than that, which is quicker to see than to round.
    unit = 10.0**scale
    return [
        value
        if type(value) is not float or value.is_integer() or (scale < 10 and (value * unit + 0.5) // 1 / unit == value)
        else nearest(value)
        for value in values
    ]


def _shown(layout: TableLayout, rows: Iterable[SheetRow]) -> Iterator[TopRow]:
    scales = _scales(layout)
    return _filled(
        (line, [_rounded([value], scales.get(place))[0] for place, value in enumerate(values)]) for line, values in rows
    )


def _read_rows(sheet: Sheet) -> Iterator[TopRow]:
    return _filled(_values(sheet))


def _filled(rows: Iterable[SheetRow]) -> Iterator[TopRow]:
    for line, values in rows:
        if not is_blank(cells := [_cell(value) for value in values]):
            yield TopRow(line, cells)


def _cell(value: Any) -> str | None:
    if isinstance(value, float):
        # A spreadsheet shows 15 digits. Those beyond are the noise of binary arithmetic.
        return cell_text(value if value.is_integer() else float(f"{value:.{_DIGITS_SHOWN}g}"))
    if isinstance(value, str):
        return value.strip(" ") or None
    return cell_text(getattr(value, "value", value))  # An error such as #N/A has its text in ``value``.


def _hold_back(rows: Iterator[TopRow], count: int, held: deque[TopRow]) -> Iterator[TopRow]:
    for row in rows:
        held.append(row)
        if len(held) > count:
            yield held.popleft()


def _chunks(layout: TableLayout, rows: Iterator[SheetRow], held: int, footer: deque[TopRow]) -> Iterator[Chunk]:
    """The first row and the last get the exact look, since either may not be data. The others go by the column."""
    first, ending = list(islice(_shown(layout, rows), 1)), list[SheetRow]()
    while more := list(islice(rows, _BATCH_CELLS // len(layout.names) + 1)):
        body, ending = ending + more, []
        while body and len(ending) <= held:
            ending[:0] = filter(lambda row: next(_filled([row]), None), [body.pop()])
        if body:
            yield _check_exactly(layout, first, first=True)
            first = []
            fits = len(body[0][1]) == len(layout.names)
            yield _check_columns(layout, body) if fits else _check_exactly(layout, list(_shown(layout, body)))
    last = list(_hold_back(chain(first, _shown(layout, ending)), held, footer))
    yield _check_exactly(layout, last, first=bool(first), last=True)
    layout.finish()


def _check_exactly(layout: TableLayout, rows: Sequence[TopRow], *, first: bool = False, last: bool = False) -> Chunk:
    chunk, good = Chunk(guesses=layout.guesses), []
    for row in rows:
        origin = _origin(layout, row)
        if layout.take(chunk, origin, row.cells, first=first and row is rows[0], last=last and row is rows[-1]):
            good.append((origin, [row.cells[place] for place in layout.places]))
    chunk.pick = partial(pick_cells, layout.judge.fields, [cells for _, cells in good])
    return check_cells(layout.judge, good, chunk) if good and layout.judge.keeps_values else chunk


def _check_columns(layout: TableLayout, rows: Sequence[SheetRow]) -> Chunk:
    stored, scales = zip(*map(itemgetter(1), rows), strict=True), _scales(layout)
    texts, typed = zip(*(_column(_rounded(each, scales.get(place))) for place, each in enumerate(stored)), strict=True)
    filled = [trimmed(cells).is_valid() for cells in texts]
    for place in (place for place, name in enumerate(layout.names) if not name and filled[place].true_count):
        raise unnamed_column(place, rows[true_at(filled[place])[0]][0])
    kept = pc.indices_nonzero(reduce(pc.or_, filled))

    def origins(places: Sequence[int]) -> Iterator[RowOrigin]:
        return (_origin(layout, row) for row in _shown(layout, (rows[kept[place].as_py()] for place in places)))

    columns, marks = ({layout.names[p]: each[p].take(kept) for p in layout.places} for each in (texts, typed))
    name = layout.names[layout.places[0]]
    like_header = pc.match_substring(columns[name], name, ignore_case=True)
    return check_rows(layout, Batch(columns, origins, typed=marks), Chunk(guesses=layout.guesses), like_header)


def _column(values: Sequence[Any]) -> tuple[pa.Array, pa.Array]:
    """What ``_cell`` gives for each, and which of those are ``Typed``."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        texts = pc.ascii_trim(pa.array(values, pa.string()), " ")
        return only(texts, pc.not_equal(texts, "")), pa.repeat(False, len(texts))
    if kinds in ({float}, {int}, {bool}, {date}):
        texts = as_text(pa.array(values))
        long = pc.greater(pc.binary_length(texts), _DIGITS_SHOWN).fill_null(False)
        shown = pa.array([_cell(values[place]) for place in true_at(long)], pa.string())
        return pc.replace_with_mask(texts, long, shown), texts.is_valid()
    if kinds <= {date, datetime}:
        times = [datetime.combine(value, time()) if type(value) is date else value for value in values]
        texts = pc.replace_substring(pa.array(times, pa.timestamp("us")).cast(pa.string()), " 00:00:00.000000", "")
        texts = pc.replace_substring(texts, ".000000", "")
        return texts, texts.is_valid()
    cells = list(map(_cell, values))
    return pa.array(cells, pa.string()), pa.array([isinstance(cell, Typed) for cell in cells])


def _origin(layout: TableLayout, row: TopRow) -> RowOrigin:
    return RowOrigin(row.line, json.dumps(dict(zip(layout.names, row.cells, strict=False)), ensure_ascii=False))
