"""The type of a column that nobody declared: the narrowest spelling that fits every value seen."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from airflow_provider_healthcheck.core.values.moments import DAY_OR_MONTH_FIRST, NAMED_MONTH, YEAR_FIRST, Moment
from airflow_provider_healthcheck.core.values.spellings import TEXT, Boolean, Number, Spelling


@dataclass(frozen=True)
class _Thousands(Number):
    """Numbers such as 1,234, whose comma may be either mark."""

    @property
    def pattern(self) -> str:
        return f"{super().pattern}|-?[1-9][0-9]{{0,2}},[0-9]{{3}}"

    @property
    def marks(self) -> str:
        return "-,"


@dataclass(frozen=True, eq=False)
class Guess:
    spelling: Spelling | None
    """``None`` until the column has had a value."""
    wider: tuple["Guess", ...] = ()
    """The guesses, other than text, that accept all that this one does. The narrowest comes first."""
    ambiguous: bool = False

    @property
    def settled(self) -> Spelling:
        return TEXT if self.ambiguous or self.spelling is None else self.spelling

    def admit(self, text: str) -> "Guess":
        """This guess, widened if need be to take one more value."""
        if self is STRING or not (text := text.strip()):
            return self
        candidates = _GUESSES if self is UNSEEN else (self, *self.wider)
        for guess in candidates:
            # The test of the marks spares compiling a pattern for every layout of a date.
            if guess.spelling and _may_match(guess.spelling, text) and guess.spelling.regex.fullmatch(text):
                return guess
        return STRING

    def join(self, other: "Guess") -> "Guess":
        if UNSEEN in (self, other):
            return other if self is UNSEEN else self
        return next((guess for guess in (self, *self.wider) if guess in (other, *other.wider)), STRING)


def guess_from(values: Iterable[str]) -> Guess:
    guess = UNSEEN
    for text in values:
        if (guess := guess.admit(text)) is STRING:
            break
    return guess


def _may_match(spelling: Spelling, text: str) -> bool:
    if not isinstance(spelling, Moment):
        return True
    return len(text) >= len("1/1/2000") and text[-1] in "0123456789ZMC" and text.count(spelling.layout[2]) >= 2


def _numbers() -> Iterator[Guess]:
    grouped = Guess(Number("float", ".", ",", zeros=False))
    comma = Guess(Number("float", ",", ".", zeros=False))
    unclear = Guess(_Thousands("int", zeros=False), (comma, grouped), ambiguous=True)
    real = Guess(Number("float", zeros=False), (grouped,))
    yield from (Guess(Number("int", zeros=False), (real, unclear, comma, grouped)), real, unclear, comma, grouped)


def _moments(layout: str) -> tuple[Guess, Guess]:
    timestamp = Guess(Moment("timestamp", layout))
    return Guess(Moment("date", layout, midnight=False), (timestamp,)), timestamp


def _day_or_month_first(day_first: str, month_first: str) -> Iterator[Guess]:
    dates, timestamps = zip(_moments(day_first), _moments(month_first), strict=True)
    unclear = Guess(Moment("timestamp", day_first, last_day=12), timestamps, ambiguous=True)
    yield Guess(Moment("date", day_first, last_day=12, midnight=False), (unclear, *dates, *timestamps), ambiguous=True)
    yield from (unclear, *dates, *timestamps)


UNSEEN = Guess(None)
STRING = Guess(TEXT)
_GUESSES = (
    *_numbers(),
    Guess(Boolean(true=("true",), false=("false",))),
    *(guess for layout in YEAR_FIRST + NAMED_MONTH for guess in _moments(layout)),
    *(guess for layouts in DAY_OR_MONTH_FIRST for guess in _day_or_month_first(*layouts)),
)
