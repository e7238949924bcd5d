"""What xPLNet sees, and Algorithm 1 of Ghosal et al. 2018 read literally. docs/papers.md lists the choices made."""

import cv2
import numpy as np

from edgekit.records import Array, Image, Mask


def over_leaf(explanation: Mask, mask: Mask) -> Mask:
    """xPLNet's map at the crop's size, and black beside the leaf."""
    return cv2.resize(explanation, mask.shape, interpolation=cv2.INTER_NEAREST_EXACT) * (mask > 0)


def leaf_on_black(crop: Image, mask: Mask, size_px: int) -> tuple[Image, Mask]:
    """xPLNet's input, and which of its pixels are mostly leaf."""
    size = size_px, size_px
    pixels = cv2.resize(cv2.bitwise_and(crop, crop, mask=mask), size, interpolation=cv2.INTER_AREA)
    return pixels, cv2.resize((mask > 0) * np.uint8(255), size, interpolation=cv2.INTER_AREA) > 127


def explanation_map(features: Array, leaf: Mask, threshold: float, top_k: int) -> Array:
    """The mean of the `top_k` most important of rows x columns x maps, weighted by their importance.

    A map's importance is its mean over those pixels of the leaf where it passes the threshold.
    """
    on_leaf = features[leaf]
    active = on_leaf > threshold
    importance = (on_leaf * active).sum(axis=0) / np.maximum(active.sum(axis=0), 1)
    top = np.argsort(-importance, kind="stable")[:top_k]
    if not importance.any():
        return np.zeros(leaf.shape)
    return np.asarray(features[..., top] @ importance[top] / importance[top].sum())
