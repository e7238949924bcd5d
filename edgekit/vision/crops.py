"""The one way in which pixels reach a network, in training and on every backend."""

import math

import cv2
import numpy as np

from edgekit.records import Array, Box, Image, Mask

MARGIN = 0.06
"""Context added on each side of a box, as a share of its size. It also absorbs the finder's error."""
MAX_STRETCH = 2.5
MAX_BILINEAR_SHRINK = 1.6
"""Beyond this, bilinear sampling skips pixels, and small lesions flicker with the photo's size."""
STRIDE = 32
"""Network inputs are multiples of the backbone's coarsest stride."""

BLACK_OFFSET = 10.0
"""Added before the logarithm, so that noise in deep shadow is not magnified."""
LEVELS_PER_LOG = 56.0
INPUT_ZERO = 128
INPUT_SCALE = 1 / 32
"""A network sees (level - INPUT_ZERO) * INPUT_SCALE."""

LOG_LEVELS = LEVELS_PER_LOG * np.log(np.arange(256) + BLACK_OFFSET)


def organ_window(box: Array | Box, width: int, height: int, size_px: int) -> Box:
    """The part of a frame that the assessor sees for one box. It stays inside the frame, so nothing is padded."""
    left, top, right, bottom = (float(edge) for edge in box)
    wide, tall = (right - left) * (1 + 2 * MARGIN), (bottom - top) * (1 + 2 * MARGIN)
    wide, tall = max(wide, tall / MAX_STRETCH), max(tall, wide / MAX_STRETCH)
    x0, x1 = _span((left + right) / 2, wide, width)
    y0, y1 = _span((top + bottom) / 2, tall, height)
    return fit_window((x0, y0, x1, y1), (size_px, size_px))


def _span(centre: float, length: float, limit: int) -> tuple[int, int]:
    start = min(max(round(centre - length / 2), 0), limit - 1)
    return start, min(max(round(centre + length / 2), start + 1), limit)


def halvings(source_px: int, target_px: int) -> int:
    """How often one axis is halved before the bilinear step."""
    return max(0, math.ceil(math.log2(source_px / (target_px * MAX_BILINEAR_SHRINK))))


def fit_window(window: Box, size_wh: tuple[int, int]) -> Box:
    """Trim a window, by under one output pixel, so that it halves without remainder."""
    left, top, right, bottom = window
    spare_x = (right - left) % (1 << halvings(right - left, size_wh[0]))
    spare_y = (bottom - top) % (1 << halvings(bottom - top, size_wh[1]))
    left, top = left + spare_x // 2, top + spare_y // 2
    return left, top, right - (spare_x - spare_x // 2), bottom - (spare_y - spare_y // 2)


def crop(image: Image, window: Box, size_wh: tuple[int, int]) -> Image:
    """Resample a window from `fit_window`: means of pixel pairs until it is near the size, then bilinear.

    OpenCV's general area filter gives much the same picture at several times the cost.
    """
    left, top, right, bottom = window
    pixels = image[top:bottom, left:right]
    across, down = halvings(right - left, size_wh[0]), halvings(bottom - top, size_wh[1])
    for done in range(max(across, down)):
        height, width = pixels.shape[:2]
        pixels = cv2.resize(pixels, (width >> (done < across), height >> (done < down)))
    return cv2.resize(pixels, size_wh)


def crop_organ(image: Image, box: Array | Box, size_px: int) -> tuple[Image, Box]:
    """The assessor's square picture of a box, and the window that it covers."""
    window = organ_window(box, image.shape[1], image.shape[0], size_px)
    return crop(image, window, (size_px, size_px)), window


def frame_size(width: int, height: int, long_side_px: int) -> tuple[int, int]:
    """The finder's input size for a frame. Rounding stretches the frame a little, which costs less than padding."""
    scale = long_side_px / max(width, height)
    return max(1, round(width * scale / STRIDE)) * STRIDE, max(1, round(height * scale / STRIDE)) * STRIDE


def crop_frame(image: "Image | HalvedFrame", long_side_px: int) -> tuple[Image, Box]:
    """The finder's picture of a whole frame, and the window that it covers."""
    frame = image if isinstance(image, HalvedFrame) else HalvedFrame(image)
    height, width = frame.image.shape[:2]
    size_wh = frame_size(width, height, long_side_px)
    window = fit_window((0, 0, width, height), size_wh)
    return frame.crop(window, size_wh), window


class HalvedFrame:
    """Gives just what `crop` gives, but halves the whole frame once for all crops that would begin with that."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self._half: Image | None = None

    def crop(self, window: Box, size_wh: tuple[int, int]) -> Image:
        left, top, right, bottom = window
        if left % 2 or top % 2 or not (halvings(right - left, size_wh[0]) and halvings(bottom - top, size_wh[1])):
            return crop(self.image, window, size_wh)
        if self._half is None:
            rows, columns = self.image.shape[0] // 2, self.image.shape[1] // 2
            self._half = cv2.resize(self.image[: 2 * rows, : 2 * columns], (columns, rows))
        return crop(self._half, (left // 2, top // 2, right // 2, bottom // 2), size_wh)


def to_levels(pixels: Image, out: Image | None = None) -> Image:
    """Log brightness relative to the middle of the picture: a network's input.

    Exposure cancels out. Hue does not, so an evenly yellow or dead leaf still looks unlike a green one.
    """
    height, width = pixels.shape[:2]
    middle = pixels[height // 4 : height - height // 4, width // 4 : width - width // 4]
    mean = cv2.norm(middle, cv2.NORM_L1) / middle.size
    table = np.rint(LOG_LEVELS + (INPUT_ZERO - LEVELS_PER_LOG * math.log(mean + BLACK_OFFSET)))
    return cv2.LUT(pixels, table.clip(0, 255).astype(np.uint8), out)


def uncrop_mask(mask: Mask, window: Box) -> Mask:
    """A crop's mask at the size of its window in the frame."""
    left, top, right, bottom = window
    return cv2.resize(mask, (right - left, bottom - top), interpolation=cv2.INTER_NEAREST_EXACT)
