"""The backend that crops and explains on the CPU, around any pair of networks: ONNX Runtime's, or PyTorch's."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np

from edgekit.backends.interface import Assessment, Frame
from edgekit.manifest import AssessorSpec
from edgekit.records import Array, Box, Image
from edgekit.stopwatch import Stopwatch
from edgekit.vision.crops import crop, crop_frame, to_levels
from edgekit.vision.detections import Detections, decode_detections
from edgekit.vision.explanation import Explainer
from edgekit.vision.masks import decode_mask, severity_pct
from edgekit.vision.steps import Steps


@dataclass(frozen=True)
class HostNetwork:
    run: Callable[[Array], Sequence[Array]]
    """From levels, N x H x W x 3, to the network's outputs in order. Safe to call from several threads."""
    name: str
    feature_steps: Steps | None = None
    """Set where the first layer's maps come as bytes."""


def look(finder: HostNetwork, image: Image, long_side_px: int, min_score: float, watch: Stopwatch) -> Detections:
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
        return nullcontext(HostFrame(self, image))

    def look(self, image: Image, long_side_px: int, min_score: float, watch: Stopwatch) -> Detections:
        return look(self._finder, image, long_side_px, min_score, watch)

    def assess(self, image: Image, windows: Sequence[Box], watch: Stopwatch) -> list[Assessment]:
        assessments = []
        # One crop at a time stays in the core's cache, which a batch does not.
        for window in windows:
            pixels = crop(image, window, (self._spec.size_px, self._spec.size_px))
            levels = to_levels(pixels)
            watch.lap("crop")
            organ, lesion, classes, features = self._assessor.run(levels[None])
            mask = decode_mask(organ[0], lesion[0], self._spec.lesion_threshold)
            watch.lap("assessor")
            explanation = self._explain(features[0], mask, int(classes.argmax()))
            watch.lap("explanation")
            tissue_px = int(np.count_nonzero(mask))
            assessments.append(Assessment(pixels, mask, classes[0], explanation, tissue_px, severity_pct(mask)))
        return assessments

    def close(self) -> None:
        """It holds nothing that the garbage collector does not free."""


@dataclass(frozen=True)
class HostFrame:
    backend: HostBackend
    image: Image

    def look(self, long_side_px: int, min_score: float, watch: Stopwatch) -> Detections:
        return self.backend.look(self.image, long_side_px, min_score, watch)

    def assess(self, windows: Sequence[Box], watch: Stopwatch) -> list[Assessment]:
        return self.backend.assess(self.image, windows, watch)
