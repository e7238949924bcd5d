"""Noise, lighting and blending, which every rendered surface is made of."""

import math

import cv2
import numpy as np

from edgekit.records import Array, Image, Mask

Colour = tuple[float, float, float]
"""Blue, green, red; 0 to 255."""


def noise(rng: np.random.Generator, size_hw: tuple[int, ...], grain_px: float, stretch: float = 1.0) -> Array:
    """Smooth float32 noise of about unit variance, with features `grain_px` high and `stretch` times as wide."""
    height, width = size_hw[:2]
    grain_px = max(grain_px, 1.0)
    knots = rng.standard_normal((int(height / grain_px) + 2, int(width / (grain_px * stretch)) + 2), dtype=np.float32)
    return cv2.resize(knots, (width, height), interpolation=cv2.INTER_CUBIC)


def rough_noise(rng: np.random.Generator, size_hw: tuple[int, ...], grain_px: float, stretch: float = 1.0) -> Array:
    """Like `noise`, with finer detail on top, so that its contours are ragged."""
    total = 0.85 * noise(rng, size_hw, grain_px, stretch)
    total += 0.45 * noise(rng, size_hw, grain_px / 3.3, stretch)
    return total


def blur(field: Array, sigma_px: float) -> Array:
    """Gaussian blur, as float32."""
    taps = 2 * math.ceil(2.5 * sigma_px) + 1
    return cv2.GaussianBlur(field.astype(np.float32, copy=False), (taps, taps), sigma_px)


def depth_inside(mask: Mask) -> Array:
    """Each pixel's distance from the nearest one outside the mask."""
    depth = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 5)
    # A mask with no outside gives the largest float, which overflows in any arithmetic.
    return np.minimum(depth, np.float32(sum(mask.shape)))


def slope_towards(height: Array, light_deg: float) -> Array:
    """How far each point of a relief faces a light that lies at `light_deg`, clockwise from the x axis."""
    x, y = math.cos(math.radians(light_deg)) / 2, math.sin(math.radians(light_deg)) / 2
    return cv2.filter2D(height, -1, np.array([[0, y, 0], [x, 0, -x], [0, -y, 0]], np.float32))


def flat(size_hw: tuple[int, ...], colour: Colour | Array) -> Image:
    """A picture of one colour."""
    pixel = np.clip(colour, 0, 255).astype(np.uint8).reshape(1, 1, 3)
    return cv2.repeat(pixel, size_hw[0], size_hw[1])


def blend(under: Image, over: Image, opacity: Array) -> Image:
    """Lay one picture over another, with an opacity for each pixel that is clipped to between 0 and 1."""
    weight = np.clip(opacity, 0, 1).astype(np.float32, copy=False)
    return cv2.blendLinear(over, under, weight, 1 - weight)


def tint(image: Image, colour: Colour | Array, opacity: Array) -> Image:
    """Lay one colour over a picture."""
    return blend(image, flat(image.shape, colour), opacity)


def shade(image: Image, gain: Array) -> Image:
    """Multiply each pixel's brightness."""
    gains = cv2.cvtColor(gain.astype(np.float32, copy=False), cv2.COLOR_GRAY2BGR)
    return cv2.multiply(image, gains, dtype=cv2.CV_8U)


def vary(rng: np.random.Generator, colour: Colour | Array, amount: float = 1.0) -> Array:
    """A nearby colour: mostly lighter or darker, and a little different in hue."""
    varied: Array = np.asarray(colour) * np.exp(amount * (rng.normal(0, 0.12) + rng.normal(0, 0.045, 3)))
    return np.clip(varied, 0, 255)
