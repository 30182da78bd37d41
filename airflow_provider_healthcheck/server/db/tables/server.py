"""The background loop's own records."""

from sqlalchemy import Column, String, Table, Text

from airflow_provider_healthcheck.server.db.metadata import LongText, StringID, UtcDateTime, metadata

lease_table = Table(
    "healthcheck_lease",
    metadata,
    Column("name", String(40), primary_key=True),
    Column("holder", String(40), nullable=False),
    Column("expires_at", UtcDateTime, nullable=False),
)

# When each step last began a pass that it finished, which is its heartbeat and where its next pass reads from.
step_table = Table(
    "healthcheck_step",
    metadata,
    Column("name", String(40), primary_key=True),
    Column("succeeded_at", UtcDateTime),
    Column("error", Text),
)

# The state published to tasks as Variables, kept so that a deleted Variable comes back.
published_table = Table(
    "healthcheck_published",
    metadata,
    Column("key", StringID(), primary_key=True),
    Column("value", LongText, nullable=False),
)
