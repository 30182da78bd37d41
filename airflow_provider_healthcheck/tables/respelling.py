"""Which columns of text a comparison must read as the sender wrote them."""

from collections.abc import Sequence

from airflow_provider_healthcheck.tables.columns import ColumnKind
from airflow_provider_healthcheck.tables.rows import Rows
from airflow_provider_healthcheck.tables.sender import Respeller, Spelt, has_two_readings, is_text


def would_mislead(left: Rows, right: Rows, names: Sequence[str]) -> bool:
    """Whether one side alone has text that, as it stands, spells another value than it means."""
    return any(_misleads(left, name) != _misleads(right, name) for name in names)


def _misleads(rows: Rows, name: str) -> bool:
    column = rows.column(name)
    return bool(rows.sender and has_two_readings(rows.sender.rules_of(column))) and rows.spelt(column) is Spelt.AS_SENT


def to_respell(left: Rows, right: Rows, rejected: Rows | None, names: Sequence[str]) -> set[str]:
    """Those in which a table has text that is not plain."""
    found = set[str]()
    for rows in (left, right, rejected):
        if rows and (sender := rows.sender):
            asked = {n: sql for n in names if (own := rows.find(n)) and (sql := sender.unusual(rows.engine, own))}
            counts = rows.aggregate(list(asked.values())) if asked else ()
            found |= {name for name, count in zip(asked, counts, strict=True) if count}
    return {name for name in found if not (_is_unread(left, right, name) or _is_unread(right, left, name))}


def _is_unread(rows: Rows, other: Rows, name: str) -> bool:
    """Whether files have left as text what the table would read as a value. Both are then taken as they stand."""
    is_typed = other.sender and other.sender.rules_of(other.column(name)).type not in (None, "string")
    return bool(is_typed) and not rows.sender and is_text(rows.column(name))


def respellers(rows: Rows, other: Rows, names: Sequence[str]) -> dict[str, Respeller]:
    """By the columns' own names. A time is placed in its column's zone only beside one that has a zone."""
    return {
        column.name: sender.respeller(column, rows.spelt(column), in_zone=other.column(name).kind is ColumnKind.INSTANT)
        for name in names
        if (sender := rows.sender) and is_text(column := rows.column(name))
    }
