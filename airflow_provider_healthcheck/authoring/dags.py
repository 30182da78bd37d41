"""A DAG that runs at a feed's slots, and the tasks that land and verify the feed."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from functools import lru_cache
from itertools import pairwise
from math import ceil
from typing import Any, Literal

import pendulum
from airflow.sdk import DAG, XComArg, conf
from jinja2 import pass_context
from pydantic import ValidationError

from airflow_provider_healthcheck._airflow.task import when_loaded
from airflow_provider_healthcheck.authoring.timetable import FeedTimetable
from airflow_provider_healthcheck.breakers.task.guardrails import Guardrails
from airflow_provider_healthcheck.breakers.task.protect import CircuitBreaker, protect_when_loaded
from airflow_provider_healthcheck.dependencies.needs import MOST_DEPENDENCIES, Dependency, as_dependencies
from airflow_provider_healthcheck.dependencies.waits import why_unknown
from airflow_provider_healthcheck.feeds.declarations.arrival import DEFAULT_WITHIN, Arrival
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.schedules.calendar import Calendar
from airflow_provider_healthcheck.feeds.schedules.local_time import DAY
from airflow_provider_healthcheck.feeds.task.source import declare
from airflow_provider_healthcheck.models import list_problems
from airflow_provider_healthcheck.names import FEED_DAG_TAG, arrival_task_id, land_task_id, verify_task_id, wait_task_id
from airflow_provider_healthcheck.operators.landing import LandingOperator
from airflow_provider_healthcheck.operators.stages import VerifyOperator
from airflow_provider_healthcheck.sensors.feeds import FeedsSensor, HeldArrivalSensor

# Airflow stores the limit as a 32-bit number, and one DAG that it cannot store fails its whole file.
_MOST_RUNS = 10**9
_ONLY_FOR_LANDING = ("outlets", "on_success_callback", "post_execute", "task_display_name", "trigger_rule")


def most_slots_waiting(feed: Feed) -> int:
    """An upper bound, which is the same whenever it is worked out."""
    arrival = feed.arrival or Arrival()
    until_due = DAY if arrival.by is not None else DEFAULT_WITHIN if arrival.within is None else arrival.within
    stage_waits = sum((stage.ready_within or timedelta() for stage in feed.stages.values()), timedelta())
    wait = until_due + max(arrival.missing_delay, arrival.give_up_after or timedelta()) + stage_waits
    a_day, shortest_gap = _density(feed.calendar)
    return min(ceil(wait / shortest_gap), ceil(wait / DAY) * a_day, _MOST_RUNS) + 1


@lru_cache(maxsize=4096)
def _density(calendar: Calendar) -> tuple[int, timedelta]:
    """The most slots that a day can have, and the least time between two."""
    slots = [timedelta(minutes=minute) for minute in sorted(calendar.schedule.times)]
    return len(slots), min(later - earlier for earlier, later in pairwise([*slots, slots[0] + DAY]))


def land(
    feed: Feed,
    *,
    task_id: str | None = None,
    mode: Literal["poke", "reschedule"] | None = None,
    deferrable: bool | None = None,
    poke_interval: timedelta | float | None = None,
    soft_fail: bool | None = None,
    **task_arguments: Any,
) -> XComArg:
    """A task that waits for the slot's delivery, checks it, updates the landing asset and returns the files' URLs.

    :param feed: The feed to land.
    :param task_id: By default, ``land_<feed>``.
    :param mode: How to wait on a worker. Without one, the wait is deferred to the triggerer.
    :param deferrable: ``False`` is the same as ``mode="poke"``.
    :param poke_interval: The time between polls, in place of the feed's ``Arrival.poll_every``.
    :param soft_fail: Skip the task, instead of failing it, if nothing arrives.
    :param task_arguments: Those of any Airflow task, such as ``pool`` or ``retries``.
    """
    task_id = task_id or land_task_id(require_feed(feed, "land").name)
    task_arguments |= _given(mode=mode, deferrable=deferrable, poke_interval=poke_interval, soft_fail=soft_fail)
    task = LandingOperator(feed=feed, task_id=task_id, **task_arguments)
    if feed.wait_for:
        task.set_upstream(_wait_before(feed, task.get_dag(), deferrable=task.deferrable))
        task.set_upstream(_arrival_before(feed, task.get_dag(), task_arguments))
    return task.output


def _wait_before(feed: Feed, dag: DAG | None, *, deferrable: bool = True) -> FeedsSensor:
    """The task for the feed's own ``wait_for``. A DAG has only one, and it defers only if ``land`` does."""
    made = (task for task in (dag.tasks if dag else ()) if isinstance(task, FeedsSensor) and task.waiting_feed == feed)
    task = next(made, None) or FeedsSensor(
        task_id=wait_task_id(feed.name), needs=feed.wait_for, waiting_feed=feed, dag=dag
    )
    task.deferrable = deferrable
    return task


def _arrival_before(feed: Feed, dag: DAG | None, land_arguments: dict[str, Any]) -> HeldArrivalSensor:
    """It runs where and as ``land`` does. A DAG has only one for a feed."""
    made = (task for task in (dag.tasks if dag else ()) if isinstance(task, HeldArrivalSensor) and task.feed == feed)
    arguments = {key: value for key, value in land_arguments.items() if key not in _ONLY_FOR_LANDING}
    return next(made, None) or HeldArrivalSensor(task_id=arrival_task_id(feed.name), feed=feed, **arguments)


def wait_for(
    feeds: Feed | Dependency | str | Iterable[Feed | Dependency | str],
    stage: str | None = None,
    *,
    days_before: int | None = None,
    give_up_after: timedelta | str | None = None,
    soft_fail: bool | None = None,
    deferrable: bool | None = None,
    task_id: str | None = None,
    **task_arguments: Any,
) -> FeedsSensor:
    """A task that waits until each feed's slots for this run have passed a stage. It returns which slots those were.

    :param feeds: One or several feeds or their names. A ``Dependency`` gives one its own stage or date.
    :param stage: ``landing`` or a stage's name. By default, all the stages that a feed declares, or else ``landing``.
    :param days_before: Wait for all the slots of one date: 0 is the run's own, 1 is the day before, and so on.
    :param give_up_after: How long to wait once the last slot is due and the task has begun. By default, a day.
    :param soft_fail: Skip the task, instead of failing it, when it gives up.
    :param deferrable: ``False`` waits by rescheduling, for an Airflow without a triggerer.
    :param task_id: By default, ``wait_for_<feed>`` for one feed, and ``wait_for_feeds`` for several.
    :param task_arguments: Those of any Airflow task, such as ``pool`` or ``retries``.
    """
    shared, needs = _given(stage=stage, days_before=days_before), []
    for given in as_dependencies(feeds):
        keys = given.model_dump(exclude_none=True) if isinstance(given, Dependency) else given
        try:
            needs.append(need := Dependency.model_validate(shared | keys))
        except ValidationError as error:
            path, fault = list_problems(error)[0]
            raise ValueError(f"wait_for: {path[0]}: {fault}") from None
        if isinstance(keys["feed"], Feed) and (problem := why_unknown(need, keys["feed"])):
            raise ValueError(f"wait_for: {problem}")
    if not 0 < len(needs) <= MOST_DEPENDENCIES:
        raise ValueError(f"wait_for takes from 1 to {MOST_DEPENDENCIES} feeds, and was given {len(needs):,}.")
    task_id = task_id or f"wait_for_{'feeds' if needs[1:] else needs[0].feed}"
    task_arguments |= _given(give_up_after=give_up_after, soft_fail=soft_fail, deferrable=deferrable)
    return FeedsSensor(task_id=task_id, needs=needs, **task_arguments)


def _given(**arguments: Any) -> dict[str, Any]:
    """An argument that is passed on as ``None`` would override the DAG's ``default_args``."""
    return {name: value for name, value in arguments.items() if value is not None}


def require_feed(feed: Feed, taker: str) -> Feed:
    if not isinstance(feed, Feed):
        raise TypeError(f"{taker} takes a Feed, not {type(feed).__name__}. Declare Feed(name=..., source=..., ...).")
    return feed


def verify(
    feed: Feed,
    stage: str,
    *,
    task_id: str | None = None,
    ready_within: timedelta | str | None = None,
    poll_every: timedelta | str | None = None,
    deferrable: bool | None = None,
    **task_arguments: Any,
) -> VerifyOperator:
    """A task that runs a stage's completeness rules, reconciliations and checks, then updates its asset.

    :param feed: The feed that declares the stage.
    :param stage: The stage's name. If no rule is about it, it must hold at least one row.
    :param task_id: By default, ``verify_<feed>_<stage>``.
    :param ready_within: How long to wait for the rows, if the stage does not declare that itself.
    :param poll_every: The time between polls during that wait. By default, the feed's ``Arrival.poll_every``.
    :param deferrable: ``False`` waits by rescheduling, for an Airflow without a triggerer.
    :param task_arguments: Those of any Airflow task, such as ``pool`` or ``retries``.
    """
    task_id = task_id or verify_task_id(require_feed(feed, "verify").name, stage)
    task_arguments |= _given(ready_within=ready_within, poll_every=poll_every, deferrable=deferrable)
    return VerifyOperator(feed=feed, stage=stage, task_id=task_id, **task_arguments)


def feed_dag(
    feed: Feed,
    *,
    guardrails: Guardrails | None = None,
    breaker: CircuitBreaker | None = None,
    skip: Sequence[Any] = (),
    **dag_arguments: Any,
) -> DAG:
    """A DAG named for the feed, with one run for each slot, guardrails on every task, and a breaker.

    Its templates can call ``feed_slot()`` for the slot's local time.

    :param feed: The feed whose schedule, time zone and alerts the DAG takes.
    :param guardrails: How the tasks are retried. By default, ``Guardrails()``.
    :param breaker: When the DAG stops running. By default, ``CircuitBreaker()``.
    :param skip: The tasks to leave without guardrails, as for ``protect``.
    :param dag_arguments: Those of Airflow's ``DAG``, such as ``dag_id``, ``catchup`` or ``default_args``.
    """
    timetable = FeedTimetable.of(require_feed(feed, "feed_dag"), feed.starts_at)
    defaults: dict[str, Any] = {
        "dag_id": feed.name,
        "schedule": timetable if feed.active else None,
        "catchup": False,
        "start_date": feed.starts_at if dag_arguments.get("catchup") else None,
        "max_active_runs": max(most_slots_waiting(feed) + 1, conf.getint("core", "max_active_runs_per_dag")),
    }
    macros = {"feed_slot": pass_context(lambda context: feed.slot(context))}
    macros |= dag_arguments.pop("user_defined_macros", None) or {}
    dag = DAG(**defaults | dag_arguments, user_defined_macros=macros)
    dag.tags.add(FEED_DAG_TAG)
    dag.timezone = pendulum.timezone(feed.timezone)
    declare(dag, feed)
    if feed.wait_for:
        first = _wait_before(feed, dag)
        when_loaded(dag, lambda: _hold_all_behind(first))
    return protect_when_loaded(dag, guardrails=guardrails, breaker=breaker, skip=skip, alerts=feed.alerts)


def _hold_all_behind(wait: FeedsSensor) -> None:
    wait.set_downstream([task for task in wait.dag.roots if not (task is wait or isinstance(task, HeldArrivalSensor))])
