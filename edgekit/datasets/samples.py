"""A labelled photo. Data sets label different things, so every label may be absent."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import PIL.Image

from edgekit.errors import DatasetError
from edgekit.records import BACKGROUND, LESION, Boxes, Image, Mask
from edgekit.vision.boxes import instance_boxes
from edgekit.vision.decode import read_image

Split = Literal["train", "val", "test"]
_BLACK_BELOW = 24
_SPECK_SHARE = 0.002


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

    @property
    def has_outline(self) -> bool:
        return bool(self.instances or self.cutout or (self.mask and not self.lesions_only))

    @property
    def has_boxes(self) -> bool:
        return self.has_outline or self.boxes is not None

    def fingerprint(self) -> str:
        return hashlib.sha256(self.path.read_bytes()).hexdigest()[:12]

    def load(self, max_side_px: int | None = None) -> Labelled:
        image = read_image(self.path)
        scale = min(1.0, (max_side_px or np.inf) / max(image.shape[:2]))
        if scale < 1:
            image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        instances = lesion = boxes = None
        if self.mask:
            mask = _fitted(read_mask(self.mask), self.mask, image)
            lesion = mask == LESION
            instances = None if self.lesions_only else _without_specks((mask != BACKGROUND).view(np.uint8))
        if self.instances:
            instances = _fitted(read_indices(self.instances), self.instances, image)
        elif self.cutout:
            instances = _fitted(_outline_on_black(read_image(self.cutout)), self.cutout, image)
        if instances is not None:
            ids, boxes = instance_boxes(instances)
            instances = np.searchsorted(ids, instances, side="right").astype(instances.dtype)
        elif self.boxes is not None:
            boxes = np.array(self.boxes, np.float32).reshape(-1, 4) * np.float32(scale)
        return Labelled(image, instances, lesion, boxes)


def read_indices(path: Path) -> Mask:
    """The numbers in a grey or palette image, whatever colours its palette shows them in."""
    try:
        with PIL.Image.open(path) as file:
            indices = np.array(file)
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError) as error:
        raise DatasetError(f"{path}: cannot be read as a mask ({error})") from error
    if indices.ndim == 3:
        if indices.shape[2] >= 3 and np.ptp(indices[..., :3], axis=2).any():
            raise DatasetError(f"{path}: a colour image, but masks must be grey or palette images of small numbers")
        indices = indices[..., 0]
    return indices.astype(np.uint8 if indices.max() < 256 else np.uint16)


def read_mask(path: Path) -> Mask:
    mask = read_indices(path)
    if mask.max() > LESION:
        raise DatasetError(f"{path}: holds the value {mask.max()}; masks use 0 background, 1 healthy, 2 lesion")
    return mask


def _fitted(indices: Mask, path: Path, image: Image) -> Mask:
    """Labels may be drawn on a smaller copy of the photo, but not on another shape."""
    (height, width), (label_height, label_width) = image.shape[:2], indices.shape
    if abs(label_width * height / (label_height * width) - 1) > 0.02:
        raise DatasetError(f"{path}: is {label_width}x{label_height}, but its upright photo is {width}x{height}")
    return cv2.resize(indices, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)


def _without_specks(outline: Mask) -> Mask:
    """A stray pixel in a mask's corner would stretch the organ's box over the whole photo."""
    _, parts, stats, _ = cv2.connectedComponentsWithStats(outline)
    areas = stats[1:, cv2.CC_STAT_AREA]
    return np.asarray(np.append(False, areas >= _SPECK_SHARE * areas.max(initial=0))[parts], np.uint8)


def _outline_on_black(cutout: Image) -> Mask:
    lit = (cutout.max(axis=2) >= _BLACK_BELOW).view(np.uint8)
    contours, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    outline = np.zeros(lit.shape, np.uint8)
    if contours:
        cv2.drawContours(outline, [max(contours, key=cv2.contourArea)], -1, (1,), cv2.FILLED)
    return outline
