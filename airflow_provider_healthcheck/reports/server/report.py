"""The scorecard of a period, and the slots behind any of its figures, for the feeds that a reader may see."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime
from typing import Annotated, Any, Self, get_args

from pydantic import AfterValidator, Field, ValidationInfo, field_validator
from sqlalchemy import ColumnElement, Row, and_, exists, func, select, true
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.events.server.requests import Filters, Reader, Text, readable
from airflow_provider_healthcheck.feeds.server.slots import find_feed
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.reports.figures import (
    COUNTED,
    DAY,
    Figure,
    Figures,
    Grouping,
    Line,
    Scorecard,
    Step,
    step_around,
    step_for,
    steps_between,
)
from airflow_provider_healthcheck.reports.scores import Punctuality, Quality, Score
from airflow_provider_healthcheck.reports.server.scores import UNCOUNTED
from airflow_provider_healthcheck.server.db.tables import feed_table, score_table, slot_table
from airflow_provider_healthcheck.units import check_year

USUAL_DAYS = 30
LABELS = ("source_system", "domain")
Day = Annotated[date, AfterValidator(check_year)]
Tally = Row[Any]
feed, score = feed_table.c, score_table.c
_SETS: dict[Figure, ColumnElement[bool]] = {
    **{figure: score[field] == value for figure, (field, value) in COUNTED.items()},
    Figure.DUE: true(),
    Figure.CORRECTIONS: score.corrections > 0,
    Figure.FAULTS: score.arrival.in_([Punctuality.LATE, Punctuality.MISSING]) | (score.quality == Quality.WRONG),
}


class Selection(Filters):
    start: Day | None = Field(default=None, description="The first day, on each feed's clock. By default, 30 in all.")
    end: Day | None = Field(default=None, description="The last day, which is included. By default, today.")
    month: str | None = Field(default=None, description="A whole month, such as 2027-01, in place of start and end.")
    source_system: Text | None = None
    domain: Text | None = None
    feed: Text | None = None
    no_source_system: bool = Field(default=False, description="Only feeds that have no source system.")
    no_domain: bool = Field(default=False, description="Only feeds that have no domain.")

    @field_validator("end")
    @classmethod
    def _not_before_start(cls, end: date | None, info: ValidationInfo) -> date | None:
        if end and (start := info.data.get("start")) and start > end:
            raise ValueError(f"The period must not end before it starts, but it is from {start} to {end}.")
        return end

    @field_validator("month")
    @classmethod
    def _is_a_month(cls, month: str | None, info: ValidationInfo) -> str | None:
        if month and (info.data.get("start") or info.data.get("end")):
            raise ValueError("Give either a month, or a start and an end.")
        try:
            return month and check_year(date.fromisoformat(f"{month}-01")) and month
        except ValueError:
            raise ValueError("Give a month, such as 2027-01.") from None

    def period(self, now: datetime) -> tuple[date, date]:
        if self.month:
            return step_around(date.fromisoformat(f"{self.month}-01"), "month")
        end = self.end or max(now.date(), self.start or date.min)
        return self.start or end - (USUAL_DAYS - 1) * DAY, end

    def narrowed_to(self, line: Line, by: str | None = None) -> Self:
        """The slots that a line of the scorecard counts."""
        named = {by: line.name} if line.name else {f"no_{by}": True}
        changes = {"start": line.start, "end": line.end, "month": None}
        return self.model_copy(update=changes | (named if by in (*LABELS, "feed") else {}))


class ReportQuery(Selection):
    by: Grouping = "source_system"


class SlotsQuery(Selection):
    figure: Figure = Figure.DUE
    limit: int = Field(default=100, ge=1, le=1000)
    offset: int = Field(default=0, ge=0, le=10**9)


class ScoredSlot(Score):
    feed: str
    slot: datetime
    timezone: str
    on_the_board: bool = Field(description="False once clean has deleted the slot, and only this score is left.")


class ScoredSlots(Record):
    total: int
    slots: list[ScoredSlot] = Field(description="Newest first.")


def _chosen(reader: Reader, selection: Selection, start: date, end: date) -> Iterator[ColumnElement[bool]]:
    yield from (score.feed == feed.name, readable(reader, feed.dag_id), score.day.between(start, end))
    if selection.feed:
        yield score.feed == selection.feed
    for label in LABELS:
        # A slot belongs to whoever sent the feed then. One from before the feed had a label takes today's.
        if name := getattr(selection, label):
            yield (score[label] == name) | and_(score[label].is_(None), feed[label] == name)
        if getattr(selection, f"no_{label}"):
            yield and_(score[label].is_(None), feed[label].is_(None))


def _tally(session: Session, chosen: Sequence[ColumnElement[bool]], *keys: ColumnElement[Any]) -> Sequence[Tally]:
    alike = (*keys, score.arrival, score.quality, score.put_right)
    sums = (
        func.count().label("slots"),
        func.sum(score.corrections).label("corrections"),
        func.count(score.recovery_seconds).label("timed"),
        func.sum(score.recovery_seconds).label("seconds"),
        func.max(score.recovery_seconds).label("longest"),
    )
    return session.execute(select(*alike, *sums).where(*chosen).group_by(*alike)).all()


def _grouped(tallies: Sequence[Tally], key: Callable[[Tally], Any]) -> dict[Any, list[Tally]]:
    groups = defaultdict(list)
    for tally in tallies:
        if tally.arrival != UNCOUNTED:
            groups[key(tally)].append(tally)
    return groups


def make_scorecard(session: Session, reader: Reader, query: ReportQuery, now: datetime, stale: bool) -> Scorecard:
    if query.feed:
        find_feed(session, reader, query.feed)
    start, end = query.period(now)
    chosen = list(_chosen(reader, query, start, end))
    earlier = list(_chosen(reader, query, start - (end - start) - DAY, start - DAY))
    keys = (score.feed, score.source_system, score.domain)
    tallies, before = _tally(session, chosen, *keys), _tally(session, earlier, *keys)
    if any(tally.arrival == UNCOUNTED for tally in before):
        before = []
    today = {row.name: row for row in session.execute(select(feed.name, feed.source_system, feed.domain))}

    def label(name: str) -> Callable[[Tally], str | None]:
        return lambda tally: getattr(tally, name) or getattr(today[tally.feed], name) or None

    def lines(key: Callable[[Tally], str | None]) -> list[Line]:
        previous = {name: Figures.of(group) for name, group in _grouped(before, key).items()}
        return [
            Line(name=name, start=start, end=end, figures=Figures.of(group), previous=previous.get(name))
            for name, group in _grouped(tallies, key).items()
        ]

    by_time = next((step for step in get_args(Step) if step == query.by), None)
    step = by_time or step_for(start, end)
    trend = _trend(_tally(session, chosen, score.day), step, start, end)
    nothing = Line(name=None, start=start, end=end, figures=Figures.of([]))
    return Scorecard(
        by=query.by,
        total=next(iter(lines(lambda _: None)), nothing),
        lines=trend if by_time else sorted(lines(label(query.by)), key=_least_punctual_first),
        step=step,
        trend=trend,
        source_systems=sorted(_grouped(tallies, label("source_system")), key=lambda name: name or ""),
        uncounted=sum(tally.slots for tally in tallies if tally.arrival == UNCOUNTED),
        stale=stale,
    )


def _least_punctual_first(line: Line) -> tuple[object, ...]:
    shares = (line.figures.on_time_percent, line.figures.right_first_time_percent)
    return *(101 if share is None else share for share in shares), line.name or ""


def _trend(tallies: Sequence[Tally], step: Step, start: date, end: date) -> list[Line]:
    steps = _grouped(tallies, lambda tally: step_around(tally.day, step)[0])
    return [
        Line(
            name=f"{first:%Y-%m}" if step == "month" else first.isoformat(),
            start=max(first, start),
            end=min(last, end),
            figures=Figures.of(steps.get(first, [])),
        )
        for first, last in (steps_between(min(steps), max(steps), step) if steps else ())
    ]


def find_scored_slots(session: Session, reader: Reader, query: SlotsQuery, now: datetime) -> ScoredSlots:
    if query.feed:
        find_feed(session, reader, query.feed)
    chosen = (*_chosen(reader, query, *query.period(now)), score.arrival != UNCOUNTED, _SETS[query.figure])
    newest = select(score_table, feed.timezone).where(*chosen).order_by(score.slot.desc(), score.feed)
    page = newest.limit(query.limit).offset(query.offset).subquery()
    is_kept = exists().where(slot_table.c.feed == page.c.feed, slot_table.c.slot == page.c.slot)
    rows = session.execute(select(page, is_kept.label("on_the_board")).order_by(page.c.slot.desc(), page.c.feed))
    return ScoredSlots(
        slots=[ScoredSlot.model_validate(row._asdict()) for row in rows],
        total=session.execute(select(func.count()).select_from(score_table).where(*chosen)).scalar_one(),
    )


def known_labels(session: Session, reader: Reader, label: str) -> list[str]:
    names = select(feed[label]).where(readable(reader, feed.dag_id), feed[label].is_not(None)).distinct()
    return sorted(session.scalars(names), key=str.casefold)
