"""What a slot is held against its sender for, and what it is not."""

import pytest

from airflow_provider_healthcheck.events.results import CheckResult, Finding
from airflow_provider_healthcheck.feeds.status.slot import slot_status
from airflow_provider_healthcheck.feeds.status.summary import as_summary
from airflow_provider_healthcheck.reports.scores import score_slot
from tests.support.feeds import SLOT, arrived, checked, claims, event, looked, new_york, recovered

TABLE = {"name": "claims", "conn_id": "warehouse", "date_column": "day"}
GOOD = [arrived("10:00"), checked("10:01")]
LATE = [arrived("11:15"), checked("11:16")]
BAD = [arrived("08:00"), checked("08:00", outcome="failed", fingerprint="a")]


def score(events, now="2027-01-07 00:00", summarised=False, agreed=True, **changes):
    feed, now = claims(**{"schema": None} | changes), new_york(now)
    status = slot_status(feed, feed.slot_at(SLOT), events, now)
    found = score_slot(
        feed, as_summary(status) if summarised else status, [] if summarised else events, now, agreed=agreed
    )
    return found and (found.arrival, found.quality, found.put_right, found.recovery_seconds)


def wrong_key():
    finding = Finding(control="structure", code="PGP_KEY", message="The passphrase is wrong.")
    result = CheckResult(control="structure", outcome="failed", findings=[finding])
    return event("check.finished", "10:01", task_id="land", details=result.model_dump(mode="json"))


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        (GOOD, ("on_time", "right", None, None)),
        ([arrived("10:45"), checked("10:46")], ("on_time", "right", None, None)),
        (LATE, ("late", "right", True, 3600)),
        ([looked("06:30")], ("missing", None, False, None)),
        ([looked("06:30"), looked("13:00", "gave_up"), recovered("14:00", "arrival")], ("missing", None, False, None)),
        ([*BAD, arrived("09:00", "15:00"), checked("15:01", fingerprint="b")], ("on_time", "wrong", True, 3600)),
        (
            [*BAD, event("action.accepted", "09:00"), arrived("08:00", "09:01"), checked("09:02", fingerprint="a")],
            ("on_time", "wrong", True, None),
        ),
    ],
)
def test_what_the_sender_did(events, expected):
    assert score(events) == expected


@pytest.mark.parametrize("after", [[], [recovered("09:00", "structure")]])
def test_a_bad_file_stays_wrong_whoever_excuses_it(after):
    assert score([*BAD, *after]) == ("not_judged", "wrong", False, None)


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([], ("not_judged", None)),
        ([recovered("14:00", "arrival")], ("not_judged", None)),
        ([looked("06:30"), looked("07:00", "unchecked")], ("not_judged", None)),
        ([looked("06:30"), event("run.ended", "07:00")], ("not_judged", None)),
        ([arrived("10:00", "20:00"), checked("20:01")], ("on_time", "right")),
        ([*GOOD, checked("10:05", "reconciliation", "failed", stage="bronze")], ("on_time", "right")),
        ([*GOOD, checked("10:05", "completeness", "failed", stage="bronze")], ("on_time", "right")),
        ([arrived("10:00"), checked("10:01", outcome="unchecked"), checked("12:00")], ("on_time", "right")),
        ([*BAD, arrived("08:00", "12:00"), checked("12:01", fingerprint="a")], ("on_time", "right")),
    ],
)
def test_our_own_faults_are_not_held_against_the_sender(events, expected):
    assert score(events) == (*expected, None, None)


@pytest.mark.parametrize("checks", [[], [checked("10:01", outcome="unchecked")], [wrong_key()]])
def test_what_could_not_be_checked_is_neither_right_nor_wrong(checks):
    assert score([arrived("10:00"), *checks])[1:] == ("not_checked", None, None)


def test_every_declared_check_of_the_delivery_must_have_run():
    assert score(GOOD, completeness={"min_rows": 1})[1] == "not_checked"


def test_an_optional_delivery_is_due_only_if_it_comes():
    arrival = {"by": "10:15", "optional": True}
    assert [score(events, arrival=arrival) for events in ([], [looked("13:00", "gave_up")])] == [None, None]
    assert score(GOOD, arrival=arrival)[:2] == ("on_time", "right")


def test_a_placeholder_is_not_on_time_and_the_real_file_is_late():
    assert score(BAD)[0] == "not_judged"
    real = [looked("2027-01-06 06:15", "arrived", files=1, size=9), checked("2027-01-06 06:16", fingerprint="b")]
    assert score([*BAD, *real]) == ("late", "wrong", True, 22 * 3600 + 15 * 60)


def test_a_bad_correction_leaves_the_first_delivery_on_time():
    def landed(at, content, passed):
        return event("files.checked", at, task_id="land", details={"content": content, "passed": passed})

    events = [*GOOD, landed("10:02", "a", True), checked("20:00", outcome="failed"), landed("20:01", "b", False)]
    assert score(events) == ("on_time", "wrong", False, None)


def test_a_slot_counts_once_its_grace_is_over():
    waiting = [looked("06:30")]
    assert [score(waiting, now) for now in ("10:00", "10:30")] == [None, None]
    assert [score(waiting, now)[0] for now in ("11:00", "13:00")] == ["late", "missing"]
    assert score([], active=False) is None


def test_an_arrival_that_nobody_agreed_on_is_not_judged():
    assert score([checked("10:01")], arrival=None)[:2] == ("not_judged", "right")
    assert score(LATE, agreed=False)[:2] == ("not_judged", "right")


def test_a_table_is_late_only_if_it_was_seen_to_be_empty():
    assert (score(LATE, source=TABLE)[0], score([looked("06:30"), *LATE], source=TABLE)[0]) == ("not_judged", "late")


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        (LATE, ("late", "right")),
        ([], ("not_judged", None)),
        ([looked("13:00", "gave_up")], ("missing", None)),
        ([*BAD, checked("09:00", fingerprint="b")], ("on_time", "not_checked")),
    ],
)
def test_a_summary_gives_what_it_can(events, expected):
    assert score(events, summarised=True)[:2] == expected
