"""The rules of a stage, each applied to the places that hold its rows."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import product
from math import ceil

from airflow_provider_healthcheck.events.model import stable_id
from airflow_provider_healthcheck.events.results import CheckResult, Control, Outcome
from airflow_provider_healthcheck.feeds.controls.completeness import allowance, check_completeness, usual_rows
from airflow_provider_healthcheck.feeds.controls.reconciliation import (
    ReconciliationMeasures,
    judge_reconciliation,
)
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.feeds.declarations.stages import Completeness, Reconciliation
from airflow_provider_healthcheck.feeds.state import History
from airflow_provider_healthcheck.feeds.task.places import (
    Place,
    TablePlace,
)
from airflow_provider_healthcheck.feeds.task.reporting import read_history
from airflow_provider_healthcheck.feeds.task.run_slot import RunSlot
from airflow_provider_healthcheck.tables.columns import TableColumn
from airflow_provider_healthcheck.tables.compare import RowDifference, compare_rows
from airflow_provider_healthcheck.tables.measures import Measures, RowGaps
from airflow_provider_healthcheck.tables.sender import Spelt, unclear_error
from airflow_provider_healthcheck.text import counted, quote_name, show_invisible

log = logging.getLogger(__name__)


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
    earlier: "Balance | None" = None
    """The source's own reconciliation, which can show how its text is to be read."""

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
        """Where text can be read in two ways, the source's values show which holds."""
        if self.earlier and self._unclear(self.source):
            self.earlier.judge()
        for column in self._unclear(self.source):
            # A copy of the text is right whichever it means. Anything else may have misread it.
            if not self.target.unclear([self.rule.in_target(column.name)]):
                raise unclear_error(self.source.rows.label, column)
        unclear = {place: columns for place in self.watched if (columns := self._unclear(place))}
        if not unclear or self._unclear(self.source):
            return self._judge()
        results = {}
        for ways in product((Spelt.AS_SENT, Spelt.PLAINLY), repeat=len(unclear)):
            for (place, columns), spelt in zip(unclear.items(), ways, strict=True):
                log.info("Reading the text of %s %s", place.watch.source, spelt.value)
                place.assume(columns, spelt)
            results[ways] = self._judge()
        passing = [ways for ways, result in results.items() if not result.findings]
        for number, (place, columns) in enumerate(unclear.items()):
            shown = {ways[number] for ways in passing}
            place.assume(columns, shown.pop() if len(shown) == 1 else Spelt.UNCLEAR)
        if passing:
            return results[passing[0]]
        nearest = min(results.values(), key=lambda result: len(result.findings))
        names = ", ".join(quote_name(column.name) for columns in unclear.values() for column in columns)
        note = f"It fails whether the text in {names} is read as the sender wrote it or as converted"
        return nearest.model_copy(update={"found": f"{nearest.found}. {note}"})

    def _unclear(self, place: Place) -> list[TableColumn]:
        """Among the columns whose values the rule uses."""
        rule, other = self.rule, self.target if place is self.source else self.source
        names = [*rule.sums, *rule.key, *(rule.compare or ())]
        if place is not self.source:
            names = [*map(rule.in_target, names), *(names if place is self.quarantine else ())]
        found = place.unclear(names) if names else []
        if rule.key and rule.compare is None and place is not self.quarantine:
            renamed = set(map(column_key, rule.renamed if place is self.source else rule.renamed.values()))
            rest = [column for column in place.unclear(None) if column not in found]
            if rest and other.measures.rows and not other.faults:
                found += [one for one in rest if column_key(one.name) in renamed or other.rows.find(one.name)]
        return found

    def _judge(self) -> CheckResult:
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
