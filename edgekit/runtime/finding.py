"""Finding the organs of a frame at several scales: a glance for the large ones, then a close look for the rest."""

from collections.abc import Callable

import numpy as np

from edgekit.records import Array
from edgekit.vision.boxes import box_areas, long_sides
from edgekit.vision.detections import MAX_ORGANS, Detections, without_doubles

GLANCE_PX = 128
SECOND_GLANCE_PX = 256
SURE_SCORE = 0.5
HINT_SCORE = 0.25
"""The least score that the choice of scales attends to, whatever is asked for in the end."""
LARGE_SHARE = 0.3
"""Of the frame's long side. A close look sees such an organ only in parts."""
PORTRAIT_SHARE = 0.5
"""Of the frame's width or height. One organ this large, alone in the frame, is what the photo is of."""
STRIP_ASPECT = 5
LEAVES_IN_A_PLANT = 4
LEAF_OF_PLANT_SHARE = 0.15
"""Of a plant's box, at most. The parts that a close look sees of one large leaf are larger, and overlap."""


def look_sizes(width: int, height: int, close_look_px: int) -> list[int]:
    """The long sides at which the finder may see a frame, smallest first."""
    close_look_px = min(close_look_px, max(width, height))
    if close_look_px < 1.25 * GLANCE_PX:
        return [GLANCE_PX]
    return [GLANCE_PX, *([SECOND_GLANCE_PX] if close_look_px >= 1.5 * SECOND_GLANCE_PX else []), close_look_px]


def find_organs(
    look: Callable[[int, float], Detections], width: int, height: int, close_look_px: int, min_score: float
) -> Detections:
    """`look` runs the finder on the frame at a long side, and gives the boxes from a score up."""
    floor = min(min_score, HINT_SCORE)
    _, *closer = look_sizes(width, height, close_look_px)
    found = look(GLANCE_PX, floor)
    # At a glance, a rosette looks just like one lobed leaf. Twice the size tells them apart.
    if closer and not (len(closer) > 1 and _is_portrait(found, width, height) and _is_alone(look(closer[0], floor))):
        large = found[long_sides(found.boxes) >= LARGE_SHARE * max(width, height)]
        found = merged(large, look(closer[-1], floor))
    if _is_strip(found, width, height):
        return Detections(np.array([[0, 0, width, height]], np.float32), np.maximum(found.scores[:1], min_score))
    kept = found.scores >= min_score
    return Detections(found.boxes[kept], found.scores[kept], found.capped and bool(kept[-1:].all()))


def _is_portrait(glance: Detections, width: int, height: int) -> bool:
    if np.count_nonzero(glance.scores >= HINT_SCORE) != 1 or glance.scores[0] < SURE_SCORE:
        return False
    left, top, right, bottom = glance.boxes[0]
    return bool(max((right - left) / width, (bottom - top) / height) >= PORTRAIT_SHARE)


def _is_strip(found: Detections, width: int, height: int) -> bool:
    """A scan of one cereal leaf, which the finder sees as a row of stretches, each longer than the frame is wide."""
    narrow = max(width, height) >= STRIP_ASPECT * min(width, height)
    return narrow and bool((long_sides(found.boxes[found.scores >= HINT_SCORE]) > 1.5 * min(width, height)).any())


def _is_alone(second_glance: Detections) -> bool:
    return bool(np.count_nonzero(second_glance.scores >= HINT_SCORE) <= 2)


def merged(large: Detections, close: Detections, limit: int = MAX_ORGANS) -> Detections:
    """A large box is either a whole plant, whose leaves the close look found, or a leaf, of which it found parts."""
    within = _centred_within(close.boxes, large.boxes)
    small = box_areas(close.boxes)[:, None] < LEAF_OF_PLANT_SHARE * box_areas(large.boxes)
    leaves = (within & small & (close.scores[:, None] >= SURE_SCORE)).sum(axis=0)
    is_leaf = leaves < LEAVES_IN_A_PLANT
    less_sure = close.scores[:, None] < large.scores - 0.1
    parts = within & is_leaf & (large.scores >= SURE_SCORE) & (less_sure | (~small & (large.scores >= 0.75)))
    return without_doubles(large[is_leaf] + close[~parts.any(axis=1)], limit)


def _centred_within(boxes: Array, large: Array) -> Array:
    """Whether each box's centre lies well inside the ellipse that fills each large box, as an N x M matrix."""
    offsets = (boxes[:, None, :2] + boxes[:, None, 2:] - large[:, :2] - large[:, 2:]) / (large[:, 2:] - large[:, :2])
    return np.asarray(np.square(offsets).sum(axis=2) < 0.8**2)
