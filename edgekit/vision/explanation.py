"""The explanation map, after Ghosal et al. 2018, fast on a CPU. `backends.reference` defines what it must equal."""

import cv2
import numpy as np

from edgekit.records import Array, Mask
from edgekit.vision.steps import Steps

RIM_PX = 3
"""Every leaf's outline excites the first layer, so the pixels this near to it are left out."""
_RIM = np.ones((2 * RIM_PX + 1,) * 2, np.uint8)
_CELLS_PER_ROW = 32
"""One cell's maps are too few for SIMD, so cells are worked on in rows of this many."""


def interior(mask: Mask, rows: int) -> Mask:
    """Which of the first layer's cells lie well inside the organ: a crop's mask there, else 0."""
    stride = len(mask) // rows
    return cv2.erode(mask, _RIM)[::stride, ::stride]


def severity_index(explanation: Mask, mask: Mask) -> float:
    """Ghosal's severity, 0 to 100: the map's mean brightness over the organ. It is an index, not an area."""
    enlarged = cv2.resize(explanation, mask.shape, interpolation=cv2.INTER_NEAREST_EXACT)
    return min(100 * cv2.mean(enlarged, mask)[0] / 255, 100.0)


class Explainer:
    """Takes the first layer's maps as floats or, given their `steps`, as the INT8 graph's own bytes."""

    def __init__(self, thresholds: Array, gains: Array, top_k: int, steps: Steps | None = None) -> None:
        limits = steps.to_bytes(thresholds) if steps else thresholds.astype(np.float32)
        self._thresholds = np.tile(limits, _CELLS_PER_ROW)
        self._gains = (gains * (steps.scale if steps else 1)).astype(np.float32)
        self._top_k = min(top_k, len(thresholds) - 1)

    def __call__(self, features: Array, mask: Mask, class_index: int) -> Mask:
        """`features` is rows x columns x maps."""
        rows, columns, maps = features.shape
        inside = (interior(mask, rows) > 0).ravel().nonzero()[0]
        explanation = np.zeros(rows * columns, np.uint8)
        if count := len(inside):
            excess = np.empty((count + -count % _CELLS_PER_ROW, maps), features.dtype)
            features.reshape(-1, maps).take(inside, 0, excess[:count], "clip")
            excess[count:] = self._thresholds[:maps]
            wide = excess.reshape(-1, _CELLS_PER_ROW * maps)
            np.subtract(np.maximum(wide, self._thresholds, out=wide), self._thresholds, out=wide)
            gains = self._gains[class_index]
            importance = gains * cv2.reduce(wide, 0, cv2.REDUCE_SUM, dtype=cv2.CV_32F).reshape(-1, maps).sum(axis=0)
            *top, left_out = importance.argsort()[: -self._top_k - 2 : -1].tolist()
            weights = importance[top] - importance[left_out]
            if weights[0] > 0:
                level = (255 / weights.sum() * weights * gains[top]) @ excess[:count].T[top]
                explanation[inside] = cv2.convertScaleAbs(level[None])[0]
        return explanation.reshape(rows, columns)
