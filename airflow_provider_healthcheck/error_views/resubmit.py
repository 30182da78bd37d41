"""Sending quarantined rows, once they are fixed, through the checks that refused them."""

import math
import os
import pickle
import re
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from itertools import groupby, islice
from tempfile import TemporaryFile
from typing import IO, Any, cast

import pyarrow as pa

from airflow_provider_healthcheck.content.declared.files import open_file_checks
from airflow_provider_healthcheck.content.declared.plan import StageChecks
from airflow_provider_healthcheck.delivery.user_results import finish
from airflow_provider_healthcheck.error_views.quarantine import NOT_DATA, QuarantinedRow, SplitTarget, read_quarantine
from airflow_provider_healthcheck.error_views.split import open_split
from airflow_provider_healthcheck.errors.diagnosis import BadDataError
from airflow_provider_healthcheck.events.results import CheckResult, Control, FoundColumn, Outcome
from airflow_provider_healthcheck.feeds.controls.files import FileReport, with_findings
from airflow_provider_healthcheck.feeds.controls.totals import total_of
from airflow_provider_healthcheck.feeds.declarations.schema import Schema, column_key
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.formats.amounts import Amount
from airflow_provider_healthcheck.formats.batches import read_batches
from airflow_provider_healthcheck.formats.columns import NANOSECONDS, AmbiguousError, Field
from airflow_provider_healthcheck.formats.rows import (
    READ_AS_JSON,
    BadRow,
    Cells,
    Chunk,
    Contents,
    Fault,
    RowOrigin,
    UnreadableError,
    cell_text,
    read_cell,
)
from airflow_provider_healthcheck.formats.scan import Consumer, Scan, plan_reading
from airflow_provider_healthcheck.formats.stored import is_declarable
from airflow_provider_healthcheck.formats.tally import Tally
from airflow_provider_healthcheck.formats.totals import FEWEST_TERMS, says_total
from airflow_provider_healthcheck.formats.typed import check_cells
from airflow_provider_healthcheck.formats.types import EXACT
from airflow_provider_healthcheck.formats.unpacking import unpack
from airflow_provider_healthcheck.formats.wrappers import KeyFinder
from airflow_provider_healthcheck.models import suggest
from airflow_provider_healthcheck.stores.base import Store, StoredFile

Fixed = str | Mapping[str, object] | None
Fix = Callable[[QuarantinedRow], Fixed]
"""Gives a row's corrected text, or new values for some of its columns, or ``None`` to leave it quarantined."""
_Applied = tuple[str, Cells | Fault]
_BATCH = 5000
# Version 1 of the quarantine has no codes, and these are the reasons that it gave.
_NOT_DATA_IN_VERSION_1 = re.compile(r", not data\b|\ba repeat of the header")
_TOTAL = Fault("TOTAL_ROW", "a total, not data")


def resubmit(
    store: Store,
    quarantine_url: str,
    fix: Fix,
    *,
    split: SplitTarget,
    structure: Structure | None = None,
    schema: Schema | None = None,
    baseline: Sequence[FoundColumn] | None = None,
    passed: Sequence[str] = (),
    sums: Sequence[str] = (),
    delivered: Sequence[str] = (),
    find_key: KeyFinder | None = None,
    checks: StageChecks | None = None,
) -> FileReport:
    """Split a quarantine again: ``rows`` now pass, ``bad_rows`` still do not, and together they are all of it.

    The top of each source file is read again, from ``store``, for its header and spellings. The quarantine is read
    from the split's store and left as it is. ``max_bad`` plays no part, as the delivery has been judged already.

    :param passed: The clean files so far, whose keys a fixed row may not repeat in a ``unique`` column.
    :param delivered: The files that were split. Those that held a quarantined row's file are unpacked again.
    :param checks: Those that quarantine. A fixed row that fails one stays where it is.
    """
    schema = schema or Schema()
    reading = plan_reading(structure or Structure(), schema, baseline, None)
    expected = set(reading.expected)  # Settling the types adds the columns that it finds.
    names = dict.fromkeys(row.file for row in read_quarantine(split.store, quarantine_url))
    wrappers = [store.stat(url) for url in delivered if any(name.startswith(f"{url}/") for name in names)]
    store = unpacked = unpack(store, wrappers, reading.structure, find_key, every_zip=True)
    for url, refusal in unpacked.refusals.items():
        raise BadDataError(f"{url} can no longer be unpacked. {refusal}")
    scan = Scan(store, replace(reading, rescue=schema.on_drift == "rescue"), set(map(column_key, sums)))
    if files := list(map(store.stat, names)):
        scan.settle_types(files, None, as_csv=split.view.format == "csv", always=True)
    inputs = [*files, *map(split.store.stat, [quarantine_url, *passed])]

    def one_pass(fixes: _Fixes) -> FileReport:
        tallies = dict(zip(names, map(Tally, files), strict=True))
        judges = [content.begin(scan.reading)] if content else []
        with scan.checking_rules(), open_split(split, scan.reading, inputs) as halves:
            _remember_keys(scan, split.store, passed, schema)
            for url, rows in groupby(read_quarantine(split.store, quarantine_url), key=lambda row: row.file):
                _resubmit_file(scan, tallies[url], rows, fixes, [*judges, halves], expected)
            scan.confirm_keys()
            for judge in judges:
                judge.require_checked()
            halves.publish(clean=any(tally.rows for tally in tallies.values()), quarantine=True)
        return _report(list(tallies.values()), split, sums)

    with (
        TemporaryFile() as results,
        open_file_checks(checks, quarantining=True) if checks else nullcontext() as content,
    ):
        return scan.until_settled(lambda: one_pass(_Fixes(fix, results)))


class _Fixes:
    """Calls the fix once for each row. A later pass gets the same results, since a fix may make up a new key."""

    def __init__(self, fix: Fix, results: IO[bytes]) -> None:
        self._fix, self._results, self._end = fix, results, results.seek(0, os.SEEK_END)
        results.seek(0)

    def apply(self, contents: Contents, row: QuarantinedRow, expected: Collection[str]) -> _Applied:
        if self._results.tell() < self._end:
            return cast(_Applied, pickle.load(self._results))
        pickle.dump(applied := _apply(contents, row, finish(self._fix(row)), expected), self._results)
        return applied


def _remember_keys(scan: Scan, store: Store, clean_files: Sequence[str], schema: Schema) -> None:
    keys = [column.name for column in scan.reading.expected.values() if column.rules.unique]
    # Clean files have the standard spellings, whatever the format of their source.
    stored = {key: kind for key, kind in scan.reading.stored_as.items() if kind != NANOSECONDS}
    kinds = {name: stored.get(key := column_key(name)) or scan.reading.expected[key].type for name in keys}
    # A mended row has text in place of a UUID, a time of day or a list.
    kinds = {name: kind if kind is None or is_declarable(kind) else "string" for name, kind in kinds.items()}
    types = Schema.model_validate({"columns": kinds})
    for url in clean_files if scan.rules and keys else ():
        for batch in read_batches(store, store.stat(url), None, types, keys):
            scan.rules.keys.add(pa.table(batch))  # type: ignore[union-attr]


def _resubmit_file(
    scan: Scan,
    tally: Tally,
    rows: Iterator[QuarantinedRow],
    fixes: _Fixes,
    consumers: Sequence[Consumer],
    expected: Collection[str],
) -> None:
    try:
        with scan.opened(tally.file.url) as (_, contents):
            tally.begin(contents)
            batches = iter(lambda: list(islice(rows, _BATCH)), [])
            mender = _Mender(scan, tally.file, contents, fixes, expected)
            deque(scan.check(tally, contents, map(mender.judge, batches), *consumers), maxlen=0)
    except (UnreadableError, AmbiguousError) as error:
        raise BadDataError(f"{tally.name} is no longer the file that was split. {error}") from error
    if tally.refusal:
        raise BadDataError(tally.refusal.message)


class _Mender:
    """Judges one file's quarantined rows, in order, and keeps out those that are not data."""

    def __init__(
        self, scan: Scan, file: StoredFile, contents: Contents, fixes: _Fixes, expected: Collection[str]
    ) -> None:
        self._scan, self._file, self._contents, self._fixes = scan, file, contents, fixes
        self._expected = expected
        self._mended = 0
        self._sums = Counter[str]()

    def judge(self, rows: Iterable[QuarantinedRow]) -> Chunk:
        chunk, good, judge = Chunk(), list[tuple[RowOrigin, Cells]](), self._contents.judge
        for row in rows:
            if self._is_no_data(row):
                raw, cells = _apply(self._contents, row, None, self._expected)
            else:
                raw, cells = self._fixes.apply(self._contents, row, self._expected)
            if isinstance(cells, Fault):
                chunk.bad.append(BadRow(row.line, raw, (cells,)))
                continue
            numbers = self._numbers(cells)
            suspicion = _TOTAL if self._is_total(row, numbers) else None
            if judge.judge(chunk, origin := RowOrigin(row.line, raw), cells, suspicion):
                good.append((origin, cells))
                self._mended += 1
                self._sums.update(numbers)
        return check_cells(judge, good, chunk) if good else chunk

    def _is_no_data(self, row: QuarantinedRow) -> bool:
        """It was found not to be, or it is labelled a total where a row could have no such label."""
        if row.code in NOT_DATA or (row.code is None and _NOT_DATA_IN_VERSION_1.search(row.reason)):
            return True
        first = [None, *(column.name for column in self._contents.judge.fields[:1])]
        return row.column in first and says_total(self._label(row) or "")

    def _label(self, row: QuarantinedRow) -> str | None:
        if self._contents.format not in ("csv", "fixed", "xlsx"):
            return None
        cells = self._contents.cells_of(row.raw)
        return (re.split(r"[,;|\t]", row.raw)[0] if isinstance(cells, Fault) else cells[0] or "").strip()

    def _numbers(self, cells: Cells) -> dict[str, Any]:
        numbers = {}
        for column, cell in zip(self._contents.judge.fields, cells, strict=True):
            with suppress(ValueError):
                if isinstance(value := read_cell(column, cell), int | float | Decimal) and value:
                    numbers[column_key(column.name)] = float(value)
        return numbers

    def _is_total(self, row: QuarantinedRow, numbers: Mapping[str, float]) -> bool:
        """While the numbers were unreadable, nothing could show that it is their sum."""
        label = self._label(row)
        if label is None or (label and not says_total(label)) or self._passed.rows + self._mended < FEWEST_TERMS:
            return False
        sums = {key: float(total) + self._sums[key] for key, total in self._passed.sums.items() if total is not None}
        return any(key in sums and math.isclose(number, sums[key]) for key, number in numbers.items())

    @cached_property
    def _passed(self) -> Tally:
        keys = [column_key(column.name) for column in self._contents.judge.fields]
        return Scan(self._scan.store, self._scan.reading, keys).tally(self._file)


def _apply(contents: Contents, row: QuarantinedRow, fixed: Fixed, expected: Collection[str]) -> _Applied:
    if fixed is None:
        return row.raw, Fault(row.code or "", row.reason, row.column)
    if isinstance(fixed, str):
        return fixed, contents.cells_of(fixed)
    if not isinstance(fixed, Mapping):
        raise TypeError(f"fix must return text, a mapping or None, not a {type(fixed).__name__}.")
    names = {column_key(column.name): column.name for column in contents.judge.fields}
    for name in fixed:
        if column_key(name) not in names:
            # The other keys of a JSON record may be values, and so may a name that the fix took from the row.
            known = [own for key, own in names.items() if key in expected or contents.format not in READ_AS_JSON]
            shown, hint = "a key" if name in row.raw else repr(name), suggest(name, known) if known else ""
            raise ValueError(f"The fix gave a value for {shown}, which is no column. {hint}".strip())
    fields = {column_key(column.name): column for column in contents.judge.fields}
    changes = {(key := column_key(name)): _as_cell(fields[key], value) for name, value in fixed.items()}
    old = contents.cells_of(row.raw)
    if isinstance(old, Fault) and len(changes) < len(names):
        return row.raw, old
    kept = {} if isinstance(old, Fault) else dict(zip(names, old, strict=True))
    return row.raw, [(kept | changes)[key] for key in names]


def _as_cell(column: Field, value: object) -> str | None:
    """A number means itself, also in a column whose text implies its decimals."""
    if isinstance(column.spelling, Amount) and column.spelling.implied and type(value) in (int, float, Decimal):
        value = EXACT.scaleb(Decimal(str(value)), column.spelling.implied)
    return cell_text(value)


def _report(tallies: Sequence[Tally], split: SplitTarget, sums: Sequence[str]) -> FileReport:
    good, bad = sum(tally.rows for tally in tallies), sum(tally.bad_rows for tally in tallies)
    notes = [finding for tally in tallies for finding in tally.row_findings()]
    found = f"{good:,} fixed, {bad:,} still in quarantine"
    results = [
        with_findings(
            CheckResult(control=control, outcome=Outcome.PASSED, found=found, rows=good, quarantined=bad), [], notes
        )
        for control in (Control.STRUCTURE, Control.SCHEMA, Control.CONTENT)
    ]
    totals = {name: total for name in sums if (total := total_of(tallies, name)) is not None}
    clean = [split.clean_url] if good else []
    return FileReport(results, good, bad, sums=totals, clean_files=clean, quarantine_files=[split.quarantine_url])
