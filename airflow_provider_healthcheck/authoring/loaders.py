"""A DAG for each feed that comes with no code: from a folder of YAML files, or published from the board."""

import logging
import os
import traceback
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, BaseOperator, XComArg, get_parsing_context
from airflow.sdk.exceptions import AirflowFailException
from pydantic import ValidationError

from airflow_provider_healthcheck._airflow.task import check_dag
from airflow_provider_healthcheck.authoring.dags import feed_dag, land, verify
from airflow_provider_healthcheck.authoring.timetable import FeedTimetable
from airflow_provider_healthcheck.config import configured_allowlist
from airflow_provider_healthcheck.errors.masking import mask_secrets
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.stages import LOADERS_READY_WITHIN
from airflow_provider_healthcheck.feeds.declarations.yaml_files import (
    DeclarationFileError,
    FeedReader,
    apparent_name,
    feed_paths,
)
from airflow_provider_healthcheck.feeds.state import (
    BROKEN_FEEDS_ARGUMENT,
    PUBLISHED_FEEDS_KEY,
    PublishedFeed,
    PublishedFeeds,
)
from airflow_provider_healthcheck.feeds.task.reporting import read_state
from airflow_provider_healthcheck.feeds.task.run_slot import resolve_run_slot
from airflow_provider_healthcheck.feeds.task.source import declare
from airflow_provider_healthcheck.models import list_problems
from airflow_provider_healthcheck.names import check_name, land_task_id
from airflow_provider_healthcheck.wizard.allowlist import Allowlist, Problem, escapes

log = logging.getLogger(__name__)
Build = Callable[[Feed, XComArg], object]
_LONGEST_ERROR = 2000
_ON_FAILURE = ("one_failed", "all_failed")


def _is_wanted(name: str) -> bool:
    """A worker parses the file for one DAG only, and need not build the others."""
    return get_parsing_context().dag_id in (None, name)


def watching_dag(feed: Feed, dag_arguments: Mapping[str, Any], build: Build | None = None, **guard: Any) -> DAG:
    """``guard`` holds arguments for every task that reads the feed."""
    dag = feed_dag(feed, **dag_arguments)
    # Airflow takes any DAG whose block was entered, even one that an error left half built.
    registers, dag.auto_register = dag.auto_register, False
    with dag:
        landed = land(feed, **guard)
        loads = _add_load(dag, feed, landed, build, guard) if build else []
        # A load that branches leaves some of its last tasks skipped.
        waiting = {"trigger_rule": "none_failed_min_one_success"} if loads else {"ready_within": LOADERS_READY_WITHIN}
        verified = {getattr(task, "passes_stage", None) for task in dag.tasks}
        unverified = [stage for stage in feed.stages if (feed.name, stage) not in verified]
        checks = {stage: verify(feed, stage, **waiting | guard) for stage in unverified}
        for check in checks.values():
            check.set_upstream(loads or landed)
        for rule in feed.reconciliation:
            # A stage is compared with its source only once that is ready. Stages are declared in the order of the flow.
            if rule.source in checks and rule.target in unverified[unverified.index(rule.source) + 1 :]:
                checks[rule.source] >> checks[rule.target]
        if build:
            check_dag(dag)
        dag.auto_register = registers
    return dag


def _add_load(dag: DAG, feed: Feed, landed: XComArg, build: Build, guard: Mapping[str, Any]) -> list[Any]:
    """Returns the tasks with which the load ends."""
    known, lent = set(dag.task_ids), {key: value for key, value in guard.items() if key not in dag.default_args}
    dag.default_args.update(lent)  # For a ``verify`` of the function's own. Left there, Airflow would store it.
    build(feed, landed)
    for key in lent:
        del dag.default_args[key]
    landing = dag.get_task(land_task_id(feed.name))
    known |= landing.get_flat_relative_ids(upstream=True)
    added = [task for task in dag.tasks if task.task_id not in known]
    # No load may run on a delivery that has not passed, even one that makes no use of ``landed``.
    landing.set_downstream([task for task in added if not task.upstream_task_ids - (known - {landing.task_id})])
    work = {task.task_id: task for task in added if not task.is_teardown and task.trigger_rule not in _ON_FAILURE}
    return [task for task in work.values() if task.downstream_task_ids.isdisjoint(work)]


def _dag_or_stand_in(feed: Feed, dag_arguments: Mapping[str, Any], build: Build | None, **guard: Any) -> DAG:
    """An error that left here would be the whole file's, and stop every feed in it."""
    try:
        return watching_dag(feed, dag_arguments, build, **guard)
    except (Exception, SystemExit) as error:
        log.exception("The DAG of the feed %s cannot be built.", feed.name)
        frames = traceback.extract_tb(error.__traceback__)
        called = (frame for caller, frame in pairwise(frames) if caller.name == _add_load.__name__)
        place = "".join(f"{frame.filename}, line {frame.lineno}: " for frame in called)
        # No row has been read yet, so the names that the error quotes can stay.
        problem = mask_secrets(f"{type(error).__name__}: {error}")[:_LONGEST_ERROR]
        return _broken_dag(feed.name, f"Its DAG cannot be built. {place}{problem}")


def _check_build(build: Build | None) -> None:
    if build is not None and not callable(build):
        raise TypeError(f"build takes a function of (feed, landed), not {type(build).__name__}.")


def _broken_dag(name: str, problem: str, dag_id: str | None = None) -> DAG:
    """Stands in for a feed that cannot be read: the board shows why, and goes on expecting its deliveries."""
    log.error("The feed %s cannot be loaded. %s", name, problem)
    arguments = {BROKEN_FEEDS_ARGUMENT: {name: problem}}
    with DAG(
        dag_id or name, schedule=None, description=problem[:1000], tags={"broken feed"}, default_args=arguments
    ) as dag:
        _Broken(task_id="fix_the_declaration", problem=problem, retries=0)
    return dag


class _Broken(BaseOperator):
    def __init__(self, *, problem: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.problem = problem

    def execute(self, context: Any) -> None:
        raise AirflowFailException(self.problem)


def load_feeds(
    folder: str | os.PathLike[str],
    defaults: Mapping[str, Any] | None = None,
    *,
    build: Callable[[Feed, XComArg], object] | None = None,
    **dag_arguments: Any,
) -> list[DAG]:
    """Make a DAG of each YAML file under ``folder``. A bad file breaks only its own feed.

    :param folder: The folder's whole path. The folders inside it are read too.
    :param defaults: Keys for every feed. A ``_defaults.yaml`` overrides them, and a feed's own file overrides both.
    :param build: Called as ``build(feed, landed)`` inside each DAG, to add the load. An error breaks only that feed.
    :param dag_arguments: Those of ``feed_dag``, for every DAG.
    """
    _check_build(build)
    folder = Path(folder)
    if not folder.is_dir():
        raise FileNotFoundError(f"There is no folder {str(folder)!r}. Give its whole path: Path(__file__).parent / ...")
    reader, dags, published = FeedReader(defaults), [], _published_names()
    declared_in: dict[str, Path] = {}
    for path in feed_paths(folder):
        try:
            feed, problem = reader.read(path, Feed), ""
        except (DeclarationFileError, OSError) as error:
            feed, problem = None, str(error)
        name = feed.name if feed else apparent_name(path)
        if name in declared_in:
            feed, problem = None, problem or f"{path}: name: {declared_in[name]} declares {name!r} too. Rename one."
            name = f"{name}.duplicate.{sum(other.startswith(f'{name}.duplicate.') for other in declared_in) + 1}"
        declared_in[name] = path
        if name in published:
            dags += [_awaiting_move(name, path, feed, problem)] if _is_wanted(f"{name}.duplicate") else []
        elif _is_wanted(name):
            dags.append(_dag_or_stand_in(feed, dag_arguments, build) if feed else _broken_dag(name, problem))
    return dags


def _published_names() -> set[str]:
    """Without an allowlist nothing can be published, so Airflow is not asked."""
    if configured_allowlist() == Allowlist():
        return set()
    try:
        return set((read_state(PUBLISHED_FEEDS_KEY, PublishedFeeds) or PublishedFeeds()).feeds)
    except Exception as error:
        log.warning("Could not tell which feeds are published, so every file is loaded: %s", error)
        return set()


def _awaiting_move(name: str, path: Path, feed: Feed | None, problem: str) -> DAG:
    """The published feed keeps the DAG's id, or Airflow would use the two declarations in turn."""
    advice = f"{path} is not used while the feed is published. Choose Move to Git in its settings, or remove the file."
    dag = _broken_dag(name, f"{advice} {problem}".strip(), f"{name}.duplicate")
    if feed:
        declare(dag, feed)  # So that the board can show what a move would change.
    return dag


def load_published_feeds(*, build: Callable[[Feed, XComArg], object] | None = None, **dag_arguments: Any) -> list[DAG]:
    """Make a DAG of each feed that was published from the board. Call it once, in a DAG file.

    :param build: Adds the load to each DAG, as for ``load_feeds``.
    :param dag_arguments: Those of ``feed_dag``, for every DAG.
    """
    _check_build(build)
    published = read_state(PUBLISHED_FEEDS_KEY, PublishedFeeds) or PublishedFeeds()
    allowlist = configured_allowlist()
    dags = []
    for name in filter(_is_wanted, published.feeds):
        try:
            dags.append(_published_dag(check_name(name), published.feeds[name], allowlist, dag_arguments, build))
        except ValueError as error:
            log.error("A published feed is left out. %s", error)
    return dags


def _published_dag(
    name: str, entry: PublishedFeed, allowlist: Allowlist, dag_arguments: Mapping[str, Any], build: Build | None
) -> DAG:
    # The Variable can be edited by hand and the list can shrink, so nothing is taken on trust.
    try:
        feed = Feed.model_validate_json(entry.declaration)
    except ValidationError as error:
        return _broken_dag(name, _describe(list_problems(error)))
    if feed.name != name:
        return _broken_dag(name, f"name: It must be {name!r}.")
    # The tasks of a feed that is switched off skip before they read anything.
    if feed.active and (problems := allowlist.problems(feed)):
        return _broken_dag(name, _describe(problems))
    # Starting at its first publication keeps Airflow from running the slot before that.
    arguments: dict[str, Any] = {"is_paused_upon_creation": False, "start_date": feed.starts_at or entry.since}
    if feed.active and entry.slots_from:
        start = max(entry.slots_from, feed.starts_at or entry.slots_from)
        arguments["schedule"] = FeedTimetable.of(feed, start)
    guard = partial(_stay_inside, feed, allowlist)
    return _dag_or_stand_in(feed, arguments | dict(dag_arguments), build, pre_execute=guard)


def _stay_inside(feed: Feed, allowlist: Allowlist, context: Mapping[str, Any]) -> None:
    """Runs before each task and again after each wait, since a link can appear at any time."""
    if problems := list(escapes(feed, resolve_run_slot(context, feed).slot, allowlist)):
        raise AirflowFailException(_describe(problems))


def _describe(problems: Iterable[Problem]) -> str:
    return " ".join(f"{'.'.join(map(str, key))}: {message}" for key, message in problems)
