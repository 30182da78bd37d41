"""A sealed environment, set before anything imports Airflow or boto3, and the fixtures that all tests share."""

import os
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import settings

for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]

os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    # Nothing listens here: a client that was given no endpoint of its own fails at once.
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    NO_GCE_CHECK="true",
    DO_NOT_TRACK="1",
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

pytest_plugins = ["airflow_provider_healthcheck.testing"] + [
    f"tests.support.{name}"
    for name in ("servers", "in_process", "live", "monitor", "warehouses", "board", "browser", "alerting", "receivers")
]


@pytest.fixture(scope="session")
def shared():
    """A folder of outside sample files, kept beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the outside sample files are not beside this checkout")
    return folder


@pytest.fixture(autouse=True, scope="session")
def no_shortest_deferral():
    """A trigger that runs inside a test has no scheduler to wait for."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("airflow_provider_healthcheck.waits.task.polling.SHORTEST_DEFERRAL", timedelta(0))
        yield


def pytest_configure(config):
    config.addinivalue_line("markers", "live: starts a real Airflow")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"shared_airflow", "world"} & set(item.fixturenames):
            item.add_marker("live")


def pytest_make_parametrize_id(val, argname):
    """Archives hold the time that they were made, and parallel workers must agree on each test's name."""
    return argname if isinstance(val, bytes) else None
