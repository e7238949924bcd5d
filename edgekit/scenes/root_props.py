"""What shares a photo with a root slice and is not one: hands, whole roots, stones, cloth and labels."""

import cmath
import math

import cv2
import numpy as np

from edgekit.records import Array, Image, Mask
from edgekit.scenes.canvas import Canvas
from edgekit.scenes.leaves import Cutout
from edgekit.scenes.texture import flat, noise, rough_noise, shade, slope_towards, tint, vary

_SKINS = np.array([(26, 30, 44), (44, 54, 84), (60, 84, 132), (100, 134, 184), (146, 172, 218), (184, 200, 234)])
_NAIL = np.array((170, 176, 216))
_MOST_PX = 320
"""Props are drawn no larger than this, and then scaled up."""


def any_colour(rng: np.random.Generator) -> Array:
    """Of cloth, paper or plastic. Most often white, which is the easiest to take for flesh."""
    if rng.random() < 0.6:
        return vary(rng, (228, 224, 222), 0.7)
    return rng.uniform(10, 235, 3) * rng.uniform(0.2, 1)


def any_skin(rng: np.random.Generator) -> Array:
    tone = rng.uniform(0, len(_SKINS) - 1)
    return vary(rng, np.array([np.interp(tone, range(len(_SKINS)), channel) for channel in _SKINS.T]), 0.6)


def render_limb(
    rng: np.random.Generator, length_px: float, girth: float, colour: Array, roughness: float, nail: bool = False
) -> Cutout:
    """A rounded, slightly bent rod along +x: a finger, an arm, a whole root or a stone. `girth` is width to length."""
    length = int(np.clip(length_px, 12, _MOST_PX / 2))
    bend, taper = rng.uniform(0, 0.16) * (1 - girth), rng.uniform(0, 0.3)
    size = math.ceil(length * (girth + 2 * bend)) + 2, length
    y, x = (np.indices(size, np.float32) - np.reshape(size, (2, 1, 1)).astype(np.float32) / 2) * (2 / length)
    across = (y - 2 * bend * (2 * x * x - 1)) / (girth * (1 - taper * (x + 1) / 2))
    beyond = np.maximum(np.abs(x) - 0.98 + girth, 0) / girth
    inside = 1 - across**2 - beyond**2
    light = 0.55 + 0.45 * np.sqrt(inside.clip(min=0)) + rng.normal(0, 0.15) * across.clip(-1, 1)
    creases = noise(rng, size[::-1], length / 45, 6).T
    light += roughness * (creases + noise(rng, size, 1.5)) + 0.06 * noise(rng, size, length / 5)
    image = flat(size, colour)
    if nail:
        plate = 1 - (across / 0.6) ** 2 - ((x - 0.96 + 0.85 * girth) / (0.7 * girth)) ** 2
        image = tint(image, colour + rng.uniform(0.3, 0.9) * (_NAIL - colour), 6 * plate)
    return _prop(shade(image, light), (255 * np.clip(inside * girth * length / 4, 0, 1)).astype(np.uint8))


def render_cloth(rng: np.random.Generator, size_hw: tuple[int, int]) -> Image:
    """Crumpled cloth or sacking, sometimes striped or soiled."""
    grain = max(size_hw) * rng.uniform(0.08, 0.4)
    image = flat(size_hw, any_colour(rng))
    if rng.random() < 0.2:
        image = tint(image, any_colour(rng), 4 * noise(rng, size_hw, grain / 4, rng.choice([1, 30])))
    if rng.random() < 0.4:
        image = tint(image, vary(rng, (60, 90, 130)), 0.6 * (rough_noise(rng, size_hw, grain / 2) - 1))
    folds = slope_towards(grain * np.abs(noise(rng, size_hw, grain, rng.uniform(1, 4))), rng.uniform(0, 360))
    weave = rng.uniform(0, 0.05) * noise(rng, size_hw, 1.5)
    return shade(image, 0.9 + rng.uniform(0.02, 0.25) * np.tanh(folds) + weave)


def render_rag(rng: np.random.Generator, length_px: float) -> Cutout:
    side = int(np.clip(length_px, 12, _MOST_PX))
    corners = rng.uniform(0.02, 0.98, (int(rng.integers(6, 25)), 2)) * side
    alpha = np.zeros((side, side), np.uint8)
    cv2.fillConvexPoly(alpha, cv2.convexHull(corners.astype(np.int32)), (255,), cv2.LINE_AA)
    y, x = np.indices(alpha.shape, np.float32) + side * rng.uniform(0, 0.05) * noise(rng, alpha.shape, side / 4)
    return _prop(render_cloth(rng, (side, side)), cv2.remap(alpha, x, y, cv2.INTER_LINEAR))


def render_label(rng: np.random.Generator, length_px: float) -> Cutout:
    """A paper label with writing, and sometimes a square code."""
    width = int(np.clip(length_px, 24, _MOST_PX))
    height = int(width * rng.uniform(0.35, 0.9))
    image, ink = flat((height, width), any_colour(rng)), rng.uniform(10, 90, 3).tolist()
    for row in range(1, 4):
        text, font = f"P{rng.integers(10 ** rng.integers(2, 7))}", int(rng.integers(8))
        cv2.putText(image, text, (width // 12, height * row * 2 // 7), font, height / 130, ink, 1 + height // 70)
    if rng.random() < 0.5:
        side = height // 2
        code = cv2.resize(rng.integers(2, size=(15, 15), dtype=np.uint8), (side, side), interpolation=cv2.INTER_NEAREST)
        image[side // 2 : side // 2 + side, -side - 2 : -2][code > 0] = 25
    return _prop(image, np.full((height, width), 255, np.uint8))


def place_hand(rng: np.random.Generator, canvas: Canvas, centre: complex, radius: float, skin: Array) -> complex:
    """A hand that closes around a disc, which is yet to be laid on it. Returns the direction of the wrist."""
    wrist = cmath.rect(1, rng.uniform(0, 2 * math.pi))
    span = radius * rng.uniform(0.85, 1.5)
    put(canvas, render_limb(rng, 6 * span, 0.25, skin, 0.02), centre + wrist * 3.6 * span, 6 * span, wrist)
    put(canvas, render_limb(rng, 2.8 * span, 0.75, skin, 0.03), centre + wrist * 0.9 * span, 2.8 * span, wrist)
    spread = rng.random() < 0.3
    for side, count in ((1, 1), (-1, int(rng.integers(1, 5)))):
        for rank in reversed(range(count)):
            length = span * rng.uniform(1.7, 2.4)
            outwards = wrist * cmath.rect(1, side * (rng.uniform(1.1, 1.7) + spread * 0.45 * rank))
            heading = outwards if spread else outwards * 1j * side
            distance = radius + span * (0.3 if spread else 0.08 + 0.3 * rank)
            finger = render_limb(rng, length, rng.uniform(0.2, 0.28), vary(rng, skin, 0.3), 0.03, rng.random() < 0.6)
            put(canvas, finger, centre + outwards * distance, length, heading, mirror=side < 0)
    return wrist


def put(
    canvas: Canvas,
    cutout: Cutout,
    centre: complex,
    length_px: float,
    heading: complex,
    *,
    shadow: float = 0.35,
    mirror: bool = False,
) -> int:
    """`Canvas.place`, with points and directions as complex numbers."""
    angle_deg = math.degrees(cmath.phase(heading))
    return canvas.place(cutout, (centre.real, centre.imag), length_px, angle_deg, shadow=shadow, mirror=mirror)


def _prop(image: Image, alpha: Mask) -> Cutout:
    return Cutout(image, alpha, np.zeros(alpha.shape, bool))
