"""A pytest plugin. It is loaded only where it is named, in ``pytest_plugins`` or with ``-p``."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from airflow_provider_healthcheck.testing.sandbox import local_aws, scratch_home, seal_aws

if TYPE_CHECKING:
    from airflow_provider_healthcheck.testing.tester import FeedTester


def pytest_addoption() -> None:
    """pytest calls this hook as it loads the plugin, which is before a test's module can import Airflow."""
    scratch_home()


@pytest.fixture(scope="session")
def healthcheck_database() -> Iterator[Any]:
    """The engine of the scratch database."""
    from airflow_provider_healthcheck._airflow.testing import scratch_database

    with scratch_database(scratch_home()) as engine:
        yield engine


@pytest.fixture(scope="session")
def _healthcheck_aws() -> Iterator[str]:
    with local_aws() as url:
        yield url


@pytest.fixture
def healthcheck(
    healthcheck_database: Any,
    _healthcheck_aws: str,
    tmp_path: Path,
    tmp_path_factory: pytest.TempPathFactory,
    monkeypatch: pytest.MonkeyPatch,
) -> Iterator["FeedTester"]:
    """Delivers files and runs slots, in an empty Airflow and on a clock that skips every wait."""
    import time_machine

    from airflow_provider_healthcheck._airflow.testing import empty_database
    from airflow_provider_healthcheck.server.db.metadata import metadata
    from airflow_provider_healthcheck.testing.tester import FeedTester

    empty_database(healthcheck_database, metadata)
    seal_aws(monkeypatch, _healthcheck_aws)
    with time_machine.travel(datetime.now(UTC).timestamp()) as clock:
        yield FeedTester(clock, monkeypatch, tmp_path / "files", tmp_path_factory.getbasetemp())
