"""The type that can hold all of an undeclared column's values unchanged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.formats.arrays import matches
from airflow_provider_healthcheck.formats.columns import Expected, Reading
from airflow_provider_healthcheck.formats.conversion import plain_marks
from airflow_provider_healthcheck.formats.rows import Chunk
from airflow_provider_healthcheck.formats.tally import Tally
from airflow_provider_healthcheck.formats.types import (
    SAFE_FLOAT_DIGITS,
    SAFE_INT_DIGITS,
    TEXT,
    WIDEST_DECIMAL,
    Number,
    Spelling,
)
from airflow_provider_healthcheck.formats.written import Written, take_written

_PLAIN_SCALE = 6
"""Arrow's CSV writer gives a small decimal with more places an exponent."""


class StorageChoice:
    """The types for a delivery's columns, as far as their values have been added."""

    def __init__(self, columns: Mapping[str, Expected], surveyed: Sequence[Tally], as_csv: bool) -> None:
        self._columns, self._fields = columns, {tally.file.url: tally.fields for tally in surveyed}
        self._storages = {key: Storage(str(column.type), as_csv) for key, column in columns.items()}

    @property
    def types(self) -> dict[str, str]:
        return {key: storage.type for key, storage in self._storages.items()}

    @property
    def lasting(self) -> tuple[tuple[str, Spelling], ...]:
        """For each column, the spelling of further values that leave its type as it is. Empty unless all have one."""
        found = tuple((key, spelling) for key, storage in self._storages.items() if (spelling := storage.lasting))
        return found if len(found) == len(self._storages) else ()

    def spellings(self, tally: Tally) -> dict[str, Spelling]:
        planned = {column_key(column.name): column.spelling for column in self._fields[tally.file.url]}
        return {key: column.spelling or planned.get(key) or TEXT for key, column in self._columns.items()}

    def add(self, tally: Tally, written: Mapping[str, Written]) -> None:
        spellings = self.spellings(tally)
        for key, values in written.items():
            self._storages[key].add(values, spellings[key])

    def is_borne_out(self, tally: Tally, chunk: Chunk, reading: Reading) -> bool:
        """Whether a chunk that was read with the types so far leaves them as they are."""
        if chunk.table is not None:
            written, chunk.table = take_written(chunk.table, tally, reading)
            self.add(tally, written)
        # The table lacks a row with a misfit, whose other values count too.
        return self.types.items() <= reading.stored_as.items() and not chunk.has_misfits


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
        # Only text can keep a column of whole numbers from being one.
        may_be_float = self.inferred != "int"
        texts, typed = plain_marks(values.texts, spelling), values.typed if may_be_float else values.typed[:0]
        self.floats_read_back &= may_be_float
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
        fits = matches(texts, Number(self.inferred, zeros=False).shape)
        return texts if _all(fits) else texts.filter(fits)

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
