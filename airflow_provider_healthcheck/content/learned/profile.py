"""What is stored of one delivery. It holds shares, coarse magnitudes and hashes, and never a row's value."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from pydantic import Field

from airflow_provider_healthcheck.models import Record

VERSION = 1
"""Profiles of two versions are not compared, so raise it when a metric changes its meaning."""
LARGEST_PROFILE = 95_000
"""In bytes of JSON."""
FEWEST_TO_HASH = 20
MOST_COMMON = 12
ROW_HASHES = 128
HASH_DIGITS = 6
Kind = Literal["number", "date", "text", "empty"]
Cadence = Literal["hourly", "daily", "weekly", "monthly"]


class Metric(NamedTuple):
    column: str
    """Empty for a metric of the whole delivery."""
    name: str


ROWS = Metric("", "rows")


class ColumnProfile(Record):
    kind: Kind
    metrics: dict[str, float] = {}  # noqa: RUF012
    """A share that is missing is 0."""
    common: dict[str, float] = {}  # noqa: RUF012
    """The share of each of the commonest values that at least 20 rows have, by its hash."""
    present: frozenset[str] = Field(default=frozenset(), exclude=True, repr=False)
    """The hashes of all its codes, to tell a rare one from one that is gone. They are never stored."""


class Profile(Record):
    version: int
    rows: int
    """Exact."""
    sampled: int = 0
    """The rows that the rest is from. It is 0 if only the count is learned."""
    metrics: dict[str, float] = {}  # noqa: RUF012
    columns: dict[str, ColumnProfile] = {}  # noqa: RUF012
    left_out: tuple[str, ...] = ()
    """The columns that are ignored or did not fit."""
    more_left_out: int = 0
    """How many more were left out, if even their names did not fit."""
    row_hashes: str = ""
    """The smallest hashes of whole rows, dates aside."""
    digest: str = ""
    """One hash of all those rows, in any order."""

    def __hash__(self) -> int:
        return hash((self.rows, self.digest))

    def as_stored(self) -> "Profile":
        columns = {name: own.model_copy(update={"present": frozenset()}) for name, own in self.columns.items()}
        return self.model_copy(update={"columns": columns})


class Occasion(Record):
    """A slot's place in the calendar."""

    at: datetime
    local: datetime
    """On the feed's clock, with no zone."""
    cadence: Cadence
    """``hourly`` is any schedule with several slots a day."""
    marks: tuple[str, ...] = ()
    """Why it may be unlike the slots around it: ``holiday``, ``month_end`` or ``month_start``."""

    @property
    def age_unit(self) -> timedelta:
        return timedelta(hours=2) if self.cadence == "hourly" else timedelta(days=1)


class Lesson(Record):
    """One delivery, as it was judged. It travels in the content control's result."""

    occasion: Occasion
    profile: Profile
    unusual: tuple[Metric, ...] = ()
    """If there are any, the delivery is flagged, and nothing is learned from it until it is adopted."""
    adopts: tuple[datetime, ...] = ()
    """The slots, this one among them, of a warning that has now lasted long enough to be the new normal."""
    adopted: bool = False
    """Set in the history alone."""

    @property
    def is_learned(self) -> bool:
        return self.adopted or not self.unusual


def coarseness(count: float) -> float:
    """The fewer values a magnitude is of, the more it would say about one, so the more it is rounded."""
    return 0.01 if count >= FEWEST_TO_HASH else 0.05 if count >= 5 else 0.25
