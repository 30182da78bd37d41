"""The ways to reach people, each described by an Airflow connection."""
