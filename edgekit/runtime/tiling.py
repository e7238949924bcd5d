"""Finding the organs that are too small to show when the finder sees a large photo whole."""

import math
from functools import reduce
from itertools import product
from operator import add

import numpy as np

from edgekit.backends.interface import Backend
from edgekit.manifest import FinderSpec
from edgekit.records import Array
from edgekit.runtime.finding import PORTRAIT_SHARE, merged
from edgekit.runtime.judging import speck_score, whole_frame
from edgekit.runtime.photos import Photo
from edgekit.stopwatch import Stopwatch
from edgekit.vision.boxes import long_sides
from edgekit.vision.detections import Detections, without_doubles

ALWAYS_TILED_PIXELS = 16_000_000
"""A smaller photo is tiled only if the whole of it shows small organs, or none."""
MAX_ORGANS_IN_TILES = 4096
SHRINKS = (8, 4, 2)
"""Of the photo, in the tiles of each round. At 2, the finder still sees the least organ that can be measured."""
# In the pixels that the finder sees:
TILE_PX, OVERLAP_PX = 960, 128
HANDOVER_PX = 96
"""A longer organ may be cut in every tile, so the round before answers for it."""
SMALL_PX = 40
SPECK_PX = 20
"""A shorter box needs a higher score: a large photo holds thousands of pebbles of that size."""
_SEAM_PX = 4
_FEW_ORGANS = 12


def needs_tiles(found: Detections, size_wh: tuple[int, int], close_look_px: int) -> bool:
    """`found` is from the whole photo."""
    shrink = max(size_wh) / close_look_px
    if shrink < 2 * SHRINKS[-1]:
        return False
    if len(found) <= 2 and ((found.boxes[:, 2:] - found.boxes[:, :2]) / size_wh >= PORTRAIT_SHARE).any():
        return False
    small = int(np.count_nonzero(long_sides(found.boxes) < SMALL_PX * shrink))
    return math.prod(size_wh) >= ALWAYS_TILED_PIXELS or 3 * small >= len(found)


def find_in_tiles(backend: Backend, photo: Photo, whole: Detections, finder: FinderSpec) -> Detections:
    found = whole
    for shrink in SHRINKS:
        if 2 * shrink * finder.size_px <= max(photo.size_wh):
            large = found[long_sides(found.boxes) >= HANDOVER_PX * shrink]
            found = merged(large, _search(backend, photo, shrink, finder.min_score), MAX_ORGANS_IN_TILES)
    # A few boxes may be mere spots on a leaf that overflows the frame. They then prove to be doubles of it.
    return found + whole_frame(photo.size_wh) if not len(whole) and len(found) < _FEW_ORGANS else found


def _search(backend: Backend, photo: Photo, shrink: int, min_score: float) -> Detections:
    step = shrink // photo.shrink
    height, width = photo.quick.shape[:2]
    parts, watch = [], Stopwatch()
    for (top, bottom), (left, right) in product(_spans(height, step), _spans(width, step)):
        with backend.hold(photo.quick[top:bottom, left:right], watch) as tile:
            found = tile.look(max(bottom - top, right - left) // step, min_score, watch)
        is_seam = np.array([left > 0, top > 0, right < width, bottom < height])
        own = _clear_of_seams(found.boxes / step, (right - left) / step, (bottom - top) / step, is_seam)
        own &= (long_sides(found.boxes) >= SPECK_PX * step) | (found.scores >= speck_score(min_score))
        parts.append(found[own].placed(photo.shrink, (left, top)))
    return without_doubles(reduce(add, parts), MAX_ORGANS_IN_TILES)


def _spans(length: int, step: int) -> list[tuple[int, int]]:
    """The fewest tiles of one size that overlap enough, so that a GPU needs one engine for them."""
    count = max(1, math.ceil((length / step - OVERLAP_PX) / (TILE_PX - OVERLAP_PX)))
    side = min(length, math.ceil(((length / step - OVERLAP_PX) / count + OVERLAP_PX) / 32) * 32 * step)
    return [(start, start + side) for start in np.linspace(0, length - side, count).astype(int).tolist()]


def _clear_of_seams(boxes: Array, width: float, height: float, is_seam: Array) -> Array:
    """A box that is cut by a seam, or centred near one, is left to the next tile, which sees it better."""
    margins = np.hstack([boxes[:, :2], (width, height) - boxes[:, 2:]])
    centre_margins = margins + np.tile(boxes[:, 2:] - boxes[:, :2], 2) / 2
    return np.asarray(~(is_seam & ((margins < _SEAM_PX) | (centre_margins < 0.4 * OVERLAP_PX))).any(axis=1))
