"""Controls on how many rows reach each stage."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, NonNegativeInt, model_validator

from airflow_provider_healthcheck.core.declarations.base import Declaration, FieldError
from airflow_provider_healthcheck.core.declarations.names import LANDING
from airflow_provider_healthcheck.core.declarations.stages import Stage
from airflow_provider_healthcheck.core.declarations.units import RowCap, Tolerance, parse_row_limit

UNNAMED_TARGET = "target"


def _as_names(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


ColumnNames = Annotated[tuple[str, ...], BeforeValidator(_as_names, json_schema_input_type=list[str] | str)]


class Completeness(Declaration):
    """How many rows one stage must hold."""

    stage: str = LANDING
    min_rows: NonNegativeInt = 1
    max_rows: NonNegativeInt | None = None
    usual_within: Tolerance | None = None
    """How far the count may be from that of recent slots on the same weekday."""

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.max_rows is not None and self.max_rows < self.min_rows:
            raise FieldError("max_rows", problem=f"It is below min_rows ({self.min_rows}). Raise it.")
        return self


class Reconciliation(Declaration):
    """The source's rows must equal the target's rows plus those quarantined on the way."""

    source: str = LANDING
    target: str = UNNAMED_TARGET
    """In a feed, one of its stages. A check that stands alone need not name its target."""
    tolerance: Tolerance = parse_row_limit(0)
    quarantine: Stage | None = None
    """Where the step put the rows that it rejected."""
    max_quarantined: RowCap | None = None
    allow_empty: bool = False
    """Whether no rows against no rows passes."""
    sums: ColumnNames = ()
    """Columns whose exact totals must be equal."""
    key: ColumnNames = ()
    """Columns to match the rows by."""
    compare: ColumnNames | None = None
    """With a key, the other columns that must be equal. By default, all that both stages have."""

    @model_validator(mode="after")
    def _check_keys_agree(self) -> Self:
        if self.source == self.target:
            raise FieldError("target", problem=f"It is the source, {self.source!r}. Name another stage.")
        if self.compare is not None and not self.key:
            raise FieldError("compare", problem="Rows are compared only once they are matched. Add key=[...].")
        return self
