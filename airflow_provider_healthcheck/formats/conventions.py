"""A sender's date order and decimal mark, and the values that show them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import lru_cache


class Convention(StrEnum):
    DAY_FIRST = "day first"
    MONTH_FIRST = "month first"
    DECIMAL_POINT = "decimal point"
    DECIMAL_COMMA = "decimal comma"

    @property
    def phrase(self) -> str:
        return f"the {self}" if self in ORDERS else f"a {self}"


ORDERS = (Convention.DAY_FIRST, Convention.MONTH_FIRST)
MARKS = (Convention.DECIMAL_POINT, Convention.DECIMAL_COMMA)
Signs = Counter[str]
"""How many of a column's values show each convention, and how many could be read either way."""

POINT_OR_THOUSANDS = "[+-]?[1-9][0-9]{0,2}[.][0-9]{3}"
_OPEN_DATE, _OPEN_POINT, _OPEN_COMMA = _OPEN = "03/04/2026", "1.250", "1,250"
_TO_ONES = str.maketrans("23456789", "1" * 8)
_UP_TO_12, _PAST_12, _YEAR = "(?:0?[1-9]|1[0-2])", "(?:1[3-9]|2[0-9]|3[01])", "[/.-][0-9]{4}(?:[T ].*)?"


def _shows_mark(point: str, group: str) -> str:
    grouped = f"[0-9]{{1,3}}(?:[{group} '\u00a0\u202f\u2019][0-9]{{3}})+"
    forms = [
        f"(?:0[0-9]*|[0-9]{{4,}}|{grouped})?[{point}][0-9]+",
        f"[0-9]+[{point}](?:[0-9]{{1,2}}|[0-9]{{4,}})",
        f"[0-9]{{1,3}}(?:[{group}][0-9]{{3}}){{2,}}",
    ]
    return f"[+-]?(?:{'|'.join(forms)})(?:[eE][+-]?[0-9]+)?"


DATE_SIGNS: Mapping[str, str] = {
    Convention.DAY_FIRST: f"{_PAST_12}[/.-]{_UP_TO_12}{_YEAR}",
    Convention.MONTH_FIRST: f"{_UP_TO_12}[/.-]{_PAST_12}{_YEAR}",
    _OPEN_DATE: f"{_UP_TO_12}[/.-]{_UP_TO_12}{_YEAR}",
}
NUMBER_SIGNS: Mapping[str, str] = {
    Convention.DECIMAL_POINT: _shows_mark(".", ","),
    Convention.DECIMAL_COMMA: _shows_mark(",", "."),
    _OPEN_POINT: POINT_OR_THOUSANDS,
    _OPEN_COMMA: "[+-]?[1-9][0-9]{0,2},[0-9]{3}",
}


def count_signs(values: Iterable[str], patterns: Mapping[str, str]) -> Signs:
    if patterns is not NUMBER_SIGNS:
        lines = "\n".join(["", *(text for text in values if "\n" not in text), ""])
        return Counter({sign: len(re.findall(f"\n(?:{form})(?=\n)", lines)) for sign, form in patterns.items()})
    # Only whether a digit is zero counts, which leaves few values to look at.
    texts, signs = list(values), Counter(dict.fromkeys(patterns, 0))
    shapes = "\n".join(texts).translate(_TO_ONES).split("\n")
    for shape, count in Counter(shapes if len(shapes) == len(texts) else texts).items():
        for sign in _number_signs(shape):
            signs[sign] += count
    return signs


@lru_cache(maxsize=1024)
def _number_signs(text: str) -> list[str]:
    return [sign for sign, form in NUMBER_SIGNS.items() if re.fullmatch(form, text)]


def is_enough(showing: int, values: int) -> bool:
    """What under 1% of the values show may be a slip, and must not decide how the others are read."""
    return showing > 0 and 100 * showing >= values


def has_open_values(signs: Signs) -> bool:
    return any(signs[sign] for sign in _OPEN)


def shown_by(signs: Signs) -> set[Convention]:
    """What one file's values show. Both orders come back for a mix of them, and a stray mark is only a bad value."""
    point, comma = (signs[mark] for mark in MARKS)
    likely = list(ORDERS)
    if point > comma:
        likely.append(Convention.DECIMAL_POINT)
    # One stray comma must not turn a column of values such as 1.250 into thousands.
    elif comma > point and comma >= signs[_OPEN_POINT]:
        likely.append(Convention.DECIMAL_COMMA)
    return {convention for convention in likely if is_enough(signs[convention], signs.total())}
