"""The one pass over a delivery's files, which feeds their controls and may also split them."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cache, partial
from typing import TYPE_CHECKING

from airflow_provider_healthcheck.error_views.quarantine import SplitTarget
from airflow_provider_healthcheck.events.results import CheckResult, Control, Finding, FoundColumn, Outcome, RowCounts
from airflow_provider_healthcheck.feeds.controls.records import day_not_compared
from airflow_provider_healthcheck.feeds.controls.schema import check_currencies, check_drift, check_parts
from airflow_provider_healthcheck.feeds.controls.structure import (
    check_structure,
    delivery_digest,
    expected_files,
    footers_only,
    possible_copies,
    repeated_delivery,
)
from airflow_provider_healthcheck.feeds.controls.totals import (
    Manifest,
    Stated,
    check_manifests,
    total_of,
)
from airflow_provider_healthcheck.feeds.declarations.schema import Schema, column_key
from airflow_provider_healthcheck.feeds.declarations.stages import ErrorView
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.formats.columns import AmbiguousError
from airflow_provider_healthcheck.formats.drift import with_differences
from airflow_provider_healthcheck.formats.rows import UnreadableError
from airflow_provider_healthcheck.formats.sample import Sample, Sampled
from airflow_provider_healthcheck.formats.scan import Consumer, Scan, plan_reading
from airflow_provider_healthcheck.formats.tally import Tally
from airflow_provider_healthcheck.formats.unpacking import Unpacked, unpack
from airflow_provider_healthcheck.formats.wrappers import KeyFinder
from airflow_provider_healthcheck.stores.base import Store, StoredFile
from airflow_provider_healthcheck.stores.hashing import SHA256, Hashes
from airflow_provider_healthcheck.stores.patterns import Pattern, folder_of, name_of
from airflow_provider_healthcheck.stores.table_logs import TableLogError, live_files
from airflow_provider_healthcheck.text import counted, quote_name
from airflow_provider_healthcheck.units import RowLimit

if TYPE_CHECKING:
    from airflow_provider_healthcheck.content.declared.files import CheckingPass
    from airflow_provider_healthcheck.content.declared.plan import StageChecks
    from airflow_provider_healthcheck.content.results import Judged

MOST_FINDINGS = 50


def within_max_bad(limit: RowLimit, good: int, bad: int) -> bool:
    """A share is of all rows read. Bad rows with no good one are always too many."""
    return not bad or (good > 0 and bad <= limit.rows_of(good + bad))


def check_bad_rows(
    tallies: Sequence[Tally], view: ErrorView | None, excused: int = 0
) -> tuple[list[Finding], list[Finding]]:
    """The findings that fail their control, and those that only say what was set aside.

    :param excused: How many of the bad rows count against another limit than the view's.
    """
    findings = [finding for tally in tallies for finding in tally.row_findings()]
    if view is None:
        return findings, []
    good, bad = sum(tally.rows for tally in tallies), sum(tally.bad_rows for tally in tallies)
    if within_max_bad(view.max_bad, good + excused, bad - excused):
        return [], findings
    problem = f"more than max_bad ({view.max_bad})" if good else "so no good row is left"
    message = f"{bad:,} of {counted(good + bad)} went to the quarantine, {problem}. Take them to the sender."
    controls = {finding.control for finding in findings if finding.code != "RESCUED"}
    limits = [Finding(control=control, code="TOO_MANY_BAD_ROWS", message=message) for control in Control]
    return [finding for finding in limits if finding.control in controls], findings


@dataclass
class FileReport:
    results: list[CheckResult]
    """Structure, then schema. There is no schema result if an unreadable file left it unknown."""
    rows: int
    """The good ones."""
    bad_rows: int
    columns: tuple[FoundColumn, ...] = ()
    sums: dict[str, Decimal] = field(default_factory=dict)
    digest: str | None = None
    clean_files: list[str] = field(default_factory=list)
    quarantine_files: list[str] = field(default_factory=list)
    files: Sequence[StoredFile] = ()
    """Those that were read, which are all but what a Delta table has removed."""
    judged: list["Judged"] = field(default_factory=list)
    """The declared checks, unless some file was unreadable."""
    sample: Callable[[Iterable[str]], Sampled] | None = None
    """If one was asked for. It is told the columns to leave out."""

    @property
    def passed(self) -> bool:
        outcomes = [result.outcome for result in self.results] + [c.outcome for c in self.judged if not c.advisory]
        return not {Outcome.FAILED, Outcome.UNCHECKED} & set(outcomes)


def check_files(
    store: Store,
    files: Sequence[StoredFile],
    *,
    structure: Structure | None = None,
    schema: Schema | None = None,
    baseline: Sequence[FoundColumn] | None = None,
    split: SplitTarget | None = None,
    manifest: StoredFile | None = None,
    manifests: Sequence[StoredFile] = (),
    previous_digest: str | None = None,
    sums: Sequence[str] = (),
    advance: Callable[[int], None] | None = None,
    find_key: KeyFinder | None = None,
    pattern: Pattern | None = None,
    checks: "StageChecks | None" = None,
    sampling: bool = False,
    hashes: Hashes | None = None,
) -> FileReport:
    """Read every row once. What is wrong with the data is reported, and errors of the store are raised.

    :param baseline: If given, its names and types take the place of the declared ones.
    :param manifests: In place of ``manifest``, several: one for each file or folder.
    :param sums: The columns to total exactly, over the good rows.
    :param advance: Called with the number of bytes after each read.
    :param pattern: What found the files. A manifest may also list files beside them that this does not match.
    """
    check = _FileControls(structure or Structure(), schema or Schema(), baseline, split, previous_digest, sums)
    if check.structure.is_opaque and (split or sums or checks or check.schema.columns):
        raise ValueError("Opaque files have no rows or columns to check, total or split. Change format.")
    delivered = check.leave_out_removed(store, files)
    manifests = manifests or ([manifest] if manifest else [])
    unpacked = unpack(store, delivered, check.structure, find_key, every_zip=bool(manifests), hashes=hashes)
    files = unpacked.files
    check.read_manifests(unpacked, manifests or unpacked.manifests, pattern)
    scan = check.plan(unpacked, files, advance, checks.keys if checks else set())
    scan.sample = Sample() if sampling else None
    unpacked.hash_wrappers(check.stated_hashes)

    def one_pass() -> FileReport:
        check.content = content.begin(scan.reading) if content else None
        with scan.checking_rules():
            if split:
                return check.split_files(scan, files, split)
            return check.judge(scan, scan.tally_all(files, *check.consumers))

    with ExitStack() as stack:
        content = None
        if checks:
            from airflow_provider_healthcheck.content.declared.files import open_file_checks

            content = stack.enter_context(open_file_checks(checks, quarantining=bool(split)))
        return replace(scan.until_settled(one_pass), files=delivered)


@dataclass
class _FileControls:
    structure: Structure
    schema: Schema
    baseline: Sequence[FoundColumn] | None
    split: SplitTarget | None
    previous_digest: str | None
    sums: Sequence[str]
    manifests: list[Manifest] = field(default_factory=list)
    early_failures: list[Finding] = field(default_factory=list)
    early_notes: list[Finding] = field(default_factory=list)
    content: "CheckingPass | None" = None

    @property
    def consumers(self) -> list[Consumer]:
        return [self.content] if self.content else []

    def leave_out_removed(self, store: Store, files: Sequence[StoredFile]) -> Sequence[StoredFile]:
        try:
            live = live_files(store, files)
        except TableLogError as error:
            self.early_failures.append(Finding(control=Control.STRUCTURE, code="TABLE_LOG", message=str(error)))
            return files
        if removed := len(files) - len(live):
            message = f"Left out {counted(removed, 'file')} that the Delta table's log does not list as current."
            self.early_notes.append(Finding(control=Control.STRUCTURE, code="REMOVED_FILES", message=message))
        return live

    @property
    def stated_hashes(self) -> set[str]:
        return {name for manifest in self.manifests for entry in manifest.entries for name, _ in entry.checksums}

    def read_manifests(self, store: Unpacked, manifests: Sequence[StoredFile], pattern: Pattern | None) -> None:
        if not manifests:
            return
        from airflow_provider_healthcheck.feeds.controls.manifest import read_manifest

        files = store.files

        @cache
        def columns() -> list[str]:
            scan = Scan(store, plan_reading(self.structure, self.schema, self.baseline))
            for file in files:
                # The pass itself reports a file that cannot be read.
                with suppress(UnreadableError, AmbiguousError), scan.opened(file.url) as (_, contents):
                    return [column.name for column in contents.judge.fields]
            return []

        per_folder = not store.manifests and len({folder_of(manifest.url) for manifest in manifests}) > 1
        names = defaultdict[str, set[str]](set)
        for file in files:
            wrappers = store.wrappers.get(file.url, ())
            urls = [*(wrapper.file.url for wrapper in wrappers), file.url]
            names[folder_of(urls[0]) if per_folder else ""].update(map(name_of, urls))
        for manifest in manifests:
            delivered = names[folder_of(manifest.url) if per_folder else ""]
            try:
                entries = read_manifest(store, manifest, delivered, self.structure.manifest_keys, columns)
                others = _of_other_feeds(store, manifest, entries, delivered, pattern)
                self.manifests.append(Manifest(manifest, entries, of_others=others))
            except ValueError as error:
                self.manifests.append(Manifest(manifest, problem=str(error)))

    def plan(
        self, store: Unpacked, files: Sequence[StoredFile], advance: Callable[[int], None] | None, checked: set[str]
    ) -> Scan:
        trailer = self.structure.trailer
        stated = [entry for manifest in self.manifests for entry in manifest.entries]
        named = [
            *self.sums,
            *(trailer.sum_fields if trailer else ()),
            *(name for entry in stated for name, _ in entry.sums),
        ]
        summed = set(map(column_key, named))
        algorithms, copies = self.stated_hashes, possible_copies(files)
        for file in files:
            is_compared = self.structure.refuse_repeat or file.url in copies
            store.hashes.require(file.url, algorithms | {SHA256} if is_compared else algorithms)
        reading = plan_reading(self.structure, self.schema, self.baseline, None if self.split else summed | checked)
        reading = replace(reading, rescue=bool(self.split) and self.schema.on_drift == "rescue")
        scan = Scan(store, reading, summed, store.hashes, advance)
        if files and (self.split or summed or checked):
            as_csv = self.split is not None and self.split.view.format == "csv"
            scan.settle_types(files, None if self.split else summed | checked, as_csv=as_csv)
        return scan

    def split_files(self, scan: Scan, files: Sequence[StoredFile], target: SplitTarget) -> FileReport:
        from airflow_provider_healthcheck.error_views.split import open_split

        with open_split(target, scan.reading, files) as split:
            tallies = scan.tally_all(files, *self.consumers, split)
            report = self.judge(scan, tallies)
            whole = bool(tallies) and not any(tally.refusal for tally in tallies)
            clean = split.publish(clean=report.passed or (whole and target.keep_clean), quarantine=whole)
        report.clean_files = [target.clean_url] if clean else []
        report.quarantine_files = [target.quarantine_url] if whole else []
        return report

    def judge(self, scan: Scan, tallies: list[Tally]) -> FileReport:
        scan.confirm(tallies)
        read = [tally for tally in tallies if not tally.refusal]
        whole = bool(read) and len(read) == len(tallies)
        report = FileReport([], sum(tally.rows for tally in read), sum(tally.bad_rows for tally in read))
        report.sample = partial(scan.sample.read, read) if scan.sample else None
        excused = self.content.own_limit_rows if self.content else 0
        failures, notes = check_bad_rows(read, self.split.view if self.split else None, excused)
        if self.content and whole:
            report.judged = self.content.finish(read, view_holds=not failures)
        failures[:0] = [*self.early_failures, *check_structure(tallies, self.structure)]
        notes += [footers_only()] if self._skips_pages(read) else []
        notes += [day_not_compared()] if (record := self.structure.header_record) and record.needs_slot else []
        misstated, not_checked = check_manifests(self.manifests, tallies, self.structure)
        failures += [*misstated, *self._add_up(read, report)]
        notes += [*self.early_notes, *not_checked]
        if whole and self.structure.refuse_repeat:
            report.digest = delivery_digest(read)
            if report.digest == self.previous_digest and any(tally.has_data for tally in read):
                failures.append(repeated_delivery())
        columns = CheckResult(control=Control.SCHEMA, outcome=Outcome.PASSED)
        # A JSON file with no records says nothing about columns.
        if named := [tally for tally in read if tally.names()]:
            columns = check_drift(named, self.schema, self.baseline, splitting=bool(self.split))
            failures += check_parts(
                named, positional=not (self.split or self.schema.any_order), optional=self.schema.optional_keys
            )
            failures += check_currencies(named)
            report.columns = columns.columns or ()
        results = [with_findings(result, failures, notes) for result in (self._describe(tallies, report), columns)]
        results = results[:1] if self.structure.is_opaque else results
        report.results = [
            result for result in results if whole or result.outcome is Outcome.FAILED or result is results[0]
        ]
        return report

    def _add_up(self, tallies: Sequence[Tally], report: FileReport) -> list[Finding]:
        findings = []
        for name in self.sums:
            if (total := total_of(tallies, name)) is None:
                message = f"Column {quote_name(name)} is to be summed, but is missing or does not hold numbers."
                findings.append(Finding(control=Control.SCHEMA, code="NOT_SUMMABLE", message=message, column=name))
            else:
                report.sums[name] = total
        return findings

    def _skips_pages(self, tallies: Sequence[Tally]) -> bool:
        return not (self.structure.read_all or self.split) and any(tally.format == "parquet" for tally in tallies)

    def _describe(self, tallies: Sequence[Tally], report: FileReport) -> CheckResult:
        rows = RowCounts.of(report.rows, **{"quarantined" if self.split else "bad": report.bad_rows})
        passed = partial(
            CheckResult, control=Control.STRUCTURE, outcome=Outcome.PASSED, expected=expected_files(self.structure)
        )
        if self.structure.is_opaque:
            found = f"{counted(len(tallies), 'file')}, {counted(sum(tally.file.size for tally in tallies), 'byte')}"
            return passed(found=f"{found} (opaque, so not read)", digest=report.digest)
        unread = " (only footers read)" if self._skips_pages(tallies) else ""
        return passed(
            found=f"{counted(len(tallies), 'file')}, {rows.describe()}{unread}",
            rows=report.rows,
            read=rows.read if rows.bad else None,
            quarantined=report.bad_rows if self.split else None,
            digest=report.digest,
        )


def _of_other_feeds(
    store: Store, manifest: StoredFile, entries: Sequence[Stated], delivered: Collection[str], pattern: Pattern | None
) -> set[str]:
    """The listed files that lie beside the manifest, but are neither matched by the pattern nor named like its own."""

    def kind(name: str) -> str:
        return re.sub(r"[\W\d_]", "", name.partition(".")[0].lower())

    others, own = set(), set(map(kind, delivered))
    for name in (entry.name for entry in entries if entry.name and kind(name_of(entry.name)) not in own):
        if pattern and not pattern.matches(url := folder_of(manifest.url) + name_of(name)):
            with suppress(FileNotFoundError):
                store.stat(url)
                others.add(name)
    return others


def with_findings(result: CheckResult, failures: Sequence[Finding], notes: Sequence[Finding]) -> CheckResult:
    failed, noted = ([finding for finding in found if finding.control is result.control] for found in (failures, notes))
    outcome = Outcome.FAILED if failed else result.outcome
    if outcome is Outcome.PASSED and any(finding.code == "RESCUED" for finding in noted):
        outcome = Outcome.ACCEPTABLE_DRIFT
    findings = [*result.findings, *failed, *noted]
    if (more := len(findings) - MOST_FINDINGS) > 0:
        codes = ", ".join(sorted({finding.code for finding in findings[MOST_FINDINGS:]}))
        rest = Finding(control=result.control, code="MORE_FINDINGS", message=f"{more:,} more are not shown: {codes}.")
        findings[MOST_FINDINGS:] = [rest]
    return with_differences(result.model_copy(update={"outcome": outcome, "findings": tuple(findings)}))
