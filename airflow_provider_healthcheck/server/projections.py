"""Logging events and, in the same transaction, updating what is worked out from them: statuses, state and reports."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from sqlalchemy.orm import Session

from airflow_provider_healthcheck.alerts.server.silences import record_silences
from airflow_provider_healthcheck.backlogs.server.reports import record_reports
from airflow_provider_healthcheck.backlogs.server.store import record_backlogs
from airflow_provider_healthcheck.corrections.server.watches import record_watches
from airflow_provider_healthcheck.dependencies.server.store import record_asks
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.server.log import React, Reactor, append_events, run_reactor
from airflow_provider_healthcheck.feeds.server import state, statuses
from airflow_provider_healthcheck.feeds.server.versions import lock_feeds, roll_up


def store_events(session: Session, events: Iterable[Event]) -> list[Event]:
    """Add the events that are not there yet, in the caller's transaction. Returns those added."""
    if added := append_events(session, events):
        for reactor, react in PROJECTIONS.items():
            if (failed := run_reactor(session, reactor, react, added)) and reactor is Reactor.STATUSES:
                _withdraw_good_news(session, failed)
    return added


def _withdraw_good_news(session: Session, unjudged: Sequence[Event]) -> None:
    # The fault may be in the roll-up itself. It is on record, and must not cost the other events their transaction.
    with suppress(Exception), session.begin_nested():
        feeds = lock_feeds(session, {event.feed for event in unjudged if event.feed})
        roll_up(session, list(feeds.values()), datetime.now(UTC))


def _update_statuses(session: Session, events: Sequence[Event]) -> None:
    statuses.react(session, events)
    counting = (EventKind.CHECK_FINISHED, EventKind.MARKED_RECOVERED)
    news = (event for event in events if event.kind in counting or event.details.get("excused"))
    if counted := {event.feed for event in news if event.feed}:
        state.publish_counts(session, counted)


def _update_state(session: Session, events: Sequence[Event]) -> None:
    store_events(session, state.react(session, events))
    record_asks(session, events)


PROJECTIONS: dict[Reactor, React] = {
    Reactor.STATUSES: _update_statuses,
    Reactor.STATE: _update_state,
    Reactor.REPORTS: record_reports,
    Reactor.BACKLOGS: record_backlogs,
    Reactor.SILENCES: record_silences,
    Reactor.WATCHES: record_watches,
}
