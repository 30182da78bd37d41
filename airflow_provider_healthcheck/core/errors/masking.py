"""Taking secrets and row values out of an error's text. When in doubt it removes too much: the task's log has it all."""

import re

LONGEST_TEXT = 2000
MASK = "***"

_SECRET_NAME = (
    r"pass(?:word|wd|phrase|code)?|pwd|secret|token|credentials?|signature|sig|auth(?:orization)?|cookie|session(?:.?id)?"
    r"|(?:api|access|account|private|secret|shared.?access|subscription|license).?key(?:.?id)?|key|sas|dsn"
)
_NAMED_THING = r"column|relation|table|constraint|schema|database|index|conn_id|connection|module named|attribute|feed"
_QUOTED = r"""(?<![\w])[bu]?(?P<quote>\\?['"`]|[“‘«])(?:.*?(?:(?<!\\)(?P=quote)|[”»]|’)(?=[\s,.:;)\]}]|\Z)|.*)"""

# Applied in order.
_REMOVALS = [
    (re.compile(pattern, re.IGNORECASE | re.DOTALL), replacement)
    for pattern, replacement in [
        (r"-----BEGIN .*", MASK),
        # Whatever follows these is the statement, its parameters or the row.
        (r"\s*(?:\b(?:DETAIL|CONTEXT|QUERY|LINE \d+|Original Line|raw_line):|\[SQL:|\[parameters:).*", ""),
        (r"\b(failing row|row values|key value is|truncated value|input_value|got \d+:)(?!\w).*", rf"\1 {MASK}"),
        # A password may hold any character, so all up to the last @ goes.
        (r"(://)\S*@", rf"\1{MASK}@"),
        (r"(https?://[^/\s?#'\"]+|with url: )[/?#][^\s'\"]*", rf"\1/{MASK}"),
        (r"(://[^\s?#'\"]*)[?#][^\s'\"]*", rf"\1?{MASK}"),
        (r"\b(bearer|basic|token|identified by)\s+(?=\S*[\d_=.-]\w)[^\s'\"]+", rf"\1 {MASK}"),
        (r"\b(authorization|cookie|set-cookie):[^\n]*", rf"\1: {MASK}"),
        (
            rf"({_SECRET_NAME})(\\?['\"]?\s?[=:]\s*|(?<=--password) )(?:\{{[^}}]*\}}|'[^']*'|\"[^\"]*\"|[^\s;&]+)",
            rf"\1\2{MASK}",
        ),
        (r"\b(password|secret|api key)( is| was)? (?=\S*[\d!@#$%^&*_])\S+", rf"\1 {MASK}"),
        # Drivers wrap their whole sentence in quotes, after its code.
        (r"\A((?:[\w.]+: )?(?:\([\w.]+\) )?)\('?(\w{3,5})'?, [bu]?(['\"])(.*?)(?:\3\))?\s*\Z", r"\1\2 \4"),
        (rf"\b({_NAMED_THING}) ['\"`]([a-z_][\w.$-]{{0,62}})['\"`](?=[\s,.:;)]|\Z)", r"\1 \2"),
        (_QUOTED, f"'{MASK}'"),
        (r"\{.*(?:\}|\Z)", f"{{{MASK}}}"),
        (r"<(\w+)>.*", MASK),
        (r"(?<==)\(.*\)|\([^()]*,.*(?:\)|\Z)|\[[^\[\]]*,.*(?:\]|\Z)", f"({MASK})"),
        (r"\b(values?|rows?|records?|data|input|payload|body|got|found|near|key)( \w+)?:[^\n]*", rf"\1\2: {MASK}"),
        (r"\b(?!(?:host|port|status|code|errno)=)(\w+)=(?![*'(])[^\s;]+", rf"\1={MASK}"),
        (r"[^\s,|\t]*(?:[,|\t][^\s,|]+){2,}[^\n]*", MASK),
        (r"(?<![\w.+*-])[\w.+-]+@[\w-]+\.[\w.-]+", MASK),
        # Keys and tokens mix letters with digits; identifiers of people and accounts are long runs of digits.
        (r"(?<![\w+=-])(?=[\w+=-]*\d)(?!ORA-\d{5}\b)[\w+=-]{8,}", MASK),
        (r"(?-i:\b[A-Z]{16,}\b)|\b[a-z]{40,}|\d{3,}(?:[ .,]\d{2,})+\b(?!\.\d)", MASK),
    ]
]


def scrub(text: str) -> str:
    """The text, cut short, without credentials, URL paths, quoted or bracketed values, long numbers or detail lines."""
    if len(text) > LONGEST_TEXT:
        # The last word is dropped whole: half a secret would no longer look like one.
        text = text[:LONGEST_TEXT].rpartition(" ")[0] + " …"
    for pattern, replacement in _REMOVALS:
        text = pattern.sub(replacement, text)
    return text.strip()
