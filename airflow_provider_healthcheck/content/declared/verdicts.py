"""What was counted for each check, and what that comes to."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal

from airflow_provider_healthcheck.content.check import Check
from airflow_provider_healthcheck.content.declared.plan import StageChecks
from airflow_provider_healthcheck.content.declared.syntax import ExpressionError
from airflow_provider_healthcheck.content.results import CHECK_FAILED, Judged, broken
from airflow_provider_healthcheck.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.events.results import Control, Finding, Outcome
from airflow_provider_healthcheck.tables.engines import CannotMeasureError
from airflow_provider_healthcheck.text import counted, quote_name

log = logging.getLogger(__name__)
_FLOAT_DIGITS = 12
"""Engines add floats in any order, so the digits after these differ."""
_NO_ROWS = "There are no rows to check."


@dataclass
class Answer:
    check: Check
    bad: int = 0
    misfits: int = 0
    """The rows with text that could not be read as what the expression needs."""
    value: object = None
    file: str | None = None
    lines: list[int] = field(default_factory=list)
    """Of the first bad rows, in ``file``."""
    file_name: str = ""
    unit: str = "line"
    blind: Diagnosis | None = None
    """Why it could not be checked."""


@contextmanager
def attempt(plan: StageChecks, answers: Sequence[Answer]) -> Iterator[None]:
    """An error leaves these checks unchecked, and the others go on. Its text may quote a row, so it is only logged."""
    try:
        yield
    except ExpressionError as error:
        blind = CannotMeasureError(f"{error} Correct the check, or declare the column's type.").diagnosis
    except CannotMeasureError as error:
        blind = error.diagnosis
    except Exception as error:
        log.warning("Could not check %s: %s: %s", ", ".join(c.check.name for c in answers), type(error).__name__, error)
        blind = plan.reach.diagnose(error)
    else:
        return
    for answer in answers:
        answer.blind = answer.blind or blind


def judge(answer: Answer, rows: int) -> Judged:
    return _judge(answer, rows) or _judge_bad_rows(answer, rows, holds=_is_within_limit(answer, rows))


def judge_quarantined(answer: Answer, rows: int, *, good: int, view_holds: bool) -> Judged:
    """The error view's limit stands for a check that has none of its own, and some row must be left."""
    holds = _is_within_limit(answer, rows) if answer.check.max_bad else view_holds
    note = f"{'They are' if answer.bad > 1 else 'It is'} in the quarantine"
    if not good:
        note += ", and no good row is left"
    elif not (holds or answer.check.max_bad):
        note += ", which has more rows than the error view's max_bad"
    return _judge(answer, rows) or _judge_bad_rows(answer, rows, f"{note}.", holds=holds and bool(good))


def _is_within_limit(answer: Answer, rows: int) -> bool:
    return answer.check.max_bad is not None and answer.bad <= answer.check.max_bad.rows_of(rows)


def _judge(answer: Answer, rows: int) -> Judged | None:
    """Unless it has bad rows."""
    check = answer.check
    if answer.blind:
        found = f"The check {check.name} could not be made. {answer.blind.advice}"
        finding = Finding(control=Control.CONTENT, code="CHECK_NOT_MADE", message=found, check=check.name)
        return Judged(check.name, Outcome.UNCHECKED, found, (finding,), answer.blind, advisory=check.severity == "warn")
    if check.measure:
        return _judge_measure(answer, rows)
    if answer.bad:
        return None
    if rows or check.sql:
        return Judged(check.name, Outcome.PASSED, "No row is bad." if check.sql else f"0 of {counted(rows)} are bad.")
    return Judged(check.name, Outcome.NOT_APPLICABLE, _NO_ROWS)


def _judge_bad_rows(answer: Answer, rows: int, note: str = "", *, holds: bool) -> Judged:
    check, is_one = answer.check, answer.bad == 1
    found = (
        f"{counted(answer.bad) if check.sql else f'{answer.bad:,} of {counted(rows)}'} {'is' if is_one else 'are'} bad"
    )
    if check.max_bad and check.max_bad.amount:
        found += f", {'within' if _is_within_limit(answer, rows) else 'more than'} max_bad ({check.max_bad})"
    lines = ", ".join(map(str, answer.lines)) + ", ..." * (answer.bad > len(answer.lines))
    place = f": {answer.unit}{'' if is_one else 's'} {lines} of {answer.file_name}" if answer.lines else ""
    problem = " ".join(filter(None, [f"{found}{place}.", _rule(check), _unreadable(answer), note]))
    found += ", and quarantined" if note else ""
    findings = (_finding(answer, problem, answer.bad),) if note or not holds else ()
    return Judged(check.name, Outcome.PASSED if holds else broken(check.severity), f"{found}.", findings)


def _judge_measure(answer: Answer, rows: int) -> Judged:
    check, value = answer.check, answer.value
    log.info("Check %s: %s is %s", check.name, check.measure, value)
    if value is None and not rows:
        return Judged(check.name, Outcome.NOT_APPLICABLE, _NO_ROWS)
    number = None if value is None else Decimal(f"{value:.{_FLOAT_DIGITS}g}" if _has_noise(value) else str(value))
    if answer.misfits:
        problem = "could not take in every row"
    elif number is None or number.is_nan():
        problem = "has no value, as when its column is all null or it divides by zero"
    elif check.min is not None and number < Decimal(str(check.min)):
        problem = f"is below min ({check.min})"
    elif check.max is not None and number > Decimal(str(check.max)):
        problem = f"is above max ({check.max})"
    else:
        return Judged(check.name, Outcome.PASSED, "It is within its bounds.")
    advice = _unreadable(answer) or ("" if number is None else "A task that runs the check logs its value.")
    finding = _finding(answer, f"{' '.join(str(check.measure).split())} {problem}. {advice}".strip(), None)
    return Judged(check.name, broken(check.severity), f"It {problem}.", (finding,))


def _has_noise(value: object) -> bool:
    return isinstance(value, float) and not value.is_integer()


def _rule(check: Check) -> str:
    names = ", ".join(map(quote_name, check.unique or check.columns))
    if check.references:
        where = getattr(check.references, "name", None) or getattr(check.references, "path", "")
        return f"Each row's {names} must be in {where}."
    if check.unique:
        return f"No two rows may have the same {names}."
    return f"Each row must meet: {' '.join(check.expect.split())}." if check.expect else "Its query must return none."


def _unreadable(answer: Answer) -> str:
    problem = "text that cannot be read as the number, date or truth value that the check needs"
    advice = "If it is only spelt another way, declare the column's type and format."
    return f"{counted(answer.misfits)} had {problem}. {advice}" if answer.misfits else ""


def _finding(answer: Answer, problem: str, bad_rows: int | None) -> Finding:
    return Finding(
        control=Control.CONTENT,
        code=CHECK_FAILED,
        message=f"Check {answer.check.name}: {problem}",
        check=answer.check.name,
        bad_rows=bad_rows,
        file=answer.file,
        lines=tuple(answer.lines),
    )
