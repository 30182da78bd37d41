"""A column's values as they are written, and the type that can hold them all unchanged."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_healthcheck.formats.arrays import matches
from airflow_provider_healthcheck.formats.conventions import Signs
from airflow_provider_healthcheck.formats.conversion import plain_marks
from airflow_provider_healthcheck.formats.types import (
    SAFE_FLOAT_DIGITS,
    SAFE_INT_DIGITS,
    WIDEST_DECIMAL,
    Number,
    Spelling,
)

_PLAIN_SCALE = 6
"""Arrow's CSV writer gives a small decimal with more places an exponent."""


@dataclass(frozen=True)
class Written:
    """Some of a column's values, without the empty ones."""

    texts: pa.ChunkedArray
    typed: pa.ChunkedArray
    """The text of those that their file stores as numbers or dates."""
    quoted: bool
    """Whether the file could have stored ``texts`` as numbers, and chose not to."""

    @classmethod
    def of(cls, values: pa.ChunkedArray, is_typed: pa.ChunkedArray | bool, *, quoted: bool) -> "Written":
        values = pc.utf8_trim_whitespace(values.cast(pa.string()))
        filled = pc.not_equal(values, "")
        texts, typed = (values.filter(pc.and_(filled, kind)) for kind in (pc.invert(is_typed), is_typed))
        return cls(texts, typed, quoted)

    def first(self, count: int) -> list[str]:
        return [*self.texts[:count].to_pylist(), *self.typed[:count].to_pylist()][:count]

    def count(self, patterns: Mapping[str, str]) -> Signs:
        texts, counts = pc.value_counts(self.texts).flatten()
        found = {sign: pc.sum(counts.filter(matches(texts, form))).as_py() or 0 for sign, form in patterns.items()}
        return Counter(found)


@dataclass(frozen=True)
class OneScale(Spelling):
    """Plain numbers that all have this many decimals, and that a decimal type gives back as they are."""

    scale: int = 0

    @property
    def pattern(self) -> str:
        fraction = rf"\.[0-9]{{{self.scale}}}" if self.scale else ""
        forms = [f"-?[1-9][0-9]{{0,{WIDEST_DECIMAL - self.scale - 1}}}{fraction}", f"0{fraction}"]
        forms += [rf"-0\.{'0' * zeros}[1-9][0-9]{{{self.scale - zeros - 1}}}" for zeros in range(self.scale)]
        return "|".join(forms)

    @property
    def marks(self) -> str:
        return "-."

    def parse(self, text: str) -> str:
        if not self.regex.fullmatch(text):
            raise ValueError(self.type)
        return text


@dataclass
class Storage:
    """The type for an undeclared column of numbers or booleans. 250.10 beside 250.1, or 12E3, may be a code."""

    inferred: str
    as_csv: bool
    """Whether the numbers go back to text, where a whole float is 2. Elsewhere it shows as 2.0."""
    scale: int | None = None
    same_scale: bool = True
    floats_read_back: bool = True
    has_text: bool = False
    has_quoted: bool = False
    floats_are_exact: bool = True
    whole_digits: int = 0
    widest_scale: int = 0

    def add(self, values: Written, spelling: Spelling) -> None:
        if not isinstance(spelling, Number):
            self.has_quoted |= values.quoted and len(values.texts) > 0
            return
        texts, typed = plain_marks(values.texts, spelling), values.typed
        if (
            self.has_text
            and self.same_scale
            and not (self.floats_read_back or values.quoted or len(typed))
            and self._fits(texts)
        ):
            return
        texts, typed = self._numbers(texts), self._numbers(typed)
        self.has_text |= len(texts) > 0
        self.has_quoted |= values.quoted and len(texts) > 0
        for numbers in filter(len, (texts, typed)):
            self.same_scale = self.same_scale and self._keep_scale(numbers)
            self.floats_read_back = self.floats_read_back and self._read_back_as_floats(numbers)
        if len(typed) and not self.has_text:
            self._measure(typed)

    @property
    def type(self) -> str:
        whole = self.same_scale and not self.scale
        if self.has_quoted or (self.inferred == "int" and self.has_text and not whole):
            return "string"
        if self.inferred != "float" or self.scale is None:
            return self.inferred
        if whole and self.has_text and self.whole_digits <= SAFE_INT_DIGITS:
            return "int"
        # A value that was stored as a number has no spelling to keep, only its digits.
        exact = not self.has_text and self.floats_are_exact
        if self.floats_read_back or (exact and (whole or not self.same_scale)):
            return "float"
        if self.same_scale:
            return f"decimal({WIDEST_DECIMAL},{self.scale})"
        fits = not self.has_text and self.whole_digits + self.widest_scale <= WIDEST_DECIMAL
        return f"decimal({WIDEST_DECIMAL},{self.widest_scale})" if fits else "string"

    @property
    def lasting(self) -> OneScale | None:
        """The spelling of further values that leave ``type`` as it is, if there is one."""
        is_settled = not self.floats_read_back if self.scale else self.inferred == "int"
        if self.has_text and self.same_scale and self.scale is not None and is_settled:
            return OneScale(self.inferred, self.scale)
        return None

    def _numbers(self, texts: pa.ChunkedArray) -> pa.ChunkedArray:
        """Anything else makes its row a bad one, and is not written."""
        return texts.filter(matches(texts, Number(self.inferred, zeros=False).shape))

    def _measure(self, numbers: pa.ChunkedArray) -> None:
        """Note their digits before and after the point, and whether floats would keep them all."""
        digits = pc.ascii_ltrim(numbers, "+-0")
        has_exponent = pc.not_equal(pc.ascii_ltrim(digits, ".0123456789"), "")
        plain = digits.filter(pc.invert(has_exponent))
        fractions = pc.binary_length(pc.ascii_ltrim(plain, "0123456789"))
        wholes, scales = [pc.max(pc.subtract(pc.binary_length(plain), fractions)).as_py() or 0], [0]
        scales.append((pc.max(fractions).as_py() or 1) - 1)
        for number in map(Decimal, pc.unique(numbers.filter(has_exponent)).to_pylist()):
            wholes.append(number.adjusted() + 1)
            scales.append(-int(number.as_tuple().exponent))
        self.whole_digits, self.widest_scale = max(self.whole_digits, *wholes), max(self.widest_scale, *scales)
        if self.floats_are_exact and not self.floats_read_back:
            long = numbers.filter(pc.or_(has_exponent, pc.greater(pc.binary_length(digits), SAFE_FLOAT_DIGITS)))
            respelt = pc.unique(long.filter(pc.not_equal(long.cast(pa.float64()).cast(pa.string()), long)))
            self.floats_are_exact = all(Decimal(text) == Decimal(repr(float(text))) for text in respelt.to_pylist())

    def _fits(self, texts: pa.ChunkedArray) -> bool:
        """Whether they all have the scale so far, which is then all that can still change."""
        digits = self.whole_digits
        if not len(texts) or self._keep_scale(texts):
            return True
        self.whole_digits = digits
        return False

    def _keep_scale(self, numbers: pa.ChunkedArray) -> bool:
        if self.scale is None:
            self.scale = len(numbers[0].as_py().partition(".")[2])
        digits = pc.max(pc.binary_length(pc.ascii_ltrim(numbers, "-"))).as_py() - bool(self.scale)
        self.whole_digits = max(self.whole_digits, digits - self.scale)
        if digits > WIDEST_DECIMAL or (self.as_csv and self.scale > _PLAIN_SCALE):
            return False
        fraction = rf"\.[0-9]{{{self.scale}}}" if self.scale else ""
        minus_zero = "-0" + ("." + "0" * self.scale if self.scale else "")
        return _all(matches(numbers, f"-?(?:0|[1-9][0-9]*){fraction}")) and _all(pc.not_equal(numbers, minus_zero))

    def _read_back_as_floats(self, numbers: pa.ChunkedArray) -> bool:
        same = pc.equal(numbers.cast(pa.float64()).cast(pa.string()), numbers)
        if self.as_csv:
            return _all(same)
        others = numbers.filter(pc.invert(pc.and_(same, pc.match_substring(numbers, "."))))
        return all(repr(float(text)) == text for text in pc.unique(others).to_pylist())


def _all(mask: pa.ChunkedArray) -> bool:
    return bool(pc.all(mask, min_count=0).as_py())
