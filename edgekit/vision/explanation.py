"""The explanation map, after Ghosal et al. 2018, fast on a CPU. `backends.reference` defines what it must equal."""

import cv2
import numpy as np

from edgekit.records import Array, Mask
from edgekit.vision.steps import Steps

RIM_PX = 3
"""Every leaf's outline excites the first layer, so the pixels this near to it are left out."""
_RIM = np.ones((2 * RIM_PX + 1,) * 2, np.uint8)


def interior(mask: Mask, rows: int) -> Mask:
    """Which of the first layer's cells lie well inside the organ: a crop's mask there, else 0."""
    stride = len(mask) // rows
    return np.ascontiguousarray(cv2.erode(mask, _RIM)[::stride, ::stride])


class Explainer:
    """Takes the first layer's maps as floats or, given their `steps`, as the INT8 graph's own bytes."""

    def __init__(self, thresholds: Array, gains: Array, top_k: int, steps: Steps | None = None) -> None:
        self._thresholds = steps.to_bytes(thresholds) if steps else thresholds.astype(np.float32)
        self._gains = gains * (steps.scale if steps else 1)
        self._top_k = min(top_k, len(thresholds) - 1)
        self._tiled = self._thresholds[None]

    def __call__(self, features: Array, mask: Mask, class_index: int) -> Mask:
        """`features` is rows x columns x maps."""
        rows, columns, maps = features.shape
        inside = np.flatnonzero(interior(mask, rows) > 0)
        explanation = np.zeros(rows * columns, np.uint8)
        if len(inside):
            if len(self._tiled) < rows * columns:  # OpenCV is several times quicker than NumPy, but cannot broadcast
                self._tiled = np.tile(self._thresholds, (rows * columns, 1))
            excess = features.reshape(-1, maps).take(inside, axis=0)
            cv2.subtract(cv2.max(excess, self._tiled[: len(inside)], excess), self._tiled[: len(inside)], excess)
            gains = self._gains[class_index]
            importance = gains * cv2.reduce(excess, 0, cv2.REDUCE_SUM, dtype=cv2.CV_32F)[0]
            ranked = np.argsort(-importance)
            top = ranked[: self._top_k]
            weights = importance[top] - importance[ranked[self._top_k]]
            if (total := weights.sum()) > 0:
                factors = (255 / total * weights * gains[top]).astype(np.float32)
                level = sum(excess[:, each] * factor for each, factor in zip(top, factors, strict=True))
                explanation[inside] = cv2.convertScaleAbs(np.asarray(level)[None])[0]
        return explanation.reshape(rows, columns)
