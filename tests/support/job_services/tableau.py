"""Tableau's REST API, as its reference describes it."""

from tests.support.job_services.base import CANCELLED, ERRORED, REASON, RUNNING, SUCCEEDED, UNKNOWN, Reply, Service

FINISH_CODES = {SUCCEEDED: 0, ERRORED: 1, CANCELLED: 2, UNKNOWN: 9, "completed": 3}
TIME = "2027-01-01T00:00:00Z"


def xml(content, status=200, headers=None):
    document = f'<?xml version="1.0"?><tsResponse xmlns="http://tableau.com/api">{content}</tsResponse>'
    return Reply(document, status, {"Content-Type": "application/xml", **(headers or {})})


def error(code, summary):
    headers = {"Retry-After": "0"} if code.startswith("429") else {}
    return xml(f'<error code="{code}"><summary>{summary}</summary><detail/></error>', int(code[:3]), headers)


class Tableau(Service):
    def __init__(self):
        super().__init__()
        self.session = None
        self.sign_ins = []
        self.credentials = {
            "extra": {"token_name": "airflow", "personal_access_token": "pat-secret", "site_id": "sales"}
        }

    def job(self, **options):
        from airflow_provider_healthcheck.jobs import TableauRefresh

        return TableauRefresh(conn_id=self.conn_id, **options or {"datasource_id": "orders"})

    def connection(self):
        return {"conn_type": "tableau", "host": self.url, **self.credentials}

    def expire(self):
        self.session = None

    def admits(self, request):
        return request.path.endswith("/serverInfo") or request.headers["X-Tableau-Auth"] == self.session

    def refusal(self, status):
        return error("401002", "Unauthorized Access") if status == 401 else error(f"{status}000", "Refused")

    def route(self, request):
        last = request.path.rpartition("/")[2]
        named = {"serverInfo": "server_info", "signin": "sign_in", "refresh": "start", "jobs": "find"}.get(last)
        return named or ("cancel" if request.method == "PUT" else "status")

    def on_server_info(self, request):
        version = '<productVersion build="1">2025.1</productVersion><restApiVersion>3.25</restApiVersion>'
        return xml(f"<serverInfo>{version}</serverInfo>")

    def on_sign_in(self, request):
        self.sign_ins.append(request.body.decode())
        self.session = f"session-{len(self.sign_ins)}"
        return xml(
            f'<credentials token="{self.session}"><site id="s1" contentUrl="sales"/><user id="u1"/></credentials>'
        )

    def on_start(self, request):
        kind, content_id = request.path.split("/")[-3:-1]
        content = f'<{kind.removesuffix("s")} id="{content_id}"/>'
        if any(run.request == content and run.states[0] == RUNNING for run in self.runs.values()):
            return error("409093", "Resource Conflict")
        return xml(self._describe(self.add_run(request=content), RUNNING), 202)

    def on_status(self, request):
        run = self.runs[request.path.rpartition("/")[2]]
        return xml(self._describe(run, run.next_state()))

    def on_find(self, request):
        assert request.query["filter"].startswith("createdAt:gte:")
        jobs = "".join(f'<backgroundJob id="{id}" jobType="refresh_extracts"/>' for id in self.runs)
        pages = f'<pagination pageNumber="1" pageSize="100" totalAvailable="{len(self.runs)}"/>'
        return xml(f"{pages}<backgroundJobs>{jobs}</backgroundJobs>")

    def on_cancel(self, request):
        self.runs[request.path.rpartition("/")[2]].states = [CANCELLED]
        return xml("")

    def _describe(self, run, state):
        end = 'finishCode="0"' if state == RUNNING else f'completedAt="{TIME}" finishCode="{FINISH_CODES[state]}"'
        notes = f"<notes>{REASON}</notes>" if state == ERRORED else ""
        refresh = f"<extractRefreshJob>{notes}{run.request}</extractRefreshJob>"
        return f'<job id="{run.id}" type="RefreshExtract" startedAt="{TIME}" {end}>{refresh}</job>'
