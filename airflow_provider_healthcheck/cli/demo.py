"""``healthcheck demo``: a real Airflow on this machine, running the example DAGs on sample files."""

import signal
import sys
import tempfile
import textwrap
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from airflow_provider_healthcheck.cli.output import FINDING, HEALTHY, UsageError, print_table
from airflow_provider_healthcheck.demo.local_airflow import LocalAirflow
from airflow_provider_healthcheck.demo.processes import is_listening, wait_for
from airflow_provider_healthcheck.demo.results import Results, read_results
from airflow_provider_healthcheck.demo.scene import demo_airflow, start_job_dag

PATIENCE = 420
USUAL_PORT = 8080


def demo(*, check: bool = False, port: int | None = None) -> int:
    """Start a local Airflow with sample feeds. It uses SQLite, listens on loopback only, and leaves nothing behind.

    :param check: Check the results and exit, instead of running until Ctrl-C.
    :param port: The port for Airflow. By default 8080, or any free one if that is taken.
    """
    if find_spec("airflow.providers.sqlite") is None:
        raise UsageError("The demo's warehouse is SQLite. Install airflow-provider-healthcheck with its [demo] extra.")
    if port and is_listening(port):
        raise UsageError(f"Port {port} is in use. Give another, or leave --port out.")
    port = port or (None if check or is_listening(USUAL_PORT) else USUAL_PORT)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _interrupt)
    with tempfile.TemporaryDirectory(prefix="healthcheck-demo-") as folder, demo_airflow(Path(folder), port) as airflow:
        try:
            return _run(airflow, check)
        except KeyboardInterrupt:
            _say("\nStopping Airflow.")
            return FINDING if check else HEALTHY


def _run(airflow: LocalAirflow, check: bool) -> int:
    _say("Starting Airflow. This takes about half a minute.")
    airflow.run("db", "migrate")
    airflow.start()
    _say(f"\nThe board:  {airflow.url}/plugin/healthcheck\nSign in as: admin, with the password {airflow.password}")
    _say(f"Files land: {airflow.home.parent / 'landing'}\n\nRunning the example DAGs.\n")
    with suppress(TimeoutError):
        start_job_dag(airflow)
        wait_for(lambda: airflow.check_alive() and not read_results(airflow).unmet(), "the DAGs", PATIENCE, every=2)
    airflow.client().get("/healthcheck/").raise_for_status()
    results = read_results(airflow)
    _show(results)
    unmet = results.unmet()
    _say("".join(f"\nNot as expected: {line}" for line in unmet) or "\nEvery result is as expected.")
    for error in airflow.api("GET", "/importErrors")["import_errors"]:
        _say(f"{error['filename']} does not import:\n{error['stack_trace']}")
    if check:
        return FINDING if unmet else HEALTHY
    _say("Press Ctrl-C to stop.")
    while airflow.check_alive():
        time.sleep(1)
    return FINDING


def _show(results: Results) -> None:
    print_table(["Feed", "Arrival", "Checks", "Why"], [(*row[:-1], _brief(row[-1])) for row in results.feed_rows()])
    _say("")
    print_table(["DAG", "Event", "What happened"], [(*row[:-1], _brief(row[-1])) for row in results.event_rows()])


def _brief(text: str) -> str:
    return textwrap.shorten(text, 90, placeholder=" ...")


def _say(text: str) -> None:
    print(text)
    sys.stdout.flush()


def _interrupt(number: int, _frame: object) -> None:
    # A second Ctrl-C must not cut the clean-up short and leave Airflow running.
    signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
