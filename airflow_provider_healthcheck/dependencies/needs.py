"""What a task or a feed waits for, as it is declared."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field

from airflow_provider_healthcheck.models import Declaration
from airflow_provider_healthcheck.names import Name

MOST_DEPENDENCIES = 200


def _name_of(given: Any) -> Any:
    return getattr(given, "name", given) if isinstance(given, Declaration) else given


class Dependency(Declaration):
    """A feed that must have passed a stage, for the matching slots."""

    feed: Annotated[Name, BeforeValidator(_name_of)]
    """The name of the feed. In Python, the ``Feed`` itself will do."""
    stage: Name | None = None
    """One of its stages, or ``landing``. By default, all the stages that it declares, or else ``landing``."""
    days_before: Annotated[int, Field(ge=0, le=366)] | None = None
    """Wait for all the slots of one date: 0 is the run's own date, 1 is the day before, and so on."""

    if TYPE_CHECKING:

        def __init__(
            self, *, feed: str | Declaration, stage: str | None = None, days_before: int | None = None
        ) -> None: ...

    def describe(self) -> str:
        stage = f" at {self.stage}" if self.stage else ""
        days = {None: "", 0: ", for the same date", 1: ", for the day before"}
        return self.feed + stage + days.get(self.days_before, f", for {self.days_before} days before")


def as_dependencies(given: Any) -> Any:
    """One or several, each of which may be only a feed or its name."""
    if given is None:
        return []
    several = given if isinstance(given, Iterable) and not isinstance(given, str | Mapping | Declaration) else [given]
    return [one if isinstance(one, Dependency | Mapping) else {"feed": one} for one in several]


Dependencies = Annotated[
    tuple[Dependency, ...],
    Field(max_length=MOST_DEPENDENCIES),
    BeforeValidator(as_dependencies, json_schema_input_type=list[Dependency | str] | Dependency | str | None),
]
