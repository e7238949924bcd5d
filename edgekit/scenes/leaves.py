"""Single leaves, rendered with their exact outline and lesions."""

from dataclasses import dataclass
from typing import get_args

import cv2
import numpy as np

from edgekit.records import Array, Image, Mask
from edgekit.scenes.blades import Blade, Shape, draw_blade
from edgekit.scenes.lesions import Disease, paint_lesions
from edgekit.scenes.texture import Colour, blur, depth_inside, flat, noise, shade, slope_towards, tint, vary

_GREENS = np.array(
    [
        (30, 68, 36),
        (24, 92, 58),
        (52, 112, 66),
        (44, 132, 84),
        (78, 108, 62),
        (112, 146, 98),
        (108, 158, 126),
        (78, 108, 88),
        (40, 148, 116),
        (76, 172, 130),
    ]
)
_SUBPIXEL_BITS = 4
_MARGIN_PX = 1


@dataclass(frozen=True, slots=True)
class Cutout:
    """A leaf without its background. The image's colour runs on past the outline, so that scaling adds no fringe."""

    image: Image
    alpha: Mask
    """uint8, 0 to 255. The leaf is where it is at least 128."""
    lesion: Mask
    """bool."""


def render_leaf(
    rng: np.random.Generator,
    length_px: int,
    severity_pct: float,
    *,
    shape: Shape | None = None,
    serrated: bool | None = None,
    colour: Colour | None = None,
    disease: Disease | None = None,
    light_deg: float | None = None,
    gloss: float | None = None,
) -> Cutout:
    """A leaf that points along +x, on a tight canvas `length_px` wide. Whatever is not given is drawn at random.

    `light_deg` is where the light lies, clockwise from the tip. `gloss` runs from 0 (matt) to 1.
    """
    shapes = get_args(Shape)
    shape = shape or shapes[rng.integers(len(shapes))]
    blade = draw_blade(rng, shape, rng.random() < 0.4 if serrated is None else serrated)
    alpha, ribs, veins = _rasterise(rng, blade, length_px)
    green = _any_green(rng) if colour is None else vary(rng, colour, 0.6)
    image = _pigment(rng, green, alpha, ribs, veins)
    image, lesion = paint_lesions(rng, image, alpha >= 128, severity_pct, disease=disease)
    relief = _relief(rng, alpha, ribs, veins, netted=shape != "grass")
    facing = slope_towards(relief, rng.uniform(0, 360) if light_deg is None else light_deg)
    image = shade(image, 1 + 0.5 * np.tanh(1.6 * facing) + rng.uniform(0.01, 0.045) * noise(rng, alpha.shape, 1.4))
    gloss = rng.random() ** 2 if gloss is None else gloss
    # Dead tissue is matt.
    sheen = gloss * np.clip(1.5 * facing + 0.12 * noise(rng, alpha.shape, length_px / 3), 0, 0.75) ** 2
    return Cutout(tint(image, (232, 232, 218), np.where(lesion, 0.3 * sheen, sheen)), alpha, lesion)


def _any_green(rng: np.random.Generator) -> Array:
    first, second = _GREENS[rng.integers(len(_GREENS), size=2)]
    return vary(rng, first + rng.uniform(0, 0.5) * (second - first))


def _rasterise(rng: np.random.Generator, blade: Blade, length_px: int) -> tuple[Mask, Array, Array]:
    """The blade's alpha, and its ribs and veins from 0 to 1. Drawn at double size, for lines thinner than a pixel."""
    low, high = blade.outline.min(axis=0), blade.outline.max(axis=0)
    scale = max(length_px - 2 * _MARGIN_PX, 1) / (high[0] - low[0])
    height = int(np.ceil((high[1] - low[1]) * scale)) + 2 * _MARGIN_PX
    alpha, ribs, veins = np.zeros((3, 2 * height, 2 * length_px), np.uint8)

    def pixels(points: Array) -> Array:
        return np.asarray((((points - low) * scale + _MARGIN_PX) * 2 - 0.5) * 2**_SUBPIXEL_BITS, np.int32)

    def taper(layer: Mask, curves: list[Array], width: float) -> None:
        points = [pixels(curve) for curve in curves]
        for third, share in enumerate((1.0, 0.7, 0.4)):
            parts = [line[third * len(line) // 3 : (third + 1) * len(line) // 3 + 1] for line in points]
            thickness = 2 * length_px * width * share
            strength = 255 * min(thickness, 1)
            cv2.polylines(layer, parts, False, (strength,), max(1, int(thickness)), cv2.LINE_8, _SUBPIXEL_BITS)

    cv2.fillPoly(alpha, [pixels(blade.outline)], (255,), cv2.LINE_8, _SUBPIXEL_BITS)
    rib_width = rng.uniform(0.007, 0.016)
    taper(ribs, blade.ribs, rib_width)
    taper(veins, blade.veins, rib_width * 0.42)
    small = [cv2.resize(layer, (length_px, height), interpolation=cv2.INTER_AREA) for layer in (alpha, ribs, veins)]
    return small[0], blur(small[1], 0.55) / 255, blur(small[2], 0.55) / 255


def _pigment(rng: np.random.Generator, green: Array, alpha: Mask, ribs: Array, veins: Array) -> Image:
    """The leaf's colour under flat light."""
    size, length = alpha.shape, alpha.shape[1]
    patches = rng.uniform(0.1, 0.3) * noise(rng, size, length / 3) + 0.08 * noise(rng, size, length / 25)
    image = tint(flat(size, green * (1.03, 0.94, 0.9)), green * (0.92, 1.12, 1.2), 0.4 + patches)
    pale = green * (1.1, 1.2, 1.35) + np.array((22, 36, 38))
    image = tint(image, pale, (1 - blur(alpha, 1.0) / 255) * rng.uniform(0, 1.2))
    strength = rng.uniform(0.35, 1.0)
    return tint(image, pale if rng.random() < 0.8 else green * 0.6, strength * (ribs + 0.8 * veins))


def _relief(rng: np.random.Generator, alpha: Mask, ribs: Array, veins: Array, netted: bool) -> Array:
    """The surface's height in pixels: folded along the ribs, puckered between the veins and drooping at the margin."""
    size, length = alpha.shape, alpha.shape[1]

    def swell(mask: Mask, reach: float) -> Array:
        reach_px = max(reach * length, 1.0)
        return np.asarray(reach_px * (1 - np.exp(depth_inside(mask) / -reach_px)))

    relief = rng.uniform(-0.1, 0.6) * swell(ribs < 0.2, 0.14) + rng.uniform(0.05, 0.5) * swell(alpha >= 128, 0.05)
    relief += rng.uniform(0.08, 0.5) * swell(ribs + veins < 0.12, 0.025)
    relief += length * rng.uniform(0.008, 0.025) * noise(rng, size, length / 3)
    # The creases of rectified noise stand in for the net of the finest veins.
    mesh_px = max(length * rng.uniform(0.015, 0.04), 2)
    relief += mesh_px * rng.uniform(0.02, 0.11) * np.abs(noise(rng, size, mesh_px, 1 if netted else 14))
    return blur(relief, max(0.6, length / 280))
