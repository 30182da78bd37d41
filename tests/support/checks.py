"""Declared checks, planned for Monday 4 January 2027."""

from contextlib import nullcontext

from airflow_provider_healthcheck import Check, Schema, classify
from airflow_provider_healthcheck.content.declared.plan import Reach, StageChecks
from airflow_provider_healthcheck.stores.local import LocalStore
from tests.support.warehouses import slot_of


def plan(*checks, columns=None, databases=None):
    """Each check is its keys, and is named by its place unless it has a name."""
    reach = Reach(lambda *_: LocalStore(), lambda conn_id: nullcontext(databases[conn_id]), None, classify)
    checks = [Check(**{"name": f"c{place}"} | keys) for place, keys in enumerate(checks)]
    return StageChecks.of(checks, slot_of(), reach, Schema(columns=columns))


def answers(judged):
    """For each check, how many rows were bad, or else what was said of it."""
    return [
        one.findings[0].bad_rows or one.found if one.findings else 0 if one.outcome == "passed" else one.found
        for one in judged
    ]
