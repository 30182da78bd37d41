"""The matches of a pattern that are real deliveries."""

from collections.abc import Iterable
from itertools import islice

from airflow_provider_healthcheck.core.patterns import Pattern
from airflow_provider_healthcheck.data.stores.base import Store, StoredFile

MOST_FILES = 10_000


class TooManyFilesError(ValueError):
    def __init__(self, pattern: str) -> None:
        super().__init__(
            f"More than {MOST_FILES:,} files match {pattern}, the most that one delivery may have. "
            "Narrow the pattern, for example with the date."
        )


def find_deliveries(store: Store, pattern: str) -> list[StoredFile]:
    """The matching files in name order, without hidden files, markers and uploads in progress."""
    matcher = Pattern(pattern)
    return capped((file for file in store.find(pattern) if not matcher.why_ignored(file.url)), pattern)


def capped(files: Iterable[StoredFile], pattern: str) -> list[StoredFile]:
    """Sort the files by name, and stop the listing as soon as there are too many."""
    kept = sorted(islice(files, MOST_FILES + 1))
    if len(kept) > MOST_FILES:
        raise TooManyFilesError(pattern)
    return kept
