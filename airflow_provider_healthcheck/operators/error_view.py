"""Splitting a delivery into good and bad rows."""

from typing import Any

from airflow_provider_healthcheck.core.declarations.error_view import ErrorView
from airflow_provider_healthcheck.operators.files.base import FileCheckOperator
from airflow_provider_healthcheck.operators.files.slot_view import SlotView, connection_to_blame
from airflow_provider_healthcheck.runtime.airflow_internals import map_index_of


class ErrorViewOperator(FileCheckOperator):
    """Write the good rows as typed files and quarantine the bad ones. The source is never changed.

    Returns plain JSON, with ``files``, ``quarantine_files``, ``rows`` and ``bad_rows``. For a Python function over
    records, use ``RecordErrorViewOperator``.

    :param error_view: Without a feed, where the rows go and how many may be bad.
    """

    def __init__(self, *, error_view: ErrorView | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if (rules := self.control("error_view", ErrorView, error_view)) is None:
            raise ValueError(f"Task {self.task_id!r} has nowhere to put rows. Declare error_view=ErrorView(path=...).")
        if self.table:
            raise ValueError(f"Task {self.task_id!r} can split only files, and its source is a table.")
        self.error_view, self.error_view_conn_id = rules, rules.conn_id
        self.lands_feed = self.feed and self.feed.name

    def execute(self, context: Any) -> dict[str, Any]:
        checks = self.checks(context)
        with checks.looking(connection_to_blame(self.conn_id, self.error_view)):
            lookout, sight = self.look(context, checks.subject.slot)
            path = self.render(context, checks.subject.slot, self.error_view.path)
            view = SlotView.place(self.error_view, path, checks.subject.name, lookout.watch)
            if (index := map_index_of(context["ti"])) >= 0:
                view = view.beside(str(index))
            checked = checks.run(lookout, sight, view)
        return checks.accept(checked, view, self.conn_id) | {
            "files": list(checked.landed.clean_files),
            "quarantine_files": list(checked.quarantine_files),
            "bad_rows": checked.landed.quarantined,
        }
