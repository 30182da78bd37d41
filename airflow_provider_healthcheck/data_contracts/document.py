"""A contract's text, read so that each key is either taken or named."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from enum import StrEnum
from typing import Any, NamedTuple

from airflow_provider_healthcheck.feeds.declarations.yaml_files import (
    LARGEST_FILE,
    DeclarationFileError,
    KeyPath,
    YamlDocument,
    read_document,
    read_scalar,
)
from airflow_provider_healthcheck.text import quote_name, show_invisible

OWN = "healthcheck"
"""The custom property, and the engine of custom rules, that hold what the standard has no key for."""
_MOST_TEXT = 4 * LARGEST_FILE
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^{}]*))?\}")
_NAMES = ("name", "physicalName", "id")
_NUMBER = re.compile(r"[+-]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40})(?:[eE][+-]?\d{1,2})?")
# These promise nothing about the rows. Any other key that is not understood may be a rule.
_DESCRIPTIVE = re.compile(
    "id|name|version|description|tags|authoritativeDefinitions|customProperties|businessName|physicalType|deprecated"
    "|synonyms|context|dataGranularityDescription|classification|encryptedName|examples|criticalDataElement|label"
    "|transform(SourceObjects|Logic|Description)|partitioned|partitionKeyPosition|primaryKeyPosition|semanticType"
    "|dimension|method|businessImpact|schedule|scheduler|tenant|dataProduct|price|roles|contractCreatedTs|team|support"
    "|status|domain|slaDefaultElement"
)


class Remark(StrEnum):
    RULE = "Rule not carried over"
    LEFT = "Not carried over"
    ASSUMED = "Assumed"
    REVIEW = "Review"


class ContractNote(NamedTuple):
    remark: Remark
    about: str
    text: str

    def __str__(self) -> str:
        return show_invisible(f"{self.remark}: {self.about}: {self.text}")


class NotCarriedError(ValueError):
    """Its message says why a feed cannot hold something."""


class ContractPart:
    """One mapping of a contract. It remembers which of its keys have been taken."""

    def __init__(
        self, values: dict[str, Any], path: KeyPath, document: YamlDocument, notes: list[ContractNote]
    ) -> None:
        self.values, self.path, self.notes, self._document = values, path, notes, document
        self._taken: set[str] = set()
        self._parts: dict[str, list[ContractPart]] = {}

    @classmethod
    def of(cls, values: dict[str, Any], notes: list[ContractNote] | None = None) -> "ContractPart":
        """For values that have no lines."""
        return cls(values, (), YamlDocument("The contract", values, {}), [] if notes is None else notes)

    def get(self, key: str) -> Any:
        self._taken.add(key)
        return self.values.get(key)

    def text(self, key: str) -> str:
        if isinstance(value := self.get(key), dict | list):
            raise self.wrong(key, "Give text.")
        return "" if value is None else str(value)

    def with_defaults(self, key: str) -> str:
        """The text, with each variable's default in its place. The environment is never read."""
        text = _VARIABLE.sub(lambda found: found[0] if found[2] is None else found[2], self.text(key))
        refuse_variables(text)
        if text != self.text(key):
            self.note(Remark.ASSUMED, f"It has a variable, whose default makes it {quote_name(text)}.", key)
        return text

    def flag(self, key: str) -> bool:
        if (text := self.text(key).lower()) not in ("", "true", "false", "yes", "no"):
            raise self.wrong(key, "Give true or false.")
        return text in ("true", "yes")

    def number(self, key: str) -> Decimal | None:
        if (number := as_number(text := self.text(key))) is None and text:
            raise self.wrong(key, "Give a number.")
        return number

    def scalars(self, key: str) -> list[Any]:
        given = self.get(key)
        values = given if isinstance(given, list) else [] if given is None else [given]
        if any(isinstance(value, dict | list) for value in values):
            raise self.wrong(key, "Give a list of plain values.")
        return values

    def part(self, key: str) -> "ContractPart":
        if key not in self._parts:
            self._parts[key] = [self._inner(self.get(key) or {}, key)]
        return self._parts[key][0]

    def parts(self, key: str) -> list["ContractPart"]:
        if key not in self._parts:
            if not isinstance(items := self.get(key) or [], list):
                raise self.wrong(key, "Give a list.")
            self._parts[key] = [self._inner(item, key, index) for index, item in enumerate(items)]
        return self._parts[key]

    def _inner(self, values: Any, *keys: str | int) -> "ContractPart":
        if not isinstance(values, dict):
            raise self.wrong(keys, "Give keys with their values.")
        return ContractPart(values, (*self.path, *keys), self._document, self.notes)

    def own(self) -> dict[str, Any]:
        """The keys of a declaration that an export left here."""
        values: dict[str, Any] = {}
        for custom in self.parts("customProperties"):
            if custom.values.get("property") == OWN:
                values |= custom.part("value").close().values
            else:
                self._taken.discard("customProperties")
            custom.close()
        return values

    def close(self) -> "ContractPart":
        """Nothing more of it needs naming."""
        self._taken, self._parts = set(self.values), {}
        return self

    def note(self, remark: Remark, text: str, *keys: str) -> None:
        path = (*self.path, *keys)
        line = f" (line {self._document.place(path).line})" if self._document.places else ""
        self.notes.append(ContractNote(remark, ".".join(map(str, path)) + line, text))

    def wrong(self, key: str | KeyPath, message: str) -> DeclarationFileError:
        path = (*self.path, *((key,) if isinstance(key, str) else key))
        return DeclarationFileError(show_invisible(self._document.place(path).problem(path, message)))

    def name_the_rest(self) -> None:
        descriptive = set()
        for part, key in self._untaken():
            if _DESCRIPTIVE.fullmatch(key):
                descriptive.add(key)
            elif part.path[:1] == ("servers",):
                part.note(Remark.LEFT, "A feed has no key for it. Its connection may need it.", key)
            elif part.path[:1] == ("slaProperties",):
                part.note(Remark.LEFT, "A feed has no key for it.", key)
            else:
                part.note(Remark.RULE, "A feed has no such rule here.", key)
        if descriptive:
            self.notes.append(
                ContractNote(Remark.LEFT, ", ".join(sorted(descriptive)), "These only describe the data.")
            )

    def _untaken(self) -> Iterator[tuple["ContractPart", str]]:
        for key, value in self.values.items():
            if key not in self._taken and value not in (None, [], {}):
                yield self, key
            for part in self._parts.get(key, ()):
                yield from part._untaken()


def find_part(parts: Sequence[ContractPart], name: str) -> ContractPart | None:
    """By any of its names. Letter case counts only between two that differ in nothing else."""
    for spell in (str, str.casefold):
        for part in parts:
            if spell(name) in (spell(str(part.values[key])) for key in _NAMES if key in part.values):
                return part
    return None


def refuse_variables(given: Any) -> None:
    """Taken as plain text, a variable would make a rule that nobody meant."""
    if found := _VARIABLE.search(str(given)):
        raise NotCarriedError(f"The variable {quote_name(found[1])} is not filled in. Write its value in its place.")


def as_number(given: Any) -> Decimal | None:
    return Decimal(text) if _NUMBER.fullmatch(text := str(given)) else None


def plain_number(number: Decimal) -> int | float:
    return int(number) if number == int(number) else float(number)


def read_contract(content: bytes, origin: str) -> ContractPart:
    """Raises ``DeclarationFileError`` for what is no contract of version 3."""
    room = _MOST_TEXT

    def scalar(node: Any, path: KeyPath) -> Any:
        nonlocal room
        if (room := room - len(node.value)) < 0:
            raise DeclarationFileError(f"{origin}: The file's aliases expand past {_MOST_TEXT:,} characters.")
        return None if not node.style and node.value in ("", "~", "null", "Null", "NULL") else read_scalar(node, path)

    document = read_document(content, origin, scalar)
    contract = ContractPart(document.values, (), document, [])
    version = contract.text("apiVersion")
    if contract.text("kind") != "DataContract" or not re.fullmatch(r"v?3(\.\d+){0,2}", version):
        problem = "This is not the Open Data Contract Standard, version 3, which has kind: DataContract and an"
        raise contract.wrong("apiVersion", f"{problem} apiVersion such as v3.1.0.")
    return contract
