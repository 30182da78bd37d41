"""Writes this installation's passwords and keys into a folder, once. The other containers read them from there."""

import base64
import secrets
import sys
from pathlib import Path

folder = Path(sys.argv[1])
if not (folder / "airflow.cfg").exists():
    postgres, redis = secrets.token_hex(24), secrets.token_hex(24)
    (folder / "postgres_password").write_text(postgres)
    (folder / "redis.conf").write_text(f"requirepass {redis}\n")
    # Last, since its presence means that all is done.
    (folder / "airflow.cfg").write_text(
        f"""\
[core]
fernet_key = {base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()}

[database]
sql_alchemy_conn = postgresql+psycopg2://airflow:{postgres}@postgres/airflow

[celery]
broker_url = redis://:{redis}@redis:6379/0

[api]
secret_key = {secrets.token_hex(32)}

[api_auth]
jwt_secret = {secrets.token_hex(64)}
"""
    )
