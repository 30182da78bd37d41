"""``healthcheck classify``: what an error message means."""

import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from pydantic import ValidationError

from airflow_provider_healthcheck.cli.output import HEALTHY, JsonFlag, UsageError, print_json, print_line
from airflow_provider_healthcheck.core.declarations.base import list_problems
from airflow_provider_healthcheck.core.errors import classify as classifier
from airflow_provider_healthcheck.core.errors.custom import ErrorRule, parse_rules


def classify(
    message: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    rules: Path | None = None,
    as_json: JsonFlag = False,
) -> int:
    """
    Say whether an error is a blocker, transient, bad data or unknown, and what to do about it.

    Parameters
    ----------
    message
        The error's text or traceback, or - to read it from standard input.
    rules
        A YAML file of your own rules, tried before the built-in ones.
    """
    text = sys.stdin.buffer.read().decode(errors="replace") if message == "-" else message
    if not text.strip():
        raise UsageError("The message is empty. Give an error's text in quotes, or - to read it from standard input.")
    diagnosis = classifier.classify(text, _read_rules(rules) if rules else (), now=datetime.now(UTC))
    fields = diagnosis.model_dump(mode="json")
    if as_json:
        print_json(fields)
        return HEALTHY
    for name, value in fields.items():
        if value is not None:
            print_line(f"{name.replace('_', ' '):<12} {f'{value:g} s' if name == 'retry_after' else value}")
    return HEALTHY


def _read_rules(path: Path) -> tuple[ErrorRule, ...]:
    try:
        return parse_rules(path.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read the rules in {path}: {error.strerror}.") from None
    except ValidationError as error:
        key, problem = list_problems(error)[0]
        raise UsageError(f"{path}: {''.join(f'{part}: ' for part in key)}{problem}") from None
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None
