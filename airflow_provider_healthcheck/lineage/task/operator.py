"""What makes a task report its lineage. This is loaded with every DAG, so it imports nothing of OpenLineage's."""

import sys
from typing import Any

from airflow.sdk import BaseOperator

from airflow_provider_healthcheck.errors.masking import mask_secrets, scrub
from airflow_provider_healthcheck.lineage.task.notes import Notes


class ReportsLineage(BaseOperator):
    def pre_execute(self, context: Any) -> None:
        if _is_switched_on():
            self._lineage_notes = Notes(wanted=True)
            # Airflow has logged the error by the time of these, and calls its listeners just after them.
            self.on_failure_callback = [*(self.on_failure_callback or ()), _keep_values_out]
            self.on_retry_callback = [*(self.on_retry_callback or ()), _keep_values_out]

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        """The provider calls this after a failure too, in a fork, and only logs what it raises."""
        from airflow_provider_healthcheck.lineage.task.datasets import lineage_of

        return lineage_of(self, task_instance)


def _is_switched_on() -> bool:
    """Where the provider is installed, its plugin has loaded its settings before any task runs."""
    settings = sys.modules.get("airflow.providers.openlineage.conf")
    try:
        return settings is not None and not settings.is_disabled()
    except Exception:
        return False  # Its plugin could not read them either.


def _keep_values_out(context: Any) -> None:
    """The provider sends an error's text, and its traceback with every cause. A driver's error can quote a row."""
    if isinstance(error := context.get("exception"), BaseException):
        error.__traceback__ = None
        mask = mask_secrets if hasattr(error, "diagnosis") else scrub
        error.args = tuple(mask(part) if isinstance(part, str) else part for part in error.args)
