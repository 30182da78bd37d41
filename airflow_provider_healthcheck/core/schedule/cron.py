"""Cron expressions and presets, checked against what croniter and Airflow will do with them."""

import re
from datetime import UTC, datetime

from croniter import CroniterError, croniter

PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_CRON_SHAPE = re.compile(r"@[a-z_]*$|.*\*|[\d,/-]+ [\d,/-]+ [\d?lw,/-]+ \S+ \S+", re.IGNORECASE)
_RANDOM_OR_HASHED = re.compile(r"(?<![a-z])[rh](?![a-z])", re.IGNORECASE)
_EQUAL_RANGE = re.compile(r"\b(\w+)-\1\b", re.IGNORECASE)


def looks_like_cron(text: str) -> bool:
    return _CRON_SHAPE.match(text) is not None


def checked_cron(text: str) -> str:
    """The five fields of a cron or preset, in the spelling croniter reads."""
    if text.startswith("@"):
        return _preset(text)
    fields = text.split()
    if len(fields) != 5:
        raise ValueError(f"a cron has five fields (minute, hour, day of month, month, day of week), not {len(fields)}")
    cron = _respell_quartz(*fields)
    _refuse_surprises(cron)
    _require_a_firing(cron)
    return cron


def _preset(text: str) -> str:
    if text.lower() not in PRESETS:
        raise ValueError(f"the presets are {', '.join(PRESETS)}")
    return PRESETS[text.lower()]


def _respell_quartz(minute: str, hour: str, day: str, month: str, weekday: str) -> str:
    day = {"?": "*", "LW": "31W"}.get(day.upper(), day)
    weekday = "*" if weekday == "?" else re.sub(r"\b([0-7])[lL]\b", r"L\1", weekday)
    return f"{minute} {hour} {day} {month} {weekday}"


def _refuse_surprises(cron: str) -> None:
    if _RANDOM_OR_HASHED.search(cron):
        raise ValueError("a random (R) or hashed (H) field names no fixed time; write the value")
    if equal := _EQUAL_RANGE.search(cron):
        raise ValueError(f"Airflow reads the range {equal[0]} as every value; write {equal[1]} or *")


def _require_a_firing(cron: str) -> None:
    try:
        croniter.expand(cron, strict=True)
        # Only these two forms can rule out every day without croniter's strict check noticing.
        if "#" in cron or re.search(r"[lw]\d|\dw", cron, re.IGNORECASE):
            croniter(cron, datetime(2000, 1, 1, tzinfo=UTC)).get_next()
    except CroniterError as error:
        raise ValueError(f"it is not a cron that ever fires ({error})") from None
