"""The base of operators that work through many items, retrying each, and give up their worker for long waits."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, TypeVar

from airflow.providers.common.compat.sdk import determine_kwargs
from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
from airflow.sdk import BaseOperator, Context, XComArg
from pydantic import TypeAdapter

from airflow_provider_healthcheck._airflow.task import map_index_of
from airflow_provider_healthcheck.breakers.task.failures import rules_of
from airflow_provider_healthcheck.errors.retries import Pause, Retrier, RetryBudget, Streak
from airflow_provider_healthcheck.feeds.declarations.stages import ErrorView
from airflow_provider_healthcheck.waits.task.polling import NextPoll, TaskMemory, WaitMode, wait_on_worker

if TYPE_CHECKING:
    from airflow_provider_healthcheck.breakers.task.guardrails import Guardrails


Items = Iterable[Any] | Callable[..., Iterable[Any]] | XComArg
Progress = TypeVar("Progress")

_PROGRESS_KEY = "healthcheck_progress"
_DEFAULT_BUDGET = {"retries": 12, "every": "1s", "backoff": "exponential", "max_wait": "15m"}


class ResumableOperator(BaseOperator):
    template_fields: Sequence[str] = ("upstream_items",)

    def __init__(
        self,
        *,
        items: Items | None,
        error_view: ErrorView | None,
        guardrails: "Guardrails | None",
        deferrable: bool,
        **kwargs: Any,
    ) -> None:
        if guardrails is not None:
            # So that a blocker is not retried, and an outage of the store is.
            kwargs["retry_policy"] = guardrails
        super().__init__(**kwargs)
        # Only an upstream task's output is a template field: the items' own text must never be rendered as Jinja.
        self.upstream_items = items if isinstance(items, XComArg) else None
        self._items = None if isinstance(items, XComArg) else items
        self.error_view = error_view
        self.guardrails = guardrails
        self.deferrable = deferrable

    def work(self, context: Context) -> dict[str, Any]:
        """Carry on from the saved progress. Raise ``Pause`` to be called again later."""
        raise NotImplementedError

    def execute(self, context: Context, event: object = None) -> dict[str, Any]:
        def poll() -> NextPoll | dict[str, Any]:
            try:
                return self.work(context)
            except Pause as pause:
                self.log.info("Giving up the worker for %.0f s", pause.seconds)
                wait = timedelta(seconds=pause.seconds)
                return NextPoll(datetime.now(UTC) + wait, lambda: TimeDeltaTrigger(wait))

        return wait_on_worker(self, poll, WaitMode.of(self.deferrable))

    def read_items(self, context: Context, name: str) -> Iterable[Any]:
        items: Any = self.upstream_items if self._items is None else self._items
        if callable(items):
            items = items(**determine_kwargs(items, (), context))
            if items is None:
                raise TypeError(f"The function given as {name}= returned None. Return a list, or yield each one.")
        if items is None:
            return ()
        if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
            raise TypeError(
                f"{name}= must be a list, a task's output that is one, or a function that yields them, "
                f"but it is a {type(items).__name__}. Put a single one in a list."
            )
        return items

    def retrier(self, streak: Streak) -> Retrier:
        """With no guardrails of its own, a task follows those that ``protect`` gave it."""
        guardrails: Any = self.guardrails or self.retry_policy
        if not hasattr(guardrails, "budget"):
            return Retrier(RetryBudget.model_validate(_DEFAULT_BUDGET), streak, rules_of(self))
        return Retrier(guardrails.budget, streak, rules_of(self))

    def error_view_folder(self, context: Context, error_view: ErrorView) -> str:
        return str(self.render_template(error_view.path, context)).rstrip("/") + "/"

    @staticmethod
    def instance_of(context: Context) -> list[str]:
        """Names this task in this run, whatever the try."""
        ti = context["ti"]
        return [ti.dag_id, ti.task_id, ti.run_id, *([str(map_index_of(ti))] if map_index_of(ti) >= 0 else [])]

    @staticmethod
    def load_progress(context: Context, model: type[Progress]) -> Progress:
        """What the last try saved. Clearing the task forgets it."""
        return TypeAdapter(model).validate_python(TaskMemory(context).get(_PROGRESS_KEY) or {})

    @staticmethod
    def save_progress(context: Context, progress: object) -> None:
        TaskMemory(context).set(_PROGRESS_KEY, TypeAdapter(type(progress)).dump_python(progress, mode="json"))
