"""Paths and URLs of files."""

import re

from airflow_provider_healthcheck.core.declarations.base import suggest

SCHEMES = ("file", "s3", "s3a", "gs", "gcs", "abfs", "abfss", "sftp")


def check_location(location: str) -> str:
    if not location.strip():
        raise ValueError("Give a path or a URL, such as 's3://landing/claims_{{ ds_nodash }}.csv'.")
    if (typo := re.match(r"(\w+)(:/(?!/)|:\\|//)", location)) and typo[1] in SCHEMES:
        raise ValueError(f"Start the URL with {typo[1]}://, or it would be read as a local path.")
    if match := re.match(r"(\w+)://([^/]*)", location):
        if match[1] not in SCHEMES:
            raise ValueError(f"{match[1]!r} is not a kind of store that can be read. {suggest(match[1], SCHEMES)}")
        if re.search(r":.*@", match[2]):
            raise ValueError("The URL holds a password. Put it in an Airflow connection and name that in conn_id.")
    return location
