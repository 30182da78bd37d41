"""Numbers as ledgers and mainframes write them. Only a column that is declared a number is read in these ways."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, fields
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

from airflow_provider_healthcheck.formats.types import SAFE_INT_DIGITS, Number

_CURRENCY = re.compile("[$¢£¤¥\u20a0-\u20c0]")
_BARE = re.compile(r"[0-9.,\n-]*+")
_DRESS = re.compile(rf" ?{_CURRENCY.pattern} ?|[()]|-(?= ?{_CURRENCY.pattern}|$)", re.MULTILINE)


def undressed(texts: Collection[str]) -> list[str]:
    """The digits and marks, which are what shows a column's convention."""
    if _BARE.fullmatch(joined := "\n".join(texts)) and "-\n" not in f"{joined}\n":
        return list(texts)
    return [_DRESS.sub("", text) if _DRESS.search(text) else text for text in texts]


@dataclass(frozen=True)
class Amount(Number):
    """It may have its minus behind it, or brackets in its place, and its column's currency sign."""

    currency: str = ""
    dressed: bool = False
    """Whether such values are common enough to be proven and converted by the column."""
    implied: int = 0
    """How many of the digits are decimals. The text then has no point."""

    @classmethod
    def like(cls, number: Number, values: Collection[str], implied: int) -> Self:
        signs = Counter(_CURRENCY.findall(joined := "\n".join(values)))
        currency = next((sign for sign, count in signs.most_common(1) if 2 * count >= len(values)), "")
        dressed = bool(currency or implied or re.search("(?m)[-)]$", joined))
        own = {each.name: getattr(number, each.name) for each in fields(Number)}
        return cls(**own, currency=currency, dressed=dressed, implied=implied)

    @cached_property
    def bare(self) -> Number:
        return Number(self.type, self.point, self.group, self.zeros, self.wary)

    @property
    def pattern(self) -> str:
        if not self.dressed:
            return self.bare.pattern
        digits = SAFE_INT_DIGITS if self.type == "float" else self._room[0] + self.implied
        return self._dress(f"0*[0-9]{{1,{digits}}}" if self.implied else self.bare.pattern.removeprefix("-?"))

    @property
    def usual(self) -> str:
        return self.pattern if self.dressed else self.bare.usual

    @property
    def shape(self) -> str:
        return self._dress("[0-9]+" if self.implied else self.bare.shape.removeprefix("[+-]?"))

    @property
    def native(self) -> str | None:
        return None if self.dressed else self.bare.native

    @property
    def marks(self) -> str:
        return self.bare.marks + ("()" + self.currency + " " * bool(self.currency)) * self.dressed

    def plain(self, text: str) -> str:
        signed = text.strip(f" {self.currency}")
        sign = "-" if signed.startswith("-") or signed.endswith(("-", ")")) else ""
        digits = text.strip(f"+-() {self.currency}")
        return sign + (f"{digits}E-{self.implied}" if self.implied else self.bare.plain(digits))

    def parse(self, text: str) -> int | float | Decimal:
        if not (self.implied or _DRESS.search(text)):
            return self.bare.parse(text)
        if not self._shape.fullmatch(text):
            raise ValueError(self.type)
        if self.implied:
            return Number(self.type).parse(self.plain(text))
        sign = "-" * self.plain(text).startswith("-")
        return self.bare.parse(sign + text.strip(f"+-() {self.currency}"))

    def undress(self, texts: Any) -> Any:
        """For a column of usual values: with a minus in front where one is meant, and nothing else round them."""
        import pyarrow.compute as pc

        digits = pc.utf8_trim(texts, f"+-() {self.currency}")
        if self.implied:
            digits = pc.binary_join_element_wise(digits, f"E-{self.implied}", "")
        rest = pc.utf8_trim(texts, f" {self.currency}") if self.currency else texts
        negative = pc.or_(pc.starts_with(rest, "-"), pc.or_(pc.ends_with(rest, "-"), pc.ends_with(rest, ")")))
        return pc.binary_join_element_wise(pc.if_else(negative, "-", ""), digits, "")

    def _dress(self, digits: str) -> str:
        if not self.currency:
            return rf"(?:[+-]?{digits}|{digits}-|\({digits}\))"
        sign = f"(?:{re.escape(self.currency)})"
        marked = f"(?:(?:{sign} ?)?{digits}|{digits} ?{sign})"
        return rf"(?:[+-]?{marked}|{marked}-|\({marked}\)|{sign} ?(?:-{digits}|\({digits}\))|{digits}- ?{sign})"


def implies_decimals(spelling: object) -> bool:
    return isinstance(spelling, Amount) and spelling.implied > 0
