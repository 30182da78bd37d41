"""AWS hooks that never swap a connection which they could not fetch for the machine's own credentials."""

from typing import Any

from airflow.sdk import BaseHook
from airflow.sdk.exceptions import AirflowNotFoundException

from airflow_provider_healthcheck.core.errors.exceptions import TransientError
from airflow_provider_healthcheck.runtime.outages import fetching_connections

DEFAULT_CONNECTION = "aws_default"


def aws_hook(service: str, conn_id: str | None, region_name: str | None = None) -> Any:
    """Only the default connection may be undefined. The machine's credentials then apply, as elsewhere in Airflow."""
    from airflow.providers.amazon.aws.hooks.base_aws import AwsBaseHook

    hook = AwsBaseHook(aws_conn_id=conn_id, client_type=service, region_name=region_name)
    if conn_id is None or hook.conn_config:
        return hook
    # The hook hides why it found nothing: a misspelt id, or an outage of Airflow's API.
    try:
        with fetching_connections():
            BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:
        if conn_id == DEFAULT_CONNECTION:
            return hook
        raise
    raise TransientError(f"Airflow could not fetch the connection {conn_id!r} just now.")
