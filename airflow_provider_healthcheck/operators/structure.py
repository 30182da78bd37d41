"""Checking what a delivery looks like from outside."""

from typing import Any

from airflow_provider_healthcheck.core.checks import Control
from airflow_provider_healthcheck.operators.files.base import FileCheckOperator


class StructureOperator(FileCheckOperator):
    """Check the files' format, size and count, and that each has rows. Returns the result as plain JSON."""

    def execute(self, context: Any) -> dict[str, Any]:
        checks = self.checks(context)
        with checks.looking(self.conn_id, Control.STRUCTURE):
            results = self.check_only(checks)
        return checks.report([result for result in results if result.control is Control.STRUCTURE])
