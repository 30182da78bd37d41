"""``airflow healthcheck accept``"""

from argparse import Namespace

from sqlalchemy import true

from airflow_provider_healthcheck.core.checks import Control
from airflow_provider_healthcheck.data.terminal import HEALTHY
from airflow_provider_healthcheck.server.actions.requests import AcceptRequest, Acting, RefusedError
from airflow_provider_healthcheck.server.actions.slots import accept_schema
from airflow_provider_healthcheck.server.commands.choosing import MOST_SLOTS, slots_meant
from airflow_provider_healthcheck.server.commands.running import ADMINISTRATOR, command, from_arguments, print_done
from airflow_provider_healthcheck.server.queries.slots import find_feed, latest_slots


@command
def accept(args: Namespace, acting: Acting) -> int:
    feed = find_feed(acting.session, ADMINISTRATOR, args.feed)
    slots = latest_slots(
        acting.session, feed, MOST_SLOTS, slots_meant(args.slot, feed.timezone) if args.slot else true()
    )
    latest = next((slot for slot in slots if slot.controls[Control.SCHEMA].results), None)
    if latest is None:
        raise RefusedError(f"No such delivery of {feed.name} has had its columns checked.")
    print_done(args, accept_schema(acting, feed, from_arguments(AcceptRequest, args, slot=latest.slot.at)))
    return HEALTHY
