"""An ordinary DAG, with one line added. Set the Variable `warehouse_error` to a message to see what becomes of it."""

from airflow.sdk import DAG, Variable, task

from airflow_provider_healthcheck import protect

with DAG("protected", schedule="@daily", default_args={"retries": 3}) as dag:

    @task
    def load():
        if message := Variable.get("warehouse_error", default=None):
            raise RuntimeError(message)

    load()

protect(dag)
