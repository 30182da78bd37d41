"""Whether a DAG's failures are enough to stop it."""

from collections.abc import Sequence

from airflow_provider_healthcheck.core.breakers.model import Failure
from airflow_provider_healthcheck.core.breakers.settings import BreakerSettings
from airflow_provider_healthcheck.core.declarations.units import format_duration
from airflow_provider_healthcheck.core.errors.diagnosis import ErrorKind

TOO_OLD_RULE = "run_too_old"
HELD_RULE = "run_held"
_GRAVEST_FIRST = [ErrorKind.BLOCKER, ErrorKind.UNKNOWN, ErrorKind.TRANSIENT, ErrorKind.DATA]


def counts_against_dag(failure: Failure) -> bool:
    """A bad delivery is the sender's fault. A run refused for its age, or held until it timed out, is not the DAG's."""
    if failure.exception == "CouldNotCheckError":
        return True
    return failure.diagnosis.kind is not ErrorKind.DATA and failure.diagnosis.rule not in (TOO_OLD_RULE, HELD_RULE)


def gravest(failures: Sequence[Failure]) -> Failure:
    """The failure that stands for a run."""
    return min(failures, key=lambda f: (not counts_against_dag(f), _GRAVEST_FIRST.index(f.diagnosis.kind), f.at))


def why_it_trips(settings: BreakerSettings, streak: Sequence[Failure], ongoing: Failure | None = None) -> str | None:
    """
    The reason to open, if there is one.

    ``streak`` has a failure for each counted run since the last success. ``ongoing`` is that of a task which is still
    being retried, and can show only that an error persists.
    """
    blockers = sum(failure.diagnosis.kind is ErrorKind.BLOCKER for failure in streak)
    if settings.failures and len(streak) >= settings.failures:
        return "a run failed" if len(streak) == 1 else f"{len(streak)} runs in a row failed"
    if settings.blockers and blockers >= settings.blockers:
        return "a run failed on a blocker" if blockers == 1 else f"{blockers} runs failed on a blocker"
    failures = [*streak, ongoing] if ongoing else streak
    if settings.persists_for and failures:
        lasted = max(failure.at for failure in failures) - min(failure.since or failure.at for failure in failures)
        if lasted >= settings.persists_for:
            return f"errors have persisted for more than {format_duration(settings.persists_for)}"
    return None
