"""A contract's service levels as a feed's schedule and due time, and its people as the feed's owner."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from airflow_provider_healthcheck.data_contracts.document import ContractPart, Remark, find_part
from airflow_provider_healthcheck.feeds.schedules.local_time import check_timezone
from airflow_provider_healthcheck.feeds.schedules.parse import read_schedule
from airflow_provider_healthcheck.text import quote_name
from airflow_provider_healthcheck.units import format_clock_time, format_duration, parse_clock_time, parse_duration

_SYNONYMS = {"fy": "frequency", "ly": "latency", "freshness": "latency"}
_PERIODS = {"daily": "1d", "hourly": "1h"}
_DAY, _HOUR, _MINUTE = timedelta(days=1), timedelta(hours=1), timedelta(minutes=1)
_ANY_DAY = datetime(2027, 1, 4, tzinfo=UTC)


class ServiceLevels:
    """Those of one object. Of several promises of one kind, the strictest is kept."""

    def __init__(self, contract: ContractPart, own: ContractPart) -> None:
        self.every: timedelta | None = None
        self.values: dict[str, Any] = {}
        self.columns: list[ContractPart] = []
        """Those that the promises are measured on."""
        found: dict[str, list[tuple[Any, ContractPart]]] = {"frequency": [], "latency": [], "timeofavailability": []}
        default = contract.text("slaDefaultElement")
        for level in contract.parts("slaProperties"):
            name = level.text("property")
            kind = _SYNONYMS.get(name.lower(), name.lower())
            elements = [each.strip().partition(".") for each in (level.text("element") or default).split(",")]
            try:
                if kind not in found:
                    raise ValueError("A feed has no such promise.")
                if all(find_part(contract.parts("schema"), element[0]) not in (own, None) for element in elements):
                    raise ValueError("It is about another object.")
                found[kind].append((_time_of(level) if kind == "timeofavailability" else _duration_of(level), level))
            except ValueError as error:
                level.close().note(Remark.LEFT, f"{quote_name(name)}: {error}")
            else:
                named = (find_part(own.parts("properties"), element[2] or element[0]) for element in elements)
                self.columns += filter(None, named)
        self.every = _strictest(found["frequency"])
        if due := _strictest(found["timeofavailability"]):
            self.values = {"timezone": str(due.tzinfo), "arrival": {"by": format_clock_time(due.time())}}
            problem = f"The feed's timezone is {due.tzinfo}. If the sender's clock changes in summer, give its zone."
            if str(due.tzinfo).startswith(("UTC", "Etc/")) and not contract.own():
                contract.note(Remark.ASSUMED, problem, "slaProperties")
            for _, level in found["latency"]:
                level.close().note(Remark.LEFT, "A feed has one due time, and timeOfAvailability gives it.")
        elif (within := _strictest(found["latency"])) is not None:
            self.values = {"arrival": {"within": format_duration(within)}}

    @property
    def schedule(self) -> str | None:
        """From midnight on. A longer period than a day does not say which day."""
        if not (every := self.every) or _DAY % every:
            return None
        if every == _DAY:
            return "0 0 * * *"
        if not every % _HOUR:
            return f"0 */{every // _HOUR} * * *"
        return None if _HOUR % every or every % _MINUTE else f"*/{every // _MINUTE} * * * *"


def period_of(schedule: Any) -> timedelta | None:
    """The time between slots, if it is always the same and at most a day."""
    try:
        cron = read_schedule(str(schedule)).cron or ""
    except ValueError:
        return None
    if re.fullmatch(r"\d+ \d+ \* \* \*", cron):
        return _DAY
    if hours := re.fullmatch(r"\d+ \*(?:/(1|2|3|4|6|8|12))? \* \* \*", cron):
        return int(hours[1] or 1) * _HOUR
    minutes = re.fullmatch(r"\*/(1|2|3|4|5|6|10|12|15|20|30) \* \* \* \*", cron)
    return int(minutes[1]) * _MINUTE if minutes else None


def _strictest(found: list[tuple[Any, ContractPart]]) -> Any:
    ranked = sorted(found, key=lambda each: each[0])
    for _, level in ranked[1:]:
        level.close().note(Remark.LEFT, "Another promise of this kind is stricter, and is taken.")
    return ranked[0][0] if ranked else None


def _duration_of(level: ContractPart) -> timedelta:
    value, unit = level.text("value")[:100], level.text("unit")[:100]
    if unit == "M":
        raise ValueError("A month is not a fixed time.")
    if iso := re.fullmatch(r"P(\d+[WD])?(?:T((?:\d+[HMS])+))?", value):
        value, unit = "".join(iso.groups("")), ""
    if level.values.get("valueExt") == level.values.get("value"):
        level.get("valueExt")
    return parse_duration(_PERIODS.get(value.lower(), value + unit))


def _time_of(level: ContractPart) -> datetime:
    found = re.fullmatch(r"(.*?) ?(?:(Z|UTC)|([+-])([01]\d):?([0-5]\d)?)?", level.text("value")[:100], re.DOTALL)
    assert found  # Every part of the pattern is optional.
    clock = parse_clock_time(found[1])
    if not found[3]:
        zone = "UTC" if found[2] else level.text("valueExt")
        return datetime.combine(_ANY_DAY, clock, ZoneInfo(check_timezone(zone or "UTC")))
    due = datetime.fromisoformat(f"{_ANY_DAY.date()}T{clock}{found[3]}{found[4]}:{found[5] or '00'}")
    hours, rest = divmod(due.utcoffset() or timedelta(), _HOUR)
    # These zones are named with the opposite sign.
    due = due.astimezone(ZoneInfo(f"Etc/GMT{-hours:+d}" if hours and not rest and -12 <= hours <= 14 else "UTC"))
    if due.date() != _ANY_DAY.date():
        raise ValueError("In UTC it is on another day. Give the feed the sender's timezone, and arrival.by.")
    return due


def owner_of(contract: ContractPart) -> str:
    """The team's name, or else those of its present members whose role is to own the data."""
    team = contract.values.get("team")
    if isinstance(team, dict) and (name := contract.part("team").text("name")):
        if contract.part("team").get("members"):
            contract.part("team").note(Remark.LEFT, "The team's name is the owner.", "members")
        return name
    members = contract.part("team").parts("members") if isinstance(team, dict) else contract.parts("team")
    owners = [each for each in members if "owner" in each.text("role").lower() and not each.text("dateOut")]
    if len(owners) < len(members):
        contract.note(Remark.LEFT, "Only members whose role is owner become the feed's owner.", "team")
    for member in members:
        member.close()
    return ", ".join(each.text("name") or each.text("username") for each in owners)


def runbook_of(contract: ContractPart) -> str:
    """The link that says it is a runbook, or else the one for issues, or else the first."""
    channels = [channel.close() for channel in contract.parts("support")]
    links = [channel for channel in channels if channel.text("url").lower().startswith(("http://", "https://"))]
    links.sort(key=lambda link: ("runbook" not in link.text("channel").lower(), link.text("scope") != "issues"))
    if len(channels) > len(links[:1]):
        contract.note(
            Remark.LEFT, "Only one web link becomes the runbook. Alerts need connections of yours.", "support"
        )
    return links[0].text("url") if links else ""
