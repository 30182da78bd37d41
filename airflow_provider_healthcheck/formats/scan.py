"""The one pass over a delivery's files: each is opened with the reader for what it really is, and counted."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import repeat
from typing import TYPE_CHECKING, Protocol, TypeVar

from airflow_provider_healthcheck.events.results import Control, Finding, FoundColumn
from airflow_provider_healthcheck.feeds.declarations.schema import Column, Schema, column_key
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.formats.blocks import WORKERS
from airflow_provider_healthcheck.formats.columns import (
    AMBIGUOUS,
    AmbiguousError,
    Expected,
    NarrowTypeError,
    Reading,
    expect,
)
from airflow_provider_healthcheck.formats.folders import folder_values, lacking, own_columns, with_folder_columns
from airflow_provider_healthcheck.formats.opening import empty_parts, named_format, open_contents
from airflow_provider_healthcheck.formats.rows import (
    RESCUED,
    Chunk,
    Contents,
    Judge,
    UnreadableError,
)
from airflow_provider_healthcheck.formats.sample import Sample, picking_good_rows
from airflow_provider_healthcheck.formats.settling import settle_spellings
from airflow_provider_healthcheck.formats.small_files import FileRun
from airflow_provider_healthcheck.formats.streams import Tap
from airflow_provider_healthcheck.formats.tally import Tally, found_columns, join_guesses
from airflow_provider_healthcheck.formats.types import TEXT, Spelling
from airflow_provider_healthcheck.formats.unpacking import Unpacked
from airflow_provider_healthcheck.stores.base import Store, StoredFile
from airflow_provider_healthcheck.stores.hashing import Hashes
from airflow_provider_healthcheck.stores.read_ahead import READS_AT_ONCE, SMALL_FILE

if TYPE_CHECKING:
    from airflow_provider_healthcheck.formats.column_rules import Rules
    from airflow_provider_healthcheck.formats.storage import StorageChoice
    from airflow_provider_healthcheck.formats.written import Written

T = TypeVar("T")
_TINY_FILE = 1 << 17
_MAY_BE_CODES = ("int", "float", "bool")
_UNSIGNED = "decimal(20,0)"
"""It holds any integer of 64 bits, signed or not."""


def plan_reading(
    structure: Structure, schema: Schema, baseline: Sequence[FoundColumn] | None, values: Collection[str] | None = ()
) -> Reading:
    """``values`` names the columns to read as typed values besides those with rules. ``None`` means all."""
    expected = expect(schema, baseline)
    ruled = [key for key, column in expected.items() if _has_value_rules(column.rules)]
    wanted = None if values is None else {*ruled, *map(column_key, values)}
    return Reading(structure, expected, wanted, listed=tuple(expected))


def _has_value_rules(rules: Column) -> bool:
    return rules.unique or any(rule is not None for rule in (rules.pattern, rules.allowed, rules.min, rules.max))


class _MisreadError(Exception):
    """The whole delivery shows that a pass read some file wrongly."""


class _RepeatsError(_MisreadError):
    """The pass took rows for good whose keys repeat."""


class _FailedTrialError(Exception):
    """The top of the delivery was no guide to the types that keep all its values."""


class Consumer(Protocol):
    """Works on a delivery's typed rows in the pass that reads them."""

    def take(self, tally: Tally, chunk: Chunk) -> None:
        """Gets each chunk of each file, in order. It may ``reject`` rows, which later consumers then see as bad.

        A chunk may hold several small files. What it notes of one file goes through the tally's methods.
        """


@dataclass
class _StorageTrial:
    """Types that were chosen from the top of a delivery, to spare it a pass. The one that uses them tests them."""

    choice: "StorageChoice"
    reading: Reading
    choose_from_all: Callable[[], None]

    def take(self, tally: Tally, chunk: Chunk) -> None:
        if not self.choice.is_borne_out(tally, chunk, self.reading):
            raise _FailedTrialError


@dataclass
class Scan:
    store: Store
    reading: Reading
    summed: Collection[str] = ()
    """Column keys."""
    hashes: Hashes | None = None
    """Those that ``store`` feeds, if each tally must have the digests that they require."""
    advance: Callable[[int], None] | None = None
    rules: "Rules | None" = None
    sample: Sample | None = None
    """If there is one, each pass over all the files takes it afresh."""
    _survey: Callable[[], object] | None = None
    """Put off until a pass meets a column that nothing types, as JSON may have in any record."""
    _trial: _StorageTrial | None = None

    def in_turn(self, files: Sequence[StoredFile]) -> AbstractContextManager[Iterator[StoredFile]]:
        """For a pass that reads one file after another."""
        return self.store.in_turn(files) if isinstance(self.store, Unpacked) else nullcontext(iter(files))

    @contextmanager
    def checking_rules(self) -> Iterator[None]:
        """Around one pass, which must ``confirm`` before anything is made of it."""
        ruled = [column for column in self.reading.expected.values() if _has_value_rules(column.rules)]
        if ruled and not self.rules:
            from airflow_provider_healthcheck.formats.column_rules import Rules

            self.rules = Rules(ruled, self.reading.stored_as)
        carried = None
        try:
            yield
        except _RepeatsError:
            carried = self.rules
            raise
        finally:
            if self.rules and not carried:
                self.rules.keys.close()
            self.rules = carried

    @contextmanager
    def opened(self, url: str) -> Iterator[tuple[Tap, Contents]]:
        if values := folder_values(url, self.reading.listed):
            values = self._lacking(url, values)
        with self._opened(url, own_columns(self.reading, values) if values else self.reading) as (tap, contents):
            yield tap, with_folder_columns(contents, values, self.reading) if values else contents

    @contextmanager
    def _opened(self, url: str, reading: Reading) -> Iterator[tuple[Tap, Contents]]:
        with self.store.open(url) as stream:
            tap = Tap(stream, self.advance)
            with open_contents(tap, url, reading) as contents:
                yield tap, contents

    def _lacking(self, url: str, values: dict[str, str | None]) -> dict[str, str | None]:
        """Those that the file does not have itself. Without them, its header may be all that can be found."""
        for reading in (self.reading, self.reading.without(values)):
            with suppress(UnreadableError, AmbiguousError), self._opened(url, reading) as (_, contents):
                return lacking(contents, values)
        return {}

    def read(self, tally: Tally, *consumers: Consumer) -> Iterator[Chunk]:
        """The file's checked chunks. If it turns out unreadable they stop, and the tally says why."""
        with _refusing(tally), self._begun(tally) as contents:
            yield from self.check(tally, contents, contents.chunks, *consumers)

    def read_each(self, tallies: Sequence[Tally], *consumers: Consumer) -> Iterator[tuple[Tally, Chunk]]:
        """As ``read`` for one file after another. One that is refused ends with an empty chunk.

        Small files may come as one chunk, with a tally that stands for them all.
        """
        run = FileRun()

        def checked(tally: Tally, contents: Contents) -> Iterator[tuple[Tally, Chunk]]:
            return zip(repeat(tally), self.check(tally, contents, contents.chunks, *consumers))

        def end_run() -> Iterator[tuple[Tally, Chunk]]:
            for tally, contents in run.end():
                with _refusing(tally):
                    yield from checked(tally, contents)
                if tally.refusal:
                    yield tally, Chunk()

        with self.in_turn([tally.file for tally in tallies]) as each:
            for tally, _ in zip(tallies, each, strict=True):
                with _refusing(tally), self._begun(tally) as contents:
                    if not run.goes_on_with(contents):
                        yield from end_run()
                    if contents.small:
                        run.add(tally, contents, contents.small)
                    else:
                        yield from checked(tally, contents)
                if tally.refusal:
                    yield from end_run()
                    yield tally, Chunk()
        yield from end_run()

    @contextmanager
    def _begun(self, tally: Tally) -> Iterator[Contents]:
        """The tally learns what the file's top shows, and at the end what its foot does."""
        if isinstance(self.store, Unpacked):
            tally.wrappers = self.store.wrappers.get(tally.file.url, ())
        with self.opened(tally.file.url) as (tap, contents):
            tally.begin(contents)
            if self.reading.rescue and tally.field(RESCUED):
                raise UnreadableError(f"It has a column {RESCUED} of its own. Rename it, or change on_drift.")
            yield contents
            tally.trailer = contents.trailer() if contents.trailer else ()
            tally.paging = contents.paging() if contents.paging else None
            tally.digests = self.hashes.finish(tally.file.url, tap) if self.hashes else {}

    def check(self, tally: Tally, contents: Contents, chunks: Iterable[Chunk], *more: Consumer) -> Iterator[Chunk]:
        """Hand each chunk to the rules, to ``more`` and to the sums, and count it."""
        consumers = [*filter(None, [self._trial, self.rules]), *more]
        if self.summed:
            from airflow_provider_healthcheck.formats.sums import Sums

            consumers.append(Sums(self.summed, contents.cells_of))
        for chunk in _with_a_table(chunks, contents.judge):
            for consumer in consumers:
                consumer.take(tally, chunk)
            tally.count(chunk)
            picking_good_rows(chunk, contents)
            yield chunk

    def tally(self, file: StoredFile, *consumers: Consumer) -> Tally:
        for _ in self.read(tally := Tally(file), *consumers):
            pass
        return tally

    def tally_all(self, files: Sequence[StoredFile], *consumers: Consumer) -> list[Tally]:
        self.sample = self.sample and Sample()
        empty = empty_parts(self.store, files, self.reading.structure)
        read = iter(self._tally_each([file for file in files if file.url not in empty], *consumers))
        return [self._tally_empty(file) if file.url in empty else next(read) for file in files]

    def _tally_empty(self, file: StoredFile) -> Tally:
        with self.store.open(file.url) as stream:
            return Tally(file, digests=self.hashes.finish(file.url, stream) if self.hashes else {})

    def _tally_each(self, files: Sequence[StoredFile], *consumers: Consumer) -> list[Tally]:
        # Which of two equal keys is the duplicate depends on the order.
        if self.rules or consumers or (threads := self._files_at_once(files)) < 2:
            tallies = list(map(Tally, files))
            for tally, chunk in self.read_each(tallies, *consumers):
                if self.sample:
                    self.sample.take(tally, chunk)
            return tallies
        from concurrent.futures import ThreadPoolExecutor

        def apart(file: StoredFile) -> tuple[Tally, Sample | None]:
            own = self.sample and Sample()
            for chunk in self.read(tally := Tally(file)):
                if own:
                    own.take(tally, chunk)
            return tally, own

        tallies = []
        with ThreadPoolExecutor(threads) as pool:
            for tally, own in pool.map(apart, files):
                tallies.append(tally)
                if self.sample and own:
                    self.sample.absorb(tally, own)
        return tallies

    def _files_at_once(self, files: Sequence[StoredFile]) -> int:
        """Arrow decodes Parquet without the GIL, and a short read of a remote store is mostly waiting."""
        structure, are_tiny = self.reading.structure, sum(file.size for file in files) <= _TINY_FILE * len(files)
        if are_tiny or any(named_format(file.url, structure) != "parquet" for file in files):
            return 1
        footers_only = self.reading.wanted is not None and not (self.reading.wanted or structure.read_all)
        waiting = all("://" in file.url and (footers_only or file.size < SMALL_FILE) for file in files)
        return min(len(files), READS_AT_ONCE if waiting else WORKERS)

    def until_settled(self, one_pass: Callable[[], T]) -> T:
        """Repeat a pass that stops because it has learnt how the files must be read."""
        while True:
            try:
                return one_pass()
            except _MisreadError:
                continue
            except _FailedTrialError:
                self._end_trial()
            except NarrowTypeError as error:
                if (key := column_key(error.column)) in self.reading.with_written:
                    self._end_trial()
                elif self.reading.stored_as.get(key) in (error.wider, "string"):
                    raise
                else:
                    self._store_as({key: error.wider})

    def confirm(self, tallies: list[Tally]) -> list[Tally]:
        """End a pass in ``until_settled``. It stands if one reading holds for all the files."""
        keys = (column_key(name) for tally in tallies if tally.is_json for name in tally.names())
        if self._survey and not self.reading.expected.keys() >= set(keys):
            survey, self._survey = self._survey, None
            survey()
            raise _MisreadError
        if settled := settle_spellings(tallies, self.reading, self._read_written):
            self.reading = replace(self.reading, settled=settled)
            raise _MisreadError
        self.confirm_keys()
        return tallies

    def confirm_keys(self) -> None:
        """The part of ``confirm`` that has the pass repeated if it let duplicates through."""
        if self.rules and self.rules.keys.needs_another_pass():
            raise _RepeatsError

    def settle_types(
        self, files: Sequence[StoredFile], keys: Collection[str] | None, *, as_csv: bool = False, always: bool = False
    ) -> list[Finding]:
        """Typed values need their types up front. Those that nothing states take a pass of their own to infer.

        :param as_csv: Whether the values will be written as text.
        :param always: Take that pass whatever is declared, and leave nothing for the next to bear out. It is for a
            caller that will not repeat its own pass ``until_settled``.
        :return: Why that pass refused any of the files.
        """
        footers = self.reading.structure.model_copy(update={"read_all": False})
        survey = Scan(self.store, replace(self.reading, structure=footers, wanted=()))
        if not (always or survey._has_undeclared(files[0], keys)):
            if keys is None:
                self._survey = partial(self.settle_types, files, keys, as_csv=as_csv, always=True)
            return []
        tallies = survey.until_settled(lambda: survey.confirm(survey.tally_all(files)))
        guesses, expected = join_guesses(tallies), dict(self.reading.expected)
        has_types = any(tally.stored_types for tally in tallies)
        for column in found_columns(tallies, widen=False):
            known = expected.get(key := column_key(column.name)) or Expected(column.name, None, Column())
            if known.type is None:
                spelling = None if has_types else guesses[key][1].settled
                usual = column.convention or known.usual
                expected[key] = replace(known, type=column.type, declared=False, spelling=spelling, usual=usual)
        self.reading = replace(self.reading, expected=expected, settled=survey.reading.settled)
        if refusals := [tally.refusal for tally in tallies if tally.refusal]:
            return refusals
        past_int = {column_key(name) for tally in tallies for name in tally.past_int}
        self._store_as(
            {key: _UNSIGNED for key in past_int if expected[key].type == "int" and not expected[key].declared}
        )
        undeclared = {} if has_types else {key: column for key, column in expected.items() if not column.declared}
        undeclared = {key: column for key, column in undeclared.items() if keys is None or key in keys}
        if keys is None or always:
            has_misfits = any(code == "TYPE_MISMATCH" for tally in tallies for code, _ in tally.faults)
            self._choose_storage(tallies, undeclared, as_csv, on_trial=not (always or has_misfits))
        else:
            # A total is all that is wanted of them, and text keeps every digit.
            self._store_as({key: "string" for key, column in undeclared.items() if column.type == "float"})
        return []

    def _has_undeclared(self, file: StoredFile, keys: Collection[str] | None) -> bool:
        if keys is None and not self.reading.expected:
            return True
        with suppress(UnreadableError, AmbiguousError), self.opened(file.url) as (_, contents):
            named = {column_key(column.name) for column in contents.judge.fields} if keys is None else keys
            columns = [self.reading.expected.get(key) for key in named]
            return (keys is None and not named) or any(
                column is None or column.type is None or (column.type in _MAY_BE_CODES and not column.declared)
                for column in columns
            )
        return True

    def _choose_storage(
        self, tallies: Sequence[Tally], columns: Mapping[str, Expected], as_csv: bool, *, on_trial: bool = False
    ) -> None:
        has_json = any(tally.is_json for tally in tallies)
        # Whole numbers were inferred only if they read back. JSON also tells a number from a string that spells one.
        doubted = {
            key: column
            for key, column in columns.items()
            if column.type == "float"
            or (column.type == "int" and column.spelling is None)
            or (has_json and column.type in ("int", "bool"))
        }
        if not doubted:
            return
        from airflow_provider_healthcheck.formats.storage import StorageChoice

        choice, proving = StorageChoice(doubted, tallies, as_csv), cache(self._proving)

        def keeps(tally: Tally) -> bool:
            """Whether a proof, which needs no values, shows that the file leaves each column's type as it is."""
            lasting = choice.lasting if tally.format == "csv" else ()
            if not (lasting and all(spelling.native for spelling in choice.spellings(tally).values())):
                return False
            chunks = proving(lasting).read(proven := Tally(tally.file))
            return not (any(chunk.has_misfits for chunk in chunks) or proven.refusal)

        with self.in_turn([tally.file for tally in tallies]) as each:
            for tally in (tally for tally, _ in zip(tallies, each, strict=True) if not keeps(tally)):
                for place, written in enumerate(self._read_written(tally.file, doubted)):
                    choice.add(tally, written)
                    if on_trial:
                        self._begin_trial(choice, partial(self._choose_storage, tallies, columns, as_csv))
                        return
                    if place == 0 and keeps(tally):
                        break
        self._store_as(choice.types)

    def _store_as(self, types: Mapping[str, str]) -> None:
        self.reading = replace(self.reading, stored_as={**self.reading.stored_as, **types})

    def _begin_trial(self, choice: "StorageChoice", choose_from_all: Callable[[], None]) -> None:
        self._store_as(choice.types)
        self.reading = replace(self.reading, with_written=set(choice.types))
        self._trial = _StorageTrial(choice, self.reading, choose_from_all)

    def _end_trial(self) -> None:
        trial, self._trial, self.reading = self._trial, None, replace(self.reading, with_written=())
        assert trial
        trial.choose_from_all()

    def _proving(self, spellings: tuple[tuple[str, Spelling], ...]) -> "Scan":
        reading = self._as_text(dict(spellings))
        strict = {key: replace(reading.expected[key], type=one.type, spelling=one) for key, one in spellings}
        return Scan(self.store, replace(reading, expected={**reading.expected, **strict}, wanted=()))

    def _as_text(self, keys: Collection[str]) -> Reading:
        columns = {key: Expected(key, None, Column()) for key in keys} | dict(self.reading.expected)
        as_text = {key: replace(column, type="string", spelling=TEXT) for key, column in columns.items()}
        structure = self.reading.structure.model_copy(update={"read_all": False})
        return replace(self.reading, structure=structure, expected=as_text, wanted=set(keys), rescue=False)

    def _read_written(self, file: StoredFile, keys: Collection[str]) -> Iterator[dict[str, "Written"]]:
        """These columns as text, a chunk at a time. A fault of the file ends it, and is left to the pass to report."""
        from airflow_provider_healthcheck.formats.written import take_written

        reading = replace(self._as_text(keys), with_written=set(keys))
        for chunk in Scan(self.store, reading).read(tally := Tally(file)):
            if chunk.table is not None:
                yield take_written(chunk.table, tally, reading)[0]


@contextmanager
def _refusing(tally: Tally) -> Iterator[None]:
    """What makes its file unreadable goes into the tally."""
    try:
        yield
    except UnreadableError as error:
        lines = [error.line] if error.line else []
        tally.refuse(Control.STRUCTURE, error.code, str(error), lines=lines)
    except AmbiguousError as error:
        tally.refuse(Control.SCHEMA, AMBIGUOUS, str(error), column=error.column)


def _with_a_table(chunks: Iterable[Chunk], judge: Judge) -> Iterator[Chunk]:
    """If values are wanted there is at least one table, so that the columns are known."""
    tabled = False
    for chunk in chunks:
        tabled |= chunk.table is not None
        yield chunk
    if not tabled and judge.keeps_values:
        from airflow_provider_healthcheck.formats.typed import check_cells

        yield check_cells(judge, [], Chunk())
