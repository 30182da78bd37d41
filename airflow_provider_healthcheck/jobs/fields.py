"""Reading a field of a JSON reply, and writing one of a request."""

import json
import re
from typing import Any

import jmespath

from airflow_provider_healthcheck.core.errors.diagnosis import Cause
from airflow_provider_healthcheck.core.errors.exceptions import TransientError

_DOTTED_NAMES = re.compile(r"[\w$-]+(\.[\w$-]+)*")


def compile_field(path: str) -> Any:
    """A path is names joined by dots, or any JMESPath expression. JMESPath alone would refuse ``job-id``."""
    if _DOTTED_NAMES.fullmatch(path):
        path = ".".join(json.dumps(name) for name in path.split("."))
    return jmespath.compile(path)


def read_field(reply: Any, path: str) -> Any:
    return compile_field(path).search(reply)


def require_field(reply: Any, path: str, setting: str) -> str | int | float | bool:
    value = read_field(reply, path)
    if isinstance(value, str | int | float | bool) and value != "":
        return value
    found = f"the keys {', '.join(list(reply)[:20]) or '(none)'}" if isinstance(reply, dict) else "no keys"
    raise TransientError(
        f"The reply should have a single value at {setting}={path!r}, but has {found}. Check {setting}.",
        cause=Cause.MALFORMED_REPLY,
    )


def with_field(body: dict[str, Any], path: str, value: str) -> dict[str, Any]:
    name, _, rest = path.partition(".")
    return body | {name: with_field(body.get(name, {}), rest, value) if rest else value}
