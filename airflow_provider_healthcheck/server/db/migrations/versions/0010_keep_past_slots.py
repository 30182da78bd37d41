"""Note when holidays began to move slots, so that no slot appears in the past, and have the next ones listed afresh."""

import json
from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

from airflow_provider_healthcheck.server.db.metadata import UtcDateTime

revision = "0010"
down_revision = "0009"

_feed = sa.table("healthcheck_feed", sa.column("list_at", UtcDateTime))
_published = sa.table("healthcheck_published", sa.column("key"), sa.column("value"))
_KEY = "healthcheck.state.holiday_moves"


def upgrade() -> None:
    now = datetime.now(UTC)
    moves = sa.select(sa.literal(_KEY), sa.literal(json.dumps({"since": now.isoformat()}))).select_from(_feed).limit(1)
    op.execute(_published.insert().from_select(["key", "value"], moves))
    op.execute(_feed.update().where(_feed.c.list_at > now).values(list_at=now))


def downgrade() -> None:
    op.execute(_published.delete().where(_published.c.key == _KEY))
