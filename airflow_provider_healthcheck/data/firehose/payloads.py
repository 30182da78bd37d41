"""What a producer put in a record: perhaps gzipped, perhaps collections of CloudWatch Logs events."""

import re
from typing import Any, Literal

import msgspec
from isal import isal_zlib
from isal.igzip_lib import IsalError

GZIP_MAGIC = b"\x1f\x8b"
LARGEST_PAYLOAD = 64 * 2**20
DATA_MESSAGE = "DATA_MESSAGE"
NOT_JSON = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

_GZIP_FRAMING = 31
_MOST_MEMBERS = 1000
_ESCAPE = re.compile(rb"(?i)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(?P<half>\\ud[89a-f]\w\w)")


class UndecodableError(ValueError):
    """Its text is the reason, and never quotes the record."""


class _LogEvent(msgspec.Struct, gc=False):
    message: msgspec.Raw


class Collection(msgspec.Struct, gc=False, rename="camel"):
    """The CloudWatch Logs envelope. Messages are counted but left unread, which is most of the speed."""

    message_type: Literal["DATA_MESSAGE", "CONTROL_MESSAGE"]
    log_events: list[_LogEvent]
    log_group: str = ""


_decode_collections = msgspec.json.Decoder(Collection).decode_lines
_decode_values = msgspec.json.Decoder().decode_lines


def inflate(data: bytes) -> bytes:
    """Undo gzip, stopping as soon as the result passes ``LARGEST_PAYLOAD``."""
    payload = b""
    for _ in range(_MOST_MEMBERS):
        member = isal_zlib.decompressobj(_GZIP_FRAMING)
        try:
            payload += member.decompress(data, LARGEST_PAYLOAD + 1 - len(payload))
        except IsalError:  # type: ignore[misc]
            raise UndecodableError("rawData is damaged gzip") from None
        if len(payload) > LARGEST_PAYLOAD:
            raise UndecodableError(f"rawData expands past the limit of {LARGEST_PAYLOAD >> 20} MiB")
        if not member.eof:
            raise UndecodableError("rawData is gzip that is cut short")
        if not (data := member.unused_data.lstrip()):
            return payload
    raise UndecodableError(f"rawData joins more than the limit of {_MOST_MEMBERS:,} gzip members")


def read_collections(payload: bytes) -> list[Collection]:
    """Its envelopes, if it is nothing but well-formed ones. A producer that batches joins several end to end."""
    try:
        return _decode_collections(payload)
    except NOT_JSON:
        return []


def mend_surrogates(payload: bytes) -> bytes:
    """A message cut inside an emoji ends in half a surrogate pair, which JSON allows and our parser does not."""
    return _ESCAPE.sub(lambda found: rb"\ufffd" if found["half"] else found[0], payload)


def is_malformed(payload: bytes, *, was_gzipped: bool) -> bool:
    """For a payload that is no collection: whether it set out to be one, or to be JSON, and failed."""
    try:
        values = _decode_values(mend_surrogates(payload))
    except NOT_JSON:
        return was_gzipped or payload.lstrip().startswith(b"{")
    return any(map(_looks_like_envelope, values))


def _looks_like_envelope(value: Any) -> bool:
    return isinstance(value, dict) and ("logEvents" in value or value.get("messageType") == DATA_MESSAGE)
