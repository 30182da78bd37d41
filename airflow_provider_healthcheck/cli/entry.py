"""The start of the ``healthcheck`` process. Starting up is most of a small check, and this takes a third off it."""

import gc
import os
import sys


def run() -> int:
    if sys.argv[1:2] in (["check"], ["diff"]):
        _leave_out_what_checks_never_use()
    from airflow_provider_healthcheck.cli.main import main

    try:
        return main(sys.argv[1:])
    finally:
        gc.freeze()  # Nothing is gained by collecting on the way out.


def _leave_out_what_checks_never_use() -> None:
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"  # Looking for them reads every installed package's metadata.
    sys.modules.update(dict.fromkeys(["numpy", "pandas"]))  # type: ignore[arg-type]  # Arrow loads both if it can.
    gc.set_threshold(100_000)
