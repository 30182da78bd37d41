"""The grammar of types: the ways in which text spells a number, a truth value, a date or a time.

A spelling has a ``shape``, and a number has bounds too. The parser of a cell and the SQL for a table both go by
those. The ``pattern`` that proves a block is the usual part of the shape, which needs no arithmetic.
All know the calendar, so 30 February is never proven.
"""

import re
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time
from decimal import Context, Decimal
from functools import cache, cached_property, lru_cache
from zoneinfo import ZoneInfo

from airflow_provider_healthcheck.formats.conventions import POINT_OR_THOUSANDS, Convention

EXACT = Context(prec=200)
"""Wide enough that no sum or comparison of column values is rounded."""
NOTHING = r"[^\s\S]"
"""The pattern that no text matches."""
WIDEST_DECIMAL = 38
SAFE_INT_DIGITS = 18
SAFE_FLOAT_DIGITS = 15
"""Any number with no more comes back from a float, however few an engine prints."""
_LIMITS = {"int": 2**63, "float": 2**1024 - 2**970}
ISO = "%Y-%m-%d"
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_ANY_PART = r"%.|\s"
_ANY_YEAR = {"Y": "(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])", "y": "[0-9]{2}"}
_BY_FOUR = "(?:0[48]|[2468][048]|[13579][26])"
_LEAP_YEAR = {"Y": f"(?:[0-9]{{2}}{_BY_FOUR}|{_BY_FOUR}00)", "y": f"(?:00|{_BY_FOUR})"}
_SIXTY = "[0-5][0-9]"
_HOUR = "(?:[01][0-9]|2[0-3])"
_CLOCK_PARTS = {
    "H": _HOUR,
    "I": "(?:0?[1-9]|1[0-2])",
    "M": _SIXTY,
    "S": _SIXTY,
    "f": "[0-9]{1,6}",
    "p": "(?:[AP]M|[ap]m)",
    "z": f"(?:Z|[+-]{_HOUR}:?{_SIXTY})",
}
_NINE_DIGITS = "[0-9]{1,9}"
_SECONDS = rf":{_SIXTY}(?::{_SIXTY}(?:\.[0-9]{{1,9}})?)?"
_ZONE = f"(?:Z| UTC| ?[+-]{_HOUR}(?::?{_SIXTY})?)"
_CLOCK_24, _CLOCK_12 = f"(?:[0-9]|{_HOUR}){_SECONDS}", f"{_CLOCK_PARTS['I']}{_SECONDS} ?[AP]M"
_CLOCK = f"[T ](?:{_CLOCK_24}{_ZONE}?|{_CLOCK_12})"
_NANOSECONDS = re.compile(r"\.[0-9]{6}([0-9]{1,3})")
_ON_THE_HOUR = r":00(?::00(?:\.0{1,9})?)?"
_MIDNIGHT = rf"[T ](?:0?0{_ON_THE_HOUR}(?:Z|\+00(?::?00)?)?|12{_ON_THE_HOUR} ?AM)"
_NUMBER_FORMAT = re.compile(r"[\d#]+(?:([.,' ])[\d#]{3})?(?:([.,])[\d#]{1,2})?")


def decimal_digits(column_type: str) -> tuple[int, int] | None:
    """The precision and scale of ``decimal(p,s)``, or ``None`` for another type."""
    match = re.fullmatch(r"decimal\((\d+),(\d+)\)", column_type)
    return (int(match[1]), int(match[2])) if match else None


@dataclass(frozen=True)
class Spelling:
    """Plain text, and the base of the other spellings."""

    type: str = "string"

    @property
    def pattern(self) -> str:
        """A regular expression, for RE2 and ``re`` alike, that matches only text which ``parse`` accepts."""
        return r"[\s\S]*"

    @property
    def shape(self) -> str:
        """A regular expression for every way to write a value, the rare ones too."""
        return self.pattern

    @property
    def usual(self) -> str:
        """The part of the shape that is converted a column at a time. It has all that ``pattern`` has."""
        return self.pattern

    @property
    def outline(self) -> str:
        """Text that does not match this is no value, and needs no parsing to tell."""
        return self.shape

    @property
    def native(self) -> str | None:
        """The part of ``pattern`` that Arrow's CSV parser converts to the same value, if there is one."""
        return None

    @property
    def marks(self) -> str:
        """The punctuation that a value may hold."""
        return ""

    @property
    def convention(self) -> Convention | None:
        """The date order or decimal mark, if it has one that other senders turn round."""
        return None

    def parse(self, text: str) -> object:
        """The value. Raises ``ValueError`` if the text is not one."""
        return text

    def fits(self, text: str) -> bool:
        try:
            self.parse(text)
        except ValueError:
            return False
        return True

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern)


TEXT = Spelling()


@dataclass(frozen=True)
class Boolean(Spelling):
    type: str = "bool"
    true: tuple[str, ...] = ("true", "t", "yes", "y", "1")
    false: tuple[str, ...] = ("false", "f", "no", "n", "0")

    @property
    def pattern(self) -> str:
        return "|".join(case(word) for word in self.true + self.false for case in (str.lower, str.title, str.upper))

    @property
    def shape(self) -> str:
        return "|".join("".join(f"[{letter}{letter.upper()}]" for letter in word) for word in self.true + self.false)

    def parse(self, text: str) -> bool:
        if text.lower() not in self.true + self.false:
            raise ValueError(self.type)
        return text.lower() in self.true


@dataclass(frozen=True)
class Number(Spelling):
    point: str = "."
    group: str = ""
    """What separates thousands, if anything may."""
    zeros: bool = True
    """Whether leading zeros are allowed. Where nobody declared a number, they mark a code."""
    wary: bool = False
    """Whether 1.250 is refused, since its file has not shown that the point is not one between thousands."""

    @property
    def pattern(self) -> str:
        return self._bounded(whole_fraction=self.type == "int" and self.zeros)

    @property
    def shape(self) -> str:
        """Numbers of any size, with the rarer forms too: ``+1``, ``.5``, ``1.`` and ``1.25E+01``."""
        whole, point = self._whole(None), re.escape(self.point)
        # An exponent in a column of integers is an identifier that a spreadsheet has rounded.
        if self.type == "int":
            return f"[+-]?{whole}(?:{point}00?)?"
        return f"[+-]?(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][+-]?[0-9]{{1,3}})?"

    @property
    def usual(self) -> str:
        if self.wary:
            return self.pattern
        (before, after), point = self._room, re.escape(self.point)
        if self.type == "int":
            return f"[+-]?(?:{self._whole(before)}|[1-8][0-9]{{{before}}})(?:{point}00?)?"
        if self.type == "float":
            return f"[+-]?(?:{self._whole(WIDEST_DECIMAL)}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][+-]?[0-9][0-9]?)?"
        fraction = f"{point}[0-9]{{0,{after}}}0{{0,{WIDEST_DECIMAL - before - after}}}"
        return f"[+-]?(?:{self._whole(before)}(?:{fraction})?{f'|{point}[0-9]{{1,{after}}}' if after else ''})"

    @cached_property
    def limit(self) -> int:
        """Every value is nearer to zero than this, but for the lowest integer."""
        return _LIMITS.get(self.type) or 10 ** self._room[0]

    @property
    def scale(self) -> int | None:
        """How many places after the point may be other than zero."""
        return None if self.type == "float" else self._room[1]

    @property
    def native(self) -> str | None:
        return self._bounded(whole_fraction=False) if (self.point, self.group) == (".", "") else None

    @property
    def marks(self) -> str:
        return f"+-{self.point}{self.group}"

    @property
    def convention(self) -> Convention | None:
        return Convention.DECIMAL_POINT if self.point == "." else Convention.DECIMAL_COMMA

    def plain(self, text: str) -> str:
        return text.replace(self.group, "").replace(self.point, ".")

    def parse(self, text: str) -> int | float | Decimal:
        if not self._shape.fullmatch(text) or (self.wary and re.fullmatch(POINT_OR_THOUSANDS, text)):
            raise ValueError(self.type)
        plain = self.plain(text)
        if self.type == "float":
            if abs(real := float(plain)) < self.limit:
                return real
        elif self.type == "int":
            if -self.limit <= (whole := int(plain.partition(".")[0])) < self.limit:
                return whole
        elif (value := Decimal(plain)).copy_abs() < self.limit:
            rounded = EXACT.quantize(value, Decimal(f"1e-{self.scale}"))
            if rounded == value:
                return rounded
        raise ValueError(self.type)

    @cached_property
    def _room(self) -> tuple[int, int]:
        """How many digits surely fit before and after the point."""
        precision, scale = decimal_digits(self.type) or (SAFE_INT_DIGITS, 0)
        return precision - scale, scale

    @cached_property
    def _shape(self) -> re.Pattern[str]:
        return re.compile(self.shape)

    def _bounded(self, *, whole_fraction: bool) -> str:
        before, after = self._room
        whole, point = self._whole(before), re.escape(self.point)
        if self.wary:
            after = 2 if self.type == "float" else min(after, 2)
        elif self.type == "float":
            return f"-?{whole}(?:{point}[0-9]+)?(?:[eE][+-]?[0-9][0-9]?)?"
        elif self.type == "int" and not self.zeros and not self.group:
            return f"(?:0|-?[1-9][0-9]{{0,{before - 1}}})"  # As an integer, -0 would lose its sign.
        fraction = f"[0-9]{{1,{after}}}" if after else "00?" if whole_fraction else None
        return f"-?{whole}(?:{point}{fraction})?" if fraction else f"-?{whole}"

    def _whole(self, digits: int | None) -> str:
        if digits == 0:
            return "0"
        most, more, groups = (digits, digits - 1, digits // 3 - 1) if digits else ("", "", "")
        forms = [f"[0-9]{{1,{most}}}" if self.zeros else f"0|[1-9][0-9]{{0,{more}}}"]
        if self.group and (digits is None or digits >= 6):
            forms.append(f"[1-9][0-9]{{0,2}}(?:{re.escape(self.group)}[0-9]{{3}}){{1,{groups}}}")
        return f"(?:{'|'.join(forms)})"


@dataclass(frozen=True)
class Either(Spelling):
    """Text that must fit one of several readings, and stays text because nobody said which."""

    readings: tuple[Spelling, ...] = ()

    @property
    def pattern(self) -> str:
        return "|".join(reading.pattern for reading in self.readings)

    @property
    def outline(self) -> str:
        return "|".join(reading.outline for reading in self.readings)

    @property
    def marks(self) -> str:
        return "".join(reading.marks for reading in self.readings)

    def parse(self, text: str) -> str:
        if not any(reading.fits(text) for reading in self.readings):
            raise ValueError(self.type)
        return text


class FineTime(datetime):
    """A time with digits past the microsecond."""

    nanosecond: int


@dataclass(frozen=True)
class Moment(Spelling):
    """A date in a ``strptime`` layout. A timestamp may add any usual time of day, and a date may add midnight."""

    layout: str = ISO
    last_day: int = 31
    """Lowered to 12 to describe the dates that could be read day first or month first."""
    midnight: bool = True
    offsets: bool | None = None
    """Whether all the times of its column have an offset, or none. ``None`` allows both."""
    timezone: str | None = None
    """Of the times without an offset."""

    @property
    def pattern(self) -> str:
        day = _calendar(self.layout, self.last_day, padded=False)
        if self._clock == _CLOCK and self.offsets is not None:
            return f"{day}[T ]{_CLOCK_24}{_ZONE}" if self.offsets else f"{day}(?:[T ](?:{_CLOCK_24}|{_CLOCK_12}))?"
        return f"{day}(?:{self._clock})?" if self._clock else day

    @property
    def usual(self) -> str:
        named = replace(self, layout=self.layout.replace("%a", "\0").replace("%A", "\1"))
        if named.layout == self.layout:
            return self.pattern.replace(_CLOCK_PARTS["f"], _NINE_DIGITS)
        short, full = ("|".join(day[:length] for day in _WEEKDAYS) for length in (3, None))
        pattern = _calendar(named.layout, self.last_day, padded=False).replace(_CLOCK_PARTS["f"], _NINE_DIGITS)
        return pattern.replace("\0", f"(?:{short})").replace("\1", f"(?:{full})")

    @property
    def outline(self) -> str:
        if self.is_day_alone:
            return self.parts.pattern
        return f"(?is:{'.*'.join(map(re.escape, re.split(_ANY_PART, self.layout)))})"

    @property
    def native(self) -> str | None:
        if self.layout != ISO or self.offsets or self.timezone:
            return None
        clock = rf"(?:[T ]{_HOUR}:{_SIXTY}(?::{_SIXTY}(?:\.[0-9]{{1,6}})?)?)?"
        return _calendar(ISO, self.last_day, padded=True) + (clock if self.type == "timestamp" else "")

    @property
    def marks(self) -> str:
        return f"{self.layout} :.+-"

    @property
    def convention(self) -> Convention | None:
        return _ORDERS.get(self.layout)

    def parse(self, text: str) -> date:
        """A timestamp with an offset or a time zone comes back in UTC."""
        finer = ""
        if self._clock:
            match = self.parts.fullmatch(text)
            if not match:
                raise ValueError(self.type)
            moment = _read(match[1], self.layout)
            if match[2] and self.type == "timestamp":
                moment = datetime.combine(moment, _read_clock(match[2][1:]))
                finer = past[1] if (past := _NANOSECONDS.search(match[2])) else ""
        else:
            if "%f" in self.layout and (match := self.fraction.fullmatch(text)):
                start, end = match.span(match.lastindex or 0)
                if finer := text[start + 6 : end]:  # strptime takes six digits.
                    text = text[: start + 6] + text[end:]
            moment = _read(text, self.layout)
        if self.type == "date":
            return moment.date()
        if self.timezone and moment.tzinfo is None:
            moment = moment.replace(tzinfo=ZoneInfo(self.timezone))
        moment = _in_utc(moment)
        if finer and int(finer):
            moment = FineTime.combine(moment, moment.timetz())
            moment.nanosecond = int(finer.ljust(3, "0"))
        return moment

    @cached_property
    def is_day_alone(self) -> bool:
        """Whether the layout has no time of its own, nor parts that only strptime knows."""
        return set(re.findall("%(.)", self.layout)) <= set("YymdbB")

    @cached_property
    def _clock(self) -> str | None:
        """What may follow the layout."""
        if not self.is_day_alone:
            return None
        return _CLOCK if self.type == "timestamp" else _MIDNIGHT if self.midnight else NOTHING

    @cached_property
    def fraction(self) -> re.Pattern[str]:
        """Its last group that matches is the layout's ``%f``."""
        return re.compile(self.usual.replace(_NINE_DIGITS, f"({_NINE_DIGITS})"))

    @cached_property
    def parts(self) -> re.Pattern[str]:
        """The day and what follows it."""
        return re.compile(f"({_calendar(self.layout, self.last_day, padded=False)})({self._clock})?")


@lru_cache(maxsize=1 << 14)
def _read(text: str, layout: str) -> datetime:
    if layout == ISO and len(text) == len("2000-01-01"):
        return datetime.fromisoformat(text)
    return datetime.strptime(text, layout)  # noqa: DTZ007


def _read_clock(text: str) -> time:
    text = text.replace(" ", "").replace("UTC", "Z")
    clock = time.fromisoformat(("0" if text[1] == ":" else "") + text.rstrip("APM"))
    return clock.replace(hour=clock.hour % 12 + 12 * text.endswith("PM")) if text.endswith("M") else clock


def _in_utc(moment: datetime) -> datetime:
    # On the calendar's first and last day, which serve as "always" and "never", UTC may not exist.
    if moment.tzinfo is None or moment.date() in (date.min, date.max):
        return moment
    return moment.astimezone(UTC)


@lru_cache
def _calendar(layout: str, last_day: int, *, padded: bool) -> str:
    """Every real date in the layout: one alternative for each length of month, and one for leap days."""
    pieces = re.findall("%.|[^%]", layout)
    zero = "0" if padded or re.search("%[Yymd]%[YymdHI]", layout) else "0?"
    every = range(1, 13)
    cases = [(_ANY_YEAR, list(every), f"{zero}[1-9]|1[0-2]")]
    if last_day > len(every):
        cases = [
            (_ANY_YEAR, list(every), f"{zero}[1-9]|1[0-9]|2[0-8]"),
            (_ANY_YEAR, [month for month in every if month != 2], "29|30"),
            (_ANY_YEAR, [1, 3, 5, 7, 8, 10, 12], "31"),
        ]
        if "%Y" in pieces or "%y" in pieces:
            cases.append((_LEAP_YEAR, [2], "29"))
    clock = _CLOCK_PARTS | ({"H": f"(?:[0-9]|{_HOUR})"} if " %H:" in layout else {})
    alternatives = []
    for years, months, days in cases:
        parts = clock | years | _month_parts(months, zero) | {"d": f"(?:{days})", "%": "%"}
        alternatives.append(
            "".join(parts.get(piece[1], NOTHING) if piece[1:] else re.escape(piece) for piece in pieces)
        )
    return f"(?:{'|'.join(alternatives)})"


def _month_parts(months: list[int], zero: str) -> dict[str, str]:
    early = "".join(str(month) for month in months if month < 10)
    late = "".join(str(month - 10) for month in months if month >= 10)
    names = [case(_MONTHS[month - 1]) for month in months for case in (str.title, str.upper, str.lower)]
    return {
        "m": f"(?:{zero}[{early}]|1[{late}])" if late else f"{zero}[{early}]",
        "b": f"(?:{'|'.join(name[:3] for name in names)})",
        "B": f"(?:{'|'.join(names)})",
    }


YEAR_FIRST = (ISO, "%Y/%m/%d", "%Y.%m.%d")
NAMED_MONTH = ("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%d %B %Y", "%B %d, %Y")
DAY_OR_MONTH_FIRST = tuple((f"%d{mark}%m{mark}%Y", f"%m{mark}%d{mark}%Y") for mark in "/.-")
_ORDERS = {
    layout: Convention.DAY_FIRST if layout == pair[0] else Convention.MONTH_FIRST
    for pair in DAY_OR_MONTH_FIRST
    for layout in pair
}


@cache
def standard_spelling(column_type: str) -> Spelling:
    if column_type in ("date", "timestamp"):
        return Moment(column_type)
    if column_type in ("int", "float") or column_type.startswith("decimal("):
        return Number(column_type)
    return Boolean() if column_type == "bool" else TEXT


@cache
def stored_spelling(column_type: str, timezone: str | None) -> Spelling:
    """For a value that does not come in its file's own spelling, and is still in its column's time zone."""
    return Moment(column_type, timezone=timezone) if column_type == "timestamp" else standard_spelling(column_type)


def stated_spelling(column_type: str, stated: str) -> Spelling:
    """Raises ``ValueError`` if the format is not one for this type."""
    standard = standard_spelling(column_type)
    if isinstance(standard, Moment):
        _check_layout(stated)
        return replace(standard, layout=stated)
    if not isinstance(standard, Number):
        raise ValueError("Only numbers, dates and timestamps have a format. Declare the type, or use pattern.")
    match = _NUMBER_FORMAT.fullmatch(stated)
    if not match or match[1] == match[2]:
        raise ValueError(f"{stated!r} is not a number format. Write an example: '1.234,56', '1,234.56' or '1234,56'.")
    return replace(standard, group=match[1] or "", point=match[2] or ("," if match[1] == "." else "."))


def declared_spelling(column_type: str, stated: str | None, timezone: str | None) -> Spelling:
    """With a column's ``format`` and ``timezone``, where nothing is learnt from its values."""
    spelling = stated_spelling(column_type, stated) if stated else standard_spelling(column_type)
    return replace(spelling, timezone=timezone or None) if isinstance(spelling, Moment) else spelling


def format_to_state(spelling: Spelling) -> str | None:
    """The ``format`` for a spelling that some files would leave open, as all do on the 3rd of April."""
    if isinstance(spelling, Moment) and any(spelling.layout in pair for pair in DAY_OR_MONTH_FIRST):
        return spelling.layout
    return f"1{spelling.group}234{spelling.point}56" if isinstance(spelling, Number) and spelling.group else None


def read_literal(column_type: str, literal: object, timezone: str | None = None) -> object:
    """The value that a rule names. Timestamps lose their zone once they are in UTC, so that all compare."""
    text = str(literal).lower() if isinstance(literal, bool) else str(literal)
    value = stored_spelling(column_type, timezone).parse(text)
    return value.replace(tzinfo=None) if isinstance(value, datetime) else value


def check_can_honour(layout: str) -> None:
    """Raises ``ValueError`` for a format whose times would be read as other times."""
    parts = re.findall("%(.)", layout)
    if "Z" in parts:
        raise ValueError(
            "%Z cannot be read, since a name such as CST stands for several zones. Use %z for an offset. For one name "
            "throughout, write the name itself in the format, and set timezone."
        )
    if "M" in parts and not {"H", "I"} & set(parts):
        raise ValueError("%M is the minute, and needs an hour before it. For the month, use %m.")
    if "I" in parts and "p" not in parts:
        raise ValueError("%I needs %p to tell morning from afternoon. For a 24-hour clock, use %H.")


def _check_layout(layout: str) -> None:
    parts = re.findall("%(.?)", layout.replace("%%", ""))
    known = all(part and part in "aAbBdfHIjmMpSyYzZ" for part in parts) and len(set(parts)) == len(parts)
    if not known or not {"Y", "y"} & set(parts) or re.search(r'["\\\r\n]', layout):
        raise ValueError(f"{layout!r} is not a date format. Use strptime codes with a year, such as '%d/%m/%Y'.")
