"""The SQLite file beneath a survey: opening it safely, and changing it all or nothing."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edgekit.errors import SurveyError
from edgekit.survey.gis import share_with_gis
from edgekit.survey.schema import FORMAT_VERSION, add_missing_parts, create_tables

_LOCK_WAIT_S = 30


def prepare_folder(folder: Path) -> None:
    """Makes a folder for results, or says why none can be saved in it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = "a file has that name" if isinstance(error, FileExistsError) else error.strerror
        raise SurveyError(f"{folder}: cannot make this folder ({cause})") from error
    if not os.access(folder, os.W_OK):
        raise SurveyError(f"{folder.absolute()}: the folder is read-only; save the results elsewhere")


class Database:
    """May pass between threads, but serves one at a time."""

    def __init__(self, path: Path, *, writing: bool) -> None:
        self.path = path
        with self.explained():
            if path.is_dir():
                raise SurveyError(f"{path}: is a folder; name a file, such as {path / 'survey.gpkg'}")
            if writing:
                prepare_folder(path.parent)
            elif not path.exists():
                raise SurveyError(f"{path}: no such survey")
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
        except OSError as error:
            raise SurveyError(f"{error.filename or self.path}: {error.strerror}") from error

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
                    create_tables(self.sql)
        self._check_format()
        if writing:
            share_with_gis(self.sql)
            with self.transaction():
                add_missing_parts(self.sql)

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
