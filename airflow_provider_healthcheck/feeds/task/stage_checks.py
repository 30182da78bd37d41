"""Turning a task's rules into checks on real places, and judging them once."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple

from airflow.triggers.base import BaseTrigger

from airflow_provider_healthcheck.breakers.task.failures import rules_of
from airflow_provider_healthcheck.content.declared.plan import StageChecks
from airflow_provider_healthcheck.errors.diagnosis import Cause
from airflow_provider_healthcheck.events.model import EventKind
from airflow_provider_healthcheck.events.results import CheckResult, Control, LoadReport, Outcome
from airflow_provider_healthcheck.events.task import emit
from airflow_provider_healthcheck.feeds.controls.reconciliation import (
    combine,
)
from airflow_provider_healthcheck.feeds.declarations.arrival import Arrival
from airflow_provider_healthcheck.feeds.declarations.schema import Column, column_key
from airflow_provider_healthcheck.feeds.declarations.stages import Reconciliation, Stage, Table
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.feeds.landing import DeliveryRules, landing_checks
from airflow_provider_healthcheck.feeds.listing import Watch, plan_watch
from airflow_provider_healthcheck.feeds.state import is_waived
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
from airflow_provider_healthcheck.feeds.task.stage_rules import Balance, Content, Count, StageRule
from airflow_provider_healthcheck.feeds.task.stage_wait import StageTask
from airflow_provider_healthcheck.lineage.task.notes import notes_of
from airflow_provider_healthcheck.tables.sender import Sender, has_two_readings
from airflow_provider_healthcheck.text import counted
from airflow_provider_healthcheck.waits.task.polling import MakeTrigger, NextPoll, TaskMemory, fixed_deadline

_DEADLINE_KEY = "stage_deadline"
_SEEN_KEY = "stage_seen"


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
        checks[StageControl(Control.RECONCILIATION, rule.target, rule.source)].append(places.balance(rule))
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

    def balance(self, rule: Reconciliation) -> Balance:
        source, target = self.named(rule.source), self.named(rule.target)
        quarantine = self.declared(rule.quarantine) if rule.quarantine else None
        loaded = tuple(map(rule.in_target, rule.sums))
        for place, sums in ((source, rule.sums), (target, loaded), (quarantine, rule.sums + loaded)):
            if place:
                place.sums = list(dict.fromkeys([*place.sums, *sums]))
        may_be_unclear = rule.source != self._task.source_stage and any(map(has_two_readings, self._columns.values()))
        first = (one for one in self._rules if (one.source, one.target) == (self._task.source_stage, rule.source))
        earlier = next((one for one in first if may_be_unclear and (one.sums or one.key)), None)
        return Balance(rule, source, target, quarantine, self.balance(earlier) if earlier else None)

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

    @property
    def _rules(self) -> Sequence[Reconciliation]:
        return self._task.feed.reconciliation if self._task.feed else self._task.reconciliation

    @cached_property
    def _columns(self) -> dict[str, Column]:
        """The declared ones by key, also under the names that loads give them."""
        schema = self._task.schema
        columns = {column_key(name): column for name, column in ((schema and schema.columns) or {}).items()}
        for old, new in (pair for rule in self._rules for pair in rule.renamed.items()):
            if column := columns.get(column_key(old)):
                columns.setdefault(column_key(new), column)
        return columns

    @cached_property
    def _source(self) -> Place:
        task, feed = self._task, self._task.feed
        watch = self._paced(task.watch_delivered(self._context, self._subject.slot))
        if task.table:
            return TablePlace(task.table, watch, self._connections, Sender(self._columns, is_source=True))
        baseline = read_baseline(feed.name, feed.schema) if feed and feed.schema else None
        checks = StageChecks.of(landing_checks(feed), self._subject.slot, reach_of(task), task.schema)
        rules = DeliveryRules(task.structure, task.schema, baseline, feed.error_view if feed else None, checks=checks)
        return FilesPlace(rules.without_content(), watch, self._connections)

    def _make(self, stage: Stage) -> Place:
        slot = self._subject.slot
        if isinstance(stage, Table):
            watch = plan_watch(slot, stage, stage.conn_id, Arrival(), Structure())
            return TablePlace(
                stage, self._paced(watch), self._connections, Sender(self._columns, self._task.structure.nulls)
            )
        watch = self._task.watch_written(self._context, slot, stage)
        nulls = tuple(dict.fromkeys([*stage.structure.nulls, *self._task.structure.nulls]))
        rules = DeliveryRules(stage.structure.model_copy(update={"nulls": nulls}))
        # The files themselves show how any other column is spelt.
        spelt = {key: one for key, one in self._columns.items() if one.format or one.scale or one.timezone}
        return FilesPlace(rules, self._paced(watch), self._connections, Sender(spelt) if spelt else None)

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
