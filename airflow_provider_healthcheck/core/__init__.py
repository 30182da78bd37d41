"""The rules: no Airflow, no I/O, and the time is always an argument."""
