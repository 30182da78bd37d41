"""Filing problems under incidents: a root cause takes in its consequences, and gives them back when it ends."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from airflow_provider_healthcheck.core.alerting.incident import Incident
from airflow_provider_healthcheck.core.alerting.problem import Ending, Problem, Role, run_source
from airflow_provider_healthcheck.core.events import stable_id

KEPT_PER_SOURCE = 5

Key = tuple[str, str]


@dataclass(frozen=True)
class Change:
    incident: Incident
    ending: Ending | None = None
    """Set when the incident is over; the incident then holds its last problems."""
    released: bool = False
    """Its problems were held back until now, and may be about to heal."""


class Ledger:
    def __init__(self, incidents: Iterable[Incident], now: datetime) -> None:
        self._before = {(incident.home, incident.channel): incident for incident in incidents}
        self._open = dict(self._before)
        self._now = now
        self._endings: dict[Key, Ending] = {}
        self._released: set[Key] = set()
        self._places: dict[str, set[Key]] = {}
        self._roots: set[Key] = set()
        for key, incident in self._open.items():
            self._index(key, incident.problems)

    def problems(self) -> Iterator[Problem]:
        return (problem for incident in self._open.values() for problem in incident.problems)

    def about_to_speak(self) -> list[Problem]:
        """The leading problem of each incident that has a message waiting, or a reminder due."""
        due = (i for i in self._open.values() if i.reminder_due or i.news or (i.remind_at and i.remind_at <= self._now))
        return [incident.lead for incident in due]

    def report(self, problem: Problem) -> None:
        self._drop_bare_failures(problem)
        key = self._place(problem)
        moved = Ending(source=problem.source, at=problem.at, outcome=problem.title, recovered=False)
        for other in self._places.get(problem.source, set()) - {key}:
            # A control has one route, where a run or a breaker may be told on several.
            if problem.subject.feed or other[1] == problem.channel:
                self._remove(other, lambda kept: kept.identity == problem.identity, moved)
        if problem.role is not Role.BREAKER and key[0] == problem.home:
            # Within a story that is already being told, a dead connection is one more turn and no new cause.
            problem = problem.model_copy(update={"dead_connection": None})
        self._add(key, problem)
        if problem.is_root:
            self._adopt_consequences(problem)

    def restate(self, problem: Problem) -> None:
        """Brings a known problem's words up to date, wherever it is filed."""
        for key in self._places.get(problem.source, ()):
            words = {"title": problem.title, "facts": problem.facts, "role": problem.role}
            problems = self._open[key].problems
            self._keep(key, [p.model_copy(update=words) if p.identity == problem.identity else p for p in problems])

    def end(self, ending: Ending) -> None:
        for key in list(self._places.get(ending.source, ())):
            ours = [problem for problem in self._open[key].problems if problem.source == ending.source]
            ended = {problem.occasion for problem in ours if ending.occasion in (None, problem.occasion)}
            overtaken = {p.occasion for p in ours if p.settled and ending.healthy and _is_earlier(p, ending)}
            self._end(key, ending, ended, overtaken)

    def remind(self) -> None:
        for key, incident in self._open.items():
            if incident.remind_at and incident.remind_at <= self._now:
                self._open[key] = incident.changed(remind_at=None, reminder_due=True)

    def changes(self) -> list[Change]:
        self._release_consequences()
        changes = []
        for key, incident in self._open.items():
            before = self._before.get(key)
            if incident.problems and incident != before:
                changes.append(Change(incident, released=key in self._released))
            elif before and not incident.problems:
                changes.append(Change(incident.changed(problems=before.problems), self._endings[key]))
        return changes

    def _drop_bare_failures(self, finding: Problem) -> None:
        """The scheduler can report a failed run before the finding that failed it has been collected."""
        source = run_source(finding.subject.dag_id)
        ending = Ending(source=source, at=finding.at, outcome=finding.title, recovered=False)
        for key in list(self._places.get(source, ())):
            if not self._open[key].messages:
                self._remove(key, finding.explains, ending)

    def _place(self, problem: Problem) -> Key:
        own = (problem.home, problem.channel)
        if self._has_announced(own, problem):
            return own
        root = problem if problem.is_root else next(filter(problem.follows_from, self._root_problems()), None)
        if root is None:
            return own
        key = (_home_of(root), problem.channel)
        if root is not problem and not self._holds(key, root):
            # The cause was routed elsewhere, and this channel hears of it in place of its consequences.
            self._add(key, root.model_copy(update={"channel": problem.channel, "alerts": problem.alerts}))
        return key

    def _has_announced(self, key: Key, problem: Problem) -> bool:
        return self._holds(key, problem) and self._open[key].messages > 0

    def _holds(self, key: Key, problem: Problem) -> bool:
        return key in self._open and any(kept.identity == problem.identity for kept in self._open[key].problems)

    def _root_problems(self) -> list[Problem]:
        causes = [self._open[key].causes for key in sorted(self._roots)]
        roots = [problem for problems in causes for problem in problems if problem.is_root]
        return sorted(roots, key=lambda root: root.role is not Role.BREAKER)

    def _adopt_consequences(self, root: Problem) -> None:
        unannounced = [
            incident for key, incident in self._open.items() if not incident.messages and key not in self._roots
        ]
        for problem in [p for incident in unannounced for p in incident.problems if p.follows_from(root)]:
            self.report(problem)

    def _release_consequences(self) -> None:
        for key in sorted(self._roots):
            problems = self._open[key].problems
            if problems and not any(problem.is_root for problem in problems):
                self._keep(key, [])
                for problem in problems:
                    place = self._place(problem)
                    self._add(place, problem)
                    self._released.add(place)

    def _add(self, key: Key, problem: Problem) -> None:
        if key not in self._open:
            identifier = stable_id(*key, self._now, problem.identity, problem.at)
            self._open[key] = Incident(id=identifier, home=key[0], channel=key[1], opened_at=problem.at)
        incident = self._open[key]
        others = [kept for kept in incident.problems if kept.identity != problem.identity]
        if problem.role is not Role.BREAKER and not any(_same_occasion(kept, problem) for kept in incident.problems):
            self._open[key] = incident.changed(occurrences=incident.occurrences + 1)
        siblings = sorted(
            (kept for kept in others if kept.source == problem.source), key=lambda p: p.subject.slot or p.at
        )
        dropped = {kept.identity for kept in siblings[: 1 - KEPT_PER_SOURCE]}
        self._keep(key, [*(kept for kept in others if kept.identity not in dropped), problem])

    def _end(self, key: Key, ending: Ending, ended: set[str], overtaken: set[str]) -> None:
        feed = next((p.subject.feed for p in self._open[key].problems if p.source == ending.source), None)

        def is_over(problem: Problem) -> bool:
            if problem.source == ending.source:
                return problem.occasion in ended | overtaken
            # A delivery that came late and then failed a check stays Breached for as long as the check stays failed.
            return problem.subject.feed == feed and problem.occasion in overtaken and not problem.settled

        if overtaken:
            self._open[key] = self._open[key].changed(left_behind=self._open[key].left_behind + len(overtaken))
        self._remove(key, is_over, ending)

    def _remove(self, key: Key, is_over: Callable[[Problem], bool], ending: Ending) -> None:
        problems = self._open[key].problems
        if over := list(filter(is_over, problems)):
            # An incident is closed in the words of its cause, not of a consequence that healed after it.
            if key not in self._endings or key not in self._roots or any(problem.is_root for problem in over):
                self._endings[key] = ending
            self._keep(key, [problem for problem in problems if not is_over(problem)])

    def _keep(self, key: Key, problems: list[Problem]) -> None:
        self._open[key] = self._open[key].holding(problems)
        self._index(key, problems)

    def _index(self, key: Key, problems: Iterable[Problem]) -> None:
        for problem in problems:
            self._places.setdefault(problem.source, set()).add(key)
            if problem.is_root:
                self._roots.add(key)


def _home_of(root: Problem) -> str:
    return f"connection:{root.dead_connection}" if root.dead_connection else root.home


def _is_earlier(problem: Problem, ending: Ending) -> bool:
    return problem.occasion < (ending.occasion or "")


def _same_occasion(one: Problem, other: Problem) -> bool:
    return (one.home, one.occasion) == (other.home, other.occasion)
