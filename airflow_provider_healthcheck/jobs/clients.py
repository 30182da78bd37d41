"""Signed-in clients, kept between calls and renewed when their token expires."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

from airflow_provider_healthcheck.core.errors.diagnosis import Cause
from airflow_provider_healthcheck.core.errors.exceptions import BlockerError
from airflow_provider_healthcheck.jobs.replies import token_expired
from airflow_provider_healthcheck.runtime.outages import fetching_connections

Result = TypeVar("Result")

LIFETIME = 900
"""Seconds until a client is built again, which is when an edited connection takes effect at the latest."""

CALLS_AT_ONCE = 16
TIMEOUT = 60


@dataclass
class _Lease:
    client: Any
    expires: float
    used: bool = False


class Clients:
    def __init__(self) -> None:
        self._leases: dict[str, _Lease] = {}
        self._locks: dict[str, threading.Lock] = {}

    def lend(self, key: str, connect: Callable[[], Any]) -> Any:
        return self._lease(key, connect).client

    def call(self, key: str, connect: Callable[[], Any], use: Callable[[Any], Result]) -> Result:
        lease = self._lease(key, connect)
        was_used, lease.used = lease.used, True
        try:
            return use(lease.client)
        except Exception as error:
            if not token_expired(error):
                raise
            lease.expires = 0
            # Credentials that were refused when new are wrong, and trying them again can lock the account.
            if not was_used:
                raise
        lease = self._lease(key, connect)
        lease.used = True
        return use(lease.client)

    def _lease(self, key: str, connect: Callable[[], Any]) -> _Lease:
        with self._locks.setdefault(key, threading.Lock()):
            lease = self._leases.get(key)
            if lease is None or lease.expires <= time.monotonic():
                self._drop_expired()
                with fetching_connections():
                    lease = self._leases[key] = _Lease(connect(), time.monotonic() + LIFETIME)
            return lease

    def _drop_expired(self) -> None:
        for key, lease in list(self._leases.items()):
            if lease.expires <= time.monotonic():
                self._leases.pop(key, None)


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise BlockerError(
            f"This job needs the {extra} extra: pip install 'airflow-provider-healthcheck[{extra}]'", cause=Cause.CONFIG
        ) from error
