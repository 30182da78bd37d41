"""An upgrade adds no slot to the past of a feed whose slots holidays used to remove."""

from airflow.models.variable import Variable
from sqlalchemy import select, update

from airflow_provider_healthcheck.feeds.state import MOVES_KEY, Moves
from airflow_provider_healthcheck.server.db.tables import feed_table
from airflow_provider_healthcheck.server.upkeep import rebuild_projections
from tests.stored.test_stored_formats import migrate
from tests.support.feeds import claims, looked, new_york

MONDAYS = claims(schedule="Mondays at 6:30", holidays="US")
MOVED = new_york("2027-01-19 06:30")


def upgrade(server, at):
    """The old version would not have looked at this feed again until 25 January."""
    server.deploy(MONDAYS)
    server.at("05:00", "2027-01-11 07:00")
    server.session.execute(update(feed_table).values(list_at=new_york("2027-01-25 06:30")))
    server.clock.move_to(new_york(at))
    migrate(server.session.connection(), after="0009", until="0010"), server.session.commit()


def days(server):
    return [str(status.slot.day) for status in server.slots]


def test_a_slot_that_was_dropped_stays_dropped_and_later_ones_move(server):
    upgrade(server, "2027-01-20 12:00")
    server.at("2027-01-20 12:01", "2027-01-25 07:00")
    assert days(server) == ["2027-01-11", "2027-01-25"]
    stored = server.session.scalars(select(Variable).where(Variable.key == MOVES_KEY)).one().val
    assert str(Moves.model_validate_json(stored).since.date()) == "2027-01-20"
    rebuild_projections(server.session, new_york("2027-01-25 07:01")), server.session.commit()
    server.at("2027-02-17 07:00")
    assert days(server) == ["2027-01-11", "2027-01-25", "2027-02-01", "2027-02-08", "2027-02-16"]


def test_a_run_that_finds_nothing_for_it_makes_nothing_missing(server):
    upgrade(server, "2027-01-20 12:00")
    server.report(looked("2027-01-20 12:01", "gave_up", {"slot": MOVED}))
    assert (server.slots[-1].slot.at, server.slots[-1].status) == (MOVED, "not_applicable")


def test_a_moved_slot_that_is_still_to_come_is_watched(server):
    upgrade(server, "2027-01-18 12:00")
    server.at("2027-01-18 12:01", "2027-01-19 13:00")
    assert (server.slots[-1].slot.at, server.slots[-1].status) == (MOVED, "missing")
