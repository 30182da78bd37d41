"""Printing for the commands, with or without Airflow."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from airflow_provider_healthcheck.core.visible import show_invisible

HEALTHY = 0
FINDING = 1
WRONG_CALL = 2


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(result, indent=2, default=str))


def print_line(text: str = "") -> None:
    """Print text that may come from a file, which must not steer the terminal or trip on its encoding."""
    encoding = sys.stdout.encoding or "utf-8"
    print(show_invisible(text).encode(encoding, "backslashreplace").decode(encoding))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. Nothing is cut or wrapped, so the output can be piped."""
    lines = [list(headers), *([show_invisible("" if cell is None else str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print_line("  ".join(map(str.ljust, line, widths)).rstrip())
