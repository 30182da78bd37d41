"""Values that a file stores with a type, as the text that the same value would have in a delimited file."""

import json
from collections.abc import Mapping
from datetime import date, datetime, time
from decimal import Decimal

from airflow_provider_healthcheck.core.values.spellings import EXACT
from airflow_provider_healthcheck.data.reading.fields import Typed
from airflow_provider_healthcheck.data.reading.refusals import DEEPEST_NESTING, too_deep


class JsonNumber(Typed):
    """A number with the very digits that its file gave it."""


def cell_text(value: object) -> str | None:
    """Raises ``ValueError`` for bytes that are not text."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return Typed("true" if value else "false")
    if isinstance(value, float):
        return Typed(int(value) if value.is_integer() and abs(value) < 2**53 else value)
    if isinstance(value, Decimal):
        return Typed(f"{value.normalize(EXACT):f}")
    if isinstance(value, datetime) and value.timetz() == time():
        return Typed(value.date())
    if isinstance(value, int | date):
        return Typed(value)
    if isinstance(value, bytes):
        return value.decode()
    return as_json(value) if isinstance(value, Mapping | list | tuple) else str(value)


def as_json(value: object, depth: int = 1) -> str:
    if isinstance(value, Mapping | list | tuple) and depth > DEEPEST_NESTING:
        raise too_deep()
    if isinstance(value, Mapping):
        members = (f"{as_json(str(key))}: {as_json(member, depth + 1)}" for key, member in value.items())
        return f"{{{', '.join(members)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(as_json(item, depth + 1) for item in value)}]"
    if isinstance(value, JsonNumber | Decimal):
        return str(value)
    return json.dumps(value, ensure_ascii=False, default=_as_text)


def _as_text(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
