import json

import pytest
import time_machine

from airflow_provider_healthcheck.cli.main import main


@time_machine.travel("2027-03-12 12:00 +0000")
def test_the_next_times_follow_the_zone_across_a_clock_change(capsys):
    code = main(["schedule", "every day at 9am", "--timezone", "America/New_York", "--count", "3", "--json"])
    assert code == 0
    assert json.loads(capsys.readouterr().out) == {
        "cron": "0 9 * * *",
        "description": "Every day at 9:00 AM",
        "next": ["2027-03-12T09:00:00-05:00", "2027-03-13T09:00:00-05:00", "2027-03-14T09:00:00-04:00"],
    }


@time_machine.travel("2027-03-12 12:00 +0000")
def test_a_sentence_needs_no_quotes(capsys):
    assert main(["schedule", "last", "Friday", "at", "5pm", "--count", "1"]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "Cron   0 17 * * L5",
        "Means  On the last Friday of every month at 5:00 PM",
        "Next   Fri 2027-03-26 17:00 UTC",
    ]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [(["every 45 minutes"], "every 45 minutes"), (["@daily", "--timezone", "Paris"], "Europe/Paris"), ([], "no time")],
)
def test_a_wrong_call_exits_with_2_and_the_reason(capsys, arguments, reason):
    assert main(["schedule", *arguments, "--json"]) == 2
    printed = capsys.readouterr()
    assert printed.out == ""
    assert reason in printed.err
