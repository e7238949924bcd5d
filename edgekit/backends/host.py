"""The backend that crops and explains on the CPU, around any pair of networks: ONNX Runtime's, or PyTorch's."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np

from edgekit.backends.interface import Assessment, Frame
from edgekit.manifest import AssessorSpec
from edgekit.records import Array, Box, Image
from edgekit.stopwatch import Stopwatch
from edgekit.vision.crops import HalvedFrame, crop, crop_frame, to_levels
from edgekit.vision.detections import Detections, decode_detections
from edgekit.vision.explanation import Explainer
from edgekit.vision.masks import decode_mask, severity_pct
from edgekit.vision.steps import Steps

_BATCH_PIXELS = 20 * 160 * 160
"""Larger batches cost memory, and are no quicker."""


@dataclass(frozen=True)
class HostNetwork:
    run: Callable[[Array], Sequence[Array]]
    """From levels, N x H x W x 3, to the network's outputs in order. Safe to call from several threads."""
    name: str
    feature_steps: Steps | None = None
    """Set where the first layer's maps come as bytes."""


def look(
    finder: HostNetwork, image: Image | HalvedFrame, long_side_px: int, min_score: float, watch: Stopwatch
) -> Detections:
    pixels, window = crop_frame(image, long_side_px)
    levels = to_levels(pixels)
    watch.lap("resize")
    centres, edges = finder.run(levels[None])
    watch.lap("finder")
    return decode_detections(centres[0, ..., 0], edges[0], window, min_score)


class HostBackend:
    batches = False

    def __init__(self, finder: HostNetwork, assessor: HostNetwork, spec: AssessorSpec) -> None:
        self._finder, self._assessor, self._spec = finder, assessor, spec
        settings = spec.explanation
        self._explain = Explainer(
            np.array(settings.thresholds), np.array(settings.gains), settings.top_k, assessor.feature_steps
        )

    @property
    def description(self) -> dict[str, str]:
        return {"backend": "cpu", "finder": self._finder.name, "assessor": self._assessor.name}

    def hold(self, image: Image, watch: Stopwatch) -> AbstractContextManager[Frame]:
        return nullcontext(HostFrame(self, HalvedFrame(image)))

    def look(self, image: Image | HalvedFrame, long_side_px: int, min_score: float, watch: Stopwatch) -> Detections:
        return look(self._finder, image, long_side_px, min_score, watch)

    def assess(self, image: Image, windows: Sequence[Box], watch: Stopwatch) -> list[Assessment]:
        size = max(1, _BATCH_PIXELS // self._spec.size_px**2)
        batches = (windows[start : start + size] for start in range(0, len(windows), size))
        return [assessment for batch in batches for assessment in self._assess_batch(image, batch, watch)]

    def _assess_batch(self, image: Image, windows: Sequence[Box], watch: Stopwatch) -> list[Assessment]:
        """Stage by stage, because the network's weights push all else out of the core's cache."""
        crops = [crop(image, window, (self._spec.size_px, self._spec.size_px)) for window in windows]
        levels = np.empty((len(crops), *crops[0].shape), np.uint8)
        for pixels, out in zip(crops, levels, strict=True):
            to_levels(pixels, out)
        watch.lap("crop")
        organs, lesions, classes, features = self._assessor.run(levels)
        masks = [decode_mask(*logits, self._spec.lesion_threshold) for logits in zip(organs, lesions, strict=True)]
        watch.lap("assessor")
        explanations = list(map(self._explain, features, masks, classes.argmax(axis=1).tolist()))
        watch.lap("explanation")
        return [
            Assessment(pixels, mask, logits, explanation, int(np.count_nonzero(mask)), severity_pct(mask))
            for pixels, mask, logits, explanation in zip(crops, masks, classes, explanations, strict=True)
        ]

    def close(self) -> None:
        """It holds nothing that the garbage collector does not free."""


@dataclass(frozen=True)
class HostFrame:
    backend: HostBackend
    frame: HalvedFrame

    def look(self, long_side_px: int, min_score: float, watch: Stopwatch) -> Detections:
        return self.backend.look(self.frame, long_side_px, min_score, watch)

    def assess(self, windows: Sequence[Box], watch: Stopwatch) -> list[Assessment]:
        return self.backend.assess(self.frame.image, windows, watch)
