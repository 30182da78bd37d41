"""Delivering files and running slots on a clock that jumps over every wait."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import pytest
import time_machine
from airflow.sdk import DAG, BaseSensorOperator

from airflow_provider_healthcheck._airflow.server import transaction
from airflow_provider_healthcheck._airflow.testing import LocalRun, parse_dags, register_dag
from airflow_provider_healthcheck.authoring.loaders import watching_dag
from airflow_provider_healthcheck.corrections.server import watches
from airflow_provider_healthcheck.events.results import Finding
from airflow_provider_healthcheck.feeds.declarations.feed import Feed, templates
from airflow_provider_healthcheck.feeds.declarations.yaml_files import SUFFIXES, feed_paths
from airflow_provider_healthcheck.feeds.schedules.calendar import named_slot
from airflow_provider_healthcheck.feeds.schedules.local_time import local_day, utc
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.server.slots import load_slots
from airflow_provider_healthcheck.feeds.state import BROKEN_FEEDS_ARGUMENT, FEEDS_ARGUMENT
from airflow_provider_healthcheck.feeds.status.model import SlotStatus
from airflow_provider_healthcheck.feeds.task.run_slot import zone_of
from airflow_provider_healthcheck.models import suggest
from airflow_provider_healthcheck.operators.stages import VerifyOperator
from airflow_provider_healthcheck.sensors.feeds import FeedsSensor
from airflow_provider_healthcheck.server.loop import run_step
from airflow_provider_healthcheck.stores.open import LOCAL, kind_of, open_store
from airflow_provider_healthcheck.stores.patterns import Pattern, folder_of
from airflow_provider_healthcheck.testing.looks import is_watch_due, loads_to_come, next_look, take_looks
from airflow_provider_healthcheck.testing.sandbox import has_moto, moved_into, write_file
from airflow_provider_healthcheck.units import parse_clock_time
from airflow_provider_healthcheck.waits.task import polling
from airflow_provider_healthcheck.wizard.allowlist import locations

When = str | time | datetime | timedelta
Deployable = DAG | Feed | str | os.PathLike[str]
LONGEST_RUN = timedelta(days=30)
# Each poll costs a task's start, so they thin out while nothing happens, and a day's wait takes a handful.
_FIRST_PAUSE, _PAUSE_GROWS_BY = timedelta(seconds=70), 4


@dataclass(frozen=True)
class RunReport:
    """How a slot and its run stand at one time."""

    status: str | None
    """The slot's worst status, or ``run_failed`` if only a task is at fault. A DAG that serves no feed has none."""
    controls: dict[str, str]
    findings: list[Finding]
    rows: dict[str, int]
    """The count at each stage."""
    state: str | None
    """The run's, if it has been started."""
    tasks: dict[Any, str | None]
    returned: dict[str, Any]
    """What each task returned."""
    details: SlotStatus | None

    @property
    def codes(self) -> list[str]:
        return [finding.code for finding in self.findings]


class _Subject(NamedTuple):
    dag: DAG
    feed: Feed | None
    at: datetime
    timezone: str

    @property
    def key(self) -> tuple[str, datetime]:
        return self.dag.dag_id, self.at

    def time(self, given: When) -> datetime:
        if isinstance(given, timedelta):
            return self.at + given
        try:
            stated: str | date = datetime.combine(local_day(self.at, self.timezone), parse_clock_time(given))
        except ValueError:
            stated = str(given)
        return _local_time(stated, self.timezone)


class _Upload(NamedTuple):
    at: datetime
    subject: _Subject
    url: str
    content: bytes


class FeedTester:
    """The ``healthcheck`` fixture. The clock starts on the first slot's day, and only goes forward."""

    def __init__(self, clock: Any, patch: pytest.MonkeyPatch, folder: Path, tests_own: Path) -> None:
        self._clock, self._patch, self._folder, self._tests_own = clock, patch, folder, tests_own
        self._dags: dict[str, DAG] = {}
        self._feeds: dict[str, tuple[DAG, Feed]] = {}
        self._paths: set[str] = set()
        self._unregistered: dict[str, DAG] = {}
        self._uploads: list[_Upload] = []
        self._runs: dict[tuple[str, datetime], LocalRun] = {}
        self._reported: set[tuple[str, datetime]] = set()
        self._deadlines: set[datetime] = set()
        # The last time that was stopped at. The clock itself ticks on, so that events keep their order.
        self._reached: datetime | None = None
        self._changed_at = datetime.now(UTC)
        render, shared_folder = Slot.render, watches.shared_folder

        def render_inside(slot: Slot, template: str) -> str:
            return self.path(render(slot, template)) if template in self._paths else render(slot, template)

        patch.setattr(Slot, "render", render_inside)
        patch.setattr(watches, "shared_folder", lambda source: shared_folder(self.path(source)))
        patch.setattr(polling.WaitMode, "of", lambda *_, **__: polling.WaitMode.RESCHEDULE)
        patch.setattr(polling, "time", SimpleNamespace(sleep=clock.shift))

    def path(self, path: str) -> str:
        """Where a local path that a feed names is kept during the test."""
        return moved_into(self._folder, path, self._tests_own) if kind_of(path) == LOCAL else path

    def connect(self, conn_id: str, definition: str | Mapping[str, Any]) -> None:
        """Define a connection for this test, by its URI or its fields."""
        text = definition if isinstance(definition, str) else json.dumps(definition, default=os.fspath)
        self._patch.setenv(f"AIRFLOW_CONN_{conn_id.upper()}", text)

    def deploy(self, *given: Deployable | Iterable[Deployable]) -> None:
        """Take DAGs, feeds, their files or folders of those. A feed alone is watched, as by ``load_feeds``."""
        for one in given:
            if isinstance(one, DAG):
                self._add(one)
            elif isinstance(one, Feed):
                self._add(watching_dag(one, {}))
            elif not isinstance(one, str | os.PathLike):
                self.deploy(*one)
            elif (path := Path(one).absolute()).suffix.lower() in SUFFIXES:
                self.deploy(Feed.from_yaml(path))
            elif path.exists() and (found := parse_dags(path) or feed_paths(path)):
                self.deploy(found)
            else:
                raise ValueError(f"There is no DAG in {path}. Give a DAG file, a YAML file, or a folder of either.")

    def _add(self, dag: DAG) -> None:
        for name, problem in dag.default_args.get(BROKEN_FEEDS_ARGUMENT, {}).items():
            raise ValueError(f"The feed {name!r} is broken. {problem}")
        self._dags[dag.dag_id] = self._unregistered[dag.dag_id] = dag
        landed = {getattr(task, "lands_feed", None) for task in dag.tasks}
        for feed in map(Feed.model_validate_json, dag.default_args.get(FEEDS_ARGUMENT, {}).values()):
            if feed.name in landed or feed.name not in self._feeds:
                self._feeds[feed.name] = dag, feed
            for key, template in templates(feed):
                is_whole = key[-1] in ("marker", "manifest") and template.startswith(("/", "~", "file://"))
                if template and (is_whole or key[-1] in ("source", "path")):
                    self._paths.add(template)

    def deliver(
        self,
        feed: Feed | str,
        slot: str | date,
        content: str | bytes | Path = "",
        *,
        at: When | None = None,
        name: str | None = None,
    ) -> str:
        """Have a file land when the clock reaches ``at``, and return its URL.

        :param feed: A deployed feed, or its name.
        :param slot: The slot's local date, with its time if the day has several.
        :param content: Text, bytes, or the ``Path`` of a file to copy.
        :param at: When it lands. By default, at the slot's time, or now if the slot has been run or asked about since.
        :param name: The file's name in the source's folder, or its whole URL. By default, one that the source matches.
        """
        subject = self._subject(feed, slot)
        if subject.feed is None or not isinstance(subject.feed.source, str):
            raise ValueError("Only a feed of files takes a delivery. For a table, insert the rows yourself.")
        pattern = Pattern(subject.feed.slot_at(subject.at).render(subject.feed.source))
        url = _example_of(pattern)
        if name:
            url = self.path(name if "://" in name or name.startswith("/") else folder_of(url) + name)
        elif not pattern.matches(url):
            raise ValueError(f"Give the file a name that matches {pattern.text}, as name=.")
        if kind_of(url) not in (LOCAL, "s3"):
            raise ValueError(f"Only local folders and S3 can be tested, and not {url}. Give the feed a local source.")
        # A slot that was seen to have no file cannot have had one all along.
        default = max(subject.at, datetime.now(UTC)) if subject.key in self._reported else subject.at
        data = content.read_bytes() if isinstance(content, Path) else content
        data = data.encode() if isinstance(data, str) else data
        self._uploads.append(_Upload(default if at is None else subject.time(at), subject, url, data))
        self._uploads.sort(key=lambda one: one.at)
        return url

    def run(self, feed: Feed | DAG | str, slot: str | date, *, until: When | None = None) -> RunReport:
        """Start a slot's run, or go on with it. One that has ended runs again, once its new files have landed.

        :param feed: A deployed feed, a DAG that serves none, or the name of either.
        :param slot: The slot's local date, with its time if the day has several.
        :param until: The time at which to stop and report. By default, when the run has ended.
        """
        subject = self._subject(feed, slot)
        end = self._begin(subject, until)
        run = self._runs.get(subject.key)
        if run is None or self._has_ended(run):
            awaited = [one.at for one in self._uploads if run and one.subject.key == subject.key]
            start = max([subject.at, *(at for at in awaited if end is None or at <= end)])
            if end and end < start:
                return self.status(feed, slot, at=end)
            self._pass_time(start)
            # The server may have begun to load a correction meanwhile.
            if run is None or self._has_ended(run):
                self._start(subject, run)
        limit = datetime.now(UTC) + LONGEST_RUN
        self._pass_time(end or limit, None if end else subject)
        if not end and datetime.now(UTC) >= limit:
            raise TimeoutError(f"The run has not ended after {LONGEST_RUN.days} days. Say when to stop, with until=.")
        return self._report(subject)

    def status(self, feed: Feed | DAG | str, slot: str | date, *, at: When | None = None) -> RunReport:
        """Let time pass up to ``at``, and report. Runs that have been started go on, and none is started."""
        subject = self._subject(feed, slot)
        self._pass_time(self._begin(subject, at) or subject.at)
        return self._report(subject)

    def _subject(self, given: Feed | DAG | str, slot: str | date) -> _Subject:
        name = given.name if isinstance(given, Feed) else given.dag_id if isinstance(given, DAG) else given
        in_dag = (pair for pair in self._feeds.values() if pair[0].dag_id == name)
        if served := self._feeds.get(name) or next(in_dag, None):
            dag, feed = served
            return _Subject(dag, feed, named_slot(feed.calendar, str(slot)), feed.timezone)
        if name not in self._dags:
            hint = suggest(name, [*self._feeds, *self._dags]) if self._dags else "Call deploy() first."
            raise ValueError(f"No feed or DAG named {name!r} has been deployed. {hint}")
        dag = self._dags[name]
        return _Subject(dag, None, _local_time(slot, zone_of(dag)), zone_of(dag))

    def _begin(self, subject: _Subject, until: When | None) -> datetime | None:
        """Brings the server up to date with what was deployed, and returns ``until`` as a time."""
        end = None if until is None else subject.time(until)
        if self._reached is None:
            first = min([subject, *(one.subject for one in self._uploads)], key=lambda one: one.at)
            self._reached = min(first.time("00:00"), end or first.at) - timedelta(minutes=5)
            self._clock.move_to(self._reached.timestamp())
        if end and end < self._reached:
            now = self._reached.astimezone(ZoneInfo(subject.timezone))
            raise ValueError(f"It is {now:%Y-%m-%d %H:%M} already, and the clock only goes forward from there.")
        if self._unregistered:
            for dag in self._unregistered.values():
                self._patch.setattr(dag, "is_paused_upon_creation", False)
            register_dag(*self._unregistered.values())
            self._unregistered = {}
            self._serve()
        return end

    def _start(self, subject: _Subject, ended: LocalRun | None) -> None:
        for feed in (feed for dag, feed in self._feeds.values() if dag is subject.dag):
            slot = feed.slot_at(feed.calendar.at_or_before(subject.at))
            self._deadlines.add(slot.give_up_at + timedelta(seconds=1))
            for place in locations(feed, slot):
                self._prepare(place.url, place.conn_id)
        with transaction() as session:
            if ended:
                ended.clear(session)
            else:
                conf = {"slot": subject.at.isoformat()} if subject.feed else {}
                self._runs[subject.key] = LocalRun.start(session, subject.dag, subject.at, conf)

    def _prepare(self, url: str, conn_id: str | None = None) -> None:
        """A bucket that is not there would be Could Not Check, where an empty one is Missing."""
        if kind_of(url) == LOCAL:
            Path(folder_of(Pattern(url.removeprefix("file://")).prefix)).mkdir(parents=True, exist_ok=True)
        elif kind_of(url) == "s3":
            if not has_moto():
                raise ImportError("S3 needs moto: pip install 'airflow-provider-healthcheck[testing]'")
            import boto3

            boto3.client("s3", region_name="us-east-1").create_bucket(Bucket=url.split("/")[2])
            if conn_id and f"AIRFLOW_CONN_{conn_id.upper()}" not in os.environ:
                self.connect(conn_id, "aws://")

    def _pass_time(self, end: datetime, unless_done: _Subject | None = None) -> None:
        # The test may have changed a file itself.
        touched_at = datetime.now(UTC)
        while True:
            began = datetime.now(UTC)
            self._reached = min(began, max(end, self._reached or end))
            if is_watch_due(began):
                # Before the uploads, or a look that was skipped would find a file that came after its time.
                self._serve()
            if self._upload() | self._work():
                self._changed_at = began
            if began >= end or (unless_done and self._is_done(unless_done)):
                return self._serve()
            now = datetime.now(UTC)
            stops = [end, *(one.at for one in self._uploads), next_look(max(touched_at, self._changed_at)) or end]
            if all(map(self._has_ended, self._runs.values())):
                stops += loads_to_come().values()
            else:
                quiet_for = timedelta() if self._is_retrying() else now - self._changed_at
                pause = max(_FIRST_PAUSE, quiet_for * _PAUSE_GROWS_BY)
                stops += [now + pause, *(at for at in self._deadlines if at > began)]
            self._clock.move_to(max(now, min(stops)).timestamp())

    def _upload(self) -> bool:
        now = datetime.now(UTC)
        due = [one for one in self._uploads if one.at <= now]
        del self._uploads[: len(due)]
        for one in due:
            if kind_of(one.url) == LOCAL:
                write_file(one.url, one.content, one.at)
                continue
            self._prepare(one.url)
            with time_machine.travel(one.at.timestamp(), tick=False), open_store(one.url).write(one.url) as stream:
                stream.write(one.content)
        return bool(due)

    def _work(self) -> bool:
        """Runs every task that can run now. Returns whether any of them got further."""
        before, is_busy = self._task_states(), True
        while is_busy:
            with transaction() as session:
                moved = [run.run_ready_tasks(session) for run in self._runs.values()]
            if is_busy := any(moved):
                self._serve()
        return before != self._task_states()

    def _is_retrying(self) -> bool:
        """Airflow may retry a task by rescheduling it, which is also how a sensor waits."""
        for (dag_id, _), states in zip(self._runs, self._task_states(), strict=True):
            for key, state in states.items():
                task = self._dags[dag_id].task_dict.get(key if isinstance(key, str) else key[0])
                polls = isinstance(task, BaseSensorOperator | FeedsSensor | VerifyOperator)
                if state == "up_for_retry" or (state == "up_for_reschedule" and not polls):
                    return True
        return False

    def _task_states(self) -> list[dict[Any, str | None]]:
        with transaction() as session:
            return [run.task_states(session) for run in self._runs.values()]

    def _has_ended(self, run: LocalRun) -> bool:
        with transaction() as session:
            return run.state(session) != "running"

    def _is_done(self, subject: _Subject) -> bool:
        """Its run has ended, and the server is not about to clear it to load a correction."""
        is_to_load = subject.feed is not None and (subject.feed.name, subject.at) in loads_to_come()
        return self._has_ended(self._runs[subject.key]) and not is_to_load

    def _serve(self) -> None:
        """The server's steps that statuses, baselines and waits rest on. Alerts are queued, and nothing sends them."""
        _run_steps("declarations", "collector", "monitor")
        take_looks(lambda: _run_steps("corrections"))
        _run_steps("waits", "state")
        with transaction() as session:
            for run in self._runs.values():
                run.resume(session)

    def _report(self, subject: _Subject) -> RunReport:
        self._reported.add(subject.key)
        run, keys = self._runs.get(subject.key), [(subject.feed.name, subject.at)] if subject.feed else []
        with transaction() as session:
            slot = next(iter(load_slots(session, keys).values()), None)
            controls = slot.controls if slot else {}
            xcoms = run.xcoms(session) if run else {}
            state = run.state(session) if run else None
            status = slot.status if slot else None
            return RunReport(
                status="run_failed" if status and not status.at_risk and state == "failed" else status and status.value,
                controls={name.value: control.status.value for name, control in controls.items()},
                findings=[finding for control in controls.values() for finding in control.findings],
                rows=slot.rows if slot else {},
                state=state,
                tasks=run.task_states(session) if run else {},
                returned={task: value for (task, *key), value in xcoms.items() if key == ["return_value", -1]},
                details=slot,
            )


def _run_steps(*steps: str) -> None:
    for step in steps:
        if not run_step(step, datetime.now(UTC)):
            raise RuntimeError(f"The server's {step} step failed. The captured log has the error.")


def _local_time(given: str | date, timezone: str) -> datetime:
    try:
        parsed = datetime.fromisoformat(str(given))
    except ValueError:
        raise ValueError(f"{given!r} is not a time. Write 07:30, 2027-01-04 or 2027-01-04T07:30.") from None
    return utc(parsed if parsed.tzinfo else parsed.replace(tzinfo=ZoneInfo(timezone)))


def _example_of(pattern: Pattern) -> str:
    """A URL that it matches, if its wildcards are simple."""
    named = re.sub(r"(?<=/)\*", "data", pattern.text.replace("/**/", "/"))
    return pattern.prefix if pattern.is_literal else re.sub(r"\?|\[0-9\]", "1", named).replace("*", "")
