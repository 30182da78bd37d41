"""A feed as the wizard's form holds it, and everything that is wrong with it so far.

A draft has a feed's keys. Its columns and stages may be lists of entries with a ``key``, since a form can hold blank
and repeated names, and a browser reorders the keys of a mapping.
"""

import json
from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import islice, takewhile
from typing import Any

from pydantic import ValidationError

from airflow_provider_healthcheck.content.check import NO_ONE_RULE
from airflow_provider_healthcheck.feeds.declarations.feed import WITHOUT_DISK, Feed, KeyPath, sample_slot
from airflow_provider_healthcheck.feeds.declarations.stages import NO_ONE_SCOPE
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.schedules.zones import describe_zone, zone_caution
from airflow_provider_healthcheck.models import REQUIRED, Record, list_problems
from airflow_provider_healthcheck.wizard.allowlist import Allowlist, Problem, escapes
from airflow_provider_healthcheck.wizard.changes import KeyChange, differences
from airflow_provider_healthcheck.wizard.paths import doubtful_paths, never_matching

Draft = dict[str, Any]
NEXT_SLOTS = 5
PAST_SLOTS_SHOWN = 31
_NAMED_LISTS: tuple[KeyPath, ...] = (("schema", "columns"), ("stages",))
TIMING_KEYS = ("schedule", "timezone", "holidays", "on_holiday", "start", "active")
_IN_A_FORM = {
    REQUIRED: "Fill this in.",
    NO_ONE_RULE: "Fill this in.",
    NO_ONE_SCOPE: "Name the column that holds each row's date.",
}
_SOURCE_KEYS = ("source", "conn_id")
_STAND_INS: Draft = {"name": "draft", "schedule": "@daily"}


class FieldProblem(Record):
    key: str
    """The path of the field in the draft, such as ``arrival.by`` or ``stages.0.conn_id``."""
    message: str


class NextSlot(Record):
    slot: str
    due: str
    source: str | None


class DraftReview(Record):
    problems: list[FieldProblem]
    cautions: list[FieldProblem] = []  # noqa: RUF012
    """What may be a mistake, but does not stop it from being published."""
    local_time: str | None = None
    """What the clock says in its time zone."""
    cron: str | None = None
    description: str | None = None
    slots: list[NextSlot] = []  # noqa: RUF012
    past_slots: list[NextSlot] = []  # noqa: RUF012
    """The latest of those that a first day in the past makes."""
    past_count: int = 0
    changes: list[KeyChange] = []  # noqa: RUF012
    """From the version that the edit began from. They are known once there are no problems."""


def to_draft(declaration: str) -> Draft:
    draft: Draft = json.loads(declaration)
    for path in _NAMED_LISTS:
        if named := _holder(draft, path).get(path[-1]):
            _holder(draft, path)[path[-1]] = [{"key": name, **fields} for name, fields in named.items()]
    return draft


def read_draft(
    draft: Draft, allowlist: Allowlist, now: datetime, base: str | None = None
) -> tuple[Feed | None, list[FieldProblem]]:
    """The feed, if the draft is one that may be published; otherwise each fault beside its field.

    ``base`` is the declaration that the edit began from. A feed that has left the allowlist can still be switched off.
    """
    values, positions, problems = _with_mappings(draft)
    try:
        feed = _validate(values)
    except ValidationError as error:
        problems += [(key, _IN_A_FORM.get(text, text)) for key, text in list_problems(error)]
        problems += [found for found in _source_problems(draft, allowlist, now) if found[0] not in dict(problems)]
    else:
        if feed.active or not base or any(change.key != "active" for change in differences(base, feed.to_json())):
            problems += _place_problems(feed, allowlist, now)
        if not problems:
            return feed, []
    return None, _beside_fields(problems, positions)


def _place_problems(feed: Feed, allowlist: Allowlist, now: datetime) -> list[Problem]:
    if feed.active and (ran_out := feed.calendar.ran_out(now)):
        return [(("schedule",), ran_out)]
    slot = next(iter(_next_slots(feed, now)), None) or sample_slot(feed)
    refused = allowlist.problems(feed) or list(escapes(feed, slot, allowlist))
    return refused or list(never_matching(feed, slot, allowlist))


def _source_problems(draft: Draft, allowlist: Allowlist, now: datetime) -> list[Problem]:
    """A feed's parts are compared only once each is valid, and the source should not wait for the others."""
    try:
        return _place_problems(_validate(_STAND_INS | _only(draft, *_SOURCE_KEYS)), allowlist, now)
    except ValidationError as error:
        return list_problems(error)


def review_draft(
    draft: Draft, allowlist: Allowlist, now: datetime, base: str | None = None, *, past: timedelta | None = None
) -> DraftReview:
    """The schedule and the paths are shown as soon as they can be, whatever else is wrong.

    ``past`` is how far back a first day in the past makes slots, if it makes any.
    """
    feed, problems = read_draft(draft, allowlist, now, base)
    zone = feed or _part_of(draft, "timezone")
    local_time = describe_zone(zone.timezone, now) if zone else None
    cautions: list[Problem] = [(("timezone",), text)] if zone and (text := zone_caution(zone.timezone)) else []
    timing = feed or _part_of(draft, *TIMING_KEYS, "arrival") or _part_of(draft, *TIMING_KEYS)
    if timing is None or "schedule" not in draft:
        return DraftReview(problems=problems, cautions=_beside_fields(cautions, {}), local_time=local_time)
    upcoming, source = _next_slots(timing, now), None
    if draft.get("source") and (placed := feed or _part_of(draft, *TIMING_KEYS, *_SOURCE_KEYS)):
        source = placed.source if isinstance(placed.source, str) else None
        cautions += doubtful_paths(placed, sample_slot(placed), allowlist)

    def shown(slot: Slot) -> NextSlot:
        return NextSlot(slot=_long(slot, slot.at), due=_long(slot, slot.due), source=source and _path(slot, source))

    fired = _past_slots(timing, now, past) if timing.active and past else []
    return DraftReview(
        problems=problems,
        cautions=_beside_fields(cautions, _with_mappings(draft)[1]),
        local_time=local_time,
        cron=timing.calendar.cron,
        description=timing.calendar.description,
        slots=[shown(slot) for slot in upcoming if timing.active],
        past_slots=[shown(timing.slot_at(at)) for at in fired[-PAST_SLOTS_SHOWN:]],
        past_count=len(fired),
        changes=differences(base, feed.to_json()) if feed and base else [],
    )


def _validate(values: Draft) -> Feed:
    """The disk may be looked at only where the allowlist permits."""
    return Feed.model_validate(values, context=WITHOUT_DISK)


def _only(draft: Draft, *keys: str) -> Draft:
    return {key: draft[key] for key in keys if key in draft}


def _part_of(draft: Draft, *keys: str) -> Feed | None:
    try:
        return _validate(_STAND_INS | {"source": "draft"} | _only(draft, *keys))
    except ValidationError:
        return None


def _path(slot: Slot, source: str) -> str | None:
    """A template that the allowlist refuses may work for one slot and not for another."""
    try:
        return slot.render(source)
    except ValueError:
        return None


def _beside_fields(problems: list[Problem], positions: Mapping[KeyPath, int]) -> list[FieldProblem]:
    return [FieldProblem(key=_field(key, positions), message=message) for key, message in problems]


def _next_slots(feed: Feed, now: datetime) -> list[Slot]:
    return [feed.slot_at(at) for at in islice(feed.calendar.starting(max(now, feed.starts_at or now)), NEXT_SLOTS)]


def _past_slots(feed: Feed, now: datetime, past: timedelta) -> list[datetime]:
    """The monitor lists the recent ones, and Airflow runs the latest however old it is."""
    if (start := feed.starts_at) is None:
        return []
    recent = list(takewhile(now.__gt__, feed.calendar.starting(max(start, now - past))))
    return recent or [at for at in [feed.calendar.preceding(now)] if at and at >= start]


def _long(slot: Slot, instant: datetime) -> str:
    return f"{instant.astimezone(slot.local.tzinfo):%a} {slot.describe(instant)}"


def _holder(values: Draft, path: KeyPath) -> dict[Any, Any]:
    holder = values.get(str(path[0])) if len(path) > 1 else values
    return holder if isinstance(holder, dict) else {}


def _with_mappings(draft: Draft) -> tuple[Draft, dict[KeyPath, int], list[Problem]]:
    values = {key: dict(value) if isinstance(value, Mapping) else value for key, value in draft.items()}
    positions: dict[KeyPath, int] = {}
    problems: list[Problem] = []
    for path in _NAMED_LISTS:
        entries = _holder(values, path).get(path[-1])
        if isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries):
            named = _holder(values, path)[path[-1]] = {}
            for position, entry in enumerate(entries):
                name = str(entry.get("key", ""))
                if not name or name in named:
                    problems.append(((*path, position, "key"), "This name is used twice." if name else "Fill this in."))
                else:
                    named[name] = {key: value for key, value in entry.items() if key != "key"}
                    positions[*path, name] = position
    return values, positions, problems


def _field(key: KeyPath, positions: Mapping[KeyPath, int]) -> str:
    for path in _NAMED_LISTS:
        entry, rest = key[: len(path) + 1], key[len(path) + 1 :]
        if entry in positions:
            key = (*path, positions[entry], *(rest if rest and rest != ("[key]",) else ("key",)))
    return ".".join(map(str, key))
