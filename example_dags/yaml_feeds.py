"""A DAG for each YAML file in the folder `feeds`."""

from pathlib import Path

from airflow_provider_healthcheck import load_feeds

dags = load_feeds(Path(__file__).parent / "feeds")
