import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from sqlalchemy import select
from sqlalchemy.event import listen, remove
from sqlalchemy.exc import DBAPIError

from airflow_provider_healthcheck.events.server.health import TERM, LoopLease, last_pass
from airflow_provider_healthcheck.feeds.server.versions import lock_feeds
from airflow_provider_healthcheck.server import loop
from airflow_provider_healthcheck.server.db.tables import lease_table
from tests.support.feeds import claims, new_york

NOW = datetime(2027, 1, 5, tzinfo=UTC)


def test_one_worker_leads_until_it_stops_renewing(any_db):
    first, second = LoopLease("loop"), LoopLease("loop")
    assert first.hold(NOW)
    assert first.hold(NOW + TERM / 2)
    assert not second.hold(NOW + TERM + timedelta(seconds=1))
    assert second.hold(NOW + 2 * TERM)
    assert not first.hold(NOW + 2 * TERM)


def test_a_released_lease_is_free_at_once(any_db):
    first, second = LoopLease("loop"), LoopLease("loop")
    assert first.hold(NOW)
    first.release()
    assert second.hold(NOW)


@contextmanager
def hung(work, patch):
    """Runs ``work`` on a thread until it reaches the function that ``patch`` installs, and wakes it after the block."""
    reached, woken = threading.Event(), threading.Event()

    def hang():
        if not reached.is_set():
            reached.set()
            woken.wait()

    patch(hang)
    thread = threading.Thread(target=work)
    thread.start()
    try:
        assert reached.wait(120)
        yield
    finally:
        woken.set()
        thread.join()


def test_a_standby_takes_over_from_a_loop_that_hangs_and_the_woken_one_changes_nothing(server, monkeypatch):
    server.deploy(claims())
    leader, standby, monitor = loop.Loop(), loop.Loop(), loop.STEPS["monitor"]
    leader.run_pass()
    server.clock.move_to(new_york("11:00"))

    def patch(hang):
        monkeypatch.setitem(loop.STEPS, "monitor", lambda session, now: hang() or monitor(session, now))

    with hung(leader.run_pass, patch):
        server.clock.move_to(new_york("12:16"))
        leader.send_alerts()
        standby.run_pass()
        assert server.feed.status == "missing"
        logged, beats = server.logged("status.changed"), [last_pass(server.session, step) for step in loop.STEPS]
        server.session.rollback()

    assert (server.feed.status, server.logged("status.changed")) == ("missing", logged)
    assert [last_pass(server.session, step) for step in loop.STEPS] == beats


def test_a_standby_sends_the_alerts_when_the_sender_hangs(server, monkeypatch):
    leader, standby = loop.Loop(), loop.Loop()
    with hung(leader.send_alerts, lambda hang: monkeypatch.setattr(loop, "send_due", lambda now: hang())):
        server.clock.shift(2 * TERM)
        leader.run_pass()
        standby.send_alerts()
        assert last_pass(server.session, "sender")


def test_a_step_that_outlasts_the_lease_gets_a_longer_one_and_finishes(any_db, time_machine, monkeypatch):
    first, second, clock = loop.Loop(), loop.Loop(), [0.0]
    time_machine.move_to(NOW, tick=False)
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: clock[0]))

    def slow(session, now):
        clock[0] += 30
        time_machine.shift(30)
        second._steps.hold(datetime.now(UTC))

    monkeypatch.setattr(loop, "STEPS", {"slow": slow})
    first.run_pass()
    assert last_pass(any_db, "slow") is None
    second._steps.release(), any_db.rollback()
    first.run_pass()
    assert last_pass(any_db, "slow")


@pytest.mark.parametrize("any_db", ["postgres_db"], indirect=True)
def test_a_leader_that_hangs_in_a_transaction_gives_up_its_locks(server):
    server.deploy(claims()), server.at("05:00")
    lease = LoopLease("loop")
    assert lease.hold(datetime.now(UTC))

    def hang_with_a_lock():
        with lease.transaction() as session:
            lock_feeds(session, ["claims"])
            assert list(lock_feeds(server.session, ["claims"])) == ["claims"]
            session.execute(select(lease_table))

    lease.term = timedelta(seconds=1)
    with pytest.raises(DBAPIError):
        hang_with_a_lock()


def test_an_idle_step_renews_the_lease_once_and_reads_no_metrics_that_nobody_receives(server):
    server.deploy(claims())
    worker, statements, engine = loop.Loop(), [], server.session.get_bind()
    worker.run_pass()
    listen(engine, "before_cursor_execute", note := lambda *call: statements.append(call[2]))
    worker.run_pass()
    remove(engine, "before_cursor_execute", note)
    # The lease is also taken, and the corrections step commits on its way.
    assert sum(text.startswith("UPDATE healthcheck_lease") for text in statements) == len(loop.STEPS) + 2
    assert not [text for text in statements if text.startswith("SELECT count(")]
