"""Synthetic photos of cassava root slices, in which every outline and lesion is known."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edgekit.records import Array, Box, Image, Mask
from edgekit.scenes.canvas import Canvas
from edgekit.scenes.leaves import render_leaf
from edgekit.scenes.root_grounds import render_root_ground
from edgekit.scenes.root_props import any_colour, any_skin, place_hand, put, render_label, render_limb, render_rag
from edgekit.scenes.root_slices import BARKS, render_slice
from edgekit.scenes.texture import noise, shade, vary
from edgekit.vision.boxes import mask_box

MOST_SLICES = 12


@dataclass(frozen=True, slots=True)
class RootPhoto:
    image: Image
    instances: Mask
    """0, or the slice whose cut face a pixel shows, counted from 1."""
    lesion: Mask
    """bool."""
    decoy_xyxy: Box | None
    """In a photo without slices, the rag, stone or other thing that may lie where one would."""

    @property
    def mask(self) -> Mask:
        """BACKGROUND, HEALTHY or LESION."""
        return np.asarray((self.instances > 0).view(np.uint8) + self.lesion)

    @property
    def necrosis_pct(self) -> list[float]:
        """Of each slice's visible part, largest first."""
        areas = np.bincount(self.instances.ravel())[1:]
        necrotic = np.bincount(self.instances[self.lesion], minlength=len(areas) + 1)[1:]
        return [float(100 * necrotic[index] / areas[index]) for index in np.argsort(-areas) if areas[index]]


def any_necrosis_pct(rng: np.random.Generator) -> float:
    """Often clean, mostly under 10%, and now and then rotten."""
    kind = rng.random()
    if kind < 0.24:
        return 0.0
    return float(rng.uniform(25, 98) if kind > 0.91 else min(rng.lognormal(math.log(3.5), 1.1), 60))


def render_root_photo(
    rng: np.random.Generator,
    width: int,
    height: int,
    necrosis_pct: Sequence[float] | None = None,
    *,
    backdrops: Sequence[Image] = (),
) -> RootPhoto:
    """A photo with one slice for each value of `necrosis_pct`; by default, mostly one, and sometimes none or several.

    Fingers and the frame may hide part of a slice, so the truth is the result's `necrosis_pct`.
    `backdrops` are photos without root slices, which some scenes take as their ground.
    """
    if necrosis_pct is None:
        count = rng.choice([0, 1, int(rng.integers(2, MOST_SLICES + 1))], p=(0.15, 0.7, 0.15))
        necrosis_pct = [any_necrosis_pct(rng) for _ in range(count)]
    if len(necrosis_pct) > MOST_SLICES or not all(0 <= pct <= 100 for pct in necrosis_pct):
        raise ValueError(f"A photo holds up to {MOST_SLICES} slices, each with 0 to 100% necrosis.")
    held = len(necrosis_pct) <= 1 and rng.random() < 0.6
    # A camera that exposes for white flesh leaves the ground dark.
    ground_gain = rng.uniform(0.25, 0.7) if rng.random() < 0.3 + 0.25 * held else rng.uniform(0.7, 1.1)
    canvas = Canvas(cv2.convertScaleAbs(render_root_ground(rng, width, height, backdrops), alpha=ground_gain))
    spots = _spots(rng, width, height, max(len(necrosis_pct), 1))
    centre, radius = spots[0]
    for _ in range(rng.poisson(0.6)):
        _place_prop(rng, canvas, centre + _any_heading(rng) * radius * rng.uniform(1, 2), radius * rng.uniform(0.5, 1))
    skin = any_skin(rng) * rng.uniform(min(ground_gain + 0.2, 1), 1)
    wrist = place_hand(rng, canvas, centre, radius, skin) if held else None
    decoy = None
    if not necrosis_pct and rng.random() < 0.55:
        decoy_id = _place_prop(rng, canvas, centre, radius)
        decoy = mask_box(canvas.instances == decoy_id)

    ids = []
    for (centre, radius), pct in zip(spots, necrosis_pct, strict=False):
        body, face = render_slice(rng, 2 * radius, pct)
        length, heading = face.alpha.shape[1], _any_heading(rng)
        put(canvas, body, centre, length, heading, shadow=rng.uniform(0.1, 0.6))
        ids.append(put(canvas, face, centre, length, heading, shadow=0))
    for _ in range(rng.choice([0, 0, 0, 1, 1, 2]) if wrist else 0):
        outwards, length = _any_heading(rng), radius * rng.uniform(1.2, 1.9)
        finger = render_limb(rng, length, rng.uniform(0.24, 0.32), skin, 0.03, nail=True)
        put(canvas, finger, centre + outwards * (radius * rng.uniform(0.55, 0.95) + length / 2), length, -outwards)

    numbers = np.zeros(max([canvas.instances.max(), *ids]) + 1, np.uint8)
    numbers[ids] = np.arange(1, len(ids) + 1)
    instances = numbers[canvas.instances]
    return RootPhoto(_photographed(rng, canvas.image, radius), instances, canvas.lesion & (instances > 0), decoy)


def _any_heading(rng: np.random.Generator) -> complex:
    return cmath.rect(1, rng.uniform(0, 2 * math.pi))


def _spots(rng: np.random.Generator, width: int, height: int, count: int) -> list[tuple[complex, float]]:
    """The centre and radius of each slice. Several lie in loose rows, and may touch."""
    if count == 1:
        radius = min(width, height) * (rng.uniform(0.22, 0.42) if rng.random() < 0.8 else rng.uniform(0.14, 0.58))
        room = np.maximum(np.array([width, height]) / 2 - radius, 0.1 * radius)
        return [(complex(width, height) / 2 + complex(*rng.uniform(-room, room)), radius)]
    columns = math.ceil(math.sqrt(count * width / height))
    rows = math.ceil(count / columns)
    pitch = min(width / columns, height / rows) * rng.uniform(0.8, 1)
    spots = []
    for cell in rng.permutation(rows * columns)[:count].tolist():
        place = complex(cell % columns - (columns - 1) / 2, cell // columns - (rows - 1) / 2)
        centre = complex(width, height) / 2 + pitch * (place + complex(*rng.normal(0, 0.05, 2)))
        spots.append((centre, pitch * rng.uniform(0.34, 0.5)))
    return spots


def _place_prop(rng: np.random.Generator, canvas: Canvas, centre: complex, radius: float) -> int:
    kind, length = rng.choice(["rag", "label", "leaf", "root", "stone"], p=(0.35, 0.2, 0.2, 0.1, 0.15)), 2.4 * radius
    if kind == "rag":
        prop = render_rag(rng, length)
    elif kind == "label":
        prop = render_label(rng, length)
    elif kind == "leaf":
        prop = render_leaf(rng, int(np.clip(length, 24, 200)), any_necrosis_pct(rng))
    elif kind == "root":
        length *= 2
        prop = render_limb(rng, length, rng.uniform(0.15, 0.3), vary(rng, BARKS[rng.integers(len(BARKS))]), 0.12)
    else:
        prop = render_limb(rng, length, rng.uniform(0.6, 0.95), any_colour(rng), rng.uniform(0, 0.1))
    return put(canvas, prop, centre, length, _any_heading(rng))


def _photographed(rng: np.random.Generator, image: Image, radius: float) -> Image:
    """Sun or shade, white balance, exposure, focus and sensor noise."""
    size = image.shape[:2]
    light = rng.uniform(0.72, 1.14) * (1 + rng.uniform(0, 0.07) * noise(rng, size, 2.5 * radius))
    if rng.random() < 0.2:
        edge = noise(rng, size, radius * rng.uniform(0.8, 3)) * rng.uniform(2, 14)
        light *= 1 - rng.uniform(0.15, 0.5) * np.clip(edge, 0, 1)
    balance = np.exp(rng.normal(0, 0.045) * np.array([-1.2, 0, 1]) + rng.normal(0, 0.012, 3))
    image = shade(cv2.transform(image, np.diag(balance)), light)
    image = cv2.GaussianBlur(image, (0, 0), 0.3 + radius * 0.014 * rng.random() ** 3)
    grain: Array = rng.uniform(0.5, 4) * rng.standard_normal(size, np.float32)
    return cv2.add(image, cv2.cvtColor(grain, cv2.COLOR_GRAY2BGR), dtype=cv2.CV_8U)
