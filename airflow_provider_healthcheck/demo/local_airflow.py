"""A real Airflow as child processes that are always stopped, on loopback, with everything in one folder."""

import base64
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import httpx

LOOPBACK = "127.0.0.1"
Found = TypeVar("Found")
COMPONENTS = {
    "api-server": ["api-server"],
    # The log servers would listen on every interface.
    "scheduler": ["scheduler", "--skip-serve-logs"],
    "triggerer": ["triggerer", "--skip-serve-logs"],
    "dag-processor": ["dag-processor"],
}
_SETTINGS = {
    "AIRFLOW__API__HOST": LOOPBACK,
    "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
    "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
    "AIRFLOW__CORE__PARALLELISM": "6",
    "AIRFLOW__DAG_PROCESSOR__BUNDLE_REFRESH_CHECK_INTERVAL": "1",
    "AIRFLOW__DAG_PROCESSOR__REFRESH_INTERVAL": "1",
    # A file that changes is parsed at once whatever this says.
    "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
    "AIRFLOW__HEALTHCHECK__LOOP_INTERVAL": "2",
    # Or an OPENLINEAGE_URL in the caller's shell would have these runs sent to their catalog.
    "AIRFLOW__OPENLINEAGE__DISABLED": "True",
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
}


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as server:
        return int(server.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def wait_for(poll: Callable[[], Found | None], what: str, timeout: float = 240, every: float = 0.5) -> Found:
    """Poll until ``poll`` returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (found := poll()):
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


class LocalAirflow:
    def __init__(
        self,
        home: Path,
        *,
        port: int | None = None,
        base_path: str = "",
        users: Mapping[str, str] | None = None,
        settings: Mapping[str, str] | None = None,
    ) -> None:
        """``users`` maps a name to a role. ``settings`` are environment variables, and win over the defaults."""
        self.home, self.dags = home, home / "dags"
        self.dags.mkdir(parents=True, exist_ok=True)
        self.port = port or free_port()
        self.url = f"http://{LOOPBACK}:{self.port}{base_path}"
        # Hex digits only: on a command line, a password that began with a dash would be taken for an option.
        self.password = secrets.token_hex(8)
        self.processes: dict[str, Process] = {}
        users = users or {"admin": "admin"}
        (home / "passwords.json").write_text(json.dumps(dict.fromkeys(users, self.password)))
        self.env = {
            # None of the caller's own Airflow settings, so that it can never reach their database.
            **{name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")},
            **_SETTINGS,
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__API__PORT": str(self.port),
            "AIRFLOW__API__BASE_URL": self.url + "/",
            "AIRFLOW__API__SECRET_KEY": secrets.token_hex(32),
            "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(64),
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": self.url + "/execution/",
            "AIRFLOW__CORE__FERNET_KEY": base64.urlsafe_b64encode(secrets.token_bytes(32)).decode(),
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": ",".join(f"{name}:{role}" for name, role in users.items()),
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
            **(settings or {}),
        }
        self._clients: dict[str, httpx.Client] = {}

    def run(self, *arguments: str, check: bool = True) -> subprocess.CompletedProcess[str]:
        """Run an ``airflow`` command."""
        done = subprocess.run(_airflow(*arguments), env=self.env, capture_output=True, text=True, check=False)
        if check and done.returncode:
            raise RuntimeError(f"airflow {' '.join(arguments)} failed:\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
        return done

    def start(self, *names: str) -> None:
        """Start these components, or all, and wait for the API server."""
        for name in names or COMPONENTS:
            self.launch(name, *COMPONENTS[name])
        if "api-server" in self.processes:
            wait_for(lambda: self.check_alive() and self._answers(), "Airflow's API server")

    def launch(self, name: str, *arguments: str, settings: Mapping[str, str] | None = None) -> None:
        self.processes[name] = Process(
            _airflow(*arguments), self.home / f"{name}.log", {**self.env, **(settings or {})}
        )

    def check_alive(self) -> bool:
        return all(process.check_alive() for process in self.processes.values())

    def stop(self, *names: str, patience: float = 10) -> None:
        """Stop these components, or all. With no patience it is a ``kill -9``."""
        stopping = [self.processes.pop(name) for name in names or list(self.processes)]
        for process in stopping if patience else ():
            process.signal()
        for process in stopping:
            process.stop(patience) if patience else process.kill()

    def client(self, user: str = "admin") -> httpx.Client:
        """A signed-in client, with paths relative to Airflow's address."""
        if user not in self._clients:
            client = httpx.Client(
                base_url=self.url, timeout=120, trust_env=False, limits=httpx.Limits(keepalive_expiry=1)
            )
            reply = client.post("/auth/token", json={"username": user, "password": self.password}).raise_for_status()
            client.headers["Authorization"] = f"Bearer {reply.json()['access_token']}"
            self._clients[user] = client
        return self._clients[user]

    def api(self, method: str, path: str, **options: Any) -> Any:
        """Call Airflow's REST API as the administrator."""
        reply = self.client().request(method, f"/api/v2{path}", **options)
        if reply.is_error:
            raise RuntimeError(f"{method} {path} answered {reply.status_code}: {reply.text[:1000]}")
        return reply.json() if reply.content else None

    def _answers(self) -> bool:
        try:
            return httpx.get(f"{self.url}/api/v2/version", trust_env=False).is_success
        except httpx.TransportError:
            return False


def _airflow(*arguments: str) -> list[str]:
    return [sys.executable, "-m", "airflow", *arguments]
