"""The provider's tables. Rows of the log are only ever added, and most other tables are projections of it."""

from sqlalchemy import BigInteger, Boolean, Column, Date, Index, Integer, String, Table, Text, Uuid

from airflow_provider_healthcheck.server.db.metadata import LongText, Serial, StringID, UtcDateTime, metadata

event_table = Table(
    "healthcheck_event",
    metadata,
    Column("position", Serial, primary_key=True, autoincrement=True),
    Column("id", StringID(length=64), nullable=False, unique=True),
    Column("version", Integer, nullable=False),
    Column("at", UtcDateTime, nullable=False),
    Column("kind", String(40), nullable=False),
    Column("feed", StringID()),
    Column("slot", UtcDateTime),
    Column("control", String(20)),
    Column("dag_id", StringID()),
    Column("run_id", StringID()),
    Column("task_id", StringID()),
    Column("try_number", Integer),
    Column("map_index", Integer),
    Column("connection", StringID()),
    Column("diagnosis", LongText),
    # Copied out of the diagnosis so that they can be filtered on.
    Column("error_kind", String(20)),
    Column("side", String(20)),
    Column("message", Text, nullable=False),
    Column("error", Text),
    Column("details", LongText, nullable=False),
    Column("actor", Text),
    Index("healthcheck_event_at", "at", "position"),
    Index("healthcheck_event_slot", "feed", "slot"),
    Index("healthcheck_event_feed", "feed", "at"),
    Index("healthcheck_event_dag", "dag_id", "at"),
    Index("healthcheck_event_kind", "kind", "at"),
    Index("healthcheck_event_error_kind", "error_kind", "at"),
    Index("healthcheck_event_side", "side", "at"),
)
# The events that a reactor has yet to handle. The last three columns are set once it has failed on one.
due_table = Table(
    "healthcheck_due_event",
    metadata,
    Column("event_id", StringID(length=64), primary_key=True),
    Column("reactor", String(20), primary_key=True),
    Column("failing_since", UtcDateTime),
    Column("retry_at", UtcDateTime),
    Column("error", String(250)),
)
# What the collector found and did not log. A result that waits for its feed's declaration is kept in ``event``.
set_aside_table = Table(
    "healthcheck_set_aside",
    metadata,
    Column("key", StringID(), primary_key=True),
    Column("at", UtcDateTime, nullable=False),
    Column("dag_id", StringID()),
    Column("feed", StringID()),
    Column("reason", Text, nullable=False),
    Column("event", LongText),
)
# What each DAG declares now. Two live claims on one name are an error.
claim_table = Table(
    "healthcheck_feed_claim",
    metadata,
    Column("feed", StringID(), primary_key=True),
    Column("dag_id", StringID(), primary_key=True),
    # One or the other: a loader that cannot read a feed says why instead.
    Column("declaration", LongText),
    Column("problem", LongText),
    Column("dag_state", String(20)),
    Column("born_unpaused", Boolean, nullable=False),
    # Here and in the next two tables: the tasks that as_check has made the feed's checks, as JSON.
    Column("task_checks", LongText),
    Index("healthcheck_feed_claim_dag", "dag_id"),
)
# A version with no declaration is a retirement.
version_table = Table(
    "healthcheck_feed_version",
    metadata,
    Column("feed", StringID(), primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("valid_from", UtcDateTime, nullable=False),
    Column("declaration", LongText),
    Column("task_checks", LongText),
)
# Checks that stand alone have a row too, with no declaration and version 0.
feed_table = Table(
    "healthcheck_feed",
    metadata,
    Column("name", StringID(), primary_key=True),
    Column("dag_id", StringID(), nullable=False),
    Column("dag_state", String(20), nullable=False),
    Column("version", Integer, nullable=False),
    Column("declaration", LongText),
    Column("task_checks", LongText),
    Column("domain", String(250)),
    Column("source_system", String(250)),
    Column("timezone", String(64), nullable=False),
    Column("retired", Boolean, nullable=False),
    Column("problem", LongText),
    # When its DAG was first seen unpaused, the time up to which its slots are listed, and when to list more.
    Column("started_at", UtcDateTime),
    Column("listed_until", UtcDateTime),
    Column("list_at", UtcDateTime),
    # The worst of its latest slot and the unresolved ones of the last week; ``reason`` says why there is none.
    Column("status", String(20), nullable=False),
    Column("status_rank", Integer, nullable=False),
    Column("reason", Text),
    Column("worst_slot", UtcDateTime),
    Column("latest_slot", UtcDateTime),
    Column("next_slot", UtcDateTime),
    Column("review_at", UtcDateTime),
    Index("healthcheck_feed_dag", "dag_id"),
    Index("healthcheck_feed_list", "list_at"),
    Index("healthcheck_feed_review", "review_at"),
)
slot_table = Table(
    "healthcheck_slot",
    metadata,
    Column("feed", StringID(), primary_key=True),
    Column("slot", UtcDateTime, primary_key=True),
    Column("day", Date, nullable=False),
    Column("dag_id", StringID(), nullable=False),
    Column("version", Integer, nullable=False),
    Column("status", String(20), nullable=False),
    Column("status_rank", Integer, nullable=False),
    Column("worst_control", String(20), nullable=False),
    Column("due_at", UtcDateTime, nullable=False),
    Column("arrived_at", UtcDateTime),
    Column("on_time", Boolean),
    Column("landed_rows", BigInteger),
    # A SlotStatus, and the PastSlot that later checks compare with.
    Column("detail", LongText, nullable=False),
    Column("counts", LongText),
    Column("awaited_run", StringID()),
    Column("review_at", UtcDateTime),
    Index("healthcheck_slot_review", "review_at"),
    Index("healthcheck_slot_awaited", "awaited_run"),
    Index("healthcheck_slot_day", "day"),
)
# A Score for each slot that was due. It stays when the slot or its events are deleted, and is then ``outlived``.
score_table = Table(
    "healthcheck_score",
    metadata,
    Column("feed", StringID(), primary_key=True),
    Column("slot", UtcDateTime, primary_key=True),
    Column("day", Date, nullable=False),
    Column("arrival", String(20), nullable=False),
    Column("quality", String(20)),
    Column("put_right", Boolean),
    Column("corrections", Integer),
    Column("recovery_seconds", BigInteger),
    Column("source_system", String(250)),
    Column("domain", String(250)),
    Column("due_at", UtcDateTime),
    Column("arrived_at", UtcDateTime),
    Column("codes", String(250)),
    Column("outlived", Boolean),
    Index("healthcheck_score_day", "day"),
    Index("healthcheck_score_arrival", "arrival", "day"),
)
# The slots in each feed's learned history, whose profiles cleaning must keep.
lesson_table = Table(
    "healthcheck_lesson",
    metadata,
    Column("feed", StringID(), primary_key=True),
    Column("slot", UtcDateTime, primary_key=True),
)
breaker_table = Table(
    "healthcheck_breaker",
    metadata,
    Column("scope", String(20), primary_key=True),
    Column("name", StringID(), primary_key=True),
    Column("state", String(20), nullable=False),
    Column("looks_back", Boolean, nullable=False),
    Column("due_at", UtcDateTime),
    # A Breaker, as JSON.
    Column("record", LongText, nullable=False),
)
hold_table = Table(
    "healthcheck_hold",
    metadata,
    Column("task_instance_id", Uuid(), primary_key=True),
    Column("connection", StringID(), nullable=False),
    Column("since", UtcDateTime, nullable=False),
    Column("probed_at", UtcDateTime),
    Column("released_at", UtcDateTime),
    Index("healthcheck_hold_connection", "connection", "since"),
)
# Tasks that failed and are to be tried again, watched so that their healing is logged.
retrying_table = Table(
    "healthcheck_retrying",
    metadata,
    Column("task_instance_id", Uuid(), primary_key=True),
)
sweep_table = Table(
    "healthcheck_sweep",
    metadata,
    Column("name", String(40), primary_key=True),
    Column("reached", UtcDateTime, nullable=False),
)
incident_table = Table(
    "healthcheck_incident",
    metadata,
    Column("id", StringID(length=64), primary_key=True),
    Column("state", LongText, nullable=False),
)
# ``target`` is where the next attempt goes or, once sent, who accepted it.
alert_table = Table(
    "healthcheck_alert",
    metadata,
    Column("position", Serial, primary_key=True, autoincrement=True),
    Column("id", StringID(length=64), nullable=False, unique=True),
    Column("incident", StringID(length=64), nullable=False),
    Column("dag_id", StringID()),
    Column("message", LongText, nullable=False),
    Column("channel", StringID(), nullable=False),
    Column("fallback", StringID()),
    Column("target", StringID(), nullable=False),
    Column("state", String(20), nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    Column("due_at", UtcDateTime, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("sent_at", UtcDateTime),
    Column("held", Text),
    Column("error", LongText),
    Index("healthcheck_alert_due", "state", "due_at"),
    Index("healthcheck_alert_incident", "incident"),
    Index("healthcheck_alert_sent", "sent_at"),
)
# The latest silence of each feed, DAG or connection.
silence_table = Table(
    "healthcheck_silence",
    metadata,
    Column("scope", String(20), primary_key=True),
    Column("name", StringID(), primary_key=True),
    Column("dag_id", StringID()),
    Column("at", UtcDateTime, nullable=False),
    Column("until", UtcDateTime, nullable=False),
    Column("reason", LongText, nullable=False),
    Column("actor", Text),
)
# One row. Whoever changes incidents or claims alerts writes it first, and so waits for any other writer to commit.
alert_lock_table = Table(
    "healthcheck_alert_lock",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("taken_at", UtcDateTime, nullable=False),
)
publication_table = Table(
    "healthcheck_publication",
    metadata,
    Column("feed", StringID(), primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("at", UtcDateTime, nullable=False),
    Column("author", Text, nullable=False),
    Column("note", LongText, nullable=False),
    Column("declaration", LongText, nullable=False),
)
report_table = Table(
    "healthcheck_latest_report",
    metadata,
    # A hash of the kind, the DAG and the thing reported on, whose name may be too long for a key.
    Column("key", String(32), primary_key=True),
    Column("kind", String(40), nullable=False),
    Column("dag_id", StringID(), nullable=False),
    Column("event_id", StringID(length=64), nullable=False),
    Column("at", UtcDateTime, nullable=False),
    # The documents, records or rows that it says are waiting for someone.
    Column("outstanding", BigInteger, nullable=False),
)
# ``record`` is a Backlog, as JSON. Those that are settled stay, so that a report collected late does not reopen them.
backlog_table = Table(
    "healthcheck_backlog",
    metadata,
    Column("key", String(32), primary_key=True),
    Column("kind", String(20), nullable=False),
    Column("dag_id", StringID(), nullable=False),
    Column("feed", StringID()),
    Column("slot", UtcDateTime),
    Column("event_id", StringID(length=64), nullable=False),
    Column("since", UtcDateTime, nullable=False),
    Column("at", UtcDateTime, nullable=False),
    Column("outstanding", Boolean, nullable=False),
    Column("dismissed_at", UtcDateTime),
    Column("record", LongText, nullable=False),
    Index("healthcheck_backlog_outstanding", "outstanding", "feed", "slot"),
    Index("healthcheck_backlog_dismissed", "dismissed_at"),
)
# Each task that a DAG declares to wait for feeds, as a DeclaredWait. ``feed`` is the one that its runs serve.
dependency_table = Table(
    "healthcheck_dependency",
    metadata,
    Column("dag_id", StringID(), primary_key=True),
    Column("task_id", StringID(), primary_key=True),
    Column("feed", StringID()),
    Column("declaration", LongText, nullable=False),
    Column("problem", LongText),
)
# The tasks that wait for feeds now, each with its Ask and its Answer, which takes in the log up to ``position``.
wait_table = Table(
    "healthcheck_wait",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("dag_id", StringID(), nullable=False),
    Column("run_id", StringID(), nullable=False),
    Column("task_id", StringID(), nullable=False),
    Column("since", UtcDateTime, nullable=False),
    Column("ask", LongText, nullable=False),
    Column("answer", LongText),
    Column("news", String(32)),
    Column("reviewed_at", UtcDateTime),
    Column("position", BigInteger),
)
lease_table = Table(
    "healthcheck_lease",
    metadata,
    Column("name", String(40), primary_key=True),
    Column("holder", String(40), nullable=False),
    Column("expires_at", UtcDateTime, nullable=False),
)
# When each step last began a pass that it finished, which is its heartbeat and where its next pass reads from.
step_table = Table(
    "healthcheck_step",
    metadata,
    Column("name", String(40), primary_key=True),
    Column("succeeded_at", UtcDateTime),
    Column("error", Text),
)
# The state published to tasks as Variables, kept so that a deleted Variable comes back.
published_table = Table(
    "healthcheck_published",
    metadata,
    Column("key", StringID(), primary_key=True),
    Column("value", LongText, nullable=False),
)
# The DAGs that are draining on Airflow 3.3, which has no such state of its own.
drain_table = Table(
    "healthcheck_drain",
    metadata,
    Column("dag_id", StringID(), primary_key=True),
    Column("since", UtcDateTime, nullable=False),
)
# The landed slots that are watched for corrections. ``look`` is a Look, as JSON.
watch_table = Table(
    "healthcheck_watch",
    metadata,
    Column("feed", StringID(), primary_key=True),
    Column("slot", UtcDateTime, primary_key=True),
    Column("look", LongText, nullable=False),
    Column("until", UtcDateTime, nullable=False),
    # The fingerprint of the listing that is accounted for, and of another that has yet to hold still, with its files.
    Column("seen", String(32), nullable=False),
    Column("unsettled", String(32)),
    Column("listed", Integer, nullable=False),
    Column("fault", String(32)),
    Column("round", String(32)),
    Column("look_at", UtcDateTime),
    Column("looked_at", UtcDateTime),
    Column("load_at", UtcDateTime),
    Index("healthcheck_watch_look", "look_at"),
    Index("healthcheck_watch_load", "load_at"),
    Index("healthcheck_watch_round", "round"),
)
# Airflow's callbacks in which a triggerer has been asked to look.
look_table = Table(
    "healthcheck_look",
    metadata,
    Column("callback_id", Uuid(), primary_key=True),
    Column("round", String(32), nullable=False),
    Column("asked_at", UtcDateTime, nullable=False),
)
