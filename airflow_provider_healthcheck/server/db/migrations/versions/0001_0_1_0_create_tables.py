"""Create the tables."""

from alembic import op

from airflow_provider_healthcheck.server.db.manager import HealthcheckDBManager

revision = "0001"
down_revision = None


def upgrade() -> None:
    HealthcheckDBManager.metadata.create_all(op.get_bind())
