"""Which of a delivery's metrics are outside what the deliveries before it have shown to be usual."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import cached_property
from itertools import groupby
from math import inf, log10, sqrt
from typing import NamedTuple

from airflow_provider_healthcheck.content.learned.forecast import Timeline, is_weekend, middle
from airflow_provider_healthcheck.content.learned.metrics import (
    ALL,
    OVERLAP,
    SAME,
    Reading,
    derived,
    gauge_of,
    is_derived,
    readings,
    share_of,
)
from airflow_provider_healthcheck.content.learned.occasions import HOLIDAY
from airflow_provider_healthcheck.content.learned.profile import ROWS, Lesson, Metric, Occasion, Profile

FEWEST = {"hourly": 24, "daily": 10, "weekly": 8, "monthly": 6}
"""The good deliveries that it takes to judge one."""
LOOKED_BACK = 14
"""The deliveries in which a repeated row or a known code is looked for."""
_ENOUGH_MISSES = 20
_JUST_ABOVE_NONE = 1e-6


class Band(NamedTuple):
    low: float
    usual: float
    high: float
    among: str = ""


class Oddity(NamedTuple):
    metric: Metric
    value: float
    band: Band


class Past:
    """The deliveries before a slot, flagged ones too."""

    def __init__(self, lessons: Sequence[Lesson], now: Occasion, version: int) -> None:
        self.all = [one for one in lessons if one.profile.version == version]
        self.now = now
        self._places = [place for place, one in enumerate(self.all) if one.is_learned]
        self.learned = [self.all[place] for place in self._places]
        self._timelines: dict[tuple[int, ...], Timeline] = {}

    def still_to_learn(self) -> str | None:
        """What keeps this slot from being judged."""
        now, seen = self.now, [lesson.occasion for lesson in self.learned]
        if len(seen) < (fewest := FEWEST[now.cadence]):
            return f"it has {len(seen)} of the {fewest} good deliveries that it needs"
        if now.cadence == "hourly" and now.at - seen[0].at < timedelta(days=2):
            return "it needs the deliveries of two days"
        if now.cadence in ("hourly", "daily") and is_weekend(now) not in map(is_weekend, seen):
            return f"it has seen no earlier {'weekend' if is_weekend(now) else 'weekday'}"
        return None

    def oddities(self, profile: Profile) -> list[Oddity]:
        found = []
        for metric, reading in self._worth_judging(profile):
            band = None if self._is_plainly_usual(metric, reading) else self.band(metric, reading)
            if band and not band.low <= reading.value <= band.high:
                found.append(Oddity(metric, reading.value, band))
        return found

    def read(self, metric: Metric, profile: Profile, place: int | None = None) -> Reading | None:
        """:param place: Where the profile is among the deliveries. By default it comes after them."""
        if not is_derived(metric):
            return readings(profile).get(metric)
        end = len(self.all) if place is None else place
        earlier = self.all[max(0, end - LOOKED_BACK) : end]
        # A code in a flagged delivery is not known, but its rows have been sent.
        return derived(metric, profile, [one.profile for one in earlier if one.is_learned or not metric.column])

    def _is_plainly_usual(self, metric: Metric, reading: Reading) -> bool:
        """Near both the latest deliveries and those most like it. That spares most metrics the trying of forecasts."""
        gauge, value = gauge_of(metric), reading.value
        slack = gauge.leeway.floor + gauge.leeway.noise * reading.noise * (gauge.scale == "share")
        if gauge.fall is None and value <= slack and value != ALL:
            return True
        if metric == ROWS or metric in self._adopted:
            return False
        for places in self._nearest:
            values = [one.value for at in places if (one := self._reading_at(metric, at))]
            if value in values:
                continue
            if not values or (gauge.fall is not None and value < min(values) - slack) or value > max(values) + slack:
                return False
            if value in (0, ALL) and min(abs(value - one) for one in values) > 3.5 * reading.noise:
                return False
        return True

    def band(self, metric: Metric, reading: Reading) -> Band | None:
        """``None`` if too few deliveries have the metric."""
        gauge = gauge_of(metric)
        had = {at: one for at in range(len(self.learned)) if (one := self._reading_at(metric, at))}
        if len(had) < FEWEST[self.now.cadence] - 1:
            return None
        places, values = tuple(had), [one.value for one in had.values()]
        as_sent = values
        if metric in self._adopted:
            values = self._rebased(metric, places, values)
        noise = reading.noise
        is_of_usual_size = noise < min(0.14, 1.5 * max(one.noise for one in had.values()))
        band = self._around(metric, places, values, noise, steady=gauge.scale != "share" and is_of_usual_size)
        others = []
        ordinary = [at for at, place in enumerate(places) if not self.learned[place].occasion.marks]
        if ordinary and ordinary[-1] < len(places) - 1:
            others.append(ordinary)
        if values is not as_sent and self.learned[places[-1]].adopted:
            # What was adopted may yet turn out to have been an episode.
            others.append([at for at, place in enumerate(places) if not self.learned[place].adopted])
        for some in filter(lambda some: len(some) >= FEWEST[self.now.cadence] // 2, others):
            source = values if some is ordinary else as_sent
            other = self._around(metric, tuple(places[at] for at in some), [source[at] for at in some], noise, True)
            band = band._replace(low=min(band.low, other.low), high=max(band.high, other.high))
        if gauge.scale == "share" and len(values) >= _ENOUGH_MISSES:
            band = _without_the_ends(band, values, 0.25 / noise**2 if noise else 0)
        return band._replace(
            low=-inf if gauge.fall is None else band.low, high=inf if gauge.rise is None else band.high
        )

    def _around(
        self, metric: Metric, places: tuple[int, ...], values: Sequence[float], noise: float, steady: bool
    ) -> Band:
        """:param steady: Whether the misses say more than the noise does, as when the same things come each day."""
        gauge, forecast = gauge_of(metric), self._timeline(places).forecast(values)
        leeway, misses = gauge.leeway, forecast.misses or [max(values) - min(values)]
        if (
            steady
            and gauge.scale != "share"
            and noise < 0.14
            and (misses[-1] or metric == ROWS or len(misses) > _ENOUGH_MISSES)
        ):
            noise = min(noise, misses[-1])
        missed = leeway.usual * misses[int(0.85 * len(misses))] + leeway.worst * misses[-1]
        limit = (missed + leeway.noise * noise + leeway.floor) * max(1, sqrt(_ENOUGH_MISSES / len(misses)))
        if metric == ROWS and not misses[-1] and len(misses) >= _ENOUGH_MISSES:
            limit /= 3
        low, high = forecast.usual + min([0, *forecast.marked]), forecast.usual + max([0, *forecast.marked])
        if HOLIDAY in self.now.marks:
            week = [v for place, v in zip(places, values, strict=True) if self._age(place) <= timedelta(days=8)]
            low, high, limit = min([low, *week]), max([high, *week]), 1.5 * limit + log10(2) * (metric == ROWS)
        elif metric == ROWS and self.now.marks and not self._knows_month_ends:
            high += log10(5)
        return Band(low - limit, forecast.usual, high + limit, forecast.among)

    def _rebased(self, metric: Metric, places: tuple[int, ...], values: list[float]) -> list[float]:
        """Move what came before an adopted change to its level. Weekdays and the usual misses then still hold."""
        values = list(values)
        for is_adopted, group in groupby(range(len(places)), lambda at: self.learned[places[at]].adopted):
            run = list(group)
            if not (is_adopted and (start := run[0])) or not any(
                metric in self.learned[places[at]].unusual for at in run
            ):
                continue
            earlier = [self.learned[place].occasion for place in places[:start]]
            off = [
                values[at] - Timeline([*earlier, self.learned[places[at]].occasion]).forecast(values[:start]).usual
                for at in range(max(start, run[-1] - 2), min(run[-1] + 2, len(places)))
            ]
            step = middle(off[:-1] if run[-1] + 1 < len(places) else off)
            if abs(off[-1] - step) < abs(off[-1]):
                values[:start] = [value + step for value in values[:start]]
        return values

    def _worth_judging(self, profile: Profile) -> Iterator[tuple[Metric, Reading]]:
        calendar = {name for name in profile.columns if self._only_repeats_the_calendar(profile, name)}
        latest = self.learned[-1].profile.columns
        for metric, reading in readings(profile).items():
            name, _, other = metric.name.partition(":")
            if (metric.column in calendar and name != "nulls") or other in calendar:
                continue
            # The number of different keys only follows the number of rows, and so does the share of repeated codes.
            is_key = metric.column in latest and latest[metric.column].metrics.get("distinct", 0) > 0.5
            if name != ("distinct" if is_key else "repeated"):
                yield metric, reading
        followed = [SAME, OVERLAP]
        for column in (name for name in profile.columns if name not in calendar):
            followed += [Metric(column, "unseen")] * (profile.columns[column].kind == "text")
            followed += [Metric(column, f"common:{code}") for code in self._steady_codes(column)]
        yield from ((metric, found) for metric in followed if (found := self.read(metric, profile)))

    def _only_repeats_the_calendar(self, profile: Profile, name: str) -> bool:
        parts = [part for part in profile.columns[name].metrics if part.startswith("is_")]
        recent = [column.metrics for one in self.learned[-28:] if parts and (column := one.profile.columns.get(name))]
        return any(sum(part in metrics for metrics in recent) >= 0.8 * len(recent) for part in parts)

    def _steady_codes(self, name: str) -> list[str]:
        """Those that nearly every delivery has. A label that changes from time to time has none."""
        recent = [column.common for one in self.learned[-56:] if (column := one.profile.columns.get(name))]
        codes = dict.fromkeys(code for common in recent[-3:] for code in common)
        return [code for code in codes if sum(code in common for common in recent) > 0.7 * len(recent)]

    def _reading_at(self, metric: Metric, at: int) -> Reading | None:
        if found := self._readings[at].get(metric):
            return found
        return self.read(metric, self.learned[at].profile, self._places[at]) if is_derived(metric) else None

    def _timeline(self, places: tuple[int, ...]) -> Timeline:
        if places not in self._timelines:
            self._timelines[places] = Timeline([*(self.learned[place].occasion for place in places), self.now])
        return self._timelines[places]

    def _age(self, place: int) -> timedelta:
        return self.now.at - self.learned[place].occasion.at

    @cached_property
    def _readings(self) -> list[dict[Metric, Reading]]:
        return [readings(lesson.profile) for lesson in self.learned]

    @cached_property
    def _nearest(self) -> tuple[Sequence[int], Sequence[int]]:
        places = tuple(range(len(self.learned)))
        return places[-4:], self._timeline(places).nearest()

    @cached_property
    def _adopted(self) -> set[Metric]:
        return {metric for lesson in self.learned for metric in lesson.unusual}

    @cached_property
    def _knows_month_ends(self) -> bool:
        """Until a whole month end has been seen, a large one cannot be told from a fault."""
        marked = (one.occasion for one in self.learned if set(one.occasion.marks) & set(self.now.marks))
        return any(self.now.at - one.at > timedelta(days=20) for one in marked)


def _without_the_ends(band: Band, values: Sequence[float], count: float) -> Band:
    """None at all, or all, is unusual if every delivery has been well clear of it, however much they vary."""

    def is_clear(distances: Sequence[float]) -> bool:
        return share_of(min(distances)) >= max(0.03, 4 / count) and share_of(middle(distances)) >= 12 / count

    if count and is_clear(values):
        band = band._replace(low=max(band.low, _JUST_ABOVE_NONE))
    if count and is_clear([ALL - value for value in values]):
        band = band._replace(high=min(band.high, ALL - _JUST_ABOVE_NONE))
    return band
