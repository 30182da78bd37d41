"""The schema control: whether the files that were read have the baseline's columns, and each other's."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from airflow_provider_healthcheck.events.results import CheckResult, Control, Finding, FoundColumn
from airflow_provider_healthcheck.feeds.declarations.schema import Schema, column_key
from airflow_provider_healthcheck.formats.amounts import Amount
from airflow_provider_healthcheck.formats.drift import compare_columns
from airflow_provider_healthcheck.formats.tally import Tally, found_columns
from airflow_provider_healthcheck.formats.types import TEXT
from airflow_provider_healthcheck.text import quote_name


def check_drift(
    tallies: Sequence[Tally], schema: Schema, baseline: Sequence[FoundColumn] | None, *, splitting: bool
) -> CheckResult:
    """``tallies`` are of the files that could be read."""
    columns = found_columns(tallies, widen=not splitting)
    found = [column for column in columns if any(tally.may_quote(column.name) for tally in tallies)]
    # Values that were read against a type get their verdict row by row, with lines.
    read = {
        column_key(column.name)
        for column in tallies[0].fields
        if column.spelling and (column.spelling is not TEXT or column.type == "string")
    }
    result = compare_columns(
        baseline,
        found,
        schema,
        positional=tallies[0].format == "csv" and not splitting,
        fitting={column.name for column in found if column_key(column.name) in read},
        unnamed=len(columns) - len(found),
        unplaced=tallies[0].folder_columns,
    )
    misfits = {column_key(name or "") for tally in tallies for code, name in tally.faults if code == "TYPE_MISMATCH"}
    findings = [
        finding
        for finding in result.findings
        if splitting or finding.code != "TYPE_CHANGED" or column_key(finding.column or "") not in misfits
    ]
    return result.model_copy(update={"findings": tuple(findings)})


def check_parts(tallies: Sequence[Tally], *, positional: bool, optional: Collection[str] = ()) -> Iterator[Finding]:
    """Every part must have the columns that most of them have. JSON records may leave keys out, so theirs may vary."""
    shapes = [(tally, _shape(tally, optional)) for tally in tallies if not tally.is_json]
    if len({"json" if tally.format == "jsonl" else tally.format for tally in tallies}) > 1:
        formats = " and ".join(sorted({str(tally.format) for tally in tallies}))
        message = f"The parts are a mix of {formats}. Narrow the pattern to one of them."
        yield Finding(control=Control.SCHEMA, code="PARTS_DIFFER", message=message)
        return
    usual = dict(Counter(tuple(shape.items()) for _, shape in shapes).most_common(1)[0][0]) if shapes else {}
    for tally, shape in shapes:
        differences = [f"has no {quote_name(name)}" for name in usual if name not in shape]
        differences += [f"also has {quote_name(name)}" for name in shape if name not in usual]
        differences += [
            f"has {quote_name(name)} as {kind} instead of {usual[name]}"
            for name, kind in shape.items()
            if usual.get(name, "null") not in (kind, "null") and kind != "null"
        ]
        if not differences and positional and tally.format == "csv" and list(shape) != list(usual):
            differences = ["has its columns in another order"]
        if differences:
            problem = f"Its schema differs from the other parts': it {' and '.join(differences[:5])}. Ask the sender."
            yield tally.finding(Control.SCHEMA, "PARTS_DIFFER", problem)


def check_currencies(tallies: Sequence[Tally]) -> Iterator[Finding]:
    signs = dict[str, str]()
    for tally in tallies:
        for column in tally.fields:
            sign = column.spelling.currency if isinstance(column.spelling, Amount) else ""
            if sign and signs.setdefault(column_key(column.name), sign) != sign:
                problem = f"Column {quote_name(column.name)} is in another currency than in other parts. Ask why."
                yield tally.finding(Control.SCHEMA, "PARTS_DIFFER", problem, column=column.name)


def _shape(tally: Tally, optional: Collection[str]) -> dict[str, str]:
    return {
        column_key(name): (tally.stored_types or {}).get(name, "")
        for name in tally.names()
        if column_key(name) not in optional
    }
