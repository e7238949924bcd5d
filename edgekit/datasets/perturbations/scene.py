"""Changes in what stands before the camera, and in where the camera stands."""

import cv2
import numpy as np

from edgekit.datasets.perturbations.subject import Perturbed, Subject, pixel_grid
from edgekit.records import Array, Image
from edgekit.vision.srgb import from_light, to_light

_ROLL_PER_TILT = 1.5
_CAMERA_DISTANCE = 2
"""In frame diagonals, which keeps the horizon out of sight at the steepest tilt."""
_FRAME_MARGIN = 0.04
_DROP_RADII = 0.012, 0.03
"""Both in organ lengths."""
_OCCLUDERS_BGR = np.array([(190, 120, 60), (125, 150, 205), (60, 80, 125), (150, 150, 145)], np.float32)
"""A nitrile glove, light and dark skin, and a steel stake."""


def viewpoint(rng: np.random.Generator, subject: Subject, tilt_deg: float) -> Perturbed:
    """A flat scene, tilted about a random axis and rotated. The frame grows where the organ would leave it."""
    axis, tilt = rng.uniform(0, 360), np.radians(tilt_deg)
    roll = _ROLL_PER_TILT * tilt_deg * rng.choice([-1, 1])
    distance_px = _CAMERA_DISTANCE * np.hypot(*subject.organ.shape)
    tilted = np.array([[1, 0, 0], [0, np.cos(tilt), 0], [0, np.sin(tilt) / distance_px, 1]])
    centre = subject.centre_xy
    matrix = _shift(centre) @ _turn(roll - axis) @ tilted @ _turn(axis) @ _shift(-centre)
    hull = cv2.perspectiveTransform(subject.hull_xy[None], matrix)[0]
    margin = _FRAME_MARGIN * subject.length_px
    start = np.minimum(hull.min(axis=0) - margin, 0)
    size_wh = np.ceil(np.maximum(hull.max(axis=0) + margin, subject.organ.shape[::-1]) - start).astype(int).tolist()
    matrix = _shift(-start) @ matrix
    # Repeating or mirroring the edge would smear or copy an organ that touches it.
    around = cv2.mean(subject.image, (~subject.foreground).view(np.uint8))
    image = cv2.warpPerspective(subject.image, matrix, size_wh, borderValue=around)
    return Perturbed(image, lambda layer: cv2.warpPerspective(layer, matrix, size_wh))


def occlusion(rng: np.random.Generator, subject: Subject, hidden_pct: float) -> Perturbed:
    """A rounded finger or stake, which reaches in from one side until it hides this much of the organ."""
    along, across = subject.axes(rng)
    half_width = 0.3 * (hidden_pct / 100) ** 0.5
    offset = (across / half_width) ** 2
    # How far the tip must reach to cover each pixel. Pixels beside the finger come last of all.
    reach = along + half_width * (1 - np.sqrt(1 - offset.clip(max=1))) + 100 * (offset - 1).clip(min=0)
    hidden = reach <= np.percentile(reach[subject.organ], hidden_pct)
    image = subject.image.copy()
    image[hidden] = rng.choice(_OCCLUDERS_BGR) * (1 - 0.3 * offset[hidden, None].clip(max=1))
    return Perturbed(image)


def background(rng: np.random.Generator, subject: Subject, weeds_pct: float) -> Perturbed:
    tile = subject.ground(rng, weeds_pct / 100)
    side = max(1, round(subject.length_px))
    height, width = subject.organ.shape
    tile = cv2.resize(tile, (side, side), interpolation=cv2.INTER_AREA)
    ground = cv2.copyMakeBorder(tile, 0, height, 0, width, cv2.BORDER_REFLECT)[:height, :width]
    kept = cv2.GaussianBlur(subject.foreground.astype(np.float32), (3, 3), 0)
    return Perturbed(cv2.blendLinear(subject.image, ground, kept, 1 - kept))


def droplets(rng: np.random.Generator, subject: Subject, wet_pct: float) -> Perturbed:
    """Dew or spray on the organ, added drop by drop until it covers this much."""
    image, dry = subject.image.copy(), subject.organ.copy()
    places = np.argwhere(subject.organ)
    to_wet = len(places) * wet_pct / 100
    while to_wet > 0:
        row, column = places[rng.integers(len(places))].tolist()
        radius = subject.length_px * rng.uniform(*_DROP_RADII)
        reach = int(radius) + 1
        near = np.s_[max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1]
        y, x = pixel_grid(dry[near].shape)
        x, y = (x - min(column, reach)) / radius, (y - min(row, reach)) / radius
        drop = x**2 + y**2 <= 1
        image[near][drop] = _through_drop(subject.image[near], x, y, radius)[drop]
        to_wet -= np.count_nonzero(dry[near][drop])
        dry[near][drop] = False
    return Perturbed(image)


def _through_drop(pixels: Image, x: Array, y: Array, radius_px: float) -> Image:
    """A lens that magnifies by water's refractive index, with a dark rim and a glint. `x` and `y` are in radii."""
    rows, columns = pixel_grid(x.shape)
    pull = radius_px * (1 - 1 / 1.33)
    magnified = cv2.remap(pixels, columns - pull * x, rows - pull * y, cv2.INTER_LINEAR)
    rim, glint = 1 - 0.6 * (x**2 + y**2).clip(max=1) ** 3, np.exp(-30 * ((x + 0.35) ** 2 + (y + 0.35) ** 2))
    return from_light(to_light(magnified) * rim[..., None] + glint[..., None])


def _shift(offset_xy: Array) -> Array:
    return np.array([[1, 0, offset_xy[0]], [0, 1, offset_xy[1]], [0, 0, 1]])


def _turn(angle_deg: float) -> Array:
    return np.vstack([cv2.getRotationMatrix2D((0, 0), angle_deg, 1), (0, 0, 1)])
