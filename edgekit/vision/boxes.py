"""Box geometry."""

import cv2
import numpy as np

from edgekit.records import Array, Box, Boxes, Mask


def box_areas(boxes: Array) -> Array:
    return np.asarray((boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1]))


def long_sides(boxes: Array) -> Array:
    return np.asarray(np.maximum(boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1]))


def box_overlap(first: Array, second: Array) -> Array:
    """The area that each of N boxes shares with each of M, as an N x M matrix."""
    sides = np.minimum(first[:, None, 2:], second[None, :, 2:]) - np.maximum(first[:, None, :2], second[None, :, :2])
    sides = np.maximum(sides, 0)
    return np.asarray(sides[..., 0] * sides[..., 1])


def box_iou(first: Array, second: Array) -> Array:
    """Intersection over union of each of N boxes with each of M, as an N x M matrix."""
    shared = box_overlap(first, second)
    return np.asarray(shared / np.maximum(box_areas(first)[:, None] + box_areas(second)[None] - shared, 1e-9))


def mask_box(mask: Mask) -> Box | None:
    """The tightest box around a mask's set pixels, or None if it has none."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return (left, top, left + width, top + height) if width else None


def instance_boxes(instances: Mask) -> tuple[Array, Boxes]:
    """The ids above 0 in a map of instances, and the box of each."""
    height, width = instances.shape
    count = int(instances.max()) + 1
    in_row, in_column = np.zeros((count, height), bool), np.zeros((count, width), bool)
    in_row[instances, np.arange(height)[:, None]] = True
    in_column[instances, np.arange(width)] = True
    ids = np.flatnonzero(in_row[1:].any(axis=1)) + 1
    rows, columns = in_row[ids], in_column[ids]
    edges = [columns.argmax(1), rows.argmax(1), width - columns[:, ::-1].argmax(1), height - rows[:, ::-1].argmax(1)]
    return ids, np.stack(edges, axis=1).astype(np.float32)
