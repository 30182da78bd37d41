"""What a task keeps for OpenLineage as it runs."""

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from airflow_provider_healthcheck.events.results import CheckResult, Control, Outcome
from airflow_provider_healthcheck.lineage.assertions import rows_read
from airflow_provider_healthcheck.names import LANDING

if TYPE_CHECKING:
    from airflow_provider_healthcheck.error_views.task.slot_view import SlotView
    from airflow_provider_healthcheck.feeds.landing import Checked
    from airflow_provider_healthcheck.feeds.state import Landed
    from airflow_provider_healthcheck.feeds.task.run_slot import RunSlot

log = logging.getLogger(__name__)
_ARRIVALS = {
    "on_time": Outcome.PASSED,
    "breached": Outcome.WARNING,
    "missing": Outcome.FAILED,
    "unchecked": Outcome.UNCHECKED,
}


class Notes:
    """A plain class, which the provider cannot write out when it is set to send all of a task's attributes."""

    def __init__(self, *, wanted: bool = False) -> None:
        self._wanted = wanted
        self.subject: RunSlot | None = None
        self.results: dict[tuple[Control, str, str | None], CheckResult] = {}
        self.landed: Landed | None = None
        self.view: SlotView | None = None
        self.rows: dict[str, int | None] = {}
        self.columns: dict[str, Sequence[Any]] = {}

    def add(self, subject: "RunSlot", result: CheckResult) -> None:
        self.subject = subject
        self.results[result.control, result.stage, result.source_stage] = result

    def add_arrival(self, subject: "RunSlot", status: str) -> None:
        self.add(subject, CheckResult(control=Control.ARRIVAL, outcome=_ARRIVALS.get(status, Outcome.NOT_APPLICABLE)))

    def add_delivery(self, checked: "Checked", view: "SlotView | None" = None) -> None:
        self.landed, self.view = checked.landed, view
        self.rows[LANDING] = rows_read(LANDING, checked.results)

    def describe(self, places: Mapping[str, Any]) -> None:
        """Take the count of each stage's ``Place`` and a table's columns, while the task still has them open."""
        for stage, place in places.items() if self._wanted else ():
            try:
                self.rows[stage] = None if place.faults else place.measures.rows + place.set_aside
                if place.watch.table:
                    self.columns[stage] = place.rows.columns
            except Exception as error:
                log.warning("Lineage has no description of %s: %s", stage, type(error).__name__)


def notes_of(task: Any) -> Notes:
    """Those of a task that reports no lineage are thrown away."""
    return getattr(task, "_lineage_notes", None) or Notes()
