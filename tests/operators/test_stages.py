import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from airflow.models.asset import AssetEvent
from airflow.sdk import DAG, Variable, task
from airflow.sdk.exceptions import AirflowRescheduleException
from sqlalchemy import select

from airflow_provider_healthcheck import (
    Arrival,
    Completeness,
    ErrorRule,
    ErrorView,
    Feed,
    Files,
    Guardrails,
    Reconciliation,
    Schema,
    Table,
    land,
    protect,
    verify,
)
from airflow_provider_healthcheck.feeds.state import History, PastSlot, history_key
from airflow_provider_healthcheck.feeds.task.stage_wait import DeferredStageWait
from airflow_provider_healthcheck.operators import CompletenessOperator, ReconciliationOperator
from tests.support.in_process import load_example
from tests.support.landing import waive

# 22:00 on the 4th in New York, so a task that took the date in UTC would count the wrong day.
SLOT = datetime(2026, 5, 5, 2, tzinfo=UTC)
CLAIMS = [(1, "10.10"), (2, "20.20"), (3, "0.30")]


def table(name, **options):
    return Table(name=name, conn_id="warehouse", date_column="day", **options)


class Site:
    """A landing folder with one delivery, and a SQLite warehouse."""

    def __init__(self, folder):
        self.folder, self.path = folder, folder / "warehouse.db"
        self.delivery = self.write("claims_20260504.csv", CLAIMS)

    def write(self, name, rows):
        path = self.folder / name
        path.write_text("id,amount\n" + "".join(f"{id},{amount}\n" for id, amount in rows))
        return path

    def load(self, name, rows, day="2026-05-04"):
        with closing(sqlite3.connect(self.path)) as connection, connection:
            connection.execute(f"CREATE TABLE IF NOT EXISTS {name} (id integer, amount decimal(9,2), day text)")
            connection.executemany(f"INSERT INTO {name} VALUES (?, ?, ?)", [(*row, day) for row in rows])

    def feed(self, stages, **controls):
        return Feed(
            name="claims",
            source=f"{self.folder}/claims_{{{{ ds_nodash }}}}.csv",
            schedule="0 22 * * *",
            timezone="America/New_York",
            arrival=Arrival(settle="0s", poll_every="1s"),
            stages=stages,
            **controls,
        )


@pytest.fixture
def site(tmp_path, connection):
    made = Site(tmp_path)
    connection("warehouse", {"conn_type": "sqlite", "host": str(made.path)})
    return made


def results(run):
    """Each logged result after landing, by control and stage."""
    logged = [event.details for event in run.of_kind("check.finished")]
    return {(d["control"], d["stage"]): d for d in logged if "stage" in d and d["outcome"] != "not_applicable"}


def codes(run):
    assert all(result["outcome"] != "unchecked" for result in results(run).values())
    return {part: [f["code"] for f in result.get("findings", [])] for part, result in results(run).items()}


def test_verify_reconciles_each_stage_with_what_land_counted(site, dag_test, db, caplog):
    loads = {
        "whole": CLAIMS,
        "short": CLAIMS[:2],
        "retried": CLAIMS * 2,
        "swapped": [CLAIMS[0], CLAIMS[0], CLAIMS[2]],
        "rounded": [*CLAIMS[:2], (3, "0")],
    }
    for name, rows in loads.items():
        site.load(name, rows)
        site.load(name, CLAIMS, day="2026-05-05")
    feed = site.feed(
        {name: table(name) for name in loads},
        completeness=[Completeness(stage="short", min_rows=3)],
        reconciliation=[Reconciliation(target=name, sums=["amount"], key=["id"]) for name in loads],
    )
    with DAG("stages", default_args={"retries": 2, "retry_delay": timedelta(0)}) as dag:
        land(feed) >> [verify(feed, name, task_id=name) for name in loads]
    run = dag_test(dag, logical_date=SLOT)

    assert codes(run) == {
        ("reconciliation", "whole"): [],
        ("completeness", "short"): ["TOO_FEW_ROWS"],
        ("reconciliation", "short"): ["MISSING_ROWS", "SUM_MISMATCH", "ROWS_DIFFER"],
        ("reconciliation", "retried"): ["SURPLUS_ROWS", "SUM_MISMATCH", "ROWS_DIFFER"],
        ("reconciliation", "swapped"): ["SUM_MISMATCH", "ROWS_DIFFER"],
        ("reconciliation", "rounded"): ["SUM_MISMATCH", "ROWS_DIFFER"],
    }
    assert {name for name in loads if run.states[name] == "success"} == {"whole"}
    assert {event.try_number for event in run.of_kind("check.finished")} == {1}
    updates = {event.asset.name: event.extra for event in db.scalars(select(AssetEvent))}
    assert set(updates) == {"claims.landing", "claims.whole", "claims.landing.by_slot", "claims.whole.by_slot"}
    assert updates["claims.whole"] == {"slot": "2026-05-04T22:00:00-04:00", "rows": 3}
    assert "Only in landing: id='3'" in caplog.text
    assert not any(text in event.model_dump_json() for event in run.events for text in ("id=", "30.6", "20.2"))


@pytest.mark.parametrize(("fate", "expected"), [("replaced", ["FILE_CHANGED"]), ("archived", [])])
def test_a_file_may_be_archived_after_land_but_not_changed(site, dag_test, fate, expected):
    site.load("bronze", CLAIMS)
    stages = {"bronze": table("bronze"), "plain": table("bronze")}
    feed = site.feed(stages, reconciliation=Reconciliation(target="bronze", sums=["amount"]))

    @task
    def meddle():
        site.delivery.unlink()
        if fate == "replaced":
            site.write(site.delivery.name, [*CLAIMS[:2], (4, "999.99")])

    with DAG("stages") as dag:
        land(feed) >> meddle() >> [verify(feed, "bronze"), verify(feed, "plain")]
    run = dag_test(dag, logical_date=SLOT)
    assert codes(run) == {("reconciliation", "bronze"): expected, ("completeness", "plain"): expected}


@pytest.mark.parametrize("landed", [True, False], ids=["after land", "in a DAG of its own"])
def test_quarantined_rows_are_accounted_for_at_each_step(site, dag_test, landed):
    site.write(site.delivery.name, [*CLAIMS, (4, "oops")])
    site.load("bronze", CLAIMS)
    site.load("rejects", CLAIMS[2:])
    site.write("silver_2026-05-04_a.csv", CLAIMS[:2])
    site.write("silver_2026-05-04_b.csv", [])
    exact = {"sums": ["amount"], "key": ["id"]}
    feed = site.feed(
        {"bronze": table("bronze"), "silver": Files(path=f"{site.folder}/silver_{{{{ ds }}}}_*.csv")},
        schema=Schema(columns={"id": "int", "amount": "decimal(9,2)"}),
        error_view=ErrorView(path=f"{site.folder}/split/{{{{ ds }}}}", max_bad="1 row"),
        reconciliation=[
            Reconciliation(target="bronze", **exact),
            Reconciliation(source="bronze", target="silver", quarantine=table("rejects"), max_quarantined=0, **exact),
        ],
    )
    with DAG("stages") as dag:
        first = verify(feed, "bronze")
        first >> verify(feed, "silver")
        if landed:
            land(feed) >> first
    run = dag_test(dag, logical_date=SLOT)
    assert codes(run) == {("reconciliation", "bronze"): [], ("reconciliation", "silver"): ["TOO_MANY_QUARANTINED"]}
    counts = [[result[key] for key in ("source_rows", "rows", "quarantined")] for result in results(run).values()]
    assert counts == [[4, 3, 1], [3, 2, 1]]


def test_a_stage_that_cannot_be_read_is_unchecked_and_retried(site, dag_test, connection):
    connection("web", "http://localhost")
    site.load("bronze", CLAIMS)
    stages = {
        "absent": table("absent"),
        "unconnected": Table(name="bronze", conn_id="nowhere", whole_table=True),
        "not_sql": Table(name="bronze", conn_id="web", whole_table=True),
        "misspelt": table("bronze"),
    }
    feed = site.feed(stages, reconciliation=Reconciliation(target="misspelt", sums=["amuont"]))
    with DAG("stages") as dag:
        for name in stages:
            verify(feed, name, task_id=name, retries=int(name == "absent"), retry_delay=timedelta(0))
    run = dag_test(dag, logical_date=SLOT)
    found = {stage: result for (_, stage), result in results(run).items()}
    assert {stage: result["outcome"] for stage, result in found.items()} == dict.fromkeys(stages, "unchecked")
    assert "cannot run SQL" in found["not_sql"]["diagnosis"]["advice"]
    assert "Did you mean 'amount'?" in found["misspelt"]["diagnosis"]["advice"]
    assert [e.try_number for e in run.of_kind("check.finished") if e.task_id == "absent"] == [1, 2]
    assert {e.connection for e in run.of_kind("check.finished") if e.task_id == "unconnected"} == {"nowhere"}


def test_a_stage_that_cannot_be_read_is_diagnosed_by_the_users_rules(site, dag_test):
    rule = ErrorRule(name="not_built_yet", pattern="absent", cause="config")
    with DAG("stages") as dag:
        verify(site.feed({"absent": table("absent")}), "absent", retry_policy=Guardrails(rules=[rule]))
    assert [result["diagnosis"]["rule"] for result in results(dag_test(dag, logical_date=SLOT)).values()] == [rule.name]


def test_a_stage_of_broken_files_fails_with_their_findings(site, dag_test):
    (site.folder / "out_2026-05-04.csv").write_text("<html><body>Bad gateway</body></html>")
    feed = site.feed({"out": Files(path=f"{site.folder}/out_{{{{ ds }}}}.csv")})
    with DAG("stages") as dag:
        verify(feed, "out")
    assert codes(dag_test(dag, logical_date=SLOT)) == {("completeness", "out"): ["FILE_FORMAT", "TOO_FEW_ROWS"]}


@pytest.fixture
def loading_while_deferred(monkeypatch):
    """Runs one step of a load before each of the trigger's looks."""
    steps, poll = [], DeferredStageWait.poll

    async def load_then_poll(wait):
        if steps:
            steps.pop(0)()
        return await poll(wait)

    monkeypatch.setattr(DeferredStageWait, "poll", load_then_poll)
    return steps


@pytest.mark.parametrize("reconciled", [True, False])
def test_verify_waits_deferred_for_the_whole_of_a_load(site, dag_test, loading_while_deferred, reconciled):
    if not reconciled:
        site.load("bronze_20260504", CLAIMS[:1])
    loading_while_deferred += [lambda row=row: site.load("bronze_20260504", [row]) for row in CLAIMS[not reconciled :]]
    stage = table("bronze_{{ ds_nodash }}", ready_within="1m")
    feed = site.feed({"bronze": stage}, reconciliation=[Reconciliation(target="bronze")] * reconciled)
    with DAG("stages") as dag:
        verify(feed, "bronze", task_id="verify", poll_every="0.05s")
    run = dag_test(dag, logical_date=SLOT)
    assert run.xcom("verify")["rows"] == 3
    assert [event.details["outcome"] for event in run.of_kind("check.finished")] == ["passed"]


def test_without_a_triggerer_verify_reschedules_until_the_stage_holds_still(site, dag_test, monkeypatch):
    rows = list(CLAIMS[1:])

    def load_meanwhile(at):
        if rows:
            site.load("bronze", [rows.pop(0)])
        return AirflowRescheduleException(at)

    monkeypatch.setattr("airflow_provider_healthcheck.waits.task.polling.rescheduled", load_meanwhile)
    monkeypatch.delattr(DeferredStageWait, "poll")
    site.load("bronze", CLAIMS[:1])
    with DAG("stages") as dag:
        feed = site.feed({"bronze": table("bronze", ready_within="5m")})
        verify(feed, "bronze", task_id="verify", poll_every="0.05s", deferrable=False)
    run = dag_test(dag, logical_date=SLOT)
    assert run.xcom("verify")["rows"] == 3
    assert "had 3 rows, and may still be growing" in run.of_kind("load.awaited")[-1].message


def test_only_a_failure_of_the_delivery_is_blamed_on_the_source(site, dag_test):
    site.load("lossy", CLAIMS[:1])
    site.load("small", CLAIMS)
    feed = site.feed(
        {name: table(name) for name in ("lossy", "small")},
        completeness=[Completeness(stage="small", min_rows=4)],
        reconciliation=[Reconciliation(target="lossy")],
    )
    strict = site.feed({}, completeness=[Completeness(min_rows=4)]).model_copy(update={"name": "strict"})
    with DAG("stages") as dag:
        land(feed) >> [verify(feed, name, task_id=name) for name in feed.stages]
        land(strict, task_id="landing")
    protect(dag)
    failures = dag_test(dag, logical_date=SLOT).of_kind("task.failed")
    sides = {event.task_id: event.diagnosis.side for event in failures}
    assert sides == {"landing": "source", "lossy": "destination", "small": None}


def test_the_wait_ends_at_its_limit_and_is_not_spent_on_a_surplus(site, dag_test):
    site.load("short", CLAIMS[:1])
    site.load("doubled", CLAIMS * 2)
    stages = {"short": table("short", ready_within="0.3s"), "doubled": table("doubled")}
    feed = site.feed(stages, reconciliation=[Reconciliation(target=name) for name in stages])
    with DAG("stages") as dag:
        for name in stages:
            verify(feed, name, ready_within="2h", poll_every="0.05s")
    expected = {("reconciliation", "short"): ["MISSING_ROWS"], ("reconciliation", "doubled"): ["SURPLUS_ROWS"]}
    assert codes(dag_test(dag, logical_date=SLOT)) == expected


def test_a_wait_reports_the_count_and_its_deadline(site, dag_test, loading_while_deferred):
    site.load("bronze", CLAIMS[:1])
    loading_while_deferred.append(lambda: site.load("bronze", CLAIMS[1:]))
    feed = site.feed({"bronze": table("bronze")}, reconciliation=Reconciliation(target="bronze"))
    with DAG("stages") as dag:
        verify(feed, "bronze", ready_within="2h", poll_every="0.05s")
    [event] = dag_test(dag, logical_date=SLOT).of_kind("load.awaited")
    assert event.details["found"] == "bronze had 1 of the 3 rows in landing"
    assert event.details["parts"] == [["reconciliation", "bronze", "landing"]]
    assert timedelta(hours=1) < datetime.fromisoformat(event.details["until"]) - event.at <= timedelta(hours=2)


def test_a_short_stage_that_a_person_waived_is_not_waited_for_again(site, dag_test, db):
    site.load("short", CLAIMS[:1])
    feed = site.feed({"short": table("short")}, reconciliation=[Reconciliation(target="short")])
    with DAG("stages") as dag:
        verify(feed, "short", task_id="verify")
    waive(db, dag_test(dag, logical_date=SLOT), "reconciliation")
    with DAG("stages") as dag:
        verify(feed, "short", task_id="verify", ready_within="2h")
    assert dag_test(dag, logical_date=SLOT).state == "success"


def test_the_usual_count_comes_from_published_history_and_damage_to_it_is_unchecked(site, dag_test):
    site.load("bronze", CLAIMS)
    feed = site.feed({"bronze": table("bronze")}, completeness=Completeness(stage="bronze", usual_within="30%"))
    past = History(slots=[PastSlot(slot=SLOT - timedelta(weeks=1), rows={"bronze": 10})])

    @task(trigger_rule="all_done")
    def publish(text):
        Variable.set(history_key("claims"), text)

    with DAG("stages") as dag:
        checks = [CompletenessOperator(task_id=name, feed=feed) for name in ("known", "damaged")]
        publish(past.model_dump_json()) >> checks[0] >> publish("{") >> checks[1]
    run = dag_test(dag, logical_date=SLOT)
    assert {e.task_id: e.details["outcome"] for e in run.of_kind("check.finished")} == {
        "known": "failed",
        "damaged": "unchecked",
    }


def test_the_operators_stand_alone_on_files_and_postgresql(site, dag_test, postgres, connection):
    name = postgres.create_database()
    postgres.execute("CREATE TABLE claims (id int, amount numeric, day date)", database=name)
    postgres.execute("INSERT INTO claims VALUES (1, 10.1, '2026-05-04'), (2, 20.2, '2026-05-04')", database=name)
    connection("warehouse", postgres.url(name, "postgres") + "?cursor=dictcursor")
    source = f"{site.folder}/claims_{{{{ ds_nodash }}}}.csv"
    with DAG("alone") as dag:
        CompletenessOperator(task_id="files", source=source, completeness=Completeness(min_rows=3))
        CompletenessOperator(
            task_id="table", source=table("claims"), completeness=Completeness(min_rows=3), name="orders"
        )
        ReconciliationOperator(task_id="exact", source=source, target=table("claims"))
        rule = Reconciliation(source="vendor", target="warehouse", tolerance="1 row", key="id")
        ReconciliationOperator(task_id="lenient", source=source, target=table("claims"), reconciliation=rule)
    run = dag_test(dag, logical_date=datetime(2026, 5, 4, tzinfo=UTC))
    assert run.states == {"files": "success", "table": "failed", "exact": "failed", "lenient": "success"}
    assert {event.feed for event in run.of_kind("check.finished")} == {
        "alone.files",
        "orders",
        "alone.exact",
        "alone.lenient",
    }
    assert run.xcom("files")["rows"] == 3
    assert run.xcom("lenient")["results"][0]["found"].endswith(
        "1 row short; 1 only in vendor, 0 only in warehouse, 0 changed"
    )


def test_renamed_and_rounded_columns_are_reconciled(site, dag_test):
    site.load("raw", [(1, "10.10"), (2, "20.21"), (3, "0.30")])
    with closing(sqlite3.connect(site.path)) as connection:
        connection.execute("CREATE VIEW bronze AS SELECT id AS claim, amount AS paid, day FROM raw")
        connection.execute("CREATE VIEW empty AS SELECT * FROM bronze WHERE 0")
    keys = {"key": ["id"], "sums": ["amount"], "renamed": {"id": "claim", "amount": "paid"}}
    nothing = {"source": table("empty"), "target": table("empty")}
    with DAG("renamed") as dag:
        for name, places, own in [
            ("near", {}, keys | {"within": {"amount": 0.01}}),
            ("far", {}, keys | {"within": {"amount": 0.009}}),
            ("misspelt", {}, keys | {"renamed": {"id": "claim", "amount": "payed"}}),
            ("no_rows", nothing, {"key": ["claim"], "within": {"payed": 1}, "allow_empty": True}),
        ]:
            given = {"source": str(site.delivery), "target": table("bronze")} | places
            ReconciliationOperator(task_id=name, reconciliation=Reconciliation(**own), **given)
    run = dag_test(dag, logical_date=datetime(2026, 5, 4, tzinfo=UTC))
    logged = {event.task_id: event.details for event in run.of_kind("check.finished")}
    outcomes = {name: result["outcome"] for name, result in logged.items()}
    assert outcomes == {"near": "passed", "far": "failed", "misspelt": "unchecked", "no_rows": "unchecked"}
    assert [finding["code"] for finding in logged["far"]["findings"]] == ["SUM_MISMATCH", "ROWS_DIFFER"]
    assert logged["far"]["found"].endswith("1 changed (1 in 'amount')")
    assert all("Did you mean 'paid'" in logged[name]["diagnosis"]["advice"] for name in ("misspelt", "no_rows"))


def test_a_table_can_be_the_source(site, dag_test):
    site.load("raw", CLAIMS)
    site.load("bronze", CLAIMS)
    feed = Feed.model_validate(
        dict(site.feed({"bronze": table("bronze")}))
        | {
            "source": table("raw"),
            "schema": Schema(columns={"id": {"type": "int", "unique": True}, "amount": "decimal(9,2)"}),
            "reconciliation": Reconciliation(target="bronze", sums=["amount"], key=["id"]),
        }
    )
    with DAG("stages") as dag:
        land(feed) >> verify(feed, "bronze")
    run = dag_test(dag, logical_date=SLOT)
    outcomes = {e.control: e.details["outcome"] for e in run.of_kind("check.finished") if e.control != "content"}
    assert outcomes == {"structure": "passed", "schema": "acceptable_drift", "reconciliation": "passed"}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda feed: verify(feed, "bronz"), "no stage 'bronz'. Did you mean 'bronze'"),
        (lambda feed: verify(feed, "landing"), "checks 'landing'"),
        (lambda feed: verify(feed, "bronze", ready_within="soon"), "ready_within: 'soon' is not a duration"),
        (lambda feed: verify(feed, "bronze", poll_every="0s"), "poll_every"),
        (lambda feed: CompletenessOperator(task_id="t", feed=feed, stage="gold"), "no stage 'gold'"),
        (lambda feed: CompletenessOperator(task_id="t", feed=feed, completeness=Completeness()), "both feed= and"),
        (lambda feed: ReconciliationOperator(task_id="t", feed=feed), "nothing to reconcile"),
        (lambda feed: ReconciliationOperator(task_id="t", source="/in/a.csv"), "nothing to compare with"),
    ],
)
def test_a_wrong_call_is_refused_when_the_dag_is_parsed(site, make, message):
    with DAG("stages"), pytest.raises(ValueError, match=message):
        make(site.feed({"bronze": table("bronze")}))


def test_a_stage_is_counted_once_however_many_rules_ask(site, dag_test, caplog):
    site.load("bronze", CLAIMS)
    feed = site.feed(
        {"bronze": table("bronze", ready_within="1h")},
        completeness=[Completeness(stage="bronze", min_rows=2), Completeness(stage="bronze", max_rows=3)],
        reconciliation=[Reconciliation(target="bronze"), Reconciliation(target="bronze", tolerance="1%")],
    )
    with DAG("stages") as dag:
        verify(feed, "bronze")
    with caplog.at_level("DEBUG", "airflow_provider_healthcheck.tables.database"):
        assert dag_test(dag, logical_date=SLOT).state == "success"
    (query,) = (record.args for record in caplog.records if record.name.endswith("tables.database"))
    assert "2026" not in query[0]
    assert "2026-05-04" in query[1]


def test_the_example_accounts_for_every_row(tmp_path, dag_test, connection, monkeypatch):
    monkeypatch.setenv("ORDERS_INBOX", str(tmp_path))
    connection("orders_warehouse", {"conn_type": "sqlite", "host": str(tmp_path / "warehouse.db")})
    (tmp_path / "orders_20260504.csv").write_text("order_id,amount\n1,0.10\n2,0.20\n3,-5.00\n")
    (tmp_path / "orders_20260504.done").touch()
    example = load_example("stages")
    run = dag_test(example["staged_orders"], logical_date=datetime(2026, 5, 4, 6, tzinfo=UTC))
    assert run.state == "success"
    assert results(run)["reconciliation", "silver"]["found"] == "2 rows in silver and 1 quarantined: no gap"
    assert dag_test(example["audit_orders"], logical_date=datetime(2026, 5, 4, 9, tzinfo=UTC)).state == "success"
