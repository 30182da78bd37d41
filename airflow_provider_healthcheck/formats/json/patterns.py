"""The patterns that prove JSON records: that they are good rows, or only that they are valid objects."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.formats.amounts import implies_decimals
from airflow_provider_healthcheck.formats.blocks import Proof, compile_proof, solid_start
from airflow_provider_healthcheck.formats.columns import Field, Guess
from airflow_provider_healthcheck.formats.json.framing import Framing
from airflow_provider_healthcheck.formats.json.records import SCALARS, KeyWatch, ObjectLayout
from airflow_provider_healthcheck.formats.types import NOTHING, TEXT, Boolean, Number, Spelling

_HEX = "[0-9a-fA-F]"
_CODE = rf"[0-9a-cefA-CEF]{_HEX}{{3}}|[dD][0-7]{_HEX}{{2}}|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}"
_NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"
_BRACKETS = r"{}\[\]"
_PUNCTUATION = f",{_BRACKETS}"
_LARGEST_NESTING = 512
"""A pattern doubles with each level that it covers. Records that would take it past this get the exact look."""
Nesting = frozenset[str]
"""The ways down into a value, such as ``[{`` for a list of objects."""


def _characters(banned: str = "") -> str:
    return rf'(?:[^"\\{banned}\x00-\x1f]|\\["\\/bfnrt]|\\u(?:{_CODE}))*'


def _nested(records: Iterable[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    return [record for record in records if not SCALARS.issuperset(map(type, record.values()))]


def _nesting(values: Iterable[object], known: Nesting = frozenset()) -> Nesting:
    ways = set(known)
    for way in sorted(set(_ways_down(values, "")) - known, key=lambda way: (len(way), way)):
        if sum(2 ** len(each) for each in (*ways, way)) <= _LARGEST_NESTING:
            ways.add(way)
    return frozenset(ways)


def _ways_down(values: Iterable[object], above: str) -> Iterator[str]:
    for value in values:
        if isinstance(value, dict | list) and 2 ** len(above) < _LARGEST_NESTING:
            yield (way := above + ("{" if isinstance(value, dict) else "["))
            yield from _ways_down(value.values() if isinstance(value, dict) else value, way)


def _containers(nesting: Nesting, space: str, banned: str = "", above: str = "") -> Iterator[str]:
    """If anything is banned, so is a colon at the start of a string, where it would look like that after a key."""
    string = rf'"(?:[^"\\:{banned}\x00-\x1f]{_characters(banned)})?"' if banned else f'"{_characters()}"'
    for opening, closing in ("{}", "[]"):
        if above + opening in nesting:
            value = "|".join(
                [string, _NUMBER, "true|false|null", *_containers(nesting, space, banned, above + opening)]
            )
            item = f"{f'{string}{space}:{space}' if opening == '{' else ''}(?:{value}){space}"
            yield rf"\{opening}{space}(?:{item}(?:,{space}{item})*)?\{closing}"


class ValidPattern:
    """Any object that is nested as those seen so far are."""

    def __init__(self, framing: Framing, records: Sequence[Mapping[str, Any]]) -> None:
        nested = _nested(records[:: len(records) // 50 + 1])
        self._framing, self._nesting = framing, _nesting([{}, *nested])
        self._compiled = lru_cache(maxsize=2)(self._compile)

    def learn(self, record: Mapping[str, Any]) -> None:
        self._nesting = _nesting([record], self._nesting)

    def proof(self) -> Proof:
        return self._compiled(self._nesting)

    def _compile(self, nesting: Nesting) -> Proof:
        return compile_proof(self._framing.around(next(_containers(nesting, self._framing.space)), any_number=True))


class GoodPattern:
    """An object with the usual keys in the usual order, whose values all fit."""

    def __init__(
        self, framing: Framing, records: Sequence[Mapping[str, Any]], layout: ObjectLayout, keys: KeyWatch, head: bytes
    ) -> None:
        self._framing = framing
        fields = {column_key(column.name): column for column in layout.judge.fields}
        kinds = {names: set(map(column_key, names)) for names in dict.fromkeys(map(tuple, records))}
        known = [names for names, own in kinds.items() if len(own & fields.keys()) == len(names)]
        known = [names for names in known if keys.proven.missing.isdisjoint(kinds[names])]
        self.members = [(name, fields[column_key(name)]) for name in max(known, key=len, default=())]
        nested = _nested(records)
        self._nesting = {name: _nesting(record.get(name) for record in nested) for name, _ in self.members}
        listed = [column for _, column in self.members]
        expected = [key for column in listed if (key := column_key(column.name)) in keys.expected]
        self.needed = keys.steady - keys.proven.missing or set(expected[:1])
        """The keys that every proven record has, besides the first member."""
        spelt = "".join(name + (column.spelling or TEXT).marks for name, column in self.members)
        braces_count = not (layout.judge.keeps_values or any(self._nesting.values()) or "{" in spelt)
        self.tally_mark = framing.record_end or "{" * braces_count
        """A character that a proven record has just once, so that records can be counted by it, if there is one."""
        if (
            (keys.expected and not expected)
            or not (layout.judge.can_be_proven and self.needed <= set(expected))
            or any(column.required and column not in listed for column in fields.values())
            or any(column.name not in layout.guesses for column in listed)
        ):
            self.members = []
        is_cut = layout.judge.keeps_values or not self.tally_mark
        self.leads = _leads([name for name, _ in self.members], head, framing.space) if is_cut else []
        """How each member of a regular record starts, from the brace or comma to the end of its key."""
        self._compiled = lru_cache(maxsize=8)(self._compile)

    def proof(self, guesses: Mapping[str, Guess], *, regular: bool = False) -> Proof | None:
        """``None`` if no record can be proven.

        :param regular: Only for records that have every one of ``leads``, and no bracket in a string. The strings
            of nested values have no comma either.
        """
        inferred = tuple(column.spelling or guesses[column.name].spelling for _, column in self.members)
        return self._compiled(inferred, regular) if (self.leads if regular else self.members) else None

    def _compile(self, spellings: tuple[Spelling | None, ...], regular: bool) -> Proof:
        members, space = "", self._framing.space
        values = [
            f"{space}:{space}(?:{self._value(name, column, spelling, regular)}){space}"
            for (name, column), spelling in zip(self.members, spellings, strict=True)
        ]
        if regular:
            members = "".join(re.escape(lead.decode()) + value for lead, value in zip(self.leads, values, strict=True))
            return compile_proof(self._framing.around(rf"{members}\}}"))
        for (name, column), value in zip(self.members, values, strict=True):
            spelt = {re.escape(json.dumps(name, ensure_ascii=escaped)) for escaped in (True, False)}
            member = f"(?:{'|'.join(spelt)}){value}"
            needed = column.required or column_key(name) in self.needed
            members += f"(?:,{space}{member}){'' if needed else '?'}" if members else member
        return compile_proof(self._framing.around(rf"\{{{space}{members}\}}"))

    def _value(self, name: str, column: Field, spelling: Spelling | None, regular: bool) -> str:
        forms, banned = [] if column.required else ["null", '""'], _BRACKETS * regular
        if spelling is TEXT:
            start = solid_start(rf'"\\{self.tally_mark}{banned}') if column.required else ""
            forms += [f'"{start}{_characters(self.tally_mark + banned)}"', _NUMBER, "true|false"]
            space = "" if regular and is_compact(self.leads) else self._framing.space
            forms += _containers(self._nesting[name], space, _PUNCTUATION * regular)
        elif spelling and min(spelling.marks, default=" ") >= " " and set(banned).isdisjoint(spelling.marks):
            forms.append(f'"(?:{spelling.pattern})"')
        if not column.required and spelling is not TEXT:
            forms += [f'"{word}"' for word in column.nulls if word.isalnum() and word.isascii()]
        if isinstance(spelling, Number) and spelling.point == "." and not implies_decimals(spelling):
            forms.append(Number(spelling.type, zeros=False).pattern)
        if isinstance(spelling, Boolean):
            forms.append("true|false")
        return "|".join(forms) or NOTHING


def is_compact(leads: Sequence[bytes]) -> bool:
    """Whether regular records have no space before a key. Then their nested values have none outside strings."""
    return len(leads) > 1 and all(lead[1:2] == b'"' for lead in leads)


def _leads(names: Sequence[str], head: bytes, space: str) -> list[bytes]:
    """As the top of the file has them, or else none."""
    leads, at = list[bytes](), 0
    for name in names:
        key = json.dumps(name, ensure_ascii=False).encode(errors="backslashreplace")
        at, mark = head.find(key, at), b"," if leads else b"{"
        lead = head[head.rfind(mark, 0, at) : at]
        if at < 0 or not re.fullmatch(re.escape(mark) + space.encode(), lead) or re.search(f"[{_PUNCTUATION}]", name):
            return []
        leads.append(lead + key)
    return leads
