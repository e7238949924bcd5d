"""What the pipeline asks of a backend: pixels in, boxes and masks out. Where the arithmetic happens is its own affair."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from edgekit.records import Array, Box, Image, Mask
from edgekit.stopwatch import Stopwatch
from edgekit.vision.detections import Detections


@dataclass(frozen=True, slots=True)
class Assessment:
    """The assessor's answer for one window. The caller owns the arrays."""

    crop: Image
    mask: Mask
    class_logits: Array
    explanation: Mask


class Backend(Protocol):
    """Every method may be called from several threads at once."""

    @property
    def description(self) -> dict[str, str]:
        """Whatever about this backend can change a result."""

    def look(self, image: Image, long_side_px: int, min_score: float, watch: Stopwatch) -> Detections: ...

    def assess(self, image: Image, windows: Sequence[Box], watch: Stopwatch) -> list[Assessment]: ...

    def close(self) -> None: ...
