"""Running statements on an open DB-API connection, with the functions that SQLite lacks.

They exist only on our own connection.
"""

import hashlib
import logging
import sqlite3
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any, cast

import re2

from airflow_provider_healthcheck.formats.amounts import Amount
from airflow_provider_healthcheck.formats.types import EXACT, Number, Spelling, declared_spelling
from airflow_provider_healthcheck.tables.catalog import ask_bigquery, ask_engine, ask_odbc
from airflow_provider_healthcheck.tables.columns import TableColumn, describe_column
from airflow_provider_healthcheck.tables.engines import BIGQUERY, NAMED, SQLITE, Engine, separate

log = logging.getLogger(__name__)
BATCH_ROWS = 20_000
# These drivers hold a whole result in memory unless given their streaming cursor.
_BUFFERING_DRIVERS = ("MySQLdb", "pymysql")
# Their hooks state ``%s``. pyodbc does not take that, and the others leave a doubled percent sign doubled.
_OWN_PLACEHOLDERS = {"pyodbc": "?", "redshift_connector": "?", "pymssql": NAMED}
EPOCH = datetime.fromisoformat("1970-01-01")
Row = tuple[Any, ...]


def add_functions(connection: sqlite3.Connection) -> None:
    for function in (_text, _float_text, _utc, _read, _matches, _digest, _microseconds, _lower, _upper):
        connection.create_function(f"healthcheck{function.__name__}", -1, function, deterministic=True)
    connection.create_aggregate("healthcheck_sum", 1, _ExactSum)  # type: ignore[arg-type]  # The stubs allow only ints.


def _text(number: float) -> str:
    """The shortest digits that read back as this number, which are those it was loaded from."""
    return f"{Decimal(repr(number)):f}".removesuffix(".0")


def _float_text(text: str) -> str:
    """As its nearest float is spelt, unless that is another number."""
    return respelt if Decimal(respelt := _text(float(text))) == Decimal(text) else text


def _utc(text: str) -> str:
    """The fraction of a second is carried over as text, since a datetime would cut it."""
    fraction = text[len("2000-01-01 00:00:00") : -len("+00:00")]
    return f"{datetime.fromisoformat(text).astimezone(UTC).replace(tzinfo=None, microsecond=0)}{fraction}"


def _read(text: str | None, column_type: str, layout: str, timezone: str, is_amount: bool, implied: int) -> str | None:
    """What a file's parser makes of the text, or null if it is no value. Times sort as text, in UTC."""
    try:
        value = spelling_of(column_type, layout, timezone, is_amount, implied).parse((text or "").strip())
    except ValueError:
        return None
    return sortable_time(value) if isinstance(value, date) else str(int(value) if isinstance(value, bool) else value)


@lru_cache(maxsize=1024)
def spelling_of(column_type: str, layout: str, timezone: str, is_amount: bool, implied: int) -> Spelling:
    spelling = declared_spelling(column_type, layout, timezone)
    return Amount.like(cast(Number, spelling), (), implied) if is_amount else spelling


def sortable_time(moment: date) -> str:
    whole = moment.replace(tzinfo=None) if isinstance(moment, datetime) else datetime.combine(moment, time())
    return f"{whole.isoformat(' ', 'microseconds')}{getattr(moment, 'nanosecond', 0):03}"


def _microseconds(time: str | None) -> int | None:
    """Since 1970, from what ``_read`` gives."""
    return None if time is None else (datetime.fromisoformat(time) - EPOCH) // timedelta(microseconds=1)


def _lower(text: str | None) -> str | None:
    return text and text.lower()


def _upper(text: str | None) -> str | None:
    return text and text.upper()


def _matches(text: str | None, pattern: str) -> bool | None:
    return None if text is None else _compiled(pattern).fullmatch(text) is not None


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Any:
    return re2.compile(pattern)


def _digest(text: str) -> int:
    return int(hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()[:15], 16)


class _ExactSum:
    def __init__(self) -> None:
        self.total = Decimal(0)

    def step(self, number: str | int | None) -> None:
        self.total = EXACT.add(self.total, Decimal(number or 0))

    def finalize(self) -> str:
        return str(self.total)


def driver_of(connection: object) -> str:
    return type(connection).__module__.partition(".")[0]


class Database:
    def __init__(self, connection: Any, engine: Engine, placeholder: str = "?") -> None:
        self.connection = connection
        self.engine = engine
        self._driver = driver_of(connection)
        self._placeholder = _OWN_PLACEHOLDERS.get(self._driver) or engine.placeholder or placeholder
        if engine is SQLITE:
            add_functions(connection)

    def fetch(self, sql: str) -> list[Row]:
        with self._run(sql) as cursor:
            return _as_tuples(cursor.fetchall())

    def stream(self, sql: str) -> Iterator[list[Row]]:
        """A large result, a batch at a time."""
        if self.engine.cursor_rows:
            yield from self._stream_declared(sql)
            return
        driver = self._driver
        unbuffered = [sys.modules[f"{driver}.cursors"].SSCursor] if driver in _BUFFERING_DRIVERS else []
        with self._run(sql, *unbuffered) as cursor:
            while batch := cursor.fetchmany(BATCH_ROWS):
                yield _as_tuples(batch)

    def columns(self, *name: str, partition: str | None = None) -> tuple[TableColumn, ...]:
        """The columns of the table whose name has these parts. No row is read.

        ``partition`` is a condition for tables that refuse any query without one.
        """
        engine, condition = self.engine, f"1 = 0 AND {partition}" if partition else "1 = 0"
        with self._run(f"SELECT * FROM {self.table(*name)} WHERE {condition}") as cursor:
            found = tuple(describe_column(entry, engine.dialect, engine.type_names) for entry in cursor.description)
            if engine is BIGQUERY:
                found = ask_bigquery(cursor, found)
            cursor.fetchall()
            if self._driver == "pyodbc":
                found = ask_odbc(engine, cursor, name, found)
        return ask_engine(engine, self.fetch, name, found)

    def table(self, *name: str) -> str:
        return self.engine.table(*name)

    def _stream_declared(self, sql: str) -> Iterator[list[Row]]:
        self._execute(f"DECLARE healthcheck_rows CURSOR FOR {sql}")
        while batch := self.fetch(f"FETCH FORWARD {self.engine.cursor_rows} FROM healthcheck_rows"):
            yield batch
        self._execute("CLOSE healthcheck_rows")

    def _execute(self, sql: str) -> None:
        with self._run(sql):
            pass

    @contextmanager
    def _run(self, sql: str, *cursor_class: type) -> Iterator[Any]:
        statement, parameters = separate(sql, self._placeholder, doubles_percent=self._driver != "pymssql")
        log.debug("Running %s with %s", statement, parameters)
        with closing(self.connection.cursor(*cursor_class)) as cursor:
            if self._driver == "redshift_connector":
                cursor.paramstyle = "qmark"
            cursor.execute(statement, *([parameters] if parameters else []))
            yield cursor


def _as_tuples(rows: Iterable[Any]) -> list[Row]:
    # A connection's settings can make its cursors return mappings.
    return [tuple(row.values() if isinstance(row, Mapping) else row) for row in rows]
