"""Delta, Iceberg and Hudi tables, whose folders keep data files that are no longer part of the table."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache, partial
from typing import Any
from urllib.parse import unquote

from airflow_provider_healthcheck.stores.base import Store, StoredFile
from airflow_provider_healthcheck.stores.patterns import folder_of, name_of

# Under a Delta table's root lie its partitions, its change feed, or folders with two random characters for a name.
_BELOW_DELTA_ROOT = re.compile(r"(?:(?<![^/])(?:[^/]+=[^/]*|_change_data|(?<!//)[A-Za-z0-9]{2})/)$")
_DELTA_LOG_FILE = re.compile(r"(\d{20})\.(json|checkpoint\.parquet)")
_HUDI_NAME = re.compile(r"_\d{14,17}\.parquet$")
_ICEBERG_ROOT = re.compile(r"(.*(?<![^/])(?<!//))data/")
_ADVICE = "Declare it as a Table on an engine that can query it, or export the rows to a folder of their own."


class TableLogError(ValueError):
    def __init__(self, folder: str, cause: str) -> None:
        super().__init__(f"{folder or './'} is {cause}, so its files do not show which rows it has. {_ADVICE}")


def live_files(store: Store, files: Sequence[StoredFile]) -> list[StoredFile]:
    """Without the files that a Delta table has removed. Raises ``TableLogError`` if those cannot be told."""
    listed = cache(partial(_list, store))
    delta_files = cache(lambda root: _replay_delta_log(store, root, listed(f"{root}_delta_log/")))

    def is_live(url: str) -> bool:
        folder = folder_of(url)
        for root in _possible_delta_roots(folder):
            if listed(f"{root}_delta_log/"):
                added = delta_files(root).get(url.removeprefix(root))
                if added and added.get("deletionVector"):
                    raise TableLogError(root, "a Delta table that marks rows as deleted inside its files")
                return added is not None
        if _HUDI_NAME.search(url) and listed(f"{folder}.hoodie_partition_metadata"):
            raise TableLogError(folder, "part of a Hudi table, which keeps old versions of its files")
        table = _ICEBERG_ROOT.match(folder)
        if table and any(".metadata.json" in name for name in listed(f"{table[1]}metadata/")):
            raise TableLogError(table[1], "an Iceberg table, which keeps files that it has removed")
        return True

    return [file for file in files if not file.url.endswith(".parquet") or is_live(file.url)]


def compacted_files(store: Store, files: Sequence[StoredFile]) -> set[str]:
    """The URLs of those that a Delta table's log says were added with no change to its rows."""
    parts = [file for file in files if file.url.endswith(".parquet")]
    roots = {root for file in parts for root in _possible_delta_roots(folder_of(file.url))}
    return {url for root in roots for url in _compacted_since(store, root, min(file.modified for file in parts))}


def _compacted_since(store: Store, root: str, since: datetime) -> Iterator[str]:
    # A checkpoint is no witness, as it may say of every file that it changed nothing.
    for commit in _list_files(store, f"{root}_delta_log/"):
        if commit.modified >= since and re.fullmatch(r"\d{20}\.json", name := name_of(commit.url)):
            actions = _read_actions(store, root, name)
            changes = [change for action in actions if (change := action.get("add") or action.get("remove"))]
            # Rewriting a file with a deletion vector drops rows, whose deletion no listing has shown.
            if all(change.get("dataChange") is False and not change.get("deletionVector") for change in changes):
                yield from (root + unquote(added["path"]) for action in actions if (added := action.get("add")))


def _list(store: Store, prefix: str) -> list[str]:
    return [name_of(file.url) for file in _list_files(store, prefix)]


def _list_files(store: Store, prefix: str) -> list[StoredFile]:
    try:
        return [entry for entry in store.scan(prefix, False) if isinstance(entry, StoredFile)]
    except Exception as error:
        from airflow_provider_healthcheck.errors.classify import classify
        from airflow_provider_healthcheck.errors.diagnosis import Cause

        # Access is often granted to a delivery's own files alone, and plain Parquet files must still be readable.
        if classify(error).cause is not Cause.PERMISSION:
            raise
        return []


def _possible_delta_roots(folder: str) -> Iterator[str]:
    yield folder
    while below := _BELOW_DELTA_ROOT.search(folder):
        yield (folder := folder[: below.start()])


def _replay_delta_log(store: Store, root: str, names: Sequence[str]) -> dict[str, dict[str, Any]]:
    """The ``add`` action of each current file, by its path: the last checkpoint's, changed by each later commit."""
    found = [(int(match[1]), match[2], match[0]) for match in map(_DELTA_LOG_FILE.fullmatch, names) if match]
    checkpoint = max((entry for entry in found if entry[1] != "json"), default=None)
    first = checkpoint[0] + 1 if checkpoint else 0
    commits = sorted(entry for entry in found if entry[1] == "json" and entry[0] >= first)
    if not found or [version for version, _, _ in commits] != list(range(first, first + len(commits))):
        raise TableLogError(root, "a Delta table whose log has a gap, or a checkpoint in several parts")
    live: dict[str, dict[str, Any]] = {}
    for _, _, name in filter(None, [checkpoint, *commits]):
        actions = _read_actions(store, root, name)
        # One commit may remove a file and add it again, in either order.
        for action in actions:
            if action.get("sidecar") or "catalog" in str((action.get("protocol") or {}).get("readerFeatures")):
                raise TableLogError(root, "a Delta table that keeps part of its log elsewhere")
            if removed := action.get("remove"):
                live.pop(unquote(removed["path"]), None)
        live |= {unquote(added["path"]): added for action in actions if (added := action.get("add"))}
    if any(re.match(r"/|\w+:/", path) for path in live):
        raise TableLogError(root, "a Delta table whose log names files outside its folder")
    return live


def _read_actions(store: Store, root: str, name: str) -> list[dict[str, Any]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    content = store.read(f"{root}_delta_log/{name}")
    try:
        if name.endswith(".json"):
            return [json.loads(line) for line in content.splitlines() if line.strip()]
        columns = ["add.path", "add.deletionVector", "sidecar.path", "protocol"]
        return list(pq.ParquetFile(pa.BufferReader(content)).read(columns).to_pylist())
    except (ValueError, OSError):
        raise TableLogError(root, f"a Delta table whose log file {name} is damaged") from None
