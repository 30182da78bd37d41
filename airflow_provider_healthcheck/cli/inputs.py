"""The files and declarations that a command is given. One that is unreadable or wrong is a wrong call."""

import os
import runpy
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.core import ParameterSource
from pydantic import ValidationError

from airflow_provider_healthcheck.cli.output import FILE, UsageError
from airflow_provider_healthcheck.errors.masking import mask_secrets
from airflow_provider_healthcheck.feeds.declarations.schema import Schema
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.models import Declaration, list_problems, suggest
from airflow_provider_healthcheck.stores.base import Store, StoredFile, find_deliveries
from airflow_provider_healthcheck.stores.patterns import Pattern

if TYPE_CHECKING:
    from airflow_provider_healthcheck.feeds.declarations.feed import Feed
    from airflow_provider_healthcheck.formats.wrappers import PrivateKey

Declared = TypeVar("Declared", bound=Declaration)
structure_option = click.option(
    "--structure", "structure_file", type=FILE, help="A Structure in YAML or JSON. Other options replace its keys."
)


def read_declaration(path: Path, model: type[Declared]) -> Declared:
    from airflow_provider_healthcheck.feeds.declarations.yaml_files import read_yaml  # Most checks read no YAML.

    with _as_wrong_call():
        return read_yaml(path).build(model)


def read_feed(given: str | Path) -> "Feed":
    """A YAML file with its folders' defaults, as ``load_feeds`` reads it, or else ``module:name``."""
    from airflow_provider_healthcheck.feeds.declarations.feed import Feed
    from airflow_provider_healthcheck.feeds.state import BROKEN_FEEDS_ARGUMENT, FEEDS_ARGUMENT

    module, colon, name = str(given).rpartition(":")
    if name.endswith(".py") and not module.endswith(".py"):
        raise UsageError(f"Say which feed of {given} you mean, as in {given}:claims.")
    is_code = module.endswith(".py") or all(part.isidentifier() for part in module.split("."))
    if not (colon and is_code) or "/" in name or os.path.exists(given):
        with _as_wrong_call():
            return Feed.from_yaml(given)
    variables = _run_module(module)
    held = [
        each
        for value in variables.values()
        for each in (value.values() if type(value) is dict else value if type(value) in (list, tuple) else [value])
    ]
    feeds: dict[str, Feed] = {}
    # A module that has not loaded Airflow holds no DAG.
    dag_class = getattr(sys.modules.get("airflow.sdk"), "DAG", ())
    for arguments in (each.default_args for each in held if isinstance(each, dag_class)):
        if problem := arguments.get(BROKEN_FEEDS_ARGUMENT, {}).get(name):
            raise UsageError(problem)
        feeds |= {key: Feed.model_validate_json(text) for key, text in arguments.get(FEEDS_ARGUMENT, {}).items()}
    feeds |= {each.name: each for each in held if isinstance(each, Feed)}
    feeds |= {variable: value for variable, value in variables.items() if isinstance(value, Feed)}
    if name not in feeds:
        hint = (
            suggest(name, feeds) if feeds else "Keep the Feed or its DAG in a variable at the top level of the module."
        )
        raise UsageError(f"{module} has no feed {name!r}. {hint}")
    return feeds[name]


def _run_module(module: str) -> dict[str, Any]:
    """It finds its imports in the current folder, and a file finds them beside itself too, as in a DAGs folder."""
    is_file, search_path = module.endswith(".py"), list(sys.path)
    sys.path[:0] = [os.getcwd(), *([os.path.dirname(os.path.abspath(module))] if is_file else [])]
    try:
        with redirect_stdout(sys.stderr):
            return runpy.run_path(module) if is_file else vars(import_module(module))
    except ValidationError as error:
        problems = (f"{module}: {'.'.join(map(str, key))}: {text}" for key, text in list_problems(error))
        raise UsageError("\n".join(problems)) from None
    except (Exception, SystemExit) as error:
        raise UsageError(mask_secrets(f"Cannot import {module}. {type(error).__name__}: {error}")) from None
    finally:
        sys.path[:] = search_path


@contextmanager
def _as_wrong_call() -> Iterator[None]:
    from airflow_provider_healthcheck.feeds.declarations.yaml_files import DeclarationFileError

    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}.") from None
    except DeclarationFileError as error:
        raise UsageError(str(error)) from None


def build_from_options(model: type[Declared], **options: Any) -> Declared:
    try:
        return model.model_validate({key: value for key, value in options.items() if value is not None})
    except ValidationError as error:
        problems = (f"--{str(key[0]).replace('_', '-')}: {text}" for key, text in list_problems(error))
        raise UsageError("\n".join(problems)) from None


def read_structure(path: Path | None, **options: Any) -> Structure:
    """The file's keys, under the options that were typed."""
    source = click.get_current_context().get_parameter_source
    typed = {key: value for key, value in options.items() if source(key) is not ParameterSource.DEFAULT}
    stated = read_declaration(path, Structure).model_dump(exclude_unset=True) if path else {}
    return build_from_options(Structure, **stated | {key: value for key, value in typed.items() if value is not None})


def access_errors(*urls: str | None) -> tuple[type[Exception], ...]:
    """What it raises when one of these places cannot be reached. The libraries of remote stores share no class."""
    return (Exception,) if any("://" in (url or "") for url in urls) else (OSError, ImportError)


def find_key(conn_id: str) -> "PrivateKey":
    """Only a structure that has a key makes a command load Airflow."""
    try:
        from airflow_provider_healthcheck.hooks.keys import find_key

        return find_key(conn_id)
    except Exception as error:
        raise UsageError(f"The key in the connection {conn_id!r} cannot be read: {error}") from None


def read_schema(path: Path | None) -> Schema | None:
    if path is None:
        return None
    return read_declaration(path, Schema)


def find_files(store: Store, path: str) -> list[StoredFile]:
    """A name that exists is taken as it is, even if it has brackets in it."""
    if os.path.isdir(path):
        raise UsageError(f"{path} is a folder. Give a file, or a quoted pattern such as '{path.rstrip('/')}/*.csv'.")
    files = [store.stat(path)] if os.path.isfile(path) else find_deliveries(store, path)
    if not files and Pattern(path).is_literal:
        raise UsageError(f"There is no file {path}.")
    return files
