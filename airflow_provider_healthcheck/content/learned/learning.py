"""The learned checks of one slot, from its rows to their verdict. ``land`` and ``feed check`` both come here."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

from airflow_provider_healthcheck.content.learned.declaration import Anomalies
from airflow_provider_healthcheck.content.learned.history import Learned
from airflow_provider_healthcheck.content.learned.occasions import holidays_of, occasion_of
from airflow_provider_healthcheck.content.learned.profile import VERSION, Lesson, Occasion, Profile
from airflow_provider_healthcheck.content.results import LEARNED, NOTHING_TO_IGNORE, Judged
from airflow_provider_healthcheck.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.events.results import Control, Finding, Outcome
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.models import suggest
from airflow_provider_healthcheck.text import quote_name

if TYPE_CHECKING:
    from airflow_provider_healthcheck.formats.sample import Sampled
    from airflow_provider_healthcheck.tables.rows import Rows

log = logging.getLogger(__name__)


class Verdict(NamedTuple):
    judged: tuple[Judged, ...] = ()
    lesson: Lesson | None = None


def slot_occasion(feed: Feed, slot: Slot) -> Occasion:
    return occasion_of(slot.at, slot, holidays_of(feed))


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
        if not (feed and feed.learning):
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
            found, learned = profile(occasion), self.learned()
            judged, lesson = judge(self.settings, found, occasion, learned, watch_columns=not self.feed.schema)
            judged = self._with_unknown_names(judged, found, learned)
        except Exception as error:
            log.warning("The learned checks could not be made.", exc_info=True)
            diagnosis, advisory = self.diagnose(error), self.settings.severity == "warn"
            said = "The delivery could not be compared with what is usual. The task's log says why."
            judged = Judged(LEARNED, Outcome.UNCHECKED, said, diagnosis=diagnosis, advisory=advisory)
        return Verdict((judged,), lesson)

    def _with_unknown_names(self, judged: Judged, profile: Profile, learned: Learned) -> Judged:
        """Only a delivery can show that a name in ``ignore`` is misspelt, since a schema need not list every column."""
        if not (self.settings.ignore and profile.sampled) or profile.more_left_out:
            return judged
        profiles = [profile, *(lesson.profile for lesson in learned.lessons)]
        names = dict.fromkeys(name for one in profiles for name in (*one.columns, *one.left_out))
        known = set(map(column_key, [*names, *((self.feed.schema and self.feed.schema.columns) or ())]))
        findings = tuple(
            Finding(
                control=Control.CONTENT,
                code=NOTHING_TO_IGNORE,
                check=LEARNED,
                message=f"anomalies.ignore names {quote_name(name)}, which is no column. {suggest(name, names)}",
            )
            for name in self.settings.ignore
            if column_key(name) not in known
        )
        if not findings:
            return judged
        if not judged.findings:
            judged = replace(judged, outcome=Outcome.WARNING, found=findings[0].message)
        return replace(judged, findings=(*judged.findings, *findings))
