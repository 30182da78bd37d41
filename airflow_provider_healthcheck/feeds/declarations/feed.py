"""A feed's declaration, and the checks that its parts agree, which run when the DAG is parsed."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, time, tzinfo
from itertools import islice, pairwise
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from airflow_provider_healthcheck.alerts.routes import Alerts
from airflow_provider_healthcheck.content.check import Check, check_all_fit
from airflow_provider_healthcheck.content.learned.declaration import AUTO, Anomalies, AnomaliesKey
from airflow_provider_healthcheck.dependencies.needs import Dependencies, Dependency
from airflow_provider_healthcheck.feeds.declarations.arrival import Arrival
from airflow_provider_healthcheck.feeds.declarations.placeholders import placeholder_problem
from airflow_provider_healthcheck.feeds.declarations.schema import Schema
from airflow_provider_healthcheck.feeds.declarations.stages import (
    FILTER_STANDS_STILL,
    UNNAMED_TARGET,
    Completeness,
    ErrorView,
    Files,
    Reconciliation,
    Source,
    Stage,
    Table,
)
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.feeds.schedules.calendar import Calendar, shared_calendar, slot_served
from airflow_provider_healthcheck.feeds.schedules.holidays import Holidays, OnHoliday, parse_holidays
from airflow_provider_healthcheck.feeds.schedules.listed import as_one_text
from airflow_provider_healthcheck.feeds.schedules.local_time import as_zone_name, check_timezone, instants
from airflow_provider_healthcheck.feeds.schedules.parse import read_schedule
from airflow_provider_healthcheck.feeds.schedules.slots import Slot, plan_slot
from airflow_provider_healthcheck.models import Declaration, FieldError, suggest
from airflow_provider_healthcheck.names import LANDING, ConnId, Link, Name
from airflow_provider_healthcheck.stores.patterns import Pattern, folder_of
from airflow_provider_healthcheck.units import check_year

if TYPE_CHECKING:
    import pendulum

KeyPath = tuple[str | int, ...]
# Templates are tried on slots from a fixed day, so that a declaration is valid on every day or on none.
_SAMPLE_DAY = datetime(2027, 3, 2, tzinfo=UTC)
_SAMPLE_SLOTS = 8
WITHOUT_DISK = "without disk"
_A_FOLDER = "It names a folder, so no file could match. End it with /* or /*.csv."
_LONG_AGO = datetime(1900, 1, 1, tzinfo=UTC)


def _check_schedule(text: str) -> str:
    read_schedule(text)
    return text


def _as_start(given: Any) -> Any:
    try:
        if isinstance(given, str | int | float):  # Pydantic would take 20270104 for seconds since 1970.
            given = (date if len(str(given)) <= 10 else datetime).fromisoformat(str(given))
    except ValueError:
        raise ValueError(f"{given!r} is not a date or time. Write 2027-01-04 or 2027-01-04T06:00.") from None
    return check_year(given) if isinstance(given, date) else given


def _as_several(given: Any) -> Any:
    return [given] if isinstance(given, Declaration | Mapping) else given


_Label = Annotated[str, Field(max_length=250)]

with warnings.catch_warnings():
    # The key is part of the public contract; Pydantic objects only because of a deprecated method of that name.
    warnings.filterwarnings("ignore", message='Field name "schema"')

    class Feed(Declaration):
        """A feed: where it lands, when it is due, and what must hold."""

        name: Name
        """Letters, digits, dashes, dots and underscores. ``feed_dag`` uses it as the DAG's id."""
        domain: _Label | None = None
        """A label by which the board can be filtered."""
        source_system: _Label | None = None
        """A label for the system that sends the feed."""
        owner: _Label | None = None
        """The person or team that answers for the feed. Cards and alerts name it."""
        runbook: Link | None = None
        """An ``http`` or ``https`` link to what to do when the feed is in trouble. Cards and alerts show it."""
        source: Source
        """Where the data lands: a path or URL pattern, or a ``Table``."""
        conn_id: ConnId | None = None
        """The Airflow connection that reaches the source."""
        schedule: Annotated[
            str, BeforeValidator(as_one_text, json_schema_input_type=str | list[str]), AfterValidator(_check_schedule)
        ]
        """When a delivery is expected, as a sentence, a cron expression, a preset or a list of local times."""
        timezone: Annotated[str, BeforeValidator(as_zone_name), AfterValidator(check_timezone)] = "UTC"
        """The IANA zone of all the feed's times."""
        holidays: Annotated[Holidays, BeforeValidator(parse_holidays)] = ()
        """Days off: a country (``US``), a region (``GB-ENG``), a market (``NYSE``), or a list of these and dates."""
        on_holiday: OnHoliday | None = None
        """Whether a holiday's slot is dropped, or moves to the next or previous business day. By default it is dropped,
        unless the schedule is weekly or rarer."""
        start: Annotated[datetime | date, BeforeValidator(_as_start)] | None = None
        """Slots begin at this local date or time. By default, they begin when the DAG is first unpaused."""
        active: bool = True
        """A feed that is switched off has no slots, and its tasks skip."""

        arrival: Arrival | None = Field(default_factory=Arrival)
        """When the delivery is due. With ``None``, ``land`` still waits, but lateness is not judged."""
        structure: Structure = Field(default_factory=Structure)
        """What a whole file looks like. By default, it must be readable and have rows."""
        schema: Schema | None = None  # type: ignore[assignment]
        """The columns and their types. An empty ``Schema()`` learns them from the first good delivery."""
        error_view: ErrorView | None = None
        """Sets bad rows aside, and lets the good ones through."""
        stages: dict[Name, Stage] = Field(default_factory=dict)
        """The places that the data is loaded into, by name."""
        completeness: Annotated[tuple[Completeness, ...], BeforeValidator(_as_several)] = ()
        """How many rows a stage must hold."""
        reconciliation: Annotated[tuple[Reconciliation, ...], BeforeValidator(_as_several)] = ()
        """Which stages must agree with each other."""
        checks: Annotated[tuple[Check, ...], BeforeValidator(_as_several)] = ()
        """The business rules that the rows must meet."""
        wait_for: Dependencies = ()
        """The feeds whose matching slots must have passed before this feed's tasks begin."""
        anomalies: AnomaliesKey = AUTO
        """The learned checks. ``auto`` only warns. For a table, or with ``read_all`` off, it learns only the row count.
        ``None`` turns them off."""
        alerts: Alerts | None = None
        """Who is told about trouble."""

        if TYPE_CHECKING:

            def __init__(
                self,
                *,
                name: str,
                source: str | PathLike[str] | Table,
                schedule: str | Sequence[str | date],
                domain: str | None = None,
                source_system: str | None = None,
                owner: str | None = None,
                runbook: str | None = None,
                conn_id: str | None = None,
                timezone: str | tzinfo = "UTC",
                holidays: str | Iterable[str | date] = (),
                on_holiday: OnHoliday | None = None,
                start: str | date | None = None,
                active: bool = True,
                arrival: Arrival | None = ...,
                structure: Structure = ...,
                schema: Schema | None = None,
                error_view: ErrorView | None = None,
                stages: Mapping[str, Table | Files] = ...,
                completeness: Completeness | Sequence[Completeness] = (),
                reconciliation: Reconciliation | Sequence[Reconciliation] = (),
                checks: Check | Sequence[Check] = (),
                wait_for: "Feed | Dependency | str | Sequence[Feed | Dependency | str]" = (),
                anomalies: Anomalies | Literal["auto"] | None = "auto",
                alerts: Alerts | None = None,
            ) -> None: ...

        @model_validator(mode="after")
        def _check_parts_agree(self, info: ValidationInfo) -> Self:
            check_feed(self)
            if info.mode == "python":  # A stored declaration must still open, for the slots that it had.
                _check_placeholders(self)
                if info.context != WITHOUT_DISK:
                    _check_is_no_folder(self.source)
            return self

        @classmethod
        def from_yaml(cls, path: str | PathLike[str], defaults: Mapping[str, Any] | None = None) -> Self:
            """The feed in a YAML file, over the ``_defaults.yaml`` of its folders, and those over ``defaults``."""
            from airflow_provider_healthcheck.feeds.declarations.yaml_files import FeedReader

            return FeedReader(defaults).read(Path(path), cls)

        @property
        def learning(self) -> Anomalies | None:
            """The settings of the learned checks that are in force. Opaque files have no rows to learn from."""
            if self.structure.is_opaque:
                return None
            return Anomalies() if isinstance(self.anomalies, str) else self.anomalies

        @property
        def calendar(self) -> Calendar:
            return shared_calendar(self.schedule, self.timezone, self.holidays, self.on_holiday, self.starts_at)

        @property
        def starts_at(self) -> datetime | None:
            if isinstance(self.start, datetime):
                return self.start if self.start.tzinfo else instants(self.start, self.start.time(), self.timezone)[0]
            return None if self.start is None else instants(self.start, time(), self.timezone)[0]

        def slot_at(self, at: datetime) -> Slot:
            """The deadlines and window of the slot that fires at ``at``."""
            calendar = self.calendar
            return plan_slot(
                at,
                *calendar.around(at),
                timezone=self.timezone,
                arrival=self.arrival or Arrival(),
                several_a_day=calendar.several_a_day,
            )

        def slot_for(self, context: Mapping[str, Any]) -> Slot:
            """The slot that a task's run serves. Raises ``NoSlotError`` on a day off."""
            timetable = getattr(context.get("dag"), "timetable", None)
            dag_schedule = str(getattr(timetable, "expression", type(timetable).__name__))
            return self.slot_at(slot_served(self.calendar, context["dag_run"], dag_schedule))

        def slot(self, context: Mapping[str, Any]) -> "pendulum.DateTime":
            """The local time of the slot that a task's run serves. Airflow's own ``ds`` is in UTC."""
            return self.slot_for(context).local


def check_feed(feed: "Feed") -> None:
    _check_stage_names(feed)
    _check_waits(feed)
    if feed.on_holiday and not feed.holidays:
        raise FieldError("on_holiday", problem="The feed has no holidays. Give it some, or remove this.")
    try:
        slot = sample_slot(feed)
    except ValueError as error:
        raise FieldError("schedule", problem=str(error)) from None
    rendered = {}
    for path, template in templates(feed):
        try:
            rendered[template] = slot.render(template)
        except ValueError as error:
            raise FieldError(*path, problem=str(error)) from None
    for path, place in places(feed):
        if isinstance(place, Table) and place.updated_column and path != ("source",):
            raise FieldError(*path, "updated_column", problem="Only the source's arrival is judged. Remove it.")
        if isinstance(place, Table) and place.where:
            _check_filter_moves(feed, (*path, "where"), place.where)
        elif isinstance(place, Files):
            _check_can_match((*path, "path"), rendered[place.path])
        elif isinstance(place, str):
            _check_can_match(path, rendered[place])
    if isinstance(feed.source, Table):
        _refuse_keys_for_files(feed)
    _check_opaque(feed)
    _check_layout(feed)
    _check_window(feed)
    _check_error_view(feed, slot)
    tables = [name for name, place in {LANDING: feed.source, **feed.stages}.items() if isinstance(place, Table)]
    check_all_fit(feed.checks, {LANDING: feed.schema}, tables)


def sample_slot(feed: "Feed") -> Slot:
    return feed.slot_at(_sample_times(feed, 1)[0])


def _sample_times(feed: "Feed", count: int) -> list[datetime]:
    calendar = feed.calendar
    if not calendar.schedule.listed:
        return list(islice(calendar.starting(_SAMPLE_DAY + datetime.resolution), count))
    if times := list(islice(calendar.starting(feed.starts_at or _LONG_AGO), count)):
        return times
    raise ValueError("Each of its dates is a holiday, or before the feed's start. List a date that is neither.")


def _check_is_no_folder(source: str | Table) -> None:
    path = source.removeprefix("file://") if isinstance(source, str) else ""
    if path.startswith("/") and "{" not in path and Pattern(path).is_literal and os.path.isdir(path):
        raise FieldError("source", problem=_A_FOLDER)


def _check_placeholders(feed: "Feed") -> None:
    for path, template in templates(feed):
        if path[-1] not in ("name", "where") and (problem := placeholder_problem(template)):
            raise FieldError(*path, problem=problem)


def _check_stage_names(feed: "Feed") -> None:
    if LANDING in feed.stages:
        raise FieldError("stages", LANDING, problem="That is the name of the source. Give this stage another.")
    known = [LANDING, *feed.stages]
    named: list[tuple[KeyPath, str]] = [
        (("completeness", i, "stage"), c.stage) for i, c in enumerate(feed.completeness)
    ]
    named += [(("checks", index, "stage"), check.stage) for index, check in enumerate(feed.checks)]
    for index, rule in enumerate(feed.reconciliation):
        named += [
            (("reconciliation", index, "source"), rule.source),
            (("reconciliation", index, "target"), rule.target),
        ]
        if rule.target == UNNAMED_TARGET and rule.target not in known:
            raise FieldError("reconciliation", index, "target", problem="Name the stage that the rows must reach.")
        if rule.target == LANDING:
            raise FieldError("reconciliation", index, "target", problem="Rows start at landing. Make it the source.")
    for path, stage in named:
        if stage not in known:
            raise FieldError(*path, problem=f"The feed has no stage {stage!r}. {suggest(stage, known)}")


def _check_waits(feed: "Feed") -> None:
    for index, need in enumerate(feed.wait_for):
        if need.feed == feed.name and not need.days_before:
            raise FieldError(
                "wait_for", index, problem="A slot cannot wait for itself. Remove it, or give days_before."
            )


def places(feed: "Feed") -> Iterator[tuple[KeyPath, str | Table | Files]]:
    yield ("source",), feed.source
    for name, stage in feed.stages.items():
        yield ("stages", name), stage
    for index, rule in enumerate(feed.reconciliation):
        if rule.quarantine:
            yield ("reconciliation", index, "quarantine"), rule.quarantine
    for index, check in enumerate(feed.checks):
        if check.references:
            yield ("checks", index, "references"), check.references


def templates(feed: "Feed") -> Iterator[tuple[KeyPath, str]]:
    for path, place in places(feed):
        if isinstance(place, str):
            yield path, place
        elif isinstance(place, Files):
            yield (*path, "path"), place.path
            yield (*path, "structure", "manifest"), place.structure.manifest or ""
            if record := place.structure.header_record:
                yield (*path, "structure", "header_record", "date"), record.date
        else:
            yield (*path, "name"), place.name
            yield (*path, "where"), place.where or ""
    yield from ((("checks", index, "sql"), check.sql) for index, check in enumerate(feed.checks) if check.sql)
    yield ("arrival", "marker"), (feed.arrival and feed.arrival.marker) or ""
    if record := feed.structure.header_record:
        yield ("structure", "header_record", "date"), record.date
    yield ("structure", "manifest"), feed.structure.manifest or ""
    yield ("error_view", "path"), feed.error_view.path if feed.error_view else ""


def _check_filter_moves(feed: "Feed", path: KeyPath, where: str) -> None:
    slots = _sample_times(feed, _SAMPLE_SLOTS)
    if any(one == other for one, other in pairwise(feed.slot_at(at).render(where) for at in slots)):
        raise FieldError(*path, problem=FILTER_STANDS_STILL)


def _check_can_match(path: KeyPath, pattern: str) -> None:
    if pattern.endswith("/") or re.fullmatch(r"\w+://[^/]+", pattern):
        raise FieldError(*path, problem=_A_FOLDER)
    try:
        if "[" in pattern:  # Only a range can be wrong, and compiling every pattern would slow the parsing of DAGs.
            Pattern(pattern).matches("")
    except ValueError as error:
        raise FieldError(*path, problem=str(error)) from None


def _refuse_keys_for_files(feed: "Feed") -> None:
    structure = feed.structure.model_dump(exclude_defaults=True, exclude={"allow_empty"})
    arrival = (
        feed.arrival.model_dump(exclude_defaults=True, include={"marker", "pick", "watch_for", "on_resend"})
        if feed.arrival
        else {}
    )
    for section, keys in (("structure", structure), ("arrival", arrival)):
        if keys:
            raise FieldError(section, min(keys), problem="It is about files, and the source is a table. Remove it.")


def _check_opaque(feed: "Feed") -> None:
    opaque = {name for name, stage in feed.stages.items() if isinstance(stage, Files) and stage.structure.is_opaque}
    opaque |= {LANDING} if feed.structure.is_opaque else set()
    needs_rows = {
        "schema": feed.schema and LANDING in opaque,
        "error_view": feed.error_view and LANDING in opaque,
        "anomalies": isinstance(feed.anomalies, Anomalies) and LANDING in opaque,
        "completeness": any(rule.stage in opaque for rule in feed.completeness),
        "reconciliation": any({rule.source, rule.target} & opaque for rule in feed.reconciliation),
        "checks": any(check.stage in opaque for check in feed.checks),
    }
    for key in (key for key, is_needed in needs_rows.items() if is_needed):
        raise FieldError(key, problem="Opaque files have no rows or columns to check. Remove it, or change format.")


def _check_layout(feed: "Feed") -> None:
    columns, is_fixed = (feed.schema and feed.schema.columns) or {}, feed.structure.format == "fixed"
    if is_fixed and not columns:
        raise FieldError("structure", "format", problem="A fixed file needs schema.columns, each with its width.")
    for name, column in columns.items():
        path = ("schema", "columns", name)
        if is_fixed and not column.width:
            raise FieldError(*path, "width", problem="In a fixed file, every column needs one.")
        if column.width and not is_fixed:
            raise FieldError(*path, "width", problem="Only a fixed file has widths. Set structure.format to 'fixed'.")
        if column.scale and isinstance(feed.source, Table):
            raise FieldError(*path, "scale", problem="It is about files, and the source is a table. Remove it.")


def _check_window(feed: "Feed") -> None:
    if feed.arrival and isinstance(feed.arrival.not_before, time) and feed.calendar.several_a_day:
        raise FieldError(
            "arrival", "not_before", problem="There are several slots a day. Give a time before each, such as '10m'."
        )


def _check_error_view(feed: "Feed", slot: Slot) -> None:
    if feed.error_view is None:
        if feed.schema and feed.schema.on_drift == "rescue":
            raise FieldError("schema", "on_drift", problem="'rescue' writes clean output, so add an error_view.")
    elif isinstance(feed.source, Table):
        raise FieldError("error_view", problem="Only files can be split, and the source is a table. Remove it.")
    elif _reaches_into(Pattern(slot.render(feed.source)), slot.render(feed.error_view.path).rstrip("/") + "/"):
        raise FieldError(
            "error_view", "path", problem="The source pattern would match files written there. Choose another folder."
        )


def _reaches_into(pattern: Pattern, folder: str) -> bool:
    """Whether the pattern could match a file in the folder or below it."""
    if pattern.prefix.startswith(folder):
        return folder == folder_of(pattern.prefix) and not pattern.is_literal
    if not folder.startswith(pattern.prefix) or pattern.is_literal:
        return False
    if pattern.descends:
        return True
    rest = pattern.inside(folder[: folder.index("/", len(pattern.prefix)) + 1])
    return rest is not None and _reaches_into(rest, folder)
