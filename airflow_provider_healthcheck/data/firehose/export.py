"""Writing decoded payloads, and the lines that would not decode, to a folder."""

import base64
from collections.abc import Iterable
from typing import Any

import msgspec

from airflow_provider_healthcheck.data.firehose.payloads import NOT_JSON
from airflow_provider_healthcheck.data.firehose.records import FailedRecord, Undecodable, read_object
from airflow_provider_healthcheck.data.firehose.triage import Triage, triage_files
from airflow_provider_healthcheck.data.splitting.quarantine import QuarantinedRow, encode_row
from airflow_provider_healthcheck.data.stores.base import Store, StoredFile

DECODED = "decoded.jsonl"
UNDECODABLE = "undecodable.jsonl"


def export_files(store: Store, files: Iterable[StoredFile], out_store: Store, out: str) -> Triage:
    """Triage, and replace the two files in ``out``. Each appears whole or not at all."""
    folder = out.rstrip("/") + "/"
    with out_store.write(folder + DECODED) as decoded, out_store.write(folder + UNDECODABLE) as undecodable:

        def keep(url: str, item: FailedRecord | Undecodable) -> None:
            if isinstance(item, FailedRecord):
                decoded.write(msgspec.json.encode(_describe(url, item)) + b"\n")
            else:
                raw = item.text.rstrip(b"\r\n").decode(errors="backslashreplace")
                undecodable.write(encode_row(QuarantinedRow(url, item.line, None, item.reason, raw)))

        return triage_files(store, files, keep)


def _describe(url: str, record: FailedRecord) -> dict[str, Any]:
    fields = {key: value for key, value in read_object(record.text).items() if key.lower() != "rawdata"}
    return {"file": url, "line": record.line, "diagnosis": record.fault, "error": fields, **_show(record.payload)}


def _show(payload: bytes) -> dict[str, Any]:
    try:
        text = payload.decode()
    except UnicodeDecodeError:
        return {"payload_base64": base64.b64encode(payload).decode()}
    try:
        # Reformatting puts it on one line, and unlike decoding it keeps every digit of every number.
        return {"payload": msgspec.Raw(msgspec.json.format(payload, indent=-1))}
    except NOT_JSON:
        return {"payload_text": text}
