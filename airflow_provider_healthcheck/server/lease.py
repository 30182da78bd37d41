"""Electing one API worker to run the background loop."""

import uuid
from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, or_, select, update

from airflow_provider_healthcheck.server.airflow_internals.database import transaction
from airflow_provider_healthcheck.server.db.tables.server import lease_table
from airflow_provider_healthcheck.server.db.writes import insert_new

TERM = timedelta(seconds=20)


class Lease:
    def __init__(self, name: str) -> None:
        self._name = name
        self._holder = uuid.uuid4().hex
        self._renew_at = datetime.min.replace(tzinfo=UTC)

    def hold(self, now: datetime) -> bool:
        """Take the lease if it is free, or keep it. False while another worker has it."""
        if now < self._renew_at:
            return True
        lease, term = lease_table.c, {"holder": self._holder, "expires_at": now + TERM}
        with transaction() as session:
            free = or_(lease.holder == self._holder, lease.expires_at < now)
            session.execute(update(lease_table).where(lease.name == self._name, free).values(term))
            insert_new(session, lease_table, [{"name": self._name, **term}])
            held = session.scalar(select(lease.holder).where(lease.name == self._name)) == self._holder
        if held:
            self._renew_at = now + TERM / 4
        return bool(held)

    def release(self) -> None:
        self._renew_at = datetime.min.replace(tzinfo=UTC)
        with transaction() as session:
            session.execute(delete(lease_table).where(lease_table.c.holder == self._holder))
