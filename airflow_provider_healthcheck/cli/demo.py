"""``healthcheck demo``: a real Airflow on this machine, running the example DAGs on sample files."""

import shutil
import signal
import tempfile
import textwrap
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import click

from airflow_provider_healthcheck.cli.output import FINDING, HEALTHY, UsageError, print_table
from airflow_provider_healthcheck.demo.local_airflow import COMPONENTS, LocalAirflow, is_listening, wait_for
from airflow_provider_healthcheck.demo.results import read_results
from airflow_provider_healthcheck.demo.scene import (
    FEED_WITH_A_PAST,
    demo_airflow,
    landing_of,
    run_past_month,
    send_cents,
    send_correction,
    start_job_dag,
    teach_what_is_usual,
)

MOST_SECONDS_WAITED = 420
USUAL_PORT = 8080


@click.command()
@click.option("--check", is_flag=True, help="Check the results and exit, instead of running until Ctrl-C.")
@click.option("--port", type=click.IntRange(1, 65535), help="Airflow's port. By default 8080, or else any free one.")
def demo(check: bool, port: int | None) -> int:
    """Start a local Airflow with sample feeds. It uses SQLite, listens on loopback only, and leaves nothing behind."""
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
    # A task that starts before the API server listens fails, as happens on a busy machine.
    airflow.start(*(name for name in COMPONENTS if name != "scheduler"))
    airflow.start("scheduler")
    board = f"The board:  {airflow.url}/plugin/healthcheck\nSign in as: admin, with the password {airflow.password}"
    _say(f"\n{board}\nFiles land: {landing_of(airflow)}\n\nRunning the example DAGs.\n")
    with suppress(TimeoutError):
        start_job_dag(airflow)
        teach_what_is_usual(airflow)
        send_correction(airflow, MOST_SECONDS_WAITED)
        send_cents(airflow, MOST_SECONDS_WAITED)
        wait_for(
            lambda: airflow.check_alive() and not read_results(airflow).unmet(),
            "the DAGs",
            MOST_SECONDS_WAITED,
            every=2,
        )
    airflow.client().get("/healthcheck/").raise_for_status()
    results = read_results(airflow)
    _show(["Feed", "Arrival", "Checks", "Why"], results.feed_rows(landing_of(airflow)))
    _say("")
    _show(["DAG", "Event", "What happened"], results.event_rows())
    unmet = results.unmet()
    _say("".join(f"\nNot as expected: {line}" for line in unmet) or "\nEvery result is as expected.")
    for error in airflow.api("GET", "/importErrors")["import_errors"]:
        _say(f"{error['filename']} does not import:\n{error['stack_trace']}")
    if check:
        return FINDING if unmet else HEALTHY
    run_past_month(airflow)
    _say(f"The past month of {FEED_WITH_A_PAST} is being run. In a few minutes it fills its charts and the Scorecard.")
    _say(f"\n{board}\nPress Ctrl-C to stop.")
    while airflow.check_alive():
        time.sleep(1)
    return FINDING


def _show(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The last column is wrapped to fit the terminal."""
    taken = sum(max(map(len, column)) + 2 for column in zip(*(row[:-1] for row in [headers, *rows]), strict=True))
    room, blanks = max(shutil.get_terminal_size((120, 0)).columns - taken, 30), [""] * (len(headers) - 1)
    lines = [
        [*(blanks if number else cells), line]
        for *cells, text in rows
        for number, line in enumerate(textwrap.wrap(text, room, max_lines=3, placeholder=" ...") or [""])
    ]
    print_table(headers, lines)


def _say(text: str) -> None:
    print(text, flush=True)


def _interrupt(number: int, _frame: object) -> None:
    # A second Ctrl-C must not cut the clean-up short and leave Airflow running.
    signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
