"""The words of a schedule sentence, each reduced to one spelling."""

import re
import unicodedata
from collections.abc import Callable

# Not from `calendar`, whose names follow the process's locale.
WEEKDAY_NAMES = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAYS = {name.lower(): number for number, name in enumerate(WEEKDAY_NAMES)}
MONTHS = {name.lower(): number for number, name in enumerate(MONTH_NAMES, 1)}
Rewrite = tuple[str, str | Callable[[re.Match[str]], str]]
_TOKEN = re.compile(r"\d*(?::\d\d)+(?!\d)|\d+(?:st|nd|rd|th)\b|\d+|[^\W\d]+|\S")
_DAY_LETTERS = {"m": "mon", "t": "tue", "tu": "tue", "w": "wed", "th": "thu", "f": "fri"}
_DAY_LETTER = r"(?:tu|th|[mtwf])"
_DAY_NAME = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"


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


_SPOKEN_MINUTES = rf"oh?[ -]{any_of(UNITS)}|{any_of(TEENS)}|{any_of(TENS)}(?:[ -]{any_of(UNITS)})?"


def _spoken_clock(match: re.Match[str]) -> str:
    return f"{CARDINALS[match[1]]}:{sum(CARDINALS.get(word, 0) for word in re.split('[ -]', match[2])):02}"


def _compound_number(match: re.Match[str]) -> str:
    tens = TENS[match[1]]
    return ordinal(tens + ORDINALS[match[2]]) if match[2] in ORDINALS else str(tens + UNITS[match[2]])


def _minutes_from_an_hour(match: re.Match[str]) -> str:
    minutes, hour = int(match["minutes"]), match["hour"]
    half = {"noon": " pm", "midnight": " am"}.get(hour, match["half"] or "")
    dial = int(hour) if hour.isdigit() else 12
    if match["side"] == "past":
        return f"{dial}:{minutes:02}{half}"
    if hour == "12" and half:
        raise ValueError(f"'{match[0]}' could be before noon or before midnight; write the time in digits")
    half = {"noon": " am", "midnight": " pm"}.get(hour, half)
    return f"{(dial - 1) % 24 or 12}:{60 - minutes:02}{half}"


def _refuse_date_in_digits(match: re.Match[str]) -> str:
    raise ValueError(f"'{match[0]}' could be a date or two days; name the month, or join the days with 'and'")


_BEFORE_SPLITTING: list[Rewrite] = [
    (r"[‐-―−]+|--+", "-"),
    (r"""['’"“”`]|[.!]+$""", ""),
    (r"(?<![a-z])([ap])\. ?m\b\.?", r"\1m"),
    (r"(?<=\d)([ap])\b", r"\1m"),
    (r"(?<=[a-z]{2})\.", " "),
    (r"\b24[/x]7\b|\b(?:a?round[ -]the[ -]clock|24 h[a-z]* a day|all day(?: long)?)\b", " "),
    (r"(?<![\d:])\d\d?/\d\d?(?![\d:a-z]| ?[ap]m)", _refuse_date_in_digits),
    (r"\beach and every\b", "every"),
    (r"\bday-of-(?:week|month)\b", "day"),
    (r"\b(semi|bi|mid)[ -](?=month|annual|week|day|night)", r"\1"),
    (r"\b(half|quarter|month|year|week|business|working|odd|even)-(?=[a-z])", r"\1 "),
    (r"-(?=(?:min|hour|past|to|of)[a-z]*\b)|(?<=to)-", " "),
    (r"(?<=every )(\d+) ?m\b", r"\1 minutes"),
    (r"(?<=every )(\d+) ?h\b", r"\1 hours"),
    (r"(?<![\d.:])(\d\d?)[.h](\d\d)(?![\d.])", r"\1:\2"),
    (r"(?<=\d:\d\d) ?h\b", ""),
    (r"(?<![\d:])(\d\d?) ?h\b", lambda match: f"{int(match[1]):02}:00"),
    (r"(?<![\d:])(\d\d?)(?: |)(\d\d)(?= ?[ap]m\b)", r"\1:\2"),
    (r"(?<=\bat )(\d|\d\d(?= )) ?([0-5]\d)(?![\w:]| (?:min|past|after|to)\w*)", r"\1:\2"),
    # Four digits are a time unless they could be a year or a count.
    (r"(?<![\d:])(?<!every )(?:(?<=at )|(?!20(?:2[1-9]|3[1-9])))(\d\d)(\d\d)(?![\d:])", r"\1:\2"),
    (r"(?<=\d:\d\d):00", ""),
    (r"\bm ?- ?(f|th)\b", lambda match: f"mon-{_DAY_LETTERS[match[1]]}"),
    (
        rf"\b{_DAY_LETTER}(?:(?:/|, ?){_DAY_LETTER})+\b",
        lambda match: ",".join(_DAY_LETTERS[letter] for letter in re.findall(r"\w+", match[0])),
    ),
    (rf"\b{_DAY_NAME}(?:-{_DAY_NAME}){{2,}}", lambda match: match[0].replace("-", ",")),
    # A dash between the days and a time is a pause, where any other is a range.
    (rf"\b({_DAY_NAME}|daily|\w*days?|weekends?) - (?=at |every |\d\d?(?::| ?[ap]m))", r"\1, "),
    (rf"([ap]m|:\d\d) - (?=every |daily|week|{_DAY_NAME})", r"\1, "),
    (rf"\b({any_of(UNITS | TEENS)})[ -]({_SPOKEN_MINUTES})\b(?! min)", _spoken_clock),
    (rf"\b({any_of(TENS)})[ -]({any_of(UNITS)}|{any_of(ORDINALS)})\b", _compound_number),
    (r"\bevery (?:\d+ ?|[a-z]+ )?(?:seconds|secs?|s)\b|\bevery (?:\d+ )?second(?=$|,| on| from)", "every 1 seconds"),
    (r"\bo ?clock\b", "oclock"),
]
_AN_HOUR = r"(?P<hour>\d\d?|noon|midnight)(?: oclock)?(?P<half> [ap]m)?(?![\w:])"
# A number that continues a list or an interval is not minutes from an hour: "every 15 minutes to 5pm".
_MINUTES = r"(?<![\w:])(?<!every )(?<!\d and )(?<!\d , )(?P<minutes>[1-5]?[1-9]|[1-5]0)"
_ROUND_MINUTES_TO = rf"(?P<minutes>5|10|20|25) (?P<side>to) {_AN_HOUR}"
_AFTER_SPLITTING: list[Rewrite] = [
    (r"\b(?:as well as|and also|and then|and again)\b", "and"),
    (r"\b(?:but not|but except|except for|apart from|other than|but|not|never|no)\b(?! only)", "except"),
    (r"\b(?:(?:business|working|work|week) day|(?:business|working|work) week)\b", "weekday"),
    (r"\b(?:bd|wd) (?=\d)", "weekday "),
    (r"\b(?:banking|bank|trading) day\b|\bbd\b", "weekday"),
    (r"\bpenultimate\b|\bnext (?:to )?last\b", "2nd last"),
    (rf"\b({ORDINAL}) (?:to|from) last(?= weekday| and| ,)", r"\1 last"),
    (r"\blast weekday except 1\b|\blast (?:to )?except (?:to )?1 weekday\b", "2nd last weekday"),
    (r"\b(?:every |a )?fortnight(?:ly)?\b", "every 2 week"),
    (rf"\bbiweekly(?= (?:, )?(?:on )?{WEEKDAY}\b(?!.*{WEEKDAY}))", "every 2 week"),
    (r"^(\d+) (?:to )?every week\b", r"every \1 week"),
    (rf"(?<!every )\b(?:on )?other (?=week\b|{WEEKDAY})", "every other "),
    (r"\bduring the week\b", "weekday"),
    (r"\bovernight (?=from|between)", ""),
    (r"\bweek ?ends?(?: day)?\b", "weekend"),
    (r"\b(?:calendar|single|numbered|the hour of(?= \S+ (?:[ap]m )?(?:and|to))|(?:the )?month of) ", ""),
    (r"\bup to(?: and including)?\b|\bto and including\b", "to"),
    (r"\bbetween ((?:\S+ ){1,6}?)(?:and|to)\b", r"from \1to"),
    (r"\bstart (?:at |from )?(?=(?:\S+ ){1,3}(?:and )?(?:to|ending at)\b)", "from "),
    (r"(?:, )?(?:and )?\bending at\b", "to"),
    (r"(?<=\d:\d\d) hour\b(?! of)", ""),
    (r"\b12(?::00)? (noon|midnight)\b", r"\1"),
    (r"\b(?:every )?half every hour\b|\bevery half (?:a )?hour\b", "every 30 minute"),
    (r"\bquarter every hour\b|\bevery quarter (?:of a )?hour\b", "every 15 minute"),
    (r"\bhalf every year\b|\bevery half (?:a )?year\b", "every 6 month"),
    (r"^(\d+) every (hour|month)\b", r"every \1 \2"),
    (r"\b(?:at|in) (\d+) (minute|hour) intervals\b", r"every \1 \2"),
    (r"(?<!every )(?<!the )(?<!of )\b(?:a )?quarter (?=past|to\b|before)", "15 minute "),
    (r"\bhalf past\b", "30 minute past"),
    (r"(?<=minute )before\b", "to"),
    (rf"{_MINUTES}(?: minute)? (?P<side>past) {_AN_HOUR}", _minutes_from_an_hour),
    (rf"{_MINUTES} minute (?P<side>to) {_AN_HOUR}", _minutes_from_an_hour),
    (rf"(?<=\bat ){_ROUND_MINUTES_TO}", _minutes_from_an_hour),
    # With nothing to repeat within it, "ten to six" is no range.
    (rf"^(?!.* (?:minute|hour|month|of|{MONTH})\b){_ROUND_MINUTES_TO}", _minutes_from_an_hour),
    (r"\b(?:at )?(?:the )?start of (?:every|the) day\b", "every day at midnight"),
    (r"\b(every )?(month|quarter|year)s? (end\b|start$|start(?= ,))", r"\3 of \2"),
    (r"\beom\b", "end of month"),
    (r"\b(?:the )?start (?=of (?:the |every )?(?:month|quarter|year|" + MONTH + "))", "1st day "),
    (r"\b(?:the )?end (?=of (?:the |every )?(?:month|quarter|year|" + MONTH + "))", "last day "),
    (rf"\b({WEEKDAY}) (morning|afternoon|evening|night) and (?=(?:every |on )?{WEEKDAY} \2)", r"\1 and "),
]


def respell(sentence: str) -> str:
    text = _rewrite(unicodedata.normalize("NFKC", sentence).lower(), _BEFORE_SPLITTING)
    return _rewrite(" ".join(CANONICAL.get(token, token) for token in _TOKEN.findall(text)), _AFTER_SPLITTING)


def _rewrite(text: str, rewrites: list[Rewrite]) -> str:
    for pattern, replacement in rewrites:
        text = re.sub(pattern, replacement, text)
    return " ".join(text.split())
