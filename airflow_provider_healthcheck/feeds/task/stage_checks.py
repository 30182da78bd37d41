"""Turning a task's rules into checks on real places, and judging them once."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property
from math import ceil
from typing import Any, NamedTuple

from airflow.triggers.base import BaseTrigger

from airflow_provider_healthcheck.breakers.task.failures import rules_of
from airflow_provider_healthcheck.content.declared.plan import StageChecks
from airflow_provider_healthcheck.errors.diagnosis import Cause
from airflow_provider_healthcheck.events.model import EventKind, stable_id
from airflow_provider_healthcheck.events.results import CheckResult, Control, LoadReport, Outcome
from airflow_provider_healthcheck.events.task import emit
from airflow_provider_healthcheck.feeds.controls.completeness import allowance, check_completeness, usual_rows
from airflow_provider_healthcheck.feeds.controls.reconciliation import (
    ReconciliationMeasures,
    combine,
    judge_reconciliation,
)
from airflow_provider_healthcheck.feeds.declarations.arrival import Arrival
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.stages import Completeness, Reconciliation, Stage, Table
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.feeds.landing import DeliveryRules, landing_checks
from airflow_provider_healthcheck.feeds.listing import Watch, plan_watch
from airflow_provider_healthcheck.feeds.state import History, is_waived
from airflow_provider_healthcheck.feeds.status.slot import StageControl
from airflow_provider_healthcheck.feeds.task.landing import reach_of
from airflow_provider_healthcheck.feeds.task.places import (
    Connections,
    FilesPlace,
    LandedPlace,
    Place,
    TableAbsentError,
    TablePlace,
)
from airflow_provider_healthcheck.feeds.task.poller import with_seen_contents
from airflow_provider_healthcheck.feeds.task.reporting import landed, log_unchecked, read_baseline, read_history, report
from airflow_provider_healthcheck.feeds.task.run_slot import RunSlot, resolve_run_slot
from airflow_provider_healthcheck.feeds.task.stage_wait import StageTask
from airflow_provider_healthcheck.lineage.task.notes import notes_of
from airflow_provider_healthcheck.tables.compare import RowDifference, compare_rows
from airflow_provider_healthcheck.tables.measures import Measures, RowGaps
from airflow_provider_healthcheck.text import counted, show_invisible
from airflow_provider_healthcheck.waits.task.polling import MakeTrigger, NextPoll, TaskMemory, fixed_deadline

log = logging.getLogger(__name__)
_DEADLINE_KEY = "stage_deadline"
_SEEN_KEY = "stage_seen"


@dataclass(frozen=True)
class Count:
    """The completeness rules of one stage."""

    subject: RunSlot
    rules: Sequence[Completeness]
    stage: str
    target: Place
    origin: Place | None = None
    """The delivery, if no reconciliation sees to it that its files are unchanged."""
    feed: Feed | None = None

    @property
    def watched(self) -> list[Place]:
        return [self.target]

    def lacking(self) -> str | None:
        asked = any(rule.usual_within for rule in self.rules)
        history, slot = self._history() if asked else History(), self.subject.slot
        usual = usual_rows(history, slot, self.stage, feed=self.feed)
        floors = [Decimal(rule.min_rows) for rule in self.rules]
        if usual:
            floor = max(usual - rule.usual_within.rows_of(usual) for rule in self.rules if rule.usual_within)
            allowed = allowance(history, slot, self.stage, usual, self.feed)
            floors.append(min(floor, Decimal(allowed.least)) if allowed else floor)
        rows, least = self.target.measures.rows, ceil(max(floors))
        return f"{self.stage} had {counted(rows)}, and needs at least {least:,}" if rows < least else None

    def judge(self) -> CheckResult:
        result = check_completeness(
            self.rules, self.stage, self.target.measures.rows, self.subject.slot, self._history, self.feed
        )
        return _qualified(result, [self.target], self.origin)

    def _history(self) -> History:
        return read_history(self.subject.name)


@dataclass(frozen=True)
class Balance:
    """One reconciliation rule."""

    rule: Reconciliation
    source: Place
    target: Place
    quarantine: Place | None = None

    @property
    def watched(self) -> list[Place]:
        return [self.target, *([self.quarantine] if self.quarantine else [])]

    @property
    def ledger(self) -> ReconciliationMeasures:
        rejected = self.quarantine.measures if self.quarantine else Measures()
        return ReconciliationMeasures(self.source.measures, self.target.measures, rejected, self.source.set_aside)

    def lacking(self) -> str | None:
        ledger, rule = self.ledger, self.rule
        if not ledger.sent and not rule.allow_empty:
            return f"{rule.source} had no rows"
        if -ledger.surplus <= rule.tolerance.rows_of(ledger.sent):
            return None
        rest = f", and {ledger.quarantined:,} were quarantined" if ledger.quarantined else ""
        return f"{rule.target} had {ledger.target.rows:,} of the {counted(ledger.sent)} in {rule.source}{rest}"

    def judge(self) -> CheckResult:
        places, ledger, rule = [self.source, *self.watched], self.ledger, self.rule
        if any(place.faults for place in places):
            return _qualified(judge_reconciliation(rule.model_copy(update={"sums": ()}), ledger), places)
        for column in rule.sums:
            self._log_totals(column)
        if rule.key:
            difference = self._match_rows(ledger)
            ledger = replace(ledger, gaps=difference.gaps, changed_columns=difference.columns)
        return _qualified(judge_reconciliation(rule, ledger), places)

    def _log_totals(self, column: str) -> None:
        new_name = self.rule.in_target(column)
        named = [(self.source, column), (self.target, new_name)]
        if self.quarantine and self.quarantine.measures.rows:
            named.append((self.quarantine, new_name if _has_only(self.quarantine, new_name, column) else column))
        for place, name in named:
            if _has_columns(place) and name not in place.measures.totals:
                place.rows.column(name)  # Raises, with the nearest name.
            if place.measures.rows:
                log.info(
                    "The total of %s in %s is %s", name, place.watch.source, f"{place.measures.total(name).amount:f}"
                )

    def _check_names(self) -> None:
        rule = self.rule
        for name in (*rule.key, *(rule.compare or ()), *rule.renamed, *rule.within):
            for place, own in ((self.source, name), (self.target, rule.in_target(name))):
                if _has_columns(place):
                    place.rows.column(own)

    def _match_rows(self, ledger: ReconciliationMeasures) -> RowDifference:
        if not (ledger.source.rows and ledger.target.rows):
            gaps = RowGaps(max(0, -ledger.surplus), max(0, ledger.surplus))
            if not any(gaps):
                self._check_names()  # A misspelt column must not pass for want of rows.
            return RowDifference(gaps)
        difference = compare_rows(
            self.source.rows,
            self.target.rows,
            lambda: self.source.connections.scratch,
            key=self.rule.key,
            compare=self.rule.compare,
            renamed=self.rule.renamed,
            within=self.rule.within,
            rejected=self.quarantine.rows if self.quarantine and ledger.rejected.rows else None,
            may_be_equal=not ledger.surplus,
        )
        labels = dict(
            zip(RowGaps._fields, [f"Only in {self.rule.source}", f"Only in {self.rule.target}", "Changed"], strict=True)
        )
        for gap, key in difference.examples:
            named = ", ".join(f"{name}={value!r}" for name, value in zip(self.rule.key, key, strict=False))
            log.warning("%s: %s", labels[gap], show_invisible(named))
        for column, count in difference.columns:
            log.warning("Changed in %s: %s", show_invisible(column), counted(count))
        return difference


@dataclass(frozen=True)
class Content:
    """The checks of one stage."""

    stage: str
    target: Place
    stands_alone: bool
    """Whether no other rule of the task says how many rows there must be."""

    @property
    def watched(self) -> list[Place]:
        return [self.target]

    def lacking(self) -> str | None:
        return f"{self.stage} had no rows" if self.stands_alone and not self.target.measures.rows else None

    def judge(self) -> CheckResult:
        unread = CheckResult(
            control=Control.CONTENT, stage=self.stage, outcome=Outcome.UNCHECKED, found="No rows could be read"
        )
        # With a misspelt path there are no files, and nothing else would say so.
        is_unread = self.stands_alone and self.target.note
        return _qualified(unread if is_unread else self.target.content(self.stage) or unread, [self.target])


StageRule = Count | Balance | Content


def _has_columns(place: Place) -> bool:
    return bool(place.measures.rows) or isinstance(place, TablePlace)


def _has_only(place: Place, total: str, other: str) -> bool:
    return total in place.measures.totals and other not in place.measures.totals


def _qualified(result: CheckResult, measured: Sequence[Place], origin: Place | None = None) -> CheckResult:
    """Add what the places know beyond their counts."""
    places = [*measured, *([origin] if origin else [])]
    faults = [fault.model_copy(update={"control": result.control}) for place in places for fault in place.faults]
    return result.model_copy(
        update={
            "outcome": Outcome.FAILED if faults else result.outcome,
            "findings": (*faults, *result.findings),
            "found": ". ".join([result.found, *(place.note.rstrip(".") for place in places if place.note)]),
            "fingerprint": stable_id([(place.signature, str(place.measures)) for place in measured]),
        }
    )


def _plan_parts(task: StageTask) -> list[StageControl]:
    parts = [StageControl(Control.COMPLETENESS, rule.stage) for rule in task.completeness]
    parts += [StageControl(Control.RECONCILIATION, rule.target, rule.source) for rule in task.reconciliation]
    parts += [StageControl(Control.CONTENT, check.stage) for check in task.checks]
    return list(dict.fromkeys(parts))


def _plan_checks(
    task: StageTask, context: Any, subject: RunSlot, connections: Connections
) -> dict[StageControl, list[StageRule]]:
    places = _Places(task, context, subject, connections)
    checks: dict[StageControl, list[StageRule]] = {part: [] for part in _plan_parts(task)}
    for stage in dict.fromkeys(rule.stage for rule in task.completeness):
        rules = [rule for rule in task.completeness if rule.stage == stage]
        origin = None if task.reconciliation or stage == task.source_stage else places.landed
        checks[StageControl(Control.COMPLETENESS, stage)].append(
            Count(subject, rules, stage, places.named(stage), origin, task.feed)
        )
    for rule in task.reconciliation:
        quarantine = places.declared(rule.quarantine) if rule.quarantine else None
        balance = Balance(rule, places.named(rule.source), places.named(rule.target), quarantine)
        loaded = tuple(map(rule.in_target, rule.sums))
        for place, sums in ((balance.source, rule.sums), (balance.target, loaded), (quarantine, rule.sums + loaded)):
            if place:
                place.sums = list(dict.fromkeys([*place.sums, *sums]))
        checks[StageControl(Control.RECONCILIATION, rule.target, rule.source)].append(balance)
    for stage in dict.fromkeys(check.stage for check in task.checks):
        content = Content(stage, places.with_checks(stage), not (task.completeness or task.reconciliation))
        checks[StageControl(Control.CONTENT, stage)].append(content)
    return checks


class _Places:
    def __init__(self, task: StageTask, context: Any, subject: RunSlot, connections: Connections) -> None:
        self._task, self._context, self._subject, self._connections = task, context, subject, connections
        self._made: dict[str, Place] = {}
        arrival = (task.feed and task.feed.arrival) or Arrival()
        self._poll_every = task.poll_every or arrival.poll_every

    def named(self, stage: str) -> Place:
        if stage == self._task.source_stage:
            return self.landed or self._source
        return self.declared(self._task.stages[stage])

    def with_checks(self, stage: str) -> Place:
        task, is_source = self._task, stage == self._task.source_stage
        place = self._source if is_source else self.named(stage)
        is_converted = not is_source and bool(task.feed and task.feed.error_view)
        own = [check for check in task.checks if check.stage == stage]
        place.checks = StageChecks.of(own, self._subject.slot, reach_of(task), task.schema, in_utc=is_converted)
        return place

    def declared(self, stage: Stage) -> Place:
        if (identity := stage.to_json()) not in self._made:
            self._made[identity] = self._make(stage)
        return self._made[identity]

    @cached_property
    def landed(self) -> Place | None:
        """The source as ``land`` recorded it, if it ran in this run."""
        record = landed(self._context, self._subject) if self._task.feed else None
        return LandedPlace(record, self._source) if record else None

    @cached_property
    def _source(self) -> Place:
        task, feed = self._task, self._task.feed
        watch = self._paced(task.watch_delivered(self._context, self._subject.slot))
        if task.table:
            return TablePlace(task.table, watch, self._connections)
        baseline = read_baseline(feed.name, feed.schema) if feed and feed.schema else None
        checks = StageChecks.of(landing_checks(feed), self._subject.slot, reach_of(task), task.schema)
        rules = DeliveryRules(task.structure, task.schema, baseline, feed.error_view if feed else None, checks=checks)
        return FilesPlace(rules.without_content(), watch, self._connections)

    def _make(self, stage: Stage) -> Place:
        slot = self._subject.slot
        if isinstance(stage, Table):
            watch = plan_watch(slot, stage, stage.conn_id, Arrival(), Structure())
            return TablePlace(stage, self._paced(watch), self._connections)
        watch = self._task.watch_written(self._context, slot, stage)
        return FilesPlace(DeliveryRules(stage.structure), self._paced(watch), self._connections)

    def _paced(self, watch: Watch) -> Watch:
        return watch.model_copy(update={"poll_every": self._poll_every})


def poll_stages(
    task: StageTask, context: Any, steady: list[str] | None, make_trigger: MakeTrigger
) -> NextPoll | dict[str, Any]:
    """Judge the stages, unless their load seems unfinished and there is time left to wait for it."""
    subject, store, rules = resolve_run_slot(context, task.feed, task.name), TaskMemory(context), rules_of(task)
    with Connections(rules) as connections:
        poll = _StagePoll(task, context, subject, connections)
        until = fixed_deadline(context, _DEADLINE_KEY, task.longest_wait) if task.longest_wait else None
        if until is None or datetime.now(UTC) >= until:
            return poll.report()
        if not (wait := poll.wait(steady if task.deferrable else store.get(_SEEN_KEY))):
            return poll.report()
    if task.deferrable or wait.seen != store.get(_SEEN_KEY):
        load = LoadReport(parts=tuple(_plan_parts(task)), found=wait.found, until=until)
        message = f"{wait.found}. The load is waited for until {subject.slot.describe(until)}."
        emit(context, EventKind.LOAD_AWAITED, message=message, **subject.event_fields(load))
    if not task.deferrable:
        store.set(_SEEN_KEY, wait.seen)

    def trigger() -> BaseTrigger:
        watches = [with_seen_contents(watch).model_dump_json() for watch in wait.watches]
        to_change = wait.seen if wait.must_change else None
        return make_trigger(watches, to_change, until.isoformat(), [rule.to_json() for rule in rules])

    return NextPoll(min(datetime.now(UTC) + wait.watches[0].poll_every, until), trigger)


class _Unfinished(NamedTuple):
    watches: list[Watch]
    seen: list[str]
    found: str
    must_change: bool = True
    """Otherwise what was seen only has to hold still."""


class _StagePoll:
    def __init__(self, task: StageTask, context: Any, subject: RunSlot, connections: Connections) -> None:
        self._task, self._context, self._subject, self._connections = task, context, subject, connections
        self._error: Exception | None = None

    @cached_property
    def _checks(self) -> dict[StageControl, list[StageRule]]:
        return _plan_checks(self._task, self._context, self._subject, self._connections)

    def wait(self, steady: list[str] | None) -> _Unfinished | None:
        """What to wait for, if the load looks unfinished. ``steady`` is what was seen one poll ago."""
        try:
            return self._wait(steady)
        except Exception as error:
            # Not asked twice: a rejected password, tried again, can lock the account.
            self._error = error
            if isinstance(error, TableAbsentError):
                return _Unfinished([error.watch], [Cause.NOT_FOUND.value], f"{error.watch.source} did not exist")
            return None

    def report(self) -> dict[str, Any]:
        results: list[CheckResult] = []
        try:
            if self._error:
                raise self._error
            for checks in self._checks.values():
                results.append(combine([check.judge() for check in checks]))
        except Exception as error:
            failed = [result for result in results if result.outcome is Outcome.FAILED]
            parts = [part for part in _plan_parts(self._task) if part not in map(StageControl.of, failed)]
            unchecked = log_unchecked(self._context, self._subject, error, parts, self._connections.last_used)
            if failed:
                report(self._context, self._subject, failed)
            raise unchecked from error
        notes_of(self._task).describe({part.stage: checks[0].target for part, checks in self._checks.items()})
        return report(self._context, self._subject, results)

    @property
    def _watched(self) -> list[Place]:
        return list(dict.fromkeys(place for checks in self._checks.values() for c in checks for place in c.watched))

    def _is_waived(self) -> bool:
        """A person has let the run continue with these very rows, so no more are waited for."""
        slot = self._subject.slot.at
        waivers = [waiver for waiver in read_history(self._subject.name).waivers if waiver.slot == slot]
        results = (combine([check.judge() for check in checks]) for checks in self._checks.values())
        return bool(waivers) and any(is_waived(result, slot, waivers) for result in results)

    def _wait(self, steady: list[str] | None) -> _Unfinished | None:
        checks = [check for checks in self._checks.values() for check in checks]
        watches, seen = [place.watch for place in self._watched], [place.signature for place in self._watched]
        if lack := next(filter(None, (check.lacking() for check in checks)), None):
            return None if self._is_waived() else _Unfinished(watches, seen, lack)
        # A file that cannot be read may be one that is still being written.
        if faulty := next((place for place in self._watched if place.faults), None):
            lack = f"{faulty.watch.source} could not be read in full"
            return None if self._is_waived() else _Unfinished(watches, seen, lack)
        # Only a source's count can show that the last row is in. Short of that, the stage has to hold still.
        balanced = {check.target for check in checks if isinstance(check, Balance) and not check.ledger.surplus}
        is_loaded = steady == seen or all(check.target in balanced for check in checks)
        found = f"{watches[0].source} had {counted(self._watched[0].measures.rows)}, and may still be growing"
        return None if is_loaded else _Unfinished(watches, seen, found, must_change=False)
