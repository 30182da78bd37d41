"""A task that checks stages, and its wait in the triggerer for something else to load them."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk.exceptions import AirflowSkipException

from airflow_provider_healthcheck.content.check import Check, name_references
from airflow_provider_healthcheck.errors.diagnosis import Cause, Diagnosis, ErrorKind
from airflow_provider_healthcheck.feeds.arrival import next_tick
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.schema import Schema
from airflow_provider_healthcheck.feeds.declarations.stages import Completeness, Files, Reconciliation, Stage
from airflow_provider_healthcheck.feeds.listing import Watch
from airflow_provider_healthcheck.feeds.task.poller import poll_together
from airflow_provider_healthcheck.feeds.task.reporting import landed, read_history
from airflow_provider_healthcheck.feeds.task.run_slot import resolve_run_slot
from airflow_provider_healthcheck.feeds.task.source import SourceTask
from airflow_provider_healthcheck.lineage.task.operator import ReportsLineage
from airflow_provider_healthcheck.models import suggest
from airflow_provider_healthcheck.names import LANDING
from airflow_provider_healthcheck.units import parse_duration
from airflow_provider_healthcheck.waits.task.polling import DeferredWait


class StageTask(ReportsLineage, SourceTask):
    """The stages that a task checks, the rules for them, and how long it waits for them."""

    def __init__(
        self,
        *,
        source: Any = None,
        schema: Schema | None = None,
        ready_within: timedelta | str = timedelta(0),
        poll_every: timedelta | str | None = None,
        deferrable: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(source=source, **kwargs)
        self.schema = self.control("schema", Schema, schema)
        if isinstance(source, Files):
            ready_within = source.ready_within or ready_within
        self.ready_within = self._duration("ready_within", ready_within)
        self.poll_every = None if poll_every is None else self._duration("poll_every", poll_every)
        if self.poll_every == timedelta(0):
            raise ValueError(f"Task {self.task_id!r}: poll_every is 0. Give the time to leave between polls.")
        self.deferrable = deferrable
        self.source_stage = LANDING
        self.stages: Mapping[str, Stage] = self.feed.stages if self.feed else {}
        self.completeness: Sequence[Completeness] = ()
        self.reconciliation: Sequence[Reconciliation] = ()
        self.checks: Sequence[Check] = ()

    def skip_if_nothing_was_sent(self, context: Any) -> None:
        """For a task that is not skipped along with ``land``, as one in another DAG is not."""
        if self.feed and self.feed.arrival and self.feed.arrival.optional:
            subject = resolve_run_slot(context, self.feed)
            if not landed(context, subject) and subject.slot.at in read_history(subject.name).nothing_sent:
                raise AirflowSkipException(f"Feed {subject.name!r} is optional, and nothing came for this slot.")

    def check_stage(self, feed: Feed, stage: str) -> str:
        known = [LANDING, *feed.stages]
        if stage not in known:
            raise ValueError(
                f"Task {self.task_id!r}: feed {feed.name!r} has no stage {stage!r}. {suggest(stage, known)}"
            )
        return stage

    def name_connections(self) -> None:
        """Breakers hold a task by its ``*conn_id`` attributes. Call this once the rules are set."""
        name_references(self, self.checks)
        named = [rule.stage for rule in self.completeness] + [check.stage for check in self.checks]
        named += [stage for rule in self.reconciliation for stage in (rule.target, rule.source)]
        places = [*map(self.stages.get, named), *(rule.quarantine for rule in self.reconciliation)]
        for number, conn_id in enumerate(dict.fromkeys(place.conn_id for place in places if place and place.conn_id)):
            setattr(self, f"stage_{number}_conn_id", conn_id)
        if self.source_stage not in named:
            self.conn_id = None

    def _duration(self, key: str, given: timedelta | str) -> timedelta:
        try:
            return parse_duration(given)
        except ValueError as error:
            raise ValueError(f"Task {self.task_id!r}: {key}: {error}") from None

    @property
    def longest_wait(self) -> timedelta:
        targets = {rule.stage for rule in self.completeness} | {rule.target for rule in self.reconciliation}
        targets |= {check.stage for check in self.checks}
        waits = [getattr(self.stages.get(stage, self.table), "ready_within", None) for stage in targets]
        return max(self.ready_within if wait is None else wait for wait in waits)


class DeferredStageWait(DeferredWait):
    """Ends once the places differ from ``seen`` and have held still for one poll, or at ``until``.

    It only counts rows and lists files. The worker judges them.
    """

    def __init__(self, watches: list[str], seen: list[str] | None, until: str, rules: Sequence[str]) -> None:
        super().__init__(rules)
        self._watches = [Watch.model_validate_json(watch) for watch in watches]
        self._seen, self._until = seen, datetime.fromisoformat(until)

    async def begin(self) -> datetime | None:
        return self._next_poll()

    async def poll(self) -> datetime | None:
        before, found = self.event, await asyncio.gather(*map(self._signature, self._watches))
        if failures := [each for each in found if isinstance(each, Diagnosis)]:
            self.event = None
            gravest = next((each for each in failures if each.kind is not ErrorKind.TRANSIENT), failures[0])
            return self._next_poll() if self.waits_out(gravest) else None
        self.event, self.failed_polls = found, 0
        return None if before == found != self._seen else self._next_poll()

    def _next_poll(self) -> datetime | None:
        now = datetime.now(UTC)
        return min(next_tick(now, self._watches[0].poll_every), self._until) if now < self._until else None

    async def _signature(self, watch: Watch) -> str | Diagnosis:
        try:
            return (await poll_together(watch))[0].signature
        except Exception as error:
            diagnosis = await self.diagnose(error, watch.source)
            # The load may be what creates the table.
            return diagnosis.cause.value if watch.table and diagnosis.cause is Cause.NOT_FOUND else diagnosis
