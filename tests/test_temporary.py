import os
import signal
import subprocess
import sys
from pathlib import Path

from airflow_provider_healthcheck.demo.local_airflow import wait_for
from airflow_provider_healthcheck.temporary import temporary_folder

HOLDER = """
import sys
from airflow_provider_healthcheck.temporary import temporary_folder
with temporary_folder(sys.argv[1]) as folder:
    (folder / "rows").write_text("secret")
    print(folder, flush=True)
    input()
"""


def test_the_folder_goes_when_its_block_ends(tmp_path):
    with temporary_folder(str(tmp_path)) as folder:
        (folder / "rows").write_text("secret")
    assert not list(tmp_path.iterdir())


def test_the_folder_goes_when_the_process_and_its_group_are_killed(tmp_path):
    (parent := tmp_path / "a $b; c").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLDER, parent], start_new_session=True, **pipes) as holder:
        assert Path(holder.stdout.readline().strip(), "rows").exists()
        os.killpg(holder.pid, signal.SIGKILL)
    wait_for(lambda: not list(parent.iterdir()), "the folder to go")
