"""Comparing what a trailer or a manifest states with what was read."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import reduce
from itertools import accumulate, groupby
from typing import NamedTuple, TypeVar

from airflow_provider_healthcheck.events.results import Control, Finding
from airflow_provider_healthcheck.feeds.controls.records import field_at
from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.feeds.declarations.structure import Place, Structure, Trailer
from airflow_provider_healthcheck.formats.amounts import Amount
from airflow_provider_healthcheck.formats.columns import Typed
from airflow_provider_healthcheck.formats.tally import Tally
from airflow_provider_healthcheck.formats.types import EXACT, Number
from airflow_provider_healthcheck.formats.wrappers import Wrapper
from airflow_provider_healthcheck.stores.base import StoredFile
from airflow_provider_healthcheck.stores.patterns import folder_of, name_of
from airflow_provider_healthcheck.text import quote_name

_OfFile = TypeVar("_OfFile", "Manifest", Tally)
_ANY_TOTAL = Amount("decimal(38,12)")
_TRAILER_LABEL = re.compile(r"(?i)\W*(?:t|tr|trl|trlr|trailer|ftr|footer|eof|end|total|count|rows|records)\W*")
_RESEND = "It may have been cut short or altered. Ask the sender to send it again."
_NAME_IT = "Say what it is in manifest_keys, or set it to null there."


@dataclass
class Stated:
    """What the sender says of one file or, with no name, of the whole delivery."""

    name: str | None = None
    counts: list[tuple[str, int]] = field(default_factory=list)
    """Of ``rows``, ``lines``, ``size`` or ``files``, or a ``number`` that has no label."""
    checksums: list[tuple[str, str]] = field(default_factory=list)
    sums: list[tuple[str, Decimal]] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    """The keys that may state something, but were not understood."""
    unknown_counts: list[str] = field(default_factory=list)
    """Those of them that name a count of things, which may be the rows."""

    @property
    def has_row_count(self) -> bool:
        return any(fact in ("rows", "lines") for fact, _ in self.counts)

    @property
    def has_facts(self) -> bool:
        return bool(self.checksums or self.sums or any(fact != "files" for fact, _ in self.counts))


def total_of(tallies: Sequence[Tally], column: str, *, with_bad_rows: bool = False) -> Decimal | None:
    """``None`` if some value is not a number."""
    halves = [half for tally in tallies for half in (tally.sums, tally.bad_sums)[: 1 + with_bad_rows]]
    parts = [half.get(column_key(column), Decimal(0)) for half in halves]
    numbers = [part for part in parts if part is not None]
    return reduce(EXACT.add, numbers, Decimal(0)) if len(numbers) == len(parts) else None


def check_trailer(tally: Tally, trailer: Trailer, structure: Structure) -> Iterator[Finding]:
    try:
        stated = Stated(
            sums=[(name, _read_total(tally, name, place, trailer.scale)) for name, place in trailer.sum_fields.items()]
        )
        if trailer.count_field:
            stated.counts.append(("rows", int(field_at(tally.trailer, trailer.count_field).strip())))
    except (ValueError, IndexError):
        yield tally.finding(Control.STRUCTURE, "TRAILER", f"Its last line is not the declared trailer. {_RESEND}")
        return
    rows, others = tally.rows + tally.bad_rows, structure.lines_above + structure.header + structure.lines_below
    if stated.counts and trailer.counts == "all" and stated.counts.pop() != ("rows", rows + others):
        problem = f"Its last line is not the trailer, or states another count than the {rows + others:,} lines read."
        yield tally.finding(Control.STRUCTURE, "TRAILER", f"{problem} {_RESEND}")
        return
    advice = " If it counts every line, set the trailer's counts to 'all'." * (
        stated.counts == [("rows", rows + others)]
    )
    # In a file that has lost its trailer, the last row stands in its place, and the count is one of that row's values.
    if stated.counts not in ([], [("rows", rows)]) and not _is_surely_trailer(tally):
        problem = f"Its last line is not the trailer, or states another count than the {rows:,} read. {_RESEND}{advice}"
        yield tally.finding(Control.STRUCTURE, "TRAILER", problem)
        return
    for name, total in stated.sums:
        found = total_of([tally], name, with_bad_rows=True)
        if found and (scale := next((n for n in range(1, 10) if EXACT.scaleb(found, n) == total), None)):
            advice = f" If its totals have implied decimals, set the trailer's scale to {scale}."
    for problem in _differences(stated, [tally], "trailer", structure):
        yield tally.finding(Control.STRUCTURE, "TRAILER", problem + advice)


def _is_surely_trailer(tally: Tally) -> bool:
    label = (tally.trailer[0] or "").strip()
    return bool(_TRAILER_LABEL.fullmatch(label)) and (len(label) > 2 or len(tally.trailer) != len(tally.fields))


def _read_total(tally: Tally, name: str, place: Place, scale: int | None) -> Decimal:
    text, column, spelling = field_at(tally.trailer, place), tally.field(name), _ANY_TOTAL
    own = column and column.spelling
    if isinstance(own, Number) and not isinstance(text, Typed):
        spelling = replace(spelling, point=own.point, group=own.group)
    if isinstance(own, Amount):
        spelling = replace(spelling, currency=own.currency)
        scale = own.implied if scale is None and own.point not in text else scale
    spelling = replace(spelling, implied=scale or 0)
    return Decimal(spelling.parse(text.strip()))


class Manifest(NamedTuple):
    file: StoredFile
    entries: Sequence[Stated] = ()
    problem: str | None = None
    """Why it could not be read."""
    of_others: Collection[str] = ()
    """The names that it lists of other feeds' files, which lie beside it."""


_Described = tuple[Sequence[Manifest], Sequence[Tally]]


def check_manifests(
    manifests: Sequence[Manifest], tallies: Sequence[Tally], structure: Structure
) -> tuple[list[Finding], list[Finding]]:
    """The failures and the notes. Manifests that all lie in one folder are about the whole delivery."""
    failures, notes = list[Finding](), list[Finding]()
    inside = structure.manifest_member
    for beside, files in (_by_archive if inside else _by_place)(manifests, tallies):
        if not beside:
            problem = f"It came with no manifest that matches manifest_member ({inside}). Ask the sender for one."
            failures += [files[0].finding(Control.STRUCTURE, "MANIFEST", problem)] if not files[0].refusal else []
            continue
        described = set()
        for manifest, own in _share_out(beside, files):
            described |= {tally.file.url for tally in own}
            if manifest.problem:
                failures.append(Tally(manifest.file).finding(Control.STRUCTURE, "MANIFEST", manifest.problem))
            entries, left_to_others = _own_entries(manifest, own)
            not_understood, not_checked = _unknown_keys(entries)
            failures += [*_check_manifest(entries, own, structure), *not_understood]
            not_checked += [*left_to_others, *_unread_facts(entries, structure)]
            notes += [note for note in not_checked if note not in notes]
        problem = "None of the manifests is about it. Ask the sender why."
        failures += [t.finding(Control.STRUCTURE, "MANIFEST", problem) for t in files if t.file.url not in described]
    return failures, notes


def _by_place(manifests: Sequence[Manifest], tallies: Sequence[Tally]) -> Iterator[_Described]:
    by_folder, files_in = _by_folder(manifests), _by_folder(tallies)
    for folder, beside in by_folder.items():
        yield beside, tallies if len(by_folder) == 1 else files_in.get(folder, [])


def _by_archive(manifests: Sequence[Manifest], tallies: Sequence[Tally]) -> Iterator[_Described]:
    for url, members in groupby(tallies, lambda tally: tally.delivered.url):
        yield [manifest for manifest in manifests if manifest.file.url.startswith(f"{url}/")], list(members)


def _share_out(manifests: Sequence[Manifest], tallies: Sequence[Tally]) -> Iterator[tuple[Manifest, Sequence[Tally]]]:
    """Each with the files that it lists or is named after. Of two about one file, the newer is a correction."""
    if len(manifests) == 1:
        yield manifests[0], tallies
        return
    by_name, by_stem = _by_name(tallies), dict[str, list[Tally]]()
    for name, alike in by_name.items():
        for stem in accumulate(name.split("."), "{}.{}".format):
            by_stem.setdefault(stem, []).extend(alike)
    one_for_each = any(_stem(manifest) in by_stem for manifest in manifests)
    taken = set[str]()
    for manifest in sorted(manifests, key=lambda one: (one.file.modified, one.file.url), reverse=True):
        own = tallies
        if names := [entry.name for entry in manifest.entries if entry.name]:
            own = list({tally.file.url: tally for name in names for tally in _find(name, by_name)}.values())
        elif one_for_each and not (own := by_stem.get(_stem(manifest), [])):
            manifest = Manifest(manifest.file, problem="No delivered file has this manifest's name. Ask for it.")
        elif one_for_each and len(own) == 1:
            named = [replace(entry, name=own[0].file.url) for entry in manifest.entries]
            manifest = manifest._replace(entries=named)
        if taken.isdisjoint(urls := {tally.file.url for tally in own}):
            taken |= urls
            yield manifest, own


def _stem(manifest: Manifest) -> str:
    return re.sub(r"(?i)([._-]manifest)?\.\w+$", "", name_of(manifest.file.url))


def _by_folder(items: Sequence[_OfFile]) -> dict[str, list[_OfFile]]:
    groups: dict[str, list[_OfFile]] = {}
    for item in items:
        groups.setdefault(folder_of((item.delivered if isinstance(item, Tally) else item.file).url), []).append(item)
    return groups


def _layers(tally: Tally) -> list[Wrapper | Tally]:
    return [*tally.wrappers, tally]


def _by_name(tallies: Sequence[Tally]) -> dict[str, list[Tally]]:
    """The name of an archive stands for all that was taken from it."""
    groups: dict[str, list[Tally]] = {}
    for tally in tallies:
        for name in {name_of(layer.file.url) for layer in _layers(tally)}:
            groups.setdefault(name, []).append(tally)
    return groups


def _own_entries(manifest: Manifest, tallies: Sequence[Tally]) -> tuple[Sequence[Stated], list[Finding]]:
    """Without what it says of other feeds' files, and with a note that names those."""
    by_name, wrappers = _by_name(tallies), {wrapper for tally in tallies for wrapper in tally.wrappers}
    left_out = {name_of(path) for wrapper in wrappers for path in wrapper.left_out}
    others = [
        name
        for name in dict.fromkeys(entry.name for entry in manifest.entries if entry.name)
        if name in manifest.of_others or (name_of(name) in left_out and not _is_taken(name, by_name))
    ]
    shared = {None, *(name_of(wrapper.file.url) for wrapper in wrappers)}
    entries = [entry for entry in manifest.entries if entry.name not in others]
    if not (others and any(entry.name for entry in entries)):
        return manifest.entries, []
    own = []
    for entry in entries:
        if (entry.name and name_of(entry.name)) in shared:
            # Totals over the files of several feeds are nothing that one of them can check.
            is_whole = entry.name is not None or not manifest.of_others
            counts = [(fact, number) for fact, number in entry.counts if fact == "size" and entry.name]
            entry = Stated(entry.name, counts, entry.checksums if is_whole else [])
        own.append(entry)
    listed = ", ".join(map(_describe_file, others[:5])) + (", ..." if others[5:] else "")
    message = f"The manifest also lists {listed}. They are there, but are not this feed's and were not checked."
    return own, [Finding(control=Control.STRUCTURE, code="MANIFEST_SHARED", message=message)]


def _is_taken(name: str, by_name: dict[str, list[Tally]]) -> bool:
    """Members in two folders may have one name, so a path that is exactly one that was left out is not."""
    found = _find(name, by_name)
    return bool(found) and not any(name in wrapper.left_out for wrapper in found[0].wrappers)


def _unread_facts(entries: Sequence[Stated], structure: Structure) -> Iterator[Finding]:
    if structure.is_opaque and any(entry.has_row_count or entry.sums for entry in entries):
        message = "The manifest's counts of rows and its sums were not checked, because the files are opaque."
        yield Finding(control=Control.STRUCTURE, code="MANIFEST_KEY", message=message)


def _check_manifest(entries: Sequence[Stated], tallies: Sequence[Tally], structure: Structure) -> Iterator[Finding]:
    by_name, listed = _by_name(tallies), set()
    for entry in entries:
        covered = tallies if entry.name is None else _find(entry.name, by_name)
        if entry.name and not covered:
            yield _finding(f"The manifest lists {_describe_file(entry.name)}, which was not delivered. Ask for it.")
        elif not any(tally.refusal for tally in covered):
            for problem in _differences(entry, covered, "manifest", structure):
                yield covered[0].finding(Control.STRUCTURE, "MANIFEST", problem) if entry.name else _finding(problem)
        listed |= {tally.file.url for tally in covered if entry.name}
    for tally in tallies if any(entry.name for entry in entries) else ():
        if tally.file.url not in listed:
            yield tally.finding(Control.STRUCTURE, "MANIFEST", "The manifest does not list it. Ask the sender why.")


def _describe_file(name: str) -> str:
    """A table of data that was sent in the manifest's place may have a column called name too."""
    is_file = re.search(r"/|\.[A-Za-z]\w{0,7}$|^part", name) and "@" not in name
    return quote_name(name) if is_file else "a file"


def _find(name: str, by_name: dict[str, list[Tally]]) -> list[Tally]:
    """By the last part of the name, and by the folders too where parts in several folders share that."""
    alike = by_name.get(name.rpartition("/")[2], [])
    urls = [{layer.file.url for layer in _layers(t) if name_of(layer.file.url) == name_of(name)} for t in alike]
    if len(set[str]().union(*urls)) == 1:
        return alike
    return [t for t, own in zip(alike, urls, strict=True) if any(f"/{url}".endswith(f"/{name}") for url in own)]


def _as_sent(tallies: Sequence[Tally]) -> list[list[Wrapper | Tally]]:
    """The files at each depth of wrapping. Senders measure them before they are packed or encrypted, or after."""
    depths = range(1 + max((len(tally.wrappers) for tally in tallies), default=0))
    views = ([_layers(tally)[min(depth, len(tally.wrappers))] for tally in tallies] for depth in depths)
    return [list({layer.file.url: layer for layer in view}.values()) for view in views]


def _differences(stated: Stated, tallies: Sequence[Tally], source: str, structure: Structure) -> Iterator[str]:
    for fact, number in dict.fromkeys(stated.counts):
        if structure.is_opaque and fact in ("rows", "lines"):
            continue
        if problem := _miscount(fact, number, tallies, structure):
            yield f"The {source} states {problem}. {_RESEND}"
    for algorithm, checksum in dict.fromkeys(stated.checksums):
        if [checksum] not in ([layer.digests[algorithm] for layer in view] for view in _as_sent(tallies)):
            yield f"The {algorithm} checksum differs from the {source}'s. {_RESEND}"
    for column, total in () if structure.is_opaque else stated.sums:
        if (found := total_of(tallies, column, with_bad_rows=True)) is None:
            yield f"The {source} has a sum for {quote_name(column)}, which is missing or not a number in every row."
        elif found != total and not _is_float_error(total, found):
            yield f"The sum of {quote_name(column)} differs from the {source}'s. {_RESEND}"


def _miscount(fact: str, number: int, tallies: Sequence[Tally], structure: Structure) -> str | None:
    rows, size = sum(tally.rows + tally.bad_rows for tally in tallies), sum(tally.file.size for tally in tallies)
    tables = sum(tally.format in ("csv", "fixed", "xlsx") for tally in tallies)
    headed, footers = rows + tables * structure.header, tables * structure.lines_below
    lines = {rows, headed, headed + footers, headed + footers + tables * structure.lines_above}
    if all(tally.format in ("csv", "fixed") for tally in tallies):
        lines.add(sum(tally.lines for tally in tallies) + footers)
    views = _as_sent(tallies)
    sizes = {sum(layer.file.size for layer in view) for view in views}
    allowed, problem = {
        "rows": ({rows}, f"{number:,} rows, and {rows:,} were read"),
        "lines": (lines, f"{number:,} lines, and {rows:,} rows were read"),
        "size": (sizes, f"{number:,} bytes, and there are {size:,}"),
        "files": (set(map(len, views)), f"{number:,} files, and there are {len(tallies):,}"),
        # Not quoted, since it may be anything.
        "number": (lines | sizes, f"a number with no label that is neither the {rows:,} rows nor the {size:,} bytes"),
    }[fact]
    return None if number in allowed else problem


def _is_float_error(stated: Decimal, found: Decimal) -> bool:
    """A sender that adds in floating point writes 0.30000000000000004 for 0.3."""
    places, own_places = (-int(number.normalize(EXACT).as_tuple().exponent) for number in (stated, found))
    is_noisy = len(stated.as_tuple().digits) >= 15 and places >= own_places + 4
    return is_noisy and abs(stated - found) < Decimal(1).scaleb(-max(own_places, 2) - 2)


def _unknown_keys(entries: Sequence[Stated]) -> tuple[list[Finding], list[Finding]]:
    """Failures for those that nothing understood makes up for, and notes for the others."""
    checked = _files_with(entries, lambda entry: entry.has_facts)
    counted = _files_with(entries, lambda entry: entry.has_row_count)
    failing = {key for entry in entries for key in entry.unknown if not checked & {None, entry.name}}
    failing |= {key for entry in entries for key in entry.unknown_counts if not counted & {None, entry.name}}
    failures, notes = list[Finding](), list[Finding]()
    for key in dict.fromkeys(key for entry in entries for key in entry.unknown):
        said = f"The manifest's {key} may state a count, size, total or checksum, but was not understood"
        if key in failing:
            failures.append(_finding(f"{said}, and nothing else in it shows that every row is there. {_NAME_IT}"))
        else:
            message = f"{said}, so it was not checked. {_NAME_IT}"
            notes.append(Finding(control=Control.STRUCTURE, code="MANIFEST_KEY", message=message))
    return failures, notes


def _files_with(entries: Sequence[Stated], has: Callable[[Stated], bool]) -> set[str | None]:
    """Their names, and ``None`` if it holds for the whole delivery."""
    names, listed = {entry.name for entry in entries if has(entry)}, {entry.name for entry in entries if entry.name}
    return names | {None} if listed and listed <= names else names


def _finding(message: str) -> Finding:
    return Finding(control=Control.STRUCTURE, code="MANIFEST", message=message)
