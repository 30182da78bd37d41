"""Taking secrets and row values out of an error's text. In doubt it removes too much: the task's log has it all."""

import re
from collections.abc import Iterable

from airflow_provider_healthcheck.errors.diagnosis import ErrorKind

LONGEST_TEXT = 2000
MASK = "***"
WITHHELD = "Its text may quote rows, so it is only in the task's log."

_SECRET_NAME = (
    r"pass(?:word|wd|phrase|code)?|pwd|secret|token|credentials?|signature|\bsig|\bauth(?:orization)?|cookie|\bsas"
    r"|(?:api|access|account|private|secret|subscription|license|routing|integration|functions|app(?:lication)?"
    r"|master|encryption|signing|fernet|ssh).?key(?:.?id)?|session.?id|(?<=[?&])key|\bpw|\bjwt|client.?assertion"
)
_PASSWORD = "pass(?:word|wd|phrase)|pwd"
_JWT = r"\beyJ[\w-]+\.[\w.-]+"
_AWS_KEY = r"\b(?:AKIA|ASIA)[A-Z0-9]"
_TAKES_PASSWORD_AS_P = "mysql|mariadb|mongo|sqlcmd|isql|bcp|unzip|7z|sshpass|docker login"
_IN_QUOTES = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_NAMED_THING = r"column|relation|table|constraint|schema|database|index|conn_id|connection|module named|attribute|feed"
_QUOTED = r"""(?<!\w)[bu]?(?P<quote>\\?['"`]|[“‘«])(?:.*?(?:(?<!\\)(?P=quote)|[”»’])(?=[\s,.:;)\]}]|\Z)|.*)"""

# Each list is applied in order.
_SECRETS = [
    (r"-----BEGIN .*", MASK),
    # A password may hold any character, so all up to the last @ goes.
    (r"(://)\S*@", rf"\1{MASK}@"),
    (r"(://)[\w.-]+:(?!\d+\b)[^@\n]{1,100}@", rf"\1{MASK}@"),
    # An address without a scheme, and Oracle's user/password@host.
    (r"(?<![\w/.-])(\w[\w.-]*[:/])(?!/)[^\s@]+@(?=[\w(/])", rf"\1{MASK}@"),
    (rf"(\b(?:{_TAKES_PASSWORD_AS_P})[^\n]{{0,200}}?[\s']-p)(?:', '| )?[^\s']+", rf"\1 {MASK}"),
    (r"(\b(?:curl|lftp|redis-cli)\b[^\n]{0,300}?[\s'](?:-[ua]|--user))(?:', '| )\S+", rf"\1 {MASK}"),
    (rf"(--[\w-]{{0,40}}(?:{_SECRET_NAME}))(?:', '| +)(?:'[^']*'|\"[^\"]*\"|\S+)", rf"\1 {MASK}"),
    (rf"(<(?:{_SECRET_NAME})>)[^<]*", rf"\1{MASK}"),
    # A pair in a list of headers or parameters, and a setting inside an encoded URL.
    (rf"((?:{_SECRET_NAME})['\"], )b?(?:{_IN_QUOTES})(?=\))", rf"\1{MASK}"),
    (rf"((?:{_SECRET_NAME})%3D)\S+", rf"\1{MASK}"),
    (
        r"(\b(?:with|encrypted|using) password |_(?:secret|password) (?!(?:is|was|must|has|or|and|for|in|not) ))\w\S*",
        rf"\1{MASK}",
    ),
    (r"(/bot\d+:|\bsig%3D|\bauth=\([^,]*,|\bkey provided: ?|header value:? )\s?[^\n]+", rf"\1{MASK}"),
    # A webhook's or a bot's path is its secret.
    (r"((?:(?:http|ws)s?://|\b(?:web)?hooks?\.)[^/\s?#'\"]+|with url: )[/?#][^\s'\"]*", rf"\1/{MASK}"),
    (r"(://[^\s?#'\"]*)[?#][^\s'\"]*", rf"\1?{MASK}"),
    (r"\?[\w.%-]+=[^\s'\"]*", f"?{MASK}"),
    (r"\b(bearer|basic|token)\s+(?=\S*[\d_=.+-][\w=]|(?-i:\w+[A-Z][a-z]))[^\s'\"]+", rf"\1 {MASK}"),
    (r"\b(authorization|cookie|set-cookie):[^\n]*", rf"\1: {MASK}"),
    # Unquoted, a password may hold spaces, so it runs up to the next setting.
    (rf"((?:{_PASSWORD}) *[=:] *)(?![\s'\"\\{{>])[^\n]+?(?=[;& ]\w+=|\n|\Z)", rf"\1{MASK}"),
    (
        rf"({_SECRET_NAME}|identified by)(\\?['\"]? *(?:=>|[=:])\s*| (?=')|(?<= by) )"
        rf"(?:\{{[^}}]*\}}+|{_IN_QUOTES}|\\'[^']*'|\\\"[^\"]*\"|(?:bearer |basic )?\S+)",
        rf"\1\2{MASK}",
    ),
    (rf"\b(password|secret|api key)( is| was)? (?:{_IN_QUOTES}|(?=\S*[\d!@#$%^&_])\S+)", rf"\1 {MASK}"),
    (rf"{_JWT}|(?-i:{_AWS_KEY}{{12,}})", MASK),
    (r"(?-i:\bAIza[\w+-]{30,}|\bdapi\w{30,}|\bSG\.[\w+-]{16,}\.[\w-]+)", MASK),
    (r"\b(?:sk|rk|xox[a-z]|gh[pousr]|github_pat|shp[a-z]{2}|glpat|pat)[-_][\w-]{12,}|\b(?:Atz[ar]\||ya29\.)\S+", MASK),
]
# Narrower than _SECRETS, which would spoil a path, a query or a column named token.
_CREDENTIAL = (
    rf"(?<![a-z])(?:{_PASSWORD}|secret|(?:api|access|account|secret|private)_?key"
    r"|(?:auth|access|api|sas)_?token)"
)
_CREDENTIALS = [
    (r"(://)[^\s/:@]*:[^\s/]*@", rf"\1{MASK}@"),
    (r"(https?://)[^\s/]+@", rf"\1{MASK}@"),
    (rf"([?&*][\w.-]{{0,40}}(?:{_SECRET_NAME})=|[?&](?:code|key)=)[^\s&'\"]+", rf"\1{MASK}"),
    (r"(https?://(?:hooks\.|[\w.-]{1,100}\.webhook\.)[^/\s]+/)[^\s'\"]+", rf"\1{MASK}"),
    (rf"((?:{_CREDENTIAL}|identified by) ?(?:=>|=|:)? ?)'[^']+'", rf"\1'{MASK}'"),
    (rf"({_CREDENTIAL}=)[^\s;&'\"/]+", rf"\1{MASK}"),
    (r"\b(\w{0,20}(?:decrypt|hmac)\w{0,20}\([^,]{1,200}, ?)'[^']+'", rf"\1'{MASK}'"),
    (rf"(?-i:{_JWT}|{_AWS_KEY}{{16}}\b|\b(?:xox[a-z]-|gh[pousr]_|glpat-)[\w-]{{12,}})", MASK),
]
_VALUES = [
    # Whatever follows these is the statement, its parameters or the row.
    (r"\s*(?:\b(?:DETAIL|CONTEXT|QUERY|LINE \d+|Original Line|raw_line):|\[SQL:|\[parameters:).*", ""),
    (r"\b(failing row|row values|key value is|truncated value|input_value|got \d+:)(?!\w).*", rf"\1 {MASK}"),
    # Drivers wrap their whole sentence in quotes, after its code.
    (r"\A((?:[\w.]+: )?(?:\([\w.]+\) )?)\('?(\d\w{2,4})'?, [bu]?(['\"])(?=\S+ \S+ \S)(.*?)(?:\3\))?\s*\Z", r"\1\2 \4"),
    (rf"\b({_NAMED_THING}) ['\"`]([a-z_][\w.$-]{{0,62}})['\"`](?=[\s,.:;)]|\Z)", r"\1 \2"),
    (_QUOTED, f"'{MASK}'"),
    (r"\{.*", f"{{{MASK}}}"),
    # A printed data frame.
    (r"\n\d+ {2,}\S.*", f"\n{MASK}"),
    (r"\b(values ?)\(.*", rf"\1({MASK})"),
    (r"\b(on instance|failure cases|KeyError:|assert(?= )|column \w+:|invalid(?: \w+){1,3}:).*", rf"\1 {MASK}"),
    (r"\b(cast|convert(?:ing)?|address|entry) (?:\S+ ){1,5}?(?=(?:to|into|as|with type|is|for) )", rf"\1 {MASK} "),
    (r"(?:\A|(?<=: ))[^:\n]{1,100}(?= is not a valid )", MASK),
    (r"<\w+(?::\w+)?>.*", MASK),
    (r"(?<==)\(.*|\([^()]*,.*|\[[^\[\]]*,.*", f"({MASK})"),
    (r"\b(values?|rows?|records?|line|data|input|payload|body|got|found|near|key)( \w+)?:.*", rf"\1\2: {MASK}"),
    (r"\b(?!(?:host|port|status|code|errno)=)(\w+)=(?![*'(])[^=\n]*?(?= \w+=|\n|\Z)", rf"\1={MASK}"),
    (r"(?<![^\s:])[^,;|\t\n:]*[,;|\t][^\s,;|][^,;|\t\n]*[,;|\t]\S[^\n]*", f" {MASK}"),
    (r"(?<![\w.+*-])[\w.+-]+@[\w-]+\.[\w.-]+", MASK),
    # Keys mix letters with digits, and the identifiers of people and accounts are long runs of digits.
    (r"(?<![\w+=-])(?=[\w+=-]*\d)(?!(?:ORA-|port=)\d+\b)[\w+=-]{7,}", MASK),
    (r"(?-i:\b[A-Z]{16,}\b)|\b[a-z]{40,}|(?<![\d.])\d{3,}(?:[ .,]\d{2,})+\b(?!\.\d)", MASK),
]


def mask_secrets(text: str) -> str:
    """The text, cut short, without credentials or the paths and queries of URLs."""
    if len(text) > LONGEST_TEXT:
        # The last word is dropped whole: half a secret would no longer look like one.
        text = text[:LONGEST_TEXT].rpartition(" ")[0] + " …"
    return _replace(text, _SECRETS)


def mask_credentials(text: str) -> str:
    """For a declaration's text, which must stay usable: only what is plainly a credential is taken out."""
    return _replace(text, _CREDENTIALS)


def scrub(text: str) -> str:
    """As ``mask_secrets``, and also without quoted or bracketed values, long numbers, addresses or detail lines.

    Nothing is kept of an error about the data, where drivers put values in unquoted.
    """
    from airflow_provider_healthcheck.errors.classify import classify  # Its rules would slow the start of every check.

    if classify(text).kind is ErrorKind.DATA:
        return WITHHELD
    return _replace(mask_secrets(text), _VALUES).strip()


def _replace(text: str, replacements: Iterable[tuple[str, str]]) -> str:
    for pattern, replacement in replacements:
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE | re.DOTALL)
    return text
