"""A labelled photo. Data sets label different things, so every label may be absent."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from edgekit.datasets.annotations import resized
from edgekit.datasets.masks import read_indices, read_mask, without_specks
from edgekit.datasets.photos import Size, check_same_shape, open_photo, photo_bytes
from edgekit.records import BACKGROUND, LESION, Boxes, Image, Mask
from edgekit.vision.boxes import instance_boxes
from edgekit.vision.decode import read_image

Split = Literal["train", "val", "test"]
_BLACK_BELOW = 24


@dataclass(frozen=True)
class Labelled:
    """A sample's pixels and labels, all at the image's size. None means unknown, not empty."""

    image: Image
    instances: Mask | None
    """0, or the id of the organ that a pixel shows, counted from 1 without gaps."""
    lesion: Mask | None
    boxes: Boxes | None
    """One per organ; where there are instances, in the order of their ids."""


@dataclass(frozen=True)
class Sample:
    path: Path
    name: str
    """The path within its data set."""
    split: Split
    label: str | None = None
    severity_pct: float | None = None
    mask: Path | None = None
    lesions_only: bool = False
    """The mask's 0 includes healthy tissue, so it says nothing of the outline."""
    instances: Path | None = None
    cutout: Path | None = None
    """The same photo with its background blacked out."""
    boxes: tuple[tuple[float, ...], ...] | None = None
    paint: Callable[[Size], tuple[Mask, Mask]] | None = field(default=None, compare=False)
    """Gives instances and lesions, where `mask` and `instances` name a labelling tool's file."""

    @property
    def has_outline(self) -> bool:
        return bool(self.instances or self.cutout or (self.mask and not self.lesions_only))

    @property
    def has_boxes(self) -> bool:
        return self.has_outline or self.boxes is not None

    def fingerprint(self) -> str:
        return hashlib.sha256(photo_bytes(self.path)).hexdigest()[:12]

    def load(self, max_side_px: int | None = None) -> Labelled:
        image = open_photo(self.path).pixels()
        scale = min(1.0, (max_side_px or np.inf) / max(image.shape[:2]))
        if scale < 1:
            image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        instances = lesion = boxes = None
        if self.paint:
            painted = self.paint((image.shape[1], image.shape[0]))
            instances, lesion = painted[0] if self.instances else None, painted[1] if self.mask else None
        elif self.mask:
            mask = _fitted(read_mask(self.mask), self.mask, image)
            lesion = mask == LESION
            instances = None if self.lesions_only else without_specks((mask != BACKGROUND).view(np.uint8))
        if self.instances and not self.paint:
            instances = _fitted(read_indices(self.instances), self.instances, image)
        elif self.cutout and not self.instances:
            instances = _fitted(_outline_on_black(read_image(self.cutout)), self.cutout, image)
        if instances is not None:
            ids, boxes = instance_boxes(instances)
            instances = np.searchsorted(ids, instances, side="right").astype(instances.dtype)
        elif self.boxes is not None:
            boxes = np.array(self.boxes, np.float32).reshape(-1, 4) * np.float32(scale)
        return Labelled(image, instances, lesion, boxes)


def _fitted(indices: Mask, path: Path, image: Image) -> Mask:
    size = image.shape[1], image.shape[0]
    check_same_shape(path, (indices.shape[1], indices.shape[0]), size)
    return resized(indices, size)


def _outline_on_black(cutout: Image) -> Mask:
    lit = (cutout.max(axis=2) >= _BLACK_BELOW).view(np.uint8)
    contours, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    outline = np.zeros(lit.shape, np.uint8)
    if contours:
        cv2.drawContours(outline, [max(contours, key=cv2.contourArea)], -1, (1,), cv2.FILLED)
    return outline
