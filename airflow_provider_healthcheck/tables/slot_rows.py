"""The rows of a declared table that belong to one slot."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from functools import cached_property
from zoneinfo import ZoneInfo

from airflow_provider_healthcheck.events.results import FoundColumn
from airflow_provider_healthcheck.feeds.declarations.schema import Schema
from airflow_provider_healthcheck.feeds.declarations.stages import FILTER_STANDS_STILL, Table
from airflow_provider_healthcheck.feeds.listing import Listing
from airflow_provider_healthcheck.feeds.schedules.local_time import DAY, instants
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.tables.checks import TableReport, check_table
from airflow_provider_healthcheck.tables.columns import ColumnKind, TableColumn
from airflow_provider_healthcheck.tables.database import Database, Row
from airflow_provider_healthcheck.tables.engines import BIGQUERY, CannotMeasureError, Engine, bind
from airflow_provider_healthcheck.tables.rows import Rows
from airflow_provider_healthcheck.tables.values import TIME_WITH_OFFSET, as_text, time_text

_PART = r'"(?:[^"\0]|"")+"|[^."`\0][^.\0]*'
_MYSQL_UTC = "TIMESTAMPADD(MICROSECOND, UNIX_TIMESTAMP({0}) * 1000000, CAST('1970-01-01' AS DATETIME(6)))"
_OFFSET = (
    "CASE WHEN {0} LIKE '%Z' THEN 'Z' "
    "WHEN {0} LIKE '%:%+%' OR {0} LIKE '%:%-%' THEN SUBSTRING({0}, LENGTH({0}) - 5, 6) END"
)


class SlotRows(Rows):
    def __init__(self, database: Database, table: Table, slot: Slot) -> None:
        label = slot.render(table.name)
        super().__init__(database, *split_name(label, database.engine), label=label)
        self.conn_id = table.conn_id
        self._table = table
        self._slot = slot

    @cached_property
    def columns(self) -> tuple[TableColumn, ...]:
        table = self._table
        if table.date_column and self.engine is BIGQUERY:
            return self.database.columns(*self.name, partition=f"{self.engine.quote(table.date_column)} IS NULL")
        return self.database.columns(*self.name, partition=table.where and self._filter(table.where))

    @cached_property
    def source(self) -> str:
        name, table = self.database.table(*self.name), self._table
        if table.date_column:
            return f"{name} WHERE {self._in_slot(table.date_column)}"
        return f"{name} WHERE {self._filter(table.where)}" if table.where else name

    def check(
        self,
        schema: Schema | None,
        baseline: Sequence[FoundColumn] | None,
        sums: Sequence[str] = (),
        allow_empty: bool = False,
    ) -> TableReport:
        return check_table(self, schema, baseline, sums, allow_empty)

    def poll(self) -> Listing:
        """The count, and when the table was last written if a column says so."""
        if (name := self._table.updated_column) is None:
            return Listing(rows=self.count())
        column = self.column(name)
        value = self.engine.quote(column.name)
        if column.kind is ColumnKind.STRING or self.engine.loose_types:
            found = self._latest_by_offset(as_text(self.engine, value, ColumnKind.STRING))
        else:
            # Some drivers give an instant on the session's clock, and do not say which that is.
            utc = _MYSQL_UTC if self.engine.dialect == "mysql" else self.engine.utc
            form = utc if column.kind is ColumnKind.INSTANT else "{0}"
            found = [self.aggregate(["COUNT(*)", form.format(f"MAX({value})")])]
        times = [self._as_instant(latest, column) for _, latest in found if latest not in (None, "")]
        return Listing(rows=sum(int(count) for count, _ in found), updated=max(times, default=None))

    def _latest_by_offset(self, text: str) -> list[Row]:
        """Counts and latest times. Text sorts as time does only where it ends in the same offset."""
        offset = self.engine.sql(_OFFSET, text)
        times = self.select([f"REPLACE({text}, 'T', ' ')", offset])
        return self.database.fetch(f"SELECT COUNT(*) AS counted, MAX(c0) AS latest FROM ({times}) times GROUP BY c1")

    def _as_instant(self, value: object, column: TableColumn) -> datetime:
        """A time with no zone is on the feed's clock, as in a date column."""
        with suppress(ValueError, OverflowError):
            if re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:", str(value)):
                at = datetime.fromisoformat(str(value))
                zone = UTC if column.kind is ColumnKind.INSTANT else ZoneInfo(self._slot.timezone)
                return at.replace(tzinfo=at.tzinfo or zone).astimezone(UTC)
        raise CannotMeasureError(
            f"{column.name!r} in {self.label} does not hold a date with a time of day, so it cannot say when the table "
            "was written. Give updated_column a timestamp column."
        )

    def _filter(self, template: str) -> str:
        own = self._slot.render(template)
        before, after = (slot.render(template) for slot in self._slot.neighbours())
        # A feed's filter was tried when it was declared. That of a check which stands alone meets its slots only now.
        if own == after and (own == before or self._slot.several_a_day):
            raise CannotMeasureError(f"The `where` of {self.label} cannot be used. {FILTER_STANDS_STILL}")
        # The line break ends any comment that the filter closes with.
        return f"({own}\n)"

    def _in_slot(self, name: str) -> str:
        engine, slot = self.engine, self._slot
        if slot.several_a_day and (column := self.column(name)).kind is ColumnKind.DATE:
            raise self._cannot_tell_slots_apart(column)
        if engine.loose_types:
            return self._text_in_slot(engine.quote(name))
        column = self.column(name)
        value = engine.quote(column.name)
        if column.kind is not ColumnKind.STRING:
            return _between(value, self._bounds(column))
        return self._text_in_slot(value)

    def _text_in_slot(self, value: str) -> str:
        """Text with an offset is an instant, whichever day it spells."""
        engine, slot, period = self.engine, self._slot, _period(self._slot)
        clock = f"REPLACE({value}, 'T', ' ')" if slot.several_a_day else value
        by_clock = _between(clock, [bind(text) for text in _clock_texts(slot)])
        if engine.regex is None:
            return by_clock
        text = _with_full_offset(engine, value)
        has_offset = engine.matches(f"REPLACE(REPLACE({text}, 'T', ' '), 'Z', '+00:00')", TIME_WITH_OFFSET)
        by_instant = _between(time_text(engine, text), [bind(_shortest(at.astimezone(UTC))) for at in period])
        # This range is there for an index or a partition to use.
        days = [(period[0] - DAY).date(), (period[1] + 2 * DAY).date()]
        near = _between(value, [bind(str(day)) for day in days])
        # Most text is spared the regular expressions.
        is_bare = " AND ".join(f"{value} NOT LIKE '%:%{mark}%'" for mark in ("Z", "+", "-", "UTC"))
        return f"{near} AND CASE WHEN {is_bare} THEN {by_clock} WHEN {has_offset} THEN {by_instant} ELSE {by_clock} END"

    def _bounds(self, column: TableColumn) -> list[str]:
        slot = self._slot
        match column.kind:
            case ColumnKind.INSTANT | ColumnKind.TIMESTAMP if template := self.engine.times.get(column.kind):
                moments = _period(slot) if column.kind is ColumnKind.INSTANT else _clock_times(slot)
                return [template.format(bind(str(at))) for at in moments]
            case ColumnKind.INSTANT if self.engine.from_epoch:
                return [self.engine.from_epoch.format(int(at.timestamp())) for at in _period(slot)]
            case ColumnKind.INSTANT:
                return [self.engine.sql("CAST({0} AS TIMESTAMPTZ)", bind(str(at))) for at in _period(slot)]
            case ColumnKind.TIMESTAMP:
                return [self.engine.sql("CAST({0} AS TIMESTAMP)", bind(str(at))) for at in _clock_times(slot)]
            case ColumnKind.DATE:
                return [self.engine.sql("CAST({0} AS DATE)", bind(day)) for day in _clock_texts(slot)]
            case ColumnKind.OTHER:
                return [bind(at) for at in (_clock_times(slot) if slot.several_a_day else _days(slot))]
        raise self._cannot_tell_slots_apart(column)

    def _cannot_tell_slots_apart(self, column: TableColumn) -> CannotMeasureError:
        return CannotMeasureError(
            f"{column.name!r} in {self.label} is of type {column.type}, which cannot tell this feed's slots apart. "
            "Give date_column a timestamp column, or pick the rows with a where condition."
        )


def split_name(name: str, engine: Engine) -> list[str]:
    """The parts of ``catalog.schema.table``. One in double quotes may hold dots, and keeps its case everywhere."""
    if not re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART}))*", name):
        raise CannotMeasureError(
            f"{name!r} is not a table's name. Write schema.table, with double quotes around a part that holds a dot."
        )
    return [_stored_name(part, engine) for part in re.findall(_PART, name)]


def _stored_name(part: str, engine: Engine) -> str:
    if part.startswith('"'):
        return part[1:-1].replace('""', '"')
    return part.upper() if engine.upper_case_names and re.fullmatch(r"[A-Za-z_][\w$]*", part) else part


def _period(slot: Slot) -> list[datetime]:
    """A slot has its whole local day, or the time until the next slot if there are several a day."""
    if slot.several_a_day:
        return [slot.at, slot.next]
    return [instants(day, time(), slot.timezone)[0] for day in _days(slot)]


def _days(slot: Slot) -> list[date]:
    return [slot.day, slot.day + DAY]


def _clock_times(slot: Slot) -> list[datetime]:
    if slot.several_a_day:
        return [at.astimezone(ZoneInfo(slot.timezone)).replace(tzinfo=None) for at in _period(slot)]
    return [datetime.combine(day, time()) for day in _days(slot)]


def _clock_texts(slot: Slot) -> list[str]:
    return [_shortest(at) for at in _clock_times(slot)]


def _shortest(at: datetime) -> str:
    """A longer spelling of the same moment sorts after a shorter one."""
    return str(at.replace(tzinfo=None)).removesuffix(":00").removesuffix(" 00:00")


def _with_full_offset(engine: Engine, text: str) -> str:
    """``+01`` and ``+0100`` as ``+01:00``, and ``UTC`` as ``Z``, with no space before them."""
    hours_only, no_colon = (engine.matches(text, f".*:[0-9.]+ ?[+-][0-9]{{{digits}}}") for digits in (2, 4))
    padded = engine.sql("{0} || ':00'", text)
    parted = engine.sql("SUBSTRING({0}, 1, LENGTH({0}) - 2) || ':' || SUBSTRING({0}, LENGTH({0}) - 1, 2)", text)
    full = f"CASE WHEN {hours_only} THEN {padded} WHEN {no_colon} THEN {parted} ELSE {text} END"
    return f"REPLACE(REPLACE(REPLACE({full}, ' UTC', 'Z'), ' +', '+'), ' -', '-')"


def _between(value: str, bounds: Sequence[str]) -> str:
    return f"{value} >= {bounds[0]} AND {value} < {bounds[1]}"
