"""Checking a delivery's columns."""

from typing import Any

from airflow_provider_healthcheck.core.checks import Control
from airflow_provider_healthcheck.core.declarations.schema import Schema
from airflow_provider_healthcheck.core.delivery import as_one
from airflow_provider_healthcheck.operators.files.base import FileCheckOperator


class SchemaDriftOperator(FileCheckOperator):
    """Compare the columns with the baseline, and check every value. Returns the result as plain JSON.

    Without ``schema``, the first good delivery is the baseline.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if self.feed and self.schema is None:
            raise ValueError(f"Task {self.task_id!r}: feed {self.feed.name!r} has no schema. Add schema=Schema(...).")
        self.schema = self.schema or Schema()

    def execute(self, context: Any) -> dict[str, Any]:
        checks = self.checks(context)
        with checks.looking(self.conn_id, Control.SCHEMA):
            results = self.check_only(checks)
        # The columns of a broken delivery were not all seen, so it cannot pass.
        return checks.report([as_one(results, Control.SCHEMA)])
