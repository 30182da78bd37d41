"""The administrator's list of what published feeds may use, from Airflow's configuration."""

from airflow.sdk import conf

from airflow_provider_healthcheck.core.allowance import Allowance


def configured_allowance() -> Allowance:
    return Allowance(**{name: _listed(f"wizard_{name}") for name in Allowance.model_fields})


def _listed(option: str) -> tuple[str, ...]:
    entries = (conf.get("healthcheck", option, fallback=None) or "").split(",")
    return tuple(filter(None, map(str.strip, entries)))
