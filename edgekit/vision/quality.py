"""How well a crop shows its organ. None of these depends on how diseased the organ is."""

import math

import cv2
import numpy as np

from edgekit.records import Array, Box, Image, Mask

_FINE_SHARE = 1 / 64
"""Of a crop's side. Finer detail is mostly noise."""
_FAINT_AXIS = 0.15
"""Along a cereal leaf there is hardly any detail to blur, so an axis with this little of the other's does not count."""
_EDGE_PX = 2
_AS_WIDE = 0.85


def sharpness(crop: Image, window_xyxy: Box) -> float:
    """Fine detail over coarse, along the worse axis: 0.25 if all is blurred, 0.5 for crisp edges, 1 for pure noise."""
    left, top, right, bottom = window_xyxy
    green, size = cv2.extractChannel(crop, 1), len(crop)
    # A small window was enlarged, and has nothing finer than its own pixels.
    x, y = (max(round(size * _FINE_SHARE), math.ceil(size / max(side, 8))) for side in (right - left, bottom - top))
    across = [cv2.norm(green[::2, lag:], green[::2, :-lag]) / math.sqrt(2 / size * (size - lag)) for lag in (x, 4 * x)]
    down = [cv2.norm(green[lag::2], green[:-lag:2]) / math.sqrt(2 / size * (size - lag)) for lag in (y, 4 * y)]
    least = max(math.sqrt(_FAINT_AXIS) * max(across[1], down[1]), 1e-6)
    return min((fine / coarse for fine, coarse in (across, down) if coarse >= least), default=0.0)


def brightness(crop: Image, mask: Mask) -> float:
    """The organ's mean level, 0 to 255."""
    return cv2.norm(crop, cv2.NORM_L1, mask) / (3 * max(cv2.countNonZero(mask), 1))  # three times as quick as cv2.mean


def fraying(mask: Mask) -> float:
    """The outline's length over that of its smoothed self: near 1 for any leaf, and more where the assessor guessed."""
    organ = (mask > 0).view(np.uint8)
    # Of zeros and ones, the rounded mean is the median, and is far quicker.
    smooth = cv2.blur(organ, (len(mask) // 32 * 2 + 1,) * 2, borderType=cv2.BORDER_REPLICATE)
    raw_px, smooth_px = (np.count_nonzero(np.diff(m, axis=0)) + np.count_nonzero(np.diff(m)) for m in (organ, smooth))
    return int(raw_px) / max(int(smooth_px), 1)


def is_mostly_beyond(mask: Mask, side: int) -> bool:
    """Whether the organ is about at its widest where it leaves the crop's left, top, right or bottom (0 to 3)."""
    widths: Array = np.count_nonzero(mask, axis=side % 2)
    return bool(widths[_EDGE_PX if side < 2 else -1 - _EDGE_PX] >= _AS_WIDE * widths.max())
