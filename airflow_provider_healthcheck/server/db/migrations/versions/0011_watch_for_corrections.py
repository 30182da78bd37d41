"""Add the tables of watched slots, and make room for the status ``unloaded``, which ranks after ``delayed``."""

import sqlalchemy as sa
from alembic import op

from airflow_provider_healthcheck.server.db.metadata import LongText, StringID, UtcDateTime

revision = "0011"
down_revision = "0010"

_DELAYED = 4


def _shift_ranks(by: int) -> None:
    for name in ("healthcheck_feed", "healthcheck_slot"):
        table = sa.table(name, sa.column("status_rank", sa.Integer))
        op.execute(table.update().where(table.c.status_rank > _DELAYED).values(status_rank=table.c.status_rank + by))


def upgrade() -> None:
    op.create_table(
        "healthcheck_watch",
        sa.Column("feed", StringID(), nullable=False),
        sa.Column("slot", UtcDateTime, nullable=False),
        sa.Column("look", LongText, nullable=False),
        sa.Column("until", UtcDateTime, nullable=False),
        sa.Column("seen", sa.String(32), nullable=False),
        sa.Column("unsettled", sa.String(32)),
        sa.Column("listed", sa.Integer, nullable=False),
        sa.Column("fault", sa.String(32)),
        sa.Column("round", sa.String(32)),
        sa.Column("look_at", UtcDateTime),
        sa.Column("looked_at", UtcDateTime),
        sa.Column("load_at", UtcDateTime),
        sa.PrimaryKeyConstraint("feed", "slot", name="healthcheck_watch_pkey"),
    )
    for name, column in (("look", "look_at"), ("load", "load_at"), ("round", "round")):
        op.create_index(f"healthcheck_watch_{name}", "healthcheck_watch", [column])
    op.create_table(
        "healthcheck_look",
        sa.Column("callback_id", sa.Uuid(), nullable=False),
        sa.Column("round", sa.String(32), nullable=False),
        sa.Column("asked_at", UtcDateTime, nullable=False),
        sa.PrimaryKeyConstraint("callback_id", name="healthcheck_look_pkey"),
    )
    _shift_ranks(1)


def downgrade() -> None:
    _shift_ranks(-1)
    op.drop_table("healthcheck_look")
    op.drop_table("healthcheck_watch")
