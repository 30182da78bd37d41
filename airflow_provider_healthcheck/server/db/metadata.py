"""The metadata that the provider's tables share, and column types that suit every database Airflow supports."""

from typing import Any

from sqlalchemy import BigInteger, Dialect, Integer, MetaData, Text
from sqlalchemy.dialects.mysql import DATETIME, MEDIUMTEXT

from airflow_provider_healthcheck.server.airflow_internals import database
from airflow_provider_healthcheck.server.airflow_internals.database import StringID

__all__ = ["LongText", "Serial", "StringID", "UtcDateTime", "metadata"]

metadata = MetaData(naming_convention={"pk": "%(table_name)s_pkey", "uq": "%(table_name)s_%(column_0_name)s_uq"})

# MySQL's TEXT holds 64 KB, so it is only for text of a known length.
LongText = Text().with_variant(MEDIUMTEXT(), "mysql")
# SQLite numbers only a plain INTEGER key by itself.
Serial = BigInteger().with_variant(Integer(), "sqlite")


class UtcDateTime(database.UtcDateTime):
    """On MySQL Airflow's is a TIMESTAMP, which holds only 1970 to 2038. A slot or a file's time may be anything."""

    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> Any:
        return DATETIME(fsp=6) if dialect.name == "mysql" else super().load_dialect_impl(dialect)
