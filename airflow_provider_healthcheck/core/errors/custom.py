"""Rules that users add. They are tried before the built-in ones."""

import re
from typing import Self

from pydantic import model_validator

from airflow_provider_healthcheck.core.declarations.base import Declaration
from airflow_provider_healthcheck.core.declarations.units import Duration
from airflow_provider_healthcheck.core.errors.advice import diagnose
from airflow_provider_healthcheck.core.errors.diagnosis import Cause, Diagnosis, ErrorKind, Side
from airflow_provider_healthcheck.core.errors.evidence import Evidence
from airflow_provider_healthcheck.core.errors.wording import code_name


class ErrorRule(Declaration):
    """Says what an error is. Where both ``pattern`` and ``code`` are given, both must match."""

    name: str
    cause: Cause
    pattern: re.Pattern[str] | None = None
    """A regular expression, searched for in the error's class and text."""
    code: str | None = None
    """An exception class or an error name, such as ``LedgerClosed``, or a number by family, such as ``http:404``."""
    kind: ErrorKind | None = None
    """By default, the cause's own."""
    side: Side | None = None
    advice: str | None = None
    retry_after: Duration | None = None

    @model_validator(mode="after")
    def _needs_something_to_match(self) -> Self:
        if self.pattern is None and not self.code:
            raise ValueError(f"The rule {self.name!r} would match every error. Give it a pattern or a code.")
        return self

    def matches(self, evidence: Evidence) -> bool:
        has_code = not self.code or not evidence.codes.isdisjoint({self.code, code_name(self.code)})
        return has_code and (self.pattern is None or bool(self.pattern.search(evidence.text)))

    @property
    def diagnosis(self) -> Diagnosis:
        seconds = None if self.retry_after is None else self.retry_after.total_seconds()
        return diagnose(
            self.cause, kind=self.kind, side=self.side, advice=self.advice, retry_after=seconds, rule=self.name
        )


def parse_rules(text: bytes) -> tuple[ErrorRule, ...]:
    """Read a YAML or JSON list of rules. Raises ``ValueError`` with the reason."""
    import yaml

    try:
        entries = yaml.safe_load(text) or []
    except yaml.YAMLError as error:
        raise ValueError(f"The rules are not valid YAML: {error}") from None
    if not isinstance(entries, list):
        raise ValueError("Expected a list of rules, each starting with '- name:'.")
    return tuple(map(ErrorRule.model_validate, entries))
