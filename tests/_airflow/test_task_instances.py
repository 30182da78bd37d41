import pytest
from airflow.sdk import DAG
from sqlalchemy import text
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.task_instances import RunTasks
from tests.support.in_process import register_dag
from tests.support.slot_runs import add_run

# For each database, how to stop waiting for a lock.
IMPATIENT = {
    "sqlite": "PRAGMA busy_timeout = 0",
    "postgresql": "SET lock_timeout = 1",
    "mysql": "SET innodb_lock_wait_timeout = 1",
}


def test_two_people_cannot_clear_a_runs_tasks_at_once(any_db):
    register_dag(DAG("claims"))
    add_run(any_db, "claims")
    any_db.commit()
    RunTasks(any_db, "claims", "run", lock=True)
    with any_db.get_bind().connect() as connection, Session(connection) as second:
        connection.detach()
        second.execute(text(IMPATIENT[connection.dialect.name]))
        with pytest.raises(OperationalError, match=r"(?i)lock"):
            RunTasks(second, "claims", "run", lock=True)
