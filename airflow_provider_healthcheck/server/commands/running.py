"""What the commands share: a transaction, the person at the terminal, and exit codes."""

import getpass
import sys
from argparse import Namespace
from collections.abc import Callable
from datetime import UTC, datetime
from functools import wraps
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from airflow_provider_healthcheck.data.terminal import WRONG_CALL, print_json, print_line
from airflow_provider_healthcheck.server.actions.requests import Acting, Done, RefusedError
from airflow_provider_healthcheck.server.airflow_internals.database import transaction
from airflow_provider_healthcheck.server.queries.asking import NotFoundError
from airflow_provider_healthcheck.server.queries.monitor import NotMigratedError, require_tables

Model = TypeVar("Model", bound=BaseModel)


class _Administrator:
    """Whoever can run these commands holds the database's own credentials, so nothing is hidden from them."""

    dag_ids = None
    sees_beyond_dags = True

    def may_read_logs(self, dag_id: str) -> bool:
        return True


ADMINISTRATOR = _Administrator()


def command(body: Callable[[Namespace, Acting], int]) -> Callable[[Namespace], None]:
    """Run the body in one transaction, and exit with what it returns."""

    @wraps(body)
    def run(args: Namespace) -> None:
        try:
            with transaction() as session:
                require_tables(session)
                code = body(args, Acting(session, getpass.getuser(), datetime.now(UTC)))
        except (NotFoundError, NotMigratedError, RefusedError) as error:
            print(error, file=sys.stderr)
            code = WRONG_CALL
        sys.exit(code)

    return run


def from_arguments(model: type[Model], args: Namespace, **given: object) -> Model:
    """The same model that checks a REST call."""
    try:
        return model.model_validate({k: v for k, v in vars(args).items() if k in model.model_fields} | given)
    except ValidationError as error:
        problems = (
            f"--{str(p['loc'][0]).replace('_', '-')}: {p['msg'].removeprefix('Value error, ')}" for p in error.errors()
        )
        raise RefusedError("\n".join(problems)) from None


def print_done(args: Namespace, done: Done) -> None:
    if args.output:
        print_json(done.model_dump(mode="json"))
    else:
        print_line(done.message)
