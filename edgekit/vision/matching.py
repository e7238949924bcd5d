"""Which of a frame's boxes shows an organ that was seen before: by where it lies, and by what it looks like."""

import cv2
import numpy as np

from edgekit.records import Array, Mask
from edgekit.vision.boxes import box_areas, long_sides
from edgekit.vision.pacing import Look

MIN_IOU = 0.25
NEARBY = 0.1
"""The affinity of boxes of one size that lie close, but do not overlap enough."""
_PART_OF = 0.3
"""The affinity of a box and a large part of it."""
_EDGE_SHARE = 0.006
"""Of the frame's long side: the error of a box's edge, and of the motion."""
_FACE_PX, _FACE_SHARE, _SEARCH_SHARE = 20, 0.7, 1.1
_OUTWARD = np.array([-1, -1, 1, 1])


def cut_edges(boxes: Array, size_wh: tuple[int, int]) -> Array:
    """N x 4: which edges of each box lie at the frame's edge, or beyond."""
    return np.asarray((boxes - (0, 0, *size_wh)) * _OUTWARD > -_EDGE_SHARE * max(size_wh))


def are_whole(boxes: Array, size_wh: tuple[int, int]) -> Array:
    return np.asarray(~cut_edges(boxes, size_wh).any(axis=1))


def clipped(boxes: Array, size_wh: tuple[int, int]) -> Array:
    return np.asarray(boxes.clip(0, size_wh * 2))


def extended(boxes: Array, edges: Array, to: Array) -> Array:
    """Boxes with the chosen edges moved out to those of other boxes, and never in."""
    return np.asarray(np.where(edges & ((to - boxes) * _OUTWARD > 0), to, boxes))


def affinities(expected: Array, unseen_edges: Array, found: Array, size_wh: tuple[int, int]) -> Array:
    """Expected x found, from 0 to 1. An organ may reach any way beyond an edge that was never in view."""
    slack = _EDGE_SHARE * max(size_wh) * _OUTWARD
    expected, found = clipped(expected, size_wh), found.astype(float)
    in_view = box_areas(expected) > 0
    distances = np.abs((expected[:, None] - found).reshape(len(expected), len(found), 2, 2).mean(axis=2)).max(axis=2)
    lengths = long_sides(expected)[:, None], long_sides(found)
    rows, columns = np.nonzero(in_view[:, None] & (distances < 1.5 * np.maximum(*lengths) + slack[-1]))
    old, new = expected[rows] + slack, found[columns] + slack

    def shared(boxes: Array) -> Array:
        sides = np.minimum(boxes[:, 2:], new[:, 2:]) - np.maximum(boxes[:, :2], new[:, :2])
        return np.asarray(sides.clip(min=0).prod(axis=1))

    def iou(boxes: Array) -> Array:
        return np.asarray(shared(boxes) / (box_areas(boxes) + box_areas(new) - shared(boxes)))

    smaller, larger = np.sort([box_areas(old), box_areas(new)], axis=0)
    is_entering = unseen_edges[rows].any(axis=1) & (shared(old) > 0.5 * box_areas(old))
    is_part = (shared(old) > 0.8 * smaller) & (is_entering | (smaller > 0.25 * larger))
    grown = is_entering * iou(extended(old, unseen_edges[rows], new))
    overlap = np.maximum(iou(old), (iou(old) + grown) / 2)
    pairs = np.zeros(distances.shape)
    pairs[rows, columns] = np.max(
        [overlap * (overlap >= MIN_IOU), _PART_OF * is_part, NEARBY * (smaller > 0.6 * larger)], axis=0
    )
    return pairs


def face(look: Look, box: Array) -> Mask:
    """The middle of a box, by which to know it again."""
    return _middle(look, box, _FACE_SHARE)


def likeness(known: Mask, look: Look, box: Array) -> float:
    """Up to 1: how well a face fits anywhere near the middle of a box."""
    return float(cv2.matchTemplate(_middle(look, box, _SEARCH_SHARE), known, cv2.TM_CCOEFF_NORMED).max())


def _middle(look: Look, box: Array, share: float) -> Mask:
    left, top, right, bottom = (box * np.tile(np.divide(look.sketch.shape[::-1], look.size_wh), 2)).tolist()
    size_wh = max(2, round((right - left) * share)), max(2, round((bottom - top) * share))
    pixels = cv2.getRectSubPix(look.sketch, size_wh, ((left + right - 1) / 2, (top + bottom - 1) / 2))
    side = round(_FACE_PX * share / _FACE_SHARE)
    return cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)
