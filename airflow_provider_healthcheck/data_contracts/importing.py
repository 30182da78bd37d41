"""A contract as the keys of a feed, with a note of all that is not carried over."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from airflow_provider_healthcheck.data_contracts import servers
from airflow_provider_healthcheck.data_contracts.columns import column_type, name_in_data
from airflow_provider_healthcheck.data_contracts.document import (
    OWN,
    ContractNote,
    ContractPart,
    NotCarriedError,
    Remark,
    find_part,
)
from airflow_provider_healthcheck.data_contracts.quality import ObjectRules, Place, problem_of, usable_name
from airflow_provider_healthcheck.data_contracts.service_levels import ServiceLevels, owner_of, period_of, runbook_of
from airflow_provider_healthcheck.feeds.declarations.feed import Feed, templates
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.feeds.declarations.yaml_files import DeclarationFileError, KeyPath
from airflow_provider_healthcheck.models import list_problems
from airflow_provider_healthcheck.text import quote_name, show_invisible, some_of

_REACHES_OUT = re.compile(r"runbook|alerts\.(?!remind_after).*|(?!schema\.).*conn_id")
_LABELS = ("domain", "owner", "runbook")


@dataclass(frozen=True)
class Choices:
    """What the user says, which the contract cannot overrule."""

    source: str | None = None
    schedule: str | None = None
    conn_id: str | None = None
    object_name: str | None = None
    server: str | None = None
    references: Mapping[str, str] = field(default_factory=dict)
    """For another object of the contract, its files."""


class Importer:
    """Reads one object of a contract. Raises ``DeclarationFileError`` for what is malformed."""

    def __init__(self, contract: ContractPart, choices: Choices) -> None:
        self.contract, self._choices = contract, choices
        self.own = contract.own()
        self._objects = contract.parts("schema")
        self.element = self._choose_object()
        self.server = servers.choose_server(contract, choices.server)

    def _choose_object(self) -> ContractPart:
        if not self._objects:
            raise self.contract.wrong("schema", "The contract describes no object, so there is nothing to check.")
        name = self._choices.object_name
        if not (chosen := self._objects[0] if name is None else find_part(self._objects, name)):
            known = ", ".join(quote_name(each.text("name")) for each in self._objects[:20])
            raise self.contract.wrong("schema", f"There is no object {quote_name(str(name))}. It has {known}.")
        name_in_data(chosen)
        return chosen

    def rules(self, *, table: str | None = None, has_server: bool = False) -> dict[str, Any]:
        """The keys that say what the rows must be like. Only with ``has_server`` does the contract choose a place."""

        def locate(name: str) -> Place:
            if name in self._choices.references:
                return self._choices.references[name]
            other = find_part(self._objects, name)
            if other and has_server and self.server and table:
                return self._table(self.server, other) | {"whole_table": True}
            if other and has_server and (other is self.element or servers.has_each_object(self.server)):
                conn_id = {"conn_id": self._choices.conn_id} if self._choices.conn_id else {}
                return {"path": servers.files_of(self.server, other), **conn_id}
            raise NotCarriedError(f"Say where the keys of {quote_name(name)} are, with --reference {name}=PATH.")

        found = ObjectRules(self.element, self._objects, locate, servers.dialect_of(self.server), table)
        structure: dict[str, Any] = {}
        for key, value in servers.structure_of(self.server).items():
            try:
                Structure.model_validate(structure | {key: value})
                structure[key] = value
            except ValidationError as error:
                (self.server or self.contract).note(Remark.RULE, problem_of(error), key)
        if found.rows.get("min_rows") == 0:
            structure["allow_empty"] = True
        columns = {name: keys["type"] if set(keys) == {"type"} else keys for name, keys in found.columns.items()}
        values = {
            "structure": structure,
            "schema": columns and {"columns": columns},
            "completeness": found.rows and [found.rows],
            "checks": list(found.checks.values()),
        }
        return {key: value for key, value in values.items() if value}

    def name_the_rest(self) -> list[ContractNote]:
        if others := [each.close().text("name") for each in self._objects if each is not self.element]:
            listed = some_of(map(quote_name, others), most=20)
            problem = f"Only {quote_name(self.element.text('name'))} is taken. For {listed}, give --object."
            self.contract.note(Remark.LEFT, problem, "schema")
        self.contract.name_the_rest()
        return sorted(dict.fromkeys(self.contract.notes), key=lambda note: list(Remark).index(note.remark))

    def standard_values(self) -> dict[str, Any]:
        """All that the standard's own keys give, but for the source and the schedule."""
        contract = self.contract
        self._levels = ServiceLevels(contract, self.element)
        self._source = self._choose_source()
        table = self._source.get("name") if isinstance(self._source, dict) else None
        # An exported table's queries are all custom rules, and its name may be a template.
        is_servers = not self._choices.source and "source" not in self.own
        values = self.rules(table=table if is_servers else None, has_server=is_servers)
        structure = values.get("structure", {})
        if isinstance(self._source, str) and structure.get("format", "") == servers.format_by_name(self._source):
            del structure["format"]
        if (status := contract.text("status")).lower() not in ("", "active"):
            contract.note(Remark.ASSUMED, f"It is {quote_name(status)}, but the feed is active.", "status")
        name = contract.text("name") if len(self._objects) == 1 else ""
        labels = {"domain": contract.text("domain"), "owner": owner_of(contract), "runbook": runbook_of(contract)}
        values |= {"name": usable_name(name) or usable_name(self.element.text("name")) or "feed"} | labels
        return {key: value for key, value in (values | self._levels.values).items() if value}

    def feed_values(self) -> dict[str, Any]:
        values = self.standard_values() | {"source": self._source, "schedule": self._choose_schedule()}
        if self._choices.conn_id and isinstance(self._source, str):
            values["conn_id"] = self._choices.conn_id
        values = self.with_own(values, {k: v for k, v in self.own.items() if k not in ("source", "schedule")})
        return {key: values[key] for key in (*Feed.model_fields, *values) if key in values}

    def with_own(self, standard: Any, own: Any, path: KeyPath = ()) -> Any:
        """An export's keys only add, so an edit to the standard's keys is never overruled."""
        if isinstance(standard, dict) and isinstance(own, dict):
            shared = {key: self.with_own(standard[key], own[key], (*path, key)) for key in standard if key in own}
            return standard | own | shared
        if isinstance(standard, list) and isinstance(own, list):
            return standard + own
        if standard != own and path != ("conn_id",):
            self._overrule(".".join(map(str, path)))
        return standard

    def _overrule(self, key: str) -> None:
        problem = f"The {OWN} property's {key} does not agree with the standard's keys, which are taken."
        self.contract.note(Remark.LEFT, problem, "customProperties")

    def _choose_source(self) -> Any:
        server, own = self.server, self.own.get("source")
        if self._choices.source:
            if server and not servers.stated_location(server):
                server.close().note(Remark.LEFT, "The source is yours. If it is loaded here, add a stage.")
            return self._choices.source
        location = servers.stated_location(server)
        if own and not servers.is_database(server) and (not location or location == servers.location_of(str(own))):
            conn_id = self._choices.conn_id
            return own | {"conn_id": conn_id} if conn_id and isinstance(own, dict) else own
        if self.own.pop("source", None):
            self._overrule("source")
        try:
            if server and servers.is_database(server):
                return self._table(server, self.element) | self._scope()
            return servers.files_of(server, self.element)
        except NotCarriedError as error:
            raise self.contract.wrong("servers", f"{error} Give the files' pattern with --source.") from None

    def _table(self, server: ContractPart, element: ContractPart) -> dict[str, Any]:
        conn_id = self._choices.conn_id or usable_name(server.text("server")) or "warehouse"
        return {"name": servers.table_name(server, name_in_data(element)), "conn_id": conn_id}

    def _scope(self) -> dict[str, Any]:
        def first(props: list[ContractPart], *kinds: str) -> str | None:
            return next((name_in_data(p) for p in props if column_type(ContractPart.of(p.values)) in kinds), None)

        partitions = [prop for prop in self.element.parts("properties") if prop.flag("partitioned")]
        if column := first(partitions, "date", "timestamp") or first(self._levels.columns, "date"):
            problem = f"A slot's rows are those of its date in {quote_name(column)}. Each rule is held to those alone."
            self.element.note(Remark.ASSUMED, problem)
            return {"date_column": column}
        if column := first(self._levels.columns, "timestamp"):
            return {"whole_table": True, "updated_column": column}
        problem = "No column dates the rows, so stale ones would pass. Give the source a date_column or updated_column."
        self.element.note(Remark.ASSUMED, problem)
        return {"whole_table": True}

    def _choose_schedule(self) -> Any:
        levels = self._levels
        if stated := self._choices.schedule or self.own.get("schedule"):
            if levels.every and not self._choices.schedule and levels.every != period_of(stated):
                self.contract.note(
                    Remark.LEFT, f"The frequency is not that of the schedule {stated!r}.", "slaProperties"
                )
            return stated
        if not levels.schedule:
            problem = "The contract does not say on which days deliveries come. Give --schedule, as in 'daily at 6am'."
            raise self.contract.wrong("slaProperties", problem)
        problem = "The frequency names no days or times, so slots are counted from midnight, every day. See --schedule."
        self.contract.note(Remark.ASSUMED, problem, "slaProperties")
        return levels.schedule


def import_contract(contract: ContractPart, choices: Choices) -> tuple[dict[str, Any], list[ContractNote]]:
    """The keys of a valid feed, and the notes on them."""
    importer = Importer(contract, choices)
    values = importer.feed_values()
    feed = build_feed(values, contract)
    contract.notes += _to_review(feed, values, choices)
    return values, importer.name_the_rest()


def build_feed(values: dict[str, Any], contract: ContractPart) -> Feed:
    try:
        return Feed.model_validate(values)
    except ValidationError as error:
        problems = list_problems(error)
    if faults := [(key, text) for key, text in problems if not key or key[0] not in _LABELS or key[0] not in values]:
        lines = (f"The feed's {'.'.join(map(str, key))} cannot be made: {text}" for key, text in faults[:20])
        raise DeclarationFileError("\n".join(map(show_invisible, lines)))
    for key, text in {str(key[0]): text for key, text in problems}.items():
        contract.notes.append(ContractNote(Remark.LEFT, key, text))
        del values[key]
    return build_feed(values, contract)


def _to_review(feed: Feed, values: dict[str, Any], choices: Choices) -> Iterator[ContractNote]:
    """Each path, connection, link, query and template that the contract chose."""
    chosen: dict[KeyPath, str] = dict(templates(feed)) | dict(_reaching_out(values))
    typed = {choices.source, choices.conn_id, *choices.references.values()}
    for path, text in chosen.items():
        if text and text not in typed:
            yield ContractNote(Remark.REVIEW, ".".join(map(str, path)), text.replace("\n", "\\n"))


def _reaching_out(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _reaching_out(inner, (*path, key))
    elif (
        isinstance(value, str | int)
        and not isinstance(value, bool)
        and _REACHES_OUT.fullmatch(".".join(map(str, path)))
    ):
        yield path, str(value)
