"""What a contract asks of files that are checked by themselves: with no slot, and nothing else that it names opened."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from airflow_provider_healthcheck.data_contracts.columns import name_in_data
from airflow_provider_healthcheck.data_contracts.document import ContractNote, ContractPart, Remark
from airflow_provider_healthcheck.data_contracts.importing import Choices, Importer, build_feed
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.stages import Files
from airflow_provider_healthcheck.names import LANDING
from airflow_provider_healthcheck.text import quote_name

_ABOUT_DATA = ("arrival", "error_view", "stages", "reconciliation", "anomalies")
_NEEDS_MORE = {
    "manifest": "The delivery has a manifest. Give its file with --manifest.",
    "decrypt_conn_id": "A contract does not choose a connection. Name yours in --structure.",
    "refuse_repeat": "It needs the previous delivery.",
}


def rules_for_files(
    contract: ContractPart, path: str, choices: Choices, structure: Mapping[str, Any], *, has_manifest: bool
) -> tuple[Feed, list[ContractNote]]:
    """A feed whose source and schedule only stand in. ``structure`` has the user's keys, which win."""
    if choices.object_name is None and contract.parts("schema")[1:]:
        choices = replace(choices, object_name=_object_named_in(path, contract))
    importer = Importer(contract, choices)
    own = {key: importer.own[key] for key in ("structure", "schema") if importer.own.get(key) is not None}
    own |= {key: importer.own[key] for key in ("completeness", "checks") if importer.own.get(key)}
    values = importer.with_own(importer.rules(), own)
    given = ContractPart.of(values, contract.notes)
    stated = given.part("structure")
    for key, problem in _NEEDS_MORE.items():
        if stated.values.pop(key, None) and key not in structure and not (key == "manifest" and has_manifest):
            stated.note(Remark.RULE, problem, key)
    if "{" in str((record := stated.part("header_record").values).get("date", "{")) and record:
        record.pop("date", None)
        if "header_record" not in structure:
            stated.note(Remark.RULE, "Its date must be the slot's, and a file alone has no slot.", "header_record")
    if given.part("schema").values.get("on_drift") == "rescue":
        values["schema"]["on_drift"] = "accept"
    values["completeness"] = [rule.values for rule in given.parts("completeness") if _is_of_the_files(rule)]
    for rule in values["completeness"]:
        if rule.pop("usual_within", None) is not None:
            given.note(Remark.RULE, "It needs earlier deliveries.", "usual_within")
    values["checks"] = [rule.values for rule in given.parts("checks") if _can_run(rule, choices)]
    values |= {"name": "files", "source": "files", "schedule": "@daily", "structure": stated.values | dict(structure)}
    if contract.get("slaProperties"):
        contract.note(Remark.LEFT, "A file does not show whether service levels are met.", "slaProperties")
    if rest := [key for key in importer.own if key in _ABOUT_DATA]:
        contract.note(Remark.LEFT, f"Only a feed can apply its {', '.join(rest)}.", "customProperties")
    if importer.server:
        importer.server.close()
    return build_feed(values, contract), importer.name_the_rest()


def _object_named_in(path: str, contract: ContractPart) -> str:
    """The longest name that is in the file's, or else in its folder's."""
    names = [name_in_data(each) for each in contract.parts("schema")]
    spellings = {name.rpartition(".")[2]: name for name in names}
    spellings |= {each.text("name"): name_in_data(each) for each in contract.parts("schema") if each.text("name")}
    for part in reversed(path.split("/")[-2:]):
        found = [name for name in spellings if re.search(rf"(?i)(?<![a-z]){re.escape(name)}(?![a-z])", part)]
        if found:
            return spellings[max(found, key=len)]
    known = ", ".join(map(quote_name, names[:20]))
    raise contract.wrong("schema", f"The file is named after none of {known}. Say which it holds, with --object.")


def _is_of_the_files(rule: ContractPart) -> bool:
    if (stage := rule.text("stage") or LANDING) != LANDING:
        rule.notes.append(
            ContractNote(Remark.LEFT, rule.text("name") or "completeness", f"It is about the stage {stage}.")
        )
    return stage == LANDING


def _can_run(rule: ContractPart, choices: Choices) -> bool:
    if not _is_of_the_files(rule):
        return False
    name, references, problem = rule.text("name"), rule.part("references").values, None
    if references and name in choices.references:
        rule.values["references"] = Files(path=choices.references[name])
    elif references and references not in [{"path": path} for path in choices.references.values()]:
        problem = f"Say where its keys are, with --reference {name}=PATH."
    elif rule.get("sql"):
        problem = "It is a query for a table."
    elif "slot_date" in f"{rule.text('expect')} {rule.text('measure')}".lower():
        problem = "It needs the slot's date, and a file alone has no slot."
    if problem:
        rule.notes.append(ContractNote(Remark.RULE, name, problem))
    return not problem
