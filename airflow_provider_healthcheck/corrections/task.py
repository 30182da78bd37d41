"""What the triggerer runs: one round of looks through one connection."""

import asyncio
import logging
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import cache
from itertools import groupby

from airflow_provider_healthcheck._airflow.lent_connections import WITHHELD, using_lent
from airflow_provider_healthcheck.corrections.looks import Look, LookResult, LookResults, Looks, file_id, part_of
from airflow_provider_healthcheck.errors.classify import classify
from airflow_provider_healthcheck.errors.diagnosis import BlockerError
from airflow_provider_healthcheck.events.task import safe_text
from airflow_provider_healthcheck.feeds.deliveries import DeliveredFile
from airflow_provider_healthcheck.feeds.listing import list_delivery, patterns_of
from airflow_provider_healthcheck.hooks.storage import connect_store
from airflow_provider_healthcheck.stores.base import Scan, Store
from airflow_provider_healthcheck.stores.hashing import Hashes
from airflow_provider_healthcheck.stores.local import local_path
from airflow_provider_healthcheck.stores.open import kind_of
from airflow_provider_healthcheck.stores.remote import FileChangedError
from airflow_provider_healthcheck.stores.shared_listings import SharedListings
from airflow_provider_healthcheck.stores.table_logs import compacted_files

log = logging.getLogger(__name__)
SECONDS_TO_LIST, SECONDS_TO_COMPARE = 600, 3600
LONGEST_ANSWER = 60_000
_LONGEST_ERROR = 500


@cache
def _threads(kind: str, conn_id: str | None, comparing: bool) -> ThreadPoolExecutor:
    """A store that hangs holds up no other, and a file that is being hashed holds up no listing."""
    return ThreadPoolExecutor(2, thread_name_prefix="healthcheck-look")


async def take_looks(request: str, connection: str | None = None) -> str:
    """Airflow stores this function's path and its arguments' names."""
    try:
        looks = await asyncio.to_thread(Looks.unpack, request)
        watch, comparing = looks.looks[0].watch, looks.looks[0].part is not None
        work = _threads(kind_of(watch.source), watch.conn_id, comparing).submit(_answer, looks, connection)
        return await asyncio.wait_for(asyncio.wrap_future(work), SECONDS_TO_COMPARE if comparing else SECONDS_TO_LIST)
    except Exception as error:
        return LookResults(for_all=await asyncio.to_thread(_fault, error)).pack()


def _answer(looks: Looks, connection: str | None) -> str:
    if connection == WITHHELD:
        advice = "Set [core] fernet_key. Without it, a team's connection is not handed to the triggerer."
        raise BlockerError("Airflow has no Fernet key.", advice=advice)
    with using_lent(connection):
        store, found = connect_store(looks.looks[0].watch.source, looks.looks[0].watch.conn_id), {}
    for _, group in groupby(looks.looks, key=lambda look: look.feed):
        own = list(group)
        patterns = [pattern for look in own for pattern in patterns_of(look.watch)]
        scan = SharedListings(store, patterns, set(), of_one_feed=True).scan
        for look in own:
            try:
                result = _take(look, store, scan)
            except Exception as error:
                result = _fault(error)
            if look.part or result.fingerprint != look.expected:
                found[look.key] = result
    if len(answer := LookResults(by_key=found).pack()) > LONGEST_ANSWER:
        raise BlockerError("The answer is too long.", advice="The files' names are too long to be compared.")
    return answer


def _take(look: Look, store: Store, scan: Scan) -> LookResult:
    watch, part = look.watch, look.part
    if look.mounted and not os.path.isdir(local_path(look.mounted)):
        raise BlockerError(f"{look.mounted} is not there.", advice=f"Mount {look.mounted} where the triggerer runs.")
    listing = list_delivery(watch, scan, whole_files=store.whole_files)
    if listing.overflow:
        raise BlockerError(listing.overflow, advice=listing.overflow)
    complete = len(listing.files) >= watch.min_files and listing.signals.keys() == watch.signals.keys()
    result = LookResult(fingerprint=listing.signature, count=len(listing.files), complete=complete)
    if part is None or result.fingerprint != look.expected:
        return result
    files = {file_id(file): file for file in listing.files if part_of(file, part.of) == part.number}
    others = [file for key, file in files.items() if key not in part.known]
    compacted = compacted_files(store, others)
    others = [file for file in others if file.url not in compacted]
    hashed = list(filter(part.hashes, others))
    try:
        digests = Hashes(hashed).sha256s(store, hashed)
    except FileChangedError:
        digests = {}
    if len(digests) < len(hashed):
        return result.model_copy(update={"fingerprint": "still changing"})
    shown = tuple(DeliveredFile.of(file, digests.get(file.url)) for file in others)
    return result.model_copy(update={"present": part.known.intersection(files), "others": shown})


def _fault(error: Exception) -> LookResult:
    text = safe_text(error)[:_LONGEST_ERROR]
    log.warning("Could not look for corrections: %s", text)
    return LookResult(diagnosis=classify(error, now=datetime.now(UTC)), error=text)
