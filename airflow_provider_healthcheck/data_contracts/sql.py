"""A contract's SQL rule as a check. The query is only parsed here."""

import re
from collections.abc import Iterator
from typing import Any

import sqlglot
from sqlglot import exp

from airflow_provider_healthcheck.data_contracts.bounds import Bounds
from airflow_provider_healthcheck.data_contracts.document import NotCarriedError, refuse_variables

LONGEST_QUERY = 4000
COUNT_OF_BAD = "SELECT COUNT(*) FROM {object} WHERE NOT (%s)"
MEASURE = "SELECT %s FROM {object}"
# Either is put in with the quotes that it needs, and a table with its schema.
_OBJECT = re.compile(
    r'(?:\$?\{(?:project|catalog|database|dataset|schema)\}\.){0,2}(["`]?)\$?\{(?:object|table|model)\}\1'
)
_PROPERTY = re.compile(r'(["`]?)\$?\{(?:property|column|field)\}\1')
_TRUTHS = (exp.Predicate, exp.Connector, exp.Not, exp.LogicalAnd, exp.LogicalOr)
_STAND_IN = "this_object"


def checks_for(
    query: str, bounds: Bounds, *, dialect: str, names: set[str], column: str | None, table: str | None
) -> Iterator[dict[str, Any]]:
    """The keys of checks that mean the same, the most portable first.

    :param names: What the query may call the contract's object.
    :param table: The source's name, if it is a table.
    """
    if len(query) > LONGEST_QUERY:
        raise NotCarriedError(f"The query is longer than {LONGEST_QUERY:,} characters.")
    if re.search(r"\{[{%#]", query):
        raise NotCarriedError("The query holds a template, and a contract's templates are not run.")
    query = query.strip().rstrip(";")
    if column:
        name = exp.to_identifier(column).sql(dialect)
        quoted = exp.to_identifier(column, quoted=True).sql(dialect)
        query = _PROPERTY.sub(lambda found: quoted if found[1] else name, query)
    refuse_variables(standing_in := _OBJECT.sub(_STAND_IN, query))
    select = _parse(standing_in, dialect)
    is_truth = any(isinstance(each.unalias().unnest(), _TRUTHS) for each in select.expressions[:1])
    # An export's expression comes back as it was written.
    if dialect == "duckdb" and not (is_truth or bounds.is_percent):
        if found := re.fullmatch(re.escape(COUNT_OF_BAD) % "(.*)", query, re.DOTALL):
            yield bounds.on_rows(found[1])
        elif found := re.fullmatch(re.escape(MEASURE) % "(.*)", query, re.DOTALL):
            yield bounds.measure(found[1])
    if portable := _portable(select, bounds, {_STAND_IN, *map(str.lower, names)}, is_truth):
        yield portable
    if table is None:
        return
    dual = " from dual" if dialect == "oracle" else ""
    measured = f"select (\n{_OBJECT.sub(lambda _: table, query)}\n) as measured{dual}"
    holds = bounds.holds(_one_or_zero("measured") if is_truth else "measured")
    yield {"sql": f"select * from ({measured}) m where measured is null or not ({holds})"}


def _one_or_zero(truth: str) -> str:
    return f"case when {truth} then 1 when not ({truth}) then 0 end"


def _parse(query: str, dialect: str) -> exp.Expr:
    try:
        # In brackets, nothing but a query parses.
        [select], _ = sqlglot.parse(f"({query}\n)", dialect), sqlglot.parse(query, dialect)
    except (sqlglot.errors.SqlglotError, ValueError, RecursionError):
        select = None
    if not isinstance(select, exp.Subquery) or select.find(exp.DML, exp.DDL, exp.Into, exp.Command, exp.Lock):
        raise NotCarriedError(f"It is not one SELECT in the dialect of {dialect or 'standard SQL'}.")
    return select.unnest()


def _portable(select: exp.Expr, bounds: Bounds, names: set[str], is_truth: bool) -> dict[str, Any] | None:
    clauses = {key.rstrip("_") for key, value in select.args.items() if value}
    tables = list(select.find_all(exp.Table))
    if not (isinstance(select, exp.Select) and clauses <= {"expressions", "from", "where"}):
        return None
    if len(select.expressions) != 1 or [table.name.lower() in names for table in tables] != [True]:
        return None
    # Some engines divide whole numbers without a fraction, and a check never does.
    if select.find(exp.Subquery) or any(division.args.get("typed") for division in select.find_all(exp.Div)):
        return None
    for column in select.find_all(exp.Column):
        column.set("table", None)
    number, where = select.expressions[0].unalias(), select.args.get("where")
    is_count = isinstance(number, exp.Count)
    if where and number.sql() in ("COUNT(*)", "COUNT(1)") and not bounds.is_percent and bounds.allowance() is not None:
        return bounds.on_rows(f"not ({where.this.sql('duckdb', comments=False)})")
    number = exp.Paren(this=number.copy())
    for total in list(number.find_all(exp.AggFunc)) if where else ():
        total.replace(exp.Filter(this=total.copy(), expression=where.copy() if where else None))
    text = number.this.sql("duckdb", comments=False)
    return bounds.count(text) if is_count else bounds.measure(_one_or_zero(text) if is_truth else text)
