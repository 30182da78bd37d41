"""The commands and their arguments. Airflow loads this for every command it runs, so the bodies load on use."""

from argparse import BooleanOptionalAction, Namespace
from functools import partial
from pkgutil import resolve_name

from airflow.cli.cli_config import ActionCommand, Arg, GroupCommand, positive_int

from airflow_provider_healthcheck._airflow import is_too_old, why_unsupported

# For a command with an argument stored as "output", Airflow sends its own log lines to stderr.
_JSON = Arg(("--json",), dest="output", action="store_true", help="Print one JSON object and nothing else.")
_FEED = Arg(("feed",), help="The feed's name.")
_REASON = Arg(("--reason",), required=True, help="Your reason, which is logged with your name.")
_SLOT = Arg(("--slot",), help="A date or time in the feed's time zone, or an ISO time with an offset.")
_TIME_HELP = "A date or an ISO time, in UTC unless it has an offset."


def _run(body: str, args: Namespace) -> None:
    if is_too_old():
        raise SystemExit(why_unsupported())
    resolve_name(f"{__package__}.{body}")(args)


def _command(body: str, help: str, *args: Arg, name: str | None = None) -> ActionCommand:
    """``body`` is a function of this package, as ``module:function``. The command is named after it."""
    name = name or body.partition(":")[2]
    return ActionCommand(name=name, help=help, description=help, func=partial(_run, body), args=(*args, _JSON))


def _breaker_commands() -> GroupCommand:
    show = _command(
        "breakers:show", "Show each breaker with its reason and backlog. Exits 1 if one is open.", name="list"
    )
    name = Arg(("name",), help="A DAG's or a connection's id, or a key such as connection:warehouse.")
    run = Arg(("--run",), action="append", help="Only this run, by its id or as DAG/ID. Repeat it for more.")
    runs = _command(
        "breakers:runs", "Show the missed and failed runs that are not yet made up. Exits 1 if there is one.", name
    )
    reset = _command(
        "breakers:reset",
        "Close a breaker, so that its DAG or its waiting tasks can run, and list the missed and failed runs.",
        name,
        Arg(("--rerun",), action="store_true", help="Make up the runs that 'breaker runs' shows as ticked."),
        run,
        Arg(("--no-rerun",), action="store_true", help="Make up no run, not even those that the lookback would."),
        _REASON,
    )
    rerun = _command(
        "breakers:rerun",
        "Make up a closed breaker's missed and failed runs: by default, those that 'breaker runs' shows as ticked.",
        name,
        run,
        _REASON,
    )
    every = Arg(("--all",), action="store_true", help="Every run on the list.")
    dismiss = _command(
        "breakers:dismiss", "Take runs off a closed breaker's list, for good.", name, run, every, _REASON
    )
    subcommands = (show, runs, reset, rerun, dismiss)
    return GroupCommand(name="breaker", help="Reset circuit breakers, and make up runs", subcommands=subcommands)


def _report_commands() -> tuple[ActionCommand, ActionCommand]:
    report = _command(
        "reports:report",
        "Show the scorecard of a period, by default the last 30 days. Exits 1 if its figures may be incomplete.",
        Arg(("--start",), metavar="DAY", help="The first day, in each feed's time zone."),
        Arg(("--end",), metavar="DAY", help="The last day, which is included."),
        Arg(("--month",), help="A whole month, such as 2027-01."),
        Arg(
            ("--by",),
            choices=("source_system", "domain", "feed", "day", "week", "month"),
            help="What each line of the report stands for.",
        ),
        Arg(("--source-system",), help="Only this source system's deliveries."),
        Arg(("--domain",), help="Only this domain's deliveries."),
        Arg(("--feed",), help="Only this feed's deliveries."),
        Arg(("--slots",), metavar="FIGURE", help="List the slots that a figure counts, such as late or faults."),
        Arg(("--csv",), metavar="FILE", help="Also write the lines to this new file."),
        Arg(("--html",), metavar="FILE", help="Also write a page for the vendor of one source system or feed."),
    )
    evidence = _command(
        "reports:evidence",
        "Show the proof for one slot: its declaration, files, checks and counts, and what people did.",
        _FEED,
        Arg(("--slot",), required=True, help=_SLOT.kwargs["help"]),
        Arg(("--html",), metavar="FILE", help="Write it to this new file, as one self-contained page."),
    )
    return report, evidence


def get_cli_commands() -> list[GroupCommand]:
    status = _command(
        "commands:status",
        "Show each feed's status, worst first. Exits 1 if one is at risk or the monitor has stopped.",
        Arg(("feed",), nargs="?", help="Show this feed only, with each control."),
        Arg(("--domain",), help="Only feeds of this domain."),
        Arg(("--source-system",), help="Only feeds of this source system."),
        Arg(("--status",), help="Only feeds with this status, such as missing, or at_risk for any that is at risk."),
        Arg(("--day",), help="Show this date, in each feed's time zone, rather than now."),
    )
    events = _command(
        "commands:events",
        "Show the event log, newest first.",
        Arg(("--feed",), help="Only this feed's events."),
        Arg(("--dag-id",), help="Only this DAG's events."),
        Arg(("--kind",), help="Only events of this kind, such as task.failed."),
        Arg(("--error-kind",), help="Only errors of this kind: blocker, transient, data or unknown."),
        Arg(("--side",), help="Only errors of the source or of the destination."),
        Arg(("--since",), help=_TIME_HELP),
        Arg(("--until",), help=_TIME_HELP),
        Arg(("--limit",), type=positive_int(allow_zero=False), default=50, help="How many to show (default 50)."),
        Arg(("--cursor",), help="Go on from the next_cursor of an earlier call."),
    )
    recover = _command(
        "commands:recover",
        "Mark one control of one slot as Recovered. The slot and control may be left out if only one is at risk.",
        _FEED,
        _SLOT,
        Arg(
            ("--control",),
            help="The control to mark.",
            choices=("arrival", "structure", "schema", "content", "completeness", "reconciliation"),
        ),
        Arg(
            ("--continue-run",), action="store_true", help="Waive the findings for these files, and let the run go on."
        ),
        _REASON,
    )
    accept = _command(
        "commands:accept",
        "Make a delivery's columns the feed's baseline: by default, those of the latest delivery.",
        _FEED,
        _SLOT,
        Arg(
            ("--check-again",),
            action=BooleanOptionalAction,
            help="Run the slot's failed tasks again. That is the default if the change failed them.",
        ),
        _REASON,
    )
    adopt = _command(
        "commands:adopt",
        "Make an unusual delivery the new normal: by default, the latest that was flagged.",
        _FEED,
        _SLOT,
        Arg(
            ("--check-again",),
            action=BooleanOptionalAction,
            help="Run the slot's failed tasks again. That is the default if being unusual failed them.",
        ),
        _REASON,
    )
    doctor = _command(
        "doctor:doctor",
        "Check the tables, collector, monitor and connections, and send a test alert on each route.",
        Arg(("--no-alerts",), action="store_true", help="Send no test alerts."),
    )
    clean = _command(
        "commands:clean",
        "Delete old events and slots. Those that a current status needs are kept.",
        Arg(("--older-than",), metavar="DURATION", required=True, help="The age beyond which to delete, such as 400d."),
        Arg(("--export",), metavar="FILE", help="Write the events to this file before deleting them."),
        Arg(("--dry-run",), action="store_true", help="Only count what would be deleted."),
    )
    rebuild = _command("commands:rebuild", "Recompute the statuses, scores and other stored state from the event log.")
    subcommands = (
        status,
        events,
        *_report_commands(),
        recover,
        accept,
        adopt,
        doctor,
        clean,
        rebuild,
        _breaker_commands(),
    )
    return [GroupCommand(name="healthcheck", help="Watch feeds and circuit breakers", subcommands=subcommands)]
