"""YOLO: one text file per photo, with a box or a polygon on each line, in shares of the photo's sides."""

from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import yaml

from edgekit.datasets.annotations import Annotation, Mark, polygon
from edgekit.datasets.documents import MAX_SETTINGS_MB, parsing
from edgekit.datasets.formats.index import FileIndex, nearest_of
from edgekit.datasets.photos import Size, open_photo
from edgekit.errors import DatasetError

_NAME_LISTS = ("obj.names", "classes.txt", "_darknet.labels")
_OVERSHOOT = 0.1


class _Settings(msgspec.Struct):
    names: list[str] | dict[int, str] = []
    kpt_shape: list[str] = []


def read_yolo(index: FileIndex) -> list[Annotation]:
    files = [
        path
        for path in index.ending(".txt")
        if path.name.lower() not in _NAME_LISTS and (index.has_stem(path.stem) or "labels" in index.folders(path))
    ]
    if not files:
        return []
    names_in = cache(_read_names)
    lists = [*index.ending(".yaml"), *index.ending(".yml"), *index.named(*_NAME_LISTS)]
    list_above = nearest_of([each for each in lists if names_in(each)])
    annotations = []
    for path in files:
        photo, names_file = index.require_photo(path), list_above(path)
        size = open_photo(photo).upright_size
        annotations.append(
            Annotation(path, photo, size, _marks(path, names_in(names_file) if names_file else {}, size))
        )
    return annotations


def _marks(path: Path, names: dict[int, str], size: Size) -> list[Mark]:
    marks = []
    with parsing(path) as text:
        for number, line in enumerate(text.splitlines(), 1):
            try:
                if words := line.split():
                    marks.append(_mark(words, names, size))
            except ValueError as error:
                raise DatasetError(f"{path}, line {number}: {error}") from error
    return marks


def _read_names(path: Path) -> dict[int, str]:
    with parsing(path, yaml.YAMLError, limit_mb=MAX_SETTINGS_MB) as text:
        if path.name.lower() in _NAME_LISTS:
            return dict(enumerate(line.strip() for line in text.strip().splitlines()))
        # The base loader keeps every value as text, so a class called `no` or `1` stays a name.
        settings = msgspec.convert(yaml.load(text, yaml.BaseLoader) or {}, _Settings, strict=False)
        if settings.kpt_shape:
            raise ValueError("describes key points; export boxes or polygons")
        return settings.names if isinstance(settings.names, dict) else dict(enumerate(settings.names))


def _mark(words: list[str], names: dict[int, str], size: Size) -> Mark:
    try:
        number, shares = float(words[0]), np.array(words[1:], float)
    except ValueError:
        number, shares = 0.0, np.zeros(0)
    if not number.is_integer() or len(shares) < 4 or len(shares) % 2:
        raise ValueError("not a YOLO label: a class number, then a box's four numbers or a polygon's x and y pairs")
    if names and int(number) not in names:
        raise ValueError(f"class {number:g} is not among the {len(names)} names")
    if not (np.abs(shares - 0.5) <= 0.5 + _OVERSHOOT).all():
        raise ValueError("positions must be shares of the photo's width and height, from 0 to 1")
    name, points = names.get(int(number), f"{number:g}"), shares.reshape(-1, 2) * size
    if len(points) > 2:
        return Mark(name, polygons=(polygon(points),))
    centre, sides = points
    return Mark(name, box=(*(centre - sides / 2), *(centre + sides / 2)))
