"""The keys seen so far in a delivery, kept exactly, in a scratch database that spills to disk."""

import json
import sqlite3
from collections.abc import Sequence

_CACHE_KIB = 32 << 10


class SeenValues:
    def __init__(self, columns: int) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(f"PRAGMA journal_mode = MEMORY; PRAGMA cache_size = -{_CACHE_KIB};")
        for column in range(columns):
            self._database.execute(f"CREATE TABLE seen_{column} (value PRIMARY KEY) WITHOUT ROWID")

    def add(self, columns: Sequence[Sequence[object]]) -> dict[int, int]:
        """Add each row whose keys are all new. Returns the others, each with the first column that was not."""
        if all(self._add_all(column, values) for column, values in enumerate(columns)):
            self._database.commit()
            return {}
        self._database.rollback()
        return self._add_singly(columns)

    def close(self) -> None:
        self._database.close()

    def _add_all(self, column: int, values: Sequence[object]) -> bool:
        present = [value for value in values if value is not None]
        insert = f"INSERT OR IGNORE INTO seen_{column} SELECT value FROM json_each(?)"
        return self._database.execute(insert, [json.dumps(present)]).rowcount == len(present)

    def _add_singly(self, columns: Sequence[Sequence[object]]) -> dict[int, int]:
        """A refused row must not take up its other keys, or it would get a later, good row refused."""
        taken = [self._known(column, values) for column, values in enumerate(columns)]
        fresh: list[list[object]] = [[] for _ in columns]
        repeats = {}
        for row in range(max(map(len, columns))):
            keys = [
                (column, values[row]) for column, values in enumerate(columns) if values and values[row] is not None
            ]
            if clashes := [column for column, key in keys if key in taken[column]]:
                repeats[row] = clashes[0]
                continue
            for column, key in keys:
                taken[column].add(key)
                fresh[column].append(key)
        for column, values in enumerate(fresh):
            self._add_all(column, values)
        self._database.commit()
        return repeats

    def _known(self, column: int, values: Sequence[object]) -> set[object]:
        query = f"SELECT value FROM seen_{column} WHERE value IN (SELECT value FROM json_each(?))"
        return {value for (value,) in self._database.execute(query, [json.dumps(values)])}
