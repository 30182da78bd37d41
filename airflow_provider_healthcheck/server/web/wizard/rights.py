"""Who may see and publish a feed's setup."""

from typing import Annotated

from fastapi import Depends

from airflow_provider_healthcheck.server.airflow_internals.permissions import SessionDep, SignedIn
from airflow_provider_healthcheck.server.queries.asking import NotFoundError, Text
from airflow_provider_healthcheck.server.web.dependencies import ViewerDep, require
from airflow_provider_healthcheck.server.wizard.setups import Setup, find_setup


def may_see(viewer: SignedIn, setup: Setup) -> bool:
    """Until its DAG exists, a published feed is only an entry in a Variable."""
    if setup.versions and not setup.dag_exists:
        return viewer.may_edit_variables()
    return setup.dag_id in viewer.dag_ids


def may_republish(viewer: SignedIn, setup: Setup) -> bool:
    return bool(setup.versions) and viewer.may_edit_variables() and viewer.may_edit(setup.dag_id)


def _publisher(viewer: ViewerDep) -> SignedIn:
    require(viewer.may_edit_variables(), "edit Variables")
    return viewer


def _setup(name: Text, session: SessionDep, viewer: ViewerDep) -> Setup:
    setup = find_setup(session, name)
    if setup is None or not may_see(viewer, setup):
        raise NotFoundError(f"There is no declared feed named {name!r}.")
    return setup


PublisherDep = Annotated[SignedIn, Depends(_publisher)]
SetupDep = Annotated[Setup, Depends(_setup)]
