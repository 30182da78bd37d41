import json
from copy import copy
from datetime import date, datetime, timedelta
from itertools import islice

import pytest

from airflow_provider_healthcheck import Anomalies, Feed
from airflow_provider_healthcheck.content.learned.history import Learned, adopt, remember
from airflow_provider_healthcheck.content.learned.plot import plot, plottable
from airflow_provider_healthcheck.content.learned.profile import Metric
from tests.support.learning import START, Replay, changed, in_cents, orders


@pytest.fixture(scope="module")
def taught():
    replay = Replay()
    assert replay.deliver(times=37) == ["not_applicable"] * 10 + ["passed"] * 27
    return replay


@pytest.fixture
def replay(taught):
    return copy(taught)


def kept(columns, places):
    return {name: [cells[place] for place in places] for name, cells in columns.items()}


def moved(cell, **by):
    return (datetime.fromisoformat(cell) + timedelta(**by)).isoformat()


def cents(at):
    return in_cents(orders(at))


@pytest.mark.parametrize(
    ("column", "how", "share", "says"),
    [
        ("amount", lambda c: f"{float(c) * 100:.0f}", 1, "about 100 times the usual size (around 4,"),
        ("amount", lambda c: f"{float(c) * 1.609:.2f}", 1, "about 1.6 times the usual size"),
        ("amount", lambda c: f"{float(c) * 100:.2f}", 0.1, "some rows in another unit?"),
        ("amount", lambda c: f"-{c}", 1, "100% of numbers are negative, where 0% is usual: a flipped sign?"),
        ("amount", lambda c: c.partition(".")[0], 1, "rounding?"),
        ("amount", lambda c: "-999", 0.1, "placeholders"),
        ("amount", lambda c: "0", 1, "100% of numbers are 0"),
        ("customer", lambda c: "", 0.1, "of rows are empty, where 0% is usual"),
        ("customer", lambda c: c[:5], 1, "values cut short?"),
        ("customer", lambda c: c.encode().decode("latin-1"), 1, "the wrong encoding?"),
        ("customer", lambda c: c.ljust(20), 1, "padding to a fixed width?"),
        ("channel", str.upper, 1, "a change of case?"),
        ("channel", lambda c: c.replace("web", "www"), 1, "a code left out, renamed or merged?"),
        ("channel", lambda c: c.replace("app", "web"), 1, "no row has a code that about 3"),
        ("zip", lambda c: c.lstrip("0"), 1, "codes read as numbers"),
        ("order_id", lambda c: "A1234567890123"[:13], 0.2, "a default value"),
        ("ordered_at", lambda c: moved(c, days=-1), 1, "dates that are stuck?"),
        ("ordered_at", lambda c: moved(c, hours=8), 1, "another time zone"),
        ("ordered_at", lambda c: f"{c[:4]}-{c[8:10]}-{c[5:7]}{c[10:]}", 1, "day and month swapped"),
        ("month", lambda c: "0", 1, "100% of numbers are 0"),
    ],
)
def test_a_fault_in_a_column_is_put_in_a_sentence(replay, column, how, share, says):
    judged, lesson = replay.judge(changed(orders(replay.at), column, how, share))
    assert (judged.outcome, lesson.is_learned) == ("warning", False)
    assert [(finding.code, finding.column) for finding in judged.findings] == [("UNUSUAL", column)]
    assert says in judged.found


def test_faults_of_the_whole_delivery_are_put_in_a_sentence(replay):
    today, friday = orders(replay.at), orders(replay.at - timedelta(5))
    restamped = changed(changed(friday, "ordered_at", lambda c: moved(c, days=5)), "month", lambda c: "9")
    count = len(today["zip"])
    said = {
        "the same rows as Friday's delivery (3 April 2026)": restamped,
        "is usual for this": kept(today, range(count // 2)),
        "rows exported or joined twice?": kept(today, [*range(count), *range(20)]),
        "'amount' and 'quantity' each look as": today | {"amount": today["quantity"], "quantity": today["amount"]},
        "Column 'zip' is missing": {name: cells for name, cells in today.items() if name != "zip"},
    }
    for says, columns in said.items():
        assert says in replay.judge(columns)[0].found


def test_the_order_of_rows_and_columns_is_no_fault(replay):
    columns = kept(today := orders(replay.at), sorted(range(len(today["zip"])), key=today["zip"].__getitem__))
    assert replay.judge(dict(reversed(columns.items())))[0].found == "The row count and 9 columns are as usual."


def test_a_flagged_delivery_is_not_learned_until_the_change_has_lasted(replay):
    assert replay.deliver(cents, 4) + replay.deliver() == ["warning"] * 4 + ["passed"]
    assert replay.deliver(cents, 5) == ["warning"] * 5
    assert len(replay.learned.lessons[-1].adopts) == 5
    assert replay.deliver(cents, 9) == ["passed"] * 9
    assert "1/100 of the usual size" in replay.judge(orders(replay.at))[0].found


def test_another_fault_while_a_change_lasts_is_not_adopted_with_it(replay):
    def shouting(at):
        return changed(cents(at), "channel", str.upper)

    assert replay.deliver(cents, 2) + replay.deliver(shouting) + replay.deliver(cents, 3) == ["warning"] * 5 + [
        "passed"
    ]
    assert replay.deliver(shouting) == ["warning"]


def test_with_severity_fail_only_a_person_adopts(replay):
    replay.feed = replay.feed.model_copy(update={"anomalies": Anomalies(severity="fail")})
    first = replay.at
    assert replay.deliver(cents, 8) == ["failed"] * 8
    replay.learned = adopt(replay.learned, first)
    assert replay.judge(cents(first), first)[0].outcome == "passed"
    assert replay.deliver(cents, 8) == ["passed"] * 8


def test_a_slot_that_is_tried_again_is_not_compared_with_itself_and_its_correction_is_learned(replay):
    at = replay.at
    assert replay.deliver() == ["passed"]
    assert replay.judge(orders(at), at)[0].outcome == "passed"
    for make, is_learned in [(cents, False), (orders, True)]:
        replay.learned = remember(replay.learned, replay.judge(make(at), at)[1])
        assert (len(replay.learned.lessons), replay.learned.of_slot(at).is_learned) == (38, is_learned)


def test_a_backfill_teaches_in_any_order(taught):
    replay = Replay()
    for at in reversed(list(islice(replay.feed.calendar.starting(START), 14))):
        replay.learned = remember(replay.learned, replay.judge(orders(at), at)[1])
    assert Learned.model_validate_json(replay.learned.model_dump_json()).lessons == taught.learned.lessons[:14]


@pytest.mark.parametrize(("schedule", "learning"), [("0 6 * * 1", 8), ("0 6 1 * *", 6), ("0 1,9,17 * * *", 24)])
def test_other_schedules_learn_too(schedule, learning):
    replay = Replay(schedule)
    assert (
        replay.deliver(lambda at: orders(at, 30 + 5 * at.hour), learning + 12)
        == ["not_applicable"] * learning + ["passed"] * 12
    )
    assert replay.deliver(lambda at: in_cents(orders(at, 30 + 5 * at.hour))) == ["warning"]
    assert replay.deliver(lambda at: orders(at, 12 + 2 * at.hour)) == ["warning"]


def counts(rows):
    return lambda at: {"id": [f"{at:%j}-{n:03}" for n in range(rows(at.date()))]}


def test_month_ends_are_known_and_their_size_is_unusual_on_another_day():
    replay = Replay()
    assert "warning" not in replay.deliver(counts(lambda day: 150 if (day + timedelta(1)).day == 1 else 50), 100)
    assert replay.deliver(counts(lambda day: 150)) == ["warning"]


@pytest.mark.parametrize(("holidays", "flagged"), [("US", []), ((), ["warning"])])
def test_a_holiday_may_be_like_a_weekend(holidays, flagged):
    replay = Replay(anomalies=Anomalies(holidays=holidays))
    replay.at += timedelta(60)
    quiet = counts(lambda day: 20 if day.weekday() > 4 or day == date(2026, 5, 25) else 100)
    assert [outcome for outcome in replay.deliver(quiet, 28) if outcome == "warning"] == flagged


def test_the_delivery_after_a_skipped_holiday_may_hold_two_days():
    replay = Replay("0 6 * * 1-5", holidays=["2026-04-15"])
    assert "warning" not in replay.deliver(counts(lambda day: 200 if day == date(2026, 4, 16) else 100), 36)


def test_a_plot_has_the_band_and_the_flagged_day(replay):
    replay.deliver(cents)
    assert next(iter(plottable(replay.learned).items())) == (Metric("amount", "size"), "amount: typical size")
    first, *_, good, bad = plot(replay.learned, Metric("amount", "size")).points
    assert (first.low, good.flagged, bad.flagged) == (None, False, True)
    assert 25 < good.low < good.value < good.high < 65
    assert bad.high < 65 < 3500 < bad.value
    assert plot(replay.learned, Metric("", "repeats")).points[-1].low == 0


def test_a_profile_holds_no_value_and_hashes_only_those_that_twenty_rows_share(replay):
    columns = {"code": ["often"] * 20 + ["rarely"] * 19, "pay": ["123456.78"] + [""] * 38, "born": ["1961-07-23"] * 39}
    profile = replay.judge(columns)[1].profile
    assert [list(column.common.values()) for column in profile.columns.values()] == [[0.513], [], []]
    assert profile.columns["pay"].metrics["size"] == 5
    assert not any(text in profile.model_dump_json() for text in ("often", "rarely", "12345", "1961"))


def test_a_profile_of_many_columns_is_bounded_and_names_those_left_out(replay):
    columns = {f"{'é' * 150}{n}": [str(n + row % 2) for row in range(40)] for n in range(200)}
    profile = replay.judge(columns)[1].profile
    assert len(json.dumps(profile.model_dump())) < 100_000
    assert profile.left_out[0] == list(columns)[len(profile.columns)]
    assert len(profile.columns) + len(profile.left_out) + profile.more_left_out == 200


def test_declaring_anomalies_differs_from_the_default_and_survives_json():
    def feed(**keys):
        return Feed(name="a", source="/in/{{ ds }}.csv", schedule="@daily", **keys)

    assert "anomalies" not in feed().to_json()
    for given in (None, Anomalies()):
        assert Feed.model_validate_json(feed(anomalies=given).to_json()).anomalies == given
    with pytest.raises(ValueError, match="Did you mean 'ignore'"):
        feed(anomalies={"ignored": ["a"]})
    with pytest.raises(ValueError, match="give null"):
        feed(anomalies=False)


def with_depots(at, depots):
    columns = orders(at, 200)
    return columns | {"depot": [depots[n % len(depots)] for n in range(len(columns["zip"]))]}


@pytest.mark.parametrize(
    ("depots", "says"), [("ABCDEFGH", "no row has a code that about 13%"), ("ABCDEFGHIJKLMNOP", "is 15, where 16")]
)
def test_a_small_code_that_is_gone_is_noticed_and_rare_codes_are_not_stored(depots, says):
    replay = Replay()
    assert "warning" not in replay.deliver(lambda at: with_depots(at, depots), 22)
    judged, lesson = replay.judge(with_depots(replay.at, depots[1:]))
    assert says in judged.found
    assert not any(column.present for column in lesson.profile.columns.values())
    assert "present" not in lesson.model_dump_json()


def test_a_few_rows_of_a_code_that_is_spelt_otherwise_are_no_fault(replay):
    assert replay.judge(changed(orders(replay.at), "channel", lambda c: "b2b", 0.04))[0].outcome == "passed"


def test_tiny_deliveries_do_not_blunt_the_judging_of_large_ones():
    replay = Replay()
    replay.deliver(lambda at: orders(at, 3 if at.weekday() > 4 else 200), 30)
    dearer = changed(orders(replay.at), "amount", lambda c: f"{float(c) * 1.4:.2f}")
    assert "1.4 times the usual size" in replay.judge(dearer)[0].found


def test_one_empty_value_in_a_small_delivery_is_no_pattern_and_three_are():
    replay = Replay()
    replay.deliver(lambda at: orders(at, 12), 22)
    outcomes = [replay.judge(changed(orders(replay.at, 12), "customer", lambda c: "", share)) for share in (0.01, 0.03)]
    assert [judged.outcome for judged, _ in outcomes] == ["passed", "warning"]


def test_a_code_that_a_small_delivery_lacks_by_chance_is_no_fault():
    assert "warning" not in Replay().deliver(lambda at: orders(at, 12), 100)
