"""The pages and REST calls for feeds, and the actions on one of their slots."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Response

from airflow_provider_healthcheck._airflow.permissions import SessionDep, SignedIn
from airflow_provider_healthcheck.board.charts import arrival_chart, row_chart, usual_lateness
from airflow_provider_healthcheck.board.expectations import describe_expectations
from airflow_provider_healthcheck.board.flow import flow_steps
from airflow_provider_healthcheck.board.metric_chart import metric_chart
from airflow_provider_healthcheck.board.rendering import REFUSABLE, PageDep
from airflow_provider_healthcheck.board.requests import (
    ActingDep,
    EditableFeedDep,
    FeedDep,
    MonitorDep,
    NowDep,
    ViewerDep,
    require,
)
from airflow_provider_healthcheck.content.server.history import learned_by
from airflow_provider_healthcheck.corrections.server.views import describe_deliveries
from airflow_provider_healthcheck.dependencies.server.views import open_waits
from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.events.server.requests import Text, Time
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.server import actions, details, overview
from airflow_provider_healthcheck.feeds.server.cards import card_of
from airflow_provider_healthcheck.feeds.server.details import FeedDetail, SlotQuery, describe_feed
from airflow_provider_healthcheck.feeds.server.early import usually_here_by
from airflow_provider_healthcheck.feeds.server.overview import FeedFilters, FeedSummary, Overview, find_feeds
from airflow_provider_healthcheck.feeds.server.slots import FeedRow, Health, declaration_of, find_slot
from airflow_provider_healthcheck.feeds.status.model import SlotStatus, Status
from airflow_provider_healthcheck.server.actions import AcceptRequest, AdoptRequest, Done, RecoverRequest, RerunRequest

api = APIRouter(prefix="/feeds", tags=["Feeds"])
_STATUS_CHOICES = [
    (Health.AT_RISK, "At Risk"),
    (Health.HEALTHY, "Healthy"),
    *((status, status.label()) for status in Status),
]
pages = APIRouter()


@api.get("")
def list_feeds(
    filters: Annotated[FeedFilters, Query()], session: SessionDep, viewer: ViewerDep, now: NowDep, monitor: MonitorDep
) -> Overview:
    """Totals, and one page of feeds, worst first, each with the status of every control."""
    return overview.find_feeds(session, viewer, filters, now, stale=not monitor.running)


# A check with no feed may have any name, even one with a slash.
@api.get("/{name:path}")
def get_feed(
    feed: FeedDep,
    query: Annotated[SlotQuery, Query()],
    session: SessionDep,
    viewer: ViewerDep,
    now: NowDep,
    monitor: MonitorDep,
) -> FeedDetail:
    """A feed's declaration, one page of its slots, its on-time figures and its schema history."""
    return describe_feed(session, viewer, feed, query, now, stale=not monitor.running)


@api.post("/{name:path}/recover", responses=REFUSABLE)
def mark_recovered(feed: EditableFeedDep, request: RecoverRequest, acting: ActingDep, viewer: ViewerDep) -> Done:
    """Mark one control of one slot as Recovered. A later failure shows again."""
    if request.continue_run:
        require_clearing(viewer, feed)
    return actions.mark_recovered(acting, feed, request)


@api.post("/{name:path}/accept", responses=REFUSABLE)
def accept_schema(feed: EditableFeedDep, request: AcceptRequest, acting: ActingDep, viewer: ViewerDep) -> Done:
    """Make the columns of this slot's delivery the feed's baseline, and check the slot again if they failed it."""
    if request.check_again:
        require_clearing(viewer, feed)
    return actions.accept_schema(acting, feed, request, may_rerun=viewer.may_clear_tasks(feed.dag_id))


@api.post("/{name:path}/adopt", responses=REFUSABLE)
def adopt_normal(feed: EditableFeedDep, request: AdoptRequest, acting: ActingDep, viewer: ViewerDep) -> Done:
    """Make this slot's unusual delivery the new normal, and check the slot again if being unusual failed it."""
    if request.check_again:
        require_clearing(viewer, feed)
    return actions.adopt_normal(acting, feed, request, may_rerun=viewer.may_clear_tasks(feed.dag_id))


@api.post("/{name:path}/check-again", responses=REFUSABLE)
def check_again(feed: EditableFeedDep, request: RerunRequest, acting: ActingDep, viewer: ViewerDep) -> Done:
    """Run this slot's failed tasks again, and what they held up. Only ``load_again`` reruns one that succeeded."""
    require_clearing(viewer, feed)
    return actions.check_again(acting, feed, request)


def require_clearing(viewer: SignedIn, feed: FeedRow) -> None:
    require(viewer.may_clear_tasks(feed.dag_id), f"clear the tasks of the DAG {feed.dag_id}")


class FeedPageQuery(SlotQuery):
    slot: Time | None = None
    metric: Text | None = None


@pages.get("/")
def overview_page(filters: Annotated[FeedFilters, Query()], page: PageDep, session: SessionDep) -> Response:
    overview = find_feeds(session, page.viewer, filters, page.now, page.stale)
    return page.whole("overview.html", overview=overview, filters=filters, status_choices=_STATUS_CHOICES)


@pages.get("/feeds/{name:path}")
def feed_page(feed: FeedDep, query: Annotated[FeedPageQuery, Query()], page: PageDep, session: SessionDep) -> Response:
    detail, declaration = describe_feed(session, page.viewer, feed, query, page.now, page.stale), declaration_of(feed)
    chosen = find_slot(session, feed, query.slot) if query.slot else detail.feed.worst
    coming = _next_awaited(detail.feed, declaration, page.now)
    counted = details.latest_counted(session, feed)
    # The worst slot may have nothing to count, as when it is Missing.
    staged = chosen if query.slot or (chosen and chosen.rows) else next((s for s in detail.slots if s.rows), counted)
    return page.whole(
        "feed.html",
        detail=detail,
        query=query,
        chosen=chosen,
        cards=[card_of(session, page.viewer, feed, chosen, c) for c in _worth_a_word(chosen)] if chosen else [],
        deliveries=chosen and describe_deliveries(session, page.viewer, feed.name, chosen.slot.at, every_file=False),
        counted=counted,
        staged=staged,
        steps=flow_steps(declaration, staged) if staged else [],
        newer=details.newer_before(session, feed, query),
        arrivals=arrival_chart(detail.slots),
        row_counts=row_chart(detail.slots),
        metric=metric_chart(learned_by(session, feed.name), query.metric, feed.timezone),
        lateness=usual_lateness(details.latest_arrivals(session, feed)),
        next_due=coming and coming.due,
        usual_by=coming and usually_here_by(session, feed.name, coming),
        # The page shows a problem of the declaration already.
        waits=[wait for wait in open_waits(session, page.viewer, feed.dag_id, page.stale) if wait.hold_ups],
        expectations=describe_expectations(declaration) if declaration else [],
    )


@pages.get("/cards/{name:path}/{control}")
def control_card(feed: FeedDep, control: Control, slot: Time, page: PageDep, session: SessionDep) -> Response:
    card = card_of(session, page.viewer, feed, find_slot(session, feed, slot), control)
    return page.part("card.html", feed=feed, card=card)


def _next_awaited(feed: FeedSummary, declaration: Feed | None, now: datetime) -> Slot | None:
    """The latest slot itself, while its delivery is still awaited."""
    if declaration is None:
        return None
    if feed.latest and feed.latest.controls[Control.ARRIVAL].status is Status.PENDING and feed.latest.slot.due > now:
        return feed.latest.slot
    return declaration.slot_at(feed.next_slot) if feed.next_slot else None


def _worth_a_word(slot: SlotStatus) -> list[Control]:
    verdicts = sorted(slot.controls.values(), key=lambda verdict: verdict.rank)
    noted = (Status.WARNING, Status.RECOVERED, Status.ACCEPTABLE_DRIFT)
    late = [Control.ARRIVAL] if slot.running_late else []
    return late + [one.control for one in verdicts if one.is_unsettled or one.status in noted]
