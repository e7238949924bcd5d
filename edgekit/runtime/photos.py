"""A photo that is decoded at half its size, unless its organs are small enough to need every pixel."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from edgekit.backends.interface import Assessment, Backend, Frame
from edgekit.manifest import Manifest
from edgekit.records import Box, Image
from edgekit.runtime.judging import box_fault, whole_frame
from edgekit.stopwatch import Stopwatch
from edgekit.vision.crops import halvings, organ_window
from edgekit.vision.decode import PhotoFile
from edgekit.vision.detections import Detections

MIN_HALVED_PX = 1800
"""A photo's long side. Halving further would save little, since most of the work left is reading the bits."""


def is_worth_halving(width: int, height: int) -> bool:
    return max(width, height) >= MIN_HALVED_PX and min(width, height) >= 2


class Photo:
    def __init__(self, size_wh: tuple[int, int], quick: Image, decode: Callable[[], Image]) -> None:
        self.size_wh = size_wh
        self.quick = quick
        """In full, or at half the size."""
        self.shrink = 1 if quick.shape[1::-1] == size_wh else 2
        self._decode = decode
        self._full = quick if self.shrink == 1 else None

    @classmethod
    def of_pixels(cls, image: Image) -> "Photo":
        return cls((image.shape[1], image.shape[0]), image, lambda: image)

    @classmethod
    def of_file(cls, file: PhotoFile) -> "Photo":
        width, height = file.upright_size
        quick = file.pixels(halved=is_worth_halving(width, height))
        file.check_true_colour(quick)
        if quick.shape[1::-1] != (-(-width // 2), -(-height // 2)) or max(width, height) < MIN_HALVED_PX:
            return cls.of_pixels(quick)
        return cls((width, height), quick[: height // 2, : width // 2], file.pixels)

    @property
    def full(self) -> Image:
        if self._full is None:
            self._full = self._decode()
        return self._full

    def quick_suffices(self, manifest: Manifest, found: Detections) -> bool:
        """Whether every crop would begin by halving the photo anyway. The whole frame may always be tried as one."""
        size_px = manifest.assessor.size_px
        tried = found + whole_frame(self.size_wh)
        boxes = (box for box in tried.boxes if not box_fault(manifest, box, self.size_wh))
        windows = (organ_window(box, *self.size_wh, size_px) for box in boxes)
        sides = (min(right - left, bottom - top) for left, top, right, bottom in windows)
        return self.shrink == 1 or all(halvings(side, size_px) for side in sides)

    @contextmanager
    def held(self, backend: Backend, pixels: Image, watch: Stopwatch) -> Iterator[Frame]:
        """`quick` or `full`, as a frame that speaks in the pixels of the whole photo."""
        with backend.hold(pixels, watch) as frame:
            yield frame if pixels.shape[1::-1] == self.size_wh else _HalfFrame(frame)


@dataclass(frozen=True, slots=True)
class _HalfFrame:
    half: Frame

    def look(self, long_side_px: int, min_score: float, watch: Stopwatch) -> Detections:
        return self.half.look(long_side_px, min_score, watch).placed(2)

    def assess(self, windows: Sequence[Box], watch: Stopwatch) -> list[Assessment]:
        # Each side is even and halves without remainder, so the halved windows are fit as they are.
        return self.half.assess(
            [(left // 2, top // 2, right // 2, bottom // 2) for left, top, right, bottom in windows], watch
        )
