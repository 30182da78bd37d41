"""A table of text may hold a delivery as it was written, or as a load has converted it."""

from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from airflow.sdk import DAG

from airflow_provider_healthcheck import (
    Arrival,
    Check,
    Feed,
    Files,
    Reconciliation,
    Schema,
    Structure,
    Table,
    land,
    verify,
)
from airflow_provider_healthcheck.feeds.task.places import Connections

pytestmark = pytest.mark.parametrize("warehouse", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture
def verified(tmp_path, warehouse, dag_test, monkeypatch):
    def run(sent, columns, tables, **controls):
        """The events by control and stage. A table is its rows, after its types if they are not all text.

        A stage of files is the text of one, or an Arrow table.
        """
        (tmp_path / "sent_20260504.csv").write_text("".join("|".join(row) + "\n" for row in [list(columns), *sent]))
        stages = {}
        for stage, given in tables.items():
            if isinstance(given, str | pa.Table):
                path = tmp_path / f"{stage}_20260504.{'csv' if isinstance(given, str) else 'parquet'}"
                path.write_text(given) if isinstance(given, str) else pq.write_table(given, path)
                stages[stage] = Files(path=f"{tmp_path}/{stage}_{{{{ ds_nodash }}}}{path.suffix}")
                continue
            types, *rows = given if isinstance(given[0], dict) else (dict.fromkeys(columns, "text"), *given)
            stages[stage] = Table(name=warehouse.create(types, rows), conn_id="warehouse", whole_table=True)
        feed = Feed(
            name="sent",
            source=f"{tmp_path}/sent_{{{{ ds_nodash }}}}.csv",
            schedule="0 6 * * *",
            arrival=Arrival(settle="0s"),
            structure=Structure(nulls=["N/A"]),
            schema=Schema(columns=columns),
            stages=stages,
            anomalies=None,
            **controls,
        )
        with DAG("raw") as dag:
            land(feed) >> [verify(feed, stage) for stage in stages]
        events = dag_test(dag, logical_date=datetime(2026, 5, 4, 6, tzinfo=UTC)).of_kind("check.finished")
        return {
            (one.details["control"], one.details["stage"]): one for one in events if one.details.get("stage") in stages
        }

    monkeypatch.setattr(Connections, "database", lambda *_: warehouse.database)
    return run


def outcomes(events):
    return {
        part: [finding["code"] for finding in one.details.get("findings", [])] or one.details["outcome"]
        for part, one in events.items()
    }


def test_raw_and_converted_text_give_the_answers_of_the_file(verified):
    columns = {
        "id": "int",
        "cents": {"type": "decimal(9,2)", "scale": 2},
        "euros": {"type": "float", "format": "1.234,56"},
        "day": {"type": "date", "format": "%d/%m/%Y"},
        "at": {"type": "timestamp", "timezone": "Europe/Paris"},
        "note": "string",
    }
    sent = [
        ["001", "0012345", "1.234,56", "03/04/2027", "2027-01-04 09:00:00 UTC", "a"],
        ["002", "500-", "1.000", "N/A", "2027-01-04 10:00:00.50", "N/A"],
        ["003", "10000", "5-", "NULL", "NULL", "NULL"],
        ["004", "N/A", "NULL", "25/04/2027", "2027-01-04", "b"],
    ]
    converted = [
        ["1", "123.45", "1234.56", "2027-04-03", "2027-01-04T09:00:00Z", "a"],
        ["2", "-5", "1000", None, "2027-01-04T09:00:00.5Z", None],
        ["3", "100", "-5", None, None, "NULL"],
        ["4", None, None, "2027-04-25", "2027-01-03T23:00:00Z", "b"],
    ]
    wrong = [["001", "0012346", "1.234,56", "04/03/2027", *sent[0][4:]], *sent[1:]]
    types = dict(
        zip(columns, ["bigint", "decimal(9,2)", "double precision", "date", "timestamptz", "text"], strict=True)
    )
    tables = {"raw": sent, "converted": converted, "wrong": wrong, "typed": [types, *converted]}
    exact = {"sums": ["cents", "euros"], "key": ["id"]}
    rules = [Reconciliation(source="raw" if name == "typed" else "landing", target=name, **exact) for name in tables]
    measures = {"sum(cents)": 218.45, "max(euros)": 1234.56, "count(note)": 3, "count(day)": 2}
    checks = [
        Check(name=f"{stage}_{number}", stage=stage, measure=measure, min=value, max=value)
        for stage in ("raw", "converted")
        for number, (measure, value) in enumerate(measures.items())
    ]
    events = verified(sent, columns, tables, reconciliation=rules, checks=checks)
    assert outcomes(events) == {
        **{(control, stage): "passed" for control in ("reconciliation", "content") for stage in ("raw", "converted")},
        ("reconciliation", "typed"): "passed",
        ("reconciliation", "wrong"): ["SUM_MISMATCH", "ROWS_DIFFER"],
    }
    assert "1 changed (1 in 'cents', 1 in 'day')" in events["reconciliation", "wrong"].details["found"]


def test_text_with_two_readings_is_read_only_as_the_source_shows(verified):
    sent, numbers = [["1", "12300"], ["2", "500"]], {"id": "bigint", "cents": "decimal(9,2)"}
    tables = {
        "raw": sent,
        "whole": [["1", "123"], ["2", "5"]],
        "alone": sent,
        "wrong": [["1", "12300"], ["2", "501"]],
        "scaled": [numbers, [1, 123], [2, 5]],
        "unscaled": [numbers, [1, 12300], [2, 500]],
        "guessed": [numbers, [1, 12300], [2, 500]],
    }
    sources = {"scaled": "raw", "unscaled": "raw", "guessed": "alone"}
    rules = [
        Reconciliation(source=sources.get(name, "landing"), target=name, sums=["cents"], key=["id"])
        for name in tables
        if name != "alone"
    ]
    checks = [Check(name=name, stage=name, expect="cents in (123, 5)") for name in ("raw", "whole", "alone")]
    columns = {"id": "int", "cents": {"type": "decimal(9,2)", "scale": 2}}
    events = verified(sent, columns, tables, reconciliation=rules, checks=checks)
    for part in (("content", "alone"), ("reconciliation", "guessed")):
        assert (event := events.pop(part)).details["outcome"] == "unchecked"
        assert "may be as the sender wrote it" in event.model_dump_json()
    assert outcomes(events) == {
        **{(control, stage): "passed" for control in ("reconciliation", "content") for stage in ("raw", "whole")},
        ("completeness", "alone"): "passed",
        ("reconciliation", "scaled"): "passed",
        ("reconciliation", "unscaled"): ["SUM_MISMATCH", "ROWS_DIFFER"],
        ("reconciliation", "wrong"): ["SUM_MISMATCH", "ROWS_DIFFER"],
    }


def as_file(columns, rows):
    return "".join("|".join(cell or "" for cell in row) + "\n" for row in [list(columns), *rows])


def test_files_are_read_by_the_schema_as_a_table_is(verified):
    columns = {
        "id": "int",
        "cents": {"type": "decimal(9,2)", "scale": 2},
        "euros": {"type": "float", "format": "1.234,56"},
        "day": {"type": "date", "format": "%Y%m%d"},
        "at": {"type": "timestamp", "timezone": "Europe/Paris"},
        "note": "string",
    }
    sent = [
        ["1", "0012345", "1.234", "20270403", "2027-01-04 10:00:00", "N/A"],
        ["2", "500", "2.500", "N/A", "2027-01-04 11:00:00", "b"],
    ]
    converted = [
        ["1", "123.45", "1234.0", "2027-04-03", "2027-01-04T09:00:00Z", None],
        ["2", "5.00", "2500.0", None, "2027-01-04T10:00:00Z", "b"],
    ]
    wrong = [["1", "0012346", *sent[0][2:]], sent[1]]
    files = {
        name: as_file(columns, rows) for name, rows in {"raw": sent, "converted": converted, "wrong": wrong}.items()
    }
    rules = [Reconciliation(target=name, sums=["cents", "euros"], key=["id"]) for name in files]
    files |= {"table": sent, "parquet": pa.table({"id": [1, 2], "cents": [12345, 500], "day": [20270403, None]})}
    rules += [Reconciliation(source="raw", target=name, sums=["cents"], key=["id"]) for name in ("table", "parquet")]
    measures = {"sum(cents)": 128.45, "max(euros)": 2500, "count(note)": 1, "count(day)": 1}
    checks = [
        Check(name=f"{stage}_{number}", stage=stage, measure=measure, min=value, max=value)
        for stage in ("raw", "converted")
        for number, (measure, value) in enumerate(measures.items())
    ]
    events = verified(sent, columns, files, reconciliation=rules, checks=checks)
    assert outcomes(events) == {
        **{(control, stage): "passed" for control in ("reconciliation", "content") for stage in ("raw", "converted")},
        ("reconciliation", "wrong"): ["SUM_MISMATCH", "ROWS_DIFFER"],
        **{("reconciliation", stage): "passed" for stage in ("table", "parquet")},
    }
    assert "1 changed (1 in 'cents')" in events["reconciliation", "wrong"].details["found"]


def test_files_pass_no_rule_by_a_reading_that_nothing_shows(verified):
    columns = {"cents": {"type": "decimal(9,2)", "scale": 2}, "euros": {"type": "float", "format": "1.234,56"}}
    sent = [["12300", "1.234"]]
    rules = {
        "cents": "cents > 200",
        "euros": "euros < 2",
        "padded": "cents > 200",
        "empty": "cents > 200",
        "stored": "cents > 200",
    }
    files = dict.fromkeys(rules, as_file(columns, sent))
    files |= {
        "padded": as_file(columns, [["0012300", "1"]]),
        "empty": as_file(columns, []),
        "stored": pa.table({"cents": [12300]}),
    }
    events = verified(sent, columns, files, checks=[Check(name=name, stage=name, expect=rules[name]) for name in rules])
    assert {name: events["content", name].details["outcome"] for name in rules} == {
        **dict.fromkeys(("cents", "euros", "stored"), "unchecked"),
        "padded": "failed",
        "empty": "not_applicable",
    }
