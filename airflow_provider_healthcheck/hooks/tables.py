"""Tables through an Airflow connection."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from airflow.providers.common.sql.hooks.sql import DbApiHook
from airflow.sdk import BaseHook

from airflow_provider_healthcheck._airflow.task import fetching_connections
from airflow_provider_healthcheck.feeds.declarations.stages import Table
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.tables.database import Database, driver_of
from airflow_provider_healthcheck.tables.engines import (
    ENGINES,
    ODBC_ENGINES,
    REDSHIFT,
    STANDARD,
    CannotMeasureError,
    Engine,
)
from airflow_provider_healthcheck.tables.slot_rows import SlotRows


@contextmanager
def connect_table(table: Table, slot: Slot) -> Iterator[SlotRows]:
    with connect_database(table.conn_id) as database:
        yield SlotRows(database, table, slot)


@contextmanager
def connect_database(conn_id: str) -> Iterator[Database]:
    with fetching_connections():
        hook = sql_hook(conn_id)
        connection = hook.get_conn()
    with closing(connection):
        yield Database(connection, _engine(hook, connection), hook.placeholder)


def sql_hook(conn_id: str) -> DbApiHook:
    connection = BaseHook.get_connection(conn_id)
    if connection.conn_type == "databricks":
        # The hook registered for this type is the one for jobs.
        from airflow.providers.databricks.hooks.databricks_sql import DatabricksSqlHook

        hook = DatabricksSqlHook(conn_id)
    else:
        # BigQuery's hook speaks legacy SQL unless told not to.
        hook = connection.get_hook(
            hook_params={"use_legacy_sql": False} if connection.conn_type == "gcpbigquery" else None
        )
    if not isinstance(hook, DbApiHook):
        raise CannotMeasureError(
            f"The connection {conn_id!r} is of type {connection.conn_type!r}, which cannot run SQL. Give the Table's "
            "conn_id a database connection, such as postgres, athena, gcpbigquery or hiveserver2."
        )
    return hook


def _engine(hook: DbApiHook, connection: Any) -> Engine:
    if hook.connection_extra.get("redshift"):
        return REDSHIFT
    if driver_of(connection) == "pyodbc":
        # The hook takes every database for SQL Server unless it is told otherwise.
        from pyodbc import SQL_DBMS_NAME

        stated = hook.connection_extra.get("sqlalchemy_scheme", "").partition("+")[0]
        return ODBC_ENGINES.get(connection.getinfo(SQL_DBMS_NAME).lower()) or ENGINES.get(stated, STANDARD)
    return ENGINES.get(getattr(hook, "conn_type", "")) or ENGINES.get(hook.dialect_name, STANDARD)
