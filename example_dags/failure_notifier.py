"""Name the task that really failed, on a channel and through any other Airflow notifier."""

from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.sdk import DAG, task

from airflow_provider_healthcheck.notifications import HealthNotifier

mail = SmtpNotifier(
    to="owner@example.org",
    from_email="airflow@example.org",
    subject="{{ health.title }}",
    html_content="<pre>{{ health.text | e }}</pre>",
)

with DAG(
    "failure_notifier",
    on_failure_callback=HealthNotifier("teams_dataops", fallback="email_dataops", notifier=mail),
    default_args={"on_failure_callback": HealthNotifier()},
) as dag:

    @task
    def extract():
        raise PermissionError(13, "Permission denied", "/exports/orders")

    @task
    def load():
        """Never reached."""

    extract() >> load()
