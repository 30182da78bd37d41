"""Bringing the keys of a reference, or of a table that is not beside it, into a scratch database."""

from collections.abc import Iterable
from secrets import token_hex
from typing import NamedTuple

from airflow_provider_healthcheck.content.check import Check
from airflow_provider_healthcheck.content.declared.plan import StageChecks
from airflow_provider_healthcheck.content.declared.terms import Kind, Speller, Term
from airflow_provider_healthcheck.errors.diagnosis import BadDataError
from airflow_provider_healthcheck.feeds.declarations.arrival import Arrival
from airflow_provider_healthcheck.feeds.declarations.stages import Files, Table
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.feeds.listing import list_delivery, plan_watch
from airflow_provider_healthcheck.tables.columns import TableColumn
from airflow_provider_healthcheck.tables.engines import DUCKDB, CannotMeasureError
from airflow_provider_healthcheck.tables.rows import Rows
from airflow_provider_healthcheck.tables.scratch import Scratch
from airflow_provider_healthcheck.tables.slot_rows import SlotRows
from airflow_provider_healthcheck.tables.values import column_text

OCCURRENCES = "healthcheck_rows"


class KeyRows(NamedTuple):
    rows: Rows
    columns: list[TableColumn]
    """The key's columns as they are where they came from, since a copy holds them as text."""

    @classmethod
    def of(cls, rows: Rows, names: Iterable[str]) -> "KeyRows":
        return cls(rows, list(map(rows.column, names)))


def fetch_reference(check: Check, plan: StageChecks, scratch: Scratch) -> KeyRows:
    place, reach, names = check.references, plan.reach, check.columns.values()
    if isinstance(place, Table):
        with reach.connect_database(place.conn_id) as database:
            return copy_keys(KeyRows.of(SlotRows(database, place, plan.slot), names), scratch)
    assert isinstance(place, Files)
    watch = plan_watch(plan.slot, place.path, place.conn_id, Arrival(), Structure()).without_window()
    store = reach.connect_store(watch.source, place.conn_id)
    listing = list_delivery(watch, store.scan, whole_files=store.whole_files)
    if listing.overflow or not listing.files:
        raise CannotMeasureError(listing.overflow or f"No file matches its reference, {watch.source}.")
    try:
        rows = scratch.add_files(store, listing.files, place.structure, None, watch.source, find_key=reach.find_key)
    except BadDataError as error:  # It has a finding's words, which quote no row.
        raise CannotMeasureError(f"Its reference cannot be read. {error}") from None
    for name in (name for name in names if not rows.find(name)):
        # The names that it has are not listed: without a header, they would be its first row.
        raise CannotMeasureError(f"Its reference, {watch.source}, has no column {name!r}. Check its header.")
    return KeyRows.of(rows, names)


def copy_keys(keys: KeyRows, scratch: Scratch) -> KeyRows:
    """Each key once, with how many rows have it."""
    import pyarrow as pa

    rows, columns = keys.rows, list(dict.fromkeys(keys.columns))
    engine, names = rows.engine, [f"c{place}" for place in range(len(columns))]
    texts = rows.select([column_text(engine, column.in_hex()) for column in columns])
    groups = (engine.grouped.format(Speller(engine).exact(Term(name, Kind.STRING))) for name in names)
    query = (
        f"SELECT {', '.join(f'MIN({n})' for n in names)}, COUNT(*) FROM ({texts}) texts GROUP BY {', '.join(groups)}"
    )
    table, connection = f"keys_{token_hex(4)}", scratch.database.connection
    listed = ", ".join(f"{DUCKDB.quote(column.name)} TEXT" for column in columns)
    connection.execute(f"CREATE TABLE {table} ({listed}, {OCCURRENCES} BIGINT)")
    for batch in rows.database.stream(query):
        *cells, counts = zip(*batch, strict=True)
        arrays = [*(pa.array(each, pa.string()) for each in cells), pa.array(map(int, counts), pa.int64())]
        connection.from_arrow(pa.table(arrays, [*names, OCCURRENCES])).insert_into(table)
    return KeyRows(Rows(scratch.database, table, label=rows.label), keys.columns)
