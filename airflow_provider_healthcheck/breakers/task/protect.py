"""Guardrails on every task of a DAG, and a breaker on the DAG."""

import inspect
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

from airflow.sdk import DAG, RetryAction, RetryDecision, RetryPolicy, conf
from airflow.sdk.exceptions import AirflowFailException, AirflowRescheduleException

from airflow_provider_healthcheck._airflow.task import (
    add_dag_policy,
    arguments_of,
    attributes_of,
    can_push_xcom,
    is_resuming,
    pre_execute_of,
    set_pre_execute,
    when_loaded,
)
from airflow_provider_healthcheck.alerts.routes import Alerts
from airflow_provider_healthcheck.breakers.model import (
    BREAKER_ARGUMENT,
    FEED_LOOKBACK,
    PROTECTION_ARGUMENT,
    BreakerSettings,
    Protection,
    protection_of,
    routing_of,
)
from airflow_provider_healthcheck.breakers.rules import TOO_OLD, is_too_old, lost_run_fields
from airflow_provider_healthcheck.breakers.task.failures import connections_used, report_failure
from airflow_provider_healthcheck.breakers.task.guardrails import Guardrails, hold_before_start, is_final
from airflow_provider_healthcheck.events.model import EventKind
from airflow_provider_healthcheck.events.task import emit
from airflow_provider_healthcheck.models import suggest

log = logging.getLogger(__name__)
_OWN_HOOK = "healthcheck_own_hook"
_MADE_FOR_FEED = "healthcheck_made_for_feed"
# Unlike None, which names a setting and turns it off.
_NOT_NAMED: Any = object()


class DeclaredCallback:
    def healthcheck_arguments(self, dag: Any) -> dict[str, dict[str, str]]:
        """What it adds to the ``default_args`` of a DAG whose failure callback it is."""
        raise NotImplementedError


def _declare_protection(dag: Any, protection: Protection) -> None:
    # A new mapping, since DAGs often share their default arguments.
    dag.default_args = {**dag.default_args, PROTECTION_ARGUMENT: {"settings": protection.to_json()}}


@cache
def declare_callbacks_on_load() -> None:
    """
    Airflow does not serialise a DAG's callbacks, and may run one late or never. So ours put their settings in the DAG.

    A callback is made before its DAG, and only a policy sees the two together.
    """
    add_dag_policy(_declare_callbacks)


def _declare_callbacks(dag: Any) -> None:
    for callback in _as_list(dag.on_failure_callback):
        if isinstance(callback, DeclaredCallback):
            for argument, entries in callback.healthcheck_arguments(dag).items():
                dag.default_args = {**dag.default_args, argument: entries | dag.default_args.get(argument, {})}


def _as_list(callbacks: Any) -> list[Any]:
    return [callbacks] if callable(callbacks) else list(callbacks or ())


class CircuitBreaker(DeclaredCallback):
    """
    Stops a DAG that keeps failing. Give it to ``protect``, or use it as the DAG's ``on_failure_callback``.

    By default, three failed runs or two blockers open it. If you give any of ``failures``, ``blockers`` and
    ``persists_for``, only those that you give apply.

    :param failures: It opens after this many failed runs in a row.
    :param blockers: It opens after this many runs have failed on a blocker since the last success.
    :param persists_for: It opens when errors have gone on this long, with no success between.
    :param probe_every: How often one trial run is let through. By default, never.
    :param lookback: How far back to make up for failed and skipped runs once things work again. By default, seven days
        in a ``feed_dag``, and otherwise not at all. ``None`` turns it off.
    :param rerun_every: The least time between the lookback's runs.
    :param max_reruns: How many times the lookback may try one run.
    :param history_window: How far back the source keeps data. An older run is reported as lost.
    :param alerts: The channels that get its alerts.
    """

    def __init__(
        self,
        *,
        failures: int | None = _NOT_NAMED,
        blockers: int | None = _NOT_NAMED,
        persists_for: str | timedelta | None = _NOT_NAMED,
        probe_every: str | timedelta | None = None,
        lookback: str | timedelta | None = _NOT_NAMED,
        rerun_every: str | timedelta = "1m",
        max_reruns: int = 3,
        history_window: str | timedelta | None = None,
        alerts: Alerts | None = None,
    ) -> None:
        triggers = {"failures": failures, "blockers": blockers, "persists_for": persists_for}
        self.settings = BreakerSettings.model_validate(
            {
                **{name: limit for name, limit in triggers.items() if limit is not _NOT_NAMED},
                "probe_every": probe_every,
                "lookback": None if lookback is _NOT_NAMED else lookback,
                "rerun_every": rerun_every,
                "max_reruns": max_reruns,
                "history_window": history_window,
                "alerts": alerts,
            }
        )
        self._names_lookback = lookback is not _NOT_NAMED
        declare_callbacks_on_load()

    def _settings_for(self, dag: Any) -> BreakerSettings:
        if self._names_lookback or not hasattr(dag, _MADE_FOR_FEED):
            return self.settings
        return self.settings.model_copy(update={"lookback": FEED_LOOKBACK})

    def __repr__(self) -> str:
        return f"CircuitBreaker({self.settings})"

    def healthcheck_arguments(self, dag: Any) -> dict[str, dict[str, str]]:
        return {BREAKER_ARGUMENT: {"settings": self._protection_json(dag)}}

    def _protection_json(self, dag: Any) -> str:
        return Protection(breaker=self.settings, skip=tuple(sorted(_unsafe_to_repeat(dag)))).to_json()

    def __call__(self, context: Mapping[str, Any]) -> None:
        """The server decides. This sends it the settings, which it lacks if the DAG's own function calls this."""
        dag, run_id = context["dag"], context["run_id"]
        # Without a task to sign it, the event would not be believed.
        if protection_of(dag) or context.get("ti") is None:
            return
        emit(
            context,
            EventKind.BREAKER_DECLARED,
            dag_id=dag.dag_id,
            run_id=run_id,
            message="The DAG's failure callback sent its breaker's settings.",
            details={"protection": self._protection_json(dag), "timed_out": context.get("reason") == "timed_out"},
        )


class RunTooOldError(AirflowFailException):
    """The source no longer has this run's data, so it is not asked."""

    diagnosis = TOO_OLD


class OwnPolicyFirst(RetryPolicy):
    """The task's own policy decides if it can. The failure is logged either way."""

    def __init__(self, own: RetryPolicy, guardrails: Guardrails) -> None:
        self.own, self.guardrails, self.policies = own, guardrails, [own, guardrails]

    def evaluate(self, exception: BaseException, try_number: int, max_tries: int, context: Any = None) -> RetryDecision:
        failure = {"exception": exception, "try_number": try_number, "max_tries": max_tries, "context": context}
        decision = self._own_decision(failure) or self.guardrails.evaluate(exception, try_number, max_tries, context)
        if context:
            final = is_final(decision, try_number, max_tries)
            report_failure(context, self.guardrails.examine(context, exception), final=final)
        return decision

    def _own_decision(self, failure: dict[str, Any]) -> RetryDecision | None:
        try:
            decision = self.own.evaluate(**failure)
            return None if decision.action is RetryAction.DEFAULT else decision
        except Exception:
            log.exception("The task's own retry policy failed, so its guardrails decide")
            return None


class FailureReporter:
    """For the failures that Airflow shows no retry policy, such as ``AirflowFailException``."""

    def __init__(self, guardrails: Guardrails) -> None:
        self.guardrails = guardrails

    def __call__(self, context: Any) -> None:
        # After a kill this runs in the DAG processor, with no exception. The server's sweep logs those.
        error = context.get("exception")
        if isinstance(error, BaseException) and can_push_xcom(context["ti"]):
            report_failure(context, self.guardrails.examine(context, error), final=True)


def _unsafe_to_repeat(dag: Any, *, only_retryable: bool = False) -> Iterator[str]:
    """The ids of the tasks that ask for no retries. What an earlier ``protect`` decided for a task stands."""
    usual = conf.getint("core", "default_task_retries", fallback=0)
    for task in dag.tasks:
        if task.retries or task.inherits_from_empty_operator or _is_guarded(task):
            continue
        if usual or "retries" in arguments_of(task):
            if not _has_guardrails(task) or _overrides_guardrails(task):
                yield task.task_id
        elif only_retryable and not _has_guardrails(task):
            yield task.task_id


def _has_guardrails(task: Any) -> bool:
    policies = (task.retry_policy, *getattr(task.retry_policy, "policies", ()), arguments_of(task).get("guardrails"))
    return any(isinstance(policy, Guardrails) for policy in policies)


def _overrides_guardrails(task: Any) -> bool:
    """Whether they are only inherited, from ``default_args`` that lie further out than its ``retries=0``."""
    levels: list[dict[str, Any]] = []
    group = task.task_group
    while group:
        levels.insert(0, task.dag.default_args | group.default_args)
        group = group.parent_group
    source = next((level for level in levels if level.get("retry_policy", ...) is task.retry_policy), None)
    return source is not None and bool(source.get("retries", True))


def _is_guarded(task: Any) -> bool:
    return any(isinstance(callback, FailureReporter) for callback in _as_list(task.on_failure_callback))


def _guard_task(task: Any, guardrails: Guardrails, *, repeatable: bool) -> None:
    """A task that never reaches a worker is left alone, and one that is guarded already keeps its guardrails."""
    if task.inherits_from_empty_operator:
        return
    callbacks, own = _as_list(task.on_failure_callback), task.retry_policy
    if not _is_guarded(task):
        guardrails = own if isinstance(own, Guardrails) else guardrails
        # First, so that the task's own callbacks can fetch the report.
        task.on_failure_callback = [FailureReporter(guardrails), *callbacks]
        if repeatable:
            task.retry_policy = guardrails if own in (None, guardrails) else OwnPolicyFirst(own, guardrails)
            set_pre_execute(task, _gate_before(pre_execute_of(task), guardrails))
    if not repeatable:
        _never_repeat(task)


def _never_repeat(task: Any) -> None:
    """Its guardrails may have come from the default arguments, or from an earlier call of ``protect``."""
    if isinstance(task.retry_policy, Guardrails | OwnPolicyFirst):
        task.retry_policy = getattr(task.retry_policy, "own", None)
    if hasattr(gate := pre_execute_of(task), _OWN_HOOK):
        set_pre_execute(task, getattr(gate, _OWN_HOOK))


def _gate_before(own: Callable[[Any], Any] | None, guardrails: Guardrails) -> Callable[[Any], Any]:
    def gate(context: Any) -> None:
        _pass_gate(context, guardrails)
        if own:
            own(context)

    def yielding_gate(context: Any) -> Iterator[Any]:
        _pass_gate(context, guardrails)
        yield from own(context)  # type: ignore[misc]

    hook = yielding_gate if inspect.isgeneratorfunction(own) else gate
    setattr(hook, _OWN_HOOK, own)
    return hook


def _pass_gate(context: Any, guardrails: Guardrails) -> None:
    if is_resuming(context["ti"]):
        return
    _refuse_run_past_history(context)
    if hold := hold_before_start(context, connections_used(context["task"], guardrails.connections)):
        log.info(hold.reason)
        raise AirflowRescheduleException(datetime.now(UTC) + hold.wait)


def _refuse_run_past_history(context: Any) -> None:
    """Airflow's own catch-up would request it. A run that a person starts or clears is let through."""
    run, protection = context["dag_run"], protection_of(context["dag"])
    if protection is None or run.run_type != "scheduled" or run.clear_number:
        return
    if is_too_old(run.logical_date or run.run_after, protection.breaker, datetime.now(UTC)):
        fields = lost_run_fields(run.dag_id, run.run_id, routing_of(protection))
        emit(context, EventKind.RUN_LOST, **fields)
        raise RunTooOldError(fields["message"])


def protect(
    dag: DAG,
    *,
    guardrails: Guardrails | None = None,
    breaker: CircuitBreaker | None = None,
    failures: int | None = None,
    skip: Sequence[Any] = (),
    alerts: Alerts | None = None,
    only_retryable: bool = False,
) -> DAG:
    """
    Protect a DAG whose tasks are all defined, keeping its own callbacks and retry policies. Returns the DAG.

    A DAG's own protection is never replaced, so a cluster policy may call this on every DAG. A later call can only add
    tasks to skip, and alerts where there are none.

    :param dag: The DAG to protect.
    :param guardrails: The retry policy of each task that has no ``Guardrails`` of its own.
    :param breaker: When the DAG is stopped. By default, after three failed runs or two blockers.
    :param failures: Short for ``breaker=CircuitBreaker(failures=...)``.
    :param skip: Tasks, task groups or their ids that are unsafe to repeat. They are never retried, held or rerun by us.
        Nor is a task that was given ``retries=0``, unless it has its own ``Guardrails``.
    :param alerts: Who is told, unless the breaker has alerts of its own.
    :param only_retryable: Also skip every task that has no retries, even if its author did not write ``retries=0``.
    """
    if not isinstance(dag, DAG):
        raise TypeError(f"protect takes a DAG, not {type(dag).__name__}. With @dag, call it first: protect(my_dag()).")
    if not dag.tasks:
        raise ValueError(f"DAG {dag.dag_id!r} has no tasks yet. Call protect(dag) after the last one is defined.")
    if failures is not None and breaker is not None:
        raise ValueError("Give protect either failures or breaker. Move failures into CircuitBreaker(...).")
    _check_types(guardrails=(guardrails, Guardrails), breaker=(breaker, CircuitBreaker), alerts=(alerts, Alerts))
    breaker = breaker if failures is None else CircuitBreaker(failures=failures)
    entries = skip if isinstance(skip, list | tuple | set) else [skip]
    protection = _protection(dag, breaker, [*entries, *_unsafe_to_repeat(dag, only_retryable=only_retryable)], alerts)
    _declare_protection(dag, protection)
    guardrails = guardrails or Guardrails()
    for task in dag.tasks:
        _guard_task(task, guardrails, repeatable=task.task_id not in protection.skip)
    return dag


def protect_when_loaded(dag: DAG, **options: Any) -> DAG:
    """``protect`` for a feed's DAG, whose tasks are still to come. It takes effect when Airflow loads or tests it."""
    setattr(dag, _MADE_FOR_FEED, True)

    def protect_its_tasks() -> None:
        if dag.tasks:
            protect(dag, **options)

    when_loaded(dag, protect_its_tasks)
    return dag


def _check_types(**given: tuple[object, type]) -> None:
    for name, (value, expected) in given.items():
        if value is not None and not isinstance(value, expected):
            raise TypeError(f"protect's {name} must be {expected.__name__}(...), not {type(value).__name__}.")


def _protection(dag: DAG, breaker: CircuitBreaker | None, skip: Sequence[Any], alerts: Alerts | None) -> Protection:
    own = (callback for callback in _as_list(dag.on_failure_callback) if isinstance(callback, CircuitBreaker))
    earlier = protection_of(dag) or Protection(
        breaker=(next(own, None) or breaker or CircuitBreaker())._settings_for(dag)
    )
    return Protection(
        breaker=earlier.breaker.model_copy(update={"alerts": earlier.breaker.alerts or alerts}),
        skip=tuple(sorted({*earlier.skip, *(task_id for entry in skip for task_id in _task_ids(dag, entry))})),
        channels=tuple(sorted(set(_channels_named(dag)))),
    )


def _channels_named(dag: Any) -> Iterator[str]:
    for owner in (dag, *dag.tasks):
        for callback in _as_list(owner.on_failure_callback):
            yield from getattr(callback, "alert_channels", ())
    for task in dag.tasks:
        alerts = attributes_of(task).get("alerts")
        yield from alerts.channels() if isinstance(alerts, Alerts) else ()


def _task_ids(dag: DAG, entry: Any) -> list[str]:
    # A TaskFlow call gives its output, which knows its task.
    name = entry if isinstance(entry, str) else getattr(entry, "operator", entry).node_id
    if name not in dag.task_dict and (group := dag.task_group_dict.get(name)):
        return [task.task_id for task in group.iter_tasks()]
    if name not in dag.task_dict:
        raise ValueError(f"DAG {dag.dag_id!r} has no task {name!r} to skip. {suggest(name, dag.task_ids)}")
    return [name]
