"""What the server asks the triggerer about a slot's files, what it is told, and what that comes to.

Airflow's columns for both hold 64 kB on MySQL. So a look carries only a fingerprint, and files are compared one by
one only once that has changed and then held still, in as many parts as it takes.
"""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence
from math import ceil
from typing import Self

from airflow_provider_healthcheck.corrections.model import FileChanges
from airflow_provider_healthcheck.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.events.model import stable_id
from airflow_provider_healthcheck.feeds.deliveries import FILES_IN_A_RECORD, DeliveredFile, content_id
from airflow_provider_healthcheck.feeds.listing import Watch
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.stores.base import StoredFile
from airflow_provider_healthcheck.stores.patterns import folder_of

FILES_IN_A_PART = 200
ALWAYS_HASHED = 256 << 20
"""A larger file is read only if its size leaves it open whether it was sent before."""


def file_id(file: StoredFile | DeliveredFile) -> str:
    return stable_id(file.url, file.size, file.version)[-12:]


def part_of(file: StoredFile | DeliveredFile, parts: int) -> int:
    return int(file_id(file), 16) % parts


class ComparisonPart(Record):
    """One share of a comparison."""

    number: int
    of: int
    known: frozenset[str]
    large_sizes: frozenset[int] | None
    """``None`` if the files that were checked have no hashes."""

    def hashes(self, file: StoredFile) -> bool:
        return self.large_sizes is not None and (file.size <= ALWAYS_HASHED or file.size in self.large_sizes)


def plan_parts(checked: Sequence[DeliveredFile], listed: int) -> list[ComparisonPart]:
    count = ceil(max(len(checked), listed, 1) / FILES_IN_A_PART)
    large = frozenset(file.size for file in checked if file.size > ALWAYS_HASHED)
    sizes = large if any(file.sha256 for file in checked) else None
    known: list[set[str]] = [set() for _ in range(count)]
    for file in checked:
        known[part_of(file, count)].add(file_id(file))
    return [ComparisonPart(number=n, of=count, known=frozenset(ids), large_sizes=sizes) for n, ids in enumerate(known)]


class Look(Record):
    key: str
    feed: str
    watch: Watch
    mounted: str | None = None
    """For a local source, the folder that all its slots share. Without it, an empty listing proves nothing."""
    queue: str | None = None
    expected: str = ""
    """The fingerprint of the listing, if nothing has happened."""
    part: ComparisonPart | None = None


class LookResult(Record):
    fingerprint: str = ""
    count: int = 0
    complete: bool = False
    present: frozenset[str] = frozenset()
    """Those of the part's known files that are still there."""
    others: tuple[DeliveredFile, ...] = ()
    diagnosis: Diagnosis | None = None
    """Why it could not look."""
    error: str | None = None


class _Packed(Record):
    def pack(self) -> str:
        return b64encode(zlib.compress(self.model_dump_json(exclude_defaults=True).encode())).decode()

    @classmethod
    def unpack(cls, text: str) -> Self:
        return cls.model_validate_json(zlib.decompress(b64decode(text)))


class Looks(_Packed):
    """All through one connection."""

    looks: tuple[Look, ...]


class LookResults(_Packed):
    by_key: dict[str, LookResult] = {}  # noqa: RUF012
    """A look that found what it expected is left out, unless it is part of a comparison."""
    for_all: LookResult | None = None
    """A fault that kept every look from being taken."""


def compare(checked: Sequence[DeliveredFile], parts: Sequence[LookResult], *, pick_latest: bool) -> FileChanges:
    """The parts are all of one listing."""
    present = {known for part in parts for known in part.present}
    before = {file.url: file for file in checked}
    others = sorted((file for part in parts for file in part.others), key=lambda file: file.url)
    if pick_latest:
        # When the latest file is moved away, the one that it replaced is the latest again.
        oldest = min(file.modified for file in checked)
        others = [file for file in others if file.url in before or file.modified >= oldest]
    urls, found = {file.url for file in others}, set(map(_bytes_of, others))
    absent = [file for file in checked if not (file.left_out or file_id(file) in present or file.url in urls)]
    moved, copied = set(map(_bytes_of, absent)), {(folder_of(file.url), file.sha256) for file in checked if file.sha256}

    def is_same(file: DeliveredFile) -> bool:
        if file.url in before:
            return _bytes_of(file) == _bytes_of(before[file.url])
        return _bytes_of(file) in moved or (folder_of(file.url), file.sha256) in copied

    differing = [file for file in others if not is_same(file)]
    changed = sum(file.url in before for file in differing)
    return FileChanges(
        fingerprint=parts[0].fingerprint,
        new=len(differing) - changed,
        changed=changed,
        same=len(others) - len(differing),
        gone=sum(_bytes_of(file) not in found for file in absent),
        files=tuple(differing[:FILES_IN_A_RECORD]),
        content=content_id(differing) if differing else "",
        complete=parts[0].complete,
    )


def _bytes_of(file: DeliveredFile) -> str:
    return file.sha256 or f"{file.size} {file.version}"
