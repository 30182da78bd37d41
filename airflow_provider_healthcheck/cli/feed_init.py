"""``healthcheck feed init``: a feed's YAML, proposed from the files that are already there."""

import os
import sys

from pydantic import ValidationError

from airflow_provider_healthcheck.cli.inputs import build_from_options
from airflow_provider_healthcheck.cli.output import FINDING, HEALTHY, JsonFlag, UsageError, print_json
from airflow_provider_healthcheck.core.declarations.base import list_problems
from airflow_provider_healthcheck.core.declarations.feed import Feed
from airflow_provider_healthcheck.core.declarations.structure import Structure
from airflow_provider_healthcheck.core.feed_yaml import write_document
from airflow_provider_healthcheck.core.timing.local_time import check_timezone
from airflow_provider_healthcheck.data.feed_proposal import UnreadableSamplesError, propose_feed
from airflow_provider_healthcheck.data.stores.open import open_store


def init(
    path: str,
    /,
    *,
    name: str | None = None,
    timezone: str = "UTC",
    date_format: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    sheet: str | None = None,
    no_header: bool = False,
    skip_footer: int = 0,
    as_json: JsonFlag = False,
) -> int:
    """Print a feed's YAML from sample files.

    :param path: A folder, a file or a quoted pattern, local or a URL.
    :param name: The feed's name. By default it comes from the files' names.
    :param timezone: The zone whose clock the feed follows.
    :param date_format: How the names spell the date, such as %d-%m-%Y, if they could be read two ways.
    :param encoding: The text's encoding, if not UTF-8.
    :param delimiter: One character or "tab", if the header does not show it.
    :param sheet: The worksheet to read.
    :param no_header: The first row is data.
    :param skip_footer: How many rows at the end to leave out.
    """
    options = {"encoding": encoding, "delimiter": delimiter, "sheet": sheet, "skip_footer": skip_footer}
    structure = build_from_options(Structure, header=not no_header, **options)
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
    except (OSError, ValueError, ImportError) as error:
        raise UsageError(str(error)) from error
    if as_json:
        print_json({"feed": values, "doubts": proposal.doubts})
    else:
        print("".join(f"# {doubt}\n" for doubt in proposal.doubts) + write_document(values), end="")
    return HEALTHY
