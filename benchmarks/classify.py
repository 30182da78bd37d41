"""
How long ``classify`` takes and, given labelled messages, how often it is right.

Each time is CPU milliseconds in a new process: the first call, which compiles the patterns that it needs, and the
median of five more. The 1 MB messages include shapes chosen to be slow. A file of messages is JSON Lines with
``message``, ``label`` (the kind) and, optionally, ``exception`` (the class).

Usage: python -m benchmarks.classify [MESSAGES.jsonl]
"""

import json
import multiprocessing
import sys
import time
from pathlib import Path
from statistics import median

from airflow_provider_healthcheck import classify

MEGABYTE = 1_000_000
FRAME = '  File "/opt/pipeline/load.py", line 12, in load\n    send(rows, timeout=30)\n'


def fill(text: str) -> str:
    return (text * (MEGABYTE // len(text) + 1))[:MEGABYTE]


MESSAGES = {
    "one line": "An error occurred (SlowDown) when calling the PutObject operation",
    "1 MB of prose, error last": fill("Loaded another page of the report. ") + "Connection reset by peer",
    "1 MB traceback": f"Traceback (most recent call last):\n{fill(FRAME)}\nValueError: odd",
    "1 MB of JSON": fill('{"orderId": 429, "status": "open", "note": "date of report"}, '),
    "1 MB of one letter": fill("a"),
    "1 MB of digits": fill("4"),
    "1 MB of spaces": fill(" "),
    "1 MB of line ends": fill("\n"),
    "1 MB of near misses": fill("date report token account invalid connection column error: (code "),
}


def time_calls(name: str) -> list[float]:
    times = []
    for _ in range(6):
        start = time.process_time()
        classify(MESSAGES[name])
        times.append(1000 * (time.process_time() - start))
    return times


def print_times() -> None:
    print(f"{'':28}  first ms  later ms")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name, (first, *later) in zip(MESSAGES, pool.map(time_calls, MESSAGES, chunksize=1), strict=True):
            print(f"{name:28}  {first:8.1f}  {median(later):8.1f}")


def print_score(path: Path) -> None:
    rows = [json.loads(line) for line in path.read_text().splitlines() if line.strip()]
    texts = (": ".join(filter(None, [row.get("exception"), row["message"]])) for row in rows)
    pairs = [(row["label"], classify(text).kind) for row, text in zip(rows, texts, strict=True)]
    transient = [kind for label, kind in pairs if label == "transient"]
    print(f"\nright kind: {sum(label == kind for label, kind in pairs)} of {len(pairs)}")
    print(f"transient called blocker: {transient.count('blocker')} of {len(transient)}")


if __name__ == "__main__":
    print_times()
    if sys.argv[1:]:
        print_score(Path(sys.argv[1]))
