"""The number, size and position of the lesions in a crop's mask."""

import math
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from edgekit.records import LESION, Array, Box, Mask

MIN_LESION_PX = 3
"""Smaller specks in a crop's mask count towards the area, but not as lesions of their own."""
_DEPTH_GRID_PX = 40
"""The distance to the organ's edge varies slowly, so it is worked out on a grid of about this size."""


@dataclass(frozen=True, slots=True)
class LesionLayout:
    """How one organ's lesion area is made up."""

    count: int
    largest_pct: float
    """The largest lesion, as a percentage of the organ; 0 with no lesions."""
    central_pct: float | None
    """The percentage of lesion area in the half of the organ that is farthest from its edge; None with no lesions."""


@dataclass(frozen=True, slots=True)
class Lesion:
    """One connected patch of lesion. Pixels are the upright source's."""

    area_px: float
    area_pct: float
    """Of the organ."""
    centroid_xy: tuple[float, float]
    position: Literal["centre", "edge"]
    """`centre` if most of it lies in the organ's inner half."""


def lesion_layout(mask: Mask, window_xyxy: Box) -> LesionLayout:
    """Sum up the lesions in `mask`, which covers the window stretched square."""
    lesion = (mask == LESION).view(np.uint8)
    left, top, width, height = cv2.boundingRect(lesion)
    if not width:
        return LesionLayout(0, 0.0, None)
    around = np.s_[top : top + height, left : left + width]
    marked = lesion[around].view(bool)
    areas = np.bincount(cv2.connectedComponents(lesion[around], connectivity=8, ltype=cv2.CV_16U)[1][marked])
    count = int(np.count_nonzero(areas >= MIN_LESION_PX))
    if not count:
        return LesionLayout(0, 0.0, None)
    central_px = int(np.count_nonzero(_inner_half(mask, window_xyxy)[around] & marked))
    return LesionLayout(count, 100 * int(areas.max()) / cv2.countNonZero(mask), 100 * central_px / int(areas.sum()))


def list_lesions(mask: Mask, window_xyxy: Box) -> list[Lesion]:
    """Each lesion that `lesion_layout` counts, largest first. Pass an organ's `mask` and `window_xyxy`."""
    count, labels, stats, centroids = cv2.connectedComponentsWithStats((mask == LESION).view(np.uint8), connectivity=8)
    if count == 1:
        return []
    left, top, right, bottom = window_xyxy
    step_x, step_y = (right - left) / mask.shape[1], (bottom - top) / mask.shape[0]
    central_px = np.bincount(labels[_inner_half(mask, window_xyxy)], minlength=count)
    tissue_px = cv2.countNonZero(mask)
    lesions = [
        Lesion(
            area_px=area * step_x * step_y,
            area_pct=100 * area / tissue_px,
            centroid_xy=(left + (x + 0.5) * step_x, top + (y + 0.5) * step_y),
            position="centre" if 2 * central > area else "edge",
        )
        for area, (x, y), central in zip(
            stats[1:, cv2.CC_STAT_AREA].tolist(), centroids[1:].tolist(), central_px[1:], strict=True
        )
        if area >= MIN_LESION_PX
    ]
    return sorted(lesions, key=lambda lesion: -lesion.area_px)


def _inner_half(mask: Mask, window_xyxy: Box) -> Array:
    """Where the organ is deeper than its median depth, measured in the source's proportions."""
    left, top, right, bottom = window_xyxy
    stretch = math.sqrt((right - left) / (bottom - top))
    grid_wh = math.ceil(_DEPTH_GRID_PX * stretch), math.ceil(_DEPTH_GRID_PX / stretch)
    organ = cv2.resize(mask, grid_wh, interpolation=cv2.INTER_NEAREST_EXACT)
    framed = cv2.copyMakeBorder(organ, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(0,))
    depth = cv2.distanceTransform(framed, cv2.DIST_L2, 5)[1:-1, 1:-1]
    depths = depth[organ > 0]
    if not depths.size:
        return np.zeros(mask.shape, bool)
    depths.partition(depths.size // 2)
    return np.asarray(cv2.resize(depth, mask.shape[::-1]) > depths[depths.size // 2])
