"""One load for every feed in the folder `loaded_feeds`. It needs a SQLite connection named ``warehouse``."""

import csv
import json
from contextlib import closing
from pathlib import Path

from airflow.providers.amazon.aws.hooks.s3 import S3Hook
from airflow.sdk import BaseHook, task

from airflow_provider_healthcheck import load_feeds


def copy_to_bronze(feed, urls, day):
    """A retry replaces the slot's rows, so it cannot double them."""
    table, store = feed.stages["bronze"], S3Hook(feed.conn_id)
    with closing(BaseHook.get_hook(table.conn_id).get_conn()) as database, database:
        database.execute(f"CREATE TABLE IF NOT EXISTS {table.name} (fields text, feed_date text)")
        database.execute(f"DELETE FROM {table.name} WHERE feed_date = ?", [day])
        for bucket, key in map(store.parse_s3_url, urls):
            rows = csv.DictReader(store.read_key(key, bucket).splitlines())
            database.executemany(f"INSERT INTO {table.name} VALUES (?, ?)", [[json.dumps(row), day] for row in rows])


def add_load(feed, landed):
    @task
    def load(urls, **context):
        copy_to_bronze(feed, urls, feed.slot(context).to_date_string())

    load(landed)


dags = load_feeds(Path(__file__).parent / "loaded_feeds", build=add_load)
