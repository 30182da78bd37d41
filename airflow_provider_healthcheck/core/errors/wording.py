"""Reducing an error's text to what the failing system said."""

import re

EDGE = 3000
_MIDDLE_WINDOW = 400
_MIDDLE_ANCHORS = ("Error", "Exception", "ERROR", "FATAL", "error")

_ECHOED = re.compile(
    r"""
    ^[ \t]*File\ "[^\n]*",\ line\ \d+[^\n]*(?:\n[ ]{4}[^\n]*)*     # a Python frame and its source
    | ^[ \t]+at\ [\w$.<>/]+\([^\n]*                                # a Java or .NET frame
    | \[(?:SQL|parameters):\ .*?(?:\]$|\Z)                         # what SQLAlchemy appends
    | ^LINE\ \d+:[^\n]* | Failing\ row\ contains[^\n]*
    | \(Background\ on\ this\ error[^\n]*
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
_URL_PATH = re.compile(r"(://[^/\s]{1,200}|with url: )/[^\s'\"`(]*")
# The user's own names, such as a table called rate_limits, say nothing about the error.
_OWN_NAME = re.compile(r"""\b((?i:relation|table|column|dataset|schema|object|topic|model):? ['"`])[\w.:$-]{1,200}""")
# Nor does the module of a class, except its package, nor the name that database drivers give to errors of any sort.
_MODULE = re.compile(r"(?<![\w.])([a-z]\w{0,40})(?:\.[a-z_]\w{0,40}){0,8}\.(?=[A-Z]\w{1,60}[:)])")
_CATCH_ALL_CLASS = re.compile(r"(?:^|(?<=\. ))InternalError_?(?= ?[:)])", re.MULTILINE)
# Nor do a service's guesses at what else may be wrong.
_GUESS = re.compile(r"(?:possible causes include|this (?:might|may|could) be caused by|you may need to)[^.]{0,400}")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_SPACING = re.compile(r"(?:[\s_]|\\+[nrt])+")
_CONTRACTIONS = {"’": "'", "\\'": "'", '\\"': '"', "can't": "cannot", "can not": "cannot", "n't": " not"}
_CLASS_SUFFIX = re.compile(r"(?<=.{4})(?:exception|error|fault)$")


def excerpt(text: str) -> str:
    """A bounded part of the text, less the code and SQL that it echoes: its ends, and any error named between them."""
    if len(text) > 2 * EDGE:
        found = (text.rfind(anchor, EDGE, -EDGE) for anchor in _MIDDLE_ANCHORS)
        middle = [text[at - _MIDDLE_WINDOW // 4 : at + _MIDDLE_WINDOW] for at in found if at >= 0]
        text = "\n".join([text[:EDGE], *middle[:2], text[-EDGE:]])
    return without_echoes(text)


def without_echoes(text: str) -> str:
    return _ECHOED.sub("", text)


def plain_words(text: str) -> str:
    """Lower-case words, so that ``rateLimitExceeded`` and ``RATE_LIMIT_EXCEEDED`` read as a sentence would."""
    text = _OWN_NAME.sub(r"\1x", _URL_PATH.sub(r"\1 ", text))
    text = _CATCH_ALL_CLASS.sub("", _MODULE.sub(r"\1. ", text))
    words = _SPACING.sub(" ", _WORD_BREAK.sub(" ", text)).lower()
    for short, full in _CONTRACTIONS.items():
        words = words.replace(short, full)
    return _GUESS.sub("", words)


def code_name(name: str) -> str:
    """One spelling for ``NoSuchKey``, ``NO_SUCH_KEY`` and ``NoSuchKeyException``; one-word names keep their suffix."""
    joined = name.replace("_", "").lower()
    stem = _CLASS_SUFFIX.sub("", joined)
    return stem if "_" in name or len(_WORD_BREAK.findall(name)) > 1 else joined
