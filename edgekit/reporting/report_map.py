"""What the report's map draws. Places are latitude, then longitude."""

from collections.abc import Collection
from typing import Any

import numpy as np

from edgekit.records import Array
from edgekit.reporting.report_entries import Entries, read_numbers, shortened
from edgekit.scoring.grouping import group_by
from edgekit.survey import Survey

_DIGITS = 7  # about a centimetre
_FINEST_DEG = 2e-7
_FINEST_CELL_DEG = 2e-6
_MAX_TRACK_POINTS = 20_000
_MAX_OUTLINE_POINTS = 100_000


def plot_outlines(survey: Survey) -> list[tuple[str, Any]]:
    """Each polygon's plot, and the rings of its parts."""
    plots = survey.plots().plots
    outlines = _simplified([plot.outline for plot in plots], _MAX_OUTLINE_POINTS) if plots else []
    return [
        (
            plot.plot_id,
            [
                [_places(ring.coords)[:-1] for ring in (part.exterior, *part.interiors)]
                for part in getattr(outline, "geoms", [outline])
            ],
        )
        for plot, outline in zip(plots, outlines, strict=True)
    ]


def track_lines(survey: Survey) -> list[tuple[int, Any]]:
    """Each stretch of unbroken reception: its track, and its line."""
    fixes = read_numbers(survey, "track", "track_id", "segment", "lon", "lat")
    stretch = group_by(fixes["track_id"].astype(int), fixes["segment"].astype(int)).of_row
    order = np.argsort(stretch, kind="stable")
    stretches = [each for each in np.split(order, np.flatnonzero(np.diff(stretch[order])) + 1) if len(each) > 1]
    if not stretches:
        return []
    import shapely

    lines = [shapely.linestrings(fixes["lon"][each], fixes["lat"][each]) for each in stretches]
    return [
        (int(fixes["track_id"][each[0]]), _places(line.coords))
        for each, line in zip(stretches, _simplified(lines, _MAX_TRACK_POINTS), strict=True)
    ]


def _simplified(shapes: list[Any], max_points: int) -> Any:
    import shapely

    for coarseness in 4.0 ** np.arange(8):
        simple = shapely.simplify(
            shapes, _FINEST_DEG * coarseness, preserve_topology=shapes[0].geom_type != "LineString"
        )
        if shapely.get_num_coordinates(simple).sum() <= max(max_points, 6 * len(shapes)):
            break
    return simple


def _places(corners: Any) -> list[list[float]]:
    places: list[list[float]] = np.asarray(corners)[:, ::-1].round(_DIGITS).tolist()
    return places


class Spots:
    """Marks for measured organs that no polygon stands for."""

    def __init__(self, places: Array, severity: Array, entries: Entries, by_plot: bool, outlined: Collection[str]):
        self._places, self._severity, self._of_organ = places, severity, entries.of_organ
        self._is_plot = np.array([by_plot and each.name is not None for each in entries.listed], bool)
        has_outline = self._is_plot & np.array([each.name in outlined for each in entries.listed], bool)
        self._wanted = ~has_outline[entries.of_organ] & np.isfinite(places).all(axis=1)

    def of(self, rows: Array, limit: int) -> list[tuple[float, float, float | None, int, int | None]]:
        """One for each plot, and about `limit` for the other rows: place, mean severity, organs, and their entry."""
        rows = rows[self._wanted[rows]]
        places, entry = self._places[rows], self._of_organ[rows]
        plot = np.where(self._is_plot[entry], entry, -1)
        cell_deg = _FINEST_CELL_DEG
        while True:
            cells = np.where(plot[:, None] < 0, places // cell_deg, 0).astype(np.int64)
            groups = group_by(plot, *cells.T)
            if np.count_nonzero(plot[groups.first_row] < 0) <= limit:
                break
            cell_deg *= 2
        sizes = np.bincount(groups.of_row)
        lat, lon, severity = (np.bincount(groups.of_row, each) / sizes for each in (*places.T, self._severity[rows]))
        first = entry[groups.first_row]
        mixed = np.bincount(groups.of_row, entry != first[groups.of_row]) > 0
        columns = lat.round(_DIGITS), lon.round(_DIGITS), severity, sizes, np.where(mixed, -1, first)
        return [
            (north, east, shortened(mean), size, None if owner < 0 else owner)
            for north, east, mean, size, owner in zip(*(each.tolist() for each in columns), strict=True)
        ]
