"""One look at a slot's source, whether it is files or a table."""

from functools import cached_property

from airflow_provider_healthcheck.core.waiting.sight import Sight
from airflow_provider_healthcheck.core.waiting.watch import Watch
from airflow_provider_healthcheck.data.arrival import look_for_files
from airflow_provider_healthcheck.data.stores.base import Store
from airflow_provider_healthcheck.hooks.storage import connect_store


class Lookout:
    """Keeps its client between looks. Every call blocks."""

    def __init__(self, watch: Watch) -> None:
        self.watch = watch

    @cached_property
    def store(self) -> Store:
        return connect_store(self.watch.source, self.watch.conn_id)

    def look(self) -> Sight:
        if self.watch.table:
            from airflow_provider_healthcheck.hooks.tables import connect_table

            with connect_table(self.watch.table, self.watch.slot) as rows:
                return Sight(rows=rows.count())
        try:
            return self._named(self.watch.named) if self.watch.named is not None else self._matching()
        except Exception:
            vars(self).pop("store", None)  # The keys may have been rotated, or the session dropped.
            raise

    def _matching(self) -> Sight:
        sight = self._list(self.watch)
        if sight.files or not sight.passed_over or (fallback := self.watch.fallback()) is None:
            return sight
        other = self._list(fallback)
        return other if other.files or other.overflow else sight

    def _named(self, urls: tuple[str, ...]) -> Sight:
        signals = self._list(self.watch).signals if self.watch.signals else {}
        return Sight([self.store.stat(url) for url in urls], signals)

    def _list(self, watch: Watch) -> Sight:
        return look_for_files(watch, self.store.scan, whole_files=self.store.whole_files)
