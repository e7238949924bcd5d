"""A survey's plot map and trial layout. Those who write call these inside a transaction."""

import sqlite3
import struct
from collections.abc import Iterable
from typing import NamedTuple

from edgekit.geo.plots import Plot, PlotMap


class LayoutEntry(NamedTuple):
    plot_id: str
    genotype: str | None
    replicate: str | None


def store_plots(sql: sqlite3.Connection, plot_map: PlotMap) -> None:
    """Adds the polygons, in place of those with the same IDs."""
    sql.executemany("DELETE FROM plots WHERE plot_id = ?", [(plot.plot_id,) for plot in plot_map.plots])
    sql.executemany(
        "INSERT INTO plots (geom, plot_id) VALUES (?, ?)", [(_geometry(plot), plot.plot_id) for plot in plot_map.plots]
    )


def store_layout(sql: sqlite3.Connection, entries: Iterable[LayoutEntry]) -> None:
    """Adds the entries, in place of those for the same plots."""
    sql.executemany("INSERT OR REPLACE INTO layout (plot_id, genotype, replicate) VALUES (?, ?, ?)", entries)


def stored_plots(sql: sqlite3.Connection) -> PlotMap:
    rows = sql.execute("SELECT plot_id, geom FROM plots WHERE geom NOTNULL ORDER BY fid").fetchall()
    if not rows:
        return PlotMap([])
    from shapely import MultiPolygon, get_parts

    from edgekit.geo.plot_files import geopackage_geometry

    outlines = ((plot_id, geopackage_geometry(blob)) for plot_id, blob in rows)
    plots = [
        Plot(name, each if isinstance(each, MultiPolygon) else MultiPolygon(get_parts(each))) for name, each in outlines
    ]
    return PlotMap(plots, ("plot_id",))


def _geometry(plot: Plot) -> bytes:
    """GeoPackage's header (little-endian, with an envelope, EPSG:4326), then WKB."""
    west, south, east, north = plot.outline.bounds
    return struct.pack("<2sBBi4d", b"GP", 0, 3, 4326, west, east, south, north) + plot.outline.wkb
