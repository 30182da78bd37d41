"""Which Airflow connection is told about each kind of trouble."""

import warnings

from airflow_provider_healthcheck.core.declarations.base import Declaration
from airflow_provider_healthcheck.core.declarations.names import ConnId

with warnings.catch_warnings():
    # The key is part of the public contract; Pydantic objects only because of a deprecated method of that name.
    warnings.filterwarnings("ignore", message='Field name "schema"')

    class Alerts(Declaration):
        """Which Airflow connection is told about each kind of trouble."""

        default: ConnId | None = None
        """The fallback: for controls with no route, and for sends that fail."""
        arrival: ConnId | None = None
        structure: ConnId | None = None
        schema: ConnId | None = None  # type: ignore[assignment]
        completeness: ConnId | None = None
        reconciliation: ConnId | None = None
        breaker: ConnId | None = None
