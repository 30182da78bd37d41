"""Feeds: who declares them, each version of the declaration, and each slot's status."""

from sqlalchemy import BigInteger, Boolean, Column, Date, Index, Integer, String, Table, Text

from airflow_provider_healthcheck.server.db.metadata import LongText, StringID, UtcDateTime, metadata

# What each DAG declares now. Two live claims on one name are an error.
claim_table = Table(
    "healthcheck_feed_claim",
    metadata,
    Column("feed", StringID(), primary_key=True),
    Column("dag_id", StringID(), primary_key=True),
    # One or the other: a loader that cannot read a feed says why instead.
    Column("declaration", LongText),
    Column("problem", LongText),
    Column("dag_state", String(20)),
    Column("born_unpaused", Boolean, nullable=False),
    Index("healthcheck_feed_claim_dag", "dag_id"),
)

# A version with no declaration is a retirement.
version_table = Table(
    "healthcheck_feed_version",
    metadata,
    Column("feed", StringID(), primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("valid_from", UtcDateTime, nullable=False),
    Column("declaration", LongText),
)

# Checks that stand alone have a row too, with no declaration and version 0.
feed_table = Table(
    "healthcheck_feed",
    metadata,
    Column("name", StringID(), primary_key=True),
    Column("dag_id", StringID(), nullable=False),
    Column("dag_state", String(20), nullable=False),
    Column("version", Integer, nullable=False),
    Column("declaration", LongText),
    Column("domain", String(250)),
    Column("source_system", String(250)),
    Column("timezone", String(64), nullable=False),
    Column("retired", Boolean, nullable=False),
    Column("problem", LongText),
    # When its DAG was first seen unpaused, the time up to which its slots are listed, and when to list more.
    Column("started_at", UtcDateTime),
    Column("listed_until", UtcDateTime),
    Column("list_at", UtcDateTime),
    # The worst of its latest slot and the unresolved ones of the last week; ``reason`` says why there is none.
    Column("status", String(20), nullable=False),
    Column("status_rank", Integer, nullable=False),
    Column("reason", Text),
    Column("worst_slot", UtcDateTime),
    Column("latest_slot", UtcDateTime),
    Column("next_slot", UtcDateTime),
    Column("review_at", UtcDateTime),
    Index("healthcheck_feed_dag", "dag_id"),
    Index("healthcheck_feed_list", "list_at"),
    Index("healthcheck_feed_review", "review_at"),
)

slot_table = Table(
    "healthcheck_slot",
    metadata,
    Column("feed", StringID(), primary_key=True),
    Column("slot", UtcDateTime, primary_key=True),
    Column("day", Date, nullable=False),
    Column("dag_id", StringID(), nullable=False),
    Column("version", Integer, nullable=False),
    Column("status", String(20), nullable=False),
    Column("status_rank", Integer, nullable=False),
    Column("worst_control", String(20), nullable=False),
    Column("due_at", UtcDateTime, nullable=False),
    Column("arrived_at", UtcDateTime),
    Column("on_time", Boolean),
    Column("landed_rows", BigInteger),
    # A SlotStatus, and the PastSlot that later checks compare with.
    Column("detail", LongText, nullable=False),
    Column("counts", LongText),
    Column("awaited_run", StringID()),
    Column("review_at", UtcDateTime),
    Index("healthcheck_slot_review", "review_at"),
    Index("healthcheck_slot_awaited", "awaited_run"),
    Index("healthcheck_slot_day", "day"),
)
