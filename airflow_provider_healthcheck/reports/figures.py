"""A scorecard: scores added up, for each source system, domain or feed and for each step of a period."""

from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from enum import StrEnum
from functools import cache
from typing import Literal, NamedTuple, Self

from pydantic import Field

from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.reports.scores import Punctuality, Quality

Step = Literal["day", "week", "month"]
Grouping = Literal["source_system", "domain", "feed", "day", "week", "month"]
DAY = timedelta(days=1)


class Figure(StrEnum):
    """A set of slots. ``faults`` are those that were late, missing or not right first time."""

    DUE = "due"
    ON_TIME = "on_time"
    LATE = "late"
    MISSING = "missing"
    NOT_JUDGED = "not_judged"
    RIGHT_FIRST_TIME = "right_first_time"
    NOT_RIGHT_FIRST_TIME = "not_right_first_time"
    NOT_CHECKED = "not_checked"
    CORRECTIONS = "corrections"
    PUT_RIGHT = "put_right"
    NOT_PUT_RIGHT = "not_put_right"
    FAULTS = "faults"


COUNTED: dict[Figure, tuple[str, object]] = {
    **{Figure(punctuality): ("arrival", punctuality) for punctuality in Punctuality},
    Figure.RIGHT_FIRST_TIME: ("quality", Quality.RIGHT),
    Figure.NOT_RIGHT_FIRST_TIME: ("quality", Quality.WRONG),
    Figure.NOT_CHECKED: ("quality", Quality.NOT_CHECKED),
    Figure.PUT_RIGHT: ("put_right", True),
    Figure.NOT_PUT_RIGHT: ("put_right", False),
}
"""The figures that count the scores in which one field has one value."""


@cache
def _figures_of(arrival: str, quality: str | None, put_right: bool | None) -> list[Figure]:
    fields = {"arrival": arrival, "quality": quality, "put_right": put_right}
    return [figure for figure, (field, value) in COUNTED.items() if fields[field] == value]


class ScoreTally(NamedTuple):
    """So many scores that are alike in the first three fields. ``timed`` of them have a time to recover."""

    arrival: str
    quality: str | None
    put_right: bool | None
    slots: int
    corrections: int
    timed: int
    seconds: int
    longest: int


class Figures(Record):
    due: int = Field(description="The sum of on_time, late, missing and not_judged.")
    on_time: int
    late: int
    missing: int
    not_judged: int
    on_time_percent: float | None = Field(description="Of those that were judged, rounded down.")
    right_first_time: int
    not_right_first_time: int
    not_checked: int
    right_first_time_percent: float | None = Field(description="Of those that were checked, rounded down.")
    corrections: int
    put_right: int
    not_put_right: int
    mean_recovery_seconds: int | None
    longest_recovery_seconds: int | None

    @classmethod
    def of(cls, tallies: Iterable[ScoreTally]) -> Self:
        counts = dict.fromkeys(COUNTED, 0)
        corrections = timed = seconds = longest = 0
        for tally in tallies:
            for figure in _figures_of(tally.arrival, tally.quality, tally.put_right):
                counts[figure] += tally.slots
            corrections += int(tally.corrections)
            if tally.timed:
                timed, seconds, longest = timed + tally.timed, seconds + int(tally.seconds), max(longest, tally.longest)
        on_time, right = counts[Figure.ON_TIME], counts[Figure.RIGHT_FIRST_TIME]
        judged = on_time + counts[Figure.LATE] + counts[Figure.MISSING]
        return cls(
            **{figure.value: count for figure, count in counts.items()},
            due=judged + counts[Figure.NOT_JUDGED],
            on_time_percent=share_of(on_time, judged),
            right_first_time_percent=share_of(right, right + counts[Figure.NOT_RIGHT_FIRST_TIME]),
            corrections=corrections,
            mean_recovery_seconds=round(seconds / timed) if timed else None,
            longest_recovery_seconds=longest if timed else None,
        )


def share_of(part: int, whole: int) -> float | None:
    # One miss in ten thousand must not read as 100%.
    return 1000 * part // whole / 10 if whole else None


class Line(Record):
    name: str | None = Field(description="Null for the feeds that have no source system, or no domain.")
    start: date
    end: date
    figures: Figures
    previous_on_time_percent: float | None = Field(default=None, description="For as many days just before.")

    @property
    def change(self) -> float | None:
        """Of the share that was on time, in points."""
        now, before = self.figures.on_time_percent, self.previous_on_time_percent
        return None if now is None or before is None else round(now - before, 1)


class Scorecard(Record):
    by: Grouping
    total: Line
    lines: list[Line] = Field(description="The least punctual first, or else the earliest.")
    step: Step
    trend: list[Line] = Field(description="From the first step in which anything was due to the last.")
    uncounted: int = Field(description="Slots from before an upgrade or a rebuild that are in no figure yet.")
    stale: bool = Field(description="The monitor has stopped, so the latest slots may be left out.")

    @property
    def caveats(self) -> list[str]:
        uncounted = f"Earlier slots are still being counted, so the figures leave out {self.uncounted:,} of them."
        stale = "Monitoring has stopped, so the figures may leave out the latest slots."
        return [text for text, applies in ((uncounted, self.uncounted), (stale, self.stale)) if applies]


def step_for(start: date, end: date) -> Step:
    days = (end - start).days
    return "day" if days < 45 else "week" if days < 200 else "month"


def step_around(day: date, step: Step) -> tuple[date, date]:
    """Its first and last day. A week starts on Monday."""
    if step == "month":
        return day.replace(day=1), (day.replace(day=28) + 4 * DAY).replace(day=1) - DAY
    monday = day - day.weekday() * DAY
    return (monday, monday + 6 * DAY) if step == "week" else (day, day)


def steps_between(first: date, last: date, step: Step) -> Iterator[tuple[date, date]]:
    while first <= last:
        yield (around := step_around(first, step))
        first = around[1] + DAY
