"""Cutting valid JSON objects into columns of text, with no loop over them. Every number keeps its digits.

A JSON library would build an object for each value, or round a long decimal. Once a proof has shown that the text is
valid, all that is left to find is which commas, colons and brackets stand outside strings.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial

import pyarrow as pa
import pyarrow.compute as pc
import stringzilla

from airflow_provider_healthcheck.formats.arrays import array_over, bytes_of, cut_at, only, outside_quotes
from airflow_provider_healthcheck.formats.blocks import holds
from airflow_provider_healthcheck.formats.json.patterns import is_compact

_CLASSES = (b'"', b" \t\r\n", b"{[", b"}]", b",", b":", b"\x01")
_QUOTE, _SPACE, _OPEN, _CLOSE, _COMMA, _COLON, _CELL = (pa.scalar(code, pa.uint8()) for code in range(1, 8))
_BACKSLASH, _QUOTE_MARK = (pa.scalar(byte, pa.uint8()) for byte in b'\\"')
_TO_CLASS = bytes(next((code for code, marks in enumerate(_CLASSES, 1) if byte in marks), 0) for byte in range(256))
_TO_PUNCTUATION = _TO_CLASS.translate(b"\0\0\0\3\4\5".ljust(256, b"\0"))
_TO_DEPTH_CHANGE = b"\0\0\0\1\xff".ljust(256, b"\0")
_PLACES = pa.arange(0, 1 << 18).cast(pa.int32())
_ROUND_A_VALUE = ": \t\r\n"
_ESCAPE = re.compile(r"(?:\\u....)+|\\.")


class Members:
    """The top-level members of each object in a text, where only commas and spaces stand between the objects."""

    def __init__(self, text: bytes, leads: Sequence[bytes] = ()) -> None:
        """With ``leads``, the objects are proven to be regular. That mostly spares finding strings and colons."""
        self._text, self._leads = text, leads
        if leads:
            classes = array_over(pa.uint8(), stringzilla.translate(text, _TO_PUNCTUATION))
            self._find_marks(classes, pc.greater_equal(classes, _OPEN))
            if self._has_only_leads() or self._drop_other_commas():
                return
            self._leads = ()
        classes, outside = _classify(text)
        self._find_marks(classes, pc.and_(pc.greater_equal(classes, _OPEN), outside))

    def _find_marks(self, classes: pa.Array, is_mark: pa.Array) -> None:
        kinds = pc.take(classes, marks := _places_of(is_mark), boundscheck=False)
        self._is_flat = b"\3\3" not in (order := bytes_of(kinds)).translate(None, b"\5\6")
        if not self._is_flat:
            depths = pc.cumulative_sum(array_over(pa.int8(), stringzilla.translate(order, _TO_DEPTH_CHANGE)))
            outermost = pc.equal(depths, pc.not_equal(kinds, _CLOSE).cast(pa.int8()))
            marks, kinds = marks.filter(outermost), kinds.filter(outermost)
        self._keep_marks(marks, kinds)

    def _keep_marks(self, marks: pa.Array, kinds: pa.Array) -> None:
        self._marks, self._kinds = marks, kinds
        self._openings = _places_of(pc.equal(kinds, _OPEN))
        self.rows: int = len(self._openings)

    def _has_only_leads(self) -> bool:
        """Whether each object ends right after its last lead, which a comma in one of its strings would put off."""
        return not pc.equal(self._kinds[len(self._leads) :].take(self._openings), _CLOSE).false_count

    def _drop_other_commas(self) -> bool:
        """Keep those that have a quote as far behind them as a lead's comma has. Returns whether that is enough."""
        gaps = {lead.index(b'"') for lead in self._leads[1:]}
        if len(gaps) != 1:
            return False
        behind = pc.min_element_wise(pc.add(self._marks, gaps.pop()), len(self._text) - 1)
        is_quoted = pc.equal(array_over(pa.uint8(), self._text).take(behind), _QUOTE_MARK)
        kept = pc.or_(is_quoted, pc.not_equal(self._kinds, _COMMA))
        self._keep_marks(self._marks.filter(kept), self._kinds.filter(kept))
        return self._has_only_leads()

    def spans(self, places: Sequence[int]) -> Iterator[tuple[int, int]]:
        """Where the objects at these places start and end."""
        chosen = pa.array(places, pa.int64())
        starts, ends = (self._marks.filter(pc.equal(self._kinds, kind)).take(chosen) for kind in (_OPEN, _CLOSE))
        return zip(starts.to_pylist(), pc.add(ends, 1).to_pylist(), strict=True)

    def in_order(self, count: int) -> Callable[[int], pa.Array] | None:
        """Gives the first member of each object, or the second and so on, if every object has this many."""
        if self._leads:
            marks = self._marks.cast(pa.int64())
            bounds = pc.add(marks[:-1], pc.multiply(marks[1:], 1 << 32))
            return partial(self._after_lead, bounds)
        order = bytes_of(self._kinds)
        first = order.index(b"\3")
        unit = b"\5" * first + b"\3" + b"\5".join([b"\6"] * count) + b"\4"
        if order != unit * self.rows:
            return None
        return lambda place: self._pieces.take(pa.arange(first + 2 * place + 1, len(order), len(unit)))

    def _after_lead(self, bounds: pa.Array, place: int) -> pa.Array:
        """Each of ``bounds`` holds a mark and the next. Read as two offsets, they make every other text a member."""
        _, offsets = pc.add(bounds[place:].take(self._openings), len(self._leads[place])).buffers()
        texts = pa.Array.from_buffers(pa.string(), 2 * self.rows - 1, [None, offsets, pa.py_buffer(self._text)])
        return texts.take(pa.arange(0, len(texts), 2))

    @cached_property
    def names(self) -> list[str]:
        """The keys, each once or more."""
        return [json.loads(piece[1:]) for piece in self._keys.dictionary.to_pylist()]

    def grouped(self, groups: Sequence[int]) -> Iterator[tuple[int, pa.Array, pa.Array]]:
        """Given a group for each of ``names``: every group that occurs, its members, and the object that each is in."""
        of_member = pa.array(groups, pa.int32()).take(self._keys.indices)
        order, start = pc.sort_indices(of_member), 0
        objects = pc.cumulative_sum(pc.equal(self._kinds, _OPEN).cast(pa.int32()), start=-1)
        colons, runs = self._colons.take(order), pc.run_end_encode(of_member.take(order))
        for group, end in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
            yield group, self._pieces.take(colons[start:end]), objects.take(colons[start:end])
            start = end

    def shapes(self) -> tuple[list[list[str]], pa.Array]:
        """Each set of keys that occurs, and which of them each object has."""
        # The hash of an empty name would be 0, and add nothing.
        weights = pa.array([hash(f"{name}:") for name in self.names], pa.int64()).take(self._keys.indices)
        sums = pc.cumulative_sum(pa.concat_arrays([pa.array([0], pa.int64()), weights]))
        counts = pc.cumulative_sum(pc.equal(self._kinds, _COLON).cast(pa.int32()))
        starts, ends = (counts.filter(pc.equal(self._kinds, kind)) for kind in (_OPEN, _CLOSE))
        shapes = (signatures := pc.subtract(sums.take(ends), sums.take(starts))).dictionary_encode()
        firsts = pc.index_in(shapes.dictionary, signatures)
        bounds = zip(starts.take(firsts).to_pylist(), ends.take(firsts).to_pylist(), strict=True)
        return [[self.names[key] for key in self._keys.indices[a:b].to_pylist()] for a, b in bounds], shapes.indices

    def texts(self, members: pa.Array, *, tidy: bool) -> tuple[pa.Array, pa.Array]:
        """What ``cell_text`` gives for each value, and which are numbers or booleans.

        :param tidy: Whether a nested value must also have the spaces and escapes that it gives.
        """
        values = pc.ascii_trim(members.cast(pa.string()), _ROUND_A_VALUE)
        values = only(values, pc.not_equal(values, "null"))
        quoted = pc.starts_with(values, '"').fill_null(False)
        texts = pc.ascii_trim(values, '"') if quoted.true_count else values
        typed = pc.and_not(values.is_valid(), quoted)
        if self._has_escapes and (escaped := pc.and_kleene(quoted, pc.match_substring(values, "\\"))).true_count:
            decoded = json.loads(f"[{','.join(values.filter(escaped).to_pylist())}]")
            texts = pc.replace_with_mask(texts, escaped, pa.array(decoded, pa.string()))
        if self._is_flat or not typed.true_count:
            return texts, typed
        nested = pc.or_(pc.starts_with(values, "{"), pc.starts_with(values, "[")).fill_null(False)
        if tidy and nested.true_count:
            whole = nested.true_count == len(values)
            tidied = _spaced if is_compact(self._leads) and not self._has_escapes else _tidy
            texts = tidied(values) if whole else pc.replace_with_mask(texts, nested, tidied(values.filter(nested)))
        return texts, pc.and_not(typed, nested)

    @cached_property
    def _pieces(self) -> pa.Array:
        """Each runs from one mark to the next, so a key stands in the one before a colon's."""
        return cut_at(self._text, self._marks.cast(pa.int64()))

    @cached_property
    def _colons(self) -> pa.Array:
        return pc.indices_nonzero(pc.equal(self._kinds, _COLON)).view(pa.int64())

    @cached_property
    def _keys(self) -> pa.DictionaryArray:
        return self._pieces.take(pc.subtract(self._colons, 1)).dictionary_encode()

    @cached_property
    def _has_escapes(self) -> bool:
        return b"\\" in self._text


def plain_texts(members: pa.Array) -> pa.Array:
    """The same for values that are known to be numbers, booleans or dates, whether in quotes or not, or else empty."""
    texts = pc.ascii_trim(members.cast(pa.string()), _ROUND_A_VALUE + '"')
    return only(texts, pc.and_(pc.not_equal(texts, "null"), pc.not_equal(texts, "")))


def _places_of(mask: pa.Array) -> pa.Array:
    """As ``indices_nonzero`` but in 32 bits, and twice as quick, since the numbers that it filters are at hand."""
    parts = {at: mask[at : at + len(_PLACES)] for at in range(0, len(mask) or 1, len(_PLACES))}
    found = [pc.add(_PLACES[: len(part)].filter(part), pa.scalar(at, pa.int32())) for at, part in parts.items()]
    return pa.concat_arrays(found)


def _classify(text: bytes) -> tuple[pa.Array, pa.Array]:
    """The class of each byte, and whether an even number of quotes stands up to it."""
    classes = array_over(pa.uint8(), stringzilla.translate(text, _TO_CLASS))
    is_quote = pc.equal(classes, _QUOTE)
    if holds(text, b'\\"'):
        before = b" " + (text.replace(b"\\\\", b"__") if holds(text, b'\\\\"') else text)
        is_quote = pc.and_(is_quote, pc.not_equal(array_over(pa.uint8(), before, len(text)), _BACKSLASH))
    return classes, outside_quotes(is_quote)


def _spaced(values: pa.Array) -> pa.Array:
    """As ``_tidy``, for the nested values of regular records that are compact."""
    return pc.replace_substring(pc.replace_substring(values, ",", ", "), '":', '": ')


def _tidy(values: pa.Array) -> pa.Array:
    """With one space after each comma and colon and no other, and only the escapes that are needed."""
    text = bytes_of(pc.binary_replace_slice(values, 0, 0, "\x01")) + b"\x01"
    if b"\\" in text:
        text = _ESCAPE.sub(lambda escape: _plainest(escape[0]), text.decode()).encode()
    (classes, outside), data = _classify(text), array_over(pa.uint8(), text)
    if (spaces := pc.and_(pc.equal(classes, _SPACE), outside)).true_count:
        classes, outside, data = (each.filter(pc.invert(spaces)) for each in (classes, outside, data))
    marks = pc.indices_nonzero(pc.and_(pc.greater_equal(classes, _COMMA), outside))
    _, offsets, spaced = pc.binary_replace_slice(cut_at(data.buffers()[1], marks), 1, 1, " ").buffers()
    starts = array_over(pa.int64(), offsets, len(marks)).filter(pc.equal(classes.take(marks), _CELL))
    return pc.ascii_ltrim(cut_at(spaced, starts).cast(pa.string()), "\x01 ")


@lru_cache(maxsize=1 << 14)
def _plainest(escape: str) -> str:
    return json.dumps(json.loads(f'"{escape}"'), ensure_ascii=False)[1:-1]
