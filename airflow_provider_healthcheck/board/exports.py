"""Files that leave the board: CSV that a spreadsheet opens as text, and pages that need nothing but themselves."""

import csv
import io
import re
from collections.abc import Iterable
from datetime import datetime

from fastapi import Response
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.board.links import STATIC_FOLDER
from airflow_provider_healthcheck.board.rendering import fill_template
from airflow_provider_healthcheck.board.requests import PAGE_HEADERS
from airflow_provider_healthcheck.events.server.requests import Reader
from airflow_provider_healthcheck.reports.evidence import SlotEvidence
from airflow_provider_healthcheck.reports.figures import Figure, Figures, Scorecard
from airflow_provider_healthcheck.reports.server.report import (
    ReportQuery,
    SlotsQuery,
    find_scored_slots,
    make_scorecard,
    senders_of,
)
from airflow_provider_healthcheck.reports.wording import EvidenceDocument
from airflow_provider_healthcheck.server.actions import RefusedError

# Without the mark, Excel reads UTF-8 as the local code page.
BYTE_ORDER_MARK = "\ufeff"
MOST_FAULTS_LISTED = 1000
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def csv_lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_as_text, row) for row in rows)
    return text.getvalue()


def _as_text(value: object) -> object:
    is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value


def scorecard_csv(card: Scorecard) -> str:
    header = [card.by, "start", "end", *Figures.model_fields, "previous_on_time_percent", "caveat"]
    rows = (
        [
            *(line.name, line.start, line.end, *line.figures.model_dump().values()),
            *(line.previous_on_time_percent, " ".join(card.caveats)),
        ]
        for line in card.lines
    )
    return BYTE_ORDER_MARK + csv_lines([header, *rows])


def vendor_page(session: Session, reader: Reader, query: ReportQuery, now: datetime, stale: bool) -> str:
    """It is made of scores alone, which hold no address, message or person."""
    if not (query.source_system or query.feed):
        raise RefusedError("This page is for sending to one vendor, so choose a source system or a feed.")
    query = query.model_copy(update={"by": "feed"})
    if not query.source_system:
        senders = senders_of(session, reader, query, now)
        if len(senders) > 1:
            raise RefusedError("More than one source system sent this feed then. Choose the one that the page is for.")
        # The days before, with which the page compares, may have been another's too.
        query = query.model_copy(update={"source_system": next(iter(senders), None)})
    card = make_scorecard(session, reader, query, now, stale)
    faulty = SlotsQuery(**query.model_dump(exclude={"by"}), figure=Figure.FAULTS, limit=MOST_FAULTS_LISTED)
    faults = find_scored_slots(session, reader, faulty, now)
    return _alone("reports/vendor.html", card=card, subject=query.source_system or query.feed, faults=faults, now=now)


def evidence_page(evidence: SlotEvidence) -> str:
    return _alone("reports/evidence.html", document=EvidenceDocument(evidence))


def _alone(template: str, **values: object) -> str:
    sheets = "".join((STATIC_FOLDER / f"{name}.css").read_text() for name in ("base", "components", "reports"))
    return fill_template(template, styles=re.sub(r"(?s)/\*.*?\*/", "", sheets), **values)


def download(content: str, media_type: str, *name: object) -> Response:
    """The last part of the name is its ending."""
    *parts, ending = (re.sub(r"[^\w-]+", "_", str(part), flags=re.ASCII)[:80] for part in name if part)
    headers = PAGE_HEADERS | {"Content-Disposition": f'attachment; filename="{"-".join(parts)}.{ending}"'}
    return Response(content, media_type=media_type, headers=headers)
