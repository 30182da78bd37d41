"""Declarations in YAML files, with the defaults that their folders share and each fault on its line."""

import re
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import yaml
from pydantic import ValidationError

from airflow_provider_healthcheck.models import Declaration, list_problems

LARGEST_FILE = 1_000_000
DEEPEST_NESTING = 20
MOST_VALUES = 100_000
Declared = TypeVar("Declared", bound=Declaration)
KeyPath = tuple[str | int, ...]
ScalarReader = Callable[[Any, KeyPath], Any]
# Plain YAML would read 10:15 as 615, 010 as 8 and a column named "no" as False.
_NOTHING = ("", "~", "null")
_TRUTHS = {"true": True, "false": False}
_INTEGER = re.compile(r"-?(0|[1-9]\d{0,30})")
_FRACTION = re.compile(r"-?(0|[1-9]\d*)\.\d+(e[+-]\d+)?")
# Left empty, these have their defaults. Only a written null switches a control off.
_SECTIONS = (("arrival",), ("structure",), ("schema",), ("alerts",))
# A file that gives one of these keys means it instead of the other, whatever its defaults say.
_RIVALS = {"by": "within", "within": "by"}
SUFFIXES = (".yaml", ".yml")
DEFAULTS_NAME = "_defaults"


class YamlLine(NamedTuple):
    origin: str
    line: int = 1

    def problem(self, key: KeyPath, message: str) -> str:
        return f"{self.origin}, line {self.line}: {'.'.join(map(str, key)) + ': ' if key else ''}{message}"


class DeclarationFileError(ValueError):
    """Its message has a line for each fault: the file, the line, the key and the fix."""


class YamlDocument(NamedTuple):
    origin: str
    values: dict[str, Any]
    places: dict[KeyPath, YamlLine]

    def over(self, defaults: "YamlDocument") -> "YamlDocument":
        """Mappings merge key by key. Lists, and a feed's columns, replace the default whole."""
        return YamlDocument(self.origin, _merge(defaults.values, self.values), defaults.places | self.places)

    def build(self, model: type[Declared]) -> Declared:
        try:
            return model.model_validate(self.values)
        except ValidationError as error:
            problems = (self.place(key).problem(key, message) for key, message in list_problems(error))
            raise DeclarationFileError("\n".join(problems)) from None

    def place(self, key: KeyPath) -> YamlLine:
        known = (self.places[key[:end]] for end in range(len(key), 0, -1) if key[:end] in self.places)
        return next(known, YamlLine(self.origin))


def _merge(defaults: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    merged = {key: value for key, value in defaults.items() if _RIVALS.get(key) not in own}
    for key, value in own.items():
        both_mappings = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = _merge(merged[key], value) if both_mappings and key != "columns" else value
    return merged


def read_document(content: bytes, origin: str, scalar: ScalarReader | None = None) -> YamlDocument:
    reader = _YamlReader(origin, scalar or read_scalar)
    if len(content) > LARGEST_FILE:
        raise reader.refuse(None, (), f"The file is over {LARGEST_FILE:,} bytes, which is too large for a declaration.")
    try:
        reader.check_nesting(content)
        root = yaml.compose(content, yaml.CBaseLoader)
    except yaml.MarkedYAMLError as error:
        advice = "Check the indentation, and put quotes around a value that starts with {, * or @, or holds ': '."
        problem = f"This is not YAML: {error.problem}. {advice}"
        if error.problem == "but found another document":
            problem = "A second document starts here. Give each declaration a file of its own."
        raise reader.refuse(error.problem_mark, (), problem) from None
    except yaml.YAMLError:
        raise reader.refuse(None, (), "This is not UTF-8 text. Save it as UTF-8.") from None
    if not isinstance(root, yaml.MappingNode):
        raise reader.refuse(None, (), "Expected keys with values, as in 'name: claims'.")
    return YamlDocument(origin, reader.read(root, ()), reader.places)


def write_document(values: Mapping[str, Any]) -> str:
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True, width=10_000)


class _YamlReader:
    def __init__(self, origin: str, scalar: ScalarReader) -> None:
        self.origin, self._scalar = origin, scalar
        self.places: dict[KeyPath, YamlLine] = {}

    def check_nesting(self, content: bytes) -> None:
        """Done on the flat stream of events, because composing a very deep document overflows the C stack."""
        depth = 0
        for event in yaml.parse(content, yaml.CBaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > DEEPEST_NESTING:
                raise self.refuse(event.start_mark, (), f"The file is nested more than {DEEPEST_NESTING} deep.")

    def read(self, node: yaml.Node, path: KeyPath) -> Any:
        self.places.setdefault(path, YamlLine(self.origin, node.start_mark.line + 1))
        if len(path) > DEEPEST_NESTING or len(self.places) > MOST_VALUES:
            limits = f"{MOST_VALUES:,} values or {DEEPEST_NESTING} levels"
            raise self.refuse(node.start_mark, (), f"The file's aliases expand past {limits}.")
        if isinstance(node, yaml.SequenceNode):
            return [self.read(item, (*path, index)) for index, item in enumerate(node.value)]
        return self._read_mapping(node, path) if isinstance(node, yaml.MappingNode) else self._scalar(node, path)

    def _read_mapping(self, node: yaml.MappingNode, path: KeyPath) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key, value in _pairs(node):
            if not isinstance(key, yaml.ScalarNode):
                raise self.refuse(key.start_mark, path, "Put quotes around a value that starts with {{.")
            if key.value in values:
                raise self.refuse(key.start_mark, (*path, key.value), "The key is given twice. Remove one.")
            self.places[*path, key.value] = YamlLine(self.origin, key.start_mark.line + 1)
            values[key.value] = self.read(value, (*path, key.value))
        return values.pop("<<") | values if isinstance(values.get("<<"), dict) else values

    def refuse(self, mark: Any, path: KeyPath, message: str) -> DeclarationFileError:
        return DeclarationFileError(YamlLine(self.origin, mark.line + 1 if mark else 1).problem(path, message))


def _pairs(node: yaml.MappingNode) -> list[tuple[yaml.Node, yaml.Node]]:
    """Between braces YAML ends a value at any comma, so ``decimal(12,2)`` has to be put together again."""
    pairs: list[tuple[yaml.Node, yaml.Node]] = []
    for key, value in node.value:
        if pairs and _spells(pairs[-1][1], r"decimal ?\( ?\d+") and _spells(key, r"\d+ ?\)") and _spells(value, ""):
            name, start = pairs.pop()
            pairs.append((name, yaml.ScalarNode(start.tag, f"{start.value},{key.value}", start.start_mark)))
        else:
            pairs.append((key, value))
    return pairs


def _spells(node: yaml.Node, pattern: str) -> bool:
    return isinstance(node, yaml.ScalarNode) and bool(re.fullmatch(pattern, node.value, re.IGNORECASE))


def read_scalar(node: Any, path: KeyPath) -> Any:
    """Only what can be spelt again as it was written is converted, since its key may want the text."""
    text: str = node.value
    if node.style:
        return text
    if not text and path in _SECTIONS:
        return {}
    if text.lower() in _NOTHING and not isinstance(path[-1], int):
        return None
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FRACTION.fullmatch(text) and repr(float(text)) in (text, text.replace(".0e", "e")):
        return float(text)
    return _TRUTHS.get(text, text)


def read_yaml(path: Path) -> YamlDocument:
    """Raises ``OSError`` if the file cannot be read, and ``DeclarationFileError`` if it is wrong."""
    return read_document(_head(path), str(path))


def feed_paths(folder: Path) -> list[Path]:
    """Every feed's file under a folder. Names that start with a dot or an underscore are not feeds."""
    found, seen, waiting = [], set(), deque([folder])
    while waiting:
        if (real := (current := waiting.popleft()).resolve()) in seen:
            continue
        seen.add(real)
        for path in sorted(current.glob("[!._]*")):
            if path.is_dir():
                # Links come last, so a folder that can also be reached without one is read under its own name.
                (waiting.append if path.is_symlink() else waiting.appendleft)(path)
            elif path.suffix.lower() in SUFFIXES:
                found.append(path)
    return sorted(found)


def apparent_name(path: Path) -> str:
    """The feed that a broken file seems to be about, so that the right feed is shown as broken."""
    try:
        named = re.search(rb"^(?:\xef\xbb\xbf)?name: *[\"']?([A-Za-z0-9][\w.-]{0,199})", _head(path), re.MULTILINE)
    except OSError:
        named = None
    return re.sub(r"[^\w.-]|\.(?=\.)", "_", named[1].decode() if named else path.stem, flags=re.ASCII)[:200]


class FeedReader:
    """Reads feeds. A ``_defaults.yaml`` applies to its folder and those below, and the nearest value wins."""

    def __init__(self, defaults: Mapping[str, Any] | None = None) -> None:
        self._outermost = YamlDocument("defaults", dict(defaults or {}), {})
        self._defaults: dict[Path, YamlDocument] = {}

    def read(self, path: Path, model: type[Declared]) -> Declared:
        return read_yaml(path).over(self._defaults_of(path.absolute().parent)).build(model)

    def _defaults_of(self, folder: Path) -> YamlDocument:
        if folder not in self._defaults:
            shared = self._outermost if folder == folder.parent else self._defaults_of(folder.parent)
            for path in (folder / f"{DEFAULTS_NAME}{suffix}" for suffix in SUFFIXES):
                shared = read_yaml(path).over(shared) if path.is_file() else shared
            self._defaults[folder] = shared
        return self._defaults[folder]


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(LARGEST_FILE + 1)
