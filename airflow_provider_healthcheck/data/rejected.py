"""A record or document that raised a data error, as a row of the quarantine."""

from airflow_provider_healthcheck.core.errors.masking import mask_secrets
from airflow_provider_healthcheck.data.splitting.quarantine import QuarantinedRow


def describe_rejected(source: str, position: int, raw: bytes, error: BaseException) -> QuarantinedRow:
    return QuarantinedRow(source, position, None, f"{type(error).__name__}: {mask_secrets(str(error))}", raw.decode())
