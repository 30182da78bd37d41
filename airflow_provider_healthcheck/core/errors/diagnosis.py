"""What an error is, whose it is, and what to do about it."""

from enum import StrEnum

from pydantic import BaseModel, ConfigDict


class ErrorKind(StrEnum):
    BLOCKER = "blocker"
    TRANSIENT = "transient"
    DATA = "data"
    UNKNOWN = "unknown"


class Cause(StrEnum):
    AUTH = "auth"
    PERMISSION = "permission"
    NOT_FOUND = "not_found"
    BILLING = "billing"
    QUOTA = "quota"
    CAPACITY = "capacity"
    HISTORY_WINDOW = "history_window"
    CONFIG = "config"
    THROTTLED = "throttled"
    UNAVAILABLE = "unavailable"
    TIMEOUT = "timeout"
    CONNECTION = "connection"
    CONFLICT = "conflict"
    MALFORMED_REPLY = "malformed_reply"
    BAD_DATA = "bad_data"
    BUG = "bug"
    OTHER = "other"


class Side(StrEnum):
    SOURCE = "source"
    DESTINATION = "destination"


class Diagnosis(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    kind: ErrorKind
    cause: Cause
    side: Side | None = None
    advice: str = ""
    retry_after: float | None = None
    """Seconds that the other system asked us to wait."""
    rule: str | None = None
