"""What every wait shares."""

from datetime import timedelta
from types import SimpleNamespace

from airflow_provider_healthcheck.waits.task.polling import fixed_deadline
from tests.support.job_task import Store


def test_a_retry_keeps_its_deadline_and_a_clear_that_leaves_the_store_alone_does_not():
    store = Store()

    def deadline(max_tries, hours):
        context = {"ti": SimpleNamespace(max_tries=max_tries), "task_state_store": store}
        return fixed_deadline(context, "deadline", timedelta(hours=hours))

    first = deadline(2, hours=0)
    assert deadline(2, hours=1) == first
    assert deadline(5, hours=1) >= first + timedelta(hours=1)
