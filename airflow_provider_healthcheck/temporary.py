"""A temporary folder for what must not stay on disk, such as the values of rows."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def temporary_folder(parent: str | None = None) -> Iterator[Path]:
    """It is removed even if this process is killed, as a task is when it runs out of time or memory."""
    with TemporaryDirectory(prefix="healthcheck-", dir=parent) as folder:
        # The shell reads until our end of the pipe closes. A signal to the task's process group does not reach it.
        remove = ["/bin/sh", "-c", 'read -r _ || rm -rf -- "$0"', folder]
        quiet = subprocess.DEVNULL
        sweeper = subprocess.Popen(remove, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)
        try:
            yield Path(folder)
        finally:
            sweeper.communicate(b"\n")
