"""Where the two halves of a split go."""

from dataclasses import dataclass

from airflow_provider_healthcheck.core.declarations.error_view import ErrorView
from airflow_provider_healthcheck.data.stores.base import Store


@dataclass(frozen=True)
class SplitTarget:
    store: Store
    folder: str
    view: ErrorView
    urls: tuple[str, str] | None = None
    """The clean file and the quarantine, if they are not to have their usual names in the folder."""
    keep_clean: bool = False
    """Write the good rows of a readable delivery even if it fails, as when a person has let the run continue."""

    @property
    def clean_url(self) -> str:
        return self.urls[0] if self.urls else f"{self.folder.rstrip('/')}/clean.{self.view.format}"

    @property
    def quarantine_url(self) -> str:
        return self.urls[1] if self.urls else f"{self.folder.rstrip('/')}/quarantine.jsonl"
