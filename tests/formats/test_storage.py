from decimal import Decimal

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from airflow_provider_healthcheck.formats.arrays import arrow_type
from airflow_provider_healthcheck.formats.types import Number
from airflow_provider_healthcheck.formats.written import Storage, Written

NUMBERS = st.one_of(
    st.from_regex(r"-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,24})?([eE]-?[12]?[0-9])?", fullmatch=True),
    st.floats(allow_nan=False, allow_infinity=False).map(repr),
)


def type_for(*chunks):
    storage = Storage("float", as_csv=False)
    for numbers in chunks:
        storage.add(Written.of(pa.chunked_array([numbers]), True, quoted=False), Number("float"))
    return storage.type


@given(st.lists(st.lists(NUMBERS, min_size=1, max_size=3), min_size=1, max_size=3))
def test_the_type_for_stored_numbers_gives_each_of_them_back(chunks):
    kind, numbers = type_for(*chunks), [text for chunk in chunks for text in chunk]
    if kind == "float":
        assert all(Decimal(repr(float(text))) == Decimal(text) for text in numbers)
    elif kind != "string":
        assert pa.array(map(Decimal, numbers), arrow_type(kind)).to_pylist() == list(map(Decimal, numbers))


def test_it_is_the_narrowest_that_does():
    assert type_for(["1.5", "2"], ["191.61083249749248", "1e-7"]) == "float"
    assert type_for(["1.5", "2"], ["0.12345678901234567891"]) == "decimal(38,20)"
    assert type_for(["1e25"], ["0.12345678901234567891"]) == "string"
