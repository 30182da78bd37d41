"""The button that opens a task's job in the vendor's console."""

from typing import Any

from airflow.sdk import BaseOperator, BaseOperatorLink


class JobLink(BaseOperatorLink):
    name = "Open job"

    def get_link(self, operator: BaseOperator, *, ti_key: Any) -> str:
        url: str = getattr(operator, "job_url", None) or ""
        # The address may come from the service's reply, and a browser would run a `javascript:` one.
        return url if url.startswith(("https://", "http://")) else ""
