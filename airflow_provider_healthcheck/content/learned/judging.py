"""The verdict of the learned checks on one delivery, and the lesson that it leaves."""

from collections.abc import Sequence
from datetime import datetime

from airflow_provider_healthcheck.content.learned.declaration import Anomalies
from airflow_provider_healthcheck.content.learned.detector import Past
from airflow_provider_healthcheck.content.learned.history import Learned
from airflow_provider_healthcheck.content.learned.profile import Lesson, Metric, Occasion, Profile
from airflow_provider_healthcheck.content.learned.wording import explain, in_order
from airflow_provider_healthcheck.content.results import LEARNED, UNUSUAL, Judged, broken
from airflow_provider_healthcheck.events.results import Control, Finding, Outcome
from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.text import counted, quote_name

MOST_SENTENCES = 8
_MOST_METRICS_NAMED = 60


def judge(
    settings: Anomalies, profile: Profile, occasion: Occasion, learned: Learned, *, watch_columns: bool = True
) -> tuple[Judged, Lesson]:
    """Only earlier slots count, so a slot that is tried again is not compared with itself.

    :param watch_columns: Whether a column that is gone is news. Where there is a schema, that says so.
    """
    lesson = Lesson(occasion=occasion, profile=profile.as_stored())
    if (known := learned.of_slot(occasion.at)) and known.adopted and known.profile == lesson.profile:
        return Judged(LEARNED, Outcome.PASSED, "It was adopted as the new normal."), known.model_copy(
            update={"adopts": ()}
        )
    past = Past(learned.before(occasion.at), occasion, profile.version)
    if missing := past.still_to_learn():
        return Judged(LEARNED, Outcome.NOT_APPLICABLE, f"It is learning what is usual: {missing}."), lesson
    oddities, gone = past.oddities(profile), _gone(profile, past) if watch_columns else []
    if not (oddities or gone):
        return Judged(LEARNED, Outcome.PASSED, _as_usual(profile, past)), lesson
    sentences = [
        *(
            (name, f"Column {quote_name(name)} is missing, though it usually has values: dropped or renamed?")
            for name in gone
        ),
        *explain(oddities, profile, past),
    ]
    if (more := len(sentences) - MOST_SENTENCES) > 0:
        sentences[MOST_SENTENCES:] = [(None, f"{counted(more, 'more column')} also changed.")]
    findings = tuple(
        Finding(control=Control.CONTENT, code=UNUSUAL, check=LEARNED, column=column, message=message)
        for column, message in sentences
    )
    unusual = (*(Metric(name, "nulls") for name in gone), *(one.metric for one in in_order(oddities)))
    lesson = lesson.model_copy(update={"unusual": unusual[:_MOST_METRICS_NAMED]})
    if settings.severity == "warn":
        lesson = lesson.model_copy(update={"adopts": _lasting(lesson, past.all, settings.adopt_after)})
    return Judged(LEARNED, broken(settings.severity), findings[0].message, findings), lesson


def _as_usual(profile: Profile, past: Past) -> str:
    seen = {name for lesson in past.learned[: -3 or None] for name in lesson.profile.columns}
    judged = len(seen & set(profile.columns))
    what = f"The row count and {counted(judged, 'column')} are" if judged else "The row count is"
    left_out = len(profile.left_out) + profile.more_left_out + len(profile.columns) - judged
    return f"{what} as usual" + (f"; {counted(left_out, 'column')} not judged." if left_out else ".")


def _gone(profile: Profile, past: Past) -> list[str]:
    if not profile.columns or profile.more_left_out:
        return []
    here, recent = set(map(column_key, [*profile.columns, *profile.left_out])), past.learned[-10:]
    return [
        name
        for name in recent[-1].profile.columns
        if column_key(name) not in here
        and all((own := one.profile.columns.get(name)) and own.metrics.get("nulls", 0) < 0.9 for one in recent)
    ]


def _lasting(lesson: Lesson, earlier: Sequence[Lesson], count: int) -> tuple[datetime, ...]:
    """The slots of a change that enough deliveries in a row have shown, or enough of one hour, weekday or month end."""
    now = lesson.occasion
    part = {"hourly": "%H", "daily": "%w"}.get(now.cadence, "")
    rows = [[one for one in earlier if one.occasion.local.strftime(part) == now.local.strftime(part)]]
    rows += [[one for one in earlier if mark in one.occasion.marks] for mark in now.marks]
    for row in [earlier, *rows]:
        run = [*row[1 - count :], lesson]
        if (
            len(run) == count
            and not any(one.is_learned for one in run)
            and set(lesson.unusual).intersection(*(one.unusual for one in run))
        ):
            return tuple(one.occasion.at for one in run)
    return ()
