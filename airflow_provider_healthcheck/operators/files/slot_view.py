"""Where one slot's clean and quarantined rows are kept."""

import re
from typing import TYPE_CHECKING, Self

from airflow_provider_healthcheck.core.checks import Record
from airflow_provider_healthcheck.core.declarations.error_view import ErrorView
from airflow_provider_healthcheck.core.errors.exceptions import BlockerError
from airflow_provider_healthcheck.core.waiting.watch import Watch
from airflow_provider_healthcheck.data.stores.open import kind_of
from airflow_provider_healthcheck.hooks.storage import connect_store

if TYPE_CHECKING:
    from airflow_provider_healthcheck.data.splitting.target import SplitTarget


class SlotView(Record):
    """An error view with its folder worked out. No two slots, feeds or mapped tasks share one."""

    folder: str
    conn_id: str | None
    rules: ErrorView

    @classmethod
    def place(cls, rules: ErrorView, path: str, name: str, watch: Watch) -> Self:
        """``path`` is the rendered one. On the same kind of store as the source, its connection is the default."""
        folder = f"{path.rstrip('/')}/{_as_folder_name(name)}/{watch.slot.at:%Y-%m-%dT%H%M%SZ}"
        if watch.pattern.may_match_under(folder):
            raise BlockerError(
                f"{watch.source} would match what is written to {path}. Give the error view another path."
            )
        conn_id = rules.conn_id or (watch.conn_id if kind_of(path) == kind_of(watch.source) else None)
        return cls(folder=folder, conn_id=conn_id, rules=rules)

    def beside(self, label: str) -> Self:
        """Another folder for the same slot. It is not inside this one, which a retry replaces."""
        return self.model_copy(update={"folder": f"{self.folder}-{_as_folder_name(label)}"})

    def connect(self) -> "SplitTarget":
        from airflow_provider_healthcheck.data.splitting.target import SplitTarget

        return SplitTarget(connect_store(self.folder, self.conn_id), self.folder, self.rules)


def connection_to_blame(source_conn_id: str | None, rules: ErrorView | None) -> str | None:
    """An error while splitting points to a connection only if no other is in use."""
    return source_conn_id if rules is None or rules.conn_id in (None, source_conn_id) else None


def _as_folder_name(text: str) -> str:
    return re.sub(r"^\.|[^\w.-]", "_", text)
