"""Each version's folder offers the same, and an Airflow that none of them suits is told so."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest
from airflow.configuration import conf
from airflow.sdk import DAG, task

from airflow_provider_healthcheck import Guardrails, TransientError, _airflow
from airflow_provider_healthcheck._airflow import contracts
from airflow_provider_healthcheck._airflow.logs import read_log_tail
from airflow_provider_healthcheck._airflow.versions import for_servers
from tests.support.pipelines import Pipeline
from tests.support.versions import next_try

DOOR = Path(_airflow.__file__).parent
TOO_OLD = "needs Airflow 3.3.1 or later, below 3.5, but Airflow 3.2.2 is installed. Upgrade Airflow"


def offered_by(path):
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield f"{node.name}({ast.unparse(node.args)}) -> {ast.unparse(node.returns)}"
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            yield ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)


@pytest.mark.parametrize("module", ["task.py", "server.py"])
def test_every_version_offers_the_same_names_with_the_same_types(module):
    older, newer = ({*offered_by(DOOR / folder / module)} for folder in ("v3_3", "v3_4"))
    assert [name for name in older ^ newer if not name.startswith("_")] == []


def test_every_phrase_that_a_version_relies_on_belongs_to_a_contract():
    assert for_servers.PHRASES.keys() <= {contract.name for contract in contracts.CONTRACTS}


@pytest.mark.parametrize(
    ("release", "supported"), [((3, 3, 0), False), ((3, 3, 1), True), ((3, 4, 9), True), ((3, 5, 0), False)]
)
def test_an_unsupported_version_breaks_a_contract_of_its_own(monkeypatch, release, supported):
    monkeypatch.setattr(_airflow, "installed_release", lambda: release)
    breach = next(contract for contract in contracts.CONTRACTS if contract.name == "version").breach()
    assert breach is None if supported else f"Airflow {'.'.join(map(str, release))} is installed" in breach


def test_an_airflow_that_is_too_old_still_starts_and_each_way_in_says_the_same(tmp_path):
    """This Airflow poses as an older one."""
    (record := tmp_path / "apache_airflow_core-3.2.2.dist-info").mkdir()
    (record / "METADATA").write_text("Name: apache-airflow-core\nVersion: 3.2.2\n")
    script = """
import argparse
import airflow_provider_healthcheck as package
from airflow_provider_healthcheck import Feed, provider_info
from airflow_provider_healthcheck.cli.server.definition import get_cli_commands
from airflow_provider_healthcheck.server.plugin import HealthcheckPlugin

plugin = HealthcheckPlugin()
assert plugin.fastapi_apps + plugin.timetables + plugin.listeners + plugin.external_views == []
assert "db-managers" not in provider_info.get_provider_info()
for use in (
    lambda: package.protect,
    lambda: package.feed_dag,
    lambda: __import__("airflow_provider_healthcheck.operators.jobs"),
    lambda: get_cli_commands()[0].subcommands[0].func(argparse.Namespace()),
):
    try:
        use()
    except (ImportError, SystemExit) as error:
        print("refused:", error)
"""
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(DOOR.parents[1])])}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert [TOO_OLD in line for line in done.stdout.splitlines() if line.startswith("refused:")] == [True] * 4
    assert "Traceback" not in done.stdout + done.stderr


def test_guardrails_alone_reschedule_an_error_from_before_the_tasks_own_work(dag_test):
    tries = []

    def unsteady(context):
        tries.append((context["ti"].try_number, context["task"].retries))
        if len(tries) < 3:
            raise TransientError

    with DAG("bare") as dag:
        task(lambda: None, task_id="work", retry_policy=Guardrails(every="1s"), pre_execute=unsteady)()
    assert (dag_test(dag).state, tries) == ("success", [(1, 0)] * 3)


def test_the_log_of_an_earlier_try_is_read(db):
    pipeline = Pipeline(db)
    failed = pipeline.task(run := pipeline.start())
    failed.state, failed.try_number, failed_id = "up_for_retry", 1, failed.id
    next_try(failed, db)
    db.commit()
    folder = Path(conf.get("logging", "base_log_folder"), f"dag_id=orders/run_id={run.run_id}/task_id=load")
    folder.mkdir(parents=True)
    (folder / "attempt=1.log").write_text('{"timestamp": "2027-01-01T00:00:00Z", "event": "It broke"}\n')
    assert "It broke" in [record["event"] for record in read_log_tail(failed_id, 5)]
