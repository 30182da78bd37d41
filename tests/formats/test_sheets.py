"""Every version of python-calamine gives the same cells. `make oldest-test` runs this on the oldest."""

import io
import zipfile
from datetime import date, datetime, time, timedelta

import pytest
from openpyxl import Workbook

from airflow_provider_healthcheck.formats import sheets
from tests.support.deliveries import check, clean_rows, findings, split_into
from tests.support.wrapping import zipped

ERRORS = ["#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"]


def workbook(rows, top=1, left=1):
    book, content = Workbook(), io.BytesIO()
    for line, row in enumerate(rows, top):
        for place, value in enumerate(row, left):
            book.active.cell(line, place, value)
    book.save(content)
    return content


def read_back(rows, top=1, left=1):
    [name], load = sheets.open_sheets(workbook(rows, top, left))
    return [[getattr(cell, "value", cell) for cell in row] for row in load(name)()]


@pytest.mark.parametrize("piece", [41, 64, 1 << 20])
def test_an_error_keeps_its_text_and_text_that_looks_like_its_tag_is_untouched(monkeypatch, piece):
    monkeypatch.setattr(sheets, "_PIECE", piece)
    rows = [[error, None, '<c r="A1" t="e">', error] for error in ERRORS]
    assert read_back(rows) == rows


def test_numbers_dates_and_times_keep_their_values():
    row = [0, False, None, 1.5, "a", date(2026, 4, 3), datetime.fromisoformat("2026-04-03 01:02:03.5"), time(1, 2)]
    assert read_back([[*row, timedelta(hours=30)]]) == [[*row, timedelta(hours=30)]]


def test_rows_count_from_the_top_and_columns_from_the_first_that_is_filled():
    assert read_back([["a", "#N/A"]], top=3, left=2) == [[None, None], [None, None], ["a", "#N/A"]]
    assert read_back([]) == []


@pytest.mark.parametrize(
    ("cells", "expected"), [(["x", "y"], [None, "x", "y", None]), (["w", "x", "y", "z"], ["w", "x", "y", "z"])]
)
def test_with_no_header_an_empty_first_column_is_a_margin_only_if_the_rest_are_enough(tmp_path, cells, expected):
    columns = {name: {"type": "string", "optional": name == "d"} for name in "abcd"}
    content, options = workbook([cells] * 3, left=2).getvalue(), {"name": "feed.xlsx", "structure": {"header": False}}
    report = check(tmp_path, content, columns, split=split_into(tmp_path), **options)
    assert clean_rows(report) == [dict(zip("abcd", expected, strict=True))] * 3


def problems(folder, *cells, calculated=False, **structure):
    """What is found in a column of these cells, written as XML under a header, beside a sheet of one plain column."""
    book, content = Workbook(), io.BytesIO()
    book.active.title, book.calculation.fullCalcOnLoad = "Odd", not calculated
    plain = book.create_sheet("Plain")
    book.active["A1"], plain["A1"], plain["A2"] = "amount", "id", 1
    book.active["A9"].number_format, book.active["B9"].number_format = "[h]:mm", "yyyy-mm-dd"  # Styles 1 and 2.
    book.save(content)
    with zipfile.ZipFile(content) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    top = parts["xl/worksheets/sheet1.xml"].partition('<row r="9"')[0]
    top = top.replace(' xmlns="', ' xmlns:x="http://schemas.openxmlformats.org/spreadsheetml/2006/main" xmlns="')
    rows = "".join(f'<row r="{line}">{cell}</row>' for line, cell in enumerate(cells, 2))
    parts["xl/worksheets/sheet1.xml"] = f"{top}{rows}</sheetData></worksheet>"
    report = check(folder, zipped(parts), name="a.xlsx", structure={"sheet": "Odd"} | structure)
    return " ".join(finding.message for finding in findings(report))


NUMBER, ZERO = '<c r="A3"><v>5</v></c>', '<c r="A2"><f>1+1</f><v>0</v></c>'


@pytest.mark.parametrize(
    "cell",
    [
        '<c r="A2"><f>1+1</f><v/></c>',
        '<c r="A2" s="0" t="n"><f t="array" ref="A2">1+1</f><v></v></c>',
        '<c r="A2"><f t="shared" ref="A2" si="0">1+1</f></c>',
        '<x:c r="A2"><x:f>1+1</x:f></x:c>',
        ZERO,
    ],
)
def test_a_formula_that_was_never_calculated_is_refused_only_in_the_sheet_that_is_read(tmp_path, cell):
    assert "no stored result" in problems(tmp_path, cell, NUMBER)
    assert problems(tmp_path, cell, NUMBER, sheet="Plain") == ""


def test_a_formula_may_give_zero_or_empty_text(tmp_path):
    assert problems(tmp_path, ZERO, calculated=True) == ""
    assert problems(tmp_path, ZERO, '<c r="A3"><f>1/2</f><v>0.5</v></c>') == ""
    assert problems(tmp_path, '<c r="A2" t="str" cm="1"><f t="array" ref="A2">""</f><v/></c>', NUMBER) == ""


def test_a_far_off_cell_is_seen_whatever_the_order_of_its_attributes(tmp_path):
    assert "20,000,000 cells" in problems(tmp_path, '<c t="n" r="CV210000"><v>1</v></c>')


@pytest.mark.parametrize(("style", "number"), [(1, "1e12"), (1, "-1e17"), (2, "-1e17")])
def test_a_number_too_large_for_its_format_is_a_finding(tmp_path, style, number):
    assert "too large" in problems(tmp_path, f'<c r="A2" s="{style}"><v>{number}</v></c>')
