"""Sensors."""

from typing import TYPE_CHECKING

from airflow_provider_healthcheck._lazy import lazy_exports

if TYPE_CHECKING:
    from airflow_provider_healthcheck.sensors.arrival import ArrivalSensor as ArrivalSensor
    from airflow_provider_healthcheck.sensors.check_status import CheckStatusSensor as CheckStatusSensor
    from airflow_provider_healthcheck.sensors.firehose import FirehoseFailureSensor as FirehoseFailureSensor

_MODULES = {
    "ArrivalSensor": "arrival",
    "CheckStatusSensor": "check_status",
    "FirehoseFailureSensor": "firehose",
}
__all__ = list(_MODULES)
__getattr__ = lazy_exports(__name__, _MODULES)
