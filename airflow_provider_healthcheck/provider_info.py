"""What Airflow's provider discovery reads. Plain data: it is loaded by every Airflow process."""

from typing import Any


def get_provider_info() -> dict[str, Any]:
    return {"package-name": "airflow-provider-healthcheck", "name": "Healthcheck", "description": "Feed controls."}
