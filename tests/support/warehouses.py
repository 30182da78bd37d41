"""The same small warehouse on each engine, reached through Airflow's own hooks.

A test that takes the ``warehouse`` fixture is a scenario. The ordinary suite runs it on ``NAMES``, and
``make engines-test`` on the others. Where an engine cannot do what a scenario is about, call ``warehouse.skip_on``.
"""

import json
import os
import secrets
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
import sqlglot
from sqlglot import exp

from airflow_provider_healthcheck import Feed, Table
from airflow_provider_healthcheck.demo.local_airflow import LOOPBACK
from airflow_provider_healthcheck.tables.database import Database
from airflow_provider_healthcheck.tables.engines import ENGINES, Engine
from airflow_provider_healthcheck.tables.slot_rows import SlotRows
from tests.support import engines
from tests.support.databases import MariaDB, Postgres

NAMES = ["sqlite", "postgresql", "mariadb"]
SCENARIO_ENGINES = os.environ.get("HEALTHCHECK_ENGINES", "").split() or NAMES
MONDAY = datetime(2027, 1, 4, 11, tzinfo=UTC)
"""06:00 in New York."""
_OWN_TYPES = {
    "mariadb": {"timestamp": "datetime(6)", "text": "varchar(200)", "double precision": "double", "bytea": "blob"},
    "sqlite": {"bytea": "blob"},
    "odbc_sqlite": {"bytea": "blob"},
    "trino": {"timestamp": "timestamp(6)", "timestamptz": "timestamp(6) with time zone"},
    "spark": {"timestamp": "timestamp_ntz"},
    "bigquery": {"decimal(30,4)": "bignumeric"},
}
_WRITTEN_AS_TEXT = ("trino", "spark", "snowflake", "bigquery")
"""Their drivers send a statement for each row, or cannot bind every type."""


def slot_of(schedule="0 6 * * *", at=MONDAY):
    return Feed(name="feed", source="/in/*.csv", schedule=schedule, timezone="America/New_York").slot_at(at)


class Warehouse:
    def __init__(self, name, database):
        self.name, self.database, self.connection = name, database, database.connection
        self._dialect, self._quote = database.engine.dialect, database.engine.quote
        self._schema = ["raw"] if name == "bigquery" else []
        database.statements = []
        run = database._run
        database._run = lambda sql, *rest: database.statements.append(sql) or run(sql, *rest)

    def skip_on(self, *names, because):
        if self.name in names:
            pytest.skip(f"{self.name}: {because}")

    def execute(self, sql):
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(sql)
            if self.name == "trino":
                cursor.fetchall()
        if self.name not in _WRITTEN_AS_TEXT:
            self.connection.commit()

    def create(self, columns, rows, name=None):
        """``columns`` maps names to PostgreSQL's types. Returns the table's name."""
        name = name or self._new_name()
        table, types = self.database.table(*self._schema, name), list(map(self._type, columns.values()))
        if self.name == "mariadb" and len(types) > 50:
            # A row has room for only so many varchars.
            types = [own.replace("varchar(200)", "text") for own in types]
        named = (f"{self._quote(column)} {own}" for column, own in zip(columns, types, strict=True))
        self.execute(f"CREATE TABLE {table} ({', '.join(named)}){' USING parquet' * (self.name == 'spark')}")
        if rows and self.name in _WRITTEN_AS_TEXT:
            values = (", ".join(map(self._literal, row, types)) for row in rows)
            self.execute(f"INSERT INTO {table} VALUES ({'), ('.join(values)})")
        elif rows:
            mark = "%s" if self.name in ("postgresql", "mariadb") else "?"
            table = table if mark == "?" else table.replace("%", "%%")
            with closing(self.connection.cursor()) as cursor:
                values = [list(map(self._stored, row)) for row in rows]
                cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join([mark] * len(columns))})", values)
            self.connection.commit()
        return name

    def rows(self, columns, rows, slot=None, name=None, **scope):
        return self._rows(self.create(columns, rows, name), slot, scope)

    def rows_from(self, query, slot=None, **scope):
        """A table of what a query in DuckDB's SQL gives, for values that drivers cannot bind."""
        name, own = self._new_name(), sqlglot.transpile(query, read="duckdb", write=self._dialect)[0]
        table = self.database.table(*self._schema, name)
        self.execute(f"CREATE TABLE {table}{' USING parquet' * (self.name == 'spark')} AS {own}")
        return self._rows(name, slot, scope)

    def _rows(self, name, slot, scope):
        name = f'"{name.replace(chr(34), chr(34) * 2)}"' if self.database.engine.upper_case_names else name
        table = Table(name=".".join([*self._schema, name]), conn_id="warehouse", **(scope or {"whole_table": True}))
        return SlotRows(self.database, table, slot or slot_of())

    def _new_name(self):
        return f"t_{secrets.token_hex(4)}"

    def _type(self, name):
        translated = exp.DataType.build(name, "postgres").sql(self._dialect) if self.name in _WRITTEN_AS_TEXT else name
        return _OWN_TYPES.get(self.name, {}).get(name, translated)

    def _literal(self, value, own_type):
        if isinstance(value, bytes):
            return self.database.engine.sql(f"UNHEX('{value.hex()}')")
        if value is not None and own_type.lower().startswith(("timestamp", "datetime")):
            value = datetime.fromisoformat(str(value))
        return f"CAST({'NULL' if value is None else exp.Literal.string(value).sql(self._dialect)} AS {own_type})"

    def _stored(self, value):
        if self.name == "odbc_postgresql" and isinstance(value, datetime):
            return str(value)  # pyodbc would drop its zone.
        return str(value) if self._dialect == "sqlite" and isinstance(value, date | Decimal) else value


def _started(name, folder, stack):
    """A context in which the engine runs, and which gives its Airflow connection."""
    if name.endswith("sqlite"):
        file = str(folder / "db")
        if "odbc" in name:
            return engines.odbc("SQLite3", schema=file)
        return nullcontext({"conn_type": "sqlite", "host": f"{file}?mode=memory"})
    if name.endswith("postgresql"):
        server = stack.enter_context(Postgres())
        login = {"host": LOOPBACK, "port": server.port, "login": server.user, "password": server.password}
        login["schema"] = server.create_database()
        if "odbc" in name:
            return engines.odbc("PostgreSQL Unicode", **login)
        return nullcontext({"conn_type": "postgres", **login})
    return getattr(engines, name)(folder)


@contextmanager
def _connected(name, folder, stack):
    from airflow_provider_healthcheck.hooks.tables import connect_database

    if name == "mariadb":
        # The MySQL provider needs a compiler to install, so this one engine goes without its hook.
        with MariaDB() as server, server.connect(server.create_database()) as connection:
            yield Database(connection, ENGINES[name], "%s")
        return
    with _started(name, folder, stack) as connection:
        text = json.dumps(connection)
        with _variable(f"AIRFLOW_CONN_SCENARIOS_{name.upper()}", text), connect_database(f"scenarios_{name}") as opened:
            yield opened


@contextmanager
def _variable(name, value):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(name, value)
        yield


@pytest.fixture(scope="session")
def warehouses(tmp_path_factory):
    """By name. Each engine starts when it is first asked for."""

    class Started(dict):
        def __missing__(self, name):
            database = stack.enter_context(_connected(name, tmp_path_factory.mktemp(name), stack))
            return self.setdefault(name, Warehouse(name, database))

    with ExitStack() as stack:
        yield Started()


@pytest.fixture(params=SCENARIO_ENGINES)
def warehouse(request, warehouses, monkeypatch):
    chosen = warehouses[request.param]
    chosen.database.statements.clear()
    if not chosen.database.engine.regex:
        matches = Engine.matches

        def or_skip(engine, *given):
            return matches(engine, *given) if engine.regex else pytest.skip("it has no regular expressions")

        monkeypatch.setattr(Engine, "matches", or_skip)
    yield chosen
    # PostgreSQL takes no more statements after an error. Other engines have no transactions to roll back.
    with suppress(Exception):
        chosen.connection.rollback()
