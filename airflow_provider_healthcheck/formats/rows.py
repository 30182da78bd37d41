"""What every format yields: runs of good and bad rows, or the reason why the whole file is refused."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.formats.amounts import implies_decimals
from airflow_provider_healthcheck.formats.columns import UNSEEN, Field, Guess, NarrowTypeError, Typed, mixed_offsets
from airflow_provider_healthcheck.formats.conventions import Signs
from airflow_provider_healthcheck.formats.types import EXACT, TEXT, Number, stored_spelling

if TYPE_CHECKING:
    import pyarrow as pa

LONGEST_RECORD = 16 << 20
MOST_COLUMNS = 10_000
DEEPEST_NESTING = 100
FREE_EXPANSION = 512 << 20
"""Up to this size, a compressed file may expand by any factor."""
GREATEST_EXPANSION = 200
LARGEST_WORKBOOK = 1 << 30
"""Of XML, once unzipped."""
MOST_SHEET_CELLS = 20_000_000
RESCUED = "_rescued"
READ_AS_JSON = ("json", "jsonl", "xml")
"""The formats in which each record names its own columns."""
Cells = Sequence[str | None]


class UnreadableError(Exception):
    """No row of the file can be trusted. The problem is a sentence that quotes none of its values."""

    def __init__(self, problem: str, *, line: int | None = None, code: str = "FILE_FORMAT") -> None:
        super().__init__(problem)
        self.problem = problem
        self.line = line
        self.code = code

    def __str__(self) -> str:
        return f"Line {self.line:,}: {self.problem}" if self.line else self.problem


def empty_file() -> UnreadableError:
    return UnreadableError(
        "The file is empty. Ask the sender to export it again. For empty parts beside full ones, set allow_empty.",
        code="NON_EMPTY_FILE",
    )


def record_too_long(line: int | None = None) -> UnreadableError:
    return UnreadableError(
        f"A record is longer than the limit of {LONGEST_RECORD >> 20} MiB. Look for a quote or bracket that is never "
        "closed, or for missing line ends.",
        line=line,
    )


def check_column_count(count: int) -> None:
    if count > MOST_COLUMNS:
        raise UnreadableError(f"It has more columns than the limit of {MOST_COLUMNS:,}. Look for missing line ends.")


def too_deep() -> UnreadableError:
    return UnreadableError(f"A value is nested deeper than the limit of {DEEPEST_NESTING} levels.")


class Fault(NamedTuple):
    """What is wrong with a row, in words that hold none of its values."""

    code: str
    reason: str
    column: str | None = None

    @property
    def control(self) -> Control:
        if self.code == "CHECK_FAILED":
            return Control.CONTENT
        return Control.STRUCTURE if self.column is None else Control.SCHEMA


class RowOrigin(NamedTuple):
    line: int
    raw: str


Origins = Callable[[Sequence[int]], Iterable[tuple[int, str]]]
"""Gives the line and the raw text of the rows at some places, which ascend."""


class BadRow(NamedTuple):
    line: int
    raw: str
    faults: tuple[Fault, ...]


class Picked(NamedTuple):
    """Some rows, in whatever form is cheapest to keep, and what turns a list of them into columns of text."""

    rows: Sequence[Any]
    read: Callable[[list[Any]], Mapping[str, Cells]]


Pick = Callable[[Sequence[int], int], Picked]
"""Gives the sample the good rows at, or near, some places. It is also told how many there are."""


class Untyped(NamedTuple):
    """Proven rows, one to a line, whose values have not been read."""

    text: bytes
    plan: object
    """Under equal plans, equal lines are equal rows."""
    scan: Callable[[bytes], "Chunk"]
    """Types any of the lines that its file has left so."""


class TypeEveryLineError(Exception):
    """An untyped line has turned out to need another reading of its whole file."""


@dataclass
class Chunk:
    """Lines are counted from ``lines_before``, which is known only once the chunks before it have been read."""

    rows: int = 0
    bad: list[BadRow] = field(default_factory=list)
    rescued: list[tuple[int, Fault]] = field(default_factory=list)
    guesses: dict[str, Guess] = field(default_factory=dict)
    """For an undeclared column, its values so far. For a declared one, those that did not fit."""
    misfits: dict[str, list[str]] = field(default_factory=dict)
    """By column, some of the texts that did not fit."""
    signs: dict[str, Signs] = field(default_factory=dict)
    """By column, how many of a few of its dates show the order that those at the top did."""
    lines_before: int = 0
    lines: int = 0
    tail: bytes = b""
    """The start of a record that goes on in the next block."""
    table: "pa.Table | None" = None
    """The good rows, typed, if any values are wanted."""
    untyped: Untyped | None = None
    """With ``Reading.leaves_lines``, the good rows that are not in ``table``."""
    widened: set[str] = field(default_factory=set)
    """The columns of ``table`` that the file stores as floats of 32 bits."""
    origins: Origins | None = None
    """Finds rows of ``table`` in the file."""
    pick: Pick | None = None

    @property
    def has_misfits(self) -> bool:
        return any(fault.code == "TYPE_MISMATCH" for row in self.bad for fault in row.faults)


def misfit(column: Field) -> Fault:
    return Fault("TYPE_MISMATCH", f"not a valid {column.type}", column.name)


def missing_value(name: str) -> Fault:
    return Fault("REQUIRED", "empty, though required", name)


@dataclass(frozen=True)
class Judge:
    """A file's columns, and the exact look at one row. It spares a check that needs no values from loading Arrow."""

    fields: Sequence[Field]
    rescue: bool
    infers: bool = True
    """False if the file states its types."""

    @cached_property
    def keeps_values(self) -> bool:
        return any(column.wanted for column in self.fields)

    @cached_property
    def can_be_proven(self) -> bool:
        """A pattern cannot leave out a word for null that would also do as a required value."""
        return not any(
            (column.spelling or TEXT).fits(word) for column in self.fields if column.required for word in column.nulls
        )

    def rescues(self, column: Field) -> bool:
        return self.rescue and not column.required

    def judge(self, chunk: Chunk, origin: RowOrigin, cells: Cells, suspicion: Fault | None = None) -> bool:
        """Count the row in the chunk as good or bad, and say whether it is good."""
        faults = list[Fault]()
        for column, text in zip(self.fields, map(Field.filled, self.fields, cells), strict=True):
            try:
                read_cell(column, text)
            except ValueError:
                observe(chunk, column.name, text)
                chunk.misfits.setdefault(column.name, []).append(str(text))
                faults += [] if self.rescues(column) else [misfit(column)]
            if column.required and not (text and text.strip()):
                faults.append(missing_value(column.name))
            if column.spelling is None and suspicion is None and text:
                observe(chunk, column.name, text)
        if faults or suspicion:
            chunk.bad.append(BadRow(*origin, tuple(filter(None, [*faults, suspicion]))))
            return False
        chunk.rows += 1
        return True


def observe(chunk: Chunk, name: str, text: str | None) -> None:
    chunk.guesses[name] = chunk.guesses.get(name, UNSEEN).admit(text or "")


def merge_guesses(known: dict[str, Guess], more: Mapping[str, Guess]) -> None:
    for name, guess in more.items():
        known[name] = known.get(name, UNSEEN).join(guess)


def read_cell(column: Field, text: str | None) -> object:
    try:
        return _read_cell(column, column.filled(text))
    except ValueError:
        # A mended row can hold a number that the type chosen for its file's numbers has no room for.
        if isinstance(column.spelling, Number) and column.spelling.type != column.type:
            _read_cell(replace(column, spelling=replace(column.spelling, type=column.type)), text)
            raise NarrowTypeError(column.name, "string") from None
        raise


def _read_cell(column: Field, text: str | None) -> object:
    if text is None or (spelling := column.spelling) is None or spelling is TEXT:
        return text
    if isinstance(text, Typed) and not implies_decimals(spelling):
        value = stored_spelling(spelling.type, getattr(spelling, "timezone", None)).parse(text)
        text = text.replace(".", spelling.point) if isinstance(spelling, Number) else text
    elif text := text.strip():
        value = spelling.parse(text)
    else:
        return None
    if isinstance(value, datetime):
        if column.zoned == (value.tzinfo is None):
            raise mixed_offsets(column.name)
        return value
    return text if column.stored_as == "string" else value


class Paging(NamedTuple):
    """What an envelope says of the whole of which it is a page."""

    total: int = 0
    has_more: bool = False


class Loaded(NamedTuple):
    rows: Any
    """As they are stored, in the form that the format's ``type_all`` takes."""
    size: int


@dataclass
class SmallFile:
    """A file that is one chunk, and that may be closed before its rows are typed."""

    load: Callable[[], Loaded]
    plan: object
    """Under equal plans, the rows of several files may be joined."""
    type_all: Callable[[list[Any]], Chunk]
    rows: int
    lines: int
    """How far it moves the line numbers of a file that is joined on after it."""
    pick: Pick | None = None
    """For text, whose rows are picked by their share of the bytes. In joined files that would favour long rows."""

    @cached_property
    def loaded(self) -> Loaded:
        return self.load()

    def chunks(self) -> Iterator[Chunk]:
        yield self.type_all([self.loaded.rows])


@dataclass
class Contents:
    """An opened file. Its chunks can be read once."""

    format: str
    judge: Judge
    chunks: Iterator[Chunk]
    cells_of: Callable[[str], Cells | Fault]
    """Splits the raw text of one of its rows, with a cell for each of the judge's fields."""
    guesses: dict[str, Guess] = field(default_factory=dict)
    """Grows as the chunks are read."""
    stored_types: Mapping[str, str] | None = None
    """The type of each column, if the file states them."""
    past_int: Collection[str] = ()
    """The columns of unsigned integers that may be too large for an ``int``, as hashes are."""
    trailer: Callable[[], Cells] | None = None
    """The fields of the last line, once the chunks have been read."""
    paging: Callable[[], Paging] | None = None
    """Known once the chunks have been read."""
    header_record: Cells = ()
    known_names: Collection[str] | None = None
    """In JSON, the keys that are known not to be values. It grows as the chunks are read."""
    steady_keys: frozenset[str] = frozenset()
    """In JSON, the keys that nearly all of its first records have."""
    small: SmallFile | None = None
    """Set if its rows can wait to be typed with those of the next files."""


class JsonNumber(Typed):
    """A number with the very digits that its file gave it."""


def cell_text(value: object) -> str | None:
    """Raises ``ValueError`` for bytes that are not text."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return Typed("true" if value else "false")
    if isinstance(value, float):
        return Typed(int(value) if value.is_integer() and abs(value) < 2**53 else value)
    if isinstance(value, Decimal):
        return Typed(f"{value.normalize(EXACT):f}")
    if isinstance(value, datetime) and value.timetz() == time():
        return Typed(value.date())
    if isinstance(value, int | date):
        return Typed(value)
    if isinstance(value, bytes):
        return value.decode()
    return as_json(value) if isinstance(value, Mapping | list | tuple) else str(value)


def as_json(value: object, depth: int = 1) -> str:
    if isinstance(value, Mapping | list | tuple) and depth > DEEPEST_NESTING:
        raise too_deep()
    if isinstance(value, Mapping):
        members = (f"{as_json(str(key))}: {as_json(member, depth + 1)}" for key, member in value.items())
        return f"{{{', '.join(members)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(as_json(item, depth + 1) for item in value)}]"
    if isinstance(value, JsonNumber | Decimal):
        return str(value)
    return json.dumps(value, ensure_ascii=False, default=_as_text)


def _as_text(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
