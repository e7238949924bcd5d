"""A picture that leaves are laid on, which remembers whose each pixel is."""

import math

import cv2
import numpy as np

from edgekit.records import Array, Image, Mask
from edgekit.scenes.leaves import Cutout
from edgekit.scenes.texture import blend, shade

_SHADOW_REACH = 0.045
"""How far a shadow falls to the right and downwards, as a share of the leaf's length."""


class Canvas:
    """A copy of `background`, with the truth about every leaf placed on it. Later leaves cover earlier ones."""

    def __init__(self, background: Image) -> None:
        self.image: Image = background.copy()
        self.instances: Array = np.zeros(background.shape[:2], np.int32)
        """0 for the background; otherwise the id that `place` returned."""
        self.lesion: Mask = np.zeros(background.shape[:2], bool)
        self._placed = 0

    def place(
        self,
        cutout: Cutout,
        centre_xy: tuple[float, float],
        length_px: float,
        angle_deg: float,
        *,
        shadow: float = 0.4,
        mirror: bool = False,
    ) -> int:
        """Lay a cutout down, scaled to be `length_px` wide and turned clockwise, and return its id, counted from 1.

        `shadow` is the darkness of its shadow, from 0 to 1. `mirror` swaps its two sides and leaves the tip in place.
        A leaf that falls outside the canvas still uses up an id.
        """
        self._placed += 1
        height, width = cutout.alpha.shape
        extent = np.array([length_px, length_px * height / width])
        cos, sin = math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))
        turn = np.array([[cos, -sin], [sin, cos]]) * (1, -1 if mirror else 1)
        reach = max(1, round(_SHADOW_REACH * length_px)) if shadow > 0 else 0
        half = np.abs(turn) @ extent / 2 + 1
        left, top = np.maximum(np.floor(centre_xy - half), 0).astype(int).tolist()
        right, bottom = np.minimum(np.ceil(centre_xy + half) + 2 * reach, self.lesion.shape[::-1]).astype(int).tolist()
        if right <= left or bottom <= top:
            return self._placed

        image, alpha, lesion = _shrunk(cutout, length_px / width)
        source_wh = np.array(alpha.shape[::-1])
        linear = turn * (extent / source_wh)
        matrix = np.column_stack([linear, np.subtract(centre_xy, (left, top)) - linear @ (source_wh - 1) / 2])
        size_wh = right - left, bottom - top
        image = cv2.warpAffine(image, matrix, size_wh, borderMode=cv2.BORDER_REPLICATE)
        alpha, lesion = cv2.warpAffine(alpha, matrix, size_wh), cv2.warpAffine(lesion, matrix, size_wh)

        region = np.s_[top:bottom, left:right]
        opacity = alpha.astype(np.float32) / 255
        under = self.image[region]
        if reach:
            # A box filter anchored at its far corner both softens the outline and shifts it.
            side = 2 * reach
            cast = cv2.blur(opacity, (side, side), anchor=(side - 1, side - 1), borderType=cv2.BORDER_CONSTANT)
            under = shade(under, 1 - shadow * cast)
        self.image[region] = blend(under, image, opacity)
        covered = alpha >= 128
        np.copyto(self.instances[region], self._placed, where=covered)
        np.copyto(self.lesion[region], lesion >= 128, where=covered)
        return self._placed


def _shrunk(cutout: Cutout, scale: float) -> list[Array]:
    """Image, alpha and lesion as uint8, small enough that a bilinear warp to `scale` skips no pixel."""
    layers = [cutout.image, cutout.alpha, cutout.lesion.astype(np.uint8) * np.uint8(255)]
    # Exact halving is several times faster than averaging areas at any other ratio.
    while scale < 0.67 and min(layers[1].shape) >= 2:
        half_wh = layers[1].shape[1] // 2, layers[1].shape[0] // 2
        layers = [cv2.resize(layer, half_wh, interpolation=cv2.INTER_LINEAR) for layer in layers]
        scale *= 2
    return layers
