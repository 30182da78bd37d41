"""Declarations named on the command line."""

from pathlib import Path

from airflow_provider_healthcheck.core.feed_yaml import LARGEST_FILE, Declared, read_document


def read_declaration(path: Path, model: type[Declared]) -> Declared:
    """Raises ``OSError`` if the file cannot be read, and ``DeclarationFileError``, a ``ValueError``, if it is wrong."""
    with path.open("rb") as file:
        return read_document(file.read(LARGEST_FILE + 1), str(path)).build(model)
