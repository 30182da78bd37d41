"""A column's values as they are written."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.formats.arrays import matches
from airflow_provider_healthcheck.formats.columns import Reading, as_written, typed_mark
from airflow_provider_healthcheck.formats.conventions import Signs
from airflow_provider_healthcheck.formats.tally import Tally


@dataclass(frozen=True)
class Written:
    """Some of a column's values, without the empty ones."""

    texts: pa.ChunkedArray
    typed: pa.ChunkedArray
    """The text of those that their file stores as numbers or dates."""
    quoted: bool
    """Whether the file could have stored ``texts`` as numbers, and chose not to."""

    @classmethod
    def of(cls, values: pa.ChunkedArray, is_typed: pa.ChunkedArray | bool, *, quoted: bool) -> "Written":
        values = pc.utf8_trim_whitespace(values.cast(pa.string()))
        filled = pc.not_equal(values, "")
        texts, typed = (values.filter(pc.and_(filled, kind)) for kind in (pc.invert(is_typed), is_typed))
        return cls(texts, typed, quoted)

    def first_distinct(self, count: int) -> list[str]:
        return [text for values in (self.texts, self.typed) for text in values.unique()[:count].to_pylist()]

    def count(self, patterns: Mapping[str, str]) -> Signs:
        texts, counts = pc.value_counts(self.texts).flatten()
        found = {sign: pc.sum(counts.filter(matches(texts, form))).as_py() or 0 for sign, form in patterns.items()}
        return Counter(found)


def take_written(table: pa.Table, tally: Tally, reading: Reading) -> tuple[dict[str, Written], pa.Table]:
    """The columns that ``Reading.with_written`` asks for, and the table without what was added only for that."""
    stored = {column_key(name) for name, kind in (tally.stored_types or {}).items() if kind != "string"}
    quoted = tally.is_json and tally.format != "xml"  # XML is read as JSON, but those quotes are our own.
    of_folders = {column_key(column.name) for column in tally.fields if column.from_folder} if quoted else ()
    found, written = dict(zip(table.column_names, table.columns, strict=True)), {}
    for key in reading.with_written:
        if (name := reading.expected[key].name) in found:
            texts, is_typed = found.get(as_written(name), found[name]), found.pop(typed_mark(name), False)
            written[key] = Written.of(texts, key in stored or is_typed, quoted=quoted and key not in of_folders)
            if reading.expected[key].rules.pattern is None:
                found.pop(as_written(name), None)
    return written, table.select(list(found))
