"""XML: each record becomes a JSON object, since both may leave out a column or bring a new one at any point."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NoReturn
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser
from xml.parsers import expat

import msgspec

from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.formats.blocks import read_utf8
from airflow_provider_healthcheck.formats.columns import Reading
from airflow_provider_healthcheck.formats.json.not_rows import Refusals, has_failure, is_about_the_reply, read_envelope
from airflow_provider_healthcheck.formats.json.reader import open_json_document, open_json_lines
from airflow_provider_healthcheck.formats.rows import (
    DEEPEST_NESTING,
    LONGEST_RECORD,
    Contents,
    Paging,
    UnreadableError,
    record_too_long,
    too_deep,
)
from airflow_provider_healthcheck.formats.streams import Plain
from airflow_provider_healthcheck.formats.xml_envelope import Path, XmlEnvelope, local_name

_PIECE = 32 << 10
"""Small, so that elements are dropped before the garbage collector has looked at them twice."""
_BLOCK = 1 << 20
_ABOUT_THE_SCHEMA = "{http://www.w3.org/2001/XMLSchema-instance}"
_REPORTS_ERROR = re.compile(r"(?i)html|errors?(response|message)?|fault|exception")
_OWN_ENTITY = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos);)[A-Za-z_][\w.-]*;")
_NAME_THEM = "Set records to the name of the element that is a row."
_REFUSALS = Refusals(
    error="Its one record reports an error",
    envelope=f"What was taken for a record holds a list of records. {_NAME_THEM}",
    record="element",
)
_encode_lines = msgspec.json.Encoder().encode_lines


def open_xml(plain: Plain, reading: Reading) -> Contents:
    blocks = (records := _Records(reading)).as_json(plain)
    if (first := next(blocks, None)) is None:
        contents = open_json_document(iter([b"[]"]), reading)
    else:
        contents = open_json_lines(chain([first], blocks), reading, _REFUSALS)
    return replace(contents, format="xml", paging=lambda: records.paging)


class _Records:
    def __init__(self, reading: Reading) -> None:
        self._structure, self._listed = reading.structure, reading.listed
        self._name = (self._structure.records or "").rpartition(":")[2]
        self._found = self._dropped = 0
        self._passed_over: set[str] = set()
        self._may_hold_rows = False
        self._wrapper: Element | None = None
        """The latest element that is named like the records, but only holds them."""
        self._envelope, self._root = XmlEnvelope(), Element("")
        self.paging = Paging()
        """Known once all has been read."""

    def as_json(self, plain: Plain) -> Iterator[bytes]:
        block = bytearray()
        for records in self._read(plain):
            block += _encode_lines(records)
            if len(block) > _BLOCK:
                yield bytes(block)
                block.clear()
        if block:
            yield bytes(block)
        if not self._found and self._may_hold_rows:
            raise UnreadableError(f"It has other data, but no element <{self._name}>. {_NAME_THEM}")
        self.paging = read_envelope(self._envelope.members(self._root), self._structure)

    def _read(self, plain: Plain) -> Iterator[list[dict[str, Any]]]:
        pieces, encoding = iter(partial(plain.read, _BLOCK), b""), None
        if self._structure.encoding != Structure.model_fields["encoding"].default:
            pieces, encoding = read_utf8(plain, self._structure.encoding), "utf-8"
        # The document grows under an element of ours, from which finished records are taken as they come.
        top = (builder := TreeBuilder()).start("", {})
        parser, prolog, waiting = XMLParser(target=builder, encoding=encoding), _Prolog(encoding), 0
        for piece in _small(pieces):
            try:
                prolog.check(piece)
                parser.feed(piece)
            except (ParseError, expat.ExpatError, ValueError, LookupError) as error:
                raise _malformed(error) from None
            dropped = self._dropped
            yield self._take(top, is_whole=False)
            if (waiting := (self._dropped == dropped) * (waiting + len(piece))) > LONGEST_RECORD:
                raise record_too_long()
        try:
            parser.close()
        except ParseError as error:
            raise _malformed(error) from None
        yield self._take(top, is_whole=True)

    def _take(self, top: Element, is_whole: bool) -> list[dict[str, Any]]:
        found = list[Element]()
        for root in top:
            if _REPORTS_ERROR.fullmatch(name := local_name(root.tag)) and not self._is_wanted(name):
                raise _error_page()
            if self._structure.records and self._is_record(root, found, is_whole):
                found += [root] * is_whole
                continue
            self._root = root
            if self._structure.records:
                self._gather(root, found, is_whole, 1, ())
            else:
                self._gather_children(root, found, is_whole)
            if is_whole and not (self._found or found) and ((root.text or "").strip() or _states_failure(root)):
                raise _error_page()
        self._found += len(found)
        return [_columns(record, 1) for record in found]

    def _is_wanted(self, name: str) -> bool:
        return bool(self._name) and name.lower().startswith(self._name.lower()) and bool(self._structure.records)

    def _finished(self, parent: Element, is_whole: bool) -> list[Element]:
        """Its last child may still be growing."""
        end = len(parent) if is_whole else max(len(parent) - 1, 0)
        children = parent[:end]
        del parent[:end]
        self._dropped += end
        return children

    def _gather(self, parent: Element, found: list[Element], is_whole: bool, depth: int, path: Path | None) -> None:
        """There is a ``path`` while the parent is part of the envelope."""
        if depth > DEEPEST_NESTING:
            raise too_deep()
        before = len(found)
        for child in self._finished(parent, is_whole):
            name = local_name(child.tag)
            if name == self._name and (parent is self._wrapper or self._is_record(child, found, True)):
                found.append(child)
                continue
            if parent is self._wrapper:
                raise UnreadableError(f"An element <{self._name}> holds others of its name, and more. {_NAME_THEM}")
            if not (self._found or found or self._may_hold_rows or child is self._wrapper):
                self._note_passed_over(name, child)
            if path is not None:
                self._envelope.note(path, child)
            self._gather(child, found, True, depth + 1, self._path_to(child, path))
        if len(parent) and parent is not self._wrapper and not self._is_record(parent[0], found, False):
            self._gather(parent[0], found, False, depth + 1, self._path_to(parent[0], path))
        if path and len(found) > before:
            self._envelope.note_holder(path)

    def _path_to(self, element: Element, parent: Path | None) -> Path | None:
        if parent is None:
            return None
        name = local_name(element.tag)
        return (*parent, name) if self._is_wanted(name) or is_about_the_reply(name) else None

    def _is_record(self, element: Element, found: list[Element], is_whole: bool) -> bool:
        """Some services put all their ``<row>`` elements inside another ``<row>``. The first of that name shows it."""
        if local_name(element.tag) != self._name or element is self._wrapper:
            return False
        if self._wrapper is None and (self._found or found):
            return True
        children = element[:] if is_whole else element[:-1]
        are_records = all(child.tag == element.tag and (len(child) or child.keys()) for child in children)
        if children and are_records and not (element.keys() or (element.text or "").strip()):
            self._wrapper = element
        return element is not self._wrapper

    def _note_passed_over(self, name: str, element: Element) -> None:
        """A file with no records is empty only if nothing else in it looks like them, or like an error."""
        names = map(column_key, (name, *map(local_name, element.keys())))
        is_expected = any(key in self._listed for key in names)
        is_error = bool(_REPORTS_ERROR.fullmatch(name)) or _states_failure(element)
        self._may_hold_rows = is_expected or is_error or name in self._passed_over
        self._passed_over.add(name)

    def _gather_children(self, root: Element, found: list[Element], is_whole: bool) -> None:
        """With no name given, there is one reading only if all of the root's children are alike."""
        for child in self._finished(root, is_whole):
            name = local_name(child.tag)
            self._name = self._name or name
            if _REPORTS_ERROR.fullmatch(name):
                raise _error_page()
            if name != self._name or not (len(child) or child.keys()):
                raise UnreadableError(f"The children of its root are not records of one kind. {_NAME_THEM}")
            if not (self._found or found) and _holds_only_records(child):
                raise UnreadableError(f"The children of its root may be rows, or may hold the rows. {_NAME_THEM}")
            found.append(child)
        if is_whole and len(found) == 1 and not self._found and any(len(inner) or inner.keys() for inner in found[0]):
            raise UnreadableError(f"Its root has one child, which may be a row or may hold the rows. {_NAME_THEM}")


def _holds_only_records(element: Element) -> bool:
    """Whether it has no value of its own, and its children are of one kind."""
    is_bare = not (element.keys() or any((child.text or "").strip() for child in element))
    return is_bare and len({child.tag for child in element}) == 1 and all(len(each) or each.keys() for each in element)


def _states_failure(element: Element) -> bool:
    """As in ``<status>failed</status>`` and ``<reply success="false">``."""
    return has_failure(
        {local_name(name): text.strip() for name, text in [(element.tag, element.text or ""), *element.items()]}
    )


def _small(pieces: Iterator[bytes]) -> Iterator[bytes]:
    return (piece[start : start + _PIECE] for piece in pieces for start in range(0, len(piece), _PIECE))


def _columns(element: Element, depth: int) -> dict[str, Any]:
    if depth > DEEPEST_NESTING:
        raise too_deep()
    columns: dict[str, Any] = {}
    for name, text in element.items():
        if not name.startswith(_ABOUT_THE_SCHEMA):
            _add(columns, local_name(name), text or None)
    own_text = element.text or ""
    for child in element:
        if (tail := child.tail) and not tail.isspace():
            own_text += tail
        name = local_name(child.tag)
        if len(child):
            _add(columns, name, _columns(child, depth + 1))
            continue
        value = (child.text and child.text.strip()) or None
        if name in columns:
            _add(columns, name, value)
        else:
            columns[name] = value
        for key, text in child.items():
            if not key.startswith(_ABOUT_THE_SCHEMA):
                _add(columns, f"{name}_{local_name(key)}", text or None)
    if own_text := own_text.strip():
        _add(columns, local_name(element.tag), own_text)
    return columns


def _add(columns: dict[str, Any], name: str, value: Any) -> None:
    """A name that repeats holds a list."""
    if name not in columns:
        columns[name] = value
    elif isinstance(columns[name], list):
        columns[name].append(value)
    else:
        columns[name] = [columns[name], value]


class _RootReachedError(Exception):
    pass


class _Prolog:
    """Sees each piece before the parser does, and refuses any declaration that would make it expand something."""

    def __init__(self, encoding: str | None) -> None:
        self._parser = expat.ParserCreate(encoding)
        self._parser.EntityDeclHandler = self._refuse
        self._parser.AttlistDeclHandler = lambda *parts: None if parts[3] is None else self._refuse()
        self._parser.StartDoctypeDeclHandler = self._note_doctype
        self._parser.StartElementHandler = self._stop
        self._is_over = self._has_doctype = False
        self._tail = b""

    def check(self, piece: bytes) -> None:
        if not self._is_over:
            with suppress(_RootReachedError):
                self._parser.Parse(piece)
        if self._has_doctype:
            # In an attribute, the parser would silently drop an entity that an unread DTD may define.
            if _OWN_ENTITY.search(self._tail + piece):
                self._refuse()
            self._tail = piece[-100:]

    def _note_doctype(self, name: str, *_: object) -> None:
        if name.lower() == "html":
            raise _error_page()
        self._has_doctype = True

    def _stop(self, *_: object) -> NoReturn:
        self._is_over = True
        raise _RootReachedError

    def _refuse(self, *_: object) -> NoReturn:
        raise UnreadableError(
            "It has entities or default values of its own, which are never resolved. Ask for plain XML."
        )


def _error_page() -> UnreadableError:
    return UnreadableError("It is a web page or a report of an error, not data. Check the link and its credentials.")


def _malformed(error: Exception) -> UnreadableError:
    if not isinstance(error, ParseError | expat.ExpatError):
        return UnreadableError("The encoding that it declares cannot be read. Set encoding to the one that it has.")
    line = error.position[0] if isinstance(error, ParseError) else error.lineno
    return UnreadableError(
        f"The XML is cut short or not well formed ({expat.ErrorString(error.code)}). Ask the sender to send it again, "
        "or set encoding if it does not declare its own.",
        line=line,
    )
