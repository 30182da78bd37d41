import random
from datetime import UTC, datetime, timedelta

import pytest

from airflow_provider_healthcheck import Anomalies
from airflow_provider_healthcheck.board.metric_chart import metric_chart
from airflow_provider_healthcheck.content.learned.history import Learned, remember
from airflow_provider_healthcheck.content.learned.judging import judge
from airflow_provider_healthcheck.content.learned.measuring import measure
from airflow_provider_healthcheck.content.learned.plot import plot, plottable
from airflow_provider_healthcheck.content.learned.profile import Occasion


@pytest.fixture(scope="module")
def learned():
    """Its amounts go to cents on the last of 14 days."""
    learned, chance = Learned(), random.Random(0)
    for day in range(14):
        at, unit = datetime(2027, 3, 5, tzinfo=UTC) + timedelta(days=day), 100 if day == 13 else 1
        cells = {
            "amount": [f"{unit * chance.uniform(5, 90):.2f}" for _ in range(200)],
            "state": chance.choices(["NY", "NJ", None], k=200),
            "paid_on": [f"{at - timedelta(days=chance.randrange(9)):%F}" for _ in range(200)],
            "unused": [None] * 200,
        }
        occasion = Occasion(at=at, local=at.replace(tzinfo=None), cadence="daily")
        learned = remember(learned, judge(Anomalies(), measure(200, cells, occasion, {}), occasion, learned)[1])
    return learned


def test_it_opens_on_what_was_flagged_with_that_day_above_its_band(learned):
    chart = metric_chart(learned, "no such metric", "UTC")
    *_, usual, flagged = chart.dots
    assert chart.chosen.endswith(":amount")
    assert chart.dots[0].band is None
    assert usual.band[0] <= usual.y <= usual.band[1]
    assert flagged.y < flagged.band[0]
    assert [dot for dot in chart.dots if "Flagged" in dot.text] == [flagged]


def test_each_metric_is_drawn_within_the_frame_with_the_bands_of_the_whole_history(learned):
    for metric in plottable(learned):
        dots = metric_chart(learned, f"{metric.name}:{metric.column}", "UTC").dots
        assert [dot.point for dot in dots] == plot(learned, metric).points
        assert all(0 <= y <= 100 for dot in dots for y in (dot.y, *(dot.band or ())))


def test_a_feed_that_has_learned_nothing_has_no_plot():
    assert metric_chart(Learned(), None, "UTC") is None
