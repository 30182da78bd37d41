"""What to do about a check's result. A step names a button only where pressing it can help."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from airflow_provider_healthcheck.content.results import LEARNED, NOTHING_TO_IGNORE, UNUSUAL
from airflow_provider_healthcheck.events.results import CheckResult, Control, Outcome
from airflow_provider_healthcheck.feeds.controls.column_changes import ColumnChange, changes_in
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.feeds.state import can_be_waived
from airflow_provider_healthcheck.feeds.status.model import Shortfall
from airflow_provider_healthcheck.names import LANDING
from airflow_provider_healthcheck.text import quote_name


class Action(StrEnum):
    """Each is the text of its button."""

    ACCEPT = "Accept schema change"
    ADOPT = "This is the new normal"
    CHECK_AGAIN = "Check again"
    LOAD_AGAIN = "Load again"
    LOAD_CORRECTION = "Load the correction"
    CONTINUE = "Let the run continue"
    RECOVER = "Mark as Recovered"

    @classmethod
    def named_in(cls, text: str) -> set["Action"]:
        return {action for action in cls if action in text}


READ_THE_LOG = "Read the task's log and fix the cause, then use Check again."
WHILE_HELD = "Put right what holds it up. The run then goes on by itself."
ADOPT_IT = "If the change is intended, use This is the new normal."
_ASK_THE_SENDER = "Ask the sender for a corrected delivery, then use Check again."
_DRIFT_CODES = {"MISSING_COLUMN", "NEW_COLUMN", "TYPE_CHANGED", "COLUMN_ORDER", "FORMAT_CHANGED", "MORE_FINDINGS"}
# The delivery may be sound, and the declaration at fault.
_DECLARE = {
    "AMBIGUOUS_FORMAT": "Declare the column's format or time zone in the feed",
    "NOT_SUMMABLE": "Ask the sender for a corrected delivery, or take the column out of the feed's sums",
    "TABLE_LOG": "Point the feed at files that it can read, as the finding says",
}


def needs_loading_again(result: CheckResult) -> bool:
    """What ``land`` recorded is out of date, so checking the stage again would find the same."""
    return any(finding.code == "FILE_CHANGED" for finding in result.findings)


def is_unusual(result: CheckResult) -> bool:
    return any(finding.code == UNUSUAL for finding in result.findings)


def is_only_unusual(result: CheckResult) -> bool:
    fine = (Outcome.PASSED, Outcome.NOT_APPLICABLE)
    return is_unusual(result) and all(check.name == LEARNED or check.outcome in fine for check in result.checks)


def why_not_accept(feed: Feed | None, changes: Sequence[ColumnChange]) -> str | None:
    """With these columns as its baseline, the feed's own rules would fail every delivery."""
    if feed is None:
        return None
    rules = [rule for rule in feed.reconciliation if rule.source == LANDING]
    trailer = feed.structure.trailer
    summed = [*(name for rule in rules for name in rule.sums), *(trailer.sum_fields if trailer else ())]
    matched = [name for rule in rules for name in (*rule.key, *(rule.compare or ()), *rule.renamed, *rule.within)]
    for change in changes:
        key, removed = column_key(change.column), change.kind == "removed"
        if key in map(column_key, summed) and (removed or (change.kind, change.after) == ("retyped", "string")):
            return f"The feed totals the column {quote_name(change.column)}, so this change cannot be accepted."
        if key in map(column_key, matched) and removed:
            return f"The feed compares rows by {quote_name(change.column)}, so this change cannot be accepted."
    return None


@dataclass(frozen=True)
class Adviser:
    feed: Feed | None
    landed: bool
    """Whether a task checked the delivery itself, so that the run can start again from there."""
    changes: Sequence[ColumnChange] | None = None
    """How the columns differ from today's baseline, where that is known."""

    def after(self, result: CheckResult) -> str:
        if result.outcome is Outcome.UNCHECKED:
            return (result.diagnosis and result.diagnosis.advice) or READ_THE_LOG
        if result.outcome is Outcome.ACCEPTABLE_DRIFT:
            return self._after_drift(result)
        if result.control is Control.CONTENT and result.outcome in (Outcome.WARNING, Outcome.FAILED):
            return f"{self._after_content(result)} {ADOPT_IT if is_unusual(result) else ''}".strip()
        if result.outcome in (Outcome.PASSED, Outcome.NOT_APPLICABLE):
            return ""
        return self._after_landing(result) if result.stage == LANDING else self._after_stage(result)

    def shortfall(self, result: CheckResult) -> Shortfall:
        return Shortfall.NOT_LOADED if self.feed and result.stage == LANDING else Shortfall.RUN_STOPPED

    def after_mark(self, result: CheckResult) -> str:
        """A person marked it as Recovered, and its task is still failed."""
        step = f"{self.shortfall(result).sentence} {self.after(result)}"
        if can_be_waived(result) and Action.CONTINUE not in step:
            return f"{step} To go on with it as it is, use Let the run continue."
        return step

    def _changes(self, result: CheckResult) -> Sequence[ColumnChange]:
        if result.control is not Control.SCHEMA:
            return ()
        return changes_in(result) if self.changes is None else self.changes

    def _after_content(self, result: CheckResult) -> str:
        if result.task_check:
            return "Read the task's log and have the data corrected, then use Check again."
        if result.outcome is Outcome.WARNING and {finding.code for finding in result.findings} == {NOTHING_TO_IGNORE}:
            return "Nothing was stopped. Correct the name in the feed, or remove it."
        if result.outcome is Outcome.WARNING:
            return "Nothing was stopped. Take the findings to whoever makes the data."
        step = self._after_landing(result) if result.stage == LANDING else self._after_stage(result)
        can_go_on = can_be_waived(result) and Action.CONTINUE not in step
        return f"{step} To go on with it as it is, use Let the run continue." if can_go_on else step

    def _after_drift(self, result: CheckResult) -> str:
        if changes := self._changes(result):
            review = "Review the change. To make it the baseline, use Accept schema change."
            return why_not_accept(self.feed, changes) or review
        return "These columns have since been accepted." if changes_in(result) else "Take the findings to the sender."

    def _after_landing(self, result: CheckResult) -> str:
        changes = self._changes(result)
        if refusal := why_not_accept(self.feed, changes):
            return f"{refusal} Ask the sender for a corrected delivery, or edit the feed, then use Check again."
        for finding in result.findings:
            if finding.code in _DECLARE:
                return f"{_DECLARE[finding.code]}, then use Check again."
        rest = "" if _is_only_drift(result) else " The other findings may still need a corrected delivery."
        if changes:
            otherwise = "Otherwise ask the sender for a corrected delivery, then use Check again."
            return f"If the change is intended, use Accept schema change.{rest} {otherwise}"
        if result.control is Control.SCHEMA and changes_in(result):
            return f"These columns have since been accepted.{rest} Use Check again."
        if result.control is Control.COMPLETENESS:
            return f"{_ASK_THE_SENDER} If the count is right, use Let the run continue."
        return _ASK_THE_SENDER

    def _after_stage(self, result: CheckResult) -> str:
        can_load = self.landed and self.feed is not None
        if needs_loading_again(result):
            how = "use Load again" if can_load else "clear the task that landed it, and those after it"
            return f"To check and load the delivery as it is now, {how}."
        if all(finding.code == "TOO_MANY_QUARANTINED" for finding in result.findings):
            how = "use Load again" if can_load else "load them and use Check again"
            return f"Have the bad rows corrected, then {how}. To go on without them, use Let the run continue."
        step = f"Correct this slot's rows in {result.stage}, then use Check again."
        if can_load:
            step += " To have the DAG load them afresh, fix the cause and use Load again."
        if result.control is Control.COMPLETENESS:
            step += " If the count is right, use Let the run continue."
        return step


def _is_only_drift(result: CheckResult) -> bool:
    retyped = {column_key(change.column) for change in changes_in(result) if change.kind == "retyped"}
    return all(
        finding.code in _DRIFT_CODES
        or (finding.code == "TYPE_MISMATCH" and column_key(finding.column or "") in retyped)
        for finding in result.findings
    )
