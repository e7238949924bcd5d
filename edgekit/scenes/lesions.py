"""Lesions of a known area, painted on a rendered leaf or on a photo of a healthy one.

Each disease gives every pixel a risk. The pixels at most risk become lesion, so any share of the leaf can be met.
"""

import math
from typing import Literal, get_args

import cv2
import numpy as np

from edgekit.records import Array, Image, Mask
from edgekit.scenes.texture import Colour, blend, blur, depth_inside, flat, noise, rough_noise, shade, tint, vary

Disease = Literal["specks", "spots", "target", "angular", "rust", "blight", "streaks", "powdery", "chlorosis"]

_BLACK, _DARK, _PURPLE = (26, 28, 34), (30, 44, 66), (48, 44, 84)
_BROWN, _RUSSET, _GREY_BROWN = (44, 78, 120), (44, 84, 152), (84, 102, 120)
_TAN, _STRAW, _GREY = (100, 146, 182), (140, 186, 208), (158, 168, 178)
_ORANGE, _YELLOW, _WHITE = (38, 126, 204), (52, 178, 208), (218, 224, 220)
_LEMON, _OLIVE, _SODDEN = (48, 196, 206), (52, 84, 88), (78, 92, 90)

# The colours of rim and centre.
_PALETTES: dict[Disease, list[tuple[Colour, Colour]]] = {
    "specks": [(_DARK, _BLACK), (_BROWN, _DARK), (_RUSSET, _BROWN), (_ORANGE, _RUSSET), (_TAN, _STRAW), (_DARK, _TAN)],
    "spots": [(_DARK, _TAN), (_PURPLE, _GREY), (_BLACK, _RUSSET), (_BROWN, _STRAW), (_DARK, _BROWN), (_BLACK, _DARK)],
    "target": [(_DARK, _BROWN), (_DARK, _GREY_BROWN), (_BROWN, _TAN), (_OLIVE, _GREY_BROWN)],
    "angular": [(_BROWN, _TAN), (_DARK, _GREY_BROWN), (_YELLOW, _BROWN), (_BLACK, _DARK), (_RUSSET, _BROWN)],
    "rust": [(_YELLOW, _ORANGE), (_ORANGE, _RUSSET), (_YELLOW, _RUSSET), (_ORANGE, _BROWN), (_YELLOW, _YELLOW)],
    "blight": [
        (_BROWN, _TAN),
        (_DARK, _BROWN),
        (_DARK, _GREY_BROWN),
        (_DARK, _BLACK),
        (_TAN, _STRAW),
        (_YELLOW, _BROWN),
        (_OLIVE, _GREY_BROWN),
        (_SODDEN, _DARK),
    ],
    "streaks": [(_BROWN, _STRAW), (_TAN, _STRAW), (_YELLOW, _ORANGE), (_PURPLE, _TAN), (_TAN, _RUSSET), (_DARK, _DARK)],
    "powdery": [((176, 196, 180), _WHITE)],
    "chlorosis": [(_LEMON, _YELLOW), (_YELLOW, _YELLOW), (_YELLOW, _TAN), (_LEMON, _ORANGE)],
}
# A typical radius of one spot, over the square root of the leaf's area: (least, most).
_SPOT_RADII = {"specks": (0.007, 0.018), "spots": (0.022, 0.07), "target": (0.06, 0.14), "rust": (0.012, 0.06)}
_MOST_SPOTS = 400


def paint_lesions(
    rng: np.random.Generator, image: Image, leaf: Mask, severity_pct: float, *, disease: Disease | None = None
) -> tuple[Image, Mask]:
    """A copy of `image` with `severity_pct` of the `leaf` pixels diseased, and the bool mask of exactly those.

    The leaf's own shading shows through. A faint yellow halo may surround the lesions, and is not part of them.
    """
    leaf = leaf.astype(bool, copy=False)
    area = int(np.count_nonzero(leaf))
    wanted = min(round(area * severity_pct / 100), area)
    painted, lesion = image.copy(), np.zeros(leaf.shape, bool)
    if wanted <= 0:
        return painted, lesion
    if disease is None:
        # Leaves that are mostly dead have mostly died of blight.
        blights: list[Disease] = ["blight"]
        choices: tuple[Disease, ...] = (
            *get_args(Disease),
            "spots",
            "chlorosis",
            *blights * (1 + int(severity_pct / 12)),
        )
        disease = choices[int(rng.integers(len(choices)))]
    left, top, width, height = cv2.boundingRect(leaf.astype(np.uint8))
    box = np.s_[top : top + height, left : left + width]
    risk = _risk(rng, disease, leaf[box], wanted / area)
    lesion[box] = leaf[box] & (risk >= np.partition(risk[leaf[box]], area - wanted)[area - wanted])
    diseased = _paint(rng, disease, image[box], leaf[box], lesion[box])
    painted[box] = cv2.copyTo(diseased, leaf[box].astype(np.uint8), image[box].copy())
    return painted, lesion


def _risk(rng: np.random.Generator, disease: Disease, leaf: Mask, share: float) -> Array:
    size, span = leaf.shape, math.sqrt(np.count_nonzero(leaf))
    if disease in _SPOT_RADII:
        return _spot_risk(rng, leaf, share, max(span * rng.uniform(*_SPOT_RADII[disease]), 1.0))
    if disease == "blight":
        return _blight_risk(rng, leaf, span)
    patches = noise(rng, size, span * rng.uniform(0.25, 0.6))
    if disease == "powdery":
        return np.asarray(rough_noise(rng, size, span * rng.uniform(0.05, 0.16)) + 0.6 * patches)
    if disease == "chlorosis":
        return np.asarray(rough_noise(rng, size, span * rng.uniform(0.015, 0.1)) + rng.uniform(0.3, 2) * patches)
    if disease == "streaks":
        grain, stretch = max(span * rng.uniform(0.02, 0.09), 2), rng.uniform(4, 14)
        lying = size[1] >= size[0]
        streaks = rough_noise(rng, size if lying else size[::-1], grain, stretch)
        return np.asarray((streaks if lying else streaks.T) + 0.5 * patches)
    # Angular spots fill whole cells between the fine veins.
    seeds = np.ones(size, np.uint8)
    seeds.flat[rng.integers(seeds.size, size=int(rng.integers(120, 600)))] = 0
    distance, cells = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    return np.asarray(rng.normal(size=cells.max() + 1)[cells] + 0.5 * patches - distance / span)


def _spot_risk(rng: np.random.Generator, leaf: Mask, share: float, radius_px: float) -> Array:
    """Cones of several sizes, in loose clusters, that merge as the share grows."""
    inside = np.flatnonzero(leaf)
    covered = -math.log(1 - min(share, 0.9)) * inside.size
    count = int(np.clip(covered / (math.pi * radius_px**2), 1, _MOST_SPOTS))
    radius_px = math.sqrt(covered / (math.pi * count))
    candidates = rng.choice(inside, 3 * count)
    crowding = noise(rng, leaf.shape, math.sqrt(inside.size) / 3).flat[candidates] + rng.normal(size=candidates.size)
    rows, columns = np.divmod(candidates[np.argsort(crowding)[:count]], leaf.shape[1])
    clear = np.ones(leaf.shape, np.uint8)
    for x, y, core in zip(columns.tolist(), rows.tolist(), rng.gamma(2, 0.28 * radius_px, count).tolist(), strict=True):
        cv2.circle(clear, (x, y), int(core), (0,), -1)
    ragged = radius_px * rng.uniform(0.06, 0.28) * rough_noise(rng, leaf.shape, max(radius_px, 2))
    return np.asarray(ragged - depth_inside(clear))


def _blight_risk(rng: np.random.Generator, leaf: Mask, span: float) -> Array:
    """Spreads from the tip, from a few places on the margin, or inwards from all of it."""
    inland = depth_inside(np.pad(leaf, 1))[1:-1, 1:-1]
    margin = np.argwhere(leaf & (inland < 2))
    origins = margin[rng.integers(len(margin), size=rng.integers(1, 5))]
    if rng.random() < 0.35:
        origins = margin[[margin[:, int(leaf.shape[1] >= leaf.shape[0])].argmax()]]
    elif rng.random() < 0.3:
        origins[0] = np.divmod(rng.choice(np.flatnonzero(leaf)), leaf.shape[1])
    clear = np.ones(leaf.shape, np.uint8)
    clear[origins[:, 0], origins[:, 1]] = 0
    ragged = span * rng.uniform(0.02, 0.08) * rough_noise(rng, leaf.shape, span * rng.uniform(0.1, 0.25))
    along_margin = float(rng.choice([0, 0, 0.7, 3]))
    return np.asarray(ragged - (depth_inside(clear) + along_margin * inland) / (1 + along_margin))


def _paint(rng: np.random.Generator, disease: Disease, image: Image, leaf: Mask, lesion: Mask) -> Image:
    size, span = leaf.shape, math.sqrt(np.count_nonzero(leaf))
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    brightness = max(cv2.mean(grey, leaf.astype(np.uint8))[0], 1.0)
    # Dividing by the mean keeps the leaf's veins and shading; the second factor keeps the photo's exposure.
    lighting = np.clip(grey.astype(np.float32) / brightness, 0.35, 1.5) ** 0.8 * (brightness / 110) ** 0.35
    mottle = rough_noise(rng, size, max(span * rng.uniform(0.03, 0.12), 2))
    grain = noise(rng, size, max(span / 110, 1.3))

    depth = depth_inside(lesion | ~leaf)
    rim_px = max(span * rng.uniform(0.01, 0.04), 1.0) * np.exp(0.45 * noise(rng, size, span / 8))
    palette = _PALETTES[disease]
    rim, centre = (
        vary(rng, colour, 0.4 if disease == "powdery" else 0.75) for colour in palette[rng.integers(len(palette))]
    )
    coreness = np.clip((depth - 0.8) / rim_px - 0.3, 0, 0.8) + rng.uniform(0.08, 0.25) * mottle
    if disease == "target":
        coreness *= 0.65 + 0.35 * np.cos(depth * (2 * math.pi / max(span * rng.uniform(0.02, 0.04), 3)))
    tissue = tint(flat(size, rim), centre, coreness)
    tissue = shade(tissue, lighting * (1 + rng.uniform(0, 0.04) * grain + 0.08 * noise(rng, size, span / 6)))
    if disease == "chlorosis" and rng.random() < 0.7:
        freckles = noise(rng, size, max(span * rng.uniform(0.008, 0.03), 1.3)) + 0.5 * noise(rng, size, span / 4)
        tissue = tint(tissue, vary(rng, _RUSSET if rng.random() < 0.5 else _BROWN), freckles - rng.uniform(0.2, 1.2))

    if disease != "powdery" and rng.random() < 0.6:
        halo = np.minimum(2.2 * blur(lesion, min(span * rng.uniform(0.012, 0.055), 8) + 0.5), 1) * (1 + 0.2 * mottle)
        image = tint(image, np.array((0.4, 1.55, 1.5)) * min(brightness, 135), rng.uniform(0.2, 0.55) * halo)
    soft = disease in ("powdery", "rust", "chlorosis") or rng.random() < 0.3
    opacity = blur(lesion, 0.5 + soft * min(span * rng.uniform(0.002, 0.012), 3))
    # Softening must not fade a small speck away, or the mask would claim what cannot be seen.
    opacity = np.maximum(opacity, lesion * np.float32(0.62))
    if rng.random() < 0.35:
        # Many lesions fade into the green, and raters count the faded margin.
        opacity *= np.minimum(0.5 + depth / (3 * rim_px), 1)
    opacity *= rng.uniform(0.55, 0.85) + 0.07 * grain if disease == "powdery" else rng.uniform(0.86, 1.0)
    return blend(image, tissue, opacity)
