"""Load the correction, for a person and for ``on_resend="rerun"``: the landing task and all after it run again."""

from datetime import datetime, timedelta

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.corrections.server.watches import load_corrections
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.feeds.server.actions import done_with, require_as_seen
from airflow_provider_healthcheck.feeds.server.slot_runs import SlotRun, how_to_run
from airflow_provider_healthcheck.feeds.server.slots import FeedRow, among_slots, find_slot
from airflow_provider_healthcheck.server.actions import Acting, Done, RefusedError, ReviewedRequest
from airflow_provider_healthcheck.server.db.tables import feed_table, watch_table
from airflow_provider_healthcheck.server.projections import store_events

RERUNS_IN_A_PASS = 20
_WHILE_BUSY = timedelta(seconds=15)
watch = watch_table.c


def load_correction(acting: Acting, feed: FeedRow, request: ReviewedRequest) -> Done:
    status = find_slot(acting.session, feed, request.slot)
    verdict, what = status.controls[Control.ARRIVAL], f"{feed.name} for {status.slot.describe()}"
    if not verdict.has_correction:
        raise RefusedError(f"{what} has no correction that is waiting to be loaded.")
    require_as_seen(verdict, request)
    run = SlotRun(acting.session, feed.name, feed.dag_id, status.slot.at, lock=True)
    if not run.to_load_correction:
        if run.tasks.unfinished:
            raise RefusedError(f"The tasks of {what} are still under way. Wait until they have ended.")
        raise RefusedError(f"The run of {what} no longer exists. {how_to_run(feed.dag_id, status.slot)}")
    cleared = run.tasks.clear_all(run.to_load_correction)
    subject = {"feed": feed.name, "slot": status.slot.at, "dag_id": feed.dag_id, "control": Control.ARRIVAL}
    acting.log(EventKind.CORRECTION_REQUESTED, request, details={"cleared_tasks": cleared}, **subject)
    return done_with(f"The correction of {what} is to be checked and then loaded.", feed, cleared)


def load_by_itself(session: Session, now: datetime) -> None:
    due = select(watch.feed, watch.slot, feed_table.c.dag_id).join(feed_table, feed_table.c.name == watch.feed)
    for name, at, dag_id in session.execute(due.where(watch.load_at <= now).limit(RERUNS_IN_A_PASS)).all():
        run = SlotRun(session, name, dag_id, at, lock=True)
        # Read under the run's lock, since a person may have been quicker.
        tasks, is_wanted = run.to_load_correction, load_corrections(session, [(name, at)])[name, at].may_rerun
        if tasks and is_wanted:
            subject = {"feed": name, "slot": at, "dag_id": dag_id, "run_id": run.run_id}
            details = {"cleared_tasks": run.tasks.clear_all(tasks)}
            message = "The tasks were cleared to load the correction."
            rerun = Event(at=now, kind=EventKind.CORRECTION_RERUN, message=message, details=details, **subject)
            store_events(session, [rerun])
        else:
            later = now + _WHILE_BUSY if is_wanted and run.tasks.unfinished else None
            session.execute(update(watch_table).where(*among_slots(watch_table, [(name, at)])).values(load_at=later))
        session.commit()
