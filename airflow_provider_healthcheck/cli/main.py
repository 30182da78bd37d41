"""The ``healthcheck`` command. A command's module loads only when it runs, and none of them needs Airflow."""

from collections.abc import Sequence

import click

from airflow_provider_healthcheck import __version__
from airflow_provider_healthcheck.cli.output import WRONG_CALL

INTERRUPTED = 130
GROUPS = {
    "feed": "Write, preview and try a feed's declaration.",
    "contract": "Turn data contracts into feeds, and feeds into data contracts.",
    "firehose": "Diagnose and replay Amazon Data Firehose's failed records.",
}
COMMANDS = {
    "check": "Check that files are whole and have the expected columns.",
    "diff": "Count the rows that differ between two sets of files.",
    "classify": "Say what kind of error a message is, and what to do.",
    "schedule": "Turn a sentence or cron expression into a schedule.",
    "demo": "Start a local Airflow with sample feeds.",
    "feed init": "Print a feed's YAML from sample files.",
    "feed preview": "List a feed's slots and due times.",
    "feed check": "Run a feed's landing controls once.",
    "feed schema": "Print the JSON Schema of a feed's YAML, for editors.",
    "contract import": "Print a feed's YAML from a data contract.",
    "contract export": "Print a feed as a data contract.",
    "firehose triage": "Decode, group and diagnose failed records.",
    "firehose replay": "Send failed records again.",
}


def _load(words: str) -> click.Command:
    match words.split():
        case ["check"]:
            from airflow_provider_healthcheck.cli.check import check as command
        case ["diff"]:
            from airflow_provider_healthcheck.cli.diff import diff as command
        case ["classify"]:
            from airflow_provider_healthcheck.cli.classify import classify as command
        case ["schedule"]:
            from airflow_provider_healthcheck.cli.schedule import schedule as command
        case ["demo"]:
            from airflow_provider_healthcheck.cli.demo import demo as command
        case ["feed", "init"]:
            from airflow_provider_healthcheck.cli.feed import init as command
        case ["feed", "preview"]:
            from airflow_provider_healthcheck.cli.feed import preview as command
        case ["feed", "check"]:
            from airflow_provider_healthcheck.cli.feed_check import check as command
        case ["feed", "schema"]:
            from airflow_provider_healthcheck.cli.feed import schema as command
        case ["contract", "import"]:
            from airflow_provider_healthcheck.cli.contract import import_ as command
        case ["contract", "export"]:
            from airflow_provider_healthcheck.cli.contract import export as command
        case ["firehose", "triage"]:
            from airflow_provider_healthcheck.cli.firehose import triage as command
        case ["firehose", "replay"]:
            from airflow_provider_healthcheck.cli.firehose import replay as command
    return command


class _LazyCommand(click.Command):
    """Stands in the list of commands until it is chosen."""

    def __init__(self, name: str, words: str, summary: str) -> None:
        super().__init__(name, short_help=summary)
        self._words = words

    def make_context(
        self, info_name: str | None, args: list[str], parent: click.Context | None = None, **extra: object
    ) -> click.Context:
        return _load(self._words).make_context(info_name, args, parent, **extra)


def build_app() -> click.Group:
    app = click.Group(
        help="Check feeds without Airflow. Exit 0 is healthy, 1 is a finding about the data, 2 is a wrong call.",
        context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 120},
    )
    groups = {name: click.Group(name, help=summary) for name, summary in GROUPS.items()}
    app.commands.update(groups)
    for words, summary in COMMANDS.items():
        group, _, name = words.rpartition(" ")
        groups.get(group, app).add_command(_LazyCommand(name, words, summary))
    return click.version_option(__version__, message="%(version)s")(app)


def main(arguments: Sequence[str]) -> int:
    """Run a command and return its exit code."""
    try:
        return int(build_app().main(arguments, "healthcheck", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        return WRONG_CALL
    except click.Abort:
        return INTERRUPTED
