"""``airflow healthcheck rebuild``"""

from argparse import Namespace

from airflow_provider_healthcheck.data.terminal import HEALTHY, print_json, print_line
from airflow_provider_healthcheck.server.actions.requests import Acting
from airflow_provider_healthcheck.server.commands.running import command
from airflow_provider_healthcheck.server.upkeep.rebuilding import rebuild_projections


@command
def rebuild(args: Namespace, acting: Acting) -> int:
    slots = rebuild_projections(acting.session, acting.now)
    if args.output:
        print_json({"slots": slots})
    else:
        print_line(f"Every projection was worked out again from the log, with {slots:,} slots.")
    return HEALTHY
