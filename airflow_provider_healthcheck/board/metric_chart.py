"""One metric of a feed's deliveries over time, with its usual band and the flagged slots."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, floor, isfinite, log10
from typing import NamedTuple

from airflow_provider_healthcheck.board import formatting
from airflow_provider_healthcheck.board.charts import Axis, Chart, centres, count_axis, time_labels
from airflow_provider_healthcheck.content.learned.history import Learned
from airflow_provider_healthcheck.content.learned.plot import Plot, Point, plot, plottable
from airflow_provider_healthcheck.content.learned.profile import Profile

_LINEAR_UP_TO = 20
"""With a wider ratio of largest to smallest, a linear axis would flatten the band."""
Ticks = list[tuple[float, str]]


class Dot(NamedTuple):
    x: float
    y: float
    band: tuple[float, float] | None
    """Its top and its bottom."""
    point: Point
    text: str


@dataclass(frozen=True)
class MetricChart:
    frame: Chart
    dots: list[Dot]
    label: str
    chosen: str
    choices: list[tuple[str, str]]


def metric_chart(learned: Learned, wanted: str | None, timezone: str) -> MetricChart | None:
    """``wanted`` is one of the ``choices``. By default it is the first, which was flagged if any was."""
    offered = plottable(learned)
    by_key = {f"{metric.name}:{metric.column}": metric for metric in offered}
    if (chosen := wanted if wanted in by_key else next(iter(by_key), None)) is None:
        return None
    drawn = plot(_narrowed(learned, by_key[chosen].column), by_key[chosen])
    points = drawn.points
    y, ticks = _scale(drawn, points)
    dots = [
        Dot(
            x,
            y(p.value),
            None if p.low is None or p.high is None else (y(p.high), y(p.low)),
            p,
            _text(drawn, p, timezone),
        )
        for x, p in zip(centres(len(points)), points, strict=True)
    ]
    labels = time_labels([point.slot for point in points], timezone) if points else []
    frame = Chart(ticks, labels, [], width=100 / (len(points) or 1))
    return MetricChart(frame, dots, drawn.label, chosen, [(key, offered[metric]) for key, metric in by_key.items()])


def _narrowed(learned: Learned, column: str) -> Learned:
    """Each point's band is worked out afresh, which would read every column of a wide feed thousands of times."""

    def narrow(profile: Profile) -> Profile:
        return profile.model_copy(
            update={"columns": {name: profile.columns[name] for name in {column} & profile.columns.keys()}}
        )

    lessons = (lesson.model_copy(update={"profile": narrow(lesson.profile)}) for lesson in learned.lessons)
    return Learned.model_construct(lessons=tuple(lessons))


def _scale(drawn: Plot, points: Sequence[Point]) -> tuple[Callable[[float], float], Ticks]:
    """Where a value is drawn. A band that reaches past the axis is cut off at its edge."""
    values = [point.value for point in points] or [0]
    if drawn.unit == "number" and 0 < _LINEAR_UP_TO * min(values) < max(values):
        powers = Axis(range(floor(log10(min(values))), ceil(log10(max(values))) + 1))
        ticks = [
            (powers.y(power), _figure(drawn, 10.0**power)) for power in powers.ticks[:: ceil(len(powers.ticks) / 6)]
        ]
        return lambda value: _within(powers.y(log10(value))) if value > 0 else 100, ticks
    largest = max(map(abs, values))
    edges = [edge for p in points for edge in (p.low, p.high) if edge is not None and abs(edge) <= 2 * (largest or 1)]
    # An axis has whole ticks.
    unit = 10.0 ** (floor(log10(max(map(abs, [*values, *edges])) or 1)) - 2)
    axis = count_axis([value / unit for value in [*values, *edges]])
    ticks = [(axis.y(tick), _figure(drawn, tick * unit)) for tick in axis.ticks]
    return lambda value: _within(axis.y(value / unit)), ticks


def _within(y: float) -> float:
    return min(max(y, 0), 100)


def _figure(drawn: Plot, value: float) -> str:
    if drawn.unit == "share":
        return f"{100 * value:.3g}%"
    if abs(value) < 1000:
        return f"{float(f'{value:.3g}'):g}"
    return f"{'-' if value < 0 else ''}{formatting.short_number(int(float(f'{abs(value):.3g}')))}"


def _text(drawn: Plot, point: Point, timezone: str) -> str:
    text = f"{formatting.moment(point.slot, timezone)}: {_figure(drawn, point.value)}."
    edges = (("from", point.low), ("up to", point.high))
    if usual := [f"{word} {_figure(drawn, edge)}" for word, edge in edges if edge is not None and isfinite(edge)]:
        text += f" Usual: {' '.join(usual)}."
    if point.flagged:
        text += " Flagged, and since adopted." if point.adopted else " Flagged."
    return text
