"""``airflow healthcheck recover``"""

from argparse import Namespace
from datetime import datetime

from airflow_provider_healthcheck.core.checks import Control
from airflow_provider_healthcheck.core.status.model import Status
from airflow_provider_healthcheck.data.terminal import HEALTHY
from airflow_provider_healthcheck.server.actions.requests import Acting, RecoverRequest, RefusedError
from airflow_provider_healthcheck.server.actions.slots import mark_recovered
from airflow_provider_healthcheck.server.commands.choosing import MOST_SLOTS, slots_meant
from airflow_provider_healthcheck.server.commands.running import ADMINISTRATOR, command, from_arguments, print_done
from airflow_provider_healthcheck.server.db.tables.feeds import slot_table
from airflow_provider_healthcheck.server.monitor.rollup import UNRESOLVED_FOR
from airflow_provider_healthcheck.server.queries.slots import FeedRow, find_feed, latest_slots

_MOST_LISTED = 20


@command
def recover(args: Namespace, acting: Acting) -> int:
    feed = find_feed(acting.session, ADMINISTRATOR, args.feed)
    slot, control = _the_one_at_risk(args, acting, feed)
    request = from_arguments(RecoverRequest, args, slot=slot, control=control)
    print_done(args, mark_recovered(acting, feed, request))
    return HEALTHY


def _the_one_at_risk(args: Namespace, acting: Acting, feed: FeedRow) -> tuple[datetime, Control]:
    shown = (slot_table.c.slot > acting.now - UNRESOLVED_FOR) | (slot_table.c.slot == feed.latest_slot)
    meant = slots_meant(args.slot, feed.timezone) if args.slot else shown
    slots = latest_slots(acting.session, feed, MOST_SLOTS, meant, slot_table.c.status_rank < Status.PENDING.rank)
    choices = [
        (slot.slot, verdict)
        for slot in slots
        for verdict in slot.controls.values()
        if verdict.status.at_risk and args.control in (None, verdict.control)
    ]
    if len(choices) == 1:
        return choices[0][0].at, choices[0][1].control
    if not choices:
        raise RefusedError(f"No such control of {feed.name} is At Risk. See: airflow healthcheck status {feed.name}")
    options = [f"  --slot {slot.local.isoformat()} --control {v.control}    {v.label}" for slot, v in choices]
    raise RefusedError("\n".join([f"{len(choices)} controls are At Risk. Choose one:", *options[:_MOST_LISTED]]))
