"""The shape of a rule."""

import re
from dataclasses import dataclass

from airflow_provider_healthcheck.core.declarations.units import parse_duration
from airflow_provider_healthcheck.core.errors.advice import diagnose
from airflow_provider_healthcheck.core.errors.diagnosis import Cause, Diagnosis, ErrorKind, Side
from airflow_provider_healthcheck.core.errors.wording import code_name

_GAP = ".{0,100}?"
_LITERAL_START = re.compile(r"[a-z0-9 :'\"<,=/-]*(?![?*{])")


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
        return self.start in words and bool(re.search(f"{self.start}(?<![a-z]{self.start}){self.rest}", words))


@dataclass(frozen=True)
class BuiltinRule:
    diagnosis: Diagnosis
    codes: frozenset[str]
    phrases: tuple[Phrase, ...]

    def matches(self, codes: set[str], words: str = "") -> bool:
        return not self.codes.isdisjoint(codes) or any(phrase.is_in(words) for phrase in self.phrases)


def builtin(
    name: str,
    cause: str,
    *,
    codes: str = "",
    phrases: str = "",
    kind: str | None = None,
    side: str | None = None,
    advice: str | None = None,
    retry_after: str | None = None,
) -> BuiltinRule:
    """
    ``codes`` are names, such as ``NoSuchBucket``, or numbers by family, such as ``mysql:1205,1213``.

    ``phrases`` are patterns set apart by a line end or `` | ``. They are matched against ``plain_words``, from the
    start of a word, and ``~`` stands for a short stretch of anything.
    """
    diagnosis = diagnose(
        Cause(cause),
        kind=ErrorKind(kind) if kind else None,
        side=Side(side) if side else None,
        advice=advice,
        retry_after=parse_duration(retry_after).total_seconds() if retry_after else None,
        rule=name,
    )
    patterns = [phrase.strip() for line in phrases.splitlines() for phrase in line.split(" | ")]
    expanded = frozenset(code for entry in codes.split() for code in _expand(entry))
    return BuiltinRule(diagnosis, expanded, tuple(Phrase.parse(pattern) for pattern in patterns if pattern))


def _expand(entry: str) -> list[str]:
    family, colon, members = entry.partition(":")
    return [f"{family}:{member}" for member in members.split(",")] if colon else [code_name(entry)]
