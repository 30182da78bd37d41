"""Checking a stage after it is loaded."""

from typing import Any

from airflow_provider_healthcheck.authoring.land import require_feed
from airflow_provider_healthcheck.core.declarations.feed import Feed
from airflow_provider_healthcheck.operators.verify import VerifyOperator


def verify(feed: Feed, stage: str, **task_arguments: Any) -> VerifyOperator:
    """A task that applies the feed's completeness and reconciliation rules to ``stage``, then updates its asset.

    A stage with no rule must hold at least one row. ``ready_within`` is the wait for a stage that declares none.
    Other arguments are the task's, such as ``task_id`` or ``retries``.
    """
    task_arguments.setdefault("task_id", f"verify_{require_feed(feed, 'verify').name}_{stage}")
    return VerifyOperator(feed=feed, stage=stage, **task_arguments)
