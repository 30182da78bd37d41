"""``healthcheck contract import`` and ``export``, and what ``check --contract`` adds to a check."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from airflow_provider_healthcheck.cli.inputs import find_key, read_feed
from airflow_provider_healthcheck.cli.output import (
    FILE,
    HEALTHY,
    UsageError,
    contract_options,
    json_flag,
    print_json,
    print_line,
    print_table,
    refusing,
    say_outcome,
)
from airflow_provider_healthcheck.content.declared.plan import Reach, StageChecks
from airflow_provider_healthcheck.content.results import Judged
from airflow_provider_healthcheck.data_contracts.checking import rules_for_files
from airflow_provider_healthcheck.data_contracts.document import ContractNote, ContractPart, Remark, read_contract
from airflow_provider_healthcheck.data_contracts.importing import Choices, import_contract
from airflow_provider_healthcheck.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.feeds.declarations.feed import sample_slot
from airflow_provider_healthcheck.feeds.declarations.yaml_files import (
    LARGEST_FILE,
    DeclarationFileError,
    write_document,
)
from airflow_provider_healthcheck.stores.open import open_store


@click.command()
@click.argument("file", type=FILE)
@click.option("--source", help="The files' pattern, in place of the contract's server.")
@click.option("--schedule", help="When deliveries come, in place of the contract's frequency.")
@click.option("--conn-id", help="The Airflow connection that reaches the source.")
@contract_options
@json_flag
def import_(file: Path, references: dict[str, str], as_json: bool, **choices: str | None) -> int:
    """Print a feed's YAML from a data contract.

    FILE follows the Open Data Contract Standard, version 3. What is not carried over is named in comments.
    """
    with refusing(DeclarationFileError):
        values, notes = import_contract(_read(file), Choices(references=references, **choices))
    if as_json:
        print_json({"feed": values, "notes": [note._asdict() for note in notes]})
    else:
        _print_yaml("".join(f"# {note}\n" for note in notes) + write_document(values))
    if not sys.stdout.isatty():  # Whoever sends the feed to a file must still see these.
        print("".join(f"{note}\n" for note in notes), end="", file=sys.stderr)
    return HEALTHY


@click.command()
@click.argument("given", metavar="FEED")
@click.option("--contract-version", default="1.0.0", help="The contract's own version.")
@json_flag
def export(given: str, contract_version: str, as_json: bool) -> int:
    """Print a feed as a data contract, in the Open Data Contract Standard 3.1.

    FEED is a YAML file, or module:name for a feed in Python.
    """
    from airflow_provider_healthcheck.data_contracts.exporting import export_contract

    with refusing(DeclarationFileError):
        contract, masked = export_contract(read_feed(given), contract_version)
    for place in masked:
        print(f"What looks like a secret in {place} is masked, so it will not import back.", file=sys.stderr)
    if as_json:
        print_json(contract)
    else:
        _print_yaml(write_document(contract))
    return HEALTHY


def _print_yaml(text: str) -> None:
    """A declaration is UTF-8, whatever the terminal's encoding."""
    sys.stdout.buffer.write(text.encode())


def _read(path: Path) -> ContractPart:
    try:
        with path.open("rb") as file:
            return read_contract(file.read(LARGEST_FILE + 1), str(path))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


class FileContract:
    """What a contract asks of the files that ``check`` is given."""

    def __init__(
        self, file: Path, path: str, structure: Mapping[str, Any], *, has_manifest: bool, **choices: Any
    ) -> None:
        with refusing(DeclarationFileError):
            self.feed, notes = rules_for_files(
                _read(file), path, Choices(**choices), structure, has_manifest=has_manifest
            )
        self.unchecked: Sequence[ContractNote] = [note for note in notes if note.remark is Remark.RULE]
        self.notes: Sequence[ContractNote] = [note for note in notes if note.remark is not Remark.RULE]

    @property
    def checks(self) -> StageChecks | None:
        feed = self.feed
        reach = Reach(lambda url, _: open_store(url), _no_database, find_key, _diagnose)
        return StageChecks.of(feed.checks, sample_slot(feed), reach, feed.schema)

    def describe(self, judged: Sequence[Judged]) -> dict[str, Any]:
        return {
            "checks": [{"name": each.name, "status": each.outcome, "found": each.found} for each in judged],
            "unchecked": [note._asdict() for note in self.unchecked],
            "notes": [note._asdict() for note in self.notes],
        }

    def print(self, judged: Sequence[Judged]) -> None:
        rules = {
            each.name: each.expect or each.measure or f"{each.kind}: {', '.join(each.column_names)}"
            for each in self.feed.checks
        }
        if judged:
            print_line()
            lines = ((each.name, say_outcome(each.outcome), rules[each.name], each.found) for each in judged)
            print_table(["Check", "Status", "Rule", "Found"], lines)
        print_line()
        for label, notes in (("Not run", self.unchecked), ("Left out", self.notes)):
            for note in notes:
                print_line(f"{label}: {note.about}: {note.text}")


def _no_database(conn_id: str) -> Any:
    raise UsageError(f"A contract does not choose a connection, such as {conn_id!r}.")


def _diagnose(error: Exception) -> Diagnosis:
    from airflow_provider_healthcheck.errors.classify import classify

    return classify(error)
