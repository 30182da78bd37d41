"""What kind of values a column holds, from the description that its driver gives."""

import re
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from airflow_provider_healthcheck.formats.types import decimal_digits


class ColumnKind(Enum):
    INT = auto()
    DECIMAL = auto()
    FLOAT = auto()
    BOOL = auto()
    DATE = auto()
    TIMESTAMP = auto()
    INSTANT = auto()
    """A timestamp with a time zone."""
    TIME_OF_DAY = auto()
    """Only a way to compare columns. A column of these is itself ``OTHER``."""
    STRING = auto()
    OTHER = auto()


class Form(Enum):
    """How a column's values become text."""

    PLAIN = auto()
    NESTED = auto()
    """As JSON."""
    BYTES = auto()
    """As the text that they spell, which may be the same for bytes that spell none."""
    HEX = auto()
    """Bytes again, with nothing lost."""


EXACT_NUMBERS = frozenset({ColumnKind.INT, ColumnKind.DECIMAL})
NUMBERS = EXACT_NUMBERS | {ColumnKind.FLOAT}
TIMES = frozenset({ColumnKind.DATE, ColumnKind.TIMESTAMP, ColumnKind.INSTANT})


class TableColumn(NamedTuple):
    name: str
    kind: ColumnKind
    native: str
    """The engine's own name for the type."""
    digits: tuple[int, int] | None = None
    """A decimal's precision and scale, if the driver tells them."""
    form: Form = Form.PLAIN

    def in_hex(self) -> "TableColumn":
        return self._replace(form=Form.HEX) if self.form is Form.BYTES else self

    @property
    def is_time_of_day(self) -> bool:
        return self.form is Form.PLAIN and bool(re.match(r"time(tz|_ns)?\b", self.native))

    @property
    def type(self) -> str:
        """The type as a ``Schema`` would name it."""
        if self.digits:
            return f"decimal({self.digits[0]},{self.digits[1]})"
        return {ColumnKind.INSTANT: "timestamp", ColumnKind.OTHER: self.native or "string"}.get(
            self.kind, self.kind.name.lower()
        )


ORACLE_TYPES = {
    "binary_double": "double", "binary_float": "double", "binary_integer": "int", "number": "decimal",
    "date": "timestamp", "timestamp_tz": "timestamptz", "timestamp_ltz": "timestamptz", "raw": "varbinary",
    "clob": "text", "nclob": "text", "long": "text",
}  # fmt: skip
"""By the names of its drivers' constants, where SQLGlot would misread those. Its DATE holds a time of day."""
_SYNONYMS = {
    "tsql": {"bit": "boolean", "money": "decimal(19,4)", "smallmoney": "decimal(10,4)"},
    "oracle": {"date": "timestamp"},
    "duckdb": {"timestamptz_ns": "timestamptz"},
}
# These are told by name, since drivers cut them short or spell them in ways that SQLGlot does not know.
_NESTED = re.compile(r"(array|map|row|struct|record|object|variant)\b.*|.*\]|_\w+", re.S)
_BYTES = re.compile(r"((var)?binary|bytea|bytes|bytearray|(tiny|medium|long)?blob|image)(\(\w+\))?")

_USUAL_IN_DUCKDB = {
    **dict.fromkeys(("tinyint", "smallint", "integer", "bigint"), ColumnKind.INT),
    **dict.fromkeys(("float", "double"), ColumnKind.FLOAT),
    "boolean": ColumnKind.BOOL,
    "date": ColumnKind.DATE,
    "timestamp": ColumnKind.TIMESTAMP,
    "timestamp with time zone": ColumnKind.INSTANT,
    "varchar": ColumnKind.STRING,
}
"""Files are compared in DuckDB, and loading SQLGlot would take as long as comparing half a million rows."""


def describe_column(entry: Sequence[Any], dialect: str, type_names: Mapping[int, str]) -> TableColumn:
    """Read one entry of a DB-API cursor's description."""
    name, code, _, size, precision, scale = entry[:6]
    native = type_names.get(code, f"type {code}") if isinstance(code, int) else _name_of(code)
    # PyHive spells its types INT_TYPE, STRING_TYPE and so on, and pyodbc gives Python's classes.
    native = native.lower().removesuffix("_type")
    if native.startswith("db_type_"):
        native = native.removeprefix("db_type_")
        native = ORACLE_TYPES.get(native, native)
        # A NUMBER of any size has the scale -127.
        precision = precision if scale is not None and scale >= 0 else None
    if dialect == "mysql" and (native, size) == ("tinyint", 1):
        native = "boolean"
    if native == "decimal" and precision and scale is not None:
        # MySQL gives the printed width, which counts the sign and the point.
        precision -= 1 + bool(scale) if dialect == "mysql" else 0
        is_integer = dialect in ("snowflake", "oracle") and scale == 0
        native = "bigint" if is_integer else f"decimal({precision},{scale})"
    return typed_column(name, native, dialect)


def _name_of(code: object) -> str:
    """A class has a ``__name__``, and the constants of Oracle's drivers a ``name``."""
    return str(getattr(code, "__name__", None) or getattr(code, "name", code))


def typed_column(name: str, native: str, dialect: str) -> TableColumn:
    if _NESTED.fullmatch(native) and dialect != "sqlite":
        return TableColumn(name, ColumnKind.OTHER, native, form=Form.NESTED)
    if _BYTES.fullmatch(native):
        return TableColumn(name, ColumnKind.OTHER, native, form=Form.BYTES)
    if dialect == "duckdb" and (digits := decimal_digits(native)):
        return TableColumn(name, ColumnKind.DECIMAL, native, digits)
    if dialect == "duckdb" and native in _USUAL_IN_DUCKDB:
        return TableColumn(name, _USUAL_IN_DUCKDB[native], native)
    return _parsed_column(name, native, dialect)


def _parsed_column(name: str, native: str, dialect: str) -> TableColumn:
    from sqlglot import exp
    from sqlglot.errors import SqlglotError

    named = exp.DataType.Type
    # The first match wins: SQLGlot counts decimals among the reals, and dates among the temporal types.
    kinds = [
        ({named.BIT, named.TIME, named.TIMETZ, named.MONEY}, ColumnKind.OTHER),
        ({named.BOOLEAN}, ColumnKind.BOOL),
        ({named.DATE}, ColumnKind.DATE),
        ({named.TIMESTAMPTZ, named.TIMESTAMPLTZ}, ColumnKind.INSTANT),
        (exp.DataType.TEMPORAL_TYPES, ColumnKind.TIMESTAMP),
        (exp.DataType.INTEGER_TYPES, ColumnKind.INT),
        (exp.DataType.FLOAT_TYPES, ColumnKind.FLOAT),
        (exp.DataType.REAL_TYPES, ColumnKind.DECIMAL),
        ({*exp.DataType.TEXT_TYPES, named.UUID}, ColumnKind.STRING),
    ]
    known = _SYNONYMS.get(dialect, {}).get(native, native)
    try:
        parsed = exp.DataType.build(known, dialect=dialect)
    except SqlglotError:
        return TableColumn(name, ColumnKind.OTHER, native)
    kind = next((kind for types, kind in kinds if parsed.this in types), ColumnKind.OTHER)
    sizes = [int(size.name) for size in parsed.expressions] if kind is ColumnKind.DECIMAL and "(" in known else []
    return TableColumn(name, kind, native, (sizes[0], [*sizes, 0][1]) if sizes else None)
