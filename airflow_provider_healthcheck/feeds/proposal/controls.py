"""The structure, the columns and the least count that some deliveries suggest. Each is proved by reading them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from airflow_provider_healthcheck.feeds.controls.files import FileReport, check_files
from airflow_provider_healthcheck.feeds.declarations.schema import Schema, check_column_type, column_key
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.feeds.proposal.layouts import Sample, guess_layouts, guess_manifest, guess_member
from airflow_provider_healthcheck.feeds.proposal.lines import LayoutGuess
from airflow_provider_healthcheck.formats.opening import named_format
from airflow_provider_healthcheck.formats.scan import Scan, plan_reading
from airflow_provider_healthcheck.formats.tally import join_guesses
from airflow_provider_healthcheck.formats.types import WIDEST_DECIMAL, decimal_digits, format_to_state
from airflow_provider_healthcheck.formats.unpacking import Unpacked, unpack
from airflow_provider_healthcheck.formats.wrappers import KeyFinder
from airflow_provider_healthcheck.stores.base import Store, StoredFile
from airflow_provider_healthcheck.text import quote_name

DELIVERIES_READ = 7
_GUESSED_FROM = 2
"""The newest delivery may be a bad one."""
_IMPLIED_DECIMALS = range(5)
_NOT_DECRYPTED = (
    "The files are encrypted, so nothing in them was read, and decrypt_conn_id is a made-up name. Put the private key "
    "in an Airflow connection, and run this again with --decrypt-conn-id."
)
Delivery = Sequence[StoredFile]


class UnreadableSamplesError(Exception):
    """None of the latest deliveries is a good one."""


@dataclass
class Proposal:
    values: dict[str, Any]
    doubts: list[str] = field(default_factory=list)
    """What the files could not settle."""


@dataclass(frozen=True)
class _LayoutTrial:
    """The latest deliveries, read with one guess. A key that was given is never replaced."""

    store: Store
    deliveries: Sequence[Delivery]
    given: Structure
    find_key: KeyFinder | None
    guess: LayoutGuess = field(default_factory=LayoutGuess)

    @cached_property
    def structure(self) -> Structure:
        return Structure.model_validate({**self.guess.keys, **self.given.model_dump(exclude_defaults=True)})

    @cached_property
    def widths(self) -> dict[str, dict[str, Any]]:
        return {f"column_{place}": {"width": width} for place, width in enumerate(self.guess.widths, 1)}

    @cached_property
    def reports(self) -> list[FileReport]:
        return [self.check(files, self.widths) for files in self.deliveries]

    @cached_property
    def good(self) -> list[tuple[Delivery, FileReport]]:
        try:
            return [
                (files, report)
                for files, report in zip(self.deliveries, self.reports, strict=True)
                if report.passed and (report.rows or "allow_empty" not in self.guess.keys)
            ]
        except ValidationError:  # The guess does not go with the keys that were given.
            return []

    def check(self, files: Delivery, columns: Mapping[str, Any], sums: Sequence[str] = ()) -> FileReport:
        schema = Schema.model_validate({"columns": columns or None})
        return check_files(
            self.store, files, structure=self.structure, schema=schema, sums=sums, find_key=self.find_key
        )

    def unpacked(self, files: Delivery) -> Unpacked:
        return unpack(self.store, files, self.structure, self.find_key)

    def sample(self, files: Delivery) -> Sample:
        unpacked = self.unpacked(files)
        return unpacked, max(unpacked.files, key=lambda file: file.size)

    def adding(self, guess: LayoutGuess) -> "_LayoutTrial":
        return replace(self, guess=self.guess | guess)


def propose_controls(
    store: Store,
    deliveries: Sequence[Delivery],
    given: Structure,
    *,
    days: Sequence[date | None] = (),
    in_parts: bool = False,
    find_key: KeyFinder | None = None,
) -> Proposal:
    """``days`` has each delivery's slot, for a header record to be compared with.

    :param in_parts: Whether a job wrote them, whose parts vary in number and may be empty.
    """
    plain = _LayoutTrial(store, deliveries[-DELIVERIES_READ:], given, find_key)
    trial = _best_trial(plain, days := days[-DELIVERIES_READ:])
    if in_parts and len(trial.good) < len(trial.deliveries):
        doubt = "Some parts are empty, so allow_empty is set. It is min_rows that refuses an empty delivery."
        lenient = _best_trial(plain.adding(LayoutGuess({"allow_empty": True}, (doubt,))), days)
        trial = max(trial, lenient, key=lambda each: len(each.good))
    trial = _with_totals(trial)
    good, structure, doubts = trial.good, trial.structure, list(trial.guess.doubts)
    if not good:
        findings = [finding for result in plain.reports[-1].results for finding in result.findings]
        if not given.decrypt_conn_id and any(finding.code == "PGP_KEY" for finding in findings):
            keys = {"decrypt_conn_id": "pgp_key"} | given.model_dump(mode="json", exclude_defaults=True)
            return Proposal({"structure": keys}, [_NOT_DECRYPTED])
        raise UnreadableSamplesError(" ".join(finding.message for finding in findings))
    if len(good) < len(trial.deliveries):
        doubts.append(
            f"{len(trial.deliveries) - len(good)} of the latest {len(trial.deliveries)} deliveries fail their checks."
        )
    keys = {"format": named} if (named := named_format(trial.sample(good[-1][0])[1].url, structure)) else {}
    # With a member, it is the files in the archives that are counted.
    counts = {len(trial.unpacked(files).files) for files, _ in good} if structure.member else set(map(len, deliveries))
    keys |= {"min_files": min(counts), "max_files": max(counts)} if len(counts) == 1 and not in_parts else {}
    values: dict[str, Any] = {"structure": keys | structure.model_dump(mode="json", exclude_defaults=True)}
    if not structure.is_opaque:
        columns = trial.widths or _columns(trial, doubts)
        values |= {"schema": {"columns": columns}} if columns else {}
        values["completeness"] = [{"min_rows": _round_down(min(report.rows for _, report in good) // 2)}]
    return Proposal(values, doubts)


def _best_trial(plain: _LayoutTrial, days: Sequence[date | None]) -> _LayoutTrial:
    """The first guess that reads most of the deliveries, or else the one that reads the most."""
    tried: list[_LayoutTrial] = []
    for trial in _trials(plain, days):
        if all(trial.guess.keys != earlier.guess.keys for earlier in tried):
            if 2 * len(trial.good) > len(trial.deliveries):
                return trial
            tried.append(trial)
    return max([plain, *tried], key=lambda trial: len(trial.good))


def _trials(plain: _LayoutTrial, days: Sequence[date | None]) -> Iterator[_LayoutTrial]:
    if not plain.structure.manifest_member and (manifest := guess_manifest(plain.unpacked(plain.deliveries[-1]))):
        yield from () if plain.given.manifest else _trials(plain.adding(manifest), days)
    base = plain
    if not plain.given.member and (member := guess_member(plain.unpacked(plain.deliveries[-1]))):
        base = plain.adding(member)
    samples = [base.sample(files) for files in base.deliveries]
    for sample in reversed(samples[-_GUESSED_FROM:]):
        yield from map(base.adding, guess_layouts(sample, list(zip(samples, days, strict=False)), plain.given))


def _with_totals(trial: _LayoutTrial) -> _LayoutTrial:
    """Add the trailer's fields that equal a column's total, if they do in every good delivery."""
    if not (trial.good and trial.guess.trailer) or trial.given.trailer:
        return trial
    (files, report), trailer = trial.good[-1], trial.guess.keys["trailer"]
    totals = trial.check(files, {}, [column.name for column in report.columns if column.type in ("int", "float")]).sums
    stated = {
        place: Decimal(cell)
        for place, cell in enumerate(trial.guess.trailer, 1)
        if place != trailer["count_field"] and re.fullmatch(r"[-+]?[0-9]{1,25}(\.[0-9]+)?", cell)
    }
    for scale in _IMPLIED_DECIMALS:
        fields = {
            name: place
            for name, total in totals.items()
            for place in stated
            if total and stated[place].scaleb(-scale) == total
        }
        summing = trial.adding(
            LayoutGuess({"trailer": trailer | {"sum_fields": fields} | ({"scale": scale} if scale else {})})
        )
        if fields and len(summing.good) == len(trial.good):
            return summing
    return trial


def _columns(trial: _LayoutTrial, doubts: list[str]) -> dict[str, Any]:
    """The newest delivery's columns. A type that any of the deliveries would fail is widened, or left out."""
    good, unpacked = trial.good, trial.unpacked([file for files, _ in trial.good for file in files])
    survey = Scan(unpacked, plan_reading(trial.structure, Schema(), None))
    guesses = join_guesses(survey.confirm(survey.tally_all(unpacked.files)))
    storages = [_stored_as(trial.unpacked(files), trial.structure) for files, _ in good]
    columns: dict[str, Any] = {}
    for column in good[-1][1].columns:
        types = {c.type for _, report in good for c in report.columns if c.name == column.name} - {"null"}
        spelling = guesses[key := column_key(column.name)][1].settled
        stated = format_to_state(spelling)
        kind = spelling.type if stated else "float" if types == {"int", "float"} else _declarable(types)
        kept = {storage[key] for storage in storages if key in storage}
        if "string" in kept:
            kind = stated = None
            doubts.append(
                f"Column {quote_name(column.name)} has no type, since a number would not keep it as it is written. "
                "Declare it a string if it holds codes, and a number if it holds quantities."
            )
        elif scales := [digits[1] for digits in map(decimal_digits, kept) if digits]:
            kind = f"decimal({WIDEST_DECIMAL},{max(scales)})"
        columns[column.name] = {"type": kind, "format": stated} if stated else kind
    for files, _ in good:
        for result in trial.check(files, columns).results:
            columns |= {f.column: None for f in result.findings if f.column in columns and f.code.startswith("TYPE")}
    return columns


def _stored_as(unpacked: Unpacked, structure: Structure) -> Mapping[str, str]:
    scan = Scan(unpacked, plan_reading(structure, Schema(), None, None))
    scan.settle_types(unpacked.files, None, always=True)
    return scan.reading.stored_as


def _declarable(types: set[str]) -> str | None:
    try:
        [only] = types
        return check_column_type(only)
    except ValueError:
        return None


def _round_down(rows: int) -> int:
    """To one significant digit, as a person would write a minimum."""
    magnitude: int = 10 ** (len(str(rows)) - 1)
    return max(1, rows // magnitude * magnitude)
