"""Carrying a feed's declaration to the server inside its DAG, so that it is known before any run."""

from typing import Any

from airflow_provider_healthcheck.core.declarations.feed import Feed
from airflow_provider_healthcheck.core.feed_state import FEEDS_ARGUMENT


def declare(dag: Any, feed: Feed) -> None:
    """``default_args`` reaches the serialised DAG whole, where a template field would be rendered and cut short."""
    declared, text = dag.default_args.get(FEEDS_ARGUMENT, {}), feed.to_json()
    if declared.get(feed.name, text) != text:
        raise ValueError(f"DAG {dag.dag_id!r} has two different feeds named {feed.name!r}. Rename one.")
    # A new mapping each time, since DAGs often share their default arguments.
    dag.default_args = {**dag.default_args, FEEDS_ARGUMENT: {**declared, feed.name: text}}
