"""The non-public Airflow names that the server relies on, each held by a contract test."""
