"""The formats, and opening a file with the reader for what it really is."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pkgutil import resolve_name
from typing import NamedTuple

from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.formats.blocks import read_utf8, read_utf8_again, without_holes, wrong_encoding
from airflow_provider_healthcheck.formats.columns import Reading
from airflow_provider_healthcheck.formats.rows import Contents, Judge, UnreadableError, empty_file
from airflow_provider_healthcheck.formats.streams import UNOPENED_ARCHIVE, ZIP_MAGIC, Plain, Tap, open_plain
from airflow_provider_healthcheck.formats.wrappers import is_ebcdic, is_encrypted, is_tar
from airflow_provider_healthcheck.stores.base import Store, StoredFile

_PARQUET_MAGIC = b"PAR1"
_LARGEST_EMPTY = 256
"""Compressed, nothing still takes some bytes."""
_SUFFIX = re.compile(r"\.(\w+?)(?:\.(?:gz|gzip|zst|zstd|zip|bz2|xz))?$")
_UNUSABLE = {
    # Text can start with these letters too, as PARENT_ID does.
    rb"(?s)PARE(?:[\x15\x1c]|..\0)": "an encrypted Parquet file. Have it sent without Parquet's own encryption",
    b"\xd0\xcf\x11\xe0": "an old (.xls) or password-protected workbook. Have it saved as xlsx without a password",
    b"%PDF-": "a PDF. Ask the sender for the data itself, or set format to opaque",
    b"-----BEGIN PGP": "an OpenPGP key or signed text. Ask the sender for the data itself",
    b"\x1f\x8b": "compressed twice. Have it compressed once",
}
# A header such as <TICKER>,<DATE> is not markup.
_MARKUP = re.compile(rb"\s*<(?:[!?]|[a-zA-Z][^<>,;\t|]*(?:>(?![,;\t|])|\s[^<>]*=))")
_X12 = re.compile(rb"(?:\xef\xbb\xbf)?\s*ISA([^\w\r\n ])\d\d\1")
_JSON = re.compile(rb'\s*(?:\{\s*["}]|\[\s*[\[{\]])')
_ONE_RECORD_A_LINE = re.compile(rb"\s*(?:[^\r\n]*[\r\n]+){0,3}?\{[^\r\n]*\}[ \t]*[\r\n]")


class Format(NamedTuple):
    title: str
    suffixes: tuple[str, ...]
    claims: Callable[[bytes, bool], bool] = lambda head, is_named: False
    """Whether a file is in this format, given its first bytes and whether its name or declaration says so."""
    opener: str = ""
    """The module in this folder and its function, which turns a ``Plain`` and a ``Reading`` into ``Contents``."""
    has_footer: bool = False


FORMATS = {
    "parquet": Format(
        "Parquet",
        ("parquet", "pq", "parq"),
        lambda head, is_named: head.startswith(_PARQUET_MAGIC if is_named else _PARQUET_MAGIC + b"\x15"),
        "parquet:open_parquet",
    ),
    "xlsx": Format(
        "an xlsx workbook",
        ("xlsx", "xlsm"),
        lambda head, is_named: head.startswith(ZIP_MAGIC),
        "xlsx:open_workbook",
        has_footer=True,
    ),
    "avro": Format("Avro", ("avro",), lambda head, is_named: head.startswith(b"Obj\x01"), "avro:open_avro"),
    "orc": Format(
        "ORC", ("orc",), lambda head, is_named: head[:3] == b"ORC" and (is_named or b"\0" in head[:200]), "orc:open_orc"
    ),
    "x12": Format(
        "X12", ("x12",), lambda head, is_named: bool((is_named and head) or _X12.match(head)), "x12:open_x12"
    ),
    # An error page is XML too, so only a name or a declaration can say that this is data.
    "xml": Format("XML", ("xml",), lambda head, is_named: is_named and bool(head), "xml:open_xml"),
    # A file that no format claims is text, and is told apart once it is decoded.
    "csv": Format("delimited text", ("csv", "tsv", "psv"), has_footer=True),
    "fixed": Format("text of fixed width", (), has_footer=True),
    "json": Format("JSON", ("json",)),
    "jsonl": Format("JSON", ("jsonl", "ndjson")),
}
_BY_SUFFIX = {suffix: name for name, known in FORMATS.items() for suffix in known.suffixes}


def named_format(name: str, structure: Structure) -> str | None:
    """The declared format, or else the one that the name gives."""
    suffix = _SUFFIX.search(name.lower())
    return structure.format or _BY_SUFFIX.get(suffix[1] if suffix else "")


def is_plain_parquet(store: Store, file: StoredFile) -> bool:
    """Whether another engine could read the file where it lies."""
    with store.open(file.url) as stream:
        return stream.read(len(_PARQUET_MAGIC)) == _PARQUET_MAGIC


def empty_parts(store: Store, files: Sequence[StoredFile], structure: Structure) -> set[str]:
    """The URLs of the files with nothing in them that ``allow_empty`` lets pass, since others have something."""

    def is_empty(file: StoredFile) -> bool:
        with suppress(UnreadableError), store.open(file.url) as stream, open_plain(Tap(stream)) as plain:
            return not plain.read(_LARGEST_EMPTY).removeprefix(BOM_UTF8).strip() and not plain.read(1)
        return False

    # A file that should have a trailer or a header record is never rightly empty.
    if not structure.allow_empty or structure.trailer or structure.header_record or len(files) < 2:
        return set()
    empty = {file.url for file in files if file.size < _LARGEST_EMPTY and is_empty(file)}
    return empty if len(empty) < len(files) else set()


@contextmanager
def open_contents(tap: Tap, url: str, reading: Reading) -> Iterator[Contents]:
    if reading.structure.is_opaque:
        yield Contents("opaque", Judge([], rescue=False), iter(()), lambda raw: ())
        return
    with open_plain(tap) as plain:
        if is_encrypted(plain.head) and not is_ebcdic(reading.structure.encoding):
            problem = "It is encrypted with PGP. Set decrypt_conn_id to the connection that holds the private key."
            raise UnreadableError(problem, code="PGP_KEY")
        named = named_format(plain.inner_name or url, reading.structure)
        for name, known in FORMATS.items():
            if known.claims(plain.head, name == named):
                _check_expected(name, named, reading.structure)
                yield resolve_name(f"{__package__}.{known.opener}")(plain, reading)
                return
        if is_tar(plain.head):
            raise UnreadableError(f"It is a tar archive. {UNOPENED_ARCHIVE}.")
        for magic, problem in _UNUSABLE.items():
            if re.match(magic, plain.head):
                raise UnreadableError(f"It is {problem}.")
        yield _open_text(plain, named, reading)


def _open_text(plain: Plain, named: str | None, reading: Reading) -> Contents:
    pieces = read_utf8(plain, reading.structure.encoding)
    head = next(pieces)
    while not head.strip() and len(head) < 1 << 22 and (more := next(pieces, None)) is not None:
        head += more
    _check_is_text(head, named)
    pieces = without_holes(head, pieces)
    if named == "fixed" and not _JSON.match(head):
        from airflow_provider_healthcheck.formats.fixed import open_fixed

        return open_fixed(pieces, reading, partial(read_utf8_again, plain.tap, reading.structure.encoding))
    if _JSON.match(head) or (named in ("json", "jsonl") and head.lstrip()[:1] in b"[{"):
        _check_expected("json", named, reading.structure)
    elif named not in ("json", "jsonl") or not _ONE_RECORD_A_LINE.match(head):
        from airflow_provider_healthcheck.formats.delimited.reader import open_delimited

        _check_expected("csv", named, reading.structure)
        return open_delimited(pieces, reading, partial(read_utf8_again, plain.tap, reading.structure.encoding))
    from airflow_provider_healthcheck.formats.json.envelopes import open_envelope
    from airflow_provider_healthcheck.formats.json.reader import open_json_document, open_json_lines

    envelope, pieces = open_envelope(pieces, reading)
    if not envelope and _has_a_record_a_line(head, named):
        return open_json_lines(pieces, reading)
    return open_json_document(pieces, reading, envelope)


def _has_a_record_a_line(head: bytes, named: str | None) -> bool:
    """Then a broken line is one bad row. In any other JSON, nothing after a fault can be trusted."""
    text = head.strip()
    if text.startswith(b"[") and (named != "jsonl" or not text.splitlines()[0].endswith(b"]")):
        return False
    return bool(_ONE_RECORD_A_LINE.match(head)) and (named != "json" or len(text.splitlines()) > 1)


def _check_is_text(head: bytes, named: str | None) -> None:
    if not head.strip():
        raise empty_file()
    if _MARKUP.match(head):
        raise UnreadableError(
            "It holds HTML or XML instead of data, most likely an error page saved by a failed download. "
            "Check the link and its credentials. If it is data, set format to xml."
        )
    if b"\0" in head.lstrip()[:200].splitlines()[0]:
        if b"\0\0" not in head[:8]:
            raise wrong_encoding()
        raise UnreadableError(f"It is binary data, not {FORMATS[named or 'csv'].title}. Ask the sender what it is.")


def _check_expected(found: str, named: str | None, structure: Structure) -> None:
    if named and FORMATS[named].title != FORMATS[found].title:
        looks = "It is not" if found == "csv" else f"It holds {FORMATS[found].title}, not"
        raise UnreadableError(
            f"{looks} {FORMATS[named].title}. Ask the sender to send it again, or set format to what it is."
        )
    if not FORMATS[found].has_footer and (structure.trailer or structure.skip_footer):
        raise UnreadableError(
            f"It is {FORMATS[found].title}, which has no footer lines. Remove trailer and skip_footer."
        )
    if not FORMATS[found].has_footer and structure.lines_above:
        raise UnreadableError(
            f"It is {FORMATS[found].title}, which has no lines above its rows. Remove header_record and skip_header."
        )
