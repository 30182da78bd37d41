"""Hold a feed to its business rules, as it lands and again once it is loaded.

Reads and writes under the folder in the environment variable `VISITS_FOLDER`.
"""

import os

from airflow.sdk import task

from airflow_provider_healthcheck import Check, ErrorView, Feed, Files, Schema, feed_dag, land, verify

FOLDER = os.environ.get("VISITS_FOLDER", "visits")
members = Files(path=FOLDER + "/members.csv")

visits = Feed(
    name="visits_daily",
    source=FOLDER + "/inbox/visits_{{ ds_nodash }}.csv",
    schedule="every day at 6 AM",
    schema=Schema(
        columns={
            "claim_id": "int",
            "line": "int",
            "member_id": "string",
            "npi": "string",
            "service_date": "date",
            "paid_on": "date",
            "amount": "decimal(10,2)",
        }
    ),
    error_view=ErrorView(path=FOLDER + "/checked", max_bad="10 rows"),
    stages={"silver": Files(path=FOLDER + "/silver/{{ ds }}.parquet")},
    checks=[
        Check(name="paid_after_service", expect="paid_on >= service_date"),
        Check(name="npi_mostly_there", expect="npi is not null", max_bad="2%", severity="warn"),
        Check(name="one_row_a_line", unique=["claim_id", "line"]),
        Check(name="known_member", columns={"member_id": "id"}, references=members),
        Check(name="typical_amount", stage="silver", measure="avg(amount)", min=10, max=900),
    ],
)


@task
def load_silver(files, **context):
    import shutil

    os.makedirs(FOLDER + "/silver", exist_ok=True)
    shutil.copy(files[0], f"{FOLDER}/silver/{visits.slot(context).date()}.parquet")


with feed_dag(visits, doc_md=__doc__) as dag:
    load_silver(land(visits)) >> verify(visits, "silver")
