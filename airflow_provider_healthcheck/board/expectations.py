"""What a feed's declaration asks for, defaults included, for people who do not read Python."""

from airflow_provider_healthcheck.alerts.routes import Alerts
from airflow_provider_healthcheck.content.check import Check
from airflow_provider_healthcheck.content.learned.declaration import Anomalies
from airflow_provider_healthcheck.feeds.declarations.arrival import DEFAULT_WITHIN, Arrival
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.stages import Completeness, Files, Reconciliation, Table
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.feeds.schedules.holidays import days_off
from airflow_provider_healthcheck.feeds.schedules.local_time import describe_time
from airflow_provider_healthcheck.text import counted
from airflow_provider_healthcheck.units import format_clock_time, format_duration

_ON_DRIFT = {
    "accept": "A new column passes as Acceptable Drift. A missing one fails.",
    "rescue": "A new column passes as Acceptable Drift, and a value that does not fit is kept. A missing column fails.",
    "fail": "Any change of columns fails.",
}


def describe_expectations(feed: Feed) -> list[tuple[str, str]]:
    """The main points. The wizard's pages have every setting."""
    view, holidays = feed.error_view, feed.holidays
    lines = [
        ("Schedule", f"{feed.calendar.description} ({feed.timezone})"),
        ("Days off", holidays if isinstance(holidays, str) else ", ".join(map(str, holidays))),
        ("On a day off", _on_holiday(feed) if holidays else None),
        ("Starts", feed.starts_at and describe_time(feed.starts_at, feed.timezone)),
        ("Source", _place(feed.source)),
        ("Due", _due(feed.arrival) if feed.arrival else "Lateness is not judged."),
        ("Files", None if isinstance(feed.source, Table) else _files(feed.structure)),
        ("Corrections", None if isinstance(feed.source, Table) else _corrections(feed.arrival)),
        ("Columns", feed.schema and _ON_DRIFT[feed.schema.on_drift]),
        ("Bad rows", f"Up to {view.max_bad} are set aside, in {view.path}" if view else "One fails the delivery."),
        *(("Stage", f"{name}: {_place(stage)}") for name, stage in feed.stages.items()),
        *(("Check", _check(check)) for check in feed.checks),
        ("If unusual", feed.learning and _unusual(feed.learning)),
        *(("Completeness", _completeness(rule)) for rule in feed.completeness),
        *(("Reconciliation", _reconciliation(rule)) for rule in feed.reconciliation),
        ("Waits for", "; ".join(need.describe() for need in feed.wait_for)),
        ("Alerts", _alerts(feed.alerts or Alerts())),
    ]
    return [(name, text) for name, text in lines if text]


def _on_holiday(feed: Feed) -> str:
    schedule = feed.calendar.schedule
    if schedule.timings and all(timing.counted_business_days for timing in schedule.timings):
        return "It is not counted as a business day."
    if feed.on_holiday in ("next", "previous"):
        return f"The slot moves to the {feed.on_holiday} business day, unless that has a slot of its own."
    if feed.on_holiday is None and schedule.is_weekly_or_rarer and days_off(feed.holidays).calendars:
        return "A calendar's holiday moves the slot to the next business day. A listed date removes it."
    return "There is no slot."


def _place(place: str | Table | Files) -> str:
    if isinstance(place, Table):
        return f"the table {place.name}, on the connection {place.conn_id}"
    return place if isinstance(place, str) else place.path


def _due(arrival: Arrival) -> str:
    within = DEFAULT_WITHIN if arrival.within is None else arrival.within
    after_slot = f"Within {format_duration(within)} of the slot" if within else "At the time of the slot"
    due = after_slot if arrival.by is None else f"By {format_clock_time(arrival.by)}"
    if arrival.optional:
        return f"{due}, if it comes. A slot with no delivery is not a fault."
    missing = format_duration(arrival.missing_delay)
    if arrival.grace:
        return f"{due}. Breached {format_duration(arrival.grace)} after that, and Missing {missing} after."
    return f"{due}. Missing {missing} after that."


def _corrections(arrival: Arrival | None) -> str:
    if not (arrival and arrival.watch_for):
        return "They are not looked for."
    loader = "by itself" if arrival.on_resend == "rerun" else "when a person asks"
    return f"Looked for up to {format_duration(arrival.watch_for)} after landing. One is loaded {loader}."


def _files(structure: Structure) -> str:
    noun = f"{structure.format.upper()} file" if structure.format else "file"
    return _between(structure.min_files, structure.max_files, noun) + "."


def _check(check: Check) -> str:
    bounds = [
        f"{word} {bound}" for word, bound in (("at least", check.min), ("at most", check.max)) if bound is not None
    ]
    rule = {
        "expect": check.expect,
        "unique": f"no two rows share {', '.join(check.unique)}",
        "references": check.references and f"each {', '.join(check.columns)} is in {_place(check.references)}",
        "measure": f"{check.measure} is {' and '.join(bounds)}",
        "sql": "its query returns no rows",
    }[check.kind]
    allowed = f" Up to {check.max_bad} may be bad." if check.max_bad and check.max_bad.amount else ""
    return f"{check.name}, in {check.stage}: {rule}.{allowed}{' It only warns.' if check.severity == 'warn' else ''}"


def _unusual(settings: Anomalies) -> str:
    warns = f"It warns, and adopts a change that lasts for {settings.adopt_after} deliveries."
    ignored = f" It ignores {', '.join(settings.ignore)}." if settings.ignore else ""
    return (warns if settings.severity == "warn" else "It fails, until a person adopts the change.") + ignored


def _completeness(rule: Completeness) -> str:
    usual = f", and within {rule.usual_within} of the usual count" if rule.usual_within else ""
    return f"{_between(rule.min_rows, rule.max_rows, 'row')} in {rule.stage}{usual}."


def _reconciliation(rule: Reconciliation) -> str:
    gap = f", give or take {rule.tolerance}" if rule.tolerance.amount else ""
    totals = f" So does the total of {' and '.join(rule.sums)}." if rule.sums else ""
    renamed = "".join(f" The column {old} is named {new} there." for old, new in rule.renamed.items())
    margins = "".join(f" The column {column} may be off by {margin}." for column, margin in rule.within.items())
    return f"Every row of {rule.source} reaches {rule.target}{gap}.{totals}{renamed}{margins}"


def _alerts(alerts: Alerts) -> str:
    named = {route: " and ".join(channels) for route, channels in alerts.by_route().items()}
    routes = (names if route == "default" else f"{names} for {route}" for route, names in named.items())
    return ", ".join(routes) or "Nobody is told."


def _between(least: int, most: int | None, noun: str) -> str:
    if most is None:
        return f"At least {counted(least, noun)}"
    return counted(most, noun) if least == most else f"{least:,} to {counted(most, noun)}"
