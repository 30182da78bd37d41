"""Know that every feed arrived on time, whole and unchanged in shape."""

from typing import TYPE_CHECKING

from airflow_provider_healthcheck._lazy import load_on_use

if TYPE_CHECKING:
    from airflow_provider_healthcheck.alerts.routes import Alerts as Alerts
    from airflow_provider_healthcheck.authoring.dags import feed_dag as feed_dag
    from airflow_provider_healthcheck.authoring.dags import land as land
    from airflow_provider_healthcheck.authoring.dags import verify as verify
    from airflow_provider_healthcheck.authoring.dags import wait_for as wait_for
    from airflow_provider_healthcheck.authoring.loaders import load_feeds as load_feeds
    from airflow_provider_healthcheck.authoring.loaders import load_published_feeds as load_published_feeds
    from airflow_provider_healthcheck.breakers.task.guardrails import Guardrails as Guardrails
    from airflow_provider_healthcheck.breakers.task.protect import CircuitBreaker as CircuitBreaker
    from airflow_provider_healthcheck.breakers.task.protect import protect as protect
    from airflow_provider_healthcheck.content.check import Check as Check
    from airflow_provider_healthcheck.content.learned.declaration import Anomalies as Anomalies
    from airflow_provider_healthcheck.content.task.as_check import as_check as as_check
    from airflow_provider_healthcheck.dependencies.needs import Dependency as Dependency
    from airflow_provider_healthcheck.error_views.task.slot_view import read_bad_rows as read_bad_rows
    from airflow_provider_healthcheck.errors.classify import classify as classify
    from airflow_provider_healthcheck.errors.diagnosis import BadDataError as BadDataError
    from airflow_provider_healthcheck.errors.diagnosis import BlockerError as BlockerError
    from airflow_provider_healthcheck.errors.diagnosis import TransientError as TransientError
    from airflow_provider_healthcheck.errors.rule import ErrorRule as ErrorRule
    from airflow_provider_healthcheck.feeds.declarations.arrival import Arrival as Arrival
    from airflow_provider_healthcheck.feeds.declarations.feed import Feed as Feed
    from airflow_provider_healthcheck.feeds.declarations.schema import Column as Column
    from airflow_provider_healthcheck.feeds.declarations.schema import Schema as Schema
    from airflow_provider_healthcheck.feeds.declarations.stages import Completeness as Completeness
    from airflow_provider_healthcheck.feeds.declarations.stages import ErrorView as ErrorView
    from airflow_provider_healthcheck.feeds.declarations.stages import Files as Files
    from airflow_provider_healthcheck.feeds.declarations.stages import Reconciliation as Reconciliation
    from airflow_provider_healthcheck.feeds.declarations.stages import Table as Table
    from airflow_provider_healthcheck.feeds.declarations.structure import HeaderRecord as HeaderRecord
    from airflow_provider_healthcheck.feeds.declarations.structure import Structure as Structure
    from airflow_provider_healthcheck.feeds.declarations.structure import Trailer as Trailer
    from airflow_provider_healthcheck.feeds.task.source import stage_asset as stage_asset
else:
    __getattr__ = load_on_use(__name__)

__version__ = "0.2.0"
