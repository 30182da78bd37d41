"""The pieces that a sentence is cut into, and what "and" and "except" apply to among them.

Wherever that has two readings it is refused.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum
from itertools import pairwise
from typing import Any


class ClauseKind(Enum):
    """Each value is how a refusal names that kind of clause."""

    TIMES = "times of day"
    WINDOW = "a range of times"
    START = "a starting time"
    STEP = "an interval"
    MINUTES = "minutes past the hour"
    HOURS = "hours"
    DAY_PART = "a part of the day"
    WEEKDAYS = "days of the week"
    MONTH_DAYS = "days of the month"
    NTH_WEEKDAYS = "an nth weekday"
    NEAREST = "a business day of the month"
    BUSINESS_DAYS = "business days by number"
    WEEK_STEP = "an interval of weeks"
    MONTHS = "months"
    MONTH_STEP = "an interval of months"
    PERIOD = "a period"
    WITHIN = "a span"
    COUNT = "a count"
    EXCEPT = "an exception"
    ONLY_IF = "a condition"
    AND = "and"
    COMMA = "a comma"


TIME_KINDS = frozenset(
    {ClauseKind.TIMES, ClauseKind.WINDOW, ClauseKind.START, ClauseKind.STEP, ClauseKind.MINUTES, ClauseKind.HOURS}
)
DAY_KINDS = frozenset(
    {ClauseKind.WEEKDAYS, ClauseKind.MONTH_DAYS, ClauseKind.NTH_WEEKDAYS, ClauseKind.NEAREST, ClauseKind.BUSINESS_DAYS}
)


@dataclass(frozen=True)
class Clause:
    kind: ClauseKind
    value: Any = None
    joined_by: ClauseKind | None = None
    excluded: bool = False


Reader = Callable[[re.Match[str]], Iterable[Clause]]
Phrase = tuple[str, Reader]


def meaning(kind: ClauseKind, value: Any = None) -> Reader:
    return lambda _: [Clause(kind, value)]


def refusal(reason: str) -> Reader:
    def refuse(match: re.Match[str]) -> list[Clause]:
        raise ValueError(reason.format(match[0]))

    return refuse


def list_of(item: str, separator: str) -> str:
    return rf"(?:{item})(?: {separator}(?:{item})(?= |$))*"


def span(first: int, last: int, cycle: range) -> list[int]:
    """From first to last with both included, wrapping round the end of the cycle."""
    return [cycle[(first - cycle.start + step) % len(cycle)] for step in range((last - first) % len(cycle) + 1)]


def numbers_in(text: str, cycle: range, what: str) -> frozenset[int]:
    """The values of a list such as "1st , 5th to 7th"."""
    found: set[int] = set()
    for first, last in re.findall(r"(\d+)[a-z]*(?: to (?:the |day |minute |hour )*(\d+))?", text):
        for value in (first, last or first):
            if int(value) not in cycle:
                raise ValueError(f"{what} run from {cycle[0]} to {cycle[-1]}, so there is no {value}")
        found.update(span(int(first), int(last or first), cycle))
    return frozenset(found)


class Clauses:
    """The clauses of one schedule, by kind. Saying two different things of one kind is refused."""

    def __init__(self, clauses: Iterable[Clause]) -> None:
        self._all = list(clauses)

    def get(self, kind: ClauseKind) -> Any:
        values = self.every(kind)
        if len(values) > 1:
            raise ValueError(f"it gives {kind.value} twice; join them in one list, or use two feeds")
        return values.pop() if values else None

    def every(self, kind: ClauseKind) -> set[Any]:
        return {clause.value for clause in self._all if clause.kind is kind and not clause.excluded}

    def exclusions(self) -> list[Clause]:
        return [clause for clause in self._all if clause.excluded]

    def has(self, kinds: Iterable[ClauseKind]) -> bool:
        return any(self.every(kind) for kind in kinds)


_DATE_KINDS = {
    ClauseKind.MONTH_DAYS,
    ClauseKind.MONTHS,
    ClauseKind.NTH_WEEKDAYS,
    ClauseKind.NEAREST,
    ClauseKind.BUSINESS_DAYS,
}
_CONDITIONS = (
    {ClauseKind.MONTH_DAYS, ClauseKind.NTH_WEEKDAYS},
    {ClauseKind.NEAREST, ClauseKind.NTH_WEEKDAYS},
    {ClauseKind.NEAREST, ClauseKind.WEEKDAYS},
)


def alternatives(clauses: list[Clause]) -> list[list[Clause]]:
    """Splits "Mondays at 9 and Fridays at 9", or "January 1 and July 1", into whole schedules."""
    for cut, clause in enumerate(clauses):
        if cut and clause.joined_by and _is_whole(clauses[:cut]) and _is_whole(clauses[cut:]):
            return [*alternatives(clauses[:cut]), *alternatives([replace(clause, joined_by=None), *clauses[cut + 1 :]])]
    return _one_per_date(clauses)


def _is_whole(clauses: list[Clause]) -> bool:
    kinds = {clause.kind for clause in clauses}
    names_times = kinds & {ClauseKind.TIMES, ClauseKind.STEP}
    return (
        bool(names_times and kinds & (DAY_KINDS | {ClauseKind.PERIOD, ClauseKind.WEEK_STEP}))
        and clauses[0].kind is not ClauseKind.EXCEPT
    )


def _one_per_date(clauses: list[Clause]) -> list[list[Clause]]:
    places = [index for index, clause in enumerate(clauses) if clause.kind in _DATE_KINDS]
    if len(places) < 4 or len(places) % 2 or places != list(range(places[0], places[-1] + 1)):
        return [clauses]
    before, after = clauses[: places[0]], clauses[places[-1] + 1 :]
    dates = [(clauses[index], clauses[index + 1]) for index in places[::2]]
    paired = all((one.kind is ClauseKind.MONTHS) != (other.kind is ClauseKind.MONTHS) for one, other in dates)
    if not paired or not all(one.joined_by for one, _ in dates[1:]) or any(c.kind is ClauseKind.EXCEPT for c in before):
        return [clauses]
    return [[*before, replace(one, joined_by=dates[0][0].joined_by), other, *after] for one, other in dates]


def related(clauses: list[Clause]) -> list[Clause]:
    """Marks the exceptions, and checks that the rest can only be read one way."""
    clauses = _mark_exceptions(clauses)
    stated = [c for c in clauses if not c.excluded and c.kind is not ClauseKind.WITHIN and c.value != "month"]
    union = _day_union(stated)
    for clause in stated[1:]:
        if clause.joined_by is ClauseKind.AND and clause is not union:
            raise ValueError(
                f"'and' before {clause.kind.value} adds a second schedule; give each its own days and times"
            )
    _refuse_other_overlaps(stated, union is not None)
    return clauses


def _mark_exceptions(clauses: list[Clause]) -> list[Clause]:
    marked: list[Clause] = []
    for previous, clause in pairwise([Clause(ClauseKind.COMMA), *clauses]):
        in_exception = bool(marked) and marked[-1].excluded
        if clause.kind is ClauseKind.EXCEPT or (
            in_exception and clause.kind is ClauseKind.WITHIN and clause.value == "month"
        ):
            continue
        excluded = previous.kind is ClauseKind.EXCEPT or (in_exception and clause.joined_by is ClauseKind.AND)
        if in_exception and not excluded and not _ends_exception(clause, marked):
            raise ValueError("it is unclear how much of the sentence 'except' covers; put the exception last")
        marked.append(replace(clause, excluded=excluded))
    if clauses and clauses[-1].kind is ClauseKind.EXCEPT:
        raise ValueError("nothing follows 'except'")
    return marked


def _ends_exception(clause: Clause, before: list[Clause]) -> bool:
    """In "daily except Sunday at 6" the time can only belong to the schedule, which has none yet."""
    if all(earlier.excluded for earlier in before):
        return clause.joined_by is ClauseKind.COMMA
    return clause.kind in TIME_KINDS | {ClauseKind.DAY_PART} and not any(
        earlier.kind in TIME_KINDS for earlier in before
    )


def _day_union(stated: list[Clause]) -> Clause | None:
    """The second half of "the 1st and every Monday", the one pair of day fields that cron adds up."""
    for first, second in pairwise(stated):
        if {first.kind, second.kind} == {
            ClauseKind.MONTH_DAYS,
            ClauseKind.WEEKDAYS,
        } and second.joined_by is ClauseKind.AND:
            if any(clause.kind is ClauseKind.MONTHS and clause.joined_by is None for clause in stated[1:]):
                raise ValueError("it is unclear which days the months apply to; put them last, after a comma")
            return second
    return None


def _refuse_other_overlaps(stated: list[Clause], is_union: bool) -> None:
    kinds = {clause.kind for clause in stated}
    day_kinds = kinds & DAY_KINDS
    if ClauseKind.ONLY_IF in kinds:
        allowed = day_kinds in _CONDITIONS
    else:
        allowed = len(day_kinds) < 2 or (is_union and len(day_kinds) == 2)
    if not allowed:
        raise ValueError("it names days in two ways, which could mean either or both; keep one of them")
