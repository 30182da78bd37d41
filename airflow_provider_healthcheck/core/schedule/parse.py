"""The one way from what a person wrote to a cron."""

from functools import lru_cache

from airflow_provider_healthcheck.core.schedule.cron import checked_cron, looks_like_cron
from airflow_provider_healthcheck.core.schedule.sentence import read_sentence
from airflow_provider_healthcheck.core.schedule.timing import write_cron

MAX_LENGTH = 2000


@lru_cache(maxsize=2048)
def to_cron(text: str) -> str:
    """Five cron fields for a cron, a preset or a sentence; ValueError gives the reason for a refusal."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"A schedule has at most {MAX_LENGTH} characters, and this one has {len(text)}.")
    spaced = " ".join(text.split())
    try:
        return checked_cron(spaced if looks_like_cron(spaced) else write_cron(read_sentence(spaced)))
    except ValueError as error:
        raise ValueError(f"Cannot use the schedule {text!r}: {error}") from None
