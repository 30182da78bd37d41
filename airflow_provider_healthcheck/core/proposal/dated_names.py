"""Finding the date in file names, and the pattern that the names of one series share."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import median
from typing import NamedTuple

from airflow_provider_healthcheck.core.patterns import escape

_PARTS = {"%Y": r"20\d\d", "%y": r"\d\d", "%m": r"\d\d", "%d": r"\d\d", "%H": r"\d\d", "%b": "[A-Z][a-z]{2}"}
_ORDERS = (("%Y", "%m", "%d"), ("%m", "%d", "%Y"), ("%d", "%m", "%Y"), ("%d", "%b", "%Y"))
_DAYS = [separator.join(order) for order in _ORDERS for separator in ("", "-", "_", ".", "/")]
_DAYS += ["year=%Y/month=%m/day=%d", "%y%m%d"]
_HOURS = [
    day + before + "%H"
    for day in _DAYS
    if "%Y" in day[:7]
    for before in ("", "T", "_", "-", " ", "/", "/hour=", "/hr=")
]
_MONTHS = ["%Y%m", "%Y-%m", "%Y_%m", "%Y/%m", "year=%Y/month=%m", "%b%Y", "%b_%Y", "%b-%Y"]
_COUNTER = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[a-f]*\d)[0-9a-f]{12,}|\d+")
_DATE = "\0"


class AmbiguousDatesError(ValueError):
    pass


class DatedFile(NamedTuple):
    url: str
    named: datetime
    """The date in its name, with no zone."""
    modified: datetime
    """On the local clock, with no zone."""


@dataclass(frozen=True)
class Series:
    """Files whose names differ only by a date and by counters."""

    shape: str
    date_format: str
    files: tuple[DatedFile, ...]

    @property
    def dates(self) -> list[datetime]:
        return sorted({file.named for file in self.files})

    @property
    def landings(self) -> dict[datetime, datetime]:
        """For each date, when its last file was written."""
        return {file.named: file.modified for file in sorted(self.files, key=lambda file: file.modified)}

    @property
    def has_true_times(self) -> bool:
        """Whether the files were written as they came. Copies made later all have one time, or lag by any amount."""
        lags = [landed - named for named, landed in self.landings.items()]
        usual = sorted(lags)[len(lags) // 2]
        monthly = "%d" not in self.date_format
        spread = (
            timedelta(days=5) if monthly else timedelta(minutes=45) if "%H" in self.date_format else timedelta(hours=8)
        )
        near = sum(abs(lag - usual) <= spread for lag in lags)
        return -timedelta(days=1) <= usual <= timedelta(days=62 if monthly else 7) and 3 * near >= 2 * len(lags)

    def pattern(self, date_template: str) -> str:
        """A counter that is the same in every name is kept, and one that varies becomes a star."""
        counters = zip(
            *(_COUNTER.findall(_without_date(file.url, self.date_format)) for file in self.files), strict=True
        )
        fillers = [values[0] if len(set(values)) == 1 else "*" for values in counters]
        pieces = [escape(piece) for piece in self.shape.split("\1")]
        text = "".join(piece + filler for piece, filler in zip(pieces, [*fillers, ""], strict=True))
        return re.sub(r"\*(?:[-_.:]?\*)+", "*", text).replace(_DATE, date_template)


def find_series(modified: Mapping[str, datetime], date_format: str | None = None) -> Series | None:
    """The longest series among these paths. ``modified`` gives each one's local time."""
    formats = [date_format] if date_format else [*_DAYS, *_HOURS, *_MONTHS]
    found = [series for spelling in formats if (series := _longest_series(modified, spelling))]
    if not found:
        return None
    best = max(found, key=_merit)
    readings = [series for series in found if _merit(series) == _merit(best) and series.shape == best.shape]
    return best if all(series.dates == best.dates for series in readings) else _only_plausible(readings)


def _merit(series: Series) -> tuple[int, bool, int]:
    """More files, then hours if they are a schedule and not a time stamp, then the finer date."""
    return len(series.files), "%H" in series.date_format and _has_hourly_slots(series), _fineness(series.date_format)


def _fineness(date_format: str) -> int:
    return 0 if "%H" in date_format else 2 * ("%d" in date_format) + ("%Y" in date_format)


def _has_hourly_slots(series: Series) -> bool:
    days_of_hour = Counter(date.hour for date in series.dates)
    days = len({date.date() for date in series.dates})
    return len(series.dates) >= 1.5 * days and 2 * median(days_of_hour.values()) >= days


def _only_plausible(readings: Sequence[Series]) -> Series:
    """01-02, 01-03 and 01-04 are three days or three months. Only the files' own times, or a person, can say which."""
    plausible = [series for series in readings if series.has_true_times]
    if len(plausible) == 1:
        return plausible[0]
    options = " or ".join(f"--date-format '{series.date_format}'" for series in readings)
    raise AmbiguousDatesError(f"The dates in the file names could be day first or month first. Give {options}.")


def _longest_series(modified: Mapping[str, datetime], date_format: str) -> Series | None:
    shapes: dict[str, list[DatedFile]] = {}
    for url, named in _dated(modified, date_format):
        shape = _COUNTER.sub("\1", _without_date(url, date_format))
        shapes.setdefault(shape, []).append(DatedFile(url, named, modified[url]))
    series = [Series(shape, date_format, tuple(files)) for shape, files in shapes.items()]
    # Data is preferred to the markers and checksums that come with it, which have as many dates.
    return max(series, key=lambda s: (len(s.dates), _is_data(s.shape), len(s.files)), default=None)


def _is_data(shape: str) -> bool:
    return not re.search(r"(?i)(done|ok|ready|trg|ctl|md\x01|sha\x01|manifest(\.\w+)?)$", shape)


def _dated(urls: Mapping[str, datetime], date_format: str) -> Iterator[tuple[str, datetime]]:
    finder = _finder(date_format)
    for url in urls:
        if found := finder.findall(url):
            try:
                yield url, datetime.strptime(found[-1], date_format)  # noqa: DTZ007
            except ValueError:
                continue


def _without_date(url: str, date_format: str) -> str:
    return url.replace(_finder(date_format).findall(url)[-1], _DATE)


def _finder(date_format: str) -> re.Pattern[str]:
    digits = re.sub(r"%\w", lambda part: _PARTS.get(part[0], r"\w+"), re.escape(date_format))
    # A compact day or hour may run straight into the rest of a time stamp.
    stamp = r"(?=(?:\d\d){0,3}(?!\d))" if date_format.startswith("%Y%m%d") else r"(?!\d)"
    return re.compile(rf"(?<!\d){digits}{stamp}")
