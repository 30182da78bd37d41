"""One stage's declared checks, with all that running them for a slot takes. It loads nothing heavy until then."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

from airflow_provider_healthcheck.content.check import Check
from airflow_provider_healthcheck.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.feeds.declarations.schema import Column, Schema, column_key
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.formats.wrappers import KeyFinder
from airflow_provider_healthcheck.stores.base import Store

if TYPE_CHECKING:
    from airflow_provider_healthcheck.tables.database import Database


class Reach(NamedTuple):
    """How to get at references, and to tell what an error is."""

    connect_store: Callable[[str, str | None], Store]
    connect_database: Callable[[str], AbstractContextManager["Database"]]
    find_key: KeyFinder | None
    diagnose: Callable[[Exception], Diagnosis]


@dataclass(frozen=True)
class StageChecks:
    checks: Sequence[Check]
    slot: Slot
    reach: Reach
    columns: Mapping[str, Column]
    """The declared ones, by key. They say how to read a column that the stage holds as text."""

    @classmethod
    def of(
        cls, checks: Sequence[Check], slot: Slot, reach: Reach, schema: Schema | None, *, in_utc: bool = False
    ) -> Self | None:
        """``in_utc`` is for rows that have been through a reader, which has applied each column's time zone."""
        declared = ((schema and schema.columns) or {}).items()
        plan = cls(checks, slot, reach, {column_key(name): column for name, column in declared})
        return (plan.in_utc() if in_utc else plan) if checks else None

    @property
    def keys(self) -> set[str]:
        """Of the columns that are read."""
        return {column_key(name) for check in self.checks for name in check.column_names}

    def in_utc(self) -> Self:
        return replace(self, columns={k: c.model_copy(update={"timezone": None}) for k, c in self.columns.items()})

    def only(self, *, quarantining: bool) -> Self | None:
        return self.where(lambda check: check.can_quarantine == quarantining)

    def where(self, is_kept: Callable[[Check], bool]) -> Self | None:
        checks = list(filter(is_kept, self.checks))
        return replace(self, checks=checks) if checks else None
