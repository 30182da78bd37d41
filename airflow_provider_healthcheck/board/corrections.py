"""The REST calls for a slot's deliveries, and for loading a correction."""

from fastapi import APIRouter

from airflow_provider_healthcheck._airflow.permissions import SessionDep
from airflow_provider_healthcheck.board.feeds import require_clearing
from airflow_provider_healthcheck.board.rendering import REFUSABLE
from airflow_provider_healthcheck.board.requests import ActingDep, EditableFeedDep, FeedDep, ViewerDep
from airflow_provider_healthcheck.corrections.server import loading
from airflow_provider_healthcheck.corrections.server.views import SlotDeliveries, describe_deliveries
from airflow_provider_healthcheck.events.server.requests import Time
from airflow_provider_healthcheck.feeds.server.slots import find_slot
from airflow_provider_healthcheck.server.actions import Done, ReviewedRequest

api = APIRouter(tags=["Feeds"])
pages = APIRouter()


@api.get("/deliveries/{name:path}")
def get_deliveries(feed: FeedDep, slot: Time, session: SessionDep, viewer: ViewerDep) -> SlotDeliveries:
    """Each delivery of one slot with its files, and any correction that has not been loaded."""
    return describe_deliveries(session, viewer, feed.name, find_slot(session, feed, slot).slot.at, every_file=True)


@api.post("/feeds/{name:path}/load-correction", responses=REFUSABLE)
def load_correction(feed: EditableFeedDep, request: ReviewedRequest, acting: ActingDep, viewer: ViewerDep) -> Done:
    """Run this slot's landing task and every task after it again, on the files as they are now."""
    require_clearing(viewer, feed)
    return loading.load_correction(acting, feed, request)
