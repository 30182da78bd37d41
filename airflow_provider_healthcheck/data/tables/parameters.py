"""Bound parameters. A value rides inside its piece of SQL until the statement is sent, so pieces join as plain text."""

import json
from collections.abc import Callable
from datetime import date, datetime
from typing import Any

NAMED = "%({})s"
"""The placeholder of drivers that take only a mapping."""

_MARK = "\0"
_READERS: dict[str, Callable[[str], object]] = {
    "str": str,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
}


def bind(value: str | date) -> str:
    return f"{_MARK}{json.dumps([type(value).__name__, str(value)])}{_MARK}"


def separate(sql: str, placeholder: str) -> tuple[str, tuple[Any, ...] | dict[str, Any]]:
    """The statement and its parameters, as a driver with this placeholder wants them."""
    pieces = sql.split(_MARK)
    values = [_READERS[kind](text) for kind, text in map(json.loads, pieces[1::2])]
    if values and placeholder.startswith("%"):
        pieces = [piece.replace("%", "%%") for piece in pieces]
    names = [f"p{number}" for number in range(len(values))]
    pieces[1::2] = map(placeholder.format, names)
    return "".join(pieces), dict(zip(names, values, strict=True)) if "{}" in placeholder else tuple(values)
