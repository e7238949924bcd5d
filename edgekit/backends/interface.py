"""What the pipeline asks of a backend: pixels in, boxes and masks out, wherever the arithmetic happens."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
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
    tissue_px: int
    """The mask's healthy and lesion pixels together."""
    severity_pct: float | None


class Frame(Protocol):
    """One picture, held where its backend computes."""

    def look(self, long_side_px: int, min_score: float, watch: Stopwatch) -> Detections: ...

    def assess(self, windows: Sequence[Box], watch: Stopwatch) -> list[Assessment]:
        """Each window is one from `organ_window`."""


class Backend(Protocol):
    """Every method, its own and its frames', may be called from several threads at once."""

    @property
    def batches(self) -> bool:
        """Whether a frame's organs are assessed faster in one call than shared between threads."""

    @property
    def description(self) -> dict[str, str]:
        """Whatever about this backend can change a result."""

    def hold(self, image: Image, watch: Stopwatch) -> AbstractContextManager[Frame]:
        """A GPU uploads the picture here, once for all that is asked about it."""

    def close(self) -> None: ...
