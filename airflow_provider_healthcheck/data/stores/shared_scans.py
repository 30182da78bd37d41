"""One listing that answers several prefixes of the same folder."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from airflow_provider_healthcheck.core.patterns import Pattern, folder_of
from airflow_provider_healthcheck.data.stores.base import BaseStore, Entry
from airflow_provider_healthcheck.data.stores.tree import TreeStore

# About what one request costs, in entries listed. Past this, asking for each prefix by itself is cheaper.
ENTRIES_PER_REQUEST = 20
MOST_ENTRIES_KEPT = 50_000


class SharedScans:
    """For one round of looks. It is thrown away afterwards, so nothing is ever stale.

    ``unshared`` holds the prefixes whose shared listing was too long or was refused, and is added to.
    """

    def __init__(self, store: BaseStore, patterns: Iterable[Pattern], unshared: set[str]) -> None:
        self._store, self._unshared = store, unshared
        self._wanted: dict[tuple[str, bool], list[str]] = defaultdict(list)
        for pattern in patterns:
            self._wanted[_group(pattern.prefix, pattern.descends)].append(pattern.prefix)
        self._locks = {group: threading.Lock() for group in self._wanted}
        self._listed: dict[tuple[str, bool], list[Entry] | None] = {}

    def scan(self, prefix: str, deep: bool) -> Iterator[Entry]:
        group = _group(prefix, deep)
        wanted = self._wanted.get(group, [])
        if len(wanted) > 1 and prefix in wanted:
            with self._locks[group]:
                if group not in self._listed:
                    self._listed[group] = self._list(wanted, deep)
            if (entries := self._listed[group]) is not None:
                return (entry for entry in entries if entry.url.startswith(prefix))
        return self._store.scan(prefix, deep)

    def _list(self, prefixes: list[str], deep: bool) -> list[Entry] | None:
        common = os.path.commonprefix(prefixes)  # noqa: RUF071  A prefix may end inside a name.
        starts = tuple(set(prefixes))
        if common in self._unshared:
            return None
        listing = self._store.scan(common, deep)
        if isinstance(self._store, TreeStore) or common in starts:
            # The whole of it is read in any case, for a real folder or for the widest of the patterns.
            listing, most = (entry for entry in listing if entry.url.startswith(starts)), MOST_ENTRIES_KEPT
        else:
            most = min(ENTRIES_PER_REQUEST * len(prefixes), MOST_ENTRIES_KEPT)
        try:
            entries = list(islice(listing, most + 1))
        except Exception:
            entries = None  # A policy may allow each prefix and not the wider one. A real fault shows again there.
        if entries is None or len(entries) > most:
            self._unshared.add(common)
            return None
        return entries


def _group(prefix: str, deep: bool) -> tuple[str, bool]:
    """Listings at any depth are shared only when they are the same."""
    return (prefix if deep else folder_of(prefix)), deep
