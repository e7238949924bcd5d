"""How the picture moved between two frames, judged on small grey copies of them."""

from dataclasses import dataclass

import cv2
import numpy as np

from edgekit.records import Array, Image, Mask
from edgekit.vision.crops import crop, fit_window

SKETCH_PX = 320
_MAX_CORNERS, _CORNER_SPACING_PX = 200, 10
_FEW_CORNERS = 5
_MIN_CORRELATION = 0.75
"""Of the patches around a corner and around the place to which it was followed."""
_LEAST_AGREEING, _WELL_AGREEING = 0.05, 0.5
"""Shares of the corners that stay in view. Fast forward motion can leave as few as a tenth."""
_AGREEMENT_PX, _AGREEING_BY_CHANCE = 4.0, 3
_NEIGHBOURS = 5
_PATCH = np.arange(-4, 5)


@dataclass(frozen=True, slots=True)
class Motion:
    """From one frame to a later one, in the frames' pixels."""

    camera: Array
    """2 x 3: the shift, turn and zoom that most of the picture follows."""
    starts: Array
    """N x 2: the corners that could be followed."""
    ends: Array
    lost: Array
    """Corners that should still be in view, but are not as they were."""

    def carry(self, boxes: Array) -> Array:
        """Where boxes are now. Nearby corners correct the camera's motion, for wind and for leaves above the soil."""
        centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
        moved = _apply(self.camera, centres)
        if len(self.starts) >= _NEIGHBOURS:
            distances = np.square(centres[:, None] - self.starts).sum(axis=2)
            nearest = np.argsort(distances, axis=1)[:, :_NEIGHBOURS]
            moved += np.median((self.ends - _apply(self.camera, self.starts))[nearest], axis=1)
        reach = sizes * np.hypot(*self.camera[0, :2]) / 2
        return np.hstack([moved - reach, moved + reach])

    def disturbs(self, boxes: Array) -> Array:
        """Whether most of what each box of the earlier frame held has changed."""
        lost, followed = (_count_within(points, boxes) for points in (self.lost, self.starts))
        return np.asarray((lost >= 3) & (lost > followed))

    def came_from(self, points: Array) -> Array:
        return _apply(cv2.invertAffineTransform(self.camera), points)

    def travel(self, size_wh: tuple[int, int]) -> float:
        """How far the quicker parts of the picture went, as a share of the frame."""
        shares = np.abs(self.ends - self.starts) / size_wh
        return float(np.quantile(shares.max(axis=1), 0.9)) if len(shares) else 0.0


def sketch(image: Image) -> Mask:
    """Small, grey, and of one brightness whatever the exposure."""
    height, width = image.shape[:2]
    scale = SKETCH_PX / max(height, width)
    size_wh = max(16, round(width * scale)), max(16, round(height * scale))
    grey = cv2.cvtColor(crop(image, fit_window((0, 0, width, height), size_wh), size_wh), cv2.COLOR_BGR2GRAY)
    return cv2.convertScaleAbs(grey, alpha=110 / max(cv2.mean(grey)[0], 10))


def estimate_motion(before: Mask, after: Mask, size_wh: tuple[int, int]) -> Motion | None:
    """From two sketches of frames of that size. None if they do not show the same scene."""
    if before.shape != after.shape:
        return None
    corners = _corners(before)
    if len(corners) < _FEW_CORNERS:
        nowhere = np.zeros((0, 2))
        return Motion(np.eye(2, 3), nowhere, nowhere, nowhere) if len(_corners(after)) < _FEW_CORNERS else None
    shift = np.array(cv2.phaseCorrelate(_detail(before), _detail(after))[0])
    # The correlation knows a shift only up to a whole frame, and is misled by a turn or a zoom.
    wrapped = shift - np.sign(shift) * after.shape[::-1] * (np.abs(shift) > np.array(after.shape[::-1]) / 4)
    best, best_share = None, _LEAST_AGREEING
    for guess in dict.fromkeys([tuple(shift.round()), (0.0, 0.0), tuple(wrapped.round())]):
        motion, share = _follow(before, after, corners, np.array(guess, np.float32), size_wh)
        if share > best_share:
            best, best_share = motion, share
        if share >= _WELL_AGREEING:
            break
    return best


def _corners(grey: Mask) -> Array:
    corners = cv2.goodFeaturesToTrack(grey, _MAX_CORNERS, 0.003, _CORNER_SPACING_PX)
    return np.zeros((0, 2), np.float32) if corners is None else corners.reshape(-1, 2)


def _detail(grey: Mask) -> Array:
    return cv2.subtract(grey, cv2.blur(grey, (9, 9)), dtype=cv2.CV_32F)


def _follow(
    before: Mask, after: Mask, corners: Array, guess: Array, size_wh: tuple[int, int]
) -> tuple[Motion | None, float]:
    """The motion near a guessed shift, and the share of the corners that agree with it."""
    starts = corners[_inside(corners + guess, after)]
    if len(starts) < _FEW_CORNERS:
        return None, 0
    ends, found, _ = cv2.calcOpticalFlowPyrLK(
        before,
        after,
        starts,
        starts + guess,
        winSize=(16, 16),
        maxLevel=3,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.05),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    correlation = (_patches(before, starts) * _patches(after, ends)).sum(axis=1)
    followed = (found.ravel() > 0) & _inside(ends, after) & (correlation >= _MIN_CORRELATION)
    if np.count_nonzero(followed) < _FEW_CORNERS:
        return None, 0
    scale = np.divide(size_wh, after.shape[::-1])
    starts, ends = (starts + 0.5) * scale, (ends + 0.5) * scale
    camera, agree = cv2.estimateAffinePartial2D(
        starts[followed], ends[followed], ransacReprojThreshold=_AGREEMENT_PX * scale.max()
    )
    if camera is None or np.count_nonzero(agree) < _FEW_CORNERS or not 0.5 < np.hypot(*camera[0, :2]) < 2:
        return None, 0
    lost = ~followed & _inside(_apply(camera, starts) / scale, after)
    motion = Motion(camera, starts[followed], ends[followed], starts[lost])
    return motion, (np.count_nonzero(agree) - _AGREEING_BY_CHANCE) / np.count_nonzero(followed | lost)


def _patches(grey: Mask, points: Array) -> Array:
    """The pixels around each point, with a mean of 0 and a length of 1."""
    xs, ys = np.rint(np.nan_to_num(points)).clip(0, SKETCH_PX).astype(int).T
    rows, columns = (ys[:, None] + _PATCH).clip(0, len(grey) - 1), (xs[:, None] + _PATCH).clip(0, grey.shape[1] - 1)
    patches = grey[rows[:, :, None], columns[:, None]].reshape(len(points), -1).astype(np.float32)
    patches -= patches.mean(axis=1, keepdims=True)
    return np.asarray(patches / np.maximum(np.linalg.norm(patches, axis=1, keepdims=True), 1e-3))


def _inside(points: Array, grey: Mask) -> Array:
    return np.asarray(((points >= 0) & (points < grey.shape[::-1])).all(axis=1))


def _count_within(points: Array, boxes: Array) -> Array:
    return np.asarray(((points >= boxes[:, None, :2]) & (points < boxes[:, None, 2:])).all(axis=2).sum(axis=1))


def _apply(matrix: Array, points: Array) -> Array:
    return np.asarray(points @ matrix[:, :2].T + matrix[:, 2])
