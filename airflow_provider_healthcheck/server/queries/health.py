"""The groups that statuses fall into, and what is left of a status when the monitor has stopped."""

from enum import StrEnum

from airflow_provider_healthcheck.core.checks import Control
from airflow_provider_healthcheck.core.status.model import Status


class Health(StrEnum):
    AT_RISK = "at_risk"
    PENDING = "pending"
    HEALTHY = "healthy"
    NOT_APPLICABLE = "not_applicable"
    UNKNOWN = "unknown"


def health_of(status: Status, stale: bool = False) -> Health:
    """Without the monitor, bad news still stands but good news may have been overtaken."""
    if status.at_risk:
        return Health.AT_RISK
    if status is Status.NOT_APPLICABLE:
        return Health.NOT_APPLICABLE
    if stale:
        return Health.UNKNOWN
    return Health.HEALTHY if status.healthy else Health.PENDING


def label_of(status: Status, control: Control | None = None, stale: bool = False) -> str:
    return "Unknown" if health_of(status, stale) is Health.UNKNOWN else status.label(control)
