"""What the error view's operators do: split a delivery, call a function on records, and resubmit mended rows."""

import logging
from collections.abc import Callable
from dataclasses import replace
from decimal import MAX_PREC, Decimal, localcontext
from typing import Any
from urllib.parse import quote

from airflow.sdk import Context

from airflow_provider_healthcheck._airflow.task import map_index_of
from airflow_provider_healthcheck.content.results import content_result
from airflow_provider_healthcheck.error_views.records import RecordFiles, RecordProgress, RecordRun
from airflow_provider_healthcheck.error_views.resubmit import Fix, resubmit
from airflow_provider_healthcheck.error_views.task.slot_view import SlotView, SplitOutput, connection_to_blame
from airflow_provider_healthcheck.events.model import EventKind
from airflow_provider_healthcheck.events.results import CheckResult, Control, Outcome
from airflow_provider_healthcheck.events.task import emit
from airflow_provider_healthcheck.feeds.controls.files import FileReport, check_files, within_max_bad
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.schema import Schema
from airflow_provider_healthcheck.feeds.declarations.stages import ErrorView
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.feeds.landing import Checked, DeliveryRules
from airflow_provider_healthcheck.feeds.state import Landed
from airflow_provider_healthcheck.feeds.task.landing import DeliveryChecks, FileCheckOperator
from airflow_provider_healthcheck.feeds.task.reporting import CheckFailedError
from airflow_provider_healthcheck.hooks.storage import connect_store
from airflow_provider_healthcheck.names import LANDING
from airflow_provider_healthcheck.stores.base import Store
from airflow_provider_healthcheck.text import counted
from airflow_provider_healthcheck.units import RowLimit
from airflow_provider_healthcheck.waits.task.resumable import ResumableOperator

log = logging.getLogger(__name__)


def split_delivery(task: FileCheckOperator, context: Any, rules: ErrorView) -> dict[str, Any]:
    checks = task.checks(context)
    with checks.unchecked_on_error(connection_to_blame(task.conn_id, rules)):
        poller, listing = task.poll(context, checks.subject.slot)
        path = task.render(context, checks.subject.slot, rules.path)
        view = SlotView.place(rules, path, checks.subject.name, poller.watch)
        if (index := map_index_of(context["ti"])) >= 0:
            view = view.beside(str(index))
        checked = checks.run(poller, listing, view)
    return checks.accept(checked, view, task.conn_id) | {
        "files": list(checked.landed.clean_files),
        "quarantine_files": list(checked.quarantine_files),
        "bad_rows": checked.landed.quarantined,
    }


def run_records(
    task: ResumableOperator,
    context: Context,
    function: Callable[[Any], object],
    faults: bool,
    data_errors: tuple[type[Exception], ...],
) -> dict[str, Any]:
    progress, files = task.load_progress(context, RecordProgress), _record_files(task, context)
    RecordRun(
        function,
        replace(task.retrier(progress.streak), data_errors=data_errors),
        files,
        faults,
        progress,
        save=lambda: task.save_progress(context, progress),
    ).run(task.read_items(context, "records"))
    counts = {"read": progress.read, "passed": progress.passed, "quarantined": progress.quarantined}
    message = ", ".join(f"{count:,} {name}" for name, count in counts.items()) + "."
    log.info("%s", message)
    kept = {"location": files.quarantine_url, "reasons": progress.reasons} if files and progress.quarantined else {}
    emit(context, EventKind.RECORDS_SPLIT, message=message, details=counts | kept)
    if files and task.error_view:
        _enforce_limit(task.error_view.max_bad, progress, files)
    return counts | {"passed_file": files and files.passed_url, "quarantine_file": files and files.quarantine_url}


def _record_files(task: ResumableOperator, context: Context) -> RecordFiles | None:
    if task.error_view is None:
        return None
    instance = "/".join(quote(name, safe=":+=") for name in task.instance_of(context))
    folder = f"{task.error_view_folder(context, task.error_view)}{instance}/"
    return RecordFiles(connect_store(folder, task.error_view.conn_id), folder, task.task_id)


def _enforce_limit(limit: RowLimit, progress: RecordProgress, files: RecordFiles) -> None:
    if not within_max_bad(limit, progress.passed, progress.quarantined):
        raise CheckFailedError(
            f"{progress.quarantined:,} of {progress.read:,} records were quarantined; the limit is {limit}, and at "
            f"least one must pass. They are in {files.quarantine_url} with their reasons."
        )


def resubmit_rows(
    context: Any, split_task_id: str, fix: Fix, feed: Feed | None, structure: Structure, schema: Schema | None
) -> list[str]:
    before = SplitOutput.of_task(context, split_task_id)
    if not before.landed.clean_files:
        raise CheckFailedError(f"The delivery failed in {split_task_id!r}, so no rows can be added to it.")
    view = before.view.beside(context["task"].task_id)
    checks = DeliveryChecks(context, before.subject, structure, schema, feed)
    rules = checks.rules()
    store = connect_store(before.landed.files[0].url, before.source_conn_id)
    _require_same_files(store, before.landed)
    mended = resubmit(
        store,
        before.view.connect().quarantine_url,
        fix,
        split=view.connect(),
        structure=structure,
        schema=schema,
        baseline=rules.baseline,
        passed=before.landed.clean_files,
        sums=rules.sums,
        delivered=[file.url for file in before.landed.files],
        find_key=rules.find_key,
        checks=rules.checks and rules.checks.only(quarantining=True),
    )
    _require_same_files(store, before.landed)
    landed = _with_mended(before.landed, mended)
    checked = Checked(
        [_describe(landed, mended), *_check_together(rules, view, landed)], landed, mended.quarantine_files
    )
    checks.accept(checked, view, before.source_conn_id, explained_by=mended.results)
    return list(landed.clean_files)


def _check_together(rules: DeliveryRules, view: SlotView, landed: Landed) -> list[CheckResult]:
    """A mended row may repeat a key or move a measure, so those checks are made again on all the clean rows."""
    if not (plan := rules.checks and rules.checks.only(quarantining=False)):
        return []
    store = view.connect().store
    # Clean files have the standard spellings, but as CSV they do not state which columns are text.
    schema = Schema(columns={key: "string" for key, column in plan.columns.items() if column.type == "string"})
    files = list(map(store.stat, landed.clean_files))
    report = check_files(store, files, structure=Structure(allow_empty=True), schema=schema, checks=plan.in_utc())
    return [result] if (result := content_result(LANDING, report.judged, landed.fingerprint)) else []


def _require_same_files(store: Store, landed: Landed) -> None:
    """A row is read by its file's header and spellings, and those of another file would change its values."""
    for file in landed.files if landed.quarantined else ():
        if store.stat(file.url).version != file.version:
            raise CheckFailedError(
                f"{file.url} has been replaced since it was split, so its quarantined rows cannot be read by it. "
                "Clear the task that split it, to check the new file."
            )


def _with_mended(landed: Landed, mended: FileReport) -> Landed:
    with localcontext(prec=MAX_PREC):
        sums = {column: str(Decimal(total) + mended.sums.get(column, 0)) for column, total in landed.sums.items()}
    return landed.model_copy(
        update={
            "rows": landed.rows + mended.rows,
            "quarantined": mended.bad_rows,
            "sums": sums,
            "clean_files": (*landed.clean_files, *mended.clean_files),
        }
    )


def _describe(landed: Landed, mended: FileReport) -> CheckResult:
    return CheckResult(
        control=Control.STRUCTURE,
        outcome=Outcome.PASSED,
        found=f"{counted(landed.rows + landed.quarantined)} read: {landed.rows:,} passed, {mended.rows:,} of them once "
        f"fixed; {landed.quarantined:,} still quarantined",
        rows=landed.rows,
        quarantined=landed.quarantined,
        fingerprint=landed.fingerprint,
    )
