"""The latest report on each outbox, Firehose stream and quarantine: a projection of the log, for the board."""

from sqlalchemy import BigInteger, Column, String, Table

from airflow_provider_healthcheck.server.db.metadata import StringID, UtcDateTime, metadata

report_table = Table(
    "healthcheck_latest_report",
    metadata,
    # A hash of the kind, the DAG and the thing reported on, whose name may be too long for a key.
    Column("key", String(32), primary_key=True),
    Column("kind", String(40), nullable=False),
    Column("dag_id", StringID(), nullable=False),
    Column("event_id", StringID(length=64), nullable=False),
    Column("at", UtcDateTime, nullable=False),
    # The documents, records or rows that it says are waiting for someone.
    Column("outstanding", BigInteger, nullable=False),
)
