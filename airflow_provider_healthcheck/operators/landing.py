"""The task behind ``land``, and the operators that run one of its controls alone."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from airflow.sdk import XComArg

from airflow_provider_healthcheck.content.check import name_references
from airflow_provider_healthcheck.error_views.task.slot_view import SlotView, connection_to_blame
from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.feeds.arrival import ArrivalVerdict
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.schema import Schema
from airflow_provider_healthcheck.feeds.declarations.stages import Files, Table
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.feeds.landing import Checked, as_one, landing_checks
from airflow_provider_healthcheck.feeds.listing import Listing
from airflow_provider_healthcheck.feeds.task.landing import DeliveryChecks, FileCheckOperator
from airflow_provider_healthcheck.feeds.task.poller import Poller
from airflow_provider_healthcheck.feeds.task.run_slot import RunSlot
from airflow_provider_healthcheck.feeds.task.source import stage_assets, update_stage_assets
from airflow_provider_healthcheck.lineage.task.notes import notes_of
from airflow_provider_healthcheck.lineage.task.operator import ReportsLineage
from airflow_provider_healthcheck.names import LANDING
from airflow_provider_healthcheck.sensors.arrival import ArrivalSensor
from airflow_provider_healthcheck.stores.remote import FileChangedError


class LandingOperator(ReportsLineage, ArrivalSensor):
    """Returns the URLs to load: the delivered files, the clean ones if there is an error view, or a table's name.

    :param feed: The feed to land. The other parameters are those of ``land``.
    """

    feed: Feed

    def __init__(self, *, feed: Feed, **kwargs: Any) -> None:
        super().__init__(feed=feed, **kwargs)
        self.lands_feed = feed.name
        self.schema, self.error_view = feed.schema, feed.error_view
        self.error_view_conn_id = feed.error_view and feed.error_view.conn_id
        name_references(self, landing_checks(feed))
        self.passes_stage = (feed.name, LANDING)
        self.outlets = [*self.outlets, *stage_assets(feed.name, LANDING)]

    def on_arrival(
        self, context: Any, subject: RunSlot, poller: Poller, listing: Listing, verdict: ArrivalVerdict
    ) -> list[str] | None:
        checks = DeliveryChecks(context, subject, self.structure, self.schema, self.feed, hashes_files=True)
        with checks.unchecked_on_error(connection_to_blame(self.conn_id, self.error_view)):
            view = None
            if rules := self.error_view:
                view = SlotView.place(rules, subject.slot.render(rules.path), subject.name, poller.watch)
            checked = self._check_unless_changed(checks, poller, listing, view)
        if checked is None:
            self.log.info("The delivery changed while it was being read, so it is waited for again.")
            return None
        notes_of(self).add_delivery(checked, view)
        passed = False
        try:
            checks.accept(checked, view, self.conn_id)
            passed = True
        finally:
            checks.record_files(checked, verdict.report.arrived_at, passed=passed)
        facts = {
            "slot": subject.slot.local.isoformat(),
            "rows": None if self.structure.is_opaque else checked.landed.rows,
        }
        update_stage_assets(context, subject.name, LANDING, facts)
        if self.table:
            return [poller.watch.source]
        return list(checked.landed.clean_files) if view else [file.url for file in checked.landed.files]

    def _check_unless_changed(
        self, checks: DeliveryChecks, poller: Poller, listing: Listing, view: SlotView | None
    ) -> Checked | None:
        def has_changed() -> bool:
            return not self.table and poller.poll().signature != listing.signature

        try:
            checked = checks.run(poller, listing, view)
        except (FileChangedError, FileNotFoundError):
            if has_changed():
                return None
            raise
        return None if has_changed() else checked


class StructureOperator(FileCheckOperator):
    """Check the files' format, size and count, and that each has rows. Returns the result as plain JSON.

    :param feed: The feed to check. It supplies every other parameter.
    :param source: Without a feed: a pattern, ``Files``, a ``Table``, a list of URLs, or the output of ``land`` or of
        an ``ArrivalSensor``. It is templated, and may also use ``slot``.
    :param conn_id: Without a feed, the connection to the store.
    :param name: Without a feed, the name on the board. By default it is ``dag_id.task_id``. It is templated.
    :param structure: Without a feed, what the files look like and how to read them.
    :param schema: Without a feed, the files' columns.
    """

    def __init__(
        self,
        *,
        feed: Feed | None = None,
        source: str | PathLike[str] | Files | Table | Sequence[str] | XComArg | None = None,
        conn_id: str | None = None,
        name: str | None = None,
        structure: Structure | None = None,
        schema: Schema | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            feed=feed, source=source, conn_id=conn_id, name=name, structure=structure, schema=schema, **kwargs
        )

    def execute(self, context: Any) -> dict[str, Any]:
        checks = self.checks(context)
        with checks.unchecked_on_error(self.conn_id, Control.STRUCTURE):
            results = self.check_only(checks)
        return checks.report([result for result in results if result.control is Control.STRUCTURE])


class SchemaDriftOperator(FileCheckOperator):
    """Compare the columns with the baseline, and check every value. Returns the result as plain JSON.

    :param feed: The feed to check. It supplies every other parameter.
    :param source: Without a feed: a pattern, ``Files``, a ``Table``, a list of URLs, or the output of ``land`` or of
        an ``ArrivalSensor``. It is templated, and may also use ``slot``.
    :param conn_id: Without a feed, the connection to the store.
    :param name: Without a feed, the name on the board. By default it is ``dag_id.task_id``. It is templated.
    :param structure: Without a feed, what the files look like and how to read them.
    :param schema: Without a feed, the files' columns. By default, the first good delivery is the baseline.
    """

    def __init__(
        self,
        *,
        feed: Feed | None = None,
        source: str | PathLike[str] | Files | Table | Sequence[str] | XComArg | None = None,
        conn_id: str | None = None,
        name: str | None = None,
        structure: Structure | None = None,
        schema: Schema | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            feed=feed, source=source, conn_id=conn_id, name=name, structure=structure, schema=schema, **kwargs
        )
        if self.feed and self.schema is None:
            raise ValueError(f"Task {self.task_id!r}: feed {self.feed.name!r} has no schema. Add schema=Schema(...).")
        self.schema = self.schema or Schema()

    def execute(self, context: Any) -> dict[str, Any]:
        checks = self.checks(context)
        with checks.unchecked_on_error(self.conn_id, Control.SCHEMA):
            results = self.check_only(checks)
        # The columns of a broken delivery were not all seen, so it cannot pass.
        return checks.report([as_one(results, Control.SCHEMA)])
