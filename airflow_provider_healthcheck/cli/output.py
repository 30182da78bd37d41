"""What the commands share: exit codes, ``--json``, tables, progress and wrong calls."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

from cyclopts import Parameter

from airflow_provider_healthcheck.core.visible import show_invisible

HEALTHY = 0
FINDING = 1
WRONG_CALL = 2

JsonFlag = Annotated[bool, Parameter(name="--json", help="Print one JSON object and nothing else.")]


class UsageError(Exception):
    """A wrong call. Its message goes to stderr, and the command exits with 2."""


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


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar on stderr. The bar shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda amount: bar.advance(task, amount)
