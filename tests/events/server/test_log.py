"""Adding to the log, and reading it back."""

import json
from datetime import timedelta

import pytest

from airflow_provider_healthcheck.events.model import LARGEST_DETAILS, Event
from airflow_provider_healthcheck.events.server.log import append_events, read_events, unlogged_ids
from airflow_provider_healthcheck.feeds.server.slots import among_slots
from airflow_provider_healthcheck.server.db.tables import event_table
from tests.support.feeds import SLOT, event


def test_an_id_stays_text_in_a_query(any_db):
    ids = ["it's", "back\\", "100%", "%s", ":name", "?", "é"]
    append_events(any_db, [event("run.lost", "07:00", id=one) for one in ids])
    strangers = ["') or ('a' = 'a", "\\') or 1 = 1 -- ", "100%%"]
    assert unlogged_ids(any_db, ids + strangers) == strangers


@pytest.mark.parametrize("wanted", [["a0"], ["a0", "a1"], ["a0", "b0"], ["a0", "b1"], ["a0", "a1", "b1"], []])
def test_only_the_named_slots_are_read(db, wanted):
    keys = {f"{feed}{day}": (feed, SLOT + timedelta(days=day)) for feed in "ab" for day in (0, 1)}
    append_events(db, [event("run.lost", "07:00", id=id, feed=feed, slot=slot) for id, (feed, slot) in keys.items()])
    assert [one.id for one in read_events(db, *among_slots(event_table, [keys[id] for id in wanted]))] == wanted


@pytest.mark.parametrize(("count", "fits"), [(LARGEST_DETAILS // 3 - 10, True), (LARGEST_DETAILS // 3, False)])
def test_details_that_come_as_json_have_the_same_bound(count, fits):
    details = {"kept": 1, "many": [0] * count}
    text = json.dumps({"at": SLOT.isoformat(), "kind": "run.lost", "details": details})
    assert Event.model_validate_json(text).details == (details if fits else {"kept": 1, "too_large": ["many"]})
