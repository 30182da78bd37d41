"""Firehose triage against a plain standard-library loop: ``python -m benchmarks.firehose``.

Each record is a gzipped CloudWatch Logs collection of five events, and each event is one claim as JSON. Both programs
decode every record and count its events, and their counts must agree. Whole processes are timed in turns, imports
included; the figures are medians of three. Triage then reads one file of 2 GB, to show that its memory does not grow.
"""

import base64
import gzip
import json
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.datasets import DATA, cached, claims
from benchmarks.measure import HEALTHCHECK, measure, print_runs, race

RECORDS = 200_000
EVENTS_EACH = 5
LARGE_FILE = 2 * 10**9
_DISTINCT_RECORDS = 20_000

PLAIN_LOOP = """
import base64, collections, gzip, json, sys
by_code, log_events = collections.Counter(), 0
for line in open(sys.argv[1], "rb"):
    failure = json.loads(line)
    payload = json.loads(gzip.decompress(base64.b64decode(failure["rawData"])))
    by_code[failure["errorCode"]] += 1
    log_events += len(payload["logEvents"])
print(json.dumps({"by_error_code": by_code, "log_events": log_events}))
"""


def error_line(number: int, rows: list[dict[str, object]]) -> str:
    at = 1_772_000_000_000 + number * 1000
    events = [
        {"id": f"{number}.{i}", "timestamp": at, "message": json.dumps(row, default=str)} for i, row in enumerate(rows)
    ]
    payload = {"messageType": "DATA_MESSAGE", "logGroup": f"/claims/{number % 4}", "logEvents": events}
    failure = {
        "attemptsMade": 4,
        "arrivalTimestamp": at,
        "errorCode": "Lambda.FunctionError" if number % 10 else "Lambda.InvokeLimitExceeded",
        "errorMessage": "The function failed.",
        "rawData": base64.b64encode(gzip.compress(json.dumps(payload).encode(), mtime=0)).decode(),
    }
    return json.dumps(failure) + "\n"


def write_errors(path: Path) -> None:
    rows = claims(_DISTINCT_RECORDS * EVENTS_EACH).to_pylist()
    lines = [error_line(i, rows[i * EVENTS_EACH : (i + 1) * EVENTS_EACH]) for i in range(_DISTINCT_RECORDS)]
    path.write_text("".join(lines) * (RECORDS // _DISTINCT_RECORDS))


def triage(path: Path) -> list[str | Path]:
    return [HEALTHCHECK, "firehose", "triage", path, "--json"]


def main() -> None:
    errors = cached(f"firehose-{RECORDS}.jsonl", write_errors)
    runs = race({"healthcheck": triage(errors), "standard library": [sys.executable, "-c", PLAIN_LOOP, errors]})
    ours, theirs = (json.loads(run.stdout) for run in runs.values())
    assert ours["records"] == RECORDS
    assert {key: ours[key] for key in theirs} == theirs
    print_runs(f"Triage of {RECORDS:,} records, {errors.stat().st_size / 1e6:.0f} MB", runs)

    copies = -(-LARGE_FILE // errors.stat().st_size)
    with tempfile.NamedTemporaryFile(dir=DATA) as large:
        for _ in range(copies):
            with errors.open("rb") as source:
                shutil.copyfileobj(source, large)
        large.flush()
        run = measure(triage(Path(large.name)))
        assert json.loads(run.stdout)["records"] == RECORDS * copies
        print_runs(f"Triage of {RECORDS * copies:,} records, {large.tell() / 1e9:.1f} GB", {"healthcheck": run})


if __name__ == "__main__":
    main()
