"""From what a person wrote to a schedule. A sentence is read in full or not at all."""

from dataclasses import fields, replace
from functools import lru_cache

from airflow_provider_healthcheck.feeds.schedules.clauses import (
    DAY_KINDS,
    TIME_KINDS,
    Clause,
    ClauseKind,
    Clauses,
    alternatives,
    related,
)
from airflow_provider_healthcheck.feeds.schedules.cron import (
    EVERY_MONTH,
    EVERY_MONTH_DAY,
    EVERY_WEEKDAY,
    LAST,
    Timing,
    checked_cron,
    looks_like_cron,
    read_cron,
    write_cron,
)
from airflow_provider_healthcheck.feeds.schedules.listed import looks_listed, read_listed
from airflow_provider_healthcheck.feeds.schedules.phrases import scan
from airflow_provider_healthcheck.feeds.schedules.schedule import Schedule
from airflow_provider_healthcheck.feeds.schedules.times import require_even, times_of

_FIRST_MONTHS = {"quarter": frozenset({1, 4, 7, 10}), "year": frozenset({1})}
_LAST_MONTHS = {"quarter": frozenset({3, 6, 9, 12}), "year": frozenset({12})}
_EXAMPLES = {"week": "on Monday", "month": "on the 1st", "quarter": "on the 1st", "year": "on January 1st"}
_SMALL_HOURS = 6 * 60
# Later ones may fall in a quarter's second month.
_SURE_BUSINESS_DAYS = 15
MAX_LENGTH = 2000


def with_days(timing: Timing, clauses: Clauses) -> Timing:
    timing = _stated_days(timing, clauses)
    spans = clauses.every(ClauseKind.PERIOD) | clauses.every(ClauseKind.WITHIN)
    if timing.weeks > 1:
        if timing.by_date or spans - {"day"} or clauses.has({ClauseKind.MONTH_STEP, ClauseKind.COUNT}):
            raise ValueError("it counts weeks and names another period too; keep one of them")
        if not timing.weekdays and ("day" in spans or clauses.exclusions()):
            raise ValueError("it does not say which days of those weeks; add them, such as 'on Monday'")
    elif not timing.by_date:
        timing = _preset_day(timing, clauses)
    elif spans == {"week"} and (positions := timing.counted_business_days):
        if max(map(abs, positions)) > 5:
            raise ValueError("a week has only five business days")
        timing = replace(timing, business_day_nearest=None, business_days=positions, of_the_week=True)
    elif "week" in spans and not timing.weekdays:
        raise ValueError("a week may start on Sunday or Monday; name the day")
    timing = _in_months(timing, clauses, spans)
    for clause in clauses.exclusions():
        timing = timing if clause.kind in TIME_KINDS else _without(timing, clause)
    return _simplest(timing)


def _stated_days(timing: Timing, clauses: Clauses) -> Timing:
    return replace(
        timing,
        month_days=clauses.get(ClauseKind.MONTH_DAYS) or frozenset(),
        business_day_nearest=clauses.get(ClauseKind.NEAREST),
        weekdays=clauses.get(ClauseKind.WEEKDAYS) or frozenset(),
        nth_weekdays=clauses.get(ClauseKind.NTH_WEEKDAYS) or frozenset(),
        business_days=clauses.get(ClauseKind.BUSINESS_DAYS) or frozenset(),
        weeks=clauses.get(ClauseKind.WEEK_STEP) or 1,
    )


def _preset_day(timing: Timing, clauses: Clauses) -> Timing:
    """With no day of the month named: "monthly" alone is cron's preset, "monthly at 6am" lacks its day."""
    periods = clauses.every(ClauseKind.PERIOD) | ({"month"} if clauses.get(ClauseKind.MONTH_STEP) else set())
    open_periods = periods - {"day"} - ({"week"} if timing.weekdays else set())
    repeats_daily = "day" in periods or clauses.has({ClauseKind.STEP, ClauseKind.MINUTES})
    if not open_periods:
        if timing.weekdays or repeats_daily or not clauses.has({ClauseKind.MONTHS, ClauseKind.WITHIN}):
            return timing
        raise ValueError("it does not say which days; add 'every day' or 'on the 1st'")
    period = min(open_periods)
    if len(periods) > 1 or clauses.has(TIME_KINDS | DAY_KINDS | {ClauseKind.MONTHS, ClauseKind.WITHIN}):
        raise ValueError(f"it does not say which day of the {period}; add one, such as '{_EXAMPLES[period]}'")
    return replace(timing, weekdays=frozenset({0})) if period == "week" else replace(timing, month_days=frozenset({1}))


def _in_months(timing: Timing, clauses: Clauses, spans: set[str]) -> Timing:
    named, stepped = clauses.get(ClauseKind.MONTHS), clauses.get(ClauseKind.MONTH_STEP)
    per_year = len(stepped) if stepped else 4 if "quarter" in spans else None
    if named:
        if per_year and sorted(named) != list(range(min(named), min(named) + 12, 12 // per_year)):
            raise ValueError("the months named do not fit the interval; keep one of them")
        return replace(timing, months=named)
    if stepped and (min(timing.month_days | timing.business_days, default=0) < 0 or timing.business_day_nearest == 31):
        raise ValueError("the interval could end in different months; name them, or say 'of the quarter'")
    long_spans = spans & _FIRST_MONTHS.keys()
    if stepped or not long_spans or not timing.by_date:
        return replace(timing, months=stepped or EVERY_MONTH)
    return _counted_from_an_end(timing, min(long_spans), "month" in spans)


def _counted_from_an_end(timing: Timing, span: str, monthly: bool) -> Timing:
    """The 5th day of a quarter is in its first month, and the last Friday in its last."""
    if monthly and span == "year":
        return timing
    nearest = {LAST if timing.business_day_nearest == 31 else timing.business_day_nearest or 0} - {0}
    days = timing.month_days | nearest
    positions = {nth.position for nth in timing.nth_weekdays}
    if timing.business_days:
        from_the_end = {position < 0 for position in timing.business_days}
        if not monthly and len(from_the_end) == 1 and max(map(abs, timing.business_days)) <= _SURE_BUSINESS_DAYS:
            return replace(timing, months=(_LAST_MONTHS if True in from_the_end else _FIRST_MONTHS)[span])
    elif not monthly and not timing.weekdays:
        if days | positions == {LAST}:
            days = frozenset({31}) if span == "year" and timing.month_days else timing.month_days
            return replace(timing, months=_LAST_MONTHS[span], month_days=days)
        if all(1 <= day <= (30 if span == "quarter" else 1) for day in days) and positions <= {1, 2, 3, 4}:
            return replace(timing, months=_FIRST_MONTHS[span])
    raise ValueError(f"it does not say in which months of the {span} those days are; name the months")


def _without(timing: Timing, clause: Clause) -> Timing:
    by_position = timing.nth_weekdays or timing.business_day_nearest or timing.business_days
    if clause.kind is ClauseKind.MONTHS:
        return replace(timing, months=_remainder(timing.months, clause))
    if clause.kind is ClauseKind.WEEKDAYS and not (timing.month_days or by_position):
        return replace(timing, weekdays=_remainder(timing.weekdays or EVERY_WEEKDAY, clause))
    if clause.kind is ClauseKind.MONTH_DAYS and not (
        timing.weekdays or by_position or LAST in clause.value | timing.month_days
    ):
        return replace(timing, month_days=_remainder(timing.month_days or EVERY_MONTH_DAY, clause))
    raise ValueError(f"it cannot leave out {clause.kind.value} there; the feed's holidays can list dates to skip")


def _remainder(values: frozenset[int], clause: Clause) -> frozenset[int]:
    if values <= clause.value:
        raise ValueError(f"the exception leaves no {clause.kind.value}")
    return frozenset(values - clause.value)


def _simplest(timing: Timing) -> Timing:
    if timing.weeks == 1 and (timing.weekdays == EVERY_WEEKDAY or timing.month_days >= EVERY_MONTH_DAY):
        return replace(timing, weekdays=frozenset(), month_days=frozenset())
    return timing


def read_sentence(sentence: str) -> tuple[Timing, ...]:
    clauses = scan(sentence)
    timings: list[Timing] = []
    parts = alternatives(clauses)
    for timing in map(_read_one, parts):
        merged = _merge(timings[-1], timing) if timings else None
        timings = [*timings[:-1], merged] if merged else [*timings, timing]
    if len(timings) > 1:
        _refuse_loose_ends(timings, clauses)
    _check_counts(timings, Clauses(clauses))
    return tuple(timings)


def _refuse_loose_ends(timings: list[Timing], clauses: list[Clause]) -> None:
    """In "Mondays at 9 and Fridays at 5pm in March", March may be meant for both."""
    if any(clause.kind is ClauseKind.EXCEPT for clause in clauses):
        raise ValueError("it is unclear which of its parts 'except' covers; name the days and times that are left")
    if len({(timing.weeks, timing.months == EVERY_MONTH) for timing in timings}) > 1:
        raise ValueError("it is unclear which of its parts the months or weeks apply to; give each part the same")


def _read_one(listed: list[Clause]) -> Timing:
    clauses = Clauses(related(listed))
    if not clauses.has(TIME_KINDS | DAY_KINDS | {ClauseKind.PERIOD, ClauseKind.MONTH_STEP, ClauseKind.WEEK_STEP}):
        raise ValueError("it names no time or day; try 'every weekday at 6:30 AM'")
    timing = with_days(Timing(times_of(clauses)), clauses)
    if not Timing(timing.times).fits_cron:
        for step in clauses.every(ClauseKind.STEP):
            require_even(step)
    if not timing.every_day:
        _refuse_the_next_day(timing, clauses)
    return timing


def _refuse_the_next_day(timing: Timing, clauses: Clauses) -> None:
    clocks = [*(clauses.get(ClauseKind.TIMES) or ()), *(clauses.get(ClauseKind.WINDOW) or ())]
    at_night = clauses.get(ClauseKind.DAY_PART) == "night" or any("night" in clock.parts for clock in clocks)
    if any(clock.hour == 24 for clock in clocks) or (at_night and min(timing.times) < _SMALL_HOURS):
        raise ValueError("that time falls on the next calendar day; name that day, with a time such as '1 AM'")


def _merge(one: Timing, other: Timing) -> Timing | None:
    """Two parts are one timing when they differ in a single set."""
    differences = [field.name for field in fields(Timing) if getattr(one, field.name) != getattr(other, field.name)]
    if not differences:
        return one
    ours, theirs = getattr(one, differences[0]), getattr(other, differences[0])
    if len(differences) > 1 or not (ours and theirs and isinstance(ours, frozenset)):
        return None
    return _simplest(replace(one, **{differences[0]: ours | theirs}))


def _check_counts(timings: list[Timing], clauses: Clauses) -> None:
    for count, unit in clauses.every(ClauseKind.COUNT):
        found = [_how_often(timing)[unit] for timing in timings]
        if {count} != (set(found) if unit in ("hour", "day") else {sum(found)}):
            wanted = f"{count} days a week" if unit == "days" else f"{count} times per {unit}"
            raise ValueError(f"it says {wanted} but does not name that many; list them")


def _how_often(timing: Timing) -> dict[str, float]:
    days_a_week = len(timing.business_days if timing.of_the_week else timing.weekdays or EVERY_WEEKDAY)
    dated = timing.nth_weekdays or timing.month_days or timing.business_days
    days_a_month = len(dated) or (1 if timing.business_day_nearest else 0)
    a_year = len(timing.times) * days_a_month * len(timing.months)
    return {
        "hour": len(timing.minutes),
        "day": len(timing.times),
        "days": days_a_week,
        "week": days_a_week * len(timing.times),
        "month": days_a_month * len(timing.times),
        "quarter": a_year / 4,
        "year": a_year,
    }


@lru_cache(maxsize=2048)
def read_schedule(text: str) -> Schedule:
    """A cron, a preset, a sentence or a list of dates; ValueError gives the reason for a refusal."""
    is_listed = looks_listed(text)
    if len(text) > MAX_LENGTH and not is_listed:
        raise ValueError(f"A schedule has at most {MAX_LENGTH} characters, and this one has {len(text)}.")
    spaced = " ".join(text.split())
    try:
        if is_listed:
            return Schedule(listed=read_listed(spaced))
        if not looks_like_cron(spaced):
            timings = read_sentence(spaced)
            if len(timings) > 1 or not timings[0].fits_cron:
                for timing in timings:
                    checked_cron(write_cron(timing))  # It refuses 30 February.
                return Schedule(timings)
            spaced = write_cron(timings[0])
        return cron_schedule(checked_cron(spaced))
    except ValueError as error:
        raise ValueError(
            f"Cannot use the schedule {text[: MAX_LENGTH // 10 if is_listed else None]!r}: {error}"
        ) from None


def cron_schedule(cron: str) -> Schedule:
    return Schedule((read_cron(cron),), cron=cron)
