"""``airflow healthcheck doctor``"""

import sys
from argparse import Namespace
from datetime import UTC, datetime

from airflow_provider_healthcheck._airflow.server import transaction
from airflow_provider_healthcheck.cli.output import FINDING, HEALTHY, print_json, print_table
from airflow_provider_healthcheck.server.doctor import DoctorCheck, examine_installation


def doctor(args: Namespace) -> None:
    with transaction() as session:
        found = examine_installation(session, datetime.now(UTC), send_tests=not args.no_alerts)
    if args.output:
        print_json(found.model_dump())
    else:
        rows = [[check.name, _result(check), check.detail] for check in found.checks]
        rows += [[limit.name, "limit", limit.detail] for limit in found.limits]
        print_table(["Check", "Result", "Detail"], rows)
    sys.exit(HEALTHY if found.ok else FINDING)


def _result(check: DoctorCheck) -> str:
    if not check.ok:
        return "PROBLEM"
    return "ok" if check.tried else "not tried"
