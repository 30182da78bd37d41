from datetime import timedelta

import pytest
from airflow._shared.observability.metrics import stats

from airflow_provider_healthcheck import Alerts
from airflow_provider_healthcheck.server.loop import run_step
from tests.support.alerting import AUTH, desk, task_failed
from tests.support.feeds import claims
from tests.support.receivers import receiver

__all__ = ["desk", "receiver"]


class Backend(dict):
    def gauge(self, name, value):
        self[name] = value

    def incr(self, name, count=1, **_):
        self[name] = self.get(name, 0) + count

    def __getattr__(self, name):
        return lambda *_, **__: None


@pytest.fixture
def published(desk, monkeypatch):
    def publish():
        backend = Backend()
        with monkeypatch.context() as patch:
            patch.setattr(stats, "_backend", backend)
            desk.session.rollback()
            assert run_step("metrics", desk.now)
        return {name.removeprefix("healthcheck."): value for name, value in backend.items()}

    return publish


def test_gauges_follow_the_feeds_and_the_outbox(desk, published):
    desk.deploy(claims(alerts=Alerts(default="ops")))
    desk.receiver.answer("ops", 500)
    desk.at("12:15")
    metrics = published()
    names = ("feeds.missing", "feeds.at_risk", "feeds.on_time", "incidents.open", "alerts.undelivered", "breakers.open")
    assert [metrics[name] for name in names] == [1, 1, 0, 1, 1, 0]


def test_each_event_is_counted_once(desk, published):
    published()
    desk.report(task_failed("09:00", AUTH), task_failed("09:01", AUTH, "other"))
    first, second = published(), published()
    assert (first["events.task.failed"], first["errors.blocker"]) == (2, 2)
    assert "events.task.failed" not in second


def test_the_heartbeat_stops_when_the_monitor_does(desk, published):
    desk.work()
    assert run_step("collector", desk.now)
    assert published()["monitor.heartbeat"] == 1
    desk.move(desk.now + timedelta(minutes=5))
    metrics = published()
    assert ("monitor.heartbeat" in metrics, metrics["monitor.age_seconds"]) == (False, 300)
