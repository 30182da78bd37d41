"""One listing that answers several prefixes: those of one folder, or those of many sibling folders."""

import os
import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from operator import attrgetter

from airflow_provider_healthcheck.stores.base import Entry, Folder, Store, TreeStore
from airflow_provider_healthcheck.stores.patterns import Pattern, folder_of
from airflow_provider_healthcheck.stores.remote import split_url

# About what one request costs, in entries listed. Past this, asking for each prefix by itself is cheaper.
ENTRIES_PER_REQUEST = 20
ENTRIES_IN_A_PAGE = 1000
MOST_ENTRIES_KEPT = 50_000
# Fewer save too little to be worth listing what lies between them.
FEWEST_SIBLINGS = 10

_URL = attrgetter("url")

Unshared = set[tuple[str, bool]]
"""The prefix and depth of each shared listing that was too long or was refused."""


class SharedListings:
    """For one round of polls. It is thrown away afterwards, so nothing is ever stale. It adds to ``unshared``."""

    def __init__(
        self, store: Store, patterns: Iterable[Pattern], unshared: Unshared, *, of_one_feed: bool = False
    ) -> None:
        """Little lies between the slots of one feed, so for those a whole page is listed to save any request."""
        self._store, (siblings, allowed) = store, (2, ENTRIES_IN_A_PAGE) if of_one_feed else (FEWEST_SIBLINGS, 0)
        self._listings: dict[tuple[str, bool], list[_SharedListing]] = defaultdict(list)
        scans = [(pattern.prefix, pattern.descends) for pattern in patterns]
        # Real folders cost a request each however they are listed.
        groups = (
            [] if isinstance(store, TreeStore) else [(group, True) for group in _in_sibling_folders(scans, siblings)]
        )
        for group, deep in [*groups, *((group, group[0][1]) for group in _in_one_folder(scans))]:
            listing = _SharedListing(store, [prefix for prefix, _ in group], deep, unshared, allowed)
            for scan in set(group):
                self._listings[scan].append(listing)

    def scan(self, prefix: str, deep: bool) -> Iterator[Entry]:
        for listing in self._listings.get((prefix, deep), ()):
            if (entries := listing.entries()) is not None:
                first = bisect_left(entries, prefix, key=_URL)
                found = takewhile(lambda entry: entry.url.startswith(prefix), islice(entries, first, None))
                return _on_one_level(found, prefix) if listing.deep and not deep else found
        return self._store.scan(prefix, deep)


class _SharedListing:
    """The listing of what some prefixes have in common, made when it is first needed."""

    def __init__(self, store: Store, prefixes: list[str], deep: bool, unshared: Unshared, allowed: int) -> None:
        self._allowed = max(allowed, ENTRIES_PER_REQUEST * len(prefixes))
        self._store, self._prefixes, self.deep, self._unshared = store, prefixes, deep, unshared
        self._common = os.path.commonprefix(prefixes)  # noqa: RUF071  A prefix may end inside a name.
        self._lock = threading.Lock()
        self._entries: list[Entry] | None = None

    def entries(self) -> list[Entry] | None:
        """In order of URL, or ``None`` if it is not worth sharing."""
        with self._lock:
            if self._entries is None and (self._common, self.deep) not in self._unshared:
                self._entries = self._list()
                if self._entries is None:
                    self._unshared.add((self._common, self.deep))
            return self._entries

    def _list(self) -> list[Entry] | None:
        starts, listing = tuple(set(self._prefixes)), self._store.scan(self._common, self.deep)
        in_one_folder = len(set(map(folder_of, starts))) == 1
        if in_one_folder and (isinstance(self._store, TreeStore) or self._common in starts):
            # The whole of it is read in any case, for a real folder or for the widest of the patterns.
            listing, most = (entry for entry in listing if entry.url.startswith(starts)), MOST_ENTRIES_KEPT
        else:
            most = min(self._allowed, MOST_ENTRIES_KEPT)
        try:
            entries = list(islice(listing, most + 1))
        except Exception:
            return None  # A policy may allow each prefix and not the wider one. A real fault shows again there.
        return sorted(entries, key=_URL) if len(entries) <= most else None


def _in_one_folder(scans: list[tuple[str, bool]]) -> list[list[tuple[str, bool]]]:
    """Listings at any depth are shared only when they are the same."""
    groups = defaultdict(list)
    for prefix, deep in scans:
        groups[prefix if deep else folder_of(prefix), deep].append((prefix, deep))
    return [group for group in groups.values() if len(group) > 1]


def _in_sibling_folders(scans: list[tuple[str, bool]], fewest: int) -> list[list[tuple[str, bool]]]:
    groups = defaultdict(list)
    for prefix, deep in scans:
        if "/" in split_url(prefix).key:
            groups[folder_of(folder_of(prefix)[:-1])].append((prefix, deep))
    return [group for group in groups.values() if len({folder_of(prefix) for prefix, _ in group}) >= fewest]


def _on_one_level(files: Iterable[Entry], prefix: str) -> Iterator[Entry]:
    """What a listing of the prefix's own level would show."""
    folders = set()
    for file in files:
        if not (end := file.url.find("/", len(prefix)) + 1):
            yield file
        elif file.url[:end] not in folders:
            folders.add(file.url[:end])
            yield Folder(file.url[:end])
