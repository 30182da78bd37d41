"""Turns the feeds published from the board's wizard into DAGs."""

from airflow_provider_healthcheck import load_published_feeds

dags = load_published_feeds()
