"""The sample of a ``content.profiled`` event's details, and of the Variable that the server folds them into."""

from pathlib import Path

from airflow_provider_healthcheck.content.learned.history import Learned, remember
from airflow_provider_healthcheck.content.learned.profile import Lesson
from tests.support.learning import Replay, in_cents, orders

FOLDER = Path(__file__).parent / "version_4"


def test_a_stored_history_takes_a_stored_lesson_and_still_judges():
    replay, lesson = Replay(), Lesson.model_validate_json((FOLDER / "lesson.json").read_text())
    replay.learned = remember(Learned.model_validate_json((FOLDER / "learned.json").read_text()), lesson)
    replay.at = replay.feed.calendar.after(lesson.occasion.at)
    assert ("amount", "size") in lesson.unusual
    assert replay.deliver() + replay.deliver(lambda at: in_cents(orders(at))) == ["passed", "warning"]
