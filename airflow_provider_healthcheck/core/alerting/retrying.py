"""Where and when a failed send is tried next."""

from datetime import timedelta
from typing import NamedTuple

FIRST_WAIT = timedelta(seconds=5)
LONGEST_WAIT = timedelta(minutes=15)
TRIES_BEFORE_FALLBACK = 4


class SendError(Exception):
    """A channel did not accept a message. The text is ours, and holds no URL or secret."""

    def __init__(self, reason: str, *, permanent: bool = False, retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.permanent = permanent
        self.retry_after = retry_after


class NextTry(NamedTuple):
    target: str
    wait: timedelta


def next_try(channel: str, fallback: str | None, tried: str, attempts: int, error: SendError) -> NextTry:
    """Once the channel has had its tries, it and the fallback take turns until one accepts."""
    if fallback and fallback != tried == channel and (error.permanent or attempts >= TRIES_BEFORE_FALLBACK):
        return NextTry(fallback, timedelta())
    asked = timedelta(seconds=min(error.retry_after or 0, LONGEST_WAIT.total_seconds()))
    return NextTry(channel, min(max(FIRST_WAIT * 2 ** min(attempts - 1, 12), asked), LONGEST_WAIT))
