"""Setting bad rows and records aside, and sending them through the same checks once they are fixed."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator, Context, XComArg

from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.schema import Schema
from airflow_provider_healthcheck.feeds.declarations.stages import ErrorView, Files
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.feeds.task.landing import FileCheckOperator
from airflow_provider_healthcheck.waits.task.resumable import Items, ResumableOperator

if TYPE_CHECKING:
    from airflow_provider_healthcheck.breakers.task.guardrails import Guardrails


class ErrorViewOperator(FileCheckOperator):
    """Write the good rows as typed files and quarantine the bad ones. The source is never changed.

    Returns plain JSON, with ``files``, ``quarantine_files``, ``rows`` and ``bad_rows``. For a Python function over
    records, use ``RecordErrorViewOperator``.

    :param feed: The feed to split. It supplies every other parameter.
    :param source: Without a feed: a pattern, ``Files``, a list of URLs, or the output of ``land`` or of an
        ``ArrivalSensor``. It is templated, and may also use ``slot``.
    :param conn_id: Without a feed, the connection to the store.
    :param name: Without a feed, the name on the board; by default ``dag_id.task_id``. It is templated.
    :param structure: Without a feed, what the files look like and how to read them.
    :param schema: Without a feed, the files' columns.
    :param error_view: Without a feed, where the rows go and how many may be bad.
    """

    def __init__(
        self,
        *,
        feed: Feed | None = None,
        source: str | PathLike[str] | Files | Sequence[str] | XComArg | None = None,
        conn_id: str | None = None,
        name: str | None = None,
        structure: Structure | None = None,
        schema: Schema | None = None,
        error_view: ErrorView | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            feed=feed, source=source, conn_id=conn_id, name=name, structure=structure, schema=schema, **kwargs
        )
        if (rules := self.control("error_view", ErrorView, error_view)) is None:
            raise ValueError(f"Task {self.task_id!r} has nowhere to put rows. Declare error_view=ErrorView(path=...).")
        if self.table:
            raise ValueError(f"Task {self.task_id!r} can split only files, and its source is a table.")
        self.error_view, self.error_view_conn_id = rules, rules.conn_id
        self.lands_feed = self.feed and self.feed.name

    def execute(self, context: Any) -> dict[str, Any]:
        from airflow_provider_healthcheck.error_views.task.runs import split_delivery

        return split_delivery(self, context, self.error_view)


class RecordErrorViewOperator(ResumableOperator):
    """
    Calls a function on each record. Those that raise a data error go to the error view, and the rest go on.

    :param records: A list, a task's output, or a function of the context that yields them, the same on every try.
    :param python_callable: Called with one record. What it returns, or else the record, goes to ``passed.jsonl``.
    :param error_view: Without one, the first bad record fails the task.
    :param faults: Also quarantine a record whose transient errors outlast the guardrails.
    :param data_errors: Exception classes to take for data errors, beside those that ``classify`` knows.
    :param guardrails: How often, and how far apart, each record's transient errors are retried.
    :param deferrable: ``False`` waits by rescheduling, for an Airflow without a triggerer.
    """

    def __init__(
        self,
        *,
        records: Items,
        python_callable: Callable[[Any], object],
        error_view: ErrorView | None = None,
        faults: bool = False,
        data_errors: tuple[type[Exception], ...] = (),
        guardrails: "Guardrails | None" = None,
        deferrable: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(items=records, error_view=error_view, guardrails=guardrails, deferrable=deferrable, **kwargs)
        if faults and error_view is None:
            raise ValueError(f"Task {self.task_id!r} has faults=True, but no error_view for the faults to go to.")
        self.python_callable = python_callable
        self.faults = faults
        self.data_errors = data_errors

    def work(self, context: Context) -> dict[str, Any]:
        from airflow_provider_healthcheck.error_views.task.runs import run_records

        return run_records(self, context, self.python_callable, self.faults, self.data_errors)


class ResubmitOperator(BaseOperator):
    """Offer each quarantined row to ``fix``, and check again those that it mends.

    Returns the URLs of all the slot's clean files, the mended rows' included. ``verify`` then counts those as passed.

    :param split: What ``land`` returned, an ``ErrorViewOperator``, or an earlier ``ResubmitOperator``.
    :param fix: Takes a row, with ``file``, ``line``, ``column``, ``reason`` and ``raw``. Returns its corrected text, a
        mapping of new values for some columns, or ``None`` to leave it quarantined.
    """

    def __init__(self, *, split: XComArg | BaseOperator, fix: Callable[[Any], Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        splitter = getattr(split, "operator", split)
        if not isinstance(splitter, BaseOperator) or getattr(splitter, "error_view", None) is None:
            raise ValueError(
                f"Task {self.task_id!r} has no quarantine to read. Give split= the output of land for a feed with an "
                "error_view, or an ErrorViewOperator that is not mapped."
            )
        self.set_upstream(splitter)
        self.split_task_id, self.fix = splitter.task_id, fix
        self.feed, self.structure, self.schema, self.error_view = (
            getattr(splitter, name) for name in ("feed", "structure", "schema", "error_view")
        )
        self.lands_feed = self.feed and self.feed.name
        self.conn_id, self.error_view_conn_id = self.feed and self.feed.conn_id, self.error_view.conn_id

    def execute(self, context: Any) -> list[str]:
        from airflow_provider_healthcheck.error_views.task.runs import resubmit_rows

        return resubmit_rows(context, self.split_task_id, self.fix, self.feed, self.structure, self.schema)
