"""A SQL check and dbt's tests, shown on a feed's row.

It needs a connection named ``warehouse``, and a dbt project in ``/opt/dbt/shop``.
"""

from airflow.providers.common.sql.operators.sql import SQLCheckOperator
from airflow.providers.standard.operators.bash import BashOperator

from airflow_provider_healthcheck import Feed, Table, as_check, feed_dag, land, verify

payments = Feed(
    name="payments",
    source="/data/inbox/payments_{{ ds_nodash }}.csv",
    schedule="every day at 6:00 AM",
    stages={"silver": Table(name="silver_payments", conn_id="warehouse", date_column="feed_date")},
)

with feed_dag(payments) as dag:
    target = "/tmp/dbt/{{ ti.id }}"
    dbt = BashOperator(task_id="dbt", bash_command=f"dbt build --project-dir /opt/dbt/shop --target-path {target}")
    as_check(dbt, payments, stage="silver", run_results=f"{target}/run_results.json")

    sql = "SELECT count(*) = 0 FROM silver_payments WHERE amount < 0"
    no_refunds = SQLCheckOperator(task_id="no_refunds", conn_id="warehouse", sql=sql)
    as_check(no_refunds, payments, stage="silver", severity="warn")

    land(payments) >> dbt >> [no_refunds, verify(payments, "silver")]
