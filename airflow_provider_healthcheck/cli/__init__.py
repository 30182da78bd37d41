"""The `healthcheck` command, which starts without importing Airflow."""
