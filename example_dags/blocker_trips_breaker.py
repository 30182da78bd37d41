"""
A seller has revoked access. No run is retried, and after two the breaker pauses the DAG instead of working through
the rest of the week. Set the Variable ``seller_authorised`` and reset the breaker, and the lookback makes up for both.
"""

import os
from datetime import datetime

import pendulum
from airflow.sdk import DAG, Variable, task

from airflow_provider_healthcheck import CircuitBreaker, protect

# Airflow warns of a start that moves with the clock. To try this outside the demo, write today's date here.
BEGAN = datetime.fromisoformat(os.environ.get("HEALTHCHECK_DEMO_BEGAN", "2027-01-04"))
TODAY = pendulum.instance(BEGAN).start_of("day")

with DAG(
    "blocker_trips_breaker",
    schedule="@daily",
    start_date=TODAY.subtract(days=4),
    catchup=True,
    max_active_runs=1,
) as dag:

    @task(retries=3)
    def fetch_orders():
        if not Variable.get("seller_authorised", default=None):
            raise RuntimeError("invalid_grant: The request has an invalid grant parameter : refresh_token")

    fetch_orders()

protect(dag, breaker=CircuitBreaker(blockers=2, lookback="7d", rerun_every="5s"))
