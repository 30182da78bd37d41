"""Finding, reading, comparing and delivering data, without Airflow."""
