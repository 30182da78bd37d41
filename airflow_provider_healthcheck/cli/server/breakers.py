"""The ``airflow healthcheck breaker`` commands."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from datetime import datetime

from airflow_provider_healthcheck.breakers.model import BreakerState
from airflow_provider_healthcheck.breakers.rules import MissedRun
from airflow_provider_healthcheck.breakers.server.missed_runs import missed_by_breaker, missed_runs
from airflow_provider_healthcheck.breakers.server.reset import (
    RunChoice,
    dismiss_missed,
    find_named,
    rerun_missed,
    reset_breaker,
)
from airflow_provider_healthcheck.breakers.server.views import BreakerView, view_breakers
from airflow_provider_healthcheck.cli.output import FINDING, HEALTHY, print_json, print_line, print_table
from airflow_provider_healthcheck.cli.server.commands import command, from_arguments
from airflow_provider_healthcheck.server.actions import Acting, Reasoned, RefusedError

_HEADINGS = ("Breaker", "State", "Opened", "Next probe", "Waiting", "Oldest since", "Runs to make up", "Reason")
_MOST_PRINTED = 50


@command
def show(args: Namespace, acting: Acting) -> int:
    breakers = view_breakers(acting.session)
    owed = {key: len(runs) for key, runs in missed_by_breaker(acting.session, breakers, acting.now).items()}
    if args.output:
        print_json({"breakers": [b.model_dump(mode="json") | {"missed_runs": owed.get(b.key, 0)} for b in breakers]})
    elif breakers:
        print_table(_HEADINGS, (_cells(breaker, owed.get(breaker.key)) for breaker in breakers))
    else:
        print_line("No DAG has a breaker yet. Add protect(dag) to one.")
    return HEALTHY if all(breaker.state is BreakerState.CLOSED for breaker in breakers) else FINDING


def _cells(breaker: BreakerView, owed: int | None) -> tuple[object, ...]:
    state = f"{breaker.state}, draining" if breaker.draining else breaker.state
    opened = None if breaker.state is BreakerState.CLOSED else breaker.opened_at
    backlog = (breaker.backlog.waiting or None, _time(breaker.backlog.oldest))
    held = [f"The breaker connection:{name} holds its tasks that use that connection." for name in breaker.held_by]
    reason = " ".join([breaker.reason, *held]).strip()
    return breaker.key, state, _time(opened), _time(breaker.next_probe_at), *backlog, owed, reason


def _time(time: datetime | None) -> str | None:
    return f"{time:%Y-%m-%d %H:%M} UTC" if time else None


@command
def runs(args: Namespace, acting: Acting) -> int:
    breaker = find_named(acting.session, args.name)
    listed = missed_runs(acting.session, breaker.scope, breaker.name, acting.now)
    if args.output:
        print_json({"runs": [run.model_dump(mode="json") for run in listed]})
    elif listed:
        _print_runs(listed)
    else:
        print_line(f"The breaker {breaker.key} has no missed or failed run.")
    return FINDING if listed else HEALTHY


def _print_runs(listed: Sequence[MissedRun]) -> None:
    rows = ((run.key, _time(run.date), run.outcome, "yes" if run.ticked else "no", run.outlook) for run in listed)
    print_table(("Run", "Date", "What happened", "Ticked", "Now"), rows)


@command
def reset(args: Namespace, acting: Acting) -> int:
    chosen = args.run or (True if args.rerun else False if args.no_rerun else None)
    if (args.no_rerun and chosen) or (args.run and args.rerun):
        raise RefusedError("Give only one of --rerun, --run and --no-rerun.")
    return _act(reset_breaker, args, acting, RunChoice(chosen), only_open=True)


@command
def rerun(args: Namespace, acting: Acting) -> int:
    return _act(rerun_missed, args, acting, RunChoice(args.run or True))


@command
def dismiss(args: Namespace, acting: Acting) -> int:
    if bool(args.run) == args.all:
        raise RefusedError("Name the runs with --run, or give --all.")
    breaker = find_named(acting.session, args.name)
    listed = missed_runs(acting.session, breaker.scope, breaker.name, acting.now)
    return _act(dismiss_missed, args, acting, RunChoice(args.run or [run.key for run in listed]))


def _act(
    action: Callable[..., str], args: Namespace, acting: Acting, choice: RunChoice, *, only_open: bool = False
) -> int:
    reason = from_arguments(Reasoned, args).reason
    breaker = find_named(acting.session, args.name, only_open=only_open)
    message = action(acting.session, breaker.key, acting.actor, reason, acting.now, choice)
    acting.session.commit()
    listed = missed_runs(acting.session, breaker.scope, breaker.name, acting.now)
    if args.output:
        print_json({"message": message, "runs": [run.model_dump(mode="json") for run in listed]})
        return HEALTHY
    print_line(message)
    if listed:
        print_line()
        _print_runs(listed[:_MOST_PRINTED])
    if len(listed) > _MOST_PRINTED:
        print_line(f"For all {len(listed):,}, see: airflow healthcheck breaker runs {breaker.key}")
    if any(run.ticked and not run.is_queued for run in listed):
        print_line(f"To run those ticked: airflow healthcheck breaker rerun {breaker.key} --reason REASON")
    return HEALTHY
