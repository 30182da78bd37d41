import subprocess
import sys
from datetime import UTC, time, timedelta

import pendulum
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from airflow_provider_healthcheck import Arrival, Feed, Reconciliation, Structure
from airflow_provider_healthcheck.models import list_problems
from airflow_provider_healthcheck.units import format_duration, parse_duration
from tests.support.feeds import SLOT, claims

TABLE = {"name": "bronze.claims", "conn_id": "warehouse", "date_column": "day"}
BRONZE = {"bronze": TABLE}


@pytest.mark.parametrize(
    ("changes", "key", "advice"),
    [
        ({"timezone": "America/New_Yrok"}, "timezone", "America/New_York"),
        ({"timezone": "new york"}, "timezone", "America/New_York"),
        ({"timezone": "../etc/passwd"}, "timezone", "not a time zone"),
        ({"schedule": "61 6 * * *"}, "schedule", "61"),
        ({"schedule": "0 0 30 2 *"}, "schedule", "never"),
        ({"holidays": "Narnia"}, "holidays", "'US'"),
        ({"holidays": ["Narnia", "2027-01-18"]}, "holidays", "'Narnia' is not a holiday calendar"),
        ({"on_holiday": "next"}, "on_holiday", "has no holidays"),
        ({"schedule": "every other Friday", "start": None}, "schedule", "Give the feed a start"),
        ({"schedule": ["2027-01-18"], "holidays": "US", "on_holiday": "skip"}, "schedule", "is a holiday"),
        ({"schedule": ["Mondays", "Fridays"]}, "schedule", "'Mondays' is not a date or a time"),
        ({"source": "/in/claims_YYYYMMDD.csv"}, "source", "ds_nodash"),
        ({"source": "s3://in/claims_{ds}.csv"}, "source", "plain text"),
        ({"source": "s3://landing"}, "source", "names a folder"),
        ({"holidays": [0]}, "holidays", "0 is not a date"),
        ({"start": 86400 * 400}, "start", "2027-01-04"),
        ({"source": "s3://landing/{{ ds }}/"}, "source", "*.csv"),
        ({"source": "s3://landing/[9-0].csv"}, "source", "low to high"),
        ({"stages": {"out": {"path": "/out/{{ ds }}/"}}}, "stages.out.path", "*.csv"),
        ({"source": TABLE, "structure": {"refuse_repeat": True}}, "structure.refuse_repeat", "is a table"),
        ({"source": TABLE, "arrival": {"marker": "_SUCCESS"}}, "arrival.marker", "is a table"),
        ({"source": "s3:/landing/x"}, "source", "s3://"),
        ({"source": "x_{{ slot.to_date_string }}.csv"}, "source", "to_date_string(...)"),
        ({"schema": {"columns": {"id": str}}}, "schema.columns.id", "Did you mean 'string'?"),
        ({"schema": {"columns": {"id": {"allowed": ["a", None]}}}}, "schema.columns.id.allowed.1", "empty cell"),
        ({"stages": BRONZE, "reconciliation": [{"tolerance": 0}]}, "reconciliation.0.target", "Name the stage"),
        ({"start": "last week"}, "start", "2027-01-04"),
        ({"start": "9999-12-31"}, "start", "too far off"),
        ({"start": "0001-01-01T00:00+05:00"}, "start", "too far off"),
        ({"name": "claims daily"}, "name", "letters, digits"),
        ({"conn_id": "postgres://me:secret@host"}, "conn_id", "aws_default"),
        ({"source": "sfpt://landing/x"}, "source", "Did you mean 'sftp'"),
        ({"source": "sftp://me:secret@host/x"}, "source", "connection"),
        ({"source": "x_{{ execution_date }}.csv"}, "source", "ds_nodash"),
        ({"source": "x_{{ ds .csv"}, "source", "not usable"),
        ({"shedule": "@daily"}, "shedule", "Did you mean 'schedule'?"),
        ({"arrival": {"grase": "5m"}}, "arrival.grase", "Did you mean 'grace'?"),
        ({"arrival": {"grace": 30}}, "arrival.grace", "'30m'"),
        ({"arrival": {"grace": "30 mints"}}, "arrival.grace", "'30m'"),
        ({"arrival": {"grace": timedelta(minutes=-1)}}, "arrival.grace", "from zero"),
        ({"arrival": {"by": 615}}, "arrival.by", "'10:15'"),
        ({"arrival": {"by": "25:00"}}, "arrival.by", "'10:15'"),
        ({"arrival": {"by": "10:15", "within": "1h"}}, "arrival.within", "not both"),
        ({"arrival": {"grace": "3h", "missing_after": "2h"}}, "arrival.missing_after", "at least"),
        ({"schedule": "@hourly", "arrival": {"not_before": "06:00"}}, "arrival.not_before", "'10m'"),
        ({"structure": {"max_bytes": "2 gigs"}}, "structure.max_bytes", "'2GiB'"),
        ({"schema": {"columns": {"id": "integr"}}}, "schema.columns.id.type", "Did you mean 'int'?"),
        ({"schema": {"on_drift": "rescue"}}, "schema.on_drift", "error_view"),
        ({"stages": BRONZE, "completeness": [{"stage": "bronz"}]}, "completeness.0.stage", "'bronze'"),
        ({"stages": {"landing": TABLE}}, "stages.landing", "another"),
        ({"stages": {"bronze": {"name": "t", "conn_id": "w"}}}, "stages.bronze.date_column", "exactly one"),
        ({"stages": {"b": {"name": "t", "conn_id": "w", "where": "1=1"}}}, "stages.b.where", "adjacent slots"),
        (
            {"stages": BRONZE, "reconciliation": [{"target": "bronze", "tolerance": 0.5}]},
            "reconciliation.0.tolerance",
            "'0.5%'",
        ),
        ({"source": "/in/**/*.csv", "error_view": {"path": "/in/errors"}}, "error_view.path", "another folder"),
        ({"source": "/in/*/*.csv", "error_view": {"path": "/in/errors/"}}, "error_view.path", "another folder"),
    ],
)
def test_a_wrong_declaration_names_the_key_and_the_fix(changes, key, advice):
    with pytest.raises(ValidationError) as raised:
        claims(**changes)
    [(path, problem)] = list_problems(raised.value)
    assert ".".join(map(str, path)) == key
    assert advice in problem
    assert "secret" not in str(raised.value)


def test_a_daily_filter_is_refused_for_an_hourly_feed():
    stages = {"bronze": {"name": "t", "conn_id": "w", "where": "day = '{{ ds }}'"}}
    assert claims(stages=stages).stages["bronze"].where
    with pytest.raises(ValidationError, match="adjacent slots"):
        claims(stages=stages, schedule="@hourly")


def test_an_error_view_may_sit_below_a_pattern_that_does_not_descend():
    assert claims(source="/in/*.csv", error_view={"path": "/in/errors"}).error_view.path == "/in/errors"


@pytest.mark.parametrize(
    "template",
    [
        "{{ slot.__class__ }}",
        "{{ 9 ** 9 ** 9 }}",
        "{{ 'a' * 999999999 }}",
        "{{ ds.ljust(999999999) }}",
        "{{ '{:>999999999}'.format(1) }}",
        "{% for i in range(9) %}{% endfor %}",
        "{% include 'x' %}",
    ],
)
def test_a_template_cannot_leave_its_sandbox_or_run_long(template):
    with pytest.raises(ValueError, match="not usable"):
        claims().slot_at(SLOT).render(template)


@pytest.mark.parametrize(("text", "clock"), [("6:30", time(6, 30)), ("12 am", time(0)), ("12:05 P.M.", time(12, 5))])
def test_clock_times_as_people_write_them(text, clock):
    assert Arrival(by=text).by == clock


@pytest.mark.parametrize(("zone", "name"), [(pendulum.timezone("Asia/Tokyo"), "Asia/Tokyo"), (UTC, "UTC")])
def test_a_zone_may_be_given_as_an_object(zone, name):
    assert claims(timezone=zone) == claims(timezone=name)


def test_a_reconciliation_outside_a_feed_needs_no_stage_names():
    assert Reconciliation(tolerance="1%") == Reconciliation(source="landing", target="target", tolerance="1%")


def test_sizes_and_limits_keep_their_units():
    assert Structure(max_bytes="2GB", min_bytes="1.5 KiB").model_dump(include={"max_bytes", "min_bytes"}) == {
        "max_bytes": 2_000_000_000,
        "min_bytes": 1536,
    }
    assert Reconciliation(target="b", tolerance="0.5%").tolerance.rows_of(1000) == 5
    assert Reconciliation(target="b", tolerance="10 rows").tolerance.rows_of(1000) == 10


@given(st.integers(0, 10**8))
def test_a_duration_reads_back(seconds):
    assert parse_duration(format_duration(timedelta(seconds=seconds))) == timedelta(seconds=seconds)


def test_a_feed_survives_the_trip_to_the_server_whole():
    feed = claims(
        holidays=["2027-01-18"],
        start="2027-01-04",
        arrival=None,
        schema={"columns": {"z": "int", "a": {"type": "date", "required": True}}},
        stages=BRONZE | {"out": {"path": "/out/{{ ds }}/*.parquet"}},
        reconciliation=[{"target": "bronze", "tolerance": "0.5%", "max_quarantined": 0}],
        alerts={"schema": "email"},
    )
    arrived = Feed.model_validate_json(feed.to_json())
    assert arrived == feed
    assert list(arrived.schema.columns) == ["z", "a"]


def test_importing_warns_of_nothing_and_loads_no_engine():
    script = (
        "import sys; from airflow_provider_healthcheck import Feed, Alerts;"
        "Feed(name='a', source='a.csv', schedule='@daily', alerts=Alerts(schema='x'));"
        "assert not {'airflow', 'pyarrow', 'duckdb', 'boto3'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-W", "error", "-c", script], check=True)
