"""Paths that say "the date goes here" in a way that no template reads, and so would never match."""

import re

_TEMPLATE_CODE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}", re.DOTALL)
_PART = r"(?:YYYY|YY|MMM?|MON|DD|HH)"
# How other tools, and people, write "the date goes here".
_PLACEHOLDER = re.compile(
    rf"""(?<!\[)\$?\{{[^{{}}/]*\}} | <[\w -]+> | \$(?:ds|date|today)\w* | \[(?:ds|date|today)\w*\]
    | %[Ymd](?:[-_./]?%[YmdH])+ | %Y(?![a-z])
    | YYYY(?:[-_./]?{_PART})* | (?<![a-z])(?=[a-z_./-]{{0,8}}YY){_PART}(?:[-_./]?{_PART})+(?![a-z])""",
    re.VERBOSE | re.IGNORECASE,
)


def plain_text(template: str) -> str:
    """What the user wrote outside any expression."""
    return _TEMPLATE_CODE.sub("\0", template)


def placeholder_problem(template: str) -> str | None:
    if (found := _PLACEHOLDER.search(plain_text(template))) is None:
        return None
    return f"{found[0]} would be taken as plain text, not as a date. Write {template_for(found[0])}."


def template_for(placeholder: str) -> str:
    spelling = placeholder.strip("${}<>[] ").upper()
    for code, letters in (("%Y", "YYYY"), ("%M", "MM"), ("%D", "DD"), ("%H", "HH"), ("MON", "MMM")):
        spelling = spelling.replace(code, letters)
    if spelling in ("DS", "YYYY-MM-DD"):
        return "{{ ds }}"
    if spelling in ("DS_NODASH", "YYYYMMDD"):
        return "{{ ds_nodash }}"
    if re.fullmatch(r"[YMDH_./-]+", spelling):
        return f"{{{{ slot.format('{spelling}') }}}}"
    return "{{ ds }} or {{ ds_nodash }} for the date, or * for a part that varies"
