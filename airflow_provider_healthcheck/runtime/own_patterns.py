"""Rendering a task's own pattern for other runs too, which tells whether the runs share it."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from airflow_provider_healthcheck.core.timing.local_time import utc
from airflow_provider_healthcheck.core.timing.slots import Slot
from airflow_provider_healthcheck.core.waiting.watch import Render

SHORTEST_DAY = timedelta(hours=23)
_DATES = ("logical_date", "data_interval_start", "data_interval_end", "partition_date")
_SPELLINGS = {
    "ds": "%Y-%m-%d",
    "ds_nodash": "%Y%m%d",
    "ts": "%Y-%m-%dT%H:%M:%S+00:00",
    "ts_nodash": "%Y%m%dT%H%M%S",
    "ts_nodash_with_tz": "%Y%m%dT%H%M%S+0000",
}
_CHOSEN_BY_THE_RUN = re.compile(r"\{\{[^}]*\b(dag_run|run_id|ti|task_instance|triggering_asset_events|partition_key)\b")


def own_renderer(fill: Callable[[str, Any], Any], context: Any, slot: Slot, pattern: Any, written: Any) -> Render:
    """``pattern`` is what ``written`` became in this run, and ``fill`` is the task's ``render_template``."""
    chosen = _is_the_runs_own(written, pattern, slot)

    def render(other: Slot, template: str) -> str:
        is_pattern = template == pattern
        if is_pattern and other is slot:
            return template
        if other is not slot and ((is_pattern and chosen) or _is_same_delivery(other, slot)):
            return ""
        if is_pattern and not isinstance(written, str):
            return template
        return str(fill(written if is_pattern else template, _as_in_run_of(other, context, slot)))

    return render


def _is_the_runs_own(written: Any, pattern: Any, slot: Slot) -> bool:
    """A path that the run or another task chose, or that spells out the run's date, needs no window."""
    if not isinstance(written, str):
        # A function, a DAG's parameter, or an item of a list that a group is mapped over, is still the author's own.
        if written is None or (not callable(written) and any(written.iter_references())):
            return True
        written = str(pattern)
    elif _CHOSEN_BY_THE_RUN.search(written):
        return True
    return not slot.several_a_day and re.search(slot.day.strftime(r"%Y[-/_]?%m[-/_]?%d"), written) is not None


def _is_same_delivery(other: Slot, slot: Slot) -> bool:
    """A manual run of a daily DAG has a scheduled run within hours of it, which is no rival for the day's file."""
    return not slot.several_a_day and abs(other.at - slot.at) < SHORTEST_DAY


def _as_in_run_of(other: Slot, context: Any, slot: Slot) -> dict[str, Any]:
    """The context with its dates moved to another slot, to see whether a template follows them."""
    if other is slot:
        return dict(context)
    moved = {key: context[key] + (other.at - slot.at) for key in _DATES if context.get(key)}
    stamp = utc(other.at)
    spelt = {key: stamp.strftime(spelling) for key, spelling in _SPELLINGS.items() if key in context}
    return {**context, **other.template_values(), **moved, **spelt}
