"""Airflow inside the test's own process: its database, and DAG runs through ``dag.test()``."""

import json
import re
import runpy
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pendulum
import pymysql
import pytest
from sqlalchemy import create_engine, text
from sqlalchemy.event import listen
from sqlalchemy.util import ThreadLocalRegistry

from airflow_provider_healthcheck._airflow.testing import BUNDLE, LocalRun, empty_database, leave_task, register_dag
from airflow_provider_healthcheck.demo.local_airflow import LocalAirflow
from tests.support.versions import ON_3_3

EXAMPLE_DAGS = Path(__file__).parents[2] / "example_dags"


@pytest.fixture(scope="session")
def airflow_db(healthcheck_database):
    return healthcheck_database


def create_schema(url):
    """An engine on a new database with Airflow's tables and ours."""
    from airflow.models.base import Base
    from airflow.models.dagbundle import DagBundleModel
    from airflow.models.tasklog import LogTemplate
    from alembic.migration import MigrationContext

    from airflow_provider_healthcheck.server.db.manager import HealthcheckDBManager as Manager

    engine = create_engine(url, isolation_level="READ COMMITTED")
    with engine.begin() as connection:
        Base.metadata.create_all(connection)
        Manager.metadata.create_all(connection)
        migrations = MigrationContext.configure(connection, opts={"version_table": Manager.version_table_name})
        migrations.stamp(Manager(None).get_script_object(), "head")
        connection.execute(DagBundleModel.__table__.insert().values(name=BUNDLE))
        connection.execute(LogTemplate.__table__.insert().values(filename="", elasticsearch_id=""))
    return engine


@pytest.fixture(scope="session")
def postgres_db(airflow_db, postgres):
    engine = create_schema(postgres.url(postgres.create_database()))
    yield engine
    engine.dispose()


@pytest.fixture(scope="session")
def mysql_db(airflow_db, mariadb):
    """MariaDB, migrated by a process of its own: Airflow chooses the collation of ids when it is imported."""
    if ON_3_3:
        pytest.skip("Airflow 3.3 needs mysqlclient, which has to be compiled")
    url = mariadb.url(mariadb.create_database())
    settings = {
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": url,
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN_ASYNC": "sqlite+aiosqlite://",
    }
    LocalAirflow(mariadb.folder / "airflow", settings=settings).run("db", "migrate")
    # What Airflow sets up for itself on MySQL.
    pymysql.converters.conversions[pendulum.DateTime] = pymysql.converters.escape_datetime
    engine = create_engine(
        url, isolation_level="READ COMMITTED", connect_args={"init_command": "SET time_zone = '+00:00'"}
    )
    listen(engine, "before_cursor_execute", _refuse_what_mysql_would)
    with engine.begin() as connection:
        connection.execute(text("INSERT IGNORE INTO dag_bundle (name) VALUES (:name)"), {"name": BUNDLE})
    yield engine
    engine.dispose()


def _refuse_what_mysql_would(_connection, _cursor, statement, *_):
    changed = re.match(r"(?:DELETE FROM|UPDATE) (\w+)(.*)", statement, re.DOTALL)
    assert not (changed and re.search(rf"(FROM|JOIN) {changed[1]}\b", changed[2])), f"MySQL's error 1093: {statement}"


def bind_sessions(engine):
    from airflow import settings

    settings.Session.remove()
    settings.NonScopedSession.configure(bind=engine)
    # A thread of FastAPI's can outlive a test, and would keep its session on that test's database.
    settings.Session.registry = ThreadLocalRegistry(settings.NonScopedSession)


def use_database(engine, home_engine):
    from airflow import settings

    from airflow_provider_healthcheck.server.db.metadata import metadata

    empty_database(engine, metadata)
    bind_sessions(engine)
    with settings.NonScopedSession() as session:
        yield session
    bind_sessions(home_engine)


@pytest.fixture
def db(request, airflow_db):
    """A session on an emptied SQLite database. Commit before calling code that opens its own."""
    yield from use_database(_engine(request, "airflow_db"), airflow_db)


@pytest.fixture(params=["airflow_db", "postgres_db"], ids=["sqlite", "postgresql"])
def any_db(request, airflow_db):
    """As ``db``, once on SQLite and once on PostgreSQL."""
    yield from use_database(_engine(request, request.param), airflow_db)


def _engine(request, name):
    # dag.test() also reaches the database through Airflow's own engine, which stays on SQLite.
    moved = name == "airflow_db" and request.config.getoption("mysql") and "dag_test" not in request.fixturenames
    return request.getfixturevalue("mysql_db" if moved else name)


def pytest_addoption(parser):
    parser.addoption("--mysql", action="store_true", help="Use MariaDB wherever the server's tests would use SQLite.")


def load_example(name):
    """The globals of a file in ``example_dags``."""
    return runpy.run_path(str(EXAMPLE_DAGS / f"{name}.py"))


@dataclass
class TestedRun:
    __test__ = False

    dag_id: str
    run_id: str
    state: str
    states: dict
    """Each task's state, by id, or by (id, map index) if it is mapped."""
    events: list
    """What the run added to the log, the monitor's changes included."""
    xcoms: dict

    def xcom(self, task_id, key="return_value", map_index=-1):
        return self.xcoms.get((task_id, key, map_index))

    def of_kind(self, kind):
        return [event for event in self.events if event.kind == kind]


@pytest.fixture
def dag_test(db):
    """``dag_test(dag, **arguments_of_dag_test)`` runs a DAG, then one pass of the collector and the monitor."""
    from airflow_provider_healthcheck.events.server.log import read_events
    from airflow_provider_healthcheck.server.loop import run_step

    def run(dag, **arguments):
        register_dag(dag)
        earlier = {event.id for event in read_events(db)}
        db.rollback()
        dag_run = dag.test(**arguments)
        leave_task()
        now = datetime.now(UTC)
        assert all(run_step(step, now) for step in ("declarations", "collector", "monitor"))
        local, events = LocalRun(dag, dag_run.run_id), [event for event in read_events(db) if event.id not in earlier]
        tested = TestedRun(dag.dag_id, dag_run.run_id, dag_run.state, local.task_states(db), events, local.xcoms(db))
        db.rollback()
        return tested

    return run


@pytest.fixture
def connection(monkeypatch):
    """``connection(id, uri_or_dict)`` defines an Airflow connection for this test."""

    def define(conn_id, definition):
        text = definition if isinstance(definition, str) else json.dumps(definition)
        monkeypatch.setenv(f"AIRFLOW_CONN_{conn_id.upper()}", text)
        return conn_id

    return define
