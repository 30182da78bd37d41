"""Writes the reference pages that come from the code. Run it with ``make reference``."""

import ast
import inspect
import re
from collections.abc import Iterator
from copy import deepcopy
from functools import cache
from importlib import import_module
from itertools import pairwise, zip_longest
from pathlib import Path
from typing import NamedTuple

import click

from airflow_provider_healthcheck.cli.main import build_app
from airflow_provider_healthcheck.cli.server.definition import get_cli_commands

PACKAGE = "airflow_provider_healthcheck"
PUBLIC = [PACKAGE, *(f"{PACKAGE}.{name}" for name in ("operators", "sensors", "jobs", "notifications"))]
FOLDER = Path(__file__).parents[1] / "docs/reference"
NOTE = "<!-- Written by `make reference` from the code. Change the code, not this page. -->"
PYTHON_INTRO = """This page lists every public name. Give parameters by name, unless a signature shows otherwise.
A duration is a `timedelta`, or text such as `"45s"`, `"1h30m"` or `"7d"`. Operators and sensors also take
Airflow's usual arguments, such as `task_id`. Where a default is blank, the description gives it, or else it is a
value with no settings, such as `{}` or `Structure()`. The [README](../../README.md#manual) leads to the guides."""
COMMANDS_INTRO = """`healthcheck` needs no running Airflow, and `airflow healthcheck` needs Airflow's database.
With `--json`, a command prints one JSON object and nothing else. The exit code is 0 if all is well, 1 if the command
found a problem, and 2 if it was used wrongly."""
PARAM = re.compile(r"^:param (\w+): (.*(?:\n .*)*)\n?", re.MULTILINE)


class Parameter(NamedTuple):
    name: str
    type: str
    default: str
    meaning: str = ""


@cache
def _source(module: str) -> ast.Module:
    return ast.parse(inspect.getsource(import_module(module)))


class _SpeltOut(ast.NodeTransformer):
    """Puts what they stand for in place of this package's aliases and constants, which a reader cannot look up."""

    def __init__(self, module: str) -> None:
        self._module = module

    def visit_Name(self, name: ast.Name) -> ast.expr:
        for node in _source(self._module).body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith(PACKAGE):
                if name.id in (each.name for each in node.names):
                    return _SpeltOut(node.module).visit(name)
            elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name.id:
                is_plain = isinstance(node.value, ast.Constant | ast.BinOp | ast.Subscript)
                return self.visit(deepcopy(node.value)) if is_plain and not name.id.startswith("_") else name
        return name

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        return self.visit(node.slice.elts[0]) if ast.unparse(node.value) == "Annotated" else self.generic_visit(node)


@cache
def _definitions(module: str) -> dict[str, ast.AST]:
    nodes = ast.walk(_SpeltOut(module).visit(deepcopy(_source(module))))
    return {node.name: node for node in reversed(list(nodes)) if isinstance(node, ast.ClassDef | ast.FunctionDef)}


def _type(node: ast.expr) -> str:
    return node.value if isinstance(node, ast.Constant) else ast.unparse(node)


def _lineage(thing) -> list[ast.AST]:
    """Its source and that of its bases in this package. Source keeps the types as they were written."""
    ours = (each for each in getattr(thing, "__mro__", [thing]) if each.__module__.startswith(PACKAGE))
    return [_definitions(each.__module__)[each.__name__] for each in ours]


def _init(node: ast.AST) -> ast.FunctionDef | None:
    if isinstance(node, ast.FunctionDef):
        return node
    return next((each for each in ast.walk(node) if getattr(each, "name", None) == "__init__"), None)


def _default(node: ast.expr | None) -> str:
    """Blank for one that cannot be written down, which the parameter's meaning explains."""
    if isinstance(node, ast.Call) and ast.unparse(node.func) in ("field", "Field"):
        given = {keyword.arg: keyword.value for keyword in node.keywords}
        if factory := given.get("default_factory"):
            return {"list": "`[]`", "dict": "`{}`"}.get(ast.unparse(factory), "")
        return _default(given["default"])
    if node is None:
        return "required"
    text = ast.unparse(node)
    return "" if text == "..." or text.startswith("_") else f"`{text}`"


def _arguments(function: ast.FunctionDef) -> Iterator[Parameter]:
    given = function.args
    positional = reversed(list(zip_longest(reversed(given.args), reversed(given.defaults))))
    for argument, default in (*positional, *zip(given.kwonlyargs, given.kw_defaults, strict=True)):
        if argument.annotation:
            yield Parameter(argument.arg, _type(argument.annotation), _default(default))


def _fields(node: ast.AST) -> Iterator[Parameter]:
    for field, after in pairwise([*node.body, None]):
        if isinstance(field, ast.AnnAssign) and "ClassVar" not in (annotation := ast.unparse(field.annotation)):
            meaning = inspect.cleandoc(after.value.value) if isinstance(after, ast.Expr) else ""
            yield Parameter(field.target.id, annotation, _default(field.value), meaning)


def parameters(thing) -> list[Parameter]:
    """Those of its own signature, and those of its bases that ``**kwargs`` reaches and a docstring explains."""
    lineage = _lineage(thing)
    fields = [field for node in reversed(lineage) if isinstance(node, ast.ClassDef) for field in _fields(node)]
    inits = list(filter(None, map(_init, lineage)))
    docs = "\n".join(ast.get_docstring(node) or "" for node in reversed(lineage + inits))
    meanings = {field.name: field.meaning for field in fields if field.meaning} | dict(PARAM.findall(docs))
    found = {each.name: each for each in (_arguments(inits[0]) if inits else fields)}
    for init, base in pairwise(inits):
        if not init.args.kwarg:
            break
        passed = {node.arg for node in ast.walk(init) if isinstance(node, ast.keyword)}
        meanings = {name: text for name, text in meanings.items() if name in found or name not in passed}
        found |= {each.name: each for each in _arguments(base) if each.name in meanings.keys() - found.keys()}
    return [each._replace(meaning=meanings.get(each.name, "")) for each in found.values()]


def _table(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    cells = ([" ".join(cell.replace("|", r"\|").split()) for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells) if rows else ""


def _signature(function: ast.FunctionDef) -> str:
    returns = ast.unparse(function.returns).replace("'", "")
    if "property" in map(ast.unparse, function.decorator_list):
        return f"`{function.name}: {returns}`"
    given = function.args
    names = [each.arg for each in given.args if each.arg != "self"] + ["*", "..."] * bool(given.kwonlyargs)
    names += [f"**{given.kwarg.arg}"] if given.kwarg else []
    return f"`{function.name}({', '.join(names)}) -> {returns}`"


def _python_entry(thing) -> Iterator[str]:
    node = _lineage(thing)[0]
    yield f"### `{thing.__name__}`"
    yield _signature(node) if isinstance(node, ast.FunctionDef) else ""
    yield PARAM.sub("", ast.get_docstring(node) or "").strip()
    rows = [(f"`{each.name}`", f"`{each.type}`", each.default, each.meaning) for each in parameters(thing)]
    yield _table(("Parameter", "Type", "Default", "Meaning"), rows)
    if thing.__name__ == "Job":
        methods = [each for each in node.body if isinstance(each, ast.FunctionDef) and ast.get_docstring(each)]
        yield _table(
            ("Method or property", "Meaning"), [(_signature(each), ast.get_docstring(each)) for each in methods]
        )


def public_names(package: str) -> list:
    module = import_module(package)
    return [getattr(module, name) for name in sorted(module.__all__, key=str.lower)]


def _python() -> Iterator[str]:
    yield from ("# Python reference", NOTE, PYTHON_INTRO)
    for package in PUBLIC:
        things = public_names(package)
        yield f"## `{package}`"
        yield ", ".join(f"[`{thing.__name__}`](#{thing.__name__.lower()})" for thing in things)
        for thing in things:
            yield from _python_entry(thing)


def _click_commands(context: click.Context) -> Iterator[str]:
    command = context.command
    if isinstance(command, click.Group):
        for name, each in command.commands.items():
            yield from _click_commands(each.make_context(name, [], context, resilient_parsing=True))
        return
    yield f"## `{context.command_path}`"
    yield f"`{' '.join([context.command_path, *command.collect_usage_pieces(context)])}`"
    yield inspect.cleandoc(command.help or "").replace("\b\n", "")
    records = filter(None, (each.get_help_record(context) for each in command.params if isinstance(each, click.Option)))
    yield _table(("Option", "Meaning"), [(f"`{option}`", meaning) for option, meaning in records])


def _airflow_commands(words: str, commands) -> Iterator[str]:
    for command in commands:
        if hasattr(command, "subcommands"):
            yield from _airflow_commands(f"{words} {command.name}", command.subcommands)
            continue
        yield from (f"## `{words} {command.name}`", command.help)
        yield _table(("Argument", "Meaning"), [_airflow_argument(each.flags[0], each.kwargs) for each in command.args])


def _airflow_argument(flag: str, given: dict) -> tuple[str, str]:
    value = "|".join(given.get("choices", ())) or given.get("metavar") or flag.lstrip("-").upper()
    is_option = flag.startswith("-")
    shown = value if not is_option else flag if "action" in given else f"{flag} {value}"
    required = given.get("required") or not (is_option or "nargs" in given)
    return f"`{shown}`", given.get("help", "") + " [required]" * required


def _commands() -> Iterator[str]:
    yield from ("# Commands", NOTE, COMMANDS_INTRO)
    yield from _click_commands(build_app().make_context("healthcheck", [], resilient_parsing=True))
    yield from _airflow_commands("airflow", get_cli_commands())


def pages() -> dict[Path, str]:
    parts = {"python.md": _python(), "commands.md": _commands()}
    return {FOLDER / name: "\n\n".join(filter(None, page)).replace("``", "`") + "\n" for name, page in parts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
