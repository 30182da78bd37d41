"""A table's profile, which its own engine works out in one query."""

from collections.abc import Collection, Mapping
from datetime import UTC
from itertools import pairwise
from math import asinh, log, sqrt
from typing import Any

from airflow_provider_healthcheck.content.learned.measuring import (
    as_calendar_text,
    calendar_texts,
    coarse,
    column_profile,
    fitted,
    short_hash,
)
from airflow_provider_healthcheck.content.learned.profile import VERSION, ColumnProfile, Kind, Occasion, Profile
from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.tables.columns import NUMBERS, TIMES, ColumnKind, TableColumn
from airflow_provider_healthcheck.tables.engines import Engine, bind
from airflow_provider_healthcheck.tables.rows import Rows
from airflow_provider_healthcheck.tables.values import column_text, count_where

MOST_COLUMNS = 80
"""So that the query has under a thousand results, which every engine allows."""
_AGES = (-400, -30, -2, -1, 0, 1, 2, 3, 4, 6, 9, 15, 25, 40, 70, 200, 1000, 10_000, 40_000)
_FEW_VALUES = 8


def measure_table(rows: Rows, occasion: Occasion, ignored: Collection[str]) -> Profile:
    engine, skipped = rows.engine, set(map(column_key, ignored))
    chosen = [c for c in rows.columns if c.kind is not ColumnKind.OTHER and column_key(c.name) not in skipped]
    chosen = chosen[:MOST_COLUMNS]
    asked = {"": _of_rows(engine, chosen)} | {column.name: _of_column(engine, column, occasion) for column in chosen}
    answers = iter(rows.aggregate([sql for own in asked.values() for sql in own.values()]))
    found = {name: {key: next(answers) for key in own} for name, own in asked.items()}
    whole, calendar = found[""], calendar_texts(occasion)
    count, different = int(whole["rows"]), int(whole.get("different") or 0)
    profile = Profile(
        version=VERSION,
        rows=count,
        sampled=count,
        metrics={"repeats": round(1 - different / count, 4)} if different else {},
        columns={column.name: _read(column, found[column.name], count, calendar) for column in chosen},
        left_out=tuple(column.name for column in rows.columns if column not in chosen),
        digest=short_hash(f"{count} {whole['digest']}") if different >= 10 and whole.get("digest") else "",
    )
    return fitted(profile)


def _of_rows(engine: Engine, columns: Collection[TableColumn]) -> dict[str, str]:
    def digest(some: Collection[TableColumn]) -> str:
        texts = [f"COALESCE({column_text(engine, column)}, '')" for column in some]
        joined = engine.sql(" || '|' || ".join(f"{{{place}}}" for place in range(len(texts))), *texts)
        return str(engine.digest).format(joined)

    undated = [column for column in columns if column.kind not in TIMES]
    if not engine.digest or len(undated) < 2:
        return {"rows": "COUNT(*)"}
    # The remainder keeps the sum within 64 bits, which is all that SQLite has.
    summed = engine.sql("SUM({0} % 1000003)", f"({digest(undated)})")
    return {"rows": "COUNT(*)", "different": f"COUNT(DISTINCT {digest(columns)})", "digest": summed}


def _of_column(engine: Engine, column: TableColumn, occasion: Occasion) -> dict[str, str]:
    value, text = engine.quote(column.name), column_text(engine, column)
    if column.kind is ColumnKind.STRING:
        value = engine.exact_text.format(text := f"NULLIF({text}, '')")
    asked = {"filled": f"COUNT({value})", "distinct": f"COUNT(DISTINCT {value})"}
    if column.kind in TIMES:
        return asked | _mean_of("age", _age(text, occasion, is_utc=column.kind is ColumnKind.INSTANT))
    if column.kind in (ColumnKind.INT, ColumnKind.STRING):
        # To tell a column that only repeats the calendar. Neither is stored.
        few = f"CASE WHEN {asked['distinct']} <= {_FEW_VALUES} THEN"
        asked |= {"first": f"{few} MIN({text}) END", "last": f"{few} MAX({text}) END"}
    if column.kind in NUMBERS:
        size = engine.sql("LN(NULLIF(ABS(CAST({0} AS DOUBLE)), 0))", value)
        tests = {"zeros": f"{value} = 0", "negative": f"{value} < 0"}
        tests |= {} if column.kind is ColumnKind.INT else {"fractions": f"{value} <> ROUND({value})"}
        return asked | _mean_of("size", size) | {name: count_where(test) for name, test in tests.items()}
    if column.kind is not ColumnKind.STRING:
        return asked
    upper, lower = (f"{value} = {engine.exact_text.format(f'{case}({text})')}" for case in ("UPPER", "LOWER"))
    length = engine.sql("LENGTH({0})", text)
    return asked | {
        "length": f"AVG({engine.sql('LN(NULLIF({0}, 0))', length)})",
        "upper": count_where(f"{upper} AND NOT ({lower})"),
        "lower": count_where(f"{lower} AND NOT ({upper})"),
        "padded": count_where(f"{length} > {engine.sql('LENGTH(TRIM({0}))', text)}"),
        "placeholders": count_where(f"LOWER({text}) IN ('n/a', 'na', 'null', 'none', 'nan', 'unknown', '-', '?')"),
    }


def _mean_of(name: str, sql: str) -> dict[str, str]:
    return {name: f"AVG({sql})", f"{name}_squared": f"AVG(({sql}) * ({sql}))"}


def _age(text: str, occasion: Occasion, *, is_utc: bool) -> str:
    """Engines disagree on the arithmetic of dates, and agree on the order of their text."""
    now = occasion.at.astimezone(UTC).replace(tzinfo=None) if is_utc else occasion.local
    if occasion.cadence == "hourly":
        text = f"REPLACE({text}, 'T', ' ')"
    form = "%Y-%m-%d %H" if occasion.cadence == "hourly" else "%Y-%m-%d"
    since = {older: bind((now - older * occasion.age_unit).strftime(form)) for older in _AGES}
    steps = (f"WHEN {text} >= {since[older]} THEN {asinh((age + 1 + older) / 2):.3f}" for age, older in pairwise(_AGES))
    return f"CASE {' '.join(steps)} WHEN {text} IS NOT NULL THEN {asinh(_AGES[-1]):.3f} END"


def _read(
    column: TableColumn, found: Mapping[str, Any], rows: int, calendar: Mapping[str, Collection[str]]
) -> ColumnProfile:
    filled = int(found["filled"])
    metrics = {"nulls": 1 - filled / rows}
    if not filled:
        return column_profile("empty", metrics, {})
    nonzero = filled - int(found.get("zeros") or 0)
    for name in found.keys() & {"distinct", "zeros", "upper", "lower", "padded", "placeholders"}:
        metrics[name] = int(found[name] or 0) / filled
    for name in found.keys() & {"negative", "fractions"}:
        metrics[name] = int(found[name] or 0) / (nonzero or 1)
    for name, unit in (("size", log(10)), ("length", log(10)), ("age", 1)):
        if (mean := found.get(name)) is not None and abs(mean := float(mean)) < 1000:
            metrics[name] = coarse(mean / unit, nonzero)
            if squared := found.get(f"{name}_squared"):
                metrics[f"{name}_spread"] = coarse(sqrt(max(0, float(squared) - mean**2)) / unit, nonzero)
    if ends := {as_calendar_text(str(found[end])) for end in ("first", "last") if found.get(end) is not None}:
        metrics |= {f"is_{part}": 1 for part, texts in calendar.items() if ends <= set(texts)}
    kind: Kind = "number" if column.kind in NUMBERS else "date" if column.kind in TIMES else "text"
    return column_profile(kind, dict(sorted(metrics.items())), {})
