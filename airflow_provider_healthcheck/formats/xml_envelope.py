"""What an XML document says around its records, in the shape that a JSON envelope has."""

import re
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element

from airflow_provider_healthcheck.formats.json.not_rows import is_about_the_reply

Path = tuple[str, ...]
"""The names of the elements from below the root down to one of them."""
_MOST_NAMES = 10_000
_WHOLE_NUMBER = re.compile(r"[0-9]{1,18}")


class XmlEnvelope:
    """Elements that belong to the data, such as the order that holds some lines, are left out."""

    def __init__(self) -> None:
        self._children: dict[Path, dict[str, list[Element]]] = {}
        self._holders = set[Path]()
        self._names = 0

    def note(self, parent: Path, element: Element) -> None:
        """Takes a finished element that is no record. Two of a name show that it repeats."""
        if self._names < _MOST_NAMES:
            alike = self._children.setdefault(parent, {}).setdefault(local_name(element.tag), [])
            self._names += not alike
            alike[1:] = [element]

    def note_holder(self, path: Path) -> None:
        self._holders.add(path)

    def members(self, element: Element, path: Path = ()) -> dict[str, Any]:
        found = {local_name(name): _value(text) for name, text in element.items()}
        for name, alike in self._children.get(path, {}).items():
            if (own := (*path, name)) in self._holders:
                found |= self.members(alike[0], own) if len(alike) == 1 else {}
                continue
            values = [value for each in alike if (value := self._value_of(each, own)) is not None]
            found[name] = values[0] if len(values) == len(alike) == 1 else values
        return found

    def _value_of(self, element: Element, path: Path) -> Any:
        text = _value(element.text)
        if not is_about_the_reply(path[-1]):
            return text
        members = {name: value for name, value in self.members(element, path).items() if name != "nil"}
        return {**members, path[-1]: text} if members else text


def _value(text: str | None) -> Any:
    text = (text or "").strip()
    return (
        int(text) if _WHOLE_NUMBER.fullmatch(text) else {"": None, "true": True, "false": False}.get(text.lower(), text)
    )


@lru_cache(maxsize=1 << 14)
def local_name(name: str) -> str:
    return name.rpartition("}")[2]
