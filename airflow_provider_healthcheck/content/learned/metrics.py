"""Every metric: how it is read from profiles, how far it may stray, and what its straying is likely to mean."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import starmap
from math import asin, hypot, log10, pi, sin, sqrt
from typing import Literal, NamedTuple

from airflow_provider_healthcheck.content.learned.profile import (
    FEWEST_TO_HASH,
    HASH_DIGITS,
    MOST_COMMON,
    ROW_HASHES,
    ROWS,
    ColumnProfile,
    Metric,
    Profile,
    coarseness,
)

OVERLAP, SAME, REPEATS = Metric("", "overlap"), Metric("", "same"), Metric("", "repeats")
ALL = pi / 2
"""A share of 100%. Shares are judged on the arcsine scale, on which sampling noise is the same at any share."""
_FEWEST_FOR_A_SHARE = 5
_OF_EACH_VALUE = ("fractions", "fine", "tens", "length")
"""Many rows with one price or name are little more proof of these than one row is."""


class Leeway(NamedTuple):
    """How far from its forecast a metric may be is the sum of these four, so a change must be both rare and big."""

    usual: float
    """Times the forecast's usual large miss."""
    worst: float
    """Times its largest."""
    noise: float
    """Times the sampling noise."""
    floor: float


_FORM, _DETAIL = Leeway(3, 1.5, 2, 0.08), Leeway(4, 1.5, 2, 0.08)
_SPELLING = Leeway(3, 1.5, 2, 0.2)
"""One rare code may be spelt unlike the rest. A fault changes many values."""
_PAIR, _SPREAD = Leeway(2, 1.5, 4, 0.05), Leeway(4, 1.5, 4, 0.12)


class Gauge(NamedTuple):
    label: str
    """For a share, what follows "12% of"."""
    leeway: Leeway
    rise: str
    fall: str | None
    """The likely cause of each. ``None`` if a fall is no fault."""
    of: str = "any"
    """The kind of column that has it. ``nonzero`` is a share of the numbers that are not 0."""
    scale: Literal["share", "log", "other"] = "share"


_WRITTEN = "a change in how they are written?"
_ZONE = "another time zone, or only part of the day?"
_SWAP = "swapped columns, or another unit?"
_ONE_UNIT = "another unit in one of them?"
_JOIN = "values moved to other rows, as by a bad sort or join?"
# In the order in which they explain a column's trouble best.
GAUGES = {
    "same": Gauge("deliveries repeat an earlier one", Leeway(0, 1.5, 0, 0.5), "", None, "delivery"),
    "overlap": Gauge("rows were in an earlier delivery", Leeway(2, 1, 2, 0.15), "", None, "delivery"),
    "repeats": Gauge(
        "rows repeat another row", Leeway(2, 1, 1, 0.1), "rows exported or joined twice?", None, "delivery"
    ),
    "rows": Gauge(
        "Rows",
        Leeway(2, 0.6, 1, 0.05),
        "more than one period, or rows sent twice?",
        "a file cut short, or a part left out?",
        "delivery",
        "log",
    ),
    "nulls": Gauge(
        "rows are empty",
        Leeway(1.5, 1, 1.2, 0.1),
        "a field no longer filled, or a join that failed?",
        "a default in place of empty values?",
    ),
    "placeholders": Gauge(
        "values are placeholders, such as N/A or 9999", _FORM, "a default in place of missing values?", None
    ),
    "garbled": Gauge("values have garbled characters", Leeway(3, 1.5, 1, 0.06), "the wrong encoding?", None, "text"),
    "numbers": Gauge("values are numbers", _FORM, "another column's values?", _WRITTEN),
    "dates": Gauge("values are dates", _FORM, "another column's values?", _WRITTEN),
    "zeros": Gauge(
        "numbers are 0", Leeway(4, 1.5, 1.5, 0.2), "0 in place of missing values?", "another column's values?", "number"
    ),
    "commonest": Gauge(
        "values are one and the same",
        Leeway(4, 1.5, 1.5, 0.1),
        "a default value, merged codes or values cut short?",
        None,
    ),
    "negative": Gauge("numbers are negative", _FORM, "a flipped sign?", "a lost or flipped sign?", "nonzero"),
    "huge": Gauge(
        "numbers are far larger than the rest", Leeway(3, 1.5, 1.5, 0.11), "some rows in another unit?", None, "nonzero"
    ),
    "size": Gauge("Typical size", Leeway(3, 0.5, 1, 0.05), "another unit?", "another unit?", "nonzero", "log"),
    "age": Gauge(
        "Typical age in days",
        Leeway(3, 1, 1, 0.15),
        "an old export, or dates that are stuck?",
        "the wrong period, or another time zone?",
        "date",
        "other",
    ),
    "newest": Gauge(
        "Age of the newest tenth in days",
        Leeway(2, 1, 0, 0.12),
        "a file cut short, or an old export?",
        "part of the next period, or another time zone?",
        "stored",
        "other",
    ),
    "stale": Gauge(
        "dates are from before the period", _FORM, "an old export, or dates that are stuck?", None, "stored"
    ),
    "padded": Gauge("values have spaces around them", _FORM, "padding to a fixed width?", _WRITTEN),
    "upper": Gauge("values are in capitals", _SPELLING, "a change of case?", "a change of case?", "text"),
    "lower": Gauge("values are in lower case", _SPELLING, "a change of case?", "a change of case?", "text"),
    "leading_zeros": Gauge(
        "numbers start with a 0",
        _FORM,
        "padding with zeros?",
        "codes read as numbers, as a spreadsheet does?",
        "number",
    ),
    "size_spread": Gauge(
        "Spread of sizes", _SPREAD, "some rows in another unit?", "capped or default values?", "nonzero", "log"
    ),
    "fractions": Gauge("numbers have decimals", _DETAIL, "another unit?", "rounding?", "nonzero"),
    "fine": Gauge("numbers have two or more decimals", _DETAIL, "another unit?", "rounding?", "nonzero"),
    "tens": Gauge("numbers are multiples of ten", _DETAIL, "rounding, or another unit?", "another unit?", "nonzero"),
    "ones": Gauge("numbers are 1", _DETAIL, "a default value?", "another unit, or new codes?", "nonzero"),
    "midnight": Gauge("times are midnight", _FORM, "times cut to dates?", "another time zone?", "date"),
    "future": Gauge("dates are in the future", _FORM, "day and month swapped?", "an old export?", "date"),
    "age_spread": Gauge(
        "Spread of dates",
        _SPREAD,
        "some wrong dates, or day and month swapped?",
        "only part of the period?",
        "date",
        "other",
    ),
    "afternoon": Gauge(
        "times are after noon", _DETAIL, _ZONE, "a 12-hour clock, another time zone, or only part of the day?", "date"
    ),
    "daytime": Gauge("times are between 06:00 and 18:00", _DETAIL, _ZONE, _ZONE, "date"),
    "length": Gauge(
        "Typical length", Leeway(3, 1.5, 1, 0.04), "a prefix, or other codes?", "values cut short?", "text", "log"
    ),
    "longest": Gauge("values are as long as the longest", _DETAIL, "values cut to a width?", None, "text"),
    "accents": Gauge("values have letters outside ASCII", _FORM, "the wrong encoding?", "accents stripped?", "text"),
    "digits": Gauge("values have digits", _SPELLING, _WRITTEN, _WRITTEN, "text"),
    "spaces": Gauge("values have spaces in them", _SPELLING, _WRITTEN, _WRITTEN, "text"),
    "marks": Gauge("values have punctuation", _SPELLING, _WRITTEN, _WRITTEN, "text"),
    "unseen": Gauge(
        "values are common ones not seen lately", Leeway(3, 1.5, 2, 0.15), "new or renamed codes?", None, "derived"
    ),
    "common": Gauge(
        "values are one particular code",
        Leeway(3, 1.5, 1.5, 0.06),
        "merged codes?",
        "a code left out, renamed or merged?",
        "derived",
    ),
    "repeated": Gauge(
        "values repeat another", Leeway(2, 1.5, 3, 0.1), "repeated keys, or values cut short?", None, "derived"
    ),
    "distinct": Gauge(
        "Different values", Leeway(2, 1, 1.5, 0.15), "new codes?", "merged or missing codes?", "derived", "log"
    ),
    "equal": Gauge("rows have the same value as in {}", _PAIR, "one column copied into the other?", _JOIN, "pair"),
    "above": Gauge("rows have a greater value than in {}", _PAIR, _SWAP, _SWAP, "pair"),
    "with": Gauge("rows rise and fall with {}", Leeway(2, 1, 2, 0.08), _JOIN, _JOIN, "pair"),
    "beside": Gauge("Size beside {}", Leeway(3, 0.7, 1, 0.07), _ONE_UNIT, _ONE_UNIT, "pair", "log"),
}


class Estimate(NamedTuple):
    value: float
    """On the scale on which it is judged."""
    noise: float


def gauge_of(metric: Metric) -> Gauge:
    return GAUGES[metric.name.partition(":")[0]]


def share_of(value: float) -> float:
    return sin(min(max(value, 0), ALL)) ** 2


def share_reading(share: float, count: float) -> Estimate:
    return Estimate(asin(sqrt(min(max(share, 0), 1))), 0.5 / sqrt(max(count, 1)))


def filled(profile: Profile, column: ColumnProfile) -> int:
    return round(profile.sampled * (1 - column.metrics.get("nulls", 0)))


@lru_cache(maxsize=128)
def readings(profile: Profile) -> dict[Metric, Estimate]:
    """Those that need no other delivery."""
    found = {ROWS: Estimate(log10(max(profile.rows, 1)), 0.43 / sqrt(max(profile.rows, 1)))}
    if "repeats" in profile.metrics:
        found[REPEATS] = share_reading(profile.metrics["repeats"], profile.sampled)
    for name in profile.columns:
        found |= {Metric(name, metric): one for metric, one in column_readings(profile, name).items()}
    return found


def column_readings(profile: Profile, name: str) -> dict[str, Estimate]:
    column = profile.columns[name]
    stored, count = column.metrics, filled(profile, column)
    found = {"nulls": share_reading(stored.get("nulls", 0), profile.sampled)}
    if not count:
        return found
    nonzero = round(count * (1 - stored.get("zeros", 0))) if column.kind == "number" else 0
    counts = {"any": count, column.kind: count, "nonzero": nonzero}
    for metric, gauge in GAUGES.items():
        if metric in found or not (among := counts.get(gauge.of, 0)):
            continue
        if metric in _OF_EACH_VALUE:
            among = min(among, max(_FEWEST_FOR_A_SHARE, round(3 * count * stored.get("distinct", 1))))
        if metric.endswith("_spread") and among < _FEWEST_FOR_A_SHARE:
            continue
        if gauge.scale != "share":
            spread = stored.get(f"{metric.removesuffix('_spread')}_spread", 0.15 if metric == "length" else 0)
            found[metric] = Estimate(
                stored.get(metric, 0), hypot(spread / sqrt(among), 2 * coarseness(counts[gauge.of]) - 0.015)
            )
        elif among >= _FEWEST_FOR_A_SHARE or among == profile.sampled:
            found[metric] = share_reading(stored.get(metric, 0), among)
    if count >= _FEWEST_FOR_A_SHARE and (distinct := stored.get("distinct")):
        found["distinct"] = Estimate(log10(max(distinct * count, 1)), 0.3 / sqrt(max(distinct * count, 1)))
        found["repeated"] = share_reading(1 - distinct, count)
        if distinct * count < 10:  # Of a few codes, the longest may simply not have come.
            found.pop("longest", None)
    if "newest" in stored:
        found["newest"] = Estimate(stored["newest"], 0)
    if "stale" in stored:
        found["stale"] = share_reading(stored["stale"], count)
    # Columns that rise and fall together keep their ratio when the world moves both.
    for metric, share in stored.items():
        if (
            metric.startswith("with:")
            and share > 0.7
            and (other := profile.columns.get(metric[5:]))
            and "size" in found
        ):
            found[f"beside:{metric[5:]}"] = Estimate(
                found["size"].value - other.metrics.get("size", 0), found["size"].noise
            )
    paired = min(count, 300) / 2
    return found | {metric: share_reading(share, paired) for metric, share in stored.items() if ":" in metric}


@lru_cache(maxsize=1024)
def _hashes(joined: str) -> frozenset[str]:
    return frozenset(joined[start : start + HASH_DIGITS] for start in range(0, len(joined), HASH_DIGITS))


def overlap(profile: Profile, other: Profile) -> Estimate:
    """The share of its rows that the other has too. Both keep their smallest hashes, so only those can be compared."""
    own, theirs = _hashes(profile.row_hashes), _hashes(other.row_hashes)
    shared, compared = len(own & theirs), len(own)
    if shared and len(theirs) == ROW_HASHES:
        compared = sum(map(other.row_hashes[-HASH_DIGITS:].__ge__, own))
    return share_reading(shared / (compared or 1), compared)


def derived(metric: Metric, profile: Profile, earlier: Sequence[Profile]) -> Estimate | None:
    """A metric that compares a delivery with those just before it, or that follows one of a column's values."""
    if metric == OVERLAP:
        return max((overlap(profile, other) for other in earlier), default=None) if profile.row_hashes else None
    if metric == SAME:
        return Estimate(ALL * any(other.digest == profile.digest for other in earlier), 0) if profile.digest else None
    if not (column := profile.columns.get(metric.column)) or (count := filled(profile, column)) < FEWEST_TO_HASH:
        return None
    if metric.name == "unseen":
        had = [(other, own) for other in earlier if (own := other.columns.get(metric.column))]
        known, hidden = {code for _, own in had for code in own.common}, max(starmap(_most_unkept, had), default=1)
        return share_reading(
            sum(share for code, share in column.common.items() if code not in known and share > 2 * hidden), count
        )
    if (share := column.common.get(metric.name.partition(":")[2])) is not None:
        return share_reading(share, count)
    return share_reading(most / 2, count) if (most := _most_unkept(profile, column)) < 0.3 else None


def _most_unkept(profile: Profile, column: ColumnProfile) -> float:
    """The largest share that a value can have which too few rows had for it to be kept."""
    if len(column.common) == MOST_COMMON:
        return min(column.common.values())
    return min(FEWEST_TO_HASH / (filled(profile, column) or 1), round(1 - sum(column.common.values()), 2))


def is_derived(metric: Metric) -> bool:
    return metric.name.startswith(("same", "overlap", "unseen", "common:"))
