"""The learned checks of one slot, from its rows to their verdict. ``land`` and ``feed check`` both come here."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

from airflow_provider_healthcheck.content.learned.declaration import Anomalies
from airflow_provider_healthcheck.content.learned.history import Learned
from airflow_provider_healthcheck.content.learned.occasions import occasion_of
from airflow_provider_healthcheck.content.learned.profile import VERSION, Lesson, Occasion, Profile
from airflow_provider_healthcheck.content.results import LEARNED, Judged
from airflow_provider_healthcheck.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.events.results import Outcome
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.schedules.holidays import days_off
from airflow_provider_healthcheck.feeds.schedules.slots import Slot

if TYPE_CHECKING:
    from airflow_provider_healthcheck.formats.sample import Sampled
    from airflow_provider_healthcheck.tables.rows import Rows

log = logging.getLogger(__name__)


class Verdict(NamedTuple):
    judged: tuple[Judged, ...] = ()
    lesson: Lesson | None = None


def slot_occasion(feed: Feed, slot: Slot) -> Occasion:
    listed = [days_off(feed.holidays), days_off(feed.learning.holidays if feed.learning else ())]
    return occasion_of(slot.at, slot, lambda day: any(day in days for days in listed))


@dataclass(frozen=True)
class Learning:
    feed: Feed
    settings: Anomalies
    slot: Slot
    learned: Callable[[], Learned]
    diagnose: Callable[[Exception], Diagnosis]

    @classmethod
    def of(
        cls, feed: Feed | None, slot: Slot, learned: Callable[[], Learned], diagnose: Callable[[Exception], Diagnosis]
    ) -> Self | None:
        if not (feed and feed.learning) or feed.structure.is_opaque:
            return None
        return cls(feed, feed.learning, slot, learned, diagnose)

    @property
    def reads_rows(self) -> bool:
        """Where reading them costs money or time that the feed has not asked to spend, only their count is learned."""
        is_read_anyway = isinstance(self.feed.source, str) and self.feed.structure.read_all
        return is_read_anyway or isinstance(self.feed.anomalies, Anomalies)

    def judge_files(self, count: int, sample: "Callable[[Iterable[str]], Sampled] | None") -> Verdict:
        def profile(occasion: Occasion) -> Profile:
            from airflow_provider_healthcheck.content.learned.measuring import measure

            if sample is None:
                return Profile(version=VERSION, rows=count)
            cells, spellings, left_out = sample(self.settings.ignore)
            return measure(count, cells, occasion, spellings, left_out)

        return self._judge(count, profile)

    def judge_table(self, count: int, rows: "Rows") -> Verdict:
        def profile(occasion: Occasion) -> Profile:
            from airflow_provider_healthcheck.content.learned.tables import measure_table

            if not self.reads_rows:
                return Profile(version=VERSION, rows=count)
            return measure_table(rows, occasion, self.settings.ignore)

        return self._judge(count, profile)

    def _judge(self, count: int, profile: Callable[[Occasion], Profile]) -> Verdict:
        """A delivery with no rows has passed only because the feed allows it, and shows nothing of what is usual."""
        from airflow_provider_healthcheck.content.learned.judging import judge

        if not count:
            return Verdict()
        lesson = None
        try:
            occasion = slot_occasion(self.feed, self.slot)
            found = profile(occasion)
            judged, lesson = judge(self.settings, found, occasion, self.learned(), watch_columns=not self.feed.schema)
        except Exception as error:
            log.warning("The learned checks could not be made.", exc_info=True)
            diagnosis, advisory = self.diagnose(error), self.settings.severity == "warn"
            said = "The delivery could not be compared with what is usual. The task's log says why."
            judged = Judged(LEARNED, Outcome.UNCHECKED, said, diagnosis=diagnosis, advisory=advisory)
        return Verdict((judged,), lesson)
