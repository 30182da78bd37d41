"""Making any task's outcome one of a feed's checks."""

import json
import logging
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar

from airflow.sdk.exceptions import AirflowSkipException, AirflowTaskTerminated

from airflow_provider_healthcheck._airflow.task import map_index_of
from airflow_provider_healthcheck.breakers.task.failures import diagnose_error, examine, report_failure
from airflow_provider_healthcheck.content.dbt import DbtResultsError, read_dbt_tests
from airflow_provider_healthcheck.content.results import CHECK_FAILED, LEARNED, Judged, Severity, broken, content_result
from airflow_provider_healthcheck.errors.diagnosis import Cause, ErrorKind
from airflow_provider_healthcheck.events.results import Control, Finding, Outcome, TaskCheck
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.state import TASK_CHECKS_ARGUMENT, parse_task_checks
from airflow_provider_healthcheck.feeds.task.reporting import log_result
from airflow_provider_healthcheck.feeds.task.run_slot import resolve_run_slot
from airflow_provider_healthcheck.feeds.task.source import declare
from airflow_provider_healthcheck.models import suggest
from airflow_provider_healthcheck.names import LANDING, LONGEST_NAME

Task = TypeVar("Task")
log = logging.getLogger(__name__)


def as_check(
    task: Task,
    feed: Feed,
    *,
    name: str | None = None,
    stage: str = LANDING,
    severity: Severity = "fail",
    run_results: str | os.PathLike[str] | None = None,
) -> Task:
    """Show a task's outcome as one of a feed's content checks. It returns the task, which runs as it did before.

    :param task: An operator, a mapped task, or the call of a ``@task`` function.
    :param feed: The feed whose row shows it.
    :param name: The check's name. By default, the task's id.
    :param stage: The stage that it checks.
    :param severity: With ``warn``, the task's failure shows as a warning.
    :param run_results: For dbt, the path of the ``run_results.json`` that the task writes on its worker. Each test
        then shows by name. It is templated.
    """
    # A TaskFlow call gives its output, which knows its task.
    operator: Any = task if hasattr(task, "task_id") else getattr(task, "operator", task)
    if not hasattr(operator, "task_id"):
        raise TypeError(f"as_check takes one task, not {type(task).__name__}. For a group, call it on each task.")
    if not isinstance(feed, Feed):
        raise TypeError(f"as_check takes a Feed, not {type(feed).__name__}.")
    if (dag := operator.get_dag()) is None:
        raise ValueError(f"Task {operator.task_id!r} is in no DAG. Call as_check inside the feed's DAG.")
    if severity not in ("fail", "warn"):
        raise ValueError(f"The severity must be 'fail' or 'warn', not {severity!r}.")
    if stage not in (stages := [LANDING, *feed.stages]):
        raise ValueError(f"Feed {feed.name!r} has no stage {stage!r}. {suggest(str(stage), stages)}")
    check = TaskCheck(name=operator.task_id if name is None else name, task_id=operator.task_id, stage=stage)
    _declare_check(dag, feed, check)
    reporter = _Reporter(feed, check, severity, None if run_results is None else os.fspath(run_results))
    for ending in ("success", "failure", "skipped", "retry"):
        callback: Any = partial(reporter, ending)
        callback.is_a_check = True
        # A new list, since tasks often share their callbacks.
        own = getattr(operator, f"on_{ending}_callback") or []
        setattr(operator, f"on_{ending}_callback", [*([own] if callable(own) else own), callback])
    return task


def _declare_check(dag: Any, feed: Feed, check: TaskCheck) -> None:
    if not (check.name.strip() and check.name.isprintable() and len(check.name) <= LONGEST_NAME):
        raise ValueError(f"A check's name is one line of 1 to {LONGEST_NAME} characters.")
    declared = dag.default_args.get(TASK_CHECKS_ARGUMENT, {})
    others = parse_task_checks(declared.get(feed.name))
    if check.name in {LEARNED, *(other.name for other in others), *(other.name for other in feed.checks)}:
        raise ValueError(f"Feed {feed.name!r} already has a check named {check.name!r}. Give this one another name=.")
    declare(dag, feed)
    text = json.dumps([one.model_dump() for one in sorted([*others, check], key=lambda one: one.name)])
    dag.default_args = {**dag.default_args, TASK_CHECKS_ARGUMENT: {**declared, feed.name: text}}


@dataclass(frozen=True)
class _Reporter:
    feed: Feed
    check: TaskCheck
    severity: Severity
    run_results: str | None

    def __call__(self, ending: str, context: Any) -> None:
        if isinstance(error := context.get("exception"), BaseException) and ending in ("retry", "failure"):
            # Otherwise the server would take the error's text from the task's log.
            report_failure(context, examine(context, error), final=ending == "failure")
        if ending == "retry":
            return
        try:
            subject = resolve_run_slot(context, self.feed)
        except AirflowSkipException as reason:
            log.info("The check %s is not reported. %s", self.check.name, reason)
            return
        checks = self._with_dbt_tests(self._judge(ending, context), context)
        if result := content_result(self.check.stage, checks):
            own = {"task_check": self.check.name, "instances": _instances(context["ti"])}
            log_result(context, subject, result.model_copy(update=own | {"advisory": True, "waivable": False}))

    def _judge(self, ending: str, context: Any) -> Judged:
        index, error = map_index_of(context["ti"]), context.get("exception")
        suffix = "" if index < 0 else f" [{index}]"
        name, task = self.check.name + suffix, f"The task {self.check.task_id}{suffix}"
        if ending == "success":
            return Judged(name, Outcome.PASSED, f"{task} succeeded.")
        if ending == "skipped":
            return Judged(name, Outcome.UNCHECKED, f"{task} was skipped.")
        # After a kill this runs in the DAG processor, with no exception.
        if not isinstance(error, BaseException) or isinstance(error, AirflowTaskTerminated):
            return Judged(name, Outcome.UNCHECKED, f"{task} was stopped before it gave an answer.")
        diagnosis = diagnose_error(context.get("task"), error)
        is_broken = diagnosis.cause is Cause.BUG and not isinstance(error, AssertionError)
        if is_broken or diagnosis.kind in (ErrorKind.BLOCKER, ErrorKind.TRANSIENT):
            return Judged(name, Outcome.UNCHECKED, f"{task} could not make its check.", diagnosis=diagnosis)
        finding = Finding(control=Control.CONTENT, code=CHECK_FAILED, check=self.check.name, message=f"{task} failed.")
        return Judged(name, broken(self.severity), findings=(finding,))

    def _with_dbt_tests(self, whole: Judged, context: Any) -> list[Judged]:
        if self.run_results is None or (whole.outcome is Outcome.UNCHECKED and whole.diagnosis is None):
            return [whole]
        try:
            tests = read_dbt_tests(self._path(context), context["ti"].start_date or datetime.now(UTC), self.severity)
        except DbtResultsError as error:
            return [Judged(whole.name, Outcome.UNCHECKED, str(error), diagnosis=whole.diagnosis)]
        # A test that only warns does not fail dbt, so something else did, such as a model.
        failing = (broken(self.severity), Outcome.UNCHECKED)
        if whole.outcome is Outcome.PASSED or any(test.outcome in failing for test in tests):
            return tests
        found = f"The task {self.check.task_id} failed, though none of the tests that it ran did."
        return [Judged(whole.name, Outcome.UNCHECKED, found, diagnosis=whole.diagnosis), *tests]

    def _path(self, context: Any) -> str:
        try:
            template = context["dag"].get_template_env().from_string(self.run_results)
            return str(template.render(context))
        except Exception:
            log.exception("Could not render run_results")
            raise DbtResultsError("The template of run_results could not be rendered.") from None


def _instances(ti: Any) -> int | None:
    """So that a mapped task has not passed until each of its instances has."""
    if map_index_of(ti) < 0:
        return None
    count = partial(ti.get_ti_count, ti.dag_id, task_ids=[ti.task_id], run_ids=[ti.run_id])
    return int(count() - count(states=["removed"]))
