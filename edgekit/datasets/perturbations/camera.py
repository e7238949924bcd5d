"""What a lens, a sensor and a codec do to a photo."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from edgekit.datasets.perturbations.subject import ORGAN_PX, Perturbed, Subject, pixel_grid, shrunk
from edgekit.records import Array
from edgekit.vision.srgb import from_light, to_light

_MID_GREY = 0.18
_KERNEL_SUBPIXELS = 7
_WOBBLES_PER_ORGAN = 4


def motion_blur(rng: np.random.Generator, subject: Subject, streak_pct: float) -> Perturbed:
    turn, radius = np.exp(1j * rng.uniform(0, np.pi)), subject.length_px * streak_pct / 200
    return _blurred(subject, radius, lambda at: (abs((at * turn).real) <= radius) & (abs((at * turn).imag) <= 0.25))


def defocus(_: np.random.Generator, subject: Subject, disc_pct: float) -> Perturbed:
    radius = subject.length_px * disc_pct / 200
    return _blurred(subject, radius, lambda at: abs(at) <= radius)


def noise(rng: np.random.Generator, subject: Subject, sigma_pct: float) -> Perturbed:
    """Photon noise, which grows with the root of the light. Fewer pixels on the organ each gather more of it."""
    light, sigma = to_light(subject.image), sigma_pct / 100 * subject.length_px / ORGAN_PX
    grain = rng.standard_normal(light.shape, np.float32)
    return Perturbed(from_light(light + grain * np.sqrt(light * (_MID_GREY * sigma**2))))


def jpeg(_: np.random.Generator, subject: Subject, quality: float) -> Perturbed:
    encoded = cv2.imencode(".jpg", subject.image, (cv2.IMWRITE_JPEG_QUALITY, int(quality)))[1]
    return Perturbed(np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR)))


def resolution(_: np.random.Generator, subject: Subject, organ_px: float) -> Perturbed:
    """The photo stays small, so that the model's limit on an organ's size applies."""
    scale = min(1, organ_px / subject.length_px)
    return Perturbed(shrunk(subject.image, scale), lambda layer: shrunk(layer, scale))


def rolling_shutter(rng: np.random.Generator, subject: Subject, shift_pct: float) -> Perturbed:
    """A vibrating camera reads each row from a different place."""
    rows, columns = pixel_grid(subject.organ.shape)
    phase = 2 * np.pi * (_WOBBLES_PER_ORGAN * rows[:, :1] / subject.length_px + rng.random())
    columns += subject.length_px * shift_pct / 100 * np.sin(phase)

    def move(layer: Array) -> Array:
        return cv2.remap(layer, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    return Perturbed(move(subject.image), move)


def _blurred(subject: Subject, radius_px: float, covers: Callable[[Array], Array]) -> Perturbed:
    """`covers` says which offsets, as complex numbers finer than pixels, a point's light spreads to."""
    side = 2 * math.ceil(radius_px) + 1
    steps = (np.arange(side * _KERNEL_SUBPIXELS) - side * _KERNEL_SUBPIXELS // 2) / _KERNEL_SUBPIXELS
    # A pixel is a square, not a point, so even a blur narrower than one spills into its neighbours.
    spread = cv2.blur(covers(steps + 1j * steps[:, None]).astype(np.float32), (_KERNEL_SUBPIXELS,) * 2)
    kernel = shrunk(spread, 1 / _KERNEL_SUBPIXELS)
    return Perturbed(from_light(cv2.filter2D(to_light(subject.image), -1, kernel / kernel.sum())))
