"""Airflow connections, turned into stores, tables, keys and Firehose streams."""
