"""A record or document that raised a data error, as a line of the quarantine."""

import msgspec

_LONGEST_REASON = 2000


def describe_rejected(source: str, position: int, raw: bytes, error: BaseException, key: str | None = None) -> bytes:
    reason = f"{type(error).__name__}: {error}"[:_LONGEST_REASON].encode(errors="backslashreplace").decode()
    row = {"file": source, "line": position, "column": None, "reason": reason, "raw": raw.decode()}
    return msgspec.json.encode(row | ({"key": key} if key else {})) + b"\n"
