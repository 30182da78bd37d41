"""What every job must do, against a stand-in for its service."""

import pytest
from airflow.sdk.exceptions import AirflowFailException

from airflow_provider_healthcheck.jobs import JobError
from tests.support.job_services.aws import Athena, Glue, StepFunctions
from tests.support.job_services.base import (
    ACTED_BUT_500,
    CANCELLED,
    DROPPED,
    ERRORED,
    EXPIRE,
    LOST,
    REASON,
    RUNNING,
    SUCCEEDED,
    UNKNOWN,
)
from tests.support.job_services.dbt_cloud import DbtCloud
from tests.support.job_services.fivetran import Fivetran
from tests.support.job_services.http import Functions, SellingPartner, WithSearch, WithToken
from tests.support.job_services.tableau import Tableau
from tests.support.job_task import quick


@pytest.fixture(
    params=[WithToken, WithSearch, Functions, SellingPartner, Fivetran, DbtCloud, Tableau, Glue, Athena, StepFunctions]
)
def service(request, serve):
    return serve(request.param)


def failure_of(task):
    with pytest.raises(JobError) as caught:
        task.run()
    assert isinstance(caught.value, AirflowFailException)
    assert task.events[-1].details["code"] == caught.value.code
    return caught.value


def test_success_is_deferred_logged_and_linked_with_no_secret_stored(service, task):
    service.plan(*[RUNNING] * 5, SUCCEEDED)
    task = task(service.job())
    job_id = task.run()

    assert (len(service.runs), task.waits, task.variables) == (1, ["defer"], {})
    assert [event.kind for event in task.events] == ["job.intended", "job.started", "job.changed", "job.ended"]
    assert task.events[-1].details.items() >= {"code": "JOB_SUCCEEDED", "job_id": job_id}.items()
    assert task.link.startswith("http") or isinstance(service, SellingPartner)
    assert "secret" not in repr([task.xcoms, task.store, task.triggers])


def test_a_failed_job_is_final_however_transient_its_message_reads(service, task):
    service.plan(RUNNING, RUNNING, ERRORED)
    error = failure_of(task(service.job()))

    assert (error.code, error.diagnosis.kind, len(service.runs)) == ("JOB_ERRORED", "blocker", 1)
    assert REASON in str(error) or isinstance(service, SellingPartner)


def test_a_cancelled_job_is_no_success(service, task):
    service.plan(RUNNING, RUNNING, CANCELLED)
    assert (failure_of(task(service.job())).code, len(service.runs)) == ("JOB_CANCELLED", 1)


def test_an_unknown_state_never_passes_and_the_job_is_cancelled_on_request(service, task):
    service.plan(UNKNOWN)
    error = failure_of(task(service.job(), guardrails=quick(2), cancel_on_timeout=True))

    assert (error.code, error.diagnosis.kind) == ("JOB_STILL_RUNNING", "transient")
    assert "still running after 3 checks" in str(error)
    assert "not a known state" in str(error)
    assert [run.states for run in service.runs.values()] == [[CANCELLED]]


def test_throttling_and_outages_while_polling_are_classified_and_waited_out(service, task):
    service.plan(*[RUNNING] * 3, SUCCEEDED)
    service.fail("status", None, None, 429, None, 503, 500, 502, 500)
    task = task(service.job())
    task.run()

    failed_polls = [(event.diagnosis.kind, event.diagnosis.cause) for event in task.events if event.diagnosis]
    assert failed_polls == [("transient", "throttled"), ("transient", "unavailable")]
    assert len(service.runs) == 1


def test_an_expired_token_is_renewed(service, task):
    service.plan(*[RUNNING] * 5, SUCCEEDED)
    service.fail("status", None, None, None)
    if isinstance(service, Functions):
        # A function reads its connection on every call, so it has no token of its own to renew.
        service.expire()
    else:
        service.fail("status", EXPIRE)
    task = task(service.job())
    task.run()

    assert [event.diagnosis for event in task.events] == [None] * 4


@pytest.mark.parametrize("fault", [LOST, ACTED_BUT_500, DROPPED, 429], ids=["lost", "500", "dropped", "429"])
def test_a_start_that_goes_wrong_makes_exactly_one_job(service, task, fault):
    service.plan(SUCCEEDED)
    service.fail("start", fault)
    task = task(service.job())
    task.run()

    assert len(service.runs) == 1
    assert [event.kind for event in task.events].count("job.started") == 1
