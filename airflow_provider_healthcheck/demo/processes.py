"""Child processes that are always stopped, with everything that they started."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

LOOPBACK = "127.0.0.1"
Found = TypeVar("Found")


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as server:
        return int(server.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def wait_for(look: Callable[[], Found | None], what: str, timeout: float = 240, every: float = 0.5) -> Found:
    """Poll until ``look`` returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what} after {timeout:.0f} s.")
        time.sleep(every)
    return found


class Process:
    def __init__(self, command: Sequence[str], log: Path, env: Mapping[str, str] | None = None, **options: Any) -> None:
        self.log = log
        with log.open("ab") as output:
            # A session of its own keeps Ctrl-C away from it, and lets its children be signalled with it.
            self._child = subprocess.Popen(
                command,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )

    @property
    def pid(self) -> int:
        return self._child.pid

    def check_alive(self) -> bool:
        if self._child.poll() is not None:
            tail = self.log.read_text(errors="replace")[-3000:]
            raise RuntimeError(f"{self.log.stem} stopped with code {self._child.returncode}:\n{tail}")
        return True

    def signal(self, number: int = signal.SIGTERM) -> None:
        self._child.send_signal(number)

    def stop(self, patience: float = 10) -> None:
        self.signal()
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(patience)
        self.kill()

    def kill(self) -> None:
        import psutil

        # Airflow's workers start sessions of their own, so the group alone would miss them.
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(self.pid).children(recursive=True) if self._child.poll() is None else ():
                with suppress(psutil.NoSuchProcess):
                    child.kill()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._child.wait()
