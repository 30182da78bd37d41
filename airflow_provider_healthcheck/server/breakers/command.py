"""``airflow healthcheck breaker``. Airflow loads this for every command it runs, so the bodies load on use."""

from airflow.cli.cli_config import ActionCommand, Arg, GroupCommand, lazy_load_command

_JSON = Arg(("--json",), dest="output", action="store_true", help="Print one JSON object and nothing else.")

BREAKER_COMMAND = GroupCommand(
    name="breaker",
    help="List and reset circuit breakers",
    subcommands=(
        ActionCommand(
            name="list",
            help="Show each breaker with its reason and backlog. Exits 1 if one is open.",
            func=lazy_load_command(f"{__package__}.command_bodies.show"),
            args=(_JSON,),
        ),
        ActionCommand(
            name="reset",
            help="Close a breaker, so that its DAG or its waiting tasks run again.",
            func=lazy_load_command(f"{__package__}.command_bodies.reset"),
            args=(
                Arg(("name",), help="A DAG's or a connection's id, or a key such as connection:warehouse."),
                Arg(("--reason",), required=True, help="Why. It is logged with your name."),
                _JSON,
            ),
        ),
    ),
)
