"""Firehose's prefix expressions, evaluated as far as a reader can: into patterns for one hour's folders."""

import re
from collections.abc import Callable
from datetime import datetime
from itertools import product

_TYPE = "!{firehose:error-output-type}"
_EXPRESSION = re.compile(r"!\{(\w+):([^}]*)\}")
_JAVA_FIELD = re.compile(r"'(?P<quoted>(?:[^']|'')*)'|(?P<letter>[A-Za-z])(?P=letter)*|.", re.DOTALL)
# The service's guide gives each of these for the date that it appends.
_APPENDED_DATES = tuple(f"!{{timestamp:yyyy/{day}/HH}}/" for day in ("MM/dd", "DDD", "MM/DDD"))
_FIREHOSE_VALUES = {"error-output-type": r"[A-Za-z_-]+[-_]failed[A-Za-z]*?", "random-string": r"[^/]{11}"}
_NUMBERS: dict[str, Callable[[datetime], int]] = {
    "M": lambda time: time.month,
    "L": lambda time: time.month,
    "d": lambda time: time.day,
    "D": lambda time: time.timetuple().tm_yday,
    "H": lambda time: time.hour,
    "k": lambda time: time.hour or 24,
    "h": lambda time: time.hour % 12 or 12,
    "K": lambda time: time.hour % 12,
}


def error_templates(prefix: str, error_prefix: str) -> tuple[str, ...]:
    """The service documents what it appends to a prefix loosely, so every reading is tried."""
    if "!{timestamp:" in error_prefix:
        return (error_prefix,)
    if "!{" in error_prefix:
        return _join([error_prefix], ["", *_APPENDED_DATES])
    base = error_prefix or prefix
    typed = _join([base, base.rstrip("/") + "/"], [_TYPE + "/", _TYPE], list(_APPENDED_DATES))
    if base == prefix:
        # Errors lie among the good records, and only their type tells them apart.
        return typed
    return typed + _join([base], ["", _TYPE + "/", *_APPENDED_DATES])


def names_the_hour(template: str) -> bool:
    letters = {
        field["letter"]
        for namespace, value in _EXPRESSION.findall(template)
        if namespace == "timestamp"
        for field in _JAVA_FIELD.finditer(value)
    }
    return bool(letters & {"H", "k"} and letters & {"d", "D"} and letters & {"y", "u", "Y"})


def evaluate(template: str, hour: datetime) -> tuple[str, ...]:
    """A regular expression for each folder's name, and a last one for what precedes the stream in a file's name."""
    pieces, position = [], 0
    for found in _EXPRESSION.finditer(template):
        pieces += [re.escape(template[position : found.start()]), _evaluate_expression(found[1], found[2], hour)]
        position = found.end()
    return tuple(re.split(r"(?<!\[\^)/", "".join(pieces) + re.escape(template[position:])))


def literal_start(template: str) -> str:
    return template.partition("!{")[0]


def _join(*choices: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys("".join(parts) for parts in product(*choices)))


def _evaluate_expression(namespace: str, value: str, hour: datetime) -> str:
    if namespace == "timestamp":
        return "".join(_evaluate_field(field, hour) for field in _JAVA_FIELD.finditer(value))
    return _FIREHOSE_VALUES.get(value, "[^/]*")


def _evaluate_field(field: re.Match[str], hour: datetime) -> str:
    """One field of a Java ``DateTimeFormatter`` pattern. Those that an hour does not settle match anything."""
    letter, width = field["letter"], len(field[0])
    if field["quoted"] is not None:
        return re.escape(field["quoted"].replace("''", "'") or "'")
    if letter is None:
        return re.escape(field[0])
    if letter in "yuY":
        years = {hour.year}
        if letter == "Y":
            # The week-based year, whose first day depends on the service's locale.
            years = {hour.isocalendar().year, hour.year, hour.year + (hour.month == 12 and hour.day > 25)}
        return "(?:" + "|".join(str(year)[-2 if width == 2 else 0 :] for year in sorted(years)) + ")"
    if letter in _NUMBERS and (width <= 2 or letter == "D"):
        return f"{_NUMBERS[letter](hour):0{width}}"
    return "[^/]*"
