"""A delivery with its archives and encrypted files opened, as a store in which what they hold are files.

Such a file's URL is that of what holds it, a slash and its own path, as in ``drop.zip/claims.csv``.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, suppress
from functools import cached_property
from itertools import compress
from typing import IO, TYPE_CHECKING, BinaryIO, cast

from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.formats.opening import named_format
from airflow_provider_healthcheck.formats.rows import FREE_EXPANSION, GREATEST_EXPANSION, UnreadableError
from airflow_provider_healthcheck.formats.streams import (
    HEAD,
    LITTER,
    ZIP_MAGICS,
    Tap,
    expands_too_far,
    is_packed,
    is_workbook,
    open_plain,
)
from airflow_provider_healthcheck.formats.wrappers import KeyFinder, Wrapper, is_encrypted, is_tar
from airflow_provider_healthcheck.stores.base import MOST_FILES, ReadOnlyStore, Store, StoredFile
from airflow_provider_healthcheck.stores.hashing import Hashes
from airflow_provider_healthcheck.stores.patterns import Pattern, folder_of, name_of
from airflow_provider_healthcheck.stores.read_ahead import READS_AT_ONCE, ReadAhead

if TYPE_CHECKING:
    from airflow_provider_healthcheck.formats.archives import Member
    from airflow_provider_healthcheck.formats.pgp import Keyring
    from airflow_provider_healthcheck.formats.spool import Spool

_ENCRYPTED_SUFFIX = re.compile(r"(?i)(?<=.)\.(?:pgp|gpg|asc)$")


class Unpacked(ReadOnlyStore):
    """Any other URL is the underlying store's. Opening a file that could not be unpacked raises why."""

    def __init__(self, store: Store, hashes: Hashes) -> None:
        self._store, self.hashes = ReadAhead(store), hashes
        self.files: list[StoredFile] = []
        self.wrappers: dict[str, tuple[Wrapper, ...]] = {}
        """For a file that was unpacked, what held it, outermost first."""
        self.manifests: list[StoredFile] = []
        """Those that came inside an archive."""
        self.refusals: dict[str, UnreadableError] = {}
        self._held: dict[str, tuple[StoredFile, range]] = {}

    @cached_property
    def _spool(self) -> "Spool":
        from airflow_provider_healthcheck.formats.spool import Spool

        return Spool()

    def hold(self, wrapper: StoredFile, path: str, pieces: Iterable[bytes]) -> StoredFile:
        span = self._spool.add(pieces)
        file = wrapper._replace(url=f"{wrapper.url}/{path}", size=len(span))
        self._held[file.url] = file, span
        return file

    def stat(self, url: str) -> StoredFile:
        return self._held[url][0] if url in self._held else self._store.stat(url)

    def open(self, url: str) -> BinaryIO:
        if url in self.refusals:
            raise self.refusals[url]
        stream = self._spool.open(self._held[url][1]) if url in self._held else self._store.open(url)
        return self.hashes.watch(url, stream)

    def in_turn(self, files: Sequence[StoredFile]) -> AbstractContextManager[Iterator[StoredFile]]:
        return nullcontext(iter(files)) if any(file.url in self._held for file in files) else self._store.in_turn(files)

    def hash_wrappers(self, algorithms: set[str]) -> None:
        for wrapper in {each for file in self.files for each in self.wrappers.get(file.url, ())} if algorithms else ():
            self.hashes.require(wrapper.file.url, algorithms)
            with self.open(wrapper.file.url) as stream:
                wrapper.digests = self.hashes.finish(wrapper.file.url, stream)


def unpack(
    store: Store,
    files: Sequence[StoredFile],
    structure: Structure,
    find_key: KeyFinder | None,
    *,
    every_zip: bool = False,
    allow_plain: bool = False,
    hashes: Hashes | None = None,
) -> Unpacked:
    """Errors of the store are raised.

    :param every_zip: Also unpack a zip of one file, which is otherwise read where it lies, under the zip's name.
    :param allow_plain: Take a file that is not encrypted, although the structure has a key.
    """
    unpacked = Unpacked(store, hashes or Hashes())
    with ExitStack() as stack:
        unpacker = _Unpacker(unpacked, structure, find_key, stack, every_zip, allow_plain)
        are_wrapped = unpacker.survey(files)
        wrapped = stack.enter_context(unpacked.in_turn(list(compress(files, are_wrapped))))
        for file, is_wrapped in zip(files, are_wrapped, strict=True):
            unpacked.files += unpacker.open(next(wrapped)) if is_wrapped else [file]
    return unpacked


class _Unpacker:
    def __init__(
        self,
        unpacked: Unpacked,
        structure: Structure,
        find_key: KeyFinder | None,
        stack: ExitStack,
        every_zip: bool,
        allow_plain: bool,
    ) -> None:
        self._unpacked, self._structure, self._find_key, self._stack = unpacked, structure, find_key, stack
        self._names_members = bool(structure.member or structure.manifest_member)
        self._every_zip = every_zip or self._names_members
        self._needs_encryption = bool(structure.decrypt_conn_id) and not allow_plain
        self._pattern = Pattern(f"**/{structure.member or '*'}")
        self._manifest = Pattern(f"**/{structure.manifest_member}") if structure.manifest_member else None
        self._room = 0

    def survey(self, files: Sequence[StoredFile]) -> list[bool]:
        """Which files may be wrapped. A name that gives a format is believed, which spares most files a request."""
        if self._names_members or self._structure.decrypt_conn_id:
            return [True] * len(files)
        if self._structure.is_opaque:
            return [False] * len(files)
        unnamed = Structure()
        doubted = [file for file in files if file.url.lower().endswith(".zip") or not named_format(file.url, unnamed)]
        if len(doubted) > 1 and "://" in doubted[0].url:
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(READS_AT_ONCE) as pool:
                kinds = dict(zip(doubted, pool.map(self._kind, doubted), strict=True))
        else:
            kinds = {file: self._kind(file) for file in doubted}
        return [bool(kinds.get(file)) for file in files]

    def open(self, file: StoredFile) -> list[StoredFile]:
        self._room = max(FREE_EXPANSION, GREATEST_EXPANSION * file.size)
        return self._open(file, (), ())

    def _open(self, file: StoredFile, wrappers: tuple[Wrapper, ...], opened: tuple[str, ...]) -> list[StoredFile]:
        """There may be one layer of encryption and one archive, in either order."""
        if wrappers:
            self._unpacked.wrappers[file.url] = wrappers
        kind, wrapper = self._kind(file), Wrapper(file)
        try:
            if kind == "pgp" and "pgp" not in opened:
                return self._open(self._decrypt(file), (*wrappers, wrapper), (*opened, "pgp"))
            may_open = "archive" not in opened and (self._names_members or not self._structure.is_opaque)
            if kind in ("zip", "tar") and may_open and (members := self._extract(wrapper, kind)):
                inside = (*wrappers, wrapper), (*opened, "archive")
                return [each for member in members for each in self._open(member, *inside)]
            if self._needs_encryption and "pgp" not in opened and file.size:
                from airflow_provider_healthcheck.formats.pgp import not_encrypted

                raise not_encrypted()
            if "archive" in opened and not self._structure.is_opaque:
                self._measure(file)
        except UnreadableError as error:
            if wrappers and self._room < 0:
                raise  # The limit is on the whole delivered file.
            self._unpacked.refusals[file.url] = error
        return [file]

    def _kind(self, file: StoredFile) -> str | None:
        with self._unpacked.open(file.url) as stream:
            head = stream.read(HEAD)
            if self._structure.decrypt_conn_id and is_encrypted(head):
                return "pgp"
            if head.startswith(ZIP_MAGICS):
                return "zip"
            if is_packed(head):
                stream.seek(0)
                # The pass itself reports a file that cannot be read.
                with suppress(UnreadableError), open_plain(Tap(stream)) as plain:
                    head = plain.head
        return "tar" if is_tar(head) else None

    @cached_property
    def _keyring(self) -> "Keyring":
        from airflow_provider_healthcheck.formats.pgp import open_keyring

        if not (self._find_key and self._structure.decrypt_conn_id):
            raise UnreadableError("It is encrypted, and no key can be reached from here.", code="PGP_KEY")
        return self._stack.enter_context(open_keyring(self._find_key(self._structure.decrypt_conn_id)))

    def _decrypt(self, file: StoredFile) -> StoredFile:
        with self._unpacked.open(file.url) as stream, closing(self._keyring.decrypt(stream)) as pieces:
            return self._unpacked.hold(file, _ENCRYPTED_SUFFIX.sub("", name_of(file.url)), map(self._counted, pieces))

    def _extract(self, wrapper: Wrapper, kind: str) -> list[StoredFile]:
        """Nothing, if it is to be read as one file."""
        from zipfile import ZipFile

        from airflow_provider_healthcheck.formats.archives import tar_members, zip_members

        with self._unpacked.open(wrapper.file.url) as stream:
            tap = Tap(stream)
            if kind == "tar":
                with open_plain(tap) as plain:
                    return self._take(wrapper, self._within_limits(tar_members(plain)))
            with tap.decoding("zip archive or workbook"):
                archive = ZipFile(cast(IO[bytes], tap))
            if is_workbook(archive):
                return []
            if not (self._every_zip or self._structure.decrypt_conn_id) and _is_one_plain_file(tap):
                return []
            # Its directory shows that a zip is past a limit before anything is inflated.
            return self._take(wrapper, list(self._within_limits(zip_members(archive, tap))))

    def _within_limits(self, members: Iterable["Member"]) -> Iterator["Member"]:
        for count, member in enumerate(members, len(self._unpacked.files) + 1):
            if count > MOST_FILES:
                raise UnreadableError(f"It takes the delivery past the limit of {MOST_FILES:,} files. Ask for fewer.")
            self._spend(member.size)
            yield member

    def _take(self, wrapper: Wrapper, members: Iterable["Member"]) -> list[StoredFile]:
        taken = dict[str, StoredFile]()
        for member in members:
            if LITTER.search(path := member.path):
                continue
            if self._manifest and self._manifest.matches(path):
                self._unpacked.manifests.append(self._unpacked.hold(wrapper.file, path, member.pieces()))
                wrapper.left_out.append(path)  # It may list itself.
            elif not self._pattern.matches(path) or self._pattern.why_ignored(path):
                if self._pattern.awaits_rename(path):
                    raise UnreadableError(
                        "The archive holds a file that was still being written, with a suffix such as .part or .tmp. "
                        "Ask the sender to send it again. If that file is not data, set member."
                    )
                wrapper.left_out.append(path)
            elif path in taken:
                raise UnreadableError("The archive holds two files with one name. Ask the sender which is right.")
            else:
                taken[path] = self._unpacked.hold(wrapper.file, path, member.pieces())
        if not taken and self._structure.member:
            raise UnreadableError(
                f"None of the archive's {len(wrapper.left_out):,} files matches member ({self._structure.member}). "
                "Ask the sender for it, or correct the pattern.",
                code="MISSING_MEMBER",
            )
        if not taken:
            raise UnreadableError("The archive holds no files. Ask the sender to send it again.", code="MISSING_MEMBER")
        return sorted(taken.values())

    def _measure(self, file: StoredFile) -> None:
        """A member that is itself compressed counts at its full size."""
        with self._unpacked.open(file.url) as stream:
            if is_packed(stream.read(HEAD)):
                stream.seek(0)
                with open_plain(Tap(stream)) as plain:
                    while piece := plain.read(1 << 20):
                        self._spend(len(piece))

    def _counted(self, piece: bytes) -> bytes:
        self._spend(len(piece))
        return piece

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise expands_too_far()


def _is_one_plain_file(tap: Tap) -> bool:
    """Whether a zip can be read where it lies. Its file's folders would be lost, and they may state columns."""
    tap.seek(0)
    with suppress(UnreadableError), open_plain(tap) as plain:
        return not is_packed(plain.head) and "=" not in folder_of(plain.inner_name or "")
    return False
