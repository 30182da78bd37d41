"""What differs between two declarations of a feed, and joining two people's edits of one."""

import json
from collections.abc import Iterator
from typing import Any, Literal

from airflow_provider_healthcheck.models import Record

Editor = Literal["mine", "theirs"]
_ABSENT: Any = object()
# To leave one of these out is to leave all its keys at their defaults. To leave out another is to switch it off.
_NEVER_OFF = ("arrival", "structure", "stages", "alerts")
_RULE_SUBJECT = ("name", "stage", "source", "target")


class KeyChange(Record):
    key: str
    before: str | None
    after: str | None
    """``None`` where the key is absent or has its default."""


def differences(before: str | None, after: str) -> list[KeyChange]:
    return _differences(json.loads(before) if before else _ABSENT, json.loads(after), "")


def _differences(before: Any, after: Any, key: str) -> list[KeyChange]:
    old, new = ({} if value is _ABSENT else dict(_leaves(value, key)) for value in (before, after))
    keys = (key for key in new | old if old.get(key) != new.get(key))
    return [KeyChange(key=key, before=old.get(key), after=new.get(key)) for key in keys]


def _leaves(value: Any, key: str) -> Iterator[tuple[str, str]]:
    if key in ("schema.columns", "stages") and value:
        yield f"{key} (order)", ", ".join(value)
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = {str(number): item for number, item in enumerate(value, 1)}
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from _leaves(item, f"{key}.{name}" if key else name)
    else:
        yield key, value if isinstance(value, str) else {"{}": "on", "null": "off"}.get(text := json.dumps(value), text)


class Conflict(Record):
    key: str
    mine: str | None
    theirs: str | None


def merge(base: str, mine: str, theirs: str, keep: Editor) -> tuple[str, list[Conflict]]:
    """The declaration with both edits of ``base``, and the keys on which they disagree, where ``keep`` decides."""
    merger = _Merger(keep)
    return json.dumps(merger.join("", *map(json.loads, (base, mine, theirs)))), merger.conflicts


class _Merger:
    def __init__(self, keep: Editor) -> None:
        self.keep = keep
        self.conflicts: list[Conflict] = []

    def join(self, key: str, base: Any, mine: Any, theirs: Any) -> Any:
        if _same(mine, base):
            return theirs
        if _same(theirs, base) or _same(theirs, mine):
            return mine
        sides: list[Any] = [{} if side is _ABSENT and key in _NEVER_OFF else side for side in (base, mine, theirs)]
        if isinstance(sides[1], dict) and isinstance(sides[2], dict):
            return self._join_keys(key, sides[0] if isinstance(sides[0], dict) else {}, sides[1], sides[2])
        if (subjects := _subjects(base)) and subjects == _subjects(mine) == _subjects(theirs):
            return [self.join(f"{key}.{n}", *rules) for n, rules in enumerate(zip(*sides, strict=True), 1)]
        self.conflicts += [Conflict(key=c.key, mine=c.before, theirs=c.after) for c in _differences(mine, theirs, key)]
        return mine if self.keep == "mine" else theirs

    def _join_keys(self, key: str, *sides: dict[str, Any]) -> dict[str, Any]:
        base, mine, theirs = sides
        # Columns and stages have an order. It is theirs, unless mine moved something or added before the end.
        kept = [name for name in base if name in mine]
        names = theirs | mine if list(mine)[: len(kept)] == kept else mine | theirs
        prefix = f"{key}." if key else ""
        joined = {name: self.join(prefix + name, *(side.get(name, _ABSENT) for side in sides)) for name in names}
        return {name: value for name, value in joined.items() if value is not _ABSENT}


def _same(one: Any, other: Any) -> bool:
    """As text, since mappings are equal in any order."""
    return json.dumps(one, default=id) == json.dumps(other, default=id)


def _subjects(rules: Any) -> list[list[str | None]] | None:
    """A rule is known by its place in the list, the stages that it is about, and its name if it has one."""
    if isinstance(rules, list) and all(isinstance(rule, dict) for rule in rules):
        return [[rule.get(name) for name in _RULE_SUBJECT] for rule in rules]
    return None
