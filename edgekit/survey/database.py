"""The SQLite file beneath a survey: opening it safely, and changing it all or nothing."""

import errno
import os
import sqlite3
import uuid
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from edgekit.errors import SurveyError
from edgekit.survey.gis import share_with_gis
from edgekit.survey.reviewed import columns_of
from edgekit.survey.schema import FORMAT_VERSION, add_missing_parts, create_tables

_SQLITE_START = b"SQLite format 3"
_LOCK_WAIT_S = 30
_INTACT = "Earlier rows are intact, and the same command resumes once there is room"
_CAUSES = {
    "not a database": "not an edgekit survey",
    "disk is full": f"disk is full. {_INTACT}",
    "disk I/O error": f"disk I/O error: the disk is full or failing, or the file has reached its limit. {_INTACT}",
    "database is locked": f"another program has kept the survey locked for {_LOCK_WAIT_S} s; close it and try again",
}


def is_sqlite(path: Path) -> bool:
    """False too for what cannot be read."""
    with suppress(OSError):
        if path.is_file():  # opening a pipe would wait for a writer
            with path.open("rb") as file:
                return file.read(len(_SQLITE_START)) == _SQLITE_START
    return False


def is_survey(path: Path) -> bool:
    """Tells a survey from another GeoPackage, and changes neither."""
    if not is_sqlite(path):
        return False
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as sql:
            return bool(columns_of(sql, "edgekit_survey"))
    except sqlite3.Error:  # a killed scout's journal, which opening the survey rolls back; or damage, which it explains
        return True


def prepare_folder(folder: Path) -> None:
    """Makes a folder for results, or says why none can be saved in it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = "a file has that name" if isinstance(error, FileExistsError) else error.strerror
        raise SurveyError(f"{folder}: cannot make this folder ({cause})") from error
    if not os.access(folder, os.W_OK):
        raise SurveyError(f"{folder.absolute()}: the folder is read-only; save the results elsewhere")


def insert(sql: sqlite3.Connection, table: str, columns: Mapping[str, object]) -> int:
    """The table and column names are ours; only the values can come from a user."""
    marks = ", ".join("?" * len(columns))
    cursor = sql.execute(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})", (*columns.values(),))
    return cursor.lastrowid or 0


def _create_whole(path: Path) -> None:
    """So that a kill cannot leave an empty file. Where there are no hard links, as on FAT, it is made in place."""
    # SQLite would play a leftover journal into the new file, unless that is empty.
    if any(os.path.lexists(f"{path}{suffix}") for suffix in ("", "-journal", "-wal")):
        return
    draft = path.absolute().with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with closing(sqlite3.connect(draft, isolation_level=None)) as sql, sql:
            sql.execute("PRAGMA journal_mode = MEMORY")
            sql.execute("BEGIN")
            create_tables(sql)
        with suppress(OSError):  # unlike a rename, this spares a survey that another scout has just made
            os.link(draft, path)
    finally:
        draft.unlink(missing_ok=True)


class Database:
    """May pass between threads, but serves one at a time."""

    def __init__(self, path: Path, *, writing: bool) -> None:
        self.path = path
        with self.explained():
            if path.is_dir():
                raise SurveyError(f"{path}: is a folder; name a file, such as {path / 'survey.gpkg'}")
            if writing:
                prepare_folder(path.parent)
                _create_whole(path)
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
            cause = next((cause for words, cause in _CAUSES.items() if words in str(error)), error)
            raise SurveyError(f"{self.path}: {cause}") from error
        except OSError as error:
            advice = f". {_INTACT}" if error.errno in (errno.ENOSPC, errno.EFBIG) else ""
            raise SurveyError(f"{error.filename or self.path}: {error.strerror}{advice}") from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.explained(), self.sql:
            self.sql.execute("BEGIN IMMEDIATE")
            yield

    def _prepare(self, writing: bool) -> None:
        self.sql.row_factory = sqlite3.Row
        # Under FULL, a power cut can bring back the deleted journal, which then undoes an acknowledged commit.
        self.sql.execute("PRAGMA synchronous = EXTRA")
        self.sql.execute("PRAGMA fullfsync = ON")  # on macOS, a plain sync stops at the drive's cache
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
