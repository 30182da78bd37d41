"""Mails each customer a reminder. A bad address goes to the error view, and the other mails still go out."""

import smtplib

from airflow.sdk import DAG, Connection, task

from airflow_provider_healthcheck import ErrorView
from airflow_provider_healthcheck.operators import RecordErrorViewOperator


def send_reminder(customer: dict) -> None:
    server = Connection.get("smtp_default")
    with smtplib.SMTP(server.host, server.port, timeout=30) as smtp:
        smtp.sendmail("billing@example.com", customer["email"], "Subject: Reminder\n\nYour invoice is due.")


with DAG("mail_reminders", schedule="@daily", params={"store": "s3://pipelines"}) as dag:

    @task
    def overdue_customers() -> list[dict]:
        return [{"email": "first@example.com"}, {"email": "second@example"}, {"email": "third@example.com"}]

    RecordErrorViewOperator(
        task_id="mail",
        records=overdue_customers(),
        python_callable=send_reminder,
        error_view=ErrorView(path="{{ params.store }}/errors", max_bad="10 rows"),
        faults=True,
    )
