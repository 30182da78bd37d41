"""The sample of an incident on one of its route's several channels."""

from pathlib import Path

from airflow_provider_healthcheck.alerts.problem import Incident


def test_a_stored_incident_knows_its_route_and_its_fallback():
    lead = Incident.model_validate_json((Path(__file__).parent / "version_4/incident.json").read_text()).lead
    assert (lead.alerts.channels_for("arrival"), lead.fallback) == (("pager", "ops"), "stewards")
