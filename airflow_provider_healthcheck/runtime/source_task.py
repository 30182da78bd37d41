"""What tasks that look at a delivery share: they take a feed, or a source and controls of their own."""

import re
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, TypeVar

from airflow.sdk import BaseOperator

from airflow_provider_healthcheck.core.declarations.arrival import Arrival
from airflow_provider_healthcheck.core.declarations.base import Declaration
from airflow_provider_healthcheck.core.declarations.feed import Feed
from airflow_provider_healthcheck.core.declarations.locations import check_location
from airflow_provider_healthcheck.core.declarations.stages import Table
from airflow_provider_healthcheck.core.declarations.structure import Structure
from airflow_provider_healthcheck.core.errors.exceptions import BlockerError
from airflow_provider_healthcheck.core.timing.local_time import utc
from airflow_provider_healthcheck.core.timing.slots import Slot
from airflow_provider_healthcheck.core.waiting.watch import Watch, plan_watch, watch_feed
from airflow_provider_healthcheck.runtime.declare import declare
from airflow_provider_healthcheck.runtime.subject import resolve_subject

Control = TypeVar("Control", bound=Declaration)

SHORTEST_DAY = timedelta(hours=23)
_DATES = ("logical_date", "data_interval_start", "data_interval_end", "partition_date")
_SPELLINGS = {
    "ds": "%Y-%m-%d",
    "ds_nodash": "%Y%m%d",
    "ts": "%Y-%m-%dT%H:%M:%S+00:00",
    "ts_nodash": "%Y%m%dT%H%M%S",
    "ts_nodash_with_tz": "%Y%m%dT%H%M%S+0000",
}
_CHOSEN_BY_THE_RUN = re.compile(r"\{\{[^}]*\b(dag_run|run_id|ti|task_instance|triggering_asset_events|partition_key)\b")


class SourceTask(BaseOperator):
    """
    :param feed: The feed to check. It supplies everything else.
    :param source: Without a feed, a pattern or a ``Table``. It is templated, and may also use ``slot``.
    :param conn_id: Without a feed, the connection to the store.
    :param name: Without a feed, the name on the board; by default ``dag_id.task_id``. It is templated.
    """

    template_fields: Sequence[str] = ("source", "conn_id", "name")

    def __init__(
        self,
        *,
        feed: Feed | None = None,
        source: Any = None,
        conn_id: str | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.feed = feed
        self.name = name
        self.table = _as_table(feed.source if feed else source)
        self.source = None if self.table else _as_text(source)
        self._written_source = self.source
        self.conn_id = self.table.conn_id if self.table else feed.conn_id if feed else conn_id
        if feed is not None:
            self._refuse_beside_feed(source=source, name=name, conn_id=None if conn_id == self.conn_id else conn_id)
            declare(self.dag, feed)
        elif source is None:
            raise ValueError(f"Task {self.task_id!r} has nothing to look at. Give it feed= or source=.")

    def render_template(self, content: Any, context: Any, *args: Any, **kwargs: Any) -> Any:
        # Airflow defines no ``ds`` for a run without a logical date.
        if isinstance(content, str) and "{{" in content and ("slot" in content or "ds" not in context):
            context = {**resolve_subject(context, None).slot.template_values(), **context}
        return super().render_template(content, context, *args, **kwargs)

    def control(self, key: str, model: type[Control], given: Control | Mapping[str, Any] | None) -> Control | None:
        """The feed's control of this name, or the task's own."""
        if self.feed is None:
            # Many DAGs give their SQL tasks a database "schema" through default_args.
            unset = given is None or (isinstance(given, str) and given == self.dag.default_args.get(key))
            return None if unset else model.model_validate(given)
        self._refuse_beside_feed(**{key: given})
        declared: Control | None = getattr(self.feed, key)
        return declared

    def watch(self, context: Any, slot: Slot, arrival: Arrival, structure: Structure) -> Watch:
        if self.feed is not None:
            return watch_feed(self.feed, slot)

        if not isinstance(self.table or self.source, str | Table):
            found = type(self.source).__name__
            raise BlockerError(f"Task {self.task_id!r} takes one pattern, not a {found}. Use expand(source=...).")
        written = self._written_source
        chosen = _is_the_runs_own(written, slot)

        def render(other: Slot, template: str) -> str:
            if template == self.source and other is slot:
                return template
            if other is not slot and ((template == self.source and chosen) or _is_same_delivery(other, slot)):
                return ""
            text = written if template == self.source else template
            return str(self.render_template(text, _as_in_run_of(other, context, slot)))

        return plan_watch(slot, self.table or self.source, self.conn_id, arrival, structure, render)

    def render(self, context: Any, slot: Slot, template: str) -> str:
        """A feed's template sees only the slot. One of the task's own is an ordinary Airflow template."""
        return slot.render(template) if self.feed else str(self.render_template(template, context))

    def _refuse_beside_feed(self, **given: Any) -> None:
        for key, value in given.items():
            # A DAG's default_args can hold a "schema" or a "name" that is meant for its other tasks.
            if value is not None and value is not self.dag.default_args.get(key):
                raise ValueError(f"Task {self.task_id!r} has both feed= and {key}=. Declare {key} on the feed alone.")


def _is_the_runs_own(written: Any, slot: Slot) -> bool:
    """A path that the run or another task chose, or that spells out the run's date, needs no window."""
    if not isinstance(written, str) or _CHOSEN_BY_THE_RUN.search(written):
        return True
    return not slot.several_a_day and re.search(slot.day.strftime(r"%Y[-/_]?%m[-/_]?%d"), written) is not None


def _is_same_delivery(other: Slot, slot: Slot) -> bool:
    """A manual run of a daily DAG has a scheduled run within hours of it, which is no rival for the day's file."""
    return not slot.several_a_day and abs(other.at - slot.at) < SHORTEST_DAY


def _as_in_run_of(other: Slot, context: Any, slot: Slot) -> dict[str, Any]:
    """The context with its dates moved to another slot, to see whether a template follows them."""
    if other is slot:
        return dict(context)
    moved = {key: context[key] + (other.at - slot.at) for key in _DATES if context.get(key)}
    stamp = utc(other.at)
    spelt = {key: stamp.strftime(spelling) for key, spelling in _SPELLINGS.items() if key in context}
    return {**context, **other.template_values(), **moved, **spelt}


def _as_table(source: Any) -> Table | None:
    return source if isinstance(source, Table) else None


def _as_text(source: Any) -> Any:
    return check_location(str(source)) if isinstance(source, str) or hasattr(source, "__fspath__") else source
