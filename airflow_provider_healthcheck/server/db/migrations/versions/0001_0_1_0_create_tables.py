"""Create the tables."""

import sqlalchemy as sa
from alembic import op

from airflow_provider_healthcheck.server.db.metadata import LongText, Serial, StringID, UtcDateTime

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "healthcheck_alert",
        sa.Column("position", Serial, autoincrement=True, nullable=False),
        sa.Column("id", StringID(length=64), nullable=False),
        sa.Column("incident", StringID(length=64), nullable=False),
        sa.Column("dag_id", StringID()),
        sa.Column("message", LongText, nullable=False),
        sa.Column("channel", StringID(), nullable=False),
        sa.Column("fallback", StringID()),
        sa.Column("target", StringID(), nullable=False),
        sa.Column("state", sa.String(20), nullable=False),
        sa.Column("created_at", UtcDateTime, nullable=False),
        sa.Column("due_at", UtcDateTime, nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("sent_at", UtcDateTime),
        sa.Column("held", sa.Text()),
        sa.Column("error", LongText),
        sa.PrimaryKeyConstraint("position", name="healthcheck_alert_pkey"),
        sa.UniqueConstraint("id", name="healthcheck_alert_id_uq"),
    )
    op.create_index("healthcheck_alert_due", "healthcheck_alert", ["state", "due_at"])
    op.create_index("healthcheck_alert_incident", "healthcheck_alert", ["incident"])
    op.create_index("healthcheck_alert_sent", "healthcheck_alert", ["sent_at"])
    op.create_table(
        "healthcheck_alert_lock",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("taken_at", UtcDateTime, nullable=False),
        sa.PrimaryKeyConstraint("id", name="healthcheck_alert_lock_pkey"),
    )
    op.create_table(
        "healthcheck_breaker",
        sa.Column("scope", sa.String(20), nullable=False),
        sa.Column("name", StringID(), nullable=False),
        sa.Column("state", sa.String(20), nullable=False),
        sa.Column("looks_back", sa.Boolean(), nullable=False),
        sa.Column("due_at", UtcDateTime),
        sa.Column("record", LongText, nullable=False),
        sa.PrimaryKeyConstraint("scope", "name", name="healthcheck_breaker_pkey"),
    )
    op.create_table(
        "healthcheck_event",
        sa.Column("position", Serial, autoincrement=True, nullable=False),
        sa.Column("id", StringID(length=64), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("at", UtcDateTime, nullable=False),
        sa.Column("kind", sa.String(40), nullable=False),
        sa.Column("feed", StringID()),
        sa.Column("slot", UtcDateTime),
        sa.Column("control", sa.String(20)),
        sa.Column("dag_id", StringID()),
        sa.Column("run_id", StringID()),
        sa.Column("task_id", StringID()),
        sa.Column("try_number", sa.Integer()),
        sa.Column("map_index", sa.Integer()),
        sa.Column("connection", StringID()),
        sa.Column("diagnosis", LongText),
        sa.Column("error_kind", sa.String(20)),
        sa.Column("side", sa.String(20)),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.Column("details", LongText, nullable=False),
        sa.Column("actor", sa.Text()),
        sa.PrimaryKeyConstraint("position", name="healthcheck_event_pkey"),
        sa.UniqueConstraint("id", name="healthcheck_event_id_uq"),
    )
    op.create_index("healthcheck_event_at", "healthcheck_event", ["at", "position"])
    op.create_index("healthcheck_event_dag", "healthcheck_event", ["dag_id", "at"])
    op.create_index("healthcheck_event_error_kind", "healthcheck_event", ["error_kind", "at"])
    op.create_index("healthcheck_event_feed", "healthcheck_event", ["feed", "at"])
    op.create_index("healthcheck_event_kind", "healthcheck_event", ["kind", "at"])
    op.create_index("healthcheck_event_side", "healthcheck_event", ["side", "at"])
    op.create_index("healthcheck_event_slot", "healthcheck_event", ["feed", "slot"])
    op.create_table(
        "healthcheck_feed",
        sa.Column("name", StringID(), nullable=False),
        sa.Column("dag_id", StringID(), nullable=False),
        sa.Column("dag_state", sa.String(20), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("declaration", LongText),
        sa.Column("domain", sa.String(250)),
        sa.Column("source_system", sa.String(250)),
        sa.Column("timezone", sa.String(64), nullable=False),
        sa.Column("retired", sa.Boolean(), nullable=False),
        sa.Column("problem", LongText),
        sa.Column("started_at", UtcDateTime),
        sa.Column("listed_until", UtcDateTime),
        sa.Column("list_at", UtcDateTime),
        sa.Column("status", sa.String(20), nullable=False),
        sa.Column("status_rank", sa.Integer(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("worst_slot", UtcDateTime),
        sa.Column("latest_slot", UtcDateTime),
        sa.Column("next_slot", UtcDateTime),
        sa.Column("review_at", UtcDateTime),
        sa.PrimaryKeyConstraint("name", name="healthcheck_feed_pkey"),
    )
    op.create_index("healthcheck_feed_dag", "healthcheck_feed", ["dag_id"])
    op.create_index("healthcheck_feed_list", "healthcheck_feed", ["list_at"])
    op.create_index("healthcheck_feed_review", "healthcheck_feed", ["review_at"])
    op.create_table(
        "healthcheck_feed_claim",
        sa.Column("feed", StringID(), nullable=False),
        sa.Column("dag_id", StringID(), nullable=False),
        sa.Column("declaration", LongText),
        sa.Column("problem", LongText),
        sa.Column("dag_state", sa.String(20)),
        sa.Column("born_unpaused", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("feed", "dag_id", name="healthcheck_feed_claim_pkey"),
    )
    op.create_index("healthcheck_feed_claim_dag", "healthcheck_feed_claim", ["dag_id"])
    op.create_table(
        "healthcheck_feed_version",
        sa.Column("feed", StringID(), nullable=False),
        sa.Column("version", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("valid_from", UtcDateTime, nullable=False),
        sa.Column("declaration", LongText),
        sa.PrimaryKeyConstraint("feed", "version", name="healthcheck_feed_version_pkey"),
    )
    op.create_table(
        "healthcheck_hold",
        sa.Column("task_instance_id", sa.Uuid(), nullable=False),
        sa.Column("connection", StringID(), nullable=False),
        sa.Column("since", UtcDateTime, nullable=False),
        sa.Column("probed_at", UtcDateTime),
        sa.Column("released_at", UtcDateTime),
        sa.PrimaryKeyConstraint("task_instance_id", name="healthcheck_hold_pkey"),
    )
    op.create_index("healthcheck_hold_connection", "healthcheck_hold", ["connection", "since"])
    op.create_table(
        "healthcheck_incident",
        sa.Column("id", StringID(length=64), nullable=False),
        sa.Column("state", LongText, nullable=False),
        sa.PrimaryKeyConstraint("id", name="healthcheck_incident_pkey"),
    )
    op.create_table(
        "healthcheck_latest_report",
        sa.Column("key", sa.String(32), nullable=False),
        sa.Column("kind", sa.String(40), nullable=False),
        sa.Column("dag_id", StringID(), nullable=False),
        sa.Column("event_id", StringID(length=64), nullable=False),
        sa.Column("at", UtcDateTime, nullable=False),
        sa.Column("outstanding", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="healthcheck_latest_report_pkey"),
    )
    op.create_table(
        "healthcheck_lease",
        sa.Column("name", sa.String(40), nullable=False),
        sa.Column("holder", sa.String(40), nullable=False),
        sa.Column("expires_at", UtcDateTime, nullable=False),
        sa.PrimaryKeyConstraint("name", name="healthcheck_lease_pkey"),
    )
    op.create_table(
        "healthcheck_publication",
        sa.Column("feed", StringID(), nullable=False),
        sa.Column("version", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("at", UtcDateTime, nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("note", LongText, nullable=False),
        sa.Column("declaration", LongText, nullable=False),
        sa.PrimaryKeyConstraint("feed", "version", name="healthcheck_publication_pkey"),
    )
    op.create_table(
        "healthcheck_published",
        sa.Column("key", StringID(), nullable=False),
        sa.Column("value", LongText, nullable=False),
        sa.PrimaryKeyConstraint("key", name="healthcheck_published_pkey"),
    )
    op.create_table(
        "healthcheck_retrying",
        sa.Column("task_instance_id", sa.Uuid(), nullable=False),
        sa.PrimaryKeyConstraint("task_instance_id", name="healthcheck_retrying_pkey"),
    )
    op.create_table(
        "healthcheck_silence",
        sa.Column("scope", sa.String(20), nullable=False),
        sa.Column("name", StringID(), nullable=False),
        sa.Column("dag_id", StringID()),
        sa.Column("at", UtcDateTime, nullable=False),
        sa.Column("until", UtcDateTime, nullable=False),
        sa.Column("reason", LongText, nullable=False),
        sa.Column("actor", sa.Text()),
        sa.PrimaryKeyConstraint("scope", "name", name="healthcheck_silence_pkey"),
    )
    op.create_table(
        "healthcheck_slot",
        sa.Column("feed", StringID(), nullable=False),
        sa.Column("slot", UtcDateTime, nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("dag_id", StringID(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("status", sa.String(20), nullable=False),
        sa.Column("status_rank", sa.Integer(), nullable=False),
        sa.Column("worst_control", sa.String(20), nullable=False),
        sa.Column("due_at", UtcDateTime, nullable=False),
        sa.Column("arrived_at", UtcDateTime),
        sa.Column("on_time", sa.Boolean()),
        sa.Column("landed_rows", sa.BigInteger()),
        sa.Column("detail", LongText, nullable=False),
        sa.Column("counts", LongText),
        sa.Column("awaited_run", StringID()),
        sa.Column("review_at", UtcDateTime),
        sa.PrimaryKeyConstraint("feed", "slot", name="healthcheck_slot_pkey"),
    )
    op.create_index("healthcheck_slot_awaited", "healthcheck_slot", ["awaited_run"])
    op.create_index("healthcheck_slot_day", "healthcheck_slot", ["day"])
    op.create_index("healthcheck_slot_review", "healthcheck_slot", ["review_at"])
    op.create_table(
        "healthcheck_step",
        sa.Column("name", sa.String(40), nullable=False),
        sa.Column("succeeded_at", UtcDateTime),
        sa.Column("error", sa.Text()),
        sa.PrimaryKeyConstraint("name", name="healthcheck_step_pkey"),
    )
    op.create_table(
        "healthcheck_sweep",
        sa.Column("name", sa.String(40), nullable=False),
        sa.Column("reached", UtcDateTime, nullable=False),
        sa.PrimaryKeyConstraint("name", name="healthcheck_sweep_pkey"),
    )
