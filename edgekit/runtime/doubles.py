"""One organ, one row: telling a second box on the same organ from a neighbour inside its box."""

from collections.abc import Sequence

import numpy as np

from edgekit.records import Array, Organ
from edgekit.vision.boxes import box_areas, box_overlap

MAX_SHARED_TISSUE = 0.6
_GRID = 16


def without_shared_tissue(organs: Sequence[Organ]) -> list[Organ]:
    """Largest first, less each organ whose tissue mostly belongs to a larger one as well."""
    ranked = sorted(organs, key=lambda organ: -organ.area_px)
    windows = np.array([organ.window_xyxy for organ in ranked], float).reshape(-1, 4)
    within = np.tril(box_overlap(windows, windows) > 0.5 * box_areas(windows)[:, None], -1)
    kept = np.ones(len(ranked), bool)
    for small, large in np.argwhere(within):
        if kept[small] and kept[large]:
            kept[small] = _shared_tissue(ranked[small], ranked[large]) <= MAX_SHARED_TISSUE
    return [organ for organ, keep in zip(ranked, kept, strict=True) if keep]


def _shared_tissue(small: Organ, large: Organ) -> float:
    """The share of `small`'s tissue that `large` claims too, on a coarse grid of points."""
    left, top, right, bottom = small.window_xyxy
    steps = (np.arange(_GRID) + 0.5) / _GRID
    xs, ys = left + steps * (right - left), top + steps * (bottom - top)
    own = _is_tissue(small, xs, ys)
    return int(np.count_nonzero(own & _is_tissue(large, xs, ys))) / max(int(np.count_nonzero(own)), 1)


def _is_tissue(organ: Organ, xs: Array, ys: Array) -> Array:
    left, top, right, bottom = organ.window_xyxy
    across, down = (xs - left) / (right - left), (ys - top) / (bottom - top)
    columns, rows = ((each * len(organ.mask)).clip(0, len(organ.mask) - 1).astype(int) for each in (across, down))
    inside = ((down >= 0) & (down < 1))[:, None] & ((across >= 0) & (across < 1))
    return np.asarray(inside & (organ.mask[rows[:, None], columns] > 0))
