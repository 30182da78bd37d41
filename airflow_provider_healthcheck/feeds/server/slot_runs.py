"""The run that serves a slot: which of its tasks stopped it, and running those again."""

from datetime import datetime
from functools import cached_property

from sqlalchemy import select
from sqlalchemy.orm import Session

import airflow_provider_healthcheck
from airflow_provider_healthcheck._airflow.task_instances import RunTasks
from airflow_provider_healthcheck.events.model import EventKind
from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.server.slots import feeds_declared_by
from airflow_provider_healthcheck.feeds.status.model import REPORT_KINDS, TaskRef
from airflow_provider_healthcheck.names import LANDING
from airflow_provider_healthcheck.server.db.tables import event_table

event = event_table.c


def how_to_run(dag_id: str, slot: Slot) -> str:
    return f'To run it, trigger the DAG {dag_id} with the conf {{"slot": "{slot.local.isoformat()}"}}.'


class SlotRun:
    """By default, the latest run that reported on the slot, or else the latest that ended without doing so."""

    def __init__(
        self, session: Session, feed: str, dag_id: str, slot: datetime, run_id: str | None = None, *, lock: bool = False
    ) -> None:
        kinds = event.kind.in_(REPORT_KINDS | {EventKind.RUN_ENDED})
        query = select(event.kind, event.at, event.run_id, event.task_id, event.control)
        rows = session.execute(query.where(event.feed == feed, event.slot == slot, event.dag_id == dag_id, kinds)).all()
        latest = max(rows, key=lambda row: (row.kind in REPORT_KINDS, row.at), default=None)
        self.run_id: str | None = run_id or (latest.run_id if latest else None)
        self._reports = [row for row in rows if row.run_id == self.run_id and row.task_id]
        self._session, self._feed, self._dag_id, self._lock = session, feed, dag_id, lock

    @cached_property
    def tasks(self) -> RunTasks:
        return RunTasks(self._session, self._dag_id, self.run_id or "", lock=self._lock)

    def failed_checks(self, control: Control | None = None) -> set[str]:
        return self._reporters(control) & self.tasks.ended_as("failed")

    @cached_property
    def to_check_again(self) -> set[str]:
        """Never a task that succeeded. A wait with ``soft_fail`` is skipped when it gives up."""
        gave_up = (self._reporters(Control.ARRIVAL) & self.tasks.ended_as("skipped")) - self.tasks.ended_as("success")
        stopped = self.failed_checks() | gave_up | self._in_the_way
        return stopped if stopped or self._checks & self.tasks.unfinished else self._after_landing

    @cached_property
    def to_load_again(self) -> set[str]:
        """The task that checked the delivery and all after it, once none of them is under way."""
        return self._from(self._landers)

    @cached_property
    def to_load_correction(self) -> set[str]:
        """The same, however that task ended: it may have failed on an earlier correction."""
        landing = self._reporters(Control.ARRIVAL) | self._reporters(Control.STRUCTURE)
        return self._from(landing & self.tasks.ended_as("success", "failed", "skipped", "upstream_failed"))

    def _from(self, task_ids: set[str]) -> set[str]:
        chosen = task_ids | self.tasks.downstream(task_ids)
        return set() if chosen & self.tasks.unfinished else chosen

    @property
    def failed_task(self) -> TaskRef | None:
        """The one to look at first, of those that kept a check from reporting."""
        return self._first_of(self._in_the_way - self._reporters() or self._in_the_way)

    @property
    def failed_after_landing(self) -> TaskRef | None:
        return self._first_of(self._after_landing)

    def _first_of(self, task_ids: set[str]) -> TaskRef | None:
        failure = self.tasks.first_failure(task_ids)
        return TaskRef.model_validate(failure, from_attributes=True) if failure else None

    @cached_property
    def _landers(self) -> set[str]:
        return self._reporters(Control.STRUCTURE) & self.tasks.ended_as("success")

    @cached_property
    def _after_landing(self) -> set[str]:
        """The failed tasks that come after the landing, or that held up a task to which it hands the delivery."""
        failed = self.tasks.downstream(self._landers) & self.tasks.ended_as("failed")
        held_up = self.tasks.directly_after(self._landers) & self.tasks.ended_as("upstream_failed")
        # A task that is a check may only warn, and yet hold up the load.
        stuck = self.tasks.ended_as("upstream_failed")
        blocking = {one for one in self._reporters(Control.CONTENT) if stuck & self.tasks.downstream([one])}
        return self._failed_at_or_before(failed | held_up) - (self._reporters() - blocking)

    def _reporters(self, control: Control | None = None) -> set[str]:
        return {row.task_id for row in self._reports if control in (None, row.control)}

    @cached_property
    def _in_the_way(self) -> set[str]:
        """The failed tasks that are a check, or come before one that never ran, as a download or a load does."""
        return self._failed_at_or_before(self._checks & self.tasks.ended_as("failed", "upstream_failed"))

    @cached_property
    def _checks(self) -> set[str]:
        """This feed's, whether or not they have run."""
        ours = self.tasks.assets_of_tasks_from(airflow_provider_healthcheck.__name__)
        # Before a task has reported, only its asset tells whose it is.
        landing = {task_id for task_id, assets in ours.items() if f"{self._feed}.{LANDING}" in assets}
        own = {task_id for task_id, assets in ours.items() if any(a.startswith(f"{self._feed}.") for a in assets)}
        if feeds_declared_by(self._session, self._dag_id) <= {self._feed}:
            own = set(ours)
        first = self._reporters() or landing or own
        later = self.tasks.downstream(first) & (own | {task_id for task_id, assets in ours.items() if not assets})
        return first | later

    def _failed_at_or_before(self, task_ids: set[str]) -> set[str]:
        return {one for one in self.tasks.ended_as("failed") if task_ids & {one, *self.tasks.downstream([one])}}
