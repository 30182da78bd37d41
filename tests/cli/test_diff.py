import gzip
import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import permutations

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from airflow_provider_healthcheck.cli.main import main
from airflow_provider_healthcheck.tables import scratch

COUNTS = ("left_rows", "right_rows", "only_left", "only_right", "changed")
LEFT = "id,name,amount\n1,Ann,1.50\n2,Bo,2.00\n3,Cy,3.25\n"
RIGHT = "id,name,amount\n3,Cy,3.26\n1,Ann,1.50\n4,Di,4.00\n5,Ed,5.00\n"


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        if isinstance(content, dict):
            pq.write_table(pa.table(content), tmp_path / name)
        else:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(tmp_path / name)

    return write


@pytest.fixture
def diff(capsys):
    def run(*arguments):
        code = main(["diff", *arguments, "--json"])
        printed = capsys.readouterr()
        return code, json.loads(printed.out) if printed.out else printed.err

    return run


def counts(result):
    return [result[1][name] for name in COUNTS]


def test_rows_are_matched_by_key_or_else_whole(save, diff):
    files = save("a.csv", LEFT), save("b.csv", RIGHT)
    assert counts(diff(*files, "--key", "ID")) == [3, 4, 1, 2, 1]
    assert counts(diff(*files, "--key", "id", "--key", "amount")) == [3, 4, 2, 3, 0]
    assert counts(diff(*files)) == [3, 4, 2, 3, 0]
    assert diff(*files)[0] == 1


def test_values_are_printed_only_when_asked_for(save, capsys):
    files = save("a.csv", LEFT), save("b.csv", RIGHT)
    main(["diff", *files, "--key", "name"])
    assert "Cy" not in capsys.readouterr().out
    main(["diff", *files, "--key", "name", "--show-keys"])
    assert ["Changed", "Cy"] in [line.split() for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.csv", "\ufeff Amount ;ID;name\r\n3,25;3;Cy\r\n\r\n1,5;1;Ann\r\n2;2;Bo\r\n"),
        ("b.csv.gz", gzip.compress(LEFT.encode())),
        (
            "b.jsonl",
            "".join(
                json.dumps({"id": i, "name": n, "amount": a}) + "\n"
                for i, n, a in [(1, "Ann", 1.5), (2, "Bo", 2), (3, "Cy", 3.25)]
            ),
        ),
        (
            "b[1].parquet",
            {"id": ["1", "2", "3"], "name": ["Ann", "Bo", "Cy"], "amount": [Decimal("1.500"), 2, Decimal("3.25")]},
        ),
    ],
)
def test_the_same_rows_saved_another_way_do_not_differ(save, diff, name, content):
    result = diff(save("a.csv", LEFT), save(name, content), "--key", "id")
    assert (result[0], counts(result)) == (0, [3, 3, 0, 0, 0])


def test_dates_times_and_blanks_match_between_text_and_parquet(save, diff):
    text = save("a.csv", "day,at,paid,note\n2027-01-04,2027-01-04T07:00:00+01:00,true,\n")
    typed = {"day": [date(2027, 1, 4)], "at": [datetime(2027, 1, 4, 6, tzinfo=UTC)], "paid": [True], "note": [""]}
    assert diff(text, save("b.parquet", typed))[0] == 0


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (pa.array([Decimal("-0.01")], pa.decimal128(38, 2)), pa.array([Decimal(0)], pa.decimal128(38, 2))),
        (pa.array([-1]), pa.array([0], pa.uint64())),
        (pa.array([2**53 + 1]), pa.array([2**53])),
        (pa.array([""]), pa.array([None], pa.string())),
        (pa.array([[1, 2]]), pa.array([[2, 1]])),
        (pa.array([["a, b"]]), pa.array([["a", "b"]])),
        (pa.array([1], pa.timestamp("ns")), pa.array([2], pa.timestamp("ns"))),
        (pa.array([b"\xff"]), pa.array([b"\xfe"])),
    ],
)
def test_the_smallest_difference_is_found(save, diff, one, other):
    files = save("a.parquet", {"id": [1], "v": one}), save("b.parquet", {"id": [1], "v": other})
    assert counts(diff(*files, "--key", "id")) == [1, 1, 0, 0, 1]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("007", "7"),
        ("12345678901234567890", "12345678901234567891"),
        ("123456789012345678.01", "123456789012345678.02"),
        ("1.5e-30", "1.6e-30"),
    ],
)
def test_text_loses_no_digit_on_the_way(save, diff, one, other):
    files = save("a.csv", f"id,v\n1,{one}\n"), save("b.csv", f"id,v\n1,{other}\n")
    assert counts(diff(*files, "--key", "id")) == [1, 1, 0, 0, 1]


def test_a_column_of_floats_costs_the_amounts_beside_it_no_digit(save, diff):
    rows = "id,rate,amount\n1,1.5e-30,123456789012345678.0{}\n"
    files = save("a.csv", rows.format(1)), save("b.csv", rows.format(2))
    assert counts(diff(*files, "--key", "id")) == [1, 1, 0, 0, 1]


def test_a_column_on_one_side_only_is_a_difference_unless_ignored(save, diff):
    files = save("a.csv", "id,loaded\n1,x\n"), save("b.csv", "id\n1\n")
    code, result = diff(*files, "--key", "id")
    assert (code, result["only_left_columns"], result["changed"]) == (1, ["loaded"], 0)
    assert diff(*files, "--key", "id", "--ignore", "Loaded")[0] == 0


def test_a_pattern_takes_every_part_and_a_header_alone_has_no_rows(save, diff, tmp_path):
    save("part-1.csv", "id,name,amount\n1,Ann,1.5\n")
    save("part-2.csv", "id,name,amount\n2,Bo,2\n3,Cy,3.25\n")
    empty = save("part-3.csv", "id,name,amount\n")
    assert counts(diff(save("a.csv", LEFT), f"{tmp_path}/part-*.csv", "--key", "id")) == [3, 3, 0, 0, 0]
    assert counts(diff(save("a.csv", LEFT), empty, "--key", "id")) == [3, 0, 3, 0, 0]


def test_a_side_may_be_in_a_bucket(save, diff, s3, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.url)
    bucket, path = s3.create_bucket(), save("a.parquet", {"id": [1, 2]})
    s3.client().upload_file(path, bucket, "a.parquet")
    assert counts(diff(f"s3://{bucket}/a.parquet", save("b.csv", "id\n1\n"), "--key", "id")) == [2, 1, 1, 0, 0]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("b.csv", "<html>Bad gateway</html>", "HTML"),
        ("b.csv", LEFT + "4,Di\n", "2 fields"),
        ("b.csv", "", "empty"),
        ("b.parquet", b"PAR1\x15 cut short", "b.parquet"),
    ],
)
def test_an_unreadable_side_is_a_finding(save, diff, name, content, cause):
    code, result = diff(save("a.csv", LEFT), save(name, content))
    assert code == 1
    assert cause in result["error"]


@pytest.mark.parametrize(
    ("right", "options", "message"),
    [
        ("a.csv", ["--key", "idd"], "Did you mean 'id'?"),
        ("a.csv", ["--ignore", "nam"], "Did you mean 'name'?"),
        ("a.csv", ["--show-keys"], "without --key"),
        ("none.csv", [], "There is no file"),
        ("none-*.csv", [], "No file matches"),
    ],
)
def test_a_wrong_call_exits_with_2(save, diff, tmp_path, right, options, message):
    code, printed = diff(save("a.csv", LEFT), str(tmp_path / right), *options)
    assert code == 2
    assert message in printed


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["same", "lost", "gained", "changed"]), st.text('ab,"\n é', min_size=1).map("x{}x".format)
        ),
        min_size=1,
    )
)
def test_planted_differences_are_counted_between_csv_and_parquet(save, diff, rows):
    left = [(id, text.replace('"', '""')) for id, (fate, text) in enumerate(rows) if fate != "gained"]
    right = [(id, text + "!" * (fate == "changed")) for id, (fate, text) in enumerate(rows) if fate != "lost"]
    csv = save("a.csv", "id,text\n" + "".join(f'{id},"{text}"\n' for id, text in left))
    columns = {"id": pa.array([id for id, _ in right], "int32"), "text": pa.array([t for _, t in right], "string")}
    planted = [sum(fate == kind for fate, _ in rows) for kind in ("lost", "gained", "changed")]
    assert counts(diff(csv, save("b.parquet", columns), "--key", "id")) == [len(left), len(right), *planted]


def test_a_row_group_may_be_larger_than_the_memory_for_the_join(save, diff, monkeypatch):
    monkeypatch.setattr(scratch, "MEMORY_LIMIT", 20 << 20)
    wide = save(
        "a.parquet", {"id": pa.arange(0, 50_000)} | {f"c{n}": pc.random(50_000, initializer=n) for n in range(80)}
    )
    assert counts(diff(wide, wide, "--key", "id")) == [50_000, 50_000, 0, 0, 0]


@pytest.mark.parametrize(
    ("same", "left", "right"),
    [("25/01/2026", "26/01/2026", "unknown"), ("01/02/2026", "03/02/2026", "27/02/2026"), ("1,5", "2,5", "n/a")],
)
def test_a_value_that_changes_one_sides_type_changes_only_its_own_row(save, diff, same, left, right):
    sides = [save(f"{n}.csv", f"id;value\n1;{same}\n2;{value}\n") for n, value in enumerate([left, right])]
    assert counts(diff(*sides, "--key", "id")) == [2, 2, 0, 0, 1]


def test_parts_are_read_as_one_file_would_be(save, diff, tmp_path):
    save("part_1.csv", "id,day\n1,01/02/2026\n")
    save("part_2.csv", "id,day\n2,25/02/2026\n")
    whole = save("whole.parquet", {"id": [1, 2], "day": [date(2026, 2, 1), date(2026, 2, 25)]})
    assert counts(diff(f"{tmp_path}/part_*.csv", whole, "--key", "id")) == [2, 2, 0, 0, 0]


def test_a_store_that_cannot_be_listed_is_a_wrong_call(save, s3, monkeypatch, capsys):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.url)
    assert main(["diff", save("left.csv", LEFT), "s3://no-such-bucket/*.csv"]) == 2
    assert "NoSuchBucket" in capsys.readouterr().err


def nested(times):
    lists = pa.ListArray.from_arrays([0, 1, 2], pa.StructArray.from_arrays([times], ["at"]))
    return pa.MapArray.from_arrays([0, 1, 2], ["a", "b"], lists)


def nanoseconds(count, zone=None):
    return pa.array([1_800_000_000 * 10**9 + count] * 2, pa.timestamp("ns", zone))


@pytest.mark.parametrize(
    ("left", "right", "differing"),
    [
        (["987654321987654321", "3"], pa.array([987654321987654321.0, 3.0]), 1),
        (["9876543219876543211", "3"], pa.array([9876543219876543211.0, 3.0]), 1),
        (["0.30000000000000004", "0.000012345678901234568"], pa.array([0.1 + 0.2, 1.2345678901234568e-05]), 0),
        (["98765432109876543.21", "2e-40"], ["98765432109876543.22", "2e-40"], 1),
        (["714.30", "714.3"], ["714.3", "714.30"], 2),
        (["714.30", "3E2"], pa.array([Decimal("714.3"), Decimal(300)]), 0),
        (["714.30", "3E2"], ["714.3", "300"], 0),
        (["1.234,5", "2,50"], pa.array([1234.5, 2.5]), 0),
        (["1.234,5", "2,50"], ["1.234,5", "n/a"], 1),
        (["714.30", "714.3"], pa.array(["714.30", "714.30"]), 1),
        (["2027-01-15 08:00:00.000000007", "2027-01-15 08:00:00"], nanoseconds(7), 1),
        (["2027-01-15T09:00:00.000000007+01:00", "2027-01-15T08:00:00.000000008Z"], nanoseconds(7, "UTC"), 1),
        (["2027-01-15T09:00:00.000000007+01:00", "2027-01-15 08:00:00.000000008"], nanoseconds(7, "UTC"), 1),
        (nanoseconds(7, "UTC"), nanoseconds(8, "UTC"), 2),
        (nanoseconds(7, "Asia/Tokyo"), nanoseconds(7, "UTC"), 0),
        (nanoseconds(7000, "Asia/Tokyo"), nanoseconds(7000, "UTC").cast(pa.timestamp("us", "UTC")), 0),
        (nested(nanoseconds(7, "UTC")), nested(nanoseconds(8, "UTC")), 2),
        (nested(nanoseconds(7, "Asia/Tokyo")), nested(nanoseconds(7, "UTC")), 0),
        (["9999-12-31 23:59:59.9999999", "2027-01-15"], ["9999-12-31T23:59:59.9999998", "2027-01-15 00:00"], 1),
    ],
)
def test_every_digit_counts_in_values_and_in_keys(save, capsys, left, right, differing):
    def side(name, values):
        if isinstance(values, pa.Array):
            return save(f"{name}.parquet", {"id": [0, 1], "v": values})
        return save(f"{name}.csv", "id|v\n" + "".join(f"{n}|{value}\n" for n, value in enumerate(values)))

    sides = [side("left", left), side("right", right)]
    for files in (sides, sides[::-1]):
        for key, gap in ((["--key", "id"], "changed"), (["--key", "id", "--key", "v"], "only_left")):
            main(["diff", *files, *key, "--json"])
            assert json.loads(capsys.readouterr().out)[gap] == differing


@pytest.mark.parametrize("row_group_size", [100, 200])
def test_categories_that_outnumber_their_codes_are_compared_beside_nanoseconds(tmp_path, capsys, row_group_size):
    def side(name, letters):
        codes = pa.array(range(100), pa.int8())
        kinds = [pa.DictionaryArray.from_arrays(codes, [f"{letter}{n}" for n in range(100)]) for letter in letters]
        times = pa.array(range(200), pa.timestamp("ns", "UTC"))
        lists = pa.chunked_array([pa.ListArray.from_arrays(range(101), part) for part in kinds])
        table = pa.table({"id": range(200), "kind": pa.chunked_array(kinds), "kinds": lists, "at": times})
        pq.write_table(table, tmp_path / name, row_group_size=row_group_size)
        return str(tmp_path / name)

    main(["diff", side("left.parquet", "ab"), side("right.parquet", "ac"), "--key", "id", "--json"])
    assert json.loads(capsys.readouterr().out)["changed"] == 100


@pytest.mark.parametrize(
    ("left", "right", "changed"),
    [
        ({"l.csv": "id,day,more\n1,2026-01-25,1.5\n"}, {"r.csv": "id,day,more\n1,2026-01-25,1.6\n"}, 1),
        ({"l.jsonl": '{"id":1}\n{"id":2,"more":1}\n'}, {"r.jsonl": '{"id":1}\n{"id":2,"more":2}\n'}, 1),
        ({"l.csv": "id,day,more\n1,2026-01-25,1\n"}, {"r.csv": "id,day\n1,25/01/2026\n"}, 0),
        (
            {"l1.csv": "id,day\n1,03/04/2026\n", "l2.csv": "id,day\n2,25/04/2026\n"},
            {"r.csv": "id,day\n1,2026-04-03\n2,2026-04-25\n"},
            0,
        ),
    ],
)
def test_what_a_schema_leaves_open_is_still_settled(tmp_path, save, diff, left, right, changed):
    for name, content in (left | right).items():
        save(name, content)
    schema = save("types.yaml", "columns: {id: int, day: date}")
    _, result = diff(f"{tmp_path}/l*", f"{tmp_path}/r*", "--key", "id", "--schema", schema)
    assert [result[name] for name in COUNTS[2:]] == [0, 0, changed]


@pytest.mark.parametrize("options", [[], ["--key", "id"], ["--key", "id", "--within", "amount=1"], ["--key", "card"]])
def test_texts_that_differ_only_in_every_eighth_byte_differ(save, diff, options):
    """DuckDB's own hash is the same for many of these."""
    cards = [f"4111111{one}1111111{other}" for one in range(10) for other in range(10)]
    pairs = list(permutations(cards, 2))
    sides = [{"id": range(len(pairs)), "card": own, "amount": [1] * len(own)} for own in zip(*pairs, strict=True)]
    if "card" in options:
        sides = [{"card": [f"{card}{row:08}" for row, card in enumerate(side["card"])]} for side in sides]
    _, result = diff(save("a.parquet", sides[0]), save("b.parquet", sides[1]), *options)
    assert result["changed"] + result["only_left"] == len(pairs)
    assert result["changed_columns"] == ({"card": len(pairs)} if "id" in options else {})


def test_every_row_may_differ_although_their_keys_do_not_fit_in_memory(save, diff, monkeypatch):
    monkeypatch.setattr(scratch, "MEMORY_LIMIT", scratch.THREADS * 50 << 20)
    numbers = pa.arange(0, 2_000_000)
    keys = pc.binary_join_element_wise("KEY-0000000", numbers.cast(pa.string()), "-")
    sides = (save(f"{step}.parquet", {"id": keys, "n": pc.add(numbers, step)}) for step in (0, 1))
    assert diff(*sides, "--key", "id")[1]["changed_columns"] == {"n": len(numbers)}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{LEFT}Total,,6.75\n", "Line 5: a total, not data"),
        (LEFT.replace("amount\n", "amount\n,,EUR\n"), "Line 2: units or a second header"),
    ],
)
def test_a_row_that_is_not_data_is_named_as_such(save, diff, text, words):
    code, result = diff(save("a.csv", LEFT), save("b.csv", text))
    assert code == 1
    assert words in result["error"]


def in_unit(kind, unit, seconds):
    return pa.array([count * 1000 ** ["s", "ms", "us", "ns"].index(unit) for count in seconds], kind(unit))


def listed(values):
    return pa.LargeListArray.from_arrays(range(len(values) + 1), pa.StructArray.from_arrays([values], ["at"]))


@pytest.mark.parametrize(
    ("kind", "units"),
    [(pa.duration, ("s", "ms")), (pa.duration, ("us", "ns")), (pa.timestamp, ("ms", "us")), (pa.time64, ("us", "ns"))],
)
@pytest.mark.parametrize("shape", [lambda values: values, listed], ids=["plain", "listed"])
def test_a_value_is_the_same_in_any_unit_and_a_count_is_not(save, diff, kind, units, shape):
    left = save("a.parquet", {"id": [1, 2], "v": shape(in_unit(kind, units[0], [5, 7000]))})
    right = save("b.parquet", {"id": [1, 2], "w": shape(in_unit(kind, units[1], [5, 7]))})
    for files, names in (((left, right), "v=w"), ((right, left), "w=v")):
        _, result = diff(*files, "--key", "id", "--renamed", names, "--show-keys")
        assert result["keys"] == [{"difference": "changed", "key": {"id": "2"}}]


@pytest.mark.parametrize("options", [[], ["--key", "wait"]])
def test_each_part_may_have_its_own_unit(save, diff, tmp_path, options):
    for seconds, unit in enumerate(["s", "ms", "us"], 1):
        save(f"part-{unit}.parquet", {"wait": in_unit(pa.duration, unit, [seconds])})
    for unit in ("s", "ns"):
        whole = save("whole.parquet", {"WAIT": in_unit(pa.duration, unit, [1, 2, 3])})
        assert counts(diff(f"{tmp_path}/part-*", whole, *options)) == [3, 3, 0, 0, 0]


def test_a_duration_beside_a_number_is_its_count(save, diff):
    left = save("a.parquet", {"wait": in_unit(pa.duration, "ms", [5])})
    assert diff(left, save("b.csv", "wait\n5000\n"))[0] == diff(left, save("b.parquet", {"wait": [5000]}))[0] == 0


def test_a_duration_that_the_finer_unit_cannot_hold_is_refused(save, diff):
    sides = (save(f"{unit}.parquet", {"wait": pa.array([2**60], pa.duration(unit))}) for unit in ("s", "ns"))
    code, printed = diff(*sides)
    assert (code, "cannot be brought to one unit" in printed, str(2**60) in printed) == (2, True, False)


@pytest.mark.parametrize("in_utc", [False, True])
@pytest.mark.parametrize("kind", [pa.time32("ms"), pa.time64("ns")])
def test_a_time_of_day_equals_its_text_however_many_zeros_that_has(save, diff, tmp_path, kind, in_utc):
    same = {"00:00:05.000000": time(0, 0, 5), "10:20:00.50": time(10, 20, 0, 500_000), "09:30": time(9, 30)}
    other = {"00:00:01": time(0, 0, 10), "12": time(12), "09:30:00+10": time(9, 30), "07:00:00.0001": time(7)}
    times = pa.table({"id": range(len(both := same | other)), "v": pa.array(both.values(), kind)})
    pq.write_table(times, path := tmp_path / "a.parquet", write_time_adjusted_to_utc=in_utc)
    texts = save("b.csv", "id,v\n" + "".join(f"{number},{text}\n" for number, text in enumerate(both)))
    _, result = diff(str(path), texts, "--key", "id", "--show-keys")
    assert [int(row["key"]["id"]) for row in result["keys"]] == list(range(len(same), len(both)))


def test_a_file_that_cannot_be_read_is_named_once(save, diff, tmp_path):
    broken, good = save("b.json", '{"id":'), save("a.csv", LEFT)
    assert f"In {broken}: Line 1" in diff(good, broken)[1]["error"]
    assert f"In {tmp_path}/b.*: b.json: Line 1" in diff(good, f"{tmp_path}/b.*")[1]["error"]


def test_a_side_with_no_rows_and_no_columns_needs_a_schema(save, diff):
    sides = save("a.json", '[{"id": 1}]'), save("b.json", "[]")

    code, message = diff(*sides)

    assert code == 2
    assert "b.json has no rows and names no columns. Declare its columns in a schema." in message
    assert counts(diff(*sides, "--schema", save("s.yaml", "columns: {id: int}"))) == [1, 0, 1, 0, 0]
