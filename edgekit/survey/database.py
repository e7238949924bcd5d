"""The SQLite file beneath a survey: opening it safely, and changing it all or nothing."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edgekit.errors import SurveyError
from edgekit.survey.schema import FORMAT_VERSION, STATEMENTS

_LOCK_WAIT_S = 30


class Database:
    """May pass between threads, but serves one at a time."""

    def __init__(self, path: Path, *, writing: bool) -> None:
        self.path = path
        if path.is_dir():
            raise SurveyError(f"{path}: is a folder; name a file, such as {path / 'survey.gpkg'}")
        if writing:
            path.parent.mkdir(parents=True, exist_ok=True)
        elif not path.exists():
            raise SurveyError(f"{path}: no such survey")
        with self.explained():
            # Readers open it writable too, or SQLite could not roll back what a killed writer left half done.
            self.sql = sqlite3.connect(path.absolute(), _LOCK_WAIT_S, isolation_level=None, check_same_thread=False)
        try:
            with self.explained():
                self._prepare(writing)
        except BaseException:
            self.sql.close()
            raise

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            cause = "not an edgekit survey" if "not a database" in str(error) else error
            raise SurveyError(f"{self.path}: {cause}") from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.explained(), self.sql:
            self.sql.execute("BEGIN IMMEDIATE")
            yield

    def _prepare(self, writing: bool) -> None:
        self.sql.row_factory = sqlite3.Row
        self.sql.execute("PRAGMA synchronous = FULL")
        if writing and not self.sql.execute("PRAGMA page_count").fetchone()[0]:
            with self.transaction():
                if not self._tables():  # unless another process has just made them
                    for statement in STATEMENTS:
                        self.sql.execute(statement)
        self._check_format()
        if writing:
            # A GIS may have switched to WAL, under which a copy of the file alone lacks the latest rows.
            self.sql.execute("PRAGMA journal_mode = DELETE")

    def _tables(self) -> set[str]:
        return {row["name"] for row in self.sql.execute("SELECT name FROM sqlite_master")}

    def _check_format(self) -> None:
        version = None
        if "edgekit_survey" in self._tables():
            (version,) = self.sql.execute("SELECT max(format_version) FROM edgekit_survey").fetchone()
        if not isinstance(version, int):
            raise SurveyError(f"{self.path}: not an edgekit survey")
        if version > FORMAT_VERSION:
            raise SurveyError(
                f"{self.path}: survey format {version} is newer than this edgekit reads ({FORMAT_VERSION}); "
                "upgrade with: pip install --upgrade edgekit-scout"
            )
