"""A DAG schedule that is exactly a feed's slots."""

from datetime import date, datetime
from textwrap import shorten
from typing import TYPE_CHECKING, Any

import pendulum
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable

from airflow_provider_healthcheck.feeds.schedules.calendar import Calendar, shared_calendar
from airflow_provider_healthcheck.feeds.schedules.holidays import Holidays, OnHoliday
from airflow_provider_healthcheck.feeds.schedules.local_time import utc

if TYPE_CHECKING:
    from airflow_provider_healthcheck.feeds.declarations.feed import Feed

_LONGEST_SUMMARY = 200


class FeedTimetable(Timetable):
    """One run at each slot, and none on a holiday. Without catch-up, the latest slot is served and older ones are not.

    ``start`` holds back scheduled runs only. As the DAG's ``start_date`` it would also empty manual runs and backfills.
    """

    def __init__(
        self,
        expression: str,
        timezone: str,
        holidays: Holidays = (),
        start: datetime | None = None,
        on_holiday: OnHoliday | None = None,
        weeks_from: datetime | None = None,
    ) -> None:
        self.expression, self.timezone, self.holidays, self.start = expression, timezone, holidays, start
        self.on_holiday, self.weeks_from = on_holiday, weeks_from
        self.description = f"{self.summary} in {timezone}{', except on holidays' if holidays else ''}"

    @classmethod
    def of(cls, feed: "Feed", start: datetime | None) -> "FeedTimetable":
        weeks_from = feed.calendar.weeks_from and feed.starts_at
        return cls(feed.calendar.expression, feed.timezone, feed.holidays, start, feed.on_holiday, weeks_from)

    @property
    def calendar(self) -> Calendar:
        return shared_calendar(self.expression, self.timezone, self.holidays, self.on_holiday, self.weeks_from)

    @property
    def summary(self) -> str:
        return self.calendar.cron or shorten(self.calendar.description, _LONGEST_SUMMARY)

    def serialize(self) -> dict[str, Any]:
        optional = {"on_holiday": self.on_holiday, "weeks_from": self.weeks_from and self.weeks_from.isoformat()}
        return {
            "expression": self.expression,
            "timezone": self.timezone,
            "holidays": self.holidays if isinstance(self.holidays, str) else [str(day) for day in self.holidays],
            "start": self.start and self.start.isoformat(),
        } | {key: value for key, value in optional.items() if value}

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> "FeedTimetable":
        start, weeks_from = (
            datetime.fromisoformat(at) if at else None for at in map(data.get, ("start", "weeks_from"))
        )
        days = data["holidays"]
        holidays = (
            days if isinstance(days, str) else tuple(date.fromisoformat(d) if d[0].isdigit() else d for d in days)
        )
        return cls(data["expression"], data["timezone"], holidays, start, data.get("on_holiday"), weeks_from)

    def infer_manual_data_interval(self, *, run_after: pendulum.DateTime) -> DataInterval:
        return DataInterval.exact(run_after)

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        calendar, last = self.calendar, last_automated_data_interval
        bounds: list[datetime] = [last.end + datetime.resolution] if last else []
        bounds += [restriction.earliest] if restriction.earliest else []
        if not (restriction.catchup and bounds):
            now = pendulum.now("UTC")
            bounds += [calendar.preceding(now + datetime.resolution) or now, *filter(None, [self.start])]
        slot = next(calendar.starting(max(map(utc, bounds))), None)
        if slot is None or (restriction.latest and slot > restriction.latest):
            return None
        return DagRunInfo.exact(pendulum.instance(slot))
