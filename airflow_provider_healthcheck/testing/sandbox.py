"""What keeps a test away from the real Airflow, from AWS, and from the folders that feeds name."""

import atexit
import os
import secrets
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

_LOOPBACK = "127.0.0.1"


@cache
def scratch_home() -> Path:
    """Airflow reads its settings once, as it is imported, so they are replaced for the whole process."""
    if "airflow" in sys.modules:
        raise pytest.UsageError(
            "Airflow was imported before the healthcheck plugin, so it may be using your real database. "
            "Load the plugin first, with: pytest -p airflow_provider_healthcheck.testing"
        )
    for name in [name for name in os.environ if name.startswith(("AIRFLOW", "OPENLINEAGE"))]:
        del os.environ[name]
    home, owner = Path(tempfile.mkdtemp(prefix="healthcheck-tests-")), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:
            shutil.rmtree(home, ignore_errors=True)

    os.environ.update(
        AIRFLOW_HOME=str(home),
        AIRFLOW__CORE__LOAD_EXAMPLES="False",
        AIRFLOW__CORE__MIN_SERIALIZED_DAG_UPDATE_INTERVAL="0",
        AIRFLOW__OPENLINEAGE__DISABLED="True",
        AIRFLOW__API_AUTH__JWT_SECRET=secrets.token_hex(64),
    )
    return home


def has_moto() -> bool:
    return all(map(find_spec, ("moto", "flask", "flask_cors")))


@contextmanager
def local_aws() -> Iterator[str]:
    """The address of moto. It runs in this process, so that it dates files by the test's clock."""
    if not has_moto():
        with socket.socket() as refusing:
            refusing.bind((_LOOPBACK, 0))
            yield f"http://{_LOOPBACK}:{refusing.getsockname()[1]}"
        return
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer(_LOOPBACK, 0, verbose=False)
    server.start()
    yield f"http://{_LOOPBACK}:{server.get_host_and_port()[1]}"
    server.stop()


def seal_aws(patch: pytest.MonkeyPatch, url: str) -> None:
    """Every new client then reaches an empty moto, with keys that open nothing."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        patch.delenv(name)
    settings = {
        "AWS_ENDPOINT_URL": url,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "testing"),
        **dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), os.devnull),
    }
    for name, value in settings.items():
        patch.setenv(name, value)
    if boto3 := sys.modules.get("boto3"):
        patch.setattr(boto3, "DEFAULT_SESSION", None)
    if has_moto():
        import httpx

        httpx.post(f"{url}/moto-api/reset", trust_env=False, timeout=None).raise_for_status()


def moved_into(folder: Path, path: str, tests_own: Path) -> str:
    """A local path as it is inside ``folder``, unless it is in one of pytest's temporary folders already."""
    plain = os.path.normpath("/" + path.removeprefix("file://").lstrip("/"))
    return path if Path(plain).is_relative_to(tests_own) else f"{folder}{plain}{'/' * path.endswith('/')}"


def write_file(path: str, content: bytes, at: datetime) -> None:
    file = Path(path.removeprefix("file://"))
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    os.utime(file, (at.timestamp(), at.timestamp()))
