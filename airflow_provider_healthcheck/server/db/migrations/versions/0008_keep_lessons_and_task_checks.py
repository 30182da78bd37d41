"""Add the table of the slots that feeds have learned from, and the tasks that a DAG declares as a feed's checks."""

import sqlalchemy as sa
from alembic import op

from airflow_provider_healthcheck.server.db.metadata import LongText, StringID, UtcDateTime

revision = "0008"
down_revision = "0007"

_DECLARING = ("healthcheck_feed_claim", "healthcheck_feed_version", "healthcheck_feed")


def upgrade() -> None:
    op.create_table(
        "healthcheck_lesson",
        sa.Column("feed", StringID(), nullable=False),
        sa.Column("slot", UtcDateTime, nullable=False),
        sa.PrimaryKeyConstraint("feed", "slot", name="healthcheck_lesson_pkey"),
    )
    for table in _DECLARING:
        op.add_column(table, sa.Column("task_checks", LongText))


def downgrade() -> None:
    op.drop_table("healthcheck_lesson")
    for table in _DECLARING:
        op.drop_column(table, "task_checks")
