"""Places where a slot's rows can be counted."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from airflow_provider_healthcheck.core.declarations.base import Declaration, FieldError
from airflow_provider_healthcheck.core.declarations.locations import check_location
from airflow_provider_healthcheck.core.declarations.names import ConnId
from airflow_provider_healthcheck.core.declarations.structure import Structure
from airflow_provider_healthcheck.core.declarations.units import Duration

Location = Annotated[str, AfterValidator(check_location)]
SqlText = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]

FILTER_STANDS_STILL = (
    "It reads the same for adjacent slots, so one slot's rows would pass for another's. Use {{ slot }} or {{ ds }} in "
    "it, or declare whole_table=True."
)


class Table(Declaration):
    """A table, and the way to pick out one slot's rows."""

    name: SqlText
    """Such as ``schema.table``. It may use the slot's values."""
    conn_id: ConnId
    date_column: SqlText | None = None
    """A column that holds the slot's local date, or a time within the slot."""
    where: SqlText | None = None
    """A SQL condition that uses the slot's values."""
    whole_table: bool = False
    ready_within: Duration | None = None
    """How long ``verify`` may wait for something else to load it."""

    @model_validator(mode="after")
    def _check_one_scope(self) -> Self:
        if sum(map(bool, (self.date_column, self.where, self.whole_table))) != 1:
            raise FieldError(
                "date_column", problem="Give exactly one of date_column, where or whole_table=True to pick the rows."
            )
        if self.where and "{{" not in self.where and "{%" not in self.where:
            raise FieldError("where", problem=FILTER_STANDS_STILL)
        return self


class Files(Declaration):
    """The files that a step wrote for one slot."""

    path: Location
    conn_id: ConnId | None = None
    structure: Structure = Field(default_factory=Structure)
    ready_within: Duration | None = None
    """How long ``verify`` may wait for something else to write them."""


def _as_stage(given: Any) -> Any:
    # Choosing here gives one error about the right class instead of one for each.
    if isinstance(given, Mapping):
        return (Files if "path" in given else Table).model_validate(given)
    if not isinstance(given, Table | Files):
        raise ValueError("Give a Table (name, conn_id, date_column) or Files (path).")
    return given


def _as_source(given: Any) -> Any:
    if isinstance(given, Mapping | Table):
        return Table.model_validate(given)
    if isinstance(given, str) or hasattr(given, "__fspath__"):
        return check_location(str(given))
    raise ValueError("Give a path or URL pattern, or a Table.")


Stage = Annotated[Table | Files, BeforeValidator(_as_stage)]
Source = Annotated[str | Table, BeforeValidator(_as_source)]
