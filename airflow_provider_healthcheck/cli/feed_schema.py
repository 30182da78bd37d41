"""``healthcheck feed schema``."""

import click

from airflow_provider_healthcheck.cli.output import HEALTHY, print_json
from airflow_provider_healthcheck.core.declarations.json_schema import feed_json_schema


@click.command()
def schema() -> int:
    """Print the JSON Schema of a feed's YAML, for editors."""
    print_json(feed_json_schema())
    return HEALTHY
