"""Telling an outage of Airflow's own API from a connection or a Variable that really is not there.

Airflow reports both as "not found", which is a blocker: the task would fail for good over a restart of the database.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from airflow_provider_healthcheck.core.errors.evidence import gather_evidence
from airflow_provider_healthcheck.runtime.airflow_internals import api_outage, is_api_outage, is_served

_NOT_FOUND = re.compile(
    r"The conn_id `(?P<connection>[^`\n]{1,250})` isn't defined"
    r"|VARIABLE_NOT_FOUND: \{'message': 'Variable (?P<variable>[^\n]{1,250}) not found'"
)


def outage_behind(error: BaseException) -> Exception | None:
    """The outage that an error only seems not to be, found by asking again."""
    if not (missing := _NOT_FOUND.search(gather_evidence(error)[0].text)):
        return None
    try:
        return api_outage() if is_served(**missing.groupdict()) else None
    except Exception as second:
        return second if is_api_outage(second) else None


@contextmanager
def fetching_connections() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if outage := outage_behind(error):
            raise outage from None
        raise
