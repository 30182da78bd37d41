"""What users' code hands us: documents to encode, and the results of their functions."""

import inspect
from concurrent.futures import Future
from typing import Any

import msgspec
from pydantic import BaseModel


def _as_plain(value: object) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    raise TypeError(f"it holds a value of type {type(value).__name__}")


def _as_plain_or_text(value: object) -> Any:
    return _as_plain(value) if isinstance(value, BaseModel) else str(value)


encode_json = msgspec.json.Encoder(enc_hook=_as_plain).encode
describe_as_json = msgspec.json.Encoder(enc_hook=_as_plain_or_text).encode
"""For a copy that is only kept, where an unknown type may be shown as text."""


def confirm(result: Any) -> Any:
    """The result, unless it only looks like success: an HTTP response with an error, or work that never ran."""
    # A client that sends in the background returns futures, and nothing has happened until they are done.
    if isinstance(result, Future):
        return confirm(result.result())
    if isinstance(result, list | tuple) and any(isinstance(item, Future) for item in result):
        return list(map(confirm, result))
    if inspect.iscoroutine(result) or inspect.isgenerator(result):
        result.close()
        raise TypeError("python_callable must do its work before it returns, so it cannot be async or a generator.")
    if hasattr(result, "raise_for_status"):
        result.raise_for_status()
        return None
    return result
