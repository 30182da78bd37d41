"""Telling the log about failed Firehose records."""

import logging
from collections.abc import Mapping
from typing import Any

from airflow_provider_healthcheck.core.declarations.alerts import Alerts
from airflow_provider_healthcheck.core.events import EventKind
from airflow_provider_healthcheck.runtime.emit import emit
from airflow_provider_healthcheck.runtime.routes import routes

log = logging.getLogger(__name__)

_COUNTS = ("files", "records", "undecodable", "log_events", "by_error_code", "by_diagnosis")


def report_failures(
    context: Mapping[str, Any], stream: str, triage: Mapping[str, Any], alerts: Alerts | None, **fields: Any
) -> None:
    message = f"Firehose {stream}: {triage['records']:,} failed records"
    if causes := ", ".join(f"{count:,} {name}" for name, count in triage["by_diagnosis"].items()):
        message += f" ({causes})"
    message += f" and {triage['undecodable']:,} undecodable lines." if triage["undecodable"] else "."
    log.info("%s", message)
    details = {"stream": stream, **{key: triage[key] for key in _COUNTS}, **routes(alerts)}
    emit(context, EventKind.FIREHOSE_FAILURES, message=message, details=details, **fields)
