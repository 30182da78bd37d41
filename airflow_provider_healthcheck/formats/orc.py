"""ORC, a stripe at a time."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import orc

from airflow_provider_healthcheck.formats.columns import Reading
from airflow_provider_healthcheck.formats.rows import Contents, UnreadableError
from airflow_provider_healthcheck.formats.streams import Plain
from airflow_provider_healthcheck.formats.typed import Batch, contents_of

_BATCH_ROWS = 1 << 16


def open_orc(plain: Plain, reading: Reading) -> Contents:
    return contents_of("orc", _batches(plain), reading, states_types=True)


def _batches(plain: Plain) -> Iterator[Batch]:
    stream = plain.seekable()
    with plain.tap.decoding("ORC file"):
        file, rows = orc.ORCFile(stream), 0
        for stripe in (_read_stripe(file, number) for number in range(file.nstripes)):
            # ORC has no checksums, and text that is not valid would fail far from here.
            stripe.validate(full=True)
            rows += len(stripe)
            for start in range(0, len(stripe), _BATCH_ROWS):
                yield Batch.of(stripe.slice(start, _BATCH_ROWS))
        if rows != file.nrows:
            raise ValueError("The stripes hold another number of rows than the footer.")
        if not rows:
            yield Batch.of(pa.RecordBatch.from_pylist([], file.schema))


def _read_stripe(file: orc.ORCFile, number: int) -> pa.RecordBatch:
    try:
        stripe = file.read_stripe(number)
    except pa.ArrowInvalid as error:
        if "out of range for nanosecond" in str(error):
            raise _out_of_range() from None
        raise
    if any(_has_wrapped(values) for values in stripe.columns if pa.types.is_timestamp(values.type)):
        raise _out_of_range()
    return stripe


def _has_wrapped(times: pa.Array) -> bool:
    """Before version 25, pyarrow reads 9999-12-31 as a time in 1816. No true time before 1970 has such nanoseconds."""
    early = times.filter(pc.less(times.cast(pa.int64()), 0))
    return bool(pc.max(pc.nanosecond(early)).as_py())


def _out_of_range() -> UnreadableError:
    return UnreadableError(
        "It has a timestamp outside the years 1678 to 2261, such as 9999-12-31, which cannot be read from ORC. "
        "Have that column sent as a date or as text, or the file as Parquet."
    )
