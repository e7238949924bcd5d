"""Bare ground, seen from above."""

import cv2
import numpy as np

from edgekit.records import Array, Image
from edgekit.scenes.texture import Colour, blend, blur, flat, noise, rough_noise, shade, slope_towards, tint, vary

_EARTHS = [(66, 92, 122), (52, 72, 98), (62, 88, 138), (102, 112, 120), (42, 48, 58), (118, 152, 180), (88, 116, 142)]
_STRAW = (122, 164, 188)


def render_soil(
    rng: np.random.Generator,
    height: int,
    width: int,
    *,
    colour: Colour | None = None,
    clod_px: float | None = None,
    light_deg: float | None = None,
) -> Image:
    """Clods, pebbles and straw, lit from `light_deg` (clockwise from +x). Whatever is not given is drawn at random."""
    size = height, width
    earth = vary(rng, _EARTHS[rng.integers(len(_EARTHS))], 0.45) if colour is None else np.array(colour)
    clod_px = rng.uniform(9, 48) if clod_px is None else clod_px
    light_deg = rng.uniform(0, 360) if light_deg is None else light_deg

    image = tint(flat(size, earth * 0.8), earth * 1.1 + 10, 0.55 + 0.2 * rough_noise(rng, size, clod_px * 7))
    relief = _clods(rng, size, clod_px)
    litter, cover = _litter(rng, size, clod_px, earth)
    image = blend(image, litter, cover)
    relief = relief * (1 - 0.4 * blur(cover, 1.5)) + 0.2 * clod_px * blur(cover, clod_px / 14)
    # Little light reaches the hollows between clods.
    prominence = (relief - cv2.blur(relief, (int(clod_px) | 1, int(clod_px) | 1))) / clod_px
    light = 1 + 0.42 * np.tanh(1.3 * slope_towards(relief, light_deg)) + np.clip(2.2 * prominence, -0.5, 0.12)
    return shade(image, light + 0.06 * noise(rng, size, 1.3))


def _clods(rng: np.random.Generator, size: tuple[int, int], clod_px: float) -> Array:
    """Height in pixels: rounded lumps of three sizes, each lying on the finer ones, in crumbs."""
    relief = 0.04 * clod_px * rough_noise(rng, size, clod_px / 3)
    for grain_px, rarity in ((clod_px / 4, 0.3), (clod_px / 1.8, 0.7), (clod_px * 1.2, rng.uniform(0.7, 1.5))):
        lumps = np.maximum(rough_noise(rng, size, grain_px) - rarity, 0)
        relief += 0.3 * grain_px * np.tanh(2 * lumps)
    return relief


def _litter(rng: np.random.Generator, size: tuple[int, int], clod_px: float, earth: Array) -> tuple[Image, Array]:
    """Pebbles and straw, and how far they cover each pixel."""
    image, cover = flat(size, earth), np.zeros(size, np.uint8)
    room = size[0] * size[1] / clod_px**2
    for _ in range(rng.poisson(room * rng.uniform(0.01, 0.09))):
        turn = np.linspace(0, 2 * np.pi, 8, endpoint=False) + rng.uniform(0, 1)
        radii = clod_px * rng.uniform(0.08, 0.4) * rng.uniform(0.7, 1.2, (8, 1)) * rng.uniform(0.7, 1.3, 2)
        corners = (rng.uniform(0, size[::-1]) + radii * np.column_stack([np.cos(turn), np.sin(turn)])).astype(np.int32)
        cv2.fillPoly(image, [corners], vary(rng, earth * 0.6 + 62, 0.8).tolist(), cv2.LINE_AA)
        cv2.fillPoly(cover, [corners], (255,), cv2.LINE_AA)
    for _ in range(rng.poisson(room * rng.uniform(0, 0.06))):
        steps = rng.normal(0, 0.4 * clod_px, 2) + rng.normal(0, 0.06 * clod_px, (4, 2))
        stalk = (rng.uniform(0, size[::-1]) + np.cumsum(steps, axis=0)).astype(np.int32)
        thickness = max(1, round(clod_px * rng.uniform(0.03, 0.1)))
        cv2.polylines(image, [stalk], False, vary(rng, (earth + _STRAW) / 1.8, 0.8).tolist(), thickness, cv2.LINE_AA)
        cv2.polylines(cover, [stalk], False, (255,), thickness, cv2.LINE_AA)
    return image, cover.astype(np.float32) / 255
