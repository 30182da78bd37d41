"""Open incidents, the outbox of messages, and silences."""

from sqlalchemy import Column, Index, Integer, String, Table, Text

from airflow_provider_healthcheck.server.db.metadata import LongText, Serial, StringID, UtcDateTime, metadata

incident_table = Table(
    "healthcheck_incident",
    metadata,
    Column("id", StringID(length=64), primary_key=True),
    Column("state", LongText, nullable=False),
)

# ``target`` is where the next attempt goes or, once sent, who accepted it.
alert_table = Table(
    "healthcheck_alert",
    metadata,
    Column("position", Serial, primary_key=True, autoincrement=True),
    Column("id", StringID(length=64), nullable=False, unique=True),
    Column("incident", StringID(length=64), nullable=False),
    Column("dag_id", StringID()),
    Column("message", LongText, nullable=False),
    Column("channel", StringID(), nullable=False),
    Column("fallback", StringID()),
    Column("target", StringID(), nullable=False),
    Column("state", String(20), nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    Column("due_at", UtcDateTime, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("sent_at", UtcDateTime),
    Column("held", Text),
    Column("error", LongText),
    Index("healthcheck_alert_due", "state", "due_at"),
    Index("healthcheck_alert_incident", "incident"),
    Index("healthcheck_alert_sent", "sent_at"),
)

# The latest silence of each feed, DAG or connection.
silence_table = Table(
    "healthcheck_silence",
    metadata,
    Column("scope", String(20), primary_key=True),
    Column("name", StringID(), primary_key=True),
    Column("dag_id", StringID()),
    Column("at", UtcDateTime, nullable=False),
    Column("until", UtcDateTime, nullable=False),
    Column("reason", LongText, nullable=False),
    Column("actor", Text),
)

# One row. Whoever changes incidents or claims alerts writes it first, and so waits for any other writer to commit.
alert_lock_table = Table(
    "healthcheck_alert_lock",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("taken_at", UtcDateTime, nullable=False),
)
