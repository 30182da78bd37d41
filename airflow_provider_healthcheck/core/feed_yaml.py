"""Reading a declaration from YAML, with each fault on its line."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import yaml
from pydantic import ValidationError

from airflow_provider_healthcheck.core.declarations.base import Declaration, list_problems

LARGEST_FILE = 1_000_000
DEEPEST_NESTING = 20
MOST_VALUES = 100_000

Declared = TypeVar("Declared", bound=Declaration)
KeyPath = tuple[str | int, ...]

# Plain YAML would read 10:15 as 615, 010 as 8 and a column named "no" as False.
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"-?(0|[1-9]\d{0,30})")
_FRACTION = re.compile(r"-?(0|[1-9]\d*)\.\d+")


class Problem(NamedTuple):
    line: int
    key: str
    message: str


class DeclarationFileError(ValueError):
    def __init__(self, origin: str, *problems: Problem) -> None:
        lines = (f"{origin}, line {line}: {f'{key}: ' if key else ''}{message}" for line, key, message in problems)
        super().__init__("\n".join(lines))
        self.problems = problems


class Document(NamedTuple):
    origin: str
    values: dict[str, Any]
    lines: dict[KeyPath, int]

    def build(self, model: type[Declared], values: Mapping[str, Any] | None = None) -> Declared:
        """Validate the document's values, or others derived from them."""
        try:
            return model.model_validate(self.values if values is None else values)
        except ValidationError as error:
            problems = (Problem(self._line(key), ".".join(map(str, key)), text) for key, text in list_problems(error))
            raise DeclarationFileError(self.origin, *problems) from None

    def _line(self, key: KeyPath) -> int:
        return next((self.lines[key[:end]] for end in range(len(key), 0, -1) if key[:end] in self.lines), 1)


def read_document(content: bytes, origin: str) -> Document:
    if len(content) > LARGEST_FILE:
        raise DeclarationFileError(origin, Problem(1, "", f"The file is over {LARGEST_FILE:,} bytes. Is it a feed?"))
    reader = _Reader(origin)
    try:
        reader.check_nesting(content)
        root = yaml.compose(content, yaml.CBaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        advice = "Check the indentation, and put quotes around a value that starts with { or * or holds ': '."
        raise DeclarationFileError(origin, Problem(line, "", f"This is not YAML: {error.problem}. {advice}")) from None
    except yaml.YAMLError:
        raise DeclarationFileError(origin, Problem(1, "", "This is not text. Save it as UTF-8.")) from None
    if not isinstance(root, yaml.MappingNode):
        raise DeclarationFileError(origin, Problem(1, "", "Expected keys with values, as in 'name: claims'."))
    return Document(origin, reader.read(root, ()), reader.lines)


class _Reader:
    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.lines: dict[KeyPath, int] = {}

    def check_nesting(self, content: bytes) -> None:
        """Done on the flat stream of events, because composing a very deep document overflows the C stack."""
        depth = 0
        for event in yaml.parse(content, yaml.CBaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > DEEPEST_NESTING:
                raise self._refuse(event, (), f"The file is nested more than {DEEPEST_NESTING} deep.")

    def read(self, node: yaml.Node, path: KeyPath) -> Any:
        self.lines.setdefault(path, node.start_mark.line + 1)
        if len(path) > DEEPEST_NESTING or len(self.lines) > MOST_VALUES:
            raise self._refuse(node, (), f"The file expands past {MOST_VALUES:,} values or {DEEPEST_NESTING} levels.")
        if isinstance(node, yaml.SequenceNode):
            return [self.read(item, (*path, index)) for index, item in enumerate(node.value)]
        return self._read_mapping(node, path) if isinstance(node, yaml.MappingNode) else _read_scalar(node)

    def _read_mapping(self, node: yaml.MappingNode, path: KeyPath) -> dict[str, Any]:
        values: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._refuse(key, path, "Put quotes around a value that starts with {{.")
            if key.value in values:
                raise self._refuse(key, (*path, key.value), "The key is given twice. Remove one.")
            self.lines[*path, key.value] = key.start_mark.line + 1
            if key.value == "<<" and isinstance(value, yaml.MappingNode):
                merged = self.read(value, (*path, key.value))
            else:
                values[key.value] = self.read(value, (*path, key.value))
        return merged | values

    def _refuse(self, at: Any, path: KeyPath, message: str) -> DeclarationFileError:
        return DeclarationFileError(self.origin, Problem(at.start_mark.line + 1, ".".join(map(str, path)), message))


def _read_scalar(node: Any) -> Any:
    text: str = node.value
    if node.style:
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FRACTION.fullmatch(text) and repr(float(text)) == text:
        return float(text)
    return _WORDS.get(text.lower(), text)
