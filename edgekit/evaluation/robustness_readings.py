"""One photo under every perturbation: what the model answers, and how far that is from its clean answer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edgekit.datasets.perturbations import STRENGTHS, perturb
from edgekit.datasets.perturbations.subject import Perturbed
from edgekit.evaluation.robustness_photos import Specimen
from edgekit.records import Array, Organ
from edgekit.runtime.pipeline import Examiner
from edgekit.vision.boxes import box_iou, mask_box
from edgekit.vision.explanation import interior

CLEAN = "clean"
DISEASED_FROM_PCT = 0.5
"""Below this severity there is nothing to explain, and a map's pattern is noise."""


@dataclass(frozen=True)
class Reading:
    """A figure that this photo cannot give is None."""

    right: bool | None
    true_severity_pct: float | None
    severity_pct: float | None
    """None where the model declined."""
    drift_points: float | None
    explanation_correlation: float | None


Readings = dict[tuple[str, str, int], Reading]
"""By precision, perturbation and strength."""


def versions(specimen: Specimen, name: str) -> Iterator[tuple[int, Perturbed]]:
    """The photo at each strength of one perturbation. The clean photo has strength 0."""
    if name == CLEAN:
        yield 0, Perturbed(specimen.subject.image)
    else:
        yield from ((each, perturb(specimen.subject, name, each, specimen.seed)) for each in STRENGTHS)


def take_readings(examiners: Mapping[str, Examiner], specimen: Specimen, names: Sequence[str]) -> Readings:
    readings, baselines = {}, {}
    for name in (CLEAN, *names):
        for strength, photo in versions(specimen, name):
            for precision, examiner in examiners.items():
                organs = examiner.examine(photo.image).organs
                if name == CLEAN and organs:
                    baselines[precision] = _Baseline(organs[0], photo.image.shape[:2])
                readings[precision, name, strength] = _reading(specimen, photo, organs, baselines.get(precision))
    return readings


class _Baseline:
    """The clean photo's largest organ, with its outline and explanation laid over the frame."""

    def __init__(self, organ: Organ, frame_hw: tuple[int, ...]) -> None:
        self._severity_pct = organ.severity_pct
        self._outline, self._explanation = np.zeros((2, *frame_hw), np.uint8)
        for layer, picture in (
            (self._outline, (organ.mask > 0) * np.uint8(255)),
            (self._explanation, organ.explanation),
        ):
            window = _window(layer, organ)
            window[:] = cv2.resize(picture, window.shape[::-1])

    def compare(self, photo: Perturbed, organs: Sequence[Organ]) -> tuple[float, float | None]:
        """Severity drift and explanation correlation of the same organ, which need no longer be the largest."""
        box = mask_box(photo.move(self._outline) > 127) or organs[0].box_xyxy
        overlaps = box_iou(np.array([box]), np.array([organ.box_xyxy for organ in organs]))
        same = organs[int(overlaps.argmax())]
        correlation = self._correlation(photo, same) if self._severity_pct >= DISEASED_FROM_PCT else None
        return abs(same.severity_pct - self._severity_pct), correlation

    def _correlation(self, photo: Perturbed, organ: Organ) -> float | None:
        if not self._explanation.any():
            return None
        now = organ.explanation
        before = cv2.resize(_window(photo.move(self._explanation), organ), now.shape[::-1])
        inside = interior(organ.mask, len(now)) > 0
        # A map that went blank, or to another place, has lost all that it showed.
        if not (inside.any() and np.ptp(before[inside]) and np.ptp(now[inside])):
            return 0.0
        return float(np.corrcoef(before[inside], now[inside])[0, 1])


def _reading(specimen: Specimen, photo: Perturbed, organs: Sequence[Organ], baseline: _Baseline | None) -> Reading:
    label, severity = (organs[0].label, organs[0].severity_pct) if organs else (None, None)
    drift, correlation = baseline.compare(photo, organs) if baseline and organs else (None, None)
    right = None if specimen.label is None else label == specimen.label
    return Reading(right, specimen.severity_pct, severity, drift, correlation)


def _window(layer: Array, organ: Organ) -> Array:
    left, top, right, bottom = organ.window_xyxy
    return layer[top:bottom, left:right]
