"""The start and end of the ``healthcheck`` process, which are most of a small check."""

import atexit
import gc
import os
import sys
from importlib import import_module
from types import ModuleType
from typing import Any


def run() -> int:
    codes: list[int] = []
    os.environ.setdefault("MIMALLOC_ALLOW_THP", "0")  # Huge pages add 50 MB to what Arrow holds, and save no time.
    if sys.argv[1:2] in (["check"], ["diff"]):
        _leave_out_what_checks_never_use()
        atexit.register(_exit_at_once, codes)  # As the first, it runs after all the others.
    from airflow_provider_healthcheck.cli.main import main

    try:
        codes.append(main(sys.argv[1:]))
        return codes[0]
    finally:
        gc.freeze()  # Nothing is gained by collecting on the way out.


def _leave_out_what_checks_never_use() -> None:
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"  # Looking for them reads every installed package's metadata.
    optional = ["numpy", "pandas", "pyarrow._azurefs", "pyarrow._gcsfs", "pyarrow._s3fs"]
    sys.modules.update(dict.fromkeys(optional))  # type: ignore[arg-type]  # Arrow loads each if it can.
    _postpone("importlib.metadata", "entry_points")  # Pydantic imports it even so.
    gc.set_threshold(300_000)


def _postpone(name: str, function: str) -> None:
    """Importing the module, or this function from it, loads nothing until either is used."""
    if name in sys.modules:
        return

    def load(attribute: str) -> Any:
        if attribute in ("__file__", "__path__"):  # An import asks for these.
            raise AttributeError(attribute)
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]
        return getattr(import_module(name), attribute)

    sys.modules[name] = stand_in = ModuleType(name)
    vars(stand_in).update({"__getattr__": load, function: lambda *given, **named: load(function)(*given, **named)})
    package, _, own = name.rpartition(".")
    setattr(sys.modules[package], own, stand_in)


def _exit_at_once(codes: list[int]) -> None:
    """Every file is closed by now, and freeing each object in turn would only take time."""
    try:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
    except (OSError, ValueError):
        return  # Python's own exit reports it.
    if codes:
        os._exit(codes[0])
