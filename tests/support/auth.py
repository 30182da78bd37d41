"""An auth manager with per-DAG rights: the user "limited" may reach only DAGs whose id starts with "open_"."""

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class PerDagAuthManager(SimpleAuthManager):
    def is_authorized_dag(self, *, user, details=None, **question):
        hidden = user.get_name() == "limited" and details and details.id and not details.id.startswith("open_")
        return not hidden and super().is_authorized_dag(user=user, details=details, **question)
