"""The few things that each SQL engine does its own way, binding parameters among them. SQLGlot translates the rest.

A value rides inside its piece of SQL until the statement is sent, so pieces join as plain text.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cache
from typing import Any

from airflow_provider_healthcheck.errors.diagnosis import Cause, Diagnosis, ErrorKind
from airflow_provider_healthcheck.tables.columns import ColumnKind
from airflow_provider_healthcheck.tables.type_codes import MYSQL_TYPES, POSTGRES_TYPES, SNOWFLAKE_TYPES

NAMED = "%({})s"
"""The placeholder of drivers that take only a mapping."""
_MARK = "\0"
_REGEXP_SUBSTR = "REGEXP_SUBSTR({0}, {1})"
_READERS: dict[str, Callable[[str], object]] = {
    "str": str,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
}


class CannotMeasureError(ValueError):
    """Its message holds names only, so it doubles as the advice that the board shows."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.diagnosis = Diagnosis(kind=ErrorKind.BLOCKER, cause=Cause.CONFIG, advice=message, rule="stage-declaration")


def bind(value: str | date) -> str:
    return f"{_MARK}{json.dumps([type(value).__name__, str(value)])}{_MARK}"


def separate(sql: str, placeholder: str, doubles_percent: bool = True) -> tuple[str, tuple[Any, ...] | dict[str, Any]]:
    """The statement and its parameters, as a driver with this placeholder wants them."""
    pieces = sql.split(_MARK)
    values = [_READERS[kind](text) for kind, text in map(json.loads, pieces[1::2])]
    if values and doubles_percent and placeholder.startswith("%"):
        pieces = [piece.replace("%", "%%") for piece in pieces]
    names = [f"p{number}" for number in range(len(values))]
    pieces[1::2] = map(placeholder.format, names)
    return "".join(pieces), dict(zip(names, values, strict=True)) if "{}" in placeholder else tuple(values)


@dataclass(frozen=True, eq=False)
class Engine:
    """In a template, ``{0}`` and ``{1}`` stand for SQL expressions."""

    dialect: str
    """SQLGlot's name for it."""
    placeholder: str | None = None
    """Set where the Airflow hook does not state its driver's."""
    type_names: Mapping[int, str] = field(default_factory=dict)
    loose_types: bool = False
    """Whether a column can hold values of another type than its own."""
    upper_case_names: bool = False
    wide_integer: str = "DECIMAL(38, 0)"
    wide_decimal: str = "DECIMAL(38, 12)"
    exact_text: str = "{0}"
    """Text that equals only the same characters, whatever the collation."""
    grouped: str = "{0}"
    """A value's text in a form that is short enough to group by."""
    texts: Mapping[ColumnKind, str] = field(default_factory=dict)
    """The kinds of value for which a cast to text is refused, loses something or follows the session's settings."""
    times: Mapping[ColumnKind, str] = field(default_factory=dict)
    """ISO text as each kind of time, where a cast would follow the session's settings."""
    json: str | None = None
    """An array, a map or a record as JSON."""
    hex: str | None = None
    """Bytes as hex digits, in either case."""
    utf8: str | None = None
    """Bytes as the text that they spell, where a cast is refused."""
    utc: str = "{0}"
    """An instant as a timestamp without a zone."""
    parse_instant: str | None = None
    """Text that ends in an offset, as text in UTC."""
    regex: str | None = None
    anchored: str = r"^(?:{0})\z"
    first_match: str = "REGEXP_EXTRACT({0}, {1})"
    digest: str | None = None
    """The first 15 hex digits of a text's MD5, as a number that can be summed without overflow."""
    from_epoch: str | None = None
    """Seconds since 1970 as an instant, where instants are compared on the session's clock."""
    step: str | None = None
    """For a number, a list of rising ends and a list of values: the value of the first end above it, or the last.

    Set where there is no room for a CASE, which repeats the number for each end.
    """
    cursor_rows: int | None = None
    """Set where a result is streamed with DECLARE and FETCH."""
    longest_statement: int = 4_000_000
    """In bytes."""
    small_expressions: bool = False
    """Whether each expression must compile to one Java method, which has little room."""

    def takes(self, sql: str) -> bool:
        """Whether it is short enough. A bound value counts for a little more than it will take."""
        return len(sql.encode()) <= self.longest_statement

    def table(self, *name: str) -> str:
        return ".".join(map(self.quote, name))

    def sql(self, template: str, *arguments: str) -> str:
        """Fill in a template that is written in DuckDB's SQL."""
        return _translate(template, self.dialect).format(*arguments)

    def quote(self, name: str) -> str:
        if self.dialect == "duckdb":
            return '"' + name.replace('"', '""') + '"'
        from sqlglot import exp

        # SQLite takes a double-quoted name that matches no column for a string, but never one in backticks.
        return exp.to_identifier(name, quoted=True).sql("mysql" if self.dialect == "sqlite" else self.dialect)

    def matches(self, text: str, pattern: str) -> str:
        """Whether the whole text matches, in the same letter case."""
        if self.regex is None:
            raise CannotMeasureError(
                "This check needs regular expressions, and it is not known how this database writes them. Check a "
                "view whose columns have the declared types, and leave out `pattern`."
            )
        return self.regex.format(text, bind(self.anchored.format(pattern)))

    def extract(self, text: str, pattern: str) -> str:
        """The first match of a pattern that has no groups, or empty text."""
        return f"COALESCE({self.first_match.format(text, bind(pattern))}, '')"


@cache
def _translate(template: str, dialect: str) -> str:
    if dialect == "duckdb":
        return template
    import sqlglot

    translated = sqlglot.transpile(re.sub(r"\{(\d+)\}", r"argument\1", template), read="duckdb", write=dialect)[0]
    return re.sub(r"argument(\d+)", r"{\1}", translated)


POSTGRES = Engine(
    "postgres",
    type_names=POSTGRES_TYPES,
    wide_decimal="NUMERIC",
    exact_text='({0}) COLLATE "C"',
    utc="({0} AT TIME ZONE 'UTC')",
    regex="({0} ~ {1})",
    anchored="^(?:{0})$",
    first_match="SUBSTRING({0} FROM CAST({1} AS TEXT))",
    digest="CAST(CAST('x' || SUBSTR(MD5({0}), 1, 15) AS BIT(60)) AS BIGINT)",
    cursor_rows=20_000,
    json="CAST(TO_JSON({0}) AS TEXT)",
    hex="ENCODE({0}, 'hex')",
)
REDSHIFT = Engine(
    "redshift",
    type_names=POSTGRES_TYPES,
    utc=POSTGRES.utc,
    regex=POSTGRES.regex,
    anchored="^({0})$",
    first_match=_REGEXP_SUBSTR,
    digest="CAST(STRTOL(SUBSTRING(MD5({0}), 1, 15), 16) AS DECIMAL(38, 0))",
    cursor_rows=1_000,
)
MYSQL = Engine(
    "mysql",
    type_names=MYSQL_TYPES,
    wide_decimal="DECIMAL(65, 30)",
    exact_text="CAST({0} AS BINARY)",
    # It sorts by the first kilobyte of each value, and has room for few of those.
    grouped="UNHEX(SHA2({0}, 256))",
    parse_instant="CAST(CONVERT_TZ(LEFT({0}, CHAR_LENGTH({0}) - 6), RIGHT({0}, 6), '+00:00') AS CHAR)",
    regex="({0} REGEXP {1})",
    anchored=r"(?-i)^(?:{0})\z",
    first_match=_REGEXP_SUBSTR,
    digest="CAST(CONV(SUBSTR(MD5({0}), 1, 15), 16, 10) AS UNSIGNED)",
    from_epoch="FROM_UNIXTIME({0})",
    hex="HEX({0})",
)
SQLITE = Engine(
    "sqlite",
    loose_types=True,
    wide_decimal="NUMERIC",
    regex="healthcheck_matches({0}, {1})",
    anchored="{0}",
    digest="healthcheck_digest({0})",
    hex="CASE WHEN {0} IS NOT NULL THEN HEX({0}) END",
)
# ODBC has no way to add our functions to a connection.
BARE_SQLITE = replace(
    SQLITE,
    regex=None,
    digest=None,
    # A cast would keep only 15 digits.
    texts={
        ColumnKind.FLOAT: "CASE WHEN typeof({0}) = 'real' AND CAST(CAST({0} AS TEXT) AS REAL) <> {0} "
        "THEN PRINTF('%!.17g', {0}) ELSE CAST({0} AS TEXT) END"
    },
)
DUCKDB = Engine(
    "duckdb",
    placeholder="?",
    wide_decimal="DECIMAL(38, 18)",
    utc=POSTGRES.utc,
    regex="REGEXP_FULL_MATCH({0}, {1})",
    anchored="{0}",
    digest="CAST('0x' || SUBSTR(MD5({0}), 1, 15) AS BIGINT)",
    json="CAST(TO_JSON({0}) AS TEXT)",
    hex="HEX({0})",
)
TRINO = Engine(
    "trino",
    utc="CAST({0} AT TIME ZONE 'UTC' AS TIMESTAMP(9))",
    regex="REGEXP_LIKE({0}, {1})",
    digest="CAST(FROM_BASE(SUBSTR(TO_HEX(MD5(TO_UTF8({0}))), 1, 15), 16) AS DECIMAL(38, 0))",
    json="JSON_FORMAT(CAST({0} AS JSON))",
    hex="TO_HEX({0})",
    utf8="FROM_UTF8({0})",
    # An array literal holds only 254 values.
    step="ELEMENT_AT(CAST(SPLIT('{2}', ',') AS ARRAY(BIGINT)), "
    "WIDTH_BUCKET(CAST(FLOOR({0}) AS DOUBLE), CAST(SPLIT('{1}', ',') AS ARRAY(DOUBLE))) + 1)",
    # Athena takes 262,144 bytes, and Trino's driver doubles each quote mark.
    longest_statement=200_000,
    small_expressions=True,
)
# Athena's queries are Trino's. SQLGlot's own Athena dialect quotes a lone name as its DDL would.
ATHENA = replace(TRINO, placeholder=NAMED)
SPARK = Engine(
    "spark",
    utc="TO_UTC_TIMESTAMP({0}, CURRENT_TIMEZONE())",
    regex="({0} RLIKE {1})",
    first_match="REGEXP_EXTRACT({0}, {1}, 0)",
    digest="CAST(CONV(SUBSTR(MD5({0}), 1, 15), 16, 10) AS DECIMAL(38, 0))",
    json="TO_JSON({0}, MAP('ignoreNullFields', 'false'))",
    hex="HEX({0})",
    # It takes longer ones, but may plan them for minutes.
    longest_statement=100_000,
)
DATABRICKS = replace(SPARK, placeholder="?")
BIGQUERY = Engine(
    "bigquery",
    placeholder=NAMED,
    wide_integer="BIGNUMERIC",
    wide_decimal="BIGNUMERIC",
    utc="DATETIME({0}, 'UTC')",
    regex="REGEXP_CONTAINS({0}, {1})",
    digest="CAST(CAST(CONCAT('0x', SUBSTR(TO_HEX(MD5({0})), 1, 15)) AS INT64) AS BIGNUMERIC)",
    json="TO_JSON_STRING({0})",
    hex="TO_HEX({0})",
    utf8="SAFE_CONVERT_BYTES_TO_STRING({0})",
    longest_statement=1_000_000,
)
SNOWFLAKE = Engine(
    "snowflake",
    type_names=SNOWFLAKE_TYPES,
    upper_case_names=True,
    exact_text="COLLATE({0}, '')",
    texts={ColumnKind.TIMESTAMP: "TO_VARCHAR({0}, 'YYYY-MM-DD HH24:MI:SS.FF9')"},
    utc="CAST(CONVERT_TIMEZONE('UTC', {0}) AS TIMESTAMP_NTZ)",
    regex="REGEXP_LIKE({0}, {1})",
    anchored="({0})",
    first_match=_REGEXP_SUBSTR,
    digest="TO_NUMBER(SUBSTR(MD5({0}), 1, 15), 'XXXXXXXXXXXXXXX')",
    json="TO_JSON({0})",
    hex="HEX_ENCODE({0})",
    longest_statement=1_000_000,
)
SQL_SERVER = Engine(
    "tsql",
    exact_text="({0}) COLLATE Latin1_General_100_BIN2",
    texts={
        ColumnKind.BOOL: "CAST({0} AS VARCHAR(1))",
        # The style keeps all four places of money.
        ColumnKind.DECIMAL: "CONVERT(VARCHAR(50), {0}, 2)",
        ColumnKind.FLOAT: "FORMAT({0}, 'R', 'en-US')",
        ColumnKind.TIMESTAMP: "CONVERT(VARCHAR(27), {0}, 121)",
        **dict.fromkeys([ColumnKind.STRING, ColumnKind.OTHER], "CAST({0} AS NVARCHAR(MAX))"),
    },
    utc="CAST(SWITCHOFFSET({0}, '+00:00') AS DATETIME2)",
    hex="CONVERT(VARCHAR(MAX), CAST({0} AS VARBINARY(MAX)), 2)",
)
# Oracle writes a half as .5, with the session's decimal mark.
_ORACLE_NUMBER = r"REGEXP_REPLACE(TO_CHAR({0}, 'TM9', 'NLS_NUMERIC_CHARACTERS=''.,'''), '^(-?)[.]', '\10.')"
ORACLE = Engine(
    "oracle",
    placeholder=":{}",
    upper_case_names=True,
    # No CLOB can be grouped or compared, and nothing casts to one.
    texts={
        **dict.fromkeys([ColumnKind.INT, ColumnKind.DECIMAL, ColumnKind.FLOAT], _ORACLE_NUMBER),
        **dict.fromkeys([ColumnKind.STRING, ColumnKind.OTHER], "TO_CHAR({0})"),
        **dict.fromkeys(
            [ColumnKind.DATE, ColumnKind.TIMESTAMP], "TO_CHAR(CAST({0} AS TIMESTAMP(9)), 'YYYY-MM-DD HH24:MI:SS.FF9')"
        ),
    },
    times={
        ColumnKind.TIMESTAMP: "TO_TIMESTAMP({0}, 'YYYY-MM-DD HH24:MI:SS')",
        ColumnKind.INSTANT: "TO_TIMESTAMP_TZ({0}, 'YYYY-MM-DD HH24:MI:SSTZH:TZM')",
    },
    utc="SYS_EXTRACT_UTC({0})",
    hex="RAWTOHEX({0})",
)
STANDARD = Engine("")

ENGINES = {
    "athena": ATHENA,
    "databricks": DATABRICKS,
    "duckdb": DUCKDB,
    "gcpbigquery": BIGQUERY,
    "hiveserver2": SPARK,
    "mariadb": MYSQL,
    "mssql": SQL_SERVER,
    "mysql": MYSQL,
    "oracle": ORACLE,
    "postgres": POSTGRES,
    "postgresql": POSTGRES,
    "presto": TRINO,
    "redshift": REDSHIFT,
    "snowflake": SNOWFLAKE,
    "sqlite": SQLITE,
    "trino": TRINO,
}
"""By Airflow's connection type or SQLAlchemy's dialect name."""
ODBC_ENGINES = {
    "mariadb": MYSQL,
    "microsoft sql server": SQL_SERVER,
    "mysql": MYSQL,
    "oracle": ORACLE,
    "postgresql": POSTGRES,
    "redshift": REDSHIFT,
    "snowflake": SNOWFLAKE,
    "spark sql": SPARK,
    "sqlite": BARE_SQLITE,
}
"""By the name that the database gives itself."""
