"""A feed's declaration in words, for people who do not read Python."""

from collections.abc import Iterator
from typing import Any

from airflow_provider_healthcheck.core.declarations.feed import Feed
from airflow_provider_healthcheck.core.schedule.describe import describe
from airflow_provider_healthcheck.core.schedule.parse import to_cron
from airflow_provider_healthcheck.server.web.formatting import words

# These are in the page's heading or have a part of the page to themselves.
_SHOWN_ELSEWHERE: dict[str, Any] = dict.fromkeys(("name", "domain", "source_system", "schedule", "timezone"), True) | {
    "schema": {"columns"}
}


def describe_settings(feed: Feed) -> list[tuple[str, str]]:
    declared = feed.model_dump(mode="json", exclude_defaults=True, exclude=_SHOWN_ELSEWHERE)
    settings = [("Schedule", describe(to_cron(feed.schedule))), ("Time zone", feed.timezone)]
    settings += [line for key, value in declared.items() for line in _lines(key, value)]
    for rule in feed.completeness:
        bounds = {"min_rows": rule.min_rows} | rule.model_dump(mode="json", exclude_defaults=True, exclude={"stage"})
        settings.append(("Completeness", f"{rule.stage} · {_in_words(bounds)}"))
    for pair in feed.reconciliation:
        limits = pair.model_dump(mode="json", exclude_defaults=True, exclude={"source", "target"})
        settings.append(("Reconciliation", f"{pair.source} → {pair.target} · {_in_words(limits) or 'no gap allowed'}"))
    return settings


def _lines(key: str, value: Any) -> Iterator[tuple[str, str]]:
    if key == "stages":
        yield from ((f"Stage {name}", _in_words(stage)) for name, stage in value.items())
    elif key not in ("completeness", "reconciliation"):
        yield _name(key).capitalize(), _in_words(value) or "checked"


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        return " · ".join(f"{_name(key)}: {_in_words(part)}" for key, part in value.items())
    if isinstance(value, list):
        return ", ".join(map(_in_words, value))
    if value is None or isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _name(key: str) -> str:
    return words(key.replace("conn_id", "connection"))
