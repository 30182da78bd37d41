"""Checks on files, in the pass that reads them. DuckDB runs the very SQL that a table would get.

Row conditions and references are judged as the rows go by. Keys and measures need all the rows, so their columns are
kept in scratch files.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from secrets import token_hex

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_healthcheck.content.check import Check
from airflow_provider_healthcheck.content.declared.plan import StageChecks
from airflow_provider_healthcheck.content.declared.queries import Query
from airflow_provider_healthcheck.content.declared.references import KeyRows, fetch_reference
from airflow_provider_healthcheck.content.declared.tables import aggregate
from airflow_provider_healthcheck.content.declared.verdicts import Answer, attempt, judge, judge_quarantined
from airflow_provider_healthcheck.content.results import CHECK_FAILED, Judged
from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.formats.arrays import release_memory, rises
from airflow_provider_healthcheck.formats.columns import Field, Reading
from airflow_provider_healthcheck.formats.conversion import plain_marks
from airflow_provider_healthcheck.formats.drift import is_never_a_name
from airflow_provider_healthcheck.formats.repeats import keep_repeated_hashes
from airflow_provider_healthcheck.formats.rows import Chunk, Fault
from airflow_provider_healthcheck.formats.tally import FIRST_LINES, Tally
from airflow_provider_healthcheck.formats.typed import reject
from airflow_provider_healthcheck.formats.types import Number
from airflow_provider_healthcheck.models import suggest
from airflow_provider_healthcheck.spilling import quoted_paths
from airflow_provider_healthcheck.tables.engines import DUCKDB, CannotMeasureError, separate
from airflow_provider_healthcheck.tables.rows import Rows
from airflow_provider_healthcheck.tables.scratch import Scratch, open_scratch
from airflow_provider_healthcheck.tables.staging import stage_table, survives_staging

_BATCH_BYTES = 16 << 20
_POSITION = "healthcheck_position"
_LINE_BITS = 40
"""A row's position is its line, with the number of its file above these bits."""


def _keys_of(check: Check) -> list[str]:
    return list(map(column_key, check.column_names))


@contextmanager
def open_file_checks(plan: StageChecks, *, quarantining: bool) -> Iterator["FileChecks"]:
    with open_scratch() as scratch:
        yield FileChecks(plan, scratch, quarantining)


def judge_no_rows(plan: StageChecks) -> list[Judged]:
    """A measure such as ``count(*)`` has a value even so."""
    with open_file_checks(plan, quarantining=False) as checks:
        return checks.begin(Reading(Structure())).finish([])


class FileChecks:
    """What lasts from one pass to the next: the scratch database, with the references in it."""

    def __init__(self, plan: StageChecks, scratch: Scratch, quarantining: bool) -> None:
        self.plan, self.scratch, self.quarantining = plan, scratch, quarantining
        self.reference = cache(self._fetch)
        self.keep = cache(self._keep)

    def begin(self, reading: Reading) -> "CheckingPass":
        return CheckingPass(self, reading)

    def _fetch(self, name: str) -> KeyRows:
        return fetch_reference(next(c for c in self.plan.checks if c.name == name), self.plan, self.scratch)

    def _keep(self, query: str) -> str:
        """A reference's keys are worked out once, and not for each batch."""
        self.scratch.database.fetch(f"CREATE TABLE {(name := f'known_{token_hex(4)}')} AS {query}")
        return name


@dataclass
class _Batches:
    """The checks that are judged together, and the rows that wait for that."""

    answers: list[Answer]
    as_written: bool = False
    """Whether numbers that only text can hold stay text. A long id would lose digits as a float."""
    waiting: list[pa.Table] = field(default_factory=list)
    size: int = 0
    staged: dict[pa.Schema, list[Path]] = field(default_factory=dict)
    """The scratch files that hold the rows so far."""
    kept: dict[pa.Schema, str] = field(default_factory=dict)
    """The scratch tables that hold those with rarer types. They stay in memory for as long as they fit."""

    @property
    def live(self) -> list[Answer]:
        return [answer for answer in self.answers if not answer.blind]

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for answer in self.answers for key in _keys_of(answer.check)))


class CheckingPass:
    """A ``Consumer``."""

    def __init__(self, checks: FileChecks, reading: Reading) -> None:
        self._checks, self._reading, self._database = checks, reading, checks.scratch.database
        self._plan = checks.plan.in_utc() if reading.listed else checks.plan
        self._answers = [Answer(check) for check in self._plan.checks]
        self._groups = {
            kind: _Batches([a for a in self._answers if a.check.kind == kind], kind in ("unique", "references"))
            for kind in ("expect", "references", "unique", "measure")
        }
        self._tallies: list[Tally] = []
        self._queries: dict[tuple[str, pa.Schema], tuple[list[Answer], str]] = {}
        self._rising: dict[str, int | None] = dict.fromkeys(self._groups["unique"].keys)
        """The columns of keys that have only risen so far, as serial numbers do, each with its last value."""
        self._rows = 0
        self.own_limit_rows = 0
        """The rows that were quarantined only by checks with a ``max_bad`` of their own."""

    def take(self, tally: Tally, chunk: Chunk) -> None:
        if not self._tallies or self._tallies[-1] is not tally:
            self._tallies.append(tally)
            self._check_names(tally)
        if not chunk.rows:
            return
        self._rows += chunk.rows
        if self._checks.quarantining:
            self._quarantine(tally, chunk)
        kinds = ["unique", "measure", *(() if self._checks.quarantining else ("expect", "references"))]
        if chunk.rows and (kinds := [kind for kind in kinds if self._groups[kind].live]):
            positions = None if kinds == ["measure"] else self._positions(tally, chunk)
            for kind in kinds:
                with attempt(self._plan, (group := self._groups[kind]).answers):
                    self._hold(kind, self._columns(group, tally, chunk, None if kind == "measure" else positions))

    def finish(self, tallies: Sequence[Tally], *, view_holds: bool = False) -> list[Judged]:
        """``view_holds`` is whether the error view's own limit holds."""
        for tally in tallies:
            self._check_names(tally)
        for kind, group in self._groups.items():
            with attempt(self._plan, group.answers):
                self._flush(kind)
        release_memory()
        good = sum(tally.rows for tally in tallies)
        if (group := self._groups["measure"]).live:
            with attempt(self._plan, group.answers):
                aggregate(self._plan, self._all_rows(group), group.live, group.keys)
        for answer in (group := self._groups["unique"]).live:
            with attempt(self._plan, [answer]):
                self._find_repeats(self._all_rows(group), answer)
        for table in (table for group in self._groups.values() for table in group.kept.values()):
            self._database.fetch(f"DROP TABLE {table}")
        for path in (path for group in self._groups.values() for paths in group.staged.values() for path in paths):
            path.unlink()
        judged = []
        for answer in self._answers:
            if self._checks.quarantining and answer.check.can_quarantine:
                judged.append(judge_quarantined(answer, self._rows, good=good, view_holds=view_holds))
            else:
                judged.append(judge(answer, good if answer.check.kind in ("unique", "measure") else self._rows))
        return judged

    def require_checked(self) -> None:
        """In place of ``finish``, for a caller that wants only the rows sorted."""
        for answer in self._answers:
            if answer.blind:
                raise CannotMeasureError(f"The check {answer.check.name} could not be made. {answer.blind.advice}")

    def _check_names(self, tally: Tally) -> None:
        """A record may leave a key out, so JSON lacks a column only if none of the delivery has it."""
        for answer in self._answers if tally.names() or tally.fields else ():
            with attempt(self._plan, [answer]):
                for name in answer.check.column_names:
                    known = self._reading.expected.get(column_key(name))
                    if not (tally.field(name) or (known and (tally.is_json or known.rules.optional))):
                        names = [column.name for column in tally.fields if tally.may_quote(column.name)]
                        hint = suggest(name, [name for name in names if not is_never_a_name(name)]) if names else ""
                        raise CannotMeasureError(f"{tally.name} has no column {name!r}. {hint}".strip())

    def _positions(self, tally: Tally, chunk: Chunk) -> pa.Array:
        """Asking a chunk for its lines is slow, and mostly they follow one another."""
        base, rows = ((len(self._tallies) - 1) << _LINE_BITS) + chunk.lines_before, chunk.rows
        if tally.format in ("csv", "fixed", "jsonl") and chunk.lines == rows + len(chunk.bad):
            every = pa.arange(base + 1, base + chunk.lines + 1)
            bad = pa.array([base + row.line for row in chunk.bad], pa.int64())
            if len(good := every.filter(pc.invert(pc.is_in(every, bad))) if chunk.bad else every) == rows:
                return good
        assert chunk.origins
        first, *_, last = [line for line, _ in chunk.origins(sorted({0, rows - 1}))] * 2
        if last - first == rows - 1:
            return pa.arange(base + first, base + last + 1)
        return pa.array([base + line for line, _ in chunk.origins(range(rows))], pa.int64())

    def _columns(self, group: _Batches, tally: Tally, chunk: Chunk, positions: pa.Array | None) -> pa.Table:
        """Named by their place, since DuckDB has rules of its own for names."""
        columns = {_POSITION: pa.nulls(chunk.rows, pa.int8()) if positions is None else positions}
        for place, key in enumerate(group.keys):
            if (column := tally.field(key)) and chunk.table is not None and column.output in chunk.table.column_names:
                values = _plain(chunk.table[column.output], column, group.as_written)
                if column.output in chunk.widened:  # Otherwise a 0.1 of 32 bits would be more than 0.1.
                    values = values.cast(pa.float32()).cast(pa.string()).cast(pa.float64())
                columns |= {} if pa.types.is_null(values.type) else {f"c{place}": values}
        return pa.table(columns)

    def _hold(self, kind: str, table: pa.Table) -> None:
        group = self._groups[kind]
        if group.waiting and (group.size > _BATCH_BYTES or table.schema != group.waiting[0].schema):
            self._flush(kind)
        group.waiting.append(table)
        group.size += table.get_total_buffer_size()

    def _flush(self, kind: str) -> None:
        group = self._groups[kind]
        if not group.waiting:
            return
        table, group.waiting, group.size = pa.concat_tables(group.waiting), [], 0
        if kind == "unique":
            self._follow_rising(table, group.keys)
        if kind in ("expect", "references"):
            for answer, positions in self._bad_rows(kind, table):
                self._note(answer, len(positions), positions.sort()[:FIRST_LINES].to_pylist())
        elif survives_staging(table.schema):
            path = self._checks.scratch.folder / f"kept_{token_hex(8)}.parquet"
            group.staged.setdefault(table.schema, []).append(stage_table(path, table))
        elif name := group.kept.get(table.schema):
            self._database.connection.from_arrow(table).insert_into(name)
        else:
            self._database.connection.from_arrow(table).create(name := f"kept_{token_hex(4)}")
            group.kept[table.schema] = name

    def _follow_rising(self, table: pa.Table, keys: Sequence[str]) -> None:
        for key, last in list(self._rising.items()):
            values = table[name].drop_null() if (name := f"c{keys.index(key)}") in table.column_names else None
            if values is None or not len(values):
                continue
            if pa.types.is_integer(values.type) and rises(values, last):
                self._rising[key] = values[-1].as_py()
            else:
                del self._rising[key]

    def _rows_of(self, name: str, group: _Batches) -> Rows:
        rows = Rows(self._database, name, label=self._tallies[0].name if self._tallies else "The delivery")
        rows.aliases = {f"c{place}": key for place, key in enumerate(group.keys)}
        return rows

    def _all_rows(self, group: _Batches) -> Rows:
        listed = map(quoted_paths, group.staged.values())
        sources = [*(f"read_parquet({paths}, hive_partitioning = false)" for paths in listed), *group.kept.values()]
        parts = " UNION ALL BY NAME ".join(f"FROM {source}" for source in sources)
        self._database.fetch(f"CREATE OR REPLACE VIEW kept AS {parts or f'SELECT 0 AS {_POSITION} WHERE false'}")
        return self._rows_of("kept", group)

    def _bad_rows(self, kind: str, table: pa.Table) -> Iterator[tuple[Answer, pa.ChunkedArray]]:
        """Each check that some of the rows fail, with their positions."""
        self._database.connection.from_arrow(table).create_view("batch")
        if (kind, table.schema) not in self._queries:
            self._queries[kind, table.schema] = self._plan_query(self._groups[kind])
        answers, sql = self._queries[kind, table.schema]
        if answers:
            statement, values = separate(sql, "?")
            positions, *flags = self._database.connection.sql(statement, params=values).to_arrow_table().columns
            for answer, is_bad, is_misfit in zip(answers, flags[::2], flags[1::2], strict=True):
                answer.misfits += pc.sum(is_misfit).as_py() or 0
                if len(bad := positions.filter(is_bad)):
                    yield answer, bad

    def _plan_query(self, group: _Batches) -> tuple[list[Answer], str]:
        query, asked = (
            Query(self._rows_of("batch", group), self._plan, group.keys),
            list[tuple[Answer, str, str | None]](),
        )
        for answer in group.live:
            with attempt(self._plan, [answer]):
                if (check := answer.check).references:
                    known = self._checks.reference(check.name)
                    asked.append((answer, query.unknown(list(check.columns), known, keep=self._checks.keep), None))
                else:
                    asked.append((answer, *query.translate(check)))
        flags = ", ".join(
            f"{bad} AS bad{n}, {misfit or 'false'} AS misfit{n}" for n, (_, bad, misfit) in enumerate(asked)
        )
        position, any_bad = query.select(_POSITION), " OR ".join(f"bad{n}" for n in range(len(asked)))
        return [each[0] for each in asked], f"FROM (SELECT {position}, {flags} FROM {query.source}) WHERE {any_bad}"

    def _quarantine(self, tally: Tally, chunk: Chunk) -> None:
        places, faults, limited = pa.arange(0, chunk.rows), [], list[pa.Array]()
        for kind in ("expect", "references"):
            with attempt(self._plan, (group := self._groups[kind]).answers):
                found = self._bad_rows(kind, self._columns(group, tally, chunk, places)) if group.live else ()
                for answer, bad in found:
                    first = bad.sort()[: FIRST_LINES - len(answer.lines)].to_pylist()
                    base = ((len(self._tallies) - 1) << _LINE_BITS) + chunk.lines_before
                    origins = chunk.origins(first) if first and chunk.origins else ()
                    self._note(answer, len(bad), [base + line for line, _ in origins])
                    if (check := answer.check).can_quarantine:
                        faults.append((Fault(CHECK_FAILED, f"fails the check {check.name}"), pc.is_in(places, bad)))
                        limited += [] if check.max_bad else bad.chunks
        before = chunk.rows
        reject(chunk, faults)
        self.own_limit_rows += before - chunk.rows - len(pa.chunked_array(limited, pa.int64()).unique())

    def _find_repeats(self, rows: Rows, answer: Answer) -> None:
        """Hashes are quick to look through, and leave few rows to be compared in full."""
        if self._rising.keys() & _keys_of(answer.check):
            return
        key = Query(rows, self._plan, _keys_of(answer.check)).key(answer.check.unique)
        listed, whole = ", ".join(key), " AND ".join(f"{part} IS NOT NULL" for part in key)
        keyed = f"FROM {DUCKDB.table(*rows.name)} WHERE {whole}"
        statement, values = separate(f"SELECT HASH({listed}) {keyed}", "?")
        hashes = (connection := self._database.connection).sql(statement, params=values or None)
        if keep_repeated_hashes(connection, hashes, "shared", self._checks.scratch.folder):
            later = f"ROW_NUMBER() OVER (PARTITION BY {listed} ORDER BY {_POSITION}) > 1"
            repeats = f"SELECT {_POSITION} {keyed} AND HASH({listed}) IN (FROM shared) QUALIFY {later}"
            bad, first = self._database.fetch(f"SELECT COUNT(*), MIN({_POSITION}, {FIRST_LINES}) FROM ({repeats})")[0]
            self._note(answer, bad, first or [])

    def _note(self, answer: Answer, bad: int, positions: Sequence[int]) -> None:
        """The lines are those of the first file that has any."""
        answer.bad += bad
        for number, place in (divmod(position, 1 << _LINE_BITS) for position in positions):
            tally, line = self._tallies[number].locate(place)
            answer.file = answer.file or tally.file.url
            if answer.file == tally.file.url and len(answer.lines) < FIRST_LINES:
                answer.lines.append(line)
                answer.unit, answer.file_name = tally.unit, tally.name


def _plain(values: pa.ChunkedArray, column: Field, as_written: bool) -> pa.ChunkedArray:
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if pa.types.is_timestamp(values.type):
        return values.cast(pa.timestamp(values.type.unit))  # What is stored is the time in UTC.
    if pa.types.is_string(values.type) and isinstance(column.spelling, Number):
        values = plain_marks(values, column.spelling)
        return values if as_written else values.cast(pa.float64())
    return values
