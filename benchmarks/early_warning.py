"""Replaying made-up histories of arrivals through the early warning: ``python -m benchmarks.early_warning``."""

import random
import sys
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import islice
from statistics import median

from airflow_provider_healthcheck import Arrival, Feed
from airflow_provider_healthcheck.feeds.status.early import MOST_ARRIVALS, Arrived, usual_by

START = datetime(2026, 1, 1, tzinfo=UTC)
POLL = Arrival().poll_every
IN_TIME_TO_ACT = timedelta(minutes=10)


@dataclass(frozen=True)
class Sender:
    """All times are minutes after the slot."""

    usual: float = 60
    spread: float = 8
    due: int = 180
    schedule: str = "0 6 * * *"
    timezone: str = "America/New_York"
    slots: int = 365
    tail: str = "normal"
    by_weekday: dict = field(default_factory=dict)
    by_hour: dict = field(default_factory=dict)
    month_start: float = 0
    drift: float = 0
    """Over the whole history."""
    wander: float = 0
    jump: float = 0
    """Half way through."""
    keeps_utc: bool = False
    outages: float = 0.04
    """The chance that something breaks, which takes ``repair`` to mend on average."""
    repair: float = 240
    relapse: float = 0

    def history(self, seed):
        chance = random.Random(seed)
        arrival = Arrival(within=f"{self.due}m")
        feed = Feed(name="f", source="/in/f.csv", schedule=self.schedule, timezone=self.timezone, arrival=arrival)
        level, is_broken = 0, False
        for number, at in enumerate(islice(feed.calendar.starting(START), self.slots)):
            slot, share = feed.slot_at(at), number / self.slots
            local, level = slot.local, 0.95 * level + chance.gauss(0, self.wander)
            noise = {
                "normal": chance.gauss(0, 1),
                "skewed": chance.lognormvariate(0, 0.9) - 1,
                "pareto": chance.paretovariate(1.5) - 1.6,
                "two batches": chance.gauss(0, 1) + 6 * (chance.random() < 0.2),
            }[self.tail]
            minutes = self.usual + level + self.spread * noise + self.drift * share + self.jump * (share > 0.5)
            minutes += self.by_weekday.get(local.weekday(), 0) + self.by_hour.get(local.hour, 0)
            minutes += self.month_start * (local.day <= 2) + self.keeps_utc * local.dst().total_seconds() / 60
            is_broken = chance.random() < (max(self.relapse, self.outages) if is_broken else self.outages)
            yield slot, at + timedelta(minutes=minutes + is_broken * chance.expovariate(1 / self.repair))


TUNED_ON = {
    "Steady": Sender(),
    "Slow on Mondays": Sender(schedule="0 6 * * 1-5", slots=260, by_weekday={0: 70}),
    "Drifting later": Sender(drift=80),
    "Long tail": Sender(tail="skewed", spread=12),
    "Keeps UTC through daylight saving": Sender(keeps_utc=True),
    "Hourly, slow at night": Sender(12, 2, 45, "0 * * * *", slots=720, by_hour={1: 12, 2: 15}, repair=60),
}
HELD_BACK = {
    "Very long tail": Sender(tail="pareto", spread=6),
    "Moves its job by 50 minutes": Sender(jump=50, spread=5),
    "Wanders, with outages that last days": Sender(wander=5, relapse=0.5),
    "Catches one of two batches": Sender(tail="two batches", spread=6),
    "Slow at the start of a month": Sender(month_start=45),
    "Weekly, in Sydney": Sender(120, 25, 480, "0 6 * * 1", "Australia/Sydney", 104, outages=0.1, repair=600),
    "Weekends, drift, a tail and UTC": Sender(
        40,
        7,
        240,
        timezone="Europe/London",
        tail="skewed",
        by_weekday={5: -25, 6: -25, 0: 40},
        drift=40,
        keeps_utc=True,
    ),
    "Usually only just in time": Sender(160, 8),
}


def replay(sender, seeds):
    """Each slot is judged from what had arrived before it. The first ones, which get no warning, count too."""
    counts, leads = Counter(), []
    for seed in seeds:
        punctual = []
        for slot, at in sender.history(seed):
            usual = usual_by(slot, punctual[-MOST_ARRIVALS:])
            is_flagged, is_late = bool(usual and usual + POLL < min(at, slot.due)), at > slot.due
            counts["late" if is_late else "punctual"] += 1
            counts["caught" if is_late else "false"] += is_flagged
            if is_late and is_flagged:
                leads.append(slot.due - usual - POLL)
            if not is_late:
                punctual.append(Arrived(slot.at, at))
    counts["in time"] = sum(lead >= IN_TIME_TO_ACT for lead in leads)
    return counts, median(leads or [timedelta()])


def main(groups):
    print("| Sender | Late | Flagged before due | 10 minutes before | Median notice | Punctual flagged |")
    print("|---|---|---|---|---|---|")
    for senders, seeds in groups:
        for name, sender in senders.items():
            n, lead = replay(sender, seeds)
            caught = f"{n['caught'] / n['late']:.0%} | {n['in time'] / n['late']:.0%}"
            notice, false = f"{lead.total_seconds() / 60:.0f} min", f"{n['false'] / n['punctual']:.1%}"
            print(f"| {name} | {n['late']} | {caught} | {notice} | {false} |", flush=True)


if __name__ == "__main__":
    main(
        [(TUNED_ON, range(3))] if "--tune" in sys.argv else [(TUNED_ON, range(100, 105)), (HELD_BACK, range(100, 105))]
    )
