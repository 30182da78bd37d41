"""From a stored file to its plain bytes: decompressed, and limited in size."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import IO, TYPE_CHECKING, Any, BinaryIO, cast

from airflow_provider_healthcheck.formats.rows import FREE_EXPANSION, GREATEST_EXPANSION, UnreadableError

if TYPE_CHECKING:
    from zipfile import ZipFile, ZipInfo


ZIP_MAGIC = b"PK\x03\x04"
ZIP_MAGICS = (ZIP_MAGIC, b"PK\x05\x06")
"""The second starts one that is empty."""
_COMPRESSED = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zXZ\x00": "xz"} | {
    b"BZh%d1AY&SY" % level: "bzip2" for level in range(1, 10)
}
HEAD = 4096
UNOPENED_ARCHIVE = "If its name is that of another format, set member. An archive inside another is not opened"
_PACKED_PIECE = 256 << 10
_SHORTEST_STREAM = 20
_SECTOR, _TAPE_BLOCK = 512, 10_240
LITTER = re.compile(r"(?i)(?:^|/)(?:__MACOSX/|\._|(?:\.DS_Store|Thumbs\.db|desktop\.ini)$)|/$")
_HIDDEN = re.compile(r"(?:^|/)\.(?!\.?/)")


class Tap(io.RawIOBase):
    """A stored file's stream. It counts what passes, and tells the store's errors from those of a decoder."""

    def __init__(self, stream: IO[bytes], advance: Callable[[int], None] | None = None) -> None:
        self._stream, self._advance = stream, advance
        self.consumed = 0
        self._failure: Exception | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._stream.tell()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def read(self, size: int = -1) -> bytes:
        try:
            data = self._stream.read(size)
        except Exception as error:
            self._failure = error
            raise
        self.consumed += len(data)
        if self._advance:
            self._advance(len(data))
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    @contextmanager
    def decoding(self, what: str) -> Iterator[None]:
        """Turn whatever a decoder raises into a refusal, unless the store failed underneath it."""
        try:
            yield
        except (UnreadableError, ImportError, MemoryError):
            raise
        except Exception as error:
            if self._failure:
                raise self._failure from None
            raise UnreadableError(f"The {what} is truncated or corrupt. Ask the sender to send it again.") from error


class Plain:
    """A file's bytes after decompression."""

    def __init__(
        self, tap: Tap, stack: ExitStack, stream: IO[bytes], packing: str | None = None, inner_name: str | None = None
    ) -> None:
        self.tap, self._stack, self.inner_name = tap, stack, inner_name
        self._stream, self._packing = stream, packing
        self._size = 0
        self._unread = b""
        self.head = self._unread = self.read(HEAD)

    def read(self, size: int) -> bytes:
        start, self._unread = self._unread, b""
        if not self._packing:
            return start + self._stream.read(size)
        with self.tap.decoding(f"{self._packing} archive"):
            data = self._stream.read(size)
        self._size += len(data)
        if self._size > max(FREE_EXPANSION, GREATEST_EXPANSION * self.tap.consumed):
            raise expands_too_far()
        return start + data

    def seekable(self) -> IO[bytes]:
        """All of it, from the top. A compressed file is unpacked to a temporary one."""
        if not self._packing:
            self.tap.seek(0)
            return self._stream
        from airflow_provider_healthcheck.formats.spool import Spool

        spool = Spool()
        return self._stack.enter_context(spool.open(spool.add(iter(partial(self.read, 1 << 20), b""))))


def expands_too_far() -> UnreadableError:
    return UnreadableError(
        f"It expands past the limit: {FREE_EXPANSION >> 20} MiB and more than {GREATEST_EXPANSION} times its "
        "compressed size. If it is real data, have it sent uncompressed or in parts."
    )


def is_packed(head: bytes) -> bool:
    return head.startswith((*_COMPRESSED, *ZIP_MAGICS))


@contextmanager
def open_plain(tap: Tap) -> Iterator[Plain]:
    """Compression is known by content, since names often outlive it."""
    stream = cast(IO[bytes], tap)
    plain = Plain(tap, stack := ExitStack(), stream)
    packing = next((name for magic, name in _COMPRESSED.items() if plain.head.startswith(magic)), None)
    with stack:
        if packing:
            tap.seek(0)
            plain = Plain(tap, stack, stack.enter_context(_inflate(stream, packing)), packing)
        elif plain.head.startswith(ZIP_MAGICS):
            from zipfile import ZipFile

            with tap.decoding("zip archive or workbook"):
                archive = stack.enter_context(ZipFile(stream))
                if not is_workbook(archive):
                    member = _only_member(archive)
                    inner = stack.enter_context(open_member(archive, member))
                    plain = Plain(tap, stack, inner, "zip", member.filename)
        yield plain


class _Streams(io.RawIOBase):
    """Compressed streams, back to back. The usual readers take a later one that is damaged for the file's end."""

    def __init__(self, packed: IO[bytes], new_decoder: Callable[[], Any]) -> None:
        self._packed, self._new_decoder = packed, new_decoder
        self._decoder, self._input = new_decoder(), b""
        self._ended = False

    def read(self, size: int = -1) -> bytes:
        pieces = []
        while size and not self._ended and (not self._decoder.eof or self._start_next()):
            pieces.append(piece := self._decoder.decompress(self._input, size))
            size -= len(piece)
            self._input = getattr(self._decoder, "unconsumed_tail", b"")  # Only zlib hands its input back.
            if size and not self._decoder.eof:
                self._input += (more := self._packed.read(_PACKED_PIECE))
                if not (more or piece):
                    raise EOFError
        return b"".join(pieces)

    def _start_next(self) -> bool:
        data = self._decoder.unused_data
        while len(data) <= _TAPE_BLOCK and (more := self._packed.read(_PACKED_PIECE)):
            data += more
        self._input = data.lstrip(b"\0")
        zeros, end = len(data) - len(self._input), self._packed.tell() - len(self._input)
        # Zeros are padding if they fill a block, or are too few to have been a stream.
        if zeros >= _SHORTEST_STREAM and (zeros > _TAPE_BLOCK or (zeros % _SECTOR and end % _SECTOR)):
            raise EOFError
        self._decoder, self._ended = self._new_decoder(), not self._input
        return not self._ended


def _inflate(stream: IO[bytes], packing: str) -> IO[bytes]:
    new_decoder: Callable[[], Any]
    if packing == "zstd":
        from xopen import xopen

        return xopen(cast(BinaryIO, stream), "rb", threads=0)
    if packing == "gzip":
        # Inflating is what bounds a gzip check, and zlib-ng does it fastest.
        from zlib_ng import zlib_ng

        new_decoder = partial(zlib_ng.decompressobj, 16 + zlib_ng.MAX_WBITS)
    elif packing == "xz":
        from lzma import FORMAT_XZ, LZMADecompressor

        new_decoder = partial(LZMADecompressor, FORMAT_XZ)
    else:
        from bz2 import BZ2Decompressor

        new_decoder = BZ2Decompressor
    return cast(IO[bytes], _Streams(stream, new_decoder))


def is_workbook(archive: "ZipFile") -> bool:
    return "[Content_Types].xml" in archive.namelist()


def open_member(archive: "ZipFile", member: "ZipInfo") -> IO[bytes]:
    if member.flag_bits & 1:
        raise UnreadableError("The zip archive is encrypted with a password. Have it encrypted with OpenPGP instead.")
    try:
        return archive.open(member)
    except NotImplementedError:
        raise UnreadableError(
            "The zip archive is corrupt, or uses a method such as Deflate64. Have it sent again, with plain Deflate."
        ) from None


def check_directory(archive: "ZipFile") -> None:
    if min((member.header_offset for member in archive.infolist()), default=0):
        raise UnreadableError(
            "It is several zip archives joined, or its directory leaves a file out. Ask for it again."
        )


def _only_member(archive: "ZipFile") -> "ZipInfo":
    check_directory(archive)
    paths = {member: member.filename.replace("\\", "/") for member in archive.infolist()}
    members = [member for member, path in paths.items() if not LITTER.search(path)]
    members = [member for member in members if not _HIDDEN.search(paths[member])] or members
    if len(members) != 1:
        raise UnreadableError(f"The zip archive holds {len(members)} files. {UNOPENED_ARCHIVE}.")
    return members[0]
