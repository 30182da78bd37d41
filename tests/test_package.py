"""What Airflow and a reader find when they open the package."""

import ast
import json
import os
import re
import subprocess
import sys
import textwrap
from collections import Counter
from graphlib import TopologicalSorter
from importlib import resources
from pathlib import Path
from pkgutil import resolve_name

import grimp
import jsonschema
import pytest

from airflow_provider_healthcheck.provider_info import get_provider_info
from tests.support.in_process import EXAMPLE_DAGS, load_example, register_dag

ROOT = Path(__file__).parents[1]
PACKAGE = "airflow_provider_healthcheck"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
REFERENCE = ROOT / "docs/reference"
PUBLIC = ["", ".operators", ".sensors", ".jobs", ".notifications"]


def test_the_provider_info_fits_airflows_schema_and_names_real_things():
    info = get_provider_info()
    jsonschema.validate(info, json.loads(resources.files("airflow").joinpath("provider_info.schema.json").read_text()))
    modules = [module for role in ("operators", "sensors", "triggers") for module in info[role][0]["python-modules"]]
    for name in [*modules, *info["notifications"], *info["extra-links"], *info["db-managers"], *info["cli"]]:
        assert resolve_name(name)


def test_no_modules_import_each_other_in_a_circle():
    """The graph holds the imports inside functions and under TYPE_CHECKING too."""
    graph = grimp.build_graph(PACKAGE, cache_dir=None)
    TopologicalSorter({module: graph.find_modules_directly_imported_by(module) for module in graph.modules}).prepare()


def test_no_two_classes_share_a_name():
    nodes = (node for path in (ROOT / PACKAGE).rglob("*.py") for node in ast.walk(ast.parse(path.read_text())))
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_every_option_and_kind_of_event_is_in_the_reference():
    from airflow_provider_healthcheck.events.model import EventKind

    options = get_provider_info()["config"]["healthcheck"]["options"]
    for page, names in [("configuration.md", options), ("events.md", EventKind)]:
        assert [name for name in names if f"`{name}`" not in (REFERENCE / page).read_text()] == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in (ROOT / "docs").rglob("*.md") if f"({page.relative_to(ROOT)})" not in readme] == []


def test_a_dag_file_loads_no_data_engine_and_nothing_of_the_server():
    script = f"""
        import importlib, sys, airflow_provider_healthcheck as package
        for public in {PUBLIC}:
            module = importlib.import_module(package.__name__ + public)
            [getattr(module, name) for name in module.__all__]
        print(*sys.modules)
    """
    loaded = subprocess.check_output([sys.executable, "-c", textwrap.dedent(script)], text=True).split()
    assert {"pyarrow", "duckdb", "boto3", "pandas", "sqlglot"}.isdisjoint(loaded)
    ours = [name for name in loaded if name.startswith(PACKAGE)]
    assert f"{PACKAGE}.breakers.task.protect" in ours
    assert [name for name in ours if {"server", "board"} & set(name.split("."))] == []


def test_every_example_dag_imports(airflow_db, monkeypatch):
    from airflow.dag_processing.dagbag import DagBag

    monkeypatch.setenv("AIRFLOW_VAR_HEALTHCHECK.STATE.PUBLISHED_FEEDS", "{}")
    bag = DagBag(EXAMPLE_DAGS)
    assert bag.import_errors == {}
    assert {Path(dag.fileloc).stem for dag in bag.dags.values()} | {"published_feeds"} == {
        path.stem for path in EXAMPLE_DAGS.glob("*.py")
    }


def test_airflow_puts_no_warning_on_an_example_dag():
    from airflow.utils.dag_version_inflation_checker import check_dag_file_stability

    assert [path.name for path in EXAMPLE_DAGS.glob("*.py") if check_dag_file_stability(path).warnings] == []


@pytest.mark.parametrize(
    ("content", "state"), [("order_id\n1\n", "success"), ("order_id\none\n", "failed"), (None, "failed")]
)
def test_a_user_can_test_a_feed_as_the_manual_says(db, tmp_path, monkeypatch, content, state):
    monkeypatch.setenv("ORDERS_INBOX", str(tmp_path))
    if content:
        (tmp_path / "orders_2026-11-02.csv").write_text(content)
        os.utime(tmp_path / "orders_2026-11-02.csv", (1793600000, 1793600000))
    example = load_example("tested_feed")
    register_dag(example["dag"])
    assert example["check_a_delivery"]("2026-11-02") == state


def test_the_readmes_one_line_tries_a_wrong_password_once(dag_test, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_WAREHOUSE_ERROR", 'FATAL: password authentication failed for user "etl"')
    run = dag_test(load_example("protected")["dag"])
    assert (run.state, [event.diagnosis.cause for event in run.of_kind("task.failed")]) == ("failed", ["auth"])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = re.findall(r"(?m)^#+ (.*)", linked.read_text()) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
        ]


# That page's recipes are changes to the package itself.
@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.name != "extending.md"], ids=lambda page: str(page.relative_to(ROOT))
)
def test_a_pages_snippets_come_from_the_examples(page):
    examples = re.sub(
        r"\s", "", "".join(path.read_text() for path in EXAMPLE_DAGS.rglob("*.*") if path.suffix in (".py", ".yaml"))
    )
    for snippet in re.findall(r"(?s)```python\n(.*?)```", page.read_text()):
        lines = [re.sub(r"(^|  )# .*|\s", "", line).rstrip(",") for line in snippet.splitlines()]
        assert [line for line in lines if line not in examples and line != "..."] == []
