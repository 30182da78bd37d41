"""Filing problems under incidents: a root cause takes in its consequences, and gives them back when it ends.

Each step costs the same however many it holds.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from datetime import datetime

from airflow_provider_healthcheck.alerts.problem import (
    Ending,
    Incident,
    Problem,
    Role,
    control_source,
    is_news,
    run_source,
)
from airflow_provider_healthcheck.events.model import stable_id
from airflow_provider_healthcheck.events.results import Control

_KEPT_PER_SOURCE = 5
Key = tuple[str, str]
"""An incident's home and channel."""


class OpenIncident:
    def __init__(self, incident: Incident) -> None:
        self.before = incident
        self.left_behind = incident.left_behind
        self.ending: Ending | None = None
        self.released = False
        self.had_root = False
        self._roots = 0
        self._occurrences = incident.occurrences
        self._told = dict(incident.told)
        self._by_source: dict[str, dict[str, Problem]] = defaultdict(dict)
        self._topics: Counter[str] = Counter()
        self._occasions: Counter[tuple[str, str]] = Counter()
        for problem in incident.problems:
            self.replace(problem)

    @property
    def problems(self) -> list[Problem]:
        return [problem for problems in self._by_source.values() for problem in problems.values()]

    @property
    def announced(self) -> bool:
        return self.before.messages > 0

    @property
    def has_root(self) -> bool:
        return self._roots > 0

    def of(self, source: str) -> list[Problem]:
        return list(self._by_source.get(source, {}).values())

    def holds(self, problem: Problem) -> bool:
        return problem.occasion in self._by_source.get(problem.source, ())

    def has_told(self, problem: Problem) -> bool:
        """A root cause speaks for all that is filed with it."""
        return self.announced and (self.has_root or not is_news(problem, self._told))

    def add(self, problem: Problem) -> None:
        if problem.role is not Role.BREAKER and not self._occasions[problem.home, problem.occasion]:
            self._occurrences += 1
        self.replace(problem)
        others = [kept for kept in self.of(problem.source) if kept is not problem]
        for old in sorted(others, key=lambda kept: kept.subject.slot or kept.at)[: 1 - _KEPT_PER_SOURCE]:
            self.drop(old)

    def replace(self, problem: Problem) -> None:
        known = self._by_source[problem.source].get(problem.occasion)
        self._by_source[problem.source][problem.occasion] = problem
        self.had_root |= problem.is_root
        self._count(problem, 1)
        if known:
            self._count(known, -1)

    def drop(self, problem: Problem) -> None:
        self._count(self._by_source[problem.source].pop(problem.occasion), -1)

    def incident(self) -> Incident:
        counts = {"occurrences": self._occurrences, "left_behind": self.left_behind}
        return self.before.changed(problems=tuple(self.problems), told=self._told, **counts)

    def _count(self, problem: Problem, step: int) -> None:
        self._roots += step * problem.is_root
        self._occasions[problem.home, problem.occasion] += step
        self._topics[problem.topic] += step
        if not self._topics[problem.topic]:
            # A topic that ends is forgotten, so that its return is news.
            self._told.pop(problem.topic, None)


@dataclass(frozen=True)
class Change:
    incident: Incident
    ending: Ending | None = None
    """Set when the incident is over; the incident then holds its last problems."""
    released: bool = False
    """Its problems were held back until now, and may be about to heal."""


class Grouping:
    def __init__(
        self, incidents: Iterable[Incident], now: datetime, silenced: Set[tuple[str, str]] = frozenset()
    ) -> None:
        self._now, self._silenced = now, silenced
        self._folders = {(incident.home, incident.channel): OpenIncident(incident) for incident in incidents}
        self._reminded: set[Key] = set()
        self._by_source: dict[str, set[Key]] = defaultdict(set)
        self._by_dag: dict[str | None, set[Key]] = defaultdict(set)
        for key, folder in self._folders.items():
            for problem in folder.before.problems:
                self._index(key, problem)

    def problems(self) -> Iterator[Problem]:
        return (problem for folder in self._folders.values() for problem in folder.problems)

    def about_to_speak(self) -> list[Problem]:
        """The leading problem of each incident that has a message waiting, or a reminder due."""
        incidents = (folder.before for folder in self._folders.values())
        return [i.lead for i in incidents if i.reminder_due or i.news or self._is_time_to_remind(i)]

    def report(self, problem: Problem) -> None:
        self._drop_bare_failures(problem)
        key = self._place(problem)
        for other in self._by_source[problem.source] - {key}:
            # A control has one route, where a run or a breaker may be told on several.
            rerouted = problem.subject.feed and other[1] not in problem.beside
            if (rerouted or other[1] == problem.channel) and self._folders[other].holds(problem):
                moved = [kept for kept in self._folders[other].of(problem.source) if kept.identity == problem.identity]
                _end(self._folders[other], moved, _giving_way_to(problem))
        if problem.role is not Role.BREAKER and key[0] == problem.home:
            # Within an incident that is already announced, a dead connection is one more fact and no new cause.
            problem = problem.model_copy(update={"dead_connection": None})
        self._add(key, problem)
        if problem.role in (Role.BREAKER, Role.FAILED_RUN):
            self._adopt_consequences(problem)

    def refresh(self, problem: Problem) -> None:
        """Brings a known problem's words up to date, wherever it is filed."""
        words = {"title": problem.title, "facts": problem.facts, "role": problem.role}
        for folder in self._holding(problem.source):
            for kept in folder.of(problem.source):
                if kept.identity == problem.identity:
                    folder.replace(kept.model_copy(update=words))

    def end(self, ending: Ending) -> None:
        for folder in self._holding(ending.source):
            ours = folder.of(ending.source)
            named = [problem for problem in ours if ending.occasion in (None, problem.occasion)]
            ended = [problem for problem in named if not ending.overtaken or self._may_be_left(folder, problem)]
            earlier = [p for p in ours if ending.healthy and p.settled and p.occasion < (ending.occasion or "")]
            left = [problem for problem in earlier if self._may_be_left(folder, problem)]
            folder.left_behind += len(left)
            _end(folder, [*ended, *left, *(late for p in left for late in _lateness_of(folder, p))], ending)

    def remind(self) -> None:
        self._reminded = {key for key, folder in self._folders.items() if self._is_time_to_remind(folder.before)}

    def changes(self) -> list[Change]:
        self._release_consequences()
        changes = []
        for key, folder in self._folders.items():
            incident = folder.incident()
            if key in self._reminded:
                incident = incident.changed(remind_at=None, reminder_due=True)
            if incident.problems and incident != folder.before:
                changes.append(Change(incident, released=folder.released))
            elif folder.before.problems and not incident.problems:
                changes.append(Change(incident.changed(problems=folder.before.problems), folder.ending))
        return changes

    def _is_time_to_remind(self, incident: Incident) -> bool:
        return incident.remind_at is not None and incident.remind_at <= self._now

    def _may_be_left(self, folder: OpenIncident, problem: Problem) -> bool:
        """A later success does not put it right, so it must not take away an alert that is still to be sent."""
        return folder.has_told(problem) or not self._silenced.isdisjoint(problem.scopes)

    def _holding(self, source: str) -> list[OpenIncident]:
        return [self._folders[key] for key in sorted(self._by_source.get(source, ()))]

    def _drop_bare_failures(self, finding: Problem) -> None:
        """The scheduler can report a failed run before the finding that failed it has been collected."""
        source = run_source(finding.subject.dag_id)
        for folder in self._holding(source):
            if not folder.announced and (bare := list(filter(finding.explains, folder.of(source)))):
                _end(folder, bare, _giving_way_to(finding))

    def _place(self, problem: Problem) -> Key:
        own = (problem.home, problem.channel)
        if self._holds(own, problem) and self._folders[own].announced:
            return own
        root = problem if problem.is_root else self._root_of(problem)
        if root is None:
            return own
        key = (f"connection:{root.dead_connection}" if root.dead_connection else root.home, problem.channel)
        if root is not problem and not self._holds(key, root):
            # The cause was routed elsewhere, and this channel hears of it in place of its consequences.
            routing = {"channel": problem.channel, "beside": problem.beside, "alerts": problem.alerts}
            self._add(key, root.model_copy(update=routing))
        return key

    def _holds(self, key: Key, problem: Problem) -> bool:
        return key in self._folders and self._folders[key].holds(problem)

    def _root_of(self, problem: Problem) -> Problem | None:
        known = (root for source in problem.suspects for folder in self._holding(source) for root in folder.of(source))
        return next(filter(problem.follows_from, known), None)

    def _adopt_consequences(self, root: Problem) -> None:
        keys = self._by_dag[root.subject.dag_id] if root.subject.dag_id else self._folders
        folders = (self._folders[key] for key in sorted(keys))
        free = (folder for folder in folders if not folder.announced and not folder.had_root)
        for problem in [problem for folder in free for problem in folder.problems if problem.follows_from(root)]:
            self.report(problem)

    def _release_consequences(self) -> None:
        for folder in [folder for folder in self._folders.values() if folder.had_root and not folder.has_root]:
            problems = folder.problems
            for problem in problems:
                folder.drop(problem)
            for problem in problems:
                self._add(self._place(problem), problem).released = True

    def _add(self, key: Key, problem: Problem) -> OpenIncident:
        if key not in self._folders:
            identifier = stable_id(*key, self._now, problem.identity, problem.at)
            self._folders[key] = OpenIncident(
                Incident(id=identifier, home=key[0], channel=key[1], opened_at=problem.at)
            )
        self._folders[key].add(problem)
        self._index(key, problem)
        return self._folders[key]

    def _index(self, key: Key, problem: Problem) -> None:
        self._by_source[problem.source].add(key)
        self._by_dag[problem.subject.dag_id].add(key)


def _end(folder: OpenIncident, problems: list[Problem], ending: Ending) -> None:
    # An incident is closed in the words of its cause, not of a consequence that healed after it.
    if problems and (folder.ending is None or not folder.had_root or any(problem.is_root for problem in problems)):
        folder.ending = ending
    for problem in problems:
        folder.drop(problem)


def _giving_way_to(problem: Problem) -> Ending:
    return Ending(source=problem.source, at=problem.at, outcome=problem.title, recovered=False)


def _lateness_of(folder: OpenIncident, failure: Problem) -> list[Problem]:
    """A delivery that came late and then failed a check stays Breached for as long as the check stays failed."""
    arrivals = folder.of(control_source(failure.subject.feed, Control.ARRIVAL))
    return [arrival for arrival in arrivals if arrival.occasion == failure.occasion and not arrival.settled]
