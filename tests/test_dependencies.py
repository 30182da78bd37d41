"""The package declares what it imports and nothing else, each with a floor that is tested."""

import ast
import sys
import tomllib
from functools import cache
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from airflow_provider_healthcheck._airflow import FIRST_UNKNOWN, OLDEST

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = [line for extra, lines in PROJECT["optional-dependencies"].items() if extra != "all" for line in lines]
DECLARED = {canonicalize_name(one.name): one for one in map(Requirement, [*PROJECT["dependencies"], *EXTRAS])}
# Airflow finds their hooks by a connection's type.
NEVER_IMPORTED = {"apache-airflow-providers-sftp", "apache-airflow-providers-sqlite"}
# Imported only for a connection of its own type, which Airflow could not have without it, or when it calls us.
THE_USERS_OWN = ("airflow.providers.databricks.", "pyodbc.", "airflow.providers.openlineage.", "openlineage.")


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and getattr(node.func, "id", None) == "import_extra":
            yield node.args[0].value


@cache
def modules_declared():
    """The name under which each module of a declared distribution is installed."""
    modules = {}
    for name in DECLARED:
        files = (file for file in metadata.files(name) if file.suffix in (".py", ".so"))
        modules |= {".".join(file.parts).removesuffix(file.suffix).split(".cpython")[0]: name for file in files}
    return {module.removesuffix(".__init__").removesuffix(".abi3"): name for module, name in modules.items()}


def owner_of(name):
    """The declared distribution that it comes from, or else the name itself."""
    if name.split(".")[0] == "airflow" and not name.startswith("airflow.providers."):
        return "apache-airflow"
    parts = name.split(".")
    # Several distributions share these folders.
    shortest = {"airflow": 4, "google": 2, "azure": 2}.get(parts[0], 1)
    packages = (".".join(parts[:length]) for length in range(len(parts), shortest - 1, -1))
    return next((modules_declared()[package] for package in packages if package in modules_declared()), name)


def test_what_is_imported_is_declared_and_what_is_declared_is_imported():
    files = (
        path for folder in ("airflow_provider_healthcheck", "example_dags") for path in (ROOT / folder).rglob("*.py")
    )
    names = {name for path in files for name in imports_of(path) if not name.startswith(THE_USERS_OWN)}
    outside = (
        name for name in names if name.split(".")[0] not in {*sys.stdlib_module_names, "airflow_provider_healthcheck"}
    )
    assert set(map(owner_of, outside)) == DECLARED.keys() - NEVER_IMPORTED


def floor_of(requirement):
    [floor] = [Version(bound.version) for bound in requirement.specifier if bound.operator == ">="]
    return floor


def test_each_dependency_has_a_floor_and_only_airflow_a_ceiling():
    assert all(map(floor_of, DECLARED.values()))
    assert [name for name, one in DECLARED.items() if len(one.specifier) > 1] == ["apache-airflow"]


def test_the_code_and_the_makefile_support_the_airflow_that_is_declared():
    oldest, unknown = (".".join(map(str, release)) for release in (OLDEST, FIRST_UNKNOWN))
    assert DECLARED["apache-airflow"].specifier == f">={oldest},<{unknown}"
    assert f"\nOLDEST := {oldest}\n" in (ROOT / "Makefile").read_text()


@pytest.mark.skipif(not Path(sys.prefix, "floors.txt").exists(), reason="only `make oldest-test` installs the floors")
def test_the_oldest_environment_has_each_floor_itself():
    installed = {name: Version(metadata.version(name)) for name in DECLARED}
    assert installed == {name: floor_of(requirement) for name, requirement in DECLARED.items()}
