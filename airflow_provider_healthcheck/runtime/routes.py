"""For tasks that belong to no feed, and so name their own alert routes."""

from typing import Any

from airflow_provider_healthcheck.core.declarations.alerts import Alerts


def routes(alerts: Alerts | None) -> dict[str, Any]:
    """The part of an event's details that says who is told."""
    return {"alerts": alerts.model_dump(mode="json", exclude_defaults=True)} if alerts else {}
