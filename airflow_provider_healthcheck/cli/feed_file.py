"""Declarations named on the command line. One that is unreadable or wrong is a wrong call."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from airflow_provider_healthcheck.cli.output import UsageError
from airflow_provider_healthcheck.core.feed_yaml import DeclarationFileError, Declared
from airflow_provider_healthcheck.data.feed_files import FeedReader, read_yaml

if TYPE_CHECKING:
    from airflow_provider_healthcheck.core.declarations.feed import Feed


def read_declaration(path: Path, model: type[Declared]) -> Declared:
    with _as_wrong_call():
        return read_yaml(path).build(model)


def read_feed(path: Path) -> "Feed":
    """With its folders' defaults, as ``load_feeds`` reads it."""
    with _as_wrong_call():
        return FeedReader().read(path)


@contextmanager
def _as_wrong_call() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}.") from None
    except DeclarationFileError as error:
        raise UsageError(str(error)) from None
