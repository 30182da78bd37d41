"""``PutRecordBatch``, within its limits and with its partial failures."""

import random
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from airflow_provider_healthcheck.core.errors.exceptions import TransientError

MOST_RECORDS = 500
LARGEST_BATCH = 4 * 2**20
MOST_FRUITLESS_CALLS = 8
_FIRST_WAIT = 0.1


class Entry(NamedTuple):
    name: str
    data: bytes
    log_events: int


def batch_entries(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    size = 0
    for entry in entries:
        if len(batch) == MOST_RECORDS or size + len(entry.data) > LARGEST_BATCH:
            yield batch
            batch, size = [], 0
        batch.append(entry)
        size += len(entry.data)
    if batch:
        yield batch


def put_batch(client: Any, stream: str, batch: list[Entry], on_accepted: Callable[[list[Entry]], None]) -> None:
    """Send, then send again only the entries that the reply names as failed, for as long as some get through."""
    fruitless = 0
    while True:
        reply = client.put_record_batch(DeliveryStreamName=stream, Records=[{"Data": entry.data} for entry in batch])
        codes = [answer.get("ErrorCode") for answer in reply["RequestResponses"]]
        if accepted := [entry for entry, code in zip(batch, codes, strict=True) if not code]:
            on_accepted(accepted)
        batch = [entry for entry, code in zip(batch, codes, strict=True) if code]
        if not batch:
            return
        fruitless = 0 if accepted else fruitless + 1
        if fruitless == MOST_FRUITLESS_CALLS:
            raise TransientError(
                f"Stream {stream!r} turned away {len(batch):,} records {fruitless} times in a row with "
                f"{', '.join(sorted(set(filter(None, codes))))}. Run the replay again: it sends only what is left."
            )
        time.sleep(_FIRST_WAIT * 2**fruitless * random.uniform(0.5, 1))
