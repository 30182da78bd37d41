"""From a sample of a delivery's rows to its profile."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from hashlib import blake2b
from heapq import nsmallest
from itertools import accumulate, chain, compress, repeat
from math import asinh, log10, sqrt
from operator import eq, gt, mul, not_
from typing import Any, cast

from airflow_provider_healthcheck.content.learned.profile import (
    FEWEST_TO_HASH,
    HASH_DIGITS,
    LARGEST_PROFILE,
    MOST_COMMON,
    ROW_HASHES,
    VERSION,
    ColumnProfile,
    Kind,
    Occasion,
    Profile,
    coarseness,
)
from airflow_provider_healthcheck.formats.types import Spelling

_ROOM_FOR_NAMES = 20_000
_NEIGHBOURS = 2
_PERIODS = {"weekly": 7, "monthly": 31}
_PAIRED_ROWS = 600
_MOST_CODES = 500
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d|(?:19|20)\d\d[01]\d[0-3]\d$")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d\d?)?")
_PLACEHOLDER = re.compile(
    r"n/?a|#n/a|nan|nat|nil|null|\(null\)|\\n|none|unknown|undefined|missing|tbd|-?inf(?:inity)?|[-?.*]+|x{3,}|#\w+[!?]"
    r"|(?:-9{2,}|9{4,})(?:\.[09]+)?|(?:0000|0001|1753|1899|1900|1970|9999)-(?:00-00|01-01|12-3[01]).*",
    re.IGNORECASE,
)
_GARBLED = re.compile(
    "[\ufffd\x00-\x08\x80-\x9f]|[ÃÂ][\xa0-\xbf\u0152-\u2122]|â€|\\w\\?+\\w|&#?\\w+;|\\\\[ux][0-9a-f]{2}"
)
_LEADING_ZERO = re.compile(r"0\d")
_MARKS = re.compile(r"[^\w\s]|_")
_CALENDAR = {
    "year": ("%Y", "%y"),
    "month": ("%m", "%b", "%B", "%Y%m", "%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%B %Y", "%b-%y"),
    "week": ("%V", "%U", "%W", "%G-W%V", "%G%V"),
    "day": ("%d",),
    "yearday": ("%j",),
    "weekday": ("%a", "%A", "%u", "%w"),
}


def short_hash(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=HASH_DIGITS // 2).hexdigest()


def coarse(value: float, count: int) -> float:
    return round(round(value / coarseness(count)) * coarseness(count), 2)


class _Weighted:
    """Distinct values, each with how many rows have it."""

    def __init__(self, values: Iterable[Any], counts: Iterable[int]) -> None:
        self.values, self.counts = list(values), list(counts)
        self.total = sum(self.counts)

    def share(self, test: Callable[[Any], object]) -> float:
        return sum(compress(self.counts, map(test, self.values))) / self.total

    def mean(self) -> float:
        return float(sum(map(mul, self.values, self.counts)) / self.total)

    def spread(self) -> float:
        squares = sum(map(mul, map(mul, self.values, self.values), self.counts))
        return sqrt(max(0.0, squares / self.total - self.mean() ** 2))

    def map(self, change: Callable[[Any], Any]) -> "_Weighted":
        return _Weighted(map(change, self.values), self.counts)

    def where(self, test: Callable[[Any], object]) -> "_Weighted":
        kept = list(map(test, self.values))
        return _Weighted(compress(self.values, kept), compress(self.counts, kept))


class _SampledColumn:
    def __init__(self, cells: Sequence[str | None], spellings: Sequence[Spelling], occasion: Occasion) -> None:
        self.cells, self._occasion = cells, occasion
        written = Counter(filter(None, cells))
        self.counts = written
        self.padded = 0
        if any(map(str.__ne__, written, map(str.strip, written))):
            self.counts = Counter(filter(None, map(str.strip, filter(None, cells))))
            self.padded = sum(count for text, count in written.items() if text.strip() not in ("", text))
        self.texts = _Weighted(self.counts, self.counts.values())
        read = _read_all(list(self.counts), spellings, occasion)
        self.numbers = {text: value for text, value in read.items() if isinstance(value, float)}
        self.dates = {text: value for text, value in read.items() if isinstance(value, datetime)}
        self.shares = {
            kind: sum(map(self.counts.__getitem__, found)) / (self.texts.total or 1)
            for kind, found in (("number", self.numbers), ("date", self.dates))
        }
        if self.shares["number"] > 0.05 < self.shares["date"]:  # Only some ids of eight digits look like dates.
            self.numbers |= {text: float(text) for text in self.dates if text.isdigit()}
            self.dates = {text: value for text, value in self.dates.items() if not text.isdigit()}
            self.shares = {"number": self.texts.share(self.numbers.__contains__)}
            self.shares["date"] = self.texts.share(self.dates.__contains__)
        most = [kind for kind, share in self.shares.items() if share > 0.5]
        self.kind = cast(Kind, most[0] if most else "text" if read else "empty")

    def ordered(self) -> list[float | None]:
        """Some rows' values, for comparing with another column's."""
        known = self.numbers if self.kind == "number" else {t: self._age(v) * -1 for t, v in self.dates.items()}
        return [
            known.get(cell.strip()) if cell else None for cell in self.cells[:: 1 + len(self.cells) // _PAIRED_ROWS]
        ]

    def metrics(self, calendar: Mapping[str, Collection[str]]) -> dict[str, float]:
        texts = self.texts
        found = {"nulls": 1 - texts.total / len(self.cells)}
        if not texts.total:
            return found
        found |= {
            "commonest": max(texts.counts) / texts.total,
            "distinct": len(texts.counts) / texts.total,
            "placeholders": texts.share(_PLACEHOLDER.fullmatch),
            "padded": self.padded / texts.total,
            "numbers": self.shares["number"],
            "dates": self.shares["date"],
        }
        if len(texts.counts) <= 31 and self.kind != "date":
            plain = texts.map(as_calendar_text)
            found |= {f"is_{part}": 1 for part, own in calendar.items() if plain.share(own.__contains__) > 0.9}
        return found | {"number": self._of_numbers, "date": self._of_dates, "text": self._of_text}[self.kind]()

    def _of_numbers(self) -> dict[str, float]:
        numbers = _Weighted(self.numbers.values(), map(self.counts.__getitem__, self.numbers))
        found = {"zeros": numbers.share(not_), "leading_zeros": self.texts.share(_LEADING_ZERO.match)}
        if not (others := numbers.where(bool)).total:
            return found
        sizes = others.map(abs).map(log10)
        far = sizes.mean() + max(1.3, 3 * _middle_half(sizes))
        return found | {
            "size": coarse(sizes.mean(), sizes.total),
            "size_spread": coarse(sizes.spread(), sizes.total),
            "negative": others.share((0.0).__gt__),
            "fractions": 1 - others.share(float.is_integer),
            "fine": others.share(lambda number: round(number, 1) != number),
            "tens": others.share(lambda number: not number % 10),
            "ones": sizes.share(not_),
            "huge": sizes.share(far.__lt__),
        }

    def _of_dates(self) -> dict[str, float]:
        dates = _Weighted(self.dates.values(), map(self.counts.__getitem__, self.dates))
        ages, hours = dates.map(self._age).map(asinh), dates.map(datetime.time)
        newest = sorted(chain.from_iterable(map(repeat, ages.values, ages.counts)))[: max(5, ages.total // 10)]
        found = {"newest": coarse(sum(newest) / len(newest), 5)} if ages.total >= FEWEST_TO_HASH else {}
        if days := _PERIODS.get(self._occasion.cadence):
            found["stale"] = ages.share(asinh(days + 1).__lt__)
        return found | {
            "age": coarse(ages.mean(), ages.total),
            "age_spread": coarse(ages.spread(), ages.total),
            "future": ages.share((-1.0).__gt__),
            "midnight": hours.share(time().__eq__),
            "afternoon": hours.share(time(12).__le__),
            "daytime": hours.share(lambda clock: 6 <= clock.hour < 18),
        }

    def _of_text(self) -> dict[str, float]:
        texts, lengths = self.texts, self.texts.map(len)
        sizes = lengths.map(log10)
        return {
            "length": coarse(sizes.mean(), sizes.total),
            "longest": lengths.share(max(lengths.values).__eq__),
            "upper": texts.share(str.isupper),
            "lower": texts.share(str.islower),
            "accents": 1 - texts.share(str.isascii),
            "garbled": texts.share(_GARBLED.search),
            "digits": texts.share(re.compile(r"\d").search),
            "spaces": texts.share(re.compile(" ").search),
            "marks": texts.share(_MARKS.search),
        }

    def _age(self, moment: datetime) -> float:
        slot = self._occasion.at if moment.tzinfo else self._occasion.local
        return (slot - moment) / self._occasion.age_unit

    def common(self) -> dict[str, float]:
        """Only codes have common values that mean anything, and neither a date nor an amount is a code."""
        if self.kind == "date" or (self.kind == "number" and not all(map(float.is_integer, self.numbers.values()))):
            return {}
        return {
            self._code(text): round(count / self.texts.total, 3)
            for text, count in self.counts.most_common(MOST_COMMON)
            if count >= FEWEST_TO_HASH
        }

    def present(self) -> frozenset[str]:
        is_codes = self.kind == "text" and len(self.counts) <= _MOST_CODES
        return frozenset(map(self._code, self.counts) if is_codes else ())

    def _code(self, text: str) -> str:
        return short_hash(repr(self.numbers.get(text, text)))


def _read_all(texts: Sequence[str], spellings: Sequence[Spelling], occasion: Occasion) -> dict[str, object]:
    """Each value as a float, a datetime or neither."""

    def distance(spelling: Spelling) -> float:
        days = (value for text in texts[:50] if isinstance(value := _read(text, spelling), datetime))
        return sum(abs(day.toordinal() - occasion.local.toordinal()) for day in days)

    # Where nothing tells the day from the month, the dates are taken to be the ones nearer to the slot.
    spelling = min(spellings, key=distance, default=None)
    if spelling and any(_read(text, spelling) not in (None, _read_plainly(text)) for text in texts[:50]):
        return {text: _read(text, spelling) for text in texts}
    found = dict(zip(texts, map(_read_plainly, texts), strict=True))
    return found | {text: _read(text, spelling) for text, value in found.items() if spelling and value is None}


def _read_plainly(text: str) -> float | datetime | None:
    if _ISO_DATE.match(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    return number if _NUMBER.fullmatch(text) and abs(number := float(text)) < 1e100 else None


def _read(text: str, spelling: Spelling) -> float | datetime | None:
    try:
        value = spelling.parse(text)
    except (ValueError, ArithmeticError):
        return None
    if isinstance(value, date):
        return value if isinstance(value, datetime) else datetime.combine(value, time())
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        number = float(value)
        return _read_plainly(text) if _ISO_DATE.match(text) else number if abs(number) < 1e100 else None
    return None


def _middle_half(values: _Weighted) -> float:
    quartiles, seen = list[float](), 0
    for value, count in sorted(zip(values.values, values.counts, strict=True)):
        seen += count
        quartiles += [value] * (min(3, 4 * seen // values.total) - len(quartiles))
    return quartiles[2] - quartiles[0]


def as_calendar_text(text: str) -> str:
    return text.casefold().removesuffix(".0").lstrip("0")


def calendar_texts(occasion: Occasion, columns: Iterable[_SampledColumn] = ()) -> dict[str, set[str]]:
    """How a column that only repeats the calendar could spell the days that this delivery is about."""
    back = _PERIODS.get(occasion.cadence, 1)
    days = {occasion.local.date() - timedelta(days) for days in (0, 1, back)}
    for column in columns:
        if column.kind == "date" and len(own := {moment.date() for moment in column.dates.values()}) <= back + 1:
            days |= own
    parts = {part: {day.strftime(form) for day in days for form in forms} for part, forms in _CALENDAR.items()}
    parts["weekday"] |= {str(number) for day in days for number in (day.weekday(), day.isoweekday() % 7 + 1)}
    quarters = {(day.year, (day.month + 2) // 3) for day in days}
    parts["quarter"] = {form.format(*one) for one in quarters for form in ("{1}", "Q{1}", "{0}Q{1}", "{0}-Q{1}")}
    return {part: set(map(as_calendar_text, texts)) for part, texts in parts.items()}


def _between_columns(columns: Mapping[str, _SampledColumn]) -> Iterator[tuple[str, str, float]]:
    """How each column of numbers or dates stands to the next few, which a swap or a bad join upsets."""
    for kind in ("number", "date"):
        alike = [(name, column.ordered()) for name, column in columns.items() if column.kind == kind]
        for place, (name, own) in enumerate(alike):
            for other, theirs in alike[place + 1 : place + 1 + _NEIGHBOURS]:
                pairs = [(a, b) for a, b in zip(own, theirs, strict=True) if a is not None and b is not None]
                if len(pairs) < 10:
                    continue
                left, right = zip(*pairs, strict=True)
                yield name, f"above:{other}", sum(map(gt, left, right)) / len(pairs)
                yield name, f"equal:{other}", sum(map(eq, left, right)) / len(pairs)
                # Few rows are each compared with several others, which steadies the share.
                steps = [len(pairs) // part for part in ((2, 3, 5, 8) if len(pairs) < 150 else (2,))]
                moves = [
                    (a - c) * (b - d) for step in steps for (a, b), (c, d) in zip(pairs, pairs[step:], strict=False)
                ]
                if (moved := len(moves) - moves.count(0)) >= max(8, len(moves) / 2):
                    yield name, f"with:{other}", sum(map((0.0).__lt__, moves)) / moved


def _row_hashes(columns: Collection[_SampledColumn]) -> set[str]:
    """What is the same in every row says nothing of a row, and a sender's stamp on a resent file is such a column.

    The hash of one column would be that of a value, so it takes two.
    """
    undated = [column for column in columns if column.kind != "date"]
    varied = [column for column in undated if len(column.counts) > 1]
    chosen = next((some for some in (varied, undated, columns) if len(some) > 1), ())
    rows = zip(*([cell or "" for cell in column.cells] for column in chosen), strict=True)
    return set(map(short_hash, set(map("\0".join, rows))))


def measure(
    rows: int,
    cells: Mapping[str, Sequence[str | None]],
    occasion: Occasion,
    spellings: Mapping[str, Sequence[Spelling]],
    left_out: Sequence[str] = (),
) -> Profile:
    """:param cells: The sample, by column. ``spellings`` are of the columns known to hold dates or numbers."""
    if not (sampled := len(next(iter(cells.values()), ()))):
        return fitted(Profile(version=VERSION, rows=rows, left_out=tuple(left_out)))
    columns = {name: _SampledColumn(own, spellings.get(name, ()), occasion) for name, own in cells.items()}
    calendar = calendar_texts(occasion, columns.values())
    metrics = {name: column.metrics(calendar) for name, column in columns.items()}
    for name, metric, share in _between_columns(columns):
        metrics[name][metric] = share
    hashes = _row_hashes(columns.values())
    profile = Profile(
        version=VERSION,
        rows=rows,
        sampled=sampled,
        metrics={"repeats": round(1 - len(set(zip(*cells.values(), strict=True))) / sampled, 4)},
        columns={
            name: column_profile(one.kind, metrics[name], one.common(), one.present()) for name, one in columns.items()
        },
        left_out=tuple(left_out),
        row_hashes="".join(nsmallest(ROW_HASHES, hashes)),
        digest=short_hash(f"{rows} {sorted(hashes)}") if len(hashes) >= 10 else "",
    )
    return fitted(profile)


def column_profile(
    kind: Kind, metrics: Mapping[str, float], common: dict[str, float], present: frozenset[str] = frozenset()
) -> ColumnProfile:
    kept = {
        name: round(value, 4) for name, value in metrics.items() if value or ":" in name or name in ("newest", "stale")
    }
    return ColumnProfile(kind=kind, metrics=kept, common=common, present=present)


def fitted(profile: Profile) -> Profile:
    """Within the limit on its size. The last columns give way first."""
    room, columns = LARGEST_PROFILE - _ROOM_FOR_NAMES - 2000, {}
    for name, column in profile.columns.items():
        if (room := room - len(json.dumps({name: column.model_dump()}))) < 0:
            break
        columns[name] = column
    left_out = [*profile.left_out, *list(profile.columns)[len(columns) :]]
    named = sum(size < _ROOM_FOR_NAMES for size in accumulate(len(json.dumps(name)) + 2 for name in left_out))
    cut = {"columns": columns, "left_out": tuple(left_out[:named]), "more_left_out": len(left_out) - named}
    return profile.model_copy(update=cut)
