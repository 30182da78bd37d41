"""Breakers, the tasks that they hold, and the failure sweep's place."""

from sqlalchemy import Boolean, Column, Index, String, Table, Uuid

from airflow_provider_healthcheck.server.db.metadata import LongText, StringID, UtcDateTime, metadata

breaker_table = Table(
    "healthcheck_breaker",
    metadata,
    Column("scope", String(20), primary_key=True),
    Column("name", StringID(), primary_key=True),
    Column("state", String(20), nullable=False),
    Column("looks_back", Boolean, nullable=False),
    Column("due_at", UtcDateTime),
    # A core.breakers.model.Breaker, as JSON.
    Column("record", LongText, nullable=False),
)

hold_table = Table(
    "healthcheck_hold",
    metadata,
    Column("task_instance_id", Uuid(), primary_key=True),
    Column("connection", StringID(), nullable=False),
    Column("since", UtcDateTime, nullable=False),
    Column("probed_at", UtcDateTime),
    Column("released_at", UtcDateTime),
    Index("healthcheck_hold_connection", "connection", "since"),
)

# Tasks that failed and are to be tried again, watched so that their healing is logged.
retrying_table = Table(
    "healthcheck_retrying",
    metadata,
    Column("task_instance_id", Uuid(), primary_key=True),
)

sweep_table = Table(
    "healthcheck_sweep",
    metadata,
    Column("name", String(40), primary_key=True),
    Column("reached", UtcDateTime, nullable=False),
)
