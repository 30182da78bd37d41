"""A trigger that writes down how late the triggerer's event loop wakes it."""

import asyncio
import time

from airflow.triggers.base import BaseTrigger

NAP = 0.01


class StallProbe(BaseTrigger):
    def __init__(self, path):
        super().__init__()
        self.path = path

    def serialize(self):
        return f"{__name__}.StallProbe", {"path": self.path}

    async def run(self):
        with open(self.path, "w", buffering=1) as stalls:
            while True:
                before, cpu = time.time(), time.process_time()
                await asyncio.sleep(NAP)
                print(before, time.time() - before - NAP, time.process_time() - cpu, file=stalls)
        yield
