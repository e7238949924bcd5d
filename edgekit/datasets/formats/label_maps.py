"""Masks whose numbers or colours have names: VOC's SegmentationClass, Roboflow's PNG masks, and painted ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from edgekit.datasets.annotations import Annotation, Mark, resized, settle_lesions
from edgekit.datasets.documents import MAX_SETTINGS_MB, parsing
from edgekit.datasets.formats.index import ROBOFLOW_MASK, FileIndex, nearest_of
from edgekit.datasets.masks import COLOUR, read_values, without_specks
from edgekit.datasets.photos import Size, is_photo
from edgekit.datasets.roles import LESION, ORGAN, Roles
from edgekit.datasets.sheets import read_sheet
from edgekit.errors import DatasetError
from edgekit.records import Array, Mask

LEGENDS = ("labelmap.txt", "class_names.txt", "label_names.txt", "_classes.csv")
MAX_VALUES = 64
_GREY = 0x010101
_VOC_BORDER = (255, COLOUR | 0xE0E0C0)

Legend = Mapping[int, str]
"""Names by number, or by COLOUR + 0xRRGGBB."""


@dataclass(frozen=True, eq=False)
class LabelMap(Annotation):
    names: Legend
    """Of the values in it. One without a name is the undecided border that VOC draws around objects."""
    objects: Path | None
    """A picture with a value for each object, which parts organs that touch."""

    def paint(self, roles: Roles, size: Size) -> tuple[Mask, Mask]:
        values = _resized_values(self.source, size)
        values = _filled(values, ~np.isin(values, list(self.names)))
        healthy, lesion = (
            np.isin(values, [value for value, name in self.names.items() if roles[name].part == part])
            for part in (ORGAN, LESION)
        )
        if self.objects:
            objects = _resized_values(self.objects, size)
            objects = _filled(objects, np.isin(objects, _VOC_BORDER))
            instances = np.zeros(values.shape, np.uint16)
            instances[healthy] = 1 + np.unique(objects[healthy], return_inverse=True)[1]
            return settle_lesions(instances, lesion)
        _, patches = cv2.connectedComponents(without_specks((healthy | lesion).view(np.uint8)))
        return patches, lesion


def read_label_map(path: Path, photo: Path, legend: Legend, objects: Path | None = None) -> LabelMap:
    values, palette = read_values(path)
    present = [int(value) for value in np.unique(values)]
    if len(present) > MAX_VALUES:
        raise DatasetError(
            f"{path}: has {len(present)} different values, over the limit of {MAX_VALUES}; "
            "save masks as PNG, without smoothed edges"
        )
    names = {}
    for value in present:
        colour = COLOUR | (value * _GREY if palette is None or value >= len(palette) else int(palette[value]))
        if name := legend.get(value) or legend.get(colour if value < COLOUR else value):
            names[value] = name
        elif not (legend and value in _VOC_BORDER):
            names[value] = f"#{value - COLOUR:06x}" if value >= COLOUR else str(value) if value else "background"
    marks = [Mark(name, bitmaps=(partial(_where, path, value),)) for value, name in names.items()]
    return LabelMap(path, photo, (values.shape[1], values.shape[0]), marks, names, objects)


def read_exported_maps(index: FileIndex) -> list[LabelMap]:
    """The masks that VOC, CVAT, labelMe's converter and Roboflow save."""
    legend_above, legend_in, maps = nearest_of(index.named(*LEGENDS)), cache(read_legend), []
    for path in sorted(set(filter(is_photo, index.files)) - set(index.photos)):
        parts, objects = path.relative_to(index.root).parts, None
        if folder := next(
            (each for each in parts if each.lower() in ("segmentationclass", "segmentationclasspng")), None
        ):
            photo = index.require_photo(path)
            twin = index.root.joinpath(*(each.replace("Class", "Object") if each == folder else each for each in parts))
            objects = twin if twin != path and twin.is_file() else None
        elif path.name.endswith(ROBOFLOW_MASK):
            photo = index.require_photo(path, path.name.removesuffix(ROBOFLOW_MASK) + ".jpg")
        else:
            continue
        legend = legend_above(path)
        maps.append(read_label_map(path, photo, legend_in(legend) if legend else {}, objects))
    return maps


def read_legend(path: Path) -> Legend:
    if path.suffix.lower() == ".csv":
        rows = read_sheet(path, ["pixel_value", "class"])
        return {int(row.number("pixel_value") or 0): row.text("class") or "" for row in rows}
    with parsing(path, limit_mb=MAX_SETTINGS_MB) as text:
        lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("#")]
        if path.name.lower() != "labelmap.txt":
            return dict(enumerate(line for line in lines if line != "__ignore__"))
        return dict(map(_coloured_name, lines))


def _coloured_name(line: str) -> tuple[int, str]:
    try:
        name, colour = line.split(":")[:2]
        red, green, blue = map(int, colour.split(","))
    except ValueError as error:
        raise ValueError(f"{line!r} is not of the form name:red,green,blue::") from error
    return COLOUR | red << 16 | green << 8 | blue, name.strip()


def _where(path: Path, value: int) -> Mask:
    return np.asarray(read_values(path)[0] == value, np.uint8)


def _resized_values(path: Path, size: Size) -> Array:
    return resized(read_values(path)[0].astype(np.int32), size)


def _filled(values: Array, undecided: Mask) -> Array:
    """Each undecided pixel takes the value of the nearest decided one."""
    if undecided.all() or not undecided.any():
        return values
    _, nearest_pixel = cv2.distanceTransformWithLabels(
        undecided.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.asarray(values[~undecided][np.asarray(nearest_pixel, np.intp) - 1])
