"""The shape of a rule."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from airflow_provider_healthcheck.core.declarations.units import parse_duration
from airflow_provider_healthcheck.core.errors.advice import diagnose
from airflow_provider_healthcheck.core.errors.diagnosis import Cause, Diagnosis, ErrorKind, Side
from airflow_provider_healthcheck.core.errors.wording import code_name

_GAP = ".{0,100}?"
_LITERAL_START = re.compile(r"[a-z0-9 :'\"<,=/-]*(?![?*{])")
_REACH = 80
_MOST_COMPLAINTS = 20
# The prefixes of boto3 and ODBC end a sentence too: they name operations, drivers and servers in every message.
_SENTENCE_END = re.compile(r"[.!?;] |['\"], ?['\"]| operation: |\](?=[a-z])")
_SIDES = {"bad_data": "destination", "history_window": "source"}


@dataclass(frozen=True)
class Phrase:
    """A pattern over plain words. Its literal start is looked for first, so that few are ever compiled."""

    start: str
    rest: str

    @classmethod
    def parse(cls, text: str) -> "Phrase":
        start = match[0] if (match := _LITERAL_START.match(text)) else ""
        return cls(start, text.removeprefix(start).replace("~", _GAP))

    def is_in(self, words: str) -> bool:
        return self.start in words and any(self.find(words))

    def find(self, words: str) -> Iterator[re.Match[str]]:
        return re.finditer(f"{self.start}(?<![a-z]{self.start}){self.rest}", words)


@dataclass(frozen=True)
class Statement:
    """A subject and a complaint, near each other in one sentence and in either order."""

    subjects: tuple[Phrase, ...]
    complaints: tuple[Phrase, ...]

    def is_in(self, words: str) -> bool:
        found = (match for phrase in self.complaints if phrase.start in words for match in phrase.find(words))
        nearby = "\n".join(map(_surroundings, islice(found, _MOST_COMPLAINTS)))
        return bool(nearby) and any(subject.is_in(nearby) for subject in self.subjects)


@dataclass(frozen=True)
class BuiltinRule:
    diagnosis: Diagnosis
    codes: frozenset[str]
    wordings: tuple[Phrase | Statement, ...]
    only_with: frozenset[str]
    unless: frozenset[str]

    def matches(self, codes: set[str], words: str = "") -> bool:
        if (self.only_with and self.only_with.isdisjoint(codes)) or not self.unless.isdisjoint(codes):
            return False
        return not self.codes.isdisjoint(codes) or any(wording.is_in(words) for wording in self.wordings)


def builtin(
    name: str,
    cause: str,
    *,
    codes: str = "",
    phrases: str = "",
    subjects: str = "",
    complaints: str = "",
    only_with: str = "",
    unless: str = "",
    kind: str | None = None,
    side: str | None = None,
    advice: str | None = None,
    retry_after: str | None = None,
) -> BuiltinRule:
    """
    ``codes`` are names, such as ``NoSuchBucket``, or numbers by family, such as ``mysql:1205,1261-1265``.

    ``phrases`` are patterns set apart by a line end or `` | ``. They are matched against ``plain_words``, from the
    start of a word, and ``~`` stands for a short stretch of anything. ``subjects`` and ``complaints`` are written the
    same way and make a ``Statement``; a subject is a whole word, singular or plural. A rule with ``only_with``
    also needs one of those codes, and one with ``unless`` needs none of those.
    """
    diagnosis = diagnose(
        Cause(cause),
        kind=ErrorKind(kind) if kind else None,
        side=Side(side) if side else None,
        advice=advice,
        retry_after=parse_duration(retry_after).total_seconds() if retry_after else None,
        rule=name,
    )
    statements = [Statement(_parse(subjects, r"(?:e?s)?\b"), _parse(complaints))] if subjects else []
    return BuiltinRule(diagnosis, _codes(codes), (*_parse(phrases), *statements), _codes(only_with), _codes(unless))


def vendor(name: str, **codes_by_cause: str) -> tuple[BuiltinRule, ...]:
    """A rule for each cause that one vendor's codes stand for."""
    return tuple(
        builtin(f"{name}_{cause}", cause, codes=codes, side=_SIDES.get(cause))
        for cause, codes in codes_by_cause.items()
    )


def _parse(phrases: str, ending: str = "") -> tuple[Phrase, ...]:
    patterns = (phrase.strip() for line in phrases.splitlines() for phrase in line.split(" | "))
    return tuple(Phrase.parse(pattern + ending) for pattern in patterns if pattern)


def _codes(entries: str) -> frozenset[str]:
    return frozenset(code for entry in entries.split() for code in _expand(entry))


def _expand(entry: str) -> list[str]:
    family, colon, members = entry.partition(":")
    if not colon:
        return [code_name(entry)]
    return [f"{family}:{code}" for member in members.split(",") for code in _numbers(member)]


def _numbers(member: str) -> range | list[str]:
    first, _, last = member.partition("-")
    return range(int(first), int(last) + 1) if first and last else [member]


def _surroundings(complaint: re.Match[str]) -> str:
    words, start, end = complaint.string, complaint.start(), complaint.end()
    before = _SENTENCE_END.split(words[max(start - _REACH, 0) : start])[-1]
    after = _SENTENCE_END.split(words[end : end + _REACH])[0]
    return f"{before}{complaint[0]}{after}"
