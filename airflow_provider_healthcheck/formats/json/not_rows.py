"""JSON objects that are a service's reply and no row: an error, or an envelope round the records."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.formats.rows import Paging, UnreadableError, as_json

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_FAULT_WORDS = {"error", "errors", "err", "errmsg", "errcode", "errno", "exception", "fault", "faultstring"}
_MESSAGE_WORDS = {"message", "messages", "msg", "detail", "details", "reason"}
_STATE_WORDS = {"status", "code", "statuscode", "result", "state", "outcome", "success", "ok", "type"}
_CALL_WORDS = {"request", "trace", "correlation", "http", "api", "version", "timestamp", "time", "took", "elapsed"}
_CALL_WORDS |= {"meta", "metadata", "response", "body", "headers", "url", "uri", "link", "links", "path", "method"}
_ERROR_WORDS = {"title", "description", "instance", "retry", "after", "hint", "help", "more", "info", "documentation"}
_ERROR_WORDS |= {"stack", "fields", "data", "text", "id"} | _CALL_WORDS | _STATE_WORDS | _MESSAGE_WORDS
_PAGE_WORDS = {"count", "total", "page", "pages", "paging", "pagination", "next", "previous", "prev", "cursor", "more"}
_PAGE_WORDS |= {"offset", "limit", "size", "token", "done", "object", "kind", "odata", "columns", "schema", "warnings"}
_PAGE_WORDS |= {"generated", "exported"}
_ROWS_KEYS = {"data", "records", "results", "rows"}
_LIST_WORDS = _ROWS_KEYS | {"result", "items", "value", "values", "entries", "hits", "content"}
_TOTAL_WORDS = _ROWS_KEYS | {"total", "count", "odata", "record", "row", "result", "items", "entries", "elements"}
_MORE_KEYS = ({"has", "more"}, {"has", "next"}, {"has", "next", "page"})
_FAILED = re.compile(r"(?i)err(?:or)?|fail(?:ed|ure)?|fatal|ko|[45]\d\d(?: .*)?|unauthori[sz]ed|forbidden|.*_denied")
_NO_FAULT = re.compile(r"(?i)0+|false|no?|none|null|ok|success(?:ful)?|no errors?")
_REPLY_WORDS = {"envelope", "reply", "header", "head", "trailer", "footer", "summary", "status"}
_REPLY_WORDS |= _FAULT_WORDS | _CALL_WORDS | _PAGE_WORDS | _LIST_WORDS


class Refusals(NamedTuple):
    """What is said of a reply, in the words of its format."""

    error: str
    envelope: str
    record: str


JSON_REFUSALS = Refusals(
    error="It is one JSON object that reports an error",
    envelope="It is a JSON envelope round a list of records. Set records to the list's path, and have one envelope "
    "sent in each file.",
    record="object",
)


def check_not_a_reply(
    sample: Sequence[object], listed: Collection[str], *, bare: bool, says: Refusals = JSON_REFUSALS
) -> None:
    """``sample`` has a file's first values. ``bare`` says that they stand in no array and are not JSON Lines."""
    objects = [value for value in sample if isinstance(value, dict)]
    if not objects or len(objects) < len(sample):
        return
    if any(2 * len(set(map(column_key, each)).intersection(listed)) > len(listed) for each in objects[:1]):
        return
    advice = "" if listed else f" If such an {says.record} is one row, declare its columns."
    if alone := len(objects) == 1:
        as_json(objects[0])  # Refuses one that is too deep to look into.
    if alone and reports_error(objects[0]):
        raise UnreadableError(
            f"{says.error}, most likely saved by a failed download. Check the link and its credentials.{advice}"
        )
    if all(is_envelope(each, alone=alone) for each in objects) or (alone and _holds_rows(objects[0], bare=bare)):
        raise UnreadableError(says.envelope + advice)


def reports_error(record: Mapping[str, Any], *, inner: bool = False) -> bool:
    """Whether it states a failure and next to nothing else. A record that merely has an ``error`` key is data."""
    members = [(_words(name), value) for name, value in record.items() if value not in (None, "", [], {})]
    others = [words for words, _ in members if words == {"id"} or not (words <= _ERROR_WORDS or words & _FAULT_WORDS)]
    if any("id" in words for words in others):
        return False
    if 3 * len(others) >= len(members):
        # Beside other keys, a failure must be stated twice over, as by a status and a code.
        return 2 * len(others) < len(members) and sum(_states_failure(*member) for member in members) > 1
    only_a_message = all(words <= _MESSAGE_WORDS | {"code", "type", "request", "id"} for words, _ in members)
    return any(
        (only_a_message and words <= _MESSAGE_WORDS and isinstance(value, str))
        or _states_failure(words, value)
        or (not inner and isinstance(value, dict) and reports_error(value, inner=True))
        for words, value in members
    )


def read_envelope(envelope: Mapping[str, Any], structure: Structure) -> Paging:
    """Takes what stands around the records."""
    if not structure.check_envelope:
        return Paging()
    if has_failure(envelope):
        raise UnreadableError(
            "Its envelope reports an error, so records may be missing. Ask for it again. If it means something else, "
            "set check_envelope to false."
        )
    return _read_paging(envelope)


@lru_cache(maxsize=1 << 10)
def is_about_the_reply(name: str) -> bool:
    """By its last word, so ``OrdersResponse`` is and ``DataCentre`` is not."""
    return "".join(_WORD.findall(name)[-1:]).lower() in _REPLY_WORDS


def has_failure(envelope: Mapping[str, Any]) -> bool:
    return any(
        _states_failure(_words(name), value) or (isinstance(value, dict) and has_failure(value))
        for name, value in envelope.items()
        if value not in (None, "", [], {}, [{}])
    )


def _read_paging(envelope: Mapping[str, Any]) -> Paging:
    """From its own keys, and those of the objects in it that are about the page, the call or the list."""
    found = [Paging()]
    for name, value in envelope.items():
        words = _words(name)
        if isinstance(value, dict) and words & (_PAGE_WORDS | _CALL_WORDS | _LIST_WORDS):
            found.append(_read_paging(value))
        elif type(value) is int and words & {"total", "count"} and words <= _TOTAL_WORDS:
            found.append(Paging(total=value))
        elif value is True and words in _MORE_KEYS:
            found.append(Paging(has_more=True))
    return Paging(max(each.total for each in found), any(each.has_more for each in found))


def names_rows(name: str) -> bool:
    """Whether an empty list under this key could be the records."""
    return bool(_words(name) & _LIST_WORDS) or not _words(name) & (_FAULT_WORDS | _ERROR_WORDS | _PAGE_WORDS)


def _states_failure(words: set[str], value: object) -> bool:
    if words & _FAULT_WORDS:
        return _tells_of_a_fault(value) and not words & {"count", "rate"}
    if words & {"success", "ok"}:
        return value in (False, "false")
    return bool(words & _STATE_WORDS and words <= _ERROR_WORDS and _FAILED.fullmatch(str(value)))


def _tells_of_a_fault(value: object) -> bool:
    """Some services fill their error keys on success too, with a code of 0 or the word OK."""
    if isinstance(value, dict):
        return any(map(_tells_of_a_fault, value.values()))
    return bool(value) and not _NO_FAULT.fullmatch(str(value))


def is_envelope(record: Mapping[str, Any], *, alone: bool) -> bool:
    """Whether it has a list of records, even an empty one, and else only what a service says of a call or a page."""
    members = {name: _words(name) for name in record}
    others = [name for name, words in members.items() if not words & (_PAGE_WORDS | _CALL_WORDS | _STATE_WORDS)]
    others = [name for name in others if not members[name] & (_MESSAGE_WORDS | _FAULT_WORDS)]
    if len(others) > 1:
        return False
    for name in others or record:
        value, named = record[name], bool(members[name] & _LIST_WORDS)
        if isinstance(value, list) and (named or alone) and all(isinstance(item, dict | list) for item in value):
            # Among other records, one with a type or a time is an event that happens to hold a list.
            if alone or all(words & (_PAGE_WORDS | _LIST_WORDS) for words in members.values()):
                return True
        elif alone and value in (None, {}):
            if members[name] <= _LIST_WORDS - {"value", "result", "content"}:
                return True
        elif alone and isinstance(value, dict) and is_envelope(value, alone=True):
            return True
    return False


def _holds_rows(record: Mapping[str, Any], *, bare: bool) -> bool:
    """Whether a file's only object has its rows inside it, whatever else it has."""
    lists = {name: value for name, value in record.items() if isinstance(value, list)}
    tables = {name: value for name, value in lists.items() if all(isinstance(item, dict | list) for item in value)}
    if bare and (any(tables.values()) or (len(lists) == len(record) > 1 and len(set(map(len, lists.values()))) == 1)):
        return True
    if any(column_key(name) in _ROWS_KEYS for name in tables):
        return "id" not in record
    if any("id" in _words(name) for name in record):
        return False
    counts = [value for name, value in record.items() if "count" in _words(name) or column_key(name) == "total"]
    wrapped = [value for name, value in record.items() if _words(name) <= _LIST_WORDS | {"response", "body"}]
    return any(str(len(value)) in counts for value in lists.values()) or any(
        isinstance(value, dict) and _holds_rows(value, bare=bare) for value in wrapped
    )


def _words(name: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(name)} or {name}
