"""How an outbox lies in its folder.

``segments/INTAKE-NUMBER-COUNT.jsonl``  a header, then one ``{"key", "position", "document"}`` a line. Never changed.
``receipts/INTAKE.json``                written last: an intake's segments count only once it is there.
``leases/SEGMENT.GENERATION``           who may send a segment, and how many of its documents are settled.
"""

from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from airflow_provider_healthcheck.data.stores.base import Store
from airflow_provider_healthcheck.data.stores.open import kind_of
from airflow_provider_healthcheck.data.versioned import DamagedFileError, Versioned, decode_versioned

_ATOMIC_STORES = ("local", "s3", "gcs", "azure")


class Document(msgspec.Struct, gc=False):
    key: str
    position: int
    """Among the documents stored with it, from 1."""
    document: msgspec.Raw
    """JSON, exactly as it was stored."""


class Receipt(Versioned):
    stored_at: float


class Segment(NamedTuple):
    intake: str
    number: int
    size: int
    """Its documents."""

    @property
    def name(self) -> str:
        return f"{self.intake}-{self.number:06}-{self.size}"


_decode_documents = msgspec.json.Decoder(Document).decode_lines


def check_atomic(url: str) -> str:
    if kind_of(url) not in _ATOMIC_STORES:
        raise ValueError(
            f"{url} cannot be an outbox: its store has no atomic create, so two runs could send one document at "
            "once. Use a disk, S3, GCS or Azure."
        )
    return url


@dataclass(frozen=True)
class Outbox:
    store: Store
    url: str

    def __post_init__(self) -> None:
        check_atomic(self.url)

    def folder(self, name: str) -> str:
        return f"{self.url.rstrip('/')}/{name}/"

    def segment_url(self, segment: Segment) -> str:
        return f"{self.folder('segments')}{segment.name}.jsonl"

    def receipt_url(self, intake: str) -> str:
        return f"{self.folder('receipts')}{intake}.json"

    def lease_url(self, segment_name: str, generation: int) -> str:
        return f"{self.folder('leases')}{segment_name}.{generation}"

    def write_segment(self, segment: Segment, lines: bytes) -> None:
        with self.store.write(self.segment_url(segment)) as stream:
            stream.writelines([msgspec.json.encode(Versioned()), b"\n", lines])

    def read_segment(self, segment: Segment) -> list[Document]:
        """Raises ``FileNotFoundError`` once it has been delivered."""
        url = self.segment_url(segment)
        header, _, lines = self.store.read(url).partition(b"\n")
        decode_versioned(header, url, Versioned)
        try:
            documents = _decode_documents(lines)
        except msgspec.DecodeError as error:
            raise DamagedFileError(url, str(error)) from None
        if len(documents) != segment.size:
            raise DamagedFileError(url, f"{len(documents):,} of its {segment.size:,} documents are there")
        return documents
