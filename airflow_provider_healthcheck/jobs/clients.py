"""Signed-in clients, kept between calls and renewed when their token expires."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from airflow_provider_healthcheck.jobs.replies import token_expired

Result = TypeVar("Result")

LIFETIME = 900
"""Seconds until a client is built again, which is when an edited connection takes effect at the latest."""

CALLS_AT_ONCE = 16
TIMEOUT = 60


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    client: Any = None
    expires: float = 0


class Clients:
    def __init__(self) -> None:
        self._slots: dict[str, _Slot] = {}

    def call(self, key: str, connect: Callable[[], Any], use: Callable[[Any], Result]) -> Result:
        client, fresh = self._lend(key, connect)
        try:
            return use(client)
        except Exception as error:
            if not token_expired(error):
                raise
            self._discard(key, client)
            # Credentials that were refused when new are wrong, and trying them again can lock the account.
            if fresh:
                raise
        return use(self._lend(key, connect)[0])

    def _lend(self, key: str, connect: Callable[[], Any]) -> tuple[Any, bool]:
        slot = self._slots.get(key) or self._add(key)
        with slot.lock:
            fresh = time.monotonic() >= slot.expires
            if fresh:
                slot.client = connect()
                slot.expires = time.monotonic() + LIFETIME
            return slot.client, fresh

    def _add(self, key: str) -> _Slot:
        for old_key, slot in list(self._slots.items()):
            if slot.expires < time.monotonic() and slot.client is not None and not slot.lock.locked():
                self._slots.pop(old_key, None)
        return self._slots.setdefault(key, _Slot())

    def _discard(self, key: str, client: Any) -> None:
        if (slot := self._slots.get(key)) and slot.client is client:
            slot.expires = 0
