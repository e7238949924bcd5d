"""Staying writable after QGIS or GDAL has had the survey open."""

import sqlite3
from functools import partial

from edgekit.survey.values import parse_point


def share_with_gis(sql: sqlite3.Connection) -> None:
    _define_index_functions(sql)
    _leave_wal(sql)
    # A GIS trusts the extent that it once noted, and would leave later rows off the map.
    sql.execute(
        "UPDATE gpkg_contents SET min_x = NULL, min_y = NULL, max_x = NULL, max_y = NULL "
        "WHERE min_x NOTNULL AND table_name IN ('observations', 'track')"
    )


def _define_index_functions(sql: sqlite3.Connection) -> None:
    """The triggers of a spatial index call these, and SQLite has none of them."""
    sql.create_function("ST_IsEmpty", 1, lambda geometry: _coordinate(0, geometry) is None, deterministic=True)
    for name, axis in (("ST_MinX", 0), ("ST_MaxX", 0), ("ST_MinY", 1), ("ST_MaxY", 1)):
        sql.create_function(name, 1, partial(_coordinate, axis), deterministic=True)


def _coordinate(axis: int, geometry: bytes | None) -> float | None:
    return None if geometry is None else parse_point(geometry)[axis]


def _leave_wal(sql: sqlite3.Connection) -> None:
    """QGIS switches to WAL, under which a copy of the file alone lacks the latest rows."""
    try:
        sql.execute("PRAGMA journal_mode = DELETE")
    except sqlite3.OperationalError as error:
        if "locked" not in str(error):
            raise
        sql.execute("PRAGMA wal_autocheckpoint = 1")  # it still has the file open, so copy each commit over at once
