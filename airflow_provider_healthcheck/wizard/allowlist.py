"""What a feed published from a browser may point workers at, whatever links lie along its paths.

Nothing is allowed until an administrator lists it.
"""

import glob
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from airflow_provider_healthcheck.feeds.declarations.feed import Feed, KeyPath, places, sample_slot, templates
from airflow_provider_healthcheck.feeds.declarations.stages import Files, Table
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.stores.patterns import Pattern, folder_of

# These spell a date and nothing else, so what holds for one slot's path holds for every slot's.
_DATE_TEMPLATE = re.compile(
    r"""\{\{\s*(?:ds|ds_nodash|(?:previous_|next_)?slot
        (?:\.(?:add|subtract)\((?:hours|days|weeks|months)=\d{1,3}\))?
        \.(?:format|strftime)\((?P<quote>['"])[\w%=/.\[\]-]{1,60}(?P=quote)\))\s*\}\}""",
    re.VERBOSE | re.ASCII,
)
_PLAIN_TABLE = re.compile(r"[\w$-]+(\.[\w$-]+){0,2}")
Problem = tuple[KeyPath, str]


class Location(NamedTuple):
    key: KeyPath
    url: str
    conn_id: str | None

    @property
    def local_path(self) -> str | None:
        path = self.url.removeprefix("file://")
        return None if "://" in path else path


class Allowlist(Record):
    roots: tuple[str, ...] = ()
    connections: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()

    def problems(self, feed: Feed) -> list[Problem]:
        if refused := list(_free_text(feed)):
            return refused
        return [*self._locations(feed), *self._connections(feed), *self._channels(feed)]

    def _locations(self, feed: Feed) -> Iterator[Problem]:
        slot = sample_slot(feed)
        for key, template in templates(feed):
            rendered = slot.render(template)
            if ".." in re.split(r"[/\\]", rendered):
                yield key, "A path may not climb with '..'."
            elif key[-1] in ("marker", "manifest") and re.search(r"^[/~]|://", rendered):
                yield key, "Give a name beside the data, not a whole path."
        roots = tuple(root.removeprefix("file://").rstrip("/") + "/" for root in self.roots)
        for location in locations(feed, slot):
            pattern = Pattern(location.local_path or location.url)
            if not (pattern.prefix + "/" * pattern.is_literal).startswith(roots):
                yield location.key, _unlisted("This path is outside the places", "wizard_roots", self.roots)
            elif location.local_path is None and location.conn_id is None:
                # Without one, the store would be reached with the worker's own credentials.
                yield (*location.key[:-1], "conn_id"), "Choose the connection that reaches this path."

    def _connections(self, feed: Feed) -> Iterator[Problem]:
        holders = [((), feed), (("error_view",), feed.error_view), *places(feed)]
        named = [((*key, "conn_id"), getattr(holder, "conn_id", None)) for key, holder in holders]
        named += [
            ((*key, "structure", "decrypt_conn_id"), holder.structure.decrypt_conn_id)
            for key, holder in holders
            if isinstance(holder, Feed | Files)
        ]
        for key, conn_id in named:
            if conn_id and conn_id not in self.connections:
                yield (
                    key,
                    _unlisted(f"{conn_id!r} is not one of the connections", "wizard_connections", self.connections),
                )

    def _channels(self, feed: Feed) -> Iterator[Problem]:
        for route, channels in feed.alerts.by_route().items() if feed.alerts else ():
            for problem in filter(None, map(self.channel_problem, channels)):
                yield ("alerts", route), problem

    def channel_problem(self, channel: str) -> str | None:
        if channel in self.channels:
            return None
        return _unlisted(f"{channel!r} is not one of the channels", "wizard_channels", self.channels)


def locations(feed: Feed, slot: Slot) -> Iterator[Location]:
    """Every pattern that the feed reads for a slot, and the folder that it writes to."""
    for key, place in places(feed):
        if isinstance(place, str):
            yield Location(key, slot.render(place), feed.conn_id)
        elif isinstance(place, Files):
            yield Location((*key, "path"), slot.render(place.path), place.conn_id)
    if view := feed.error_view:
        yield Location(("error_view", "path"), slot.render(view.path), view.conn_id or feed.conn_id)


def _free_text(feed: Feed) -> Iterator[Problem]:
    for index, check in enumerate(feed.checks):
        if check.sql:
            yield ("checks", index, "sql"), "A published feed takes no SQL of an engine's own. Use expect or measure."
    for key, place in places(feed):
        if isinstance(place, Table) and not (
            place.date_column or place.updated_column or (place.whole_table and key[0] == "checks")
        ):
            yield (
                (*key, "date_column"),
                "A published feed takes no SQL: name the table's date column, or a whole source's updated column.",
            )
        if isinstance(place, Table) and not _PLAIN_TABLE.fullmatch(place.name):
            yield (*key, "name"), "Give a plain table name, such as bronze.claims."
    for key, template in templates(feed):
        if key[-1] not in ("where", "name", "sql") and re.search(r"\{[{%#]", _DATE_TEMPLATE.sub("date", template)):
            yield (
                key,
                "A published feed may only spell a date: {{ ds }}, {{ ds_nodash }} or {{ slot.format('YYYY/MM') }}.",
            )


def _unlisted(subject: str, option: str, listed: tuple[str, ...]) -> str:
    choices = f"Use one of: {', '.join(listed)}, or ask" if listed else "There are none yet: ask"
    return f"{subject} that published feeds may use. {choices} an administrator to add it to [healthcheck] {option}."


def escapes(feed: Feed, slot: Slot, allowlist: Allowlist) -> Iterator[Problem]:
    roots = tuple(os.path.join(os.path.realpath(root.removeprefix("file://")), "") for root in allowlist.roots)
    for location in locations(feed, slot):
        for path in _reachable(location.local_path, _companions(feed, slot)) if location.local_path else ():
            if not os.path.join(os.path.realpath(path), "").startswith(roots):
                yield location.key, f"{path} is a link that leads outside the places that published feeds may use."
                break


def _companions(feed: Feed, slot: Slot) -> list[str]:
    names = [feed.arrival and feed.arrival.marker, feed.structure.manifest]
    return [slot.render(name) for name in names if name]


def _reachable(pattern: str, companions: list[str]) -> Iterator[str]:
    yield Pattern(pattern).prefix
    # In glob, '**' descends only as a whole name, so one within a name is widened to everything below its folder.
    head, descends, _ = pattern.partition("**")
    wide = folder_of(head) + "**" if descends else pattern
    for each in (wide, pattern.rstrip("/") + "/**", *(folder_of(wide) + name for name in companions)):
        yield from glob.iglob(each, recursive=True, include_hidden=True)
