"""The columns that a feed must have, and what to do when they change."""

from collections.abc import Collection, Mapping
from datetime import date, tzinfo
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from unicodedata import normalize

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from airflow_provider_healthcheck.feeds.schedules.local_time import as_zone_name, check_timezone
from airflow_provider_healthcheck.formats.types import (
    WIDEST_DECIMAL,
    check_can_honour,
    decimal_digits,
    read_literal,
    stated_spelling,
)
from airflow_provider_healthcheck.models import Declaration, FieldError, suggest

SIMPLE_TYPES = ("int", "float", "bool", "date", "timestamp", "string")
_WIDEST_FIELD = 100_000


def check_column_type(given: str) -> str:
    name = given.lower().replace(" ", "")
    if digits := decimal_digits(name):
        if not (1 <= digits[0] <= WIDEST_DECIMAL and digits[1] <= digits[0]):
            raise ValueError(f"In {given!r}, use a precision from 1 to {WIDEST_DECIMAL} and a scale no larger than it.")
    elif name not in SIMPLE_TYPES:
        raise ValueError(f"{given!r} is not a column type. {suggest(name, [*SIMPLE_TYPES, 'decimal(p,s)'])}")
    return name


@lru_cache(maxsize=1 << 14)
def column_key(name: str) -> str:
    """Names match whatever their case or outer spaces, and however their accents are encoded."""
    return normalize("NFC", name.strip().casefold())


def check_pattern(pattern: str) -> str:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(pattern, options)
    except re2.error:
        raise ValueError(
            f"{pattern!r} is not a regular expression in RE2 syntax, which has no look-around or back-references."
        ) from None
    return pattern


def _as_literal(given: Any) -> Any:
    if not isinstance(given, str | int | float | date | Decimal):
        raise ValueError(f"{given!r} is not text, a number or a date. An empty cell always passes, unless required.")
    return str(given) if isinstance(given, date | Decimal) else given


class Column(Declaration):
    """One column's type and rules."""

    type: Annotated[str, AfterValidator(check_column_type)] | None = None
    """One of ``int``, ``float``, ``decimal(p,s)``, ``bool``, ``date``, ``timestamp`` and ``string``."""
    format: str | None = None
    """How the values are spelt, such as ``%d/%m/%Y`` or ``1.234,56``."""
    timezone: Annotated[str, BeforeValidator(as_zone_name), AfterValidator(check_timezone)] | None = None
    """The zone of the times that have no offset, such as ``America/New_York``."""
    required: bool = False
    """Whether every row must have a value."""
    unique: bool = False
    """Whether no value may occur twice."""
    pattern: Annotated[str, AfterValidator(check_pattern)] | None = None
    """A regular expression that the whole value must match."""
    allowed: tuple[Annotated[str | int | float | bool, BeforeValidator(_as_literal)], ...] | None = None
    """The only values that may occur."""
    min: Annotated[str | int | float, BeforeValidator(_as_literal)] | None = None
    """The least value that may occur."""
    max: Annotated[str | int | float, BeforeValidator(_as_literal)] | None = None
    """The greatest value that may occur."""
    optional: bool = False
    """Whether a file may lack the column."""
    width: Annotated[int, Field(gt=0, le=_WIDEST_FIELD)] | None = None
    """How many characters it takes in a fixed file."""
    scale: Annotated[int, Field(ge=0, le=WIDEST_DECIMAL)] | None = None
    """How many of its digits are decimals, with no point before them."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            type: str | None = None,
            format: str | None = None,
            timezone: str | tzinfo | None = None,
            required: bool = False,
            unique: bool = False,
            pattern: str | None = None,
            allowed: Collection[str | float | Decimal | date] | None = None,
            min: str | float | Decimal | date | None = None,
            max: str | float | Decimal | date | None = None,
            optional: bool = False,
            width: int | None = None,
            scale: int | None = None,
        ) -> None: ...

    @property
    def type_for_rules(self) -> str | None:
        """With no type declared, bounds compare numbers, and the other rules compare text."""
        if self.type is None and (self.min is not None or self.max is not None):
            return "float"
        return self.type or ("string" if self.pattern is not None or self.allowed is not None else None)

    @field_validator("format")
    @classmethod
    def _check_format(cls, stated: str | None, info: ValidationInfo) -> str | None:
        # JSON is what was stored, perhaps before such a format was refused, and it must still open.
        if stated and info.mode != "json":
            check_can_honour(stated)
        return stated

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        digits = decimal_digits(self.type or "")
        if self.scale and self.type != "float" and not (digits and self.scale <= digits[1]):
            raise FieldError(
                "scale", problem=f"Give the column a type with room for it, as in decimal(38,{self.scale})."
            )
        if self.scale and self.format:
            raise FieldError("format", problem="A number with implied decimals has no marks. Remove format or scale.")
        return self

    @model_validator(mode="after")
    def _check_rules_suit_the_type(self) -> Self:
        if self.timezone and self.type != "timestamp":
            raise FieldError("timezone", problem="Only a timestamp has a time zone. Declare that type, or remove it.")
        try:
            if self.format is not None:
                stated_spelling(self.type or "string", self.format)
        except ValueError as error:
            raise FieldError("format", problem=str(error)) from None
        if self.allowed == ():
            raise FieldError("allowed", problem="It is empty, so no value could pass. List some, or remove it.")
        for literal in self.allowed or ():
            self._read_literal("allowed", literal)
        bounds = [self._read_literal(key, bound) for key in ("min", "max") if (bound := getattr(self, key)) is not None]
        if bounds and self.type in ("string", "bool"):
            raise FieldError("type", problem=f"A {self.type} has no min or max. Use pattern or allowed.")
        if bounds != sorted(bounds):
            raise FieldError("max", problem=f"It is below min ({self.min}). Raise it.")
        return self

    def _read_literal(self, key: str, literal: object) -> Any:
        try:
            return read_literal(str(self.type_for_rules), literal, self.timezone)
        except ValueError:
            advice = "Write numbers as 1234.5 and dates as 2026-01-31, and declare the column's type."
            raise FieldError(key, problem=f"{literal!r} is not a valid {self.type_for_rules}. {advice}") from None


def _as_column(given: Any) -> Any:
    if isinstance(given, type):
        raise ValueError(f"Name the type in quotes. {suggest(given.__name__, SIMPLE_TYPES)}")
    return {"type": given} if given is None or isinstance(given, str) else given


class Schema(Declaration):
    """The columns that a feed must have, and what to do when they change."""

    columns: (
        dict[str, Annotated[Column, BeforeValidator(_as_column, json_schema_input_type=Column | str | None)]] | None
    ) = None
    """Each column's name, with its type or its ``Column``. With none, the first good delivery becomes the baseline."""
    on_drift: Literal["accept", "rescue", "fail"] = "accept"
    """With ``accept``, harmless changes of the columns pass, and with ``fail`` they do not. ``rescue`` accepts them,
    and keeps values that do not fit their type in ``_rescued``."""
    any_order: bool = False
    """Whether the columns of a delimited file may be reordered."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            columns: Mapping[str, str | Column | None] | None = None,
            on_drift: Literal["accept", "rescue", "fail"] = "accept",
            any_order: bool = False,
        ) -> None: ...

    @property
    def optional_keys(self) -> set[str]:
        return {column_key(name) for name, column in (self.columns or {}).items() if column.optional}

    @model_validator(mode="after")
    def _check_names_differ(self) -> Self:
        seen: dict[str, str] = {}
        for name in self.columns or ():
            if (first := seen.setdefault(column_key(name), name)) != name:
                raise FieldError("columns", name, problem=f"It is the same column as {first!r}. Remove one.")
        return self
