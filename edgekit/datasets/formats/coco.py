"""COCO: one JSON file for many photos, with boxes, polygons or run lengths."""

import logging
import math
from collections import defaultdict
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from edgekit.datasets.annotations import Annotation, Mark, polygon
from edgekit.datasets.documents import read_json
from edgekit.datasets.formats.index import FileIndex
from edgekit.errors import DatasetError
from edgekit.records import Array, Mask

_MAX_RUN_BITS = 40


class _Image(msgspec.Struct):
    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _RunLengths(msgspec.Struct):
    counts: list[int] | str
    size: tuple[int, int]


class _Object(msgspec.Struct):
    image_id: int | str
    category_id: int | str
    bbox: list[float] | None = None
    segmentation: list[list[float]] | _RunLengths | None = None


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Object]
    categories: list[_Category]


def read_coco(path: Path, index: FileIndex) -> list[Annotation]:
    file = read_json(path, _File)
    names, images = {each.id: each.name for each in file.categories}, {each.id: each for each in file.images}
    if len(images) < len(file.images):
        raise DatasetError(f"{path}: two images have the same id")
    marks = defaultdict(list)
    for number, each in enumerate(file.annotations, 1):
        try:
            if each.category_id not in names or each.image_id not in images:
                raise ValueError(f"its category {each.category_id} or its image {each.image_id} is not listed")
            marks[each.image_id].append(_mark(each, names[each.category_id], images[each.image_id]))
        except (ValueError, OverflowError) as error:
            raise DatasetError(f"{path}: annotation {number}: {error}") from error
    annotations, missing = [], []
    for image in file.images:
        if photo := index.photo_for(path, image.file_name):
            size = (image.width, image.height) if image.width and image.height else None
            annotations.append(Annotation(path, photo, size, marks[image.id]))
        else:
            missing.append(image.file_name)
    if missing:
        absence = f"{path}: {len(missing)} of its {len(images)} photos, such as {missing[0]}, are not in {index.root}"
        if not annotations:
            raise DatasetError(absence)
        logging.getLogger(__name__).warning(absence)
    return annotations


def _mark(each: _Object, name: str, image: _Image) -> Mark:
    outline = each.segmentation
    if isinstance(outline, _RunLengths):
        runs = np.array(_unpacked(outline.counts) if isinstance(outline.counts, str) else outline.counts, np.int64)
        if outline.size != (image.height, image.width) or runs.sum() != math.prod(outline.size) or runs.min() < 0:
            raise ValueError(f"its run lengths do not fill the {image.width}x{image.height} of {image.file_name}")
        return Mark(name, bitmaps=(partial(_bitmap, runs, outline.size),))
    # Masks traced into polygons leave slivers of one or two corners beside the real outline.
    if parts := [part for part in outline or () if len(part) >= 6] or [part for part in outline or () if part]:
        return Mark(name, polygons=tuple(map(polygon, parts)))
    if not each.bbox or len(each.bbox) != 4:
        raise ValueError("it has neither a segmentation nor a bbox of four numbers")
    left, top, width, height = each.bbox
    return Mark(name, box=(left, top, left + width, top + height))


def _unpacked(text: str) -> list[int]:
    """Five bits to a character, lowest first. From the fourth on, a run is stored as its change from two runs back."""
    runs: list[int] = []
    value = shift = 0
    for character in text:
        code = ord(character) - 48
        value, shift = value | (code & 0x1F) << shift, shift + 5
        if not 0 <= code < 64 or shift > _MAX_RUN_BITS:
            raise ValueError("its run lengths are damaged")
        if not code & 0x20:
            value -= (1 << shift) * bool(code & 0x10)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def _bitmap(runs: Array, shape: tuple[int, int]) -> Mask:
    columns = np.repeat((np.arange(len(runs)) % 2).astype(np.uint8), runs).reshape(shape[::-1])
    return np.ascontiguousarray(columns.T)
