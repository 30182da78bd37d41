"""Files and tables as OpenLineage names them. A name is the same at every slot."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from airflow_provider_healthcheck.stores.local import local_path
from airflow_provider_healthcheck.stores.open import LOCAL, kind_of
from airflow_provider_healthcheck.stores.patterns import Pattern, common_folder, folder_of
from airflow_provider_healthcheck.stores.remote import split_url
from airflow_provider_healthcheck.tables.engines import SNOWFLAKE, STANDARD
from airflow_provider_healthcheck.tables.slot_rows import split_name

_TEMPLATE = re.compile(r"\{%.*%\}|\{\{.*?\}\}", re.DOTALL)
_SETTING = re.compile(r"\{\{-?\s*(var|params|conn)\b")
_YEAR = re.compile(r"(?<!\d)(19|20)\d\d")
_SERVERS_IN_LOWER_CASE = ("awsathena", "trino", "redshift", "hive")


class DatasetName(NamedTuple):
    namespace: str
    name: str


def fixed_location(template: str) -> str | None:
    """The file itself, or else the deepest folder that every slot shares. ``None`` if only rendering can tell."""
    start = found.start() if (found := _TEMPLATE.search(template)) else len(template)
    pattern = Pattern(template[:start])
    if not found and pattern.is_literal:
        return pattern.prefix
    folder = folder_of(pattern.prefix)
    if found and pattern.is_literal and (not folder or folder.endswith("://") or _SETTING.match(found[0])):
        return None
    return folder or "."


def undated_folder(urls: Sequence[str]) -> str | None:
    """The folder of files that were chosen as the DAG ran, above any whose name has a year."""
    folder = common_folder(list(urls))
    path_starts = folder.find("/", folder.find("://") + 3) if "://" in folder else 0
    if year := _YEAR.search(folder, max(path_starts, 0)):
        folder = folder_of(folder[: year.start()])
    return folder if folder and not folder.endswith("://") else None


def name_files(location: str, server: str = "") -> DatasetName:
    """``server`` is the connection's Azure account, or its SFTP host and port."""
    if (kind := kind_of(location)) == LOCAL:
        return DatasetName("file", os.path.abspath(local_path(location)))
    _, bucket, key = split_url(location)
    key = key.rstrip("/")
    if kind == "sftp":
        return DatasetName(f"file://{server}", f"/{key}")
    if kind == "azure":
        return DatasetName(f"abfss://{bucket.partition('@')[0]}@{server}.dfs.core.windows.net", key or "/")
    return DatasetName(f"{'gs' if kind == 'gcs' else 's3'}://{bucket}", key or "/")


def table_parts(template: str, scheme: str, *, upper_case: bool = False) -> list[str]:
    """As the catalog spells them, with a star for what changes from slot to slot."""
    # A word in place of the star, so that the name's case is folded as the real one's is.
    word = "healthcheck0star"
    parts = split_name(_TEMPLATE.sub(word, template), SNOWFLAKE if upper_case or scheme == "oracle" else STANDARD)
    parts = [re.sub(f"(?i)({word})+", "*", part) for part in parts]
    return [part.lower() for part in parts] if scheme in _SERVERS_IN_LOWER_CASE else parts
