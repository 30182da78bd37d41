"""Airflow's sessions, id columns and migration base class."""

from collections.abc import Iterator
from contextlib import contextmanager

from airflow.models.base import StringID
from airflow.utils.db_manager import BaseDBManager
from airflow.utils.session import create_session
from sqlalchemy.orm import Session

__all__ = ["BaseDBManager", "StringID", "transaction"]


@contextmanager
def transaction() -> Iterator[Session]:
    """A session of our own, committed at the end. Airflow's default one is shared with whatever called us."""
    with create_session(scoped=False) as session:
        yield session
