"""Airflow connections, turned into the stores and tables that the data layer reads."""
