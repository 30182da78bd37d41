"""Counts and names as a message shows them, and the words in a name."""

import re
from collections.abc import Iterable

_WORD = re.compile(r"[A-Z]+(?![^\W\dA-Z_])\d*|[^\W\d_][^\W\dA-Z_]*\d*|\d+")


def counted(count: int, noun: str = "row") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def show_invisible(text: str) -> str:
    """Spell out control characters, zero-width characters and odd spaces, as in ``amount<U+200B>``."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else f"<U+{ord(char):04X}>" for char in text)


def quote_name(name: str) -> str:
    return f"'{show_invisible(name[:100])}'"


def words_of(key: str) -> list[str]:
    """``FailedPutCount``, ``failed_put_count`` and ``Failed put count`` have the same words."""
    return [word.lower() for word in _WORD.findall(key)]


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def some_of(names: Iterable[str], most: int = 10) -> str:
    distinct = list(dict.fromkeys(names))
    rest = len(distinct) - most
    return ", ".join(distinct[:most]) + (f" and {rest:,} more" if rest > 0 else "")
