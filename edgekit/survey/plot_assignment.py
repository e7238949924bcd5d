"""Giving plots to the rows that a survey already holds."""

import sqlite3
from collections.abc import Callable
from pathlib import Path

from edgekit.errors import InputError
from edgekit.geo.plot_finder import POSITION_SOURCES, PlotFinder, is_settled
from edgekit.geo.plot_names import PlotKeys
from edgekit.geo.plots import Plot, PlotMap
from edgekit.survey.database import Database
from edgekit.survey.plots import store_plots, stored_plots
from edgekit.vision.decode import PhotoFile, read_photo_bytes

_PAGE_ROWS = 20_000
_KEYS = ", ".join(PlotKeys._fields)
_SLIVER_SHARE = 0.05


class Assignment:
    """Works out every row's keys, and only then changes any, so that a scout is not kept waiting meanwhile."""

    def __init__(
        self, sql: sqlite3.Connection, finder: PlotFinder, *, qr: bool, clear: bool, replace_positions: bool
    ) -> None:
        self._replace_positions = replace_positions
        self._sql, self._finder, self._qr, self._clear = sql, finder, qr, clear
        self.unread: set[Path] = set()
        """Photos whose QR codes could not be read, because they are gone or damaged."""
        self.fitted = 0
        """Files whose path fits the pattern."""
        self._labels: dict[tuple[str, PlotKeys], PlotKeys] = {}

    def prepare(self, on_progress: Callable[[int], object]) -> None:
        self._sql.execute(f"CREATE TEMP TABLE new_keys ({_KEYS}, fid INTEGER PRIMARY KEY)")
        last_fid = 0
        while page := self._sql.execute(
            f"SELECT {_KEYS}, lat, lon, accuracy_m, fid, coalesce(i.path, f.path, o.source) AS path, kind "
            "FROM observations o LEFT JOIN inputs i USING (input_id) "
            "LEFT JOIN failures f ON o.status = 'failed' AND f.run_id = o.run_id AND f.organ_id = o.organ_id "
            "WHERE fid > ? ORDER BY fid LIMIT ?",
            (last_fid, _PAGE_ROWS),
        ).fetchall():
            before, labels = [PlotKeys(*row[:5]) for row in page], []
            for old, row in zip(before, page, strict=True):
                labels.append(self._label(row["path"], row["kind"], old))
                on_progress(1)
            # Without a new map or accuracy, what the position decided before still stands.
            places = [
                (None, None, None) if label.plot_source in POSITION_SOURCES else row[5:8]
                for label, row in zip(labels, page, strict=True)
            ]
            after = self._finder.place_all(labels, places)
            self._sql.executemany(
                "INSERT INTO new_keys VALUES (?, ?, ?, ?, ?, ?)",
                [(*new, row["fid"]) for old, new, row in zip(before, after, page, strict=True) if new != old],
            )
            last_fid = page[-1]["fid"]

    def apply(self) -> int:
        """Gives the number of rows changed."""
        return self._sql.execute(
            f"UPDATE observations SET ({_KEYS}) = (SELECT {_KEYS} FROM new_keys WHERE fid = observations.fid) "
            "WHERE fid IN (SELECT fid FROM new_keys)"
        ).rowcount

    def _label(self, path: str, kind: str | None, old: PlotKeys) -> PlotKeys:
        if self._clear and old.plot_source != "fieldbook_exif":
            old = PlotKeys()
        elif old.plot_source in POSITION_SOURCES and self._replace_positions:
            old = old._replace(plot_id=None, plot_source=None)
        if (path, old) not in self._labels:
            if len(self._labels) > _PAGE_ROWS:
                self._labels.clear()
            self._labels[path, old] = self._read(Path(path), kind == "photo", old)
        return self._labels[path, old]

    def _read(self, path: Path, is_photo: bool, old: PlotKeys) -> PlotKeys:
        self.fitted += any(self._finder.with_pattern(PlotKeys(), path))
        photo = pixels = None
        if is_photo and (self._qr or not is_settled(old)):
            try:
                photo = PhotoFile(path, read_photo_bytes(path))
                pixels = photo.pixels() if self._qr else None
            except InputError:
                self.unread.add(path)
        return self._finder.relabel(old, self._finder.read_label(path, photo, pixels), path)


def adopt_map(database: Database, plot_map: PlotMap, accuracy_m: float) -> int:
    """Adds polygons, in place of those with their IDs or on their ground. Gives how many earlier rows change plots."""
    sql = database.sql
    with database.explained():
        held = stored_plots(sql)
        if set(plot_map.plots) <= set(held.plots):
            return 0
        joined = PlotMap([*_elsewhere(held, plot_map), *plot_map.plots])
        known = [plot_id for (plot_id,) in sql.execute("SELECT plot_id FROM layout")]
        finder = PlotFinder(joined, known=known, accuracy_m=accuracy_m)
        assignment = Assignment(sql, finder, qr=False, clear=False, replace_positions=True)
        assignment.prepare(lambda rows: None)
    with database.transaction():
        sql.execute("DELETE FROM plots")
        store_plots(sql, joined)
        return assignment.apply()


def _elsewhere(held: PlotMap, new: PlotMap) -> list[Plot]:
    import shapely

    names, tree = {plot.plot_id for plot in new.plots}, shapely.STRtree([plot.outline for plot in new.plots])

    def is_covered(plot: Plot) -> bool:
        shared = shapely.intersection(tree.geometries[tree.query(plot.outline)], plot.outline)
        return bool(shapely.area(shared).sum() > _SLIVER_SHARE * plot.outline.area)

    return [plot for plot in held.plots if plot.plot_id not in names and not is_covered(plot)]
