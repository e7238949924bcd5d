"""Staying writable after QGIS or GDAL has had the survey open."""

import sqlite3
import struct
from functools import partial

from edgekit.survey.values import parse_point


def share_with_gis(sql: sqlite3.Connection) -> None:
    _define_index_functions(sql)
    _leave_wal(sql)
    # A GIS trusts the extent that it once noted, and would leave later rows off the map.
    sql.execute(
        "UPDATE gpkg_contents SET min_x = NULL, min_y = NULL, max_x = NULL, max_y = NULL "
        "WHERE min_x NOTNULL AND table_name IN ('observations', 'track', 'plots')"
    )


def _define_index_functions(sql: sqlite3.Connection) -> None:
    """The triggers of a spatial index call these, and SQLite has none of them."""
    sql.create_function("ST_IsEmpty", 1, lambda geometry: _bound(0, geometry) is None, deterministic=True)
    for edge, name in enumerate(("ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY")):
        sql.create_function(name, 1, partial(_bound, edge), deterministic=True)


def _bound(edge: int, geometry: bytes | None) -> float | None:
    """Polygons carry their envelope, and points need none."""
    if geometry is None:
        return None
    if geometry[3] & 0b1110:
        return float(struct.unpack_from("<4d" if geometry[3] & 1 else ">4d", geometry, 8)[edge])
    return parse_point(geometry)[edge // 2]


def _leave_wal(sql: sqlite3.Connection) -> None:
    """QGIS switches to WAL, under which a copy of the file alone lacks the latest rows."""
    try:
        sql.execute("PRAGMA journal_mode = DELETE")
    except sqlite3.OperationalError as error:
        if "locked" not in str(error):
            raise
        sql.execute("PRAGMA wal_autocheckpoint = 1")  # it still has the file open, so copy each commit over at once
