"""The places that a slot's rows go to, and the controls on how many reach each."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, model_validator

from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.models import Declaration, FieldError, suggest
from airflow_provider_healthcheck.names import LANDING, ConnId
from airflow_provider_healthcheck.stores.patterns import check_location
from airflow_provider_healthcheck.units import Duration, Margin, RowCap, Tolerance, ValueMargin, parse_row_limit

Location = Annotated[str, AfterValidator(check_location)]
SqlText = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
FILTER_STANDS_STILL = (
    "It reads the same for adjacent slots, so one slot's rows would pass for another's. Use {{ slot }} or {{ ds }} in "
    "it, or set whole_table to true."
)
NO_ONE_SCOPE = "Give exactly one of date_column, where or whole_table to pick the rows."
UNNAMED_TARGET = "target"
# A feed that comes with no code loads nothing itself, so its stages are always waited for.
LOADERS_READY_WITHIN = timedelta(hours=2)


class Table(Declaration):
    """A table, and the way to pick out one slot's rows."""

    name: SqlText
    """Such as ``schema.table``. It may use the slot's values."""
    conn_id: ConnId
    """The database's Airflow connection."""
    date_column: SqlText | None = None
    """A column that holds the slot's local date, or a time within the slot."""
    where: SqlText | None = None
    """A SQL condition that uses the slot's values."""
    whole_table: bool = False
    """Whether every row belongs to the slot, as when each load replaces the table."""
    updated_column: SqlText | None = None
    """For a source that is a whole table, the column whose latest time says when it was written."""
    ready_within: Duration | None = None
    """How long ``verify`` may wait for something else to load it."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            name: str,
            conn_id: str,
            date_column: str | None = None,
            where: str | None = None,
            whole_table: bool = False,
            updated_column: str | None = None,
            ready_within: str | timedelta | None = None,
        ) -> None: ...

    @model_validator(mode="after")
    def _check_one_scope(self) -> Self:
        if sum(map(bool, (self.date_column, self.where, self.whole_table))) != 1:
            raise FieldError("date_column", problem=NO_ONE_SCOPE)
        if self.updated_column and not self.whole_table:
            raise FieldError("updated_column", problem="It dates a whole table. Set whole_table to true, or remove it.")
        if self.where and "{{" not in self.where and "{%" not in self.where:
            raise FieldError("where", problem=FILTER_STANDS_STILL)
        return self


class Files(Declaration):
    """The files that a step wrote for one slot."""

    path: Location
    """A path or URL pattern, which may use the slot's values."""
    conn_id: ConnId | None = None
    """The store's Airflow connection."""
    structure: Structure = Field(default_factory=Structure)
    """How to read the files."""
    ready_within: Duration | None = None
    """How long ``verify`` may wait for something else to write them."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            path: str,
            conn_id: str | None = None,
            structure: Structure = ...,
            ready_within: str | timedelta | None = None,
        ) -> None: ...


def _as_stage(given: Any) -> Any:
    # Choosing here gives one error about the right class instead of one for each.
    if isinstance(given, Mapping):
        return (Files if "path" in given else Table).model_validate(given)
    if not isinstance(given, Table | Files):
        raise ValueError("Give a Table (name, conn_id, date_column) or Files (path).")
    return given


def _as_source(given: Any) -> Any:
    if isinstance(given, Mapping | Table):
        return Table.model_validate(given)
    if isinstance(given, str) or hasattr(given, "__fspath__"):
        return check_location(str(given))
    raise ValueError("Give a path or URL pattern, or a Table.")


Stage = Annotated[Table | Files, BeforeValidator(_as_stage)]
Source = Annotated[str | Table, BeforeValidator(_as_source)]


def _as_names(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


ColumnNames = Annotated[tuple[str, ...], BeforeValidator(_as_names, json_schema_input_type=list[str] | str)]


def _check_named_once(columns: dict[str, Any]) -> dict[str, Any]:
    _refuse_repeats(list(columns), "It is given twice, since letter case does not count in a column's name.")
    return columns


def _check_one_to_one(renamed: dict[str, str]) -> dict[str, str]:
    _refuse_repeats(list(renamed.values()), "Two columns cannot both become it.")
    return renamed


def _refuse_repeats(names: Sequence[str], problem: str) -> None:
    keys = [column_key(name) for name in names]
    if "" in keys:
        raise ValueError("A column's name is missing.")
    if repeated := [name for name, key in zip(names, keys, strict=True) if keys.count(key) > 1]:
        raise ValueError(f"{repeated[0]!r}: {problem}")


Renamed = Annotated[dict[str, str], AfterValidator(_check_named_once), AfterValidator(_check_one_to_one)]
Margins = Annotated[dict[str, ValueMargin], AfterValidator(_check_named_once)]


class Completeness(Declaration):
    """How many rows one stage must hold."""

    stage: str = LANDING
    """The stage whose rows are counted."""
    min_rows: NonNegativeInt = 1
    """The fewest rows that pass."""
    max_rows: NonNegativeInt | None = None
    """The most rows that pass."""
    usual_within: Tolerance | None = None
    """How far the count may be from the usual one, which is forecast from earlier slots."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            stage: str = "landing",
            min_rows: int = 1,
            max_rows: int | None = None,
            usual_within: str | None = None,
        ) -> None: ...

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.max_rows is not None and self.max_rows < self.min_rows:
            raise FieldError("max_rows", problem=f"It is below min_rows ({self.min_rows}). Raise it.")
        return self


class Reconciliation(Declaration):
    """The source's rows must equal the target's rows plus those quarantined on the way."""

    source: str = LANDING
    """The stage that the rows came from."""
    target: str = UNNAMED_TARGET
    """In a feed, one of its stages. A check that stands alone need not name its target."""
    tolerance: Tolerance = parse_row_limit(0)
    """How far the counts may differ, such as ``0.5%`` or ``10 rows``."""
    quarantine: Stage | None = None
    """Where the step put the rows that it rejected."""
    max_quarantined: RowCap | None = None
    """How many rows may be quarantined, as a count or a percentage."""
    allow_empty: bool = False
    """Whether the rule passes when neither stage has any rows."""
    sums: ColumnNames = ()
    """Columns whose exact totals must be equal."""
    key: ColumnNames = ()
    """Columns to match the rows by."""
    compare: ColumnNames | None = None
    """With a key, the other columns that must be equal. By default, all that both stages have."""
    renamed: Renamed = {}  # noqa: RUF012
    """For a column of the source, its name in the target. The other keys use the source's names."""
    within: Margins = {}  # noqa: RUF012
    """For a column, how far a value or its total may be off: ``0.01``, ``0.1%``, or for a time ``2s``."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            source: str = "landing",
            target: str = "target",
            tolerance: str | Literal[0] = 0,
            quarantine: Table | Files | None = None,
            max_quarantined: str | int | None = None,
            allow_empty: bool = False,
            sums: Sequence[str] = (),
            key: Sequence[str] = (),
            compare: Sequence[str] | None = None,
            renamed: Mapping[str, str] = ...,
            within: Mapping[str, str | float | Decimal | timedelta] = ...,
        ) -> None: ...

    def in_target(self, column: str) -> str:
        return next((new for old, new in self.renamed.items() if column_key(old) == column_key(column)), column)

    def margin_of(self, column: str) -> Margin | None:
        return next((margin for name, margin in self.within.items() if column_key(name) == column_key(column)), None)

    @model_validator(mode="after")
    def _check_keys_agree(self) -> Self:
        if self.source == self.target:
            raise FieldError("target", problem=f"It is the source, {self.source!r}. Name another stage.")
        if self.compare is not None and not self.key:
            raise FieldError("compare", problem="Rows are compared only once they are matched. Give a key.")
        for column in self.renamed:
            self._check_is_used("renamed", column, (*self.key, *self.sums))
        for column, margin in self.within.items():
            is_summed = column_key(column) in map(column_key, self.sums)
            if column_key(column) in map(column_key, self.key) and not is_summed:
                raise FieldError("within", problem=f"{column!r} is in the key, which must match exactly.")
            if is_summed and margin.unit == "s":
                raise FieldError("within", problem=f"{column!r} is totalled, so give a number or a percentage.")
            self._check_is_used("within", column, self.sums)
        return self

    def _check_is_used(self, field: str, column: str, named: Sequence[str]) -> None:
        """With a key and no ``compare``, only the stages can tell which columns there are."""
        used = [*named, *(self.compare or ())]
        if (self.compare is not None or not self.key) and column_key(column) not in map(column_key, used):
            hint = suggest(column, used) if used else "Name it in sums, or give a key to compare the rows by."
            raise FieldError(field, problem=f"The rule neither totals nor compares a column {column!r}. {hint}")


class ErrorView(Declaration):
    """Where good and bad rows go when a delivery is split."""

    path: Location
    """The folder for the good and the bad rows. It must be outside the source pattern."""
    conn_id: ConnId | None = None
    """The store's Airflow connection."""
    format: Literal["parquet", "csv"] = "parquet"
    """The format of the good rows."""
    max_bad: RowCap = parse_row_limit("1%")
    """How many rows may be bad before the delivery fails, as a count or a percentage."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            path: str,
            conn_id: str | None = None,
            format: Literal["parquet", "csv"] = "parquet",
            max_bad: str | int = "1%",
        ) -> None: ...
