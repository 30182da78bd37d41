"""A throwaway DuckDB database that keeps within a limit of memory by spilling to disk."""

import os
from collections.abc import Iterable
from pathlib import Path

import duckdb

# Each thread needs room of its own within the limit.
THREADS = min(4, os.cpu_count() or 1)


def quoted_path(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def quoted_paths(paths: Iterable[Path]) -> str:
    return f"[{', '.join(map(quoted_path, paths))}]"


def connect_spilling(folder: Path, limit: int, threads: int = THREADS) -> duckdb.DuckDBPyConnection:
    """``limit`` is in bytes."""
    return duckdb.connect(
        config={
            "memory_limit": f"{limit}B",
            "threads": threads,
            "temp_directory": f"{folder}/spill",
            "preserve_insertion_order": False,
            "enable_external_file_cache": False,
            "autoinstall_known_extensions": False,
        }
    )
