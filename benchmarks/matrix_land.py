"""``land`` on a local disk, S3 and SFTP, as the one task of a DAG under ``dag.test()``.

The time is the task's own, with its imports, the hash of the file, the learned checks and the reports to Airflow. The
memory is what it adds to the process. ``dag.test()`` starts an API server in the process at the first request, which a
real task does not, so some requests are made before the clock starts. The bare work beside it is a plain download with
the store's usual client, already imported, and then DuckDB's query as a whole process. The servers are the tests', and
share this machine's cores.
"""

import json
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import boto3
import paramiko

from airflow_provider_healthcheck.demo.local_airflow import LocalAirflow
from benchmarks.matrix_cells import RULES_SQL, check
from benchmarks.matrix_data import LAYOUTS, RULES
from benchmarks.measure import PYTHON, Run, measure
from tests.support.file_servers import sftp_server
from tests.support.servers import Moto

_DAG_FILE = """
import json, os, time
import psutil
from airflow.sdk import Variable
from airflow_provider_healthcheck import Feed, feed_dag, land

began = []

def begin(context):
    context["task_state_store"].set("warm", 1)
    context["task_state_store"].get("warm")
    context["ti"].xcom_push("warm", Variable.get("warm", 1))
    print("held", psutil.Process().memory_info().rss / 1e6)
    began.extend([time.perf_counter(), time.process_time()])

with feed_dag(feed := Feed(**json.loads(os.environ["BENCHMARK_FEED"]))) as dag:
    land(
        feed,
        mode="poke",
        pre_execute=begin,
        post_execute=lambda *_: print("landed in", time.perf_counter() - began[0], time.process_time() - began[1]),
    )

if __name__ == "__main__":
    print("ended as", dag.test(run_conf={"slot": "2026-11-02"}).state)
"""
Fetch = Callable[[Path], object]


def _stores(folder: Path, path: Path) -> Iterator[tuple[str, str, dict[str, object] | None, Fetch]]:
    yield "local", str(path), None, lambda copy: copy.symlink_to(path)
    with Moto(folder / "moto.log") as moto:
        keys = {"aws_access_key_id": "testing", "aws_secret_access_key": "testing", "region_name": "us-east-1"}
        client, bucket = boto3.client("s3", endpoint_url=moto.url, **keys), moto.create_bucket()
        client.upload_file(path, bucket, path.name)
        yield (
            "s3",
            f"s3://{bucket}/{path.name}",
            moto.connection,
            lambda to: client.download_file(bucket, path.name, to),
        )
    with sftp_server(path.parent) as connection:

        def download(copy: Path) -> None:
            with paramiko.Transport((connection["host"], connection["port"])) as transport:
                transport.connect(username=connection["login"], password=connection["password"])
                paramiko.SFTPClient.from_transport(transport).get(f"/{path.name}", copy)

        yield "sftp", f"sftp:///{path.name}", connection, download


def landings(rows: int, folder: Path) -> Iterator[tuple[str, Run, Run]]:
    """Each store's name, our run and the bare one, for a CSV with rules."""
    airflow, layout = LocalAirflow(folder / "airflow"), LAYOUTS["csv"]
    airflow.run("db", "migrate")
    (dag_file := airflow.dags / "landing.py").write_text(_DAG_FILE)
    (inbox := folder / "inbox").mkdir()
    shutil.copy(layout.path(rows), path := inbox / "rows_2026-11-02.csv")
    os.utime(path, (time.time() - 3600,) * 2)
    for store, url, connection, fetch in _stores(folder, path):
        feed = {
            "name": f"on_{store}",
            "source": url.replace("2026-11-02", "{{ ds }}"),
            "conn_id": connection and "files",
            "schedule": "every day at 6 AM",
            "schema": {"columns": layout.columns(RULES)},
            "arrival": {"settle": "0s"},
            "completeness": {"stage": "landing", "min_rows": rows},
        }
        given = {"BENCHMARK_FEED": json.dumps(feed), "AIRFLOW_CONN_FILES": json.dumps(connection or {})}
        ours = measure([PYTHON, dag_file], airflow.env | given)
        if (
            not (took := re.search(r"landed in ([\d.]+) ([\d.]+)", ours.stdout))
            or "ended as success" not in ours.stdout
        ):
            raise SystemExit(f"The feed did not land from {store}: {ours.stdout[-4000:]}{ours.stderr[-4000:]}")
        wall, cpu = time.perf_counter(), time.process_time()
        fetch(copy := folder / f"{store}.csv")
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        bare = measure(check(layout, copy, rows, RULES, RULES_SQL).bare)
        bare = bare._replace(wall=bare.wall + wall, cpu=bare.cpu + cpu)
        added = ours.megabytes - float(re.search(r"held ([\d.]+)", ours.stdout)[1])
        yield store, ours._replace(wall=float(took[1]), cpu=float(took[2]), megabytes=added), bare
