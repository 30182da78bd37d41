"""``make cluster-test``. This file's name keeps it out of the ordinary suite."""

import json
import time
from contextlib import suppress

from tests.cluster.judge import judge
from tests.cluster.scenario import running_scenario

SECONDS_TO_SETTLE = 300


def test_the_promises_hold_while_every_part_of_a_cluster_fails_in_turn(tmp_path):
    began = time.monotonic()

    def say(text):
        print(f"{time.monotonic() - began:4.0f} s  {text}", flush=True)

    print(f"\nLogs are in {tmp_path}")
    with running_scenario(tmp_path) as scenario:
        cluster = scenario.cluster
        say(f"started PostgreSQL, S3, {', '.join(sorted(cluster.processes))}")
        for fault in scenario.play():
            say(fault)
        with suppress(TimeoutError):
            cluster.wait(lambda: _is_settled(scenario), "the cluster to settle", SECONDS_TO_SETTLE)
        # A double would come after the first.
        cluster.pass_time(10)
        say(f"done; exited by themselves and were started again: {dict(cluster.restarts) or 'none'}")
        findings = judge(scenario)
        (tmp_path / "events.jsonl").write_text("".join(event.model_dump_json() + "\n" for event in cluster.events()))
        (tmp_path / "alerts.json").write_text(json.dumps(scenario.channel.heard, indent=1))
    print()
    for promise, seen, broken in findings:
        print(f"{promise:28}  {f'{len(broken)} BROKEN' if broken else 'held':10}  {seen}")
    assert {finding.promise: finding.broken[:10] for finding in findings if finding.broken} == {}


def _is_settled(scenario):
    scenario.cluster.pass_time(2)
    return not any(finding.broken for finding in judge(scenario))
