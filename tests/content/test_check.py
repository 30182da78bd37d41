import re
from pathlib import Path

import pytest
from pydantic import ValidationError

from airflow_provider_healthcheck import Check, Feed
from airflow_provider_healthcheck.content.declared.syntax import FUNCTION_NAMES
from airflow_provider_healthcheck.models import list_problems
from airflow_provider_healthcheck.wizard.allowlist import Allowlist

COLUMNS = {"amount": "decimal(9,2)", "zip": "string", "served": "date", "note": None}
TABLE = {"name": "members", "conn_id": "warehouse", "whole_table": True}


def feed(*checks, **keys):
    usual = {"name": "claims", "source": "/in/{{ ds }}.csv", "schedule": "@daily", "schema": {"columns": COLUMNS}}
    return Feed(**usual | keys, checks=[{"name": "rule"} | check for check in checks])


def problem(*checks, **keys):
    with pytest.raises(ValidationError) as raised:
        feed(*checks, **keys)
    path, text = list_problems(raised.value)[0]
    return f"{'.'.join(map(str, path))}: {text}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("amuont > 0", "The schema has no column 'amuont'. Did you mean 'amount'?"),
        ("amount >", "cannot be read as SQL at its end"),
        ("zip = 'open", "cannot be read as SQL"),
        ("amount", "It is a decimal number, and must be a condition"),
        ("'amount' is not null", "It names no column"),
        ("amount in (select 1)", "no table, file or setting"),
        ("amount > (from 'other.csv')", "no table, file or setting"),
        ("amount in members", "cannot be used in a check"),
        ("amount > 0); drop table t; select (1", "Give one expression"),
        ("amount > 0) or (true", "Give one expression"),
        ("zip = getenv('HOME')", "`getenv('HOME')` cannot be used"),
        ("zip = current_setting('threads')", "cannot be used"),
        ("zip = read_text('other.csv')", "cannot be used"),
        ("other.amount > 0", "Name a column alone"),
        ("amount > $1", "cannot be used"),
        ("served <= current_date", "Use slot_date"),
        ("zip <> '{{ ds }}'", "not filled in. Use slot_date"),
        ("date_trunc('hour', served) = served", "only the start of a day"),
        ("lenght(zip) = 5", "Did you mean 'length'?"),
        ("trim(zip, '0') <> ''", "cannot be used"),
        ("regexp_matches(zip, 'a', 'i')", "cannot be used"),
        ("regexp_matches(zip, '(?=a)')", "RE2"),
        ("zip like note", "needs text in single quotes"),
        ("zip > 5", "mixes a whole number with text"),
        ("served > 20270104", "mixes a date with a whole number"),
        ("served > '04/01/2027'", "Write dates as '2027-01-31'"),
        ("amount % 2 = 0", "has a decimal number where it needs a whole number"),
        ("zip <> null", "Write is null or is not null"),
        ("zip not in ('a', null)", "Write is null or is not null"),
        ("served + interval 2 fortnight > slot_date", "of one unit"),
        ("sum(amount) > 0", "belongs in a measure"),
        ("amount::json is null", "a type that checks do not have"),
        ("(" * 500 + "amount > 0" + ")" * 500, "cannot be read|nested too deeply"),
        ("least(" * 30 + "amount" + ", 1)" * 30 + " > 0", "nested too deeply"),
        ("amount > 0 and " * 300 + "true", "longer than 4,000"),
    ],
)
def test_a_bad_condition_is_refused_when_it_is_declared(text, expected):
    found = problem({"expect": text})
    assert found.startswith("checks.0.expect: ")
    assert any(part in found for part in expected.split("|")), found


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, "expect: Give exactly one of"),
        ({"expect": "amount > 0", "unique": "zip"}, "unique: Give exactly one of"),
        ({"references": TABLE}, "columns: It goes with references"),
        ({"references": TABLE, "columns": "zap"}, "columns: The schema has no column 'zap'"),
        ({"unique": ["zip", "ZIP"]}, "unique: Name each column once"),
        ({"measure": "avg(amount)"}, "min: A measure needs"),
        ({"measure": "avg(amount)", "min": 2, "max": 1}, "max: It is below min"),
        ({"measure": "avg(amount)", "min": 1, "max_bad": 1}, "max_bad: A measure has no bad rows"),
        ({"measure": "amount", "min": 1}, "measure: A measure needs count"),
        ({"measure": "amount - avg(amount)", "min": 1}, "measure: `amount` must be inside"),
        ({"measure": "max(served)", "min": 1}, "measure: It is a date, and must be a number"),
        ({"expect": "amount > 0", "min": 1}, "min: Only a measure has bounds"),
        ({"sql": "select 1"}, "sql: It needs a table"),
        ({"unique": "zip", "stage": "gold"}, "stage: The feed has no stage 'gold'"),
        ({"unique": "zip", "name": "anomalies"}, "name: That is the name of the learned checks"),
    ],
)
def test_keys_that_do_not_go_together_are_refused(keys, expected):
    assert problem(keys).startswith(f"checks.0.{expected}")


def test_names_differ_and_a_query_may_use_only_the_slots_values():
    assert problem({"unique": "zip"}, {"unique": "note"}).startswith("checks.1.name: Another check")
    assert problem({"sql": "select {{ day }}"}, source=TABLE).startswith("checks.0.sql: ")


def test_a_column_of_unknown_type_and_another_stages_columns_are_left_until_it_runs():
    checks = [{"expect": "note - served > 3 or coalesce(note, '2027-01-01') > served"}]
    checks += [{"name": "later", "stage": "silver", "expect": "total > 0"}]
    declared = feed(*checks, stages={"silver": TABLE})
    assert Feed.model_validate_json(declared.to_json()) == declared
    assert "checks" not in feed().to_json()


def test_a_limit_of_none_and_a_limit_of_zero_stay_apart():
    assert Check.model_validate_json(Check(name="a", unique="id", max_bad=0).to_json()).max_bad.amount == 0


def test_a_published_feed_takes_no_sql_and_its_references_keep_to_the_lists():
    allowed = Allowlist(roots=("/in",), connections=("warehouse",))

    def refused(check, **keys):
        return [".".join(map(str, key)) for key, _ in allowed.problems(feed(check, **keys))]

    silver = {"silver": {"name": "silver", "conn_id": "warehouse", "date_column": "day"}}
    assert refused({"stage": "silver", "sql": "select 1"}, stages=silver) == ["checks.0.sql"]
    for place, expected in [
        (TABLE, []),
        ({"path": "/in/members.csv"}, []),
        (TABLE | {"conn_id": "payroll"}, ["checks.0.references.conn_id"]),
        (TABLE | {"whole_table": False, "where": "day = '{{ ds }}'"}, ["checks.0.references.date_column"]),
        ({"path": "/other/members.csv"}, ["checks.0.references.path"]),
    ]:
        assert refused({"columns": "zip", "references": place}) == expected


def test_the_manual_lists_every_function():
    manual = (Path(__file__).parents[2] / "docs" / "content.md").read_text()
    assert set(FUNCTION_NAMES) - set(re.findall(r"`(\w+)`", manual)) == set()
