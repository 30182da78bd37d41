"""The background work, run by whichever API worker holds the lease."""

import asyncio
import gc
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from pkgutil import resolve_name
from typing import Any

from airflow_provider_healthcheck.server.airflow_internals.database import transaction
from airflow_provider_healthcheck.server.db.tables.server import step_table
from airflow_provider_healthcheck.server.db.writes import upsert
from airflow_provider_healthcheck.server.health import is_migrated, loop_interval
from airflow_provider_healthcheck.server.lease import Lease

log = logging.getLogger(__name__)

_SERVER = "airflow_provider_healthcheck.server"
# In order: the monitor must not call a slot Missing while the news of its arrival is waiting to be collected.
STEPS = {
    "declarations": f"{_SERVER}.monitor.claims:sync_declarations",
    "collector": f"{_SERVER}.collector:collect_events",
    "monitor": f"{_SERVER}.monitor.clock:follow_the_clock",
    "failures": f"{_SERVER}.failures.sweep:sweep_failures",
    "breakers": f"{_SERVER}.breakers.tend:tend_breakers",
    "state": f"{_SERVER}.state.publishing:restore_published",
    "reminders": f"{_SERVER}.alerting.incidents:remind",
    "metrics": f"{_SERVER}.metrics:publish_metrics",
}
SENDER = f"{_SERVER}.alerting.sending:send_due"


def run_step(name: str, now: datetime) -> bool:
    """Run one step in a transaction of its own, and record how it went."""
    try:
        with transaction() as session:
            resolve_name(STEPS[name])(session, now)
            upsert(session, step_table, [{"name": name, "succeeded_at": now, "error": None}])
    except Exception as error:
        log.exception("The healthcheck %s step failed", name)
        with transaction() as session:
            upsert(session, step_table, [{"name": name, "error": type(error).__name__}])
        return False
    return True


class Loop:
    def __init__(self) -> None:
        self._lease = Lease("loop")
        self._migrated = False

    def run_pass(self) -> None:
        now, failed = datetime.now(UTC), set()
        for name in STEPS:
            if not self._leading():
                return
            if not (name == "monitor" and "collector" in failed) and not run_step(name, now):
                failed.add(name)

    def send_alerts(self) -> None:
        if self._leading():
            resolve_name(SENDER)(datetime.now(UTC))

    def stop(self) -> None:
        if self._migrated:
            self._lease.release()

    def _leading(self) -> bool:
        if not self._migrated:
            with transaction() as session:
                self._migrated = is_migrated(session)
        return self._migrated and self._lease.hold(datetime.now(UTC))


@asynccontextmanager
async def background_work(_app: Any) -> AsyncIterator[None]:
    """The API server's lifespan. Alerts go out on a thread of their own, so a slow channel never delays a status."""
    # As Airflow does in its other long-lived processes. Otherwise the garbage collector walks every module and route
    # about once a second under load, and whichever request it lands on waits 200 ms.
    gc.freeze()
    loop, stopping = Loop(), asyncio.Event()
    workers = [asyncio.create_task(_repeat(work, stopping)) for work in (loop.run_pass, loop.send_alerts)]
    try:
        yield
    finally:
        stopping.set()
        await asyncio.gather(*workers)
        await _attempt(loop.stop)


async def _repeat(work: Callable[[], None], stopping: asyncio.Event) -> None:
    while not stopping.is_set():
        await _attempt(work)
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), loop_interval().total_seconds())


async def _attempt(work: Callable[[], None]) -> None:
    try:
        await asyncio.to_thread(work)
    except Exception:
        log.exception("The healthcheck background loop could not finish a pass")
