"""The structure control: the count and size of the files that were read, and whether each is whole and new."""

from collections import Counter
from collections.abc import Iterator, Sequence

from airflow_provider_healthcheck.events.results import Control, Finding
from airflow_provider_healthcheck.feeds.controls.records import check_header_record
from airflow_provider_healthcheck.feeds.controls.totals import (
    check_trailer,
)
from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.formats.tally import Tally
from airflow_provider_healthcheck.stores.base import StoredFile
from airflow_provider_healthcheck.text import counted, quote_name


def expected_files(structure: Structure) -> str:
    least, most = structure.min_files, structure.max_files
    if most is None:
        return f"at least {counted(least, 'file')}"
    return counted(least, "file") if least == most else f"{least:,} to {most:,} files"


def check_structure(tallies: Sequence[Tally], structure: Structure) -> Iterator[Finding]:
    delivered = dict.fromkeys(tally.delivered for tally in tallies)
    count = len(tallies if structure.member else delivered)
    if not structure.min_files <= count <= (structure.max_files or count):
        advice = "Ask the sender for the rest." if count < structure.min_files else "Look for a repeated upload."
        message = f"Expected {expected_files(structure)}, and found {count:,}. {advice}"
        yield Finding(control=Control.STRUCTURE, code="FILE_COUNT", message=message)
    for file in delivered:
        yield from _check_size(Tally(file), structure)
    for tally in tallies:
        if tally.refusal:
            yield tally.refusal
            continue
        if not (tally.has_data or tally.bad_rows or structure.allow_empty):
            lack = "is empty" if structure.is_opaque else "has no rows"
            problem = f"It {lack}. Ask the sender. If an empty delivery is normal, set allow_empty to true."
            yield tally.finding(Control.STRUCTURE, "NON_EMPTY_FILE", problem)
        if structure.trailer:
            yield from check_trailer(tally, structure.trailer, structure)
        if structure.header_record:
            yield from check_header_record(tally, structure.header_record)
    yield from _check_copies(tallies)
    yield from _check_pages(tallies)
    yield from _check_renamed_keys([tally for tally in tallies if tally.steady_keys and not tally.refusal])


def possible_copies(files: Sequence[StoredFile]) -> set[str]:
    """The URLs of the files that share their folder and size with another."""
    alike = Counter(map(_folder_and_size, files))
    return {file.url for file in files if alike[_folder_and_size(file)] > 1}


def footers_only() -> Finding:
    message = (
        "Only Parquet footers were read, and any column that a rule, a sum or a type needed, because read_all is "
        "off. Damage to the other pages would go unseen."
    )
    return Finding(control=Control.STRUCTURE, code="FOOTERS_ONLY", message=message)


def delivery_digest(tallies: Sequence[Tally]) -> str:
    """The same for the same bytes, whatever the files are called."""
    from hashlib import sha256

    return sha256("".join(sorted(tally.digests["sha256"] for tally in tallies)).encode()).hexdigest()


def repeated_delivery() -> Finding:
    message = "The delivery has the same bytes as the previous one. Ask the sender whether the export ran."
    return Finding(control=Control.STRUCTURE, code="REPEATED_DELIVERY", message=message)


def _folder_and_size(file: StoredFile) -> tuple[str, int]:
    return file.url.rpartition("/")[0], file.size


def _check_copies(tallies: Sequence[Tally]) -> Iterator[Finding]:
    """Parts with no rows may well be equal, and so may those of two folders, whose names tell their rows apart."""
    originals: dict[object, Tally] = {}
    for tally in tallies:
        if tally.has_data and (digest := tally.digests.get("sha256")):
            original = originals.setdefault((_folder_and_size(tally.file), digest), tally)
            if original is not tally:
                problem = f"It has the same bytes as {original.name}, so its rows would be loaded twice. Remove one."
                yield tally.finding(Control.STRUCTURE, "DUPLICATE_FILE", problem)


def _check_pages(tallies: Sequence[Tally]) -> Iterator[Finding]:
    """Envelopes may be the pages of one answer, so their counts are held against the whole delivery."""
    pages = [(tally, tally.paging) for tally in tallies if tally.paging is not None]
    if not pages or any(tally.refusal for tally in tallies):
        return
    rows = sum(tally.rows + tally.bad_rows for tally in tallies)
    tally, paging = max(pages, key=lambda page: page[1].total)
    if paging.total > rows:
        stated = f"states {counted(paging.total, 'record')}, and the delivery has {rows:,}"
    elif all(paging.has_more for _, paging in pages):
        stated = "says that more records follow, and no file is the last page"
    else:
        return
    advice = "Ask the sender for the other pages. If it means something else, set check_envelope to false."
    yield tally.finding(Control.STRUCTURE, "MISSING_PAGES", f"Its envelope {stated}. {advice}")


def _check_renamed_keys(tallies: Sequence[Tally]) -> Iterator[Finding]:
    """One part of JSON never has an expected key that another always has, and always has a new one in its place."""
    kinds = {tally.steady_keys: tally for tally in tallies}.values()
    for tally in kinds:
        present = set(map(column_key, tally.guesses))
        for column in (column for column in tally.fields if column_key(column.name) not in present):
            for other in (other for other in kinds if column_key(column.name) in other.steady_keys):
                if not all(map(other.field, tally.steady_keys)):
                    problem = (
                        f"It has a new key in place of {quote_name(column.name)}, which {other.name} has, so that was "
                        "most likely renamed during the export. Ask the sender to export it again."
                    )
                    yield tally.finding(Control.STRUCTURE, "KEY_RENAMED", problem)
                    return


def _check_size(tally: Tally, structure: Structure) -> Iterator[Finding]:
    size, least, most = tally.file.size, structure.min_bytes, structure.max_bytes
    if least is not None and size < least:
        problem = f"It has {size:,} bytes, below min_bytes ({least:,}). Check that all of it was sent."
        yield tally.finding(Control.STRUCTURE, "FILE_SIZE", problem)
    if most is not None and size > most:
        problem = f"It has {size:,} bytes, above max_bytes ({most:,}). Check that it is the right export."
        yield tally.finding(Control.STRUCTURE, "FILE_SIZE", problem)
