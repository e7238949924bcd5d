"""The explanation in plain float64 NumPy. Too slow to scout with, it is what every backend must match."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgekit.graphs.first_layer import FirstLayer
from edgekit.manifest import Explanation
from edgekit.records import BACKGROUND, Array, Image, Mask
from edgekit.vision.crops import INPUT_SCALE, INPUT_ZERO
from edgekit.vision.explanation import RIM_PX


def reference_features(layer: FirstLayer, levels: Image) -> Array:
    """The maps of a first layer that ends in a ReLU, rows x columns x maps."""
    top, left, bottom, right = layer.pads
    padded = np.pad((levels.astype(np.float64) - INPUT_ZERO) * INPUT_SCALE, ((top, bottom), (left, right), (0, 0)))
    patches = sliding_window_view(padded, layer.kernel.shape[2:], axis=(0, 1))[:: layer.stride, :: layer.stride]
    return np.asarray(
        np.maximum(np.tensordot(patches, layer.kernel.astype(np.float64), ([2, 3, 4], [1, 2, 3])) + layer.bias, 0)
    )


def reference_explanation(features: Array, mask: Mask, class_index: int, spec: Explanation) -> Array:
    """The map from 0 to 255, not yet rounded."""
    stride = len(mask) // len(features)
    neighbourhoods = sliding_window_view(np.pad(mask, RIM_PX, mode="edge"), (2 * RIM_PX + 1, 2 * RIM_PX + 1))
    inside = (neighbourhoods != BACKGROUND).all(axis=(2, 3))[::stride, ::stride]

    excess = np.maximum(features - np.array(spec.thresholds), 0) * np.array(spec.gains[class_index]) * inside[..., None]
    importance = excess.sum(axis=(0, 1))
    # Each of the top maps weighs its lead over the best map left out, so a near tie cannot make the picture jump.
    best_left_out = np.sort(importance)[::-1][min(spec.top_k, len(importance) - 1)]
    weights = np.maximum(importance - best_left_out, 0)
    if weights.sum() == 0:
        return np.zeros(inside.shape)
    return np.asarray(255 * np.minimum(excess @ weights / weights.sum(), 1))
