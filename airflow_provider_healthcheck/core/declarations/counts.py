"""Controls on how many rows reach each stage."""

from typing import Self

from pydantic import NonNegativeInt, model_validator

from airflow_provider_healthcheck.core.declarations.base import Declaration, FieldError
from airflow_provider_healthcheck.core.declarations.names import LANDING
from airflow_provider_healthcheck.core.declarations.stages import Stage
from airflow_provider_healthcheck.core.declarations.units import RowCap, Tolerance, parse_row_limit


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
    target: str
    tolerance: Tolerance = parse_row_limit(0)
    quarantine: Stage | None = None
    """Where the step put the rows that it rejected."""
    max_quarantined: RowCap | None = None
    allow_empty: bool = False
    sums: tuple[str, ...] = ()
    key: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _check_two_stages(self) -> Self:
        if self.source == self.target:
            raise FieldError("target", problem=f"It is the source, {self.source!r}. Name another stage.")
        return self
