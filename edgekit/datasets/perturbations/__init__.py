"""What the field does to a photo, at five stated strengths. Training never uses this code."""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from edgekit.datasets.perturbations import camera, light, scene
from edgekit.datasets.perturbations.subject import Perturbed, Subject
from edgekit.errors import EdgekitError

STRENGTHS = range(1, 6)


@dataclass(frozen=True)
class Perturbation:
    change: Callable[[np.random.Generator, Subject, float], Perturbed]
    unit: str
    amounts: tuple[float, float, float, float, float]
    unseen: bool = False
    """Training has nothing like it."""

    def amount(self, strength: int) -> float:
        return self.amounts[STRENGTHS.index(strength)]


# Strength 2 halves the light, or casts it by 15%. Strength 3 does as much to the pixel values, which are not linear.
PERTURBATIONS = {
    "underexposure": Perturbation(light.exposure, "times the light", (0.7, 0.5, 0.22, 0.1, 0.03)),
    "overexposure": Perturbation(light.exposure, "times the light", (1.25, 1.6, 2, 3, 5)),
    "warm_cast": Perturbation(light.warm_cast, "% more red, less blue", (7, 15, 35, 60, 100)),
    "cool_cast": Perturbation(light.cool_cast, "% more blue, less red", (7, 15, 35, 60, 100)),
    "shadow": Perturbation(light.shadow, "% of the light blocked", (30, 50, 70, 85, 93)),
    "glare": Perturbation(light.glare, "% of white at its peak", (5, 10, 20, 40, 80)),
    "haze": Perturbation(light.haze, "% of the light scattered", (2, 5, 10, 20, 40)),
    "motion_blur": Perturbation(camera.motion_blur, "% of organ length", (0.5, 1, 2, 4, 8)),
    "defocus": Perturbation(camera.defocus, "% of organ length", (0.5, 1, 2, 4, 6)),
    "noise": Perturbation(camera.noise, "% of mid grey", (5, 10, 20, 35, 60)),
    "jpeg": Perturbation(camera.jpeg, "out of 100 in quality", (70, 50, 30, 15, 8)),
    "resolution": Perturbation(camera.resolution, "px of organ length", (192, 128, 96, 64, 40)),
    "viewpoint": Perturbation(scene.viewpoint, "degrees of tilt", (10, 20, 30, 45, 60)),
    "occlusion": Perturbation(scene.occlusion, "% of the organ hidden", (2, 5, 10, 20, 35)),
    "background": Perturbation(scene.background, "% of the soil under weeds", (0, 10, 25, 50, 80)),
    "droplets": Perturbation(scene.droplets, "% of the organ wet", (2, 5, 10, 20, 35), unseen=True),
    "rolling_shutter": Perturbation(camera.rolling_shutter, "% of organ length", (0.25, 0.5, 1, 2, 4), unseen=True),
}


def perturb(subject: Subject, name: str, strength: int, seed: int = 0) -> Perturbed:
    """One seed places a shadow or a drop alike at every strength, so that only the strength differs along a curve."""
    perturbation = PERTURBATIONS[name]
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    return perturbation.change(rng, subject, perturbation.amount(strength))


def check_names(names: Iterable[str]) -> None:
    if unknown := sorted(set(names) - set(PERTURBATIONS)):
        raise EdgekitError(f"no such perturbation: {', '.join(unknown)}; choose from {', '.join(PERTURBATIONS)}")
