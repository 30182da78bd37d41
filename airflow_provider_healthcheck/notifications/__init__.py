"""Notifiers for DAG and task callbacks."""

from typing import TYPE_CHECKING

from airflow_provider_healthcheck._lazy import lazy_exports

if TYPE_CHECKING:
    from airflow_provider_healthcheck.notifications.health import HealthNotifier as HealthNotifier

_MODULES = {
    "HealthNotifier": "health",
}
__all__ = list(_MODULES)
__getattr__ = lazy_exports(__name__, _MODULES)
