"""What installing the provider costs DAGs that do not use it.

Two real Airflows (LocalExecutor, a PostgreSQL database each) run from two environments that differ only in this
package; its dependencies are in both. They get the same work at the same time, so that a busy moment hits both alike.
Each figure is the median of several rounds, and the change is the median of the rounds' ratios.

- Scheduler: its own CPU time for each task of a DAG of trivial tasks. Throughput is the inverse.
- Task start-up: the CPU time of the executor's workers and the tasks' processes, for the same tasks.
- DAG parsing: the CPU time of the DAG processor and its children for each file, when every file has changed.
- API latency: the mean time of calls to Airflow's REST API, in turn, while the provider's background loop runs.
- Command start-up: the least CPU time of a few runs of ``airflow config get-value``, in turn.
"""

import sys
import sysconfig
import tempfile
import time
import venv
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean, median

import psutil
from sqlalchemy import text

from airflow_provider_healthcheck.demo.local_airflow import COMPONENTS, Process, is_listening, wait_for
from benchmarks.measure import Run, measure
from tests.support.databases import Postgres
from tests.support.live import LiveAirflow

ROUNDS, TASKS, FILES, CALLS, COMMANDS = 5, 40, 20, 120, 4
LIMIT = 0.03
ADDRESSES = ("/dags", "/dags/wide", "/dags/wide/dagRuns", "/dags/wide/tasks/task_0", "/monitor/health")
DAG_FILE = """
from airflow.sdk import DAG, task

with DAG("{name}", schedule={schedule!r}):
    for number in range({tasks}):
        task(lambda: None, task_id=f"task_{{number}}")()
"""
SETTINGS = {
    "AIRFLOW__CORE__AUTH_MANAGER": "airflow.api_fastapi.auth.managers.simple.simple_auth_manager.SimpleAuthManager",
    "AIRFLOW__CORE__PARALLELISM": "8",
    # A supervisor may idle this long after its task has exited.
    "AIRFLOW__WORKERS__MIN_HEARTBEAT_INTERVAL": "1",
    "AIRFLOW__HEALTHCHECK__LOOP_INTERVAL": "5",
    "PYTHONPATH": "",
}
Figures = dict[str, list[float]]
"""For each measure, the figure without the provider and the figure with it."""


class Installation(LiveAirflow):
    def __init__(self, home: Path, database_url: str, *, with_provider: bool) -> None:
        super().__init__(home, database_url, SETTINGS)
        self.with_provider = with_provider
        self.command = [str(_environment(home / "venv", with_provider)), "-m", "airflow"]

    def start_up(self) -> None:
        self.write_small_dags()
        (self.dags / "wide.py").write_text(DAG_FILE.format(name="wide", schedule=None, tasks=TASKS))
        if self.run_command("db", "migrate").code:
            raise RuntimeError("The database could not be migrated.")
        for name in ("api-server", "scheduler", "dag-processor"):
            self.processes[name] = Process([*self.command, *COMPONENTS[name]], self.home / f"{name}.log", self.env)
        self.wait(lambda: is_listening(self.port) and self._answers() and self.parsed_since(0) > FILES, "the DAGs")
        if self.client().get("/healthcheck/api/v1/monitor").text.startswith('{"running') != self.with_provider:
            raise RuntimeError("The provider must be in one Airflow and not in the other.")

    def run_command(self, *arguments: str) -> Run:
        return measure(["env", *(f"{name}={value}" for name, value in self.env.items()), *self.command, *arguments])

    def write_small_dags(self) -> None:
        for name in (f"small_{number}" for number in range(FILES)):
            (self.dags / f"{name}.py").write_text(DAG_FILE.format(name=name, schedule="@daily", tasks=5))

    def parsed_since(self, moment: float) -> int:
        query = text("SELECT count(*) FROM dag WHERE last_parsed_time > to_timestamp(:moment)")
        with self.engine.connect() as connection:
            return connection.scalar(query, {"moment": moment})

    def cpu(self, component: str) -> tuple[float, float]:
        """Milliseconds so far: its own, and those of everything that it started."""
        parent = psutil.Process(self.processes[component].pid)
        own = sum(parent.cpu_times()[:2])

        def family() -> float | None:
            try:
                return sum(sum(member.cpu_times()[:4]) for member in [parent, *parent.children(recursive=True)])
            except psutil.NoSuchProcess:
                return None

        return 1000 * own, 1000 * (wait_for(family, "its processes") - own)


def _environment(folder: Path, with_provider: bool) -> Path:
    """Links to every installed package."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if with_provider or "airflow_provider_healthcheck" not in entry.name:
            (packages / entry.name).symlink_to(entry)
    return folder / "bin" / "python"


def together(pair: list[Installation], work: Callable[[Installation], object]) -> list:
    with ThreadPoolExecutor() as pool:
        return list(pool.map(work, pair))


def cpu_spent(pair: list[Installation], component: str, work: Callable[[Installation], None]) -> list[list[float]]:
    before = [airflow.cpu(component) for airflow in pair]
    together(pair, work)
    return [
        [now - then for now, then in zip(a.cpu(component), b, strict=True)] for a, b in zip(pair, before, strict=True)
    ]


def run_tasks(airflow: Installation) -> None:
    if airflow.wait_for_run("wide", airflow.trigger("wide")) != "success":
        raise RuntimeError("A trivial task failed.")


def parse_files(airflow: Installation) -> None:
    began = time.time()
    airflow.write_small_dags()
    airflow.wait(lambda: airflow.parsed_since(began) >= FILES, "the files to be parsed")


def latencies(pair: list[Installation]) -> list[float]:
    times: dict[Installation, list[float]] = {airflow: [] for airflow in pair}
    for call in range(CALLS):
        for airflow in pair if call % 2 else reversed(pair):
            start = time.perf_counter()
            airflow.api("GET", ADDRESSES[call % len(ADDRESSES)])
            times[airflow].append(1000 * (time.perf_counter() - start))
    return [fmean(times[airflow]) for airflow in pair]


def command_costs(pair: list[Installation]) -> list[float]:
    """One run varies by more than the provider costs."""
    times: dict[Installation, list[float]] = {airflow: [] for airflow in pair}
    for turn in range(COMMANDS):
        for airflow in pair if turn % 2 else reversed(pair):
            times[airflow].append(1000 * airflow.run_command("config", "get-value", "core", "executor").cpu)
    return [min(times[airflow]) for airflow in pair]


def one_round(pair: list[Installation]) -> Figures:
    running, parsing = cpu_spent(pair, "scheduler", run_tasks), cpu_spent(pair, "dag-processor", parse_files)
    return {
        "scheduler, CPU ms a task": [own / TASKS for own, _ in running],
        "task start-up, CPU ms a task": [started / TASKS for _, started in running],
        "DAG parsing, CPU ms a file": [sum(spent) / FILES for spent in parsing],
        "API latency, ms a call": latencies(pair),
        "command start-up, CPU ms": command_costs(pair),
    }


def report(rounds: list[Figures]) -> Iterator[bool]:
    print(f"{'':30}  {'without':>8}  {'with':>8}  {'change':>7}  range of the rounds")
    for name in rounds[0]:
        pairs = [figures[name] for figures in rounds]
        without, with_it = map(median, zip(*pairs, strict=True))
        changes = sorted(second / first - 1 for first, second in pairs)
        met = median(changes) <= LIMIT
        spread = f"{changes[0]:+.1%} to {changes[-1]:+.1%}"
        print(
            f"{name:30}  {without:8.1f}  {with_it:8.1f}  {median(changes):+7.1%}  {spread}  {'' if met else 'MISSED'}"
        )
        yield met


def main() -> int:
    with ExitStack() as stack:
        postgres, home = stack.enter_context(Postgres()), Path(stack.enter_context(tempfile.TemporaryDirectory()))
        pair = [
            Installation(home / name, postgres.url(postgres.create_database()), with_provider=name == "with")
            for name in ("bare", "with")
        ]
        for airflow in pair:
            stack.callback(airflow.stop, patience=0)
        together(pair, Installation.start_up)
        _warm_up, *rounds = [one_round(pair) for _ in range(ROUNDS + 1)]
    return 0 if all(list(report(rounds))) else 1


if __name__ == "__main__":
    sys.exit(main())
