"""``healthcheck check``: the file controls, on any files, with nothing stored."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from airflow_provider_healthcheck.cli import output
from airflow_provider_healthcheck.cli.inputs import (
    access_errors,
    build_from_options,
    find_files,
    find_key,
    read_schema,
    read_structure,
    structure_option,
)
from airflow_provider_healthcheck.cli.output import FILE, UsageError, contract_options, json_flag, reading_options
from airflow_provider_healthcheck.error_views.quarantine import SplitTarget
from airflow_provider_healthcheck.events.results import CheckResult, Finding, Outcome, worst_outcome
from airflow_provider_healthcheck.feeds.controls.files import FileReport, check_files
from airflow_provider_healthcheck.feeds.declarations.stages import Completeness, ErrorView
from airflow_provider_healthcheck.names import LANDING
from airflow_provider_healthcheck.stores.local import local_path
from airflow_provider_healthcheck.stores.open import LOCAL, kind_of, open_store
from airflow_provider_healthcheck.stores.patterns import Pattern

if TYPE_CHECKING:
    from airflow_provider_healthcheck.cli.contract import FileContract

_FORMAT_ALIASES = {"tsv": "csv", "ndjson": "jsonl"}


@click.command()
@click.argument("path")
@click.option("--schema", type=FILE, help="A Schema in YAML or JSON. Without one, types are inferred.")
@click.option("--contract", "contract_file", type=FILE, help="A data contract, in place of --schema.")
@contract_options
@click.option("--allow-unchecked", is_flag=True, help="Exit with 0 although some of the contract's rules were not run.")
@click.option("--min-rows", type=click.IntRange(0), help="The fewest good rows to accept. 0 lets an empty table pass.")
@click.option("--format", "file_format", help="A format, such as csv, jsonl or opaque, if the name does not say.")
@structure_option
@reading_options
@click.option("--read-all/--no-read-all", default=True, help="Read every page of Parquet files, or only the footers.")
@click.option("--manifest", help="A file that lists the files with their counts or checksums.")
@click.option("--good", help="Write the good rows to this .parquet or .csv file.")
@click.option("--bad", help="Write the bad rows to this JSON Lines file.")
@click.option("--max-bad", help="With --good, the bad rows to accept: a count, or a share such as 1% (the default).")
@json_flag
def check(
    path: str,
    schema: Path | None,
    contract_file: Path | None,
    object_name: str | None,
    server: str | None,
    references: dict[str, str],
    allow_unchecked: bool,
    structure_file: Path | None,
    min_rows: int | None,
    file_format: str | None,
    manifest: str | None,
    good: str | None,
    bad: str | None,
    max_bad: str | None,
    as_json: bool,
    **reading: Any,
) -> int:
    """Check that files are whole and have the expected columns.

    PATH is a file or a quoted pattern, local or a URL.
    """
    file_format = file_format and _FORMAT_ALIASES.get(file_format.lower(), file_format.lower())
    allow_empty = None if min_rows is None else min_rows == 0
    structure = read_structure(structure_file, format=file_format, allow_empty=allow_empty, **reading)
    if structure.manifest and not manifest:
        raise UsageError("The structure has a manifest, which only a feed can find. Give its file with --manifest.")
    declared, counts, contract = read_schema(schema), [Completeness(min_rows=min_rows)] if min_rows else [], None
    if contract_file and schema:
        raise UsageError("A contract has its own columns. Give --contract or --schema, not both.")
    if contract_file:
        from airflow_provider_healthcheck.cli.contract import FileContract

        typed = structure.model_dump(exclude_unset=True)
        choices = {"object_name": object_name, "server": server, "references": references}
        contract = FileContract(contract_file, path, typed, has_manifest=bool(manifest), **choices)
        structure, declared = contract.feed.structure, contract.feed.schema
        counts += contract.feed.completeness
    elif object_name or server or references or allow_unchecked:
        raise UsageError("--object, --server, --reference and --allow-unchecked go with --contract.")
    if structure.is_opaque and (schema or min_rows or good):
        raise UsageError("Opaque files have no rows or columns, so --schema, --min-rows and --good do not apply.")
    no_access = access_errors(path, good)
    with output.refusing(ValueError, *no_access):
        store = open_store(path)
        files = [file for file in find_files(store, path) if file.url != manifest]
        inputs = [*(file.url for file in files), *map(str, filter(None, (schema, structure_file, manifest)))]
        inputs += [str(contract_file), *references.values()] if contract_file else []
        split = _target(good, bad, max_bad, path, inputs)
        listing = store.stat(manifest) if manifest else None
    size = sum(file.size for file in files)
    with output.refusing(*no_access), output.progress("Checking", size) as advance:
        report = check_files(
            store,
            files,
            structure=structure,
            schema=declared,
            split=split,
            manifest=listing,
            advance=advance,
            find_key=find_key,
            pattern=Pattern(path),
            checks=contract.checks if contract else None,
        )
    if counts and (counted := _count(report.rows, counts)).outcome is Outcome.FAILED:
        report.results.append(counted)
        if split and report.clean_files:
            split.store.delete(report.clean_files.pop())
    (_print_json if as_json else _print_text)(report, contract)
    is_whole = allow_unchecked or not (contract and contract.unchecked)
    return output.HEALTHY if report.passed and is_whole else output.FINDING


def _target(good: str | None, bad: str | None, max_bad: str | None, path: str, inputs: list[str]) -> SplitTarget | None:
    if good is None and bad is None and max_bad is None:
        return None
    if not good or not bad:
        raise UsageError("Give both --good and --bad, so that every row has a place to go.")
    if (suffix := good.rpartition(".")[2].lower()) not in ("parquet", "csv"):
        raise UsageError(f"--good is {good}. Give it the extension .parquet or .csv.")
    if kind_of(good) != kind_of(bad) or os.path.isdir(good) or os.path.isdir(bad):
        raise UsageError("--good and --bad must be files in the same kind of store.")
    outputs = {_resolve(good), _resolve(bad)}
    if len(outputs) == 1 or outputs & set(map(_resolve, inputs)):
        raise UsageError("--good and --bad must differ from each other and from the files that are read.")
    if any(Pattern(_resolve(path)).matches(url) for url in outputs):
        raise UsageError(f"The next run would read --good or --bad as part of {path}. Write them elsewhere.")
    return SplitTarget(
        open_store(good), "", build_from_options(ErrorView, path=good, format=suffix, max_bad=max_bad), (good, bad)
    )


def _resolve(url: str) -> str:
    return os.path.realpath(local_path(url)) if kind_of(url) == LOCAL else url


def _count(rows: int, rules: list[Completeness]) -> CheckResult:
    from airflow_provider_healthcheck.feeds.controls.completeness import judge_completeness

    return judge_completeness(rules, LANDING, rows, None)


def _status(report: FileReport, contract: "FileContract | None") -> Outcome:
    not_run = [Outcome.UNCHECKED] if contract and contract.unchecked else []
    return worst_outcome([*(each.outcome for each in report.results), *(c.outcome for c in report.judged), *not_run])


def _findings(report: FileReport) -> list[Finding]:
    found = [result.findings for result in report.results] + [check.findings for check in report.judged]
    return [finding for findings in found for finding in findings]


def _print_json(report: FileReport, contract: "FileContract | None") -> None:
    output.print_json(
        {
            "status": _status(report, contract),
            "rows": report.results[0].rows,
            "bad_rows": report.bad_rows,
            "columns": [column.model_dump(include={"name", "type"}) for column in report.columns],
            "findings": [dict(finding) for finding in _findings(report)],
            "written": [*report.clean_files, *report.quarantine_files],
        }
        | (contract.describe(report.judged) if contract else {})
    )


def _print_text(report: FileReport, contract: "FileContract | None") -> None:
    output.print_line(f"{output.say_outcome(_status(report, contract))}: {report.results[0].found}")
    for url in (*report.clean_files, *report.quarantine_files):
        output.print_line(f"Wrote {url}")
    if report.columns:
        output.print_line()
        output.print_table(["Column", "Type"], [(column.name, column.type) for column in report.columns])
    if findings := _findings(report):
        output.print_line()
        output.print_table(
            ["Control", "Code", "Finding"], [(each.control, each.code, each.message) for each in findings]
        )
    if contract:
        contract.print(report.judged)
