"""Reading a manifest: JSON, a delimited table, ``key=value`` lines, or the output of ``sha256sum`` and its kin."""

import csv
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from airflow_provider_healthcheck.data.stores.base import Store, StoredFile

LARGEST_MANIFEST = 16 << 20
_HASH_BY_LENGTH = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}
_WORDS = {
    "name": "name file filename path url key",
    "rows": "rows rowcount records recordcount count numrows totalrows totalrecords",
    "size": "size bytes filesize contentlength",
    "checksum": "checksum hash md5 md5sum md5checksum sha1 sha256 sha256sum sha512",
}
_MEANINGS = {word: meaning for meaning, words in _WORDS.items() for word in words.split()}
_SUM_LINE = re.compile(r"(?P<checksum>[0-9a-fA-F]{32,128})(?:\s+\*?(?P<name>.+))?")
_KEY_LINE = re.compile(r"(\w[\w -]*?)\s*[=:]\s*(.*)")


@dataclass
class Stated:
    """What the sender says of one file or, with no name, of the whole delivery."""

    name: str | None = None
    rows: int | None = None
    size: int | None = None
    checksums: dict[str, str] = field(default_factory=dict)
    sums: dict[str, Decimal] = field(default_factory=dict)


def read_manifest(store: Store, file: StoredFile) -> list[Stated]:
    """Raises ``ValueError`` if it cannot be understood, or states nothing."""
    with store.open(file.url) as stream:
        content = stream.read(LARGEST_MANIFEST + 1)
    if len(content) > LARGEST_MANIFEST:
        raise ValueError(f"It is larger than the limit of {LARGEST_MANIFEST >> 20} MiB.")
    try:
        entries = [
            entry for record in _records(content.decode("utf-8-sig").strip()) if (entry := _read(record)) != Stated()
        ]
    except (ValueError, TypeError, AttributeError, ArithmeticError, LookupError, RecursionError, csv.Error):
        entries = []
    if not entries:
        raise ValueError(
            "It states nothing that can be checked. Expected JSON or a table with name, rows, bytes or checksum for "
            "each file, or the output of sha256sum."
        )
    return entries


def _records(text: str) -> list[Any]:
    if text.startswith(("{", "[")):
        document = json.loads(text, parse_float=Decimal)
        if isinstance(document, list):
            return document
        listed = document.get("files") or document.get("entries") or []
        if isinstance(listed, dict):
            listed = [{**facts, "name": name} for name, facts in listed.items()]
        return [*listed, {key: value for key, value in document.items() if not (listed and _meaning(key) == "name")}]
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("#")]
    if all(matches := [_SUM_LINE.fullmatch(line) for line in lines]):
        return [match.groupdict() for match in matches if match]
    if all(pairs := [_KEY_LINE.fullmatch(line) for line in lines]):
        return [{pair[1]: pair[2] for pair in pairs if pair}]
    return list(csv.DictReader(lines, delimiter=max(",;\t|", key=lines[0].count), skipinitialspace=True))


def _meaning(key: str) -> str | None:
    return _MEANINGS.get(re.sub(r"[\W_]", "", key.lower()))


def _read(record: Mapping[str, Any] | str) -> Stated:
    if isinstance(record, str):
        return _read({"name": record})
    stated = Stated(sums={column: Decimal(total) for column, total in record.get("sums", {}).items()})
    for key, value in {**record, **record.get("meta", {})}.items():
        if value in (None, ""):
            continue
        if key.lower().startswith("sum_"):
            stated.sums[key[len("sum_") :]] = Decimal(value)
        elif (meaning := _meaning(key)) == "name":
            stated.name = value.replace("\\", "/").removeprefix("./")
        elif meaning == "checksum":
            digits = value.rpartition(":")[2].lower()
            stated.checksums[_HASH_BY_LENGTH[len(digits)]] = digits
        elif meaning:
            setattr(stated, meaning, int(str(value)))
    return stated
