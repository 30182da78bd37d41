"""The task behind ``verify``, and the operators that run one control on a stage."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import partial
from os import PathLike
from typing import Any, TypeVar

from airflow.sdk import XComArg
from pydantic import TypeAdapter

from airflow_provider_healthcheck.content.check import Check, check_all_fit
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.schema import Schema
from airflow_provider_healthcheck.feeds.declarations.stages import Completeness, Files, Reconciliation, Stage, Table
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.feeds.task.source import stage_assets, update_stage_assets
from airflow_provider_healthcheck.feeds.task.stage_wait import StageTask
from airflow_provider_healthcheck.names import LANDING
from airflow_provider_healthcheck.triggers.stage import StageTrigger
from airflow_provider_healthcheck.waits.task.polling import WaitMode, wait_on_worker

Rule = TypeVar("Rule", Completeness, Check)


class StageOperator(StageTask):
    def execute(self, context: Any, event: list[str] | None = None) -> dict[str, Any]:
        """``event`` is what the trigger saw, when the task resumes."""
        from airflow_provider_healthcheck.feeds.task.stage_checks import poll_stages

        self.skip_if_nothing_was_sent(context)
        poll = partial(poll_stages, self, context, event, StageTrigger)
        return wait_on_worker(self, poll, WaitMode.of(self.deferrable))

    def _rules(self, key: str, model: type[Rule], given: Any, stage: str | None) -> list[Rule]:
        """The feed's rules of this kind for the stage, or the task's own, which are all about its source."""
        if self.feed:
            self._refuse_beside_feed(**{key: given})
            stage = stage and self.check_stage(self.feed, stage)
            return [rule for rule in getattr(self.feed, key) if stage in (None, rule.stage)]
        rules = [model.model_validate(rule) for rule in (given if isinstance(given, Sequence) else [given]) if rule]
        self.source_stage = stage or (rules[0].stage if rules else LANDING)
        return [rule.model_copy(update={"stage": self.source_stage}) for rule in rules]


class CompletenessOperator(StageOperator):
    """Count the slot's rows, and fail if there are too few, too many or an unusual number. Returns plain JSON.

    :param feed: The feed to check. It supplies the source and the rules.
    :param source: Without a feed, a pattern, ``Files`` or a ``Table``. It is templated, and may also use ``slot``.
    :param conn_id: Without a feed, the connection to the store.
    :param name: Without a feed, the name on the board; by default ``dag_id.task_id``. It is templated.
    :param structure: Without a feed, what the files look like and how to read them.
    :param completeness: Without a feed, the limits. By default there must be at least one row.
    :param stage: With a feed, the stage to check. By default, every stage that it has a rule for.
    :param schema: Without a feed, the types and formats of the source's columns.
    :param ready_within: How long to wait for something else to load the stage, if the stage does not say.
    :param poll_every: The time between polls during that wait. By default, the feed's ``Arrival.poll_every``.
    :param deferrable: ``False`` waits by rescheduling, for an Airflow without a triggerer.
    """

    def __init__(
        self,
        *,
        feed: Feed | None = None,
        source: str | PathLike[str] | Files | Table | XComArg | None = None,
        conn_id: str | None = None,
        name: str | None = None,
        structure: Structure | None = None,
        completeness: Completeness | list[Completeness] | None = None,
        stage: str | None = None,
        schema: Schema | None = None,
        ready_within: timedelta | str = timedelta(0),
        poll_every: timedelta | str | None = None,
        deferrable: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            feed=feed,
            source=source,
            conn_id=conn_id,
            name=name,
            structure=structure,
            schema=schema,
            ready_within=ready_within,
            poll_every=poll_every,
            deferrable=deferrable,
            **kwargs,
        )
        rules = self._rules("completeness", Completeness, completeness, stage)
        self.completeness = rules or [Completeness(stage=stage or LANDING)]
        self.name_connections()


class ReconciliationOperator(StageOperator):
    """Compare the source's rows with the target's plus those quarantined. Returns plain JSON.

    :param feed: The feed to check. It supplies the source and the rules.
    :param source: Without a feed, a pattern, ``Files`` or a ``Table``. It is templated, and may also use ``slot``.
    :param conn_id: Without a feed, the connection to the store.
    :param name: Without a feed, the name on the board; by default ``dag_id.task_id``. It is templated.
    :param structure: Without a feed, what the files look like and how to read them.
    :param target: Without a feed, a ``Table``, ``Files`` or a pattern on the source's connection. With one, the name
        of the stage to check; by default, every stage that it reconciles.
    :param reconciliation: Without a feed, the rule, whose ``source`` and ``target`` name the two sides on the board.
        By default the counts must be equal.
    :param schema: Without a feed, the types and formats of the source's columns.
    :param ready_within: How long to wait for something else to load the stage, if the stage does not say.
    :param poll_every: The time between polls during that wait. By default, the feed's ``Arrival.poll_every``.
    :param deferrable: ``False`` waits by rescheduling, for an Airflow without a triggerer.
    """

    def __init__(
        self,
        *,
        feed: Feed | None = None,
        source: str | PathLike[str] | Files | Table | XComArg | None = None,
        conn_id: str | None = None,
        name: str | None = None,
        structure: Structure | None = None,
        target: Table | Files | str | None = None,
        reconciliation: Reconciliation | Mapping[str, Any] | None = None,
        schema: Schema | None = None,
        ready_within: timedelta | str = timedelta(0),
        poll_every: timedelta | str | None = None,
        deferrable: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            feed=feed,
            source=source,
            conn_id=conn_id,
            name=name,
            structure=structure,
            schema=schema,
            ready_within=ready_within,
            poll_every=poll_every,
            deferrable=deferrable,
            **kwargs,
        )
        if self.feed:
            self._refuse_beside_feed(reconciliation=reconciliation)
            self.reconciliation = self._declared_rules(self.feed, target)
        elif target is None or (isinstance(target, str) and "/" not in target):
            raise ValueError(f"Task {self.task_id!r} has nothing to compare with. Give target= a Table or Files.")
        else:
            if isinstance(target, str | PathLike):
                target = Files(path=str(target), conn_id=None if self.table else self.conn_id)
            rule = Reconciliation.model_validate(reconciliation or {})
            self.source_stage, self.reconciliation = rule.source, [rule]
            self.stages = {rule.target: TypeAdapter(Stage).validate_python(target)}
        self.name_connections()

    def _declared_rules(self, feed: Feed, target: Any) -> list[Reconciliation]:
        if target is not None and not isinstance(target, str):
            raise ValueError(f"Task {self.task_id!r} has feed=, so give target= the name of one of its stages.")
        if rules := [rule for rule in feed.reconciliation if target in (None, rule.target)]:
            return rules
        stage = self.check_stage(feed, target) if target else "..."
        raise ValueError(
            f"Task {self.task_id!r} has nothing to reconcile. Add Reconciliation(target={stage!r}) to the feed."
        )


class ContentOperator(StageOperator):
    """Run declared checks on the slot's rows. Returns plain JSON.

    :param feed: The feed to check. It supplies the source and the checks.
    :param source: Without a feed, a pattern, ``Files`` or a ``Table``. It is templated, and may also use ``slot``.
    :param conn_id: Without a feed, the connection to the store.
    :param name: Without a feed, the name on the board; by default ``dag_id.task_id``. It is templated.
    :param structure: Without a feed, what the files look like and how to read them.
    :param checks: Without a feed, the checks, which are all about the source.
    :param stage: With a feed, the stage to check. By default, every stage that it has a check for.
    :param schema: Without a feed, the types and formats of the source's columns.
    :param ready_within: How long to wait for something else to load the stage, if the stage does not say.
    :param poll_every: The time between polls during that wait. By default, the feed's ``Arrival.poll_every``.
    :param deferrable: ``False`` waits by rescheduling, for an Airflow without a triggerer.
    """

    def __init__(
        self,
        *,
        feed: Feed | None = None,
        source: str | PathLike[str] | Files | Table | XComArg | None = None,
        conn_id: str | None = None,
        name: str | None = None,
        structure: Structure | None = None,
        checks: Check | Sequence[Check] | None = None,
        stage: str | None = None,
        schema: Schema | None = None,
        ready_within: timedelta | str = timedelta(0),
        poll_every: timedelta | str | None = None,
        deferrable: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            feed=feed,
            source=source,
            conn_id=conn_id,
            name=name,
            structure=structure,
            schema=schema,
            ready_within=ready_within,
            poll_every=poll_every,
            deferrable=deferrable,
            **kwargs,
        )
        self.checks = self._rules("checks", Check, checks, stage)
        if not feed:
            check_all_fit(self.checks, {self.source_stage: self.schema}, [self.source_stage] if self.table else [])
        if not self.checks:
            raise ValueError(f"Task {self.task_id!r} has nothing to check. Declare a Check, on its feed or in checks=.")
        self.name_connections()


class VerifyOperator(StageOperator):
    """The task that ``verify`` makes. It updates the stage's asset when it passes."""

    def __init__(self, *, feed: Feed, stage: str, **kwargs: Any) -> None:
        super().__init__(feed=feed, **kwargs)
        if stage == LANDING:
            raise ValueError(
                f"Task {self.task_id!r}: land() checks {LANDING!r}. Give verify() one of the feed's stages."
            )
        self.stage = self.check_stage(feed, stage)
        self.completeness = [rule for rule in feed.completeness if rule.stage == stage]
        self.reconciliation = [rule for rule in feed.reconciliation if rule.target == stage]
        self.checks = [check for check in feed.checks if check.stage == stage]
        if not (self.completeness or self.reconciliation):
            self.completeness = [Completeness(stage=stage)]
        self.passes_stage = (feed.name, stage)
        self.outlets = [*self.outlets, *stage_assets(feed.name, stage)]
        self.name_connections()

    def execute(self, context: Any, event: list[str] | None = None) -> dict[str, Any]:
        summary = super().execute(context, event)
        update_stage_assets(context, summary["feed"], self.stage, {"slot": summary["slot"], "rows": summary["rows"]})
        return summary
