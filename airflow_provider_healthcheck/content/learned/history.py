"""What a feed has learned: a fold of its lessons and adoptions, in the order of the log."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cache
from itertools import takewhile
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer, TypeAdapter

from airflow_provider_healthcheck.content.learned.profile import Lesson
from airflow_provider_healthcheck.models import Record

_LATEST = {"hourly": 24 * 22, "daily": 91, "weekly": 56, "monthly": 38}
_FEWEST = {"hourly": 24 * 8, "daily": 56, "weekly": 56, "monthly": 38}
"""For a feed of many columns."""
_MOST_COLUMNS_IN_ALL = 12_000
_MARKED = 6
"""Older holidays and month ends that are kept, of each kind."""
_ALWAYS_LEARNED = 28
"""Good deliveries that are kept however long a fault lasts."""


@cache
def _adapter() -> TypeAdapter[tuple[Lesson, ...]]:
    return TypeAdapter(tuple[Lesson, ...])


def _pack(lessons: tuple[Lesson, ...]) -> str:
    return b64encode(zlib.compress(_adapter().dump_json(lessons, exclude_defaults=True), 3)).decode()


def _unpack(given: Any) -> Any:
    try:
        return _adapter().validate_json(zlib.decompress(b64decode(given))) if isinstance(given, str) else given
    except zlib.error as error:
        raise ValueError(str(error)) from None


class Learned(Record):
    """What the server publishes and a task reads."""

    lessons: Annotated[tuple[Lesson, ...], BeforeValidator(_unpack), PlainSerializer(_pack, when_used="json")] = ()
    """One for each slot, oldest first. Profiles are much alike, so their JSON is compressed."""

    def of_slot(self, slot: datetime) -> Lesson | None:
        return next((lesson for lesson in self.lessons if lesson.occasion.at == slot), None)

    def before(self, slot: datetime) -> list[Lesson]:
        return [lesson for lesson in self.lessons if lesson.occasion.at < slot]


def remember(learned: Learned, lesson: Lesson) -> Learned:
    """A slot's latest lesson replaces its others. Slots may come in any order."""
    at = lesson.occasion.at
    if (known := learned.of_slot(at)) and known.adopted and known.profile == lesson.profile:
        lesson = known
    lessons = sorted([*(other for other in learned.lessons if other.occasion.at != at), lesson], key=_slot_of)
    return _with_adopted(_worth_keeping(lessons), lesson.adopts)


def adopt(learned: Learned, slot: datetime) -> Learned:
    """A person calls a slot the new normal. That takes in the flagged slots next to it that show the same change."""
    return _with_adopted(learned.lessons, same_change(learned, slot))


def same_change(learned: Learned, slot: datetime) -> list[datetime]:
    """The slots that ``adopt`` takes in. There are none if this one is not flagged."""
    if (chosen := learned.of_slot(slot)) is None or chosen.is_learned:
        return []

    def is_alike(other: Lesson) -> bool:
        return not other.is_learned and set(other.unusual) == set(chosen.unusual)

    place = learned.lessons.index(chosen)
    around = [*takewhile(is_alike, learned.lessons[:place][::-1]), *takewhile(is_alike, learned.lessons[place:])]
    return sorted(map(_slot_of, around))


def _with_adopted(lessons: Sequence[Lesson], slots: Collection[datetime]) -> Learned:
    marked = (one.model_copy(update={"adopted": True}) if _slot_of(one) in slots else one for one in lessons)
    return Learned.model_construct(lessons=tuple(marked))


def _worth_keeping(lessons: Sequence[Lesson]) -> list[Lesson]:
    latest = lessons[-1]
    fitting = max(_FEWEST[latest.occasion.cadence], _MOST_COLUMNS_IN_ALL // (len(latest.profile.columns) or 1))
    # Of slots that come every few minutes, one an hour is enough to know the day and the week by.
    hourly = list({lesson.occasion.at.timestamp() // 3600: lesson for lesson in lessons}.values())
    kept = [*lessons[-_ALWAYS_LEARNED:], *hourly[-min(_LATEST[latest.occasion.cadence], fitting) :]]
    kept += [lesson for lesson in lessons if lesson.is_learned][-_ALWAYS_LEARNED:]
    for mark in {mark for lesson in lessons for mark in lesson.occasion.marks}:
        kept += [lesson for lesson in lessons if mark in lesson.occasion.marks][-_MARKED:]
    slots = set(map(_slot_of, kept))
    return [lesson for lesson in lessons if _slot_of(lesson) in slots]


def _slot_of(lesson: Lesson) -> datetime:
    return lesson.occasion.at
