"""The one format of an error rule, for the built-in rules and for those that users add."""

import re
from collections.abc import Sequence
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, ValidationInfo, model_validator

from airflow_provider_healthcheck.errors.diagnosis import Cause, Diagnosis, ErrorKind, Side, diagnose
from airflow_provider_healthcheck.errors.evidence import Evidence
from airflow_provider_healthcheck.errors.wording import code_name
from airflow_provider_healthcheck.models import Declaration
from airflow_provider_healthcheck.units import Duration

MOST_DOUBT = 4
BUILT_IN = "built in"

_LITERAL_START = re.compile(r"\^?([a-z0-9 :,/-]*)(?![?*{])")
_FEW_WORDS = r"[,:]? (?:\S*[^\s.] ){0,8}?"
_CLAUSE_START = r"(?:^|(?<=[:.,;)\]\d-] )|(?<=[(\[{>=]))"
_WIDEST_RANGE = 10_000


class ErrorRule(Declaration):
    """Says what an error is. Of ``code``, ``phrases`` and ``pattern``, all that are given must match."""

    name: str
    """What a diagnosis shows as its rule."""
    cause: Cause
    """What went wrong, such as ``auth`` or ``quota``."""
    pattern: re.Pattern[str] | None = None
    """A regular expression, searched for in the error's class and text as they are, names included."""
    code: str | None = None
    """A class or an error name, such as ``LedgerClosed``, or numbers by family, such as ``http:404,410-412``.

    Separate several with spaces. In a name, ``*`` stands for any letters: ``Ledger*Closed``.
    """
    phrases: tuple[str, ...] = ()
    """Lower-case regular expressions, of which one must match whole words of the error.

    The user's names and values read as ``x``. `` ~ `` is a few words of one sentence, and ``^`` starts a clause.
    """
    unless: str | None = None
    """Codes, written like ``code``, that stop the rule from applying."""
    doubt: Annotated[int, Field(ge=0, le=MOST_DOUBT)] = 0
    """The rule's rank. It is tried only if no rule with a lower number matches."""
    examples: tuple[str, ...] = ()
    """Sample messages, which this rule and no other should diagnose."""
    kind: ErrorKind | None = None
    """``blocker``, ``transient``, ``data`` or ``unknown``. By default, the kind that goes with the cause."""
    side: Side | None = None
    """Whether the ``source`` or the ``destination`` is at fault."""
    advice: str | None = None
    """What a person should do. By default, the cause's own advice."""
    retry_after: Duration | None = None
    """How long to wait before the next try."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            name: str,
            cause: str,
            pattern: str | re.Pattern[str] | None = None,
            code: str | None = None,
            phrases: Sequence[str] = (),
            unless: str | None = None,
            doubt: int = 0,
            examples: Sequence[str] = (),
            kind: str | None = None,
            side: str | None = None,
            advice: str | None = None,
            retry_after: str | timedelta | None = None,
        ) -> None: ...

    @model_validator(mode="after")
    def _can_match(self, info: ValidationInfo) -> Self:
        if self.pattern is None and not _codes(self.code) and not self.phrases:
            raise ValueError(f"The rule {self.name!r} would match every error. Give it a pattern, a code or phrases.")
        # The tests compile the built-in phrases. Doing so here would slow every first diagnosis.
        for phrase in () if info.context == BUILT_IN else self.phrases:
            try:
                matches_anything = _compile(phrase).fullmatch("")
            except re.error as error:
                raise ValueError(f"The phrase {phrase!r} is not a regular expression: {error}.") from None
            if matches_anything or re.search(r"(?<!\\)[A-Z]", phrase):
                raise ValueError(f"The phrase {phrase!r} must be one or more words in lower case.")
        return self

    def matches(self, evidence: Evidence, codes: set[str]) -> bool:
        if (self.code and not _is_among(self.code, codes)) or (self.unless and _is_among(self.unless, evidence.codes)):
            return False
        if self.pattern and not self.pattern.search(evidence.text):
            return False
        return not self.phrases or any(_is_in(phrase, evidence.words) for phrase in self.phrases)

    @property
    def diagnosis(self) -> Diagnosis:
        seconds = None if self.retry_after is None else self.retry_after.total_seconds()
        return diagnose(
            self.cause, kind=self.kind, side=self.side, advice=self.advice, retry_after=seconds, rule=self.name
        )


def parse_rules(text: bytes, origin: str | None = None) -> tuple[ErrorRule, ...]:
    """Read a YAML or JSON list of rules. Raises ``ValueError`` with the reason."""
    import yaml

    try:
        entries = yaml.load(text, yaml.CSafeLoader) or []
    except yaml.YAMLError as error:
        raise ValueError(f"The rules are not valid YAML: {error}") from None
    if not isinstance(entries, list):
        raise ValueError("Expected a list of rules, each starting with '- name:'.")
    return tuple(ErrorRule.model_validate(entry, context=origin) for entry in entries)


def _is_among(written: str, codes: set[str]) -> bool:
    if not codes.isdisjoint(_codes(written)):
        return True
    return "*" in written and any(map(_wildcards(written).fullmatch, codes))


@cache
def _wildcards(written: str) -> re.Pattern[str]:
    names = (name.replace("_", "").lower() for name in written.split() if "*" in name)
    return re.compile("|".join(re.escape(name).replace(r"\*", r"\w*") for name in names))


def _is_in(phrase: str, words: str) -> bool:
    """Its literal start is looked for first, so that few phrases are ever compiled."""
    return _literal_start(phrase) in words and bool(_compile(phrase).search(words))


@cache
def _literal_start(phrase: str) -> str:
    start = _LITERAL_START.match(phrase)
    has_alternative = "|" in re.sub(r"\([^()]*\)", "", re.sub(r"\([^()]*\)", "", phrase))
    return start[1].rstrip() if start and not has_alternative else ""


@cache
def _compile(phrase: str) -> re.Pattern[str]:
    start = _CLAUSE_START if phrase.startswith("^") else r"(?<!\w)(?<!\w-)"
    body = phrase.removeprefix("^").replace(" ~ ", _FEW_WORDS)
    return re.compile(rf"{start}(?:{body})(?:(?<!\w)|(?![\w-]))", re.MULTILINE)


@cache
def _codes(written: str | None) -> frozenset[str]:
    codes = set()
    for entry in (written or "").split():
        family, colon, members = entry.partition(":")
        codes |= (
            {f"{family}:{code}" for one in members.split(",") for code in _span(one)} if colon else {code_name(entry)}
        )
    return frozenset(codes)


def _span(member: str) -> range | list[str]:
    ends = re.fullmatch(r"(\d+)-(\d+)", member)
    if ends and not 0 <= int(ends[2]) - int(ends[1]) <= _WIDEST_RANGE:
        raise ValueError(f"The range of codes {member} must rise, by at most {_WIDEST_RANGE:,}.")
    return range(int(ends[1]), int(ends[2]) + 1) if ends else [member]
