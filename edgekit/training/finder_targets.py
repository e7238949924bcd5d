"""The maps that the finder should answer a view with."""

from dataclasses import dataclass

import cv2
import numpy as np

from edgekit.records import Array, Boxes, Image
from edgekit.vision.boxes import box_areas
from edgekit.vision.masks import CELL

_SIGMA_SHARE = 0.14
"""The width of an organ's peak, as a share of its box."""
_CROWD = 16
"""A view with fewer organs counts for more, or canopies would drown out the photos of one leaf."""


@dataclass(frozen=True)
class View:
    image: Image
    boxes: Boxes
    centres: Array
    complete: bool
    """Whether every organ in it is marked."""


def finder_targets(view: View) -> dict[str, Array]:
    cells = len(view.image) // CELL
    heat, box_weight = np.zeros((2, cells, cells), np.float32)
    heat_weight = np.ones((cells, cells), np.float32)
    if not view.complete:
        # What is green may be an unmarked leaf, but soil and hands are still known not to be.
        blue, green, red = cv2.split(cv2.resize(view.image, (cells, cells), interpolation=cv2.INTER_AREA))
        heat_weight = np.where(green > np.maximum(blue, red), 0.08, 0.7).astype(np.float32)
    edges = np.ones((cells, cells, 4), np.float32)
    for index in np.argsort(-box_areas(view.boxes)):
        box, centre = view.boxes[index] / CELL, view.centres[index] / CELL
        (left, top), (right, bottom) = box[:2].astype(int), np.ceil(box[2:]).astype(int)
        xs, ys = np.arange(left, right) + 0.5, np.arange(top, bottom)[:, None] + 0.5
        sigma = np.maximum(_SIGMA_SHARE * (box[2:] - box[:2]), 0.55)
        peak = np.exp(-(((xs - centre[0]) / sigma[0]) ** 2 + ((ys - centre[1]) / sigma[1]) ** 2) / 2)
        peak /= peak.max()
        region = np.s_[top:bottom, left:right]
        own = peak > heat[region]
        heat[region][own] = peak[own]
        # A large organ covers many cells, but must not outweigh the small ones by as much.
        heat_weight[region][own & (peak > 0.01)] = min(1.0, float(2.0 / sigma.prod()) ** 0.5)
        rows, columns = np.nonzero(own & (peak > 0.25))
        x, y, near = xs[columns], ys[rows, 0], (top + rows, left + columns)
        edges[near] = np.array([x - box[0], y - box[1], box[2] - x, box[3] - y]).T.clip(min=0.05)
        box_weight[near] = peak[rows, columns] / peak[peak > 0.25].sum() * np.sqrt(np.log2(2 + sigma.prod()))
    boost = np.float32(max(1, np.sqrt(_CROWD / max(len(view.boxes), 2))))
    return {"heat": heat, "heat_weight": boost * heat_weight, "edges": edges, "box_weight": boost * box_weight}
