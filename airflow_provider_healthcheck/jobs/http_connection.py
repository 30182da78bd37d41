"""From Airflow's HTTP connections to a signed-in API."""

from airflow.providers.http.hooks.http import HttpHook
from airflow.sdk.log import mask_secret

from airflow_provider_healthcheck.jobs.clients import TIMEOUT
from airflow_provider_healthcheck.jobs.rest import RestApi


def connect_http(conn_id: str, oauth_conn_id: str | None, oauth_send_as: str) -> RestApi:
    hook = HttpHook(http_conn_id=conn_id)
    session = hook.get_conn()
    if oauth_conn_id:
        token = _access_token(oauth_conn_id)
        session.auth = None
        session.headers[oauth_send_as] = f"Bearer {token}" if oauth_send_as.lower() == "authorization" else token
    return RestApi(hook.base_url, session, float(hook.merged_extra.get("timeout", TIMEOUT)))


def _access_token(conn_id: str) -> str:
    """The refresh-token grant if the connection has a refresh token, else the client-credentials grant."""
    hook = HttpHook(http_conn_id=conn_id)
    session = hook.get_conn()
    connection = hook.get_connection(conn_id)
    form = {
        name: session.headers.pop(name) for name in ("refresh_token", "scope", "audience") if name in session.headers
    }
    form |= {
        "grant_type": "refresh_token" if "refresh_token" in form else "client_credentials",
        "client_id": connection.login or "",
        "client_secret": connection.password or "",
    }
    session.auth = None
    token: str = RestApi(hook.base_url, session).json("POST", "", data=form)["access_token"]
    mask_secret(token)
    return token
