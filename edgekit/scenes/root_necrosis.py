"""Brown streak necrosis of a known area, painted on the cut face of a root."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from edgekit.records import Array, Image, Mask
from edgekit.scenes.texture import blend, blur, depth_inside, flat, noise, rough_noise, shade, tint, vary

# The share of blue, green and red light that dead tissue returns, against sound flesh.
_STAINS = np.array([(0.45, 0.72, 0.85), (0.28, 0.60, 0.78), (0.46, 0.62, 0.76), (0.30, 0.48, 0.64), (0.45, 0.54, 0.58)])
_CORES = np.array(
    [
        (0.36, 0.58, 0.74),
        (0.14, 0.42, 0.64),
        (0.10, 0.30, 0.50),
        (0.20, 0.32, 0.48),
        (0.08, 0.18, 0.32),
        (0.26, 0.32, 0.38),
        (0.11, 0.12, 0.15),
    ]
)
_HALO = (0.68, 0.92, 0.98)


@dataclass(frozen=True, slots=True)
class Face:
    """The polar coordinates of each pixel of a cut face."""

    out: Array
    """0 at the central fibre, 1 under the bark."""
    turn: Array
    """0 to 1 around the fibre."""
    radius_px: float

    def rays(self, rng: np.random.Generator, around: int, outwards: float) -> Array:
        """Noise with so many features around the fibre, and so many between it and the bark."""
        knots = rng.standard_normal((around, int(2 * outwards) + 4), dtype=np.float32)
        return cv2.remap(knots, self.out * outwards, self.turn * around, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)


def paint_necrosis(rng: np.random.Generator, image: Image, face: Face, necrosis_pct: float) -> tuple[Image, Mask]:
    """`image` with this share of the face necrotic, and the bool mask of exactly that. A faint halo is not in it."""
    tissue = face.out <= 1
    area = int(np.count_nonzero(tissue))
    wanted = min(round(area * necrosis_pct / 100), area)
    if wanted <= 0:
        return image, np.zeros(tissue.shape, bool)
    risk = _risk(rng, face, wanted / area)
    lesion = tissue & (risk >= np.partition(risk[tissue], area - wanted)[area - wanted])

    size, radius = lesion.shape, face.radius_px
    flesh = np.array(cv2.mean(image, tissue.view(np.uint8))[:3])
    stain, core, cork = (
        flesh * vary(rng, each[rng.integers(len(each))], 0.7).clip(max=0.86) for each in (_STAINS, _CORES, _CORES)
    )
    halo = blur(lesion, max(radius * rng.uniform(0.015, 0.05), 0.6))
    image = tint(image, flesh * _HALO, rng.uniform(0, 1.5) * halo)
    inwards = 1 - np.exp(depth_inside(lesion) / -max(radius * rng.uniform(0.01, 0.09), 0.8))
    dead = tint(flat(size, stain), core, inwards * (1 + 0.3 * rough_noise(rng, size, radius / 6)))
    dead = tint(dead, cork, inwards * (rough_noise(rng, size, radius * rng.uniform(0.04, 0.2)) - rng.uniform(0, 1.2)))
    # Corky tissue is dry and pitted, with crumbs of starch in it.
    pits = noise(rng, size, radius * rng.uniform(0.015, 0.04))
    dead = tint(dead, flesh * 0.85, 0.7 * inwards * (pits - rng.uniform(0.9, 3)))
    dead = shade(dead, 1 + rng.uniform(0.02, 0.22) * inwards * pits + rng.uniform(0, 0.08) * face.rays(rng, 90, 5))
    return blend(image, dead, blur(lesion, max(radius * (0.004 + 0.022 * rng.random() ** 2), 0.5))), lesion


def _risk(rng: np.random.Generator, face: Face, share: float) -> Array:
    """Specks, patches, arcs or radial streaks. The pixels at most risk become necrotic."""
    size, radius = face.out.shape, face.radius_px
    pattern = rng.choice(["specks", "patches", "arcs", "streaks"], p=(0.2, 0.4, 0.25, 0.15))
    if pattern == "specks":
        risk = noise(rng, size, radius * rng.uniform(0.04, 0.12) * (1 + 3 * share))
        risk += 0.7 * noise(rng, size, radius * 0.6)
    elif pattern == "patches":
        risk = noise(rng, size, radius * rng.uniform(0.15, 0.7))
    elif pattern == "arcs":
        ring = rng.uniform(0.2, 0.85) + 0.05 * face.rays(rng, 7, 1)
        width = rng.uniform(0.05, 0.16) + 0.5 * share
        risk = 3 * np.exp(-(((face.out - ring) / width) ** 2)) + face.rays(rng, int(rng.integers(4, 22)), 1)
    else:
        risk = face.rays(rng, int(rng.integers(14, 45)), rng.uniform(2, 5)) + 0.7 * noise(rng, size, radius * 0.7)
    risk += rng.uniform(0, 0.4) * face.rays(rng, int(rng.integers(25, 70)), 5) * np.minimum(3 * face.out, 1)
    risk += rng.uniform(0.05, 0.3) * rough_noise(rng, size, radius * 0.08)
    # Necrosis may favour the middle or the edge, and mostly spares the cortex.
    risk += rng.normal(0, 0.8) * face.out - rng.choice([0.5, 4, 4]) * np.clip((face.out - 0.82) * 10, 0, 1)
    return np.asarray(risk - 2 * math.exp(-30 * share) * (face.out < 0.07))
