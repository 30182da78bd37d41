"""Files, and the places that hold them."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from datetime import datetime
from typing import BinaryIO, NamedTuple, Protocol


class StoredFile(NamedTuple):
    url: str
    """A local path, or a URL with its scheme."""
    size: int
    modified: datetime
    version: str
    """Changes whenever the content may have: an ETag, or the size and time."""


class Store(Protocol):
    """A local disk, a bucket or a server. Errors of access are raised as they come."""

    whole_files: bool
    """Whether a file shows only once it is complete."""

    def find(self, pattern: str) -> Iterator[StoredFile]:
        """The files whose whole path matches: ``*``, ``?`` and ``[0-9]`` stop at a slash, and ``**`` descends."""

    def stat(self, url: str) -> StoredFile:
        """Raises ``FileNotFoundError`` if it is not there."""

    def open(self, url: str) -> BinaryIO:
        """A seekable stream."""

    def write(self, url: str) -> AbstractContextManager[BinaryIO]:
        """A stream whose file appears, or replaces the old one, only if the block ends without an error."""

    def delete(self, url: str) -> None:
        """Does nothing if it is not there."""
