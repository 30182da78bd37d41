"""What tasks need to know about a feed's past: its baseline, its counts and what a person has waived.

The server publishes it, and can rebuild it from the log.
"""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import lru_cache

from pydantic import Field

from airflow_provider_healthcheck.events.model import stable_id
from airflow_provider_healthcheck.events.results import CheckResult, Control, FoundColumn, Outcome, TaskCheck
from airflow_provider_healthcheck.feeds.declarations.schema import Schema
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.formats.drift import expected_columns, is_never_a_name, with_conventions
from airflow_provider_healthcheck.models import Record

STATE_PREFIX = "healthcheck.state."
FEEDS_ARGUMENT = "healthcheck_feeds"
"""The key in a DAG's ``default_args`` that maps each feed's name to its declaration."""
BROKEN_FEEDS_ARGUMENT = "healthcheck_broken_feeds"
"""The key that maps a feed's name to why its declaration cannot be loaded."""
TASK_CHECKS_ARGUMENT = "healthcheck_task_checks"
"""The key that maps a feed's name to the JSON of the tasks that are among its checks."""
PUBLISHED_FEEDS_KEY = f"{STATE_PREFIX}published_feeds"
MOVES_KEY = f"{STATE_PREFIX}holiday_moves"
MOST_SLOTS_COMPARED = 8
PAST_SLOTS_FOR = timedelta(weeks=10)


def baseline_key(feed: str) -> str:
    return f"{STATE_PREFIX}baseline.{_told_apart(feed)}"


def history_key(feed: str) -> str:
    return f"{STATE_PREFIX}history.{_told_apart(feed)}"


def learned_key(feed: str) -> str:
    return f"{STATE_PREFIX}learned.{_told_apart(feed)}"


def _told_apart(feed: str) -> str:
    """On MySQL a Variable's key ignores case and accents, which would give two feeds one baseline."""
    return feed if feed.isascii() and feed == feed.lower() else f"{feed}.{stable_id(feed)[:8]}"


@lru_cache(maxsize=4096)
def parse_task_checks(text: str | None) -> tuple[TaskCheck, ...]:
    return tuple(map(TaskCheck.model_validate, json.loads(text or "[]")))


def declared_columns_id(schema: Schema | None) -> str | None:
    """Identifies the declared names and types, or is ``None`` when there are none."""
    if schema is None or not schema.columns:
        return None
    return stable_id([(name, column.type) for name, column in schema.columns.items()])


class Origin(Record):
    """Under ``origin`` in the details of a task's report."""

    backfill: bool = False
    undeclared: Slot | None = None
    """The slot of a check that has no feed, since the server cannot work it out."""


class Baseline(Record):
    """The columns of the first good delivery, or of a change that a person accepted."""

    columns: tuple[FoundColumn, ...]
    declared: str | None = None
    """``declared_columns_id`` when it was set. It holds only until the declaration is edited."""

    @property
    def is_a_row(self) -> bool:
        """Whether it was learned from a file with no header. The next good delivery then takes its place."""
        return self.declared is None and any(is_never_a_name(column.name) for column in self.columns)

    def holds_for(self, schema: Schema | None) -> bool:
        return self.declared == declared_columns_id(schema) and not self.is_a_row

    def columns_for(self, schema: Schema | None) -> tuple[FoundColumn, ...] | None:
        """What stands in for the declared columns. An edit to those does not change how the sender writes dates."""
        if self.holds_for(schema):
            return self.columns
        declared = expected_columns(None, schema)
        return with_conventions(declared, self.columns) if declared else None

    def learning_from(self, offered: "Baseline") -> "Baseline":
        """Only a person changes what a baseline says. A task may add a convention where it has none."""
        return Baseline(columns=with_conventions(self.columns, offered.columns), declared=self.declared)


class Recovery(Record):
    """A person's mark on one control of one slot."""

    waives: tuple[str, ...] = ()
    """To let the run continue: the ``waiver_fingerprint`` of each failed result."""


class Waiver(Recovery):
    slot: datetime
    control: Control


class PastSlot(Record):
    slot: datetime
    rows: dict[str, int]
    """The count of each stage whose completeness did not fail."""
    unusual: dict[str, int] = Field(default={}, exclude_if=lambda counts: not counts)
    """The counts that broke ``usual_within`` alone. One that a person let pass is in ``rows`` too."""
    digest: str | None = None


class History(Record):
    slots: tuple[PastSlot, ...] = ()
    """Recent slots, oldest first. Kept only for feeds that use ``usual_within`` or ``refuse_repeat``."""
    waivers: tuple[Waiver, ...] = ()
    nothing_sent: tuple[datetime, ...] = Field(default=(), exclude_if=lambda slots: not slots)
    """The latest slots of an optional feed that were looked for to the end, in vain."""


def worth_keeping(slots: Sequence[PastSlot], latest: datetime) -> tuple[PastSlot, ...]:
    """Of slots that are oldest first, the recent ones, and enough for a monthly feed's usual count however old."""
    older, last = slots[: -MOST_SLOTS_COMPARED - 1], slots[-MOST_SLOTS_COMPARED - 1 :]
    return (*(past for past in older if past.slot > latest - PAST_SLOTS_FOR), *last)


class Moves(Record):
    """An installation that has feeds from before holidays moved slots keeps the slots that they had."""

    since: datetime


class PublishedFeed(Record):
    declaration: str
    since: datetime
    """When it was first published."""
    slots_from: datetime | None = None
    """When it was last switched on or its slots were moved. Airflow runs no slot from before that."""


class PublishedFeeds(Record):
    feeds: dict[str, PublishedFeed] = {}  # noqa: RUF012


class LandedFile(Record):
    url: str
    size: int
    version: str


class Landed(Record):
    """What ``land`` saw, for ``verify``."""

    files: tuple[LandedFile, ...] = ()
    rows: int
    """The good rows."""
    quarantined: int = 0
    sums: dict[str, str] = {}  # noqa: RUF012
    """Exact totals of the good rows, as decimal text."""
    clean_files: tuple[str, ...] = ()
    fingerprint: str | None = None


def waiver_fingerprint(result: CheckResult) -> str:
    """Identifies these findings about these exact files, or these exact counts for a table."""
    findings = sorted((finding.code, finding.message) for finding in result.findings)
    counts = (result.rows, result.source_rows, result.quarantined)
    return stable_id(result.stage, result.source_stage, result.fingerprint, counts, findings)


def can_be_waived(result: CheckResult) -> bool:
    return result.outcome is Outcome.FAILED and result.waivable


def is_waived(result: CheckResult, slot: datetime, waivers: Iterable[Waiver]) -> bool:
    return can_be_waived(result) and any(
        (waiver.slot, waiver.control) == (slot, result.control) and waiver_fingerprint(result) in waiver.waives
        for waiver in waivers
    )
