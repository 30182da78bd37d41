import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from croniter import croniter
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_provider_healthcheck.feeds.schedules.cron import read_cron
from airflow_provider_healthcheck.feeds.schedules.describe import describe_schedule
from airflow_provider_healthcheck.feeds.schedules.parse import MAX_LENGTH, read_schedule

LABELLED = [
    line.split(" | ")
    for path in sorted(Path(__file__).parent.glob("*.txt"))
    for line in path.read_text(encoding="utf-8").splitlines()
    if not line.startswith("#")
]
WORDS = sorted({word for sentence, _ in LABELLED for word in sentence.split()})


@pytest.mark.parametrize(("sentence", "cron"), [pair for pair in LABELLED if pair[1] != "refused"])
def test_a_sentence_means_its_cron_in_any_letter_case(sentence, cron):
    for text in (sentence, sentence.upper(), f"  {sentence.title()}\n"):
        assert read_cron(read_schedule(text).cron) == read_cron(cron)


@pytest.mark.parametrize("sentence", [sentence for sentence, answer in LABELLED if answer == "refused"])
def test_a_sentence_that_is_unclear_is_refused(sentence):
    with pytest.raises(ValueError, match="Cannot use the schedule"):
        read_schedule(sentence)


@pytest.mark.parametrize(
    ("sentence", "cron"),
    [
        ("Every weekday at 6:30 AM", "30 6 * * 1-5"),
        ("every 30 minutes", "*/30 * * * *"),
        ("every 2 hours from 8am to 6pm on weekends", "0 8-18/2 * * 0,6"),
    ],
)
def test_the_cron_is_spelt_as_a_person_would_write_it(sentence, cron):
    assert read_schedule(sentence).cron == cron


@pytest.mark.parametrize(
    ("sentence", "reason"),
    [
        ("every 45 minutes", "cannot fire evenly every 45 minutes"),
        ("every other day", "only weeks can be counted"),
        ("every 45 minutes from 9am to 5pm", "cannot fire evenly every 45 minutes"),
        ("biweekly", "twice a week or every other week"),
        ("every other Monday and every Friday at 9", "counted for both days"),
        ("every other Friday starting 2027-01-08", "set the feed's start"),
        ("every 3rd business day", "add 'of the month'"),
        ("24th business day", "run from 1 to 23"),
        ("15th and last business day", "say 'business day' after each"),
        ("2 business days before month end", "whether the last day itself counts"),
        ("Mondays at 9 and Fridays at 5pm in March", "which of its parts the months"),
        ("Mondays at 9 and Fridays at 5pm except in March", "which of its parts 'except' covers"),
        ("2027-01-15, 2027-02-12 06:00", "2027-01-15 has no time"),
        ("2027-02-30", "no such date"),
        ("2027-01-15T06:00:00Z", "leave out the offset"),
        ("2027-01-15 to 2027-02-01", "range of dates"),
        ("2027-01-15, " * 5001, "at most 5,000 dates"),
        ("every Wendsday at 6", "did you mean 'wednesday'"),
        ("daily at 6am EST", "set the feed's timezone"),
        ("weekdays at 6 except holidays", "set the feed's holidays"),
        ("", "names no time or day"),
        ("x" * (MAX_LENGTH + 1), "at most 2000 characters"),
    ],
    ids=lambda text: text[:30],
)
def test_a_refusal_gives_its_reason(sentence, reason):
    with pytest.raises(ValueError, match=reason):
        read_schedule(sentence)


@pytest.mark.parametrize(("sentence", "end"), [("first business day", 0), ("last business day", -1)])
def test_business_days_of_the_month_agree_with_the_calendar(sentence, end):
    start = datetime(2026, 12, 31, 23, tzinfo=UTC)
    firings, weekdays = croniter(read_schedule(f"{sentence} of the month").cron, start), croniter("0 0 * * 1-5", start)
    by_month = {}
    while (day := weekdays.get_next(datetime)).year < 2031:
        by_month.setdefault((day.year, day.month), []).append(day)
    assert [firings.get_next(datetime) for _ in by_month] == [days[end] for days in by_month.values()]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(WORDS), max_size=6).map(" ".join) | st.text(max_size=30))
def test_any_text_gives_a_valid_cron_or_a_reason(text):
    try:
        outcome = read_schedule(text).cron
    except ValueError as error:
        outcome = str(error)
    assert outcome is None or outcome.startswith("Cannot use the schedule") or croniter.is_valid(outcome)


def meaning(sentence):
    schedule = read_schedule(sentence)
    return schedule.cron or describe_schedule(schedule)


@pytest.mark.parametrize(
    ("sentences", "words"),
    [
        (
            "third working day at 6am|every 3rd business day of the month at 6|BD3 at 6am|"
            "monthly on business day 3 at 6|"
            "3 business days after month end at 6am",
            "On the 3rd business day of every month at 6:00 AM",
        ),
        (
            "second-to-last business day|2nd last working day of each month|penultimate business day|"
            "next to last business day|last but one working day",
            "On the 2nd to last business day of every month at 12:00 AM",
        ),
        (
            "first and last business day of the month",
            "On the 1st business day and the last business day of every month at 12:00 AM",
        ),
        (
            "first 2 business days|1st to 2nd business day|business days 1 and 2 of the month",
            "On the 1st and 2nd business day of every month at 12:00 AM",
        ),
        (
            "5th business day of the quarter|5th business day after quarter end",
            "At 12:00 AM, on the 5th business day of January, April, July and October",
        ),
        ("last working day of each week at 5pm", "On the last business day of the week at 5:00 PM"),
        (
            "every other Friday at 9am|alternate Fridays at 9|bi-weekly on Friday at 9|Fridays fortnightly at 9|"
            "every two weeks on Friday at 9am|every second week on Friday at 9",
            "Every 2 weeks on Friday at 9:00 AM",
        ),
        ("4-weekly at noon|every fourth week at noon", "Every 4 weeks at 12:00 PM"),
        ("at 6:30 and 18:45|twice a day at 6:30am and 6:45pm", "Every day at 6:30 AM and 6:45 PM"),
        ("every 15 minutes from 9am to 5pm", "Every 15 minutes from 9:00 AM through 5:00 PM"),
        ("Mon-Thu at 6pm, Fri at 3:30pm", "Every Monday through Thursday at 6:00 PM and every Friday at 3:30 PM"),
        ("Jan 15 and Jul 1 at 6am", "On the 15th of January at 6:00 AM and on the 1st of July at 6:00 AM"),
        (
            "2027-02-12, 2027-01-15 at 6am|2027-01-15T06:00; 2027-02-12 6am",
            "On 2027-01-15 06:00 and 2027-02-12 06:00",
        ),
    ],
    ids=lambda text: text[:30],
)
def test_what_cron_cannot_say_is_understood_and_reads_back(sentences, words):
    assert {meaning(sentence) for sentence in [*sentences.split("|"), words]} == {words}


def test_the_manual_is_right_about_each_of_its_examples():
    manual = (Path(__file__).parents[3] / "docs/schedules.md").read_text(encoding="utf-8")
    understood = re.findall(r"^\| `(.+?)` \| `(.+?)` \|$", manual, re.MULTILINE)
    refused = re.findall(r"^\| `(.+?)` \| [^`]+ \| `(.+?)` \|$", manual, re.MULTILINE)
    assert understood
    assert refused
    assert [(sentence, meaning(sentence)) for sentence, _ in understood] == understood
    for sentence, instead in refused:
        assert read_schedule(instead)
        with pytest.raises(ValueError, match="Cannot use"):
            read_schedule(sentence)
