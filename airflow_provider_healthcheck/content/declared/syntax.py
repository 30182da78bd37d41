"""Reading an expression, which may use only what is listed here."""

import re
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.models import suggest

SLOT_DATE = "slot_date"
LONGEST_EXPRESSION = 4000
_BOTH = "this expression"
# Each kind of node with the parts that it may have, so that an option which would be ignored is refused.
_OPERATORS: dict[type[exp.Expr], str] = {
    **dict.fromkeys([exp.And, exp.Or, exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE], _BOTH),
    **dict.fromkeys([exp.NullSafeEQ, exp.NullSafeNEQ, exp.Add, exp.Sub, exp.Mul], _BOTH),
    **dict.fromkeys([exp.Is, exp.Like, exp.ILike], f"{_BOTH} negate"),
    **dict.fromkeys([exp.Not, exp.Neg, exp.Paren, exp.Column, exp.Boolean, exp.Var, exp.Where], "this"),
    **dict.fromkeys([exp.Null, exp.Star], ""),
    exp.Filter: _BOTH,
    **dict.fromkeys([exp.DPipe, exp.Div, exp.Mod], f"{_BOTH} safe"),
    exp.In: "this expressions",
    exp.Between: "this low high",
    exp.Case: "this ifs default",
    exp.Literal: "this is_string",
    exp.Identifier: "this quoted",
    exp.Interval: "this unit",
    exp.Distinct: "expressions",
    exp.DataType: "this expressions",
    exp.DataTypeParam: "this",
}
_FUNCTIONS: dict[type[exp.Expr], tuple[str, str]] = {
    exp.Abs: ("abs", "this"),
    exp.Round: ("round", "this decimals"),
    exp.Floor: ("floor", "this"),
    exp.Ceil: ("ceil", "this"),
    exp.Least: ("least", "this expressions ignore_nulls"),
    exp.Greatest: ("greatest", "this expressions ignore_nulls"),
    exp.Coalesce: ("coalesce", "this expressions"),
    exp.Nullif: ("nullif", _BOTH),
    exp.If: ("if", "this true false"),
    exp.Cast: ("cast", "this to"),
    exp.TryCast: ("try_cast", "this to safe"),
    exp.Length: ("length", "this"),
    exp.Lower: ("lower", "this"),
    exp.Upper: ("upper", "this"),
    exp.Trim: ("trim", "this position"),
    exp.Substring: ("substring", "this start length"),
    exp.Left: ("left", _BOTH),
    exp.Right: ("right", _BOTH),
    exp.Concat: ("concat", "expressions safe coalesce"),
    exp.Replace: ("replace", f"{_BOTH} replacement"),
    exp.StartsWith: ("starts_with", _BOTH),
    exp.EndsWith: ("ends_with", _BOTH),
    exp.Contains: ("contains", _BOTH),
    exp.RegexpLike: ("regexp_matches", _BOTH),
    exp.RegexpFullMatch: ("regexp_full_match", _BOTH),
    exp.Date: ("date", "this"),
    exp.DateAdd: ("date_add", f"{_BOTH} unit"),
    exp.DateTrunc: ("date_trunc", "this unit input_type_preserved"),
    exp.TimestampTrunc: ("date_trunc", "this unit input_type_preserved"),
    exp.Year: ("year", "this"),
    exp.Month: ("month", "this"),
    exp.Day: ("day", "this"),
    exp.Hour: ("hour", "this"),
    exp.DayOfWeek: ("dayofweek", "this zero_based"),
    exp.DayOfWeekIso: ("isodow", "this"),
    exp.Extract: ("extract", _BOTH),
    exp.DateDiff: ("date_diff", f"{_BOTH} unit date_part_boundary"),
    exp.Count: ("count", "this big_int"),
    exp.CountIf: ("count_if", "this"),
    exp.Sum: ("sum", "this"),
    exp.Avg: ("avg", "this"),
    exp.Min: ("min", "this"),
    exp.Max: ("max", "this"),
}
FUNCTION_NAMES = sorted({name for name, _ in _FUNCTIONS.values()})
_PARTS = _OPERATORS | {kind: parts for kind, (_, parts) in _FUNCTIONS.items()}


class ExpressionError(ValueError):
    """Its message quotes the declaration and column names, never a row."""


@lru_cache(maxsize=4096)
def parse(text: str) -> exp.Expr:
    """The tree is shared, so it must not be changed."""
    if len(text) > LONGEST_EXPRESSION:
        raise ExpressionError(f"It is longer than {LONGEST_EXPRESSION:,} characters. Make it several checks.")
    try:
        # A statement that SQLGlot does not know would be logged, and never refused, outside brackets.
        trees = sqlglot.parse(f"({text}\n)", read="duckdb")
    except (SqlglotError, RecursionError) as error:
        near = error.errors[0].get("highlight") if isinstance(error, ParseError) and error.errors else None
        where = "" if not near else " at its end" if near == ")" else f" near {near!r}"
        raise ExpressionError(
            f"It cannot be read as SQL{where}. Put text in single quotes, and an odd column name in double quotes."
        ) from None
    if len(trees) != 1 or not isinstance(trees[0], exp.Paren):
        raise ExpressionError("Give one expression. It can read no table, file or setting.")
    for node in (tree := trees[0].this).walk():
        _check_node(node)
    return tree  # type: ignore[no-any-return]


def _check_node(node: exp.Expr) -> None:
    given = {part for part, value in node.args.items() if value not in (None, False, [])}
    if node.is_string and re.search(r"\{\{.*\}\}", node.name):
        raise ExpressionError(f"{show(node)} would be taken as it is written, and not filled in. Use {SLOT_DATE}.")
    if type(node) in _PARTS and given <= set(_PARTS[type(node)].split()):
        return
    if isinstance(node, exp.Query) or "query" in given:
        advice = "It can read no table, file or setting. To look a key up, use references."
    elif isinstance(node, exp.CurrentDate | exp.CurrentTimestamp | exp.Localtimestamp):
        advice = f"The answer would change with the day of the run. Use {SLOT_DATE}."
    elif isinstance(node, exp.Column):
        advice = "Name a column alone, in double quotes if it holds a dot."
    elif isinstance(node, exp.Func) and type(node) not in _PARTS:
        name = node.name if isinstance(node, exp.Anonymous) else node.sql_name()
        advice = suggest(name, FUNCTION_NAMES)
    else:
        advice = "Write it with the operators and functions that the manual lists."
    raise ExpressionError(f"{show(node)} cannot be used in a check. {advice}")


def show(node: exp.Expr) -> str:
    text = node.sql("duckdb", normalize_functions="lower", comments=False, unsupported_level=sqlglot.ErrorLevel.IGNORE)
    return f"`{text if len(text) <= 80 else text[:77] + '...'}`"


def columns_in(text: str) -> list[str]:
    columns = parse(text).find_all(exp.Column, bfs=False)
    return list(dict.fromkeys(column.name for column in columns if not is_slot_date(column)))


def is_slot_date(column: exp.Column) -> bool:
    """In double quotes, it is a column of that name."""
    return column_key(column.name) == SLOT_DATE and not column.this.quoted
