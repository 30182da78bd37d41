"""Add the table of scores, with a row for each slot that the loop is then to score."""

import sqlalchemy as sa
from alembic import op

from airflow_provider_healthcheck.server.db.metadata import StringID, UtcDateTime

revision = "0007"
down_revision = "0006"

_slot = sa.table("healthcheck_slot", *map(sa.column, ("feed", "slot", "day", "version")))


def upgrade() -> None:
    scores = op.create_table(
        "healthcheck_score",
        sa.Column("feed", StringID(), nullable=False),
        sa.Column("slot", UtcDateTime, nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("arrival", sa.String(20), nullable=False),
        sa.Column("quality", sa.String(20)),
        sa.Column("put_right", sa.Boolean()),
        sa.Column("corrections", sa.Integer()),
        sa.Column("recovery_seconds", sa.BigInteger()),
        sa.Column("source_system", sa.String(250)),
        sa.Column("domain", sa.String(250)),
        sa.Column("due_at", UtcDateTime),
        sa.Column("arrived_at", UtcDateTime),
        sa.Column("codes", sa.String(250)),
        sa.Column("outlived", sa.Boolean()),
        sa.PrimaryKeyConstraint("feed", "slot", name="healthcheck_score_pkey"),
    )
    slots = sa.select(_slot.c.feed, _slot.c.slot, _slot.c.day, sa.literal("uncounted")).where(_slot.c.version > 0)
    op.execute(scores.insert().from_select(["feed", "slot", "day", "arrival"], slots))
    op.create_index("healthcheck_score_day", "healthcheck_score", ["day"])
    op.create_index("healthcheck_score_arrival", "healthcheck_score", ["arrival", "day"])


def downgrade() -> None:
    op.drop_table("healthcheck_score")
