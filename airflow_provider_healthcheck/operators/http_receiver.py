"""An HTTP endpoint as the receiver of an outbox's documents."""

from collections.abc import Collection
from dataclasses import dataclass

import requests

from airflow_provider_healthcheck.core.errors.diagnosis import Cause, Side
from airflow_provider_healthcheck.core.errors.exceptions import BadDataError, BlockerError
from airflow_provider_healthcheck.data.outbox.layout import Document
from airflow_provider_healthcheck.data.outbox.senders import request_body, request_key
from airflow_provider_healthcheck.jobs.rest import RestApi


@dataclass
class HttpReceiver:
    api: RestApi
    method: str
    endpoint: str
    in_batches: bool
    envelope: bool
    reject_statuses: Collection[int]

    def __call__(self, batch: list[Document]) -> None:
        """Only a 2xx acknowledges."""
        body = request_body(batch, in_batches=self.in_batches, envelope=self.envelope)
        headers = {
            "Content-Type": "application/json",
            "Idempotency-Key": request_key(batch, in_batches=self.in_batches),
        }
        try:
            # A followed redirect turns a POST into a GET, whose 200 would pass for an acknowledgement.
            response = self.api.send(self.method, self.endpoint, data=body, headers=headers, allow_redirects=False)
        except requests.HTTPError as error:
            # The status alone decides, since the reply's text may quote the document.
            if error.response is not None and error.response.status_code in self.reject_statuses:
                raise BadDataError(str(error), side=Side.DESTINATION) from error
            raise
        if response.status_code >= 300:
            raise BlockerError(
                f"The receiver answered HTTP {response.status_code}, a redirect, which acknowledges nothing. "
                "Point the connection and endpoint= at the final address.",
                cause=Cause.CONFIG,
                side=Side.DESTINATION,
            )
