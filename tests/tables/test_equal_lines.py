import json
import random

import pytest

from airflow_provider_healthcheck.cli import diff as command
from airflow_provider_healthcheck.cli.main import main
from airflow_provider_healthcheck.formats import blocks
from airflow_provider_healthcheck.formats.json import envelopes
from airflow_provider_healthcheck.tables.scratch import Scratch

TYPES = {"id": "int", "note": "string", "amount": "decimal(9,2)", "at": "timestamp"}


@pytest.fixture
def diff(tmp_path, capsys, monkeypatch):
    """Gives the answer, once it has agreed with that of typing every line, and how many lines were left out."""
    monkeypatch.setattr(blocks, "FIRST_BLOCK", 2000)
    monkeypatch.setattr(blocks, "BLOCK", 3000)
    monkeypatch.setattr(envelopes, "_TOP", 2000)
    (tmp_path / "schema.json").write_text(json.dumps({"columns": TYPES}))
    monkeypatch.chdir(tmp_path)
    cancel, left_out = Scratch.cancel_equal_lines, []
    monkeypatch.setattr(Scratch, "cancel_equal_lines", lambda *given: left_out.append(cancel(*given)) or left_out[-1])

    def run(files, *arguments):
        for name, lines in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text("".join(f"{line}\n" for line in lines), newline="")
        main(["diff", *arguments, "--json"])
        answer = json.loads(capsys.readouterr().out)
        with monkeypatch.context() as patch:
            patch.setattr(command, "named_format", lambda name, structure: name)
            main(["diff", *arguments, "--json"])
        assert answer == json.loads(capsys.readouterr().out)
        return answer, sum(left_out)

    return run


def spell(rows, suffix, chance, rare):
    if suffix == "jsonl":
        lines = [json.dumps(dict(zip(TYPES, row, strict=True))) for row in rows]
        return [line if chance.random() > rare else chance.choice([f"{line}\n", f"{line[:-1]} }}"]) for line in lines]
    lines = [f'{key},"{note}",{amount},{at}' for key, note, amount, at in rows]
    odd = ["+{}", "{}\n", " {}", "{}\r"]
    return [",".join(TYPES), *(line if chance.random() > rare else chance.choice(odd).format(line) for line in lines)]


@pytest.mark.parametrize("seed", range(12))
def test_the_answer_is_that_of_typing_every_line(diff, seed):
    chance, suffix = random.Random(seed), ("csv", "jsonl")[seed % 2]
    notes = ["a", "b, c", "é", ""]
    rows = [(chance.randrange(900), chance.choice(notes), n / 4, f"2027-01-04 06:{n % 60:02}:00") for n in range(600)]
    rows += rows[:20]
    changed = [row if chance.random() > 0.01 else (row[0], "new", *row[2:]) for row in rows[3:] + rows[50:53]]
    chance.shuffle(changed)
    files = {f"{name}.{suffix}": spell(own, suffix, chance, 0.002) for name, own in (("a", rows), ("b", changed))}
    options = [[], ["--key", "id", "--show-keys"], ["--key", "id", "--within", "amount=1"]][seed % 3]
    answer, left_out = diff(files, *files, *options, *(["--schema", "schema.json"] if seed < 8 else []))
    assert answer["left_rows"] == answer["right_rows"] == len(rows)
    assert answer["only_left"] > 0
    assert left_out > 0


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_most_lines_of_equal_files_are_never_typed(diff, name):
    rows = [(n, "a", n / 4, "2027-01-04 06:00:00") for n in range(500)]
    lines = spell(rows, name[2:], random.Random(0), 0)
    answer, left_out = diff({name: lines, f"b{name}": lines}, name, f"b{name}", "--key", "id")
    assert (answer["left_rows"], answer["changed"], left_out) == (500, 0, 500)


ROWS = [f"{n},{n + 1}" for n in range(500)]


@pytest.mark.parametrize(
    ("files", "arguments", "unequal"),
    [
        ({"a.csv": ["x,y", *ROWS], "b.csv": ["y,x", *ROWS]}, ["a.csv", "b.csv"], 500),
        (
            {"a.csv": ["x,y", *ROWS], "b.csv": ["x,y", *ROWS]},
            ["a.csv", "b.csv", "--renamed", "x=y", "--renamed", "y=x"],
            500,
        ),
        (
            {
                "a.csv": ["id,day", *(f"{n},25/01/2027" for n in range(20)), *(f"{n},02/03/2027" for n in range(500))],
                "b.csv": ["id,day", *(f"{n},01/25/2027" for n in range(20)), *(f"{n},02/03/2027" for n in range(500))],
            },
            ["a.csv", "b.csv"],
            500,
        ),
        (
            {f"note={note}/a.csv": ["id,amount,at", *(f"{row},2027-01-04" for row in ROWS)] for note in "ab"},
            ["note=a/a.csv", "note=b/a.csv", "--schema", "schema.json"],
            500,
        ),
    ],
    ids=["another header", "swapped names", "another order of dates", "another folder's value"],
)
def test_equal_lines_that_are_read_differently_are_different_rows(diff, files, arguments, unequal):
    answer, _ = diff(files, *arguments)
    assert answer["only_left"] == answer["only_right"] == unequal


def test_a_kept_line_may_need_a_wider_type(diff):
    def lines(last_digit):
        times = [f"2027-01-04 6:00:00.{f'00000000{last_digit}' if n == 400 else 5}" for n in range(500)]
        return [",".join(TYPES), *(f"{n},a,1,{at}" for n, at in enumerate(times))]

    answer, _ = diff({"a.csv": lines(1), "b.csv": lines(2)}, "a.csv", "b.csv", "--key", "id", "--schema", "schema.json")
    assert (answer["left_rows"], answer["changed_columns"]) == (500, {"at": 1})
