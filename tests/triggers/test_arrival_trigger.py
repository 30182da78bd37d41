import asyncio
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest

from airflow_provider_healthcheck import ErrorRule, Feed
from airflow_provider_healthcheck.feeds.arrival import ArrivalProgress
from airflow_provider_healthcheck.feeds.listing import watch_feed
from airflow_provider_healthcheck.feeds.task import arrival_wait, poller
from airflow_provider_healthcheck.feeds.task.run_slot import RunSlot
from airflow_provider_healthcheck.hooks.firehose import FirehoseAccess
from airflow_provider_healthcheck.stores import shared_listings
from airflow_provider_healthcheck.stores.s3 import S3Store
from airflow_provider_healthcheck.triggers.arrival import ArrivalTrigger
from airflow_provider_healthcheck.triggers.firehose import FirehoseFailureTrigger
from airflow_provider_healthcheck.triggers.stage import StageTrigger
from airflow_provider_healthcheck.waits.task import polling


def watch(source):
    arrival = {"settle": "0s", "poll_every": "1s", "not_before": "1h"}
    feed = Feed(name="f", source=source, conn_id="store", schedule="* * * * *", arrival=arrival)
    minute = feed.calendar.at_or_before(datetime.now(UTC))
    return watch_feed(feed, feed.slot_at(minute)).without_window()


def trigger(source, **arguments):
    now, looked_for = datetime.now(UTC), watch(source)
    subject = RunSlot(name="f", slot=looked_for.slot)
    texts = (record.model_dump_json() for record in (subject, looked_for, ArrivalProgress(looked_at=now)))
    return ArrivalTrigger(**ArrivalTrigger(*texts, now.isoformat(), **arguments).serialize()[1])


async def outcome(waiting):
    return ArrivalProgress.model_validate_json((await anext(waiting.run())).payload)


class Bucket:
    """Counts the clients that are made and what each lists."""

    def __init__(self, s3):
        self.s3, self.name, self.writer = s3, s3.create_bucket(), s3.client()
        self.listed, self.client_threads, self.before_listing = [], [], lambda prefix: None

    def put(self, *keys):
        for key in keys:
            self.writer.put_object(Bucket=self.name, Key=key, Body=b"id\n1\n")

    def connect(self, url, conn_id):
        self.client_threads.append(threading.current_thread())
        client = self.s3.client()
        client.meta.events.register("provide-client-params.s3.ListObjectsV2", self._note)
        return S3Store(client)

    def _note(self, params, **_):
        self.listed.append(params["Prefix"])
        self.before_listing(params["Prefix"])

    async def look(self, *patterns):
        self.listed.clear()
        watches = [watch(f"s3://{self.name}/{pattern}") for pattern in patterns]
        looks = await asyncio.gather(*map(poller.poll_together, watches))
        return [[file.url.split("/", 3)[3] for file in listing.files] for listing, _ in looks]


@pytest.fixture
def bucket(s3, monkeypatch):
    bucket = Bucket(s3)
    monkeypatch.setattr(poller, "connect_store", bucket.connect)
    return bucket


def test_hundreds_of_waits_share_one_client_and_one_listing_and_nothing_is_stale(bucket):
    patterns = [f"in/feed{number}_*.csv" for number in range(200)]

    async def twice():
        before = await bucket.look(*patterns)
        bucket.put("in/feed7_a.csv", "in/other.csv")
        return before, await bucket.look(*patterns)

    before, after = asyncio.run(twice())
    assert not any(before)
    assert {number: files for number, files in enumerate(after) if files} == {7: ["in/feed7_a.csv"]}
    assert (bucket.listed, len(bucket.client_threads)) == (["in/feed"], 1)


SIBLINGS = [f"in/feed{number}/*.csv" for number in range(10)]


def test_many_sibling_folders_share_a_listing_and_match_as_they_would_alone(bucket):
    bucket.put("in/feed1/a.csv", "in/feed1/old/b.csv", "in/feed10/c.csv", "in/feed2/", "in/feed2/x/y/d.csv")
    bucket.put("in/feed3/x/e.csv", "in/feed3/x/f.txt", "in/feed.csv")
    patterns = [*SIBLINGS, "in/feed2/**/*.csv", "in/feed3/*/*.csv"]
    together = asyncio.run(bucket.look(*patterns))
    assert sorted(bucket.listed) == ["in/feed", "in/feed3/x/"]
    assert together == [asyncio.run(bucket.look(pattern))[0] for pattern in patterns]
    assert [files for files in together if files] == [["in/feed1/a.csv"], ["in/feed2/x/y/d.csv"], ["in/feed3/x/e.csv"]]


def test_crowded_sibling_folders_are_listed_one_by_one_from_then_on(bucket, monkeypatch):
    monkeypatch.setattr(shared_listings, "ENTRIES_PER_REQUEST", 1)
    bucket.put("in/feed0/a.csv", *(f"in/feed0/old/{number}.csv" for number in range(10)))

    async def twice():
        return [(await bucket.look(*SIBLINGS))[0] for _ in range(2)]

    assert asyncio.run(twice()) == [["in/feed0/a.csv"]] * 2
    assert sorted(bucket.listed) == [pattern.removesuffix("*.csv") for pattern in SIBLINGS]


def test_a_few_folders_are_not_listed_together(bucket):
    asyncio.run(bucket.look("a/x*.csv", "b/y*.csv"))
    assert sorted(bucket.listed) == ["a/x", "b/y"]


def test_a_crowded_folder_is_listed_prefix_by_prefix_from_then_on(bucket):
    bucket.put("in/a_today.csv", *(f"in/a_old{number}.csv" for number in range(41)))

    async def twice():
        return [await bucket.look("in/a_today*", "in/b_today*") for _ in range(2)]

    assert asyncio.run(twice()) == [[["in/a_today.csv"], []]] * 2
    assert sorted(bucket.listed) == ["in/a_today", "in/b_today"]


def test_a_policy_that_allows_only_each_prefix_still_works(bucket):
    def refuse_the_folder(prefix):
        if prefix == "in/":
            raise PermissionError(prefix)

    bucket.before_listing = refuse_the_folder
    bucket.put("in/a.csv")
    assert asyncio.run(bucket.look("in/a*", "in/b*")) == [["in/a.csv"], []]


def test_the_event_loop_runs_on_while_the_store_hangs(bucket):
    listing, release, released = threading.Event(), threading.Event(), []

    def hang(prefix):
        listing.set()
        released.append(release.wait(30))

    async def wait_and_release():
        waits = asyncio.gather(*(outcome(trigger(f"s3://{bucket.name}/in/a*")) for _ in range(200)))
        while not listing.is_set():
            await asyncio.sleep(0.01)
        release.set()
        return await waits

    bucket.before_listing = hang
    bucket.put("in/a.csv")
    assert all(progress.arrived_at for progress in asyncio.run(wait_and_release()))
    assert all(released)
    assert threading.main_thread() not in bucket.client_threads


def test_an_outage_is_waited_out_with_a_new_client(bucket):
    def fail_once(prefix):
        if len(bucket.listed) == 1:
            raise ConnectionResetError

    bucket.before_listing = fail_once
    bucket.put("in/a.csv")
    assert asyncio.run(outcome(trigger(f"s3://{bucket.name}/in/a*"))).arrived_at
    assert len(bucket.client_threads) == 2


@pytest.mark.parametrize(("started_after", "reports"), [(timedelta(hours=-1), 0), (timedelta(minutes=5), 1)])
def test_a_wait_that_another_triggerer_may_have_had_reports_afresh(bucket, monkeypatch, started_after, reports):
    said = []

    async def note(ti, kind, **fields):
        said.append(fields["message"])

    async def polled_once(progress, due):
        wait = arrival_wait.DeferredArrivalWait(object(), first.subject, first.watch, progress, due, None, ())
        await wait.begin()
        await wait.poll()
        return wait.event

    monkeypatch.setattr(arrival_wait, "emit_from_trigger", note)
    first = trigger(f"s3://{bucket.name}/in/a*")
    deferred_with = asyncio.run(polled_once(first.progress, first.next_look))
    asyncio.run(polled_once(deferred_with, (datetime.now(UTC) - started_after).isoformat()))
    assert len(said) == 1 + reports


def test_a_refusal_goes_back_to_the_worker(bucket):
    assert asyncio.run(outcome(trigger("s3://no-such-bucket/a*"))).arrived_at is None
    assert bucket.listed == ["a"]


def test_a_disk_that_the_triggerer_cannot_see_is_left_to_the_worker(tmp_path):
    waiting = trigger(f"{tmp_path}/mount/*.csv", local_folder=f"{tmp_path}/mount")
    assert asyncio.run(outcome(waiting)) == ArrivalProgress.model_validate_json(waiting.progress)


def stage_trigger(source):
    until = (datetime.now(UTC) + timedelta(minutes=5)).isoformat()
    return StageTrigger([watch(source).model_dump_json()], None, until)


def test_waits_for_stages_share_a_client_and_their_listings(bucket):
    async def wait_for_all():
        waits = [stage_trigger(f"s3://{bucket.name}/out/part{number}_*.csv").wait() for number in range(50)]
        await asyncio.gather(*(wait.poll() for wait in waits))
        return [wait.event for wait in waits]

    bucket.put("out/part7_a.csv")
    seen = asyncio.run(wait_for_all())
    assert (bucket.listed, len(bucket.client_threads)) == (["out/part"], 1)
    assert seen[7] == [poller.Poller(watch(f"s3://{bucket.name}/out/part7_*.csv")).poll().signature] != seen[8]


@pytest.mark.parametrize(("cause", "polls"), [("permission", 1), ("throttled", 5)])
@pytest.mark.parametrize("kind", ["arrival", "stage", "firehose"])
def test_every_trigger_waits_out_a_short_outage_and_hands_back_any_other_failure(monkeypatch, kind, cause, polls):
    def fail(*_):
        raise RuntimeError("the vault is shut")

    monkeypatch.setattr(poller, "connect_store", fail)
    monkeypatch.setattr(FirehoseAccess, "find", fail)
    waiting = {
        "arrival": trigger("s3://landing/a.csv"),
        "stage": stage_trigger("s3://landing/a.csv"),
        "firehose": FirehoseFailureTrigger("logs", None, None, None, [], 1, time.time() + 300),
    }[kind]
    waiting.rules = [ErrorRule(name="vault", pattern="vault is shut", cause=cause).to_json()]
    wait = type(waiting)(**waiting.serialize()[1]).wait()
    goes_on = [asyncio.run(wait.poll()) is not None for _ in range(polls)]
    assert goes_on == [True] * (polls - 1) + [False]


def test_a_wait_that_is_over_at_once_is_not_handed_back_before_the_shortest_deferral(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text("id\n1\n")
    pauses, sleep = [], asyncio.sleep
    monkeypatch.setattr(polling, "SHORTEST_DEFERRAL", timedelta(days=2))
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: pauses.append(seconds) or sleep(0))
    asyncio.run(outcome(trigger(f"{tmp_path}/*.csv", local_folder=str(tmp_path / "unseen"))))
    assert timedelta(seconds=pauses[-1]).days == 1
