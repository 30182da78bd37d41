"""Every version of every feed published from the wizard."""

from sqlalchemy import Column, Integer, Table, Text

from airflow_provider_healthcheck.server.db.metadata import LongText, StringID, UtcDateTime, metadata

publication_table = Table(
    "healthcheck_publication",
    metadata,
    Column("feed", StringID(), primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("at", UtcDateTime, nullable=False),
    Column("author", Text, nullable=False),
    Column("note", LongText, nullable=False),
    Column("declaration", LongText, nullable=False),
)
