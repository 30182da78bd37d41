"""A daily mart that needs three feeds of different rhythms, and a feed that waits for another.

The feeds land in the folder `/data/inbox`.
"""

from airflow.sdk import DAG, CronTriggerTimetable, PartitionedAssetTimetable, StartOfDayMapper, task

from airflow_provider_healthcheck import Alerts, Arrival, Dependency, Feed, feed_dag, land, stage_asset, wait_for

clicks = Feed(name="clicks", source="/data/inbox/clicks_{{ slot.format('YYYYMMDD_HH') }}.csv", schedule="@hourly")
members = Feed(
    name="members",
    source="/data/inbox/members_{{ ds_nodash }}.csv",
    schedule="every Monday at 5 AM",
    timezone="Europe/London",
)
visits = Feed(
    name="visits",
    source="/data/inbox/visits_{{ ds_nodash }}.csv",
    schedule="every day at 6 AM",
    timezone="America/New_York",
    arrival=Arrival(by="08:00"),
    wait_for=[members],
    alerts=Alerts(default="chat_dataops", early=True),
)

for feed in (clicks, members, visits):
    with feed_dag(feed):
        land(feed)


@task
def build_mart(slots):
    print(f"Building from {slots['clicks']['slots']} hours of clicks")


with DAG("daily_mart", schedule=CronTriggerTimetable("0 7 * * *", timezone="America/New_York")):
    ready = wait_for([visits, "members", Dependency(feed=clicks, days_before=1)], stage="landing")
    build_mart(ready.output)


@task
def archive(partition_key=None):
    print(f"Archiving the visits of {partition_key}")


by_day = PartitionedAssetTimetable(
    assets=stage_asset("visits", by_slot=True), default_partition_mapper=StartOfDayMapper()
)
with DAG("visits_archive", schedule=by_day):
    archive()
