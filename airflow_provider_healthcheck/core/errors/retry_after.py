"""How long the other system asked us to wait."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from airflow_provider_healthcheck.core.errors.evidence import Evidence
from airflow_provider_healthcheck.core.errors.fields import header, read_field

_NUMBER = r"\d{1,9}(?:\.\d{1,9})?"
_ASKED = re.compile(
    rf"retry.after\W{{1,4}}({_NUMBER})(?![\d:/-]) ?(ms|mi\w*|m\b|h\w*)?"
    rf"|(?:try again|retry|available) (?:in|after) ({_NUMBER}) ?(ms|mi\w*|m\b|h\w*|s)"
)


def find_retry_after(evidence: Evidence, now: datetime | None) -> float | None:
    for error in evidence.errors:
        for field in ("retry_after", "retry_after_secs"):
            if isinstance(seconds := read_field(error, field), int | float) and 0 <= seconds < 1e9:
                return float(seconds)
        if value := header(error, "retry-after"):
            return parse_retry_after(value, _date(header(error, "date") or "") or now)
    if asked := _ASKED.search(evidence.words):
        return float(asked[1] or asked[3]) * _seconds_in(asked[2] or asked[4] or "s")
    return None


def parse_retry_after(value: str, now: datetime | None) -> float | None:
    """The header holds seconds or a date."""
    if re.fullmatch(_NUMBER, value.strip()):
        return float(value)
    until = _date(value)
    return max((until - now).total_seconds(), 0.0) if until and now else None


def _date(text: str) -> datetime | None:
    try:
        parsed = parsedate_to_datetime(text)
    except ValueError:
        return None
    return parsed.replace(tzinfo=parsed.tzinfo or UTC)


def _seconds_in(unit: str) -> float:
    return 0.001 if unit == "ms" or unit.startswith("milli") else {"m": 60, "h": 3600}.get(unit[0], 1)
