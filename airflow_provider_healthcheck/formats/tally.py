"""What a pass has counted in one file."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from airflow_provider_healthcheck.events.results import Control, Finding, FoundColumn
from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.formats.columns import EXAMPLES, UNSEEN, Field, Guess
from airflow_provider_healthcheck.formats.conventions import Convention
from airflow_provider_healthcheck.formats.rows import READ_AS_JSON, Cells, Chunk, Contents, Fault, Paging
from airflow_provider_healthcheck.formats.types import Moment, Number, standard_spelling
from airflow_provider_healthcheck.formats.wrappers import Wrapper
from airflow_provider_healthcheck.stores.base import StoredFile
from airflow_provider_healthcheck.stores.patterns import name_of
from airflow_provider_healthcheck.text import quote_name, show_invisible

FIRST_LINES = 5
_ADVICE = {
    "ROW_WIDTH": "Look for an unquoted delimiter or a file cut short. To leave out a footer, set skip_footer.",
    "date": "If the sender spells dates another way, set the column's format, as in '%d/%m/%Y'.",
    "int": "If the sender groups thousands, set the column's format, as in '1,234.56'.",
    "fraction": "An int has no decimals. If these do, give the column a decimal type, and a format for its marks.",
    "number": "If the sender uses other marks, set the column's format, as in '1.234,56'.",
}
_LONGEST_MISFIT = 64
"""A longer text is no number or date in any spelling."""


@dataclass
class Occurrences:
    fault: Fault
    count: int = 0
    lines: list[int] = field(default_factory=list)


@dataclass
class Tally:
    file: StoredFile
    format: str | None = None
    refusal: Finding | None = None
    """Why the file could not be read to its end."""
    rows: int = 0
    bad_rows: int = 0
    lines: int = 0
    """Of a delimited file, without its footer."""
    fields: Sequence[Field] = ()
    guesses: dict[str, Guess] = field(default_factory=dict)
    stored_types: dict[str, str] | None = None
    past_int: Collection[str] = ()
    faults: dict[tuple[str, str | None], Occurrences] = field(default_factory=dict)
    misfits: dict[str, dict[str, None]] = field(default_factory=dict, repr=False)
    """By column, the first distinct texts that did not fit. They are row values, so nothing may show them."""
    sums: dict[str, Decimal | None] = field(default_factory=dict)
    """Of the good rows, by column key. ``None`` marks a column that does not hold numbers."""
    bad_sums: dict[str, Decimal | None] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    trailer: Cells = ()
    paging: Paging | None = None
    header_record: Cells = ()
    known_names: Collection[str] | None = None
    steady_keys: frozenset[str] = frozenset()
    conventions: Mapping[str, Convention | None] = field(default_factory=dict)
    """The whole delivery's, by column key, once all its files have been read."""

    wrappers: Sequence[Wrapper] = ()
    """The archive and the encrypted file that it came in, outermost first."""

    @property
    def delivered(self) -> StoredFile:
        """The file in the store."""
        return self.wrappers[0].file if self.wrappers else self.file

    @property
    def has_data(self) -> bool:
        return bool(self.file.size if self.format == "opaque" else self.rows)

    @property
    def name(self) -> str:
        own = name_of(self.delivered.url)
        return show_invisible(f"{name_of(self.file.url)} in {own}" if self.wrappers else own)

    @property
    def is_json(self) -> bool:
        return self.format in READ_AS_JSON

    @property
    def unit(self) -> str:
        """What its positions count."""
        return "row" if self.format in ("parquet", "xlsx", "avro", "orc", "xml", "x12") else "line"

    @property
    def folder_columns(self) -> list[str]:
        return [column.name for column in self.fields if column.from_folder]

    def begin(self, contents: Contents) -> None:
        self.format, self.fields, self.guesses = contents.format, contents.judge.fields, contents.guesses
        self.steady_keys, self.past_int = contents.steady_keys, contents.past_int
        self.stored_types = None if contents.stored_types is None else dict(contents.stored_types)
        self.known_names, self.header_record = contents.known_names, contents.header_record

    def count(self, chunk: Chunk) -> None:
        self.rows += chunk.rows
        self.bad_rows += len(chunk.bad)
        self.lines = max(self.lines, chunk.lines_before + chunk.lines)
        for row in chunk.bad:
            for fault in row.faults:
                self._note(fault, chunk.lines_before + row.line)
        for name, texts in chunk.misfits.items():
            if len(known := self.misfits.setdefault(name, {})) < EXAMPLES:
                known |= dict.fromkeys(text for text in texts if len(text) <= _LONGEST_MISFIT)
        refused = {row.line for row in chunk.bad} if chunk.rescued else ()
        for line, fault in chunk.rescued:
            if line not in refused:
                self._note(fault._replace(code="RESCUED"), chunk.lines_before + line)

    def locate(self, line: int) -> tuple["Tally", int]:
        """The file that a line is in, and its number there. Only a run of small files has several."""
        return self, line

    def by_file(self, chunk: Chunk) -> Iterator[tuple["Tally", Chunk]]:
        """Each file's share of a chunk's table and of its bad rows."""
        yield self, chunk

    def names(self) -> list[str]:
        return list(self.guesses) if self.is_json else [column.name for column in self.fields]

    def may_quote(self, name: str) -> bool:
        return self.known_names is None or column_key(name) in self.known_names or name in self.folder_columns

    def field(self, name: str) -> Field | None:
        return next((column for column in self.fields if column_key(column.name) == column_key(name)), None)

    def finding(self, control: Control, code: str, problem: str, **where: object) -> Finding:
        message = f"{self.name}: {problem}"
        return Finding.model_validate(
            {"control": control, "code": code, "message": message, "file": self.file.url, **where}
        )

    def refuse(self, control: Control, code: str, problem: str, **where: object) -> None:
        self.refusal = self.finding(control, code, problem, **where)

    def row_findings(self) -> Iterator[Finding]:
        for (code, column), seen in self.faults.items():
            lines = ", ".join(map(str, seen.lines)) + (", ..." if seen.count > len(seen.lines) else "")
            place = f"{self.unit} {lines}" if seen.count == 1 else f"{self.unit}s {lines} ({seen.count:,} in all)"
            name = column if column and self.may_quote(column) else None
            subject = f"Column {quote_name(name)}, {place}" if name else place.capitalize()
            problem = f"{subject}: {seen.fault.reason}. {self._advice(code, column)}".strip()
            yield self.finding(seen.fault.control, code, problem, column=name, lines=seen.lines)

    def _advice(self, code: str, column: str | None) -> str:
        if code == "ROW_WIDTH" and self.faults[code, column].lines == [1] and self.rows:
            return "If the first line is not data, set header_record or skip_header."
        if code == "ROW_WIDTH" and self.format == "fixed":
            return "Look for a file cut short, and check each column's width. To leave out a footer, set skip_footer."
        if code == "RESCUED":
            return "The text is kept in _rescued."
        if code == "TYPE_MISMATCH" and (planned := self.field(str(column))):
            if planned.type == "int":
                return _ADVICE["fraction" if self.guesses.get(planned.name, UNSEEN).settled.type == "float" else "int"]
            spelling = standard_spelling(planned.type)
            code = "date" if isinstance(spelling, Moment) else "number" if isinstance(spelling, Number) else code
            return f"{_ADVICE.get(code, '')} If a word stands for null, list it in nulls."
        return _ADVICE.get(code, "")

    def _note(self, fault: Fault, line: int) -> None:
        if (seen := self.faults.get(key := (fault.code, fault.column))) is None:
            seen = self.faults[key] = Occurrences(fault)
        seen.count += 1
        if len(seen.lines) < FIRST_LINES:
            seen.lines.append(line)


def join_guesses(tallies: Sequence[Tally]) -> dict[str, tuple[str, Guess]]:
    """Each column of the delivery by key, with its first name and what all the files say of its values."""
    joined: dict[str, tuple[str, Guess]] = {}
    for tally in tallies:
        for name in tally.names():
            first, guess = joined.get(key := column_key(name), (name, UNSEEN))
            joined[key] = first, guess.join(tally.guesses.get(name, UNSEEN))
    return joined


def found_columns(tallies: Sequence[Tally], *, widen: bool) -> list[FoundColumn]:
    """With ``widen``, a column whose values no longer fit its expected type shows the type that they would."""
    stored, planned = dict[str, str](), dict[str, Field]()
    for tally in reversed(tallies):
        stored |= {column_key(name): kind for name, kind in (tally.stored_types or {}).items() if kind != "null"}
        planned |= {column_key(column.name): column for column in tally.fields if column.spelling}
    columns = []
    for key, (name, guess) in join_guesses(tallies).items():
        kind = guess.settled.type
        if key in planned:
            is_retyped = widen and guess is not UNSEEN and not _are_strays(tallies, key, kind)
            kind = _wider(planned[key].type, kind) if is_retyped else planned[key].type
        columns.append(FoundColumn(name=name, type=stored.get(key, kind), convention=tallies[0].conventions.get(key)))
    return columns


def _are_strays(tallies: Sequence[Tally], key: str, kind: str) -> bool:
    """Whether a column's misfits are bad cells: a single one, or text of no other type in under half of the rows."""
    rows = sum(tally.rows + tally.bad_rows for tally in tallies)
    misfits = sum(
        seen.count
        for tally in tallies
        for (code, name), seen in tally.faults.items()
        if code == "TYPE_MISMATCH" and column_key(name or "") == key
    )
    return misfits == 1 < rows or (kind == "string" and 0 < 2 * misfits < rows)


def _wider(expected: str, misfits: str) -> str:
    if misfits == expected or (expected, misfits) == ("timestamp", "date"):
        return expected  # They are only written another way.
    if isinstance(standard_spelling(expected), Number) and misfits in ("int", "float"):
        return "float"
    return "timestamp" if (expected, misfits) == ("date", "timestamp") else "string"
