"""A scorecard's numbers and a slot's evidence in words, the same in a terminal and on a page."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import yaml

from airflow_provider_healthcheck.events.model import EventKind
from airflow_provider_healthcheck.events.results import CheckResult, Finding
from airflow_provider_healthcheck.feeds.deliveries import DeliveredFile
from airflow_provider_healthcheck.feeds.status.model import Status
from airflow_provider_healthcheck.reports.evidence import CheckMade, DeliveryProof, Happening, SlotEvidence
from airflow_provider_healthcheck.reports.scores import Punctuality, Quality, Score
from airflow_provider_healthcheck.text import counted
from airflow_provider_healthcheck.units import format_duration

_DONE = {
    EventKind.MARKED_RECOVERED: "Marked it as Recovered",
    EventKind.SCHEMA_ACCEPTED: "Accepted the change",
    EventKind.NORMAL_ADOPTED: "Adopted it as the new normal",
    EventKind.CHECK_REQUESTED: "Had tasks run again",
    EventKind.CORRECTION_REQUESTED: "Had the correction loaded",
    EventKind.RERUN_REQUESTED: "Had its run made up",
    EventKind.RUNS_DISMISSED: "Dismissed its run",
    EventKind.BACKLOG_DISMISSED: "Dismissed a backlog",
    EventKind.FEED_PUBLISHED: "Published the declaration",
}


class Section(NamedTuple):
    title: str
    lines: Sequence[str] = ()
    headers: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    code: str = ""


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:g}%"


def points(change: float | None) -> str:
    return "–" if change is None else f"{change:+g}" if change else "0"


def lasting(seconds: int | None) -> str:
    """Its two largest units."""
    return "–" if seconds is None else " ".join(format_duration(timedelta(seconds=seconds)).split()[:2])


def arrival_words(score: Score) -> str:
    if score.arrival is Punctuality.LATE and score.arrived_at:
        return f"Late by {lasting(max(1, round((score.arrived_at - score.due_at).total_seconds())))}"
    return "Late, still awaited" if score.arrival is Punctuality.LATE else _plain(score.arrival)


def quality_words(score: Score) -> str:
    if score.quality is Quality.WRONG:
        corrected = [counted(score.corrections, "correction")] if score.corrections else []
        return "No: " + ", ".join([*(_plain(code).lower() for code in score.codes.split()), *corrected])
    return "–" if score.quality is None else "Yes" if score.quality is Quality.RIGHT else "Not checked"


def recovery_words(score: Score) -> str:
    if score.recovery_seconds is not None:
        return f"After {lasting(score.recovery_seconds)}"
    return {None: "–", True: "Yes", False: "No"}[score.put_right]


def _plain(code: str) -> str:
    return code.removeprefix("action.").replace("_", " ").capitalize()


class EvidenceDocument:
    def __init__(self, evidence: SlotEvidence) -> None:
        self._evidence = evidence
        self.title = f"Evidence for {evidence.feed}, slot {self._time(evidence.slot)}"

    def sections(self) -> Iterator[Section]:
        evidence = self._evidence
        yield Section("Summary", list(self._summary()))
        yield Section("What this document cannot show", evidence.gaps)
        if status := evidence.status:
            rows = [(c.control.capitalize(), c.label, c.expected, c.found, c.cause) for c in status.controls.values()]
            yield Section("Controls, as last judged", (), ("Control", "Status", "Expected", "Found", "Cause"), rows)
        yield from map(self._delivery, evidence.deliveries)
        for noticed in evidence.history:
            if noticed.files:
                yield self._files(f"Change noticed {self._time(noticed.at)}", [noticed.message], noticed.files)
        headers = ("Time", "Delivery", "Check", "Result", "Expected", "Found", "Task")
        yield _table("Checks", headers, [row for check in evidence.checks for row in self._check(check)])
        yield self._counts()
        yield _table("What people did", ("Time", "Who", "What", "Why"), list(map(self._action, evidence.actions)))
        history = [(self._time(one.at), one.kind, one.message) for one in evidence.history]
        yield _table("Other events", ("Time", "Event", "What happened"), history)
        for number, version in enumerate(evidence.declarations):
            role = "Declaration in force when a task ran" if number else "Declaration in force for the slot"
            since = f"Version {version.version}, first seen {self._time(version.valid_from)}. Defaults are filled in."
            yield Section(role, [since], code=yaml.safe_dump(version.declaration, sort_keys=False, allow_unicode=True))

    def _time(self, time: datetime | None) -> str:
        return f"{time.astimezone(ZoneInfo(self._evidence.timezone)):%Y-%m-%d %H:%M:%S %Z}" if time else "Not known"

    def _summary(self) -> Iterator[str]:
        evidence, score = self._evidence, self._evidence.score
        yield f"Status: {evidence.label or 'no longer known'}."
        if score:
            came = f" It arrived {self._time(score.arrived_at)}." if score.arrived_at else ""
            yield f"Arrival: {arrival_words(score)}. It was due {self._time(score.due_at)}.{came}"
        if score and score.quality:
            yield f"Right first time? {quality_words(score)}."
        yield f"Made {self._time(evidence.made_at)} by {evidence.made_by}, for the DAG {evidence.dag_id}."

    def _delivery(self, one: DeliveryProof) -> Section:
        fate = f"handed on to be loaded {self._time(one.passed_at)}" if one.passed_at else "did not pass"
        lines = [
            f"{counted(one.file_count, 'file')}, {counted(one.size, 'byte')}. Checked {self._time(one.checked_at)}, "
            f"and {fate}.",
            *([f"{one.rows.describe()}."] if one.rows else []),
            *([f"Its quarantine is {one.quarantine}"] if one.quarantine else []),
        ]
        return self._files(f"Delivery {one.number}{', a correction' if one.is_correction else ''}", lines, one.files)

    def _files(self, title: str, lines: Sequence[str], files: Sequence[DeliveredFile]) -> Section:
        rows = [
            (f.url, f"{f.size:,}", self._time(f.modified), f.version, f.sha256 or _why_no_hash(f.left_out))
            for f in files
        ]
        return Section(title, lines, ("File", "Bytes", "Modified", "Version", "SHA-256"), rows)

    def _check(self, check: CheckMade) -> Iterator[Sequence[str]]:
        result, task = check.result, check.task
        by = f"{task.task_id}, try {task.try_number or 1}, of {task.run_id}" if task else ""
        outcome = _outcome(result.outcome) + (", waived" if result.waived else "")
        delivery = str(check.delivery or "–")
        yield self._time(check.at), delivery, _name(result), outcome, result.expected, result.found, by
        yield from (("", "", f"↳ {one.name}", _outcome(one.outcome), "", one.found, "") for one in result.checks)
        yield from (("", "", "↳ finding", one.code, "", _finding(one), "") for one in result.findings)

    def _counts(self) -> Section:
        status = self._evidence.status
        results = [result for control in status.controls.values() for result in control.results] if status else []
        rows = [
            (
                stage,
                f"{count:,}",
                "; ".join(_comparison(r) for r in results if r.stage == stage and r.source_stage) or "–",
            )
            for stage, count in (status.rows.items() if status else ())
        ]
        lines = [f"At landing, {status.landing.describe()}."] if status and status.landing else []
        return _table("Latest counts from stage to stage", ("Stage", "Rows", "Compared with"), rows, lines)

    def _action(self, action: Happening) -> Sequence[str]:
        what = "Waived the findings" if action.waived else _DONE.get(action.kind, _plain(action.kind))
        what += f" ({action.control})" if action.control else ""
        return self._time(action.at), action.actor or "", what, action.message


def _table(title: str, headers: Sequence[str], rows: Sequence[Sequence[str]], lines: Sequence[str] = ()) -> Section:
    return Section(title, lines, headers, rows) if rows else Section(title, ["The log holds none."])


def _why_no_hash(left_out: bool) -> str:
    return "Left out: no longer part of its table" if left_out else "Not read in full"


def _outcome(outcome: str) -> str:
    return "Could not check" if outcome == Status.UNCHECKED else _plain(outcome)


def _name(result: CheckResult) -> str:
    against = f" against {result.source_stage}" if result.source_stage else ""
    return f"{result.control.capitalize()} of {result.stage}{against}"


def _finding(finding: Finding) -> str:
    lines = f"at line {', '.join(map(str, finding.lines))}" if finding.lines else None
    where = " ".join(filter(None, [finding.file, lines]))
    return f"{finding.message} ({where})" if where else finding.message


def _comparison(result: CheckResult) -> str:
    source = "not counted" if result.source_rows is None else counted(result.source_rows)
    quarantined = f", {result.quarantined:,} quarantined" if result.quarantined else ""
    return f"{result.source_stage}, {source}{quarantined}: {_outcome(result.outcome).lower()}"
