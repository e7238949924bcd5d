"""labelMe: one JSON file per photo, which may hold the photo too."""

import io
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from edgekit.datasets.annotations import Annotation, Mark, polygon
from edgekit.datasets.documents import read_json
from edgekit.datasets.formats.index import FileIndex
from edgekit.datasets.masks import read_indices
from edgekit.datasets.photos import Size, open_photo
from edgekit.errors import DatasetError
from edgekit.records import Mask

_CIRCLE = np.array([(np.cos(angle), np.sin(angle)) for angle in np.linspace(0, 2 * np.pi, 72, endpoint=False)])


class _Shape(msgspec.Struct):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | None = None
    mask: bytes | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str | None = None
    image_data: str | None = None
    image_width: int | None = None
    image_height: int | None = None


def read_labelme(path: Path, index: FileIndex) -> Annotation:
    file = read_json(path, _File)
    if file.image_data:
        # A photo elsewhere that merely has the same name is another photo.
        photo = next((each for each in [index.photo_for(path)] if each and _belongs(each, path)), path)
    else:
        photo = index.require_photo(path, file.image_path)
    stated = file.image_width and file.image_height and (file.image_width, file.image_height)
    size = stated or open_photo(photo).upright_size
    marks: dict[object, Mark] = {}
    for number, shape in enumerate(file.shapes, 1):
        try:
            mark = _mark(shape, path, size)
        except ValueError as error:
            raise DatasetError(f"{path}: shape {number}, {shape.label!r}: {error}") from error
        # Shapes with one label and group are the visible parts of one object.
        key = (shape.label, shape.group_id) if shape.group_id is not None and mark.has_area else number
        if part := marks.get(key):
            mark = replace(mark, polygons=part.polygons + mark.polygons, bitmaps=part.bitmaps + mark.bitmaps)
        marks[key] = mark
    return Annotation(path, photo, size, list(marks.values()))


def _belongs(photo: Path, labels: Path) -> bool:
    return photo.parent == labels.parent or not photo.with_suffix(labels.suffix).exists()


def _mark(shape: _Shape, path: Path, size: Size) -> Mark:
    kind, points = shape.shape_type or "polygon", np.array(shape.points)
    if kind in ("point", "points", "line", "linestrip"):
        return Mark(shape.label)
    if kind in ("polygon", "oriented_rectangle", "rotation"):
        return Mark(shape.label, polygons=(polygon(points),))
    if len(points) < 2:
        raise ValueError(f"a {kind} needs two points")
    if kind == "rectangle":
        return Mark(shape.label, box=(*points.min(axis=0), *points.max(axis=0)))
    if kind == "circle":
        return Mark(shape.label, polygons=(points[0] + np.linalg.norm(points[1] - points[0]) * _CIRCLE,))
    if kind == "mask" and shape.mask:
        left, top = (int(each) for each in shape.points[0])
        if not (0 <= left < size[0] and 0 <= top < size[1]):
            raise ValueError("the mask starts outside the photo")
        return Mark(shape.label, bitmaps=(partial(_placed, shape.mask, left, top, path, size),))
    raise ValueError(f"the shape type {kind!r} is not supported; draw it as a polygon")


def _placed(png: bytes, left: int, top: int, path: Path, size: Size) -> Mask:
    patch = read_indices(path, io.BytesIO(png))[: size[1] - top, : size[0] - left]
    bitmap = np.zeros(size[::-1], np.uint8)
    bitmap[top : top + patch.shape[0], left : left + patch.shape[1]] = patch > 0
    return bitmap
