"""One metric over time, with the band in which it was usual."""

from datetime import datetime
from typing import Literal, NamedTuple

from airflow_provider_healthcheck.content.learned.history import Learned
from airflow_provider_healthcheck.content.learned.profile import ROWS, Metric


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
    return {ROWS: "Rows"} if learned.lessons else {}


def plot(learned: Learned, metric: Metric) -> Plot:
    points = [
        Point(one.occasion.at, one.profile.rows, None, None, metric in one.unusual, one.adopted)
        for one in learned.lessons
        if metric == ROWS
    ]
    return Plot("Rows", "number", points)
