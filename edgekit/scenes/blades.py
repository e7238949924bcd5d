"""The geometry of a leaf blade: its outline and its veins."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from edgekit.records import Array

Shape = Literal["ovate", "elliptic", "lanceolate", "cordate", "lobed", "palmate", "grass"]

# Width over length, and where along the midrib the blade is widest: each as (least, most).
_PROPORTIONS = {
    "ovate": ((0.52, 0.76), (0.32, 0.42)),
    "elliptic": ((0.38, 0.72), (0.46, 0.60)),
    "lanceolate": ((0.20, 0.36), (0.32, 0.50)),
    "cordate": ((0.72, 0.98), (0.27, 0.35)),
    "lobed": ((0.50, 0.75), (0.32, 0.55)),
    "grass": ((0.06, 0.20), (0.25, 0.45)),
}


@dataclass(frozen=True, slots=True)
class Blade:
    """Curves as N x 2 points (x, y), in units of about one leaf length, with the tip towards +x."""

    outline: Array
    ribs: list[Array]
    """The midrib, or the main veins of a palmate leaf, each from base to tip."""
    veins: list[Array]


def draw_blade(rng: np.random.Generator, shape: Shape, serrated: bool) -> Blade:
    """A random blade of this shape, bent a little so that it is never symmetric."""
    blade = _palmate(rng, serrated) if shape == "palmate" else _pinnate(rng, shape, serrated)
    bend, wiggle, skew = rng.normal(0, (0.16, 0.008, 0.07))

    def bent(points: Array) -> Array:
        x, y = points.T
        return np.column_stack([x + skew * y, y + bend * (x - 0.5) ** 2 + wiggle * np.sin(7 * x)])

    return Blade(bent(blade.outline), [bent(rib) for rib in blade.ribs], [bent(vein) for vein in blade.veins])


def _wobble(rng: np.random.Generator, along: Array, waves: int) -> Array:
    fine = np.interp(np.linspace(0, 1, 8 * waves), np.linspace(0, 1, waves), rng.normal(size=waves))
    smooth = np.convolve(fine, np.ones(8) / 8, "same")
    return np.asarray(np.interp(along, np.linspace(0, 1, smooth.size), smooth))


def _teeth(rng: np.random.Generator, along: Array, count: float) -> Array:
    """A saw between 0 and 1 whose uneven teeth lean towards the end of `along`."""
    phase = (along * count + 0.4 * _wobble(rng, along, 12)) % 1
    return np.asarray(np.minimum(phase / 0.72, (1 - phase) / 0.28) * (0.8 + 0.25 * _wobble(rng, along, 20)))


def _pinnate(rng: np.random.Generator, shape: Shape, serrated: bool) -> Blade:
    width, widest = (rng.uniform(*limits) for limits in _PROPORTIONS[shape])
    along = (1 - np.cos(np.linspace(0, math.pi, 220))) / 2
    base_power = rng.uniform(0.4, 0.6) if shape in ("cordate", "grass") else rng.uniform(0.55, 1.1)
    tip_power = rng.uniform(0.5, 0.9) if shape == "grass" else rng.uniform(0.6, 1.6)
    profile = np.where(
        along < widest,
        np.clip(1 - (1 - along / widest) ** 2, 0, 1) ** base_power,
        np.clip(1 - ((along - widest) / (1 - widest)) ** 2, 0, 1) ** tip_power,
    )
    heart = rng.uniform(0.16, 0.28) if shape == "cordate" else 0.0
    pairs, sweep, waviness = int(rng.integers(5, 11)), rng.uniform(0.5, 1.2), rng.uniform(0.008, 0.04)
    tooth_count, tooth_depth, lobes = rng.uniform(10, 30), rng.uniform(0.3, 0.7), rng.uniform(3, 6)

    def placed(x: Array, y: Array) -> Array:
        """Pull the base back on both sides of the stalk, into the lobes of a heart."""
        return np.column_stack([x - heart * np.tanh(np.abs(y) * 7) * np.exp(-np.maximum(x, 0) * 6), y])

    margins, veins = [], []
    for side in (1, -1):
        half = profile * width / 2 * rng.uniform(0.9, 1.08) * (1 + waviness * _wobble(rng, along, 16))
        if shape == "lobed":
            half *= 1 - rng.uniform(0.3, 0.6) * (1 - np.abs(np.sin(math.pi * lobes * along + rng.normal(0, 0.3))))
        if serrated and shape != "grass":
            half += _teeth(rng, along, tooth_count) * tooth_depth / tooth_count * np.sqrt(profile)
        margins.append(placed(along + (0.35 * half if shape == "lobed" else 0), side * half)[::side])
        if shape == "grass":
            veins += [placed(along, side * share * half)[::8] for share in (0.25, 0.5, 0.75)]
            continue
        out = np.linspace(0, 1, 12)
        for start in (np.arange(pairs) + rng.uniform(0, 0.6) + rng.normal(0, 0.12, pairs)) / pairs * 0.88:
            reach = np.interp(start + 0.12, along, half)
            x = start + reach * sweep * (0.35 + start) * (out + 0.7 * out**3)
            veins.append(placed(x, side * reach * 1.05 * np.sin(out * 1.3)))
    return Blade(np.vstack(margins), [np.column_stack([np.linspace(0, 1, 16), np.zeros(16)])], veins)


def _palmate(rng: np.random.Generator, serrated: bool) -> Blade:
    lobes = int(rng.choice([3, 5, 5, 7]))
    spread = {3: 1.0, 5: 1.9, 7: 2.3}[lobes]
    bearings = np.linspace(-spread, spread, lobes) + rng.normal(0, 0.05, lobes)
    lengths = 0.72 * (1 - 0.075 * bearings**2) * rng.uniform(0.92, 1.05, lobes)
    angle = np.linspace(-math.pi, math.pi, 480)
    off_rib = np.abs(angle[:, None] - bearings).min(axis=1) * (lobes - 1) / spread
    sinus = rng.choice([rng.uniform(0.12, 0.3), rng.uniform(0.3, 0.6)])
    radius = np.interp(angle, bearings, lengths) * (1 - sinus * np.minimum(off_rib, 1.2) ** rng.uniform(0.8, 1.5))
    radius *= 0.03 + np.sqrt(np.clip((math.pi - np.abs(angle)) / (math.pi - spread), 0, 1))
    around = np.linspace(0, 1, angle.size)
    radius *= 1 + 0.02 * _wobble(rng, around, 30) + serrated * 0.07 * _teeth(rng, around, rng.uniform(28, 55))

    def ray(start: Array, bearing: float, length: float, curl: float) -> Array:
        out = np.linspace(0, 1, 12)
        turn = bearing + curl * out
        return np.asarray(start + length * out[:, None] * np.column_stack([np.cos(turn), np.sin(turn)]))

    ribs, veins = [], []
    for bearing, length in zip(bearings, lengths, strict=True):
        ribs.append(ray(np.zeros(2), bearing, length, rng.normal(0, 0.03)))
        for side in (1, -1):
            for knot in (3, 5, 7, 9):
                reach = length * rng.uniform(0.2, 0.3) * 5 / lobes
                veins.append(ray(ribs[-1][knot - rng.integers(2)], bearing + side * 0.8, reach, -side * 0.2))
    return Blade(np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]), ribs, veins)
