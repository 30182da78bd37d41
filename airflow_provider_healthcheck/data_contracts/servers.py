"""A contract's server as a feed's source."""

import re
from typing import Any

from airflow_provider_healthcheck.data_contracts.columns import name_in_data
from airflow_provider_healthcheck.data_contracts.document import ContractPart, NotCarriedError, Remark
from airflow_provider_healthcheck.feeds.declarations.placeholders import plain_text
from airflow_provider_healthcheck.formats.opening import FORMATS
from airflow_provider_healthcheck.stores.patterns import escape, name_of
from airflow_provider_healthcheck.text import quote_name

_STORES = ("s3", "gcs", "azure", "sftp", "local", "custom")
# For each type of server: its dialect, and the keys that come before a table's name.
_DATABASES = {
    **dict.fromkeys(("postgres", "postgresql", "cloudsql"), ("postgres", ("schema",))),
    **dict.fromkeys(("sqlserver", "mssql", "synapse"), ("tsql", ("schema",))),
    **{kind: (kind, ("schema",)) for kind in ("redshift", "duckdb", "oracle", "athena")},
    **{kind: (kind, ("database",)) for kind in ("mysql", "hive", "teradata", "clickhouse")},
    **dict.fromkeys(("db2", "vertica", "hana", "exasol"), ("", ("schema",))),
    **{kind: (kind, ("catalog", "schema")) for kind in ("databricks", "trino", "presto")},
    "snowflake": ("snowflake", ("database", "schema")),
    "bigquery": ("bigquery", ("project", "dataset")),
}
_OBJECT = re.compile(r"(?<![${])\{(?:object|model|table)\}")
_FORMAT_NAMES = {"ndjson": "jsonl", "tsv": "csv", "excel": "xlsx", "delta": "parquet"}


def choose_server(contract: ContractPart, name: str | None) -> ContractPart | None:
    """By default the first in production that a feed can read, or else the first that it can."""
    servers = contract.parts("servers")
    if name is not None:
        ranked = [each for each in servers if name.lower() in (each.text("server").lower(), each.text("id").lower())]
        if not ranked:
            known = ", ".join(quote_name(server.text("server")) for server in servers[:20]) or "none"
            raise contract.wrong("servers", f"There is no server {quote_name(name)}. It has {known}.")
    else:
        ranked = sorted(
            servers,
            key=lambda each: (
                not _can_be_read(each),
                not (each.text("environment") or each.text("server")).lower().startswith("prod"),
            ),
        )
    for server in servers:
        if server is not ranked[0]:
            problem = f"A feed has one source. To take {quote_name(server.text('server'))}, give --server."
            if not _can_be_read(server):
                problem = f"A feed cannot read a server of the type {quote_name(server.text('type'))}."
            server.close().note(Remark.LEFT, problem)
        for key in ("server", "type", "environment"):
            server.text(key)
    return ranked[0] if ranked else None


def _can_be_read(server: ContractPart) -> bool:
    return server.text("type").lower() in (*_STORES, *_DATABASES)


def is_database(server: ContractPart | None) -> bool:
    return server is not None and server.text("type").lower() in _DATABASES


def dialect_of(server: ContractPart | None) -> str:
    return _DATABASES.get(server.text("type").lower() if server else "", ("duckdb",))[0]


def table_name(server: ContractPart, name: str) -> str:
    parts = name.split(".")
    if not parts[1:]:
        parts[:0] = filter(None, map(server.with_defaults, _DATABASES[server.text("type").lower()][1]))
    # The name goes into queries and is rendered, so it must be no more than a name.
    if not all(re.fullmatch(r"[\w$-]+", part) and "--" not in part for part in parts):
        raise NotCarriedError(f"{quote_name('.'.join(parts))} is not a plain name of a table.")
    return ".".join(parts)


def stated_location(server: ContractPart | None) -> str:
    is_store = server and server.text("type").lower() in _STORES
    return (server.text("location") or server.text("path")) if server and is_store else ""


def has_each_object(server: ContractPart | None) -> bool:
    return bool(_OBJECT.search(stated_location(server)))


def files_of(server: ContractPart | None, element: ContractPart) -> str:
    if not (server and stated_location(server)):
        raise NotCarriedError("The contract has no server whose files or tables a feed can read.")
    location = server.with_defaults("location") or server.with_defaults("path")
    if has_each_object(server) and not re.fullmatch(r"\w[\w .-]*", name_in_data(element)):
        raise NotCarriedError(f"{quote_name(name_in_data(element))} is not a plain name of a file.")
    location = _OBJECT.sub(lambda _: escape(name_in_data(element)), location)
    if "{" in location:
        raise NotCarriedError("The server's location has a template, which is not filled in.")
    if account := re.fullmatch(r"(?:az|https)://(\w+)\.(?:blob|dfs)(\.core\.windows\.net)/([^/]+)(.*)", location):
        location = f"abfss://{account[3]}@{account[1]}.dfs{account[2]}{account[4]}"
    location = re.sub("^az://", "abfs://", location)
    is_folder = not re.search(r"[.*?]", name_of(location)) or re.fullmatch(r"\w+://[^/]+", location)
    return f"{location.rstrip('/')}/*" if is_folder else location


def location_of(source: str) -> str:
    """As other tools can read it, with a wildcard for each part that varies."""
    return re.sub(r"\*?\0[\0*]*", "*", plain_text(source))


def format_by_name(location: str) -> str | None:
    endings = name_of(location).lower().split(".")[1:]
    return next((name for name, known in FORMATS.items() if set(endings) & set(known.suffixes)), None)


def structure_of(server: ContractPart | None) -> dict[str, Any]:
    if server is None or server.text("type").lower() not in _STORES:
        return {}
    stated, delimiter = server.text("format").lower(), server.text("delimiter")
    structure = {
        "format": _FORMAT_NAMES.get(stated, stated),
        "delimiter": delimiter,
        "encoding": server.text("encoding"),
    }
    if stated == "json":
        # Here the delimiter says how the documents are kept. Without it, the file's name must.
        structure |= {"format": {"new_line": "jsonl", "array": "json"}.get(delimiter, ""), "delimiter": ""}
        if not (structure["format"] or format_by_name(stated_location(server))):
            structure["format"] = "json"
    if stated == "tsv":
        structure["delimiter"] = delimiter or "\t"
    return {key: value for key, value in structure.items() if value}
