"""What a rule's operators, such as ``mustBeLessThan``, ask of a number."""

from dataclasses import dataclass
from decimal import Decimal
from math import ceil, floor
from typing import Any, Self

from airflow_provider_healthcheck.data_contracts.document import ContractPart, NotCarriedError, as_number, plain_number

_OPERATORS = {
    "mustBe": ("=",),
    "mustNotBe": ("<>",),
    "mustBeGreaterThan": (">",),
    "mustBeGreaterOrEqualTo": (">=",),
    "mustBeLessThan": ("<",),
    "mustBeLessOrEqualTo": ("<=",),
    "mustBeBetween": (">=", "<="),
    "mustNotBeBetween": ("<", ">"),
}
_FINEST_SHARE = Decimal("1e-9")


@dataclass(frozen=True)
class Bounds:
    limits: tuple[tuple[str, Decimal], ...]
    outside: tuple[Decimal, ...] = ()
    """The ends of a range that the number must not be in."""
    is_percent: bool = False

    @classmethod
    def of(cls, rule: ContractPart, *, none_by_default: bool = False, takes_truths: bool = False) -> Self:
        limits: list[tuple[str, Decimal]] = []
        outside: tuple[Decimal, ...] = ()
        for key, signs in _OPERATORS.items():
            if not (given := rule.scalars(key)):
                continue
            given = [int(value) if takes_truths and isinstance(value, bool) else value for value in given]
            numbers = [number for value in given if (number := as_number(value)) is not None]
            if not len(given) == len(numbers) == len(signs) or numbers != sorted(numbers):
                raise NotCarriedError(f"{key} needs {'two numbers, the lesser first' if signs[1:] else 'a number'}.")
            if key == "mustNotBeBetween":
                outside = tuple(numbers)
            else:
                limits += zip(signs, numbers, strict=True)
        if not (limits or outside or none_by_default):
            raise NotCarriedError("It has no operator, such as mustBe.")
        is_percent = rule.text("unit").lower() in ("percent", "%")
        return cls(tuple(limits or ([] if outside else [("=", Decimal(0))])), outside, is_percent)

    def holds(self, value: str) -> str:
        """The SQL condition."""
        conditions = [f"{value} {sign} {number:f}" for sign, number in self.limits]
        if self.outside:
            conditions.append(f"not ({value} between {self.outside[0]:f} and {self.outside[1]:f})")
        return " and ".join(conditions)

    def counts(self) -> tuple[int | None, int | None] | None:
        """The least and the most that a count may be, if that is all there is to it."""
        if self.outside or self.is_percent or any(sign == "<>" for sign, _ in self.limits):
            return None
        lows = [floor(n) + 1 if sign == ">" else ceil(n) for sign, n in self.limits if sign[0] in ">="]
        highs = [ceil(n) - 1 if sign == "<" else floor(n) for sign, n in self.limits if sign[0] in "<="]
        return max(lows, default=None), min(highs, default=None)

    def allowance(self) -> dict[str, Any] | None:
        """A check's ``max_bad``, if all that is asked is that there are few enough."""
        if counts := self.counts():
            least, most = counts
            return None if most is None or most < 0 or (least or 0) > 0 else {"max_bad": most} if most else {}
        limits = [(sign, n) for sign, n in self.limits if sign != ">=" or n]
        if self.outside or not limits or not all(sign in ("<", "<=") or (sign == "=" and not n) for sign, n in limits):
            return None
        share = min(n - _FINEST_SHARE * (sign == "<") for sign, n in limits)
        return None if share < 0 else {"max_bad": f"{share.normalize():f}%"} if share else {}

    def measure(self, number: str) -> dict[str, Any]:
        """The keys of a check that holds the number to these bounds."""
        signs = [sign for sign, _ in self.limits]
        if self.outside or signs not in (["="], [">="], ["<="], [">=", "<="]):
            return {"measure": f"case when {self.holds(f'({number})')} then 1 else 0 end", "min": 1}
        ends = {"min": (">=", "="), "max": ("<=", "=")}
        return {"measure": number} | {k: plain_number(n) for k in ends for sign, n in self.limits if sign in ends[k]}

    def count(self, number: str) -> dict[str, Any]:
        """As ``measure``, for a number that is whole, so that "more than 5" can be a ``min`` of 6."""
        least, most = self.counts() or (None, None)
        ends = {key: end for key, end in (("min", least), ("max", most)) if end is not None}
        return {"measure": number} | ends if ends else self.measure(number)

    def on_rows(self, good: str) -> dict[str, Any]:
        """The keys of a check on the number of rows for which the condition is false."""
        if (allowance := self.allowance()) is not None:
            return {"expect": good, **allowance}
        bad = f"count(*) filter (where not ({good}))"
        return self.measure(f"100 * ({bad}) / count(*)") if self.is_percent else self.count(bad)
