"""Whether a stage holds as many rows as it should."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from itertools import groupby, pairwise
from math import log10
from typing import NamedTuple

from airflow_provider_healthcheck.content.learned.forecast import Timeline, rebased
from airflow_provider_healthcheck.content.learned.occasions import (
    HOLIDAY,
    HOLIDAY_FACTOR,
    MONTH_END_FACTOR,
    cadence_of,
    holidays_of,
    knows_month_ends,
    occasion_of,
)
from airflow_provider_healthcheck.content.learned.profile import Cadence, Occasion
from airflow_provider_healthcheck.events.results import CheckResult, Control, Finding, Outcome
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.stages import Completeness
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.state import History, PastSlot
from airflow_provider_healthcheck.text import counted
from airflow_provider_healthcheck.units import RowLimit

LASTING = 5
"""After this many unusual counts in a row, they are the usual ones."""


class Allowance(NamedTuple):
    """The counts that the calendar explains, however far they are from the usual one."""

    least: int
    most: int
    occasion: str


def check_completeness(
    rules: Sequence[Completeness],
    stage: str,
    rows: int,
    slot: Slot,
    history: Callable[[], History],
    feed: Feed | None = None,
) -> CheckResult:
    """``history`` is read only if a rule asks for the usual count."""
    past = history() if any(rule.usual_within and rule.stage == stage for rule in rules) else History()
    usual = usual_rows(past, slot, stage, near=rows, feed=feed)
    allowed = None if usual is None else allowance(past, slot, stage, usual, feed)
    by_weekday = _cadence(past, slot) in ("hourly", "daily")
    return judge_completeness(rules, stage, rows, usual, by_weekday=by_weekday, allowed=allowed)


def allowance(history: History, slot: Slot, stage: str, usual: Decimal, feed: Feed | None) -> Allowance | None:
    """As the learned checks make for a holiday, and for a month end until they have seen one."""
    good = [past for past in history.slots if past.slot < slot.at and stage in past.rows]
    *occasions, now = _occasions(history, good, slot, feed)
    if HOLIDAY in now.marks:
        week = [
            past.rows[stage]
            for past, one in zip(good, occasions, strict=True)
            if now.at - one.at <= timedelta(days=8) and HOLIDAY not in one.marks and _is_same_time(now, one)
        ]
        counts = [int(usual), *week]
        return Allowance(-(-min(counts) // HOLIDAY_FACTOR), max(counts) * HOLIDAY_FACTOR, "around a holiday")
    # A month end does not explain a change that began before it.
    was_unusual = [stage in past.unusual for past in history.slots if past.slot < slot.at][-1:] == [True]
    if now.marks and not (was_unusual or knows_month_ends(now, occasions)):
        ordinary = usual_rows(history, slot, stage, feed=feed) or usual
        return Allowance(int(ordinary), int(ordinary) * MONTH_END_FACTOR, "at a first month end")
    return None


def _occasions(history: History, earlier: Sequence[PastSlot], slot: Slot, feed: Feed | None) -> list[Occasion]:
    cadence, is_holiday = _cadence(history, slot), holidays_of(feed)
    return [occasion_of(at, slot, is_holiday, cadence) for at in (*(past.slot for past in earlier), slot.at)]


def usual_rows(history: History, slot: Slot, stage: str, near: int = 0, feed: Feed | None = None) -> Decimal | None:
    """The forecast that the learned checks make, or ``None`` if no earlier slot is like this one.

    :param near: Picks one where several counts would be usual: at a month end, and just after a change was adopted.
    """
    earlier = [past for past in history.slots if past.slot < slot.at and stage in past.rows | past.unusual]
    *occasions, now = _occasions(history, earlier, slot, feed)
    adopted = _adopted(earlier, occasions, stage)
    good = [at for at, past in enumerate(earlier) if stage in past.rows or at in adopted]
    # A holiday or a month end says nothing of an ordinary day.
    akin = [at for at in good if at in adopted or now.marks or not occasions[at].marks]
    good = akin if any(_is_alike(now, occasions[at]) for at in akin) else good
    values = {at: log10((earlier[at].rows | earlier[at].unusual)[stage] + 1) for at in good}
    if not any(_is_alike(now, occasions[at]) for at in good):
        return None
    changes = {place for place, at in enumerate(good) if at in adopted}
    moved = rebased([occasions[at] for at in good], list(values.values()), changes)
    forecast = Timeline([*(occasions[at] for at in good), now]).forecast(moved)
    usual = [forecast.usual + off for off in (0, *forecast.marked[-2:])]
    ordinary = [at for at in good if at not in adopted and not occasions[at].marks]
    if ordinary[-1:] != good[-1:] and any(_is_alike(now, occasions[at]) for at in ordinary):
        source = values if good[-1] in adopted else dict(zip(good, moved, strict=True))
        timeline = Timeline([*(occasions[at] for at in ordinary), now])
        usual.append(timeline.forecast([source[at] for at in ordinary]).usual)
    return Decimal(max(0, round(10 ** min(usual, key=lambda one: abs(one - log10(near + 1))) - 1)))


def _adopted(slots: Sequence[PastSlot], occasions: Sequence[Occasion], stage: str) -> set[int]:
    """The places of the unusual counts that a person let pass, or that lasted, if only on one weekday."""
    adopted = {at for at, past in enumerate(slots) if stage in past.rows and stage in past.unusual}
    weekdays = ([at for at, one in enumerate(occasions) if one.local.weekday() == day] for day in range(7))
    for row in (range(len(slots)), *weekdays):
        for is_unusual, group in groupby(row, lambda at: stage in slots[at].unusual):
            if len(run := list(group)) >= LASTING and is_unusual:
                adopted.update(run)
    return adopted


def _cadence(history: History, slot: Slot) -> Cadence:
    """A check with no feed may not know its schedule, but its past slots show it."""
    times = [*(past.slot for past in history.slots if past.slot < slot.at), slot.at]
    is_rare = len(times) > 2 and all(later - earlier > timedelta(days=27) for earlier, later in pairwise(times))
    return "monthly" if is_rare else cadence_of(slot)


def _is_same_time(now: Occasion, past: Occasion) -> bool:
    """The night's slot says nothing about the afternoon's."""
    return now.cadence != "hourly" or past.local.time() == now.local.time()


def _is_alike(now: Occasion, past: Occasion) -> bool:
    return _is_same_time(now, past) and (
        past.local.weekday() == now.local.weekday() or now.cadence in ("weekly", "monthly")
    )


def judge_completeness(
    rules: Sequence[Completeness],
    stage: str,
    rows: int,
    usual: Decimal | None,
    *,
    by_weekday: bool = True,
    allowed: Allowance | None = None,
) -> CheckResult:
    """One verdict for those of ``rules`` that are about ``stage``."""
    rules = [rule for rule in rules if rule.stage == stage]
    excuse = ""
    is_far = any(rule.usual_within and usual is not None and _is_far(rows, usual, rule.usual_within) for rule in rules)
    if is_far and allowed and allowed.least <= rows <= allowed.most:
        excuse = (
            f"; the usual count is {usual:,.0f}, but {allowed.least:,} to {allowed.most:,} may come {allowed.occasion}"
        )
    compared = None if excuse else usual
    findings = tuple(
        Finding(control=Control.COMPLETENESS, code=code, message=f"{stage} has {counted(rows)}, {problem}")
        for rule in rules
        for code, problem in _problems(rule, rows, compared, " for this weekday" if by_weekday else "")
    )
    uncompared = usual is None and any(rule.usual_within for rule in rules)
    earlier = "earlier slot on this weekday" if by_weekday else "earlier slot"
    note = f"; not compared with the usual count, as no {earlier} has one" if uncompared else excuse
    return CheckResult(
        control=Control.COMPLETENESS,
        outcome=Outcome.FAILED if findings else Outcome.PASSED,
        stage=stage,
        expected=", ".join(bound for rule in rules for bound in _bounds(rule, compared)),
        found=counted(rows) + note,
        findings=findings,
        rows=rows,
    )


def _problems(rule: Completeness, rows: int, usual: Decimal | None, among: str) -> Iterator[tuple[str, str]]:
    if rows < rule.min_rows:
        yield "TOO_FEW_ROWS", f"below the minimum of {rule.min_rows:,}. Check that all of it was sent and loaded."
    if rule.max_rows is not None and rows > rule.max_rows:
        yield "TOO_MANY_ROWS", f"above the maximum of {rule.max_rows:,}. Check that it was not sent or loaded twice."
    if rule.usual_within and usual is not None and _is_far(rows, usual, rule.usual_within):
        yield "UNUSUAL_ROW_COUNT", _unusual(rows, usual, rule.usual_within, among)


def _is_far(rows: int, usual: Decimal, limit: RowLimit) -> bool:
    return abs(rows - usual) > limit.rows_of(usual)


def _unusual(rows: int, usual: Decimal, limit: RowLimit, among: str) -> str:
    direction, suspicion = ("fewer", "cut short") if rows < usual else ("more", "repeated")
    return (
        f"{abs(rows - usual):,.0f} {direction} than the usual {usual:,.0f}{among}; {limit} is allowed. "
        f"Check that it was not {suspicion}."
    )


def _bounds(rule: Completeness, usual: Decimal | None) -> Iterator[str]:
    if rule.max_rows is None:
        yield f"at least {counted(rule.min_rows)}"
    else:
        yield f"{rule.min_rows:,} to {counted(rule.max_rows)}"
    if rule.usual_within and usual is not None:
        yield f"within {rule.usual_within} of the usual {usual:,.0f}"


def unusual_counts(results: Iterable[CheckResult]) -> dict[str, int]:
    """By stage, the counts whose only fault was to be far from the usual one."""
    return {
        result.stage: result.rows
        for result in results
        if result.rows is not None and {finding.code for finding in result.findings} == {"UNUSUAL_ROW_COUNT"}
    }
