"""Know that every feed arrived on time, whole and unchanged in shape."""

from typing import TYPE_CHECKING

from airflow_provider_healthcheck._lazy import lazy_exports

if TYPE_CHECKING:
    from airflow_provider_healthcheck.authoring.bad_rows import read_bad_rows as read_bad_rows
    from airflow_provider_healthcheck.authoring.circuit_breaker import CircuitBreaker as CircuitBreaker
    from airflow_provider_healthcheck.authoring.feed_dag import feed_dag as feed_dag
    from airflow_provider_healthcheck.authoring.guardrails import Guardrails as Guardrails
    from airflow_provider_healthcheck.authoring.land import land as land
    from airflow_provider_healthcheck.authoring.load_feeds import load_feeds as load_feeds
    from airflow_provider_healthcheck.authoring.load_published_feeds import load_published_feeds as load_published_feeds
    from airflow_provider_healthcheck.authoring.protect import protect as protect
    from airflow_provider_healthcheck.authoring.verify import verify as verify
    from airflow_provider_healthcheck.core.declarations.alerts import Alerts as Alerts
    from airflow_provider_healthcheck.core.declarations.arrival import Arrival as Arrival
    from airflow_provider_healthcheck.core.declarations.counts import Completeness as Completeness
    from airflow_provider_healthcheck.core.declarations.counts import Reconciliation as Reconciliation
    from airflow_provider_healthcheck.core.declarations.error_view import ErrorView as ErrorView
    from airflow_provider_healthcheck.core.declarations.feed import Feed as Feed
    from airflow_provider_healthcheck.core.declarations.schema import Column as Column
    from airflow_provider_healthcheck.core.declarations.schema import Schema as Schema
    from airflow_provider_healthcheck.core.declarations.stages import Files as Files
    from airflow_provider_healthcheck.core.declarations.stages import Table as Table
    from airflow_provider_healthcheck.core.declarations.structure import Structure as Structure
    from airflow_provider_healthcheck.core.declarations.structure import Trailer as Trailer
    from airflow_provider_healthcheck.core.errors.classify import classify as classify
    from airflow_provider_healthcheck.core.errors.custom import ErrorRule as ErrorRule
    from airflow_provider_healthcheck.core.errors.exceptions import BadDataError as BadDataError
    from airflow_provider_healthcheck.core.errors.exceptions import BlockerError as BlockerError
    from airflow_provider_healthcheck.core.errors.exceptions import TransientError as TransientError
    from airflow_provider_healthcheck.runtime.assets import stage_asset as stage_asset

__version__ = "0.1.0"

_MODULES = {
    "ErrorRule": "core.errors.custom",
    "load_published_feeds": "authoring.load_published_feeds",
    "stage_asset": "runtime.assets",
    "read_bad_rows": "authoring.bad_rows",
    "Alerts": "core.declarations.alerts",
    "Arrival": "core.declarations.arrival",
    "BadDataError": "core.errors.exceptions",
    "BlockerError": "core.errors.exceptions",
    "CircuitBreaker": "authoring.circuit_breaker",
    "Column": "core.declarations.schema",
    "Completeness": "core.declarations.counts",
    "ErrorView": "core.declarations.error_view",
    "Feed": "core.declarations.feed",
    "Files": "core.declarations.stages",
    "Guardrails": "authoring.guardrails",
    "Reconciliation": "core.declarations.counts",
    "Schema": "core.declarations.schema",
    "Structure": "core.declarations.structure",
    "Table": "core.declarations.stages",
    "Trailer": "core.declarations.structure",
    "TransientError": "core.errors.exceptions",
    "classify": "core.errors.classify",
    "feed_dag": "authoring.feed_dag",
    "land": "authoring.land",
    "load_feeds": "authoring.load_feeds",
    "protect": "authoring.protect",
    "verify": "authoring.verify",
}
__all__ = list(_MODULES)
__getattr__ = lazy_exports(__name__, _MODULES)
