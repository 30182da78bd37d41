"""A made-up feed of orders, and a replay of it through the learned checks."""

from datetime import UTC, date, datetime, time, timedelta
from random import Random

from airflow_provider_healthcheck import Feed
from airflow_provider_healthcheck.content.learned.history import Learned, remember
from airflow_provider_healthcheck.content.learned.judging import judge
from airflow_provider_healthcheck.content.learned.learning import slot_occasion
from airflow_provider_healthcheck.content.learned.measuring import measure

START = datetime(2026, 3, 2, tzinfo=UTC)


def orders(at, rows=None):
    """As columns of text. A weekend has under half of a weekday's rows."""
    random, day = Random(str(at)), at.date() - timedelta(1)
    count = round((rows or (80 if at.weekday() > 4 else 200)) * random.uniform(0.96, 1.04))
    ordered = [datetime.combine(day, time(random.randrange(7, 19), random.randrange(60))) for _ in range(count)]
    if at.hour != 6:
        ordered = [at.replace(tzinfo=None) - timedelta(minutes=random.randrange(60)) for _ in range(count)]
    return {
        "order_id": [f"A{at:%y%m%d%H}{n:04}" for n in range(count)],
        "month": [str(day.month)] * count,
        "ordered_at": [moment.isoformat() for moment in ordered],
        "amount": [f"{random.lognormvariate(3.7, 0.4):.2f}" for _ in range(count)],
        "quantity": [str(random.randint(1, 6)) for _ in range(count)],
        "channel": random.choices(["web", "shop", "app"], [4, 3, 3], k=count),
        "zip": [f"{random.randrange(30_000):05}" for _ in range(count)],
        "customer": [
            random.choice(["Ann", "José", "Christopher", "Mei"]) + f" {random.randrange(999)}" for _ in range(count)
        ],
        "born": [str(date(1950, 1, 1) + timedelta(random.randrange(18_000))) for _ in range(count)],
    }


def changed(columns, name, how, share=1):
    return columns | {name: [how(cell) if n % 100 < 100 * share else cell for n, cell in enumerate(columns[name])]}


def in_cents(columns):
    return changed(columns, "amount", lambda cell: f"{float(cell) * 100:.0f}")


class Replay:
    def __init__(self, schedule="0 6 * * *", **keys):
        self.feed = Feed(name="orders", source="/in/{{ ds }}.csv", schedule=schedule, **keys)
        self.learned, self.at = Learned(), self.feed.calendar.after(START)

    def judge(self, columns, at=None):
        occasion = slot_occasion(self.feed, self.feed.slot_at(at or self.at))
        profile = measure(len(next(iter(columns.values()))), columns, occasion, {})
        return judge(self.feed.learning, profile, occasion, self.learned)

    def deliver(self, make=orders, times=1):
        """The next slots. Returns the outcome of each."""
        outcomes = []
        for _ in range(times):
            judged, lesson = self.judge(make(self.at))
            self.learned, self.at = remember(self.learned, lesson), self.feed.calendar.after(self.at)
            outcomes.append(judged.outcome.value)
        return outcomes
