"""The JSON Schema of a feed's YAML, for editors."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

from airflow_provider_healthcheck.core.declarations.base import Declaration
from airflow_provider_healthcheck.core.declarations.feed import Feed


@cache
def feed_json_schema() -> dict[str, Any]:
    schema = Feed.model_json_schema()
    definitions = {"Feed": schema, **schema["$defs"]}
    for model in Declaration.__subclasses__():
        for key, text in _key_descriptions(model) if model.__name__ in definitions else ():
            definitions[model.__name__]["properties"][key]["description"] = text
    # Shared defaults may supply any key, so none is required of one file.
    del schema["required"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _key_descriptions(model: type[Declaration]) -> Iterator[tuple[str, str]]:
    """Pydantic can read these too, but only while the class is made, which would slow every import."""
    [definition] = ast.parse(textwrap.dedent(inspect.getsource(model))).body
    for statement, following in pairwise(ast.iter_child_nodes(definition)):
        match statement, following:
            case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(value=ast.Constant(value=str(text))):
                yield key, " ".join(text.replace("``", "`").split())
