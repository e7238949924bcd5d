"""Creating the tables of a survey, which `tables/*.sql` define.

Surveys must open for ever. New tables and nullable columns may be added under the same version, since readers select
by name and writers add what is missing; anything that changes what a stored value means needs a new version.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

FORMAT_VERSION = 1


def create_tables(sql: sqlite3.Connection) -> None:
    scripts = sorted(
        Path(__file__).with_name("tables").glob("*.sql"), key=lambda path: (path.stem != "geopackage", path)
    )
    # One by one, because `executescript` would end the transaction that makes creation all or nothing.
    for statement in "".join(path.read_text() for path in scripts).split(";"):
        sql.execute(statement)
    sql.execute("INSERT INTO edgekit_survey VALUES (?)", (FORMAT_VERSION,))


def add_missing_parts(sql: sqlite3.Connection) -> None:
    """Gives a survey from an earlier release the tables, indexes and columns that were added since."""
    present = {name for (name,) in sql.execute("SELECT name FROM sqlite_master")}
    with closing(sqlite3.connect(":memory:")) as current:
        create_tables(current)
        for name, statement in current.execute("SELECT name, sql FROM sqlite_master WHERE sql NOTNULL").fetchall():
            if name not in present:
                sql.execute(statement)
            columns = _column_types(sql, name)
            for column, kind in _column_types(current, name).items():
                if column not in columns:
                    sql.execute(f"ALTER TABLE {name} ADD COLUMN {column} {kind}")
        for catalogue in ("gpkg_contents", "gpkg_geometry_columns"):
            for entry in current.execute(f"SELECT * FROM {catalogue}"):
                if entry[0] not in present:
                    sql.execute(f"INSERT OR IGNORE INTO {catalogue} VALUES ({', '.join('?' * len(entry))})", entry)


def _column_types(sql: sqlite3.Connection, table: str) -> dict[str, str]:
    return dict(map(tuple, sql.execute("SELECT name, type FROM pragma_table_info(?)", (table,))))
