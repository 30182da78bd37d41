"""A plain job API, and Amazon's Selling Partner Reports API as its reference describes it."""

from urllib.parse import parse_qsl, unquote

from tests.support.job_services.base import CANCELLED, ERRORED, REASON, RUNNING, SUCCEEDED, UNKNOWN, Reply, Service

WORDS = {RUNNING: "working", SUCCEEDED: "done", ERRORED: "error", CANCELLED: "cancelled", UNKNOWN: "done_ish"}
PLAIN = {
    "start_endpoint": "/jobs",
    "status_endpoint": "/jobs/{id}",
    "cancel_endpoint": "/jobs/{id}/cancel",
    "console_url": "https://console.example/jobs/{id}",
    "running": ["working"],
    "succeeded": ["done"],
    "failed": ["error"],
    "cancelled": ["cancelled"],
    "message_field": "detail.why",
}
WITH_TOKEN = {"idempotency_header": "Idempotency-Key"}
WITH_SEARCH = {"key_field": "tag", "find_endpoint": "/jobs?tag={key}", "find_field": "jobs[].id"}


class Plain(Service):
    """Its job declares neither an idempotency token nor a search."""

    options = {}  # noqa: RUF012

    def job(self, **options):
        from airflow_provider_healthcheck.jobs import HttpJob

        return HttpJob(**{"conn_id": self.conn_id} | PLAIN | self.options | options)

    def connection(self):
        return {"conn_type": "http", "host": self.url, "extra": {"Authorization": f"Bearer {self.secret}"}}

    def admits(self, request):
        return request.headers["Authorization"] == f"Bearer {self.secret}"

    def route(self, request):
        if request.path == "/jobs":
            return "start" if request.method == "POST" else "find"
        return "cancel" if request.path.endswith("/cancel") else "status"

    def on_start(self, request):
        key = request.headers["Idempotency-Key"]
        earlier = (run for run in self.runs.values() if key and run.request.headers["Idempotency-Key"] == key)
        return Reply({"id": int((next(earlier, None) or self.add_run(request=request)).id)}, 202)

    def on_status(self, request):
        if not (run := self.runs.get(unquote(request.path.removeprefix("/jobs/")))):
            return Reply({"message": "no such job"}, 404)
        state = run.next_state()
        return Reply({"state": WORDS[state], "detail": {"why": REASON if state == ERRORED else None}})

    def on_find(self, request):
        tagged = [run for run in self.runs.values() if run.request.json.get("tag") == request.query.get("tag")]
        return Reply({"jobs": [{"id": int(run.id)} for run in tagged]})

    def on_cancel(self, request):
        self.runs[request.path.split("/")[2]].states = [CANCELLED]
        return Reply({})


class WithToken(Plain):
    options = WITH_TOKEN


class WithSearch(Plain):
    options = WITH_SEARCH


class Functions(Plain):
    def job(self):
        from airflow_provider_healthcheck.jobs import FunctionJob

        states = {name: PLAIN[name] for name in ("running", "succeeded", "failed", "cancelled")}
        return FunctionJob(start=start, status=status, cancel=cancel, find=find, url=url, **states)


def _send(method, endpoint, **options):
    from airflow.providers.http.hooks.http import HttpHook

    return HttpHook(method, Service.conn_id).run(endpoint, **options).json()


def start(intent):
    return _send("POST", "/jobs", json={"tag": intent.key})["id"]


def status(job_id):
    reply = _send("GET", f"/jobs/{job_id}")
    return reply["state"], reply["detail"]["why"]


def cancel(job_id):
    _send("POST", f"/jobs/{job_id}/cancel")


def find(intent):
    return next((job["id"] for job in _send("GET", f"/jobs?tag={intent.key}")["jobs"]), None)


def url(job_id):
    return f"https://console.example/jobs/{job_id}"


class SellingPartner(Service):
    conn_id = "selling_partner"
    gives_reasons = False
    words = {RUNNING: "IN_PROGRESS", SUCCEEDED: "DONE", ERRORED: "FATAL", CANCELLED: "CANCELLED", UNKNOWN: "ON_HOLD"}  # noqa: RUF012

    def job(self):
        from tests.support.in_process import load_example

        return load_example("selling_partner_report")["orders_report"]

    def connections(self):
        client = {"login": "client", "password": "client-secret", "extra": {"refresh_token": "long-lived"}}
        return {
            self.conn_id: {"conn_type": "http", "host": self.url},
            "login_with_amazon": {"conn_type": "http", "host": f"{self.url}/auth/o2/token", **client},
        }

    def admits(self, request):
        return request.headers["x-amz-access-token"] == self.secret

    def refusal(self, status):
        if status == 401:
            error = {"code": "Unauthorized", "message": "Access to requested resource is denied."}
            return Reply({"errors": [error | {"details": "The access token you provided has expired."}]}, 403)
        code = "QuotaExceeded" if status == 429 else "InternalFailure"
        return Reply({"errors": [{"code": code, "message": ""}]}, status)

    def route(self, request):
        if request.path == "/auth/o2/token":
            return "sign_in"
        if request.path == "/reports/2021-06-30/reports":
            return "start" if request.method == "POST" else "find"
        return "cancel" if request.method == "DELETE" else "status"

    def on_sign_in(self, request):
        expected = {"grant_type": "refresh_token", "refresh_token": "long-lived"}
        if dict(parse_qsl(request.body.decode())) != expected | {
            "client_id": "client",
            "client_secret": "client-secret",
        }:
            return Reply({"error": "invalid_grant"}, 400)
        return Reply({"access_token": self.secret, "token_type": "bearer", "expires_in": 3600})

    def on_start(self, request):
        return Reply({"reportId": self.add_run(request=request).id}, 202)

    def on_status(self, request):
        run = self.runs[request.path.rpartition("/")[2]]
        return Reply({"reportId": run.id, "processingStatus": self.words[run.next_state()]})

    def on_find(self, request):
        return Reply({"reports": [{"reportId": run.id, **run.request.json} for run in self.runs.values()]})

    def on_cancel(self, request):
        self.runs[request.path.rpartition("/")[2]].states = [CANCELLED]
        return Reply({})
