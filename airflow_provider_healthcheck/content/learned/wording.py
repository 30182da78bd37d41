"""Sentences for the sender: which column, what is usual, what came, and the likely cause."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import combinations
from math import log10, sinh

from airflow_provider_healthcheck.content.learned.detector import LOOKED_BACK, Oddity, Past
from airflow_provider_healthcheck.content.learned.metrics import (
    GAUGES,
    OVERLAP,
    SAME,
    column_readings,
    gauge_of,
    overlap,
    share_of,
)
from airflow_provider_healthcheck.content.learned.profile import ROWS, Metric, Occasion, Profile
from airflow_provider_healthcheck.text import counted, quote_name

_UNITS = {
    100: ("cents for dollars?", "dollars for cents, or a fraction for a percentage?"),
    1000: ("grams for kilograms, or milliseconds for seconds?", "thousands for units, or seconds for milliseconds?"),
    10: ("a moved decimal point?", "a moved decimal point?"),
    60: ("seconds for minutes?", "minutes for seconds?"),
    1.609: ("kilometres for miles, or another currency?", "miles for kilometres, or another currency?"),
    2.205: ("pounds for kilograms, or another currency?", "kilograms for pounds, or another currency?"),
}
_ORDER = {name: place for place, name in enumerate(GAUGES)}


def in_order(oddities: Sequence[Oddity]) -> list[Oddity]:
    return sorted(oddities, key=lambda one: _ORDER[one.metric.name.partition(":")[0]])


def explain(oddities: Sequence[Oddity], profile: Profile, past: Past) -> Iterator[tuple[str | None, str]]:
    """Each troubled column, or ``None`` for the delivery, with the one sentence that says the most about it."""
    ordered = in_order(oddities)
    if ordered and ordered[0].metric in (SAME, OVERLAP):
        yield None, _resent(ordered[0], profile, past)
        if share_of(ordered[0].value) > 0.9:
            return  # All else follows from that.
    yield from (
        (None, _sentence(one, past.now)) for one in ordered if not one.metric.column and gauge_of(one.metric).rise
    )
    first = {one.metric.column: one for one in reversed(ordered) if one.metric.column}
    for one, other in _swapped(
        [name for name in profile.columns if name in first][:20], profile, past.learned[-1].profile
    ):
        if one in first and other in first:
            del first[one], first[other]
            yield (
                one,
                f"Columns {quote_name(one)} and {quote_name(other)} each look as the other usually does: swapped?",
            )
    # A column's relation to one that has its own sentence is no news.
    told = [
        one for one in ordered if first.get(one.metric.column) is one and one.metric.name.partition(":")[2] not in first
    ]
    told = told or [one for one in ordered if first.get(one.metric.column) is one]
    yield from ((one.metric.column, _sentence(one, past.now)) for one in told)


def label(metric: Metric) -> str:
    gauge, other = gauge_of(metric), metric.name.partition(":")[2]
    text = gauge.label.format(quote_name(other))
    if gauge.scale == "share":
        noun, _, rest = text.partition(" ")
        text = f"Share of {noun} that {rest}"
    return f"{metric.column}: {text[0].lower()}{text[1:]}" if metric.column else text


def shown(metric: Metric, value: float, occasion: Occasion) -> float:
    """From the scale on which it is judged to the one that people use."""
    if metric.name in ("age", "newest"):
        return sinh(max(-20, min(value, 20))) * (occasion.age_unit / timedelta(days=1))
    scale = gauge_of(metric).scale
    return share_of(value) if scale == "share" else 10 ** min(value, 200) if scale == "log" else value


def _sentence(oddity: Oddity, now: Occasion) -> str:
    metric, band = oddity.metric, oddity.band
    gauge, rose = gauge_of(metric), oddity.value > band.high
    came, usual = shown(metric, oddity.value, now), shown(metric, band.usual, now)
    cause, among = gauge.rise if rose else gauge.fall, f" for {band.among}" if band.among else ""
    place = f"In column {quote_name(metric.column)}" if metric.column else "In this delivery"
    if metric == ROWS:
        return f"The delivery has {counted(round(came))}, where about {_about(usual, 3)} is usual{among}: {cause}"
    if metric.name.startswith("common:") and not came:
        return f"{place}, no row has a code that about {_percent(usual)} of them usually have: {cause}"
    if gauge.scale == "share":
        what = gauge.label.format(quote_name(metric.name.partition(":")[2]))
        about = "at most " if metric.name.startswith("common") and not rose and came else ""
        came = min(2 * came, usual) if about and came < usual / 2 else came
        return f"{place}, {about}{_percent(came)} of {what}, where {_percent(usual)} is usual: {cause}"
    if metric.name == "size":
        ratio, cause = _ratio(oddity.value - band.usual, str(cause))
        return (
            f"{place}, numbers are about {ratio} the usual size (around {_about(came)}, not {_about(usual)}): {cause}"
        )
    if metric.name.startswith("beside:"):
        ratio, other = _ratio(oddity.value - band.usual, "")[0], quote_name(metric.name.partition(":")[2])
        return f"{place}, numbers are about {ratio} their usual size beside those in {other}: {cause}"
    if metric.name == "age":
        if abs(came - usual) < 0.6 and now.cadence != "hourly":
            cause = "another time zone, or only part of the period?"
        elif abs(came - usual) > 25 and abs(usual) < 8 and now.local.day <= 13:
            cause = "day and month swapped, or the wrong period?"
        return f"{place}, dates are typically {_age(came)}, where {_age(usual)} is usual: {cause}"
    if metric.name == "newest":
        return f"{place}, the newest dates are {_age(came)}, where {_age(usual)} is usual: {cause}"
    if metric.name == "length":
        return f"{place}, values have about {_about(came)} characters, where {_about(usual)} is usual: {cause}"
    if metric.name == "distinct":
        return f"{place}, the number of different values is {came:,.0f}, where {usual:,.0f} is usual: {cause}"
    what = "dates" if metric.name == "age_spread" else "sizes of the numbers"
    return f"{place}, the {what} vary much {'more' if rose else 'less'} than usual: {cause}"


def _resent(oddity: Oddity, profile: Profile, past: Past) -> str:
    other = max(
        reversed(past.all[-LOOKED_BACK:]),
        key=lambda one: (one.profile.digest == profile.digest != "", overlap(profile, one.profile).value),
    )
    local = other.occasion.local
    clock = f" at {local:%H:%M}" if past.now.cadence == "hourly" else ""
    whose = f"{local:%A}'s delivery ({local.day} {local:%B %Y}{clock})"
    if (share := share_of(oddity.value)) > 0.99:
        return f"The delivery has the same rows as {whose}, dates aside: was an old export sent again?"
    usual = _percent(share_of(oddity.band.usual))
    return f"About {_percent(share)} of the rows were in {whose} too, where {usual} is usual: periods that overlap?"


def _swapped(names: Sequence[str], profile: Profile, before: Profile) -> Iterator[tuple[str, str]]:
    def distance(name: str, earlier: str) -> float:
        now, then = column_readings(profile, name), column_readings(before, earlier)
        shared = [abs(now[key].value - then[key].value) for key in now if key in then and ":" not in key]
        codes = profile.columns[name].common.keys() ^ before.columns[earlier].common.keys()
        return sum(shared) + len(codes) / 10

    for one, other in combinations([name for name in names if name in before.columns], 2):
        if 2 * distance(one, other) < distance(one, one) and 2 * distance(other, one) < distance(other, other):
            yield one, other


def _ratio(change: float, cause: str) -> tuple[str, str]:
    factor = 10 ** min(abs(change), 200)
    known = min(_UNITS, key=lambda unit: abs(log10(unit) - abs(change)))
    if abs(log10(known) - abs(change)) < (0.04 if known < 10 else 0.15):
        factor, cause = known, _UNITS[known][change < 0]
    if change > 0:
        return f"{_about(factor)} times", cause
    return f"1/{_about(factor)} of" if factor >= 10 else f"{_percent(1 / factor)} of", cause


def _about(value: float, digits: int = 2) -> str:
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.0f}" if 10 <= abs(rounded) < 1e21 else f"{rounded:g}"


def _percent(share: float) -> str:
    return f"{share:.0%}" if round(share, 4) in (0, 1) or 0.02 <= share <= 0.98 else f"{share:.1%}"


def _age(days: float) -> str:
    size, unit = (
        (abs(days) * 24, "hour")
        if abs(days) < 2
        else (abs(days), "day")
        if abs(days) < 730
        else (abs(days) / 365, "year")
    )
    return f"{counted(round(float(f'{size:.2g}')), unit)} {'after' if days < 0 else 'before'} the slot"
