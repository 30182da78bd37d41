"""A DAG for each YAML feed in a folder."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from airflow.sdk import DAG

from airflow_provider_healthcheck.authoring.declared_dags import broken_dag, is_wanted, watching_dag
from airflow_provider_healthcheck.core.feed_yaml import DeclarationFileError
from airflow_provider_healthcheck.data.feed_files import FeedReader, apparent_name, feed_paths


def load_feeds(
    folder: str | os.PathLike[str], defaults: Mapping[str, Any] | None = None, **dag_arguments: Any
) -> list[DAG]:
    """Make a DAG of each YAML file under ``folder``. A bad file breaks only its own feed.

    ``defaults`` are a feed's keys, overridden by any ``_defaults.yaml`` and then by the feed's own file. Other
    arguments go to each ``feed_dag``.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise FileNotFoundError(f"There is no folder {str(folder)!r}. Give its whole path: Path(__file__).parent / ...")
    reader, dags = FeedReader(defaults), []
    declared_in: dict[str, Path] = {}
    for path in feed_paths(folder):
        try:
            feed, problem = reader.read(path), ""
        except (DeclarationFileError, OSError) as error:
            feed, problem = None, str(error)
        name = feed.name if feed else apparent_name(path)
        if name in declared_in:
            feed, problem = None, problem or f"{path}: name: {declared_in[name]} declares {name!r} too. Rename one."
            name = f"{name}.duplicate.{sum(other.startswith(f'{name}.duplicate.') for other in declared_in) + 1}"
        declared_in[name] = path
        if is_wanted(name):
            dags.append(watching_dag(feed, dag_arguments) if feed else broken_dag(name, problem))
    return dags
