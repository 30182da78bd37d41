"""SQL that reads a column's values as text or exact numbers, so that equal values are equal on every engine."""

from collections.abc import Sequence

from airflow_provider_healthcheck.formats.types import SAFE_FLOAT_DIGITS, Boolean, Moment, Number
from airflow_provider_healthcheck.tables.columns import EXACT_NUMBERS, TIMES, ColumnKind, Form, TableColumn
from airflow_provider_healthcheck.tables.engines import DUCKDB, SQLITE, TRINO, Engine

_TRIM_FRACTION = "RTRIM(RTRIM({0}, '0'), '.')"
_HAS_FRACTION = "{0} LIKE '%.%' AND NOT (LOWER({0}) LIKE '%e%' OR {0} LIKE '%.%.%')"
TRIM_ZEROS = f"CASE WHEN {_HAS_FRACTION} THEN {_TRIM_FRACTION} ELSE {{0}} END"
_SHORTEST_CLOCK = f"CASE WHEN {{0}} LIKE '__:__' THEN {{0}} || ':00' ELSE {TRIM_ZEROS} END"
_UNSIGNED = "REPLACE(REPLACE({0}, '-', ''), '+', '')"
_DIGITS = "LTRIM(RTRIM(REPLACE(SUBSTRING({0}, 1, STRPOS(LOWER({0}) || 'e', 'e') - 1), '.', ''), '0'), '0')"
# Engines cut or round a fraction of a second when they read it, and no offset changes it.
_WHOLE_SECONDS = (
    "CASE WHEN LENGTH({0}) = 22 THEN SUBSTRING({0}, 1, 16) || ':00' || SUBSTRING({0}, 17, 6) "
    "ELSE REPLACE({0}, SUBSTRING({0}, 20, LENGTH({0}) - 25), '') END"
)
_FRACTION = "CASE WHEN LENGTH({1}) > 25 THEN SUBSTRING({1}, 20, LENGTH({1}) - 25) ELSE '' END"
_WITH_FRACTION = f"(SUBSTRING({{0}}, 1, 19) || {_FRACTION})"


def posix(pattern: str) -> str:
    """One of the grammar's patterns, for the engines that know only plain groups."""
    return pattern.replace("(?:", "(")


_NUMBER = posix(Number("float").shape)
_CLOCK = "([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,9})?)?"
TIME_WITH_OFFSET = posix(f"{Moment('date').native} {_CLOCK}[+-](0[0-9]|1[0-3]):[0-5][0-9]")
"""The one form that every engine can turn into an instant by itself."""


def as_text(engine: Engine, value: str, kind: ColumnKind) -> str:
    """Booleans become 1 and 0, and instants their time in UTC."""
    if engine is SQLITE:
        return f"CASE WHEN typeof({value}) = 'real' THEN healthcheck_text({value}) ELSE CAST({value} AS TEXT) END"
    if kind in engine.texts:
        return engine.texts[kind].format(value)
    if kind is ColumnKind.BOOL:
        return f"CASE WHEN {value} THEN '1' WHEN NOT {value} THEN '0' END"
    if kind is ColumnKind.INSTANT:
        return as_text(engine, engine.utc.format(value), ColumnKind.TIMESTAMP)
    return engine.sql("CAST({0} AS TEXT)", value)


def column_text(engine: Engine, column: TableColumn) -> str:
    value = engine.quote(column.name)
    if column.form is Form.NESTED and engine.json:
        return f"CASE WHEN {value} IS NOT NULL THEN {engine.json.format(value)} END"
    if column.form is Form.HEX and engine.hex:
        return f"LOWER({engine.hex.format(value)})"
    if column.form is Form.BYTES and engine.utf8:
        return engine.utf8.format(value)
    return as_text(engine, value, column.kind)


def is_trusted(engine: Engine, column: TableColumn) -> bool:
    """Whether the engine itself sees to it that every value is of the column's kind."""
    return not engine.loose_types and column.kind not in (ColumnKind.STRING, ColumnKind.OTHER)


def count_where(condition: str) -> str:
    return f"COUNT(CASE WHEN {condition} THEN 1 END)"


def add_up(engine: Engine, number: str) -> str:
    return f"healthcheck_sum({number})" if engine is SQLITE else f"SUM({number})"


def common_kind(columns: Sequence[TableColumn]) -> ColumnKind:
    """How to read all these columns to compare them."""
    kinds = {column.kind for column in columns}
    for among, common in (
        ({ColumnKind.BOOL}, ColumnKind.BOOL),
        ({ColumnKind.FLOAT}, ColumnKind.FLOAT),
        (EXACT_NUMBERS, ColumnKind.DECIMAL),
    ):
        if kinds & among:
            return common
    if kinds & TIMES:
        return ColumnKind.TIMESTAMP
    return ColumnKind.TIME_OF_DAY if any(column.is_time_of_day for column in columns) else ColumnKind.STRING


def compare_as_stored(engine: Engine, columns: list[TableColumn]) -> bool:
    """Whether the engine's own equality is right for these columns, which is the quickest."""
    same_type = len({column.native for column in columns}) == 1
    if engine.regex is None:
        return same_type and (engine.exact_text == "{0}" or is_trusted(engine, columns[0]))
    if engine is TRINO and same_type and columns[0].form is Form.NESTED:
        # It cannot write every nested value as JSON.
        return True
    if engine is DUCKDB and any(map(_takes_128_bits, columns)):
        # Rows are matched there by hash, and DuckDB gives such numbers as 0 and -1 the same one.
        return False
    trusted = all(is_trusted(engine, column) for column in columns)
    return trusted and (same_type or all(column.kind is ColumnKind.INT for column in columns))


def _takes_128_bits(column: TableColumn) -> bool:
    return column.native in ("ubigint", "hugeint", "uhugeint") or (column.digits or (0, 0))[0] > 18


def common_text(engine: Engine, column: TableColumn, kind: ColumnKind, blank_is_null: bool) -> str:
    """The one spelling of each value. Text that is not of this kind stays different from all that is."""
    text, trusted = column_text(engine, column), is_trusted(engine, column)
    if not trusted:
        text = text if kind is ColumnKind.STRING else f"TRIM({text})"
        text = f"NULLIF({text}, '')" if blank_is_null else text
    match kind:
        case ColumnKind.BOOL:
            return bool_text(text)
        case ColumnKind.FLOAT:
            return engine.sql(TRIM_ZEROS, _float_text(engine, text, trusted and column.kind is ColumnKind.FLOAT))
        case ColumnKind.DECIMAL:
            if engine is DUCKDB and column.digits and column.digits[1]:
                return engine.sql(_TRIM_FRACTION, text)
            return text if trusted and column.kind is ColumnKind.INT else engine.sql(TRIM_ZEROS, text)
        case ColumnKind.TIMESTAMP:
            return full_time(engine, text if trusted else time_text(engine, text))
        case ColumnKind.TIME_OF_DAY:
            return engine.sql(_SHORTEST_CLOCK, f"REPLACE(REPLACE({text}, '+00:00', ''), '+00', '')")
    return text


def bool_text(text: str) -> str:
    true, false = (", ".join(f"'{word}'" for word in words) for words in (Boolean.true, Boolean.false))
    return f"CASE WHEN LOWER({text}) IN ({true}) THEN '1' WHEN LOWER({text}) IN ({false}) THEN '0' ELSE {text} END"


def _float_text(engine: Engine, text: str, is_number: bool) -> str:
    """A number is spelt as its nearest float only if that has the same digits, so a rounded id equals no other."""
    respelt = as_text(engine, engine.sql("CAST({0} AS DOUBLE)", text), ColumnKind.FLOAT)
    if is_number:
        return respelt
    if engine is SQLITE:  # Its parser has no room for calls nested as deep as those below.
        exact = f"healthcheck_float_text({text})"
    else:
        digits, kept = (engine.sql(_DIGITS, engine.sql(_UNSIGNED, number)) for number in (text, respelt))
        survives = f"{engine.sql('LENGTH({0})', digits)} <= {SAFE_FLOAT_DIGITS} OR {digits} = {kept}"
        exact = f"CASE WHEN {survives} THEN {respelt} ELSE {text} END"
    return f"CASE WHEN {engine.matches(text, _NUMBER)} THEN {exact} ELSE {text} END"


def full_time(engine: Engine, text: str) -> str:
    """A date or time filled out to the nanosecond, so that equal moments are equal text."""
    return engine.sql("({0} || SUBSTRING('0000-00-00 00:00:00.000000000', LENGTH({0}) + 1))", text)


def time_text(engine: Engine, text: str) -> str:
    """ISO text with a space before the time, and in UTC if it had an offset."""
    text = f"REPLACE(REPLACE({text}, 'T', ' '), 'Z', '+00:00')"
    whole = engine.sql(_WHOLE_SECONDS, text)
    if engine is SQLITE:
        in_utc = f"healthcheck_utc({text})"
    elif engine.parse_instant:
        in_utc = engine.sql(_WITH_FRACTION, engine.parse_instant.format(whole), text)
    else:
        instant = engine.sql("CAST({0} AS TIMESTAMPTZ)", whole)
        in_utc = engine.sql(_WITH_FRACTION, as_text(engine, instant, ColumnKind.INSTANT), text)
    return f"CASE WHEN {engine.matches(text, TIME_WITH_OFFSET)} THEN {in_utc} ELSE {text} END"
