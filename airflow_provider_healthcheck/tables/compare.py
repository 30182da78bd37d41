"""Comparing two sets of rows wherever they are, moving as little as possible.

It groups instead of joining, so null keys match each other and repeated keys are counted, not multiplied. Equal rows
cancel out first. Of what is left under one key, rows pair up as changed and the rest are on one side only.
"""

import copy
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

from airflow_provider_healthcheck.tables.columns import ColumnKind, Form, TableColumn
from airflow_provider_healthcheck.tables.engines import DUCKDB, CannotMeasureError, Engine
from airflow_provider_healthcheck.tables.margins import check_margin, without_near_rows
from airflow_provider_healthcheck.tables.measures import RowGaps
from airflow_provider_healthcheck.tables.respelling import respellers, to_respell, would_mislead
from airflow_provider_healthcheck.tables.rows import FileRows, Rows, TextRows
from airflow_provider_healthcheck.tables.values import add_up, common_kind, common_text, compare_as_stored
from airflow_provider_healthcheck.units import Margin

if TYPE_CHECKING:
    from airflow_provider_healthcheck.tables.scratch import Scratch

EXAMPLES_OF_EACH = 10
# Pairing takes more buffers for each column, which cannot spill.
_MOST_COLUMNS_PAIRED = 32
_BUCKETS, _BUCKETS_OF_CHANGES = 1 << 14, 1 << 18
_GAP = "CASE WHEN only_left > 0 THEN 0 WHEN only_right > 0 THEN 1 ELSE 2 END"
"""The place in ``RowGaps`` under which a key is shown."""


class Compared(NamedTuple):
    name: str
    kind: ColumnKind


@dataclass(frozen=True)
class Plan:
    key: tuple[Compared, ...]
    values: tuple[Compared, ...]
    blank_is_null: bool
    margins: Mapping[str, Margin] = field(default_factory=dict)
    """By the names in ``values``."""

    @property
    def columns(self) -> tuple[Compared, ...]:
        return self.key + self.values

    def text(self, rows: Rows, column: Compared) -> str:
        return common_text(rows.engine, rows.column(column.name), column.kind, self.blank_is_null)


def plan_comparison(
    left: Rows, right: Rows, key: Sequence[str], compare: Sequence[str] | None, within: Mapping[str, Margin] = {}
) -> Plan:
    """Without ``compare``, every other column that both sides have is compared."""
    if compare is None:
        compare = [column.name for column in left.columns if right.find(column.name)]
    if not key and not compare:
        raise CannotMeasureError(f"{left.label} and {right.label} have no column in common. Check their headers.")
    keys = _read_as(left, right, key)
    values = tuple(column for column in _read_as(left, right, compare) if column not in keys)
    margins = {}
    for name, margin in within.items():
        if (column := _read_as(left, right, [name])[0]) in values:
            margins[column.name] = check_margin(margin, *column)
    return Plan(keys, values, left.blank_is_null or right.blank_is_null, margins)


def _read_as(left: Rows, right: Rows, names: Sequence[str]) -> tuple[Compared, ...]:
    pairs = [(left.column(name), right.column(name)) for name in names]
    return tuple(dict.fromkeys(Compared(pair[0].name, common_kind(pair)) for pair in pairs))


def checksums_agree(left: Rows, right: Rows, plan: Plan) -> bool:
    """A yes proves the rows equal. A no does not prove them different: engines may spell a float two ways."""
    if not (left.engine.digest and right.engine.digest):
        return False
    queries = [(rows, _checksum(rows, plan)) for rows in (left, right)]
    if not all(rows.engine.takes(query) for rows, query in queries):
        return False
    return len({Decimal(str(rows.database.fetch(query)[0][0] or 0)) for rows, query in queries}) == 1


def _checksum(rows: Rows, plan: Plan) -> str:
    engine = rows.engine
    # Escaping the separator and marking nulls gives each row a text that no other has.
    fields = [engine.sql("COALESCE('=' || REPLACE({0}, '|', '|.'), '-')", plan.text(rows, c)) for c in plan.columns]
    if not engine.small_expressions:
        return rows.select([add_up(engine, str(engine.digest).format(_join(engine, fields)))])
    # Each field is a column of a subquery. The planner would fold one back in if it were named only once.
    kept_apart = [f"COALESCE({name}, LOWER({name}))" for name in _names(0, len(fields))]
    total = add_up(engine, str(engine.digest).format(_join(engine, kept_apart)))
    return f"SELECT {total} FROM ({rows.select(fields)}) fields"


def _join(engine: Engine, fields: list[str]) -> str:
    """Joined as a balanced tree, since engines limit how deep an expression may nest."""
    if len(fields) == 1:
        return fields[0]
    half = len(fields) // 2
    return engine.sql("({0} || '|,' || {1})", _join(engine, fields[:half]), _join(engine, fields[half:]))


class RowDifference(NamedTuple):
    gaps: RowGaps = RowGaps()
    examples: tuple[tuple[str, tuple[str | None, ...]], ...] = ()
    """A field of ``RowGaps`` and a key that it counts. These are row values: keep them out of events and alerts."""
    columns: tuple[tuple[str, int], ...] = ()
    """How many of the changed rows differ in each column, the most first."""


def match_rows(left: Rows, right: Rows, rejected: Rows | None, plan: Plan) -> RowDifference:
    """A key in ``rejected`` accounts for one row of ``left``, whatever its other values."""
    sql, fetch = _Matching(left, right, rejected, plan), left.database.fetch
    counts: Sequence[Any]
    if left.engine is DUCKDB and plan.key and plan.values:
        answer = fetch(sql.summary_and_changes())
        difference, counts = _read([row[:-1] for row in answer]), answer[0][-1] if answer else ()
    else:
        difference = _read(fetch(sql.summary()))
        counts = fetch(sql.changes())[0] if difference.gaps.changed else ()
    changed = [(column.name, int(count)) for column, count in zip(plan.values, counts, strict=False) if count]
    return difference._replace(columns=tuple(sorted(changed, key=lambda pair: -pair[1])))


class _Matching:
    """The queries of one comparison."""

    def __init__(self, left: Rows, right: Rows, rejected: Rows | None, plan: Plan) -> None:
        self._left, self._right, self._rejected, self._plan = left, right, rejected, plan
        keyed = [left, right, *([rejected] if rejected else [])]
        keys = [_forms(keyed, plan, column) for column in plan.key]
        values = [_forms([left, right], plan, column, left.engine.grouped) for column in plan.values]
        self._keys, self._values = [forms.sql for forms in keys], [forms.sql for forms in values]
        self._both = " UNION ALL ".join(
            rows.select([*(forms.sql[place] for forms in keys + values), side])
            for place, (rows, side) in enumerate([(left, "1"), (right, "-1")])
        )
        self._key, self._others = _names(0, len(keys)), _names(len(keys), len(values))
        self._side = f"c{len(keys + values)}"
        self._is_text = {name: one.is_text for name, one in zip(self._key + self._others, keys + values, strict=True)}

    def summary(self) -> str:
        if self._key:
            return _summarise(f"({self._by_key()})", self._key)
        # With nothing to match by, no row can be said to have changed.
        counts = "SUM(in_left) AS only_left, SUM(in_right) AS only_right, 0 AS changed"
        return f"SELECT {counts} FROM ({self._unequal_keys()}) unequal"

    def changes(self) -> str:
        """For each column, the changed rows under whose key it has more than one value."""
        kinds = [{rows.column(c.name).kind for rows in (self._left, self._right)} for c in self._plan.values]
        return self._changes(self._both, [not kind & {ColumnKind.BOOL, ColumnKind.OTHER} for kind in kinds])

    def summary_and_changes(self) -> str:
        """For DuckDB, which then reads again only if rows have changed, and groups only those."""
        key, side = ", ".join(self._key), self._side
        hashes = ", ".join(f"{_hash({name: self._is_text[name]})} AS {name}" for name in self._others)
        # A list of keys could outgrow the memory. Their buckets let in other keys too, which then count for nothing.
        bucket = f"HASH({key}) & {_BUCKETS_OF_CHANGES - 1}"
        changed = f"{bucket} IN (SELECT DISTINCT {bucket} FROM differing WHERE changed > 0)"
        rows, pairs = f"SELECT {key}, {hashes}, {side} FROM ({self._both}) WHERE", ""
        if self._rejected or len(self._others) > _MOST_COLUMNS_PAIRED:
            counts = self._changes(f"{rows} {changed}", [True] * len(self._others))
        else:
            # Most keys have one row on each side, and then a column differs if its two hashes do not cancel out.
            flags = ", ".join(f"BIT_XOR({name}) <> 0 AS {name}" for name in self._others)
            grouped = f"SELECT {key}, COUNT(*) AS size, SUM({side}) AS net, {flags} FROM ({rows} {changed})"
            pairs = f", paired AS MATERIALIZED ({grouped} GROUP BY {key})"
            repeated = f"{bucket} IN (SELECT DISTINCT {bucket} FROM paired WHERE size > 2)"
            totals = ", ".join(f"COUNT_IF({name})" for name in self._others)
            counts = self._changes(f"{rows} {repeated}", [True] * len(self._others))
            counts += f" UNION ALL SELECT {totals} FROM paired WHERE size = 2 AND net = 0 AND NOT {repeated}"
        listed = f"SELECT LIST_VALUE(*COLUMNS(*)) FROM (SELECT SUM(COLUMNS(*)) FROM ({counts}))"
        first = f"ORDER BY {key} LIMIT {EXAMPLES_OF_EACH}"
        firsts = " UNION ALL ".join(
            f"(SELECT {gap} AS gap, 0 AS place, {key} FROM differing WHERE {_GAP} = {gap} {first})"
            for gap in range(len(RowGaps._fields))
        )
        sums = ", ".join(f"SUM({name})" for name in RowGaps._fields)
        return (
            f"WITH differing AS MATERIALIZED (FROM ({self._by_key()}) WHERE only_left + only_right + changed > 0)"
            f"{pairs} SELECT *, ({listed}) FROM (SELECT {sums} FROM differing), ({firsts}) ORDER BY gap, {key}"
        )

    def narrowed(self) -> list[str]:
        """For DuckDB, each side as its key, the text of the columns that have a margin, and hashes of the others."""
        plan, queries = self._plan, []
        for place, rows in enumerate((self._left, self._right)):
            values = [
                plan.text(rows, column)
                if column.name in plan.margins
                else f"CAST({_hash({forms[place]: self._is_text[name]})} >> 1 AS BIGINT)"
                for name, column, forms in zip(self._others, plan.values, self._values, strict=True)
            ]
            queries.append(rows.select([*(forms[place] for forms in self._keys), *values]))
        return queries + ([self._rejected.select([forms[2] for forms in self._keys])] if self._rejected else [])

    def _by_key(self) -> str:
        key = ", ".join(self._key)
        return f"SELECT {key}, {', '.join(_GAPS)} FROM ({self._unequal_keys()}) unequal GROUP BY {key}"

    def _unequal_keys(self) -> str:
        both, others, side = self._both, self._others, self._side
        if self._left.engine is DUCKDB:
            both, others, side = _suspects(both, self._key, _hash(self._is_text), side), ["digest"], "side"
        return _unequal_rows(both, self._key, others, side) + self._set_aside(0)

    def _set_aside(self, values: int) -> str:
        if not self._rejected:
            return ""
        key = [forms[2] for forms in self._keys]
        return " UNION ALL " + self._rejected.select([*key, *["NULL"] * values, "0", "0", "1"])

    def _changes(self, both: str, ordered: list[bool]) -> str:
        unequal = _unequal_rows(both, self._key + self._others, [], self._side) + self._set_aside(len(ordered))
        flags = [f"{_varies(name, has)} AS in_{name}" for name, has in zip(self._others, ordered, strict=True)]
        by_key = f"SELECT {', '.join([_GAPS[-1], *flags])} FROM ({unequal}) unequal GROUP BY {', '.join(self._key)}"
        totals = ", ".join(f"SUM(changed * in_{name}) AS all_{name}" for name in self._others)
        return f"SELECT {totals} FROM ({by_key}) by_key"


def _varies(name: str, has_order: bool) -> str:
    """Counting distinct values is the slower way."""
    values = f"MIN({name}) <> MAX({name})" if has_order else f"COUNT(DISTINCT {name}) > 1"
    some_null = f"COUNT({name}) > 0 AND COUNT({name}) < COUNT(*) - SUM(in_rejected)"
    return f"CASE WHEN {values} OR ({some_null}) THEN 1 ELSE 0 END"


class _Forms(NamedTuple):
    sql: list[str]
    is_text: bool


def _forms(sides: Sequence[Rows], plan: Plan, column: Compared, text_as: str = "{0}") -> _Forms:
    """The column on each side, in a form in which equal values are equal."""
    engine, stored = sides[0].engine, [rows.column(column.name) for rows in sides]
    if compare_as_stored(engine, stored):
        # DuckDB's hash of a negative integer depends on its width.
        form = "CAST({0} AS BIGINT)" if engine is DUCKDB and len({own.native for own in stored}) > 1 else "{0}"
        return _Forms([form.format(engine.quote(own.name)) for own in stored], is_text=False)
    return _Forms([text_as.format(engine.exact_text.format(plan.text(rows, column))) for rows in sides], is_text=True)


def _hash(values: Mapping[str, bool]) -> str:
    """DuckDB's hash of some values, each of which is text or not.

    By itself it often gives one hash to texts that differ only in every eighth byte, as two card numbers may. So a text
    is also hashed four bytes further on. With no condition round it, that is done once for each entry of a dictionary.
    """
    shifted = [f"HASH('    ' || {text})" for text, is_text in values.items() if is_text]
    return f"HASH({', '.join([*values, *shifted])})"


def _names(first: int, count: int) -> list[str]:
    return [f"c{n}" for n in range(first, first + count)]


def _suspects(both: str, key: list[str], row_hash: str, side: str) -> str:
    """Each row as its key and a hash, without the buckets of keys whose hashes cancel out.

    When few rows differ, this leaves only a few thousand to group.
    """
    # Hashed twice, since the hash of several columns is a plain mix of theirs.
    digest = f"CAST((HASH({row_hash}) >> 1) | 1 AS BIGINT)"
    bucket = f"CAST(HASH({', '.join(key) or digest}) & {_BUCKETS - 1} AS USMALLINT)"
    hashed = f"SELECT {', '.join([*key, bucket])} AS bucket, {side} * {digest} AS signed FROM ({both})"
    unbalanced = "SELECT bucket FROM hashed GROUP BY ALL HAVING SUM(signed) <> 0"
    suspects = f"SELECT *, ABS(signed) AS digest, SIGN(signed) AS side FROM hashed WHERE bucket IN ({unbalanced})"
    return f"WITH hashed AS MATERIALIZED ({hashed}) {suspects}"


def _unequal_rows(both: str, key: list[str], others: list[str], side: str) -> str:
    """Each distinct row that one side has more of: its key, and how many more on the left and on the right."""
    net = f"SUM({side})"
    counts = [f"{_above_zero(net)} AS in_left", f"{_above_zero(f'-{net}')} AS in_right", "0 AS in_rejected"]
    grouped = f"FROM ({both}) both_sides GROUP BY {', '.join(key + others)}"
    return f"SELECT {', '.join(key + counts)} {grouped} HAVING {net} <> 0"


def _above_zero(number: str) -> str:
    return f"CASE WHEN {number} > 0 THEN {number} ELSE 0 END"


def _gaps_of_a_key() -> list[str]:
    left, right = _above_zero("SUM(in_left) - SUM(in_rejected)"), "SUM(in_right)"
    net = "SUM(in_left) - SUM(in_rejected) - SUM(in_right)"
    counts = [_above_zero(net), _above_zero(f"-({net})"), f"CASE WHEN {left} < {right} THEN {left} ELSE {right} END"]
    return [f"{count} AS {name}" for count, name in zip(counts, RowGaps._fields, strict=True)]


_GAPS = _gaps_of_a_key()


def _summarise(by_key: str, key: list[str]) -> str:
    """The three totals on every row, then the first few keys of each kind."""
    columns = ", ".join(key)
    totals = ", ".join(f"SUM({name}) OVER () AS all_{name}" for name in RowGaps._fields)
    ranked = (
        f"SELECT {totals}, {_GAP} AS gap, ROW_NUMBER() OVER (PARTITION BY {_GAP} ORDER BY {columns}) AS place, "
        f"{columns} FROM {by_key} by_key WHERE only_left + only_right + changed > 0"
    )
    return f"SELECT * FROM ({ranked}) ranked WHERE place <= {EXAMPLES_OF_EACH} ORDER BY gap, place"


def _read(answer: list[tuple[Any, ...]]) -> RowDifference:
    if not answer:
        return RowDifference()
    examples = tuple((RowGaps._fields[int(row[3])], tuple(map(_shown, row[5:]))) for row in answer if row[3:])
    return RowDifference(RowGaps(*(int(total or 0) for total in answer[0][:3])), examples)


def _shown(value: Any) -> str | None:
    if value is None:
        return None
    text = value.decode(errors="replace") if isinstance(value, bytes | bytearray) else str(value)
    return re.sub(r"( 00:00:00)?\.0{9}$", "", text)


def compare_rows(
    left: Rows,
    right: Rows,
    scratch: Callable[[], "Scratch"],
    *,
    key: Sequence[str],
    compare: Sequence[str] | None = None,
    renamed: Mapping[str, str] = {},
    within: Mapping[str, Margin] = {},
    rejected: Rows | None = None,
    may_be_equal: bool = True,
) -> RowDifference:
    """Columns go by the left's names. ``may_be_equal=False`` saves the checksums when the counts differ."""
    right = by_old_names(left, right, renamed)
    if rejected:
        moved = {old: new for old, new in renamed.items() if rejected.find(new) and not rejected.find(old)}
        rejected = by_old_names(left, rejected, moved)
    left, right = _beside(left, right), _beside(right, left)
    sides = [left, right, *filter(None, [rejected])]
    if sum(isinstance(rows, FileRows) for rows in sides) > 1:
        left, right, *aside = scratch().in_same_units(sides)
        rejected = aside[0] if aside else None
    plan = plan_comparison(left, right, key, compare, within)
    left, right, rejected = _in_hex(left, right), _in_hex(right, left), rejected and _in_hex(rejected, left, right)

    def on_worker(respelt: Collection[str] = ()) -> RowDifference:
        def bring(rows: Rows, other: Rows, columns: Sequence[Compared]) -> Rows:
            names = [column.name for column in columns]
            own = respellers(rows, other, [name for name in names if name in respelt])
            return scratch().copy(rows, names, own).with_aliases(rows.aliases)

        sides = bring(left, right, plan.columns), bring(right, left, plan.columns)
        return (_match_within if plan.margins else match_rows)(
            *sides, rejected and bring(rejected, left, plan.key), plan
        )

    def as_stored() -> RowDifference:
        together = all(rows.database is left.database for rows in (right, rejected) if rows)
        if together and _can_match(left, right, rejected, plan):
            if plan.margins and left.engine is DUCKDB and left.database is scratch().database:
                return _match_within(left, right, rejected, plan)
            exact = match_rows(left, right, rejected, plan)
            if not (plan.margins and exact.gaps.changed):
                return exact
        elif may_be_equal and not rejected and checksums_agree(left, right, plan):
            return RowDifference()
        return on_worker()

    names = [column.name for column in plan.columns]
    if would_mislead(left, right, names):
        return on_worker(to_respell(left, right, rejected, names))
    found = as_stored()
    if not (any(found.gaps) and (respelt := to_respell(left, right, rejected, names))):
        return found
    # Times with no offset may be in the column's zone, or in UTC already.
    return min(on_worker(respelt), found, key=lambda one: sum(one.gaps))


def by_old_names(left: Rows, right: Rows, renamed: Mapping[str, str]) -> Rows:
    """The right, with each renamed column found by its name in the left. Both names must exist."""
    aliases = {right.column(new).name: left.column(old).name for old, new in renamed.items()}
    return right.with_aliases(aliases) if aliases else right


def _match_within(left: Rows, right: Rows, rejected: Rows | None, plan: Plan) -> RowDifference:
    """Margins are applied only on the worker, since engines round numbers and times each in its own way."""
    names = _names(0, len(plan.columns))
    key, called = names[: len(plan.key)], {short: c.name for short, c in zip(names, plan.columns, strict=True)}
    margins = {short: plan.margins[name] for short, name in called.items() if name in plan.margins}
    sides = _Matching(left, right, rejected, plan).narrowed()
    with without_near_rows(left.database, sides, names, key, margins) as (lost, gained, *aside):
        found = match_rows(lost, gained, aside[0] if aside else None, plan_comparison(lost, gained, key, None))
    return found._replace(columns=tuple((called[short], count) for short, count in found.columns))


def _can_match(left: Rows, right: Rows, rejected: Rows | None, plan: Plan) -> bool:
    """Whether their own engine can. Floats and times beside other types need regular expressions."""
    if left.engine.regex is None:
        sides = [rows for rows in (left, right, rejected) if rows]
        respelt = [name for name, kind in plan.columns if kind in (ColumnKind.FLOAT, ColumnKind.TIMESTAMP)]
        if any(len({c.native for rows in sides if (c := rows.find(name))}) > 1 for name in respelt):
            return False
    sql = _Matching(left, right, rejected, plan)
    return left.engine.takes(sql.summary()) and left.engine.takes(sql.changes())


def _in_hex(rows: Rows, *others: Rows) -> Rows:
    """Bytes are compared with bytes exactly, and with anything else as the text that they spell."""

    def are_bytes(own: TableColumn) -> bool:
        return all((c := rows.counterpart(own, other)) and c.form in (Form.BYTES, Form.HEX) for other in others)

    exact = copy.copy(rows)
    exact.columns = tuple(c.in_hex() if c.form is Form.BYTES and are_bytes(c) else c for c in rows.columns)
    return exact


def _beside(rows: Rows, other: Rows) -> Rows:
    return rows.beside(other) if isinstance(rows, TextRows) else rows
