"""The marks of a feed's charts, from its slots, newest first."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from math import ceil
from statistics import median
from typing import NamedTuple

from airflow_provider_healthcheck.core.checks import Control
from airflow_provider_healthcheck.core.declarations.names import LANDING
from airflow_provider_healthcheck.core.status.model import SlotStatus, Status
from airflow_provider_healthcheck.server.web import formatting
from airflow_provider_healthcheck.server.web.axes import centres, count_axis, minute_axis

MINUTE = timedelta(minutes=1)
_MOST_LABELS = 5
_WIDEST_BAR = 6.0
_ROW_CONTROLS = (Control.STRUCTURE, Control.COMPLETENESS)


class Mark(NamedTuple):
    x: float
    y: float
    status: Status
    text: str


@dataclass(frozen=True)
class Chart:
    ticks: list[tuple[float, str]]
    labels: list[tuple[float, str]]
    marks: list[Mark]
    width: float = 0
    zero_y: float = 100
    grace_y: float = 100


def usual_lateness(slots: Sequence[SlotStatus]) -> timedelta | None:
    """Negative when early."""
    known = [minutes for minutes in map(_minutes_late, slots) if minutes is not None]
    return median(known) * MINUTE if known else None


def arrival_chart(slots: Sequence[SlotStatus]) -> Chart | None:
    """A delivery that is overdue and has not come is drawn at the top."""
    drawn = [(x, slot, _minutes_late(slot)) for x, slot in _placed(slots) if _has_arrival_news(slot)]
    if not drawn:
        return None
    grace = (slots[0].slot.breached_at - slots[0].slot.due) / MINUTE
    late = [minutes for _, _, minutes in drawn if minutes is not None]
    headroom = 1.2 * max([grace, 1, *late]) if len(late) < len(drawn) else 0
    axis = minute_axis([grace, headroom, *late])
    marks = [
        Mark(x, 0 if minutes is None else axis.y(minutes), _arrival(slot), _arrival_text(slot))
        for x, slot, minutes in drawn
    ]
    ticks = [(axis.y(tick), _offset(tick)) for tick in axis.ticks]
    return Chart(ticks, _labels(slots), marks, zero_y=axis.y(0), grace_y=axis.y(grace))


def row_chart(slots: Sequence[SlotStatus]) -> Chart | None:
    drawn = [(x, slot, slot.rows[LANDING]) for x, slot in _placed(slots) if LANDING in slot.rows]
    if not drawn:
        return None
    axis = count_axis([rows for _, _, rows in drawn])
    marks = [
        Mark(x, axis.y(rows), _rows_status(slot), f"{slot.slot.describe()}: {formatting.counted(rows, 'row')}")
        for x, slot, rows in drawn
    ]
    ticks = [(axis.y(tick), formatting.short_number(tick)) for tick in axis.ticks]
    return Chart(ticks, _labels(slots), marks, width=min(_WIDEST_BAR, round(66 / len(slots), 2)))


def _placed(slots: Sequence[SlotStatus]) -> list[tuple[float, SlotStatus]]:
    return list(zip(centres(len(slots)), reversed(slots), strict=True))


def _labels(slots: Sequence[SlotStatus]) -> list[tuple[float, str]]:
    labelled = _placed(slots)[:: -ceil(len(slots) / _MOST_LABELS)]
    days_differ = len({slot.slot.day for _, slot in labelled}) == len(labelled)
    describe = formatting.day if days_differ else formatting.clock
    return [(x, describe(slot.slot.at, slot.slot.timezone)) for x, slot in labelled]


def _arrival(slot: SlotStatus) -> Status:
    return slot.controls[Control.ARRIVAL].status


def _has_arrival_news(slot: SlotStatus) -> bool:
    return slot.arrived_at is not None or slot.on_time is False or _arrival(slot).at_risk


def _arrival_text(slot: SlotStatus) -> str:
    verdict = slot.controls[Control.ARRIVAL]
    return f"{slot.slot.describe()}: {verdict.label}. {verdict.found}"


def _rows_status(slot: SlotStatus) -> Status:
    return min((slot.controls[control].status for control in _ROW_CONTROLS), key=lambda status: status.rank)


def _minutes_late(slot: SlotStatus) -> float | None:
    return (slot.arrived_at - slot.slot.due) / MINUTE if slot.arrived_at else None


def _offset(minutes: int) -> str:
    return f"{'+' if minutes > 0 else '−'}{formatting.span(minutes * MINUTE)}" if minutes else "Due"
