"""The two ways in: events, in the transaction that stores them, and the passing of time."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from sqlalchemy.orm import Session

from airflow_provider_healthcheck.core.alerting.ledger import Ledger
from airflow_provider_healthcheck.core.alerting.problem import Ending, Notice, Problem
from airflow_provider_healthcheck.core.events import Event
from airflow_provider_healthcheck.server.alerting.endings import quiet_endings
from airflow_provider_healthcheck.server.alerting.outbox import prune_outbox
from airflow_provider_healthcheck.server.alerting.reading import read_signals
from airflow_provider_healthcheck.server.alerting.restating import restated
from airflow_provider_healthcheck.server.alerting.silences import record_silences, silenced_scopes
from airflow_provider_healthcheck.server.alerting.store import load_incidents, lock_alerting, outbox_row, save_changes
from airflow_provider_healthcheck.server.db.tables.alerts import alert_table
from airflow_provider_healthcheck.server.db.writes import insert_new


def react(session: Session, events: Sequence[Event]) -> None:
    record_silences(session, events)
    signals, now = read_signals(session, events), datetime.now(UTC)
    notices = [outbox_row(*signal, now, now) for signal in signals if isinstance(signal, Notice)]
    insert_new(session, alert_table, notices)

    def apply(ledger: Ledger) -> None:
        for signal in signals:
            if isinstance(signal, Problem):
                ledger.report(signal)
            elif isinstance(signal, Ending):
                ledger.end(signal)

    if signals:
        _change_incidents(session, apply, now)


def remind(session: Session, now: datetime) -> None:
    """Ends the problems that end without an event, keeps the words of the rest current, and queues reminders."""

    def apply(ledger: Ledger) -> None:
        problems = list(ledger.problems())
        for problem in restated(session, ledger.about_to_speak()):
            ledger.restate(problem)
        for ending in quiet_endings(session, problems, now):
            ledger.end(ending)
        ledger.remind()

    _change_incidents(session, apply, now)
    prune_outbox(session, now)


def _change_incidents(session: Session, apply: Callable[[Ledger], None], now: datetime) -> None:
    silenced = silenced_scopes(session, now)

    def attempt() -> Ledger:
        ledger = Ledger(load_incidents(session), now, silenced)
        apply(ledger)
        return ledger

    # Most news changes nothing, and should not queue behind the lock.
    if attempt().changes():
        lock_alerting(session)
        save_changes(session, attempt().changes(), now)
