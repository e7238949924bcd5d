"""Which plot holds a position, if its accuracy leaves no doubt."""

import numpy as np
import shapely

from edgekit.geo.plots import PlotMap
from edgekit.records import Array

OUTSIDE, UNCERTAIN = -1, -2
_METRES_PER_DEGREE = 111_200


class PlotLocator:
    def __init__(self, plot_map: PlotMap) -> None:
        numbers: dict[str, int] = {}
        self._number = np.array([numbers.setdefault(plot.plot_id, len(numbers)) for plot in plot_map.plots])
        self.plot_ids = list(numbers)
        outlines = np.array([plot.outline for plot in plot_map.plots], object)
        self._tree = shapely.STRtree(outlines)
        # Each polygon gets metres of its own latitude, since one map may hold fields that lie far apart.
        shrink = np.cos(np.radians(shapely.bounds(outlines)[:, 1]))
        self._scale = np.column_stack([shrink, np.ones_like(shrink)]) * _METRES_PER_DEGREE
        corners, owner = shapely.get_coordinates(outlines, return_index=True)
        self._in_metres = shapely.set_coordinates(outlines.copy(), corners * self._scale[owner])

    def locate(self, lon_lat: Array, accuracy_m: Array) -> Array:
        """For each position, an index into `plot_ids`; UNCERTAIN if two plots are within its accuracy; or OUTSIDE."""
        found = np.full(len(lon_lat), OUTSIDE)
        position, polygon = self._tree.query(shapely.points(lon_lat), "intersects")
        found[position] = self._number[polygon]
        pending, reach_m = np.arange(len(lon_lat)), 1.0
        while len(pending):  # widening by steps, so that a poor fix is not measured against every plot of the trial
            doubtful = self._near_several(lon_lat[pending], np.minimum(accuracy_m[pending], reach_m))
            found[pending[doubtful]] = UNCERTAIN
            pending = pending[~doubtful & (accuracy_m[pending] > reach_m)]
            reach_m *= 3
        return found

    def _near_several(self, lon_lat: Array, radius_m: Array) -> Array:
        half = radius_m / _METRES_PER_DEGREE / np.cos(np.radians(lon_lat[:, 1]))
        lon, lat = lon_lat.T
        position, polygon = self._tree.query(shapely.box(lon - half, lat - half, lon + half, lat + half))
        points = shapely.points(lon_lat[position] * self._scale[polygon])
        near = shapely.distance(self._in_metres[polygon], points) <= radius_m[position]
        position, plot = position[near], self._number[polygon[near]]
        any_plot = np.zeros(len(lon_lat), int)
        any_plot[position] = plot
        return np.bincount(position[plot != any_plot[position]], minlength=len(lon_lat)) > 0
