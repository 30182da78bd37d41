"""Stores with real folders, where a file shows while it is still being written."""

import uuid
from abc import abstractmethod
from collections.abc import Iterator

from airflow_provider_healthcheck.core.patterns import folder_of, name_of
from airflow_provider_healthcheck.data.stores.base import Entry, Folder, Store


def draft_beside(path: str) -> str:
    """A name in the same folder that no look counts as a delivery."""
    return f"{folder_of(path)}.{uuid.uuid4().hex}.part"


class TreeStore(Store):
    whole_files = False

    def scan(self, prefix: str, deep: bool) -> Iterator[Entry]:
        for entry in self._children(folder_of(prefix), name_of(prefix)):
            if not (deep and isinstance(entry, Folder)):
                yield entry
            elif not entry.is_link:  # A link can lead back up the tree.
                yield from self.scan(entry.url, deep)

    @abstractmethod
    def _children(self, folder: str, starting: str) -> Iterator[Entry]:
        """A folder's entries whose name starts so. A folder that is not there has none."""
