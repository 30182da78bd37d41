"""What a delivery is compared with, to catch one that was sent again."""

from airflow_provider_healthcheck.core.feed_state import History
from airflow_provider_healthcheck.core.slots import Slot


def previous_digest(history: History, slot: Slot) -> str | None:
    """That of the latest earlier slot, so that a rerun is not taken for a repeat of itself."""
    return next((past.digest for past in reversed(history.slots) if past.slot < slot.at and past.digest), None)
