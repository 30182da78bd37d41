from datetime import date, timedelta
from decimal import Decimal

import pytest

from airflow_provider_healthcheck import Anomalies, Feed, Table
from airflow_provider_healthcheck.content.learned.history import Learned
from airflow_provider_healthcheck.content.learned.learning import Learning
from airflow_provider_healthcheck.content.learned.occasions import occasion_of
from airflow_provider_healthcheck.content.learned.tables import measure_table
from tests.support.warehouses import slot_of

COLUMNS = {
    "id": "int",
    "month": "int",
    "amount": "numeric(12,2)",
    "code": "varchar(200)",
    "paid": "date",
    "batch": "int",
}


def profile(warehouse, rows, **keys):
    table, slot = warehouse.rows(COLUMNS, rows), slot_of()
    source = Table(name="t", conn_id="w", date_column="paid")
    feed = Feed(name="claims", source=source, schedule="0 6 * * *", timezone=slot.timezone, **keys)
    assert table.columns
    warehouse.database.statements.clear()
    return (
        Learning.of(feed, slot, Learned, lambda error: pytest.fail(repr(error)))
        .judge_table(len(rows), table)
        .lesson.profile
    )


def claims(day=date(2027, 1, 3)):
    amounts, codes = [Decimal("10.50"), Decimal("-1000"), Decimal(0), None], ["AB", "ab", "n/a", ""]
    return [(min(n, 35), 1, amounts[n % 4], codes[n % 4], day, 7) for n in range(40)]


def test_a_table_is_not_scanned_unless_anomalies_is_declared(warehouse):
    found = profile(warehouse, claims())
    assert (found.rows, found.columns, warehouse.database.statements) == (40, {}, [])


def test_each_engine_gives_the_same_profile_in_one_query(warehouse):
    found = profile(warehouse, claims(), anomalies=Anomalies(ignore="batch"))
    assert (len(warehouse.database.statements), found.left_out) == (1, ("batch",))
    assert found.columns["amount"].metrics == {
        "nulls": 0.25,
        "distinct": 0.1,
        "zeros": 0.3333,
        "negative": 0.5,
        "fractions": 0.5,
        "size": 2.01,
        "size_spread": 0.99,
    }
    assert found.columns["code"].metrics == {
        "nulls": 0.25,
        "distinct": 0.1,
        "length": 0.36,
        "upper": 0.3333,
        "lower": 0.6667,
        "placeholders": 0.3333,
    }
    assert found.columns["paid"].metrics["age"] == 0.88
    assert "is_month" in found.columns["month"].metrics
    if warehouse.database.engine.digest:
        assert found.metrics["repeats"] == 0.025
        redated = profile(warehouse, claims(date(2027, 1, 3) - timedelta(1))[::-1], anomalies=Anomalies(ignore="batch"))
        assert (redated.digest, redated.columns["paid"].metrics["age"]) == (found.digest, 1.44) != ("", 1.44)


def test_rows_that_differ_only_in_a_late_column_are_no_repeats(warehouse):
    table = warehouse.rows({f"c{place}": "int" for place in range(12)}, [[0] * 11 + [n] for n in range(20)])
    found = measure_table(table, occasion_of(slot_of().at, slot_of()), ())
    assert (len(found.columns), found.metrics.get("repeats", 0)) == (12, 0)
