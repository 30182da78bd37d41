"""The scorecard of a period, and the slots behind any of its figures, for the feeds that a reader may see."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from typing import Annotated, Any, Self, get_args

from pydantic import AfterValidator, Field, ValidationInfo, field_validator
from sqlalchemy import ColumnElement, and_, exists, func, select, true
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
    ScoreTally,
    Step,
    share_of,
    step_around,
    step_for,
    steps_between,
)
from airflow_provider_healthcheck.reports.scores import Punctuality, Quality, Score
from airflow_provider_healthcheck.reports.server.scores import UNCOUNTED, of_this_team
from airflow_provider_healthcheck.server.db.tables import feed_table, score_table, slot_table
from airflow_provider_healthcheck.units import check_year

USUAL_DAYS = 30
LABELS = ("source_system", "domain")
Day = Annotated[date, AfterValidator(check_year)]
Conditions = Sequence[ColumnElement[bool]]
feed, score = feed_table.c, score_table.c
_SETS: dict[Figure, ColumnElement[bool]] = {
    **{figure: score[field] == value for figure, (field, value) in COUNTED.items()},
    Figure.DUE: true(),
    Figure.CORRECTIONS: score.corrections > 0,
    Figure.FAULTS: score.arrival.in_([Punctuality.LATE, Punctuality.MISSING]) | (score.quality == Quality.WRONG),
}


class Selection(Filters):
    start: Day | None = Field(
        default=None, description="The first day, in each feed's time zone. By default the period has 30 days."
    )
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
            return month and f"{check_year(date.fromisoformat(f'{month}-01')):%Y-%m}"
        except ValueError:
            raise ValueError("Give a month, such as 2027-01.") from None

    def period(self, now: datetime) -> tuple[date, date]:
        if self.month:
            return step_around(date.fromisoformat(f"{self.month}-01"), "month")
        end = self.end or max(now.date(), self.start or date.min)
        return self.start or end - (USUAL_DAYS - 1) * DAY, end

    def narrowed_to(self, line: Line, by: str | None = None) -> Self:
        """The slots that a line of the scorecard counts."""
        changes: dict[str, object] = {"start": line.start, "end": line.end, "month": None}
        if by and by in (*LABELS, "feed"):
            changes[by if line.name else f"no_{by}"] = line.name or True
        return self.model_copy(update=changes)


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
    yield from (score.feed == feed.name, readable(reader, feed.dag_id), score.day.between(start, end), of_this_team())
    if selection.feed:
        yield score.feed == selection.feed
    for label in LABELS:
        # A slot belongs to whoever sent the feed then. One from before the feed had a label takes today's.
        if name := getattr(selection, label):
            yield (score[label] == name) | and_(score[label].is_(None), feed[label] == name)
        if getattr(selection, f"no_{label}"):
            yield and_(score[label].is_(None), feed[label].is_(None))


def _tally(session: Session, chosen: Conditions, *keys: ColumnElement[Any]) -> list[tuple[Sequence[Any], ScoreTally]]:
    alike, seconds = (score.arrival, score.quality, score.put_right), score.recovery_seconds
    sums = (func.count(), func.sum(score.corrections), func.count(seconds), func.sum(seconds), func.max(seconds))
    rows = session.execute(select(*keys, *alike, *sums).where(*chosen).group_by(*keys, *alike))
    return [(row[: len(keys)], ScoreTally(*row[len(keys) :])) for row in rows]


def _figures(tallies: Iterable[tuple[Any, ScoreTally]]) -> dict[Any, Figures]:
    groups = defaultdict(list)
    for key, tally in tallies:
        if tally.arrival != UNCOUNTED:
            groups[key].append(tally)
    return {key: Figures.of(group) for key, group in groups.items()}


class _Names:
    """The line to which a feed's slots belong, given the label that their scores have."""

    def __init__(self, session: Session, by: str) -> None:
        self.keys = (score.feed, score[by]) if by in LABELS else (score.feed,)
        self._today = dict(session.execute(select(feed.name, feed[by] if by in LABELS else feed.name)).all())

    def of(self, name: str, label: str | None = None) -> str | None:
        return label or self._today.get(name) or None


def _on_time_shares(
    session: Session, chosen: Conditions, names: _Names
) -> tuple[float | None, dict[Any, float | None]]:
    """In all, and for each line. There are none while some of the slots are uncounted."""
    on_time, judged = Counter[str | None](), Counter[str | None]()
    query = select(score.arrival, func.count(), *names.keys).where(*chosen, score.arrival != Punctuality.NOT_JUDGED)
    for arrival, slots, *key in session.execute(query.group_by(*names.keys, score.arrival)):
        if arrival == UNCOUNTED:
            return None, {}
        judged[names.of(*key)] += slots
        on_time[names.of(*key)] += slots if arrival == Punctuality.ON_TIME else 0
    return share_of(on_time.total(), judged.total()), {name: share_of(on_time[name], judged[name]) for name in judged}


def make_scorecard(session: Session, reader: Reader, query: ReportQuery, now: datetime, stale: bool) -> Scorecard:
    if query.feed:
        find_feed(session, reader, query.feed)
    start, end = query.period(now)
    chosen, names = list(_chosen(reader, query, start, end)), _Names(session, query.by)
    earlier = list(_chosen(reader, query, start - (end - start) - DAY, start - DAY))
    total_before, before = _on_time_shares(session, earlier, names)
    by_time = next((step for step in get_args(Step) if step == query.by), None)
    step, days = by_time or step_for(start, end), _tally(session, chosen, score.day)
    tallies = days if by_time else _tally(session, chosen, *names.keys)
    total = Figures.of(tally for _, tally in tallies if tally.arrival != UNCOUNTED)
    lines = trend = _trend(_figures((step_around(day, step)[0], tally) for (day,), tally in days), step, start, end)
    if not by_time:
        lines = [
            Line(name=name, start=start, end=end, figures=figures, previous_on_time_percent=before.get(name))
            for name, figures in _figures((names.of(*key), tally) for key, tally in tallies).items()
        ]
    return Scorecard(
        by=query.by,
        total=Line(name=None, start=start, end=end, figures=total, previous_on_time_percent=total_before),
        lines=lines if by_time else sorted(lines, key=_least_punctual_first),
        step=step,
        trend=trend,
        uncounted=sum(tally.slots for _, tally in tallies if tally.arrival == UNCOUNTED),
        stale=stale,
    )


def senders_of(session: Session, reader: Reader, selection: Selection, now: datetime) -> set[str | None]:
    names = _Names(session, "source_system")
    query = select(*names.keys).where(*_chosen(reader, selection, *selection.period(now))).distinct()
    return {names.of(*key) for key in session.execute(query)}


def _least_punctual_first(line: Line) -> tuple[object, ...]:
    shares = (line.figures.on_time_percent, line.figures.right_first_time_percent)
    return *(101 if share is None else share for share in shares), line.name or ""


def _trend(steps: dict[date, Figures], step: Step, start: date, end: date) -> list[Line]:
    return [
        Line(
            name=f"{first:%Y-%m}" if step == "month" else first.isoformat(),
            start=max(first, start),
            end=min(last, end),
            figures=steps.get(first) or Figures.of([]),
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
