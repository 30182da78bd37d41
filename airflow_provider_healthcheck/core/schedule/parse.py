"""The one way from what a person wrote to a cron."""

from functools import lru_cache

from airflow_provider_healthcheck.core.schedule.cron import checked_cron


@lru_cache(maxsize=2048)
def to_cron(text: str) -> str:
    """Five cron fields for a cron or a preset; ValueError gives the reason for a refusal."""
    try:
        return checked_cron(" ".join(text.split()))
    except ValueError as error:
        raise ValueError(f"Cannot use the schedule {text!r}: {error}.") from None
