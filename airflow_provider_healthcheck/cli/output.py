"""What the commands share: exit codes, ``--json``, tables, progress and wrong calls."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from airflow_provider_healthcheck.data.terminal import FINDING, HEALTHY, WRONG_CALL, print_json, print_line, print_table

__all__ = [
    "FINDING",
    "HEALTHY",
    "WRONG_CALL",
    "UsageError",
    "print_json",
    "print_line",
    "print_table",
    "progress",
    "refusing",
]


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
