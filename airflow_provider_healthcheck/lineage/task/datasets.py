"""A task's datasets with their facets. Only Airflow's OpenLineage provider has this module imported."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from inspect import signature
from typing import Any

from airflow.providers.openlineage.extractors import OperatorLineage
from airflow.providers.openlineage.sqlparser import DatabaseInfo, SQLParser
from airflow.sdk import BaseHook
from openlineage.client import facet_v2 as facets
from openlineage.client.event_v2 import InputDataset, OutputDataset

from airflow_provider_healthcheck._airflow.task import map_index_of
from airflow_provider_healthcheck.errors.diagnosis import Cause
from airflow_provider_healthcheck.errors.masking import mask_secrets
from airflow_provider_healthcheck.events.results import CheckResult, Control, Outcome
from airflow_provider_healthcheck.feeds.declarations.stages import Files, Stage, Table
from airflow_provider_healthcheck.feeds.landing import landing_checks
from airflow_provider_healthcheck.hooks.storage import connect_store
from airflow_provider_healthcheck.hooks.tables import sql_hook
from airflow_provider_healthcheck.lineage.assertions import assertions_of, rows_read
from airflow_provider_healthcheck.lineage.names import (
    DatasetName,
    fixed_location,
    name_files,
    table_parts,
    undated_folder,
)
from airflow_provider_healthcheck.lineage.task.notes import notes_of
from airflow_provider_healthcheck.names import LANDING
from airflow_provider_healthcheck.stores.open import kind_of
from airflow_provider_healthcheck.stores.patterns import Pattern

log = logging.getLogger(__name__)


def lineage_of(task: Any, ti: Any) -> OperatorLineage[Any, Any]:
    return _Lineage(task, ti).gather()


class _Lineage:
    def __init__(self, task: Any, ti: Any) -> None:
        self._task, self._ti, self._notes = task, ti, notes_of(task)
        self._results = list(self._notes.results.values())
        self._source_stage = getattr(task, "source_stage", LANDING)
        self._checks = task.checks if hasattr(task, "stages") else landing_checks(task.feed)
        self._catalog = cache(_Catalog)

    def gather(self) -> OperatorLineage[Any, Any]:
        inputs: list[InputDataset] = []
        for stage, place, answered in self._places():
            with _or_left_out(stage or "a dataset"):
                name = self._name(place, answered)
                if name and (stage or name not in [(one.namespace, one.name) for one in inputs]):
                    inputs.append(self._input(name, stage, place, answered))
        outputs: list[OutputDataset] = []
        with _or_left_out("the error view"):
            outputs += self._outputs()
        return OperatorLineage(inputs=inputs, outputs=outputs)

    def _places(self) -> Iterator[tuple[str | None, Stage | None, bool]]:
        """Each stage's name if it has one, its place unless it is the source's files, and whether it answered."""
        task, results = self._task, self._results
        rules = getattr(task, "reconciliation", ())
        if hasattr(task, "stages"):
            stages = [stage for rule in rules for stage in (rule.source, rule.target)]
            stages += [rule.stage for rule in (*task.completeness, *task.checks)]
        else:
            stages = [LANDING]
        for stage in dict.fromkeys(stages):
            own = [result for result in results if stage in (result.stage, result.source_stage)]
            yield stage, task.table if stage == self._source_stage else task.stages[stage], any(map(_answered, own))
        balanced = {r.stage for r in results if r.control is Control.RECONCILIATION and r.rows is not None}
        for rule in rules:
            if rule.quarantine:
                yield None, rule.quarantine, rule.target in balanced
        judged = {(r.stage, c.name) for r in results for c in r.checks if c.outcome is not Outcome.UNCHECKED}
        for check in self._checks:
            if check.references and (check.stage, check.name) in judged:
                yield None, check.references, True

    def _name(self, place: Stage | None, answered: bool) -> DatasetName | None:
        task = self._task
        if isinstance(place, Table):
            return self._catalog(place.conn_id).name(place.name, answered)
        if isinstance(place, Files):
            location = fixed_location(place.path) or undated_folder(self._rendered(place.path))
            return _name_files(location, place.conn_id)
        if task.feed:
            location = fixed_location(task.feed.source) or undated_folder(self._rendered(task.feed.source))
            return _name_files(location, task.feed.conn_id)
        written, source = task.written_source, task.source
        is_declared = isinstance(written, str) and (map_index_of(self._ti) < 0 or "{" in written)
        urls = [Pattern(source).prefix] if isinstance(source, str) else source
        urls = list(map(str, urls["files"] if isinstance(urls, dict) else urls))
        return _name_files((is_declared and fixed_location(written)) or undated_folder(urls), task.conn_id)

    def _rendered(self, template: str) -> list[str]:
        if self._notes.subject is None:
            return []
        return [Pattern(self._task.render(self._ti.get_template_context(), self._notes.subject.slot, template)).prefix]

    def _input(self, name: DatasetName, stage: str | None, place: Stage | None, answered: bool) -> InputDataset:
        notes, own = self._notes, [result for result in self._results if result.stage == stage]
        about: dict[str, Any] = {}
        found: dict[str, Any] = {}
        if columns := notes.columns.get(stage or "") or next((r.columns for r in own if r.columns), None):
            fields = [facets.schema_dataset.SchemaDatasetFacetFields(column.name, column.type) for column in columns]
            about["schema"] = facets.schema_dataset.SchemaDatasetFacet(fields=fields)
        if notes.subject is None or stage is None:
            return InputDataset(*name, facets=about)
        if isinstance(place, Table) and (real := notes.subject.slot.render(place.name)) != place.name:
            links = facets.symlinks_dataset
            if table := self._catalog(place.conn_id).name(real, answered):
                about["symlinks"] = links.SymlinksDatasetFacet([links.Identifier(*table, "TABLE")])
        severities = {check.name: check.severity for check in self._checks if check.stage == stage}
        if asserted := [each for result in own for each in assertions_of(notes.subject.name, result, severities)]:
            quality = facets.data_quality_assertions_dataset
            # Older clients have fewer fields.
            known = signature(quality.Assertion).parameters
            assertions = [quality.Assertion(**{key: one[key] for key in one if key in known}) for one in asserted]
            found["dataQualityAssertions"] = quality.DataQualityAssertionsDatasetFacet(assertions)
        is_opaque = stage == self._source_stage and self._task.structure.is_opaque
        rows = None if is_opaque else notes.rows.get(stage, rows_read(stage, self._results))
        files = notes.landed.files if notes.landed else ()
        if rows is not None or files:
            found["dataQualityMetrics"] = facets.data_quality_metrics_input_dataset.DataQualityMetricsInputDatasetFacet(
                columnMetrics={},
                rowCount=rows,
                bytes=sum(file.size for file in files) if files else None,
                fileCount=len(files) or None,
            )
        return InputDataset(*name, facets=about, inputFacets=found)

    def _outputs(self) -> Iterator[OutputDataset]:
        """The clean files that an error view wrote."""
        landed, view = self._notes.landed, self._notes.view
        if landed and view and landed.clean_files:
            statistics = facets.output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet(
                rowCount=landed.rows, fileCount=len(landed.clean_files)
            )
            path = self._task.error_view.path
            # Under a fixed path, the slot's folder is in one that is named after the feed.
            folder = fixed_location(path) if "{" in path else view.folder.rpartition("/")[0]
            if name := _name_files(folder, view.conn_id):
                yield OutputDataset(*name, outputFacets={"outputStatistics": statistics})


@contextmanager
def _or_left_out(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("Lineage leaves out %s: %s", what, mask_secrets(f"{type(error).__name__}: {error}"))


def _answered(result: CheckResult) -> bool:
    was_told = result.diagnosis is not None and result.diagnosis.cause is Cause.NOT_FOUND
    return result.outcome is not Outcome.UNCHECKED or bool(result.checks) or was_told


def _name_files(location: str | None, conn_id: str | None) -> DatasetName | None:
    if location is None:
        return None
    if kind_of(location) == "sftp":
        connection = BaseHook.get_connection(conn_id or "sftp_default")
        return name_files(location, f"{connection.host}:{connection.port or 22}")
    if kind_of(location) == "azure":
        named = re.match(r"\w+://[^/@]*@([^./]+)", location)
        store: Any = None if named else connect_store(location, conn_id)
        return name_files(location, named[1] if named else store.client.account_name)
    return name_files(location)


class _Catalog:
    """A database's tables, named by its own hook as they are for Airflow's SQL operators."""

    def __init__(self, conn_id: str) -> None:
        self._hook, self._connection = sql_hook(conn_id), BaseHook.get_connection(conn_id)
        self._default_schema = cache(self._hook.get_openlineage_default_schema)
        self._info = self._hook.get_openlineage_database_info(self._connection)

    def name(self, template: str, answered: bool) -> DatasetName | None:
        info = self._info or self._plain_info()
        parts = table_parts(template, info.scheme, upper_case=info.is_uppercase_names)
        if len(parts) == 1:
            # Asking takes a login, and a rejected password that is tried again can lock the account.
            schema = self._default_schema() if self._info and answered else None
            if not schema and info.database:
                return None
            parts = [*filter(None, [schema or self._connection.schema]), *parts]
        if len(parts) == 2 and info.database:
            parts = [info.database.upper() if info.is_uppercase_names else info.database, *parts]
        return DatasetName(SQLParser.create_namespace(info), ".".join(parts))

    def _plain_info(self) -> DatabaseInfo:
        connection = self._connection
        # A host can be a whole URL, with a password.
        host = re.split(r"[;?]", (connection.host or "").rpartition("://")[2].rpartition("@")[2])[0]
        scheme = "hive" if connection.conn_type == "hiveserver2" else str(connection.conn_type)
        authority = f"{host}:{connection.port}" if connection.port else host
        return DatabaseInfo(scheme=scheme, authority=authority or connection.conn_id)
