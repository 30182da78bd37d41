"""The DAG of a feed that comes with no code: it lands the delivery and verifies what something else loads."""

import logging
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from airflow.sdk import DAG, BaseOperator, get_parsing_context
from airflow.sdk.exceptions import AirflowFailException

from airflow_provider_healthcheck.authoring.feed_dag import feed_dag
from airflow_provider_healthcheck.authoring.land import land
from airflow_provider_healthcheck.authoring.verify import verify
from airflow_provider_healthcheck.core.declarations.feed import Feed
from airflow_provider_healthcheck.core.feed_state import BROKEN_FEEDS_ARGUMENT

log = logging.getLogger(__name__)

READY_WITHIN = timedelta(hours=2)


def is_wanted(name: str) -> bool:
    """A worker parses the file for one DAG only, and need not build the others."""
    return get_parsing_context().dag_id in (None, name)


def watching_dag(feed: Feed, dag_arguments: Mapping[str, Any], **task_arguments: Any) -> DAG:
    with feed_dag(feed, **dag_arguments) as dag:
        landed = land(feed, **task_arguments)
        checks = {stage: verify(feed, stage, ready_within=READY_WITHIN, **task_arguments) for stage in feed.stages}
        landed >> list(checks.values())
        order = list(checks)
        for rule in feed.reconciliation:
            # A stage is compared with its source only once that is ready. Stages are declared in the order of the flow.
            if rule.source in checks and order.index(rule.source) < order.index(rule.target):
                checks[rule.source] >> checks[rule.target]
    return dag


def broken_dag(name: str, problem: str) -> DAG:
    """Stands in for a feed that cannot be read: the board shows why, and goes on expecting its deliveries."""
    log.error("The feed %s cannot be loaded. %s", name, problem)
    arguments = {BROKEN_FEEDS_ARGUMENT: {name: problem}}
    with DAG(name, schedule=None, description=problem[:1000], tags={"broken feed"}, default_args=arguments) as dag:
        _Broken(task_id="fix_the_declaration", problem=problem, retries=0)
    return dag


class _Broken(BaseOperator):
    def __init__(self, *, problem: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.problem = problem

    def execute(self, context: Any) -> None:
        raise AirflowFailException(self.problem)
