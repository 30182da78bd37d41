"""Arrival and file checks added to a DAG that exists already. Reads the folder in the Variable `inbox`."""

from airflow.sdk import DAG

from airflow_provider_healthcheck import Arrival, Schema, Structure
from airflow_provider_healthcheck.operators import SchemaDriftOperator, StructureOperator
from airflow_provider_healthcheck.sensors import ArrivalSensor

with DAG("standalone_checks", schedule="0 6 * * *", doc_md=__doc__) as dag:
    arrived = ArrivalSensor(
        task_id="wait",
        name="orders",
        source="{{ var.value.inbox }}/{{ ds }}/*.csv",
        arrival=Arrival(by="09:00", marker="_SUCCESS"),
    )
    whole = StructureOperator(
        task_id="structure", name="orders", source=arrived.output, structure=Structure(max_files=4)
    )
    whole >> SchemaDriftOperator(task_id="schema", name="orders", source=arrived.output, schema=Schema(on_drift="fail"))
