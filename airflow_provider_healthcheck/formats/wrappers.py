"""What a file may come wrapped in: an archive or an encrypted message."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from airflow_provider_healthcheck.stores.base import StoredFile

# A binary message starts with a session key, for a recipient or a passphrase, or with a marker (RFC 9580, section 5).
_PGP = re.compile(
    rb"(?s)(?:\x84.|\x85..|\x86....|\xc1(?:[\x00-\xbf]|[\xc0-\xdf].|\xff....))[\x02\x03\x06]"
    rb"|[\x8c\xc3][\x04-\x7f][\x04-\x06]|[\xa8\xca]\x03PGP|(?:\xef\xbb\xbf)?\s*-----BEGIN PGP MESSAGE"
)
_TAR = re.compile(rb"(?s).{257}ustar(?:\x0000|  \x00)")


def is_encrypted(head: bytes) -> bool:
    return bool(_PGP.match(head))


def is_ebcdic(encoding: str) -> bool:
    """Its ordinary records can start as an encrypted message does."""
    return "A".encode(encoding) == b"\xc1"


def is_tar(head: bytes) -> bool:
    return bool(_TAR.match(head))


@dataclass(frozen=True)
class PrivateKey:
    conn_id: str
    text: bytes = field(repr=False)
    """Empty if files are encrypted with the passphrase alone."""
    passphrase: str = field(repr=False)


KeyFinder = Callable[[str], PrivateKey]
"""From a connection's id to the key in it."""


@dataclass(eq=False)
class Wrapper:
    file: StoredFile
    left_out: list[str] = field(default_factory=list)
    """The paths of the members that ``member`` does not match."""
    digests: dict[str, str] = field(default_factory=dict)
