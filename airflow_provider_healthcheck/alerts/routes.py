"""Which Airflow connection is told about each kind of trouble."""

import warnings
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from pydantic import field_validator

from airflow_provider_healthcheck.models import Declaration
from airflow_provider_healthcheck.names import ConnId
from airflow_provider_healthcheck.units import Duration

ROUTES = ("default", "arrival", "structure", "schema", "content", "completeness", "reconciliation", "breaker")

with warnings.catch_warnings():
    # The key is part of the public contract; Pydantic objects only because of a deprecated method of that name.
    warnings.filterwarnings("ignore", message='Field name "schema"')

    class Alerts(Declaration):
        """Which Airflow connection is told about each kind of trouble."""

        default: ConnId | None = None
        """The channel for each route that is not set, and for alerts that another channel did not accept."""
        arrival: ConnId | None = None
        """The channel for a late or missing delivery."""
        structure: ConnId | None = None
        """The channel for a file that is not whole or cannot be read."""
        schema: ConnId | None = None  # type: ignore[assignment]
        """The channel for changed columns and bad values. It also gets one notice of each Acceptable Drift."""
        content: ConnId | None = None
        """The channel for a failed check of the content. It is also told of warnings, which no other route is."""
        completeness: ConnId | None = None
        """The channel for too few or too many rows."""
        reconciliation: ConnId | None = None
        """The channel for rows that differ between stages."""
        breaker: ConnId | None = None
        """The channel for a circuit breaker that opens."""
        remind_after: Duration | None = timedelta(hours=4)
        """The wait before the first reminder, which then doubles up to a day. ``None`` sends no reminders."""
        on_delay: bool = False
        """Alert as soon as a delivery is past due, without waiting for its grace to run out."""
        early: bool = False
        """Send one notice when a delivery is later than usual, before it is due."""
        include_error: bool = False
        """Add a failed task's scrubbed error text, which is otherwise only for those who may read its log."""

        if TYPE_CHECKING:

            def __init__(
                self,
                *,
                default: str | None = None,
                arrival: str | None = None,
                structure: str | None = None,
                schema: str | None = None,
                content: str | None = None,
                completeness: str | None = None,
                reconciliation: str | None = None,
                breaker: str | None = None,
                remind_after: str | timedelta | None = "4h",
                on_delay: bool = False,
                early: bool = False,
                include_error: bool = False,
            ) -> None: ...

        @field_validator("remind_after")
        @classmethod
        def _refuse_a_flood(cls, wait: timedelta | None) -> timedelta | None:
            if wait is not None and wait < timedelta(minutes=1):
                raise ValueError("Reminders are at least a minute apart. For no reminders, use None (null in YAML).")
            return wait

        def channels(self) -> dict[str, str]:
            """The connection of each route that is set."""
            return {route: conn_id for route in ROUTES if (conn_id := getattr(self, route))}

        def channel_for(self, route: str) -> str | None:
            return self.channels().get(route, self.default)


def routes(alerts: Alerts | None) -> dict[str, Any]:
    """The part of an event's details that says who is told."""
    return {"alerts": alerts.model_dump(mode="json", exclude_defaults=True)} if alerts else {}
