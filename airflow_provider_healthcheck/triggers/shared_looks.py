"""Looks from all the waits in a triggerer, gathered so that they share clients and listings."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from weakref import WeakKeyDictionary

from airflow_provider_healthcheck.core.sight import Sight
from airflow_provider_healthcheck.core.watch import Watch
from airflow_provider_healthcheck.data.arrival import look_for_files, patterns_of
from airflow_provider_healthcheck.data.stores.base import BaseStore
from airflow_provider_healthcheck.data.stores.open import kind_of
from airflow_provider_healthcheck.data.stores.shared_scans import SharedScans
from airflow_provider_healthcheck.hooks.storage import connect_store

GATHER_SECONDS = 0.1
CLIENT_SECONDS = 600
LOOKS_AT_ONCE = 4

Look = tuple[Sight, datetime]
"""What was seen, and when the look began."""


class _Desk:
    """The looks through one connection. It has its own threads, so a store that hangs holds up no other."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(LOOKS_AT_ONCE, thread_name_prefix="healthcheck-look")
        self._waiting: list[Watch] = []
        self._round: asyncio.Task[tuple[BaseStore, SharedScans, datetime]] | None = None
        self._client: asyncio.Future[BaseStore] | None = None
        self._client_expires = 0.0
        self._unshared: set[str] = set()

    async def look(self, watch: Watch) -> Look:
        self._waiting.append(watch)
        self._round = self._round or asyncio.create_task(self._open_round())
        try:
            store, scans, began = await asyncio.shield(self._round)
            looking = self._threads.submit(look_for_files, watch, scans.scan, whole_files=store.whole_files)
            return await asyncio.wrap_future(looking), began
        except Exception:
            self._client_expires = 0  # The keys may have been rotated, or the session dropped.
            raise

    async def _open_round(self) -> tuple[BaseStore, SharedScans, datetime]:
        await asyncio.sleep(GATHER_SECONDS)
        watches, self._waiting, self._round = self._waiting, [], None
        store = await self._connect(watches[0])
        patterns = [pattern for watch in watches for pattern in patterns_of(watch)]
        return store, SharedScans(store, patterns, self._unshared), datetime.now(UTC)

    def _connect(self, watch: Watch) -> asyncio.Future[BaseStore]:
        if self._client is None or time.monotonic() >= self._client_expires:
            self._client = asyncio.wrap_future(self._threads.submit(connect_store, watch.source, watch.conn_id))
            self._client_expires, self._unshared = time.monotonic() + CLIENT_SECONDS, set()
        return self._client


_desks: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[tuple[str, str | None], _Desk]] = WeakKeyDictionary()


async def look_together(watch: Watch) -> Look:
    """Look without blocking the event loop."""
    desks = _desks.setdefault(asyncio.get_running_loop(), {})
    key = (kind_of(watch.source), watch.conn_id)
    if key not in desks:
        desks[key] = _Desk()
    return await desks[key].look(watch)
