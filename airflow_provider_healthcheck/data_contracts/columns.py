"""A contract's property as a column: its type, its format and its ``logicalTypeOptions``."""

import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

from airflow_provider_healthcheck.data_contracts.document import ContractPart, NotCarriedError, Remark
from airflow_provider_healthcheck.feeds.declarations.schema import check_pattern
from airflow_provider_healthcheck.feeds.schedules.local_time import check_timezone
from airflow_provider_healthcheck.formats.types import WIDEST_DECIMAL, read_literal

LOGICAL_TYPES = {
    "string": "string",
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "date": "date",
    "timestamp": "timestamp",
}
_PHYSICAL_TYPES = {
    r"(n?(var)?|bp)char.*|text|string.*": "string",
    r"(tiny|small|big)?int(eger|\d+)?|long|(small|big)?serial\d?": "int",
    r"(float|double|real|decimal|numeric|number).*": "float",
    r"bool(ean)?": "bool",
    r"(timestamp|(small)?datetime).*": "timestamp",
    r"date": "date",
}
JAVA_CODES = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "dd": "%d",
    "DDD": "%j",
    "EEEE": "%A",
    "EEE": "%a",
    "HH": "%H",
    "hh": "%I",
    "mm": "%M",
    "ss": "%S",
    "SSSSSS": "%f",
    "a": "%p",
    "XXX": "%z",
}
_OTHER_JAVA_CODES = {"uuuu": "%Y", "YYYY": "%Y", "DD": "%d", "M": "%m", "d": "%d", "H": "%H", "h": "%I", "E": "%a"}
_OCTET = r"(?:25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])"
_TEXT_FORMATS = {
    "uuid": "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    "email": r"[^@\s]+@[^@\s]+",
    "ipv4": rf"{_OCTET}(?:\.{_OCTET}){{3}}",
    "uri": r"[A-Za-z][A-Za-z0-9+.-]*:\S+",
}
_MINUTE = "(?:[01][0-9]|2[0-3]):[0-5][0-9]"
# By format. A table or a Parquet file spells a time out to its last zero.
_TIMES_OF_DAY = {
    "": _MINUTE + r"(?::[0-5][0-9](?:\.[0-9]+)?)?(?:Z|[+-][0-9]{2}(?::?[0-9]{2})?)?",
    "HH:mm:ss": _MINUTE + r":[0-5][0-9](?:\.0+)?",
    "HH:mm": _MINUTE + r"(?::00(?:\.0+)?)?",
}
_SIZED_TEXT = re.compile(r"(?:(?:n?(?:var)?|bp)char\w*(?: varying)?|string) ?[(\[] ?(\d{1,9})(?: byte| char)? ?[)\]]")
_ANYTHING = r"[\s\S]*"

Rule = tuple[str, dict[str, Any]]
"""The contract's key, with the keys of a column or, if it has ``expect``, of a check."""


def name_in_data(element: ContractPart) -> str:
    name, physical = element.text("name"), element.text("physicalName")
    if not (physical or name):
        raise element.wrong("name", "A value is required.")
    return physical or name


def sql_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def sql_value(value: Any, kind: str | None = None, zone: str | None = None) -> str:
    if zone:  # A check sees times in UTC. A zone or a time that is wrong is named where it is used.
        with suppress(ValueError):
            value = read_literal("timestamp", value, check_timezone(zone))
    if kind in (None, "string", "date", "timestamp") or not re.fullmatch(r"[\w.+-]+", str(value)):
        return "'" + str(value).replace("'", "''") + "'"
    return str(value)


def whole_match(pattern: str) -> str:
    """A contract's pattern may match any part of a value, and a column's must match all of it."""
    pattern = re.sub(r"\\u([0-9a-fA-F]{4})|\\.", lambda found: rf"\x{{{found[1]}}}" if found[1] else found[0], pattern)
    if inner := re.fullmatch(r"\^\(\?:(.*)\)\$", pattern, re.DOTALL):
        with suppress(ValueError):
            return check_pattern(inner[1])
    is_anchored = pattern.startswith("^") and pattern.endswith("$") and not re.search(r"\||\\\$$|^\^[*?{]", pattern)
    return pattern if is_anchored else f"{_ANYTHING}(?:{pattern}){_ANYTHING}"


def from_java(layout: str) -> str:
    def piece(found: re.Match[str]) -> str:
        if found[2] is None:
            return (found[1] or found[0][:1]).replace("%", "%%")
        if code := (JAVA_CODES | _OTHER_JAVA_CODES).get(found[0]) or {"S": "%f", "X": "%z", "Z": "%z"}.get(found[2]):
            return code
        raise NotCarriedError(f"{found[0]!r} is not one of the parts of a Java date format that a column can read.")

    # Months, minutes and seconds are often in the wrong case, and their place says which is meant.
    layout = re.sub(r"HH(?:24)?:M[MI](:SS)?", lambda found: "HH:mm" + ":ss" * bool(found[1]), layout)
    if not re.search("[Hh]", layout):
        layout = layout.replace("mm", "MM")
    # The standard's own examples leave the T of ISO 8601 unquoted.
    return re.sub(r"'([^']*)'|([A-SU-Za-z\[])\2*|%", piece, layout)


def _by_physical_name(name: str) -> str | None:
    return next((kind for names, kind in _PHYSICAL_TYPES.items() if re.fullmatch(names, name)), None)


def _physical_type(prop: ContractPart) -> str:
    """A column keeps no more of it than a size, so the key is left to be named."""
    return str(prop.values.get("physicalType") or "").lower().strip()


def _is_time_of_day(prop: ContractPart) -> bool:
    """Version 3.0 calls a time a date."""
    logical = prop.text("logicalType").lower()
    return logical == "time" or (logical in ("", "date") and bool(re.match(r"time(tz)?\b", _physical_type(prop))))


def is_computed(prop: ContractPart) -> bool:
    """A measure, or a dimension with a formula, is worked out from the columns by whoever reads them."""
    role = prop.text("semanticType").lower()
    return role == "measure" or (role == "dimension" and bool(prop.values.get("transformLogic")))


def column_type(prop: ContractPart) -> str | None:
    if _is_time_of_day(prop):
        return None  # It is held to a pattern, whether it is kept as text or as a time.
    logical, physical = prop.text("logicalType").lower(), _physical_type(prop)
    options = prop.part("logicalTypeOptions")
    stored = _by_physical_name(physical)
    kind = LOGICAL_TYPES.get(logical) or _by_physical_name(logical or physical)
    digits = re.fullmatch(r"(?:decimal|numeric|number) ?\( ?(\d{1,3}) ?(?:, ?(\d{1,3}) ?)?\)", physical)
    if kind in ("int", "float") and digits and max(1, int(digits[2] or 0)) <= int(digits[1]) <= WIDEST_DECIMAL:
        return f"decimal({int(digits[1])},{int(digits[2] or 0) if kind == 'float' else 0})"
    if kind == "int" and options.text("format") in ("u64", "i128", "u128"):
        return f"decimal({WIDEST_DECIMAL},0)"
    # Version 3.0 calls a timestamp a date.
    if kind == "date" and (stored == "timestamp" or (not stored and re.search("[Hh]", options.text("format")))):
        return "timestamp"
    if (kind, stored) == ("float", "int"):
        return stored
    if kind is None and (logical or physical):
        problem = f"A column has no type like {logical or physical!r}, so its type is not checked."
        prop.note(Remark.RULE, problem, "logicalType" if logical else "physicalType")
    return kind


def options_of(prop: ContractPart, name: str, kind: str | None) -> Iterator[Rule]:
    """What is left untaken is named as not carried over."""
    options, column = prop.part("logicalTypeOptions"), sql_name(name)
    if _is_time_of_day(prop):
        if pattern := _TIMES_OF_DAY.get(str(options.values.get("format") or "")):
            options.get("format")
            yield "format", {"pattern": pattern}
        return
    if kind == "string" or (kind is None and not prop.text("logicalType")):
        yield from _text_options(prop, options, column)
    if zone := options.text("defaultTimezone") if kind == "timestamp" else None:
        yield "defaultTimezone", {"timezone": zone}
    if kind in ("date", "timestamp"):
        if layout := options.text("format"):
            try:
                yield "format", {"format": (codes := from_java(layout))}
                if "%z" in codes and options.values.get("timezone") is True:
                    options.get("timezone")
            except NotCarriedError as error:
                options.note(Remark.RULE, str(error), "format")
    elif kind in ("string", "bool", None):
        return
    elif step := options.number("multipleOf"):
        whole = f"{column} % {step:f} = 0" if kind == "int" and step == int(step) else None
        yield "multipleOf", {"expect": whole or f"{column} / {step:f} = round({column} / {step:f})"}
    yield from _range(options, column, kind, zone)


def _text_options(prop: ContractPart, options: ContractPart, column: str) -> Iterator[Rule]:
    if pattern := options.text("pattern"):
        yield "pattern", {"pattern": whole_match(pattern)}
    if (spelt := str(options.values.get("format")).lower()) in _TEXT_FORMATS:
        options.get("format")
        yield "format", {"pattern": _TEXT_FORMATS[spelt]}
    room = _SIZED_TEXT.fullmatch(_physical_type(prop))
    if least := options.number("minLength"):
        yield "minLength", {"expect": f"length({column}) >= {least:f}"}
    if most := [n for n in (options.number("maxLength"), room and Decimal(room[1])) if n is not None]:
        yield "maxLength", {"expect": f"length({column}) <= {min(most):f}"}


def _range(options: ContractPart, column: str, kind: str, zone: str | None) -> Iterator[Rule]:
    for key, end, sign in (("minimum", "min", ">"), ("maximum", "max", "<")):
        exclusive = f"exclusive{key.title()}"
        bound, strict = (options.get(each) if options.text(each) else None for each in (key, exclusive))
        if isinstance(strict, bool):  # In version 3.0, it says how the other key is meant.
            bound, strict = (None, bound) if strict else (bound, None)
        if bound is not None:
            yield key, {end: bound}
        if strict is not None:
            yield exclusive, {"expect": f"{column} {sign} {sql_value(strict, kind, zone)}"}
    if size := re.fullmatch(r"([iuf])(8|16|32|64|128)", str(options.values.get("format"))):
        options.get("format")
        if size[1] == "u":
            yield "format", {"min": 0}
        if size[1] != "f" and (bits := int(size[2]) - (size[1] == "i")) not in (63, 127, 128):
            yield "format", {"max": 2**bits - 1}
            if size[1] == "i":
                yield "format", {"min": -(2**bits)}
