"""The survey as a queue: the rows that a broker has yet to acknowledge."""

import sqlite3
import threading
from pathlib import Path

from edgekit.records import Observation
from edgekit.survey.database import Database
from edgekit.survey.values import from_columns

_LOCK_WAIT_MS = 2000


class Outbox:
    """Safe to share between threads. Each call holds the file for one short statement."""

    def __init__(self, path: Path, destination: str) -> None:
        self._database = Database(path, writing=True)
        self._sql, self._destination = self._database.sql, destination
        self._lock = threading.Lock()
        self._run(f"PRAGMA busy_timeout = {_LOCK_WAIT_MS}")
        saved = self._run("SELECT acknowledged_fid FROM outbox WHERE destination = ?", destination)
        self.acknowledged_fid: int = saved[0][0] if saved else 0
        self._saved_fid = self.acknowledged_fid

    def close(self) -> None:
        with self._lock:
            self._sql.close()

    def waiting(self, limit: int) -> list[tuple[int, Observation]]:
        rows = self._run("SELECT * FROM observations WHERE fid > ? ORDER BY fid LIMIT ?", self.acknowledged_fid, limit)
        return [(row["fid"], from_columns(dict(row))) for row in rows]

    def count_waiting(self) -> int:
        return int(self._run("SELECT count(*) FROM observations WHERE fid > ?", self.acknowledged_fid)[0][0])

    def save(self) -> None:
        if (fid := self.acknowledged_fid) != self._saved_fid:
            self._run("INSERT OR REPLACE INTO outbox VALUES (?, ?)", self._destination, fid)
            self._saved_fid = fid

    def _run(self, statement: str, *values: object) -> list[sqlite3.Row]:
        with self._lock, self._database.explained():
            return self._sql.execute(statement, values).fetchall()
