"""The one record of the log: something that happened, never edited afterwards."""

import hashlib
import hmac
import json
import re
import uuid
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any

from pydantic import AfterValidator, AwareDatetime, Field, ValidationInfo
from pydantic_core import to_json

from airflow_provider_healthcheck.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.text import clip

FORMAT_VERSION = 1
EVENT_KEY_PREFIX = "healthcheck.event."
LONGEST_MESSAGE = 2000
LONGEST_ID = 250
LARGEST_DETAILS = 200_000
_UNSTORABLE = re.compile("[\x00\ud800-\udfff\U00010000-\U0010ffff]")
_to_json = json.JSONEncoder(default=str, ensure_ascii=False).encode
_RANDOM_ID = re.compile("[0-9a-f]{12}4[0-9a-f]{19}")
_ID_NAMESPACE = uuid.UUID("5f0c1c0e-6a53-4b0b-9d0e-6865616c7468")


class EventKind(StrEnum):
    """Where a kind's details are a model, the comment names it."""

    FEED_DECLARED = "feed.declared"
    FEED_STARTED = "feed.started"
    FEED_RETIRED = "feed.retired"
    FEED_RAN_OUT = "feed.ran_out"  # alerts
    FEED_CHANGED_TEAM = "feed.changed_team"
    FEED_PUBLISHED = "feed.published"
    FEED_MOVED = "feed.moved"

    ARRIVAL_LOOKED = "arrival.looked"  # ArrivalReport
    RUNNING_LATE = "arrival.running_late"  # RunningLate
    LOAD_AWAITED = "load.awaited"  # LoadReport
    CHECK_FINISHED = "check.finished"  # CheckResult
    FILES_CHECKED = "files.checked"  # DeliveryRecord
    FILES_LISTED = "files.listed"  # FilePage
    FILES_NOTED = "files.noted"  # FileChanges
    CORRECTION_NOTICED = "correction.noticed"  # FileChanges
    CORRECTION_RERUN = "correction.rerun"  # {"cleared_tasks"}
    WATCH_FAILED = "watch.failed"  # {"fault": an id for its cause}
    WATCH_LOST = "watch.lost"  # {"alerts", "advice", "outage": an id that feeds with one fault share}
    WATCH_RESUMED = "watch.resumed"
    RUN_ENDED = "run.ended"
    STATUS_CHANGED = "status.changed"  # StatusChange
    BASELINE_SET = "baseline.set"  # Baseline
    CONTENT_PROFILED = "content.profiled"  # Lesson
    CONTENT_ADOPTED = "content.adopted"  # {"slots"}

    MARKED_RECOVERED = "action.recovered"  # Recovery; the message is the person's reason, as for every action
    SCHEMA_ACCEPTED = "action.accepted"  # Baseline
    NORMAL_ADOPTED = "action.adopted"  # {"cleared_tasks"}; one for each slot that it takes in
    CHECK_REQUESTED = "action.check_again"
    CORRECTION_REQUESTED = "action.load_correction"  # {"cleared_tasks"}
    RERUN_REQUESTED = "action.rerun"  # {"run_ids"}
    RUNS_DISMISSED = "action.runs_dismissed"  # {"run_ids"}
    SILENCED = "action.silenced"  # {"until": ISO time}; in an older log, the event's own time ends a silence
    UNSILENCED = "action.unsilenced"  # {"until": the event's own time}
    SEND_REQUESTED = "action.try_now"  # {"alert", "channel"}
    BACKLOG_DISMISSED = "action.backlog_dismissed"  # {"key", "reported_at", "count", "backlog", "location"}

    DEPENDENCY_AWAITED = "dependency.awaited"  # Ask
    DEPENDENCY_HELD = "dependency.held"
    DEPENDENCY_ENDED = "dependency.ended"

    TASK_FAILED = "task.failed"
    TASK_HELD = "task.held"
    TASK_HEALED = "task.healed"
    RUN_FAILED = "run.failed"
    RUN_RERUN = "run.rerun"
    RUN_MISSED = "run.missed"  # with an actor, that person chose not to run it
    RUN_LOST = "run.lost"
    BREAKER_DECLARED = "breaker.declared"
    BREAKER_OPENED = "breaker.opened"
    BREAKER_PROBING = "breaker.probing"
    BREAKER_CLOSED = "breaker.closed"

    JOB_INTENDED = "job.intended"
    JOB_STARTED = "job.started"
    JOB_CHANGED = "job.changed"
    JOB_ENDED = "job.ended"

    RECORDS_SPLIT = "records.split"  # {"read", "passed", "quarantined"}
    DELIVERY_REPORTED = "delivery.reported"  # {"outbox", "stored", "acknowledged", "rejected", "waiting", "oldest"}
    FIREHOSE_FAILURES = "firehose.failures"  # {"stream", "records", "by_error_code", "by_diagnosis"}
    FIREHOSE_REPLAYED = "firehose.replayed"

    ALERT_REQUESTED = "alert.requested"  # {"alerts", "channel"}; from HealthNotifier
    LOG_CLEANED = "log.cleaned"

    ALERT_SENT = "alert.sent"
    ALERT_FAILED = "alert.failed"


def stable_id(*parts: object) -> str:
    """The same id for the same parts, so that two reporters of one fact log it once."""
    return uuid.uuid5(_ID_NAMESPACE, json.dumps(parts, default=str)).hex


def id_within(dag_id: str | None, chosen: str) -> str:
    """An id that only this DAG's events can have, so that its tasks can take the place of no other event."""
    if _RANDOM_ID.fullmatch(chosen):
        return chosen
    mark = stable_id("dag", dag_id)[:16]
    return chosen if re.fullmatch(f"{mark}[0-9a-f]{{32}}", chosen) else mark + stable_id(chosen)


def failure_id(task_instance_id: object, reschedules: object) -> str:
    """Each try is a task instance of its own, and fails at most once between reschedules."""
    return stable_id(EventKind.TASK_FAILED, str(task_instance_id), reschedules)


def lost_run_id(dag_id: str | None, run_id: str | None) -> str:
    return stable_id(EventKind.RUN_LOST, dag_id, run_id)


def sign(text: str, task_instance_id: object) -> str:
    """Proof that the text comes from that try of a task, whose id other DAGs' tasks cannot guess."""
    proof = hmac.new(str(task_instance_id).encode(), text.encode(errors="replace"), "sha256").hexdigest()[:32]
    return f"{signer_of(task_instance_id)}:{proof}"


def signer_of(task_instance_id: object) -> str:
    return hashlib.sha256(str(task_instance_id).encode()).hexdigest()[:16]


def _clip_message(message: str) -> str:
    # PostgreSQL stores neither a NUL nor half a surrogate pair, and file names can hold both.
    text = message.replace("\x00", "\\0").encode(errors="backslashreplace").decode()
    return clip(text, LONGEST_MESSAGE)


def storable_name(name: str) -> str:
    """What an id column of every database can hold. MySQL's take no character beyond three bytes of UTF-8."""
    return _UNSTORABLE.sub(lambda found: ascii(found[0])[1:-1], name)[:LONGEST_ID]


def _bound_details(details: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
    """Drop the largest entries until the rest fit, and say which."""
    # What came as JSON is plain already. The spaces that this quicker count leaves out cannot double it.
    if info.mode == "json" and len(to_json(details)) <= LARGEST_DETAILS // 2:
        return details
    kept, dropped = dict(details), []
    while len(text := _to_json(kept)) > LARGEST_DETAILS:
        dropped.append(max(kept, key=lambda key: len(_to_json(kept[key]))))
        del kept[dropped[-1]]
    # Reading it back leaves plain JSON, without the half surrogate pairs of a file name that is not Unicode.
    plain: dict[str, Any] = json.loads(text.encode(errors="replace").decode())
    return plain | {"too_large": dropped} if dropped else plain


UtcTime = Annotated[AwareDatetime, AfterValidator(lambda time: datetime.fromtimestamp(time.timestamp(), UTC))]
_UsersName = Annotated[str, AfterValidator(storable_name)]


class Event(Record):
    id: str = Field(default_factory=lambda: uuid.uuid4().hex, max_length=64)
    version: int = FORMAT_VERSION
    at: UtcTime
    kind: EventKind

    feed: _UsersName | None = None
    slot: UtcTime | None = None
    control: Control | None = None
    dag_id: str | None = None
    run_id: str | None = None
    task_id: str | None = None
    try_number: int | None = None
    map_index: int | None = None
    connection: _UsersName | None = None

    diagnosis: Diagnosis | None = None
    message: Annotated[str, AfterValidator(_clip_message)] = ""
    """Our own words, safe for anyone who may see the DAG."""
    error: Annotated[str, AfterValidator(_clip_message)] | None = None
    """Scrubbed error text: only for those who may read task logs, and out of alerts unless asked for."""
    details: Annotated[dict[str, Any], AfterValidator(_bound_details)] = Field(default_factory=dict)
    """Plain JSON."""
    actor: str | None = None
    """The person who acted, if one did."""


def with_own_id(event: Event) -> Event:
    """A task's event, under an id that it has a right to. It shares one with the server only for its own facts."""
    shared = None
    if event.kind is EventKind.TASK_FAILED:
        shared = failure_id(event.details.get("task_instance"), event.details.get("reschedules", 0))
    elif event.kind is EventKind.RUN_LOST:
        shared = lost_run_id(event.dag_id, event.run_id)
    own = event.id if event.id == shared else id_within(event.dag_id, event.id)
    return event if own == event.id else event.model_copy(update={"id": own})
