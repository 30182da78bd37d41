"""What text of each type looks like, in POSIX regular expressions, which every engine reads."""

from airflow_provider_healthcheck.core.declarations.schema import decimal_digits
from airflow_provider_healthcheck.core.values.moments import Moment
from airflow_provider_healthcheck.core.values.spellings import Boolean


def _posix(pattern: str | None) -> str:
    return str(pattern).replace("(?:", "(")


def _up_to(limit: int) -> str:
    digits = str(limit)
    lower = [f"{digits[:n]}[0-{int(d) - 1}][0-9]{{{len(digits) - n - 1}}}" for n, d in enumerate(digits) if d != "0"]
    return "|".join([f"[0-9]{{1,{len(digits) - 1}}}", *lower, digits])


TRUE_WORDS, FALSE_WORDS = Boolean().true, Boolean().false
NUMBER = "[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]{1,3})?"

_DAY = _posix(Moment("date").native)
_HOUR_AND_MINUTE = "([01][0-9]|2[0-3]):[0-5][0-9]"
_CLOCK = f"{_HOUR_AND_MINUTE}(:[0-5][0-9]([.][0-9]{{1,9}})?)?"
_OFFSET = "[+-](0[0-9]|1[0-3]):[0-5][0-9]"
TIME_WITH_OFFSET = f"{_DAY} {_CLOCK}{_OFFSET}"

_PATTERNS = {
    "int": f"([+-]?0*({_up_to(2**63 - 1)})|{-(2**63)})([.]0+)?",
    "float": NUMBER,
    "decimal": NUMBER,
    "bool": _posix(Boolean().pattern),
    "date": f"{_DAY}([T ]00:00(:00([.]0+)?)?)?",
    "timestamp": f"{_DAY}([T ]{_CLOCK}(Z|{_OFFSET})?)?",
}


def pattern_of(column_type: str) -> str | None:
    """``None`` for ``string``, and for an engine's own types."""
    if digits := decimal_digits(column_type):
        before, after = digits[0] - digits[1], digits[1]
        whole = f"0*[0-9]{{1,{before}}}" if before else "0+"
        return (
            f"[+-]?({whole}([.][0-9]{{0,{after}}}0*)?|[.][0-9]{{0,{max(after - 1, 0)}}}{'[0-9]' if after else '0'}0*)"
        )
    return _PATTERNS.get(column_type)


def pattern_of_layout(layout: str) -> str:
    """Real dates and times, spelt in a ``strptime`` layout."""
    return _posix(Moment("date", layout, midnight=False).pattern.removesuffix(r"(?:[^\s\S])?"))
