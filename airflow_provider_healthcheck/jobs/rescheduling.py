"""Giving up the worker slot until later."""

from datetime import UTC, datetime

from airflow.sdk.exceptions import AirflowRescheduleException

from airflow_provider_healthcheck.core.budget import RESCHEDULE_MARGIN


def rescheduled(at: datetime) -> AirflowRescheduleException:
    return AirflowRescheduleException(max(at, datetime.now(UTC) + RESCHEDULE_MARGIN))
