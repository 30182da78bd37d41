"""Waiting for a feed's delivery and checking it."""

from typing import Any

from airflow.sdk import XComArg

from airflow_provider_healthcheck.core.declarations.feed import Feed
from airflow_provider_healthcheck.operators.landing import LandingOperator


def land(feed: Feed, **task_arguments: Any) -> XComArg:
    """A task that waits for the slot's delivery, checks it, updates the landing asset and returns the files' URLs.

    Other arguments are the task's, such as ``task_id``, ``pool`` or ``mode="reschedule"``.
    """
    task_arguments.setdefault("task_id", f"land_{require_feed(feed, 'land').name}")
    return LandingOperator(feed=feed, **task_arguments).output


def require_feed(feed: Feed, taker: str) -> Feed:
    if not isinstance(feed, Feed):
        raise TypeError(f"{taker} takes a Feed, not {type(feed).__name__}. Declare Feed(name=..., source=..., ...).")
    return feed
