"""What the operators that check a delivery without waiting for it share."""

import tempfile
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from airflow_provider_healthcheck.core.checks import CheckResult
from airflow_provider_healthcheck.core.declarations.arrival import Arrival
from airflow_provider_healthcheck.core.declarations.schema import Schema
from airflow_provider_healthcheck.core.declarations.structure import Structure
from airflow_provider_healthcheck.core.patterns import escape
from airflow_provider_healthcheck.core.timing.slots import Slot
from airflow_provider_healthcheck.core.waiting.sight import Sight
from airflow_provider_healthcheck.core.waiting.watch import plan_watch
from airflow_provider_healthcheck.hooks.lookout import Lookout
from airflow_provider_healthcheck.operators.files.slot_view import SlotView
from airflow_provider_healthcheck.runtime.source_task import SourceTask
from airflow_provider_healthcheck.runtime.subject import resolve_subject

if TYPE_CHECKING:
    from airflow_provider_healthcheck.operators.files.checks import DeliveryChecks


class FileCheckOperator(SourceTask):
    """``source`` may also be a list of URLs, or the output of ``land`` or of an ``ArrivalSensor``.

    :param structure: Without a feed, what the files look like and how to read them.
    :param schema: Without a feed, their columns.
    """

    def __init__(self, *, structure: Structure | None = None, schema: Schema | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.structure = self.control("structure", Structure, structure) or Structure()
        self.schema = self.control("schema", Schema, schema)

    def checks(self, context: Any) -> "DeliveryChecks":
        from airflow_provider_healthcheck.operators.files.checks import DeliveryChecks

        subject = resolve_subject(context, self.feed, self.name)
        return DeliveryChecks(context, subject, self.structure, self.schema, self.feed)

    def look(self, context: Any, slot: Slot) -> tuple[Lookout, Sight]:
        """A feed's files are those of the slot. A pattern of the task's own takes all that match."""
        if self.feed or self.table:
            lookout = Lookout(self.watch(context, slot, Arrival(), self.structure))
            return lookout, Sight() if self.table else lookout.look()
        if isinstance(self.source, str):
            lookout = self._lookout(context, slot, self.source)
            return lookout, lookout.look()
        urls = list(self.source["files"] if isinstance(self.source, Mapping) else self.source)
        lookout = self._lookout(context, slot, escape(urls[0]) if urls else ".")
        signals = lookout.look().signals if self.structure.manifest else {}
        return lookout, Sight([lookout.store.stat(url) for url in urls], signals)

    def check_only(self, checks: "DeliveryChecks") -> list[CheckResult]:
        """Check the delivery and keep no output. Rows that a feed's error view would take are not held against it."""
        lookout, sight = self.look(checks.context, checks.subject.slot)
        if not (self.feed and self.feed.error_view):
            return checks.run(lookout, sight).results
        with tempfile.TemporaryDirectory(prefix="healthcheck-") as folder:
            return checks.run(lookout, sight, SlotView(folder=folder, conn_id=None, rules=self.feed.error_view)).results

    def _lookout(self, context: Any, slot: Slot, pattern: str) -> Lookout:
        def render(_: Slot, text: str) -> str:
            return text if text is pattern else self.render(context, slot, text)

        return Lookout(plan_watch(slot, pattern, self.conn_id, Arrival(), self.structure, render).without_window())
