"""Make room for the status ``warning``, which ranks straight after ``pending``."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_PENDING, _WARNING = 5, 6


def _shift(above: int, by: int) -> None:
    for name in ("healthcheck_feed", "healthcheck_slot"):
        table = sa.table(name, sa.column("status_rank", sa.Integer))
        op.execute(table.update().where(table.c.status_rank > above).values(status_rank=table.c.status_rank + by))


def upgrade() -> None:
    _shift(_PENDING, 1)


def downgrade() -> None:
    _shift(_WARNING, -1)
