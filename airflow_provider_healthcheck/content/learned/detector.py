"""Which of a delivery's metrics are outside what the deliveries before it have shown to be usual."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from functools import cached_property, partial
from itertools import groupby
from math import inf, log10, sqrt
from typing import NamedTuple

from airflow_provider_healthcheck.content.learned.forecast import Timeline, is_weekend, middle, rebased, tempered
from airflow_provider_healthcheck.content.learned.metrics import (
    ALL,
    OVERLAP,
    SAME,
    Estimate,
    derived,
    filled,
    gauge_of,
    is_derived,
    readings,
    share_of,
    share_reading,
)
from airflow_provider_healthcheck.content.learned.occasions import (
    HOLIDAY,
    HOLIDAY_FACTOR,
    MONTH_END_FACTOR,
    knows_month_ends,
)
from airflow_provider_healthcheck.content.learned.profile import FEWEST_TO_HASH, ROWS, Lesson, Metric, Occasion, Profile

FEWEST = {"hourly": 24, "daily": 10, "weekly": 8, "monthly": 6}
"""The good deliveries that it takes to judge one."""
LOOKED_BACK = 14
"""The deliveries in which a repeated row or a known code is looked for."""
_ENOUGH_MISSES = 20
_NOISE_OF_FEW = 0.14
_FOLLOW_THE_CALENDAR = ("size", "age", "newest")
"""For a column's other metrics, what any good delivery has had is usual on every day."""
_MAY_DWINDLE = ("nulls", "zeros")
"""Fewer of these is a sender's progress. Only none at all suggests a fault."""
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
            # Numbers that drift across 0 change shape as well, and those whose sign was flipped do not.
            may_be_real = metric.name == "size" or (metric.name == "negative" and reading.value < ALL)
            slack = self._reshaped(metric.column, profile) if band and may_be_real else 0
            if band and not band.low - slack <= reading.value <= band.high + slack:
                found.append(Oddity(metric, reading.value, band))
        found = [one for one in found if not self._is_explained(one, profile)]
        told = {one.metric for one in found}
        return found + [one for one in self._vanished(profile) if one.metric not in told]

    def _is_explained(self, oddity: Oddity, profile: Profile) -> bool:
        """By chance, or by something else about the delivery."""
        metric, share = oddity.metric, share_of(oddity.value)
        if metric.column and gauge_of(metric).scale == "share" and oddity.value > oddity.band.high:
            if share < 0.5 and round(share * profile.sampled) < 2:
                return True  # One row is no pattern.
            if metric.name == "huge":  # The rest may be smaller than usual, and these as they always are.
                return self._shift(Metric(metric.column, "size"), profile) < -0.1
            if metric.name == "repeated":  # Among many more rows, more values coincide.
                return self._shift(ROWS, profile) > log10(3)
        return False

    def _shift(self, metric: Metric, profile: Profile) -> float:
        """From the latest deliveries."""
        latest = [one.value for own in self._readings[-7:] if (one := own.get(metric))]
        now = readings(profile).get(metric)
        return now.value - middle(latest) if now and latest else 0

    def _vanished(self, profile: Profile) -> Iterator[Oddity]:
        """Codes that no row has, though deliveries of this size can be relied on to have many."""
        for name, column in profile.columns.items():
            had = {at: own for at, one in enumerate(self.learned) if (own := one.profile.columns.get(name))}
            recent = [(filled(self.learned[at].profile, own), own.common) for at, own in list(had.items())[-28:]]
            if column.kind != "text" or len(recent) < _ENOUGH_MISSES or self._only_repeats_the_calendar(profile, name):
                continue
            latest, alike = (
                {code for at in places if at in had for code in had[at].common} for places in self._nearest
            )
            for code in sorted(latest & alike - column.present) if column.present else ():
                shares = [common[code] for _, common in recent if code in common]
                if len(shares) < len(recent) / 4:
                    continue
                usual = middle(shares)
                least = min(common.get(code, FEWEST_TO_HASH / 2 / (count or 1)) for count, common in recent)
                if least > usual / 4 and min(least, usual) * filled(profile, column) >= 6:
                    value = share_reading(usual, 1).value
                    yield Oddity(Metric(name, f"common:{code}"), 0, Band(_JUST_ABOVE_NONE, value, ALL))
            if fewer := self._fewer_codes(name, profile):
                yield fewer

    def _fewer_codes(self, name: str, profile: Profile) -> Oddity | None:
        """Where every delivery has had the same number of codes, one less is news."""
        metric = Metric(name, "distinct")
        now, had = readings(profile).get(metric), [own[metric].value for own in self._readings if metric in own]
        if not now or len(had) < _ENOUGH_MISSES or metric in self._adopted or HOLIDAY in self.now.marks:
            return None
        least, counts = min(had), [one.profile.rows for one in self.learned]
        is_fixed = sum(value < least + 0.002 for value in had) >= 0.9 * len(had)
        # Chance leaves out a rare code, but not one of even codes with many rows, nor one of a fixed list of rows.
        column = profile.columns[name]
        is_even = column.metrics.get("commonest", 1) * 10**least < 2 and filled(profile, column) >= 10 * 10**least
        is_short = profile.rows < min(counts) and not column.metrics.get("nulls")
        is_short = is_short and counts.count(min(counts)) >= 0.9 * len(counts)
        if is_fixed and (is_even or is_short) and log10(2) - 0.002 < now.value < least - 0.005:
            return Oddity(metric, now.value, Band(least, least, inf))
        return None

    def _reshaped(self, column: str, profile: Profile) -> float:
        """Another unit moves all of a column's sizes alike. Where their spread changes too, the world may have."""
        return min(1, 2 * max(0, abs(self._shift(Metric(column, "size_spread"), profile)) - 0.05))

    def read(self, metric: Metric, profile: Profile, place: int | None = None) -> Estimate | None:
        """:param place: Where the profile is among the deliveries. By default it comes after them."""
        if not is_derived(metric):
            return readings(profile).get(metric)
        end = len(self.all) if place is None else place
        earlier = self.all[max(0, end - LOOKED_BACK) : end]
        # A code in a flagged delivery is not known, but its rows have been sent.
        return derived(metric, profile, [one.profile for one in earlier if one.is_learned or not metric.column])

    def _is_plainly_usual(self, metric: Metric, reading: Estimate) -> bool:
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

    def band(self, metric: Metric, reading: Estimate) -> Band | None:
        """``None`` if too few deliveries have the metric."""
        gauge, fewest = gauge_of(metric), FEWEST[self.now.cadence]
        had = {at: one for at in range(len(self.learned)) if (one := self._reading_at(metric, at))}
        if len(had) < fewest - 1:
            return None
        as_sent = {at: one.value for at, one in had.items()}
        values = self._rebased(metric, as_sent) if metric in self._adopted else as_sent
        is_steady = reading.noise < min(_NOISE_OF_FEW, 1.5 * max(one.noise for one in had.values()))
        noises = {at: reading.noise if metric == ROWS else one.noise for at, one in had.items()}
        around = partial(self._around, metric, noises=noises, noise=reading.noise, is_steady=is_steady)
        band, latest = around(values), self.learned[max(had)]
        # The slot after a month end may be ordinary again, and what was just adopted may yet prove an episode.
        also = []
        if latest.occasion.marks:
            also.append({at: value for at, value in values.items() if not self.learned[at].occasion.marks})
        if latest.adopted and metric in self._adopted:
            also.append({at: value for at, value in as_sent.items() if not self.learned[at].adopted})
        for other in (around(some) for some in also if 2 * len(some) >= fewest):
            band = band._replace(low=min(band.low, other.low), high=max(band.high, other.high))
        if gauge.scale == "share" and len(values) >= _ENOUGH_MISSES and reading.noise:
            band = _without_the_ends(band, list(values.values()), 0.25 / reading.noise**2)
        if metric.column and metric.name not in _FOLLOW_THE_CALENDAR and values is as_sent:
            seen = [band.usual + tempered(one.value - band.usual, one.noise, reading.noise) for one in had.values()]
            band = band._replace(low=min(band.low, *seen), high=max(band.high, *seen))
        if metric.name in ("nulls", "repeats") and len(values) >= _ENOUGH_MISSES and not self.now.marks:
            # A share that jumps about has large misses, but still a level that it has never come near.
            band = band._replace(high=min(band.high, max(as_sent.values()) + 0.15 + 1.5 * reading.noise))
        if metric.name in _MAY_DWINDLE:
            band = band._replace(low=min(band.low, _JUST_ABOVE_NONE))
        return band._replace(low=-inf) if gauge.fall is None else band

    def _around(
        self, metric: Metric, values: Mapping[int, float], noises: Mapping[int, float], noise: float, is_steady: bool
    ) -> Band:
        """:param is_steady: Whether the delivery is of a size at which the misses show its noise."""
        gauge, timeline = gauge_of(metric), self._timeline(tuple(values))
        forecast = timeline.forecast(list(values.values()), [*map(noises.__getitem__, values), noise])
        leeway, misses = gauge.leeway, forecast.misses or [max(values.values()) - min(values.values())]
        never_moves = not misses[-1] and len(misses) >= _ENOUGH_MISSES
        large = misses[int(0.85 * len(misses))]
        if is_steady and gauge.scale != "share" and (misses[-1] or never_moves):
            noise = min(noise, large or misses[-1])
        missed = leeway.usual * large + leeway.worst * misses[-1]
        limit = (missed + leeway.noise * noise + leeway.floor) * max(1, sqrt(_ENOUGH_MISSES / len(misses)))
        if metric == ROWS and never_moves:
            limit /= 3
        low, high = forecast.usual + min([0, *forecast.marked]), forecast.usual + max([0, *forecast.marked])
        if HOLIDAY in self.now.marks:
            week = [value for at, value in values.items() if self._age(at) <= timedelta(days=8)]
            low, high, limit = (
                min([low, *week]),
                max([high, *week]),
                1.5 * limit + log10(HOLIDAY_FACTOR) * (metric == ROWS),
            )
        elif (
            metric == ROWS and self.now.marks and not knows_month_ends(self.now, (one.occasion for one in self.learned))
        ):
            high += log10(MONTH_END_FACTOR)
        return Band(low - limit, forecast.usual, high + limit, forecast.among)

    def _rebased(self, metric: Metric, values: Mapping[int, float]) -> dict[int, float]:
        lessons, adopted = [self.learned[at] for at in values], set[int]()
        for _, group in groupby(range(len(lessons)), lambda place: lessons[place].adopted):
            run = list(group)
            if any(metric in lessons[place].unusual for place in run):
                adopted.update(run)
        moved = rebased([lesson.occasion for lesson in lessons], list(values.values()), adopted)
        return dict(zip(values, moved, strict=True))

    def _worth_judging(self, profile: Profile) -> Iterator[tuple[Metric, Estimate]]:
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

    def _reading_at(self, metric: Metric, at: int) -> Estimate | None:
        if self.learned[at].adopted and (at, metric) in self._strays:
            return None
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
    def _readings(self) -> list[dict[Metric, Estimate]]:
        return [readings(lesson.profile) for lesson in self.learned]

    @cached_property
    def _nearest(self) -> tuple[Sequence[int], Sequence[int]]:
        places = tuple(range(len(self.learned)))
        return places[-4:], self._timeline(places).nearest()

    @cached_property
    def _strays(self) -> set[tuple[int, Metric]]:
        """Faults of their own that some deliveries had while a change lasted. Those were not adopted with it."""
        found = set[tuple[int, Metric]]()
        for _, group in groupby(range(len(self.learned)), lambda at: self.learned[at].adopted):
            run = list(group)
            times = Counter(metric for at in run for metric in self.learned[at].unusual)
            found |= {(at, one) for at in run for one in self.learned[at].unusual if times[one] == 1 < len(run) / 2}
        return found

    @cached_property
    def _adopted(self) -> set[Metric]:
        return {metric for lesson in self.learned for metric in lesson.unusual}


def _without_the_ends(band: Band, values: Sequence[float], count: float) -> Band:
    """None at all, or all, is unusual if every delivery has been well clear of it, however much they vary."""

    def is_clear(distances: Sequence[float]) -> bool:
        return share_of(min(distances)) >= max(0.03, 4 / count) and share_of(middle(distances)) >= 12 / count

    if is_clear(values):
        band = band._replace(low=max(band.low, _JUST_ABOVE_NONE))
    if is_clear([ALL - value for value in values]):
        band = band._replace(high=min(band.high, ALL - _JUST_ABOVE_NONE))
    return band
