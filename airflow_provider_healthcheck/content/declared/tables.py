"""A table's checks, in its own engine. All share one query, except ``sql`` and references that lie elsewhere."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

from airflow_provider_healthcheck.content.declared.plan import StageChecks
from airflow_provider_healthcheck.content.declared.queries import Query
from airflow_provider_healthcheck.content.declared.references import OCCURRENCES, KeyRows, copy_keys, fetch_reference
from airflow_provider_healthcheck.content.declared.verdicts import Answer, attempt, judge
from airflow_provider_healthcheck.content.results import Judged
from airflow_provider_healthcheck.errors.diagnosis import Cause
from airflow_provider_healthcheck.feeds.declarations.stages import Table
from airflow_provider_healthcheck.tables.rows import Rows
from airflow_provider_healthcheck.tables.scratch import Scratch, open_scratch
from airflow_provider_healthcheck.tables.slot_rows import SlotRows
from airflow_provider_healthcheck.tables.values import count_where

_MOST_IN_A_QUERY = 100
_MAY_BE_ONE_CHECKS = (Cause.BAD_DATA, Cause.BUG, Cause.NOT_FOUND, Cause.PERMISSION, Cause.OTHER)
"""After any other error, such as a timeout or a spent quota, more queries would only add to the trouble."""


def check_table(plan: StageChecks, rows: Rows, conn_id: str | None) -> list[Judged]:
    """``conn_id`` is the table's own. Rows out of files have none."""
    answers = [Answer(check) for check in plan.checks]
    apart = [answer for answer in answers if answer.check.sql or _is_elsewhere(answer, conn_id)]
    total = aggregate(plan, rows, [answer for answer in answers if answer not in apart])
    with ExitStack() as stack:
        scratch = cache(lambda: stack.enter_context(open_scratch()))
        for answer in apart:
            with _trying(plan, rows, [answer]):
                answer.bad = (
                    _run_sql(plan, rows, answer) if answer.check.sql else _look_up(plan, rows, answer, scratch())
                )
    return [judge(answer, total) for answer in answers]


def aggregate(plan: StageChecks, rows: Rows, answers: Sequence[Answer], absent: Sequence[str] = ()) -> int:
    """Fill in the answers, and return how many rows there are."""
    query, asked = Query(rows, plan, absent), list[tuple[Answer, list[str]]]()
    for answer in answers:
        with _trying(plan, rows, [answer]):
            asked.append((answer, _aggregates(plan, query, answer)))
    selected = ["COUNT(*)", *(sql for _, own in asked for sql in own)]
    sql = f"SELECT {', '.join(f'{each} AS c{place}' for place, each in enumerate(selected))} FROM {query.source}"
    if len(answers) > 1 and (len(answers) > _MOST_IN_A_QUERY or not rows.engine.takes(sql)):
        return _in_halves(plan, rows, answers, absent)
    shared = [answer for answer, _ in asked]
    with _trying(plan, rows, shared):
        total, *values = rows.database.fetch(sql)[0]
        for (answer, _), value, misfits in zip(asked, values[::2], values[1::2], strict=True):
            answer.value, answer.misfits = value, int(misfits)
            answer.bad = 0 if answer.check.measure else int(value)
        return int(total)
    if len(shared) > 1 and (blind := shared[0].blind) and blind.cause in _MAY_BE_ONE_CHECKS:
        # One check's error must not hide the others' answers, least of all if that one only warns.
        for answer in shared:
            answer.blind = None
        return _in_halves(plan, rows, shared, absent)
    return rows.count()


def _in_halves(plan: StageChecks, rows: Rows, answers: Sequence[Answer], absent: Sequence[str]) -> int:
    half = len(answers) // 2
    return max(aggregate(plan, rows, part, absent) for part in (answers[:half], answers[half:]))


def _aggregates(plan: StageChecks, query: Query, answer: Answer) -> list[str]:
    """The answer, and how many rows had text that could not be read."""
    check = answer.check
    if check.unique:
        return [count_where(query.repeats(check.unique)), "0"]
    if isinstance(check.references, Table):
        known = KeyRows.of(SlotRows(query.rows.database, check.references, plan.slot), check.columns.values())
        return [count_where(query.unknown(list(check.columns), known)), "0"]
    sql, misfit = query.translate(check)
    return [sql if check.measure else count_where(sql), count_where(misfit) if misfit else "0"]


def _is_elsewhere(answer: Answer, conn_id: str | None) -> bool:
    place = answer.check.references
    return place is not None and not (isinstance(place, Table) and place.conn_id == conn_id)


def _look_up(plan: StageChecks, rows: Rows, answer: Answer, scratch: Scratch) -> int:
    keys = KeyRows.of(rows, answer.check.columns)
    known, own = fetch_reference(answer.check, plan, scratch), copy_keys(keys, scratch)
    query = Query(own.rows, plan)
    is_unknown, occurrences = query.unknown(list(answer.check.columns), known, own.columns), query.select(OCCURRENCES)
    return int(scratch.database.fetch(f"SELECT SUM({occurrences}) FROM {query.source} WHERE {is_unknown}")[0][0] or 0)


def _run_sql(plan: StageChecks, rows: Rows, answer: Answer) -> int:
    sql = plan.slot.render(str(answer.check.sql)).strip().rstrip(";")
    if rows.engine.dialect in ("mysql", "tsql"):
        # Inside another query, these refuse two columns of one name, and SQL Server a WITH or an ORDER BY.
        return sum(map(len, rows.database.stream(sql)))
    return int(rows.database.fetch(f"SELECT COUNT(*) FROM ({sql}\n) bad_rows")[0][0])


@contextmanager
def _trying(plan: StageChecks, rows: Rows, answers: Sequence[Answer]) -> Iterator[None]:
    with attempt(plan, answers):
        try:
            yield
        except Exception:
            with suppress(Exception):  # PostgreSQL takes no more statements until then. Others have no transactions.
                rows.database.connection.rollback()
            raise
