"""Calendars against a reference that walks from day to day."""

import random
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice, pairwise
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import holidays
import pytest
from airflow.timetables.base import TimeRestriction

from airflow_provider_healthcheck import feed_dag
from airflow_provider_healthcheck.authoring.timetable import FeedTimetable
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.schedules.calendar import NoSlotError, slot_served
from airflow_provider_healthcheck.feeds.schedules.words import WEEKDAY_NAMES, ordinal
from tests.support.feeds import claims, new_york

DAY = timedelta(days=1)
DAYS = [date(2026, 9, 1) + count * DAY for count in range(640)]
FIRST, LAST = datetime(2026, 11, 1, tzinfo=UTC), datetime(2028, 4, 1, tzinfo=UTC)
# Their clocks change at 2 AM, at midnight, by half an hour, in the southern summer, or never.
ZONES = ["America/New_York", "Europe/London", "America/Santiago", "Australia/Lord_Howe", "Africa/Cairo", "Asia/Kolkata"]
CLOCKS = [time(0), time(0, 30), time(1, 30), time(2, 15), time(6, 30), time(18, 45), time(23, 30)]
COUNTRIES = {name: holidays.country_holidays(name, years=range(2026, 2029)) for name in ("US", "JP", "CN")}


def some_days(pick, start, is_business_day):
    """Words, the days that they mean, and whether that is weekly or rarer."""
    weekday, number, weeks = pick.randrange(7), pick.randint(1, 17), pick.randint(2, 5)
    name, alike = WEEKDAY_NAMES[(weekday + 1) % 7], [day for day in DAYS if day.weekday() == weekday]
    first, by_month, by_week = next(day for day in alike if day >= start), {}, {}
    for day in filter(is_business_day, DAYS):
        by_month.setdefault((day.year, day.month), []).append(day)
        by_week.setdefault(day.isocalendar()[:2], []).append(day)
    long_enough = [days for days in by_month.values() if len(days) >= number]
    return pick.choice(
        [
            ("every day", DAYS, False),
            ("Mondays and Thursdays", [day for day in DAYS if day.weekday() in (0, 3)], False),
            (f"every {name}", alike, True),
            (f"every {weeks} weeks on {name}", [day for day in alike if (day - first).days % (7 * weeks) == 0], True),
            (f"the 1st {name} of the month", [day for day in alike if day.day <= 7], True),
            ("the 1st, 2nd and 31st", [day for day in DAYS if day.day in (1, 2, 31)], True),
            ("first business day", [days[0] for days in by_month.values()], True),
            ("last business day", [days[-1] for days in by_month.values()], True),
            ("last business day of the week", [days[-1] for days in by_week.values()], True),
            (f"the {ordinal(number)} business day", [days[number - 1] for days in long_enough], True),
            (f"the {ordinal(number)} to last business day", [days[-number] for days in long_enough], True),
            (", ".join(map(str, DAYS[weekday::11])), DAYS[weekday::11], True),
        ]
    )


@pytest.mark.parametrize("seed", range(150))
def test_a_calendar_has_the_slots_that_walking_the_days_gives(seed):
    pick = random.Random(seed)
    zone, country, own = ZoneInfo(pick.choice(ZONES)), pick.choice(list(COUNTRIES)), pick.sample(DAYS, 25)
    on_holiday, start = pick.choice([None, None, "skip", "next", "previous"]), pick.choice(DAYS[:30])
    off = {*COUNTRIES[country], *own}

    def is_business_day(day):
        return day.weekday() < 5 and day not in off

    words, scheduled, is_rare = some_days(pick, start, is_business_day)
    days = set()
    for day in scheduled:
        way = on_holiday or ("next" if is_rare and day not in own else "skip")
        if day not in off:
            days.add(day)
        elif way != "skip":
            onward = (day + count * (DAY if way == "next" else -DAY) for count in range(40))
            days.add(next(filter(is_business_day, onward)))
    clocks = sorted(pick.sample(CLOCKS, pick.randint(1, 3)))
    local = [datetime.combine(day, clock, zone) for day in days for clock in clocks]
    instants = {max(at.astimezone(UTC), at.replace(fold=1).astimezone(UTC)) for at in local}
    expected = sorted(at for at in instants if FIRST <= at <= LAST)

    schedule = f"{words} at {' and '.join(f'{clock:%I:%M %p}' for clock in clocks)}"
    feed = claims(schedule=schedule, timezone=zone, holidays=[country, *own], on_holiday=on_holiday, start=start)
    calendar = Feed.model_validate_json(feed.to_json()).calendar
    assert list(calendar.between(FIRST, LAST)) == expected
    assert calendar.several_a_day == (len(clocks) > 1)
    for earlier, later in pairwise(expected):
        assert (calendar.before(later), calendar.after(earlier), calendar.is_slot(later)) == (earlier, later, True)
    assert list(islice(runs(feed, FIRST), len(expected[:20]))) == expected[:20]


def runs(feed, earliest):
    timetable, last = FeedTimetable.deserialize(FeedTimetable.of(feed, feed.starts_at).serialize()), None
    restriction = TimeRestriction(earliest=earliest, latest=None, catchup=True)
    while run := timetable.next_dagrun_info(last_automated_data_interval=last, restriction=restriction):
        last = run.data_interval
        yield run.run_after


@pytest.mark.parametrize(
    ("keys", "days"),
    [
        ({"schedule": "first business day at 8am"}, "01-04 02-01"),
        ({"schedule": "0 8 1W * *", "holidays": ["US", "2027-01-04"]}, "01-05 02-01"),
        ({"schedule": "the 18th at 8am"}, "01-19 02-18"),
        ({"schedule": "the 18th at 8am", "on_holiday": "previous"}, "01-15 02-18"),
        ({"schedule": "the 18th at 8am", "holidays": ["2027-01-18"]}, "02-18 03-18"),
        ({"schedule": "the 18th and 19th at 8am"}, "01-19 02-18"),
        ({"schedule": "every other Monday at 8am", "start": "2027-01-04T09:00"}, "01-11 01-25"),
        ({"schedule": "every 3 weeks at 8am", "start": "2027-01-06"}, "01-06 01-27"),
        ({"schedule": "every other week on Monday and Thursday at 8am", "start": "2027-01-20"}, "01-21 02-01"),
    ],
    ids=str,
)
def test_the_first_slots_of_2027(keys, days):
    feed = claims(**{"holidays": "US", "start": "2027-01-01"} | keys)
    assert " ".join(f"{at:%m-%d}" for at in islice(feed.calendar.starting(feed.starts_at), 2)) == days


@pytest.mark.parametrize(
    ("schedule", "several"), [("Mondays at 9 and Fridays at 5pm", False), ("Mondays at 9 and the 1st at 5pm", True)]
)
def test_parts_have_several_slots_a_day_only_if_their_days_meet(schedule, several):
    assert claims(schedule=schedule).calendar.several_a_day is several


def scheduled(at):
    return SimpleNamespace(run_type="scheduled", logical_date=new_york(at), run_after=None, conf=None)


@pytest.mark.parametrize(
    ("cron", "holiday", "slot"),
    [("0 8 * * MON", "2027-01-18", "2027-01-19"), ("0 8 31W * *", "2027-05-31", "2027-05-28")],
)
def test_a_dag_with_the_feeds_own_cron_serves_the_moved_slot_and_a_daily_one_waits_for_it(cron, holiday, slot):
    calendar = claims(schedule=cron, holidays="US").calendar
    assert slot_served(calendar, scheduled(f"{holiday} 08:00"), cron) == new_york(f"{slot} 08:00")
    with pytest.raises(NoSlotError, match="a holiday"):
        slot_served(calendar, scheduled(f"{holiday} 08:00"), "0 8 * * *")


def test_a_list_of_dates_in_yaml_has_a_run_for_each_and_then_none(tmp_path):
    (path := tmp_path / "a.yaml").write_text(
        "name: a\nsource: /in/a.csv\ntimezone: America/New_York\nschedule: [2020-03-06 09:00:00, 2020-06-05T14:30]\n"
    )
    feed = Feed.from_yaml(path)
    assert list(runs(feed, new_york("2020-01-01 00:00"))) == [
        new_york("2020-03-06 09:00"),
        new_york("2020-06-05 14:30"),
    ]
    assert feed_dag(feed).timetable.summary == "On 2020-03-06 09:00 and 2020-06-05 14:30"
    with pytest.raises(NoSlotError, match="has run out: its last is 2020-06-05"):
        slot_served(feed.calendar, scheduled("09:00"), "0 9 * * *")


def test_a_stored_declaration_whose_path_is_now_refused_still_opens():
    assert Feed.model_validate_json(claims().to_json().replace("{{ ds_nodash }}", "YYYYMMDD")).name == "claims"
