"""dbt Cloud's Administrative API v2, as its reference describes it. The hook speaks only HTTPS."""

import ipaddress
import ssl
from datetime import UTC, datetime, timedelta

from tests.support.job_services.base import CANCELLED, ERRORED, REASON, RUNNING, SUCCEEDED, UNKNOWN, Reply, Service

CODES = {RUNNING: 3, SUCCEEDED: 10, ERRORED: 20, CANCELLED: 30, UNKNOWN: 11}


class DbtCloud(Service):
    def __init__(self, certificate):
        super().__init__()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.newer_runs_of_others = 0

    def job(self, **options):
        from airflow_provider_healthcheck.jobs import DbtCloudRun

        return DbtCloudRun(job_id=7, conn_id=self.conn_id, **options)

    def connection(self):
        return {
            "conn_type": "dbt_cloud",
            "host": f"127.0.0.1:{self.server_port}",
            "login": "42",
            "password": self.secret,
        }

    def admits(self, request):
        return request.headers["Authorization"] == f"Token {self.secret}"

    def route(self, request):
        path = request.path.removeprefix("/api/v2/accounts/42/")
        named = {"jobs/7": "look", "jobs/7/run/": "start", "runs/": "find"}.get(path)
        return named or ("cancel" if path.endswith("/cancel/") else "status")

    def on_look(self, request):
        return Reply({"data": {"id": 7}})

    def on_start(self, request):
        return Reply({"data": self._describe(self.add_run(request=request), RUNNING)})

    def on_status(self, request):
        run = self.runs[request.path.split("/")[6]]
        return Reply({"data": self._describe(run, run.next_state())})

    def on_find(self, request):
        assert (request.query["job_definition_id"], request.query["order_by"]) == ("7", "-created_at")
        causes = [(0, "Scheduled")] * self.newer_runs_of_others
        causes += [(int(run.id), run.request.json["cause"]) for run in reversed(self.runs.values())]
        page = causes[int(request.query["offset"]) :][: int(request.query["limit"])]
        related = "trigger" in request.query.get("include_related", "")
        created = str(datetime.now(UTC))
        runs = [
            {"id": id, "created_at": created, "trigger": {"cause": cause} if related else None} for id, cause in page
        ]
        return Reply({"data": runs})

    def on_cancel(self, request):
        self.runs[request.path.split("/")[6]].states = [CANCELLED]
        return Reply({"data": {}})

    def _describe(self, run, state):
        href = f"https://dbt.example/deploy/42/projects/1/runs/{run.id}/"
        message = REASON if state == ERRORED else None
        return {"id": int(run.id), "status": CODES[state], "status_message": message, "href": href}


def write_certificate(path):
    """A self-signed certificate for the loopback address, with its key."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=loopback")
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    return path
