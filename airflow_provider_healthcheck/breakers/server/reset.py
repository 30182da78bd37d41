"""A person closing a breaker, and deciding about the runs that its outage cost."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.dags import existing_dags, find_dag, lock_dag
from airflow_provider_healthcheck.batches import batches
from airflow_provider_healthcheck.breakers.model import Breaker, BreakerState, Scope
from airflow_provider_healthcheck.breakers.rules import MissedRun
from airflow_provider_healthcheck.breakers.server.connections import close_connection_breaker
from airflow_provider_healthcheck.breakers.server.dags import close_dag_breaker
from airflow_provider_healthcheck.breakers.server.missed_runs import log_missed, missed_runs
from airflow_provider_healthcheck.breakers.server.store import announce, closed, find_breaker, find_breakers
from airflow_provider_healthcheck.breakers.server.views import connections_holding, held_tasks
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.server.log import append_events
from airflow_provider_healthcheck.server.actions import RefusedError
from airflow_provider_healthcheck.server.db.tables import breaker_table
from airflow_provider_healthcheck.text import counted, quote_name

_MOST_NAMED = 3
_IDS_PER_EVENT = 500


class RunChoice(NamedTuple):
    """Which of a breaker's missed runs a person means."""

    runs: bool | Sequence[str] | None = None
    """Their keys or ids, ``True`` for those that start out ticked, or ``None`` to leave it to the lookback."""
    seen: Collection[str] | None = None
    """The keys of the runs that were shown. No other counts as unticked."""
    dag_ids: Collection[str] | None = None
    """The DAGs that the person may read."""
    may_run: Callable[[MissedRun], bool] = lambda run: True

    def among(self, listed: Sequence[MissedRun]) -> list[MissedRun]:
        if self.runs is None or isinstance(self.runs, bool):
            return [run for run in listed if self.runs and run.ticked and self.may_run(run)]
        by_name: dict[str, list[MissedRun]] = defaultdict(list)
        for run in listed:
            by_name[run.key].append(run)
            by_name[run.run_id].append(run)
        # One that was shown, and is gone, has been dealt with meanwhile.
        names = [name for name in self.runs if name in by_name or name not in (self.seen or ())]
        return list({run.key: run for run in (self._the_one(name, by_name[name]) for name in names)}.values())

    def due_since_seen(self, listed: Sequence[MissedRun]) -> list[MissedRun]:
        """Those that were missed while the person was choosing. They repeat nothing."""
        unseen = [] if self.seen is None else [run for run in listed if run.ticked and run.key not in self.seen]
        return [run for run in unseen if run.failed_at is None and not run.repeats and self.may_run(run)]

    def _the_one(self, name: str, runs: list[MissedRun]) -> MissedRun:
        if not runs:
            raise RefusedError(f"{quote_name(name)} is not one of this breaker's missed or failed runs.")
        if len(runs) > 1:
            raise RefusedError(f"Several DAGs have the run {name}. Write its key, as in {runs[0].key}.")
        if not self.may_run(runs[0]):
            right = "clear its tasks" if runs[0].failed_at else "start its runs"
            raise MayNotRunError(f"This takes the right to edit the DAG {runs[0].dag_id} and to {right}.")
        return runs[0]


class MayNotRunError(RefusedError):
    """The person lacks a right."""


def reset_breaker(
    session: Session, key: str, actor: str, reason: str, now: datetime, choice: RunChoice | None = None
) -> str:
    """Close the open breaker with this key, or this DAG's or connection's name. Returns what happened, in words."""
    if not reason.strip():
        raise RefusedError("A reset needs a reason. Say what was fixed.")
    found, choice = find_named(session, key, only_open=True), choice or RunChoice()
    dag = lock_dag(session, found.name) if found.scope is Scope.DAG else None
    breaker = find_breaker(session, found.scope, found.name, lock=True)
    if breaker is None or breaker.state is BreakerState.CLOSED:
        raise RefusedError(f"The breaker {found.key} has just closed.")
    listed = missed_runs(session, breaker.scope, breaker.name, now, choice.dag_ids)
    chosen = choice.among(listed)
    chosen += choice.due_since_seen(_without(listed, chosen)) if chosen else []
    if breaker.scope is Scope.CONNECTION:
        close_connection_breaker(session, breaker, now, reason, actor)
    elif dag:
        close_dag_breaker(session, dag, breaker, now, reason, actor)
    else:
        announce(session, closed(breaker, now), EventKind.BREAKER_CLOSED, now, reason, actor)
    _log_decision(session, EventKind.RERUN_REQUESTED, chosen, actor, reason, now)
    rest, seen = _without(listed, chosen), None if choice.seen is None else set(choice.seen)
    offered = [run for run in rest if (seen is None or run.key in seen) and choice.may_run(run)]
    left = [] if choice.runs is None else offered
    log_missed(session, left, now, actor)
    queued = chosen + [run for run in _without(rest, left) if run.is_queued]
    outlook = _outlook(session, breaker, choice, queued)
    return " ".join(["The breaker is closed.", *outlook, *_tally(len(queued), len(listed) - len(queued))])


def rerun_missed(session: Session, key: str, actor: str, reason: str, now: datetime, choice: RunChoice) -> str:
    """Queue runs that were not made up when the breaker closed."""
    listed, chosen = _choose_later(session, key, now, choice)
    _log_decision(session, EventKind.RERUN_REQUESTED, chosen, actor, reason, now)
    unplanned = sum(not run.is_queued for run in _without(listed, chosen))
    return " ".join([*_tally(len(chosen), unplanned), *_hindrances(session, {run.dag_id for run in chosen})])


def dismiss_missed(session: Session, key: str, actor: str, reason: str, now: datetime, choice: RunChoice) -> str:
    """Take runs off the list for good."""
    _, chosen = _choose_later(session, key, now, choice)
    _log_decision(session, EventKind.RUNS_DISMISSED, chosen, actor, reason, now)
    return f"{_are(len(chosen), 'run')} taken off the list, and will not be made up."


def _choose_later(
    session: Session, key: str, now: datetime, choice: RunChoice
) -> tuple[list[MissedRun], list[MissedRun]]:
    breaker = find_named(session, key)
    if breaker.state is not BreakerState.CLOSED:
        raise RefusedError(f"The breaker {breaker.key} is open. Reset it, and choose the runs as you do.")
    if not (listed := missed_runs(session, breaker.scope, breaker.name, now, choice.dag_ids)):
        raise RefusedError(f"The breaker {breaker.key} has no missed or failed run.")
    if not (chosen := choice.among(listed)):
        raise RefusedError("No run is chosen. Choose at least one.")
    return listed, chosen


def _without(runs: Sequence[MissedRun], others: Sequence[MissedRun]) -> list[MissedRun]:
    keys = {run.key for run in others}
    return [run for run in runs if run.key not in keys]


def _log_decision(
    session: Session, kind: EventKind, runs: Sequence[MissedRun], actor: str, reason: str, now: datetime
) -> None:
    by_dag: dict[str, list[str]] = defaultdict(list)
    for run in runs:
        by_dag[run.dag_id].append(run.run_id)
    events = (
        Event(at=now, kind=kind, dag_id=dag_id, actor=actor, message=reason, details={"run_ids": some})
        for dag_id, run_ids in by_dag.items()
        for some in batches(run_ids, _IDS_PER_EVENT)
    )
    append_events(session, events)


def _outlook(session: Session, breaker: Breaker, choice: RunChoice, queued: Sequence[MissedRun]) -> list[str]:
    if breaker.scope is Scope.DAG:
        return _hindrances(session, [breaker.name]) or [f"DAG {breaker.name} is unpaused."]
    backlogs = held_tasks(session)[breaker.name]
    held = [dag_id for dag_id in backlogs if choice.dag_ids is None or dag_id in choice.dag_ids]
    waiting = sum(backlogs[dag_id].waiting for dag_id in held)
    released = [f"{counted(waiting, 'held task')} will be released, oldest first."] if waiting else []
    return [*released, *_hindrances(session, {*held, *(run.dag_id for run in queued)})]


def _hindrances(session: Session, dag_ids: Collection[str]) -> list[str]:
    found = [text for dag_id in sorted(dag_ids) if (text := _hindrance(session, dag_id))]
    more = [f"{_are(len(found) - _MOST_NAMED, 'other DAG')} held up too."] if len(found) > _MOST_NAMED else []
    return found[:_MOST_NAMED] + more


def _hindrance(session: Session, dag_id: str) -> str | None:
    """What still keeps the DAG from doing its work."""
    dag, breaker = find_dag(session, dag_id), find_breaker(session, Scope.DAG, dag_id)
    if dag is None:
        return f"DAG {dag_id} no longer exists."
    if dag.is_stale:
        fault = "does not import" if existing_dags(session, [dag_id]) else "is gone, or no longer defines it"
        return f"DAG {dag_id} cannot run, because its file {fault}."
    if breaker and breaker.state is not BreakerState.CLOSED:
        return f"DAG {dag_id} starts no run until its own breaker closes too."
    if not dag.is_running:
        return f"DAG {dag_id} stays paused, because a person paused it."
    if connections := connections_holding(session, [dag_id]).get(dag_id):
        names = " or ".join(connections)
        return f"In DAG {dag_id}, tasks that use the connection {names} are still held, until its breaker closes too."
    return None


def _tally(queued: int, unplanned: int) -> Iterator[str]:
    if queued:
        yield f"{_are(queued, 'run')} queued to be made up{', one at a time' if queued > 1 else ''}."
    if unplanned:
        yield f"{_are(unplanned, 'run')} not made up, and can be run later."


def _are(count: int, noun: str) -> str:
    return f"{counted(count, noun)} {'is' if count == 1 else 'are'}"


def find_named(session: Session, key: str, *, only_open: bool = False) -> Breaker:
    """By its key, or by its DAG's or connection's name."""
    named = find_breakers(session, breaker_table.c.name.in_([key, key.partition(":")[2]]))
    matches = [b for b in named if key in (b.key, b.name) and not (only_open and b.state is BreakerState.CLOSED)]
    if len(matches) > 1:
        raise RefusedError(f"{key!r} names more than one breaker. Use {' or '.join(b.key for b in matches)}.")
    if not matches:
        missing = f"No breaker named {key!r} is open" if only_open else f"No breaker is named {key!r}"
        raise RefusedError(f"{missing}. See 'airflow healthcheck breaker list'.")
    return matches[0]
