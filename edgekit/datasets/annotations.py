"""What a labelling tool saved for one photo, in a form common to all tools, and its pixels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edgekit.datasets.photos import Size, check_same_shape, open_photo
from edgekit.datasets.roles import IGNORE, LESION, ORGAN, Roles
from edgekit.errors import DatasetError
from edgekit.records import Array, Mask
from edgekit.vision.decode import MAX_PIXELS

MAX_MARKS = 20_000
_SUPERSAMPLED_PX = 3072
_BESIDE_BELOW = 0.1
"""A lesion with less than this share on any organ was drawn beside the healthy tissue, not on top of it."""


@dataclass(frozen=True, eq=False)
class Mark:
    """One object, in the pixels that it was drawn on. A point or a line has none of the three forms."""

    name: str
    polygons: tuple[Array, ...] = ()
    """Each N x 2: x and y."""
    bitmaps: tuple[Callable[[], Mask], ...] = ()
    """Each covers the whole photo, and is decoded only when it is painted."""
    box: tuple[float, ...] | None = None

    @property
    def has_area(self) -> bool:
        return bool(self.polygons or self.bitmaps)


@dataclass(frozen=True, eq=False)
class Annotation:
    source: Path
    photo: Path
    size: Size | None
    """Of the picture that was drawn on. None: the upright photo's."""
    marks: Sequence[Mark]

    def marked(self, roles: Roles, part: str) -> list[Mark]:
        return [mark for mark in self.marks if roles[mark.name].part == part]

    def check(self, roles: Roles) -> Size:
        """Refuses marks that cannot serve in their role, and gives the photo's size."""
        photo_size = open_photo(self.photo).upright_size
        size = self.size or photo_size
        check_same_shape(self.source, size, photo_size, f"photo {self.photo.name}")
        if len(self.marks) > MAX_MARKS or size[0] * size[1] > MAX_PIXELS:
            raise DatasetError(
                f"{self.source}: over the limit of {MAX_MARKS} shapes or {MAX_PIXELS // 10**6} megapixels"
            )
        for mark in self.marks:
            if roles[mark.name].part != IGNORE and (fault := _fault(mark, roles[mark.name].part, size)):
                raise DatasetError(f"{self.source}: {mark.name!r} on {self.photo.name} {fault}")
        return photo_size

    def organ_boxes(self, roles: Roles, photo_size: Size) -> tuple[tuple[float, ...], ...]:
        size = self.size or photo_size
        boxes = [_extent(mark, size).reshape(2, 2).clip(0, size) for mark in self.marked(roles, ORGAN)]
        return tuple(tuple((box * photo_size / size).ravel().tolist()) for box in boxes)

    def paint(self, roles: Roles, size: Size) -> tuple[Mask, Mask]:
        """Each pixel's organ (0 for none, and later ones lie on top), and whether it is lesion."""
        drawn_on = self.size or open_photo(self.photo).upright_size
        instances, lesion = np.zeros(size[::-1], np.uint16), np.zeros(size[::-1], bool)
        for number, mark in enumerate(self.marked(roles, ORGAN), 1):
            for window, covered in _coverage(mark, drawn_on, size):
                instances[window][covered] = number
        for mark in self.marked(roles, LESION):
            for window, covered in _coverage(mark, drawn_on, size):
                lesion[window] |= covered
        return settle_lesions(instances, lesion)


def polygon(numbers: Sequence[float] | Sequence[Sequence[float]] | Array) -> Array:
    corners = np.array(numbers, float)
    if corners.size < 6 or corners.size % 2:
        raise ValueError("a polygon needs at least three corners, each with x and y")
    return corners.reshape(-1, 2)


def resized(indices: Mask, size: Size) -> Mask:
    return cv2.resize(indices, size, interpolation=cv2.INTER_NEAREST_EXACT)


def settle_lesions(instances: Mask, lesion: Mask) -> tuple[Mask, Mask]:
    """A lesion drawn over an organ is cut off at its edge. One drawn beside it, or in a hole in it, joins it."""
    count, patches, stats, _ = cv2.connectedComponentsWithStats(lesion.view(np.uint8))
    for number in range(1, count) if instances.any() else ():
        left, top, width, height, _ = stats[number]
        window = np.s_[max(top - 2, 0) : top + height + 2, max(left - 2, 0) : left + width + 2]
        patch, organs = patches[window] == number, instances[window]
        outside = patch & (organs == 0)
        if 1 - outside.sum() / patch.sum() >= _BESIDE_BELOW:
            lesion[window][outside] = False
        elif (touched := organs[cv2.dilate(patch.view(np.uint8), np.ones((5, 5), np.uint8)) > 0]).any():
            organs[outside] = np.bincount(touched[touched > 0]).argmax()
    return instances, lesion


def _fault(mark: Mark, part: str, size: Size) -> str | None:
    if not mark.has_area and mark.box is None:
        return 'is a point or a line, which has no area; remove it, or give it the role "ignore"'
    if not mark.has_area and part == LESION:
        return 'is a box, which overstates a lesion\'s area; outline it, or give it the role "ignore"'
    if not (mark.polygons or mark.box):
        return None
    corners = np.vstack(mark.polygons) if mark.polygons else np.reshape(np.array(mark.box), (2, 2))
    low, high = corners.min(axis=0), corners.max(axis=0)
    # Tools let a shape overshoot the edge a little. Far more means other units, or another photo.
    if not ((low >= -0.5 * np.array(size)) & (high <= 1.5 * np.array(size)) & (high >= 0) & (low <= size)).all():
        return f"lies outside the photo's {size[0]}x{size[1]} pixels"
    return "is a box without area" if not mark.has_area and (corners[1] <= corners[0]).any() else None


def _extent(mark: Mark, size: Size) -> Array:
    if mark.box:
        return np.array(mark.box, float)
    corners = np.vstack([*mark.polygons, *(np.argwhere(resized(each(), size))[:, ::-1] for each in mark.bitmaps)])
    return np.concatenate([corners.min(axis=0), corners.max(axis=0)]) if len(corners) else np.zeros(4)


def _coverage(mark: Mark, drawn_on: Size, size: Size) -> Iterator[tuple[tuple[slice, slice], Mask]]:
    """Windows of a picture of `size`, and the pixels in each that the mark covers."""
    for bitmap in mark.bitmaps:
        yield np.s_[:, :], resized(bitmap(), size) > 0
    for corners in mark.polygons:
        corners = corners * size / drawn_on
        low = np.floor(corners.min(axis=0)).clip(0, size).astype(int)
        high = np.ceil(corners.max(axis=0)).clip(0, size).astype(int)
        width, height = (high - low).tolist()
        if width and height:
            # OpenCV fills every pixel that an edge touches, which would swell a small lesion by a third.
            zoom = min(max(_SUPERSAMPLED_PX // max(width, height), 1), 15)
            fine = np.zeros((height * zoom, width * zoom), np.uint8)
            cv2.fillPoly(fine, [np.rint((corners - low) * zoom - 0.5).astype(np.int32)], (1,))
            yield np.s_[low[1] : high[1], low[0] : high[0]], fine[zoom // 2 :: zoom, zoom // 2 :: zoom] > 0
