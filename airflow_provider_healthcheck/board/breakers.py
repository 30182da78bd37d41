"""The pages and REST calls for circuit breakers, and the Health tab of a DAG."""

from collections.abc import Callable
from functools import cache
from typing import Annotated

from fastapi import APIRouter, Depends, Response
from pydantic import Field, StrictBool

from airflow_provider_healthcheck._airflow.permissions import SessionDep, SignedIn
from airflow_provider_healthcheck.board.rendering import REFUSABLE, PageDep
from airflow_provider_healthcheck.board.requests import ActingDep, NowDep, ViewerDep, require
from airflow_provider_healthcheck.breakers.model import BreakerState, Scope
from airflow_provider_healthcheck.breakers.rules import MissedRun
from airflow_provider_healthcheck.breakers.server import reset, views
from airflow_provider_healthcheck.breakers.server.missed_runs import missed_by_breaker, missed_runs
from airflow_provider_healthcheck.breakers.server.views import breakers_of, view_breaker, view_breakers
from airflow_provider_healthcheck.dependencies.server.views import open_waits
from airflow_provider_healthcheck.events.server.requests import Text, require_dag
from airflow_provider_healthcheck.events.server.search import EventQuery, find_events
from airflow_provider_healthcheck.feeds.server.overview import FeedFilters, find_feeds
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.server.actions import Acting, Done, Reasoned

api = APIRouter(tags=["Breakers"])
pages = APIRouter()
_LATEST_EVENTS = 15
_MOST_RUNS = 1000
_MOST_RUN_LISTS = 30


class NamedBreaker(views.BreakerView):
    dag_ids: tuple[str, ...] = Field(description="The DAGs that it concerns, of those that the caller may read.")
    missed_runs: int = Field(description="How many missed or failed runs are not made up yet.")


class MissedRuns(Record):
    total: int
    runs: list[MissedRun] = Field(description=f"The latest first, and at most {_MOST_RUNS:,}.")


RunKeys = Annotated[list[Text], Field(max_length=_MOST_RUNS)]


class RunsRequest(Reasoned):
    seen: RunKeys | None = Field(default=None, description="Set by the board, so that only what it showed is decided.")


class ResetRequest(RunsRequest):
    rerun: StrictBool | RunKeys | None = Field(
        default=None,
        description="The keys or ids of the runs to make up, true for those ticked, or false for none. "
        "If it is left out, only a lookback makes any up.",
    )


class MakeUpRequest(RunsRequest):
    rerun: StrictBool | RunKeys = Field(default=True, description="The runs' keys or ids, or true for those ticked.")


class DismissRunsRequest(RunsRequest):
    runs: RunKeys = Field(description="The runs' keys or ids.")


class Breakers(Record):
    breakers: list[NamedBreaker]


def may_reset(viewer: SignedIn, breaker: views.BreakerView) -> bool:
    if breaker.scope is Scope.CONNECTION and viewer.may_edit_connection(breaker.name):
        return True
    return bool(breaker.dag_ids) and all(map(viewer.may_edit, breaker.dag_ids))


def _may_run(viewer: SignedIn) -> Callable[[MissedRun], bool]:
    @cache
    def may(dag_id: str, clears: bool) -> bool:
        return viewer.may_edit(dag_id) and (viewer.may_clear_tasks if clears else viewer.may_start_runs)(dag_id)

    return lambda run: may(run.dag_id, run.failed_at is not None)


def _choice(viewer: SignedIn, runs: bool | list[str] | None, request: RunsRequest) -> reset.RunChoice:
    return reset.RunChoice(runs, request.seen, viewer.dag_ids, _may_run(viewer))


def editable_breaker(key: Text, session: SessionDep, viewer: ViewerDep) -> views.BreakerView:
    breaker = view_breaker(session, viewer, key)
    right = "DAG" if breaker.scope is Scope.DAG else "DAGs that it holds, or the connection"
    require(may_reset(viewer, breaker), f"edit the {right} {breaker.name}")
    return breaker


EditableBreakerDep = Annotated[views.BreakerView, Depends(editable_breaker)]


@api.get("/breakers")
def list_breakers(session: SessionDep, viewer: ViewerDep, now: NowDep) -> Breakers:
    """Open ones first, each with its evidence and backlog."""
    breakers = breakers_of(session, viewer)
    owed = missed_by_breaker(session, breakers, now, viewer.dag_ids)

    def named(view: views.BreakerView) -> NamedBreaker:
        dag_ids = [dag_id for dag_id in view.dag_ids if dag_id in viewer.dag_ids]
        return NamedBreaker.model_validate(dict(view, dag_ids=dag_ids, missed_runs=len(owed.get(view.key, ()))))

    return Breakers(breakers=list(map(named, breakers)))


@api.get("/breakers/{key:path}/runs")
def list_missed_runs(key: Text, session: SessionDep, viewer: ViewerDep, now: NowDep) -> MissedRuns:
    """The runs that failed or were never made in this breaker's outages, and are not made up yet."""
    breaker = view_breaker(session, viewer, key)
    runs = missed_runs(session, breaker.scope, breaker.name, now, viewer.dag_ids)
    return MissedRuns(total=len(runs), runs=runs[:_MOST_RUNS])


@api.post("/breakers/{key:path}/reset", responses=REFUSABLE)
def reset_breaker(breaker: EditableBreakerDep, request: ResetRequest, viewer: ViewerDep, acting: ActingDep) -> Done:
    """Close a breaker. A connection's takes the right to edit the connection, or every DAG that it holds."""
    return _done(reset.reset_breaker, breaker, acting, request, _choice(viewer, request.rerun, request))


@api.post("/breakers/{key:path}/rerun", responses=REFUSABLE)
def rerun_missed_runs(
    breaker: EditableBreakerDep, request: MakeUpRequest, viewer: ViewerDep, acting: ActingDep
) -> Done:
    """Queue runs that were not made up when the breaker closed."""
    return _done(reset.rerun_missed, breaker, acting, request, _choice(viewer, request.rerun, request))


@api.post("/breakers/{key:path}/dismiss", responses=REFUSABLE)
def dismiss_missed_runs(
    breaker: EditableBreakerDep, request: DismissRunsRequest, viewer: ViewerDep, acting: ActingDep
) -> Done:
    """Take runs off a closed breaker's list without running them."""
    return _done(reset.dismiss_missed, breaker, acting, request, _choice(viewer, request.runs, request))


def _done(
    action: Callable[..., str], breaker: views.BreakerView, acting: Acting, request: Reasoned, choice: reset.RunChoice
) -> Done:
    return Done(message=action(acting.session, breaker.key, acting.actor, request.reason, acting.now, choice))


@pages.get("/breakers")
def breakers_page(page: PageDep, session: SessionDep) -> Response:
    breakers = breakers_of(session, page.viewer)
    closed = [breaker for breaker in breakers if breaker.state is BreakerState.CLOSED]
    owed = missed_by_breaker(session, closed, page.now, limit=_MOST_RUN_LISTS)
    more = len(owed) == _MOST_RUN_LISTS
    return page.whole("breakers.html", breakers=breakers, owed=owed, may_owe_more=more, may_reset=may_reset)


@pages.get("/breakers/{key:path}/runs")
def run_choices(key: Text, page: PageDep, session: SessionDep) -> Response:
    listed, several_dags = list_missed_runs(key, session, page.viewer, page.now), not key.startswith("dag:")
    return page.part("runs.html", **dict(listed), several_dags=several_dags, may_run=_may_run(page.viewer))


@pages.get("/dags/{dag_id}")
def dag_page(dag_id: Text, page: PageDep, session: SessionDep) -> Response:
    require_dag(page.viewer, dag_id)
    return page.whole(
        "dag.html",
        dag_id=dag_id,
        overview=find_feeds(session, page.viewer, FeedFilters(dag_id=dag_id), page.now, page.stale),
        breakers=view_breakers(session, [dag_id]),
        owed={Scope.DAG.key(dag_id): missed_runs(session, Scope.DAG, dag_id, page.now)},
        may_reset=may_reset,
        waits=open_waits(session, page.viewer, dag_id, page.stale),
        log=find_events(session, page.viewer, EventQuery(dag_id=dag_id, limit=_LATEST_EVENTS)),
    )
