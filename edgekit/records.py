"""The values that every layer shares."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

# OpenCV's stubs return loosely typed arrays, so these aliases name the content and leave the dtype open.
Image = NDArray[Any]
"""Height x width x 3, uint8, upright, in OpenCV's blue-green-red order."""
Mask = NDArray[Any]
"""Height x width, uint8 or bool."""
Array = NDArray[Any]
Boxes = NDArray[np.float32]
"""N x 4: left, top, right, bottom, in pixels."""
Box = tuple[int, int, int, int]
"""Left, top, right, bottom, in pixels; right and bottom are exclusive."""

BACKGROUND, HEALTHY, LESION = 0, 1, 2

Status = Literal["measured", "unknown", "failed"]


@dataclass(frozen=True, slots=True)
class Organ:
    """One leaf or root slice as the networks saw it. The three pictures all cover `window_xyxy`, stretched square."""

    box_xyxy: Box
    window_xyxy: Box
    finder_score: float
    label: str | None
    confidence: float | None
    severity_pct: float
    score: int
    lesion_count: int
    area_px: int
    crop: Image
    mask: Mask
    """BACKGROUND, HEALTHY or LESION for each pixel of the crop."""
    explanation: Mask
    """0 (like a healthy leaf) to 255, at the first layer's resolution, which may be lower than the crop's."""


@dataclass(frozen=True, slots=True)
class Findings:
    """All that one frame holds."""

    organs: list[Organ]
    """Largest first."""
    too_small: list[Box]
    """Organs that were found, but with too few pixels to measure."""
    capped: bool
    """Whether the finder reached its limit, so that more organs may be present."""
