"""The board benchmark's database.

Each feed has a DAG of its own, 100 columns, all six controls and a breaker. Today's slots go through the real log,
monitor and alerting: 5% fail and 5% are missing. A passed slot and a failed one (2% of slots) are then copied in SQL,
with their events, to every feed on as many earlier days as it takes. Scores, which outlive events, go back two years.
Each feed has a learned history of 70 days, and the log has the profiles of the last week.
"""

import json
import os
import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from math import ceil
from pathlib import Path

from airflow.dag_processing.bundles.manager import DagBundlesManager
from airflow.dag_processing.dagbag import DagBag, sync_bag_to_db
from sqlalchemy import Connection, Engine, Table, text

from airflow_provider_healthcheck import Feed, classify, feed_dag, land, verify
from airflow_provider_healthcheck._airflow.server import transaction
from airflow_provider_healthcheck.content.learned.history import Learned
from airflow_provider_healthcheck.content.learned.measuring import measure
from airflow_provider_healthcheck.content.learned.profile import Lesson, Occasion
from airflow_provider_healthcheck.content.results import LEARNED, Judged, content_result
from airflow_provider_healthcheck.events.model import Event
from airflow_provider_healthcheck.events.results import ArrivalReport, CheckResult, FoundColumn, Outcome
from airflow_provider_healthcheck.feeds.controls.completeness import judge_completeness
from airflow_provider_healthcheck.feeds.controls.reconciliation import ReconciliationMeasures, judge_reconciliation
from airflow_provider_healthcheck.feeds.state import learned_key
from airflow_provider_healthcheck.formats.drift import compare_columns
from airflow_provider_healthcheck.server.db.tables import event_table, published_table, slot_table
from airflow_provider_healthcheck.server.loop import STEPS, run_step
from airflow_provider_healthcheck.server.projections import store_events
from airflow_provider_healthcheck.tables.measures import Measures

COLUMNS = {f"column_{number}": "int" for number in range(100)}
DAYS_LEARNED, DAYS_PROFILED = 70, 7
ERRORS = ["Read timed out", "429 Too Many Requests", 'password authentication failed for user "loader"']
PASSED, FAILED = 0, 1
# Of each hundred: 2 missing, 8 late, 1 not judged, and 3 not right first time, of which 1 was corrected.
_EARLIER_SCORES = """
INSERT INTO healthcheck_score (feed, slot, day, due_at, source_system, domain, arrival, quality, put_right, corrections,
    recovery_seconds, codes, outlived)
SELECT name, at, at, at, source_system, domain,
    CASE WHEN lot < 2 THEN 'missing' WHEN lot < 10 THEN 'late' WHEN lot = 10 THEN 'not_judged' ELSE 'on_time' END,
    CASE WHEN lot > 96 THEN 'wrong' WHEN lot >= 2 THEN 'right' END, CASE WHEN lot < 10 OR lot > 97 THEN lot >= 2 END,
    CAST(lot = 97 AS int), CASE WHEN lot BETWEEN 2 AND 9 OR lot > 97 THEN 60 * back END, '', false
FROM generate_series(729, 1, -1) back CROSS JOIN healthcheck_feed CROSS JOIN LATERAL
    (SELECT latest_slot - back * interval '24 hours' AS at, abs(hashtext(name || back) % 100) AS lot) drawn
ORDER BY back DESC
"""


def load(engine: Engine, feeds: int, events: int) -> tuple[list[str], datetime]:
    """The feeds' names, and their latest slot."""
    slot = (datetime.now(UTC) - timedelta(hours=6)).replace(second=0, microsecond=0)
    declared = [_feed(number, slot) for number in range(feeds)]
    names = [feed.name for feed in declared]
    _register(declared)
    _run_loop("declarations")
    with transaction() as session:
        store_events(session, [e for number, feed in enumerate(declared) for e in _reports(number, feed, slot)])
    _run_loop(*STEPS)
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        _copy_to_earlier_days(connection, names, events)
        _add_profiles(connection, slot)
        counts = [connection.scalar(text(f"SELECT count(*) FROM {table.name}")) for table in (slot_table, event_table)]
    _run_loop(*STEPS)
    print(f"{feeds:,} feeds, {counts[0]:,} slots, {counts[1]:,} events")
    return names, slot


def _feed(number: int, slot: datetime) -> Feed:
    return Feed(
        name=f"{'open_' if number % 100 == 50 else ''}feed_{number:04}",
        domain=f"Domain {number % 20}",
        source_system=f"System {number % 50}",
        source=f"/landing/{number}/{{{{ ds_nodash }}}}.csv",
        schedule=f"{slot.minute} {slot.hour} * * *",
        start=slot,
        schema={"columns": COLUMNS},
        stages={"bronze": {"name": f"bronze_{number}", "conn_id": "warehouse", "date_column": "day"}},
        completeness={"stage": "landing", "min_rows": 10},
        reconciliation={"source": "landing", "target": "bronze"},
        alerts={"default": "undefined_channel"},
    )


def _register(feeds: list[Feed]) -> None:
    DagBundlesManager().sync_bundles_to_db()
    bag = DagBag(dag_folder=Path(os.environ["AIRFLOW_HOME"], "dags"), collect_dags=False)
    for feed in feeds:
        with feed_dag(feed, is_paused_upon_creation=False) as dag:
            land(feed) >> verify(feed, "bronze")
        dag.relative_fileloc = "feeds.py"
        dag.validate()
        bag.bag_dag(dag)
    sync_bag_to_db(bag, "dags-folder", None)


def _run_loop(*steps: str) -> None:
    if not all(run_step(step, datetime.now(UTC)) for step in steps):
        raise RuntimeError("A step of the loop failed.")


def _reports(number: int, feed: Feed, slot: datetime) -> Iterator[Event]:
    at, lost = slot + timedelta(minutes=20), 7 if number % 20 == FAILED else 0
    subject = {"feed": feed.name, "slot": slot, "dag_id": feed.name, "run_id": "run", "task_id": "land"}

    def reported(kind: str, control: str, report: ArrivalReport | CheckResult, at: datetime = at) -> Event:
        details = report.model_dump(mode="json", exclude_defaults=True)
        return Event(at=at, kind=kind, control=control, message="It was looked at.", details=details, **subject)

    yield reported("arrival.looked", "arrival", ArrivalReport(state="waiting", cause="Nothing matches."), slot)
    if number % 20 == 2:
        return
    yield reported("arrival.looked", "arrival", ArrivalReport(state="arrived", arrived_at=at, files=1))
    for result in (
        CheckResult(control="structure", outcome="passed", rows=5000, quarantined=0),
        compare_columns(None, [FoundColumn(name=name, type=type) for name, type in COLUMNS.items()], feed.schema),
        content_result("landing", [Judged(LEARNED, Outcome.PASSED, "The row count and 100 columns are as usual.")]),
        judge_completeness(feed.completeness, "landing", 5000, None),
        judge_reconciliation(feed.reconciliation[0], ReconciliationMeasures(Measures(5000), Measures(5000 - lost))),
    ):
        yield reported("check.finished", result.control, result)
    for error in ERRORS if lost else ():
        yield Event(at=at, kind="task.failed", error=error, diagnosis=classify(error), **subject)


def _lesson(slot: datetime) -> Lesson:
    chance = random.Random(slot.toordinal())
    cells = {name: [str(chance.randrange(10 ** (1 + n % 6))) for _ in range(300)] for n, name in enumerate(COLUMNS)}
    occasion = Occasion(at=slot, local=slot.replace(tzinfo=None), cadence="daily")
    return Lesson(occasion=occasion, profile=measure(5000, cells, occasion, {}))


def _add_profiles(connection: Connection, slot: datetime) -> None:
    lessons = [_lesson(slot - timedelta(days=back)) for back in reversed(range(DAYS_LEARNED))]
    logged = text(
        "INSERT INTO healthcheck_event (id, version, at, kind, feed, slot, control, dag_id, message, details) SELECT "
        "concat(name, CAST(:at AS text)), 1, :at, 'content.profiled', name, :slot, 'content', dag_id, '', :details "
        "FROM healthcheck_feed"
    )
    for lesson in lessons[-DAYS_PROFILED:]:
        at, details = lesson.occasion.at, lesson.model_dump_json(exclude_defaults=True)
        connection.execute(logged, {"at": at + timedelta(minutes=20), "slot": at, "details": details})
    history = {"prefix": learned_key(""), "text": Learned(lessons=lessons).model_dump_json()}
    published = f"INSERT INTO {published_table.name} (key, value) SELECT :prefix || name, :text FROM healthcheck_feed"
    connection.execute(text(published), history)
    connection.execute(text("ANALYZE"))


def _copy_to_earlier_days(connection: Connection, names: list[str], events: int) -> None:
    def run(sql: str) -> object:
        result = connection.execute(text(sql), {"names": json.dumps(names)})
        return result.scalar() if result.returns_rows else None

    def copy(table: Table, changes: dict[str, str]) -> None:
        kept = [column.name for column in table.c if column.name != "position"]
        run(
            f"INSERT INTO {table.name} ({', '.join(kept)}) SELECT {', '.join(changes.get(c, f'o.{c}') for c in kept)} "
            f"FROM generate_series({days}, 1, -1) back CROSS JOIN json_array_elements_text(CAST(:names AS json)) name "
            f"CROSS JOIN LATERAL (SELECT * FROM original_{table.name} WHERE feed = CASE WHEN "
            f"hashtext(name || back) % 50 = 0 THEN '{names[FAILED]}' ELSE '{names[PASSED]}' END OFFSET 0) o"
        )

    for table in (slot_table, event_table):
        originals = f"slot IS NOT NULL AND feed IN ('{names[PASSED]}', '{names[FAILED]}')"
        run(f"CREATE TEMP TABLE original_{table.name} AS SELECT * FROM {table.name} WHERE {originals}")
        # This halves the loading, and changes nothing about reading.
        run(f"ALTER TABLE {table.name} SET UNLOGGED")
    per_slot = run(f"SELECT count(*) FROM original_{event_table.name} WHERE feed = '{names[PASSED]}'")
    days = ceil(events / len(names) / per_slot)
    earlier = {column: f"o.{column} - back * interval '24 hours'" for column in ("at", "slot", "due_at", "arrived_at")}
    moved = earlier | {"feed": "name", "dag_id": "name"}
    detail = "replace(o.detail, CAST(o.day AS text), CAST(o.day - back AS text))"
    copy(slot_table, moved | {"day": "o.day - back", "detail": detail, "review_at": "NULL", "awaited_run": "NULL"})
    for index in event_table.indexes:
        index.drop(connection)
    copy(event_table, moved | {"id": "concat(9999 - back, name, '.', o.position)"})
    run(_EARLIER_SCORES)
    run("SET maintenance_work_mem = '1GB'")
    for index in event_table.indexes:
        index.create(connection)
    run("UPDATE serialized_dag SET last_updated = last_updated - interval '1 day'")
    run("UPDATE healthcheck_feed SET review_at = now()")
    run("VACUUM ANALYZE")
