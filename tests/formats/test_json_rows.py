"""JSON that is not data: replies of services, records without the expected keys, and keys that change their name."""

import json

import pytest

from airflow_provider_healthcheck.formats.json.members import Members
from tests.support.deliveries import check, codes, findings, split_into

COLUMNS = {"sku": "int", "price": "float"}
LAYOUTS = {
    "a.jsonl": lambda records: "\n".join(map(json.dumps, records)),
    "array.json": json.dumps,
    "joined.json": lambda records: "".join(json.dumps(record, indent=1) for record in records),
}
in_each_layout = pytest.mark.parametrize("name", LAYOUTS)


def check_records(folder, name, records, columns=None, **options):
    return check(folder, LAYOUTS[name](records), columns, name=name, **options)


def priced(count, key="price"):
    return [{"sku": number, key: 2.5} for number in range(count)]


@in_each_layout
@pytest.mark.parametrize("columns", [None, COLUMNS])
@pytest.mark.parametrize(
    "reply",
    [
        {"error": "invalid_token", "error_description": "It has expired"},
        {"message": "Missing Authentication Token"},
        {"__type": "ThrottlingException", "Message": "Slow down"},
        {"type": "about:blank", "title": "Bad Gateway", "status": 502},
        {"success": False, "msg": "No such report", "data": None},
        {"errors": [{"message": "No access"}], "data": None},
        {"statusCode": 429, "body": "Too many", "requestId": "r1", "plan": "free"},
        {"status": "error", "code": 503, "detail": "Busy", "service": "orders", "host": "h1"},
        {"errorCode": "SESSION", "message": "Sign in"},
        {"response": {"status": "FAILED", "reason": "busy"}},
    ],
    ids=str,
)
def test_a_file_that_is_one_error_is_refused(tmp_path, name, columns, reply):
    (finding,) = findings(check_records(tmp_path, name, [reply], columns))
    assert "reports an error" in finding.message


@in_each_layout
@pytest.mark.parametrize(
    "replies",
    [
        [{"source": "till", "day": "Monday", "records": []}],
        [{"skus": [4, 5], "count": 2}],
        [{"data": None, "count": 0}],
        [{"columns": ["sku"], "rows": [[1], [2]]}],
        [{"items": priced(2), "page": 1}, {"items": priced(1), "page": 2}],
    ],
    ids=str,
)
def test_an_envelope_is_not_a_row(tmp_path, name, replies):
    (finding,) = findings(check_records(tmp_path, name, replies))
    assert "envelope" in finding.message


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize(
    ("reply", "rows"),
    [
        ({"results": [], "next": None}, 0),
        ({"orders": [], "totalCount": 0, "status": "ok"}, 0),
        ({"orders": priced(2), "hasMore": False}, 2),
        ({"d": {"results": priced(2)}}, 2),
    ],
    ids=str,
)
def test_the_one_list_among_keys_for_paging_holds_the_rows(tmp_path, name, reply, rows):
    report = check(tmp_path, json.dumps(reply), name=name)
    assert (report.rows, report.passed) == (rows, bool(rows))


@in_each_layout
@pytest.mark.parametrize(
    "records",
    [
        [{"sku": 1, "price": 2.5, "error": "mislabelled"}],
        [{"id": 1, "error": "timeout"}],
        [{"job": "load", "status": "failed", "message": "No disk"}],
        [{"status": "ok", "code": 200, "error": None}],
        [{"product_code": 501, "description": "Jeans"}],
        [{"timestamp": "2026-01-05", "value": None}],
        [{"sku": 1, "tags": []}],
        [{"order_id": 1, "shop": "Oslo", "items": []}],
        [{"shop": "Oslo", "place": {"point": [59, 10]}}],
        [{"status": 500, "path": "/a"}, {"status": 200, "path": "/b"}],
        [{"type": "basket", "items": priced(1)}, {"type": "basket", "items": []}],
        [*priced(3), {"sku": 4, "error": "mislabelled"}, {"visitor": "v1"}],
    ],
    ids=str,
)
def test_records_that_only_resemble_a_reply_are_data(tmp_path, name, records):
    report = check_records(tmp_path, name, records)
    assert (report.rows, codes(report)) == (len(records), [])


def test_a_file_of_one_empty_object_has_no_row(tmp_path):
    assert codes(check(tmp_path, "{}", name="a.json")) == ["BAD_RECORD"]


def test_declared_columns_make_such_an_object_a_row(tmp_path):
    assert check(tmp_path, '{"status": 500, "path": "/a"}', {"status": "int", "path": "string"}, name="a.json").passed


@in_each_layout
@pytest.mark.parametrize("count", [1, 30_000])
@pytest.mark.parametrize(
    ("last", "columns"), [({"error": "aborted"}, None), ({"batch": 7}, COLUMNS), ({}, COLUMNS)], ids=str
)
def test_a_record_with_none_of_the_expected_keys_is_a_bad_row(tmp_path, name, count, last, columns):
    records = [{"batch": 7} | record for record in priced(count)]
    report = check_records(tmp_path, name, [*records, last], columns)
    code = "ERROR_RECORD" if "error" in last else "BAD_RECORD"
    assert (report.rows, report.bad_rows, code in codes(report)) == (count, 1, True)


@in_each_layout
@pytest.mark.parametrize(("before", "after"), [(1, 1), (3, 30_000), (990, 50), (30_000, 1), (30_000, 3000)])
def test_a_key_that_stops_as_a_new_one_starts_refuses_the_file(tmp_path, name, before, after):
    (finding,) = findings(check_records(tmp_path, name, priced(before) + priced(after, "cost"), COLUMNS))
    assert (finding.code, "'price'" in finding.message, "cost" in finding.message) == ("KEY_RENAMED", True, False)
    assert name != "a.jsonl" or finding.lines == (before + 1,)


@in_each_layout
def test_a_key_that_is_renamed_between_parts_fails_unless_it_was_often_left_out(tmp_path, name):
    def check_parts(first):
        return check(
            tmp_path, {f"1{name}": LAYOUTS[name](first), f"2{name}": LAYOUTS[name](priced(4, "cost"))}, COLUMNS
        )

    assert "KEY_RENAMED" in codes(check_parts(priced(4)))
    assert check_parts([{"sku": 9}, *priced(2)]).passed


def test_an_error_view_does_not_take_a_renamed_key(tmp_path):
    report = check_records(tmp_path, "a.jsonl", priced(5) + priced(5, "cost"), COLUMNS, split=split_into(tmp_path))
    assert (codes(report), report.clean_files) == (["KEY_RENAMED"], [])


@in_each_layout
@pytest.mark.parametrize(
    "records",
    [
        [*priced(30_000), *priced(1, "cost"), *priced(5)],
        [*priced(2), {"sku": 1}, *priced(2, "cost")],
        [*priced(1), *priced(1, "cost"), {"sku": 1}],
        [*priced(1), {"sku": 1}, *priced(1), *priced(2, "cost")],
        [*priced(2), {"sku": 1, "price": 1, "cost": 1}, *priced(2, "cost")],
    ],
    ids=["it comes back", "it ends earlier", "the new one goes again", "it is often left out", "both at once"],
)
def test_keys_may_otherwise_come_and_go(tmp_path, name, records):
    report = check_records(tmp_path, name, records, COLUMNS)
    assert (report.passed, report.rows) == (True, len(records))


def test_an_empty_key_makes_another_set_of_keys():
    shapes, shape_of = Members(b'{"a": 1}\n{"a": 1, "": 2}\n{"a": 2}\n').shapes()
    assert (shapes, shape_of.to_pylist()) == ([["a"], ["a", ""]], [0, 1, 0])


@pytest.mark.parametrize(
    ("around", "passes"),
    [
        ({"status": 503}, False),
        ({"error": {"code": 0, "message": "Cut short"}}, False),
        ({"error": {"code": "000", "message": "OK"}}, True),
        ({"errorMessage": "No error", "status": 200}, True),
    ],
    ids=str,
)
def test_an_envelope_may_fill_its_error_keys_on_success(tmp_path, around, passes):
    report = check(tmp_path, json.dumps({"data": priced(2), **around}), name="a.json", structure={"records": "data"})
    assert report.passed == passes
