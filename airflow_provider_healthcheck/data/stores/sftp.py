"""An SFTP server."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from pathlib import PurePosixPath
from stat import S_ISDIR, S_ISLNK, S_ISREG
from typing import Any, BinaryIO

from airflow_provider_healthcheck.data.files import StoredFile
from airflow_provider_healthcheck.data.stores.base import Entry, Folder
from airflow_provider_healthcheck.data.stores.remote import open_in_ranges, split_url, staged_on_disk
from airflow_provider_healthcheck.data.stores.tree import TreeStore, draft_beside

REPLY_TIMEOUT = 60


class SftpStore(TreeStore):
    """URLs are ``sftp:///path`` or ``sftp://host/path``. The connection alone decides which server is called."""

    def __init__(self, ssh: Any, host: str) -> None:
        weakref.finalize(self, ssh.close)
        self._host = host
        self._sftp = ssh.open_sftp()
        self._sftp.get_channel().settimeout(REPLY_TIMEOUT)
        self._lock = threading.Lock()  # Replies on one channel get mixed up between threads.

    @classmethod
    def from_environment(cls, url: str) -> "SftpStore":
        raise ValueError(f"Reading {url} needs an Airflow connection. Name one in a feed's conn_id.")

    def stat(self, url: str) -> StoredFile:
        with self._lock:
            return _describe(url, self._sftp.stat(self._path(url)))

    def open(self, url: str) -> BinaryIO:
        def fetch(start: int, length: int) -> bytes:
            with self._lock, self._sftp.open(self._path(url)) as file:
                return b"".join(file.readv([(start, length)]))

        return open_in_ranges(self.stat(url).size, fetch)

    def write(self, url: str) -> AbstractContextManager[BinaryIO]:
        return staged_on_disk(lambda staged: self._upload(staged, self._path(url)))

    def create(self, url: str, content: bytes) -> None:
        raise ValueError(f"SFTP cannot promise that only one writer creates {url}. Use a disk, S3, GCS or Azure.")

    def delete(self, url: str) -> None:
        with self._lock, suppress(FileNotFoundError):
            self._sftp.remove(self._path(url))

    def _children(self, folder: str, starting: str) -> Iterator[Entry]:
        entries: list[Entry] = []
        with self._lock, suppress(FileNotFoundError):
            named = [item for item in self._sftp.listdir_iter(self._path(folder)) if item.filename.startswith(starting)]
            entries = [entry for item in named for entry in self._describe_entry(folder + item.filename, item)]
        return iter(entries)

    def _describe_entry(self, url: str, item: Any) -> Iterator[Entry]:
        is_link = S_ISLNK(item.st_mode)
        with suppress(FileNotFoundError):  # A link to nothing.
            status = self._sftp.stat(self._path(url)) if is_link else item
            if S_ISDIR(status.st_mode):
                yield Folder(f"{url}/", is_link)
            elif S_ISREG(status.st_mode):
                yield _describe(url, status)

    def _upload(self, staged: str, path: str) -> None:
        draft = draft_beside(path)
        with self._lock:
            self._make_folder(PurePosixPath(path).parent)
            try:
                self._sftp.put(staged, draft)
                self._sftp.posix_rename(draft, path)
            except OSError:
                with suppress(OSError):
                    self._sftp.remove(draft)
                raise

    def _make_folder(self, folder: PurePosixPath) -> None:
        try:
            self._sftp.stat(str(folder))
        except FileNotFoundError:
            self._make_folder(folder.parent)
            self._sftp.mkdir(str(folder))

    def _path(self, url: str) -> str:
        _, server, path = split_url(url)
        if (host := server.rpartition("@")[2].partition(":")[0]) and host.lower() != self._host.lower():
            raise ValueError(
                f"{url} names the server {host!r}, but the connection is to {self._host!r}. "
                f"If {host!r} is a folder, write sftp:///{host}/{path}."
            )
        return f"/{path}"


def _describe(url: str, status: Any) -> StoredFile:
    modified = datetime.fromtimestamp(status.st_mtime, UTC)
    return StoredFile(url, status.st_size, modified, f"{status.st_size}-{status.st_mtime}")
