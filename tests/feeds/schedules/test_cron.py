from datetime import UTC, datetime

import pytest
from airflow.timetables.trigger import CronTriggerTimetable
from croniter import croniter
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from airflow_provider_healthcheck.feeds.schedules.cron import read_cron
from airflow_provider_healthcheck.feeds.schedules.describe import describe
from airflow_provider_healthcheck.feeds.schedules.parse import read_schedule


def field(low, high):
    value = st.integers(low, high)
    ranges = st.tuples(value, value).filter(lambda ends: ends[0] != ends[1]).map("{0[0]}-{0[1]}".format)
    stepped = st.builds("{}/{}".format, st.just("*") | ranges, st.integers(2, high))
    return st.just("*") | st.lists(value.map(str) | ranges | stepped, min_size=1, max_size=3).map(",".join)


NTH = st.builds("{}#{}".format, st.integers(0, 6), st.integers(1, 5)) | st.integers(0, 6).map("L{}".format)
CRONS = st.tuples(
    field(0, 59),
    field(0, 23),
    field(1, 31) | st.sampled_from(["L", "15,L", "1-5,L"]) | st.integers(1, 31).map("{}W".format),
    field(1, 12),
    field(0, 7) | st.lists(NTH, min_size=1, max_size=3).map(",".join),
).map(" ".join)


def usable(cron):
    try:
        return bool(read_schedule(cron).cron)
    except ValueError:
        return False


def days_fired(cron):
    firings = croniter("0 0 " + cron.split(maxsplit=2)[2], datetime(2027, 1, 1, tzinfo=UTC))
    return [firings.get_next() for _ in range(12)]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(CRONS)
def test_a_description_reads_back_as_the_same_schedule(cron):
    assume(usable(cron))
    again = read_schedule(describe(cron)).cron
    assert read_cron(again) == read_cron(cron)
    assert days_fired(again) == days_fired(cron)
    CronTriggerTimetable(again, timezone="UTC").validate()


@pytest.mark.parametrize(
    ("cron", "words"),
    [
        ("30 6 * * 1-5", "Every weekday at 6:30 AM"),
        ("0 0,12 * * *", "Every day at 12:00 AM and 12:00 PM"),
        ("*/15 9-17 * * 6,0", "Every 15 minutes from 9:00 AM through 5:45 PM, every Saturday and Sunday"),
        ("5 * * * *", "Every hour at minute 5"),
        ("*/45 * * * *", "At minutes 0 and 45 of every hour"),
        ("0 9 1,15 * *", "On the 1st and 15th of every month at 9:00 AM"),
        ("0 17 * 3,9 L5", "On the last Friday of March and September at 5:00 PM"),
        ("0 6 1 * 1", "On the 1st of the month and every Monday at 6:00 AM"),
        ("0 8 31W * *", "On the last business day of every month at 8:00 AM"),
    ],
)
def test_a_description_is_plain_english(cron, words):
    assert describe(cron) == words


@pytest.mark.parametrize(
    ("text", "cron"),
    [
        (" 30  6 * * MON-FRI ", "30 6 * * MON-FRI"),
        ("@Daily", "0 0 * * *"),
        ("@quarterly", "0 0 1 */3 *"),
        ("0 6 ? * 5L", "0 6 * * L5"),
        ("0 6 LW * ?", "0 6 31W * *"),
        ("0 6 1 1 1", "0 6 1 1 1"),
    ],
)
def test_a_cron_or_preset_is_accepted(text, cron):
    assert read_schedule(text).cron == cron


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("0 6 * *", "five fields"),
        ("0 0 6 * * *", "five fields"),
        ("61 6 * * *", "out of range"),
        ("0 0 30 2 *", "never occur"),
        ("0 0 1 * 1#3", "ever fires"),
        ("0 9-9 * * *", "every value"),
        ("R 6 * * *", "random"),
        ("@once", "the presets are"),
    ],
)
def test_a_cron_that_would_not_do_what_it_says_is_refused(text, reason):
    with pytest.raises(ValueError, match=reason):
        read_schedule(text)
