from datetime import UTC, datetime, timedelta

from airflow_provider_healthcheck.server.lease import TERM, Lease

NOW = datetime(2027, 1, 5, tzinfo=UTC)


def test_one_worker_leads_until_it_stops_renewing(any_db):
    first, second = Lease("loop"), Lease("loop")
    assert first.hold(NOW)
    assert first.hold(NOW + TERM / 2)
    assert not second.hold(NOW + TERM + timedelta(seconds=1))
    assert second.hold(NOW + 2 * TERM)
    assert not first.hold(NOW + 2 * TERM)


def test_a_released_lease_is_free_at_once(any_db):
    first, second = Lease("loop"), Lease("loop")
    assert first.hold(NOW)
    first.release()
    assert second.hold(NOW)
