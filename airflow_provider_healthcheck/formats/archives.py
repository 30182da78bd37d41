"""The members of a zip or tar archive, in the order in which they are stored."""

import tarfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any, NamedTuple, cast
from zipfile import ZipFile, ZipInfo

from airflow_provider_healthcheck.formats.rows import UnreadableError
from airflow_provider_healthcheck.formats.streams import Plain, Tap, check_directory, open_member

_PIECE = 1 << 20


class Member(NamedTuple):
    name: str
    size: int
    pieces: Callable[[], Iterator[bytes]]
    """Can be called only before the next member is asked for."""

    @property
    def path(self) -> str:
        return "/".join(part for part in self.name.replace("\\", "/").split("/") if part not in ("", ".", ".."))


def zip_members(archive: ZipFile, tap: Tap) -> list[Member]:
    def pieces(member: ZipInfo) -> Iterator[bytes]:
        with tap.decoding("zip archive"), open_member(archive, member) as stream:
            yield from iter(partial(stream.read, _PIECE), b"")

    check_directory(archive)
    files = [member for member in archive.infolist() if not member.filename.endswith(("/", "\\"))]
    return [Member(member.filename, member.file_size, partial(pieces, member)) for member in files]


def tar_members(plain: Plain) -> Iterator[Member]:
    def pieces(member: tarfile.TarInfo) -> Iterator[bytes]:
        if not member.isfile():
            raise UnreadableError("The tar archive holds a link or a device in place of a file. Ask for the file.")
        with plain.tap.decoding("tar archive"):
            yield from iter(partial(cast(IO[bytes], archive.extractfile(member)).read, _PIECE), b"")

    options: dict[str, Any] = {"tarinfo": _StrictHeader, "bufsize": 64 << 10, "errors": "replace"}
    with plain.tap.decoding("tar archive"), tarfile.open(None, "r|", cast(Any, plain), **options) as archive:
        for member in archive:
            if not member.isdir():
                yield Member(member.name, max(member.size, 0), partial(pieces, member))
        # Reading on also reaches the checksum of a compressed archive.
        while rest := archive.fileobj.read(_PIECE):
            if rest.strip(b"\0"):
                raise ValueError("There is more after the archive's end.")


class _StrictHeader(tarfile.TarInfo):
    """The library takes a missing or damaged header for the archive's end."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise ValueError("A header is missing or damaged.") from error
