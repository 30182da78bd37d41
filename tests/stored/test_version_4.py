"""The samples of watches, and of what version 0.2.0 keeps outside its tables. Every kind and table has a sample."""

import inspect
import json
from pkgutil import resolve_name
from types import SimpleNamespace

import pytest
from pydantic import TypeAdapter
from sqlalchemy import select

from airflow_provider_healthcheck._airflow.dags import StoredDag
from airflow_provider_healthcheck.alerts.routes import Alerts
from airflow_provider_healthcheck.breakers.model import BREAKER_ARGUMENT, NOTIFIERS_ARGUMENT, Protection
from airflow_provider_healthcheck.content.learned.profile import Lesson
from airflow_provider_healthcheck.corrections.looks import Look, LookResults, Looks
from airflow_provider_healthcheck.dependencies.waits import WAITS_ARGUMENT, DeclaredWait
from airflow_provider_healthcheck.error_views.quarantine import read_quarantine
from airflow_provider_healthcheck.errors.retries import read_streak
from airflow_provider_healthcheck.events.model import EventKind
from airflow_provider_healthcheck.events.results import TaskCheck
from airflow_provider_healthcheck.events.server.log import read_events
from airflow_provider_healthcheck.feeds import state
from airflow_provider_healthcheck.feeds.task.poller import SeenContents
from airflow_provider_healthcheck.firehose.task import Noticed, Unreplayed
from airflow_provider_healthcheck.server.db.tables import feed_table, lesson_table, look_table, watch_table
from airflow_provider_healthcheck.stores.local import LocalStore
from airflow_provider_healthcheck.waits.task.polling import TaskMemory
from tests.stored.test_stored_formats import TABLES, VERSION_4, brought_up_to_date

TASK_CHECKS = TypeAdapter(list[TaskCheck])
SODA = TaskCheck(name="soda", task_id="soda", stage="landing")
# The first release had these, and its sample happens to hold none.
UNSAMPLED = """
    action.accepted action.check_again action.recovered alert.requested alert.sent breaker.declared breaker.probing
    feed.retired firehose.failures firehose.replayed log.cleaned run.lost run.rerun task.held
    healthcheck_hold healthcheck_lease healthcheck_retrying
"""


def sample(name):
    return json.loads((VERSION_4 / name).read_text())


def test_every_kind_of_event_and_every_table_has_a_sample():
    text = "".join(file.read_text() for file in VERSION_4.parent.rglob("*.jsonl"))
    assert {name for name in (*EventKind, *TABLES) if f'"{name}"' not in text} <= set(UNSAMPLED.split())


def test_a_watch_whose_look_is_under_way_opens(airflow_db):
    with brought_up_to_date(VERSION_4 / "watches", "0011") as session:
        tables = (feed_table, lesson_table, look_table, watch_table)
        feed, lesson, look, watch = (session.execute(select(table)).one() for table in tables)
        events = {event.kind: event for event in read_events(session)}
    assert (Look.model_validate_json(watch.look).mounted, watch.round) == ("/data/in/", look.round)
    assert TASK_CHECKS.validate_json(feed.task_checks) == [SODA]
    assert Lesson.model_validate(events["content.profiled"].details).occasion.at == lesson.slot
    assert {"feed.moved", "dependency.ended"} <= events.keys()


def test_a_triggerers_callback_loads_and_its_answer_opens():
    path, arguments, output = sample("callback.json").values()
    inspect.signature(resolve_name(path)).bind(**arguments)
    [look] = Looks.unpack(arguments["request"]).looks
    assert (len(look.part.known), LookResults.unpack(output).by_key[look.key].count) == (1, 1)


@pytest.mark.parametrize(
    ("path", "arguments"),
    [
        ("arrival.ArrivalTrigger", "subject watch progress next_look local_folder rules"),
        ("feeds.FeedsTrigger", "wait_id seen until"),
        ("firehose.FirehoseFailureTrigger", "stream aws_conn_id region_name since seen interval deadline rules"),
        ("stage.StageTrigger", "watches seen until rules"),
    ],
)
def test_a_stored_trigger_loads_with_its_stored_arguments(path, arguments):
    trigger = resolve_name(f"airflow_provider_healthcheck.triggers.{path}")
    inspect.signature(trigger).bind(**dict.fromkeys(arguments.split()))


def test_what_a_serialised_dag_holds_opens():
    from airflow.serialization.decoders import decode_timetable

    dag = StoredDag("mart", "", sample("dag.json"))
    declared = dag.default_argument
    assert decode_timetable(dag.fields["timetable"]).serialize() == dag.fields["timetable"]["__var"]
    assert TASK_CHECKS.validate_json(declared(state.TASK_CHECKS_ARGUMENT)["mart"]) == [SODA]
    assert DeclaredWait.model_validate_json(declared(WAITS_ARGUMENT)["wait_for_claims"]).needs[0].feed == "claims"
    assert Protection.model_validate_json(declared(BREAKER_ARGUMENT)["settings"]).breaker.failures == 2
    assert Alerts.model_validate(json.loads(declared(NOTIFIERS_ARGUMENT)["ops"])["alerts"]).channels() == ["ops"]


def test_each_variable_opens_whole():
    models = (state.Moves, state.History, state.PublishedFeeds, SeenContents, Noticed, Unreplayed)
    for model, text in zip(models, sample("variables.json").values(), strict=True):
        assert model.model_validate_json(text).model_dump(mode="json", exclude_unset=True) == json.loads(text)


@pytest.mark.parametrize(("max_tries", "expected"), [(2, ("2027-01-05T06:30:00+00:00", 3)), (5, (None, 0))])
def test_a_tasks_state_opens_until_the_task_is_cleared(max_tries, expected):
    context = {"task_state_store": sample("task_state.json"), "ti": SimpleNamespace(try_number=1, max_tries=max_tries)}
    assert (TaskMemory(context).get("stage_deadline"), read_streak(context).failures) == expected


def test_a_quarantine_with_codes_opens():
    [row] = read_quarantine(LocalStore(), str(VERSION_4 / "quarantine.jsonl"))
    assert (row.line, row.column, row.code, row.raw) == (3, "amount", "TYPE_MISMATCH", "2,ten")
