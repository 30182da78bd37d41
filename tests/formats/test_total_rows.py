"""Totals are not data, and rows that only resemble them are."""

import gzip
import io
import zipfile
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest

from airflow_provider_healthcheck.formats.delimited import reader
from tests.support.deliveries import check, clean_rows, codes, findings, quarantined, split_into

TOP = "shop;takings\nOslo;4\nRome;9\nRiga;12\n"


def shops(count, start=0):
    return "".join(f"shop {n};{n % 7 + 1},25\n" for n in range(start, start + count))


def takings(count, start=0):
    return str(sum(n % 7 + Decimal("1.25") for n in range(start, start + count))).replace(".", ",")


def as_workbook(text):
    book = openpyxl.Workbook()
    for line in text.splitlines():
        label, number = line.split(";")
        book.active.append([label or None, float(number.replace(",", ".")) if number[0].isdigit() else number])
    book.save(content := io.BytesIO())
    return content.getvalue()


def as_zip(text):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("shops.csv", text)
    return content.getvalue()


@pytest.mark.parametrize(
    "label", ["", '" "', "TOTALS:", "Grand total", "Total général", "Gesamtergebnis", "I alt", "Итого", "合計", "รวม"]
)
@pytest.mark.parametrize("end", ["", "\n", "\n;\n;"])
def test_a_last_row_that_sums_the_others_is_a_total(tmp_path, label, end):
    report = check(tmp_path, f"{TOP}{label};25{end}")
    assert (report.rows, [(finding.code, finding.lines) for finding in findings(report)]) == (3, [("TOTAL_ROW", (5,))])


@pytest.mark.parametrize(
    "numbers",
    [
        ["0.1", "0.2", "0.4", "0.70"],
        ["1.200,50", "800", "0,25", "2.000,75"],
        ["1200.5", "800", "1", "2,001.50"],
        ["1 200,50", "800,00", "1,00", "2\u00a0001,50"],
        ["$1,200.00", "($200.00)", "-$5.00", "$995.00"],
        ["12,00 €", "3,00-", "1,50 €", "10,50 EUR"],
        ["Rs. 150", "Rs. 250", "Rs. 300", "Rs. 700"],
        ["1 kg", "2 kg", "4 kg", "7 kg"],
        ["5", "-9", "", "1", "-3"],
        ["10.004", "10.004", "10.004", "30.01"],
    ],
)
def test_a_total_is_found_in_any_spelling(tmp_path, numbers):
    *terms, total = numbers
    text = "shop|takings\n" + "".join(f"Oslo|{term}\n" for term in terms) + f"|{total}\n"
    assert codes(check(tmp_path, text, structure={"delimiter": "|"})) == ["TOTAL_ROW"]


@pytest.mark.parametrize(
    "text",
    [
        TOP + "Total;26\n",
        TOP + ";24\n",
        TOP + "Bern;1000000000000\n;1000000000026\n",
        TOP + "Bern;25\n",
        TOP + "Totalisator;25\n",
        TOP + ";25\nBern;3\n",
        "shop;takings\nOslo;4\nRome;9\nTotal;13\n",
        "shop;takings\nOslo;0\nRome;0\nRiga;6\n;6\n",
        "shop;takings\nOslo;4\nRome;-9\nRiga;5\n;0\n",
        "shop;takings\nOslo;1\n;1\nRome;1\n;1\nRiga;1\n;1\n",
        "shop;takings\nOslo;1\nTotal;1\nRome;1\nTotal;1\nRiga;1\nTotal;1\n",
    ],
)
def test_a_row_that_only_resembles_a_total_is_data(tmp_path, text):
    report = check(tmp_path, text)
    assert (report.rows, codes(report)) == (text.count("\n") - 1, [])


@pytest.mark.parametrize(
    ("name", "count", "pack"),
    [
        ("a.csv", 200_000, str.encode),
        ("a.csv.gz", 40_000, lambda text: gzip.compress(text.encode(), 1)),
        ("a.csv.zst", 40_000, lambda text: pa.compress(text.encode(), "zstd", asbytes=True)),
        ("a.zip", 40_000, as_zip),
        ("a.xlsx", 1500, as_workbook),
    ],
)
def test_totals_are_set_aside_in_a_file_of_any_length(tmp_path, name, count, pack):
    def split(text):
        report = check(tmp_path, pack("shop;takings\n" + text), name=name, split=split_into(tmp_path))
        return report.rows, [row.line for row in quarantined(report)]

    assert split(f"{shops(count)};{takings(count)}\n") == (count, [count + 2])
    assert split(f"{shops(count)};3,25\n") == (count + 1, [])
    count = min(count, 1500 if pack in (str.encode, as_workbook) else 22_000)
    assert split(f"{shops(5)}Total;{takings(5)}\n{shops(count)}Total;{takings(count)}\n") == (count + 5, [7, count + 8])


@pytest.mark.parametrize("label", ["North Total", "Subtotal", "Zwischensumme", ""])
def test_subtotals_are_set_aside_with_their_grand_total(tmp_path, label):
    text = f"{TOP}{label};25\nBern;7\n{label};7\nLyon;1\nNice;2\nMetz;8\n{label};11\n{label and 'Total'};43\n"
    report = check(tmp_path, text, split=split_into(tmp_path))
    assert [row["takings"] for row in clean_rows(report)] == [4, 9, 12, 7, 1, 2, 8]


@pytest.mark.parametrize("end", [shops(3), f"{shops(1200)}Subtotal;{takings(1200)}\n"], ids=["alone", "in each group"])
def test_subtotals_that_start_late_refuse_the_file(tmp_path, end):
    report = check(tmp_path, f"shop;takings\n{shops(1500)}Subtotal;{takings(1500)}\n{end}", split=split_into(tmp_path))
    assert (codes(report), report.clean_files) == (["TOTAL_ROW"], [])
    assert "after 1,500 rows" in findings(report)[0].message


def test_a_subtotal_is_found_beside_the_name_of_its_group(tmp_path):
    text = "land,shop,takings\nNO,Oslo,4\nNO,Bodø,9\nNO,Alta,1\nNO,Subtotal,14\nIT,Rome,2\n"
    assert codes(check(tmp_path, text)) == ["TOTAL_ROW"]


def test_a_total_is_found_above_a_footer_and_left_out_as_one(tmp_path):
    text, structure = f"Takings\n\n{TOP};25\n", {"skip_footer": 1}
    assert check(tmp_path, text, structure=structure).passed
    assert codes(check(tmp_path, text + "Printed by;7\n", structure=structure)) == ["TOTAL_ROW"]


def test_an_ordinary_file_is_not_read_again(tmp_path, monkeypatch):
    monkeypatch.delattr(reader.Scanner, "_stretches")
    assert check(tmp_path, f"{TOP};3\nTotal;5\n{shops(2000)}Total;5\n;8\nBern;1\n").rows == 2008
