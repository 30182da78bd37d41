"""The metadata that the provider's tables share, and column types that suit every database Airflow supports."""

from sqlalchemy import BigInteger, Integer, MetaData, Text
from sqlalchemy.dialects.mysql import MEDIUMTEXT

from airflow_provider_healthcheck.server.airflow_internals.database import StringID, UtcDateTime

__all__ = ["LongText", "Serial", "StringID", "UtcDateTime", "metadata"]

metadata = MetaData(naming_convention={"pk": "%(table_name)s_pkey", "uq": "%(table_name)s_%(column_0_name)s_uq"})

LongText = Text().with_variant(MEDIUMTEXT(), "mysql")
# SQLite numbers only a plain INTEGER key by itself.
Serial = BigInteger().with_variant(Integer(), "sqlite")
