"""The `airflow healthcheck` commands."""
