"""What a number should be in a slot, by whichever way of looking back has forecast it best so far."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import cached_property
from itertools import groupby
from math import copysign, sqrt
from typing import NamedTuple

from airflow_provider_healthcheck.content.learned.profile import Occasion

_TRIED_ON = 48
_FEWEST_TRIES = 3


class Peers(NamedTuple):
    """The latest few slots that are like one."""

    likeness: Callable[[Occasion], Hashable]
    size: int
    among: str = ""
    """As in "the usual count for this weekday"."""


def is_weekend(occasion: Occasion) -> bool:
    return occasion.local.weekday() > 4


_LATEST = [Peers(lambda _: None, size) for size in (7, 28, 1)]
PEERS = {
    "hourly": [
        Peers(lambda one: (one.local.hour, one.local.weekday()), 3, "this hour and weekday"),
        Peers(lambda one: (one.local.hour, is_weekend(one)), 5, "this hour"),
        Peers(lambda one: one.local.time(), 7, "this time of day"),
        *_LATEST,
    ],
    "daily": [
        Peers(lambda one: one.local.weekday(), 5, "this weekday"),
        Peers(is_weekend, 5, "this part of the week"),
        *_LATEST,
    ],
    "weekly": [*_LATEST, Peers(lambda one: (one.local.day - 1) // 7, 3, "this week of the month")],
    "monthly": [
        *_LATEST,
        Peers(lambda one: one.local.month % 3, 3, "this month of the quarter"),
        Peers(lambda one: one.local.month, 3, "this month of the year"),
    ],
}
"""The first that has a slot is used until there is enough to try it on."""


class Forecast(NamedTuple):
    usual: float
    misses: list[float]
    """How far off it was in ordinary slots, smallest first."""
    marked: list[float]
    """What came less what was forecast, in earlier slots with a mark that this one has. The latest is last."""
    among: str


def middle(values: Sequence[float]) -> float:
    """As ``statistics.median``, at a third of the cost."""
    ordered, half = sorted(values), len(values) // 2
    return (ordered[half] + ordered[~half]) / 2


def tempered(miss: float, then: float, now: float) -> float:
    """Less the part of it that came from a smaller delivery's greater noise, which says nothing of this one."""
    if then <= now:
        return miss
    return copysign(sqrt(max(miss**2 - 9 * (then**2 - now**2), (miss * now / then) ** 2)), miss)


class Timeline:
    """Earlier slots, oldest first, and then the one to forecast. One serves all the metrics that these slots have."""

    def __init__(self, occasions: Sequence[Occasion]) -> None:
        self.occasions, self._now = occasions, len(occasions) - 1
        self._ways = PEERS[occasions[-1].cadence]
        self._peers = [self._peers_in(way) for way in self._ways]

    def nearest(self) -> list[int]:
        """The places of the slots that are most like this one."""
        return next(peers[-1] for peers in self._peers if peers[-1])

    def forecast(self, values: Sequence[float], noise: Sequence[float] = ()) -> Forecast:
        """:param values: One for each earlier slot, of which there must be some.
        :param noise: The sampling noise of each, and then of the one to forecast.
        """
        made, now = [], self._now
        if min(values) == max(values):
            return Forecast(values[0], [0.0] * max(0, len(self._ordinary) - 1), [], "")
        for way, peers in zip(self._ways, self._peers, strict=True):
            if peers[now]:
                said = {at: middle([values[place] for place in peers[at]]) for at in self._wanted if peers[at]}
                made.append(self._tried(said, values, noise, way.among))
                if way.among:
                    made.append(self._tried(_at_latest_level(said, values), values, noise, way.among))
        tried = [one for one in made if len(one.misses) >= max(_FEWEST_TRIES, len(self._ordinary) // 4)]
        return min(tried, key=lambda one: sum(one.misses) / len(one.misses)) if made[0] in tried else made[0]

    def _tried(self, said: dict[int, float], values: Sequence[float], noise: Sequence[float], among: str) -> Forecast:
        off = ((at, abs(values[at] - said[at])) for at in self._ordinary if at in said)
        misses = sorted(tempered(miss, noise[at], noise[-1]) if noise else miss for at, miss in off)
        return Forecast(said[self._now], misses, [values[at] - said[at] for at in self._marked if at in said], among)

    @cached_property
    def _ordinary(self) -> list[int]:
        return [at for at in range(self._now) if not self.occasions[at].marks][-_TRIED_ON:]

    @cached_property
    def _marked(self) -> list[int]:
        marks = set(self.occasions[-1].marks)
        return [at for at in range(self._now) if marks.intersection(self.occasions[at].marks)]

    @cached_property
    def _wanted(self) -> list[int]:
        return sorted({*self._marked, *range(min(self._ordinary, default=0), self._now + 1)})

    def _peers_in(self, way: Peers) -> list[list[int]]:
        alike, peers = defaultdict[Hashable, list[int]](list), []
        for at, occasion in enumerate(self.occasions):
            earlier = alike[way.likeness(occasion)]
            peers.append(earlier[-way.size :])
            earlier.append(at)
        return peers


def _at_latest_level(said: dict[int, float], values: Sequence[float]) -> dict[int, float]:
    """A seasonal forecast, moved by how far off it has just been, so that it follows a trend."""
    moved, off = {}, list[float]()
    for at, usual in said.items():
        moved[at] = usual + (middle(off[-3:]) if len(off) > 2 else 0)
        off += [values[at] - usual] if at < len(values) else []
    return moved


def rebased(occasions: Sequence[Occasion], values: Sequence[float], adopted: Collection[int]) -> list[float]:
    """Move what came before an adopted change to its level. Weekdays and the usual misses then still hold.

    A change that the very next slot undid was an episode, and moves nothing.
    """
    moved = list(values)
    for is_adopted, group in groupby(range(len(values)), adopted.__contains__):
        run = list(group)
        if is_adopted and (start := run[0]):
            off = {
                at: moved[at] - Timeline([*occasions[:start], occasions[at]]).forecast(moved[:start]).usual
                for at in range(max(start, run[-1] - 2), min(run[-1] + 2, len(values)))
            }
            step, latest = middle([off[at] for at in run[-3:]]), off[max(off)]
            if abs(latest - step) < abs(latest):
                moved[:start] = [value + step for value in moved[:start]]
    return moved
