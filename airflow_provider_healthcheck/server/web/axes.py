"""A chart's axes. Positions are percentages, so that a chart fits any width and its text keeps its size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from math import ceil, floor

_MOST_INTERVALS = 4
_MINUTE_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)
_MINUTES_A_DAY = 1440


@dataclass(frozen=True)
class Axis:
    ticks: range

    def y(self, value: float) -> float:
        """From the top."""
        return round(100 * (self.ticks[-1] - value) / (self.ticks[-1] - self.ticks[0]), 2)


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
