"""The JSON Schema of a feed, for editors and the wizard, with each key's description from its docstring."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.models import Declaration


@cache
def feed_json_schema() -> dict[str, Any]:
    schema = Feed.model_json_schema()
    definitions = {"Feed": schema, **schema["$defs"]}
    for model in Declaration.__subclasses__():
        if model.__name__ in definitions:
            _describe_keys(model, definitions[model.__name__]["properties"])
    # Shared defaults may supply any key, so none is required of one file.
    del schema["required"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _describe_keys(model: type[Declaration], properties: dict[str, Any]) -> None:
    for key, text in _key_descriptions(model):
        properties[key]["description"] = text
    # As a person would write them: 30m, where Pydantic gives PT30M.
    defaulted = {key for key, described in properties.items() if "default" in described}
    for key, default in model.model_construct().model_dump(mode="json", include=defaulted).items():
        properties[key]["default"] = default


def _key_descriptions(model: type[Declaration]) -> Iterator[tuple[str, str]]:
    """Pydantic can read these too, but only while the class is made, which would slow every import."""
    [definition] = ast.parse(textwrap.dedent(inspect.getsource(model))).body
    for statement, following in pairwise(ast.iter_child_nodes(definition)):
        match statement, following:
            case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(value=ast.Constant(value=str(text))):
                yield key, " ".join(text.replace("``", "`").split())
