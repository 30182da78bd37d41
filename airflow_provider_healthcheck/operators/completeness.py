"""Checking how many rows a stage holds."""

from typing import Any

from airflow_provider_healthcheck.core.declarations.counts import Completeness
from airflow_provider_healthcheck.operators.stages.base import StageOperator


class CompletenessOperator(StageOperator):
    """Count the slot's rows, and fail if there are too few, too many or an unusual number. Returns plain JSON.

    :param completeness: Without a feed, the limits. By default there must be one row.
    :param stage: With a feed, the stage to check. By default, every stage that it has a rule for.
    """

    def __init__(
        self, *, completeness: Completeness | list[Completeness] | None = None, stage: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if feed := self.feed:
            self._refuse_beside_feed(completeness=completeness)
            rules = [rule for rule in feed.completeness if stage in (None, rule.stage)]
            self.completeness = rules or [Completeness(stage=self.check_stage(feed, stage or self.source_stage))]
        else:
            given = completeness if isinstance(completeness, list) else [completeness]
            rules = [Completeness.model_validate(rule) for rule in given if rule] or [Completeness()]
            self.source_stage = stage or rules[0].stage
            self.completeness = [rule.model_copy(update={"stage": self.source_stage}) for rule in rules]
        self.name_connections()
