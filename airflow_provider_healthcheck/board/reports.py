"""The pages and REST calls for the scorecard, and for a slot's evidence."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import HTMLResponse

from airflow_provider_healthcheck._airflow.permissions import SessionDep
from airflow_provider_healthcheck.board.events import CsvResponse
from airflow_provider_healthcheck.board.exports import download, evidence_page, scorecard_csv, vendor_page
from airflow_provider_healthcheck.board.links import Links
from airflow_provider_healthcheck.board.rendering import REFUSABLE, PageDep
from airflow_provider_healthcheck.board.requests import FeedDep, MonitorDep, NowDep, ViewerDep
from airflow_provider_healthcheck.events.server.requests import Time
from airflow_provider_healthcheck.reports.evidence import SlotEvidence
from airflow_provider_healthcheck.reports.figures import DAY, Figure, Line, Scorecard
from airflow_provider_healthcheck.reports.server.evidence import gather_evidence
from airflow_provider_healthcheck.reports.server.report import (
    LABELS,
    ReportQuery,
    ScoredSlots,
    SlotsQuery,
    find_scored_slots,
    known_labels,
    make_scorecard,
    senders_of,
)

LINES_A_PAGE = 100
api = APIRouter(tags=["Reports"])
pages = APIRouter()
ReportDep = Annotated[ReportQuery, Query()]


@api.get("/report")
def get_report(query: ReportDep, session: SessionDep, viewer: ViewerDep, now: NowDep, monitor: MonitorDep) -> Scorecard:
    """The scorecard of a period: its total, a line for each source system, domain or feed, and the trend."""
    return make_scorecard(session, viewer, query, now, stale=not monitor.running)


@api.get("/report.csv", response_class=CsvResponse)
def export_report(card: Annotated[Scorecard, Depends(get_report)]) -> Response:
    """The scorecard's lines. A cell that a spreadsheet would run as a formula starts with a quote."""
    return download(scorecard_csv(card), "text/csv", "scorecard", card.total.start, card.total.end, "csv")


@api.get("/report.html", response_class=HTMLResponse, responses=REFUSABLE)
def export_vendor_page(
    query: ReportDep, session: SessionDep, viewer: ViewerDep, now: NowDep, monitor: MonitorDep
) -> Response:
    """One self-contained page about one source system or feed, to send to its vendor."""
    page = vendor_page(session, viewer, query, now, stale=not monitor.running)
    return download(page, "text/html", "scorecard", query.source_system or query.feed, *query.period(now), "html")


@api.get("/report/slots")
def list_scored_slots(
    query: Annotated[SlotsQuery, Query()], session: SessionDep, viewer: ViewerDep, now: NowDep
) -> ScoredSlots:
    """One page of the slots that a figure counts."""
    return find_scored_slots(session, viewer, query, now)


@api.get("/evidence/{name:path}")
def get_evidence(
    feed: FeedDep, slot: Time, session: SessionDep, viewer: ViewerDep, now: NowDep, monitor: MonitorDep
) -> SlotEvidence:
    """The proof for one slot: its declaration, files, checks and counts, what people did, and what the log lacks."""
    return gather_evidence(session, viewer, feed, slot, made_by=viewer.name, now=now, stale=not monitor.running)


@api.get("/evidence.html/{name:path}", response_class=HTMLResponse)
def export_evidence(evidence: Annotated[SlotEvidence, Depends(get_evidence)]) -> Response:
    """The same as one self-contained page."""
    return download(
        evidence_page(evidence), "text/html", "evidence", evidence.feed, f"{evidence.slot:%Y-%m-%dT%H%MZ}", "html"
    )


class ScorecardPageQuery(ReportQuery):
    offset: Annotated[int, Query(ge=0)] = 0


@pages.get("/scorecard")
def scorecard_page(query: Annotated[ScorecardPageQuery, Query()], page: PageDep, session: SessionDep) -> Response:
    card, url = make_scorecard(session, page.viewer, query, page.now, page.stale), Links(page.request).url

    def chosen(line: Line, by: str | None = None) -> dict[str, object]:
        return query.narrowed_to(line, by).model_dump(exclude={"by", "offset"}, exclude_defaults=True)

    def slots_url(line: Line, figure: Figure, by: str | None = None) -> str:
        return url("scorecard/slots", **chosen(line, by), figure=figure)

    today = page.now.date()
    return page.whole(
        "reports/scorecard.html",
        card=card,
        query=query,
        shown=card.lines[query.offset : query.offset + LINES_A_PAGE],
        has_one_sender=query.source_system
        or (query.feed and len(senders_of(session, page.viewer, query, page.now)) < 2),
        page_size=LINES_A_PAGE,
        chosen=chosen,
        slots_url=slots_url,
        labels={label: known_labels(session, page.viewer, label) for label in LABELS},
        periods={
            "Last 30 days": {},
            "This month": {"month": f"{today:%Y-%m}"},
            "Last month": {"month": f"{today.replace(day=1) - DAY:%Y-%m}"},
            "Last 365 days": {"start": today - 364 * DAY},
        },
    )


@pages.get("/scorecard/slots")
def scored_slots_page(query: Annotated[SlotsQuery, Query()], page: PageDep, session: SessionDep) -> Response:
    found = find_scored_slots(session, page.viewer, query, page.now)
    chosen = query.model_dump(exclude={"figure", "limit", "offset"}, exclude_defaults=True)
    return page.whole("reports/slots.html", found=found, query=query, chosen=chosen, period=query.period(page.now))
