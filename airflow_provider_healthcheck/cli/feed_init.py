"""``healthcheck feed init``: a feed's YAML, proposed from the files that are already there."""

import os
import sys
from typing import Any

import click
from pydantic import ValidationError

from airflow_provider_healthcheck.cli.inputs import build_from_options
from airflow_provider_healthcheck.cli.options import json_flag, reading_options
from airflow_provider_healthcheck.cli.output import FINDING, HEALTHY, UsageError, print_json
from airflow_provider_healthcheck.core.declarations.base import list_problems
from airflow_provider_healthcheck.core.declarations.feed import Feed
from airflow_provider_healthcheck.core.declarations.structure import Structure
from airflow_provider_healthcheck.core.feed_yaml import write_document
from airflow_provider_healthcheck.core.timing.local_time import check_timezone
from airflow_provider_healthcheck.data.feed_proposal import UnreadableSamplesError, propose_feed
from airflow_provider_healthcheck.data.stores.open import open_store


@click.command()
@click.argument("path")
@click.option("--name", help="The feed's name. By default it comes from the files' names.")
@click.option("--timezone", default="UTC", help="The zone whose clock the feed follows.")
@click.option("--date-format", help="How the names spell the date, such as %d-%m-%Y, if they could be read two ways.")
@reading_options
@json_flag
def init(path: str, name: str | None, timezone: str, date_format: str | None, as_json: bool, **reading: Any) -> int:
    """Print a feed's YAML from sample files.

    PATH is a folder, a file or a quoted pattern, local or a URL.
    """
    structure = build_from_options(Structure, **reading)
    place = path if "://" in path else os.path.abspath(path)
    try:
        proposal = propose_feed(
            open_store(place), place, timezone=check_timezone(timezone), structure=structure, date_format=date_format
        )
        values = proposal.values | ({"name": name} if name else {})
        Feed.model_validate(values)
    except UnreadableSamplesError as error:
        print(f"None of the latest deliveries can be read. {error}", file=sys.stderr)
        return FINDING
    except ValidationError as error:
        raise UsageError(" ".join(f"{key[-1]}: {problem}" for key, problem in list_problems(error))) from None
    except Exception as error:  # Each store's library has errors of its own.
        raise UsageError(str(error)) from error
    if as_json:
        print_json({"feed": values, "doubts": proposal.doubts})
    else:
        print("".join(f"# {doubt}\n" for doubt in proposal.doubts) + write_document(values), end="")
    return HEALTHY
