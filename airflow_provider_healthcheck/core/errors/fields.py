"""Reading the structured fields that client libraries put on their exceptions, without importing any of them."""

import errno
from collections.abc import Iterator, Mapping
from typing import Any

from airflow_provider_healthcheck.core.errors.text_codes import family_codes
from airflow_provider_healthcheck.core.errors.wording import EDGE, code_name

_PATHS = {
    "http": "http_status_code status_code http_status status code response.status_code response.status resp.status"
    " response.ResponseMetadata.HTTPStatusCode",
    "sqlstate": "sqlstate pgcode args.0.C",
    "smtp": "smtp_code",
    "exit": "returncode exit_code exit_status",
    "grpc": "grpc_status_code.value.0",
}
_NAME_PATHS = (
    "response.Error.Code errors.0.reason reason error.code error_code code amzn_code content.0.errorCode"
    " response.error sqlite_errorname"
)
# The same attribute holds a different vendor's number in each driver.
_DRIVER_PATHS = {
    "pymysql": ("mysql", "args.0"),
    "MySQLdb": ("mysql", "args.0"),
    "mysql": ("mysql", "errno"),
    "mariadb": ("mysql", "errno"),
    "pymssql": ("mssql", "args.0"),
    "pyodbc": ("sqlstate", "args.0"),
    "snowflake": ("snowflake", "errno"),
    "oracledb": ("ora", "args.0.code"),
    "cx_Oracle": ("ora", "args.0.code"),
    "clickhouse_driver": ("clickhouse", "code"),
    "facebook_business": ("facebook", "api_error_code()"),
    "tableauserverclient": ("tableau", "code"),
}
_RETRY_FLAGS = "retriable args.0.retriable() api_transient_error() args.0.isrecoverable args.0.is_session_dead"
_HEADER_PATHS = "response.headers headers resp response.ResponseMetadata.HTTPHeaders"
# Only bodies that are already in memory: reading a streamed one could block.
_BODY_PATHS = "response._content body content"


def read_field(holder: Any, path: str) -> Any:
    """Follow attributes, keys, positions and calls. Whatever is absent or raises reads as ``None``."""
    try:
        for step in path.split("."):
            if step.isdecimal():
                holder = holder[int(step)] if isinstance(holder, list | tuple) else None
            elif step.endswith("()"):
                holder = getattr(holder, step.removesuffix("()"))()
            else:
                holder = holder[step] if isinstance(holder, Mapping) else getattr(holder, step)
    except Exception:
        return None
    return holder


def codes_in_fields(error: BaseException) -> set[str]:
    codes = {code_name(name) for name in _read_all(error, _NAME_PATHS) if isinstance(name, str) and len(name) < 80}
    for family, paths in _PATHS.items():
        codes.update(*(family_codes(family, code) for code in _read_all(error, paths) if isinstance(code, int | str)))
    for family, path in filter(None, map(_DRIVER_PATHS.get, _packages(error))):
        if isinstance(code := read_field(error, path), int | str):
            codes |= family_codes(family, code)
    if "airflow" in _packages(error):
        # Airflow's own exceptions have a status_code too: the one its API server would answer with.
        codes -= family_codes("http", read_field(type(error), "status_code.value"))
        codes |= family_codes("http", read_field(error, "http_status_code"))
    if isinstance(error, OSError) and _packages(error).isdisjoint({"ssl", "socket"}) and isinstance(error.errno, int):
        codes.add(f"errno:{errno.errorcode.get(error.errno)}")
    if any(flag is True for flag in _read_all(error, _RETRY_FLAGS)) or header(error, "stripe-should-retry") == "true":
        codes.add("flag:retriable")
    return codes


def class_codes(error: BaseException) -> set[str]:
    """The names of its classes. Only a builtin itself is a bug: libraries derive their own errors from KeyError."""
    names = {code_name(ancestor.__name__) for ancestor in type(error).__mro__}
    return names | {f"builtin:{type(error).__name__}"} if type(error).__module__ == "builtins" else names


def header(error: BaseException, name: str) -> str | None:
    for headers in _read_all(error, _HEADER_PATHS):
        for key, value in read_field(headers, "items()") or ():
            if str(key).lower() == name:
                return str(value)
    return None


def reply_text(error: BaseException) -> str:
    """What the server or the command said, which the exception's own message often leaves out."""
    bodies = (body for body in _read_all(error, f"{_BODY_PATHS} stderr") if isinstance(body, bytes | str))
    return "\n".join(
        body[:EDGE].decode(errors="replace") if isinstance(body, bytes) else body[:EDGE] for body in bodies
    )


def _read_all(error: BaseException, paths: str) -> Iterator[Any]:
    return (value for path in paths.split() if (value := read_field(error, path)) is not None)


def _packages(error: BaseException) -> set[str]:
    return {str(ancestor.__module__).partition(".")[0] for ancestor in type(error).__mro__}
