"""One metric over time, with the band in which it was usual."""

from datetime import datetime
from typing import Literal, NamedTuple

from airflow_provider_healthcheck.content.learned.detector import Past
from airflow_provider_healthcheck.content.learned.history import Learned
from airflow_provider_healthcheck.content.learned.metrics import GAUGES, OVERLAP, gauge_of, readings
from airflow_provider_healthcheck.content.learned.profile import ROWS, Metric
from airflow_provider_healthcheck.content.learned.wording import label, shown

MOST_POINTS = 72
_ALWAYS_OFFERED = ("rows", "repeats", "nulls", "size", "age", "length", "distinct")


class Point(NamedTuple):
    slot: datetime
    value: float
    low: float | None
    high: float | None
    """Both are ``None`` while the feed was learning."""
    flagged: bool
    """Whether this metric was unusual in this delivery."""
    adopted: bool


class Plot(NamedTuple):
    label: str
    unit: Literal["share", "number"]
    """A share is from 0 to 1."""
    points: list[Point]


def plottable(learned: Learned) -> dict[Metric, str]:
    """The metrics worth offering, with their labels. Those of the latest flagged delivery come first."""
    lessons = learned.lessons[-MOST_POINTS:]
    if not lessons:
        return {}
    flagged = [metric for lesson in reversed(lessons) for metric in lesson.unusual]
    latest = [metric for metric in readings(lessons[-1].profile) if metric.name in _ALWAYS_OFFERED]
    offered = [*flagged, *latest, *[OVERLAP] * bool(lessons[-1].profile.row_hashes)]
    return {metric: label(metric) for metric in offered if metric.name.partition(":")[0] in GAUGES}


def plot(learned: Learned, metric: Metric) -> Plot:
    points = []
    for place, lesson in list(enumerate(learned.lessons))[-MOST_POINTS:]:
        past = Past(learned.lessons[:place], lesson.occasion, lesson.profile.version)
        if reading := past.read(metric, lesson.profile):
            band = None if past.still_to_learn() else past.band(metric, reading)
            low, high = (shown(metric, end, lesson.occasion) for end in (band.low, band.high)) if band else (None, None)
            value = lesson.profile.rows if metric == ROWS else shown(metric, reading.value, lesson.occasion)
            points.append(Point(lesson.occasion.at, value, low, high, metric in lesson.unusual, lesson.adopted))
    return Plot(label(metric), "share" if gauge_of(metric).scale == "share" else "number", points)
