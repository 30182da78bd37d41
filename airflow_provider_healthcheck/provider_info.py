"""What Airflow's provider discovery reads. Plain data: it is loaded by every Airflow process."""

from typing import Any

from airflow_provider_healthcheck._airflow import is_too_old

_PACKAGE = "airflow_provider_healthcheck"


def _modules(folder: str, *names: str) -> list[dict[str, Any]]:
    return [{"integration-name": "Healthcheck", "python-modules": [f"{_PACKAGE}.{folder}.{name}" for name in names]}]


def _option(
    kind: str, default: str | None, description: str, example: str | None = None, added: str = "0.1.0"
) -> dict[str, Any]:
    return {"type": kind, "default": default, "description": description, "example": example, "version_added": added}


_OPTIONS = {
    "error_rules": _option(
        "string", None, "A YAML file of your own error rules, on every worker and API server.", "/etc/error_rules.yaml"
    ),
    "connection_probe_seconds": _option(
        "float", "30", "Seconds until a blocked connection is first probed. The wait doubles, up to eight times this."
    ),
    "drain_per_minute": _option("float", "30", "How many waiting tasks start each minute when a connection is back."),
    "loop_interval": _option("float", "5", "Seconds between passes of the collector and the monitor."),
    "watch_interval": _option(
        "float", "300", "Seconds between looks for corrections to the slots that have landed.", added="0.2.0"
    ),
    "alert_wait": _option(
        "float", "30", "Seconds that a new alert waits, so that its cause and its neighbours can join it."
    ),
    "auto_migrate": _option(
        "boolean", "True", "Whether the API server makes and upgrades the provider's own tables.", added="0.2.0"
    ),
    "retention": _option(
        "string",
        "",
        "How long events are kept, from 90 days up. By default, they are kept for ever.",
        "400d",
        added="0.2.0",
    ),
    "wizard_roots": _option(
        "string",
        "",
        "The folders and URLs, separated by commas, under which a feed published from the board may read and write.",
        "s3://landing/vendors,/data/inbox",
    ),
    "wizard_connections": _option(
        "string",
        "",
        "The connections, separated by commas, that a published feed may read through.",
        "landing,warehouse",
    ),
    "wizard_channels": _option(
        "string", "", "The connections, separated by commas, that a published feed may send alerts to.", "teams_dataops"
    ),
}


def get_provider_info() -> dict[str, Any]:
    info = _whole_info()
    # An Airflow that is too old could not load the rest, and must still start and migrate.
    return {key: info[key] for key in ("package-name", "name", "description", "cli")} if is_too_old() else info


def _whole_info() -> dict[str, Any]:
    return {
        "package-name": "airflow-provider-healthcheck",
        "name": "Healthcheck",
        "description": "Feed controls, retry guardrails, circuit breakers and a board, joined by one event log.",
        "integrations": [{"integration-name": "Healthcheck", "tags": ["software"]}],
        "operators": _modules("operators", "delivery", "error_views", "firehose", "jobs", "landing", "stages"),
        "sensors": _modules("sensors", "arrival", "check_status", "feeds", "firehose"),
        "triggers": _modules("triggers", "arrival", "feeds", "firehose", "job", "stage"),
        "notifications": [f"{_PACKAGE}.notifications.health.HealthNotifier"],
        "extra-links": [f"{_PACKAGE}.jobs.task.wait.JobLink"],
        "db-managers": [f"{_PACKAGE}.server.db.manager.HealthcheckDBManager"],
        "cli": [f"{_PACKAGE}.cli.server.definition.get_cli_commands"],
        "config": {"healthcheck": {"description": "Options of the healthcheck provider.", "options": _OPTIONS}},
    }
