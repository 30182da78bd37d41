"""Guessing what a delivered file is, and the keys that would read it. Only reading it proves a guess."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from typing import Any

from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.feeds.proposal.lines import (
    FirstLine,
    LayoutGuess,
    TextOutline,
    cut_records,
    guess_lines,
)
from airflow_provider_healthcheck.formats.blocks import read_utf8
from airflow_provider_healthcheck.formats.drift import is_never_a_name
from airflow_provider_healthcheck.formats.opening import FORMATS, named_format
from airflow_provider_healthcheck.formats.rows import UnreadableError
from airflow_provider_healthcheck.formats.streams import Plain, Tap, open_plain
from airflow_provider_healthcheck.formats.unpacking import Unpacked
from airflow_provider_healthcheck.stores.base import Store, StoredFile
from airflow_provider_healthcheck.stores.patterns import Pattern, escape, name_of
from airflow_provider_healthcheck.text import quote_name

_START = 1 << 20
_TOP_LINES = 300
_LARGEST_JSON = 20 << 20
_OTHERS_NAMED = 5
_DOCUMENT = re.compile(rb"%PDF-|\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF|(?s:.{128})DICM")
_TAG = re.compile(r"<(/?)(?:[\w.-]++:)?([\w.-]++)([^<>]*+)>")
Sample = tuple[Store, StoredFile]


def guess_manifest(unpacked: Unpacked) -> LayoutGuess | None:
    """If an archive holds a file that is named like one."""
    named = [
        file for file in unpacked.files if file.url in unpacked.wrappers and "manifest" in name_of(file.url).lower()
    ]
    return LayoutGuess({"manifest_member": _kind_of(named[0])}) if 0 < len(named) < len(unpacked.files) else None


def _kind_of(file: StoredFile) -> str:
    return re.sub(r"\d[\d_-]*(?<=\d)", "*", escape(name_of(file.url)))


def guess_member(unpacked: Unpacked) -> LayoutGuess | None:
    """If an archive holds several kinds of file, the kind that has the most bytes."""
    sizes = Counter[str]()
    for file in unpacked.files:
        if file.url in unpacked.wrappers:
            sizes[_kind_of(file)] += file.size
    if len(sizes) < 2:
        return None
    kinds = sorted(sizes, key=lambda kind: (not named_format(kind, Structure()), -sizes[kind]))
    others = [kind for kind in kinds[1:] if not Pattern(kinds[0]).matches(kind)]
    named = ", ".join(map(quote_name, others[:_OTHERS_NAMED])) + " and more" * (len(others) > _OTHERS_NAMED)
    doubt = f"The archive also holds {named}. Each kind of file needs a feed of its own, with another member."
    return LayoutGuess({"member": kinds[0]}, (doubt,)) if others else None


def guess_layouts(
    sample: Sample, latest: Sequence[tuple[Sample, date | None]], given: Structure
) -> Iterator[LayoutGuess]:
    """The likeliest first. ``latest`` has a file of each delivery that has a slot, with the slot's day."""
    with suppress(UnreadableError):
        yield from _guess(sample, latest, given)
    yield LayoutGuess()


@contextmanager
def _opened(sample: Sample) -> Iterator[Plain]:
    with sample[0].open(sample[1].url) as stream, open_plain(Tap(stream)) as plain:
        yield plain


def _guess(sample: Sample, latest: Sequence[tuple[Sample, date | None]], given: Structure) -> Iterator[LayoutGuess]:
    with _opened(sample) as plain:
        start, named = plain.read(_START), named_format(plain.inner_name or sample[1].url, given)
    if claimed := next((name for name, known in FORMATS.items() if known.claims(start, name == named)), None):
        yield LayoutGuess({"format": claimed})
        if claimed != "xml":
            return
    if _DOCUMENT.match(start):
        # Under the name of a format, it is a delivery that went wrong.
        if not named:
            yield LayoutGuess(
                {"format": "opaque"}, ("The files are not data, so only their arrival and number are checked.",)
            )
        return
    base = _encoding(start) if given.encoding == Structure().encoding else LayoutGuess()
    encoding = base.keys.get("encoding", given.encoding)
    text = start.decode(encoding, "replace").lstrip("\ufeff \t\r\n")
    if re.match(r"ISA\W", text):
        yield base | LayoutGuess({"format": "x12"})
    elif records := _xml_records(text) if re.match(r"<[^<>]*>(?![,;\t|])", text) else None:
        yield base | LayoutGuess({"format": "xml", "records": records}, (_is_a_row(records),))
    elif text.startswith(("{", "[")):
        # With no key, an envelope may pass as a single row.
        if text[0] == "{" and named != "jsonl" and (records := _json_records(sample, encoding)):
            yield base | LayoutGuess({"records": records}, (_is_a_row(records),))
        yield base
    elif text and not text.startswith(("<!", "<?", "<html")):
        lines = _read_lines(sample, encoding)
        firsts = [FirstLine(_first_line(own, encoding), day) for own, day in latest]
        yield from (base | guess for guess in guess_lines(lines, firsts, given))


def _is_a_row(records: str) -> str:
    return f"The rows were taken to be those at {quote_name(records)}. If they are elsewhere, change records."


def _encoding(start: bytes) -> LayoutGuess:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return LayoutGuess({"encoding": "utf-32" if start.startswith(codecs.BOM_UTF32_LE) else "utf-16"})
    with suppress(UnicodeError):
        codecs.getincrementaldecoder("utf-8")().decode(start)
        return LayoutGuess()
    head = start[:4096]
    is_ebcdic = len(re.findall(r"[\w .,\n\x85-]", head.decode("cp037"), re.ASCII)) > 0.9 * len(head)
    if not is_ebcdic and (b"\0" in head or sum(byte > 127 for byte in head) > len(head) / 5):
        return LayoutGuess()
    encoding = "cp037" if is_ebcdic else "cp1252"
    return LayoutGuess({"encoding": encoding}, (f"The text is not UTF-8, and {encoding} is a guess. Ask the sender.",))


def _text(sample: Sample, encoding: str) -> Iterator[str]:
    with _opened(sample) as plain:
        for text in codecs.iterdecode(read_utf8(plain, encoding), "utf-8", "replace"):
            yield text.replace("\x85", "\n") if encoding == "cp037" else text


def _read_lines(sample: Sample, encoding: str) -> TextOutline:
    start, end, rest, count, size = "", "", "", 0, 0
    for text in _text(sample, encoding):
        start, end, size = start + text[: max(0, _START - len(start))], (end + text)[-_START:], size + len(text)
        *whole, rest = (rest[-1:] + text).replace("\r", "\n").split("\n")
        count += sum(map(bool, whole))
    top, last = ([line for line in re.split(r"[\r\n\x1a]+", part) if line.strip()] or [" "] for part in (start, end))
    count += bool(rest.strip("\x1a"))
    if len(top) == 1 and len(records := cut_records(start, size)) > 1:
        return TextOutline(records[:_TOP_LINES], end[-len(records[0]) :], size // len(records[0]))
    return TextOutline(top[:_TOP_LINES], last[-1], min(count, len(top)) if size <= _START else count)


def _first_line(sample: Sample, encoding: str) -> str:
    with suppress(UnreadableError), _opened(sample) as plain:
        return re.split(r"[\r\n]", plain.read(4096).decode(encoding, "replace").lstrip("\ufeff\r\n"))[0]
    return ""


def _xml_records(text: str) -> str | None:
    """The outermost element that repeats and has fields, or else the last with fields under the root."""
    path: list[str] = []
    counts, with_fields = Counter[tuple[str, ...]](), dict[tuple[str, ...], None]()
    for closes, name, rest in _TAG.findall(text):
        if closes:
            del path[-1:]
            continue
        if len(path) > 50 or (not path and name.lower() == "html"):
            return None
        counts[own := (*path, name)] += 1
        with_fields |= dict.fromkeys([own[:-1], *([own] if "=" in rest else [])])
        path += [] if rest.endswith("/") else [name]
    inner = [own for own in with_fields if len(own) > 1]
    repeated = [own for own in inner if counts[own] > 1]
    best = min(repeated, key=lambda own: (len(own), -counts[own]), default=None)
    best = best or next((own for own in reversed(inner) if len(own) == 2), None)
    return best[-1] if best else None


def _json_records(sample: Sample, encoding: str) -> str | None:
    """The path to the longest list of records."""

    def lists(value: Any, path: tuple[str, ...]) -> Iterator[tuple[int, str]]:
        if isinstance(value, dict):
            for key in (key for key in value if "." not in key and not is_never_a_name(key)):
                yield from lists(value[key], (*path, key))
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield len(value), ".".join(path)

    with suppress(ValueError, RecursionError), _opened(sample) as plain:
        return max(lists(json.loads(plain.read(_LARGEST_JSON).decode(encoding)), ()))[1]
    return None
