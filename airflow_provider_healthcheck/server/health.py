"""Whether the server's own parts are working, so that a stopped monitor never shows stale green."""

from datetime import datetime, timedelta
from functools import cache

from airflow.configuration import conf
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.core.checks import Record
from airflow_provider_healthcheck.server.db.manager import HealthcheckDBManager
from airflow_provider_healthcheck.server.db.tables.server import step_table

STATUS_STEPS = ("declarations", "collector", "monitor")
"""The steps without which a status on the board may be out of date."""
SHORTEST_SILENCE = timedelta(minutes=1)


class StepHealth(Record):
    name: str
    succeeded_at: datetime | None = None
    error: str | None = None
    """The class of the error that ended its latest pass; the API server's log has the rest."""
    stale: bool


def loop_interval() -> timedelta:
    return timedelta(seconds=conf.getfloat("healthcheck", "loop_interval"))


def is_migrated(session: Session) -> bool:
    return bool(HealthcheckDBManager(session).get_current_revision() == _latest_revision())


def last_pass(session: Session, step: str) -> datetime | None:
    """When the step's last finished pass began."""
    began: datetime | None = session.scalar(select(step_table.c.succeeded_at).where(step_table.c.name == step))
    return began


def step_health(session: Session, now: datetime) -> dict[str, StepHealth]:
    oldest = now - max(SHORTEST_SILENCE, 6 * loop_interval())
    steps = {name: StepHealth(name=name, stale=True) for name in STATUS_STEPS}
    for row in session.execute(select(step_table)):
        steps[row.name] = StepHealth(**row._asdict(), stale=row.succeeded_at is None or row.succeeded_at < oldest)
    return steps


def statuses_are_current(steps: dict[str, StepHealth]) -> bool:
    return not any(steps[name].stale for name in STATUS_STEPS)


@cache
def _latest_revision() -> str | None:
    revision: str | None = HealthcheckDBManager(None).get_script_object().get_current_head()
    return revision
