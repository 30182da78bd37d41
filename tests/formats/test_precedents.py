"""A small file that is read by the plan of an earlier one gets the answers that its own plan gives."""

import csv
import io
import random

import pytest

from airflow_provider_healthcheck.formats.delimited.precedent import Precedent
from tests.support.deliveries import check, clean_rows, quarantined, split_into

SPELLINGS = {
    "int": [["1", "20", "-3"], ["007", "1.0"], ["1 234", "12"], ["NULL", "5"], ["1.250", "4"]],
    "decimal(9,3)": [
        ["1.5", "22.25", "7"],
        ["1,5", "22,25"],
        ["1.250", "3"],
        ["1,234.50", "2.5"],
        ["$1.50", "($2.00)"],
        ["€1.50", "2.50"],
        ["4", "5"],
    ],
    "date": [["2026-01-31"], ["31/01/2026", "02/01/2026"], ["01/31/2026"], ["03/04/2026"], ["5 May 2026"]],
    "timestamp": [["2026-01-31 10:00:00"], ["2026-01-31T10:00:00Z"], ["2026-01-31"], ["01/31/2026 9:30 PM"]],
    "string": [["a", "b c"], ["x, y", 'say "hi"'], ["12", "13"], ["1,5", "2,5"], ["Zoë"]],
    "bool": [["true", "false"], ["Y", "N"]],
}


def make_parts(pick, kinds):
    mark, end, usual = pick.choice(",,;"), pick.choice(["\n", "\r\n"]), {}
    for name, kind in kinds.items():
        usual[name] = pick.choice([SPELLINGS[kind][0], *SPELLINGS[kind]])
    for number in range(8):
        pools = {
            name: pick.choice([[""], *SPELLINGS[kind]]) if pick.random() < 0.04 else usual[name]
            for name, kind in kinds.items()
        }
        rows = [
            [*(pick.choice(pool) for pool in pools.values()), 10 * number + row] for row in range(pick.randint(3, 9))
        ]
        if pick.random() < 0.15:
            total, gaps = sum(row[-1] for row in rows), [""] * (len(kinds) - 1)
            odd = [["Total", *gaps, total], ["", *gaps, total], ["The end", *gaps, ""], [*kinds, "n"], ["x"] * 5]
            rows.insert(pick.choice([0, len(rows), len(rows)]), pick.choice(odd))
        csv.writer(text := io.StringIO(), delimiter=mark, lineterminator=end).writerows([[*kinds, "n"], *rows])
        yield f"part{number}.csv", text.getvalue()


@pytest.mark.parametrize("seed", range(20))
def test_parts_get_the_answers_of_their_own_plans(tmp_path, monkeypatch, seed):
    pick = random.Random(seed)
    kinds = {name: pick.choice(list(SPELLINGS)) for name in ("one", "two", "three", "four")}
    parts, declared = dict(make_parts(pick, kinds)), pick.choice([None, kinds | {"n": "int"}, kinds | {"n": {}}])

    def answers():
        checked = check(tmp_path, parts, declared, sums=["n"] * (seed % 2))
        split = check(tmp_path, parts, declared, split=split_into(tmp_path))
        return [(one.results, one.sums, one.columns) for one in (checked, split)], clean_rows(split), quarantined(split)

    shared = answers()
    monkeypatch.setattr(Precedent, "open", lambda *_: None)

    assert answers() == shared


@pytest.mark.parametrize("columns", [None, {"id": "int", "day": "date", "amount": "decimal(9,2)"}])
def test_only_the_first_of_like_parts_is_planned(tmp_path, monkeypatch, columns):
    parts = {f"{n}.csv": f"id,day,amount\n{n},31/01/2026,1.50\n9{n},01/02/2026,\nend,{n}\n" for n in range(1, 6)}
    opened, original = [], Precedent.open
    monkeypatch.setattr(Precedent, "open", lambda *given: opened.append(found := original(*given)) or found)

    report = check(tmp_path, parts, columns, structure={"skip_footer": 1})

    assert (report.passed, report.rows) == (True, 10)
    assert list(map(bool, opened)) == [True] * 4
