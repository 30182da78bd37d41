"""The exit codes after which a command is never run again."""

import re
from collections.abc import Iterable

from airflow_provider_healthcheck.core.errors.evidence import gather_evidence

ExitCodes = int | range | str | Iterable[int | range | str]


def parse_exit_codes(given: ExitCodes) -> tuple[range, ...]:
    """Read ``2``, ``range(64, 79)``, ``"2, 64-78"`` or a list of these."""
    if isinstance(given, range):
        return (given,)
    if isinstance(given, str) and "," in given:
        return parse_exit_codes(given.split(","))
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(codes for entry in given for codes in parse_exit_codes(entry))
    match = re.fullmatch(r"\s*(-?\d{1,5})(?:\s*-\s*(\d{1,5}))?\s*", str(given))
    if not match or not (codes := range(int(match[1]), int(match[2] or match[1]) + 1)):
        raise ValueError(f"{given!r} is not an exit code or a range of them. Write 2, '64-78' or range(64, 79).")
    return (codes,)


def find_exit_code(error: BaseException) -> int | None:
    """From the exception's fields or, as for BashOperator, its message."""
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        return error.code
    for failure in gather_evidence(error):
        for code in (*sorted(failure.field_codes), *sorted(failure.codes)):
            if match := re.fullmatch(r"exit:(-?\d+)", code):
                return int(match[1])
    return None
