"""The tests' own change of database, on which their independence of order rests."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from airflow.utils.session import create_session

from tests.support.in_process import use_database


def dialect_in_use():
    with create_session() as session:
        return session.bind.dialect.name


def test_a_thread_that_outlives_a_test_follows_the_next_one_to_its_database(airflow_db, postgres_db):
    seen = []
    with ThreadPoolExecutor(1) as thread:
        for engine in (postgres_db, airflow_db, postgres_db):
            with contextmanager(use_database)(engine, airflow_db):
                seen.append(thread.submit(dialect_in_use).result())
        seen.append(thread.submit(dialect_in_use).result())
    assert seen == ["postgresql", "sqlite", "postgresql", "sqlite"]
