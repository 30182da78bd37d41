"""Checking that one stage's rows all reached another."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from pydantic import TypeAdapter

from airflow_provider_healthcheck.core.declarations.counts import Reconciliation
from airflow_provider_healthcheck.core.declarations.feed import Feed
from airflow_provider_healthcheck.core.declarations.stages import Files, Stage, Table
from airflow_provider_healthcheck.operators.stages.base import StageOperator


class ReconciliationOperator(StageOperator):
    """Compare the source's rows with the target's plus those quarantined. Returns plain JSON.

    :param target: Without a feed, a ``Table``, ``Files`` or a pattern on the source's connection. With one, the name
        of the stage to check; by default, every stage that it reconciles.
    :param reconciliation: Without a feed, the rule, whose ``source`` and ``target`` name the two sides on the board.
        By default the counts must be equal.
    """

    def __init__(
        self,
        *,
        target: Table | Files | str | None = None,
        reconciliation: Reconciliation | Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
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
