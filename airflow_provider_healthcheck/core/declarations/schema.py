"""The columns that a feed must have, and what to do when they change."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from airflow_provider_healthcheck.core.declarations.base import Declaration, FieldError, suggest

SIMPLE_TYPES = ("int", "float", "bool", "date", "timestamp", "string")
WIDEST_DECIMAL = 38


def decimal_digits(column_type: str) -> tuple[int, int] | None:
    """The precision and scale of ``decimal(p,s)``, or ``None`` for another type."""
    match = re.fullmatch(r"decimal\((\d+),(\d+)\)", column_type)
    return (int(match[1]), int(match[2])) if match else None


def check_column_type(given: str) -> str:
    name = given.lower().replace(" ", "")
    if digits := decimal_digits(name):
        if not (1 <= digits[0] <= WIDEST_DECIMAL and digits[1] <= digits[0]):
            raise ValueError(f"In {given!r}, use a precision from 1 to {WIDEST_DECIMAL} and a scale no larger than it.")
    elif name not in SIMPLE_TYPES:
        raise ValueError(f"{given!r} is not a column type. {suggest(name, [*SIMPLE_TYPES, 'decimal(p,s)'])}")
    return name


def column_key(name: str) -> str:
    """Names match whatever their case or outer spaces."""
    return name.strip().casefold()


class Column(Declaration):
    """One column's type and rules."""

    type: Annotated[str, AfterValidator(check_column_type)] | None = None
    format: str | None = None
    """How the values are spelt, such as ``%d/%m/%Y``."""
    required: bool = False
    unique: bool = False
    pattern: str | None = None
    allowed: tuple[str | int | float | bool, ...] | None = None
    min: str | int | float | None = None
    max: str | int | float | None = None


def _as_column(given: Any) -> Any:
    return {"type": given} if given is None or isinstance(given, str) else given


class Schema(Declaration):
    """The columns that a feed must have, and what to do when they change."""

    columns: (
        dict[str, Annotated[Column, BeforeValidator(_as_column, json_schema_input_type=Column | str | None)]] | None
    ) = None
    """With none, the first good delivery becomes the baseline."""
    on_drift: Literal["accept", "rescue", "fail"] = "accept"
    any_order: bool = False
    """Whether the columns of a delimited file may be reordered."""

    @model_validator(mode="after")
    def _check_names_differ(self) -> Self:
        seen: dict[str, str] = {}
        for name in self.columns or ():
            if (first := seen.setdefault(column_key(name), name)) != name:
                raise FieldError("columns", name, problem=f"It is the same column as {first!r}. Remove one.")
        return self
