import gzip
import json
import random
from decimal import Decimal

import pytest

from tests.support.deliveries import check, clean_rows, codes, findings, quarantined, split_into, types
from tests.support.wrapping import damaged

MONEY = {"id": "int", "amount": "decimal(9,2)"}
ROWS = '<order id="1"><amount>5.00</amount></order>\r\n<order id="2"><amount> 6.50 </amount></order>'
WHOLE = f"<orders>{ROWS}</orders>"
AS_SENT = {
    "plain": WHOLE,
    "marked": f'\ufeff<?xml version="1.0"?>\r\n<!-- é -->{WHOLE}\r\n',
    "UTF-16": f'<?xml version="1.0" encoding="UTF-16"?>{WHOLE}'.encode("utf-16"),
    "Windows": f'<?xml version="1.0" encoding="windows-1252"?><!-- € -->{WHOLE}'.encode("cp1252"),
    "namespaces": f'<a:all xmlns:a="urn:a" xmlns="urn:b"><head><n>2</n></head><a:body>{ROWS}</a:body></a:all>',
    "a DTD that is not read": f'<!DOCTYPE orders SYSTEM "absent.dtd">{WHOLE}',
    "gzip": gzip.compress(WHOLE.encode()),
}


def look(folder, content, columns=MONEY, split=None, **structure):
    return check(folder, content, columns, name="a.xml", structure={"records": "order"} | structure, split=split)


@pytest.mark.parametrize("content", AS_SENT.values(), ids=AS_SENT)
def test_attributes_and_children_are_columns(tmp_path, content):
    report = look(tmp_path, content, split=split_into(tmp_path))
    assert codes(report) == []
    assert clean_rows(report) == [{"id": 1, "amount": Decimal("5.00")}, {"id": 2, "amount": Decimal("6.50")}]


def test_text_after_a_child_is_not_lost(tmp_path):
    content = "<orders><order><note>Ring <b>twice</b> at the back</note></order></orders>"
    (row,) = clean_rows(look(tmp_path, content, {"note": "string"}, split=split_into(tmp_path)))
    assert json.loads(row["note"]) == {"b": "twice", "note": "Ring  at the back"}


def test_alike_children_of_the_root_need_no_key(tmp_path):
    report = look(tmp_path, WHOLE, None, records=None)
    assert (report.rows, types(report)) == (2, {"id": "int", "amount": "float"})


def test_a_late_column_and_a_bad_value_are_found(tmp_path):
    last = '<order id="x"/><order id="3"><amount currency="EUR">1</amount><tag>a</tag><tag>b</tag></order>'
    report = look(tmp_path, f"<orders>{ROWS * 3000}{last}</orders>", split=split_into(tmp_path))
    assert (report.rows, [row.line for row in quarantined(report)]) == (6001, [6001])
    assert set(types(report)) == {"id", "amount", "amount_currency", "tag"}


@pytest.mark.parametrize(
    ("content", "records", "problem"),
    [
        (f'<!DOCTYPE o [<!ENTITY a "SECRET">]>{WHOLE}', "order", "never resolved"),
        ('<!DOCTYPE o [<!ENTITY a SYSTEM "absent.txt">]><o><order>&a;</order></o>', "order", "never resolved"),
        ('<!DOCTYPE o SYSTEM "absent.dtd"><o><order id="1&a;"/></o>', "order", "never resolved"),
        (WHOLE[:-9], "order", "cut short"),
        (WHOLE * 2, "order", "not well formed"),
        ("<Error><Code>SECRET</Code></Error>", "order", "report of an error"),
        ("<html><body><p>SECRET</p></body></html>", None, "web page"),
        (WHOLE, "Order", "no element <Order>"),
        (f"<all><head/>{ROWS}</all>", None, "Set records"),
        (f"<all>{WHOLE}</all>", None, "Set records"),
        (f"<all>{WHOLE * 2}</all>", None, "may hold the rows"),
        ("<reply><status>failed</status><message>SECRET</message></reply>", "order", "no element <order>"),
        ('<reply success="false"/>', "order", "report of an error"),
        ("<string>SECRET is unavailable</string>", None, "report of an error"),
        ("<a>" * 5000, "order", "nested deeper"),
    ],
)
def test_refusals(tmp_path, content, records, problem):
    [finding] = findings(look(tmp_path, content, records=records, allow_empty=True))
    assert (problem in finding.message, "SECRET" in finding.message) == (True, False)


def test_no_records_is_an_empty_file(tmp_path):
    assert codes(look(tmp_path, "<orders/>")) == ["NON_EMPTY_FILE"]
    report = look(tmp_path, "<orders><sent>today</sent></orders>", allow_empty=True, split=split_into(tmp_path))
    assert (report.passed, len(report.clean_files)) == (True, 1)


def test_any_damage_gives_rows_or_a_finding(tmp_path):
    whole = f'<?xml version="1.0" encoding="utf-8"?>{WHOLE}'.replace("6.50", "SECRET").encode()
    for content in damaged(whole, random.Random(1), 300):
        assert "SECRET" not in str(findings(look(tmp_path, content)))


def test_undeclared_numbers_are_numbers_in_clean_output_as_they_are_from_csv(tmp_path):
    rows = "<rows><row id='1' code='007'/><row id='2' code='010'/></rows>"
    report = check(tmp_path, rows, name="a.xml", split=split_into(tmp_path))
    assert clean_rows(report) == [{"id": 1, "code": "007"}, {"id": 2, "code": "010"}]


@pytest.mark.parametrize("times", [1, 3000])
@pytest.mark.parametrize("around", ["<response><order>{0}</order></response>", "<order>{0}</order>"])
def test_records_may_stand_inside_an_element_of_their_own_name(tmp_path, around, times):
    report = look(tmp_path, around.format(ROWS * times), None, split=split_into(tmp_path))
    assert (codes(report), [row["id"] for row in clean_rows(report)]) == ([], [1, 2] * times)


def test_a_record_with_values_of_its_own_may_hold_others_of_its_name(tmp_path):
    content = f'<all><order id="7">{ROWS}</order><order>{ROWS}</order></all>'
    assert look(tmp_path, content, None).rows == 2


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (f"<all><order>{ROWS * 3000}<note>SECRET</note></order></all>", "holds others of its name"),
        ("<all><order><rows><id>1</id></rows><rows><id>2</id></rows></order></all>", "holds a list of records"),
        ("<all><order><status>failed</status><message>SECRET</message></order></all>", "reports an error"),
    ],
    ids=["mixed", "envelope", "error"],
)
def test_a_record_that_is_no_row_is_refused_in_the_words_of_xml(tmp_path, content, problem):
    [finding] = findings(look(tmp_path, content, None))
    assert problem in finding.message
    assert not {"JSON", "SECRET"} & set(finding.message.split())


@pytest.mark.parametrize("times", [1, 3000])
@pytest.mark.parametrize(
    "around",
    [
        "<orders>{0}<error>SECRET timed out</error></orders>",
        "<orders><error>SECRET</error><error>SECRET</error>{0}</orders>",
        '<reply success="false"><orders>{0}</orders></reply>',
        "<reply><head><status>FAILED</status></head><orders>{0}</orders></reply>",
        '<reply status="503">{0}</reply>',
        '<reply><orders>{0}<error code="504"/></orders></reply>',
        "<Envelope><Body><GetResponse><all>{0}</all><Errors><Text>SECRET</Text></Errors></GetResponse></Body></Envelope>",
    ],
)
def test_an_error_beside_the_records_refuses_the_file(tmp_path, around, times):
    [finding] = findings(look(tmp_path, around.format(ROWS * times)))
    assert ("envelope reports an error" in finding.message, "SECRET" in finding.message) == (True, False)
    assert codes(look(tmp_path, around.format(ROWS * times), check_envelope=False)) == []


@pytest.mark.parametrize("times", [1, 3000])
@pytest.mark.parametrize(
    "around",
    [
        "<orders>{0}<errors/><errorCount>3</errorCount><hasErrors>False</hasErrors></orders>",
        '<orders><error code="000">OK</error><errors count="0"/><status>200</status>{0}</orders>',
        '<orders xmlns:i="http://www.w3.org/2001/XMLSchema-instance"><error i:nil="true"/>{0}</orders>',
        '<all><customer status="failed"><error>card</error><total>9000000</total>{0}</customer></all>',
        "<all><result><status>failed</status></result><result><status>passed</status>{0}</result></all>",
        '<all><errors day="Monday">{0}</errors></all>',
        '<orders count="2"><total>9000000.00</total>{0}</orders>',
    ],
)
def test_what_only_looks_like_an_error_or_a_count_passes(tmp_path, around, times):
    report = look(tmp_path, around.format(ROWS * times))
    assert (codes(report), report.rows) == ([], 2 * times)


@pytest.mark.parametrize(
    ("around", "records"),
    [
        ('<orders total="3">{0}</orders>', None),
        ('<reply><orders count="3">{0}</orders></reply>', "order"),
        ("<reply><all>{0}</all><paging><hasMore>true</hasMore></paging></reply>", "order"),
    ],
)
def test_an_envelope_that_states_more_records_fails(tmp_path, around, records):
    assert codes(look(tmp_path, around.format(ROWS), records=records)) == ["MISSING_PAGES"]
    assert codes(look(tmp_path, around.format(ROWS), records=records, check_envelope=False)) == []


def test_the_pages_of_one_answer_add_up(tmp_path):
    pages = {f"{n}.xml": f'<orders page="{n}" total="4">{ROWS}</orders>' for n in (1, 2)}
    assert codes(look(tmp_path, pages)) == []
