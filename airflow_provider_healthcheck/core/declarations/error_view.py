"""Where good and bad rows go when a delivery is split."""

from typing import Literal

from airflow_provider_healthcheck.core.declarations.base import Declaration
from airflow_provider_healthcheck.core.declarations.names import ConnId
from airflow_provider_healthcheck.core.declarations.stages import Location
from airflow_provider_healthcheck.core.declarations.units import RowCap, parse_row_limit


class ErrorView(Declaration):
    """Where good and bad rows go when a delivery is split."""

    path: Location
    """A folder outside the source pattern."""
    conn_id: ConnId | None = None
    format: Literal["parquet", "csv"] = "parquet"
    """The format of the good rows."""
    max_bad: RowCap = parse_row_limit("1%")
