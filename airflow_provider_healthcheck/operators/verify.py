"""Every check that a feed declares for one stage."""

from typing import Any

from airflow_provider_healthcheck.core.declarations.counts import Completeness
from airflow_provider_healthcheck.core.declarations.feed import Feed
from airflow_provider_healthcheck.core.declarations.names import LANDING
from airflow_provider_healthcheck.operators.stages.base import StageOperator
from airflow_provider_healthcheck.runtime.assets import stage_asset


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
        if not (self.completeness or self.reconciliation):
            self.completeness = [Completeness(stage=stage)]
        self.outlets = [*self.outlets, stage_asset(feed.name, stage)]
        self.name_connections()

    def execute(self, context: Any, event: list[str] | None = None) -> dict[str, Any]:
        summary = super().execute(context, event)
        asset = stage_asset(summary["feed"], self.stage)
        context["outlet_events"][asset].extra = {"slot": summary["slot"], "rows": summary["rows"]}
        return summary
