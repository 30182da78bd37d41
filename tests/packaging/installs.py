"""The package as users get it: `make package-test`. Each case installs Airflow afresh, so `make test` leaves it out."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# Each with its dependencies as they were on the day of its release, which is what a managed service holds fixed.
OLDEST_AIRFLOW = ("apache-airflow==3.3.1", "--exclude-newer", "2026-08-13")
NEWEST_AIRFLOW = ("apache-airflow==3.4.1", "--exclude-newer", "2026-12-12")
OLDEST_PYTHON, NEWEST_PYTHON = "3.11", "3.14"


def uv(*arguments):
    command = [sys.executable, "-m", "uv", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def wheel(folder):
    # Built from the source archive, which shows that the archive is whole too.
    uv("build", "--quiet", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl")).as_uri()


def git_url(_folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize(
    ("source", "python", "airflow"), [(wheel, OLDEST_PYTHON, OLDEST_AIRFLOW), (git_url, NEWEST_PYTHON, NEWEST_AIRFLOW)]
)
def test_it_installs_beside_airflow_without_moving_it_and_runs_the_demo(tmp_path, source, python, airflow):
    home = tmp_path / "environment"
    uv("venv", "--quiet", "--python", python, home)
    install = ["pip", "install", "--quiet", "--compile-bytecode", "--python", home]
    # Airflow's constraints are worked out with its providers, and botocore has held python-dateutil back.
    uv(*install, *airflow, "apache-airflow-providers-amazon")
    before = set(uv("pip", "freeze", "--python", home).splitlines())
    uv(*install, *airflow[1:], f"airflow-provider-healthcheck[demo] @ {source(tmp_path / 'dist')}")
    assert before - set(uv("pip", "freeze", "--python", home).splitlines()) == set()

    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    demo = subprocess.run([home / "bin/healthcheck", "demo", "--check"], cwd=tmp_path, env=environment, check=False)
    assert demo.returncode == 0
