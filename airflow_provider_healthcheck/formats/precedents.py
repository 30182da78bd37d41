"""Planning a small file's columns as an earlier file's were, since planning afresh takes longer than reading.

The whole file must be proven by the earlier plan, and show nothing that would have led to another.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from airflow_provider_healthcheck.formats.amounts import Amount
from airflow_provider_healthcheck.formats.columns import UNSEEN, Field, Guess, Reading, Typed, plan_field
from airflow_provider_healthcheck.formats.conventions import (
    DATE_SIGNS,
    NUMBER_SIGNS,
    Signs,
    count_signs,
    has_open_values,
    shown_by,
)
from airflow_provider_healthcheck.formats.types import ISO, TEXT, Moment


class OwnPlan(NamedTuple):
    fields: list[Field]
    """They read each of the file's values as the earlier fields do, so either may type it."""
    guesses: dict[str, Guess]


def plan_alike(
    earlier: Sequence[Field],
    first_guesses: Mapping[str, Guess],
    top_values: Callable[[int], Sequence[str]],
    reading: Reading,
    *,
    is_whole: bool,
) -> OwnPlan | None:
    """``None`` if the file must be planned afresh.

    :param top_values: Given the place of a field, its texts at the top of this file.
    :param is_whole: Whether those are all that the file has.
    """
    fields, guesses = list(earlier), dict[str, Guess]()
    for place, column in enumerate(earlier):
        if column.spelling is TEXT:
            continue
        values = top_values(place)
        if column.spelling is None:
            if not (guess := _guess_alike(column, values, first_guesses[column.name])):
                return None
            guesses[column.name] = guess
        if not (own := _field_alike(column, values, reading, is_whole=is_whole)):
            return None
        fields[place] = own
    return OwnPlan(fields, guesses)


def _field_alike(column: Field, values: Sequence[str], reading: Reading, *, is_whole: bool) -> Field | None:
    spelling = column.spelling
    is_blank = not any(text.strip() and text not in column.nulls for text in values)
    if is_blank or spelling is None or (isinstance(spelling, Amount) and spelling.dressed):
        own = plan_field(column.name, list(filter(None, values)), reading)
        if is_blank:
            return own if is_whole else None
        return replace(own, native=column.native) if own.spelling == spelling and _agree(own, column) else None
    if column.blank_on_top:
        return None
    if not column.signs or (isinstance(spelling, Moment) and spelling.layout == ISO):
        return column
    texts = [text for text in values if not isinstance(text, Typed)]
    signs = count_signs(texts, NUMBER_SIGNS if column.signs.keys() == NUMBER_SIGNS.keys() else DATE_SIGNS)
    return own if _agree(own := replace(column, signs=signs), column) else None


def _guess_alike(column: Field, values: Sequence[str], known: Guess) -> Guess | None:
    """All the values fit ``known``, so their own guess can grow no further. ``None`` if it stops short."""
    guess = UNSEEN
    for text in values:
        if text not in column.nulls and (guess := guess.admit(text)).spelling == known.spelling is not None:
            return known
    return guess if guess is UNSEEN else None


def _agree(own: Field, earlier: Field) -> bool:
    """What a lone 1.250 means depends on the file's other columns."""
    shown = shown_by(own.signs)
    if shown != shown_by(earlier.signs):
        return False
    return bool(shown) or (has_open_values(own.signs) == has_open_values(earlier.signs) and not _has_marks(own.signs))


def _has_marks(signs: Signs) -> bool:
    return any(signs[sign] for sign in NUMBER_SIGNS)
