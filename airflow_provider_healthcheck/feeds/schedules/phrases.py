"""Cutting a sentence into clauses about days and times, with no word unaccounted for."""

import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from functools import cache

from airflow_provider_healthcheck.feeds.schedules.clauses import (
    Clause,
    ClauseKind,
    Phrase,
    Reader,
    list_of,
    meaning,
    numbers_in,
    refusal,
    span,
)
from airflow_provider_healthcheck.feeds.schedules.cron import BUSINESS_DAYS, LAST, NthWeekday
from airflow_provider_healthcheck.feeds.schedules.times import CLOCK, DAY_PART, read_clocks
from airflow_provider_healthcheck.feeds.schedules.words import (
    AND,
    CANONICAL,
    MONTH,
    MONTHS,
    NUMBER,
    ORDINAL,
    WEEKDAY,
    WEEKDAYS,
    any_of,
    respell,
)

_DAYS_OF_A_MONTH = range(1, 32)
_SPAN = r"(?:day|week|month|quarter|year)"
_OF_A_MONTH = rf"(?:of|in) (?:the |every |a )?(?:month|quarter|year|{MONTH})"
_POSITION = rf"(?:{ORDINAL}|last)"
_POSITIONS = list_of(_POSITION, rf"{AND} (?:the )?")
_NTH = rf"{_POSITIONS} {WEEKDAY}(?: {AND} {any_of(WEEKDAYS)}(?= |$))*"
_DAY_NUMBER = r"\d\d?(?![\d:]| (?:[ap]m|oclock|minute|hour|times|past|in the|at night|to \S+ [ap]m|to \d+:)\b)"
_DAY = rf"(?:{_POSITION}(?: day)?(?! (?:{WEEKDAY}|weekday|weekend|minute|week|month|quarter)\b)|{_DAY_NUMBER})"
_DAYS = list_of(
    rf"(?:from (?=(?:\S+ ){{1,3}}to )(?:the |day )*)?{_DAY}(?: to (?:the |day )*{_DAY})?",
    rf"{AND} (?:on |at (?=last))?(?:the |day )*",
)
_WEEKDAY_ITEM = rf"(?:from )?{WEEKDAY} to {WEEKDAY}|{WEEKDAY}|weekday|weekend"
_MONTH_ITEM = rf"(?:from )?{MONTH} to {MONTH}|{MONTH}"
_MONTHS = list_of(_MONTH_ITEM, rf"(?:{AND} (?:in )?)?")
# In "January 15 and July 15" each month has its own day.
_MONTHS_THEN_DAYS = rf"(?P<months>{_MONTHS}) (?:the )?(?P<days>{_DAYS})"
# A number followed by one of these counts something else.
_NOT_A_COUNT = rf"(?!:|\d| (?:minute|hour|day|times|past|{MONTH}|of (?:the |every )?(?:month|{MONTH}))\b)"
_TIME = rf"(?:noon|midnight|\d\d?:\d\d|\d\d?(?= [ap]m| oclock)|\d\d?{_NOT_A_COUNT})(?: oclock)?(?: [ap]m)?"
_FILLER = (
    "the|on|in|of|at|during|every|all|only|just|but|please|it|this|i want|i need|to run|should|must|will|is|be|"
    "run|runs|running|execute|executes|trigger|triggers|fire|fires|repeat|repeats|repeating|schedule|scheduled|"
    "kick off|check|job|feed|dag|file|files|arrive|arrives|land|lands|delivered|expected|"
    "sharp|exactly|precisely|promptly|the dot|inclusive|local time|local|both"
)
_NO_YEAR = "a sentence names no year; set the feed's start, or list dates alone, as in '2027-01-15, 2027-02-12 at 6am'"
_OTHER_PHRASES: list[Phrase] = [
    (r"(?:, )?and", meaning(ClauseKind.AND)),
    (r",", meaning(ClauseKind.COMMA)),
    (r"except", meaning(ClauseKind.EXCEPT)),
    (r"(?:only )?(?:if|when) (?:it|that) (?:is|falls on)(?: a)?", meaning(ClauseKind.ONLY_IF)),
    (
        r"utc|gmt|z|zulu|[ecmp][sd]?t|ces?t|[bij]st|ae[sd]t|eastern|central|mountain|pacific|america|europe|asia",
        refusal("a schedule holds no time zone; leave out '{}' and set the feed's timezone"),
    ),
    (
        r"(?:\w+ )?holidays?",
        refusal("a schedule holds no holidays; leave them out and set the feed's holidays and on_holiday"),
    ),
    (r"(?:business|working|office|work) hour", refusal("business hours differ; say 'from 9am to 5pm'")),
    (r"today|tonight|tomorrow|next", refusal("a schedule repeats, so it cannot name '{}'")),
    (r"(?:start |from )*\d{4}", refusal(_NO_YEAR)),
    (r"by|before|around|about|approximately|roughly", refusal("'{}' names no exact time; say 'at 6:30 AM'")),
    (r"bimonthly|biannually", refusal("'{}' has two meanings; name the days and months")),
    (r"or", refusal("'or' leaves the choice open; say 'and' to fire on both")),
    (_FILLER, lambda _: []),
]


def _weekdays(match: re.Match[str]) -> list[Clause]:
    items = {_weekday_item(item) for item in re.findall(_WEEKDAY_ITEM, match[0])}
    days = frozenset[int]().union(*items)
    if sum(map(len, items)) > len(days):
        raise ValueError(f"'{match[0]}' names some days twice, so it could mean all of them or only those")
    return [Clause(ClauseKind.WEEKDAYS, days)]


def _weekday_item(text: str) -> frozenset[int]:
    if text in ("weekday", "weekend"):
        return BUSINESS_DAYS if text == "weekday" else frozenset({0, 6})
    ends = [WEEKDAYS[name] for name in re.findall(any_of(WEEKDAYS), text)]
    return frozenset(span(ends[0], ends[-1], range(7)))


def _nth_weekdays(match: re.Match[str]) -> list[Clause]:
    found = {
        NthWeekday(_position(position), WEEKDAYS[name])
        for group in re.findall(_NTH, match[0])
        for position in re.findall(_POSITION, group)
        for name in re.findall(any_of(WEEKDAYS), group)
    }
    return [Clause(ClauseKind.NTH_WEEKDAYS, frozenset(found))]


def _position(text: str) -> int:
    if text != "last" and not 1 <= int(text[:-2]) <= 5:
        raise ValueError(f"a month has no {text} of any weekday")
    return LAST if text == "last" else int(text[:-2])


def _month_days(text: str) -> Clause:
    text = re.sub(r"(?: day)? to (?:the )?last", " to 31", text).replace(" day to", " to")
    if re.search(r"last to", text):
        raise ValueError("cron cannot start a range on the last day of the month")
    last = {LAST} if "last" in text else set()
    return Clause(ClauseKind.MONTH_DAYS, numbers_in(text, _DAYS_OF_A_MONTH, "days of the month") | last)


def _months(text: str) -> Clause:
    ends = [[MONTHS[name] for name in re.findall(MONTH, item)] for item in re.findall(_MONTH_ITEM, text)]
    return Clause(
        ClauseKind.MONTHS, frozenset(month for pair in ends for month in span(pair[0], pair[-1], range(1, 13)))
    )


def _nearest(match: re.Match[str]) -> list[Clause]:
    (day,) = numbers_in(match["day"], _DAYS_OF_A_MONTH, "days of the month")
    return [Clause(ClauseKind.NEAREST, day)]


def _month_step(match: re.Match[str]) -> list[Clause]:
    step = 2 if match["count"] == "other" else int(re.sub(r"\D", "", match["count"]))
    if step == 0 or 12 % step:
        raise ValueError(f"cron starts again each January, so it cannot fire every {step} months; list the months")
    first = MONTHS[match["first"] or "january"]
    return [Clause(ClauseKind.MONTH_STEP, frozenset(span(first, first - 1, range(1, 13))[::step]))]


def _count(match: re.Match[str]) -> list[Clause]:
    count, unit = int(match[1]), match[2]
    period = Clause(ClauseKind.STEP, 60) if unit == "hour" else Clause(ClauseKind.PERIOD, unit)
    return [Clause(ClauseKind.COUNT, (count, unit)), period]


def _business_days(text: str) -> list[Clause]:
    """From such as "1st , 3rd to 5th and 2nd last"."""
    for group in text.split("weekday"):
        sides = {"last" in item for item in re.findall(rf"(?:{ORDINAL} )?last|{ORDINAL}", group)}
        if len(sides) > 1 and re.findall(r"\d+", group) != ["1"]:
            raise ValueError("it is unclear how each of those days is counted; say 'business day' after each")
    from_the_end = {-int(number or 1) for number in re.findall(r"(?:(\d+)[a-z]{2} )?last", text)}
    counted = re.sub(rf"(?:{ORDINAL} )?last", "", text)
    if any(int(first) > int(last) for first, last in re.findall(r"(\d+)[a-z]* to (?:the )?(\d+)", counted)):
        raise ValueError("a range of business days must run from the earlier to the later")
    numbers_in(" ".join(str(-number) for number in from_the_end), _BUSINESS_DAYS, "business days of a month")
    positions = numbers_in(counted, _BUSINESS_DAYS, "business days of a month") | from_the_end
    if positions in ({1}, {LAST}):
        # Cron has these two. croniter moves a day that the month lacks to the month's last.
        return [Clause(ClauseKind.NEAREST, 1 if positions == {1} else 31)]
    return [Clause(ClauseKind.BUSINESS_DAYS, positions)]


def _first_or_last_few(match: re.Match[str]) -> list[Clause]:
    counts = numbers_in(f"1 to {match[2]}", _BUSINESS_DAYS, "business days of a month")
    return _business_days(" , ".join(f"{count}th{' last' * (match[1] == 'last')}" for count in counts))


def _week_step(match: re.Match[str]) -> list[Clause]:
    step = 2 if match["count"] == "other" else int(re.sub(r"\D", "", match["count"]))
    if not 1 <= step <= _MOST_WEEKS:
        raise ValueError(f"an interval of weeks runs from 1 to {_MOST_WEEKS}")
    return [Clause(ClauseKind.PERIOD, "week") if step == 1 else Clause(ClauseKind.WEEK_STEP, step)]


_BUSINESS_DAYS = range(1, 24)
_MOST_WEEKS = 52
_COUNTED = list_of(rf"{ORDINAL} last|{ORDINAL} to (?:the )?{ORDINAL}|{_POSITION}", rf"{AND} (?:the )?")
_NUMBERED = list_of(rf"{_DAY_NUMBER}(?: to {_DAY_NUMBER})?", rf"{AND} (?:weekday )?")
_UNEVEN = "only weeks can be counted from the feed's start; name the days, such as "
DAY_PHRASES: list[Phrase] = [
    (r"(?:every )?(?:7 day a week|365 day a year|all week(?: long)?|all day)", meaning(ClauseKind.PERIOD, "day")),
    (r"(?:all year(?: round| long)?|year round)", lambda _: []),
    (rf"({NUMBER}) (?:times|x) (?:a|every) (hour|{_SPAN})", _count),
    (rf"({NUMBER}) day a (week)", lambda match: [Clause(ClauseKind.COUNT, (int(match[1]), "days"))]),
    (r"1 times(?= every)", lambda _: []),
    (
        rf"every (?P<count>other|{NUMBER}|{ORDINAL}) month"
        rf"(?: (?:, )?(?:start |from )(?:in |from )?(?P<first>{MONTH}))?",
        _month_step,
    ),
    (
        rf"every (?!1st)(?:{ORDINAL}) {WEEKDAY}(?!.*\b(?:month|quarter|year|{MONTH})\b)",
        refusal("'{}' could count weeks or mean that day of each month; say 'every 2 weeks on', or add 'of the month'"),
    ),
    (r"every (?:[2-9]|1[0-4])(?:nd|rd|th) day", refusal(_UNEVEN + "'the 1st and 15th'")),
    (
        rf"every (?!1st){ORDINAL} weekday(?! {_OF_A_MONTH})",
        refusal("it could count on through the months or start again in each; for the latter add 'of the month'"),
    ),
    (
        rf"every (?:other|(?!1 )\w+ week)(?: on)? {WEEKDAY} {AND} (?:on )?every {WEEKDAY}",
        refusal("it is unclear whether the weeks are counted for both days; say 'every 2 weeks on Monday and Friday'"),
    ),
    (rf"every (?P<count>other|{NUMBER}|{ORDINAL}) week(?! {_OF_A_MONTH})", _week_step),
    (rf"every (?P<count>other)(?= {WEEKDAY}(?! {_OF_A_MONTH}))", _week_step),
    (r"biweekly", refusal("'biweekly' could mean twice a week or every other week; say which")),
    (rf"every (?!1st){ORDINAL} day(?! {_OF_A_MONTH})", refusal(_UNEVEN + "'the 1st and 15th'")),
    (
        rf"(?:every (?:other|(?!1 ){NUMBER})|other) (?:{_SPAN}|weekday|weekend|{WEEKDAY})"
        rf"|every {ORDINAL} (?:week|year)",
        refusal(_UNEVEN + "'every other Tuesday' or 'the 1st and 3rd Tuesday of the month'"),
    ),
    (
        rf"{ORDINAL} (?:to )?last (?:day|{WEEKDAY})|last {NUMBER} day|{NUMBER} day before",
        refusal("only business days can be counted back from the end of a month"),
    ),
    (rf"(?:weekday nearest|nearest weekday)(?: to)? (?:the |day )*(?P<day>{ORDINAL}|{NUMBER})", _nearest),
    (
        rf"(?:{NUMBER}|{ORDINAL}) weekday (?:before|prior to|from)",
        refusal("it depends on whether the last day itself counts; say 'the 2nd to last business day'"),
    ),
    (
        rf"({NUMBER}|{ORDINAL}) weekday (?:past|following) (?:the |every )?last day "
        r"of (?:the |every )?(month|quarter|year)",
        lambda match: [*_business_days(match[1]), Clause(ClauseKind.WITHIN, match[2])],
    ),
    (rf"(1st|last) ({NUMBER}) weekday", _first_or_last_few),
    (list_of(rf"{_COUNTED} weekday", rf"{AND} (?:on )?(?:the )?"), lambda match: _business_days(match[0])),
    (rf"weekday {_NUMBERED}(?= {_OF_A_MONTH}| every (?:month|quarter)| at )", lambda match: _business_days(match[0])),
    (rf"weekday {_DAY_NUMBER}", refusal("'{}' could be a time or a day; say 'at', or add 'of the month'")),
    (list_of(_NTH, rf"{AND} (?:on )?(?:the )?"), _nth_weekdays),
    (rf"1st ({NUMBER}) day", lambda match: [_month_days(f"1 to {match[1]}")]),
    (r"odd day", meaning(ClauseKind.MONTH_DAYS, frozenset(range(1, 32, 2)))),
    (r"even day", meaning(ClauseKind.MONTH_DAYS, frozenset(range(2, 32, 2)))),
    (r"odd month", meaning(ClauseKind.MONTHS, frozenset(range(1, 13, 2)))),
    (r"even month", meaning(ClauseKind.MONTHS, frozenset(range(2, 13, 2)))),
    (rf"every (?:1 )?({_SPAN})", lambda match: [Clause(ClauseKind.PERIOD, match[1])]),
    (r"(?:of|in) (?:the |every |a )?(week|month|quarter|year)", lambda match: [Clause(ClauseKind.WITHIN, match[1])]),
    (_MONTHS_THEN_DAYS, lambda match: [_months(match["months"]), _month_days(match["days"])]),
    (_MONTHS, lambda match: [_months(match[0])]),
    (list_of(_WEEKDAY_ITEM, rf"(?:{AND} (?:on |at )?(?:every |the )?)?"), _weekdays),
    (
        rf"(?:(?:on |the |day )+(?={_DAY_NUMBER}(?: |$))|(?=(?:from (?:the )?)?(?:{_POSITION}|day \d))){_DAYS}"
        rf"|{_DAYS}(?= (?:{MONTH}|{_OF_A_MONTH}))",
        lambda match: [_month_days(match[0])],
    ),
]


_TIME += rf"(?: (?:in the|at) {DAY_PART})?"
_TIMES = list_of(_TIME, rf"(?:{AND} (?:at )?|(?<=[ap]m )|(?<=:\d\d ))")
_PLAINLY_A_TIME = rf"(?=(?:\d\d? {AND} )*(?:noon|midnight|\d\d?(?::| [ap]m| oclock| in the {DAY_PART}| at night)))"
_NUMBERS = list_of(rf"{NUMBER}(?: to {NUMBER})?(?!:| [ap]m)", rf"{AND} ")
_THE_HOUR = r"(?:the|every) hour"
_MARK = r"(?:(?:the )?(?:top|start|bottom) of (?:the|every) hour|(?<=on )the (?:half )?hour|(?:the )?half hour)"


def _step(match: re.Match[str]) -> list[Clause]:
    count = 2 if match["count"] == "other" else int(re.sub(r"\D", "", match["count"] or "1"))
    if count == 0:
        raise ValueError("an interval cannot be 0")
    return [Clause(ClauseKind.STEP, count * (60 if match["unit"] == "hour" else 1))]


def _minutes(match: re.Match[str]) -> list[Clause]:
    return [Clause(ClauseKind.MINUTES, numbers_in(match["minutes"], range(60), "minutes"))]


def _minutes_either_side(match: re.Match[str]) -> list[Clause]:
    sides = re.findall(r"(.+?) (past|to)\b", match["minutes"])
    minutes = {m if side == "past" else -m % 60 for text, side in sides for m in numbers_in(text, range(60), "minutes")}
    return [Clause(ClauseKind.MINUTES, frozenset(minutes))]


def _marks(match: re.Match[str]) -> list[Clause]:
    marks = match[0].split(" and ")
    return [Clause(ClauseKind.MINUTES, frozenset(30 if "half" in mark or "bottom" in mark else 0 for mark in marks))]


def _hours(match: re.Match[str]) -> list[Clause]:
    return [Clause(ClauseKind.HOURS, numbers_in(match["hours"], range(24), "hours"))]


def _hours_by_clock(match: re.Match[str]) -> list[Clause]:
    return [Clause(ClauseKind.HOURS, frozenset(clock.settled() // 60 for clock in read_clocks(match[0])))]


def _clocks(kind: ClauseKind, match: re.Match[str]) -> list[Clause]:
    return [Clause(kind, read_clocks(match[0]))]


_STARTING = r"(?:start (?:at |from )?|offset by |at )?"
_PAST_OR_TO = rf"(?:{list_of(rf'{NUMBER}(?: minute)?', f'{AND} ')} (?:past|(?<=minute )to|to(?= {_THE_HOUR}))(?! \d))"
TIME_PHRASES: list[Phrase] = [
    (r"every \d+ seconds", refusal("cron counts whole minutes, not seconds")),
    (r"every \d+:\d\d(?! [ap]m)", refusal("'{}' could be a time or an interval; say 'at 1:30' or 'every 30 minutes'")),
    (rf"every (?:(?P<count>other|{ORDINAL}|{NUMBER}) )?(?P<unit>minute|hour)", _step),
    (rf"{_STARTING}(?P<minutes>{list_of(_PAST_OR_TO, rf'{AND} (?:at )?')})(?: the hour)?", _minutes_either_side),
    (rf"{_STARTING}minute (?P<minutes>{_NUMBERS})(?: past)?(?: (?:of )?the hour)?", _minutes),
    (rf"(?:at|on) (?:the )?(?P<minutes>{list_of(ORDINAL, f'{AND} ')}) minute(?: of the hour)?", _minutes),
    (rf"at (?:the )?(?P<minutes>{_NUMBERS}) minute(?: mark)?", _minutes),
    (
        rf"{_STARTING}(?P<minutes>" + list_of(r"(?:x+ )?:\d\d", f"{AND} ") + r")(?: past)?(?: the hour)?",
        _minutes,
    ),
    (r"(?<=hour )at (?P<minutes>2[5-9]|[3-5]\d)", _minutes),
    (rf"(?<=every hour )at (?P<minutes>{_NUMBERS})(?= on |$)", _minutes),
    (rf"(?:on )?{_MARK}(?: and (?:on |at )?{_MARK})?", _marks),
    (rf"(?:during|in|of|past) the {list_of(CLOCK, f'{AND} ')} hour", _hours_by_clock),
    (rf"(?:during|in|of|at) (?:the )?hour (?P<hours>{_NUMBERS})", _hours),
    (r"(?:every )?even hour", meaning(ClauseKind.HOURS, frozenset(range(0, 24, 2)))),
    (r"(?:every )?odd hour", meaning(ClauseKind.HOURS, frozenset(range(1, 24, 2)))),
    (rf"(?:from )?{_TIME} to {_TIME}", lambda match: _clocks(ClauseKind.WINDOW, match)),
    (rf"(?:start (?:at |from )?|from ){_TIME}", lambda match: _clocks(ClauseKind.START, match)),
    (rf"(?:at (?:exactly )?|{_PLAINLY_A_TIME}){_TIMES}(?! to\b)", lambda match: _clocks(ClauseKind.TIMES, match)),
    (
        rf"(?:every )?({DAY_PART})",
        lambda match: [Clause(ClauseKind.DAY_PART, match[1]), Clause(ClauseKind.PERIOD, "day")],
    ),
]


@cache
def _phrases() -> list[tuple[re.Pattern[str], Reader]]:
    phrases = (*DAY_PHRASES, *TIME_PHRASES, *_OTHER_PHRASES)
    return [(re.compile(f"(?:{pattern})(?= |$)", re.ASCII), read) for pattern, read in phrases]


def scan(sentence: str) -> list[Clause]:
    """The clauses in order, each knowing the comma or "and" before it."""
    clauses: list[Clause] = []
    joiner = None
    text = respell(sentence)
    if cut_short := re.search(r"\b(?:at|on|in|of|the|every|during|but|only if it is)$", text):
        raise ValueError(f"something is missing after {cut_short[0]!r}")
    for clause in _read(text):
        if clause.kind in (ClauseKind.AND, ClauseKind.COMMA):
            joiner = ClauseKind.AND if joiner is ClauseKind.AND else clause.kind
        else:
            clauses.append(replace(clause, joined_by=joiner))
            joiner = None
    if joiner is ClauseKind.AND or (clauses and clauses[0].joined_by is ClauseKind.AND):
        raise ValueError("something is missing next to 'and'")
    kinds = {clause.kind for clause in clauses}
    if ClauseKind.MINUTES in kinds and ClauseKind.STEP not in kinds and "hour" not in text:
        raise ValueError("it gives minutes but no hour; add the hour, or 'every hour'")
    return clauses


def _read(text: str) -> Iterator[Clause]:
    position = 0
    while position < len(text):
        for pattern, read in _phrases():
            if match := pattern.match(text, position):
                yield from read(match)
                position = match.end() + 1
                break
        else:
            raise _not_understood(text[position:])


def _not_understood(rest: str) -> ValueError:
    word, *following = rest.split()
    known = [*WEEKDAYS, *MONTHS, *CANONICAL, "midnight", *CANONICAL.values()]
    if word not in known and len(word) > 3 and (close := get_close_matches(word, known, 1, 0.8)):
        return ValueError(f"{word!r} is not understood; did you mean {close[0]!r}?")
    return ValueError(f"{' '.join([word, *following[:2]])!r} is not understood; try 'every weekday at 6:30 AM'")
