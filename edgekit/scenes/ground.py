"""The sunlit ground under a row of plants, with their shadows on it."""

import cv2
import numpy as np

from edgekit.records import Array, Image
from edgekit.scenes.canvas import Canvas
from edgekit.scenes.plants import SUN_DEG, GrownLeaf
from edgekit.scenes.soil import render_soil
from edgekit.scenes.texture import blend, blur, flat, noise, shade

_LOAM = (64, 86, 106)
_TILE_PX, _SEAM_PX = 1024, 24
_LIGHT_SCALE = 4
"""Light varies slowly, so it is worked out at a lower resolution."""
_SHADOW_OFFSET_PX = 34


def render_ground(rng: np.random.Generator, height: int, width: int, leaves: list[GrownLeaf]) -> Image:
    """Soil for a strip of any length. It is made in tiles, because its float layers are many times its own size."""
    ground = np.zeros((height, width, 3), np.uint8)
    light = _light(rng, height // _LIGHT_SCALE, -(-width // _LIGHT_SCALE), leaves)
    fade_in = np.tile(np.linspace(0, 1, _SEAM_PX, dtype=np.float32), (height, 1))
    for left in range(0, max(width - _SEAM_PX, 1), _TILE_PX - _SEAM_PX):
        region = ground[:, left : left + _TILE_PX]
        size_wh = region.shape[1], height
        tile = render_soil(rng, height, size_wh[0], colour=_LOAM, clod_px=44, light_deg=SUN_DEG)
        tile = shade(tile, cv2.resize(light[:, left // _LIGHT_SCALE : (left + _TILE_PX) // _LIGHT_SCALE], size_wh))
        # The camera is focused on the leaves, so the ground is a little soft.
        tile = cv2.GaussianBlur(tile, (5, 5), 0.9)
        if left:
            tile[:, :_SEAM_PX] = blend(region[:, :_SEAM_PX], tile[:, :_SEAM_PX], fade_in)
        region[:] = tile
    return ground


def _light(rng: np.random.Generator, height: int, width: int, leaves: list[GrownLeaf]) -> Array:
    """The ground's brightness: dry and pale at the edges, damp along the row, and dark under the leaves."""
    shadows = Canvas(flat((height, width), (0, 0, 0)))
    for leaf in leaves:
        x, y = np.add(leaf.centre_xy, _SHADOW_OFFSET_PX) / _LIGHT_SCALE
        shadows.place(leaf.cutout, (x, y), leaf.length_px / _LIGHT_SCALE, leaf.angle_deg, shadow=0)
    shaded = (shadows.instances > 0).astype(np.uint8)
    for leaf in leaves:
        # A stalk rises from the crown, where its shadow touches it.
        offset = np.linspace(0, _SHADOW_OFFSET_PX, len(leaf.stalk))[:, None]
        cv2.polylines(shaded, [((leaf.stalk + offset) / _LIGHT_SCALE).astype(np.int32)], False, (1,), 2)
    across = np.linspace(-1, 1, height)[:, None] + 0.1 * noise(rng, shaded.shape, height / 5)
    damp = np.exp(-((across / 0.62) ** 4))
    return np.asarray((1.22 - 0.3 * damp) * (1 - 0.42 * blur(shaded, 1.3)) * (1 - 0.25 * blur(shaded, 12)), np.float32)
