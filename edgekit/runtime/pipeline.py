"""One frame in, its measured organs out."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from edgekit.backends.interface import Assessment, Backend, Frame
from edgekit.backends.selection import BackendName, open_backend
from edgekit.bundle import Bundle
from edgekit.manifest import Manifest, PrecisionChoice
from edgekit.records import Array, Box, Findings, Image, Organ
from edgekit.runtime.doubles import without_shared_tissue
from edgekit.runtime.finding import find_organs
from edgekit.scoring.scales import grade
from edgekit.stopwatch import Stopwatch
from edgekit.vision.cores import usable_cores
from edgekit.vision.crops import organ_window
from edgekit.vision.detections import Detections
from edgekit.vision.masks import count_lesions

MIN_TISSUE_SHARE = 0.03
"""Of a crop. With less, the assessor does not see the organ that the finder reported."""
MIN_WIDTH_SHARE = 0.375
"""Of the least length that is measured. Less than that across, a box holds only a sliver."""
MIN_CLOSE_UP_SHARE = 0.3
"""Of a frame in which the finder saw nothing, for it to count as a close-up of one organ."""
MIN_CLOSE_UP_CONTRAST = 4.0
"""In levels of green. A flatter frame is a covered lens or a painted wall."""


class Examiner:
    """Finds and measures organs with a given backend. Safe to call from several threads."""

    def __init__(self, manifest: Manifest, backend: Backend) -> None:
        self.manifest, self.backend = manifest, backend
        self._cores = usable_cores()
        self._pool = ThreadPoolExecutor(max(1, self._cores - 1), "edgekit-organs")

    def close(self) -> None:
        self._pool.shutdown()
        self.backend.close()

    def find(self, image: Image, min_score: float, watch: Stopwatch | None = None) -> Detections:
        watch = watch or Stopwatch()
        with self.backend.hold(image, watch) as frame:
            return self._find(frame, (image.shape[1], image.shape[0]), min_score, watch)

    def examine(self, image: Image, *, spread: bool = False, watch: Stopwatch | None = None) -> Findings:
        """With `spread`, a CPU shares the frame's organs over the cores, and `watch` sees only this thread's."""
        watch = watch or Stopwatch()
        size_wh = image.shape[1], image.shape[0]
        threads = self._cores if spread and not self.backend.batches else 1
        with self.backend.hold(image, watch) as frame:
            found = self._find(frame, size_wh, self.manifest.finder.min_score, watch)
            sides = np.sort(found.boxes[:, 2:] - found.boxes[:, :2], axis=1)
            least_px = self.manifest.assessor.min_organ_px
            enough = (sides[:, 0] >= MIN_WIDTH_SHARE * least_px) & (sides[:, 1] >= least_px)
            organs = self._measure(frame, size_wh, found[enough], MIN_TISSUE_SHARE, threads, watch)
            if not len(found) and min(size_wh) >= least_px:
                # A leaf that overflows the frame shows the finder no outline.
                whole = Detections(np.array([[0, 0, *size_wh]], np.float32), np.zeros(1))
                organs = self._measure(frame, size_wh, whole, MIN_CLOSE_UP_SHARE, 1, watch)
                organs = [organ for organ in organs if organ.crop[..., 1].std() >= MIN_CLOSE_UP_CONTRAST]
        too_small = [_whole_pixels(box) for box in found.boxes[~enough]]
        return Findings(without_shared_tissue(organs), too_small, found.capped)

    def _find(self, frame: Frame, size_wh: tuple[int, int], min_score: float, watch: Stopwatch) -> Detections:
        def look(long_side_px: int, floor: float) -> Detections:
            found = frame.look(long_side_px, floor, watch)
            watch.lap("boxes")
            return found

        return find_organs(look, *size_wh, self.manifest.finder.size_px, min_score)

    def _measure(
        self,
        frame: Frame,
        size_wh: tuple[int, int],
        found: Detections,
        min_share: float,
        threads: int,
        watch: Stopwatch,
    ) -> list[Organ]:
        def measure(part: Sequence[int], watch: Stopwatch) -> list[Organ]:
            windows = [organ_window(found.boxes[index], *size_wh, self.manifest.assessor.size_px) for index in part]
            assessments = frame.assess(windows, watch)
            organs = [
                self._organ(found.boxes[index], float(found.scores[index]), window, assessment, min_share)
                for index, window, assessment in zip(part, windows, assessments, strict=True)
            ]
            watch.lap("measure")
            return [organ for organ in organs if organ]

        own, *shared = np.array_split(np.arange(len(found)), max(1, min(threads, len(found))))
        jobs = [self._pool.submit(measure, part.tolist(), Stopwatch()) for part in shared]
        return measure(own.tolist(), watch) + [organ for job in jobs for organ in job.result()]

    def _organ(self, box: Array, score: float, window: Box, seen: Assessment, min_share: float) -> Organ | None:
        share = seen.tissue_px / seen.mask.size
        severity = seen.severity_pct
        if severity is None or share < min_share:
            return None
        odds = np.exp(seen.class_logits - seen.class_logits.max())
        left, top, right, bottom = window
        return Organ(
            box_xyxy=_whole_pixels(box),
            window_xyxy=window,
            finder_score=score,
            label=self.manifest.classes[odds.argmax()],
            confidence=float(1 / odds.sum()),
            severity_pct=severity,
            score=grade(self.manifest.scale, severity),
            lesion_count=count_lesions(seen.mask) if severity else 0,
            area_px=round(share * (right - left) * (bottom - top)),
            crop=seen.crop,
            mask=seen.mask,
            explanation=seen.explanation,
        )


class Pipeline(Examiner):
    """A bundle, loaded and ready. `auto` takes INT8 for each network that export found it good for."""

    def __init__(self, bundle: Bundle, precision: PrecisionChoice = "auto", backend: BackendName = "auto") -> None:
        super().__init__(bundle.manifest, open_backend(bundle, backend, precision))
        self.bundle = bundle

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def settings(self) -> dict[str, Any]:
        """All that affects results, beside the bundle itself."""
        return dict(self.backend.description)


def _whole_pixels(box: Array) -> Box:
    left, top, right, bottom = (round(edge) for edge in box.tolist())
    return left, top, right, bottom
