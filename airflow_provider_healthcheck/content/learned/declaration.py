"""The settings of a feed's learned checks."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any, Final, Literal

from pydantic import BeforeValidator, Field

from airflow_provider_healthcheck.feeds.declarations.stages import ColumnNames
from airflow_provider_healthcheck.feeds.schedules.holidays import Holidays, parse_holidays
from airflow_provider_healthcheck.models import Declaration


class Anomalies(Declaration):
    """How a delivery is compared with what the feed's good deliveries have shown to be usual."""

    severity: Literal["warn", "fail"] = "warn"
    """With ``fail``, an unusual delivery stops the run, and only a person can make it the new normal."""
    ignore: ColumnNames = ()
    """Columns that the learned checks leave out."""
    adopt_after: Annotated[int, Field(ge=2, le=20)] = 5
    """A warning becomes the new normal when this many deliveries in a row have shown the same change."""
    holidays: Annotated[Holidays, BeforeValidator(parse_holidays)] = ()
    """Days on which a delivery still comes, but may look like a weekend's. Write them like the feed's ``holidays``."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            severity: Literal["warn", "fail"] = "warn",
            ignore: str | Sequence[str] = (),
            adopt_after: int = 5,
            holidays: str | Iterable[str | date] = (),
        ) -> None: ...


def _as_anomalies(given: Any) -> Any:
    if given is None or isinstance(given, Anomalies) or given == AUTO:
        return given
    if not isinstance(given, Mapping):
        raise ValueError("Give keys, such as severity and ignore. To turn the learned checks off, give null or None.")
    return Anomalies.model_validate(given)


AUTO: Final = "auto"
AnomaliesKey = Annotated[Anomalies | Literal["auto"] | None, BeforeValidator(_as_anomalies)]
