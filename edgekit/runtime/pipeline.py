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
from edgekit.runtime.judging import MIN_PART_SHARE, Verdict, has_no_outline, is_canopy, is_mere_part, judge, whole_frame
from edgekit.runtime.photos import Photo
from edgekit.runtime.tiling import find_in_tiles, needs_tiles
from edgekit.stopwatch import Stopwatch
from edgekit.vision.boxes import box_areas
from edgekit.vision.cores import usable_cores
from edgekit.vision.crops import MARGIN
from edgekit.vision.detections import Detections

_OUTLINED_SCORE = 0.7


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

    def measure(self, image: Image, found: Detections, *, spread: bool = False) -> list[Verdict]:
        """One verdict for each box, in order."""
        watch = Stopwatch()
        with self.backend.hold(image, watch) as frame:
            return self._measure(frame, (image.shape[1], image.shape[0]), found, spread, watch)

    def is_close_up(self, image: Image, found: Detections) -> bool:
        """Whether `examine` would measure the whole frame in place of these boxes."""
        watch, size_wh = Stopwatch(), (image.shape[1], image.shape[0])
        large = found[box_areas(found.boxes) > MIN_PART_SHARE * size_wh[0] * size_wh[1] / (1 + 2 * MARGIN) ** 2]
        if not len(large) and _has_outline(found):  # the usual frame of a video, which a GPU need not upload again
            return False
        with self.backend.hold(image, watch) as frame:
            # The large boxes mostly settle it, and spare assessing them all.
            rounds = (large, found) if len(large) < len(found) else (found,)
            tried = (judge(self.manifest, frame, size_wh, boxes, watch) for boxes in rounds)
            return all(self._close_up(frame, size_wh, found, verdicts, watch) for verdicts in tried)

    def examine(self, image: Image, *, spread: bool = False, watch: Stopwatch | None = None) -> Findings:
        """With `spread`, a CPU shares the frame's organs over the cores, and `watch` sees only this thread's."""
        watch = watch or Stopwatch()
        size_wh = image.shape[1], image.shape[0]
        with self.backend.hold(image, watch) as frame:
            found = self._find(frame, size_wh, self.manifest.finder.min_score, watch)
            return self._findings(frame, size_wh, found, spread, watch)

    def examine_photo(self, photo: Photo, *, spread: bool = False) -> Findings:
        """As `examine`, but a large photo is searched in tiles too, and decoded in full only for small organs."""
        watch, size_wh, finder = Stopwatch(), photo.size_wh, self.manifest.finder
        with photo.held(self.backend, photo.quick, watch) as frame:
            found = self._find(frame, size_wh, finder.min_score, watch)
            is_tiled = needs_tiles(found, size_wh, finder.size_px)
            if not is_tiled and photo.quick_suffices(self.manifest, found):
                return self._findings(frame, size_wh, found, spread, watch)
        if is_tiled:
            found = find_in_tiles(self.backend, photo, found, finder)
        pixels = photo.quick if photo.quick_suffices(self.manifest, found) else photo.full
        with photo.held(self.backend, pixels, watch) as frame:
            return self._findings(frame, size_wh, found, spread, watch)

    def _find(self, frame: Frame, size_wh: tuple[int, int], min_score: float, watch: Stopwatch) -> Detections:
        def look(long_side_px: int, floor: float) -> Detections:
            found = frame.look(long_side_px, floor, watch)
            watch.lap("boxes")
            return found

        return find_organs(look, *size_wh, self.manifest.finder.size_px, min_score)

    def _measure(
        self, frame: Frame, size_wh: tuple[int, int], found: Detections, spread: bool, watch: Stopwatch
    ) -> list[Verdict]:
        threads = self._cores if spread and not self.backend.batches else 1
        own, *shared = np.array_split(np.arange(len(found)), max(1, min(threads, len(found))))
        jobs = [self._pool.submit(judge, self.manifest, frame, size_wh, found[part], Stopwatch()) for part in shared]
        return judge(self.manifest, frame, size_wh, found[own], watch) + [each for job in jobs for each in job.result()]

    def _findings(
        self, frame: Frame, size_wh: tuple[int, int], found: Detections, spread: bool, watch: Stopwatch
    ) -> Findings:
        verdicts = self._measure(frame, size_wh, found, spread, watch)
        if close_up := self._close_up(frame, size_wh, found, verdicts, watch):
            verdicts = [close_up]
        organs = without_shared_tissue([each for each in verdicts if isinstance(each, Organ)])
        return Findings(organs, [each for each in verdicts if isinstance(each, Declined)], found.capped)

    def _close_up(
        self, frame: Frame, size_wh: tuple[int, int], found: Detections, verdicts: list[Verdict], watch: Stopwatch
    ) -> Verdict:
        """A leaf that overflows the frame shows the finder no outline, so it boxes nothing, or parts and spots."""
        if _has_outline(found) and not any(is_mere_part(each, size_wh) for each in verdicts):
            return None
        [whole] = judge(self.manifest, frame, size_wh, whole_frame(size_wh), watch)
        if not isinstance(whole, Organ) or is_canopy(whole, verdicts, self.manifest.finder.min_score):
            return None
        return whole if not len(found) or has_no_outline(whole) else None


def _has_outline(found: Detections) -> bool:
    return bool((found.scores >= _OUTLINED_SCORE).any())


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
