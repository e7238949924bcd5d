"""Changes in the light that reaches the camera, worked out in linear light."""

import cv2
import numpy as np

from edgekit.datasets.perturbations.subject import Perturbed, Subject
from edgekit.records import Array
from edgekit.vision.srgb import from_light, to_light

_PENUMBRA = 0.01
_GLARE_SIGMA = 0.12
"""Both in organ lengths."""
_AIRLIGHT = 0.8


def exposure(_: np.random.Generator, subject: Subject, factor: float) -> Perturbed:
    return _gained(subject, np.full(3, factor))


def warm_cast(_: np.random.Generator, subject: Subject, pct: float) -> Perturbed:
    return _gained(subject, (1 + pct / 100) ** np.array([-1, 0, 1]))


def cool_cast(_: np.random.Generator, subject: Subject, pct: float) -> Perturbed:
    return _gained(subject, (1 + pct / 100) ** np.array([1, 0, -1]))


def shadow(rng: np.random.Generator, subject: Subject, blocked_pct: float) -> Perturbed:
    shade = (subject.axes(rng)[0] / _PENUMBRA + 0.5).clip(0, 1)
    return Perturbed(from_light(to_light(subject.image) * (1 - blocked_pct / 100 * shade[..., None])))


def glare(rng: np.random.Generator, subject: Subject, peak_pct: float) -> Perturbed:
    """The cuticle reflects the sky before any pigment colours it, so white is added."""
    along, across = subject.axes(rng)
    sheen = np.exp(((along - 0.1) ** 2 + across**2) / (-2 * _GLARE_SIGMA**2)) * subject.foreground
    return Perturbed(from_light(to_light(subject.image) + peak_pct / 100 * sheen[..., None]))


def haze(_: np.random.Generator, subject: Subject, scattered_pct: float) -> Perturbed:
    """Koschmieder's law: the light that fog or a dusty lens scatters away is replaced by the sky's."""
    scattered = scattered_pct / 100
    return _gained(subject, np.full(3, 1 - scattered), veil=scattered * _AIRLIGHT)


def _gained(subject: Subject, gains_bgr: Array, veil: float = 0) -> Perturbed:
    every_level = np.arange(256, dtype=np.uint8).reshape(1, 256, 1).repeat(3, axis=2)
    return Perturbed(cv2.LUT(subject.image, from_light(to_light(every_level) * gains_bgr + veil)))
