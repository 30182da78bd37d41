"""1,000 waits for outside jobs in one real triggerer: python -m benchmarks.job_waits [WAITS] [OPTIONS]

Half the waits are an HttpJob and half a GlueJob, against a local service that takes 50 ms to answer. Their tasks, ten
to a DAG, are written into a new SQLite database as deferred, 25 a second, each with a check due at once and a change
of state to report. `airflow triggerer` runs them, reading both connections from the database and storing events in it.

Once every job has been checked, each ends at a random moment of the next three intervals.

- Stall: the latest that a 10 ms sleep woke, in a probe trigger on the same event loop, from the first wait's start.
  The triggerer's CPU time over the same sleeps tells its own work from a busy machine.
- Noticed: from a job's end to the check that saw it. A job that ends just after a check waits one whole interval.
- Handed back: from that check to the triggerer having marked the task as scheduled, polled twice a second.

``--restart`` defers them all at once, as a new triggerer finds them, and ends when each has been checked. ``--one-dag``
puts them in one DAG. ``--idle`` restarts with triggers that do nothing, which shows what Airflow stalls for by itself.
The last table says where the loop stood whenever it was over 50 ms late.
"""

import argparse
import json
import os
import random
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil

from airflow_provider_healthcheck.demo.local_airflow import LocalAirflow, wait_for

INTERVAL = 10
LATENCY = 0.05
TASKS_IN_A_DAG = 10
DEFERRED_A_SECOND = 25
STALL_LIMIT = 0.2
NOTICE_SLACK = 0.2
"""A check is itself a request, and cannot arrive at the very instant that it falls due."""


class Service(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.checked, self.ends, self.noticed, self.checks = set(), {}, {}, 0

    def handle_error(self, request, client_address):
        """The triggerer is killed with its connections open."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def has_ended(self, job_id):
        self.checks += 1
        self.checked.add(job_id)
        if ended := time.time() >= self.ends.get(job_id, float("inf")):
            self.noticed.setdefault(job_id, time.time())
        return ended


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        self.reply({"state": "done" if self.server.has_ended(self.path.rpartition("/")[2]) else "running"})

    def do_POST(self):
        run_id = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["RunId"]
        self.reply({"JobRun": {"JobRunState": "SUCCEEDED" if self.server.has_ended(run_id) else "RUNNING"}})

    def reply(self, body):
        time.sleep(LATENCY)
        content = json.dumps(body).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def create_tasks(airflow, service, count, in_a_dag):
    from airflow.dag_processing.bundles.manager import DagBundlesManager
    from airflow.dag_processing.dagbag import DagBag, sync_bag_to_db
    from airflow.models import Connection
    from airflow.models.serialized_dag import SerializedDagModel
    from airflow.sdk import DAG, BaseOperator
    from airflow.utils.db import initdb
    from airflow.utils.session import create_session
    from airflow.utils.state import DagRunState
    from airflow.utils.types import DagRunTriggeredByType, DagRunType

    initdb()
    DagBundlesManager().sync_bundles_to_db()
    bag = DagBag(dag_folder=airflow.dags, collect_dags=False)
    task_ids = ["probe", *map(str, range(count))]
    for first in range(0, len(task_ids), in_a_dag):
        with DAG(f"waits_{first}") as dag:
            for task_id in task_ids[first : first + in_a_dag]:
                BaseOperator(task_id=task_id)
        dag.relative_fileloc = "waits.py"
        bag.bag_dag(dag)
    sync_bag_to_db(bag, "dags-folder", None)
    with create_session() as session:
        endpoint = json.dumps({"endpoint_url": service.url, "region_name": "us-east-1"})
        session.add(Connection("glue", "aws", login="testing", password="testing", extra=endpoint))
        session.add(Connection("jobs", "http", host=service.url))
        for dag_id in bag.dag_ids:
            SerializedDagModel.get_dag(dag_id, session=session).create_dagrun(
                run_id="run",
                run_after=datetime.now(UTC),
                run_type=DagRunType.MANUAL,
                triggered_by=DagRunTriggeredByType.TEST,
                state=DagRunState.RUNNING,
                session=session,
            )


def defer(triggers):
    from airflow.models import TaskInstance, Trigger
    from airflow.utils.session import create_session
    from sqlalchemy import select

    with create_session() as session:
        for task in session.scalars(select(TaskInstance).where(TaskInstance.task_id.in_(triggers))).all():
            task.trigger = Trigger.from_object(triggers[task.task_id])
            task.state, task.next_method, task.next_kwargs = "deferred", "execute_complete", {}


def wait_for_job(job_id):
    from airflow_provider_healthcheck import Guardrails
    from airflow_provider_healthcheck.jobs import GlueJob, HttpJob
    from airflow_provider_healthcheck.jobs.model import JobWait, RetrySettings
    from airflow_provider_healthcheck.jobs.task.records import to_spec
    from airflow_provider_healthcheck.triggers.job import JobTrigger

    http = HttpJob(conn_id="jobs", start_endpoint="/jobs", status_endpoint="/jobs/{id}", succeeded=["done"])
    job = http if int(job_id) % 2 else GlueJob(job_name="nightly", conn_id="glue")
    patience = RetrySettings(budget=Guardrails(retries=100, every=f"{INTERVAL}s").budget)
    watch = JobWait.begin(job_id, datetime.now(UTC))
    return JobTrigger(to_spec(job, "waits.py"), watch.model_dump_json(), patience.model_dump_json())


def watch_hand_backs(airflow, count):
    from airflow.models import TaskInstance
    from airflow.utils.session import create_session
    from sqlalchemy import select

    handed_back = {}

    def all_are_back():
        with create_session() as session:
            for task_id in session.scalars(select(TaskInstance.task_id).where(TaskInstance.state == "scheduled")):
                handed_back.setdefault(task_id, time.time())
        return airflow.check_alive() and len(handed_back) == count

    wait_for(all_are_back, "every wait to end")
    return handed_back


def restart(airflow, service, count, idle):
    from benchmarks.stall_probe import IdleWait

    (started := airflow.home / "started").mkdir()
    make = (lambda job_id: IdleWait(str(started / job_id))) if idle else wait_for_job
    defer({job_id: make(job_id) for job_id in map(str, range(count))})
    wait_for(lambda: airflow.check_alive() and len(os.listdir(started) or service.checked) == count, "every wait")
    time.sleep(2)  # The last waits are still reporting.


def run_to_the_end(airflow, service, count):
    for first in range(0, count, DEFERRED_A_SECOND):
        defer({job_id: wait_for_job(job_id) for job_id in map(str, range(count)[first : first + DEFERRED_A_SECOND])})
        time.sleep(1)
    wait_for(lambda: airflow.check_alive() and len(service.checked) == count, "every job to be checked")
    chance = random.Random(1)
    service.ends = {job_id: time.time() + chance.uniform(0, 3 * INTERVAL) for job_id in sorted(service.checked)}
    handed_back = watch_hand_backs(airflow, count)
    return {
        "job noticed after": [service.noticed[job_id] - ended for job_id, ended in service.ends.items()],
        "task handed back after": [handed_back[job_id] - seen for job_id, seen in service.noticed.items()],
    }


def stalled_places(airflow, began):
    places = Counter()
    for line in (airflow.home / "stalls.places").read_text().splitlines()[:-1]:
        at, seconds, place = line.split(maxsplit=2)
        if float(at) >= began:
            places[place] += float(seconds)
    return places


def measure(airflow, service, options):
    from benchmarks.stall_probe import StallProbe

    count, stalls_file = options.waits, airflow.home / "stalls"
    create_tasks(airflow, service, count, count + 1 if options.one_dag else TASKS_IN_A_DAG)
    defer({"probe": StallProbe(str(stalls_file))})
    airflow.start("triggerer")
    wait_for(lambda: airflow.check_alive() and stalls_file.exists(), "the triggerer")
    began = time.time()
    if options.restart or options.idle:
        restart(airflow, service, count, options.idle)
        ends = {}
    else:
        ends = run_to_the_end(airflow, service, count)
    samples = [tuple(map(float, line.split())) for line in stalls_file.read_text().splitlines()[:-1]]
    return {
        "event loop stall": [stall for at, stall, _ in samples if at >= began],
        "CPU spent in a stall": [cpu for at, _, cpu in samples if at >= began],
        **ends,
    }, stalled_places(airflow, began)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("waits", nargs="?", type=int, default=1000)
    for flag in ("--restart", "--one-dag", "--idle"):
        parser.add_argument(flag, action="store_true")
    count = (options := parser.parse_args()).waits
    settings = {"AIRFLOW__TRIGGERER__CAPACITY": str(count + 1), "PYTHONPATH": str(Path(__file__).parents[1])}
    with tempfile.TemporaryDirectory() as folder, Service() as service:
        threading.Thread(target=service.serve_forever, daemon=True).start()
        airflow = LocalAirflow(Path(folder), settings=settings)
        os.environ.clear()
        os.environ.update(airflow.env, AIRFLOW__LOGGING__LOGGING_LEVEL="ERROR")
        try:
            seconds, places = measure(airflow, service, options)
            [runner] = psutil.Process(airflow.processes["triggerer"].pid).children()
            cpu, memory = sum(runner.cpu_times()[:2]), runner.memory_info().rss
        finally:
            airflow.stop(patience=0)

    print(f"{count:,} waits, {INTERVAL} s apart: {service.checks:,} checks, {cpu:.1f} CPU s, {memory / 2**20:.0f} MiB")
    print(f"{'seconds':24}{'median':>8}{'p99':>8}{'max':>8}")
    for name, values in seconds.items():
        p99 = statistics.quantiles(values, n=100, method="inclusive")[-1]
        print(f"{name:24}{statistics.median(values):8.3f}{p99:8.3f}{max(values):8.3f}")
    for place, stalled in places.most_common(8):
        print(f"{stalled:8.2f} s  {place}")
    within = max(seconds.get("job noticed after", [0])) <= INTERVAL + NOTICE_SLACK
    return 0 if within and max(seconds["event loop stall"]) < STALL_LIMIT else 1


if __name__ == "__main__":
    sys.exit(main())
