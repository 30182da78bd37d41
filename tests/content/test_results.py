import pytest

from airflow_provider_healthcheck.content.results import LEARNED, Judged, content_result
from airflow_provider_healthcheck.events.results import Outcome

LEARNING = Judged(LEARNED, Outcome.NOT_APPLICABLE, "It is learning.")
BLIND = Judged(LEARNED, Outcome.UNCHECKED, "The history could not be read.", advisory=True)


@pytest.mark.parametrize(
    ("checks", "outcome", "found", "advisory"),
    [
        ([LEARNING], "not_applicable", "It is learning.", False),
        ([LEARNING, Judged("a", Outcome.PASSED)], "passed", "2 checks: 1 passed, 1 not applicable", False),
        ([Judged("a", Outcome.WARNING), Judged("b", Outcome.FAILED)], "failed", "2 checks: 1 failed, 1 warned", False),
        ([Judged("a", Outcome.WARNING), BLIND], "unchecked", BLIND.found, True),
        ([BLIND, Judged("a", Outcome.UNCHECKED)], "unchecked", BLIND.found, False),
    ],
)
def test_the_worst_check_gives_the_result(checks, outcome, found, advisory):
    result = content_result("landing", checks)
    assert (result.outcome, result.found, result.advisory) == (outcome, found, advisory)
    assert result.checks[0].outcome == outcome


def test_a_failure_cannot_be_waived_beside_a_check_that_was_not_made():
    assert not content_result("landing", [Judged("a", Outcome.FAILED), Judged("b", Outcome.UNCHECKED)]).waivable


def test_no_checks_give_no_result():
    assert content_result("landing", []) is None
