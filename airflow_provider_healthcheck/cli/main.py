"""The ``healthcheck`` command. A command's module loads only when it runs, and none of them needs Airflow."""

import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from airflow_provider_healthcheck import __version__
from airflow_provider_healthcheck.cli.output import WRONG_CALL, UsageError

GROUPS = {
    "feed": "Write, preview and try a feed's declaration.",
    "firehose": "Diagnose and replay the records that Amazon Data Firehose could not deliver.",
}
COMMANDS = {
    "check": ("check:check", "Check that files are whole and have the expected columns."),
    "diff": ("diff:diff", "Count the rows that differ between two sets of files."),
    "classify": ("classify:classify", "Say what kind of error a message is, and what to do."),
    "schedule": ("schedule:schedule", "Turn a sentence or cron expression into a schedule."),
    "demo": ("demo:demo", "Start a local Airflow with sample feeds."),
    "feed init": ("feed_init:init", "Print a feed's YAML from sample files."),
    "feed preview": ("feed_preview:preview", "List a feed's slots and due times."),
    "feed check": ("feed_check:check", "Look once at a feed's landing controls."),
    "feed schema": ("feed_schema:schema", "Print the JSON Schema of a feed's YAML, for editors."),
    "firehose triage": ("firehose:triage", "Decode, group and diagnose failed records."),
    "firehose replay": ("firehose:replay", "Send failed records again."),
}


def build_app() -> App:
    app = App(
        name="healthcheck",
        help="Check feeds without Airflow. Exit 0 is healthy, 1 is a finding about the data, 2 is a wrong call.",
        version=__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    groups = {name: app.command(App(name=name, help=summary)) for name, summary in GROUPS.items()}
    for words, (target, summary) in COMMANDS.items():
        group, _, name = words.rpartition(" ")
        groups.get(group, app).command(f"{__package__}.{target}", name=name, help=summary)
    return app


def main(arguments: Sequence[str]) -> int:
    """Run a command and return its exit code."""
    try:
        return int(build_app()(arguments, exit_on_error=False) or 0)
    except CycloptsError:
        return WRONG_CALL
    except UsageError as error:
        print(f"Error: {error}", file=sys.stderr)
        return WRONG_CALL
