"""A feed's charts and their axes.

Positions are percentages, so that a chart fits any width and its text keeps its size.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import count
from math import ceil, floor
from statistics import median
from typing import NamedTuple
from zoneinfo import ZoneInfo

from airflow_provider_healthcheck.board import formatting
from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.feeds.status.model import SlotStatus, Status

_MOST_INTERVALS = 4
_MINUTE_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)
_MINUTES_A_DAY = 1440
MINUTE = timedelta(minutes=1)
_MOST_LABELS = 5
_WIDEST_BAR = 6.0
# In percent of a chart's height. To scale, a few bad rows would be less than a pixel.
_THINNEST_PART = 2
_ROOM_FOR_ABSENT = 22
_ROW_CONTROLS = (Control.STRUCTURE, Control.COMPLETENESS)


@dataclass(frozen=True)
class Axis:
    ticks: range
    top: float = 0
    """Where its highest tick is drawn."""

    def y(self, value: float) -> float:
        """From the top."""
        return round(self.top + (100 - self.top) * (self.ticks[-1] - value) / (self.ticks[-1] - self.ticks[0]), 2)


def count_axis(values: Sequence[float]) -> Axis:
    return _axis(values, _round_step)


def minute_axis(values: Sequence[float]) -> Axis:
    """Ticks on whole minutes, hours or days."""

    def step(least: float) -> int:
        days = _round_step(least / _MINUTES_A_DAY)
        return next((minutes for minutes in _MINUTE_STEPS if minutes >= least), days * _MINUTES_A_DAY)

    return _axis(values, step)


def centres(marks: int) -> list[float]:
    return [round(100 * (index + 0.5) / marks, 2) for index in range(marks)]


def _axis(values: Sequence[float], step_of_at_least: Callable[[float], int]) -> Axis:
    """Always holds zero and every value."""
    low, high = min([0, *values]), max([0, *values])
    step = step_of_at_least((high - low) / _MOST_INTERVALS)
    first = floor(low / step)
    last = max(ceil(high / step), first + 1)
    return Axis(range(first * step, last * step + 1, step))


def _round_step(least: float) -> int:
    steps: int = next(digit * 10**power for power in count() for digit in (1, 2, 5) if digit * 10**power >= least)
    return steps


class Mark(NamedTuple):
    x: float
    y: float
    status: Status
    text: str
    passed_y: float = 0
    """In a bar of rows, where those that passed end."""


@dataclass(frozen=True)
class Chart:
    ticks: list[tuple[float, str]]
    labels: list[tuple[float, tuple[str, ...]]]
    marks: list[Mark]
    width: float = 0
    zero_y: float = 100
    grace_y: float = 100
    top: float = 0
    """Above this are the marks that have no value."""


def usual_lateness(slots: Sequence[SlotStatus]) -> timedelta | None:
    """Negative when early."""
    known = [minutes for minutes in map(_minutes_late, slots) if minutes is not None]
    return median(known) * MINUTE if known else None


def arrival_chart(slots: Sequence[SlotStatus]) -> Chart | None:
    """A delivery that has not come has no time, so it is drawn in a row of its own above the axis."""
    drawn = [(x, slot, _minutes_late(slot)) for x, slot in _placed(slots) if _has_arrival_news(slot)]
    if not drawn:
        return None
    grace = (slots[0].slot.breached_at - slots[0].slot.due) / MINUTE
    late = [minutes for _, _, minutes in drawn if minutes is not None]
    absent = len(late) < len(drawn)
    axis = replace(minute_axis([grace, *late]), top=_ROOM_FOR_ABSENT if absent else 0)
    marks = [
        Mark(x, 0 if minutes is None else axis.y(minutes), _arrival(slot), _arrival_text(slot))
        for x, slot, minutes in drawn
    ]
    ticks = [(axis.y(tick), _offset(tick)) for tick in axis.ticks]
    return Chart(ticks, _labels(slots), marks, zero_y=axis.y(0), grace_y=axis.y(grace), top=axis.top)


def row_chart(slots: Sequence[SlotStatus]) -> Chart | None:
    drawn = [(x, slot, slot.landing) for x, slot in _placed(slots) if slot.landing]
    if not drawn:
        return None
    axis = count_axis([rows.read for _, _, rows in drawn])
    marks = []
    for x, slot, rows in drawn:
        top = axis.y(rows.read)
        passed_y = min(max(axis.y(rows.passed), top + _THINNEST_PART), 100) if rows.held_back else top
        marks.append(Mark(x, top, _rows_status(slot), f"{slot.slot.describe()}: {rows.describe()}", passed_y))
    ticks = [(axis.y(tick), formatting.short_number(tick)) for tick in axis.ticks]
    return Chart(ticks, _labels(slots), marks, width=min(_WIDEST_BAR, round(66 / len(slots), 2)))


def _placed(slots: Sequence[SlotStatus]) -> list[tuple[float, SlotStatus]]:
    return list(zip(centres(len(slots)), reversed(slots), strict=True))


def _labels(slots: Sequence[SlotStatus]) -> list[tuple[float, tuple[str, ...]]]:
    return time_labels([slot.slot.at for slot in reversed(slots)], slots[0].slot.timezone)


def time_labels(times: Sequence[datetime], timezone: str) -> list[tuple[float, tuple[str, ...]]]:
    """``times`` are oldest first."""
    labelled = list(zip(centres(len(times)), times, strict=True))[:: -ceil(len(times) / _MOST_LABELS)]
    one_a_day = len({at.astimezone(ZoneInfo(timezone)).date() for at in times}) == len(times)
    lines = (formatting.day,) if one_a_day else (formatting.clock, formatting.day)
    return [(x, tuple(line(at, timezone) for line in lines)) for x, at in labelled]


def _arrival(slot: SlotStatus) -> Status:
    return slot.controls[Control.ARRIVAL].status


def _has_arrival_news(slot: SlotStatus) -> bool:
    return slot.arrived_at is not None or slot.on_time is False or _arrival(slot).at_risk


def _arrival_text(slot: SlotStatus) -> str:
    verdict = slot.controls[Control.ARRIVAL]
    return f"{slot.slot.describe()}: {verdict.label}. {verdict.found}"


def _rows_status(slot: SlotStatus) -> Status:
    return min((slot.controls[control].status for control in _ROW_CONTROLS), key=lambda status: status.rank)


def _minutes_late(slot: SlotStatus) -> float | None:
    return (slot.arrived_at - slot.slot.due) / MINUTE if slot.arrived_at else None


def _offset(minutes: int) -> str:
    return f"{'+' if minutes > 0 else '−'}{formatting.span(minutes * MINUTE)}" if minutes else "Due"
