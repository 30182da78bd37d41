"""Trying a channel."""

import uuid

from airflow_provider_healthcheck.core.alerting.message import Message, MessageKind
from airflow_provider_healthcheck.core.alerting.retrying import SendError
from airflow_provider_healthcheck.core.checks import Record
from airflow_provider_healthcheck.server.alerting.channels.opening import open_channel


class ChannelTest(Record):
    channel: str
    accepted: bool
    detail: str
    """A sentence that holds no secret."""


def send_test(conn_id: str) -> ChannelTest:
    """Sends one test message now, past the outbox. It does not raise."""
    identifier = uuid.uuid4().hex
    facts = {"Channel": conn_id, "Next step": "None. Alerts routed to this connection will arrive here."}
    message = Message(
        id=identifier, incident=identifier, kind=MessageKind.TEST, title="Test alert from Airflow", facts=facts
    )
    try:
        caveat = open_channel(conn_id).deliver(message)
    except SendError as error:
        return ChannelTest(channel=conn_id, accepted=False, detail=f"{conn_id} did not accept the test: {error}")
    return ChannelTest(
        channel=conn_id, accepted=True, detail=caveat or f"{conn_id} accepted the test. See that it arrived."
    )
