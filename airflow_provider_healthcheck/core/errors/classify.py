"""Deciding what an error is."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import product

from airflow_provider_healthcheck.core.errors.advice import diagnose
from airflow_provider_healthcheck.core.errors.custom import ErrorRule
from airflow_provider_healthcheck.core.errors.diagnosis import Cause, Diagnosis, ErrorKind
from airflow_provider_healthcheck.core.errors.evidence import Evidence, gather_evidence
from airflow_provider_healthcheck.core.errors.exceptions import (
    BadDataError,
    BlockerError,
    RetriesSpentError,
    TransientError,
)
from airflow_provider_healthcheck.core.errors.fields import read_field
from airflow_provider_healthcheck.core.errors.retry_after import find_retry_after
from airflow_provider_healthcheck.core.errors.rules import (
    certain,
    clouds,
    databases,
    hints,
    mistakes,
    overrides,
    reasons,
    services,
    symptoms,
)
from airflow_provider_healthcheck.core.errors.rules.rule import BuiltinRule
from airflow_provider_healthcheck.core.errors.sides import find_side

# Where a message holds two services' codes, the one that may pass decides.
_SERVICES = sorted((*clouds.RULES, *services.RULES), key=lambda rule: rule.diagnosis.kind is not ErrorKind.TRANSIENT)
_CODED = (*databases.RULES, *_SERVICES)
_CLEAR = (*certain.RULES, *overrides.RULES, *_CODED, *reasons.RULES, *mistakes.RULES, *symptoms.RULES)
_DECLARED_IN_TEXT = {
    "BadDataError": BadDataError,
    "CheckFailedError": BadDataError,
    "BlockerError": BlockerError,
    "TransientError": TransientError,
    "RetriesSpentError": RetriesSpentError,
}
_DECLARING_CLASS = re.compile(rf"^ {{0,8}}(?:[\w.]{{1,100}}\.)?({'|'.join(_DECLARED_IN_TEXT)})(?::|$)", re.MULTILINE)


def classify(error: BaseException | str, rules: Sequence[ErrorRule] = (), *, now: datetime | None = None) -> Diagnosis:
    """
    Diagnose an exception, with its whole chain, or the text of one.

    ``rules`` are tried before the built-in ones. ``now`` is needed only for a ``Retry-After`` that is a date, in a
    reply that has no ``Date`` of its own.
    """
    if not isinstance(error, BaseException | str):
        raise TypeError(f"classify takes an exception or its text, not {type(error).__name__}.")
    failures = gather_evidence(error)
    for failure in failures:
        if found := _declared(failure, rules) or _by_rule(failure, rules):
            return _with_particulars(found, failure, now)
    for weak, failure in product((hints.RULES, hints.LAST_RESORT), failures):
        if found := _first(weak, failure.field_codes) or _first(weak, failure.codes, failure.words):
            return _with_particulars(found, failure, now)
    return diagnose(Cause.OTHER)


def _declared(failure: Evidence, rules: Sequence[ErrorRule]) -> Diagnosis | None:
    """The diagnosis that an exception carries, made more exact by the rules if it names no cause."""
    carried = (read_field(error, "diagnosis") for error in failure.errors)
    declared = next((diagnosis for diagnosis in carried if isinstance(diagnosis, Diagnosis)), None)
    if declared is None and (named := _DECLARING_CLASS.search(failure.text)):
        declared = _DECLARED_IN_TEXT[named[1]]().diagnosis
    if declared is None or declared.cause is not Cause.OTHER:
        return declared
    found = _by_rule(failure, rules)
    if found is None or found.kind is not declared.kind:
        return declared
    own_advice = declared.advice not in (BlockerError.usual_advice, TransientError.usual_advice)
    return declared.model_copy(update={"cause": found.cause, "advice": declared.advice if own_advice else found.advice})


def _by_rule(failure: Evidence, rules: Sequence[ErrorRule]) -> Diagnosis | None:
    if custom := next((rule for rule in rules if rule.matches(failure)), None):
        return custom.diagnosis
    by_text = _first(_CLEAR, failure.codes, failure.words)
    by_field = _first((*overrides.RULES, *_CODED), failure.field_codes)
    # A field outranks the text, which may still say the same more exactly.
    return by_field if by_field and (by_text is None or by_text.kind is not by_field.kind) else by_text


def _first(rules: Iterable[BuiltinRule], codes: set[str], words: str = "") -> Diagnosis | None:
    return next((rule.diagnosis for rule in rules if rule.matches(codes, words)), None)


def _with_particulars(found: Diagnosis, failure: Evidence, now: datetime | None) -> Diagnosis:
    asked = find_retry_after(failure, now) if found.kind is ErrorKind.TRANSIENT else None
    retry_after = found.retry_after if asked is None else asked
    return found.model_copy(update={"side": found.side or find_side(failure.words), "retry_after": retry_after})
