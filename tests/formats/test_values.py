"""One reading for a feed, and no value changed on the way to clean output."""

import csv
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_provider_healthcheck.error_views.resubmit import resubmit
from airflow_provider_healthcheck.feeds.controls.files import check_files
from airflow_provider_healthcheck.feeds.declarations.schema import Column, Schema
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.feeds.landing import learn_baseline
from airflow_provider_healthcheck.formats import blocks
from airflow_provider_healthcheck.formats.scan import Scan
from airflow_provider_healthcheck.stores.local import LocalStore
from tests.support.deliveries import check, clean_rows, codes, save, split_into, types

DAY, TIME, MONEY = ({"n": "int", "v": kind} for kind in ("date", "timestamp", "decimal(12,3)"))


def table(*values, start=0):
    return "n;v\n" + "".join(f"{n};{value}\n" for n, value in enumerate(values, start))


def parts(*columns):
    return {f"{n}.csv": table(*values, start=n * 10**6) for n, values in enumerate(columns)}


def cleaned(folder, content, columns=None, **options):
    report = check(folder, content, columns, split=split_into(folder, max_bad=0), **options)
    assert report.passed, codes(report)
    return [row["v"] for row in clean_rows(report)]


def learnt(folder, content, columns=None):
    return learn_baseline(Schema(columns=columns), check(folder, content, columns).results).columns


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize(
    ("columns", "shown", "unclear", "meant"),
    [
        (DAY, "28/02/2026", "05/06/2026", date(2026, 6, 5)),
        (DAY, "2/28/2026", "5/6/2026", date(2026, 5, 6)),
        (MONEY, "7,25", "2,500", Decimal("2.5")),
        (MONEY, "1,007.25", "2,500", 2500),
    ],
)
def test_one_part_settles_how_another_is_read(tmp_path, columns, shown, unclear, meant, declared, step):
    content = parts(*[[shown], [unclear]][::step])
    value = cleaned(tmp_path, content, columns if declared else None)[::step][1]
    assert value == (unclear if columns is MONEY and not declared else meant)
    assert check(tmp_path, content, columns).passed


@pytest.mark.parametrize("splitting", [False, True])
@pytest.mark.parametrize(
    ("columns", "one", "other", "code"),
    [
        (DAY, "28/02/2026", "02-28-2026", "PARTS_DIFFER"),
        (MONEY, "7,25", "7.25", "PARTS_DIFFER"),
        (TIME, "2026-02-28 09:00", "2026-02-28T09:00Z", "AMBIGUOUS_FORMAT"),
    ],
)
def test_parts_that_disagree_fail(tmp_path, columns, one, other, code, splitting):
    split = split_into(tmp_path) if splitting else None
    report = check(tmp_path, parts([one] * 300, [other]), columns, split=split)
    assert (report.passed, codes(report), report.clean_files) == (False, [code], [])


@pytest.mark.parametrize(
    ("one", "other", "found"),
    [("28/02/2026", "02/28/2026", ["PARTS_DIFFER"]), ("7,25", "7.25", ["PARTS_DIFFER"]), ("7,25", "28/02/2026", [])],
)
def test_undeclared_parts_may_not_turn_an_order_or_a_mark_either(tmp_path, one, other, found):
    assert codes(check(tmp_path, parts([one], [other]))) == found


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(("showing", "settled"), [(29, False), (30, True)])
def test_an_order_needs_one_value_in_a_hundred_wherever_they_stand(tmp_path, showing, settled, step):
    content = table(*(["28/02/2026"] * showing + ["05/06/2026"] * (3000 - showing))[::step])
    assert codes(check(tmp_path, content, DAY)) == ([] if settled else ["AMBIGUOUS_FORMAT"])
    assert types(check(tmp_path, content))["v"] == ("date" if settled else "string")
    assert (date(2026, 6, 5) if settled else "05/06/2026") in cleaned(tmp_path, content)
    assert check(tmp_path, content, DAY | {"v": {"type": "date", "format": "%d/%m/%Y"}}).passed
    assert check(tmp_path, content, DAY, baseline=learnt(tmp_path, table("28/02/2026"), DAY)).passed


def test_a_rare_date_in_the_other_order_is_only_a_bad_row(tmp_path):
    report = check(tmp_path, table("02/28/2026", *["28/02/2026"] * 200), DAY, split=split_into(tmp_path))
    assert (report.passed, report.rows, report.bad_rows) == (True, 200, 1)


def test_an_order_that_turns_deep_in_a_file_is_never_quarantined_away(tmp_path):
    content = table(*["28/02/2026"] * 2000, *["02/28/2026", "05/06/2026"] * 50)
    assert codes(check(tmp_path, content, DAY, split=split_into(tmp_path))) == ["AMBIGUOUS_FORMAT"]


@pytest.mark.parametrize(
    ("columns", "late", "meant"),
    [(DAY, "28/02/2026", date(2026, 2, 28)), (TIME, "2026-02-28 09:00+01", datetime(2026, 2, 28, 8, tzinfo=UTC))],
)
@pytest.mark.parametrize(("empty", "times"), [("", 1), ("", 20), ("NULL", 1)])
def test_a_column_that_starts_empty_takes_the_spelling_of_later_values(tmp_path, columns, late, meant, empty, times):
    assert cleaned(tmp_path, table(*[empty] * 1200, *[late] * times), columns)[-1] == meant


@pytest.mark.parametrize("before", [[[""] * 1200], [[""], []]], ids=["rows", "part"])
def test_an_undeclared_column_that_starts_empty_keeps_its_offsets(tmp_path, before):
    content = parts(*before[:-1], [*before[-1], "2026-02-28 09:00+01"])
    assert cleaned(tmp_path, content)[-1] == datetime(2026, 2, 28, 8, tzinfo=UTC)


@pytest.mark.parametrize(
    ("columns", "top", "late", "meant"),
    [
        (MONEY, "999.50", "1,234.50", [999.5, 1234.5]),
        (MONEY, "999,50", "1 234,50", [999.5, 1234.5]),
        (MONEY, "$5.00", "($1,234.50)", [5, -1234.5]),
        (MONEY, "$5", "$1,234.50", [5, 1234.5]),
        (MONEY, "0", "12,50", [0, 12.5]),
        (MONEY, "0", "1,234.50", [0, 1234.5]),
        (DAY, "May 1, 2026", "June 3, 2026", [date(2026, 5, 1), date(2026, 6, 3)]),
    ],
)
@pytest.mark.parametrize("times", [1, 200])
def test_a_value_may_show_more_of_its_spelling_than_the_top_rows(tmp_path, columns, top, late, meant, times):
    content = table(*[top] * 1200, "junk", *[late] * times)
    split = check(tmp_path, content, columns, split=split_into(tmp_path))
    assert [row["v"] for row in clean_rows(split)][1199:1201] == meant
    assert (split.bad_rows, check(tmp_path, content, columns).bad_rows) == (1, 1)


@pytest.mark.parametrize(
    ("columns", "above", "late"),
    [
        (MONEY, ["5.25"], "12,50"),
        (MONEY, ["5.25"], "1,23.50"),
        (MONEY, ["0"], "1,250"),
        (MONEY, ["0", "5.25"], "12,50"),
        (MONEY, ["1,234.50"], "1'234.50"),
        (DAY, ["Jan 1, 2026"], "June 3, 2026"),
        ({"n": "int", "v": {"type": "float", "format": "1234.56"}}, ["999.50"], "1,234.50"),
    ],
)
def test_a_late_value_at_odds_with_those_above_it_is_a_bad_row(tmp_path, columns, above, late):
    content = table(*(text for text in above for _ in range(1200)), late)
    report = check(tmp_path, content, columns, split=split_into(tmp_path))
    assert (report.passed, report.rows, report.bad_rows) == (True, 1200 * len(above), 1)


def test_uuids_can_be_unique_and_are_written_as_text(tmp_path):
    keys = [UUID(int=1), None, UUID(int=2**128 - 2), UUID(int=1)]
    stored = pa.array([key and key.bytes for key in keys], pa.uuid())
    content = {"a.parquet": pa.table({"n": range(4), "v": stored})}
    texts = [key and str(key) for key in keys]
    report = check(tmp_path, content, {"n": "int", "v": {"unique": True}}, split=split_into(tmp_path, format="csv"))
    with open(report.clean_files[0]) as file:
        assert [row["v"] or None for row in csv.DictReader(file)] == texts[:3]
    content = {"a.parquet": content["a.parquet"][:2]}
    assert cleaned(tmp_path, content, {"n": "int", "v": "string"}) == texts[:2]


@pytest.mark.parametrize(("name", "content"), [("a.csv", "n\n1\n"), ("a.jsonl", '{"n": 1}\n')])
def test_a_whole_number_in_a_folders_name_is_written_as_one(tmp_path, name, content):
    (tmp_path / "v=2026").mkdir()
    assert cleaned(tmp_path, {f"v=2026/{name}": content}, {"n": "int", "v": {}}) == [2026]


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize(
    ("columns", "first", "unclear", "meant", "turned"),
    [
        (DAY, "28/02/2026", "05/06/2026", date(2026, 6, 5), "02/28/2026"),
        (MONEY, "7,25", "2.500", 2500, "7.25"),
    ],
)
def test_the_baseline_keeps_the_reading_and_a_turn_fails(tmp_path, columns, first, unclear, meant, turned, declared):
    columns = columns if declared else None
    baseline = learnt(tmp_path, table(first), columns)
    assert cleaned(tmp_path, table(unclear), columns, baseline=baseline) == [meant]
    for content in (table(turned, unclear), table(*[unclear] * 1500, *[turned] * 50)):
        report = check(tmp_path, content, columns, baseline=baseline)
        assert (report.passed, codes(report)) == (False, ["FORMAT_CHANGED"])
        assert check(tmp_path, content, columns, baseline=report.columns).passed


def test_text_in_parquet_has_one_order_too(tmp_path):
    files = {f"{n}.parquet": pa.table({"n": [n], "v": [day]}) for n, day in enumerate(["05/06/2026", "28/02/2026"])}
    assert cleaned(tmp_path, files, DAY) == [date(2026, 6, 5), date(2026, 2, 28)]


@pytest.mark.parametrize("above", [1, 1500])
@pytest.mark.parametrize("step", [1, -1])
def test_bare_times_beside_offsets_need_a_time_zone(tmp_path, above, step):
    one, other = ["2026-07-01 09:00:00", "2026-07-01T15:00:00+02:00"][::step]
    content = table(*[one] * above, other)
    assert codes(check(tmp_path, content, TIME, split=split_into(tmp_path))) == ["AMBIGUOUS_FORMAT"]
    assert codes(check(tmp_path, content, TIME)) == ["AMBIGUOUS_FORMAT"]
    assert set(cleaned(tmp_path, content)) == {one, other}
    zoned = TIME | {"v": {"type": "timestamp", "timezone": "America/New_York", "max": "2026-07-01 09:00"}}
    assert set(cleaned(tmp_path, content, zoned)) == {datetime(2026, 7, 1, 13, tzinfo=UTC)}


def test_a_time_zone_applies_to_stored_times_and_only_to_timestamps(tmp_path):
    stored = pa.table({"n": [1], "v": pa.array(["2026-01-01 09:00"]).cast("timestamp[s]")})
    zoned = TIME | {"v": {"type": "timestamp", "timezone": "Asia/Tokyo"}}
    assert cleaned(tmp_path, stored, zoned, name="a.parquet") == [datetime(2026, 1, 1, tzinfo=UTC)]
    for wrong in ({"type": "date", "timezone": "UTC"}, {"type": "timestamp", "timezone": "Tokyo"}):
        with pytest.raises(ValueError, match="time zone"):
            Column(**wrong)


@pytest.mark.parametrize(
    ("values", "stored"),
    [
        (["0.5", "2.25", "3.0"], "double"),
        (["5.00", "-6.10"], "decimal128(38, 2)"),
        (["98765432109876543.21", "0.10"], "decimal128(38, 2)"),
        (["714.30", "714.3"], "string"),
        (["714", "714.3"], "string"),
        (["3E2", "7E1"], "string"),
        (["-0", "4"], "string"),
        (["0.1234567890123456789", "0.5"], "string"),
        (["1.5"] * 1500 + ["1.50"], "string"),
    ],
)
def test_an_undeclared_number_has_a_type_that_gives_it_back(tmp_path, values, stored):
    for baseline in (None, learnt(tmp_path, table("1.125", "0.5"))):
        report = check(tmp_path, table(*values), split=split_into(tmp_path), baseline=baseline, sums=["v"])
        written = pq.read_table(report.clean_files[0])["v"]
        assert (str(written.type), list(map(str, written.to_pylist()))) == (stored, values)
        assert report.sums == check(tmp_path, table(*values), sums=["v"]).sums == {"v": sum(map(Decimal, values))}


@given(
    st.lists(st.from_regex(r"-?(0|[1-9][0-9]{0,19})(\.[0-9]{1,9})?(E[0-9])?", fullmatch=True), min_size=1, max_size=3)
)
@settings(max_examples=60)
def test_any_numbers_come_out_as_they_went_in(tmp_path_factory, values):
    folder, content = tmp_path_factory.mktemp("numbers"), table(*values).replace(";", ",")
    assert [f"{v:f}" if isinstance(v, Decimal) else str(v) for v in cleaned(folder, content)] == values
    with open(check(folder, content, split=split_into(folder, format="csv")).clean_files[0]) as written:
        assert [row["v"] for row in csv.DictReader(written)] == values


def test_a_column_kept_as_text_still_refuses_words_and_adds_up_in_its_own_marks(tmp_path):
    options = {"baseline": learnt(tmp_path, table("7,25")), "split": split_into(tmp_path), "sums": ["v"]}
    report = check(tmp_path, table("1.200,5", "2,50", "soon"), **options)
    assert ([row["v"] for row in clean_rows(report)], report.bad_rows) == (["1.200,5", "2,50"], 1)
    assert report.sums == {"v": 1203}


@pytest.mark.parametrize(
    ("values", "kept"),
    [
        (['"12"', '"13"'], ["12", "13"]),
        (['"1.5"', "2.5"], ["1.5", "2.5"]),
        (['"true"'], ["true"]),
        (["1.50", "2"], [1.5, 2.0]),
        (["98765432109876543.21", "2"], [Decimal("98765432109876543.21"), Decimal(2)]),
    ],
)
def test_json_strings_stay_strings_and_numbers_keep_their_digits(tmp_path, values, kept):
    content = "".join(f'{{"n": {n}, "v": {value}}}\n' for n, value in enumerate(values))
    assert [(type(v), v) for v in cleaned(tmp_path, content, name="a.jsonl")] == [(type(v), v) for v in kept]


@pytest.mark.parametrize(
    "columns", [None, TIME, TIME | {"v": {"type": "timestamp", "max": "9999-12-31 23:59:59.999999"}}]
)
@pytest.mark.parametrize(
    ("last", "stored"),
    [
        ("2026-01-01 09:00:00.123456000", "timestamp[us]"),
        ("2026-01-01 09:00:00.123456789", "timestamp[ns]"),
        ("9999-12-31 23:59:59.999999900", "string"),
    ],
)
def test_no_digit_of_a_time_is_cut(tmp_path, columns, last, stored):
    report = check(tmp_path, table(*["2026-01-01 09:00:00"] * 1200, last), columns, split=split_into(tmp_path))
    written = pq.read_table(report.clean_files[0])["v"]
    assert (str(written.type), len(written)) == (stored, 1201)
    assert written[-1].cast(pa.string()).as_py().ljust(len(last), "0") == last


def test_nanoseconds_in_parquet_are_kept(tmp_path):
    times = pa.chunked_array([pa.array([10**18 + 7], pa.timestamp("ns", "UTC"))])
    report = check(tmp_path, pa.table({"v": times}), name="a.parquet", split=split_into(tmp_path))
    assert pq.read_table(report.clean_files[0])["v"] == times


def test_a_mended_number_may_have_more_places_than_the_others(tmp_path):
    first = check(tmp_path, table("5.00", "6.10", "7;125"), split=split_into(tmp_path))
    again = split_into(tmp_path / "again")
    mended = resubmit(LocalStore(), first.quarantine_files[0], lambda row: "2;7.125", split=again)
    assert clean_rows(mended) == [{"n": 2, "v": "7.125"}]


@pytest.mark.parametrize("columns", [None, DAY])
@pytest.mark.parametrize(("showing", "readings"), [(200_000, 1), (1500, 2)])
def test_a_long_file_is_read_again_for_its_date_order_only_if_few_dates_show_it(tmp_path, columns, showing, readings):
    class CountingStore(LocalStore):
        opened = 0

        def open(self, url):
            self.opened += 1
            return super().open(url)

    file = save(tmp_path / "a.csv", table(*["13/04/2026"] * showing, *["03/04/2026"] * (200_000 - showing)))
    report = check_files(store := CountingStore(), [file], structure=Structure(), schema=Schema(columns=columns))
    assert min(store.opened, 2) == readings
    assert (report.passed and types(report)["v"] == "date") == (readings == 1)


@pytest.mark.parametrize("last", ["7.25", "-0.05", "7.2", "7.250", "7", "-0.00", "1" * 37 + ".25"])
@pytest.mark.parametrize("apart", [False, True])
def test_the_last_number_of_a_long_delivery_still_comes_out_as_it_went_in(tmp_path, monkeypatch, last, apart):
    monkeypatch.setattr(blocks, "FIRST_BLOCK", 3000)
    values = ["1.50"] * 2000 + [last]
    top, end = "".join(f"{n},1.50\n" for n in range(2000)), f"2000,{last}\n"
    parts = {"a.csv": f"id,n\n{top}", "b.csv": f"id,n\n{end}"} if apart else f"id,n\n{top}{end}"

    found = [row["n"] for row in clean_rows(check(tmp_path, parts, split=split_into(tmp_path)))]

    assert list(map(str, found)) == values
    assert isinstance(found[0], Decimal) == (last in ("7.25", "-0.05"))


def test_json_with_every_key_declared_is_split_in_one_reading_and_a_late_key_is_still_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "FIRST_BLOCK", 3000)
    top, opened, original = "".join(f'{{"id": {n}}}\n' for n in range(3000)), [], Scan.check
    monkeypatch.setattr(Scan, "check", lambda *given: opened.append(1) or original(*given))

    def split(content):
        return clean_rows(check(tmp_path, content, {"id": "int"}, name="a.jsonl", split=split_into(tmp_path)))

    assert (split(top)[-1], len(opened)) == ({"id": 2999}, 1)
    assert split(top + '{"id": 1, "late": 2.5}\n')[-2:] == [{"id": 2999, "late": None}, {"id": 1, "late": 2.5}]


@pytest.mark.parametrize(("largest", "written"), [(2**63 - 1, pa.int64()), (2**64 - 1, pa.decimal128(20, 0))])
@pytest.mark.parametrize("columns", [None, "learnt", {"n": "int", "v": {"unique": True}}])
def test_unsigned_integers_of_an_undeclared_column_are_all_kept(tmp_path, columns, largest, written):
    content = {
        f"{n}.parquet": pa.table({"n": [n], "v": pa.array([v], pa.uint64())}) for n, v in enumerate([5, largest])
    }
    known = {"baseline": learnt(tmp_path, content)} if columns == "learnt" else {"columns": columns}
    report = check(tmp_path, content, split=split_into(tmp_path), **known)
    clean = pq.read_table(report.clean_files[0])["v"]
    assert (codes(report), clean.to_pylist(), clean.type) == ([], [5, largest], written)
    assert codes(check(tmp_path, content, **known)) == []


@pytest.mark.parametrize("is_split", [False, True])
def test_an_unsigned_integer_that_is_too_large_for_a_declared_int_is_a_bad_row(tmp_path, is_split):
    content = pa.table({"v": pa.array([5, 2**63 - 1, 2**63], pa.uint64())})
    report = check(tmp_path, content, {"v": "int"}, name="a.parquet", split=split_into(tmp_path) if is_split else None)
    assert (report.rows, report.bad_rows) == (2, 1)
