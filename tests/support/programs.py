"""Finding the outside programs that some tests need."""

import os
import shutil
from pathlib import Path

import pytest

# Debian keeps servers off the PATH.
_EXTRA_FOLDERS = [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)), "/usr/sbin"]


def find_program(*names):
    path = os.pathsep.join([os.environ.get("PATH", ""), *_EXTRA_FOLDERS])
    return next(filter(None, (shutil.which(name, path=path) for name in names)), None)


def require_program(*names):
    """The program's path. Without it the test is skipped by name, unless HEALTHCHECK_REQUIRE_PROGRAMS forbids that."""
    if found := find_program(*names):
        return found
    stop = pytest.fail if os.environ.get("HEALTHCHECK_REQUIRE_PROGRAMS") else pytest.skip
    return stop(f"needs the program {names[0]}, which is not installed")
