"""One frame in, its measured organs out."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from edgekit.backends.interface import Backend, Frame
from edgekit.backends.selection import BackendName, open_backend
from edgekit.bundle import Bundle
from edgekit.manifest import Manifest, PrecisionChoice
from edgekit.records import Declined, Findings, Image, Organ
from edgekit.runtime.doubles import without_shared_tissue
from edgekit.runtime.finding import find_organs
from edgekit.runtime.judging import Verdict, judge, whole_frame
from edgekit.stopwatch import Stopwatch
from edgekit.vision.cores import usable_cores
from edgekit.vision.detections import Detections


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
            # A leaf that overflows the frame shows the finder no outline.
            verdicts = self._measure(frame, size_wh, found if len(found) else whole_frame(size_wh), threads, watch)
        organs = [each for each in verdicts if isinstance(each, Organ)]
        declined = [each for each in verdicts if isinstance(each, Declined)]
        return Findings(without_shared_tissue(organs), declined, found.capped)

    def _find(self, frame: Frame, size_wh: tuple[int, int], min_score: float, watch: Stopwatch) -> Detections:
        def look(long_side_px: int, floor: float) -> Detections:
            found = frame.look(long_side_px, floor, watch)
            watch.lap("boxes")
            return found

        return find_organs(look, *size_wh, self.manifest.finder.size_px, min_score)

    def _measure(
        self, frame: Frame, size_wh: tuple[int, int], found: Detections, threads: int, watch: Stopwatch
    ) -> list[Verdict]:
        own, *shared = np.array_split(np.arange(len(found)), max(1, min(threads, len(found))))
        jobs = [self._pool.submit(judge, self.manifest, frame, size_wh, found[part], Stopwatch()) for part in shared]
        return judge(self.manifest, frame, size_wh, found[own], watch) + [each for job in jobs for each in job.result()]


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
