"""Example pictures: one photo at each strength of a perturbation, above what the model made of it."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from edgekit.datasets.perturbations import PERTURBATIONS
from edgekit.evaluation.robustness_photos import Specimen
from edgekit.evaluation.robustness_readings import CLEAN, versions
from edgekit.files import write_atomically
from edgekit.records import Image
from edgekit.runtime.pipeline import Examiner
from edgekit.vision.overlay import annotate

_TILE_PX, _CAPTION_PX, _GAP_PX = 400, 28, 4
_WHITE = (255, 255, 255)


def write_examples(folder: Path, examiner: Examiner, specimen: Specimen, names: Sequence[str]) -> None:
    height, width = specimen.subject.organ.shape
    tile_wh = _TILE_PX, min(_TILE_PX, max(1, round(_TILE_PX * height / width)))

    def column(image: Image, caption: str) -> Image:
        findings = examiner.examine(image)
        heading = np.full((_CAPTION_PX, _TILE_PX + _GAP_PX, 3), 255, np.uint8)
        text = caption if findings.organs else f"{caption}: declined"
        cv2.putText(heading, text, (2, _CAPTION_PX - 9), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
        return np.vstack([heading, _tile(image, tile_wh), _tile(annotate(image, findings), tile_wh)])

    clean = column(specimen.subject.image, CLEAN)
    for name in names:
        perturbation = PERTURBATIONS[name]
        columns = [
            column(photo.image, f"{strength}: {perturbation.amount(strength):g} {perturbation.unit}")
            for strength, photo in versions(specimen, name)
        ]
        write_atomically(folder / f"{name}.jpg", cv2.imencode(".jpg", np.hstack([clean, *columns]))[1].tobytes())


def _tile(image: Image, size_wh: tuple[int, int]) -> Image:
    """Fitted without stretching, with a gap to its right and below."""
    scale = min(size_wh[0] / image.shape[1], size_wh[1] / image.shape[0])
    width, height = (max(1, round(side * scale)) for side in image.shape[1::-1])
    fitted = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    below, right = size_wh[1] - height + _GAP_PX, size_wh[0] - width + _GAP_PX
    return cv2.copyMakeBorder(fitted, 0, below, 0, right, cv2.BORDER_CONSTANT, value=_WHITE)
