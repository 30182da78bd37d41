"""What a manifest states about the files, in any of the spellings that senders use."""

import base64
import csv
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from airflow_provider_healthcheck.feeds.controls.manifest_layouts import DATA_FILE, HEX_DIGEST, read_layout
from airflow_provider_healthcheck.feeds.controls.totals import Stated
from airflow_provider_healthcheck.stores.base import Store, StoredFile
from airflow_provider_healthcheck.text import words_of

LARGEST_MANIFEST = 16 << 20
_HASH_BY_BYTES = {16: "md5", 20: "sha1", 28: "sha224", 32: "sha256", 48: "sha384", 64: "sha512"}
# Keys are matched in lower case and without marks, since control files run their words together.
_OF = "(total|tot|expected|actual|control|ctl|ctrl|data|detail|file|export|exported|extract|extracted|output)*"
_HOW_MANY = "((number|num|nbr|nb|no|nr|n|count|cnt|qty|nombre|numero|anzahl|aantal|cantidad)(of|de)?)"
_COUNTED = (
    "(counts?|cnt|ct|qty|totals?|anzahl|written|exported|extracted|unloaded|sent|delivered|processed|expected|infile)"
)
_HASH = "(md5|sha(1|2?(224|256|384|512))|crc32|checksum|chksum|hash|digest)"


def _count_of(one: str, many: str) -> str:
    return f"{_OF}({_HOW_MANY}{_OF}({one}|{many})|({one}){_COUNTED}|{many}){_COUNTED}*"


_ROWS = _count_of("row|record|rec|rcd", "rows|records|recs|datensaetze|datensätze|registros|enregistrements|filas")
_LINES = _count_of("line|zeilen", "lines|zeilen|lignes|lineas|líneas|regels")
_FACTS = {
    "file": "(data|output|target|export|extract)?file(name|nm|path|url|uri|key)?|fname|datei(name)?|fichier|archivo",
    "rows": f"{_ROWS}|({_ROWS}|{_LINES})(excl|excluding|without|no)headers?",
    "lines": f"{_LINES}|({_ROWS}|{_LINES})(incl|including|with)headers?(andtrailer)?",
    "size": f"{_OF}(content|object|compressed)?(sizes?(in)?(bytes|b)?|{_HOW_MANY}?bytes(written)?"
    "|byte(count|size|length))|(content|file)length(in)?(bytes)?",
    "checksum": f"(file|content|data)?{_HASH}+(s|es|sum|hex|value|base64)*",
    "files": "(total|data|expected)*((number|num|no|n|count)(of)?(data)?files|files?(count|cnt)|files)",
    "state": "(export|job|delivery|extract)?(status|state)|(is)?(complete|completed|success|successful)",
    # These count only where nothing plainer states the same.
    "file?": "name|path|url|uri|key|location|object(name|key)?|s3(key|path|url|uri)|relativepath|datafiles3key",
    "rows?": f"{_OF}(count|cnt|anzahl)|(source|src|batch)({_ROWS})|"
    + _count_of("item|entry|document|transaction|txn|event", "items|entries|documents|transactions|events"),
}
_SUM = re.compile(r"(?:control|hash|grand|batch|file)?(?:totals?|sums?)(?:of)?(.+)|(.+?)(?:control|hash)?(?:total|sum)")
_COUNTS = re.compile(
    r"(?<!ac)(?<!dis)count(?!r|y)|cnt|anzahl|\b(qty|quantity|tally|n|rows?|records?|recs?|lines?)\b"
    r"|^(number|num|nbr|nb|no) "
)
_MAY_STATE = re.compile(
    rf"{_COUNTS.pattern}|size|bytes|length|total|checksum|hash|digest|crc|md5|sha ?\d|summe"
    r"|\b(sums?|tot|len|[ck]+sum|chksum)\b"
)
_NEVER_ROWS = re.compile(
    r"\b(col(umn)?s?|fields?|headers?|parts?|partitions?|bytes?|size|length|retry|retries|attempts?|threads?|workers?"
    r"|millis|minutes|hours|days)\b"
)
_OTHER_SUBJECT = re.compile(
    r"\b(errors?|reject\w*|fail\w*|skip\w*|invalid|bad|filtered|duplicates?|warnings?|previous|prior|last|history"
    r"|sources?|inputs?|limits?|max|min|config\w*|settings|options|param\w*|query|pag(e|ing|ination)|by|per|git|commit)\b"
)
_DESCRIPTION = re.compile(r"(file)?(schema|columns?|fields?|dialect|layout)")
_FILE_LIST = re.compile(r"(data)?(files?|filenames|filelist|entries|parts)")
_NOT_FINISHED = {"false", "failed", "failure", "error", "aborted", "cancelled", "canceled", "incomplete", "partial"}
_NO_VALUE = {"", "-", "na", "n/a", "none", "null"}
_WHOLE_NUMBER = re.compile(
    r"(?i)\+?(\d+|\d{1,3}(?:[,. '_\xa0]\d{3})+)(?:\.0{1,2})? ?(?:rows?|records?|lines?|bytes?|b)?"
)
_ALGORITHM = re.compile(r"(?i)md5|sha-?\d+|crc32")
_DATE_DIGITS = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])(\d{4}|\d{6})?")
_NOTHING = (
    "It states nothing that can be checked. Expected JSON, YAML, XML, a table or key=value lines with a name, rows, "
    "bytes or checksum for each file, or the output of sha256sum. To name the sender's own keys, set manifest_keys."
)


class _Pair(NamedTuple):
    path: tuple[str, ...]
    text: str


def read_manifest(
    store: Store,
    file: StoredFile,
    delivered: Collection[str],
    own_keys: Mapping[str, str | None],
    columns: Callable[[], Sequence[str]],
) -> list[Stated]:
    """Raises ``ValueError`` if it cannot be understood, or states nothing.

    :param delivered: The files' names, without their folders.
    :param columns: Gives the files' columns, and is called only if a key may be the total of one.
    """
    with store.open(file.url) as stream:
        content = stream.read(LARGEST_MANIFEST + 1)
    if len(content) > LARGEST_MANIFEST:
        raise ValueError(f"It is larger than the limit of {LARGEST_MANIFEST >> 20} MiB.")
    reader = _ManifestReader(set(delivered), {_squashed(key): fact for key, fact in own_keys.items()}, columns)
    try:
        layout = read_layout(content, reader.is_key)
    except (ValueError, LookupError, RecursionError, SyntaxError, TypeError, csv.Error):
        raise ValueError(f"It is cut short, or in a layout that is not known. {_NOTHING}") from None
    try:
        entries = list(reader.entries(layout))
    except RecursionError:
        entries = []
    itself = file.url.rpartition("/")[2]
    entries = [entry for entry in entries if entry != Stated() and _base(entry.name or "") != itself]
    if not entries:
        raise ValueError(_NOTHING)
    return entries


@dataclass
class _ManifestReader:
    delivered: set[str]
    own_keys: Mapping[str, str | None]
    list_columns: Callable[[], Sequence[str]]

    def is_key(self, key: str) -> bool:
        return _squashed(key) in self.own_keys or _usual_fact(_squashed(key)) is not None

    def entries(
        self, node: Any, path: tuple[str, ...] = (), name: str | None = None, listed: bool = False
    ) -> Iterator[Stated]:
        """Those of the files that ``node`` lists, and then its own."""
        pairs, inner = list[_Pair](), list[Stated]()
        self._gather(node, path, pairs, inner)
        named = [entry for entry in inner if entry.name]
        if not named:
            name = name or self._name_in(pairs, listed)
        # Facts that are listed under a file, such as its checksums, are that file's.
        for entry in inner:
            entry.name = entry.name or name
        yield from inner
        yield self._state(pairs, name, len(named), listed)

    def _gather(self, node: Any, path: tuple[str, ...], pairs: list[_Pair], inner: list[Stated]) -> None:
        if self._own_fact(path) is None or (isinstance(node, dict | list) and _is_description(path)):
            return
        is_ours = not _is_about_another(path)
        if isinstance(node, list):
            for item in map(_unpaired, node):
                if isinstance(item, str) and is_ours and (self._is_file(item) or _is_file_list(path)):
                    inner.append(Stated(_as_path(item)))
                elif isinstance(item, dict) and is_ours and (len(item) > 1 or self._names_file(item, path)):
                    inner += self.entries(item, path, listed=True)
                else:
                    self._gather(item, path, pairs, inner)
        elif isinstance(node, dict):
            for key, value in _unpaired(node).items():
                if is_ours and (self._is_file(key) or (_is_file_list(path) and self._is_keyed(node))):
                    label = path if path and self._fact(path) not in (None, "file", "files") else ("column_2",)
                    inner += self.entries(value, () if isinstance(value, dict) else label, _as_path(key))
                elif is_ours and isinstance(value, dict) and self._names_file(value, (*path, key)) and len(node) > 1:
                    self._gather_file(value, (*path, key), pairs, inner, siblings=node)
                else:
                    self._gather(value, path if key in ("", "value") and path else (*path, key), pairs, inner)
        elif node is not None or path:
            pairs.append(_Pair(tuple(filter(None, path)) or ("column_1",), "" if node is None else str(node).strip()))

    def _gather_file(
        self, node: Any, path: tuple[str, ...], pairs: list[_Pair], inner: list[Stated], siblings: dict[str, Any]
    ) -> None:
        """The only file's facts may stand beside it. Of several files, each keeps its own."""
        if sum(isinstance(each, dict) and self._names_file(each, path) for each in siblings.values()) == 1:
            self._gather(node, path, pairs, inner)
        elif not _is_about_another(path):
            inner += self.entries(node, path, listed=True)

    def _is_keyed(self, files: dict[str, Any]) -> bool:
        return all(isinstance(facts, dict) and not self.is_key(key) for key, facts in files.items())

    def _is_file(self, text: str) -> bool:
        return _base(text) in self.delivered or bool(DATA_FILE.fullmatch(_base(text)))

    def _names_file(self, record: dict[str, Any], path: tuple[str, ...]) -> bool:
        pairs = [_Pair((*path, key), value) for key, value in record.items() if isinstance(value, str)]
        return self._name_in(pairs, listed=False) is not None

    def _name_in(self, pairs: Sequence[_Pair], listed: bool) -> str | None:
        """The plainest that there is. A ``name`` may be the feed's, and a ``path`` a folder."""
        found: list[tuple[int, str]] = []
        for path, text in pairs:
            fact = self._fact(path)
            if text.lower() in (*_NO_VALUE, "total") or self._own_fact(path) is None:
                continue
            is_ours = fact is None and not _is_about_another(path[:-1])
            if fact in ("file", "file?", "files", "unlabelled") and self._is_file(text):
                found.append((0 if fact == "file" else 1 if _base(text) in self.delivered else 2, text))
            elif (fact == "file" or (listed and (is_ours or fact == "file?"))) and text in self._stems:
                found.append((3, self._stems[text]))
            elif fact == "file" or (fact == "file?" and listed and _is_file_list(path[:-1])):
                found.append((4, text))
            elif is_ours and _base(text) in self.delivered:
                found.append((5, text))
        return _as_path(min(found)[1]) if found else None

    @cached_property
    def _stems(self) -> dict[str, str]:
        stems = [name.partition(".")[0] for name in self.delivered]
        return dict(zip(stems, self.delivered, strict=True)) if len(set(stems)) == len(stems) else {}

    @cached_property
    def _columns(self) -> dict[str, str]:
        return {_squashed(name): name for name in self.list_columns()}

    def _own_fact(self, path: tuple[str, ...]) -> str | None:
        """``None`` for a key that is to be ignored, and empty for one that the user has not named."""
        keys = (_squashed("".join(path[start:])) for start in range(len(path) if self.own_keys else 0))
        return next((self.own_keys[key] for key in keys if key in self.own_keys), "")

    def _fact(self, path: tuple[str, ...]) -> str | None:
        if own := self._own_fact(path):
            return own
        if re.fullmatch(r"column_\d+", path[-1]):
            return "unlabelled"
        if _is_about_another(path[:-1]):
            return None
        if len(path) > 1 and path[-2].lower() == "sums":
            return f"sum_{path[-1]}"
        if path[-1].lower().startswith("sum_") and not self._summed_column(path[-1]):
            return f"sum_{path[-1][len('sum_') :]}"
        # With its parent first, as in {"lines": {"count": 3}} or {"totals": {"amount": 5}}.
        keys = ["".join(path[-2:]), path[-1]]
        if usual := next(filter(None, (_usual_fact(_squashed(key)) for key in keys)), None):
            return usual
        return next((f"sum_{column}" for key in keys if (column := self._summed_column(key))), None)

    def _summed_column(self, key: str) -> str | None:
        if not (found := _SUM.fullmatch(_squashed(key))):
            return None
        return self._columns.get(found[1] or found[2]) or self._columns.get(found[0])

    def _state(self, pairs: Sequence[_Pair], name: str | None, files_listed: int, listed: bool) -> Stated:
        stated, facts = Stated(name), [self._fact(path) for path, _ in pairs]
        with_header = any(
            re.fullmatch("includes?header|headerincluded", _squashed(path[-1])) and text.lower() in ("true", "y", "yes")
            for path, text in pairs
        )
        for (path, text), fact in zip(pairs, facts, strict=True):
            if fact == "rows?":
                is_plain = not {"rows", "lines"} & set(facts) and facts.count(fact) == 1
                fact = "files" if files_listed and text == str(files_listed) else "rows" if is_plain else None
            if fact == "state" and text.lower() in _NOT_FINISHED:
                raise ValueError(f"Its {_shown(path)} says that the export did not finish. Ask the sender for another.")
            if fact in ("file", "file?", "state") or (fact == "files" and (listed or not text.isdecimal())):
                continue
            if fact == "unlabelled":
                _add_unlabelled(stated, text)
            elif fact is None or _is_vague(fact, text):
                if fact or _may_state(path, text):
                    stated.unknown.append(_shown(path))
                    stated.unknown_counts += [_shown(path)] if _may_count_rows(path, text) else []
            else:
                _add(stated, "lines" if fact == "rows" and with_header else fact, path, text)
        return stated


def _is_vague(fact: str, text: str) -> bool:
    """Empty, a word where a number belongs, or a size that is rounded, as in ``1.2 MB``."""
    if fact == "checksum":
        return text.lower() in _NO_VALUE
    return not re.search(r"\d", text) or (fact == "size" and bool(re.search("(?i)[kmgt]i?b?$", text)))


def _add(stated: Stated, fact: str, path: tuple[str, ...], text: str) -> None:
    try:
        if fact == "checksum":
            stated.checksums.append(_read_checksum(text, is_crc="crc32" in _squashed("".join(path))))
        elif fact.startswith("sum_"):
            stated.sums.append((fact[len("sum_") :], _read_amount(text)))
        else:
            stated.counts.append((fact, _read_count(text)))
    except (ValueError, LookupError, ArithmeticError):
        if fact == "checksum" and _ALGORITHM.fullmatch(text):
            return  # It names the algorithm.
        kind = "an MD5, SHA or CRC-32 checksum" if fact == "checksum" else "a number"
        raise ValueError(
            f"Its {_shown(path)} is not {kind}. Ask the sender, or set it to null in manifest_keys to ignore it."
        ) from None


def _add_unlabelled(stated: Stated, text: str) -> None:
    if HEX_DIGEST.fullmatch(text):
        _add(stated, "checksum", ("checksum",), text)
    elif re.fullmatch(r"\d{1,3}(,\d{3})+|\d{1,30}", text) and not _DATE_DIGITS.fullmatch(text):
        stated.counts.append(("number", _read_count(text)))
    elif re.fullmatch(r"-?[\d,]+\.\d+", text):
        stated.unknown.append("number without a label")


def _read_count(text: str) -> int:
    if not (found := _WHOLE_NUMBER.fullmatch(text)):
        raise ValueError(text)
    return int(re.sub(r"\D", "", found[1]))


def _read_amount(text: str) -> Decimal:
    digits = re.sub(r"[\s$€£']|^[A-Z]{3}|[A-Z]{3}$", "", text)
    has_groups = re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+", digits) or digits.rfind(".") > digits.rfind(",")
    amount = Decimal(digits.replace(",", "") if has_groups else digits.replace(".", "").replace(",", "."))
    if not amount.is_finite():
        raise ValueError(text)
    return amount


def _read_checksum(text: str, *, is_crc: bool) -> tuple[str, str]:
    digits = re.sub(r"(?i)^(md5|sha-?\d+|crc32)[:=-] ?|^0x", "", text).replace(" ", "").rpartition(":")[2]
    if is_crc:
        return "crc32", f"{int(digits, 16 if len(digits) == 8 or not digits.isdecimal() else 10):08x}"
    is_hex = re.fullmatch("[0-9a-fA-F]+", digits)
    digest = bytes.fromhex(digits) if is_hex else base64.b64decode(digits, validate=True)
    return _HASH_BY_BYTES[len(digest)], digest.hex()


def _unpaired(node: Any) -> Any:
    """``{"name": "rows", "value": 2}`` is ``{"rows": 2}``."""
    if isinstance(node, dict) and len(node) == 2:
        (label, key), (other, value) = sorted(node.items(), key=lambda item: item[0].lower() == "value")
        if label.lower() in ("name", "key") and other.lower() == "value" and isinstance(key, str):
            return {key: value}
    return node


def _may_state(path: tuple[str, ...], text: str) -> bool:
    """Its words name a count, size, total or checksum, or it is a number of things, as in ``claims: 1000``."""
    if not (re.search(r"\d", text) or len(text) > 15) or _ALGORITHM.fullmatch(text) or _is_about_another(path[:-1]):
        return False
    return _is_number_of(path, text) or any(_MAY_STATE.search(" ".join(words_of(key))) for key in path)


def _is_number_of(path: tuple[str, ...], text: str) -> bool:
    words = " ".join(words_of(" ".join(path)))
    return bool(re.search(r"(?<!statu)(?<!second)(?<!\b[mt])(?<!s)s$", words) and re.fullmatch(r"[1-9]\d*", text))


def _may_count_rows(path: tuple[str, ...], text: str) -> bool:
    words = " ".join(words_of(" ".join(path)))
    if not _WHOLE_NUMBER.fullmatch(text) or _NEVER_ROWS.search(words) or _is_about_another(path):
        return False
    return _is_number_of(path, text) or any(_COUNTS.search(" ".join(words_of(key))) for key in path)


def _shown(path: tuple[str, ...]) -> str:
    """Keys below the telling one may be values, as in totals by customer."""
    telling = next((place for place, key in enumerate(path) if _MAY_STATE.search(" ".join(words_of(key)))), -1)
    key = path[telling]
    return f"key '{key}'" if re.fullmatch(r"[\w .()#-]{1,60}", key) and not re.search(r"\d{4}", key) else "key"


def _is_about_another(path: tuple[str, ...]) -> bool:
    return any(map(_has_other_subject, path))


@lru_cache(maxsize=1024)
def _has_other_subject(key: str) -> bool:
    return bool(_OTHER_SUBJECT.search(" ".join(words_of(key))))


def _is_description(path: tuple[str, ...]) -> bool:
    return bool(path and _DESCRIPTION.fullmatch(_squashed(path[-1])))


def _is_file_list(path: tuple[str, ...]) -> bool:
    return bool(path and _FILE_LIST.fullmatch(_squashed(path[-1])))


@lru_cache(maxsize=1024)
def _usual_fact(key: str) -> str | None:
    return next((fact for fact, pattern in _FACTS.items() if len(key) < 60 and re.fullmatch(pattern, key)), None)


def _squashed(key: str) -> str:
    return re.sub(r"[\W_]", "", key.lower().replace("#", "number"))


def _as_path(name: str) -> str:
    return (name.partition("?")[0] if "://" in name else name).replace("\\", "/").removeprefix("./")


def _base(name: str) -> str:
    return _as_path(name).rpartition("/")[2]
