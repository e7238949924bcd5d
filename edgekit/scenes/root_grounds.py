"""What lies behind a root slice: a harvested plot, grass, cloth or a table."""

import cmath
import math
from collections.abc import Sequence

import cv2
import numpy as np

from edgekit.records import Image
from edgekit.scenes.canvas import Canvas
from edgekit.scenes.leaves import Cutout, render_leaf
from edgekit.scenes.root_props import any_colour, put, render_cloth, render_limb, render_rag
from edgekit.scenes.root_slices import BARKS, render_slice
from edgekit.scenes.soil import render_soil
from edgekit.scenes.texture import flat, noise, rough_noise, shade, vary

OFFCUT_SHARE = 0.065
"""Of the photo's long side, at most: slices that were thrown on the ground, and are not what the photo is of."""
_MOST_PX = 512
_WOODS = [(70, 110, 160), (40, 60, 96), (140, 180, 210), (130, 134, 138)]


def render_root_ground(rng: np.random.Generator, width: int, height: int, backdrops: Sequence[Image]) -> Image:
    """`backdrops` are photos without root slices. If there are any, a third of the grounds are cut from them."""
    scale = min(1, _MOST_PX / max(width, height)) * rng.uniform(0.55, 1)
    size = max(16, round(height * scale)), max(16, round(width * scale))
    kind = rng.choice(["soil", "grass", "cloth", "table"], p=(0.5, 0.12, 0.18, 0.2))
    if backdrops and rng.random() < 1 / 3:
        ground = _part_of(rng, backdrops[int(rng.integers(len(backdrops)))], size)
    elif kind == "cloth":
        ground = render_cloth(rng, size)
    elif kind == "table":
        ground = _table(rng, size)
    else:
        ground = render_soil(rng, *size, clod_px=max(size) * rng.uniform(0.025, 0.09))
        _grow_grass(rng, ground, int(rng.integers(200, 700) if kind == "grass" else rng.integers(40)))
    if kind in ("soil", "grass") and rng.random() < 0.75:
        ground = _littered(rng, ground)
    return cv2.resize(ground, (width, height))


def _part_of(rng: np.random.Generator, photo: Image, size_hw: tuple[int, int]) -> Image:
    photo = np.rot90(photo, int(rng.integers(4)))
    height, width = (math.ceil(side * rng.uniform(0.6, 1)) for side in photo.shape[:2])
    top, left = rng.integers(photo.shape[0] - height + 1), rng.integers(photo.shape[1] - width + 1)
    return cv2.resize(photo[top : top + height, left : left + width], size_hw[::-1])


def _table(rng: np.random.Generator, size: tuple[int, int]) -> Image:
    wooden = rng.random() < 0.5
    colour = vary(rng, _WOODS[rng.integers(len(_WOODS))]) if wooden else any_colour(rng)
    grain = rough_noise(rng, size, max(size) * rng.uniform(0.01, 0.05), 20 if wooden else 1)
    return shade(flat(size, colour), 0.9 + rng.uniform(0, 0.1 * wooden + 0.03) * grain + 0.05 * noise(rng, size, 200))


def _grow_grass(rng: np.random.Generator, ground: Image, blades: int) -> None:
    green, side = (50, 120, 80) if rng.random() < 0.7 else (100, 150, 170), max(ground.shape)
    for _ in range(8):
        steps = rng.normal(0, 0.025, (blades // 8, 1, 2)) + rng.normal(0, 0.008, (blades // 8, 4, 2))
        points = (side * (rng.random((blades // 8, 1, 2)) + steps.cumsum(axis=1))).astype(np.int32)
        cv2.polylines(ground, list(points), False, vary(rng, green, 2).tolist(), int(rng.integers(1, 3)), cv2.LINE_AA)


def _littered(rng: np.random.Generator, ground: Image) -> Image:
    """After harvest: heaps of roots, stems, leaves, boots, sacks and offcuts."""
    canvas, (height, width) = Canvas(ground), ground.shape[:2]
    side = max(height, width)

    def heap(cutout: Cutout, length_px: float, most: int) -> None:
        middle, spread = complex(*rng.uniform(0, (width, height))), side * rng.uniform(0.05, 0.3)
        for _ in range(rng.integers(1, most + 1)):
            centre = middle + complex(*rng.normal(0, spread, 2))
            put(canvas, cutout, centre, length_px * rng.uniform(0.4, 1), cmath.rect(1, rng.uniform(0, 7)))

    bark = vary(rng, BARKS[rng.integers(len(BARKS))])
    heap(render_limb(rng, side / 4, rng.uniform(0.12, 0.3), bark, 0.12), side * rng.uniform(0.12, 0.35), 14)
    if rng.random() < 0.5:
        heap(render_limb(rng, side / 2, 0.04, vary(rng, (110, 130, 140)), 0.1), side / 2, 5)
    if rng.random() < 0.5:
        heap(render_leaf(rng, 48, 0), side * rng.uniform(0.06, 0.2), 12)
    if rng.random() < 0.3:
        heap(render_limb(rng, side / 4, 0.35, vary(rng, (36, 30, 28), 2), 0.04), side / 2, 2)
    if rng.random() < 0.4:
        heap(render_rag(rng, side / 5), side * rng.uniform(0.03, 0.35), 3)
    if rng.random() < 0.6:
        heap(render_slice(rng, 20, 0)[1], 1.15 * OFFCUT_SHARE * side, 12)
    return canvas.image
