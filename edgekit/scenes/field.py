"""A strip of a field trial, seen from above, in which every leaf and lesion is known."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgekit.geo.fix import metres_per_degree
from edgekit.records import Array, Box, Image, Mask
from edgekit.scenes.canvas import Canvas
from edgekit.scenes.ground import render_ground
from edgekit.scenes.plants import GrownLeaf, draw_stalk, grow_plant
from edgekit.vision.boxes import mask_box

PIXELS_PER_M = 2000
STRIP_HEIGHT_PX = 1080
ORIGIN_LAT_LON = 42.0125, -93.7845
"""The strip's top left corner. It runs east, with north at the top."""

_PLANT_SPACING_PX = 700


@dataclass(frozen=True, slots=True)
class Plot:
    """A stretch of the row, across the whole strip."""

    plot_id: str
    box_xyxy: Box


@dataclass(frozen=True, slots=True)
class FieldLeaf:
    """One leaf of the field. Its position is the centre of `box_xyxy`."""

    leaf_id: int
    plot_id: str
    box_xyxy: Box
    """Around what other leaves do not cover, in the field's pixels."""
    area_px: int
    """The whole blade, covered or not."""
    lat: float
    lon: float


@dataclass(frozen=True, slots=True)
class LeafView:
    """The part of a leaf that one picture shows."""

    leaf: FieldLeaf
    box_xyxy: Box
    """In the picture's pixels."""
    visible_share: float
    """0 to 1: what is neither under another leaf nor outside the picture."""
    severity_pct: float
    """Of the visible part."""


@dataclass(frozen=True, slots=True)
class Field:
    """The whole strip as one picture, with its truth."""

    image: Image
    instances: Array
    """The `leaf_id` of each pixel; 0 for soil and stalks."""
    lesion: Mask
    leaves: list[FieldLeaf]
    plots: list[Plot]

    def leaves_in(self, window_xyxy: Box) -> list[LeafView]:
        """Every leaf that has a pixel in this window of the field."""
        views = []
        for leaf in self.leaves:
            left, top = map(max, leaf.box_xyxy[:2], window_xyxy[:2])
            right, bottom = map(min, leaf.box_xyxy[2:], window_xyxy[2:])
            if right <= left or bottom <= top:
                continue
            visible = self.instances[top:bottom, left:right] == leaf.leaf_id
            if area_px := int(np.count_nonzero(visible)):
                lesion_px = int(np.count_nonzero(visible & self.lesion[top:bottom, left:right]))
                box = _box_around(visible, left - window_xyxy[0], top - window_xyxy[1])
                views.append(LeafView(leaf, box, min(area_px / leaf.area_px, 1.0), 100 * lesion_px / area_px))
        return views


def lat_lon_at(x_px: float, y_px: float) -> tuple[float, float]:
    """The WGS 84 position of a point in the field's picture."""
    lat, lon = ORIGIN_LAT_LON
    per_lat_m, per_lon_m = metres_per_degree(lat)
    return lat - y_px / PIXELS_PER_M / per_lat_m, lon + x_px / PIXELS_PER_M / per_lon_m


def render_field(
    seed: int = 0, plot_severities_pct: Sequence[float] = (1, 6, 15, 30), plants_per_plot: int = 3
) -> Field:
    """One row of plants, 35 cm apart, in a plot for each severity. Leaves scatter around their plot's severity."""
    if plants_per_plot < 1 or not plot_severities_pct:
        raise ValueError("A field needs at least one plot, with at least one plant.")
    rng = np.random.default_rng(seed)
    plot_px = plants_per_plot * _PLANT_SPACING_PX
    plots = [
        Plot(str(101 + index), (index * plot_px, 0, (index + 1) * plot_px, STRIP_HEIGHT_PX))
        for index in range(len(plot_severities_pct))
    ]
    grown: list[GrownLeaf] = []
    plot_ids: list[str] = []
    for plant in range(len(plots) * plants_per_plot):
        x = (plant + 0.5) * _PLANT_SPACING_PX + rng.uniform(-30, 30)
        y = STRIP_HEIGHT_PX / 2 + (-1) ** plant * rng.uniform(60, 150)
        leaves = grow_plant(rng, (x, y), plot_severities_pct[plant // plants_per_plot])
        grown += leaves
        plot_ids += [plots[plant // plants_per_plot].plot_id] * len(leaves)

    canvas = Canvas(render_ground(rng, STRIP_HEIGHT_PX, len(plots) * plot_px, grown))
    for leaf in grown:
        draw_stalk(canvas.image, leaf.stalk)
    ids = [canvas.place(leaf.cutout, leaf.centre_xy, leaf.length_px, leaf.angle_deg, shadow=0.5) for leaf in grown]
    truth = [_locate(canvas.instances, *facts) for facts in zip(ids, plot_ids, grown, strict=True)]
    return Field(canvas.image, canvas.instances, canvas.lesion, truth, plots)


def _locate(instances: Array, leaf_id: int, plot_id: str, leaf: GrownLeaf) -> FieldLeaf:
    start = max(int(leaf.centre_xy[0]) - leaf.length_px, 0)
    left, top, right, bottom = box = _box_around(instances[:, start : start + 2 * leaf.length_px] == leaf_id, start, 0)
    area_px = int(np.count_nonzero(leaf.cutout.alpha >= 128))
    return FieldLeaf(leaf_id, plot_id, box, area_px, *lat_lon_at((left + right) / 2, (top + bottom) / 2))


def _box_around(mask: Mask, x: int, y: int) -> Box:
    """The box of a mask whose top left corner lies at (x, y)."""
    left, top, right, bottom = mask_box(mask) or (0, 0, 0, 0)
    return left + x, top + y, right + x, bottom + y
