"""The problems that end without any event saying so."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.core.alerting.problem import Ending, Problem, Role
from airflow_provider_healthcheck.core.status.model import Status
from airflow_provider_healthcheck.server.airflow_internals.models import DagModel, DagRun
from airflow_provider_healthcheck.server.airflow_internals.runs import TaskInstance
from airflow_provider_healthcheck.server.db.tables.feeds import feed_table
from airflow_provider_healthcheck.server.monitor.rollup import UNRESOLVED_FOR

EXISTING_DAGS = select(DagModel.dag_id).where(~DagModel.is_stale | DagModel.has_import_errors)
_UNWATCHED = select(feed_table.c.name, feed_table.c.reason).where(
    feed_table.c.status == Status.NOT_APPLICABLE, feed_table.c.next_slot.is_(None), feed_table.c.version > 0
)


def quiet_endings(session: Session, problems: Sequence[Problem], now: datetime) -> Iterator[Ending]:
    if not problems:
        return
    yield from _successful_runs(session, [problem for problem in problems if problem.role is Role.FAILED_RUN])
    unwatched = dict(session.execute(_UNWATCHED).all())
    dag_ids = {problem.subject.dag_id for problem in problems if problem.subject.dag_id and not problem.subject.feed}
    removed = dag_ids.difference(session.scalars(EXISTING_DAGS.where(DagModel.dag_id.in_(dag_ids))))
    for problem in problems:
        if problem.subject.feed in unwatched:
            reason = unwatched[problem.subject.feed] or "The feed is no longer watched."
        elif not problem.subject.feed and problem.subject.dag_id in removed:
            reason = "Its DAG no longer exists."
        elif problem.role is not Role.BREAKER and now - problem.at > UNRESOLVED_FOR:
            reason = f"It was not put right, and after {UNRESOLVED_FOR.days} days no more reminders are sent."
        else:
            continue
        yield Ending(source=problem.source, occasion=problem.occasion, at=now, outcome=reason, recovered=False)


def _successful_runs(session: Session, failures: Sequence[Problem]) -> Iterator[Ending]:
    if not failures:
        return
    succeeded = (
        DagRun.dag_id.in_({problem.subject.dag_id for problem in failures}),
        DagRun.state == "success",
        DagRun.run_type != "backfill",
        DagRun.end_date > min(problem.at for problem in failures),
    )
    latest = select(DagRun.dag_id, func.max(DagRun.end_date)).where(*succeeded).group_by(DagRun.dag_id)
    succeeded_at = dict(session.execute(latest).all())
    # A run can succeed around a failed task, as when its last task only tidies up.
    task = TaskInstance.__table__.c
    failed = (task.dag_id == DagRun.dag_id, task.run_id == DagRun.run_id, task.working_set.is_(True))
    own = select(DagRun.dag_id, DagRun.run_id).where(DagRun.run_id.in_({problem.occasion for problem in failures}))
    put_right = set(
        map(tuple, session.execute(own.where(*succeeded, ~exists().where(*failed, task.state == "failed"))))
    )
    for problem in failures:
        dag_id = problem.subject.dag_id or ""
        if (at := succeeded_at.get(dag_id)) and at > problem.at:
            yield Ending(
                source=problem.source,
                occasion=problem.occasion,
                at=at,
                outcome=f"A run of {dag_id} has succeeded.",
                overtaken=(dag_id, problem.occasion) not in put_right,
            )
