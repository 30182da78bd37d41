"""A set of error files, with the way to reach their store."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime

from airflow_provider_healthcheck.data.firehose.export import export_files
from airflow_provider_healthcheck.data.firehose.finding import OWN_FOLDER, find_files_under, find_stream_files
from airflow_provider_healthcheck.data.firehose.streams import Stream
from airflow_provider_healthcheck.data.firehose.triage import Triage, triage_files
from airflow_provider_healthcheck.data.firehose.window import Moment, Window, read_bounds
from airflow_provider_healthcheck.data.stores.base import Store, StoredFile
from airflow_provider_healthcheck.data.stores.open import LOCAL, kind_of

Connect = Callable[[str], Store]
"""Gives the store that holds a URL."""


@dataclass(frozen=True)
class Failures:
    connect: Connect
    location: str
    files: Iterable[StoredFile]
    reads_everything: bool = False
    """Whether every file under ``location`` is taken for an error file."""

    @classmethod
    def of_stream(cls, connect: Connect, stream: Stream, window: Window) -> "Failures":
        location = f"s3://{stream.bucket}/"
        return cls(connect, location, find_stream_files(connect(location), stream, window))

    @classmethod
    def under(
        cls, connect: Connect, location: str, since: Moment | None, until: Moment | None, now: datetime
    ) -> "Failures":
        files = find_files_under(connect(location), location, read_bounds(since, until, now))
        return cls(connect, location, files, reads_everything=True)

    @property
    def store(self) -> Store:
        return self.connect(self.location)

    def triage(self, out: str | None = None) -> Triage:
        if out is None:
            return triage_files(self.store, self.files)
        return export_files(self.store, self.files, self.store_for_output(out), out)

    def store_for_output(self, folder: str) -> Store:
        """Refuses a folder whose files would be read as error files the next time."""
        is_inside = _as_folder(folder).startswith(_as_folder(self.location))
        if self.reads_everything and is_inside and OWN_FOLDER not in f"{folder}/":
            raise ValueError(f"{folder} is inside {self.location}, among the error files. Choose a folder outside it.")
        return self.connect(folder)


def _as_folder(url: str) -> str:
    return (os.path.realpath(url) if kind_of(url) == LOCAL else url).rstrip("/") + "/"
