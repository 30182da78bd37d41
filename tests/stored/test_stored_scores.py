"""Scores outlive the log, so theirs is a format to keep. Slots that were stored before them get one."""

import pytest

from airflow_provider_healthcheck.alerts.signals import SIGNALS
from airflow_provider_healthcheck.cli.server.commands import ADMINISTRATOR
from airflow_provider_healthcheck.events.model import Event
from airflow_provider_healthcheck.reports.server.report import ReportQuery, make_scorecard
from airflow_provider_healthcheck.reports.server.scores import count_some
from tests.stored.test_stored_formats import VERSION_3, brought_up_to_date
from tests.support.feeds import new_york


@pytest.mark.parametrize(
    ("sample", "revision", "expected"),
    [(VERSION_3, "0005", (2, 2, 0, 0)), (VERSION_3.with_name("version_4") / "scores", "0007", (6, 2, 2, 1))],
)
def test_the_sample_gives_its_figures(airflow_db, sample, revision, expected):
    now = new_york("2027-01-10 00:00")
    with brought_up_to_date(sample, revision) as session:
        count_some(session, now)
        found = make_scorecard(session, ADMINISTRATOR, ReportQuery(), now, stale=False).total.figures
    assert (found.due, found.on_time, found.late, found.missing) == expected


def test_a_list_that_ran_out_and_a_change_of_team_open():
    lines = (VERSION_3.with_name("version_4") / "feeds.jsonl").read_text().splitlines()
    ran_out, changed = map(Event.model_validate_json, lines)
    [notice] = SIGNALS[ran_out.kind](ran_out)
    assert (notice.channel, changed.kind) == ("ops", "feed.changed_team")
