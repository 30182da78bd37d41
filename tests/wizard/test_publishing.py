import json
import threading

import pytest
from airflow.api.common.delete_dag import delete_dag
from airflow.models.variable import Variable
from airflow.sdk import DAG, task
from airflow.serialization.serialized_objects import DagSerialization
from sqlalchemy import select

from airflow_provider_healthcheck import Feed, load_published_feeds, verify
from airflow_provider_healthcheck.feeds.declarations.yaml_files import read_document
from airflow_provider_healthcheck.feeds.state import PUBLISHED_FEEDS_KEY
from airflow_provider_healthcheck.feeds.task.source import declare
from airflow_provider_healthcheck.wizard.drafts import to_draft
from tests.support.feeds import claims
from tests.support.in_process import register_dag
from tests.support.live import USERS

TABLE = {"name": "bronze.t", "conn_id": "warehouse", "date_column": "day"}


def post(board, path, user="admin", **body):
    return board.request("POST", f"api/v1/setup/{path}", user, json=body)


def load(board, monkeypatch, **arguments):
    """The loader's DAGs, from the Variable as the server published it."""
    board.session.rollback()
    text = board.session.scalars(select(Variable).where(Variable.key == PUBLISHED_FEEDS_KEY)).one().val
    monkeypatch.setenv(f"AIRFLOW_VAR_{PUBLISHED_FEEDS_KEY.upper()}", text)
    return {dag.dag_id: dag for dag in load_published_feeds(**arguments)}


def test_the_longest_waits_make_a_dag_that_airflow_can_store(board, draft, monkeypatch):
    stages = {f"s{number}": TABLE | {"ready_within": "3650d"} for number in range(420)}
    post(board, "feeds", feed=draft | {"schedule": "every minute", "stages": stages}).raise_for_status()
    assert 10**6 < load(board, monkeypatch)["enrollment"].max_active_runs < 2**31


def test_each_publication_is_a_version_that_can_be_restored(any_board, draft):
    board = any_board
    assert post(board, "feeds", feed=draft).json()["version"] == 1
    second = post(board, "feeds", feed=draft | {"timezone": "Asia/Tokyo"}, based_on=1, note="They moved").json()
    assert (second["author"], second["changes"]) == (
        "admin",
        [{"key": "timezone", "before": None, "after": "Asia/Tokyo"}],
    )
    third = post(board, "feeds/enrollment/restore", version=1, based_on=2).json()
    assert (third["version"], json.loads(third["declaration"])) == (3, draft)
    assert [event.actor for event in board.logged("feed.published")] == ["admin"] * 3
    assert "Restored version 1." in board.page("setup/feeds/enrollment")


def test_of_two_people_editing_at_once_one_is_told_and_nothing_is_overwritten(any_board, draft):
    post(any_board, "feeds", feed=draft)
    replies = []

    def edit(domain):
        replies.append(post(any_board, "feeds", feed=draft | {"domain": domain}, based_on=1))

    editors = [threading.Thread(target=edit, args=(domain,)) for domain in "AB"]
    [editor.start() for editor in editors]
    [editor.join() for editor in editors]
    kept, refused = sorted(replies, key=lambda reply: reply.status_code)
    assert (kept.status_code, refused.status_code) == (200, 409)
    assert "admin published version 2" in refused.json()["detail"]
    assert any_board.get("setup/feeds/enrollment")["declaration"] == kept.json()["declaration"]


def test_a_published_feed_becomes_a_dag_and_switching_it_off_stops_it(board, draft, monkeypatch):
    post(board, "feeds", feed=draft)
    assert "waiting for Airflow to load it" in board.page("setup")
    register_dag(load(board, monkeypatch)["enrollment"])
    board.at("00:01")
    assert board.get("setup/feeds/enrollment")["running"]
    post(board, "feeds", feed=draft | {"active": False}, based_on=1)
    dag = load(board, monkeypatch)["enrollment"]
    register_dag(dag)
    board.at("00:02", "12:00")
    [feed] = board.get("feeds")["feeds"]
    assert (dag.schedule, feed["label"], feed["reason"]) == (None, "Not Applicable", "The feed is switched off.")


@pytest.mark.parametrize("user", ["viewer", "editor"])
def test_publishing_takes_the_right_to_edit_variables(board, draft, user):
    post(board, "feeds", feed=draft)
    for path, body in [("feeds", {"feed": draft}), ("check", {"feed": draft}), ("test-alert", {"channel": "email"})]:
        assert post(board, path, user, **body).status_code == 403
    assert board.request("GET", "setup/new", user).status_code == 403
    assert board.request("GET", "api/v1/setup/feeds/enrollment", user).status_code == 404


def test_nothing_can_be_published_until_an_administrator_lists_it(board):
    reply = post(board, "feeds", feed={"name": "a", "source": "/tmp/a.csv", "schedule": "@daily"})
    assert (
        "none yet: ask an administrator to add it to [healthcheck] wizard_roots" in reply.json()["detail"][0]["message"]
    )
    assert "wizard_roots" in board.page("setup/new")
    assert post(board, "test-alert", channel="email").status_code == 409


@pytest.mark.parametrize(
    ("changes", "key", "why"),
    [
        ({"source": "/etc/passwd"}, "source", "outside"),
        ({"source": "ROOT-other/a.csv"}, "source", "outside"),
        ({"source": "ROOT*/a.csv"}, "source", "outside"),
        ({"source": "ROOT/../a.csv"}, "source", "'..'"),
        ({"source": "ROOT/.{{ slot.format('.') }}/a.csv"}, "source", "'..'"),
        ({"source": "ROOT/{{ '..' if slot.day == 9 else 'a' }}/a.csv"}, "source", "only spell a date"),
        ({"source": "ROOT/{% if slot.day == 9 %}../{% endif %}a.csv"}, "source", "only spell a date"),
        ({"source": "ROOT/out/a.csv"}, "source", "link"),
        ({"source": "ROOT/*/*.csv"}, "source", "link"),
        ({"source": "s3://landing/secret/a.csv", "conn_id": "landing"}, "source", "outside"),
        ({"source": "s3://landing/vendors/a.csv"}, "conn_id", "Choose the connection"),
        ({"source": "s3://landing/vendors/a.csv", "conn_id": "prod"}, "conn_id", "wizard_connections"),
        ({"arrival": {"marker": "../done"}}, "arrival.marker", "'..'"),
        ({"structure": {"manifest": "/etc/passwd"}}, "structure.manifest", "beside the data"),
        ({"error_view": {"path": "/tmp/out"}}, "error_view.path", "outside"),
        ({"stages": [{"key": "b", "path": "/etc/*"}]}, "stages.0.path", "outside"),
        ({"stages": [{"key": "b", **TABLE, "conn_id": "prod"}]}, "stages.0.conn_id", "wizard_connections"),
        (
            {"stages": [{"key": "b", **TABLE, "date_column": None, "where": "d = '{{ ds }}'"}]},
            "stages.0.date_column",
            "no SQL",
        ),
        ({"stages": [{"key": "b", **TABLE, "name": "t; DROP TABLE t"}]}, "stages.0.name", "plain table name"),
        ({"alerts": {"schema": "pager"}}, "alerts.schema", "wizard_channels"),
        ({"schema": {"columns": [{"key": "a"}, {"key": "b", "type": "integr"}]}}, "schema.columns.1.type", "'int'"),
        ({"schema": {"columns": [{"key": "a"}, {"key": "a"}]}}, "schema.columns.1.key", "twice"),
        ({"stages": [{"key": "no good", **TABLE}]}, "stages.0.key", "letters"),
        ({"schedule": "every other Tuesday"}, "schedule", "Give the feed a start"),
        ({"schedule": "2020-01-06 at 9am"}, "schedule", "has run out"),
    ],
)
def test_a_refusal_names_its_field(board, draft, root, changes, key, why):
    (root.parent / "secret").mkdir()
    (root.parent / "secret" / "a.csv").write_text("a\n1\n")
    (root / "out").symlink_to(root.parent / "secret")
    reply = post(board, "feeds", feed=draft | json.loads(json.dumps(changes).replace("ROOT", str(root))))
    assert reply.status_code == 422
    assert [(problem["key"], why in problem["message"]) for problem in reply.json()["detail"]] == [(key, True)]
    assert not board.logged("feed.published")


def test_the_loader_checks_the_list_again(board, draft, monkeypatch):
    post(board, "feeds", feed=draft)
    monkeypatch.setenv("AIRFLOW__HEALTHCHECK__WIZARD_ROOTS", "/elsewhere")
    dag = load(board, monkeypatch)["enrollment"]
    assert ("outside the places" in dag.description, dag.task_ids) == (True, ["fix_the_declaration"])


def test_a_link_made_after_publishing_fails_the_task_unread(board, draft, root, monkeypatch, dag_test):
    post(board, "feeds", feed=draft | {"arrival": {"settle": 0}})
    (root.parent / "secret.csv").write_text("password\nhunter2\n")
    (root / "e_2027-01-05.csv").symlink_to(root.parent / "secret.csv")
    board.at("02:00")
    run = dag_test(load(board, monkeypatch)["enrollment"])
    assert (run.state, run.of_kind("check.finished")) == ("failed", [])
    (root / "e_2027-01-05.csv").unlink()
    (root / "e_2027-01-05.csv").write_text("id\n1\n")
    board.at("02:01")
    assert dag_test(load(board, monkeypatch)["enrollment"]).state == "success"


def test_a_feed_declared_in_code_is_read_only_and_exports_as_the_same_feed(board, draft):
    feed = claims(
        schema={"columns": {"2024": "int", "no": "bool", "1": "string"}}, stages={"b": TABLE}, holidays=["2027-01-18"]
    )
    board.deploy(feed)
    board.at("00:01")
    assert "declared in code" in board.page("setup/feeds/claims", "viewer")
    exported = board.request("GET", "api/v1/setup/feeds/claims/yaml", "viewer").content
    assert read_document(exported, "export").build(Feed).to_json() == feed.to_json()
    assert board.request("GET", "api/v1/setup/feeds/claims/yaml", "limited").status_code == 404
    assert post(board, "feeds", feed=draft | {"name": "claims"}).json()["detail"][0]["key"] == "name"
    assert post(board, "feeds", feed=draft | {"name": "claims"}, based_on=1).status_code == 409


def test_a_draft_keeps_its_columns_in_order(board, draft):
    feed = Feed(**draft, schema={"columns": {"b": "int", "2024": "date", "a": None}}, stages={"z": TABLE, "y": TABLE})
    assert post(board, "feeds", feed=to_draft(feed.to_json())).json()["declaration"] == feed.to_json()


def test_the_schedule_is_previewed_while_other_fields_are_still_wrong(board, root):
    review = post(
        board, "check", feed={"schedule": "weekdays at 6:30am", "timezone": "Asia/Tokyo", "arrival": {"by": "9am"}}
    ).json()
    assert {problem["key"] for problem in review["problems"]} == {"name", "source"}
    assert (review["cron"], review["slots"][0]["due"]) == ("30 6 * * 1-5", "Wed 2027-01-06 09:00 JST")


def test_an_oversized_draft_is_refused(board, draft):
    assert "may take up to" in post(board, "check", feed=draft | {"domain": "x" * 200_000}).text


@pytest.mark.parametrize("changes", [{"name": "\ud800"}, {"arrival": {"\ud800": 1}}, {"domain": "a\x00"}])
def test_text_that_no_database_can_hold_is_refused(board, draft, changes):
    body, headers = json.dumps({"feed": draft | changes}), {"Content-Type": "application/json"}
    reply = board.request("POST", "api/v1/setup/check", headers=headers, content=body)
    assert (reply.status_code, "NUL or a broken character" in reply.text) == (422, True)


def test_a_published_feed_says_when_another_dag_holds_its_name(board, draft, monkeypatch):
    post(board, "feeds", feed=draft)
    rival = DAG("secret_project")
    declare(rival, Feed(**draft))
    register_dag(rival)
    board.at("00:01")
    register_dag(load(board, monkeypatch)["enrollment"])
    board.at("00:02")
    setup = board.get("setup/feeds/enrollment")
    assert (setup["running"], "secret_project" in setup["problem"]) == (False, False)


def test_the_history_of_a_deleted_dags_feed_is_not_for_every_publisher(board, draft, monkeypatch):
    dag = DAG("payroll")
    declare(dag, claims(name="open_pay"))
    register_dag(dag)
    board.at("00:01")
    delete_dag("payroll")
    board.at("00:02")
    monkeypatch.setitem(USERS, "limited", "admin")
    assert board.request("GET", "api/v1/setup/feeds/open_pay", "limited").status_code == 404
    taking_over = {"feed": draft | {"name": "open_pay"}}
    assert [post(board, "feeds", user, **taking_over).status_code for user in ("limited", "admin")] == [422, 200]


def test_a_published_feed_takes_a_load_whose_own_verify_stays_inside_the_roots(board, draft, monkeypatch):
    def count(files):
        return len(files)

    def build(feed, landed):
        check = task(count, task_id="load")(landed) >> verify(feed, "bronze")
        assert check._pre_execute_hook.func.__name__ == "_stay_inside"
        task(count, task_id="each").expand(files=landed)

    post(board, "feeds", feed=draft | {"stages": {"bronze": TABLE}}).raise_for_status()
    one, again = (load(board, monkeypatch, build=build)["enrollment"] for _ in range(2))
    assert set(one.task_ids) == {"land_enrollment", "load", "each", "verify_enrollment_bronze"}
    assert " at 0x" not in str(DagSerialization.to_dict(one))
    assert DagSerialization.to_dict(one) == DagSerialization.to_dict(again)


def test_every_channel_of_a_route_must_be_listed(board, draft):
    reply = post(board, "feeds", feed=draft | {"alerts": {"arrival": ["email", "elsewhere"]}})
    assert (reply.status_code, "'elsewhere' is not one of the channels" in reply.text) == (422, True)
