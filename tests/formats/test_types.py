from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import chain, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_provider_healthcheck.formats.columns import guess_from
from airflow_provider_healthcheck.formats.types import (
    DAY_OR_MONTH_FIRST,
    NAMED_MONTH,
    YEAR_FIRST,
    standard_spelling,
    stated_spelling,
)

SPELLINGS = [
    *map(
        standard_spelling,
        ["int", "float", "decimal(5,2)", "decimal(2,2)", "decimal(38,0)", "bool", "date", "timestamp"],
    ),
    *(stated_spelling("decimal(12,2)", example) for example in ["1.234,56", "1,234.56", "1 234,56"]),
    *(
        stated_spelling("timestamp", layout)
        for layout in ["%d/%m/%y", "%Y%m%d%H%M%S", "%b %d, %Y %I:%M %p", "%d.%m.%Y"]
    ),
]


@pytest.mark.parametrize("spelling", SPELLINGS, ids=repr)
@given(data=st.data())
def test_whatever_a_pattern_proves_can_be_parsed(spelling, data):
    patterns = [spelling.pattern, spelling.native or spelling.pattern]
    assert spelling.fits(data.draw(st.from_regex(data.draw(st.sampled_from(patterns)), fullmatch=True)))


def test_the_pattern_of_a_date_is_the_calendar():
    def exists(*parts):
        try:
            return bool(date(*parts))
        except ValueError:
            return False

    regex = standard_spelling("date").regex
    for year, month, day in product([0, 1, 1900, 2000, 2023, 2024, 2100, 9999], range(14), range(33)):
        assert bool(regex.fullmatch(f"{year:04}-{month:02}-{day:02}")) == exists(year, month, day)


@pytest.mark.parametrize(
    ("column_type", "text", "value"),
    [
        ("int", "+007", 7),
        ("int", "12.0", 12),
        ("int", "9223372036854775807", 2**63 - 1),
        ("decimal(5,2)", "1.250E+01", Decimal("12.50")),
        ("decimal(5,2)", "1.5000", Decimal("1.50")),
        ("float", ".5", 0.5),
        ("bool", "Y", True),
        ("date", "2026-03-01 00:00:00", date(2026, 3, 1)),
        ("timestamp", "2026-03-01T01:30:00+02:00", datetime(2026, 2, 28, 23, 30, tzinfo=UTC)),
        ("timestamp", "2026-03-01 12:05 AM", datetime.fromisoformat("2026-03-01 00:05")),
    ],
)
def test_usual_forms_give_their_value(column_type, text, value):
    assert standard_spelling(column_type).parse(text) == value


@pytest.mark.parametrize(
    ("column_type", "text"),
    [
        *(
            ("int", text)
            for text in ["1.5", "1.000", "0x10", "1_000", "1.23457E+11", "9223372036854775808", "１２", "NA"]
        ),
        *(("decimal(5,2)", text) for text in ["1.234", "1000", "1e3", "$5", "1,5"]),
        *(("float", text) for text in ["NaN", "inf", "1e999", "."]),
        *(("date", text) for text in ["2026-02-30", "01/02/03", "2026-03-01 10:00", "46082"]),
        ("timestamp", "2026-03-01 24:00"),
        ("bool", "2"),
    ],
)
def test_text_that_a_cast_would_round_or_guess_at_does_not_fit(column_type, text):
    assert not standard_spelling(column_type).fits(text)


@pytest.mark.parametrize("layout", [*YEAR_FIRST, *NAMED_MONTH, *chain(*DAY_OR_MONTH_FIRST)])
def test_a_date_in_any_known_layout_is_inferred_with_or_without_its_zeros(layout):
    texts = [date(2027, 5, 13).strftime(one) for one in (layout, layout.replace("%m", "%-m"))]
    assert {guess_from([case(text)]).settled.type for text in texts for case in (str, str.upper)} == {"date"}
