"""Operators."""

from typing import TYPE_CHECKING

from airflow_provider_healthcheck._lazy import lazy_exports

if TYPE_CHECKING:
    from airflow_provider_healthcheck.operators.completeness import CompletenessOperator as CompletenessOperator
    from airflow_provider_healthcheck.operators.error_view import ErrorViewOperator as ErrorViewOperator
    from airflow_provider_healthcheck.operators.execute_job import ExecuteJobOperator as ExecuteJobOperator
    from airflow_provider_healthcheck.operators.firehose_replay import FirehoseReplayOperator as FirehoseReplayOperator
    from airflow_provider_healthcheck.operators.firehose_triage import FirehoseTriageOperator as FirehoseTriageOperator
    from airflow_provider_healthcheck.operators.guaranteed_delivery import (
        GuaranteedDeliveryOperator as GuaranteedDeliveryOperator,
    )
    from airflow_provider_healthcheck.operators.reconciliation import ReconciliationOperator as ReconciliationOperator
    from airflow_provider_healthcheck.operators.record_view import RecordErrorViewOperator as RecordErrorViewOperator
    from airflow_provider_healthcheck.operators.resubmit import ResubmitOperator as ResubmitOperator
    from airflow_provider_healthcheck.operators.schema_drift import SchemaDriftOperator as SchemaDriftOperator
    from airflow_provider_healthcheck.operators.structure import StructureOperator as StructureOperator

_MODULES = {
    "ResubmitOperator": "resubmit",
    "RecordErrorViewOperator": "record_view",
    "CompletenessOperator": "completeness",
    "ErrorViewOperator": "error_view",
    "ExecuteJobOperator": "execute_job",
    "FirehoseReplayOperator": "firehose_replay",
    "FirehoseTriageOperator": "firehose_triage",
    "GuaranteedDeliveryOperator": "guaranteed_delivery",
    "ReconciliationOperator": "reconciliation",
    "SchemaDriftOperator": "schema_drift",
    "StructureOperator": "structure",
}
__all__ = list(_MODULES)
__getattr__ = lazy_exports(__name__, _MODULES)
