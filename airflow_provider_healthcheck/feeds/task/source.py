"""What tasks that look at a delivery share: they take a feed, or a source and controls of their own."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar

from airflow.sdk import DAG, Asset, BaseOperator

from airflow_provider_healthcheck._airflow.task import is_mapped_over_output
from airflow_provider_healthcheck.errors.diagnosis import BlockerError
from airflow_provider_healthcheck.feeds.declarations.arrival import Arrival
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.stages import Files, Table
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.feeds.listing import Watch, plan_watch, watch_feed
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.state import FEEDS_ARGUMENT
from airflow_provider_healthcheck.feeds.task.run_slot import oldest_stand_in, own_renderer, resolve_run_slot
from airflow_provider_healthcheck.models import Declaration
from airflow_provider_healthcheck.names import LANDING
from airflow_provider_healthcheck.stores.patterns import check_location, escape
from airflow_provider_healthcheck.waits.task.polling import shared_defaults

Declared = TypeVar("Declared", bound=Declaration)


class SourceTask(BaseOperator):
    """
    :param feed: The feed to check. It supplies everything else.
    :param source: Without a feed, a pattern, ``Files`` or a ``Table``. It is templated, and may also use ``slot``.
    :param conn_id: Without a feed, the connection to the store.
    :param name: Without a feed, the name on the board; by default ``dag_id.task_id``. It is templated.
    :param structure: Without a feed, what the files look like and how to read them.
    """

    template_fields: Sequence[str] = ("source", "conn_id", "name")
    feed: Feed | None = None

    def __init__(
        self,
        *,
        feed: Feed | None = None,
        source: Any = None,
        conn_id: str | None = None,
        name: str | None = None,
        structure: Structure | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if isinstance(source, Files):
            source, conn_id, structure = source.path, source.conn_id or conn_id, structure or source.structure
        self.feed = feed
        self.name = name
        place = feed.source if feed else source
        self.table = place if isinstance(place, Table) else None
        self.source: Any = None if self.table else _as_text(source)
        self.written_source: Any = self.source
        self.conn_id = self.table.conn_id if self.table else feed.conn_id if feed else conn_id
        if feed is not None:
            self._refuse_beside_feed(source=source, name=name, conn_id=None if conn_id == self.conn_id else conn_id)
            if self.has_dag():
                declare(self.dag, feed)
        elif source is None:
            raise ValueError(f"Task {self.task_id!r} has nothing to look at. Give it feed= or source=.")
        self.structure = self.control("structure", Structure, structure) or Structure()

    @property
    def dag(self) -> DAG:
        return super().dag

    @dag.setter
    def dag(self, dag: DAG | None) -> None:
        """A task that is made outside a DAG declares its feed when it joins one."""
        BaseOperator.dag.fset(self, dag)  # type: ignore[attr-defined]
        if dag is not None and self.feed is not None:
            declare(dag, self.feed)

    def render_template(self, content: Any, context: Any, *args: Any, **kwargs: Any) -> Any:
        # Airflow defines no ``ds`` for a run without a logical date.
        if isinstance(content, str) and "{" in content and ("slot" in content or "ds" not in context):
            context = {**resolve_run_slot(context, None).slot.template_values(), **context}
        return super().render_template(content, context, *args, **kwargs)

    def control(self, key: str, model: type[Declared], given: Declared | Mapping[str, Any] | None) -> Declared | None:
        """The feed's control of this name, or the task's own."""
        if self.feed is None:
            # Many DAGs give their SQL tasks a database "schema" through default_args.
            unset = given is None or (isinstance(given, str) and given == shared_defaults(self).get(key))
            return None if unset else model.model_validate(given)
        self._refuse_beside_feed(**{key: given})
        declared: Declared | None = getattr(self.feed, key)
        return declared

    def watch(self, context: Any, slot: Slot, arrival: Arrival) -> Watch:
        """What a wait for the source looks for."""
        if self.feed is not None:
            return watch_feed(self.feed, slot)
        if not isinstance(self.table or self.source, str | Table):
            found = type(self.source).__name__
            raise BlockerError(f"Task {self.task_id!r} takes one pattern, not a {found}. Use expand(source=...).")
        render = own_renderer(self.render_template, context, slot, self.source, self.written_source)
        return plan_watch(slot, self.table or self.source, self.conn_id, arrival, self.structure, render)

    def watch_delivered(self, context: Any, slot: Slot) -> Watch:
        """What a check of the source reads: the files that a wait would count, or those that it was handed."""
        if self.feed or self.table:
            return self.watch(context, slot, Arrival())
        if isinstance(self.source, str):
            watch = self.watch(context, slot, Arrival())
            is_named = watch.pattern.is_literal and self._is_mapped_over_an_output(context)
            return watch.without_window() if is_named else self._widened(context, watch)
        urls = tuple(map(str, self.source["files"] if isinstance(self.source, Mapping) else self.source))
        first = escape(urls[0]) if urls else "."
        render = own_renderer(self.render_template, context, slot, first, None)
        watch = plan_watch(slot, first, self.conn_id, Arrival(), self.structure, render)
        return watch.without_window().model_copy(update={"named": urls})

    def watch_written(self, context: Any, slot: Slot, files: Files) -> Watch:
        """The files that a step wrote for the slot."""
        if self.feed:
            return self._widened(context, plan_watch(slot, files.path, files.conn_id, Arrival(), files.structure))
        path = self.render(context, slot, files.path)
        render = own_renderer(self.render_template, context, slot, path, files.path)
        return self._widened(context, plan_watch(slot, path, files.conn_id, Arrival(), files.structure, render))

    def render(self, context: Any, slot: Slot, template: str) -> str:
        """A feed's template sees only the slot. One of the task's own is an ordinary Airflow template."""
        return slot.render(template) if self.feed else str(self.render_template(template, context))

    def _widened(self, context: Any, watch: Watch) -> Watch:
        return watch.or_since(oldest_stand_in(context["dag"], context["dag_run"], watch.slot, has_feed=bool(self.feed)))

    def _is_mapped_over_an_output(self, context: Any) -> bool:
        written = context["dag"].get_task(context["ti"].task_id)
        return is_mapped_over_output(written, "source")

    def _refuse_beside_feed(self, **given: Any) -> None:
        for key, value in given.items():
            # A DAG's default_args can hold a "schema" or a "name" that is meant for its other tasks.
            if value is not None and value is not shared_defaults(self).get(key):
                raise ValueError(f"Task {self.task_id!r} has both feed= and {key}=. Declare {key} on the feed alone.")


def _as_text(source: Any) -> Any:
    return check_location(str(source)) if isinstance(source, str) or hasattr(source, "__fspath__") else source


def declare(dag: Any, feed: Feed) -> None:
    """``default_args`` reaches the serialised DAG whole, where a template field would be rendered and cut short."""
    declared, text = dag.default_args.get(FEEDS_ARGUMENT, {}), feed.to_json()
    if declared.get(feed.name, text) != text:
        raise ValueError(f"DAG {dag.dag_id!r} has two different feeds named {feed.name!r}. Rename one.")
    # A new mapping each time, since DAGs often share their default arguments.
    dag.default_args = {**dag.default_args, FEEDS_ARGUMENT: {**declared, feed.name: text}}


def stage_asset(feed_name: str, stage: str = LANDING, *, by_slot: bool = False) -> Asset:
    """
    The asset that is updated when a stage passes. It equals ``Asset("<feed>.<stage>")``, so any DAG can schedule on it.

    :param feed_name: The feed's name.
    :param stage: The name of one of its stages, or ``landing``.
    :param by_slot: Give the asset ``<feed>.<stage>.by_slot`` instead. Its events have the slot's local time as their
        partition.
    """
    return Asset(f"{feed_name}.{stage}{'.by_slot' if by_slot else ''}")


def stage_assets(feed_name: str, stage: str) -> list[Asset]:
    """There are two, since an event that has a partition starts no DAG that is scheduled on the plain asset."""
    return [stage_asset(feed_name, stage), stage_asset(feed_name, stage, by_slot=True)]


def update_stage_assets(context: Any, feed_name: str, stage: str, facts: dict[str, Any]) -> None:
    plain, by_slot = (context["outlet_events"][asset] for asset in stage_assets(feed_name, stage))
    plain.extra = by_slot.extra = facts
    # With no offset, as Airflow's partition mappers read it by default.
    by_slot.add_partitions(datetime.fromisoformat(facts["slot"]).strftime("%Y-%m-%dT%H:%M:%S"))
