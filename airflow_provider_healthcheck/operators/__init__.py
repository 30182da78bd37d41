"""Operators."""

from typing import TYPE_CHECKING

from airflow_provider_healthcheck._lazy import load_on_use

if TYPE_CHECKING:
    from airflow_provider_healthcheck.operators.delivery import GuaranteedDeliveryOperator as GuaranteedDeliveryOperator
    from airflow_provider_healthcheck.operators.error_views import ErrorViewOperator as ErrorViewOperator
    from airflow_provider_healthcheck.operators.error_views import RecordErrorViewOperator as RecordErrorViewOperator
    from airflow_provider_healthcheck.operators.error_views import ResubmitOperator as ResubmitOperator
    from airflow_provider_healthcheck.operators.firehose import FirehoseReplayOperator as FirehoseReplayOperator
    from airflow_provider_healthcheck.operators.firehose import FirehoseTriageOperator as FirehoseTriageOperator
    from airflow_provider_healthcheck.operators.jobs import ExecuteJobOperator as ExecuteJobOperator
    from airflow_provider_healthcheck.operators.landing import SchemaDriftOperator as SchemaDriftOperator
    from airflow_provider_healthcheck.operators.landing import StructureOperator as StructureOperator
    from airflow_provider_healthcheck.operators.stages import CompletenessOperator as CompletenessOperator
    from airflow_provider_healthcheck.operators.stages import ContentOperator as ContentOperator
    from airflow_provider_healthcheck.operators.stages import ReconciliationOperator as ReconciliationOperator
else:
    __getattr__ = load_on_use(__name__)
