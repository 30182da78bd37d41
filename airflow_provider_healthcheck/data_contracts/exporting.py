"""A feed as a contract.

A key of the standard is used only if it imports back as the same thing. Whatever the import then lacks goes into
custom properties, so no key of a declaration has to be known here to be kept.
"""

import re
from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal
from typing import Any

from airflow_provider_healthcheck.content.check import Check
from airflow_provider_healthcheck.data_contracts import servers
from airflow_provider_healthcheck.data_contracts.columns import JAVA_CODES, LOGICAL_TYPES
from airflow_provider_healthcheck.data_contracts.document import OWN, ContractPart, plain_number
from airflow_provider_healthcheck.data_contracts.importing import Choices, Importer
from airflow_provider_healthcheck.data_contracts.service_levels import period_of
from airflow_provider_healthcheck.data_contracts.sql import COUNT_OF_BAD, MEASURE
from airflow_provider_healthcheck.errors.masking import mask_credentials
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.yaml_files import KeyPath
from airflow_provider_healthcheck.formats.types import decimal_digits
from airflow_provider_healthcheck.models import Declaration
from airflow_provider_healthcheck.names import LANDING

API_VERSION = "v3.1.0"
_SERVER_TYPES = {"s3": "s3", "sftp": "sftp", "abfs": "azure", "abfss": "azure", "": "local"}
_UNITS = {"d": timedelta(days=1), "h": timedelta(hours=1), "min": timedelta(minutes=1), "s": timedelta(seconds=1)}

Keys = dict[str, Any]


def export_contract(feed: Feed, version: str = "1.0.0") -> tuple[Keys, list[str]]:
    """The contract, and the places in it where a secret was masked."""
    values = _keys_of(feed)
    columns = (values.get("schema") or {}).get("columns") or {}
    on_files = isinstance(feed.source, str)
    element = {
        "name": feed.name,
        "physicalName": None if isinstance(feed.source, str) else servers.location_of(feed.source.name),
        "logicalType": "object",
        "physicalType": "file" if on_files else "table",
        "properties": [_property(name, column) for name, column in columns.items()],
        "quality": [*_row_counts(values), *(_rule(check, columns, on_files) for check in values.get("checks", ()))],
    }
    contract = _filled(
        apiVersion=API_VERSION,
        kind="DataContract",
        id=feed.name,
        name=feed.name,
        version=version,
        status="active",
        domain=feed.domain,
        servers=[_server(feed.source, values.get("structure", {}))] if isinstance(feed.source, str) else None,
        schema=[_filled(**element)],
        slaProperties=list(_service_levels(feed)),
        team=values.get("owner") and {"name": values["owner"]},
        support=values.get("runbook") and [{"channel": "runbook", "url": values["runbook"]}],
    )
    own = {"source": values["source"], "schedule": values["schedule"]}
    imported = Importer(ContractPart.of(contract | _custom(own)), Choices()).standard_values()
    if columns:  # Each property has its own.
        imported["schema"]["columns"] = columns
    masked: list[str] = []
    return _masked(contract | _custom(_lacking(values, imported)), (), masked), masked


def _keys_of(declared: Declaration) -> Keys:
    return declared.model_dump(mode="json", exclude_defaults=True)


def _filled(**keys: Any) -> Keys:
    return {key: value for key, value in keys.items() if value}


def _custom(own: Keys) -> Keys:
    return {"customProperties": [{"property": OWN, "value": own}]} if own else {}


def _lacking(wanted: Keys, imported: Keys) -> Keys:
    lacking = {key: value for key, value in wanted.items() if key not in imported}
    for key in (key for key in wanted if key in imported):
        if isinstance(wanted[key], dict) and (inner := _lacking(wanted[key], imported[key])):
            lacking[key] = inner
        elif isinstance(wanted[key], list) and (rest := wanted[key][len(imported[key]) :]):
            lacking[key] = rest
    return lacking


def _read_back(**element: Any) -> Keys:
    """What an object with these keys imports as, or nothing if any of them is not carried over."""
    contract = ContractPart.of({"schema": [{"name": "object", **element}]})
    values = Importer(contract, Choices()).rules()
    return {} if contract.notes else values


def _property(name: str, column: Keys) -> Keys:
    prop: Keys = {"name": name}
    if kind := column.get("type"):
        is_decimal = decimal_digits(kind)
        prop["logicalType"] = "number" if is_decimal else next(k for k, ours in LOGICAL_TYPES.items() if ours == kind)
        prop |= {"physicalType": kind} if is_decimal else {}
    prop |= {key: True for key in ("required", "unique") if column.get(key)}
    own = {key: value for key, value in column.items() if key not in ("type", "required", "unique")}
    for key, options, rules in _column_rules(column):
        read = _read_back(properties=[prop | {"logicalTypeOptions": options, "quality": rules}])
        found = read.get("schema", {}).get("columns", {}).get(name)
        if isinstance(found, dict) and key in found and all(repr(found[k]) == repr(column.get(k)) for k in found):
            prop |= _filled(
                logicalTypeOptions=prop.get("logicalTypeOptions", {}) | options, quality=prop.get("quality", []) + rules
            )
            del own[key]
    return prop | _custom(own)


def _column_rules(column: Keys) -> Iterator[tuple[str, Keys, list[Keys]]]:
    """Each key, with the options or the quality rules that may say it."""
    kind = column.get("type")
    is_time = kind in ("date", "timestamp")
    if is_time and (layout := column.get("format")):
        codes = {code: letters for letters, code in JAVA_CODES.items()}
        yield "format", {"format": re.sub("%.|[A-Za-z]+", lambda f: codes.get(f[0], f"'{f[0]}'"), layout)}, []
    if zone := column.get("timezone"):
        yield "timezone", {"defaultTimezone": zone}, []
    for key, option in (("min", "minimum"), ("max", "maximum")):
        if key in column and kind and isinstance(column[key], str) == is_time:
            yield key, {option: column[key]}, []
    if "pattern" in column and kind == "string":
        yield "pattern", {"pattern": f"^(?:{column['pattern']})$"}, []
    elif "pattern" in column:
        yield "pattern", {}, [_no_invalid_values(pattern=f"^(?:{column['pattern']})$")]
    if "allowed" in column:
        yield "allowed", {}, [_no_invalid_values(validValues=column["allowed"])]


def _no_invalid_values(**arguments: Any) -> Keys:
    return {"type": "library", "metric": "invalidValues", "arguments": arguments, "mustBe": 0}


def _row_counts(values: Keys) -> Iterator[Keys]:
    """Tools differ on whether mustBeBetween takes in its ends, so each end is a rule."""
    for rule in values.get("completeness", [])[:1]:
        if rule.get("stage", LANDING) == LANDING and (least := rule.get("min_rows", 1)):
            counted = {"type": "library", "metric": "rowCount"}
            own = {key: value for key, value in rule.items() if key not in ("min_rows", "max_rows")}
            yield counted | {"mustBeGreaterOrEqualTo": least} | _custom(own)
            if "max_rows" in rule:
                yield counted | {"mustBeLessOrEqualTo": rule["max_rows"]}


def _rule(check: Keys, columns: Keys, on_files: bool) -> Keys:
    named = {"name": check["name"], "severity": "warning" if check.get("severity") == "warn" else "error"}
    # An import would spell the columns of a key as the schema does.
    is_spelt_alike = not columns or all(name in columns for name in check.get("unique", ()))
    if is_spelt_alike and (rule := _standard_rule(check, on_files)):
        [read] = _read_back(quality=[named | rule]).get("checks", [None])
        if read and _keys_of(Check.model_validate(read)) == check:
            return named | rule
    return {"name": check["name"], "type": "custom", "engine": OWN, "implementation": check}


def _standard_rule(check: Keys, on_files: bool) -> Keys | None:
    most = re.fullmatch(r"([\d.]+)(.*)", check.get("max_bad", "0"))
    limit: Keys = {"mustBe": 0}
    if most and most[2]:
        limit = {"mustBeLessOrEqualTo": plain_number(Decimal(most[1])), "unit": "percent" if most[2] == "%" else "rows"}
    if "unique" in check:
        return {"type": "library", "metric": "duplicateValues", "arguments": {"properties": check["unique"]}} | limit
    # A table's query would have to be in its engine's dialect, and only a feed has a slot.
    text = check.get("expect") or check.get("measure")
    if not text or not on_files or "slot_date" in text.lower() or limit.get("unit") == "percent":
        return None
    if "expect" in check:
        return {"type": "sql", "query": COUNT_OF_BAD % text} | limit
    ends = {"min": "mustBeGreaterOrEqualTo", "max": "mustBeLessOrEqualTo"}
    limit = {operator: check[key] for key, operator in ends.items() if key in check}
    if len(limit) > 1:
        limit = {"mustBe": check["min"]} if check["min"] == check["max"] else {"mustBeBetween": list(limit.values())}
    return {"type": "sql", "query": MEASURE % text} | limit


def _server(source: str, structure: Keys) -> Keys:
    location = servers.location_of(source)
    kind = _SERVER_TYPES.get(location.partition("://")[0] if "://" in location else "", "custom")
    stated = structure.get("format") or servers.format_by_name(source)
    if not stated and kind in ("local", "azure"):  # These must have one.
        kind = "custom"
    server = {"server": "source", "type": kind, "path" if kind == "local" else "location": location}
    if stated in ("json", "jsonl") and kind != "local":
        return server | {"format": "json", "delimiter": "array" if stated == "json" else "new_line"}
    return server | _filled(format=stated, delimiter=kind != "local" and structure.get("delimiter"))


def _service_levels(feed: Feed) -> Iterator[Keys]:
    def lasting(name: str, duration: timedelta) -> Iterator[Keys]:
        for unit in [unit for unit, length in _UNITS.items() if not duration % length][:1]:
            yield {"property": name, "value": duration // _UNITS[unit], "unit": unit}

    if every := period_of(feed.schedule):
        yield from lasting("frequency", every)
    if feed.arrival and feed.arrival.within is not None:
        yield from lasting("latency", feed.arrival.within)
    if feed.arrival and feed.arrival.by is not None:
        # An offset would be wrong for half of the year.
        clock = _keys_of(feed.arrival)["by"]
        due = {"value": f"{clock}+00:00"} if feed.timezone == "UTC" else {"value": clock, "valueExt": feed.timezone}
        yield {"property": "timeOfAvailability"} | due


def _masked(value: Any, path: KeyPath, masked: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _masked(inner, (*path, key), masked) for key, inner in value.items()}
    if isinstance(value, list):
        return [_masked(inner, (*path, index), masked) for index, inner in enumerate(value)]
    if isinstance(value, str) and (safe := mask_credentials(value)) != value:
        masked.append(".".join(map(str, path)))
        return safe
    return value
