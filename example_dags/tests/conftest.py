pytest_plugins = ["airflow_provider_healthcheck.testing"]
