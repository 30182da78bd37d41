"""A business rule that a feed declares about the rows of one stage."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, FiniteFloat, model_validator

from airflow_provider_healthcheck.content.results import LEARNED
from airflow_provider_healthcheck.feeds.declarations.schema import Schema, column_key
from airflow_provider_healthcheck.feeds.declarations.stages import ColumnNames, Files, Renamed, SqlText, Stage, Table
from airflow_provider_healthcheck.models import Declaration, FieldError, suggest
from airflow_provider_healthcheck.names import LANDING, Name
from airflow_provider_healthcheck.units import RowCap

NO_ONE_RULE = "Give exactly one of expect, unique, references, measure or sql."
_KINDS = ("expect", "unique", "references", "measure", "sql")


def _as_pairs(given: Any) -> Any:
    names = [given] if isinstance(given, str) else given
    return {str(name): name for name in names} if isinstance(names, list | tuple) else given


_Pairs = Annotated[Renamed, BeforeValidator(_as_pairs, json_schema_input_type=dict[str, str] | list[str] | str)]


class Check(Declaration):
    """A rule about the rows of one stage: ``expect``, ``unique``, ``references``, ``measure`` or ``sql``."""

    name: Name
    """What findings, alerts and the quarantine call it."""
    stage: str = LANDING
    """The stage whose rows it is about."""
    expect: SqlText | None = None
    """A condition on each row, such as ``paid_on >= service_date``. A row is bad if it is false, and not if null."""
    unique: ColumnNames = ()
    """Columns whose values no two rows may share."""
    columns: _Pairs = {}  # noqa: RUF012
    """With ``references``, each column of the key and its name there. A list will do if the names are the same."""
    references: Stage | None = None
    """The table or files in which each row's key must be."""
    measure: SqlText | None = None
    """A number worked out from all the rows, such as ``avg(amount)``."""
    min: int | FiniteFloat | None = None
    """The least that the measure may be."""
    max: int | FiniteFloat | None = None
    """The most that the measure may be."""
    sql: SqlText | None = None
    """For a table, a query in its engine's dialect that returns the bad rows. It may use the slot's values."""
    max_bad: RowCap | None = None
    """How many rows may be bad, as a count or a percentage. By default none, or what the error view allows."""
    severity: Literal["fail", "warn"] = "fail"
    """A check that only warns stops nothing and quarantines nothing."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            name: str,
            stage: str = "landing",
            expect: str | None = None,
            unique: Sequence[str] = (),
            columns: Mapping[str, str] | Sequence[str] = ...,
            references: Table | Files | None = None,
            measure: str | None = None,
            min: float | Decimal | None = None,
            max: float | Decimal | None = None,
            sql: str | None = None,
            max_bad: str | int | None = None,
            severity: Literal["fail", "warn"] = "fail",
        ) -> None: ...

    @property
    def kind(self) -> str:
        """The key that states the rule."""
        return next(key for key in _KINDS if getattr(self, key))

    @property
    def can_quarantine(self) -> bool:
        return self.severity == "fail" and self.kind in ("expect", "references")

    @property
    def column_names(self) -> list[str]:
        """Those of its stage that it reads. What ``sql`` reads is not known."""
        if not (text := self.expect or self.measure):
            return [*self.unique, *self.columns]
        from airflow_provider_healthcheck.content.declared.syntax import columns_in

        return columns_in(text)

    def check_fits(self, schema: Schema | None, *, is_table: bool) -> None:
        """Raises ``FieldError`` for what is wrong on its stage. ``schema`` is that stage's own."""
        if self.sql and not is_table:
            problem = f"It needs a table, and {self.stage} is files. Use expect or measure, or name another stage."
            raise FieldError("sql", problem=problem)
        if not (declared := schema and schema.columns):
            return
        by_key, used = {column_key(name): column for name, column in declared.items()}, self.column_names
        for name in (name for name in used if column_key(name) not in by_key):
            key = "columns" if self.references else self.kind
            raise FieldError(key, problem=f"The schema has no column {name!r}. {suggest(name, declared)}")
        self._try_out(tuple((key, kind) for key in map(column_key, used) if (kind := by_key[key].type)))

    def _try_out(self, types: tuple[tuple[str, str], ...] = ()) -> None:
        if text := self.expect or self.measure:
            # Only a DAG file that has an expression pays for loading a parser of SQL.
            from airflow_provider_healthcheck.content.declared.translation import try_out

            try:
                try_out(text, bool(self.measure), types)
            except ValueError as error:
                raise FieldError(self.kind, problem=str(error)) from None

    @model_validator(mode="after")
    def _check_keys_agree(self) -> Self:
        if len(given := [key for key in _KINDS if getattr(self, key)]) != 1:
            named = [key for key in _KINDS if key in self.model_fields_set] or [
                "references" if self.columns else "expect"
            ]
            raise FieldError((given or named)[-1], problem=NO_ONE_RULE)
        if self.name == LEARNED:
            raise FieldError("name", problem="That is the name of the learned checks. Give this one another.")
        if bool(self.columns) != bool(self.references):
            raise FieldError("columns", problem="It goes with references, and names the columns to look up there.")
        if len(set(map(column_key, self.unique)) - {""}) < len(self.unique):
            raise FieldError("unique", problem="Name each column once.")
        if self.references and self.references.ready_within is not None:
            raise FieldError("references", "ready_within", problem="A reference is not waited for. Remove it.")
        if isinstance(self.references, Files) and self.references.structure.is_opaque:
            raise FieldError("references", "structure", problem="Opaque files have no keys to look up. Change format.")
        self._check_bounds()
        self._try_out()
        return self

    def _check_bounds(self) -> None:
        bounds = [key for key in ("min", "max") if getattr(self, key) is not None]
        if bounds and not self.measure:
            raise FieldError(bounds[0], problem="Only a measure has bounds. To bound each row, write them in expect.")
        if self.measure and not bounds:
            raise FieldError("min", problem="A measure needs min, max or both.")
        if self.measure and self.max_bad is not None:
            raise FieldError("max_bad", problem="A measure has no bad rows. Remove it.")
        if self.min is not None and self.max is not None and self.max < self.min:
            raise FieldError("max", problem=f"It is below min ({self.min}). Raise it.")


def check_all_fit(checks: Sequence[Check], schemas: Mapping[str, Schema | None], tables: Sequence[str]) -> None:
    """``schemas`` are by stage, and ``tables`` names the stages that are tables."""
    for index, check in enumerate(checks):
        if check.name in (earlier.name for earlier in checks[:index]):
            raise FieldError("checks", index, "name", problem="Another check has this name. Give each its own.")
        try:
            check.check_fits(schemas.get(check.stage), is_table=check.stage in tables)
        except FieldError as error:
            raise FieldError("checks", index, *error.path, problem=error.problem) from None


def name_references(task: object, checks: Sequence[Check]) -> None:
    """Breakers hold a task by its ``*conn_id`` attributes. A check that only warns must not hold it."""
    for number, check in enumerate(checks):
        if check.references and check.references.conn_id and check.severity == "fail":
            setattr(task, f"reference_{number}_conn_id", check.references.conn_id)
