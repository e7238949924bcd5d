"""One organ, one row: telling a second box on the same organ from a neighbour inside its box."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgekit.records import Array, Mask, Organ
from edgekit.vision.boxes import box_areas, box_overlap

MAX_SHARED_TISSUE = 0.6
GRID = 16
_ORGANS_AT_ONCE = 64  # all pairs of a drone photo's thousands would take hundreds of megabytes


class Tissue(NamedTuple):
    window_xyxy: Sequence[float]
    mask: Mask
    """Above 0 on the organ. It covers the window, stretched square."""


def without_shared_tissue(organs: Sequence[Organ]) -> list[Organ]:
    """Largest first, less each organ whose tissue mostly belongs to a larger one as well."""
    ranked = sorted(organs, key=lambda organ: -organ.area_px)
    windows = np.array([organ.window_xyxy for organ in ranked], float).reshape(-1, 4)
    kept = np.ones(len(ranked), bool)
    for start in range(0, len(ranked), _ORGANS_AT_ONCE):
        some = windows[start : start + _ORGANS_AT_ONCE]
        for small, large in np.argwhere(box_overlap(some, windows) > 0.5 * box_areas(some)[:, None]).tolist():
            if large < (small := start + small) and kept[small] and kept[large]:
                kept[small] = not is_part_of(ranked[small], [ranked[large]])
    return [organ for organ, keep in zip(ranked, kept, strict=True) if keep]


def is_part_of(organ: Organ | Tissue, others: Sequence[Organ | Tissue]) -> bool:
    """Whether the others together claim most of its tissue too, on a coarse grid of points."""
    left, top, right, bottom = organ.window_xyxy
    steps = (np.arange(GRID) + 0.5) / GRID
    xs, ys = left + steps * (right - left), top + steps * (bottom - top)
    own, claimed = _is_tissue(organ, xs, ys), np.any([_is_tissue(other, xs, ys) for other in others], axis=0)
    return bool(np.count_nonzero(own & claimed) > MAX_SHARED_TISSUE * np.count_nonzero(own))


def _is_tissue(organ: Organ | Tissue, xs: Array, ys: Array) -> Array:
    left, top, right, bottom = organ.window_xyxy
    across, down = (xs - left) / (right - left), (ys - top) / (bottom - top)
    columns, rows = ((each * len(organ.mask)).clip(0, len(organ.mask) - 1).astype(int) for each in (across, down))
    inside = ((down >= 0) & (down < 1))[:, None] & ((across >= 0) & (across < 1))
    return np.asarray(inside & (organ.mask[rows[:, None], columns] > 0))
