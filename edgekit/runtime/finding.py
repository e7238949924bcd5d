"""Finding the organs of a frame at two scales: a glance for the large ones, then a close look for the rest."""

from collections.abc import Callable

import numpy as np

from edgekit.records import Array
from edgekit.vision.boxes import box_areas, box_overlap, long_sides
from edgekit.vision.detections import Detections, without_doubles

GLANCE_PX = 128
SURE_SCORE = 0.5
LARGE_SHARE = 0.3
"""Of the frame's long side. A close look sees such an organ only in parts."""
PORTRAIT_SHARE = 0.5
"""Of the frame's width or height. One organ this large, alone in the frame, is what the photo is of."""


def find_organs(look: Callable[[int], Detections], width: int, height: int, close_look_px: int) -> Detections:
    """`look` runs the finder on the frame, resized to the given long side."""
    glance = look(GLANCE_PX)
    close_look_px = min(close_look_px, max(width, height))
    if close_look_px < 1.25 * GLANCE_PX or _is_portrait(glance, width, height):
        return glance
    large = glance[long_sides(glance.boxes) >= LARGE_SHARE * max(width, height)]
    close = look(close_look_px)
    close = close[~_is_part(close, large[large.scores >= SURE_SCORE])]
    both = Detections(np.vstack([large.boxes, close.boxes]), np.hstack([large.scores, close.scores]), close.capped)
    return without_doubles(both)


def _is_portrait(glance: Detections, width: int, height: int) -> bool:
    sure = glance[glance.scores >= SURE_SCORE / 2]
    if len(sure) != 1 or sure.scores[0] < SURE_SCORE:
        return False
    left, top, right, bottom = sure.boxes[0]
    return bool(max((right - left) / width, (bottom - top) / height) >= PORTRAIT_SHARE)


def _is_part(close: Detections, large: Detections) -> Array:
    """Which boxes lie within a large organ's, and are less sure than it."""
    inside = box_overlap(close.boxes, large.boxes) > 0.85 * box_areas(close.boxes)[:, None]
    return np.asarray((inside & (close.scores[:, None] < large.scores[None] - 0.15)).any(axis=1))
