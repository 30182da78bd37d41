"""One number for a whole set of rows, so that sides which agree never have to leave their engines."""

from decimal import Decimal

from airflow_provider_healthcheck.data.comparing.plan import Plan
from airflow_provider_healthcheck.data.tables.engines import Engine
from airflow_provider_healthcheck.data.tables.rows import Rows
from airflow_provider_healthcheck.data.tables.values import add_up


def checksums_agree(left: Rows, right: Rows, plan: Plan) -> bool:
    """A yes proves the rows equal. A no does not prove them different: engines may spell a float two ways."""
    return bool(left.engine.digest and right.engine.digest) and _checksum(left, plan) == _checksum(right, plan)


def _checksum(rows: Rows, plan: Plan) -> Decimal:
    engine = rows.engine
    # Escaping the separator and marking nulls gives each row a text that no other has.
    fields = [engine.sql("COALESCE('=' || REPLACE({0}, '|', '|.'), '-')", plan.text(rows, c)) for c in plan.columns]
    (total,) = rows.aggregate([add_up(engine, str(engine.digest).format(_join(engine, fields)))])
    return Decimal(str(total or 0))


def _join(engine: Engine, fields: list[str]) -> str:
    """Joined as a balanced tree, since engines limit how deep an expression may nest."""
    if len(fields) == 1:
        return fields[0]
    half = len(fields) // 2
    return engine.sql("({0} || '|,' || {1})", _join(engine, fields[:half]), _join(engine, fields[half:]))
