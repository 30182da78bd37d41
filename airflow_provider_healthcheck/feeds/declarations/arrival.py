"""When a delivery is due, and what makes it complete."""

from datetime import time, timedelta
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import PlainSerializer, PlainValidator, model_validator

from airflow_provider_healthcheck.models import Declaration, FieldError
from airflow_provider_healthcheck.units import (
    ClockTime,
    Duration,
    format_clock_time,
    format_duration,
    parse_clock_time,
    parse_duration,
)

DEFAULT_WITHIN = timedelta(hours=1)
DEFAULT_MISSING_AFTER = timedelta(hours=2)
LONGEST_WATCH = timedelta(days=70)


def _parse_opening(given: Any) -> time | timedelta:
    is_clock = ":" in str(given) or str(given).lower().replace(".", "").endswith(("am", "pm"))
    return parse_clock_time(given) if is_clock and not isinstance(given, timedelta) else parse_duration(given)


def _format_opening(opening: time | timedelta) -> str:
    return format_clock_time(opening) if isinstance(opening, time) else format_duration(opening)


WindowOpening = Annotated[
    time | timedelta,
    PlainValidator(_parse_opening, json_schema_input_type=str),
    PlainSerializer(_format_opening, return_type=str, when_used="json"),
]


class Arrival(Declaration):
    """When a delivery is due, and what makes it complete."""

    by: ClockTime | None = None
    """The local time of day by which it is due, such as ``07:30``. The first one at or after the slot counts."""
    within: Duration | None = None
    """How long after the slot it is due. Without ``by`` or ``within``, it is due after an hour."""
    grace: Duration = timedelta(0)
    """How long after the due time a delivery still counts as on time."""
    missing_after: Duration | None = None
    """How long after the due time it is Missing. By default two hours, or twice the grace if that is longer."""
    give_up_after: Duration | None = None
    """How long after the due time the sensor stops. By default the next slot or a day, whichever is sooner."""
    not_before: WindowOpening | None = None
    """The earliest that a delivery counts for a slot: a local time of day, or a duration before the slot."""
    optional: bool = False
    """Whether a slot may have no delivery. One that comes is checked."""
    marker: str | None = None
    """A done-file to wait for, beside the data."""
    pick: Literal["all", "latest"] = "all"
    """``latest`` lets a corrected file replace an earlier one."""
    settle: Duration = timedelta(seconds=60)
    """How long the files must stay unchanged to count as complete."""
    poll_every: Duration = timedelta(seconds=30)
    """The time between polls."""
    watch_for: Duration = timedelta(days=3)
    """How long a landed slot's files are watched for a correction. ``0s`` switches that off."""
    on_resend: Literal["alert", "rerun"] = "alert"
    """What a correction leads to. With ``rerun`` it is also loaded, so your load must replace the slot's rows."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            by: str | time | None = None,
            within: str | timedelta | None = None,
            grace: str | timedelta = "0s",
            missing_after: str | timedelta | None = None,
            give_up_after: str | timedelta | None = None,
            not_before: str | time | timedelta | None = None,
            optional: bool = False,
            marker: str | None = None,
            pick: Literal["all", "latest"] = "all",
            settle: str | timedelta = "1m",
            poll_every: str | timedelta = "30s",
            watch_for: str | timedelta = "3d",
            on_resend: Literal["alert", "rerun"] = "alert",
        ) -> None: ...

    @property
    def missing_delay(self) -> timedelta:
        return max(DEFAULT_MISSING_AFTER, 2 * self.grace) if self.missing_after is None else self.missing_after

    @model_validator(mode="after")
    def _check_times_agree(self) -> Self:
        if self.by is not None and self.within is not None:
            raise FieldError("within", problem="Give either 'by' or 'within', not both.")
        if self.missing_delay < self.grace:
            raise FieldError("missing_after", problem="It counts from the due time, so make it at least 'grace'.")
        if self.give_up_after is not None and self.give_up_after < (self.missing_after or self.grace):
            raise FieldError(
                "give_up_after", problem="It counts from the due time, so make it at least 'grace' and 'missing_after'."
            )
        if self.poll_every < timedelta(seconds=1):
            raise FieldError("poll_every", problem="Leave at least a second between polls.")
        if self.watch_for > LONGEST_WATCH:
            raise FieldError(
                "watch_for", problem=f"The longest is {LONGEST_WATCH.days}d, while the log is sure to last."
            )
        if self.on_resend == "rerun" and not self.watch_for:
            raise FieldError("on_resend", problem="Nothing is watched, so nothing would be rerun. Set 'watch_for'.")
        return self
