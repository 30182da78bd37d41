"""The Airflow asset that stands for a stage of a feed."""

from airflow.sdk import Asset

from airflow_provider_healthcheck.core.declarations.names import LANDING


def stage_asset(feed_name: str, stage: str = LANDING) -> Asset:
    """Updated only when the stage passes. It equals ``Asset("<feed>.<stage>")``, so any DAG can schedule on it."""
    return Asset(f"{feed_name}.{stage}")
