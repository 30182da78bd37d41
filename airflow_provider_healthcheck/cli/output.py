"""What the commands share: common options, exit codes, ``--json``, tables, progress and wrong calls."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

import click

from airflow_provider_healthcheck.text import show_invisible
from airflow_provider_healthcheck.units import check_year

HEALTHY = 0
FINDING = 1
WRONG_CALL = 2


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(result, indent=2, default=str))


def print_line(text: str = "") -> None:
    """Print text that may come from a file, which must not steer the terminal or trip on its encoding."""
    encoding = sys.stdout.encoding or "utf-8"
    print(show_invisible(text).encode(encoding, "backslashreplace").decode(encoding))


def say_outcome(outcome: str) -> str:
    return "Could not check" if outcome == "unchecked" else outcome.replace("_", " ").capitalize()


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. Nothing is cut or wrapped, so the output can be piped."""
    lines = [list(headers), *([show_invisible("" if cell is None else str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print_line("  ".join(map(str.ljust, line, widths)).rstrip())


class UsageError(click.ClickException):
    """A wrong call. Its message goes to stderr, and the command exits with 2."""


@contextmanager
def refusing(*errors: type[Exception]) -> Iterator[None]:
    """Treat these errors as a wrong call."""
    try:
        yield
    except errors as error:
        raise UsageError(str(error)) from error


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


def _day(text: str) -> date:
    try:
        return check_year(date.fromisoformat(text))
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _negate(_context: click.Context, _option: click.Parameter, given: bool) -> bool:
    return not given


FILE = click.Path(path_type=Path, readable=False)
DAY: dict[str, Any] = {"type": _day, "metavar": "YYYY-MM-DD"}

json_flag = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")

_READING = (
    click.option("--encoding", help="The text's encoding, if not UTF-8."),
    click.option("--delimiter", help='Up to eight characters, or "tab". By default it is detected.'),
    click.option("--quote", help='The quote mark, or "none" if no value is ever quoted.'),
    click.option("--sheet", help="The worksheet to read."),
    # With flag_value=False and default=True, Click 8.3.0 would set the flag always.
    click.option("--no-header", "header", is_flag=True, callback=_negate, help="The first row is data."),
    click.option("--skip-footer", default=0, help="How many rows at the end to leave out."),
)


def _references(_context: click.Context, _option: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    pairs = [text.partition("=")[::2] for text in given]
    if not all(name and path for name, path in pairs):
        raise click.BadParameter("Write it like members=/data/members.csv.")
    return dict(pairs)


def contract_options(command: Callable[..., int]) -> Callable[..., int]:
    """Which parts of a data contract to take."""
    for option in (
        click.option(
            "--reference",
            "references",
            multiple=True,
            callback=_references,
            metavar="NAME=PATH",
            help="The files of an object to which the contract's keys refer. It can be repeated.",
        ),
        click.option("--server", help="Which of the contract's servers to take. By default, the one in production."),
        click.option("--object", "object_name", help="Which of the contract's objects to take. By default, the first."),
    ):
        command = option(command)
    return command


def reading_options(command: Callable[..., int]) -> Callable[..., int]:
    """How to read files. The command gets them under the names that ``Structure`` uses."""
    for option in reversed(_READING):
        command = option(command)
    return command
