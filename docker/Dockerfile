FROM apache/airflow:3.4.1

COPY --chown=airflow:root pyproject.toml README.md LICENSE /tmp/provider/
COPY --chown=airflow:root airflow_provider_healthcheck /tmp/provider/airflow_provider_healthcheck
COPY --chown=airflow:root example_dags /tmp/provider/example_dags
# Naming Airflow's own version keeps pip from moving it.
RUN pip install --no-cache-dir "apache-airflow==${AIRFLOW_VERSION}" "/tmp/provider[xlsx]"
