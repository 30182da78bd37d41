"""Reading JSON as a stream of blocks. Each is matched against the pattern of a good record, and the rest is decoded.

If that leaves many, the block is only proven to hold valid objects, and their values are checked by the column.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import cast

from airflow_provider_healthcheck.formats import blocks
from airflow_provider_healthcheck.formats.blocks import Patience, Proof, count_lines, count_marks
from airflow_provider_healthcheck.formats.columns import SAMPLE_ROWS, Reading
from airflow_provider_healthcheck.formats.json.envelopes import Envelope
from airflow_provider_healthcheck.formats.json.framing import Framing, Item, Lines, Values, closed, whole_characters
from airflow_provider_healthcheck.formats.json.not_rows import JSON_REFUSALS, Refusals, check_not_a_reply
from airflow_provider_healthcheck.formats.json.patterns import GoodPattern, ValidPattern
from airflow_provider_healthcheck.formats.json.picking import pick_records
from airflow_provider_healthcheck.formats.json.precedent import JsonPrecedent, Record
from airflow_provider_healthcheck.formats.json.records import JsonChunk, KeyWatch, ObjectLayout
from airflow_provider_healthcheck.formats.rows import (
    LONGEST_RECORD,
    BadRow,
    Chunk,
    Contents,
    RowOrigin,
    Untyped,
    as_json,
    check_column_count,
    merge_guesses,
    record_too_long,
)

_SAMPLE_BYTES = 1 << 18
_SMALL_FILE_PIECES = 3


def open_json_lines(pieces: Iterator[bytes], reading: Reading, says: Refusals = JSON_REFUSALS) -> Contents:
    source, framing = blocks.cut_blocks(pieces), Lines()
    check_top = partial(check_not_a_reply, listed=reading.listed, bare=False, says=says)
    whole, source = _if_small(source, reading)
    if whole and (contents := _by_precedent(whole, framing, reading, check_top)):
        return contents
    head, *rest = islice(source, 2)
    if rest and rest[0].find(b"\n") == len(rest[0]) - 1:  # A last line with no line end comes as a block of its own.
        head += rest.pop()
    blocks.check_utf8(head)
    sample = list(chain.from_iterable(islice(framing.items(head), SAMPLE_ROWS)))
    if len(sample) > 1 or not rest:
        check_top([item.value for item in sample])
    scanner = _JsonScanner(framing, sample, reading, head)
    scan = partial(scanner.scan, leaves_lines=reading.leaves_lines)
    return scanner.contents(blocks.scan_blocks(chain([head], rest, source), scan, 0))


def open_json_document(pieces: Iterator[bytes], reading: Reading, envelope: Envelope | None = None) -> Contents:
    whole, pieces = _if_small(pieces, reading)
    head = next(pieces)
    framing = Values(is_array=head.lstrip().startswith(b"["), check_closing=envelope.check if envelope else None)
    check_top = partial(check_not_a_reply, listed=reading.listed, bare=not framing.is_array)
    if not (whole and (contents := _by_precedent(framing.opened(whole), framing, reading, check_top))):
        head, sample = _read_top(head, pieces, framing)
        check_top([item.value for item in sample])
        names = max((item.value for item in sample if isinstance(item.value, dict)), key=len, default={}).keys()
        body = framing.blocks(chain([head], pieces), names)
        scanner = _JsonScanner(framing, sample, reading, first := next(body))
        contents = scanner.contents(blocks.scan_blocks(chain([first], body), scanner.scan, 0, framing.finish))
    if envelope:
        contents.paging = lambda: envelope.paging
    return contents


def _if_small(pieces: Iterator[bytes], reading: Reading) -> tuple[bytes | None, Iterator[bytes]]:
    """The whole text, if it is short and may have a precedent, and the same pieces again."""
    if not reading.precedents:
        return None, pieces
    top = list(islice(pieces, _SMALL_FILE_PIECES))
    is_small = len(top) < _SMALL_FILE_PIECES and blocks.is_utf8(whole := b"".join(top))
    return whole if is_small else None, chain(top, pieces)


def _by_precedent(
    text: bytes, framing: Framing, reading: Reading, check_top: Callable[[list[Record]], None]
) -> Contents | None:
    earlier = [one for one in reading.precedents.copy() if isinstance(one, JsonPrecedent)]
    return next(filter(None, (one.open(text, framing, reading, check_top) for one in earlier)), None)


def _read_top(head: bytes, pieces: Iterator[bytes], framing: Values) -> tuple[bytes, list[Item]]:
    """The top of a document, and the values in it: two or more, unless it has no more."""
    wanted, more = _SAMPLE_BYTES, b" "
    while True:
        while len(head) < wanted and (more := next(filter(None, pieces), b"")):
            head += more
        text = framing.opened(head[: whole_characters(head)] if more else closed(head))
        blocks.check_utf8(text)
        sample = list(islice(chain.from_iterable(framing.items(text)), SAMPLE_ROWS))
        if len(sample) > 1 or not more:
            return framing.opened(head), sample
        if len(head) - (sample[0].end if sample else 0) > LONGEST_RECORD:
            raise record_too_long(count_lines(head, 0, sample[0].end if sample else 0) + 1)
        wanted = min(2 * len(head), len(head) + LONGEST_RECORD // 4)


@dataclass
class _JsonWalk:
    chunk: JsonChunk
    is_rough: bool
    """Whether its records are only known to be valid objects."""
    holes: list[tuple[int, int]] = field(default_factory=list)
    """Where the bad ones are."""
    has_others: bool = False
    """Whether some good ones were not proven."""
    is_all_proven: bool = True


class _JsonScanner:
    def __init__(self, framing: Framing, sample: Sequence[Item], reading: Reading, head: bytes) -> None:
        records = [item.value for item in sample if isinstance(item.value, dict)]
        self._framing, self._head = framing, head
        self._layout = ObjectLayout([(item.raw, item.value) for item in sample], reading)
        self._keys = KeyWatch(self._layout, records, reading)
        self._good, self._valid = (
            GoodPattern(framing, records, self._layout, self._keys, head),
            ValidPattern(framing, records),
        )
        self._patience = Patience(self._layout.judge.keeps_values)
        reading.precedents.appendleft(JsonPrecedent(framing, self._layout, self._good, self.scan))

    def contents(self, chunks: Iterator[Chunk]) -> Contents:
        name, layout, known = self._framing.format, self._layout, self._layout.names.known
        followed, steady = self._follow(chunks), self._keys.throughout
        return Contents(
            name, layout.judge, followed, layout.cells_of, layout.guesses, known_names=known, steady_keys=steady
        )

    def scan(self, block: bytes, *, leaves_lines: bool = False) -> Chunk:
        blocks.check_utf8(block)
        guesses, judge = self._layout.guesses.copy(), self._layout.judge
        provable = not (block is self._head and self._keys.starts_new_keys)
        regular = self._good.proof(guesses, regular=True) if provable else None
        regular_end = regular(block, 0) if regular else 0
        good = self._good.proof(guesses) if provable and regular_end < len(block) else regular
        prove = good and (lambda block, start: good(block, max(start, regular_end)))
        if not self._walk(block, prove, walk := _JsonWalk(JsonChunk(guesses=guesses.copy()), is_rough=False)):
            self._walk(block, self._valid.proof(), walk := _JsonWalk(JsonChunk(guesses=guesses), is_rough=True))
        walk.chunk.pick = partial(pick_records, block, self._framing, [column.name for column in judge.fields])
        if not (walk.is_rough or judge.keeps_values or (prove and not self._good.tally_mark)):
            return walk.chunk
        if leaves_lines and judge.keeps_values and walk.is_all_proven and not walk.is_rough:
            walk.chunk.rows, walk.chunk.untyped = walk.chunk.lines, Untyped(block, judge, self.scan)
            return walk.chunk
        from airflow_provider_healthcheck.formats.json.columns import Objects
        from airflow_provider_healthcheck.formats.typed import check_batch

        leads = self._good.leads if regular_end == len(block) else ()
        objects = Objects(block, walk.holes, self._framing, self._layout, leads)
        if walk.is_rough and objects.members.rows:
            objects.watch(self._keys, walk.chunk)
        walk.chunk.rows = objects.members.rows
        if not (walk.chunk.rows and judge.fields and (walk.is_rough or judge.keeps_values)):
            return walk.chunk
        proven = [] if walk.is_rough or walk.has_others else [column for _, column in self._good.members]
        return check_batch(judge, objects.batch(walk.chunk, proven), walk.chunk)

    def _follow(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        for chunk in chunks:
            merge_guesses(self._layout.guesses, chunk.guesses)
            check_column_count(len(self._layout.guesses))
            self._keys.follow(cast(JsonChunk, chunk))
            yield chunk
        self._keys.finish()

    def _walk(self, block: bytes, prove: Proof | None, walk: _JsonWalk) -> bool:
        """False if it gave up, since too much needed the exact look."""
        chunk, look, start = walk.chunk, self._framing.looking_at(block), 0
        is_too_much = self._patience.for_block()
        while start < len(block) and not chunk.tail:
            end = prove(block, start) if prove else start
            if end == start:
                items, end, chunk.tail = look(start)
                walk.is_all_proven = False
                if not walk.is_rough and is_too_much(start, end):
                    return False
                for item in items:
                    self._take(walk, item, chunk.lines + count_lines(block, start, item.start) + 1)
            elif not walk.is_rough:
                chunk.note(chunk.lines + 1, self._keys.proven)
                if (mark := self._good.tally_mark) and not self._layout.judge.keeps_values:
                    chunk.rows += count_marks(block, mark.encode(), start, end)
            chunk.lines, start = chunk.lines + count_lines(block, start, end), end
        if chunk.tail:
            walk.holes.append((block.rindex(chunk.tail), len(block)))
        return True

    def _take(self, walk: _JsonWalk, item: Item, line: int) -> None:
        if fault := self._keys.fault_of(item.value, item.raw):
            walk.chunk.bad.append(BadRow(line, item.raw, (fault,)))
        elif walk.is_rough:
            as_json(item.value, 0)  # Refuses one that is too deep.
            self._valid.learn(item.value)
        if fault or not (walk.is_rough or self._keys.take(walk.chunk, RowOrigin(line, item.raw), item.value)):
            walk.holes.append((item.start, item.end))
        else:
            walk.has_others = True
