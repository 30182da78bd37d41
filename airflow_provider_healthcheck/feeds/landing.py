"""The landing controls on one slot's delivery. Every task that reads one, and ``feed check``, goes through here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple, Self

from airflow_provider_healthcheck.content.check import Check
from airflow_provider_healthcheck.content.declared.plan import Reach, StageChecks
from airflow_provider_healthcheck.content.learned.history import Learned
from airflow_provider_healthcheck.content.learned.learning import Learning, Verdict
from airflow_provider_healthcheck.content.learned.profile import Lesson
from airflow_provider_healthcheck.content.results import Judged, content_result
from airflow_provider_healthcheck.error_views.quarantine import SplitTarget
from airflow_provider_healthcheck.events.results import CheckResult, Control, Finding, FoundColumn, Outcome
from airflow_provider_healthcheck.feeds.arrival import file_count_failure
from airflow_provider_healthcheck.feeds.controls.completeness import check_completeness
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.schema import Schema
from airflow_provider_healthcheck.feeds.declarations.stages import Completeness, ErrorView
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.feeds.deliveries import DeliveredFile
from airflow_provider_healthcheck.feeds.listing import Listing, Watch
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.state import Baseline, History, Landed, LandedFile, declared_columns_id
from airflow_provider_healthcheck.formats.drift import with_conventions
from airflow_provider_healthcheck.formats.wrappers import KeyFinder
from airflow_provider_healthcheck.names import LANDING
from airflow_provider_healthcheck.stores.base import Store
from airflow_provider_healthcheck.stores.local import LocalStore
from airflow_provider_healthcheck.temporary import temporary_folder

if TYPE_CHECKING:
    from airflow_provider_healthcheck.tables.slot_rows import SlotRows


def any_failed(results: Sequence[CheckResult]) -> bool:
    return any(result.outcome is Outcome.FAILED for result in results)


def as_one(results: Sequence[CheckResult], control: Control) -> CheckResult:
    """One control's result, which fails with any other. It alone is reported, so a rerun can clear all of it."""
    own = next((result for result in results if result.control is control), None)
    failed = [result for result in results if result is not own and result.outcome is Outcome.FAILED]
    if own and not failed:
        return own
    findings = (*(finding for result in failed for finding in result.findings), *(own.findings if own else ()))
    return (own or failed[0]).model_copy(update={"control": control, "outcome": Outcome.FAILED, "findings": findings})


class Checked(NamedTuple):
    results: list[CheckResult]
    landed: Landed
    quarantine_files: Sequence[str] = ()
    files: Sequence[DeliveredFile] = ()
    """Only if the rules ask for them."""
    kept_quarantine: str | None = None
    lesson: Lesson | None = None
    judged: Sequence[Judged] = ()
    """The declared checks on files."""

    def lesson_to_keep(self, *, passed: bool) -> Lesson | None:
        """A delivery that failed teaches nothing. One that is flagged is kept so that a person can adopt it."""
        if passed or not self.lesson:
            return self.lesson
        return self.lesson.model_copy(update={"adopts": ()}) if self.lesson.unusual else None


@dataclass(frozen=True)
class DeliveryRules:
    """What a delivery must meet, with what is known of those before it."""

    structure: Structure
    schema: Schema | None = None
    baseline: tuple[FoundColumn, ...] | None = None
    error_view: ErrorView | None = None
    sums: Sequence[str] = ()
    previous_digest: str | None = None
    find_key: KeyFinder | None = None
    hashes_files: bool = False
    checks: StageChecks | None = None
    learning: Learning | None = None

    @classmethod
    def of_slot(
        cls,
        slot: Slot,
        structure: Structure,
        schema: Schema | None,
        feed: Feed | None,
        baseline: tuple[FoundColumn, ...] | None,
        history: Callable[[], History],
        reach: Reach,
        learned: Callable[[], Learned],
    ) -> Self:
        """The totals are those that ``verify`` will need."""
        sums = [name for rule in (feed.reconciliation if feed else ()) if rule.source == LANDING for name in rule.sums]
        # Only earlier slots count, so that a rerun is not taken for a repeat of itself.
        earlier = [past for past in history().slots if past.slot < slot.at] if structure.refuse_repeat else []
        digest = next((past.digest for past in reversed(earlier) if past.digest), None)
        view, checks = feed.error_view if feed else None, StageChecks.of(landing_checks(feed), slot, reach, schema)
        rules = cls(structure, schema, baseline, view, list(dict.fromkeys(sums)), digest, reach.find_key, checks=checks)
        return replace(rules, learning=Learning.of(feed, slot, learned, reach.diagnose))

    def without_content(self) -> Self:
        """For a task that reports other controls. Rows that checks quarantine still must not count as good."""
        checks = self.checks.only(quarantining=True) if self.checks and self.error_view else None
        return replace(self, checks=checks, learning=None)

    def check_files(self, store: Store, watch: Watch, listing: Listing, split: SplitTarget | None = None) -> Checked:
        if refusal := _refusal(watch, listing):
            return Checked([refusal], Landed(rows=0))
        from airflow_provider_healthcheck.feeds.controls.files import check_files
        from airflow_provider_healthcheck.stores.hashing import Hashes

        hashes = Hashes(listing.files) if self.hashes_files else None
        found = check_files(
            store,
            listing.files,
            structure=_for_slot(self.structure, watch.slot),
            schema=self.schema,
            baseline=self.baseline,
            split=split,
            manifest=listing.signals.get("manifest"),
            manifests=listing.manifests,
            previous_digest=self.previous_digest,
            sums=self.sums,
            find_key=self.find_key,
            pattern=watch.pattern if watch.named is None else None,
            checks=self.checks,
            sampling=bool(self.learning and self.learning.reads_rows),
            hashes=hashes,
        )
        landed = Landed(
            files=tuple(LandedFile(url=file.url, size=file.size, version=file.version) for file in found.files),
            rows=found.rows,
            quarantined=found.bad_rows if split else 0,
            sums=_as_text(found.sums),
            clean_files=tuple(found.clean_files),
            fingerprint=listing.signature,
        )
        results = [result.model_copy(update={"fingerprint": landed.fingerprint}) for result in found.results]
        files = []
        if hashes:
            digests, read = hashes.sha256s(store, found.files, read_rest=self.structure.read_all), set(found.files)
            files = [DeliveredFile.of(file, digests.get(file.url), left_out=file not in read) for file in listing.files]
        results, lesson = self._with_content(
            results, found.judged, lambda learning: learning.judge_files(found.rows, found.sample), landed.fingerprint
        )
        return Checked(results, landed, found.quarantine_files, files, lesson=lesson, judged=found.judged)

    def check_aside(self, store: Store, watch: Watch, listing: Listing, folder: str) -> Checked:
        """Split into a local folder in place of the error view, whose files may be in use."""
        split = SplitTarget(LocalStore(), folder, self.error_view) if self.error_view else None
        return self.check_files(store, watch, listing, split)

    def check_only(self, store: Store, watch: Watch, listing: Listing) -> Checked:
        """Keep no output. Rows that the error view would take are still not held against the delivery."""
        with temporary_folder() as folder:
            return self.check_aside(store, watch, listing, str(folder))

    def check_table(self, rows: "SlotRows") -> Checked:
        found = rows.check(self.schema, self.baseline, self.sums, self.structure.allow_empty)
        judged = []
        if self.checks:
            from airflow_provider_healthcheck.content.declared.tables import check_table

            judged = check_table(self.checks, rows, rows.conn_id)
        results, lesson = self._with_content(
            found.results, judged, lambda learning: learning.judge_table(found.rows, rows)
        )
        return Checked(results, Landed(rows=found.rows, sums=_as_text(found.sums)), lesson=lesson)

    def _with_content(
        self,
        results: Sequence[CheckResult],
        declared: Sequence[Judged],
        judge: Callable[[Learning], Verdict],
        fingerprint: str | None = None,
    ) -> tuple[list[CheckResult], Lesson | None]:
        """The learned checks judge only a delivery that has failed no other."""
        has_failed = any_failed([*results, *filter(None, [content_result(LANDING, declared)])])
        learned, lesson = judge(self.learning) if self.learning and not has_failed else Verdict()
        content = content_result(LANDING, [*declared, *learned], fingerprint)
        # With no schema that control is off, and parts whose columns disagree are a fault of structure.
        own = results if self.schema else [as_one(results, Control.STRUCTURE)]
        return [*own, *filter(None, [content])], lesson


def landing_checks(feed: Feed | None) -> tuple[Check, ...]:
    return tuple(check for check in feed.checks if check.stage == LANDING) if feed else ()


def check_count(feed: Feed | None, slot: Slot, rows: int, history: Callable[[], History]) -> list[CheckResult]:
    """The result of the feed's completeness rules for the source, if it has any."""
    rules = landing_completeness(feed)
    return [check_completeness(rules, LANDING, rows, slot, history, feed)] if rules else []


def landing_completeness(feed: Feed | None) -> tuple[Completeness, ...]:
    return tuple(rule for rule in feed.completeness if rule.stage == LANDING) if feed else ()


def learn_baseline(schema: Schema | None, results: Sequence[CheckResult]) -> Baseline | None:
    """What a good delivery teaches: its columns if none were known, and any date order or decimal mark that was not."""
    result = next((result for result in results if result.control is Control.SCHEMA), None)
    if not (schema and result and result.columns) or any_failed(results):
        return None
    if result.baseline is None:
        is_good = all(r.outcome is Outcome.PASSED for r in results if r.control is not Control.CONTENT)
        return Baseline(columns=result.columns) if is_good else None
    columns = with_conventions(result.baseline, result.columns)
    return Baseline(columns=columns, declared=declared_columns_id(schema)) if columns != result.baseline else None


def _for_slot(structure: Structure, slot: Slot) -> Structure:
    if not (record := structure.header_record):
        return structure
    return structure.model_copy(update={"header_record": record.model_copy(update={"date": slot.render(record.date)})})


def _refusal(watch: Watch, listing: Listing) -> CheckResult | None:
    """Why the files are not worth reading."""
    if listing.overflow:
        return file_count_failure(watch, listing)
    if watch.min_files and not listing.files and watch.named is None:
        return _failure("FILE_COUNT", "0 file(s)", f"No delivery matches {watch.source}. {listing.passed_over}".strip())
    for role, signal in watch.signals.items():
        if role not in listing.signals and len(listing.files) >= watch.min_files:
            message = (
                f"The {role} {signal.name} is not beside {watch.source}, so the files may be incomplete. "
                "Wait for it with an ArrivalSensor."
            )
            return _failure("MANIFEST" if role == "manifest" else "FILE_COUNT", f"No {role}", message)
    return None


def _failure(code: str, found: str, message: str) -> CheckResult:
    finding = Finding(control=Control.STRUCTURE, code=code, message=message)
    return CheckResult(control=Control.STRUCTURE, outcome=Outcome.FAILED, found=found, findings=(finding,))


def _as_text(sums: dict[str, Decimal]) -> dict[str, str]:
    return {column: str(total) for column, total in sums.items()}
