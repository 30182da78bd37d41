"""Add the tables of the waits for feeds that DAGs declare, and of those that tasks are in."""

import sqlalchemy as sa
from alembic import op

from airflow_provider_healthcheck.server.db.metadata import LongText, StringID, UtcDateTime

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "healthcheck_dependency",
        sa.Column("dag_id", StringID(), nullable=False),
        sa.Column("task_id", StringID(), nullable=False),
        sa.Column("feed", StringID()),
        sa.Column("declaration", LongText, nullable=False),
        sa.Column("problem", LongText),
        sa.PrimaryKeyConstraint("dag_id", "task_id", name="healthcheck_dependency_pkey"),
    )
    op.create_table(
        "healthcheck_wait",
        sa.Column("id", sa.String(32), nullable=False),
        sa.Column("dag_id", StringID(), nullable=False),
        sa.Column("run_id", StringID(), nullable=False),
        sa.Column("task_id", StringID(), nullable=False),
        sa.Column("since", UtcDateTime, nullable=False),
        sa.Column("ask", LongText, nullable=False),
        sa.Column("answer", LongText),
        sa.Column("news", sa.String(32)),
        sa.Column("reviewed_at", UtcDateTime),
        sa.Column("position", sa.BigInteger()),
        sa.PrimaryKeyConstraint("id", name="healthcheck_wait_pkey"),
    )


def downgrade() -> None:
    op.drop_table("healthcheck_wait")
    op.drop_table("healthcheck_dependency")
