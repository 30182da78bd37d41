"""Paths that are well formed, and yet would never match a delivery, or may not."""

import os
import re
from collections.abc import Iterator

from airflow_provider_healthcheck.feeds.declarations.feed import Feed, templates
from airflow_provider_healthcheck.feeds.declarations.placeholders import plain_text, template_for
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.stores.patterns import Pattern, name_of
from airflow_provider_healthcheck.wizard.allowlist import Allowlist, Location, Problem, locations

_FIXED_DATE = re.compile(r"(?<!\d)20\d\d([-_./]?)(?:0[1-9]|1[0-2])\1(?:0[1-9]|[12]\d|3[01])(?!\d)")
_ADD_A_NAME = "End it with /* or /*.csv."


def never_matching(feed: Feed, slot: Slot, allowlist: Allowlist) -> Iterator[Problem]:
    """The disk is looked at, so call it only for a feed that the allowlist permits."""
    for location in _read_locations(feed, slot):
        path = location.local_path
        if (path or location.url) in _roots(allowlist) or (path and os.path.isdir(path)):
            yield location.key, f"It names a folder, so no file could match. {_ADD_A_NAME}"


def doubtful_paths(feed: Feed, slot: Slot, allowlist: Allowlist) -> Iterator[Problem]:
    written = dict(templates(feed))
    for location in _read_locations(feed, slot):
        if found := _FIXED_DATE.search(_plain_text(written[location.key], allowlist)):
            spelled = template_for(found[1].join(("YYYY", "MM", "DD")))
            yield location.key, f"Every slot will look for {found[0]}. For each slot's own date, write {spelled}."
        elif Pattern(location.url).is_literal and "." not in name_of(location.url):
            yield location.key, f"This is taken as the name of one file. Is it a folder? {_ADD_A_NAME}"


def _read_locations(feed: Feed, slot: Slot) -> list[Location]:
    return [location for location in locations(feed, slot) if location.key[0] != "error_view"]


def _roots(allowlist: Allowlist) -> list[str]:
    return [root.removeprefix("file://").rstrip("/") for root in allowlist.roots]


def _plain_text(template: str, allowlist: Allowlist) -> str:
    """What the user wrote outside any expression. A root is the administrator's, and is taken to exist."""
    path = template.removeprefix("file://")
    root = max(filter(path.startswith, _roots(allowlist)), key=len, default="")
    return plain_text(path.removeprefix(root))
