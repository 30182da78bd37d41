"""The words of a schedule, and the one spelling each is reduced to."""

# Not from `calendar`, whose names follow the process's locale.
WEEKDAY_NAMES = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAYS = {name.lower(): number for number, name in enumerate(WEEKDAY_NAMES)}
MONTHS = {name.lower(): number for number, name in enumerate(MONTH_NAMES, 1)}


def ordinal(number: int) -> str:
    return f"{number}{'th' if 11 <= number % 100 <= 13 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def _counting(words: str, first: int = 1, step: int = 1) -> dict[str, int]:
    return {word: first + index * step for index, word in enumerate(words.split())}


UNITS = _counting("one two three four five six seven eight nine")
TEENS = _counting("ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen", 10)
TENS = _counting("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
CARDINALS = UNITS | TEENS | TENS
ORDINALS = _counting(
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth "
    "fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
) | {"thirtieth": 30}

_SPELLINGS = {
    "monday": "mo",
    "tuesday": "tu tues",
    "wednesday": "weds",
    "thursday": "thur thurs",
    "friday": "fr",
    "saturday": "sa",
    "sunday": "su",
    "september": "sept",
    "minute": "minutes min mins",
    "hour": "hours hr hrs",
    "day": "days",
    "week": "weeks wk wks",
    "month": "months",
    "quarter": "quarters qtr",
    "year": "years yr",
    "weekday": "weekdays workday workdays workweek wkday wkdays",
    "weekend": "weekends wknd",
    "morning": "mornings",
    "afternoon": "afternoons",
    "evening": "evenings",
    "night": "nights",
    "weekday night": "weeknight weeknights",
    "every": "each",
    "every minute": "minutely",
    "every hour": "hourly",
    "every day": "daily everyday",
    "every night": "nightly",
    "every week": "weekly",
    "every month": "monthly",
    "every quarter": "quarterly",
    "every year": "yearly annually annual",
    "1 times": "once",
    "2 times": "twice",
    "3 times": "thrice",
    "2 times a month": "semimonthly",
    "2 times a year": "semiannually semiannual",
    "a": "an per",
    "and": "& + plus",
    ",": "; : ( ) . /",
    "at": "@",
    "to": "through thru till til until -",
    "past": "after",
    "last": "final",
    "other": "alternate alternating",
    "noon": "midday noontime",
    "start": "beginning starting starts",
    "nearest": "closest",
    "except": "excluding excl skipping skip without",
    "tuesday and thursday": "tth",
    "monday and wednesday and friday": "mwf",
}
CANONICAL = (
    {name[:3]: name for name in (*WEEKDAYS, *MONTHS)}
    | {spelling: word for word, spellings in _SPELLINGS.items() for spelling in spellings.split()}
    | {word: str(number) for word, number in CARDINALS.items()}
    | {word: ordinal(number) for word, number in ORDINALS.items()}
)


def any_of(words: dict[str, int]) -> str:
    return f"(?:{'|'.join(sorted(words, key=len, reverse=True))})"


WEEKDAY = rf"{any_of(WEEKDAYS)}s?"
MONTH = any_of(MONTHS)
NUMBER = r"\d+"
ORDINAL = r"\d+(?:st|nd|rd|th)"
AND = r"(?:, and|and|,)"
