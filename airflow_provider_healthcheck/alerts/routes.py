"""Which Airflow connections are told about each kind of trouble."""

import warnings
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, field_validator

from airflow_provider_healthcheck.models import Declaration
from airflow_provider_healthcheck.names import check_conn_id
from airflow_provider_healthcheck.units import Duration

ROUTES = ("default", "arrival", "structure", "schema", "content", "completeness", "reconciliation", "breaker")
MOST_CHANNELS = 10


def as_route(given: Any) -> str | tuple[str, ...]:
    named = given if isinstance(given, list | tuple) else [given]
    if not 0 < len(named) <= MOST_CHANNELS or not all(type(one) is int or isinstance(one, str) for one in named):
        raise ValueError(f"Give the id of an Airflow connection, or a list of 1 to {MOST_CHANNELS} of them.")
    channels = tuple(dict.fromkeys(check_conn_id(str(one)) for one in named))
    return channels if channels[1:] else channels[0]


Route = Annotated[str | tuple[str, ...], BeforeValidator(as_route)]

with warnings.catch_warnings():
    # The key is part of the public contract; Pydantic objects only because of a deprecated method of that name.
    warnings.filterwarnings("ignore", message='Field name "schema"')

    class Alerts(Declaration):
        """Who is told about each kind of trouble. A route names one Airflow connection, or a list of them."""

        default: Route | None = None
        """The channel for each route that is not set, and for alerts that another channel did not accept."""
        arrival: Route | None = None
        """The channel for a late or missing delivery."""
        structure: Route | None = None
        """The channel for a file that is not whole or cannot be read."""
        schema: Route | None = None  # type: ignore[assignment]
        """The channel for changed columns and bad values. It also gets one notice of each Acceptable Drift."""
        content: Route | None = None
        """The channel for a failed check of the content. It is also told of warnings, which no other route is."""
        completeness: Route | None = None
        """The channel for too few or too many rows."""
        reconciliation: Route | None = None
        """The channel for rows that differ between stages."""
        breaker: Route | None = None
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
                default: str | Sequence[str] | None = None,
                arrival: str | Sequence[str] | None = None,
                structure: str | Sequence[str] | None = None,
                schema: str | Sequence[str] | None = None,
                content: str | Sequence[str] | None = None,
                completeness: str | Sequence[str] | None = None,
                reconciliation: str | Sequence[str] | None = None,
                breaker: str | Sequence[str] | None = None,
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

        def by_route(self) -> dict[str, tuple[str, ...]]:
            """The connections of each route that is set."""
            named = {route: getattr(self, route) for route in ROUTES}
            return {route: (ids,) if isinstance(ids, str) else ids for route, ids in named.items() if ids}

        def channels(self) -> list[str]:
            return [channel for channels in self.by_route().values() for channel in channels]

        def channels_for(self, route: str, otherwise: str = "default") -> tuple[str, ...]:
            named = self.by_route()
            return named.get(route) or named.get(otherwise, ())

        def fallback_for(self, channels: Sequence[str]) -> str | None:
            """A channel of the same route is none: it has its own copy, and would keep the failing one from its."""
            return next((channel for channel in self.channels_for("default") if channel not in channels), None)


def routes(alerts: Alerts | None) -> dict[str, Any]:
    """The part of an event's details that says who is told."""
    return {"alerts": alerts.model_dump(mode="json", exclude_defaults=True)} if alerts else {}
